/* A symbol and its arrays as a trainable. */
#include <stdlib.h>
#include <string.h>

#include "graph/formats/mxnet.h"
#include "graph/formats/mxnet/originals.h"
#include "graph/formats/training.h"
#include "graph/value.h"
#include "kernels/element.h"

typedef struct maker {
    mxnet_sources sources;
    mxnet_reading reading;
    trainable *made;
} maker;

/* A learning rate multiplier of 0 is how a symbol says that an argument is a constant. */
static bool is_fixed(const mxnet_node *variable) {
    const mxnet_attribute *rate = mxnet_find_attribute(variable, "__lr_mult__");
    return rate && rate->size && strspn(rate->value, "0.") == rate->size;
}

static weir_status add_weights(maker *m) {
    const mxnet_sources *sources = &m->sources;
    for (int i = 0; i < sources->graph->node_count; i++) {
        const mxnet_node *node = &sources->graph->nodes[i];
        if (node->op || !sources->outlines[i].is_needed || is_fixed(node)) continue;
        variable_binding *binding = mxnet_find_binding(sources, node->name);
        if (!binding || !binding->array || binding->weight) continue;
        tensor_desc desc = desc_from_shape(&binding->array->shape);
        if (desc.dtype != WEIR_FLOAT32 && !dtype_is_half(desc.dtype)) continue;
        TRY(trainable_add_weight(m->made, node->name, &desc, binding->array->data));
        binding->weight = m->made->weight_count;
    }
    return WEIR_OK;
}

static weir_status walk(void *user, training_lowering *training) {
    const maker *m = user;
    return mxnet_lower(&m->sources, m->reading, training, training->target->graph);
}

static weir_status make(maker *m, const weir_mxnet_symbol *symbol, const weir_mxnet_arrays *params,
                        const weir_mxnet_options *options, const frozen_names *frozen) {
    TRY(mxnet_gather_sources(&symbol->graph, params, options, &m->sources));
    TRY(mxnet_find_reading(&m->sources, &m->reading));
    TRY(add_weights(m));
    TRY(training_lower(m->made, frozen, walk, m));
    /* The inputs' shapes are only examples. */
    if (!m->made->needs_fixed_rows) m->made->fixed_rows = 0;
    return mxnet_keep_originals(symbol, params, &m->sources, m->made);
}

weir_status mxnet_make_trainable(const weir_mxnet_symbol *symbol, const weir_mxnet_arrays *params,
                                 const weir_mxnet_options *options, const frozen_names *frozen,
                                 trainable **out) {
    maker m = {.made = calloc(1, sizeof(trainable))};
    weir_status status = m.made ? make(&m, symbol, params, options, frozen) : fail_no_memory();
    region_free(&m.sources.memory);
    if (status == WEIR_OK) {
        *out = m.made;
    } else {
        trainable_destroy(m.made);
    }
    return status;
}
