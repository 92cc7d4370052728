/* Attention, and what goes with it. */
#include "graph/formats/onnx/lowering.h"

const lowering_row onnx_attention_rows[] = {
    {0},
};
