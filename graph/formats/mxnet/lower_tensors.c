/* Operators that reshape, reorder or repeat axes. */
#include "graph/formats/mxnet/lowering.h"
#include "graph/formats/training.h"

enum { COPY_ONE = 0, INFER = -1, COPY_REST = -2, MERGE_TWO = -3, SPLIT_ONE = -4 };
#define MAX_CODES (3 * WEIR_MAX_RANK)

/* Reshape's walk over the input's axes, from the right if it is reversed. */
typedef struct reshaping {
    graph_value *x;
    bool reversed;
    int cursor, count;
    graph_value *sizes[WEIR_MAX_RANK];
} reshaping;

static graph_value *take_size(lowering *l, reshaping *r) {
    int rank = r->x->desc.rank, at = r->cursor++;
    if (at >= rank)
        return REFUSE(l, WEIR_INVALID_ARGUMENT, "'shape' uses more axes than there are");
    return emit_size(l, r->x, r->reversed ? rank - 1 - at : at);
}

static void put_size(lowering *l, reshaping *r, graph_value *size) {
    if (r->count < WEIR_MAX_RANK) {
        r->sizes[r->count++] = size;
    } else {
        REFUSE(l, WEIR_UNSUPPORTED, "'shape' gives more than the limit of %d axes", WEIR_MAX_RANK);
    }
}

static void split_size(lowering *l, reshaping *r, const int64_t *parts) {
    if ((parts[0] < 1 && parts[0] != INFER) || (parts[1] < 1 && parts[1] != INFER) ||
        (parts[0] == INFER && parts[1] == INFER)) {
        REFUSE(l, WEIR_CORRUPT, "-4 in 'shape' needs two sizes, of which one may be -1");
    }
    graph_value *whole = take_size(l, r);
    for (int i = 0; i < 2; i++) {
        graph_value *given = emit_int64(l, parts[parts[i] == INFER ? 1 - i : i]);
        put_size(l, r, parts[i] == INFER ? emit_binary(l, BINARY_DIV, whole, given) : given);
    }
}

static void follow_codes(lowering *l, reshaping *r, const int64_t *codes, int count) {
    for (int i = 0; i < count; i++) {
        if (codes[i] == COPY_ONE) {
            put_size(l, r, take_size(l, r));
        } else if (codes[i] == COPY_REST) {
            while (r->cursor < r->x->desc.rank) put_size(l, r, take_size(l, r));
        } else if (codes[i] == MERGE_TWO) {
            graph_value *first = take_size(l, r);
            put_size(l, r, emit_binary(l, BINARY_MUL, first, take_size(l, r)));
        } else if (codes[i] == SPLIT_ONE && i + 2 < count) {
            split_size(l, r, &codes[i + 1]);
            i += 2;
        } else {
            r->cursor++;
            put_size(l, r, emit_int64(l, codes[i]));
        }
    }
}

/* In the older `target_shape`, a 0 is what is inferred. */
static int read_target_shape(lowering *l, int64_t *codes) {
    int count = mxnet_tuple(l, "target_shape", codes, WEIR_MAX_RANK);
    if (count == 0) REFUSE(l, WEIR_CORRUPT, "the attribute 'shape' is missing");
    for (int i = 0; i < count; i++) {
        if (codes[i] == 0) codes[i] = INFER;
    }
    if (mxnet_flag(l, "keep_highest", false)) codes[0] = COPY_ONE;
    return count;
}

static graph_value *lower_reshape(lowering *l) {
    int64_t given[MAX_CODES], codes[MAX_CODES] = {0};
    int count = mxnet_tuple(l, "shape", given, MAX_CODES);
    reshaping r = {.x = l->inputs[0], .reversed = mxnet_flag(l, "reverse", false) && count};
    if (count == 0) count = read_target_shape(l, given);
    for (int i = 0; i < count; i++) codes[i] = given[r.reversed ? count - 1 - i : i];
    follow_codes(l, &r, codes, count);
    graph_value *sizes[WEIR_MAX_RANK];
    for (int i = 0; i < r.count; i++) sizes[i] = r.sizes[r.reversed ? r.count - 1 - i : i];
    if (l->training && l->status == WEIR_OK && !r.reversed && codes[0] > 0)
        sizes[0] = training_follow_first_size(l, r.x, codes[0]);
    return emit_reshape(l, r.x, emit_join(l, sizes, r.count));
}

