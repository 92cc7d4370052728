/* Copies a file field by field, so that all that Weir does not understand is kept too. */
#include "graph/formats/onnx/skeleton.h"

#include <stdlib.h>
#include <string.h>

#include "graph/formats/onnx/tensor.h"
#include "graph/formats/onnx/weights.h"
#include "graph/formats/onnx/wire_writer.h"
#include "graph/value.h"

/* Before this, each initializer had to be listed as an input too. */
#define FIRST_IR_WITH_FREE_INITIALIZERS 4

/* A message that is not copied as it is. It is a node or a tensor. */
typedef struct edit {
    wire_span message;
    const onnx_node *node;
    const onnx_tensor *tensor;
    const char *weight; /* The name under which the tensor's elements will be given, or NULL. */
} edit;

typedef struct copier {
    wire_file *file;
    external_files external;
    byte_buffer edits;
    const edit *next_edit, *edits_end;
    bool adds_initializers;
    onnx_skeleton *made;
    byte_buffer *out;
    skeleton_gap **gaps_end;
} copier;

static bool is_copied_weight(const onnx_node *node) {
    const onnx_name *output = node->output_count ? node->outputs[0] : NULL;
    return output && output->weight;
}

static void note_tensor(copier *c, const onnx_tensor *tensor, const char *weight) {
    if (!tensor || (!weight && !tensor->is_external)) return;
    buffer_add(&c->edits, &(edit){tensor->message, NULL, tensor, weight}, sizeof(edit));
}

static void find_edits(copier *c, const onnx_graph *graph) {
    for (const onnx_port *port = graph->initializers.first; port; port = port->next) {
        const onnx_name *name = port->name;
        note_tensor(c, port->initializer, name->weight || name->is_state ? name->text : NULL);
    }
    for (const onnx_node *node = graph->first_node; node; node = node->next) {
        bool adds = is_copied_weight(node) || node->states;
        c->adds_initializers |= adds;
        if (adds || onnx_node_is(node, "BatchNormalization") || onnx_node_is(node, "Dropout")) {
            buffer_add(&c->edits, &(edit){node->message, .node = node}, sizeof(edit));
        }
        for (const onnx_attribute *each = node->attributes; each; each = each->next) {
            note_tensor(c, each->tensor, NULL);
            if (each->graph) find_edits(c, each->graph);
        }
    }
}

static int by_position(const void *a, const void *b) {
    uint64_t first = ((const edit *)a)->message.begin, second = ((const edit *)b)->message.begin;
    return (first > second) - (first < second);
}

static weir_status leave_gap(copier *c, const char *name, const weir_shape *shape) {
    skeleton_gap *gap = REGION_NEW(&c->made->memory, skeleton_gap, 1);
    if (!gap) return fail_no_memory();
    *gap = (skeleton_gap){region_string(&c->made->memory, name, strlen(name)), .shape = *shape};
    *c->gaps_end = gap;
    c->gaps_end = &gap->next;
    return gap->name ? WEIR_OK : fail_no_memory();
}

static weir_status add_initializer(copier *c, const char *name, const weir_shape *shape) {
    size_t start = c->out->size;
    wire_put_tensor_head(c->out, name, shape);
    wire_enclose(c->out, GRAPH_INITIALIZER, start);
    return leave_gap(c, name, shape);
}

static bool holds_elements(uint32_t tag) {
    enum { FLOATS = 4, INT32S = 5, INT64S = 7, DOUBLES = 10, UINT64S = 11 };
    uint32_t field = tag >> 3;
    return field == FLOATS || field == INT32S || field == INT64S || field == DOUBLES ||
           field == UINT64S || field == TENSOR_RAW_DATA || field == TENSOR_EXTERNAL_DATA ||
           field == TENSOR_LOCATION;
}

static weir_status take_in_external_data(copier *c, const onnx_tensor *tensor) {
    size_t size;
    uint64_t offset;
    if (!tensor->location || !*tensor->location) {
        return fail(WEIR_CORRUPT, "a tensor's external data has no location");
    }
    TRY(onnx_stored_bytes(tensor, &size));
    TRY(external_locate(&c->external, tensor, size, &offset));
    wire_put_length(c->out, TENSOR_RAW_DATA, size);
    void *place = buffer_extend(c->out, size);
    return place ? wire_read_at(c->external.descriptor, offset, place, size) : fail_no_memory();
}

static weir_status copy_tensor(copier *c, const edit *change, int number) {
    const onnx_tensor *tensor = change->tensor;
    size_t start = c->out->size;
    wire_span rest = tensor->message;
    wire_field field;
    for (uint64_t at = rest.begin; wire_next(c->file, &rest, &field); at = rest.begin) {
        if (!holds_elements(field.tag)) wire_put_span(c->out, c->file, (wire_span){at, rest.begin});
    }
    if (change->weight) {
        weir_shape shape;
        TRY(onnx_shape(tensor->data_type, tensor->rank, tensor->dims, &shape));
        TRY(leave_gap(c, change->weight, &shape));
    } else {
        TRY(take_in_external_data(c, tensor));
    }
    wire_enclose(c->out, number, start);
    return WEIR_OK;
}

static weir_status copy_field(copier *c, uint64_t at, const wire_field *field);

static bool is_training_mode(const onnx_node *node, wire_span attribute) {
    for (const onnx_attribute *each = node->attributes; each; each = each->next) {
        if (each->message.begin == attribute.begin) return !strcmp(each->name, "training_mode");
    }
    return false;
}

/* Where a batch norm's statistics are read as its outputs, they are the running ones. An Identity
 * would be taken for an exporter's copy if the file were trained again. */
