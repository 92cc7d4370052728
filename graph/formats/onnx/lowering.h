/* What the lowering of one ONNX operator works with, beside what all formats share. */
#ifndef WEIR_GRAPH_FORMATS_ONNX_LOWERING_H
#define WEIR_GRAPH_FORMATS_ONNX_LOWERING_H

#include "graph/formats/lowering.h"
#include "graph/formats/onnx/tensor.h"

#define ANY_INPUT_COUNT ONNX_MAX_ENTRIES
#define ANY_COUNT_WITH_GAPS (ANY_INPUT_COUNT - 1)

typedef struct lowering_row {
    const char *type;
    int min_inputs, max_inputs; /* With ANY_INPUT_COUNT, none may be absent. */
    graph_value *(*lower)(lowering *l);
    int variant;
} lowering_row;

/* Each ends with a zeroed row. */
extern const lowering_row onnx_math_rows[], onnx_layer_rows[], onnx_tensor_rows[],
    onnx_ordering_rows[], onnx_indexing_rows[], onnx_sampling_rows[], onnx_detection_rows[],
    onnx_attention_rows[], onnx_recurrent_rows[], onnx_signal_rows[], onnx_loss_rows[],
    onnx_quantized_rows[], onnx_control_rows[], onnx_sequence_rows[];
/* All of those, and then NULL. */
extern const lowering_row *const onnx_row_tables[];
/* Operators of the domain com.microsoft, which ONNX Runtime's quantiser writes. */
extern const lowering_row onnx_microsoft_rows[];

/* The row of every operator of another domain than ONNX's own, and whether one is registered. */
extern const lowering_row onnx_custom_row;
bool onnx_is_registered(const onnx_operator *op);

/* NULL if there is none. */
const lowering_row *onnx_find_row(const onnx_operator *op);

/* Whether input 0 of the row is a sequence. Its entry in `inputs` is then NULL. */
bool onnx_takes_sequence(const lowering_row *row);

/* Whether it has a row or is registered. */
bool onnx_is_implemented(const onnx_operator *op);
/* Whether it is not, and so stands for the model's own function. */
bool onnx_is_expanded(const onnx_operator *op);

/* Calls the row's lowering, and gives its first output. */
graph_value *onnx_apply_row(lowering *l, const lowering_row *row);

/* Adds the inputs, nodes and outputs of a sorted model, all of whose operators have rows.
 * `training` may be NULL. A model may be lowered again. */
weir_status onnx_lower(onnx_model *model, external_files *external,
                       struct training_lowering *training, graph *graph);

/* Adds the nodes of a subgraph or a function where the lowering has got to. Its inputs past
 * `input_count`, and NULL ones, are absent. `outputs` receives the first `output_count`, which must
 * be given a use before another node is lowered. */
void onnx_lower_inline(lowering *l, const onnx_graph *source, graph_value *const *inputs,
                       int input_count, graph_value **outputs, int output_count);

/* Expands the node's function, and gives its first output. */
graph_value *onnx_lower_function(lowering *l);

/* The node, or in a function a copy of it with the caller's attributes in place of references. */
weir_status onnx_bind_attributes(onnx_model *model, const onnx_node **node);

/* Each expansion reads its tensors and lists anew. Once the file has been read several times over,
 * that is paid for from the budget for folding. `made` is the constant that `message` gave, or
 * NULL, and `budget` is what was left before it. */
weir_status onnx_count_reading(lowering *l, wire_span message, const graph_value *made,
                               size_t budget);

int onnx_port_count(const onnx_ports *ports);

/* Adds one node, whose inputs' names have values, and gives values to those of its outputs. */
weir_status onnx_lower_alone(onnx_model *model, const onnx_node *node, graph *graph);

/* Cuts input 0 along `axis` into `count` parts of the listed sizes. */
void onnx_emit_split(lowering *l, int axis, graph_value *sizes, graph_value **outputs, int count);

/* Whether the node has output `index`, and something reads it. */
bool lowering_wants_output(const lowering *l, int index);

/* Attributes. Asking for one marks it as honoured. */

const onnx_attribute *onnx_attribute_of(lowering *l, const char *name, onnx_attribute_type type);
int64_t onnx_int(lowering *l, const char *name, int64_t fallback);
int64_t onnx_required_int(lowering *l, const char *name);
bool onnx_flag(lowering *l, const char *name, bool fallback);
float onnx_float(lowering *l, const char *name, float fallback);
/* The position of a string in `choices`, which ends with NULL and starts with the default. */
int onnx_choice(lowering *l, const char *name, const char *const *choices);
/* Fills `list` from an attribute that must have `count` entries. False if it is absent or empty. */
bool onnx_ints(lowering *l, const char *name, int64_t *list, int count);
/* An attribute of numbers or a tensor as a constant, or NULL if it is absent. */
graph_value *onnx_constant(lowering *l, const char *name, onnx_attribute_type type);
/* What was the attribute `name` before opset `since`, and input `index` from then on; or NULL. */
graph_value *onnx_operand(lowering *l, const char *name, onnx_attribute_type type, int since,
                          int index);

#endif
