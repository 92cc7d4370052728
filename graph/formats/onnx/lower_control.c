/* Branches and loops. */
#include "graph/formats/onnx/lowering.h"

const lowering_row onnx_control_rows[] = {
    {0},
};
