/* What a job's processes tell each other. In a job of one, these calls queue nothing. */
#ifndef WEIR_API_FIT_PEERS_H
#define WEIR_API_FIT_PEERS_H

#include "api/fit/settings.h"

/* A vote is counted so many steps after it is cast, so that no step waits for one. */
enum { VOTE_DELAY = 2 };

typedef struct fit_peers {
    const weir_trainer *trainer;
    int process, process_count;
    weir_tensor *votes[VOTE_DELAY];
} fit_peers;

fit_peers peers_of(const weir_trainer *trainer);

/* Fails in all processes, and names the setting, unless they all have the same. */
weir_status peers_compare(const fit_peers *peers, const fit_settings *settings);

/* For after each step's submit. `stops` is the same in all processes. */
weir_status peers_vote(fit_peers *peers, uint64_t step, bool wants_to_stop, bool *stops);

/* Returns once all processes have called it. */
weir_status peers_meet(const fit_peers *peers, uint64_t step);

void peers_release(fit_peers *peers);

#endif
