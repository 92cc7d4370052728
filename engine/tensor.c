#include "engine/tensor.h"

#include <inttypes.h>
#include <unistd.h>

#include "engine/context.h"
#include "engine/device/name.h"
#include "engine/intake.h"
#include "engine/lifecycle.h"
#include "engine/var.h"

#define MAX_REACH_BYTES (INT64_C(1) << 48)
#define TAKE_BACK_PAUSE_MICROSECONDS 200

static bool is_empty(const weir_shape *shape) {
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] == 0) return true;
    }
    return false;
}

static void set_layout(weir_tensor *tensor, const weir_shape *shape, const int64_t *strides) {
    tensor->shape = (weir_shape){.dtype = shape->dtype, .rank = shape->rank};
    if (is_empty(shape)) strides = NULL;
    int64_t dense = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        tensor->shape.dims[axis] = shape->dims[axis];
        tensor->strides[axis] = strides && shape->dims[axis] > 1 ? strides[axis] : dense;
        dense *= MAX(shape->dims[axis], 1);
    }
}

weir_status tensor_measure(const weir_shape *shape, const int64_t *strides, tensor_reach *out) {
    *out = (tensor_reach){0, !is_empty(shape)};
    int64_t most = MAX_REACH_BYTES / (int64_t)weir_dtype_size(shape->dtype);
    for (int axis = 0; out->end && axis < shape->rank; axis++) {
        int64_t span;
        bool fits = !__builtin_mul_overflow(strides[axis], shape->dims[axis] - 1, &span) &&
                    span > -most && span < most;
        if (fits) *(span < 0 ? &out->low : &out->end) += span;
        if (!fits || out->end - out->low > most) {
            return fail(WEIR_INVALID_ARGUMENT, "the strides reach past the limit of 2^48 bytes");
        }
    }
    return WEIR_OK;
}

/* Makes a handle like `model`, with a new variable unless that has one. */
static weir_status create_locked(const weir_tensor *model, weir_tensor **out) {
    weir_engine *engine = model->engine;
    TRY(engine_check_open(engine));
    weir_var *var = model->var;
    if (var) {
        var_share(var);
        engine->handles++;
    } else {
        TRY(var_create(engine, false, &var));
    }
    weir_tensor *tensor = object_pool_take(&engine->tensor_pool);
    if (!tensor) {
        var_release(var);
        return fail_no_memory();
    }
    *tensor = *model;
    tensor->var = var;
    *out = tensor;
    return WEIR_OK;
}

static weir_status create_like(const weir_tensor *model, weir_tensor **out) {
    engine_lock(model->engine);
    weir_status status = create_locked(model, out);
    engine_unlock(model->engine);
    return status;
}

weir_status tensor_create_pending(weir_engine *engine, weir_device device, bool pinned,
                                  const weir_shape *shape, weir_tensor **out) {
    size_t bytes;
    TRY(weir_shape_bytes(shape, &bytes));
    weir_tensor model = {.engine = engine,
                         .device = pinned ? (weir_device){WEIR_CPU, 0} : device,
                         .pinned = pinned,
                         .capacity = (int64_t)(bytes / weir_dtype_size(shape->dtype))};
    set_layout(&model, shape, NULL);
    TRY(create_like(&model, out));
    (*out)->var->has_storage = true;
    (*out)->var->storage = (storage_request){device, pinned, bytes};
    return WEIR_OK;
}

static weir_status create(weir_engine *engine, weir_device device, bool pinned,
                          const weir_shape *shape, weir_tensor **out) {
    TRY(engine_open_device(engine, device));
    TRY(engine_enter(engine));
    weir_tensor *tensor = NULL;
    weir_status status = tensor_create_pending(engine, device, pinned, shape, &tensor);
    if (status == WEIR_OK && tensor->device.kind == WEIR_CPU) {
        status = var_allocate(tensor->var);
    }
    if (status == WEIR_OK) {
        *out = tensor;
    } else {
        weir_tensor_release(tensor);
    }
    engine_leave(engine);
    return status;
}

weir_status weir_tensor_create(weir_engine *engine, const weir_shape *shape, weir_tensor **out) {
    if (out) *out = NULL;
    if (!engine || !shape || !out) return fail_null_argument();
    return create(engine, (weir_device){WEIR_CPU, 0}, false, shape, out);
}

