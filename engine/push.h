#ifndef WEIR_ENGINE_PUSH_H
#define WEIR_ENGINE_PUSH_H

#include "engine/state.h"

/* engine_push_all for tasks on LANE_COLLECTIVE, which it does not check. Each has a cleanup, and
 * its `run` returns only once its work is complete. */
weir_status push_collective_tasks(weir_engine *engine, const weir_task *tasks, size_t count);

#endif
