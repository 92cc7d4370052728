#include "kernels/suppress/suppress.h"

#include "kernels/element.h"

static box box_at(const op_call *call, const void *const *inputs, int64_t image, int64_t position) {
    const tensor_desc *boxes = &call->inputs[SUPPRESS_BOXES];
    int64_t offset = desc_offset(boxes, (const int64_t[]){image, position, 0});
    return box_read((const float *)inputs[SUPPRESS_BOXES] + offset, boxes->strides[2],
                    &call->attrs->suppress);
}

/* An absent input reads as ones. */
static int64_t label_at(const op_call *call, const void *const *inputs, int input, int64_t image,
                        int64_t position) {
    const tensor_desc *desc = &call->inputs[input];
    if (!desc_present(desc)) return 1;
    return element_int(desc->dtype, inputs[input],
                       desc_offset(desc, (const int64_t[]){image, position}));
}

/* The greatest priority of a list that is less than `previous`. */
static int64_t next_turn(const op_call *call, const void *const *inputs,
                         const suppress_problem *problem, int64_t list, int64_t previous) {
    const tensor_desc *desc = &call->inputs[SUPPRESS_SCORES];
    const float *scores = desc_present(desc) ? inputs[SUPPRESS_SCORES] : NULL;
    int64_t index[] = {list / problem->lists_per_image, list % problem->lists_per_image, 0};
    int64_t best = SUPPRESS_NO_TURN;
    for (; index[2] < problem->length; index[2]++) {
        float score = scores ? scores[desc_offset(desc, index)] : 0;
        int64_t priority = suppress_priority(problem, score, index[2]);
        if (priority < previous && priority > best) best = priority;
    }
    return best;
}

static void suppress_list(const op_call *call, const void *const *inputs,
                          const suppress_problem *problem, int64_t list, int64_t *kept,
                          int64_t step) {
    const int64_t image = list / problem->lists_per_image;
    int64_t count = 0, turn = INT64_MAX;
    while (count < problem->most &&
           (turn = next_turn(call, inputs, problem, list, turn)) != SUPPRESS_NO_TURN) {
        int64_t position = suppress_position(turn);
        box own = box_at(call, inputs, image, position);
        int64_t kind = label_at(call, inputs, SUPPRESS_CLASSES, image, position);
        bool stays = label_at(call, inputs, SUPPRESS_ELIGIBLE, image, position);
        for (int64_t i = 0; stays && i < count; i++) {
            box other = box_at(call, inputs, image, kept[i * step]);
            stays = kind != label_at(call, inputs, SUPPRESS_CLASSES, image, kept[i * step]) ||
                    !box_suppresses(&other, &own, problem->attrs.overlap);
        }
        if (stays) kept[count++ * step] = position;
    }
    for (; count < problem->most; count++) kept[count * step] = -1;
}

weir_status suppress_reference(const op_call *call, const void *const *inputs,
                               void *const *outputs) {
    const tensor_desc *y = &call->outputs[0];
    const suppress_problem problem = suppress_problem_of(call);
    for (int64_t list = 0; list < problem.lists; list++) {
        const int64_t first[] = {list / problem.lists_per_image, list % problem.lists_per_image, 0};
        suppress_list(call, inputs, &problem, list, (int64_t *)outputs[0] + desc_offset(y, first),
                      y->strides[y->rank - 1]);
    }
    return WEIR_OK;
}
