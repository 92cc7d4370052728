/* float16 and bfloat16, for all rows at once: operands are widened to float32, and results are
 * narrowed again.
 *
 * A later node that computes takes the result as it was before it was narrowed. So a model's inner
 * values never leave float32, its unused casts are dropped, and the passes see the patterns that
 * they know. A Cast that the file asks for always rounds. */
#include <string.h>

#include "graph/formats/onnx/lowering.h"
#include "graph/value.h"
#include "kernels/cpu/simd.h"
#include "kernels/element.h"
#include "kernels/rules.h"

typedef enum treatment {
    COMPUTES,
    /* Its float operands may differ in type. */
    MIXES,
    /* Its result jumps at some values, so it reads its operands as the model would store them. */
    DECIDES,
    /* Exact in any type, so it is widened only if that spares a cast. */
    MOVES,
    /* The row sees the types as they are. */
    IS_TYPED
} treatment;

static const char *const operators_of[] = {
    [MIXES] = "Attention BatchNormalization Dropout GridSample LayerNormalization LinearAttention "
              "MelWeightMatrix Pow RMSNormalization Resize Upsample",
    [DECIDES] = "ArgMax ArgMin Ceil Equal Floor Greater GreaterOrEqual Hardmax IsInf Less "
                "LessOrEqual NonZero Range Round Sign TopK Unique",
    [MOVES] = "CenterCropPad Compress Concat DepthToSpace Expand Flatten Gather GatherElements "
              "GatherND Identity Pad Reshape ReverseSequence Shape Size Slice SpaceToDepth Split "
              "Squeeze TensorScatter Tile Transpose Trilu Unsqueeze Where",
    [IS_TYPED] =
        "Bernoulli BitCast Cast CastLike EyeLike OneHot RandomNormalLike RandomUniformLike",
};

static const lowering_row *const typed_tables[] = {onnx_control_rows, onnx_sequence_rows,
                                                   onnx_quantized_rows, onnx_microsoft_rows};

enum { NO_INPUT = -1 };

/* Results have the type of the first float operand, but for these. */
static const struct {
    const char *type;
    int output, input;
} result_types[] = {
    {"Attention", 2, 2},
    {"BatchNormalization", 1, 3},
    {"BatchNormalization", 2, 3},
    {"LayerNormalization", 1, NO_INPUT},
    {"LayerNormalization", 2, NO_INPUT},
    {"LinearAttention", 1, 3},
    {"MelWeightMatrix", 0, NO_INPUT},
    {"RMSNormalization", 0, 1},
};

static bool is_listed(const char *list, const char *word) {
    size_t length = strlen(word);
    for (const char *at = list; (at = strstr(at, word)); at += length) {
        if ((at == list || at[-1] == ' ') && (at[length] == ' ' || !at[length])) return true;
    }
    return false;
}

static treatment treatment_of(const lowering_row *row) {
    if (row == &onnx_custom_row) return IS_TYPED;
    for (size_t i = 0; i < COUNT_OF(typed_tables); i++) {
        for (const lowering_row *each = typed_tables[i]; each->type; each++) {
            if (each == row) return IS_TYPED;
        }
    }
    for (treatment each = MIXES; each <= IS_TYPED; each++) {
        if (is_listed(operators_of[each], row->type)) return each;
    }
    return COMPUTES;
}

static bool is_half(const graph_value *value) {
    return value && dtype_is_half(value->desc.dtype);
}

static bool was_narrowed(const lowering *l, const graph_value *half) {
    const graph_node *node = half->producer;
    return node && node->op == OP_CAST && node->inputs[0] == l->states[half->id].wide;
}

static bool widening_spares_a_cast(const lowering *l) {
    bool spares = false;
    for (int i = 0; i < l->node->input_count; i++) {
        if (!is_half(l->inputs[i]) || l->inputs[i]->kind == VALUE_CONSTANT) continue;
        if (!was_narrowed(l, l->inputs[i])) return false;
        spares = true;
    }
    return spares;
}

