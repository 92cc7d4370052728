/* Operators on quantised tensors. */
#include "graph/formats/onnx/lowering.h"

const lowering_row onnx_quantized_rows[] = {
    {0},
};
