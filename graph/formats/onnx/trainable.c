#include "graph/formats/onnx/trainable.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "graph/formats/onnx/lowering.h"
#include "graph/formats/onnx/skeleton.h"
#include "graph/formats/onnx/weights.h"
#include "graph/formats/training.h"
#include "kernels/element.h"

/* Attention masks hold infinity, or a number that stands for it. */
#define LEAST_MASKING_NUMBER 1e30f

typedef struct maker {
    onnx_model *model;
    const char *path;
    external_files external;
    graph *scratch; /* Tensors are read into it. */
    trainable *made;
} maker;

static bool is_mask(const graph_value *stored) {
    for (int64_t i = 0, count = desc_count(&stored->desc); i < count; i++) {
        if (fabs(element_double(stored->desc.dtype, stored->contents, i)) >= LEAST_MASKING_NUMBER)
            return true;
    }
    return false;
}

/* As a new layer's ones and zeros are. */
static bool is_uniform(const graph_value *stored) {
    size_t width = weir_dtype_size(stored->desc.dtype), bytes = desc_bytes(&stored->desc);
    return bytes > width &&
           memcmp(stored->contents, (const char *)stored->contents + width, bytes - width) == 0;
}

static weir_status refuse_merged(const char *evidence) {
    return fail(WEIR_UNSUPPORTED,
                "%s, as equal tensors were merged; export the model without that (optimize=False "
                "in PyTorch)",
                evidence);
}

static weir_status add_if_weight(maker *m, onnx_name *name) {
    if (name->role & ONNX_STATISTIC && name->role & ONNX_PARAMETER) {
        return refuse_merged("it is both a running statistic and a weight");
    }
    graph_value *stored;
    TRY(onnx_read_tensor(&m->model->file, &m->external, onnx_stored_tensor(name), m->scratch,
                         &stored));
    if (name->origin == ORIGIN_PARAMETER && name->is_read_by_modules && is_uniform(stored)) {
        return refuse_merged("different layers would share it");
    }
    weir_status status = WEIR_OK;
    if (m->model->built_weights || name->role != ONNX_OPERAND || !is_mask(stored)) {
        status = trainable_add_weight(m->made, name->text, &stored->desc, stored->contents);
        name->weight = m->made->weight_count;
    }
    graph_discard_if_unused(stored);
    return status;
}

static weir_status consider(maker *m, onnx_name *name) {
    if (!name || !onnx_stored_tensor(name)) return WEIR_OK;
    if (!m->model->built_weights && !onnx_is_read_as_weight(name)) return WEIR_OK;
    weir_status status = add_if_weight(m, name);
    return status == WEIR_OK ? WEIR_OK : fail_within(status, "initializer '%.200s'", name->text);
}

static weir_status add_weights(maker *m) {
    const onnx_graph *source = &m->model->graph;
    onnx_find_roles(m->model);
    TRY(onnx_read_pytorch_notes(m->model));
    TRY(graph_create(&m->scratch));
    if (m->model->built_weights) {
        for (const char *const *each = m->model->built_weights; *each; each++) {
            TRY(consider(m, onnx_find_name(m->model, *each)));
        }
        return WEIR_OK;
    }
    for (const onnx_port *port = source->initializers.first; port; port = port->next) {
        TRY(consider(m, port->name));
    }
    for (const onnx_node *node = source->first_node; node; node = node->next) {
        if (node->output_count) TRY(consider(m, node->outputs[0]));
    }
    return WEIR_OK;
}

static weir_status walk(void *user, training_lowering *training) {
    const maker *m = user;
    external_files external = {.model_path = m->path};
    weir_status status = onnx_lower(m->model, &external, training, training->target->graph);
    external_close(&external);
    return status;
}

weir_status onnx_make_trainable(onnx_model *model, const char *path, const frozen_names *frozen,
                                trainable **out) {
    maker m = {model, path, .external.model_path = path, .made = calloc(1, sizeof(trainable))};
    weir_status status = m.made ? add_weights(&m) : fail_no_memory();
    external_close(&m.external);
    graph_destroy(m.scratch);
    if (status == WEIR_OK) status = training_lower(m.made, frozen, walk, &m);
    if (status == WEIR_OK) status = onnx_keep_skeleton(model, path, m.made);
    if (status == WEIR_OK) {
        *out = m.made;
    } else {
        trainable_destroy(m.made);
    }
    return status;
}
