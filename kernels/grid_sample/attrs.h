#ifndef WEIR_KERNELS_GRID_SAMPLE_ATTRS_H
#define WEIR_KERNELS_GRID_SAMPLE_ATTRS_H

#include "kernels/resample/attrs.h"

/* What -1 and 1 are: the outer edges of the end pixels, their centres, or just pixels' numbers. */
typedef enum grid_units { GRID_EDGES, GRID_CENTERS, GRID_PIXELS } grid_units;

/* What lies outside the image. Its mirrors are at -1 and 1, or for GRID_PIXELS at the edges. */
typedef enum grid_outside { OUTSIDE_ZEROS, OUTSIDE_BORDER, OUTSIDE_MIRRORED } grid_outside;

/* x (N,C,1 to 3 axes), grid (N,as many axes,a coordinate for each) -> (N,C,the grid's axes), all
 * float32. A point's first coordinate is along x's last axis. NEAREST rounds halves to even, and
 * CUBIC has an `a` of -0.75. A NaN coordinate counts as -infinity. An empty image gives zeros. */
typedef struct grid_sample_attrs {
    resize_filter filter;
    grid_units units;
    grid_outside outside;
} grid_sample_attrs;

#endif
