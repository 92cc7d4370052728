#ifndef WEIR_KERNELS_LOCATE_ATTRS_H
#define WEIR_KERNELS_LOCATE_ATTRS_H

typedef struct locate_attrs {
    int axis;
} locate_attrs;

#endif
