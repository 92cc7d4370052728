#ifndef WEIR_KERNELS_QUANTIZE_ATTRS_H
#define WEIR_KERNELS_QUANTIZE_ATTRS_H

typedef struct quantize_attrs {
    int axis;
} quantize_attrs;

#endif
