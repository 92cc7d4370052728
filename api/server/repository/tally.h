/* Sums of batchers' statistics, so that a version's counters outlast each load of it. */
#ifndef WEIR_API_SERVER_REPOSITORY_TALLY_H
#define WEIR_API_SERVER_REPOSITORY_TALLY_H

#include "api/server/repository/served.h"

typedef struct tally {
    weir_batcher_stats totals;
    weir_batch_stats *sizes; /* By batch size, from 1. A size that never ran has a count of 0. */
    size_t size_count;
} tally;

/* False for a lack of memory, which loses only the figures by size. */
bool tally_add(tally *sum, const tally *more);
bool tally_add_model(tally *sum, served_model *model);
void tally_free(tally *tally);

#endif
