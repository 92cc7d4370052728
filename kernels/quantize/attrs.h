/* Floats as small integers. Scales are float32, and a zero point has the integers' type and is 0 if
 * absent. Both are broadcast to x. These primitives have no attributes.
 *
 * OP_QUANTIZE: x / scale, rounded half to even, plus the zero point, stopped at the limits of the
 * zero point's type, which has 8 or 16 bits. A NaN gives the zero point.
 *
 * OP_DEQUANTIZE: (x - zero point) * scale, for integers of 8 or 16 bits, or int32.
 *
 * OP_CALIBRATE: a float32 pair, the scale and the zero point that spread 0 and the elements of x
 * over the whole of uint8. NaNs are passed over. If all else is 0, the scale is 1. */
#ifndef WEIR_KERNELS_QUANTIZE_ATTRS_H
#define WEIR_KERNELS_QUANTIZE_ATTRS_H

enum { QUANTIZE_INPUT, QUANTIZE_SCALE, QUANTIZE_ZERO, QUANTIZE_INPUT_COUNT };
enum { CALIBRATED_SCALE, CALIBRATED_ZERO, CALIBRATED_COUNT };

#endif
