/* Losses. */
#include "graph/formats/onnx/lowering.h"

const lowering_row onnx_loss_rows[] = {
    {0},
};
