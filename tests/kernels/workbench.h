/* Applies primitives to values one call at a time, as a graph being loaded does. */
#ifndef WEIR_TESTS_KERNELS_WORKBENCH_H
#define WEIR_TESTS_KERNELS_WORKBENCH_H

#include "engine/base/util.h"
#include "kernels/op.h"
#include "tests/harness/test.h"

#define WORKBENCH_MAX_INPUTS 12

/* A zeroed one is an absent input. `data` is NULL if it is not known, and may hold symbols. */
typedef struct value {
    tensor_desc desc;
    void *data;
} value;

/* The context of every value, which all last until the next workbench_clear. */
extern dim_context workbench_dims;
void workbench_clear(void);

/* A pointer and a count, as two arguments. */
#define LIST_OF(type, ...) (const type[]){__VA_ARGS__}, (int)COUNT_OF(((const type[]){__VA_ARGS__}))
#define DIMS(...) LIST_OF(int64_t, __VA_ARGS__)
#define NUMBERS(...) LIST_OF(double, __VA_ARGS__)
#define SCALAR NULL, 0
#define ATTRS(...) (&(const op_attrs){__VA_ARGS__})

/* With no data. */
value unknown(weir_dtype dtype, const int64_t *dims, int rank);
/* `numbers` are repeated to fill it. */
value filled(weir_dtype dtype, const int64_t *dims, int rank, const double *numbers, int count);
/* float32, counting up from `first`. */
value counting(const int64_t *dims, int rank, double first);
value int64_list(const int64_t *values, int count);

#define SHAPED(...) unknown(WEIR_FLOAT32, DIMS(__VA_ARGS__))
#define INTS(...) int64_list(DIMS(__VA_ARGS__))
#define VECTOR(dtype, ...)                                                                         \
    filled(dtype, DIMS(COUNT_OF(((const double[]){__VA_ARGS__}))), NUMBERS(__VA_ARGS__))
#define FLOATS(...) VECTOR(WEIR_FLOAT32, __VA_ARGS__)

/* Infers the output, and evaluates or traces it if it is small. `attrs` and `out` may be NULL. */
weir_status try_apply(op_id op, const op_attrs *attrs, const value *inputs, int count, value *out);
value apply(op_id op, const op_attrs *attrs, const value *inputs, int count);
#define APPLY(op, attrs, ...) apply(op, attrs, LIST_OF(value, __VA_ARGS__))
#define BINARY(kind, a, b) APPLY(OP_BINARY, ATTRS(.binary = (kind)), a, b)
#define CHECK_REFUSED(status, part, op, attrs, ...)                                                \
    CHECK_FAILS(try_apply(op, attrs, LIST_OF(value, __VA_ARGS__), NULL), status, part)

/* The same along every axis. */
window_attrs even_window(int64_t stride, int64_t dilation, int64_t pad);

void check_dims(const char *file, int line, value actual, const int64_t *dims, int rank);
/* Floats may be off by 1e-4 of the number. */
void check_numbers(const char *file, int line, value actual, const double *numbers, int count);
#define CHECK_DIMS(actual, ...) check_dims(__FILE__, __LINE__, actual, DIMS(__VA_ARGS__))
#define CHECK_NUMBERS(actual, ...) check_numbers(__FILE__, __LINE__, actual, NUMBERS(__VA_ARGS__))

#endif
