/* Finds a reading of the symbol that fits the example shapes. A sound model is lowered once; only
 * a failure leads to further attempts. */
#include "graph/formats/mxnet.h"
#include "graph/formats/mxnet/sources.h"
#include "graph/passes/passes.h"
#include "graph/plan/plan.h"

typedef struct builder {
    mxnet_sources *sources;
    mxnet_reading tried; /* The latest. */
    weir_shape *examples;
    bool for_gpu;
} builder;

static weir_status fill(const builder *b, mxnet_reading reading, graph *graph) {
    TRY(mxnet_lower(b->sources, reading, NULL, graph));
    TRY(graph_optimize(graph));
    plan *trial;
    TRY(plan_create(graph, b->examples, b->for_gpu, &trial));
    plan_destroy(trial);
    return WEIR_OK;
}

static weir_status attempt(builder *b, mxnet_reading reading, graph **out) {
    b->tried = reading;
    TRY(graph_create(out));
    weir_status status = fill(b, reading, *out);
    if (status == WEIR_OK) return WEIR_OK;
    graph_destroy(*out);
    *out = NULL;
    return status;
}

static bool blames_the_model(weir_status status) {
    return status == WEIR_INVALID_ARGUMENT || status == WEIR_CORRUPT || status == WEIR_UNSUPPORTED;
}

static bool has_undated_pooling(const mxnet_graph *graph) {
    for (int i = 0; i < graph->node_count; i++) {
        if (mxnet_pooling_is_undated(graph, &graph->nodes[i])) return true;
    }
    return false;
}

static weir_status build(builder *b, graph **out) {
    const weir_mxnet_options *options = b->sources->options;
    b->examples = REGION_NEW(&b->sources->memory, weir_shape, options->input_count);
    if (!b->examples) return fail_no_memory();
    for (size_t i = 0; i < options->input_count; i++) b->examples[i] = options->inputs[i].shape;

    mxnet_reading reading = {.pooling_rounds_up = options->pooling == WEIR_MXNET_POOLING_UP};
    weir_status status = attempt(b, reading, out);
    if (status == WEIR_INVALID_ARGUMENT && options->pooling == WEIR_MXNET_POOLING_AUTO &&
        has_undated_pooling(b->sources->graph)) {
        status = attempt(b, (mxnet_reading){.pooling_rounds_up = true}, out);
    }
    if (!blames_the_model(status)) return status;
    /* With known sizes, an error names the weight at fault, and operators whose rank depends on a
     * size can be lowered. */
    reading.fixes_sizes = true;
    return attempt(b, reading, out);
}

weir_status mxnet_build(const weir_mxnet_symbol *symbol, const weir_mxnet_arrays *params,
                        const weir_mxnet_options *options, bool for_gpu, graph **out) {
    *out = NULL;
    mxnet_sources sources;
    builder b = {&sources, .for_gpu = for_gpu};
    weir_status status = mxnet_gather_sources(&symbol->graph, params, options, &sources);
    if (status == WEIR_OK) status = build(&b, out);
    region_free(&sources.memory);
    return status;
}

weir_status mxnet_find_reading(mxnet_sources *sources, mxnet_reading *out) {
    builder b = {.sources = sources};
    graph *trial = NULL;
    TRY(build(&b, &trial));
    graph_destroy(trial);
    *out = b.tried;
    return WEIR_OK;
}
