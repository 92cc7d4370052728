/* What a format's lowering does differently when its graph is one of a trainable's. */
#ifndef WEIR_GRAPH_FORMATS_TRAINING_H
#define WEIR_GRAPH_FORMATS_TRAINING_H

#include "graph/formats/lowering.h"
#include "graph/trainable.h"

/* A lowering's `training`, for one graph. */
typedef struct training_lowering {
    trainable *model;
    const frozen_names *frozen;
    trainable_graph *target;
    bool trains; /* Otherwise it is the graph for evaluation. */
    uint32_t dropout_count;

    bool frees_rows;
    int64_t rows;   /* The symbol that stands for the model's `fixed_rows`, or 0. */
    int rows_input; /* The first input that has it. */
    /* Sizes of a first axis into which rows were merged, each with all its elements together. */
    struct merged_size {
        int64_t size;
        struct merged_size *next;
    } * merged;
} training_lowering;

/* Lowers the whole model into `training->target->graph`. It is called several times. */
typedef weir_status training_walk(void *user, training_lowering *training);

/* Gives a model that has its weights both of its graphs. */
weir_status training_lower(trainable *model, const frozen_names *frozen, training_walk *walk,
                           void *user);

/* To call on each of the model's own inputs before it is added. */
void training_free_rows(lowering *l, tensor_desc *desc);

/* To call after those have been added. The weights' values are then in `target->weights`. */
weir_status training_add_weight_inputs(lowering *l);

/* A 16-bit float as float32, in which training computes. Gives other values as they are. */
graph_value *training_widen(lowering *l, graph_value *value);

/* A constant of its own, called `name`, for a custom operator's state that starts as `value`. If
 * that is a weight, it ceases to be one. */
graph_value *training_as_state(lowering *l, graph_value *value, const char *name);

/* The shape to use for an OP_RESHAPE of `x`, whose rows may not be as many as the file says. */
graph_value *training_follow_rows(lowering *l, graph_value *x, graph_value *shape, bool allow_zero);

/* The same for the first size alone of a new shape for `x`, as an int64 list of one. */
graph_value *training_follow_first_size(lowering *l, graph_value *x, int64_t size);

/* `x`, through which no gradient passes. */
graph_value *training_stop_gradient(lowering *l, graph_value *x);

typedef struct batch_norm_layer {
    graph_value *scale, *bias, *mean, *variance; /* Each has an entry for each channel. */
    int axis;                                    /* Of the channels. */
    float epsilon;
    float momentum;        /* The share of a running statistic that is kept at each batch. */
    bool keeps_statistics; /* It uses the running ones in training too. */
} batch_norm_layer;

/* Notes which weights are the layer's statistics. Gives its result by the batch's own statistics,
 * or NULL where the running ones are to be used. */
graph_value *training_batch_norm(lowering *l, graph_value *x, const batch_norm_layer *layer);

/* `x` with elements dropped, or as it is in evaluation. The optional `mask` receives what it was
 * multiplied by. */
graph_value *training_dropout(lowering *l, graph_value *x, float ratio, graph_value **mask);

#endif
