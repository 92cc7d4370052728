/* Sharing tensors with other libraries, with no copy: stream hand-over, and DLPack.
 *
 * A `stream` is the other side's CUstream, on the tensor's GPU and in its primary context; NULL is
 * the default stream. It is ignored for host tensors. Include <dlpack/dlpack.h>, of any version, to
 * see inside the structs. */
#ifndef WEIR_EXCHANGE_H
#define WEIR_EXCHANGE_H

#include <weir/tensor.h>

struct DLManagedTensor;
struct DLManagedTensorVersioned;

/* Orders later tasks that use the tensor's storage, and its free, after what has been queued on
 * `stream` so far, even if the tensor is poisoned. It waits only as weir_push does. Any thread. */
WEIR_API weir_status weir_tensor_follow_stream(weir_tensor *tensor, void *stream);

/* Orders what is queued on `stream` from now on after the tasks pushed so far that use the storage.
 * On a GPU it waits only until they have been launched; on the host, until they have ended, and
 * not at all inside a task that names the tensor. Returns the failure that poisons the tensor by
 * then, if any. Any thread, but for a GPU's tensor not from inside one of the engine's tasks. */
WEIR_API weir_status weir_tensor_precede_stream(weir_tensor *tensor, void *stream);

/* A tensor over the producer's memory, after weir_tensor_follow_stream. On success Weir owns
 * `managed`, and calls its deleter as weir_tensor_wrap would call `release`; on failure it stays
 * the caller's. A read-only tensor cannot be the target of a copy or an operator. Any thread. */
WEIR_API weir_status weir_tensor_from_dlpack(weir_engine *engine, struct DLManagedTensor *managed,
                                             void *stream, weir_tensor **out);
WEIR_API weir_status weir_tensor_from_dlpack_versioned(weir_engine *engine,
                                                       struct DLManagedTensorVersioned *managed,
                                                       void *stream, weir_tensor **out);

/* Lends the tensor's memory, after weir_tensor_precede_stream and from the same threads. It stays
 * valid until the consumer calls the deleter: once, on any thread, even after shutdown. By then the
 * consumer's GPU work must have ended, or have been passed to weir_tensor_follow_stream.
 * Only the versioned form can lend a read-only tensor. */
WEIR_API weir_status weir_tensor_to_dlpack(weir_tensor *tensor, void *stream,
                                           struct DLManagedTensor **out);
WEIR_API weir_status weir_tensor_to_dlpack_versioned(weir_tensor *tensor, void *stream,
                                                     struct DLManagedTensorVersioned **out);

#endif
