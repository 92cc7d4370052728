#ifndef WEIR_KERNELS_ROI_ALIGN_ATTRS_H
#define WEIR_KERNELS_ROI_ALIGN_ATTRS_H

#include <stdbool.h>

#define ROI_MAX_SAMPLES 1024

/* x (N,C,H,W), boxes (R,4) as (left, top, right, bottom) and int32 images (R) -> (R,C,size...).
 * Each bin of a box is the mean of evenly spaced bilinear samples, of which those more than a pixel
 * off the image are 0. A negative image gives zeros, and one past the batch is bad data. */
typedef struct roi_align_attrs {
    int size[2];
    int samples; /* Along each side of a bin. 0 takes one a pixel, up to ROI_MAX_SAMPLES. */
    float scale; /* From the boxes' units to pixels. */
    /* Pixels' centres are at halves. Otherwise they are at integers, and no side is less than 1. */
    bool half_pixel;
    /* Each bin has channels of its own: output channel c reads channel c * bins + bin. */
    bool position_sensitive;
    /* As in Caffe2 and ONNX: not the mean, but the greatest of all the samples' weighted corners.
     */
    bool maximum;
} roi_align_attrs;

#endif
