/* Binding a plan ahead of its first run, and describing it. */
#include <stdlib.h>
#include <string.h>

#include "api/model/ports.h"
#include "api/model/run.h"
#include "graph/control.h"

typedef struct plan_report {
    weir_plan_info info;
    region memory;
    weir_shape *output_shapes;
    model_run *run;
    atomic_int owners; /* The caller, and the task, which outlives a wait that is refused. */
} plan_report;

static weir_status bind_and_describe(weir_task_context *task, void *user) {
    plan_report *report = user;
    const model_run *run = report->run;
    const binding *binding;
    TRY(plan_cache_bind(run->model, run->plan, run->slot, task, &binding));
    pthread_mutex_lock(&run->model->lock);
    report->info.plans_built = run->model->plans_built;
    pthread_mutex_unlock(&run->model->lock);
    if (run->stage->is_final) {
        memcpy(report->output_shapes, run->plan->plan->output_shapes,
               run->model->info.output_count * sizeof(weir_shape));
    }
    return binding_describe(binding, &report->memory, &report->info);
}

static void end_task(void *user, weir_status status) {
    plan_report *report = user;
    run_end(report->run, status);
    weir_plan_info_free(&report->info);
}

static weir_status push_task(plan_report *report, const weir_shape *shapes, weir_var *done) {
    model_run *run = report->run;
    const weir_model *model = run->model;
    const stage *stage = run->stage;
    for (int i = 0; i < stage->input_count; i++) run->shapes[i] = shapes[stage->inputs[i].cell];
    for (int i = 0; model_is_staged(model) && i < stage->output_count; i++) {
        run->resident[stage->input_count + i] = !stage->outputs[i].is_for_host;
    }
    TRY(run_plan(run));
    weir_task task = {
        .run = bind_and_describe,
        .user = report,
        .writes = (weir_var *[]){run->vars[RUN_TURN], done},
        .write_count = 2,
        .name = "preparing the model",
        .device = model->options.device,
        .cleanup = end_task,
    };
    return engine_push_all(model->engine, &task, 1);
}

static bool needs_only_shapes(const stage *stage) {
    if (stage->first && node_is_control(stage->first)) return false;
    for (int i = 0; i < stage->input_count; i++) {
        if (stage->inputs[i].value->fetched) return false;
    }
    return true;
}

static weir_status prepare(weir_model *model, plan_report *report, const weir_shape *shapes) {
    const weir_model_info *info = &model->info;
    TRY(ports_check(info, shapes));
    report->info.output_shapes = report->output_shapes =
        REGION_NEW(&report->memory, weir_shape, info->output_count);
    if (!report->output_shapes) return fail_no_memory();
    for (size_t i = 0; i < info->output_count; i++)
        report->output_shapes[i] = info->outputs[i].shape;
    const stage *first = model->graph->program->stages;
    if (!needs_only_shapes(first)) return WEIR_OK;

    TRY(run_begin(model, first, &report->run));
    report->owners++;
    weir_var *done;
    weir_status status = weir_var_create(model->engine, &done);
    if (status == WEIR_OK) status = push_task(report, shapes, done);
    if (status == WEIR_OK) {
        status = weir_var_wait(done);
    } else {
        report->owners--;
        run_end(report->run, status);
    }
    weir_var_release(done);
    return status;
}

weir_status weir_model_prepare(weir_model *model, const weir_shape *shapes, size_t count,
                               weir_plan_info **out) {
    if (out) *out = NULL;
    if (!model || (count && !shapes)) return fail_null_argument();
    if (count != model->info.input_count) {
        return fail(WEIR_INVALID_ARGUMENT, "the model has %zu inputs, but %zu shapes were given",
                    model->info.input_count, count);
    }
    TRY(engine_enter(model->engine));
    plan_report *report = calloc(1, sizeof *report);
    if (report) atomic_init(&report->owners, 1);
    weir_status status = report ? prepare(model, report, shapes) : fail_no_memory();
    engine_leave(model->engine);

    if (status == WEIR_OK && out) {
        *out = &report->info;
    } else {
        weir_plan_info_free((weir_plan_info *)report);
    }
    return status;
}

void weir_plan_info_free(weir_plan_info *info) {
    if (!info) return;
    plan_report *report = (plan_report *)info;
    if (atomic_fetch_sub(&report->owners, 1) > 1) return;
    region_free(&report->memory);
    free(report);
}
