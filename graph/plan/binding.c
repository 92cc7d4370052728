#include "graph/plan/binding.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>

#include "engine/base/util.h"
#include "engine/exit.h"
#include "engine/trace/steps.h"
#include "graph/value.h"
#include "kernels/custom/node.h"
#include "memory/block_pool.h"
#include "memory/list.h"

#define DESCRIPTION_CAPACITY 128

typedef struct bound_step {
    const plan_step *step;
    const kernel *kernel; /* NULL until it is prepared. */
    void *state;
    const char *detail;
    /* Weights' addresses are set once; the others before each run. */
    const void **inputs;
    void **outputs;
} bound_step;

struct binding {
    region memory;
    const plan *plan;
    int threads;
    size_t workspace_bytes;
    bound_step steps[];
};

typedef struct step_weights {
    weight_source source;
    weight_store *store;
    weir_task_context *task;
    bound_step *bound;
} step_weights;

static bool is_constant(weight_source *source, int index) {
    const plan_step *step = CONTAINER_OF(source, step_weights, source)->bound->step;
    const plan_buffer *buffer = index < step->call.input_count ? step->inputs[index].buffer : NULL;
    return buffer && buffer->kind == BUFFER_WEIGHT && step->inputs[index].offset == 0 &&
           desc_same_layout(&step->call.inputs[index], &buffer->weight->desc);
}

static weir_status pack(weight_source *source, int index, const weight_form *form) {
    const step_weights *weights = CONTAINER_OF(source, step_weights, source);
    bound_step *bound = weights->bound;
    return weight_store_get(weights->store, weights->task,
                            bound->step->inputs[index].buffer->weight, form, &bound->inputs[index]);
}

static size_t alignment_of(const plan *plan, const plan_operand *operand) {
    size_t base = BLOCK_ALIGNMENT;
    if (!plan->staged && operand->buffer->kind == BUFFER_INPUT) base = operand->buffer->alignment;
    if (!plan->staged && operand->buffer->kind == BUFFER_LITERAL) base = alignof(max_align_t);
    size_t bits = base | operand->offset;
    return bits & -bits;
}

/* These only name where it runs: a custom step is a task of its own. */
static const kernel *custom_kernel(const plan *plan, const custom_node *node) {
    static const kernel host = {.name = "custom host code"}, gpu = {.name = "custom GPU code"};
    return custom_runs_on_host(node, plan->staged ? WEIR_CUDA : WEIR_CPU) ? &host : &gpu;
}

static weir_status bind_step(binding *binding, step_weights *weights) {
    bound_step *bound = weights->bound;
    const plan_step *step = bound->step;
    const op_call *call = &step->call;
    size_t room = (size_t)MAX(call->input_count, op_get(call->op)->max_inputs);
    size_t *alignments = REGION_NEW(&binding->memory, size_t, room);
    bound->inputs = REGION_NEW(&binding->memory, const void *, room);
    bound->outputs = REGION_NEW(&binding->memory, void *, (size_t)call->output_count);
    if (!alignments || !bound->inputs || !bound->outputs) return fail_no_memory();
    for (int i = 0; i < (int)room; i++) {
        alignments[i] = i < call->input_count && step->inputs[i].buffer
                            ? alignment_of(binding->plan, &step->inputs[i])
                            : BLOCK_ALIGNMENT;
    }

    kernel_setup setup = {.task = weights->task,
                          .call = call,
                          .threads = binding->threads,
                          .alignments = alignments,
                          .weights = &weights->source,
                          .wants_reference = binding->plan->uses_references};
    const kernel *chosen;
    if (step->custom) {
        chosen = custom_kernel(binding->plan, call->attrs->custom);
    } else {
        TRY(kernel_choose(&setup, &chosen));
    }
    bound->kernel = chosen;
    bound->state = setup.state;
    binding->workspace_bytes = MAX(binding->workspace_bytes, setup.workspace_bytes);
    bound->detail = region_string(&binding->memory, setup.detail, strlen(setup.detail));
    if (!bound->detail) return fail_no_memory();

    for (int i = 0; i < call->input_count; i++) {
        const plan_operand *input = &step->inputs[i];
        if (!input->buffer || input->buffer->kind != BUFFER_WEIGHT || bound->inputs[i]) continue;
        const void *plain;
        TRY(weight_store_get(weights->store, weights->task, input->buffer->weight, NULL, &plain));
        bound->inputs[i] = (const char *)plain + input->offset;
    }
    return WEIR_OK;
}

weir_status fail_at_step(weir_status status, const plan_step *step) {
    return fail_within(status, "node \"%s\" (%s)", step->name,
                       op_name(step->call.op, step->call.attrs));
}

weir_status binding_create(const plan *plan, weight_store *store, weir_task_context *task,
                           int threads, binding **out) {
    binding *created =
        calloc(1, sizeof *created + (size_t)plan->step_count * sizeof *created->steps);
    if (!created) return fail_no_memory();
    created->plan = plan;
    created->threads = threads;

    step_weights weights = {{is_constant, pack}, store, task, created->steps};
    for (const plan_step *step = plan->steps; step; step = step->next, weights.bound++) {
        weights.bound->step = step;
        weir_status status = bind_step(created, &weights);
        if (status == WEIR_OK) continue;
        binding_destroy(created);
        return fail_at_step(status, step);
    }
    exit_rearm(); /* The vendors make static objects as they first prepare each kind of kernel. */
    *out = created;
    return WEIR_OK;
}