static void pass_statistics_on(copier *c, const onnx_node *node, int number) {
    enum { FIRST_STATISTIC = 3, STATISTICS = 2 };
    for (int i = 0; i < STATISTICS && i + 1 < node->output_count; i++) {
        const onnx_name *output = node->outputs[i + 1];
        const onnx_name *input =
            FIRST_STATISTIC + i < node->input_count ? node->inputs[FIRST_STATISTIC + i] : NULL;
        if (!output || !output->readers || !input) continue;
        size_t start = c->out->size;
        wire_put_text(c->out, NODE_INPUT, input->text);
        wire_put_text(c->out, NODE_OUTPUT, output->text);
        wire_put_text(c->out, NODE_TYPE, "Sum");
        wire_enclose(c->out, number, start);
    }
}

static weir_status add_states(copier *c, const onnx_node *node) {
    for (int i = 0; node->states && i < node->lowered->input_count; i++) {
        if (!node->states[i]) continue;
        weir_shape shape = desc_to_shape(&node->lowered->inputs[i]->desc);
        TRY(add_initializer(c, node->states[i], &shape));
    }
    return WEIR_OK;
}

static void put_inputs(copier *c, const onnx_node *node) {
    enum { DROPOUT_MODE = 2 };
    int count = node->states ? node->lowered->input_count : node->input_count;
    if (onnx_node_is(node, "Dropout")) count = MIN(count, DROPOUT_MODE);
    for (int i = 0; i < count; i++) {
        const onnx_name *given = i < node->input_count ? node->inputs[i] : NULL;
        const char *state = node->states ? node->states[i] : NULL;
        wire_put_text(c->out, NODE_INPUT, state ? state : given ? given->text : "");
    }
}

static weir_status copy_node(copier *c, const onnx_node *node, int number) {
    if (is_copied_weight(node)) {
        const onnx_tensor *tensor = node->outputs[0]->copied;
        weir_shape shape;
        TRY(onnx_shape(tensor->data_type, tensor->rank, tensor->dims, &shape));
        return add_initializer(c, node->outputs[0]->text, &shape);
    }
    bool normalizes = onnx_node_is(node, "BatchNormalization");
    size_t start = c->out->size;
    put_inputs(c, node);
    wire_span rest = node->message;
    wire_field field;
    int outputs = 0;
    for (uint64_t at = rest.begin; wire_next(c->file, &rest, &field); at = rest.begin) {
        if (field.tag == BYTES_FIELD(NODE_INPUT)) continue;
        if (normalizes && field.tag == BYTES_FIELD(NODE_OUTPUT) && outputs++) continue;
        if (normalizes && is_training_mode(node, field.span)) continue;
        TRY(copy_field(c, at, &field));
    }
    wire_enclose(c->out, number, start);
    if (normalizes) pass_statistics_on(c, node, number);
    return add_states(c, node);
}

/* The field begins at `at`. */
static weir_status copy_field(copier *c, uint64_t at, const wire_field *field) {
    while (c->next_edit < c->edits_end && c->next_edit->message.begin <= at) c->next_edit++;
    const edit *change = c->next_edit;
    int number = (int)(field->tag >> 3);
    if (change == c->edits_end || change->message.begin >= field->span.end) {
        wire_put_span(c->out, c->file, (wire_span){at, field->span.end});
        return WEIR_OK;
    }
    if (change->message.begin == field->span.begin) {
        return change->node ? copy_node(c, change->node, number) : copy_tensor(c, change, number);
    }
    size_t start = c->out->size;
    wire_span rest = field->span;
    wire_field inner;
    for (at = rest.begin; wire_next(c->file, &rest, &inner); at = rest.begin) {
        TRY(copy_field(c, at, &inner));
    }
    wire_enclose(c->out, number, start);
    return WEIR_OK;
}

static weir_status copy_model(copier *c, const onnx_model *model) {
    find_edits(c, &model->graph);
    for (const onnx_operator *op = model->first_operator; op; op = op->next) {
        if (op->function && op->uses) find_edits(c, &op->function->body);
    }
    TRY(buffer_status(&c->edits));
    size_t count = c->edits.size / sizeof(edit);
    if (count) {
        qsort(c->edits.bytes, count, sizeof(edit), by_position);
        c->next_edit = (const void *)c->edits.bytes;
        c->edits_end = c->next_edit + count;
    }
    wire_span rest = {0, c->file->size};
    wire_field field;
    for (uint64_t at = 0; wire_next(c->file, &rest, &field); at = rest.begin) {
        if (field.tag == VARINT_FIELD(MODEL_IR_VERSION) && c->adds_initializers) {
            wire_put_number(c->out, MODEL_IR_VERSION,
                            MAX(field.value, FIRST_IR_WITH_FREE_INITIALIZERS));
        } else {
            TRY(copy_field(c, at, &field));
        }
    }
    TRY(c->file->status);
    return buffer_status(c->out);
}

static void free_skeleton(void *source) {
    onnx_skeleton *skeleton = source;
    free(skeleton->file.bytes);
    region_free(&skeleton->memory);
    free(skeleton);
}

weir_status onnx_keep_skeleton(onnx_model *model, const char *path, trainable *out) {
    onnx_skeleton *made = calloc(1, sizeof *made);
    if (!made) return fail_no_memory();
    out->source = made;
    out->free_source = free_skeleton;
    out->write = onnx_write_trained;
    copier c = {&model->file, .external.model_path = path, .made = made, &made->file, &made->gaps};
    weir_status status = copy_model(&c, model);
    external_close(&c.external);
    free(c.edits.bytes);
    return status;
}
