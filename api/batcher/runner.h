/* Runners form batches, run them and answer their requests. There is one for each batch in flight,
 * and at most one more, which watches the queue's delays and deadlines. */
#ifndef WEIR_API_BATCHER_RUNNER_H
#define WEIR_API_BATCHER_RUNNER_H

#include "api/batcher/batcher.h"

/* With the lock, after a change that may give a runner something to do. It fails only if there is
 * no runner and none can start, which cannot be unless the queue was empty before that change. */
weir_status runners_stir(weir_batcher *batcher);

#endif
