/* OP_QUANTIZED_MATMUL and OP_QUANTIZED_CONV multiply as OP_MATMUL and OP_CONV do, but integers of 8
 * bits, less their zero points, and exactly; a sum wraps at 32 bits. Padding is the zero point.
 *
 * Their inputs begin as those two's do. The input's zero point is a scalar. The weights' zero point
 * and the scale are scalars, or like the bias have an element for each column or filter.
 *
 * An int32 bias is added to the sums, which without a scale are the result. With one, the result is
 * the float32 activation(sums * scale + float32 bias + residual). */
#ifndef WEIR_KERNELS_QUANTIZED_MATMUL_ATTRS_H
#define WEIR_KERNELS_QUANTIZED_MATMUL_ATTRS_H

#include "kernels/elementwise/attrs.h"

enum { QUANTIZED_INPUT_ZERO = 4, QUANTIZED_WEIGHT_ZERO, QUANTIZED_SCALE, QUANTIZED_INPUT_COUNT };

typedef struct quantized_matmul_attrs {
    unary_attrs activation;
} quantized_matmul_attrs;

#endif
