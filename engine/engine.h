/* What the layers above may ask of an engine, beyond the public functions. Any thread. */
#ifndef WEIR_ENGINE_ENGINE_H
#define WEIR_ENGINE_ENGINE_H

#include <weir/tensor.h>

#include "memory/block_pool.h"

/* Brackets a call that uses what shutdown destroys; shutdown waits for it. Fails with WEIR_CLOSED
 * once shutdown has begun, except inside a task that is being drained. */
weir_status engine_enter(weir_engine *engine);
void engine_leave(weir_engine *engine);

/* Whether this process is a fork of the engine's. Releases then do nothing, and take no lock. */
bool engine_is_inherited(const weir_engine *engine);
weir_status engine_refuse_inherited(const weir_engine *engine);

/* The rest is for use between those two, or inside a task. */

int engine_threads(const weir_engine *engine);

/* Whether shutdown has begun, for a task that would otherwise wait for more work. */
bool engine_is_closing(weir_engine *engine);

/* Whether the caller is inside one of the engine's tasks or callbacks. */
bool engine_owns_thread(const weir_engine *engine);

/* Fails, naming `call`, inside one of the engine's tasks. */
weir_status engine_refuse_in_task(const weir_engine *engine, const char *call);

/* Starts the device if this is its first use. */
weir_status engine_open_device(weir_engine *engine, weir_device device);

/* Pushes all of the tasks, with no other push between them, or none. */
weir_status engine_push_all(weir_engine *engine, const weir_task *tasks, size_t count);

/* Runs a brief CPU task and its cleanup on the calling thread, which spares handing it to a worker
 * and back. False, with nothing done, unless it could start at once. It must not wait, claim
 * threads or use a worker's state. */
bool engine_try_run_here(weir_engine *engine, const weir_task *task);

/* Pushes a task as one that is nested: it never waits, for room or in serial mode. The caller
 * bounds how many it makes. */
weir_status engine_push_at_once(weir_engine *engine, const weir_task *task);

/* Pushes a task that neither poison nor cancellation skips. */
weir_status engine_push_unskippable(weir_engine *engine, const weir_task *task);

typedef struct storage_request {
    weir_device device;
    bool pinned; /* Host memory that the GPU `device` can copy to and from without waiting. */
    size_t bytes;
} storage_request;

/* A variable that no failure poisons, for what each user overwrites: arenas and staging. With a
 * `storage` it owns memory, which is allocated when its first writer is ready and freed after its
 * last use. Such a variable is no handle of the caller's, but ends with weir_var_release too. */
weir_status scratch_var_create(weir_engine *engine, const storage_request *storage, weir_var **out);

/* Names a new one in reports. `label` must outlast the tasks that write it. */
void scratch_var_set_label(weir_var *var, const char *label);

/* Adds a reference, which also ends with weir_var_release. */
void scratch_var_retain(weir_var *var);

/* weir_var_wait_for, or only for the variable's writers. It needs no engine_enter. */
weir_status var_wait(weir_var *var, bool writers_only, double seconds);

/* Copies from the host memory of a variable on the calling thread, as a task that reads it would.
 * False, with nothing done, if such a task could not start at once. */
bool var_try_read(weir_var *var, int64_t offset, void *to, size_t bytes);

/* The memory of a variable that the running task names; NULL until something has written it. */
void *var_data(const weir_var *var);

/* Queue a copy between pinned memory and the GPU on the task's stream. */
weir_status task_queue_upload(weir_task_context *context, void *to, const void *from, size_t bytes);
weir_status task_queue_download(weir_task_context *context, void *to, const void *from,
                                size_t bytes);

/* Queue a copy to the task's GPU from `source`, which is that GPU or another, and zeros. */
weir_status task_queue_copy(weir_task_context *context, void *to, const void *from,
                            weir_device source, size_t bytes);
weir_status task_queue_zero(weir_task_context *context, void *to, size_t bytes);

/* The last of those, for a task on any device. */
weir_status task_zero(weir_task_context *context, void *to, size_t bytes);

/* Memory of the task's device for the weights of `label`, which outlive the task. Return it with
 * block_free. */
weir_status task_allocate(weir_task_context *context, bool pinned, size_t bytes, const char *label,
                          block **out);

/* Stands for a caller's handle to an object that holds the engine's resources, such as a model. */
typedef struct resource resource;

typedef struct resource_type {
    /* Runs once, on a worker of the resource's device: after resource_release, or else in the
     * shutdown stage for plans. It is a pending free, which is never skipped. */
    void (*destroy)(void *user);
    /* Releases the caller's handle, if that is still held when the library is unloaded. */
    void (*release)(void *user);
} resource_type;

weir_status resource_create(weir_engine *engine, weir_device device, const resource_type *type,
                            void *user, resource **out);

/* Ends the handle, and queues `destroy` unless shutdown has. It never blocks or fails, and needs no
 * engine_enter. */
void resource_release(resource *resource);

/* State that an upper layer keeps with one device of an engine, and reaches from any thread. The
 * key's address is its identity. `start` runs under the engine's lock, so it only sets fields.
 * `destroy` runs on a worker of the device, at shutdown, once every task and free has ended. */
typedef struct attachment_key {
    size_t size;
    void (*start)(void *state);
    void (*destroy)(void *state);
} attachment_key;

/* `device` is open. */
weir_status engine_attachment(weir_engine *engine, weir_device device, const attachment_key *key,
                              void **out);

#endif
