/* Finds steps that compute across rows, which would give one request another's data even though
 * every output has the right shape. */
#ifndef WEIR_API_BATCHER_MIXING_H
#define WEIR_API_BATCHER_MIXING_H

#include "graph/plan/plan.h"

/* The plans are of one graph, for inputs that differ only in their rows. NULL if none is found. */
const plan_step *find_step_across_rows(const plan *one, const plan *other);

#endif
