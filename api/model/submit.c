/* A run as tasks: one on the CPU, and five for a GPU, so that one run's copies overlap another's
 * compute. Custom steps split the task that computes; see segments.c. */
#include "api/model/ports.h"
#include "api/model/run.h"
#include "api/model/segments.h"
#include "api/tensor/operand.h"
#include "graph/plan/staging.h"

#define TASK_NAME "running the model"
#define THE_HOST ((weir_device){WEIR_CPU, 0})

static weir_status compute(weir_task_context *task, void *user) {
    const model_run *run = user;
    run_memory memory;
    TRY(run_find_memory(run, &memory));
    const binding *binding;
    TRY(plan_cache_bind(run->model, run->plan, run->slot, task, &binding));
    return binding_run(binding, task, &memory);
}

static weir_status stage(weir_task_context *task, void *user) {
    (void)task;
    const model_run *run = user;
    TRY(run_find_inputs(run));
    staging_fill(run->plan->plan, var_data(run->vars[RUN_STAGING]), run->input_data);
    return WEIR_OK;
}

static weir_status upload(weir_task_context *task, void *user) {
    const model_run *run = user;
    return task_queue_upload(task, var_data(run->vars[RUN_ARENA]), var_data(run->vars[RUN_STAGING]),
                             staging_upload_bytes(run->plan->plan));
}

static weir_status download(weir_task_context *task, void *user) {
    const model_run *run = user;
    const plan *plan = run->plan->plan;
    char *staging = var_data(run->vars[RUN_STAGING]), *arena = var_data(run->vars[RUN_ARENA]);
    return task_queue_download(task, staging + plan->status_offset, arena + plan->status_offset,
                               plan->staging_bytes - plan->status_offset);
}

static weir_status unstage(weir_task_context *task, void *user) {
    (void)task;
    const model_run *run = user;
    return staging_empty(run->plan->plan, var_data(run->vars[RUN_STAGING]), run_find_outputs(run));
}

/* A task that writes the run's variables from `first` to `last`. */
static weir_task task_of(model_run *run, weir_status (*body)(weir_task_context *, void *),
                         weir_device device, int first, int last) {
    return (weir_task){
        .run = body,
        .user = run,
        .writes = &run->vars[first],
        .write_count = (size_t)(last - first + 1),
        .name = TASK_NAME,
        .device = device,
        .lane = body == compute ? WEIR_LANE_COMPUTE : WEIR_LANE_COPY,
    };
}

/* The first task also reads the inputs. The last also writes the outputs, and ends the run. */
static weir_status push_chain(model_run *run, weir_task *tasks, size_t count) {
    const weir_model_info *info = &run->model->info;
    tasks[0].reads = run->reads;
    tasks[0].read_count = info->input_count;
    weir_task *last = &tasks[count - 1];
    for (size_t i = 0; i < last->write_count; i++) {
        run->writes[info->output_count + i] = last->writes[i];
    }
    last->writes = run->writes;
    last->write_count += info->output_count;
    last->cleanup = run_end;
    if (run->plan->customs) return push_in_segments(run, tasks, count);
    return engine_push_all(run->model->engine, tasks, count);
}

static weir_status push_tasks(model_run *run) {
    weir_device host = THE_HOST, device = run->model->options.device;
    if (!model_is_staged(run->model)) {
        weir_task whole =
            task_of(run, compute, host, RUN_ARENA, run->plan->customs ? RUN_PROGRESS : RUN_TURN);
        return push_chain(run, &whole, 1);
    }
    weir_task tasks[] = {
        task_of(run, stage, host, RUN_TURN, RUN_STAGING),
        task_of(run, upload, device, RUN_ARENA, RUN_STAGING),
        task_of(run, compute, device, RUN_ARENA, RUN_PROGRESS),
        task_of(run, download, device, RUN_ARENA, RUN_STAGING),
        task_of(run, unstage, host, RUN_TURN, RUN_STAGING),
    };
    return push_chain(run, tasks, COUNT_OF(tasks));
}

