/* Attention, and what goes with it. */
#include <math.h>

#include "graph/formats/onnx/lowering.h"
#include "graph/formats/sizes.h"

enum { BATCH, HEADS, STEPS, FEATURES, HEADED_RANK };

static void require_rank(lowering *l, int index, int rank) {
    const graph_value *input = l->inputs[index];
    if (!input || input->desc.rank == rank) return;
    REFUSE(l, WEIR_CORRUPT, "input %d is %s, but needs %d axes", index,
           desc_text(&input->desc).text, rank);
}

static graph_value *read_heads(lowering *l, const char *name) {
    int64_t heads = onnx_required_int(l, name);
    if (heads < 1) REFUSE(l, WEIR_CORRUPT, "the attribute '%s' must be at least 1", name);
    return emit_int64(l, heads);
}

/* (batch, steps, heads * features) -> (batch, heads, steps, features) */
static graph_value *split_heads(lowering *l, graph_value *x, graph_value *heads) {
    x = emit_split_axis(l, x, 2, heads, "the number of heads does not divide the hidden size");
    return emit_move_axis(l, x, 2, HEADS);
}

static graph_value *join_heads(lowering *l, graph_value *x) {
    return emit_merge_axes(l, emit_move_axis(l, x, HEADS, 2), 2);
}

/* An input with an axis for its heads, whether it came with one or the attribute counts them. */
static graph_value *with_heads(lowering *l, int index, const char *attribute) {
    if (l->inputs[index]->desc.rank == HEADED_RANK) {
        onnx_attribute_of(l, attribute, ONNX_INT);
        return l->inputs[index];
    }
    require_rank(l, index, HEADED_RANK - 1);
    return split_heads(l, l->inputs[index], read_heads(l, attribute));
}

/* The heads that share a key head become more rows of it, so keys and values are never repeated. */
static graph_value *group_heads(lowering *l, graph_value *x, graph_value *keys) {
    if (x->desc.dims[HEADS] == keys->desc.dims[HEADS]) return x;
    x = emit_split_axis(l, x, HEADS, emit_size(l, keys, HEADS),
                        "the query's heads are not a multiple of the key's");
    return emit_merge_axes(l, x, STEPS);
}

static graph_value *ungroup_heads(lowering *l, graph_value *x, graph_value *queries) {
    if (x->desc.dims[HEADS] == queries->desc.dims[HEADS]) return x;
    graph_value *shape =
        emit_shape_with(l, queries, FEATURES, HEADED_RANK, emit_size(l, x, FEATURES));
    return emit_reshape(l, x, shape);
}

/* The scale of 1 / sqrt(features). If no float can hold it, it is 1 and `*queries` are scaled. */
static float usual_scale(lowering *l, graph_value **queries) {
    graph_value *q = *queries;
    if (dim_is_known(q->desc.dims[FEATURES]) && q->desc.dtype == WEIR_FLOAT32)
        return 1 / sqrtf((float)MAX(q->desc.dims[FEATURES], 1));
    graph_value *features = emit_cast(l, emit_size(l, q, FEATURES), q->desc.dtype);
    *queries = emit_binary(l, BINARY_DIV, q, emit_unary(l, UNARY_SQRT, features));
    return 1;
}

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, VALID_KEYS };

/* `bias`, or zeros if it is NULL, with -infinity wherever `allowed` is false. */
static graph_value *allow_only(lowering *l, graph_value *allowed, graph_value *bias) {
    const graph_value *like = l->inputs[QUERY];
    return EMIT(l, OP_WHERE, NULL, allowed, bias ? bias : emit_scalar(l, 0, like),
                emit_scalar(l, -INFINITY, like));
}

static graph_value *given_mask(lowering *l, graph_value *key_count) {
    graph_value *mask = l->inputs[MASK];
    const int last = mask->desc.rank - 1;
    mask = mask->desc.dtype == WEIR_BOOL ? allow_only(l, mask, NULL)
                                         : emit_cast(l, mask, l->inputs[QUERY]->desc.dtype);
    if (l->opset < 24 || last < 0) return mask;
    /* From then on, a short mask hides the keys past its end. */
    graph_value *size = emit_size(l, mask, last);
    graph_value *missing = emit_binary(l, BINARY_SUB, key_count, size);
    if (missing->kind == VALUE_CONSTANT && *(const int64_t *)missing->contents == 0) return mask;
    missing = emit_required(l, missing, size, key_count, "the mask is longer than the keys");
    graph_value *hidden = EMIT(l, OP_EXPAND, NULL, emit_scalar(l, -INFINITY, mask),
                               emit_shape_with(l, mask, last, last + 1, missing));
    return EMIT(l, OP_CONCAT, &(op_attrs){.axis = last}, mask, hidden);
}

