/* The list of the operators that Weir reads. */
#include <weir/operator.h>

#include "graph/formats/onnx/lowering.h"

/* Counts `index` down over the rows that it passes. */
static const char *name_in(const lowering_row *row, size_t *index) {
    for (; row->type && *index; row++) --*index;
    return row->type;
}

const char *weir_operator_name(size_t index, const char **domain) {
    const char *name = NULL;
    for (size_t i = 0; !name && onnx_row_tables[i]; i++) name = name_in(onnx_row_tables[i], &index);
    if (domain) *domain = name ? "" : "com.microsoft";
    return name ? name : name_in(onnx_microsoft_rows, &index);
}
