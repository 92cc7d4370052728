/* A model as training needs it: its weights are inputs of its graphs, and not constants, so nothing
 * is folded into them. Each format makes one, and can write it back. */
#ifndef WEIR_GRAPH_TRAINABLE_H
#define WEIR_GRAPH_TRAINABLE_H

#include "graph/graph.h"

/* Always float32. */
typedef struct trainable_weight {
    const char *name;
    weir_shape shape;
    bool is_statistic; /* A running mean or variance of batch norm. */
    bool is_state;     /* Of a custom operator. The lowering finds that, and removes it. */
    float *initial;    /* From malloc. The trainer frees it once it has been copied. */
} trainable_weight;

/* The graph has the model's outputs, and has been through no pass. Its first inputs are the model's
 * own. A fixed first size in them is taken to vary, wherever the model's shapes allow that. */
typedef struct trainable_graph {
    graph *graph;
    /* These two have an entry for each weight, which may be NULL. */
    graph_value **weights;    /* Its input. */
    graph_value **updates;    /* What a statistic becomes after the batch. It counts as a use. */
    graph_value *dropout_key; /* The input that every OP_DROPOUT reads, or NULL. */
} trainable_graph;

/* Says which weights the user has frozen. A batch norm whose running mean is one of them uses its
 * running statistics in training too. */
typedef struct frozen_names {
    const char *const *patterns; /* For fnmatch. */
    size_t count;
} frozen_names;

/* Gives the present elements of a weight or of a custom operator's state, or NULL for a name that
 * is neither. */
typedef struct weight_lookup {
    const void *(*find)(const struct weight_lookup *self, const char *name);
} weight_lookup;

/* Gives them as `shape` says, which may be a 16-bit float. The caller frees `made`. */
weir_status weight_lookup_as(const weight_lookup *weights, const char *name,
                             const weir_shape *shape, const void **elements, void **made);

typedef struct trainable {
    region memory;
    int input_count; /* The model's own. */
    trainable_weight *weights;
    int weight_count;
    int64_t fixed_rows;    /* The first size that the file gives its inputs, or 0 if it varies. */
    bool needs_fixed_rows; /* With another number, its shapes might mix the rows up. */
    /* Dropout and batch norm act as in training in the first, and as in inference in the second.
     * Both have the same custom nodes in the same order, whose states are constants. */
    trainable_graph training, evaluation;

    /* Writes the model in the format that it came in, as the file `stem` with that format's
     * endings. It changes nothing here, so any thread may call it. */
    weir_status (*write)(const struct trainable *self, const weight_lookup *weights,
                         const char *stem);
    void *source; /* What `write` needs of the original. */
    void (*free_source)(void *source);
} trainable;

/* Copies the name, and the elements, which are float32 or a 16-bit float. */
weir_status trainable_add_weight(trainable *model, const char *name, const tensor_desc *desc,
                                 const void *elements);

/* Refuses a number of rows on one device that the model is known not to take. */
weir_status trainable_check_rows(const trainable *model, int64_t rows);
/* Adds advice to a failure to plan for so many rows, if their number may be the cause. */
weir_status trainable_advise_on_rows(const trainable *model, int64_t rows, weir_status status);

/* Accepts NULL. */
void trainable_destroy(trainable *model);

#endif
