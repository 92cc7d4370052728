/* Gives each stage of shutdown something to destroy, and notes the order. tests/mutation shows that
 * this fails if two dependent stages change places. */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "engine/context.h"
#include "engine/resource.h"
#include "tests/simgpu/simgpu.h"
#include "tests/support/engines.h"

/* One letter for each thing that has happened. */
static char events[16];
static atomic_int event_count;

/* The pause lets a later stage overtake this one, unless shutdown really waits. */
static void note(void *letter) {
    usleep(20000);
    events[event_count++] = *(const char *)letter;
}

static weir_status make_worker_state(weir_task_context *context, void **out) {
    (void)context;
    *out = "w";
    return WEIR_OK;
}

static weir_status make_device_state(weir_task_context *context, void **out) {
    block *held;
    weir_status status = task_allocate(context, true, 1, NULL, &held);
    *out = held;
    return status;
}

/* As a library's handle does, it uses its workspace to the last. */
static void destroy_device_state(void *held) {
    *(char *)block_address(held) = 'd';
    note(block_address(held));
    block_free(held, NULL);
}

static weir_status use_handles(weir_task_context *context, void *gate) {
    static const local_key own = {make_worker_state, note};
    static const local_key shared = {make_device_state, destroy_device_state};
    void *state;
    CHECK_OK(task_device_local(context, &shared, &state));
    CHECK_OK(task_worker_local(context, &own, &state));
    wait_at_gate(context, gate);
    note("t");
    return WEIR_OK;
}

static void *destroy(void *engine) {
    weir_engine_destroy(engine);
    return NULL;
}

static void await_refusal(weir_engine *engine) {
    while (weir_push(engine, TASK(.run = do_nothing)) == WEIR_OK) usleep(1000);
    note("r");
}

TEST(sim_stages, run_in_order) {
    const simgpu_controls *sim = test_require_simgpu(SIMGPU_CONTROLS);
    static const resource_type plans_type = {.destroy = note};
    const weir_shape empty = {WEIR_FLOAT32, 1, {0}};
    weir_engine *engine = ENGINE_WITH(.mode = WEIR_MODE_THREADED);
    resource *plans, *communicator;
    weir_tensor *freed, *leaked;
    gate gate;
    gate_init(&gate);
    CHECK_OK(resource_create_for_communicator(engine, &plans_type, "m", &communicator));
    CHECK_OK(resource_create(engine, THE_CPU, &plans_type, "p", &plans));
    CHECK_OK(weir_tensor_wrap(engine, &empty, NULL, note, "f", &freed));
    CHECK_OK(weir_tensor_wrap(engine, &empty, NULL, note, "l", &leaked));
    weir_var *var = weir_tensor_var(freed);
    CHECK_OK(
        weir_push(engine, TASK(.run = use_handles, .user = &gate, READS(var), .device = GPU(0))));
    gate_await_task(&gate);

    CHECK_OK(engine_enter(engine));
    pthread_t closer;
    CHECK_EQ(pthread_create(&closer, NULL, destroy, engine), 0);
    await_refusal(engine);
    gate_open(&gate);
    CHECK_OK(weir_var_wait(var));
    usleep(50000);
    note("c");
    weir_tensor_release(freed);
    engine_leave(engine);
    pthread_join(closer, NULL);

    /* Refusal, the task, a call under way, a pending free, a leaked loan, plans, a communicator, a
     * worker's handles and the device's. The driver objects if its context ends before a pool, an
     * event or a stream.
     */
    CHECK_CONTAINS(events, "rtcflpmwd");
    CHECK_EQ(sim->findings(), 0);
    resource_release(plans);
    resource_release(communicator);
    weir_tensor_release(leaked);
}
