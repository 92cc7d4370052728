#include "kernels/gather/address.h"

#include <inttypes.h>

#include "kernels/element.h"
#include "kernels/gather/gather.h"
#include "kernels/rules.h"

static weir_status refuse_indices(const op_call *call, const char *why) {
    return fail(WEIR_INVALID_ARGUMENT, "the indices %s do not fit %s: %s",
                desc_text(&call->inputs[1]).text, desc_text(&call->inputs[0]).text, why);
}

weir_status check_indexed_axes(const tensor_desc *x, int first, int end, const tensor_desc *parts) {
    if (!desc_is_known(parts)) return WEIR_OK;
    for (int axis = 0; axis < parts->rank; axis++) {
        if (parts->dims[axis] == 0) return WEIR_OK;
    }
    for (int axis = first; axis < end; axis++) {
        if (x->dims[axis] != 0) continue;
        return fail(WEIR_INVALID_ARGUMENT, "axis %d of %s has no elements to gather or replace",
                    axis, desc_text(x).text);
    }
    return WEIR_OK;
}

static weir_status infer_elements(const op_call *call, int axis, tensor_desc *parts) {
    const tensor_desc *x = &call->inputs[0], *indices = &call->inputs[1];
    if (indices->rank != x->rank) return refuse_indices(call, "the ranks differ");
    for (int i = 0; i < x->rank; i++) {
        parts->dims[parts->rank++] = indices->dims[i];
        if (i != axis && dims_differ(indices->dims[i], x->dims[i]) &&
            indices->dims[i] > x->dims[i]) {
            return refuse_indices(call, "they are longer on an axis that they do not index");
        }
    }
    return check_indexed_axes(x, axis, axis + 1, parts);
}

static weir_status infer_slices(const op_call *call, int axis, tensor_desc *parts) {
    const tensor_desc *x = &call->inputs[0], *indices = &call->inputs[1];
    if (indices->rank <= axis) return refuse_indices(call, "they have no axis after the batch");
    int64_t depth = indices->dims[indices->rank - 1];
    if (!dim_is_known(depth)) {
        return fail(WEIR_UNSUPPORTED, "tuples of indices whose length is not known until the model "
                                      "runs are not supported");
    }
    if (depth > x->rank - axis) return refuse_indices(call, "their tuples are too long");
    int end = axis + (int)depth;
    TRY(check_rank(indices->rank - 1 + x->rank - end));
    for (int i = 0; i < axis; i++) {
        if (dims_differ(indices->dims[i], x->dims[i]))
            return refuse_indices(call, "the batches differ");
    }
    for (int i = 0; i < indices->rank - 1; i++) parts->dims[parts->rank++] = indices->dims[i];
    for (int i = end; i < x->rank; i++) parts->dims[parts->rank++] = x->dims[i];
    return check_indexed_axes(x, axis, end, parts);
}

weir_status pick_infer_parts(const op_call *call, const pick_attrs *attrs, tensor_desc *parts) {
    const tensor_desc *x = &call->inputs[0];
    int axis;
    TRY(check_type(&call->inputs[1], TYPES_INDEX, "the tensor of indices"));
    TRY(resolve_axis(attrs->axis, x->rank, x, &axis));
    *parts = (tensor_desc){.dtype = x->dtype};
    return (attrs->tuples ? infer_slices : infer_elements)(call, axis, parts);
}

weir_status pick_position(const op_call *call, const pick_attrs *attrs, const void *indices,
                          const int64_t *index, int64_t position[WEIR_MAX_RANK]) {
    const tensor_desc *x = &call->inputs[0], *desc = &call->inputs[1];
    const int axis = desc_axis(x, attrs->axis), last = desc->rank - 1;
    const int end = axis + (attrs->tuples ? (int)desc->dims[last] : 1);
    int64_t at[WEIR_MAX_RANK];
    for (int i = 0; i < WEIR_MAX_RANK; i++) at[i] = position[i] = index[i];
    for (int i = end; attrs->tuples && i < x->rank; i++) position[i] = index[last + i - end];
    for (int i = axis; i < end; i++) {
        if (attrs->tuples) at[last] = i - axis;
        int64_t given = element_int(desc->dtype, indices, desc_offset(desc, at)), size = x->dims[i];
        if (given < (attrs->refuses_negative ? 0 : -size) || given >= size) {
            return gather_index_error(given, size);
        }
        position[i] = given < 0 ? given + size : given;
    }
    return WEIR_OK;
}

static pick_attrs attrs_of(const op_call *call) {
    if (call->op == OP_GATHER) return (pick_attrs){.axis = call->attrs->axis};
    return call->op == OP_PICK ? call->attrs->pick : call->attrs->scatter.places;
}

addressing addressing_of(const op_call *call, const tensor_desc *x, const tensor_desc *parts) {
    const tensor_desc *indices = &call->inputs[1];
    const pick_attrs attrs = attrs_of(call);
    const int axis = desc_axis(x, attrs.axis), listed = indices->rank - attrs.tuples;
    addressing at = {.in_x = *parts,
                     .in_indices = *parts,
                     .indexed = {.count = attrs.tuples ? (int)indices->dims[listed] : 1,
                                 .wide = indices->dtype == WEIR_INT64,
                                 .refuses_negative = attrs.refuses_negative,
                                 .step = attrs.tuples ? indices->strides[listed] : 0}};
    for (int i = 0; i < at.indexed.count; i++) {
        at.indexed.sizes[i] = x->dims[axis + i];
        at.indexed.strides[i] = x->dims[axis + i] > 1 ? x->strides[axis + i] : 0;
    }
    /* The parts' axes are x's before `axis`, then some of the indices' alone, then x's last. */
    const int first_listed = call->op == OP_GATHER ? axis : 0;
    const int first_kept = parts->rank - (x->rank - axis - at.indexed.count);
    for (int i = 0; i < parts->rank; i++) {
        bool is_listed = i >= first_listed && i < first_listed + listed;
        at.in_indices.strides[i] = is_listed ? indices->strides[i - first_listed] : 0;
        at.in_x.strides[i] = i < axis         ? x->strides[i]
                             : i < first_kept ? 0
                                              : x->strides[x->rank - (parts->rank - i)];
        if (!is_listed) at.slice_axes |= 1u << i;
    }
    return at;
}
