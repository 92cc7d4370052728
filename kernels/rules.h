/* What the op_defs of several families share. */
#ifndef WEIR_KERNELS_RULES_H
#define WEIR_KERNELS_RULES_H

#include "engine/base/util.h"
#include "kernels/op.h"

/* A set of types. */
#define TYPE_BIT(dtype) (1u << (dtype))
#define TYPES_FLOAT TYPE_BIT(WEIR_FLOAT32)
#define TYPES_BOOL TYPE_BIT(WEIR_BOOL)
#define TYPES_INDEX (TYPE_BIT(WEIR_INT32) | TYPE_BIT(WEIR_INT64))
#define TYPES_REAL (TYPES_FLOAT | TYPE_BIT(WEIR_FLOAT64))
#define TYPES_INTEGER                                                                              \
    (TYPES_INDEX | TYPE_BIT(WEIR_INT8) | TYPE_BIT(WEIR_INT16) | TYPE_BIT(WEIR_UINT8) |             \
     TYPE_BIT(WEIR_UINT16) | TYPE_BIT(WEIR_UINT32) | TYPE_BIT(WEIR_UINT64))
#define TYPES_NUMBER (TYPES_REAL | TYPES_INTEGER)

/* `role` names the input in the message. An absent input passes these. */
weir_status check_type(const tensor_desc *desc, unsigned types, const char *role);
/* That it has the type of `to`, and can be broadcast to it. */
weir_status check_float_operand(const tensor_desc *desc, const tensor_desc *to, const char *role);

weir_status check_same_type(const tensor_desc *a, const tensor_desc *b);
/* That an enumeration's value is below `count`. */
weir_status check_kind(unsigned kind, unsigned count, const char *what);
weir_status check_rank(int64_t rank);

/* Counts an axis from the front, among `rank` of them. `desc` is for the message. */
weir_status resolve_axis(int64_t axis, int rank, const tensor_desc *desc, int *out);

/* Sets the rank and sizes of `out`, which may be `a`, to those of the two broadcast together. */
weir_status broadcast_dims(dim_context *dims, const tensor_desc *a, const tensor_desc *b,
                           tensor_desc *out);

/* For OP_CONV and OP_MATMUL, once the output is set: checks the bias, which has one element for
 * each place along `bias_axis`, the residual and the activation. */
weir_status check_product_tail(const op_call *call, int bias_axis, const unary_attrs *activation);
void describe_product(const op_call *call, const unary_attrs *activation, char *text, size_t size);
/* For their references, at the output's `index`: where the bias or the residual lies. */
int64_t product_tail_offset(const op_call *call, int input, const int64_t *index, int bias_axis);
/* Adds those two to a product of floats, activates it, and stores it. */
void finish_product(const op_call *call, const void *const *inputs, void *output,
                    const int64_t *index, int bias_axis, const unary_attrs *activation, double sum);

/* That it is absent, or has these sizes for all that is known. */
weir_status check_sizes(const tensor_desc *desc, const int64_t *sizes, int rank, const char *role);

/* Gives `out` dense strides in the axis order of `model`, which has its rank. */
void follow_layout(tensor_desc *out, const tensor_desc *model);
/* An `output_layout` that follows the input with the most distinct elements. */
void follow_largest_input(op_call *call);
/* An `input_layout`: row-major for input 0, and any for the others. */
layout first_input_row_major(const op_call *call, int index);
layout second_input_row_major(const op_call *call, int index);
layout all_inputs_row_major(const op_call *call, int index);
/* Channels last for input 0, and row-major for the others. */
layout first_input_channels_last(const op_call *call, int index);

/* Whether the contents of input `index` are at hand and hold no symbol. */
bool contents_are_known(const dim_context *dims, const op_call *call, int index);

#define TRACE_MAX_INPUTS 5

/* A call whose tensors are the row-major contents of another's. It points into itself. */
typedef struct traced_call {
    op_call call;
    tensor_desc inputs[TRACE_MAX_INPUTS], output;
} traced_call;
/* False if a size, or the contents of an input, is not at hand. */
bool traced_call_init(traced_call *traced, const op_call *call);

/* A `trace` for primitives that only move elements, which may then as well be symbols. Input 0 and
 * (for OP_WHERE) the two choices are moved; the other inputs say where to. */
bool trace_by_moving(dim_context *dims, const op_call *call, void *contents);

#endif
