#include "api/tensor/operator_cache.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/tensor/operand.h"
#include "engine/context.h"
#include "graph/formats/onnx.h"
#include "graph/passes/passes.h"

#define BUCKETS ((size_t)2 * CACHED_OPERATORS)
/* What a cached plan may hold in folded constants. Anything larger is computed in each call. */
#define FOLD_BUDGET_BYTES ((size_t)32 << 10)
#define SMALL_CALL_BYTES ((size_t)64 << 10)

typedef struct operator_cache {
    pthread_mutex_t lock;
    int count;
    list recent;  /* The most recently used is first. */
    list retired; /* Evicted and unused; they wait for a task on the device. */
    list buckets[BUCKETS];
} operator_cache;

static void destroy_operator(cached_operator *op) {
    for (operator_instance *each = op->idle, *next; each; each = next) {
        next = each->next;
        if (each->binding) binding_destroy(each->binding);
        weight_store_destroy(each->weights);
        free(each);
    }
    object_pool_free(&op->invocations);
    plan_destroy(op->plan);
    graph_destroy(op->graph);
    free(op);
}

static void destroy_operators(list *ops) {
    LIST_FOR_EACH (link, ops) destroy_operator(CONTAINER_OF(link, cached_operator, recency));
}

static void start_cache(void *state) {
    operator_cache *cache = state;
    pthread_mutex_init(&cache->lock, NULL);
    cache->count = 0;
    list_init(&cache->recent);
    list_init(&cache->retired);
    for (size_t i = 0; i < BUCKETS; i++) list_init(&cache->buckets[i]);
}

static void destroy_cache(void *state) {
    operator_cache *cache = state;
    destroy_operators(&cache->recent);
    destroy_operators(&cache->retired);
    pthread_mutex_destroy(&cache->lock);
}

static weir_status add_operand(graph *graph, const weir_operand *operand, size_t index,
                               plan_input *layouts, graph_value **out) {
    *out = NULL;
    if (!operand->tensor) {
        if (!operand->shape.dtype) return WEIR_OK;
        return graph_add_constant(graph, &operand->shape, operand->data, out);
    }
    plan_input *layout = &layouts[graph->input_count];
    *layout = (plan_input){tensor_describe(operand->tensor), tensor_alignment(operand->tensor)};
    char name[24];
    snprintf(name, sizeof name, "%zu", index);
    return graph_add_input(graph, name, &layout->desc, NULL, out);
}

static weir_status plan_call(cached_operator *op, weir_device device, const weir_call *call,
                             size_t output_count) {
    graph_value *values[WEIR_MAX_OPERANDS];
    plan_input layouts[WEIR_MAX_OPERANDS];
    TRY(graph_create(&op->graph));
    graph *graph = op->graph;
    graph->fold_budget = FOLD_BUDGET_BYTES;
    for (size_t i = 0; i < call->input_count; i++) {
        TRY(add_operand(graph, &call->inputs[i], i, layouts, &values[i]));
    }
    TRY(onnx_lower_call(graph, call, values, (int)output_count));
    TRY(graph_optimize(graph));
    bool on_gpu = device.kind != WEIR_CPU;
    TRY(plan_create_direct(graph, layouts, on_gpu, &op->plan));

    size_t bytes = 0;
    for (const plan_buffer *each = op->plan->buffers; each; each = each->next) {
        bytes += each->place.bytes;
    }
    op->small = bytes <= SMALL_CALL_BYTES;
    op->needs_check = on_gpu && plan_checks_data(op->plan);
    size_t operands = (size_t)graph->input_count + output_count;
    op->invocations.object_size = sizeof(invocation) + operands * sizeof(invocation_operand);
    return WEIR_OK;
}

/* These four are called with the lock. */

static cached_operator *find(operator_cache *cache, const signature *key) {
    LIST_FOR_EACH (link, &cache->buckets[key->hash % BUCKETS]) {
        cached_operator *op = CONTAINER_OF(link, cached_operator, bucket);
        if (op->hash != key->hash || op->key_size != key->size) continue;
        if (memcmp(op->key, key->bytes, key->size) == 0) return op;
    }
    return NULL;
}

static void unreference(cached_operator *op) {
    if (--op->references == 0) list_append(&op->cache->retired, &op->recency);
}

