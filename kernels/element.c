#include "kernels/element.h"

#include <math.h>

#include "kernels/half.h"

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define READ(type, convert)                                                                        \
    for (int64_t i = 0; i < run.count; i++) {                                                      \
        values[i] = convert(((const type *)base)[run.at + i * run.step]);                          \
    }                                                                                              \
    break

#define WRITE(type, convert)                                                                       \
    for (int64_t i = 0; i < run.count; i++) {                                                      \
        ((type *)base)[run.at + i * run.step] = convert(values[i]);                                \
    }                                                                                              \
    break
/* NOLINTEND(bugprone-macro-parentheses) */

void elements_int(element_run run, const void *base, int64_t *values) {
    switch (run.dtype) {
    case WEIR_BOOL: READ(uint8_t, (bool));
    case WEIR_UINT8: READ(uint8_t, (int64_t));
    case WEIR_INT8: READ(int8_t, (int64_t));
    case WEIR_UINT16: READ(uint16_t, (int64_t));
    case WEIR_INT16: READ(int16_t, (int64_t));
    case WEIR_UINT32: READ(uint32_t, (int64_t));
    case WEIR_INT32: READ(int32_t, (int64_t));
    default: READ(int64_t, (int64_t));
    }
}

void elements_double(element_run run, const void *base, double *values) {
    switch (run.dtype) {
    case WEIR_FLOAT32: READ(float, (double));
    case WEIR_FLOAT64: READ(double, (double));
    case WEIR_FLOAT16: READ(uint16_t, float16_to_float);
    case WEIR_BFLOAT16: READ(uint16_t, bfloat16_to_float);
    case WEIR_UINT64: READ(uint64_t, (double));
    default:
        for (int64_t i = 0; i < run.count; i++) {
            values[i] = (double)element_int(run.dtype, base, run.at + i * run.step);
        }
    }
}

static uint16_t float16_from_int(int64_t value) {
    return float16_from_double((double)value);
}

static uint16_t bfloat16_from_int(int64_t value) {
    return bfloat16_from_double((double)value);
}

void elements_set_int(element_run run, void *base, const int64_t *values) {
    switch (run.dtype) {
    case WEIR_BOOL: WRITE(uint8_t, (bool));
    case WEIR_UINT8:
    case WEIR_INT8: WRITE(uint8_t, (uint8_t));
    case WEIR_UINT16:
    case WEIR_INT16: WRITE(uint16_t, (uint16_t));
    case WEIR_UINT32:
    case WEIR_INT32: WRITE(uint32_t, (uint32_t));
    case WEIR_FLOAT16: WRITE(uint16_t, float16_from_int);
    case WEIR_BFLOAT16: WRITE(uint16_t, bfloat16_from_int);
    case WEIR_FLOAT32: WRITE(float, (float));
    case WEIR_FLOAT64: WRITE(double, (double));
    default: WRITE(int64_t, (int64_t));
    }
}

static void set_saturated(element_run run, void *base, const double *values) {
    bool is_signed = dtype_is_signed_integer(run.dtype);
    uint64_t highest = UINT64_MAX >> (64 - 8 * weir_dtype_size(run.dtype) + is_signed);
    int64_t lowest = is_signed ? -(int64_t)highest - 1 : 0;
    for (int64_t i = 0; i < run.count; i++) {
        double value = isnan(values[i]) ? 0 : values[i];
        int64_t whole = value >= (double)highest  ? (int64_t)highest
                        : value <= (double)lowest ? lowest
                        : is_signed               ? (int64_t)value
                                                  : (int64_t)(uint64_t)value;
        element_set_int(run.dtype, base, run.at + i * run.step, whole);
    }
}

void elements_set_double(element_run run, void *base, const double *values) {
    switch (run.dtype) {
    case WEIR_FLOAT32: WRITE(float, (float));
    case WEIR_FLOAT64: WRITE(double, (double));
    case WEIR_FLOAT16: WRITE(uint16_t, float16_from_double);
    case WEIR_BFLOAT16: WRITE(uint16_t, bfloat16_from_double);
    case WEIR_BOOL: WRITE(uint8_t, (bool));
    default: set_saturated(run, base, values);
    }
}

/* Flattening takes the loops out of these. */
#define FLATTEN __attribute__((flatten))

FLATTEN int64_t element_int(weir_dtype dtype, const void *base, int64_t at) {
    int64_t value;
    elements_int((element_run){dtype, at, 1, 1}, base, &value);
    return value;
}

FLATTEN double element_double(weir_dtype dtype, const void *base, int64_t at) {
    double value;
    elements_double((element_run){dtype, at, 1, 1}, base, &value);
    return value;
}

FLATTEN void element_set_int(weir_dtype dtype, void *base, int64_t at, int64_t value) {
    elements_set_int((element_run){dtype, at, 1, 1}, base, &value);
}

FLATTEN void element_set_double(weir_dtype dtype, void *base, int64_t at, double value) {
    elements_set_double((element_run){dtype, at, 1, 1}, base, &value);
}

bool element_is_less(weir_dtype dtype, const void *base, int64_t a, int64_t b) {
    if (dtype == WEIR_UINT64) return ((const uint64_t *)base)[a] < ((const uint64_t *)base)[b];
    if (!dtype_is_float(dtype)) return element_int(dtype, base, a) < element_int(dtype, base, b);
    double left = element_double(dtype, base, a), right = element_double(dtype, base, b);
    return left < right || (isnan(right) && !isnan(left));
}