static int bound_among_axes(lowering *l, const char *name, int fallback, const graph_value *x) {
    int64_t bound = mxnet_int(l, name, fallback);
    return bound == x->desc.rank ? x->desc.rank : lowering_axis(l, bound, x);
}

/* A range of the first input's axes takes the sizes of a range of the second's. */
static graph_value *lower_reshape_like(lowering *l) {
    graph_value *x = l->inputs[0], *like = l->inputs[1];
    int begin = bound_among_axes(l, "lhs_begin", 0, x);
    int end = bound_among_axes(l, "lhs_end", x->desc.rank, x);
    int like_begin = bound_among_axes(l, "rhs_begin", 0, like);
    int like_end = bound_among_axes(l, "rhs_end", like->desc.rank, like);
    reshaping r = {0};
    for (int axis = 0; axis < begin; axis++) put_size(l, &r, emit_size(l, x, axis));
    for (int axis = like_begin; axis < like_end; axis++) put_size(l, &r, emit_size(l, like, axis));
    for (int axis = end; axis < x->desc.rank; axis++) put_size(l, &r, emit_size(l, x, axis));
    return emit_reshape(l, x, emit_join(l, r.sizes, r.count));
}

static graph_value *lower_flatten(lowering *l) {
    return EMIT(l, OP_FLATTEN, &(op_attrs){.axis = 1}, l->inputs[0]);
}

static graph_value *lower_expand_dims(lowering *l) {
    return emit_at_axis(l, OP_UNSQUEEZE, l->inputs[0], mxnet_required_int(l, "axis"));
}

static graph_value *lower_squeeze(lowering *l) {
    int64_t list[WEIR_MAX_RANK];
    int count = mxnet_tuple(l, "axis", list, WEIR_MAX_RANK);
    graph_value *axes = count ? emit_int64s(l, list, count) : NULL;
    return mxnet_at_least_list(l, EMIT(l, OP_SQUEEZE, NULL, l->inputs[0], axes));
}

static graph_value *lower_transpose(lowering *l) {
    graph_value *x = l->inputs[0];
    int rank = x->desc.rank, order[WEIR_MAX_RANK];
    int64_t axes[WEIR_MAX_RANK];
    bool is_given = mxnet_ints(l, "axes", axes, rank);
    for (int i = 0; i < rank; i++)
        order[i] = is_given ? lowering_axis(l, axes[i], x) : rank - 1 - i;
    return emit_transpose(l, x, order);
}