/* Returns whether another had to go. */
static bool insert(operator_cache *cache, cached_operator *op) {
    list_append(&cache->buckets[op->hash % BUCKETS], &op->bucket);
    list_insert_after(&cache->recent, &op->recency);
    if (++cache->count <= CACHED_OPERATORS) return false;
    cached_operator *oldest = CONTAINER_OF(cache->recent.previous, cached_operator, recency);
    list_remove(&oldest->recency);
    list_remove(&oldest->bucket);
    cache->count--;
    unreference(oldest);
    return true;
}

static invocation *use(cached_operator *op, bool evicted_another) {
    list_remove(&op->recency);
    list_insert_after(&op->cache->recent, &op->recency);
    invocation *taken = object_pool_take(&op->invocations);
    if (!taken) return NULL;
    *taken = (invocation){.op = op, .evicted_another = evicted_another};
    op->references++;
    return taken;
}

/* It plans without the lock, so that known calls go on meanwhile. */
static weir_status build_and_use(operator_cache *cache, weir_device device, const weir_call *call,
                                 size_t output_count, const signature *key, invocation **out) {
    cached_operator *built = malloc(sizeof *built + key->size);
    if (!built) return fail_no_memory();
    *built = (cached_operator){
        .cache = cache, .references = 1, .hash = key->hash, .key_size = key->size};
    memcpy(built->key, key->bytes, key->size);
    weir_status status = plan_call(built, device, call, output_count);
    if (status != WEIR_OK) {
        destroy_operator(built);
        return onnx_advise_caller(status);
    }
    pthread_mutex_lock(&cache->lock);
    cached_operator *rival = find(cache, key);
    *out = rival ? use(rival, false) : use(built, insert(cache, built));
    pthread_mutex_unlock(&cache->lock);
    if (rival) destroy_operator(built);
    return WEIR_OK;
}

weir_status invocation_begin(weir_engine *engine, weir_device device, const weir_call *call,
                             size_t output_count, const signature *key, invocation **out) {
    static const attachment_key attached = {sizeof(operator_cache), start_cache, destroy_cache};
    void *state;
    TRY(engine_attachment(engine, device, &attached, &state));
    operator_cache *cache = state;
    pthread_mutex_lock(&cache->lock);
    cached_operator *op = find(cache, key);
    *out = op ? use(op, false) : NULL;
    pthread_mutex_unlock(&cache->lock);
    if (!op) TRY(build_and_use(cache, device, call, output_count, key, out));
    return *out ? WEIR_OK : fail_no_memory();
}

void invocation_end(void *user, weir_status status) {
    (void)status;
    cached_operator *op = ((invocation *)user)->op;
    operator_cache *cache = op->cache;
    pthread_mutex_lock(&cache->lock);
    object_pool_give(&op->invocations, user);
    unreference(op);
    pthread_mutex_unlock(&cache->lock);
}

static operator_instance *take_idle(cached_operator *op, const void *stream, int threads) {
    list retired;
    list_init(&retired);
    pthread_mutex_lock(&op->cache->lock);
    LIST_FOR_EACH (link, &op->cache->retired) {
        list_remove(link);
        list_append(&retired, link);
    }
    operator_instance **at = &op->idle;
    while (*at && ((*at)->stream != stream || (*at)->threads != threads)) at = &(*at)->next;
    operator_instance *found = *at;
    if (found) *at = found->next;
    pthread_mutex_unlock(&op->cache->lock);
    destroy_operators(&retired);
    return found;
}

weir_status instance_take(cached_operator *op, weir_task_context *task, operator_instance **out) {
    void *stream = weir_task_stream(task);
    int threads = stream || op->small ? 1 : task_claim_threads(task);
    operator_instance *instance = take_idle(op, stream, threads);
    if (!instance) {
        instance = malloc(sizeof *instance);
        if (!instance) return fail_no_memory();
        *instance = (operator_instance){.stream = stream, .threads = threads};
    }
    weir_status status = WEIR_OK;
    if (!instance->weights) status = weight_store_create_private(op->graph, &instance->weights);
    if (status == WEIR_OK && !instance->binding) {
        status =
            binding_create(op->plan, instance->weights, task, threads, NULL, &instance->binding);
    }
    /* Even after a failure it is kept, since its weights may be on their way to the GPU. */
    if (status != WEIR_OK) instance_return(op, instance);
    *out = instance;
    return status;
}

void instance_return(cached_operator *op, operator_instance *instance) {
    pthread_mutex_lock(&op->cache->lock);
    instance->next = op->idle;
    op->idle = instance;
    pthread_mutex_unlock(&op->cache->lock);
}
