/* The operators of com.microsoft that quantised files hold. */
#include "graph/formats/onnx/lowering.h"

const lowering_row onnx_microsoft_rows[] = {
    {0},
};