void binding_destroy(binding *binding) {
    for (int i = 0; i < binding->plan->step_count; i++) {
        const bound_step *bound = &binding->steps[i];
        if (bound->kernel && bound->kernel->release) bound->kernel->release(bound->state);
    }
    region_free(&binding->memory);
    free(binding);
}

static void *address_of(const run_memory *memory, const plan_operand *operand) {
    const plan_buffer *buffer = operand->buffer;
    char *base;
    if (buffer->is_staged || buffer->kind == BUFFER_TEMPORARY) {
        base = memory->arena ? memory->arena + buffer->place.offset : NULL;
    } else if (buffer->kind == BUFFER_LITERAL) {
        base = (char *)buffer->literal;
    } else {
        base = (buffer->kind == BUFFER_INPUT ? memory->inputs : memory->outputs)[buffer->port];
    }
    return base ? base + (ptrdiff_t)operand->offset : NULL;
}

void *binding_address(const binding *binding, const run_memory *memory, int step, int operand) {
    const bound_step *bound = &binding->steps[step];
    const plan_operand *at = &bound->step->inputs[operand];
    if (!at->buffer) return NULL;
    if (at->buffer->kind == BUFFER_WEIGHT) return (void *)bound->inputs[operand];
    return address_of(memory, at);
}

weir_status binding_run(const binding *binding, weir_task_context *task, const run_memory *memory) {
    return binding_run_steps(binding, task, memory, 0, binding->plan->step_count);
}

weir_status binding_run_steps(const binding *binding, weir_task_context *task,
                              const run_memory *memory, int first, int end) {
    const plan *plan = binding->plan;
    kernel_run run = {
        .task = task, .threads = binding->threads, .status_word = memory->status_word};
    if (plan->staged) run.status_word = (int32_t *)(void *)(memory->arena + plan->status_offset);
    if (binding->workspace_bytes && first < end) {
        TRY(weir_task_scratch(task, binding->workspace_bytes, &run.workspace));
    }
    for (const bound_step *bound = binding->steps + first; bound < binding->steps + end; bound++) {
        const plan_step *step = bound->step;
        if (weir_task_cancelled(task)) return fail_at_step(fail(WEIR_CANCELLED, "cancelled"), step);
        for (int i = 0; i < step->call.input_count; i++) {
            const plan_operand *input = &step->inputs[i];
            if (!input->buffer || input->buffer->kind == BUFFER_WEIGHT) continue;
            bound->inputs[i] = address_of(memory, input);
        }
        for (int i = 0; i < step->call.output_count; i++) {
            bound->outputs[i] = address_of(memory, &step->outputs[i]);
        }
        run.call = &step->call;
        run.state = bound->state;
        run.inputs = bound->inputs;
        run.outputs = bound->outputs;
        trace_step_begin(task, step->name, op_get(step->call.op)->name, bound->kernel->name);
        weir_status status = bound->kernel->run(&run);
        trace_step_end(task);
        if (status != WEIR_OK) return fail_at_step(status, step);
    }
    return WEIR_OK;
}

weir_status status_word_report(const void *word) {
    int32_t fault;
    memcpy(&fault, word, sizeof fault);
    if (fault == KERNEL_FAULT_NONE) return WEIR_OK;
    return fail(WEIR_INVALID_ARGUMENT, "an index is out of range for the tensor that it picks "
                                       "from; run on the device \"cpu\" to learn which");
}

static const weir_plan_step *describe_step(const bound_step *bound, region *memory) {
    weir_plan_step *described = REGION_NEW(memory, weir_plan_step, 1);
    char *op = region_alloc(memory, DESCRIPTION_CAPACITY, 1);
    char *kernel = region_alloc(memory, DESCRIPTION_CAPACITY, 1);
    const char *node = region_string(memory, bound->step->name, strlen(bound->step->name));
    if (!described || !op || !kernel || !node) return NULL;
    op_describe(&bound->step->call, op, DESCRIPTION_CAPACITY);
    snprintf(kernel, DESCRIPTION_CAPACITY, "%s%s%s", bound->kernel->name,
             *bound->detail ? ": " : "", bound->detail);
    *described = (weir_plan_step){node, op, kernel, desc_to_shape(&bound->step->call.outputs[0])};
    return described;
}

weir_status binding_describe(const binding *binding, region *memory, weir_plan_info *out) {
    size_t count = (size_t)binding->plan->step_count;
    const weir_plan_step **steps = REGION_NEW(memory, const weir_plan_step *, count);
    if (!steps) return fail_no_memory();
    for (size_t i = 0; i < count; i++) {
        steps[i] = describe_step(&binding->steps[i], memory);
        if (!steps[i]) return fail_no_memory();
    }
    out->step_count = count;
    out->steps = steps;
    out->arena_bytes = binding->plan->arena_bytes;
    out->workspace_bytes = binding->workspace_bytes;
    return WEIR_OK;
}