/* A plan reads its inputs from the start of row-major host memory, so others are copied there. */
static weir_status take_input(weir_tensor *input, weir_tensor **copy, weir_var **out) {
    *copy = NULL;
    tensor_desc desc = tensor_describe(input);
    if (input->device.kind == WEIR_CPU && !input->offset &&
        desc_has_layout(&desc, LAYOUT_ROW_MAJOR)) {
        *out = input->var;
        return WEIR_OK;
    }
    TRY(tensor_create_pending(input->engine, THE_HOST, false, &input->shape, copy));
    *out = (*copy)->var;
    return weir_tensor_copy(*copy, input);
}

static weir_status start(model_run *run, const weir_input *inputs, size_t input_count,
                         weir_tensor **outputs) {
    const weir_model *model = run->model;
    TRY(ports_match(&model->info, model->engine, inputs, input_count, run->inputs, run->shapes));
    TRY(run_plan(run));
    TRY(run_reserve_memory(run));
    for (size_t i = 0; i < model->info.output_count; i++) {
        TRY(tensor_create_pending(model->engine, THE_HOST, false,
                                  &run->plan->plan->output_shapes[i], &outputs[i]));
        run->writes[i] = weir_tensor_var(outputs[i]);
    }
    for (size_t i = 0; i < model->info.input_count; i++) {
        weir_tensor *given = run->inputs[i];
        run->inputs_taken++;
        TRY(take_input(given, &run->inputs[i], &run->reads[i]));
    }
    return push_tasks(run);
}

static void release_outputs(weir_tensor **outputs, size_t count) {
    for (size_t i = 0; i < count; i++) {
        weir_tensor_release(outputs[i]);
        outputs[i] = NULL;
    }
}

static void clear_outputs(weir_tensor **outputs, size_t count) {
    for (size_t i = 0; outputs && i < count; i++) outputs[i] = NULL;
}

weir_status weir_model_submit(weir_model *model, const weir_input *inputs, size_t input_count,
                              weir_tensor **outputs, size_t output_count) {
    clear_outputs(outputs, output_count);
    if (!model || (input_count && !inputs) || !outputs) return fail_null_argument();
    if (output_count != model->info.output_count) {
        return fail(WEIR_INVALID_ARGUMENT, "the model has %zu outputs, but output_count is %zu",
                    model->info.output_count, output_count);
    }
    TRY(engine_enter(model->engine));
    model_run *run = NULL;
    weir_status status = run_begin(model, &run);
    if (status == WEIR_OK) status = start(run, inputs, input_count, outputs);
    if (status != WEIR_OK && run) {
        release_outputs(outputs, output_count);
        run_end(run, status);
    }
    engine_leave(model->engine);
    return status;
}

weir_status weir_model_submit_with(weir_model *model, const weir_input *inputs, size_t input_count,
                                   const weir_run_options *options, weir_tensor **outputs,
                                   size_t output_count) {
    if (model && model_is_staged(model) && options && options->keep_count) {
        clear_outputs(outputs, output_count);
        return fail(WEIR_UNSUPPORTED, "outputs cannot stay on a GPU");
    }
    return weir_model_submit(model, inputs, input_count, outputs, output_count);
}

weir_status weir_model_run(weir_model *model, const weir_input *inputs, size_t input_count,
                           weir_tensor **outputs, size_t output_count) {
    clear_outputs(outputs, output_count);
    if (!model) return fail_null_argument();
    TRY(weir_model_submit(model, inputs, input_count, outputs, output_count));
    /* One task writes them all, so the first tells for the rest. */
    weir_status status = output_count ? weir_var_wait(weir_tensor_var(outputs[0])) : WEIR_OK;
    if (status != WEIR_OK) release_outputs(outputs, output_count);
    return status;
}
