/* This process's NCCL communicators for one of Weir's, and the thread that ends them. NCCL's
 * endings can block for ever, so no other thread calls one. */
#ifndef WEIR_ENGINE_COLLECTIVE_NCCL_COMMS_H
#define WEIR_ENGINE_COLLECTIVE_NCCL_COMMS_H

#include "engine/collective/backend.h"
#include "engine/collective/nccl/library.h"

typedef struct comms comms;

/* On failure, comms_release is due unless `out` is NULL. */
weir_status comms_create(const membership *members, vigil *vigil, comms **out);

ncclComm_t comms_at(const comms *self, size_t index);

/* Fails if one has an error. They are `settled` when none has a call in progress. */
weir_status comms_poll(const comms *self, bool *settled);

/* Never waits. After it, only these three may be called. */
void comms_abort(comms *self);
bool comms_have_ended(const comms *self);
/* Finalizes them unless they were aborted, and waits for their end while the vigil lasts. */
void comms_release(comms *self, const vigil *vigil);

#endif
