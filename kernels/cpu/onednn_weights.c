#include "kernels/cpu/onednn_weights.h"

#include <stdlib.h>
#include <string.h>

#include "engine/base/util.h"
#include "kernels/cpu/team.h"

/* It has no padding, so its bytes can be compared. */
typedef struct blocking {
    int64_t rank, block_count, bytes;
    dnnl_dims_t dims, strides, block_sizes, block_axes;
} blocking;

struct blocked_form {
    blocking blocking;
    /* For each axis in turn, what each of its indices adds to an element's position. */
    int64_t offsets[];
};

static int64_t offset_along(const blocking *blocking, int axis, int64_t index) {
    int64_t offset = 0, stride = 1;
    for (int64_t i = blocking->block_count - 1; i >= 0; i--) {
        if (blocking->block_axes[i] == axis) {
            offset += index % blocking->block_sizes[i] * stride;
            index /= blocking->block_sizes[i];
        }
        stride *= blocking->block_sizes[i];
    }
    return offset + index * blocking->strides[axis];
}

static weir_status form_of_blocking(const blocking *blocking, blocked_form **out) {
    size_t count = 0;
    for (int axis = 0; axis < blocking->rank; axis++) count += (size_t)blocking->dims[axis];
    blocked_form *form = calloc(1, sizeof *form + count * sizeof(int64_t));
    if (!form) return fail_no_memory();
    form->blocking = *blocking;
    int64_t *offset = form->offsets;
    for (int axis = 0; axis < blocking->rank; axis++) {
        for (int64_t i = 0; i < blocking->dims[axis]; i++) {
            *offset++ = offset_along(blocking, axis, i);
        }
    }
    *out = form;
    return WEIR_OK;
}

static weir_status query_list(const_dnnl_memory_desc_t desc, dnnl_query_t what, int count,
                              int64_t *out) {
    const dnnl_dims_t *list;
    TRY(ONEDNN_CALL(dnnl_memory_desc_query, desc, what, (void *)&list));
    memcpy(out, *list, (size_t)count * sizeof *out);
    return WEIR_OK;
}

weir_status blocked_form_create(const_dnnl_memory_desc_t desc, blocked_form **out) {
    int rank, blocks;
    TRY(ONEDNN_CALL(dnnl_memory_desc_query, desc, dnnl_query_ndims_s32, &rank));
    /* This fails for a form that is not blocked. */
    TRY(ONEDNN_CALL(dnnl_memory_desc_query, desc, dnnl_query_inner_nblks_s32, &blocks));
    blocking blocking = {.rank = rank,
                         .block_count = blocks,
                         .bytes = (int64_t)onednn.dnnl_memory_desc_get_size(desc)};
    TRY(query_list(desc, dnnl_query_dims, rank, blocking.dims));
    TRY(query_list(desc, dnnl_query_strides, rank, blocking.strides));
    TRY(query_list(desc, dnnl_query_inner_blks, blocks, blocking.block_sizes));
    TRY(query_list(desc, dnnl_query_inner_idxs, blocks, blocking.block_axes));
    return form_of_blocking(&blocking, out);
}

typedef struct transfer {
    const blocked_form *form;
    const float *from;
    float *to;
    bool packing;
    int last_axis;      /* Those after it have size 1. */
    int64_t row_floats; /* Of each index along the first axis. */
} transfer;

static transfer transfer_of(const blocked_form *form, const float *from, float *to, bool packing) {
    const blocking *blocking = &form->blocking;
    transfer t = {form, from, to, packing, (int)blocking->rank - 1, 1};
    while (t.last_axis > 1 && blocking->dims[t.last_axis] == 1) t.last_axis--;
    for (int axis = 1; axis < blocking->rank; axis++) t.row_floats *= blocking->dims[axis];
    bool has_padding = blocking->bytes > blocking->dims[0] * t.row_floats * (int64_t)sizeof *to;
    if (packing && has_padding) memset(to, 0, (size_t)blocking->bytes);
    return t;
}

/* Returns where the row-major side goes on. */
static int64_t transfer_axis(const transfer *t, int axis, const int64_t *offsets, int64_t packed,
                             int64_t plain) {
    const int64_t size = t->form->blocking.dims[axis];
    if (axis < t->last_axis) {
        for (int64_t i = 0; i < size; i++) {
            plain = transfer_axis(t, axis + 1, offsets + size, packed + offsets[i], plain);
        }
        return plain;
    }
    if (t->packing) {
        for (int64_t i = 0; i < size; i++) t->to[packed + offsets[i]] = t->from[plain + i];
    } else {
        for (int64_t i = 0; i < size; i++) t->to[plain + i] = t->from[packed + offsets[i]];
    }
    return plain + size;
}

static void transfer_rows(const void *job, int64_t begin, int64_t end, int member) {
    (void)member;
    const transfer *t = job;
    const int64_t *offsets = t->form->offsets;
    for (int64_t row = begin; row < end; row++) {
        transfer_axis(t, 1, offsets + t->form->blocking.dims[0], offsets[row], row * t->row_floats);
    }
}

static void transfer_all(const blocked_form *form, const float *from, float *to, bool packing) {
    const transfer t = transfer_of(form, from, to, packing);
    transfer_rows(&t, 0, form->blocking.dims[0], 0);
}

weir_status blocked_form_pack(const blocked_form *form, const kernel_run *run, int team,
                              const float *plain, float *packed) {
    const transfer t = transfer_of(form, plain, packed, true);
    return team_run(run, team, form->blocking.dims[0], transfer_rows, &t);
}

weir_status blocked_form_unpack(const blocked_form *form, const kernel_run *run, int team,
                                const float *packed, float *plain) {
    const transfer t = transfer_of(form, packed, plain, false);
    return team_run(run, team, form->blocking.dims[0], transfer_rows, &t);
}

static weir_status pack(const void *plain, void *packed, void *form) {
    transfer_all(form, plain, packed, true);
    return WEIR_OK;
}

static weir_status unpack(weir_task_context *task, const void *key, size_t key_size,
                          const void *packed, void *plain) {
    (void)task;
    blocking blocking;
    memcpy(&blocking, key, MIN(key_size, sizeof blocking));
    blocked_form *form;
    TRY(form_of_blocking(&blocking, &form));
    transfer_all(form, packed, plain, false);
    free(form);
    return WEIR_OK;
}

weir_status blocked_form_request(blocked_form *form, weight_source *weights, int index) {
    weight_form request = {.key = &form->blocking,
                           .key_size = sizeof form->blocking,
                           .bytes = (size_t)form->blocking.bytes,
                           .pack = pack,
                           .user = form,
                           .unpack = unpack};
    return weights->pack(weights, index, &request);
}
