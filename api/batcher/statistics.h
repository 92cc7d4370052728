/* A batcher's counts. Under its lock. */
#ifndef WEIR_API_BATCHER_STATISTICS_H
#define WEIR_API_BATCHER_STATISTICS_H

#include "api/batcher/request.h"

typedef struct statistics {
    weir_batcher_stats totals;
    weir_batch_stats *by_size; /* From 1 row to the most. */
} statistics;

void statistics_add_batch(statistics *statistics, int64_t rows, const batch_times *times);
void statistics_add_success(statistics *statistics, const request *request,
                            const batch_times *times);
/* For a request that was accepted `duration` ago. */
void statistics_add_failure(statistics *statistics, weir_status status, instant duration);
void statistics_add_refusal(statistics *statistics, weir_status status);

#endif
