/* Operators that rank or accumulate along an axis. */
#include "graph/formats/onnx/lowering.h"

const lowering_row onnx_ordering_rows[] = {
    {0},
};