/* The last key that each query may see. The queries follow the past; in a cache that is kept
 * outside, they are the last of the valid keys, as the specification's erratum has it. */
static graph_value *causal_frontier(lowering *l, graph_value *queries, graph_value *valid) {
    graph_value *count = emit_size(l, queries, STEPS), *past = l->inputs[PAST_KEY];
    graph_value *own = emit_at_axis(l, OP_UNSQUEEZE, emit_count_to(l, count), 1);
    if (past) return emit_binary(l, BINARY_ADD, own, emit_size(l, past, STEPS));
    return valid ? emit_binary(l, BINARY_ADD, own, emit_binary(l, BINARY_SUB, valid, count)) : own;
}

/* What is added to the scores, or NULL. */
static graph_value *attention_bias(lowering *l, graph_value *queries, graph_value *keys) {
    const bool is_causal = onnx_flag(l, "is_causal", false);
    graph_value *key_count = emit_size(l, keys, STEPS), *valid = l->inputs[VALID_KEYS];
    graph_value *bias = l->inputs[MASK] ? given_mask(l, key_count) : NULL;
    if (!is_causal && !valid) return bias;
    graph_value *places = emit_count_to(l, key_count);
    if (valid) {
        require_rank(l, VALID_KEYS, 1);
        valid = emit_along_axis(l, valid, BATCH, queries);
        bias = allow_only(l, emit_binary(l, BINARY_LESS, places, valid), bias);
    }
    if (!is_causal) return bias;
    graph_value *frontier = causal_frontier(l, queries, valid);
    return allow_only(l, emit_binary(l, BINARY_LESS_EQUAL, places, frontier), bias);
}

/* Zeros in place of the NaNs of queries that may see no key. Left-padded batches have them, and the
 * next layer would spread them to every token. */
static graph_value *without_blind_rows(lowering *l, graph_value *x, graph_value *bias) {
    if (!bias || (!l->inputs[MASK] && !l->inputs[VALID_KEYS])) return x;
    unsigned keys = axes_from(MAX(bias->desc.rank - 1, 0), bias);
    graph_value *best = emit_reduce(l, (reduce_attrs){REDUCE_MAX, keys, true}, bias);
    graph_value *blind = emit_with_scalar(l, BINARY_EQUAL, best, -INFINITY);
    return EMIT(l, OP_WHERE, NULL, blind, emit_scalar(l, 0, x), x);
}

static graph_value *after_past(lowering *l, int index, int past) {
    graph_value *x = with_heads(l, index, "kv_num_heads");
    if (l->inputs[past]) x = EMIT(l, OP_CONCAT, &(op_attrs){.axis = STEPS}, l->inputs[past], x);
    if (lowering_wants_output(l, index)) l->outputs[index] = x;
    return emit_cast(l, x, l->inputs[QUERY]->desc.dtype);
}

static graph_value *lower_attention(lowering *l) {
    enum { SCORES_OUTPUT = 3 };
    enum { PRODUCT, CAPPED, MASKED, WEIGHTS, STAGE_COUNT };
    const int64_t shown = onnx_int(l, "qk_matmul_output_mode", PRODUCT);
    if (shown < 0 || shown >= STAGE_COUNT) {
        return REFUSE(l, WEIR_CORRUPT, "'qk_matmul_output_mode' must be from 0 to 3");
    }
    if (!l->inputs[PAST_KEY] != !l->inputs[PAST_VALUE]) {
        return REFUSE(l, WEIR_CORRUPT, "'past_key' and 'past_value' must be given together");
    }
    onnx_attribute_of(l, "softmax_precision", ONNX_INT); /* It is never below float32. */
    graph_value *queries = with_heads(l, QUERY, "q_num_heads");
    graph_value *keys = after_past(l, KEY, PAST_KEY), *values = after_past(l, VALUE, PAST_VALUE);
    values = emit_required_equal(l, values, emit_size(l, values, HEADS), emit_size(l, keys, HEADS),
                                 "the key and the value differ in their heads");
    const onnx_attribute *scale = onnx_attribute_of(l, "scale", ONNX_FLOAT);
    op_attrs scaled = {.matmul.alpha = scale ? scale->real : usual_scale(l, &queries)};
    graph_value *bias = attention_bias(l, queries, keys), *stages[STAGE_COUNT];

    graph_value *scores = EMIT(l, OP_MATMUL, &scaled, group_heads(l, queries, keys),
                               emit_move_axis(l, keys, FEATURES, STEPS));
    scores = stages[PRODUCT] = ungroup_heads(l, scores, queries);
    const float cap = onnx_float(l, "softcap", 0);
    if (cap > 0) {
        scores = emit_unary(l, UNARY_TANH, emit_with_scalar(l, BINARY_DIV, scores, cap));
        scores = emit_with_scalar(l, BINARY_MUL, scores, cap);
    }
    stages[CAPPED] = stages[MASKED] = scores;
    graph_value *weights =
        EMIT(l, OP_SOFTMAX, (&(op_attrs){.softmax = {FEATURES, .scale = 1}}), scores, bias);
    if (lowering_wants_output(l, SCORES_OUTPUT)) {
        if (bias) stages[MASKED] = emit_binary(l, BINARY_ADD, scores, bias);
        stages[WEIGHTS] = without_blind_rows(l, weights, bias);
        l->outputs[SCORES_OUTPUT] = stages[shown];
    }
    graph_value *y =
        EMIT(l, OP_MATMUL, &(op_attrs){.matmul.alpha = 1}, group_heads(l, weights, keys), values);
    y = without_blind_rows(l, ungroup_heads(l, y, queries), bias);
    return l->inputs[QUERY]->desc.rank == HEADED_RANK ? y : join_heads(l, y);
}

