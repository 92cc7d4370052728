/* The first process of a job hands an id to the others over TCP. */
#ifndef WEIR_ENGINE_COLLECTIVE_RENDEZVOUS_H
#define WEIR_ENGINE_COLLECTIVE_RENDEZVOUS_H

#include "engine/collective/greeting.h"
#include "engine/collective/job.h"
#include "engine/collective/vigil.h"

/* Process 0 gives `id`, and returns once all have asked for it. The others get it. Any thread. */
weir_status rendezvous(const meeting_point *point, const greeting *own, const vigil *vigil,
                       uint8_t id[SHARED_ID_BYTES]);

#endif
