#ifndef WEIR_KERNELS_ACCUMULATE_ATTRS_H
#define WEIR_KERNELS_ACCUMULATE_ATTRS_H

typedef struct accumulate_attrs {
    int axis;
} accumulate_attrs;

#endif
