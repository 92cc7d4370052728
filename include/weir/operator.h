/* Operators by name, on tensors. Names, inputs, attributes and results are ONNX's, as of the newest
 * opset that Weir reads; docs/onnx.md lists them. Any other name is that of a custom operator
 * (weir/custom.h), whose states follow its inputs. */
#ifndef WEIR_OPERATOR_H
#define WEIR_OPERATOR_H

#include <weir/tensor.h>

/* Of one ONNX call: the most inputs, outputs or attributes, and the bytes in any one constant. */
#define WEIR_MAX_OPERANDS 64
#define WEIR_MAX_CONSTANT_BYTES 1024

/* A tensor; or else a constant, with its row-major elements at `data` in host memory; or, zeroed,
 * an optional input that is left out. What decides a shape, such as Reshape's second input, must be
 * a constant. Each new value of a constant makes a new plan, so put what varies in a tensor. */
typedef struct weir_operand {
    weir_tensor *tensor;
    weir_shape shape;
    const void *data;
} weir_operand;

/* The numbers are ONNX's, but for the last. */
typedef enum weir_attribute_type {
    WEIR_ATTRIBUTE_FLOAT = 1,  /* One float. */
    WEIR_ATTRIBUTE_INT = 2,    /* One int64_t. */
    WEIR_ATTRIBUTE_STRING = 3, /* Terminated text. */
    WEIR_ATTRIBUTE_TENSOR = 4, /* The row-major elements of `shape`. */
    WEIR_ATTRIBUTE_FLOATS = 6, /* `count` floats. */
    WEIR_ATTRIBUTE_INTS = 7,   /* `count` of int64_t. */
    WEIR_ATTRIBUTE_BYTES = 100 /* `count` bytes of any value. For custom operators. */
} weir_attribute_type;

typedef struct weir_attribute {
    const char *name;
    weir_attribute_type type;
    const void *data;
    size_t count;
    weir_shape shape;
} weir_attribute;

typedef struct weir_call {
    size_t struct_size;
    const char *op; /* Such as "Add". */
    const weir_operand *inputs;
    size_t input_count;
    const weir_attribute *attributes;
    size_t attribute_count;
    /* A call runs on the device of its tensors, which must all be on one. This is for a call that
     * has none, such as Range of constants. */
    weir_device device;
    int priority; /* As a task's. */
} weir_call;

/* The name of operator number `index` of those that Weir reads in ONNX files, or NULL past the
 * last. Unless `domain` is NULL it receives the operator's domain, which is "" for ONNX's own. Both
 * are static. Any thread. */
WEIR_API const char *weir_operator_name(size_t index, const char **domain);

/* Checks the call, queues it, and returns without waiting. `outputs` receives new row-major
 * tensors, which the caller releases; on failure all are NULL. Nothing of `call` is needed
 * afterwards, and its tensors may be released at once. Any thread. */
WEIR_API weir_status weir_invoke(weir_engine *engine, const weir_call *call, weir_tensor **outputs,
                                 size_t output_count);

/* The same into existing tensors, of exactly the results' types and shapes. They may be any views,
 * and may overlap the inputs: all inputs are read first. Any thread. */
WEIR_API weir_status weir_invoke_into(weir_engine *engine, const weir_call *call,
                                      weir_tensor *const *outputs, size_t output_count);

#endif
