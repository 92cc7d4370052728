/* Lets the number of rows vary in a model that was saved for one number. A constant shape follows
 * only where each row provably keeps its own elements; otherwise the model needs that number. */
#include <string.h>

#include "graph/formats/training.h"

void training_free_rows(lowering *l, tensor_desc *desc) {
    training_lowering *training = l->training;
    int64_t *fixed = &training->model->fixed_rows;
    if (!desc->rank || !dim_is_known(desc->dims[0]) || desc->dims[0] == 0) return;
    if (!*fixed) *fixed = desc->dims[0];
    if (!training->frees_rows || desc->dims[0] != *fixed) return;
    if (!training->rows) {
        training->rows_input = l->graph->input_count;
        training->rows = dim_fresh(&l->graph->dims);
        if (!l->graph->dims.out_of_memory) dim_set_example(&l->graph->dims, training->rows, *fixed);
    }
    desc->dims[0] = training->rows;
}

static bool holds_rows(const training_lowering *training, int64_t size) {
    for (const struct merged_size *each = training->merged; each; each = each->next) {
        if (each->size == size) return true;
    }
    return size == training->rows;
}

static void note_merged(lowering *l, int64_t size) {
    if (holds_rows(l->training, size)) return;
    struct merged_size *added = REGION_NEW(&l->graph->memory, struct merged_size, 1);
    if (!added) {
        l->status = fail_no_memory();
        return;
    }
    *added = (struct merged_size){size, l->training->merged};
    l->training->merged = added;
}

/* Gives -1 unless they are all known and positive, and their product fits. */
static int64_t product_of(const int64_t *sizes, int count) {
    int64_t product = 1;
    for (int i = 0; i < count; i++) {
        if (sizes[i] <= 0 || __builtin_mul_overflow(product, sizes[i], &product)) return -1;
    }
    return product;
}

/* Rewrites `sizes` as they are for the saved number of rows, with no 0 or -1. */
static bool resolve(const lowering *l, const graph_value *x, bool allow_zero, int64_t *sizes,
                    int rank) {
    int64_t saved[WEIR_MAX_RANK];
    memcpy(saved, x->desc.dims, sizeof saved);
    if (!dims_take_examples(&l->graph->dims, 0, saved, (size_t)x->desc.rank)) return false;
    int inferred = -1;
    for (int i = 0; i < rank; i++) {
        if (sizes[i] == 0 && !allow_zero && i < x->desc.rank) sizes[i] = saved[i];
        if (sizes[i] == -1 && inferred < 0) sizes[inferred = i] = 1;
    }
    int64_t total = product_of(saved, x->desc.rank), given = product_of(sizes, rank);
    if (total < 0 || given < 0) return false;
    if (inferred >= 0) sizes[inferred] = total / given;
    return product_of(sizes, rank) == total;
}

/* The axis of the result that has the rows, which `axis` of `x` has, or -1. */
static int axis_of_rows(const training_lowering *training, const graph_value *x, int axis,
                        const int64_t *sizes, int rank) {
    int64_t rows = training->model->fixed_rows;
    if (axis == 0) return rank && sizes[0] % rows == 0 ? 0 : -1;
    if (x->desc.dims[axis] != training->rows) return -1;
    int found = -1;
    for (int i = 0; i < rank; i++) {
        if (sizes[i] != rows || product_of(sizes, i) != product_of(x->desc.dims, axis)) continue;
        if (found >= 0) return -1;
        found = i;
    }
    return found;
}

graph_value *training_follow_rows(lowering *l, graph_value *x, graph_value *shape,
                                  bool allow_zero) {
    training_lowering *training = l->training;
    if (!training->rows || shape->kind != VALUE_CONSTANT || shape->desc.dtype != WEIR_INT64 ||
        shape->desc.rank != 1 || shape->desc.dims[0] > WEIR_MAX_RANK || desc_is_known(&x->desc)) {
        return shape;
    }
    int rank = (int)shape->desc.dims[0], axis = 0, varying = 0;
    for (int i = x->desc.rank; i--;) {
        if (dim_is_known(x->desc.dims[i])) continue;
        axis = i;
        varying++;
    }
    int64_t sizes[WEIR_MAX_RANK] = {0};
    memcpy(sizes, shape->contents, (size_t)rank * sizeof *sizes);
    if (axis == 0 && rank && sizes[0] == 0 && !allow_zero) return shape;

    int follower = -1;
    if (varying == 1 && holds_rows(training, x->desc.dims[axis]) &&
        resolve(l, x, allow_zero, sizes, rank)) {
        follower = axis_of_rows(training, x, axis, sizes, rank);
    }
    if (follower < 0) {
        training->model->needs_fixed_rows = true;
        return shape;
    }
    note_merged(
        l, dim_mul(&l->graph->dims, training->rows, sizes[follower] / training->model->fixed_rows));
    sizes[follower] = -1;
    return emit_int64s(l, sizes, rank);
}

graph_value *training_follow_first_size(lowering *l, graph_value *x, int64_t size) {
    training_lowering *training = l->training;
    if (!training->rows || !x->desc.rank || !holds_rows(training, x->desc.dims[0]))
        return emit_int64(l, size);
    int64_t rows = training->model->fixed_rows;
    if (size % rows != 0) {
        training->model->needs_fixed_rows = true;
        return emit_int64(l, size);
    }
    note_merged(l, dim_mul(&l->graph->dims, training->rows, size / rows));
    graph_value *now = emit_size(l, l->graph->inputs[training->rows_input].value, 0);
    return size == rows ? now : emit_binary(l, BINARY_MUL, now, emit_int64(l, size / rows));
}
