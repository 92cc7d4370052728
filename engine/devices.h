/* An engine's devices: starting them, and the steps of taking them apart. */
#ifndef WEIR_ENGINE_DEVICES_H
#define WEIR_ENGINE_DEVICES_H

#include "engine/pools.h"

weir_status cpu_open(weir_engine *engine);

/* With the lock. NULL if it has not been opened. */
device *device_find(const weir_engine *engine, weir_device id);

/* The rest is called without the lock. */

/* device_find, for callers that do not hold the lock. */
device *device_lookup(weir_engine *engine, weir_device id);

/* The driver's context for an open GPU. */
void *device_context(weir_engine *engine, weir_device id);

/* Opens it unless it is open. Shutdown closes it once no collective is left. */
weir_status device_open_collective_lane(device *device);
void device_close_collective_lane(device *device);

/* In this order, with device_destroy_pools before the last. Each accepts a device that only half
 * started. */
void device_destroy_locals(device *device);
void device_join_threads(device *device);
void device_destroy(device *device);

/* Ends one of its `keepers`. The context goes when those and the engine have all let go. */
void device_release(device *device);

#endif
