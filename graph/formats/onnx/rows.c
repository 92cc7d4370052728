/* The table of operators. */
#include <string.h>

#include "graph/formats/onnx/lowering.h"

const lowering_row *const onnx_row_tables[] = {
    onnx_tensor_rows,    onnx_layer_rows,     onnx_math_rows,
    onnx_ordering_rows,  onnx_indexing_rows,  onnx_sampling_rows,
    onnx_detection_rows, onnx_attention_rows, onnx_recurrent_rows,
    onnx_signal_rows,    onnx_loss_rows,      onnx_quantized_rows,
    onnx_control_rows,   onnx_sequence_rows,  NULL};

static const lowering_row *find_in(const lowering_row *row, const char *type) {
    while (row->type && strcmp(row->type, type) != 0) row++;
    return row->type ? row : NULL;
}

const lowering_row *onnx_find_row(const onnx_operator *op) {
    const lowering_row *row = NULL;
    if (!*op->domain) {
        for (size_t i = 0; !row && onnx_row_tables[i]; i++)
            row = find_in(onnx_row_tables[i], op->type);
        return row;
    }
    if (strcmp(op->domain, "com.microsoft") == 0 && !onnx_is_registered(op))
        row = find_in(onnx_microsoft_rows, op->type);
    return row ? row : &onnx_custom_row;
}

bool onnx_is_implemented(const onnx_operator *op) {
    const lowering_row *row = onnx_find_row(op);
    return row == &onnx_custom_row ? onnx_is_registered(op) : row != NULL;
}

bool onnx_is_expanded(const onnx_operator *op) {
    return op->function && !onnx_is_implemented(op);
}