/* Folding would decline a large weight, as the result is larger still. */
static graph_value *widen_constant(lowering *l, const graph_value *half) {
    tensor_desc desc = half->desc;
    desc.dtype = WEIR_FLOAT32;
    graph_value *wide = NULL;
    if (l->status == WEIR_OK) l->status = value_create(l->graph, VALUE_CONSTANT, &desc, &wide);
    wide = lowering_result(l, wide);
    if (l->status != WEIR_OK) return wide;
    const op_attrs attrs = {.cast = WEIR_FLOAT32};
    map_routine *cast = simd_choose()->find_map(OP_CAST, &attrs, half->desc.dtype);
    cast(&attrs, &(const void *){half->contents}, wide->contents, desc_count(&desc));
    l->states[wide->id].readers_left++;
    return wide;
}

/* All readers share one wide form, so a weight is widened once and patterns can be recognised. */
static graph_value *widen(lowering *l, graph_value *half, treatment how) {
    const struct value_state known = l->states[half->id];
    bool is_constant = half->kind == VALUE_CONSTANT;
    if (was_narrowed(l, half))
        return how == DECIDES ? emit_cast(l, half, WEIR_FLOAT32) : known.wide;
    if (known.wide && (is_constant || known.wide_scope == l->graph->first)) return known.wide;

    graph_value *wide = is_constant ? widen_constant(l, half) : emit_cast(l, half, WEIR_FLOAT32);
    if (l->status != WEIR_OK) return wide;
    wide->name = half->name;
    l->states[half->id].wide = wide;
    l->states[half->id].wide_scope = l->graph->first;
    return wide;
}

static const graph_value *first_float(const lowering *l) {
    int i = 0;
    while (!l->inputs[i] || !dtype_is_float(l->inputs[i]->desc.dtype)) i++;
    return l->inputs[i];
}

static graph_value *narrow(lowering *l, const lowering_row *row, int output, graph_value *wide) {
    if (!wide || wide->desc.dtype != WEIR_FLOAT32) return wide;
    const graph_value *like = first_float(l);
    for (size_t i = 0; i < COUNT_OF(result_types); i++) {
        if (result_types[i].output != output || strcmp(result_types[i].type, row->type) != 0)
            continue;
        if (result_types[i].input == NO_INPUT) return wide;
        if (l->inputs[result_types[i].input]) like = l->inputs[result_types[i].input];
    }
    if (!is_half(like)) return wide;
    graph_value *half = emit_cast(l, wide, like->desc.dtype);
    if (l->status == WEIR_OK && wide->kind != VALUE_CONSTANT) l->states[half->id].wide = wide;
    return half;
}

/* Widening would hide a mismatch. */
static weir_status check_floats_agree(const lowering *l) {
    const graph_value *first = first_float(l);
    for (int i = 0; i < l->node->input_count; i++) {
        const graph_value *each = l->inputs[i];
        if (each && dtype_is_float(each->desc.dtype))
            TRY(check_same_type(&first->desc, &each->desc));
    }
    return WEIR_OK;
}

static graph_value *lower_widened(lowering *l, const lowering_row *row, treatment how) {
    const int count = l->node->input_count;
    graph_value **stored = l->inputs;
    graph_value **wide =
        REGION_NEW(&l->model->memory, graph_value *, MAX(count, LOWERING_MIN_INPUT_SLOTS));
    if (!wide) return lowering_stop(l, fail_no_memory());
    if (how != MIXES) l->status = check_floats_agree(l);
    for (int i = 0; i < count; i++)
        wide[i] = is_half(stored[i]) ? widen(l, stored[i], how) : stored[i];
    if (l->status != WEIR_OK) return &l->placeholder;

    l->inputs = wide;
    graph_value *first = row->lower(l);
    l->inputs = stored;
    for (int i = 1; i < l->node->output_count; i++)
        l->outputs[i] = narrow(l, row, i, l->outputs[i]);
    return narrow(l, row, 0, first);
}

graph_value *onnx_apply_row(lowering *l, const lowering_row *row) {
    bool has_half = false;
    for (int i = 0; i < l->node->input_count; i++) has_half |= is_half(l->inputs[i]);
    treatment how = has_half ? treatment_of(row) : IS_TYPED;
    if (how == IS_TYPED || (how == MOVES && !widening_spares_a_cast(l))) return row->lower(l);
    return lower_widened(l, row, how);
}