static graph_value *lower_swap_axes(lowering *l) {
    graph_value *x = l->inputs[0];
    int order[WEIR_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    int first = lowering_axis(l, mxnet_int(l, "dim1", 0), x);
    int second = lowering_axis(l, mxnet_int(l, "dim2", 0), x);
    order[first] = second;
    order[second] = first;
    return emit_transpose(l, x, order);
}

static graph_value *reshape_by_codes(lowering *l, graph_value *x, const int64_t *codes, int count) {
    reshaping r = {.x = x};
    follow_codes(l, &r, codes, count);
    return emit_reshape(l, x, emit_join(l, r.sizes, r.count));
}

#define RESHAPE(l, x, ...)                                                                         \
    reshape_by_codes(l, x, (int64_t[]){__VA_ARGS__}, (int)COUNT_OF(((int64_t[]){__VA_ARGS__})))

static int64_t block_size(lowering *l) {
    int64_t block = mxnet_required_int(l, "block_size");
    if (block < 1 || l->inputs[0]->desc.rank != 4) {
        REFUSE(l, WEIR_INVALID_ARGUMENT, "it needs four axes and a positive 'block_size'");
    }
    return block;
}

static graph_value *lower_depth_to_space(lowering *l) {
    int64_t block = block_size(l);
    graph_value *x = RESHAPE(l, l->inputs[0], COPY_ONE, SPLIT_ONE, block, INFER, COPY_REST);
    x = RESHAPE(l, x, COPY_ONE, COPY_ONE, SPLIT_ONE, block, INFER, COPY_REST);
    x = emit_transpose(l, x, (int[WEIR_MAX_RANK]){0, 3, 4, 1, 5, 2});
    return RESHAPE(l, x, COPY_ONE, COPY_ONE, MERGE_TWO, MERGE_TWO);
}

static graph_value *lower_space_to_depth(lowering *l) {
    int64_t block = block_size(l);
    graph_value *x = RESHAPE(l, l->inputs[0], COPY_ONE, COPY_ONE, SPLIT_ONE, INFER, block,
                             SPLIT_ONE, INFER, block);
    x = emit_transpose(l, x, (int[WEIR_MAX_RANK]){0, 3, 5, 1, 2, 4});
    x = RESHAPE(l, x, COPY_ONE, MERGE_TWO, COPY_REST);
    return RESHAPE(l, x, COPY_ONE, MERGE_TWO, COPY_REST);
}

/* An axis whose entry in `sizes` is NULL keeps its size. */
static graph_value *broadcast(lowering *l, graph_value *x, graph_value **sizes) {
    for (int axis = 0; axis < x->desc.rank; axis++) {
        if (!sizes[axis]) sizes[axis] = emit_int64(l, 1);
    }
    return EMIT(l, OP_EXPAND, NULL, x, emit_join(l, sizes, x->desc.rank));
}

static graph_value *lower_broadcast_axis(lowering *l) {
    graph_value *x = l->inputs[0], *sizes[WEIR_MAX_RANK] = {0};
    int64_t axes[WEIR_MAX_RANK], given[WEIR_MAX_RANK];
    int count = mxnet_tuple(l, "axis", axes, WEIR_MAX_RANK);
    if (!mxnet_ints(l, "size", given, count) && count) {
        return REFUSE(l, WEIR_CORRUPT, "the attribute 'size' is missing");
    }
    for (int i = 0; i < count; i++) sizes[lowering_axis(l, axes[i], x)] = emit_int64(l, given[i]);
    return broadcast(l, x, sizes);
}

static graph_value *lower_broadcast_to(lowering *l) {
    graph_value *x = l->inputs[0], *sizes[WEIR_MAX_RANK] = {0};
    int64_t given[WEIR_MAX_RANK] = {0};
    mxnet_ints(l, "shape", given, x->desc.rank);
    for (int axis = 0; axis < x->desc.rank; axis++) {
        if (given[axis]) sizes[axis] = emit_int64(l, given[axis]);
    }
    return broadcast(l, x, sizes);
}

static graph_value *lower_broadcast_like(lowering *l) {
    graph_value *x = l->inputs[0], *like = l->inputs[1], *sizes[WEIR_MAX_RANK] = {0};
    int64_t axes[WEIR_MAX_RANK], like_axes[WEIR_MAX_RANK];
    int count = mxnet_tuple(l, "lhs_axes", axes, WEIR_MAX_RANK);
    if (!mxnet_ints(l, "rhs_axes", like_axes, count)) {
        if (count) return REFUSE(l, WEIR_CORRUPT, "the attribute 'rhs_axes' is missing");
        return EMIT(l, OP_EXPAND, NULL, x, emit_shape(l, like));
    }
    for (int i = 0; i < count; i++) {
        int like_axis = lowering_axis(l, like_axes[i], like);
        sizes[lowering_axis(l, axes[i], x)] = emit_size(l, like, like_axis);
    }
    return broadcast(l, x, sizes);
}

static graph_value *lower_filled_like(lowering *l) {
    return emit_filled(l, (float)l->variant, l->inputs[0]);
}

const mxnet_row mxnet_tensor_rows[] = {
    {"Flatten flatten", 1, 1, .lower = lower_flatten},
    {"Reshape reshape", 1, 1, .lower = lower_reshape, .ignored = "target_shape keep_highest"},
    {"SwapAxis swapaxes", 1, 1, .lower = lower_swap_axes},
    {"broadcast_axis broadcast_axes", 1, 1, .lower = lower_broadcast_axis},
    {"broadcast_like", 2, 2, .lower = lower_broadcast_like},
    {"broadcast_to", 1, 1, .lower = lower_broadcast_to},
    {"depth_to_space", 1, 1, .lower = lower_depth_to_space},
    {"expand_dims", 1, 1, .lower = lower_expand_dims},
    {"ones_like", 1, 1, .lower = lower_filled_like, .variant = 1},
    {"reshape_like", 2, 2, .lower = lower_reshape_like},
    {"space_to_depth", 1, 1, .lower = lower_space_to_depth},
    {"squeeze", 1, 1, .lower = lower_squeeze},
    {"transpose", 1, 1, .lower = lower_transpose},
    {"zeros_like", 1, 1, .lower = lower_filled_like, .variant = 0},
    {0},
};
