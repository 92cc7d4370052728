#include "graph/formats/onnx/lowering.h"

graph_value *onnx_apply_row(lowering *l, const lowering_row *row) {
    return row->lower(l);
}
