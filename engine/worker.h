/* The threads that run tasks. */
#ifndef WEIR_ENGINE_WORKER_H
#define WEIR_ENGINE_WORKER_H

#include "engine/state.h"

/* The engine that the calling thread belongs to, or NULL. */
const weir_engine *thread_engine(void);

/* Makes the calling thread the poller of `device`, or no engine's. */
void thread_become_poller(device *device);
void thread_leave_engine(void);

/* For an engine's thread that has called exit() in a task or a callback, and so will not return:
 * a new thread takes its place, and ends that task as cancelled. False if none could start. */
bool thread_hand_over(void);

/* The task whose `run` the calling thread is inside, or NULL, as in a cleanup. */
weir_task_context *thread_task(void);

void *worker_main(void *worker);

/* Destroys and forgets the states, newest first. */
void locals_destroy(local_state **locals);

/* With the engine's lock, which it drops meanwhile: runs a CPU task that holds all of its variables
 * on a thread that is no worker. One that must wait for memory is queued instead. */
void task_run_as_visitor(weir_engine *engine, task *task);

#endif
