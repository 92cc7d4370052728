/* Operators that pick, place or repeat elements. */
#include "graph/formats/onnx/lowering.h"

const lowering_row onnx_indexing_rows[] = {
    {0},
};
