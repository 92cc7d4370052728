#include "kernels/resample/resample.h"

#include <string.h>

/* The blend of all that the axes from `axis` on contribute, starting at `x`. */
static double blend(const resample_geometry *geometry, const resize_span *spans, int axis,
                    const float *x) {
    if (axis == geometry->rank) return *x;
    const resample_axis *own = &geometry->axes[axis];
    if (!own->taps) return blend(geometry, spans, axis + 1, x + spans[axis].first * own->stride);
    double sum = 0;
    for (int64_t i = 0; i < own->taps; i++) {
        resample_tap tap = resize_tap(&geometry->resize, own, &spans[axis], i);
        sum += tap.weight * blend(geometry, spans, axis + 1, x + tap.index * own->stride);
    }
    return sum;
}

static void write_element(const resample_geometry *geometry, const void *const *inputs,
                          const int64_t *index, size_t size, void *out) {
    resize_span spans[WEIR_MAX_RANK] = {0};
    int64_t nearest = 0;
    for (int i = 0; i < geometry->rank; i++) {
        const resample_axis *axis = &geometry->axes[i];
        int64_t source = spans[i].first = pad_source(geometry->pad, axis, index[i]);
        if (axis->taps) {
            spans[i] = resize_span_at(&geometry->resize, axis, index[i]);
            source = resize_tap(&geometry->resize, axis, &spans[i], 0).index;
        }
        if (source < 0) {
            memcpy(out, inputs[RESAMPLE_FILL], size);
            return;
        }
        nearest += source * axis->stride;
    }
    if (geometry->resize.filter == FILTER_NEAREST) {
        memcpy(out, (const char *)inputs[RESAMPLE_INPUT] + nearest * (int64_t)size, size);
    } else {
        *(float *)out = (float)blend(geometry, spans, 0, inputs[RESAMPLE_INPUT]);
    }
}

weir_status resample_reference(const op_call *call, const void *const *inputs,
                               void *const *outputs) {
    const tensor_desc *y = &call->outputs[0];
    const resample_geometry geometry = resample_plain_geometry(call);
    const size_t size = weir_dtype_size(y->dtype);
    int64_t index[WEIR_MAX_RANK] = {0};
    do {
        write_element(&geometry, inputs, index, size,
                      (char *)outputs[0] + desc_offset(y, index) * (int64_t)size);
    } while (desc_next_index(y, index));
    return WEIR_OK;
}
