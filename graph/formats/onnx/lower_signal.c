/* Windows and Fourier transforms. */
#include "graph/formats/onnx/lowering.h"

const lowering_row onnx_signal_rows[] = {
    {0},
};
