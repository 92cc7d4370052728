#include "engine/collective/mpi/staging.h"

#include <string.h>

#include "engine/base/half.h"

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define CONVERT(to_type, convert, from_type)                                                       \
    for (size_t i = 0; i < count; i++) ((to_type *)to)[i] = convert(((const from_type *)from)[i])
/* NOLINTEND(bugprone-macro-parentheses) */

weir_dtype staged_type(weir_dtype dtype) {
    if (dtype == WEIR_FLOAT16 || dtype == WEIR_BFLOAT16) return WEIR_FLOAT32;
    return weir_dtype_size(dtype) < sizeof(int32_t) ? WEIR_INT32 : dtype;
}

void stage_elements(weir_dtype dtype, void *to, const void *from, size_t count) {
    switch (dtype) {
    case WEIR_FLOAT16: CONVERT(float, float16_to_float, uint16_t); break;
    case WEIR_BFLOAT16: CONVERT(float, bfloat16_to_float, uint16_t); break;
    case WEIR_INT8: CONVERT(int32_t, (int32_t), int8_t); break;
    case WEIR_UINT8: CONVERT(int32_t, (int32_t), uint8_t); break;
    case WEIR_INT16: CONVERT(int32_t, (int32_t), int16_t); break;
    case WEIR_UINT16: CONVERT(int32_t, (int32_t), uint16_t); break;
    default: memcpy(to, from, count * weir_dtype_size(dtype));
    }
}

void unstage_elements(weir_dtype dtype, void *to, const void *from, size_t count) {
    switch (dtype) {
    case WEIR_FLOAT16: CONVERT(uint16_t, float16_from_float, float); break;
    case WEIR_BFLOAT16: CONVERT(uint16_t, bfloat16_from_float, float); break;
    case WEIR_INT8:
    case WEIR_UINT8: CONVERT(uint8_t, (uint8_t), int32_t); break;
    case WEIR_INT16:
    case WEIR_UINT16: CONVERT(uint16_t, (uint16_t), int32_t); break;
    default: memcpy(to, from, count * weir_dtype_size(dtype));
    }
}
