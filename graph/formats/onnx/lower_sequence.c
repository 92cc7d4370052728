/* Sequences and optionals, which exist only while a model loads. */
#include "graph/formats/onnx/lowering.h"

const lowering_row onnx_sequence_rows[] = {
    {0},
};
