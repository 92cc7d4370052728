#include "kernels/range/range.h"

#include "kernels/element.h"

weir_status range_reference(const op_call *call, const void *const *inputs, void *const *outputs) {
    (void)inputs;
    const tensor_desc *y = &call->outputs[0];
    const void *start = call->contents[0], *delta = call->contents[2];
    for (int64_t i = 0; i < y->dims[0]; i++) {
        if (dtype_is_float(y->dtype)) {
            double value =
                element_double(y->dtype, start, 0) + (double)i * element_double(y->dtype, delta, 0);
            element_set_double(y->dtype, outputs[0], i * y->strides[0], value);
        } else {
            uint64_t value = (uint64_t)element_int(y->dtype, start, 0) +
                             (uint64_t)i * (uint64_t)element_int(y->dtype, delta, 0);
            element_set_int(y->dtype, outputs[0], i * y->strides[0], (int64_t)value);
        }
    }
    return WEIR_OK;
}
