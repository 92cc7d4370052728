/* Losing a GPU. Only an error that kills its context loses it; see docs/faults.md. */
#ifndef WEIR_ENGINE_FAULT_H
#define WEIR_ENGINE_FAULT_H

#include "engine/state.h"

/* With the lock. Ends all work on the GPU, with the calling thread's message as the cause. */
void device_condemn(device *device);

/* Without the lock: the same, for a GPU on whose stream a collective will never end. */
void device_condemn_as_stuck(device *device);

/* Without the lock. Asks the driver, and lends the device's fault; NULL if it has none. */
failure *device_probe(device *device);

/* Without the lock, for a GPU task that has just failed. Libraries have errors of their own for a
 * dead context, so this asks the driver, and makes the failure a device fault if it is one. */
void task_look_for_fault(task *task);

/* A task is launched before its inputs are complete. If another GPU dies while writing them, this
 * one computes on from garbage and sees no error. So such writes are the task's `sources`, and
 * those of what it writes, and it retires only when they are known to be good or lost. With the
 * lock, which it may drop, after stream_wait_for. */
void task_find_sources(weir_engine *engine, task *task);

#endif
