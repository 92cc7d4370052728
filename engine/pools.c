#include "engine/pools.h"

#include <stdlib.h>

#include "engine/device/cpu.h"
#include "engine/device/gpu.h"
#include "engine/device/name.h"
#include "engine/devices.h"
#include "engine/intake.h"
#include "engine/stream.h"
#include "engine/trace/nvtx.h"

#define HOST_GRANULARITY ((size_t)64 << 10)
#define GPU_GRANULARITY ((size_t)2 << 20) /* The driver rounds to this anyway. */

static weir_status reserve_host(void *device, size_t bytes, void **out) {
    (void)device;
    return (*out = pages_allocate(bytes)) ? WEIR_OK : WEIR_NO_MEMORY;
}

static void release_host(void *device, void *segment, size_t bytes) {
    (void)device;
    pages_free(segment, bytes);
}

/* The C library's heap is what every memory checker understands best. */
static weir_status reserve_heap(void *device, size_t bytes, void **out) {
    (void)device;
    return posix_memalign(out, BLOCK_ALIGNMENT, bytes) == 0 ? WEIR_OK : WEIR_NO_MEMORY;
}

static void release_heap(void *device, void *segment, size_t bytes) {
    (void)device, (void)bytes;
    free(segment);
}

static weir_status reserve_from_driver(const device *device, bool pinned, size_t bytes,
                                       void **out) {
    /* The pool may be growing only because nobody has asked whether its fences have passed. */
    engine_lock(device->engine);
    streams_want_all(device->engine);
    engine_unlock(device->engine);
    TRY(gpu.enter(device->context));
    weir_status status = gpu.allocate(pinned, bytes, out);
    gpu.leave();
    return status;
}

static void release_to_driver(const device *device, bool pinned, void *segment) {
    if (device_is_stuck(device) || gpu.enter(device->context) != WEIR_OK) return;
    gpu.free(pinned, segment);
    gpu.leave();
}

static weir_status reserve_gpu(void *device, size_t bytes, void **out) {
    return reserve_from_driver(device, false, bytes, out);
}

static void release_gpu(void *device, void *segment, size_t bytes) {
    (void)bytes;
    release_to_driver(device, false, segment);
}

static weir_status reserve_pinned(void *device, size_t bytes, void **out) {
    return reserve_from_driver(device, true, bytes, out);
}

static void release_pinned(void *device, void *segment, size_t bytes) {
    (void)bytes;
    release_to_driver(device, true, segment);
}

/* Fences pass only when a poller says so, and a GPU task's cleanup runs on one. */
static bool is_a_poller(const weir_engine *engine) {
    for (int i = 0; i < engine->gpu_count; i++) {
        if (pthread_equal(engine->gpus[i]->poller, pthread_self())) return true;
    }
    return false;
}

static void wait_for_fences(void *user, const fence_set *fences) {
    weir_engine *engine = ((device *)user)->engine;
    engine_lock(engine);
    if (!is_a_poller(engine)) fences_wait(engine, fences);
    engine_unlock(engine);
}

static weir_status create_pool(device *device, block_provider provider, block_pool **out) {
    const weir_engine_options *options = &device->engine->options;
    provider.wait = wait_for_fences;
    provider.user = device;
    provider.progress = &device->engine->progress;
    provider.granularity = device->context ? GPU_GRANULARITY : HOST_GRANULARITY;
    provider.bypass = options->pool == WEIR_POOL_OFF;
    device->pools_are_checked |= provider.bypass || provider.watcher;
    *out = block_pool_create(&provider, options->memory_limit);
    return *out ? WEIR_OK : fail_no_memory();
}

/* A profiler loads through NVTX too, but only a tool that follows memory takes a heap. */
static const block_watcher *find_gpu_watcher(device *device) {
    const block_watcher *watcher = nvtx_memory_watcher();
    void *probe;
    if (!watcher || reserve_gpu(device, BLOCK_ALIGNMENT, &probe) != WEIR_OK) return NULL;
    void *heap = watcher->segment_begins(probe, BLOCK_ALIGNMENT);
    watcher->segment_ends(heap, probe, BLOCK_ALIGNMENT);
    release_gpu(device, probe, BLOCK_ALIGNMENT);
    return heap ? watcher : NULL;
}

weir_status device_create_pools(device *device) {
    bool bypass = device->engine->options.pool == WEIR_POOL_OFF;
    if (!device->context) {
        block_provider host = {reserve_host, release_host, .watcher = host_watcher()};
        block_provider heap = {reserve_heap, release_heap, .releases_at_once = true};
        return create_pool(device, bypass ? heap : host, &device->pool);
    }
    block_provider own = {reserve_gpu, release_gpu,
                          .watcher = bypass ? NULL : find_gpu_watcher(device)};
    block_provider pinned = {reserve_pinned, release_pinned, .watcher = host_watcher()};
    TRY(gpu.total_memory(device->id.index, &own.capacity));
    TRY(create_pool(device, own, &device->pool));
    return create_pool(device, pinned, &device->pinned_pool);
}

