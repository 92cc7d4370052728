#include "kernels/sort/sort.h"

#include <string.h>

#include "kernels/element.h"

/* An element's place is the number of those that go before it. */
weir_status sort_reference(const op_call *call, const void *const *inputs, void *const *outputs) {
    const sort_attrs *attrs = &call->attrs->sort;
    const tensor_desc *x = &call->inputs[0], *y = &call->outputs[0];
    const int axis = desc_axis(x, attrs->axis);
    const int64_t size = (int64_t)weir_dtype_size(x->dtype);
    int64_t index[WEIR_MAX_RANK] = {0};
    do {
        int64_t position = index[axis], own = desc_offset(x, index), place = 0;
        for (int64_t i = 0; i < x->dims[axis]; i++) {
            int64_t other = own + (i - position) * x->strides[axis];
            bool less = element_is_less(x->dtype, inputs[0], other, own);
            bool greater = element_is_less(x->dtype, inputs[0], own, other);
            place += less == greater ? i < position : greater == attrs->descending;
        }
        if (place >= y->dims[axis]) continue;
        index[axis] = place;
        int64_t to = desc_offset(y, index);
        index[axis] = position;
        if (attrs->positions) {
            ((int64_t *)outputs[0])[to] = position;
        } else {
            memcpy((char *)outputs[0] + to * size, (const char *)inputs[0] + own * size,
                   (size_t)size);
        }
    } while (desc_next_index(x, index));
    return WEIR_OK;
}
