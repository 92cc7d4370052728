/* The graph of one batch of one shape: the model, the loss and, to train, the backward pass. */
#ifndef WEIR_API_TRAIN_STEP_GRAPH_H
#define WEIR_API_TRAIN_STEP_GRAPH_H

#include "api/train/trainer.h"

/* The graph's inputs are the model's, then these, and then weights. The first two are a batch's
 * operands, as the model's are. */
enum { STEP_LABELS, STEP_DROPOUT_KEY, STEP_STATUS_WORD, STEP_OWN_INPUTS };

/* Output 0 is the step_tally. Each of the others is a weight's summed gradient, or a statistic's
 * next value times the rows. */
typedef struct step_graph {
    graph *graph;
    int *input_weights, *output_weights; /* The weight's index for each port, or -1. */
} step_graph;

/* `shapes` are those of the model's inputs and of the labels. The graph is optimised, and the
 * caller's even after a failure. */
weir_status step_graph_create(const weir_trainer *trainer, bool trains, const weir_shape *shapes,
                              step_graph *out);

#endif
