#include "kernels/scatter/scatter.h"

#include <math.h>
#include <string.h>

#include "engine/base/util.h"
#include "kernels/element.h"
#include "kernels/gather/address.h"
#include "kernels/loops.h"

/* For float32, a double's sum or product rounds to what float32 arithmetic gives. */
static double combine_reals(scatter_kind kind, double old, double update) {
    if (kind == SCATTER_ADD) return old + update;
    if (kind == SCATTER_MUL) return old * update;
    if (isnan(old) || isnan(update)) return NAN;
    return (kind == SCATTER_MAX ? update > old : update < old) ? update : old;
}

static int64_t combine_integers(scatter_kind kind, bool is_unsigned, int64_t old, int64_t update) {
    if (kind == SCATTER_ADD) return (int64_t)((uint64_t)old + (uint64_t)update);
    if (kind == SCATTER_MUL) return (int64_t)((uint64_t)old * (uint64_t)update);
    bool rises = is_unsigned ? (uint64_t)update > (uint64_t)old : update > old;
    return rises == (kind == SCATTER_MAX) ? update : old;
}

static void update_element(scatter_kind kind, weir_dtype dtype, void *to, const void *from) {
    if (kind == SCATTER_REPLACE) {
        memcpy(to, from, weir_dtype_size(dtype));
    } else if (dtype_is_float(dtype)) {
        double old = element_double(dtype, to, 0), update = element_double(dtype, from, 0);
        element_set_double(dtype, to, 0, combine_reals(kind, old, update));
    } else {
        int64_t old = element_int(dtype, to, 0), update = element_int(dtype, from, 0);
        element_set_int(dtype, to, 0, combine_integers(kind, dtype == WEIR_UINT64, old, update));
    }
}

weir_status scatter_reference(const op_call *call, const void *const *inputs,
                              void *const *outputs) {
    const scatter_attrs *attrs = &call->attrs->scatter;
    const tensor_desc *updates = &call->inputs[SCATTER_UPDATES], *y = &call->outputs[0];
    const int64_t size = (int64_t)weir_dtype_size(y->dtype);
    if (outputs[0] != inputs[SCATTER_DATA]) {
        copy_strided(y, outputs[0], &call->inputs[SCATTER_DATA], inputs[SCATTER_DATA]);
    }
    int64_t index[WEIR_MAX_RANK] = {0}, position[WEIR_MAX_RANK];
    for (bool more = desc_count(updates) > 0; more; more = desc_next_index(updates, index)) {
        TRY(pick_position(call, &attrs->places, inputs[SCATTER_INDICES], index, position));
        update_element(attrs->kind, y->dtype, (char *)outputs[0] + desc_offset(y, position) * size,
                       (const char *)inputs[SCATTER_UPDATES] + desc_offset(updates, index) * size);
    }
    return WEIR_OK;
}
