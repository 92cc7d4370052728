#include "kernels/suppress/suppress.h"

#include "kernels/rules.h"

static weir_status check_limit(const op_call *call, int input, weir_dtype dtype, const char *role) {
    TRY(check_type(&call->inputs[input], TYPE_BIT(dtype), role));
    return check_sizes(&call->inputs[input], NULL, 0, role);
}

static int64_t count_kept(dim_context *dims, const op_call *call) {
    int64_t length = call->inputs[SUPPRESS_BOXES].dims[1];
    if (!desc_present(&call->inputs[SUPPRESS_MOST])) return length;
    if (!contents_are_known(dims, call, SUPPRESS_MOST)) return dim_fresh(dims);
    int64_t most = *(const int64_t *)call->contents[SUPPRESS_MOST];
    return most >= SUPPRESS_LONGEST ? length : dim_min(dims, length, MAX(most, 0));
}

static weir_status infer(dim_context *dims, op_call *call) {
    const tensor_desc *boxes = &call->inputs[SUPPRESS_BOXES],
                      *scores = &call->inputs[SUPPRESS_SCORES];
    const int64_t sizes[] = {boxes->dims[0], boxes->dims[1], 4};
    TRY(check_type(boxes, TYPES_FLOAT, "the tensor of boxes"));
    TRY(check_sizes(boxes, sizes, 3, "the tensor of boxes"));
    TRY(check_type(&call->inputs[SUPPRESS_CLASSES], TYPE_BIT(WEIR_INT32), "the tensor of classes"));
    TRY(check_sizes(&call->inputs[SUPPRESS_CLASSES], sizes, 2, "the tensor of classes"));
    TRY(check_type(&call->inputs[SUPPRESS_ELIGIBLE], TYPES_BOOL, "the mask"));
    TRY(check_sizes(&call->inputs[SUPPRESS_ELIGIBLE], sizes, 2, "the mask"));
    TRY(check_type(scores, TYPES_FLOAT, "the tensor of scores"));
    TRY(check_sizes(scores, (const int64_t[]){sizes[0], scores->dims[1], sizes[1]}, 3,
                    "the tensor of scores"));
    TRY(check_limit(call, SUPPRESS_MOST, WEIR_INT64, "the limit on boxes"));
    TRY(check_limit(call, SUPPRESS_OVERLAP, WEIR_FLOAT32, "the threshold of overlap"));
    TRY(check_limit(call, SUPPRESS_FLOOR, WEIR_FLOAT32, "the threshold of scores"));
    if (sizes[1] > SUPPRESS_LONGEST) {
        return fail(WEIR_UNSUPPORTED, "more than %d boxes are not supported", SUPPRESS_LONGEST);
    }
    tensor_desc *y = &call->outputs[0];
    *y = (tensor_desc){.dtype = WEIR_INT64, .rank = 1, .dims = {sizes[0]}};
    if (desc_present(scores)) y->dims[y->rank++] = scores->dims[1];
    y->dims[y->rank++] = count_kept(dims, call);
    return WEIR_OK;
}

suppress_problem suppress_problem_of(const op_call *call) {
    const tensor_desc *y = &call->outputs[0];
    const float *overlap = call->contents[SUPPRESS_OVERLAP],
                *least = call->contents[SUPPRESS_FLOOR];
    suppress_problem problem = {.attrs = call->attrs->suppress,
                                .lists_per_image = y->rank == 3 ? y->dims[1] : 1,
                                .length = call->inputs[SUPPRESS_BOXES].dims[1],
                                .most = y->dims[y->rank - 1],
                                .has_floor = least && y->rank == 3,
                                .floor = least ? *least : 0};
    problem.lists = y->dims[0] * problem.lists_per_image;
    if (overlap) problem.attrs.overlap = *overlap;
    return problem;
}

static double steps(const op_call *call) {
    /* The reference searches a whole list for each turn. */
    suppress_problem problem = suppress_problem_of(call);
    return 4 * (double)problem.lists * (double)problem.length * (double)problem.length;
}

const op_def suppress_op = {
    .name = "suppress",
    .min_inputs = 1,
    .max_inputs = SUPPRESS_INPUT_COUNT,
    .output_count = 1,
    .host_inputs = OP_INPUT(SUPPRESS_MOST) | OP_INPUT(SUPPRESS_OVERLAP) | OP_INPUT(SUPPRESS_FLOOR),
    .infer = infer,
    .input_layout = all_inputs_row_major,
    .steps = steps,
    .reference = suppress_reference,
    .cpu = suppress_cpu_kernels,
    .cuda = CUDA_LADDER(suppress_cuda_kernels),
};
