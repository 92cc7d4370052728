/* Where a model's weights lie. Those that change are packed into buckets, in the order in which the
 * backward pass finishes with them, so that one collective and one kernel serve many. */
#ifndef WEIR_API_TRAIN_LAYOUT_H
#define WEIR_API_TRAIN_LAYOUT_H

#include <weir/trainer.h>

#include "graph/trainable.h"

#define MAX_BUCKETS 32
/* Stands for the memory of frozen weights and of custom operators' states, which has no gradient.
 */
#define FIXED_BUCKET MAX_BUCKETS

/* A bucket holds these one after another. The first bucket's begin after the step's tally. */
typedef enum weight_group {
    GROUP_AVERAGED,
    GROUP_DECAYED,
    GROUP_UNDECAYED,
    GROUP_COUNT
} weight_group;

typedef struct bucket_layout {
    size_t starts[GROUP_COUNT], bytes;
} bucket_layout;

typedef struct weight_place {
    int bucket;
    weight_group group;
    size_t offset, bytes;
    const void *initial; /* Until the replicas have it. */
} weight_place;

/* The model's weights come first, under their own indices, and then the states. */
typedef struct weight_layout {
    weir_weight *weights;
    weight_place *places;
    int weight_count;
    bucket_layout buckets[MAX_BUCKETS + 1];
    int bucket_count;
} weight_layout;

/* Also gives each state's constant, in both of the model's graphs, its weight's name. Without
 * `is_shared` between ranks there is one bucket. The layout lives in `memory`. */
weir_status weight_layout_create(region *memory, trainable *model, int output,
                                 const weir_trainer_options *options, bool is_shared,
                                 weight_layout *out);

/* Fails, naming it, if there is no such weight. */
weir_status layout_find(const weight_layout *layout, const char *name, int *out);

/* Equal layouts have equal hashes, on any host. */
uint64_t layout_hash(const weight_layout *layout);

#endif
