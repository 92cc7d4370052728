/* Sliding windows as kernels' arguments. */
#ifndef WEIR_KERNELS_CUDA_WINDOW_H
#define WEIR_KERNELS_CUDA_WINDOW_H

#include "kernels/cuda/reverse_window_args.h"
#include "kernels/window.h"

cuda_window cuda_window_from(window_geometry geometry);
cuda_reverse_window cuda_reverse_window_from(window_geometry geometry);

#endif
