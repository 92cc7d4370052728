/* Sequences and optionals, which exist only while a model loads. So lengths and positions must be
 * known then, as they are in what exporters write for unbind, chunk and stack. */
#include <inttypes.h>

#include "graph/formats/bodies.h"
#include "graph/formats/indexing.h"
#include "graph/formats/onnx/lowering.h"

enum { OF_TENSORS, OF_A_SEQUENCE };

bool onnx_takes_sequence(const lowering_row *row) {
    const lowering_row *each = onnx_sequence_rows;
    while (each->type && each != row) each++;
    return each->type && row->variant == OF_A_SEQUENCE;
}

static const onnx_sequence *input_sequence(lowering *l) {
    static const onnx_sequence empty;
    if (!l->inputs[0]) return l->node->inputs[0]->sequence;
    REFUSE(l, WEIR_CORRUPT, "input 0 is a tensor, not a sequence");
    return &empty;
}

/* The node's output, to be filled. NULL after a failure. */
static onnx_sequence *new_sequence(lowering *l, int64_t count) {
    if (count > ONNX_MAX_SEQUENCE) {
        REFUSE(l, WEIR_UNSUPPORTED, "a sequence of %" PRId64 " is past the limit of %d", count,
               ONNX_MAX_SEQUENCE);
    }
    if (l->status != WEIR_OK) return NULL;
    onnx_sequence *made =
        region_alloc(&l->model->memory, 1, sizeof *made + (size_t)count * sizeof *made->items);
    if (!made) {
        l->status = fail_no_memory();
        return NULL;
    }
    made->count = (int)count;
    if (l->node->outputs[0]) l->node->outputs[0]->sequence = made;
    return made;
}

/* A sequence's readers are not counted, so a constant in one is kept until the model has loaded. */
static graph_value *held(lowering *l, graph_value *value) {
    if (l->status == WEIR_OK) l->states[value->id].readers_left++;
    return value;
}

static int64_t constant_integer(lowering *l, graph_value *value, const char *role) {
    if (value->kind != VALUE_CONSTANT) {
        REFUSE(l, WEIR_UNSUPPORTED, "%s that is not constant is not supported", role);
        return 0;
    }
    bool is_integer = value->desc.dtype == WEIR_INT32 || value->desc.dtype == WEIR_INT64;
    if (is_integer && desc_count(&value->desc) == 1) {
        return value->desc.dtype == WEIR_INT32 ? *(const int32_t *)value->contents
                                               : *(const int64_t *)value->contents;
    }
    REFUSE(l, WEIR_CORRUPT, "%s must be one integer, not %s", role, desc_text(&value->desc).text);
    return 0;
}

/* From 0 to `last`, which is also the default. */
static int position_in(lowering *l, const onnx_sequence *sequence, graph_value *given, int last) {
    int64_t position = given ? constant_integer(l, given, "a position") : last;
    if (given && position < 0) position += sequence->count;
    if (position >= 0 && position <= last) return (int)position;
    REFUSE(l, WEIR_CORRUPT, "the position is outside the sequence of %d", sequence->count);
    return 0;
}

static graph_value *lower_construct(lowering *l) {
    onnx_int(l, "dtype", 0);
    onnx_sequence *made = new_sequence(l, l->node->input_count);
    for (int i = 0; made && i < made->count; i++) made->items[i] = held(l, l->inputs[i]);
    return NULL;
}

static graph_value *lower_insert(lowering *l) {
    const onnx_sequence *from = input_sequence(l);
    int position = position_in(l, from, l->inputs[2], from->count);
    onnx_sequence *made = new_sequence(l, from->count + 1);
    for (int i = 0; made && i < made->count; i++) {
        made->items[i] = i == position ? held(l, l->inputs[1]) : from->items[i - (i > position)];
    }
    return NULL;
}

static graph_value *lower_erase(lowering *l) {
    const onnx_sequence *from = input_sequence(l);
    int position = position_in(l, from, l->inputs[1], from->count - 1);
    onnx_sequence *made = new_sequence(l, from->count - 1);
    for (int i = 0; made && i < made->count; i++) made->items[i] = from->items[i + (i >= position)];
    return NULL;
}

static graph_value *lower_at(lowering *l) {
    const onnx_sequence *from = input_sequence(l);
    int position = position_in(l, from, l->inputs[1], from->count - 1);
    return l->status == WEIR_OK ? from->items[position] : &l->placeholder;
}

