#include "kernels/pool_grad/pool_grad.h"

#include <string.h>

/* Sets `best` to the tap of the first maximum in one channel, which `plane` points to. */
static void find_maximum(const window_geometry *window, const window_taps *taps,
                         const tensor_desc *x, const float *plane, int64_t *best) {
    int64_t tap[MAX_SPATIAL_RANK] = {0};
    float highest = plane[window_tap_offset(window, taps, tap, x)];
    while (window_next_tap(taps, tap)) {
        float value = plane[window_tap_offset(window, taps, tap, x)];
        if (value > highest) {
            highest = value;
            memcpy(best, tap, sizeof tap);
        }
    }
}

weir_status pool_grad_reference(const op_call *call, const void *const *inputs,
                                void *const *outputs) {
    const pool_attrs *attrs = &call->attrs->pool;
    const tensor_desc *dy = &call->inputs[POOL_GRAD_DY];
    tensor_desc x = window_full_rank(&call->inputs[POOL_GRAD_X]);
    tensor_desc dx = window_full_rank(&call->outputs[0]);
    window_geometry window = pool_grad_window(call);
    int64_t index[WEIR_MAX_RANK] = {0};
    do ((float *)outputs[0])[desc_offset(&dx, index)] = 0;
    while (desc_next_index(&dx, index));
    memset(index, 0, sizeof index);
    do {
        window_taps taps = window_taps_at(&window, &index[2]);
        if (!window_has_taps(&taps)) continue;
        float share = ((const float *)inputs[POOL_GRAD_DY])[desc_offset(dy, index)];
        float *to = (float *)outputs[0] + index[0] * dx.strides[0] + index[1] * dx.strides[1];
        int64_t tap[MAX_SPATIAL_RANK] = {0};
        if (attrs->kind == POOL_MAX) {
            const float *from = inputs[POOL_GRAD_X];
            find_maximum(&window, &taps, &x,
                         from + index[0] * x.strides[0] + index[1] * x.strides[1], tap);
        } else if (attrs->kind == POOL_AVERAGE) {
            int64_t count = taps.count[0] * taps.count[1] * taps.count[2];
            share /= attrs->count_pads ? (float)taps.padded_count : (float)count;
        }
        do to[window_tap_offset(&window, &taps, tap, &dx)] += share;
        while (attrs->kind != POOL_MAX && window_next_tap(&taps, tap));
    } while (desc_next_index(dy, index));
    return WEIR_OK;
}
