#include "kernels/accumulate/accumulate.h"

#include "kernels/element.h"
#include "kernels/elementwise/elementwise.h"

weir_status accumulate_reference(const op_call *call, const void *const *inputs,
                                 void *const *outputs) {
    const accumulate_attrs *attrs = &call->attrs->accumulate;
    const accumulate_layout layout = accumulate_layout_of(call);
    const binary_kind kind = attrs->product ? BINARY_MUL : BINARY_ADD;
    const weir_dtype dtype = call->inputs[0].dtype;
    LOOP_FOR_EACH (row, &layout.rows) {
        double real = attrs->product;
        int64_t whole = attrs->product;
        for (int64_t i = 0; i < layout.length; i++) {
            int64_t from = row.offsets[0] + layout.firsts[0] + i * layout.steps[0];
            int64_t to = row.offsets[1] + layout.firsts[1] + i * layout.steps[1];
            if (dtype_is_float(dtype)) {
                double before = real;
                real = binary_apply(kind, real, element_double(dtype, inputs[0], from));
                element_set_double(dtype, outputs[0], to, attrs->exclusive ? before : real);
            } else {
                int64_t before = whole;
                whole = binary_apply_int(kind, dtype, whole, element_int(dtype, inputs[0], from));
                element_set_int(dtype, outputs[0], to, attrs->exclusive ? before : whole);
            }
        }
    }
    return WEIR_OK;
}
