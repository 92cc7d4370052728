/* The engine's side of the resources that upper layers register. */
#ifndef WEIR_ENGINE_RESOURCE_H
#define WEIR_ENGINE_RESOURCE_H

#include "engine/state.h"

/* Without the lock: resource_create for what has a shutdown stage of its own. Its `destroy` runs on
 * the blocking lane, and so may sleep. */
weir_status resource_create_for_communicator(weir_engine *engine, const resource_type *type,
                                             void *user, resource **out);

/* With the lock. These queue the destruction of every attachment, of every other resource that is
 * still whole, and of every communicator that is. */
void attachments_destroy_all(weir_engine *engine);
void resources_destroy_all(weir_engine *engine);
void communicators_destroy_all(weir_engine *engine);

/* Without the lock: releases the handles that outlived the engine, as their holders did not. */
void resources_release_detached(weir_engine *engine);

#endif