weir_status weir_tensor_create_on(weir_engine *engine, weir_device device, const weir_shape *shape,
                                  weir_tensor **out) {
    if (out) *out = NULL;
    if (!engine || !shape || !out) return fail_null_argument();
    return create(engine, device, false, shape, out);
}

weir_status weir_tensor_create_pinned(weir_engine *engine, weir_device gpu, const weir_shape *shape,
                                      weir_tensor **out) {
    if (out) *out = NULL;
    if (!engine || !shape || !out) return fail_null_argument();
    if (gpu.kind != WEIR_CUDA) return fail(WEIR_INVALID_ARGUMENT, "pinned memory needs a GPU");
    return create(engine, gpu, true, shape, out);
}

weir_status tensor_add_lender(weir_tensor *tensor, void (*release)(void *user), void *user) {
    engine_lock(tensor->engine);
    bool added = var_add_lender(tensor->var, release, user);
    engine_unlock(tensor->engine);
    return added ? WEIR_OK : fail_no_memory();
}

/* For when the line may never drain. Gives whether a task is still at work on the variable. After
 * a deadlock, one that is waiting may be waiting for the caller, and so does not count. */
static bool cancel_line(const weir_var *var, bool deadlocked) {
    bool at_work = false;
    for (const var_access *access = var->first; access; access = access->next) {
        task *user = access->task;
        atomic_store_explicit(&user->cancelled, true, memory_order_relaxed);
        at_work |= user->state >= TASK_RUNNING && !(deadlocked && user->waiting);
    }
    return at_work;
}

/* Tasks may push more on it, so one wait is not always enough. */
weir_status tensor_take_back(weir_tensor *tensor) {
    weir_var *var = tensor->var;
    size_t bytes = (size_t)tensor->capacity * weir_dtype_size(tensor->shape.dtype);
    for (;;) {
        weir_status status = weir_var_wait(var);
        engine_lock(tensor->engine);
        bool idle =
            status == WEIR_OK ? !var->first : !cancel_line(var, status == WEIR_INVALID_ARGUMENT);
        if (idle) { /* It is now as a tensor that nothing has written. */
            var->data = NULL;
            var->has_storage = true;
            var->storage = (storage_request){.bytes = bytes};
        }
        engine_unlock(tensor->engine);
        if (idle) return status;
        if (status != WEIR_OK) usleep(TAKE_BACK_PAUSE_MICROSECONDS);
    }
}

static weir_status check_wrapped(const weir_shape *shape, size_t bytes, const void *data) {
    if (bytes && !data) return fail(WEIR_INVALID_ARGUMENT, "the data to wrap is NULL");
    if ((uintptr_t)data % weir_dtype_size(shape->dtype) == 0) return WEIR_OK;
    return fail(WEIR_INVALID_ARGUMENT, "%s data must be aligned to %zu bytes",
                weir_dtype_name(shape->dtype), weir_dtype_size(shape->dtype));
}

weir_status weir_tensor_wrap_on(weir_engine *engine, weir_device device, const weir_shape *shape,
                                const int64_t *strides, void *data, void (*release)(void *user),
                                void *user, weir_tensor **out) {
    if (out) *out = NULL;
    if (!engine || !shape || !out) return fail_null_argument();
    size_t bytes;
    TRY(weir_shape_bytes(shape, &bytes));
    TRY(check_wrapped(shape, bytes, data));
    weir_tensor model = {.engine = engine, .device = device};
    set_layout(&model, shape, strides);
    tensor_reach reach;
    TRY(tensor_measure(shape, model.strides, &reach));
    model.offset = -reach.low;
    model.capacity = reach.end - reach.low;
    model.base_bits = (uintptr_t)data - (uintptr_t)tensor_byte_offset(&model);
    TRY(engine_open_device(engine, device));

    TRY(engine_enter(engine));
    weir_status status = create_like(&model, out);
    if (status == WEIR_OK) (*out)->var->data = (void *)model.base_bits;
    if (status == WEIR_OK && release) status = tensor_add_lender(*out, release, user);
    if (status != WEIR_OK) {
        weir_tensor_release(*out);
        *out = NULL;
    }
    engine_leave(engine);
    return status;
}

weir_status weir_tensor_wrap(weir_engine *engine, const weir_shape *shape, void *data,
                             void (*release)(void *user), void *user, weir_tensor **out) {
    if (out) *out = NULL;
    if (!engine || !shape || !out) return fail_null_argument();
    weir_device host = {WEIR_CPU, 0};
    return weir_tensor_wrap_on(engine, host, shape, NULL, data, release, user, out);
}