static graph_value *lower_length(lowering *l) {
    return emit_as_scalar(l, emit_int64(l, input_sequence(l)->count));
}

static graph_value *lower_concat(lowering *l) {
    const onnx_sequence *from = input_sequence(l);
    int64_t axis = onnx_required_int(l, "axis");
    bool stacks = onnx_flag(l, "new_axis", false);
    if (from->count == 0) REFUSE(l, WEIR_CORRUPT, "the sequence is empty");
    l->model->nodes_lowered += (uint64_t)from->count;
    graph_value **parts = lowering_new_values(l, from->count);
    if (!parts) return &l->placeholder;
    for (int i = 0; i < from->count; i++) {
        parts[i] = stacks ? emit_at_axis(l, OP_UNSQUEEZE, from->items[i], axis) : from->items[i];
    }
    return emit_node(l, OP_CONCAT, &(op_attrs){.axis = lowering_axis(l, axis, parts[0])}, parts,
                     from->count);
}

static void split_evenly(lowering *l, int axis, int64_t part, bool drops_axis) {
    graph_value *x = l->inputs[0];
    if (part < 1) REFUSE(l, WEIR_CORRUPT, "'split' must be at least 1");
    if (!dim_is_known(x->desc.dims[axis])) {
        REFUSE(l, WEIR_UNSUPPORTED, "a sequence whose length varies is not supported");
    }
    onnx_sequence *made =
        l->status == WEIR_OK ? new_sequence(l, ceil_div(x->desc.dims[axis], part)) : NULL;
    for (int i = 0; made && i < made->count; i++) {
        int64_t start = i * part, end = start + MIN(part, x->desc.dims[axis] - start);
        made->items[i] =
            held(l, drops_axis ? emit_element(l, x, axis, i) : emit_part(l, x, axis, start, end));
    }
    l->model->nodes_lowered += made ? (uint64_t)made->count : 0;
}

static graph_value *lower_split(lowering *l) {
    graph_value *x = l->inputs[0], *sizes = l->inputs[1];
    int axis = lowering_axis(l, onnx_int(l, "axis", 0), x);
    bool keeps_axis = onnx_flag(l, "keepdims", true);
    if (!sizes || sizes->desc.rank == 0) {
        split_evenly(l, axis, sizes ? constant_integer(l, sizes, "a size of the parts") : 1,
                     !sizes && !keeps_axis);
        return NULL;
    }
    if (!dim_is_known(sizes->desc.dims[0])) {
        return REFUSE(l, WEIR_UNSUPPORTED, "a sequence whose length varies is not supported");
    }
    onnx_sequence *made = new_sequence(l, sizes->desc.dims[0]);
    if (!made) return NULL;
    l->model->nodes_lowered += (uint64_t)made->count;
    if (sizes->desc.dtype == WEIR_INT32) sizes = emit_cast(l, sizes, WEIR_INT64);
    onnx_emit_split(l, axis, sizes, made->items, made->count);
    for (int i = 0; i < made->count; i++) held(l, made->items[i]);
    return NULL;
}

static graph_value *lower_has_element(lowering *l) {
    return emit_cast(l, emit_float(l, l->inputs[0] != NULL), WEIR_BOOL);
}

/* An optional that holds a tensor is that tensor. */
static graph_value *lower_optional(lowering *l) {
    return l->inputs[0] ? l->inputs[0]
                        : REFUSE(l, WEIR_UNSUPPORTED, "an empty optional is not supported");
}

const lowering_row onnx_sequence_rows[] = {
    {"ConcatFromSequence", 1, 1, lower_concat, OF_A_SEQUENCE},
    {"Optional", 0, 1, lower_optional, OF_TENSORS},
    {"OptionalGetElement", 1, 1, lower_optional, OF_TENSORS},
    {"OptionalHasElement", 0, 1, lower_has_element, OF_TENSORS},
    {"SequenceAt", 2, 2, lower_at, OF_A_SEQUENCE},
    {"SequenceConstruct", 1, ANY_INPUT_COUNT, lower_construct, OF_TENSORS},
    {"SequenceEmpty", 0, 0, lower_construct, OF_TENSORS},
    {"SequenceErase", 1, 2, lower_erase, OF_A_SEQUENCE},
    {"SequenceInsert", 2, 3, lower_insert, OF_A_SEQUENCE},
    {"SequenceLength", 1, 1, lower_length, OF_A_SEQUENCE},
    {"SplitToSequence", 1, 2, lower_split, OF_TENSORS},
    {0},
};
