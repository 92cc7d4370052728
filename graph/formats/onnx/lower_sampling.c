/* Operators that resample images. */
#include "graph/formats/onnx/lowering.h"

const lowering_row onnx_sampling_rows[] = {
    {0},
};