weir_status weir_tensor_view(weir_tensor *tensor, int rank, const int64_t *dims,
                             const int64_t *strides, int64_t offset, weir_tensor **out) {
    if (out) *out = NULL;
    if (!tensor || (rank && !dims) || !out) return fail_null_argument();
    weir_shape shape = {.dtype = tensor->shape.dtype, .rank = rank};
    for (int axis = 0; axis < MIN(rank, WEIR_MAX_RANK); axis++) shape.dims[axis] = dims[axis];
    size_t bytes;
    TRY(weir_shape_bytes(&shape, &bytes));
    weir_tensor model = *tensor;
    set_layout(&model, &shape, strides);
    tensor_reach reach;
    TRY(tensor_measure(&shape, model.strides, &reach));
    int64_t before = tensor->offset, after = tensor->capacity - before;
    if (bytes && (offset < -before - reach.low || offset > after - reach.end)) {
        return fail(WEIR_INVALID_ARGUMENT,
                    "the view reaches elements %" PRId64 " to %" PRId64 " from offset %" PRId64
                    ", but the storage has only %" PRId64 " to %" PRId64,
                    reach.low, reach.end - 1, offset, -before, after - 1);
    }
    if (bytes) model.offset += offset;
    return create_like(&model, out);
}

weir_status weir_tensor_shape(weir_tensor *tensor, weir_shape *out) {
    if (!tensor || !out) return fail_null_argument();
    *out = tensor->shape;
    return WEIR_OK;
}

weir_status weir_tensor_device(weir_tensor *tensor, weir_device *out) {
    if (!tensor || !out) return fail_null_argument();
    *out = tensor->device;
    return WEIR_OK;
}

weir_status weir_tensor_strides(weir_tensor *tensor, int64_t *out) {
    if (!tensor || !out) return fail_null_argument();
    for (int axis = 0; axis < tensor->shape.rank; axis++) out[axis] = tensor->strides[axis];
    return WEIR_OK;
}

size_t tensor_alignment(const weir_tensor *tensor) {
    uintptr_t bits = (tensor->base_bits + (uintptr_t)tensor_byte_offset(tensor)) | BLOCK_ALIGNMENT;
    return bits & -bits;
}

weir_status storage_address(const weir_var *var, int64_t offset, void **out) {
    *out = var->data ? (char *)var->data + offset : NULL;
    if (var->data || !var->has_storage || !var->storage.bytes) return WEIR_OK;
    return fail(WEIR_FAILED, "the tensor has no elements: the work that writes it never ran");
}

weir_status weir_tensor_data(weir_tensor *tensor, void **out) {
    if (out) *out = NULL;
    if (!tensor || !out) return fail_null_argument();
    if (tensor->device.kind != WEIR_CPU) {
        return fail(WEIR_INVALID_ARGUMENT,
                    "the tensor is on %s; use weir_tensor_read, or copy it to the host",
                    device_name(tensor->device).text);
    }
    TRY(weir_var_wait(tensor->var));
    return storage_address(tensor->var, tensor_byte_offset(tensor), out);
}

weir_status weir_task_tensor_data(weir_task_context *context, weir_tensor *tensor, void **out) {
    if (out) *out = NULL;
    if (!context || !tensor || !out) return fail_null_argument();
    if (!task_names(context, tensor->var)) {
        return fail(WEIR_INVALID_ARGUMENT,
                    "the task neither reads nor writes this tensor's variable");
    }
    if (tensor->device.kind != WEIR_CPU && !same_device(tensor->device, task_device(context))) {
        return fail(WEIR_INVALID_ARGUMENT, "the tensor is on %s, but the task on %s; copy it first",
                    device_name(tensor->device).text, device_name(task_device(context)).text);
    }
    return storage_address(tensor->var, tensor_byte_offset(tensor), out);
}

weir_var *weir_tensor_var(weir_tensor *tensor) {
    return tensor ? tensor->var : NULL;
}

void weir_tensor_release(weir_tensor *tensor) {
    if (!tensor || tensor->engine->inherited) return;
    weir_engine *engine = tensor->engine;
    engine_lock(engine);
    var_release(tensor->var);
    object_pool_give(&engine->tensor_pool, tensor);
    engine_unlock_or_free(engine);
}
