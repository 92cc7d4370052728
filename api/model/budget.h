/* A model's memory budget. It covers the weights, the slots' arenas, and one run's inputs and
 * outputs. */
#ifndef WEIR_API_MODEL_BUDGET_H
#define WEIR_API_MODEL_BUDGET_H

#include "api/model/run.h"

weir_status budget_check_weights(const weir_model *model);

/* With the model's lock, for a run that has its plan. Fails if the run could not fit even alone.
 * Otherwise it may move the run to another slot, and take other slots' arenas away. `most` is what
 * the arena of the run's slot may grow to. */
weir_status budget_make_room(model_run *run, size_t *most);

#endif