/* The cosines or the sines, shaped to broadcast over the heads and over both halves. */
static graph_value *angles_of(lowering *l, int index, graph_value *pairs) {
    enum { POSITIONS = 3 };
    graph_value *table = l->inputs[index], *positions = l->inputs[POSITIONS];
    require_rank(l, index, positions ? 2 : 3);
    require_rank(l, POSITIONS, 2);
    if (positions) table = EMIT(l, OP_GATHER, NULL, table, positions);
    table = emit_required_equal(l, table, emit_size(l, table, 2), pairs,
                                "the caches need an entry for each pair of rotated features");
    return emit_at_axis(l, OP_UNSQUEEZE, emit_at_axis(l, OP_UNSQUEEZE, table, HEADS), FEATURES);
}

#define ODD_FEATURES "an odd number of features cannot be rotated"

/* Takes the features as a matrix of `rows` rows, and transposes it. */
static graph_value *shuffle_features(lowering *l, graph_value *x, graph_value *rows) {
    x = emit_split_axis(l, x, FEATURES, rows, ODD_FEATURES);
    return emit_merge_axes(l, emit_move_axis(l, x, FEATURES, FEATURES + 1), FEATURES);
}

/* With the halves along an axis of their own, (a, b) becomes (a, b) cos + (b, a) (-sin, sin), and
 * nothing need be joined. */
static graph_value *rotate_halves(lowering *l, graph_value *x, graph_value *pairs) {
    enum { COSINES = 1, SINES };
    graph_value *halves = emit_split_axis(l, x, FEATURES, emit_int64(l, 2), ODD_FEATURES);
    graph_value *signs = emit_cast(l, emit_int64s(l, (const int64_t[]){-1, 1}, 2), x->desc.dtype);
    graph_value *sines = emit_binary(l, BINARY_MUL, angles_of(l, SINES, pairs),
                                     emit_along_axis(l, signs, FEATURES, halves));
    graph_value *crossed = emit_binary(l, BINARY_MUL, emit_reversed(l, halves, FEATURES), sines);
    halves = emit_scale_and_shift(l, halves, angles_of(l, COSINES, pairs), crossed);
    return emit_reshape(l, halves, emit_shape(l, x));
}

static graph_value *lower_rotary_embedding(lowering *l) {
    graph_value *x = with_heads(l, 0, "num_heads"), *turned = x, *two = emit_int64(l, 2);
    const int64_t count = onnx_int(l, "rotary_embedding_dim", 0);
    if (count < 0) return REFUSE(l, WEIR_CORRUPT, "'rotary_embedding_dim' cannot be negative");
    const bool is_partial = count != 0 && count != x->desc.dims[FEATURES];
    if (is_partial) {
        x = emit_required(l, x, emit_int64(l, count), emit_size(l, x, FEATURES),
                          "'rotary_embedding_dim' is larger than a head");
        turned = emit_part(l, x, FEATURES, 0, count);
    }
    graph_value *pairs = emit_binary(l, BINARY_DIV, emit_size(l, turned, FEATURES), two);
    /* Two copies cost far less than arithmetic on rows of two. */
    const bool interleaved = onnx_flag(l, "interleaved", false);
    if (interleaved) turned = shuffle_features(l, turned, pairs);
    turned = rotate_halves(l, turned, pairs);
    if (interleaved) turned = shuffle_features(l, turned, two);
    if (is_partial) {
        graph_value *rest = emit_part(l, x, FEATURES, count, INT64_MAX);
        turned = EMIT(l, OP_CONCAT, &(op_attrs){.axis = FEATURES}, turned, rest);
    }
    return l->inputs[0]->desc.rank == HEADED_RANK ? turned : join_heads(l, turned);
}

