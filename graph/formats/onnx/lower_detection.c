/* Operators of object detectors. */
#include "graph/formats/onnx/lowering.h"

const lowering_row onnx_detection_rows[] = {
    {0},
};
