#include "kernels/locate/locate.h"

#include <math.h>

#include "kernels/element.h"

static bool is_better(const op_call *call, const void *x, int64_t a, int64_t b) {
    weir_dtype dtype = call->inputs[0].dtype;
    if (isnan(element_double(dtype, x, b))) return false;
    if (isnan(element_double(dtype, x, a))) return true;
    bool least = call->attrs->locate.least;
    return element_is_less(dtype, x, least ? a : b, least ? b : a);
}

weir_status locate_reference(const op_call *call, const void *const *inputs, void *const *outputs) {
    const locate_layout layout = locate_layout_of(call);
    LOOP_FOR_EACH (row, &layout.rows) {
        int64_t best = 0;
        for (int64_t i = 1; i < layout.length; i++) {
            int64_t own = row.offsets[0] + i * layout.step;
            int64_t held = row.offsets[0] + best * layout.step;
            if (call->attrs->locate.last ? !is_better(call, inputs[0], held, own)
                                         : is_better(call, inputs[0], own, held)) {
                best = i;
            }
        }
        ((int64_t *)outputs[0])[row.offsets[1]] = best;
    }
    return WEIR_OK;
}