static graph_value *lower_causal_conv(lowering *l) {
    enum { PAST = 3, PRESENT = 1, TIME = 2 };
    static const char *const activations[] = {"none", "silu", "swish", NULL};
    graph_value *x = l->inputs[PRODUCT_INPUT], *weights = l->inputs[PRODUCT_WEIGHT];
    require_rank(l, PRODUCT_INPUT, 3);
    require_rank(l, PRODUCT_WEIGHT, 3);
    op_attrs attrs = {.conv = {.window = {.strides = {1}, .dilations = {1}}}};
    attrs.conv.groups =
        dim_is_known(weights->desc.dims[0]) ? weights->desc.dims[0] : x->desc.dims[1];
    if (!dim_is_known(attrs.conv.groups)) {
        return REFUSE(l, WEIR_UNSUPPORTED, "a number of channels that varies is not supported");
    }
    if (onnx_choice(l, "activation", activations)) attrs.conv.activation.kind = UNARY_SILU;

    graph_value *carried =
        emit_binary(l, BINARY_SUB, emit_size(l, weights, TIME), emit_int64(l, 1));
    graph_value *past = l->inputs[PAST];
    if (past) {
        past = emit_required_equal(l, past, emit_size(l, past, TIME), carried,
                                   "the past state must be one step shorter than the kernel");
    } else {
        past = EMIT(l, OP_EXPAND, NULL, emit_scalar(l, 0, x),
                    emit_shape_with(l, x, TIME, TIME + 1, carried));
    }
    graph_value *whole = EMIT(l, OP_CONCAT, &(op_attrs){.axis = TIME}, past, x);
    if (lowering_wants_output(l, PRESENT)) {
        l->outputs[PRESENT] =
            emit_slice(l, whole, TIME, emit_size(l, x, TIME), emit_int64(l, INT64_MAX));
    }
    return EMIT(l, OP_CONV, &attrs, whole, weights, l->inputs[PRODUCT_BIAS]);
}

static graph_value *lower_linear_attention(lowering *l) {
    enum { STATE = 3, DECAY, RATE, PRESENT = 1 };
    enum { GATED_DELTA, GATED, DELTA, LINEAR };
    static const char *const rules[] = {"gated_delta", "gated", "delta", "linear", NULL};
    const int rule = onnx_choice(l, "update_rule", rules);
    graph_value *decay = l->inputs[DECAY], *rate = l->inputs[RATE];
    if (!decay != (rule == DELTA || rule == LINEAR) || !rate != (rule == GATED || rule == LINEAR)) {
        return REFUSE(l, WEIR_CORRUPT, "'decay' and 'beta' do not suit the rule '%s'", rules[rule]);
    }
    for (int i = QUERY; i <= RATE; i++) require_rank(l, i, i == STATE ? HEADED_RANK : 3);
    onnx_attribute_of(l, "chunk_size", ONNX_INT); /* Only a hint. */
    graph_value *heads = read_heads(l, "kv_num_heads");
    graph_value *queries = split_heads(l, l->inputs[QUERY], read_heads(l, "q_num_heads"));
    graph_value *keys = split_heads(l, l->inputs[KEY], heads);
    graph_value *values = split_heads(l, l->inputs[VALUE], heads);
    float scale = onnx_float(l, "scale", 0);
    if (scale == 0) scale = usual_scale(l, &queries);
    queries = emit_with_scalar(l, BINARY_MUL, queries, scale);
    if (decay) decay = split_heads(l, emit_unary(l, UNARY_EXP, decay), heads);
    if (rate) rate = split_heads(l, rate, emit_size(l, rate, 2));

    graph_value *grouped = group_heads(l, queries, keys), *rows = emit_size(l, grouped, STEPS);
    graph_value *all =
        EMIT(l, OP_LINEAR_ATTENTION, NULL, grouped, keys, values, l->inputs[STATE], decay, rate);
    if (lowering_wants_output(l, PRESENT)) {
        l->outputs[PRESENT] = emit_slice(l, all, STEPS, rows, emit_int64(l, INT64_MAX));
    }
    return join_heads(l,
                      ungroup_heads(l, emit_slice(l, all, STEPS, emit_int64(l, 0), rows), queries));
}

const lowering_row onnx_attention_rows[] = {
    {"Attention", 3, 7, lower_attention, 0},
    {"CausalConvWithState", 2, 4, lower_causal_conv, 0},
    {"LinearAttention", 3, 6, lower_linear_attention, 0},
    {"RotaryEmbedding", 3, 4, lower_rotary_embedding, 0},
    {0},
};
