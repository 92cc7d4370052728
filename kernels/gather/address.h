/* The parts of a tensor that indices name, for all that gathers or scatters. */
#ifndef WEIR_KERNELS_GATHER_ADDRESS_H
#define WEIR_KERNELS_GATHER_ADDRESS_H

#include "kernels/gather/address_args.h"
#include "kernels/op.h"

/* The two descriptions have the shape of all the parts together. */
typedef struct addressing {
    tensor_desc in_x;       /* Where each element would be if all indices were 0. */
    tensor_desc in_indices; /* Where its tuple starts. */
    unsigned slice_axes;    /* Those along which the tuple stays the same. */
    indexed_axes indexed;
} addressing;

/* For OP_GATHER, OP_PICK and OP_SCATTER, whose input 1 is the indices. `x` gives the strides. */
addressing addressing_of(const op_call *call, const tensor_desc *x, const tensor_desc *parts);

/* For the shape rules of the last two: checks inputs 0 and 1, and gives the parts' type and sizes.
 */
weir_status pick_infer_parts(const op_call *call, const pick_attrs *attrs, tensor_desc *parts);
/* Fails if there are parts, but an axis from `first` up to `end` has no element for them to be. */
weir_status check_indexed_axes(const tensor_desc *x, int first, int end, const tensor_desc *parts);

/* For their references: the position in x of the parts' element at `index`. */
weir_status pick_position(const op_call *call, const pick_attrs *attrs, const void *indices,
                          const int64_t *index, int64_t position[WEIR_MAX_RANK]);

#endif
