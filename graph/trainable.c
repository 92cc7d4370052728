#include "graph/trainable.h"

#include <stdlib.h>

void trainable_destroy(trainable *model) {
    if (!model) return;
    for (int i = 0; i < model->weight_count; i++) free(model->weights[i].initial);
    graph_destroy(model->training.graph);
    graph_destroy(model->evaluation.graph);
    if (model->free_source) model->free_source(model->source);
    region_free(&model->memory);
    free(model);
}
