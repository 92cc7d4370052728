#ifndef WEIR_KERNELS_QUANTIZED_MATMUL_ATTRS_H
#define WEIR_KERNELS_QUANTIZED_MATMUL_ATTRS_H

#include "kernels/elementwise/attrs.h"

typedef struct quantized_matmul_attrs {
    unary_attrs activation;
} quantized_matmul_attrs;

#endif
