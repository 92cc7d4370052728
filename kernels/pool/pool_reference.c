#include "kernels/pool/pool.h"

#include <math.h>

#include "kernels/element.h"
#include "kernels/window.h"

weir_status pool_reference(const op_call *call, const void *const *inputs, void *const *outputs) {
    const pool_attrs *attrs = &call->attrs->pool;
    const tensor_desc *y = &call->outputs[0];
    tensor_desc x = window_full_rank(&call->inputs[0]);
    tensor_desc flat = x;
    desc_set_layout(&flat, LAYOUT_ROW_MAJOR);
    window_geometry window = window_of(call);
    int64_t index[WEIR_MAX_RANK] = {0};
    do {
        window_taps taps = window_taps_at(&window, &index[2]);
        int64_t plane = index[0] * x.strides[0] + index[1] * x.strides[1];
        int64_t tap[MAX_SPATIAL_RANK] = {0}, place = -1;
        double highest = -INFINITY, sum = 0, count = 0;
        for (bool more = window_has_taps(&taps); more; more = window_next_tap(&taps, tap)) {
            double value = element_real(x.dtype, inputs[0],
                                        plane + window_tap_offset(&window, &taps, tap, &x));
            if (place < 0 || value > highest || isnan(value)) {
                highest = value;
                place = index[0] * flat.strides[0] + index[1] * flat.strides[1] +
                        window_tap_offset(&window, &taps, tap, &flat);
            }
            sum += value;
            count++;
        }
        if (attrs->kind == POOL_AVERAGE) sum /= attrs->count_pads ? taps.padded_count : count;
        if (attrs->kind == POOL_MAX_INDEX) {
            ((int64_t *)outputs[0])[desc_offset(y, index)] = place;
        } else {
            element_set_double(y->dtype, outputs[0], desc_offset(y, index),
                               attrs->kind == POOL_MAX ? highest : sum);
        }
    } while (desc_next_index(y, index));
    return WEIR_OK;
}
