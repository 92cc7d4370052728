#ifndef WEIR_API_TRAIN_OPTIONS_H
#define WEIR_API_TRAIN_OPTIONS_H

#include <weir/trainer.h>

#define MAX_REPLICAS 64

/* Checks the caller's options, and fills in the defaults. */
weir_status trainer_options_resolve(const weir_trainer_options *given, weir_trainer_options *out);

/* `step` counts from 1. */
double learning_rate_at(const weir_trainer_options *options, uint64_t step);

/* How many tensors of a weight's size the optimiser keeps for it. */
int moment_count(const weir_trainer_options *options);

/* Of all that the ranks of a job must agree on. */
uint64_t trainer_options_hash(const weir_trainer_options *options);

#endif
