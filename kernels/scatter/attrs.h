#ifndef WEIR_KERNELS_SCATTER_ATTRS_H
#define WEIR_KERNELS_SCATTER_ATTRS_H

typedef struct scatter_attrs {
    int axis;
} scatter_attrs;

#endif
