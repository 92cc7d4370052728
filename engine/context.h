/* What a running task can ask of the engine, beyond the public functions. The task's thread only.
 */
#ifndef WEIR_ENGINE_CONTEXT_H
#define WEIR_ENGINE_CONTEXT_H

#include <stdbool.h>

#include <weir/task.h>

/* State that an upper layer keeps with a worker or a device, such as a library's handle. The key's
 * address is its identity. `create` runs on first use, inside the task that asked. `destroy` runs
 * at shutdown, after plans are gone and before pools are, with the device's context current: on the
 * worker itself for a worker's state. */
typedef struct local_key {
    weir_status (*create)(weir_task_context *context, void **out);
    void (*destroy)(void *state);
} local_key;

/* The calling worker's own state for `key`. */
weir_status task_worker_local(weir_task_context *context, const local_key *key, void **out);

/* The state for `key` that all workers of this device share; it does its own locking. */
weir_status task_device_local(weir_task_context *context, const local_key *key, void **out);

weir_engine *task_engine(const weir_task_context *context);
weir_device task_device(const weir_task_context *context);
void *task_gpu_context(const weir_task_context *context); /* NULL on the CPU. */
bool task_names(const weir_task_context *context, const weir_var *var);
bool task_writes(const weir_task_context *context, const weir_var *var);

/* Spares a GPU task the event that makes its cleanup timely. The cleanup then runs whenever later
 * work of the stream is waited for, and at the latest under back-pressure or at shutdown. */
void task_allow_late_cleanup(weir_task_context *context);

/* Takes this CPU task's share of the engine's threads, until the task ends, and returns its size:
 * all of them for a lone task, fewer when others are running or ready. Waits if none is free. */
int task_claim_threads(weir_task_context *context);

/* Copies between pageable host memory and this task's device, and waits for the copy and for all
 * earlier work of the stream. For weights and tests; a run's own data goes through staging. */
weir_status task_upload(weir_task_context *context, void *to, const void *from, size_t bytes);
weir_status task_download(weir_task_context *context, void *to, const void *from, size_t bytes);

#endif