void device_destroy_pools(device *device) {
    block_pool_destroy(device->pool);
    block_pool_destroy(device->pinned_pool);
}

void pools_see_progress(const weir_engine *engine) {
    for (int number = 0; number < 2 + 2 * engine->gpu_count; number++) {
        block_pool *pool = numbered_pool(engine, number);
        if (pool && numbered_device(engine, number)->pools_are_checked)
            block_pool_see_progress(pool);
    }
}

weir_status fail_with_sizes(const device *device, bool pinned, size_t wanted) {
    weir_memory_stats stats = block_pool_stats(device_pool(device, pinned));
    error_set("%s is out of %smemory: %zu bytes are wanted and %zu are in use",
              device_name(device->id).text, pinned ? "pinned " : "", wanted, stats.used_bytes);
    size_t limit = stats.limit_bytes;
    if (limit) error_set("%s, under a limit of %zu", weir_last_error(), limit);
    if (limit && stats.used_bytes <= limit && wanted <= limit - stats.used_bytes) {
        error_set("%s, with %zu reserved", weir_last_error(), stats.reserved_bytes);
    }
    return fail(WEIR_NO_MEMORY, "%s; use smaller batches or tensors, release some, or %s",
                weir_last_error(),
                limit ? "raise the memory_limit" : "free what other programs hold there");
}

weir_status device_allocate(const device *device, bool pinned, const block_request *request,
                            block **out) {
    weir_status status = block_alloc(device_pool(device, pinned), request, out);
    return status == WEIR_NO_MEMORY ? fail_with_sizes(device, pinned, request->bytes) : status;
}

weir_status pool_open(weir_engine *engine, weir_device id, weir_memory_kind kind) {
    if (kind != WEIR_MEMORY_DEVICE && kind != WEIR_MEMORY_PINNED) {
        return fail(WEIR_INVALID_ARGUMENT, "%d is not a weir_memory_kind", (int)kind);
    }
    if (kind == WEIR_MEMORY_PINNED && id.kind != WEIR_CUDA) {
        return fail(WEIR_INVALID_ARGUMENT, "pinned memory needs a GPU");
    }
    return engine_open_device(engine, id);
}

/* On success, engine_leave is due. */
static weir_status enter_pool(weir_engine *engine, weir_device id, weir_memory_kind kind,
                              block_pool **out) {
    TRY(pool_open(engine, id, kind));
    TRY(engine_enter(engine));
    *out = device_pool(device_lookup(engine, id), kind == WEIR_MEMORY_PINNED);
    return WEIR_OK;
}

static weir_status export_stats(weir_engine *engine, weir_device id, weir_memory_kind kind,
                                weir_memory_stats *out) {
    block_pool *pool;
    TRY(enter_pool(engine, id, kind, &pool));
    weir_memory_stats stats = block_pool_stats(pool);
    engine_leave(engine);
    return struct_export(out, &stats, sizeof stats, "weir_memory_stats");
}

weir_status weir_engine_memory(weir_engine *engine, weir_device id, weir_memory_stats *out) {
    return engine && out ? export_stats(engine, id, WEIR_MEMORY_DEVICE, out) : fail_null_argument();
}

weir_status weir_engine_pinned_memory(weir_engine *engine, weir_device id, weir_memory_stats *out) {
    return engine && out ? export_stats(engine, id, WEIR_MEMORY_PINNED, out) : fail_null_argument();
}

weir_status weir_engine_set_memory_limit(weir_engine *engine, weir_device id, weir_memory_kind kind,
                                         size_t bytes) {
    if (!engine) return fail_null_argument();
    block_pool *pool;
    TRY(enter_pool(engine, id, kind, &pool));
    block_pool_set_limit(pool, bytes);
    engine_leave(engine);
    return WEIR_OK;
}

weir_status weir_engine_trim(weir_engine *engine) {
    if (!engine) return fail_null_argument();
    TRY(engine_enter(engine));
    block_pool_trim(engine->cpu->pool);
    pthread_mutex_lock(&engine->opening);
    for (int i = 0; i < engine->gpu_count; i++) {
        block_pool_trim(engine->gpus[i]->pool);
        block_pool_trim(engine->gpus[i]->pinned_pool);
    }
    pthread_mutex_unlock(&engine->opening);
    engine_leave(engine);
    return WEIR_OK;
}
