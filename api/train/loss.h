#ifndef WEIR_API_TRAIN_LOSS_H
#define WEIR_API_TRAIN_LOSS_H

#include <weir/trainer.h>

#include "graph/formats/lowering.h"

typedef struct loss_terms {
    graph_value *sums; /* A list of the first three members of a step_tally. */
    int64_t label_count;
    graph_value *operand, *gradient; /* The gradient of the summed loss, and what it is by. */
} loss_terms;

loss_terms emit_loss(lowering *l, weir_loss loss, graph_value *output, graph_value *labels);

#endif
