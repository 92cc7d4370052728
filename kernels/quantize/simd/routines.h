/* Gathers the routines for one instruction set. Define LANES first, and SIMD_TARGET unless the
 * compiler's default will do. */
#ifndef WEIR_KERNELS_QUANTIZE_SIMD_ROUTINES_H
#define WEIR_KERNELS_QUANTIZE_SIMD_ROUTINES_H

#include "kernels/quantize/simd/convert.h"
#include "kernels/quantize/simd/multiply.h"

#define INTEGER_ROUTINES                                                                           \
    {                                                                                              \
        .panel_width = PANEL_WIDTH, .quad_bytes = QUAD_BYTES, .quantize = quantize,                \
        .dequantize = dequantize, .widen_range = widen_range, .prepare_row = prepare_row,          \
        .complete_panel = complete_panel, .multiply = multiply, .depthwise = depthwise,            \
        .finish = finish,                                                                          \
    }

#endif
