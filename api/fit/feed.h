/* A dataset, fitted to a trainer's model. */
#ifndef WEIR_API_FIT_FEED_H
#define WEIR_API_FIT_FEED_H

#include <weir/fit.h>

#include "engine/base/region.h"

/* A zeroed one has no data. */
typedef struct fit_feed {
    size_t input_count;
    weir_column *columns; /* The model's inputs in its order, and then the labels. */
    weir_input *inputs;
    uint64_t rows;
    weir_loader *loader;
} fit_feed;

/* Checks names, shapes, lengths and every label. The feed lives in `memory`. */
weir_status feed_bind(fit_feed *feed, const weir_trainer *trainer, const weir_dataset *dataset,
                      bool scales_bytes, region *memory);

/* Refuses batches that a model of a fixed batch size cannot take. */
weir_status feed_check_batches(const fit_feed *feed, const weir_trainer *trainer,
                               uint64_t batch_size, bool drops_last);

/* Replaces its loader. The feed supplies the options' columns and device. */
weir_status feed_start(fit_feed *feed, const weir_trainer *trainer, weir_loader_options options);

/* Fills in the batch's rows, which are lent until the next call. */
weir_status feed_next(fit_feed *feed, weir_batch *batch);

#endif
