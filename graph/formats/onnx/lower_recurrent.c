/* Recurrent layers. */
#include "graph/formats/onnx/lowering.h"

const lowering_row onnx_recurrent_rows[] = {
    {0},
};
