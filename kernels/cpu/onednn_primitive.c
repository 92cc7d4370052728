#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/util.h"
#include "engine/context.h"
#include "kernels/bfloat16/bfloat16.h"
#include "kernels/cpu/copy.h"
#include "kernels/cpu/onednn.h"
#include "kernels/cpu/onednn_weights.h"
#include "kernels/cpu/state.h"
#include "kernels/cpu/team.h"

typedef struct primitive_state {
    dnnl_primitive_t primitive;
    dnnl_stream_t stream;
    dnnl_memory_t memories[ONEDNN_ROLE_COUNT];
    float scale;
    /* For weights that each run packs into the workspace, or their gradient that it unpacks. */
    blocked_form *form;
    size_t form_offset;
    int form_team;
    /* oneDNN adds the residual from the destination, so one that is elsewhere is copied there. */
    bool copies_residual;
    copy_plan residual;
} primitive_state;

static const int argument_ids[ONEDNN_ROLE_COUNT] = {
    [ONEDNN_SOURCE] = DNNL_ARG_SRC,
    [ONEDNN_WEIGHTS] = DNNL_ARG_WEIGHTS,
    [ONEDNN_BIAS] = DNNL_ARG_BIAS,
    [ONEDNN_DESTINATION] = DNNL_ARG_DST,
    [ONEDNN_SCALE] = DNNL_ARG_ATTR_SCALES | DNNL_ARG_SRC,
    [ONEDNN_SCRATCHPAD] = DNNL_ARG_SCRATCHPAD,
};

static int argument_id(op_id op, onednn_role role) {
    if (op != OP_CONV_GRAD_INPUT && op != OP_CONV_GRAD_WEIGHT) return argument_ids[role];
    switch (role) {
    case ONEDNN_SOURCE: return DNNL_ARG_DIFF_DST;
    case ONEDNN_WEIGHTS: return op == OP_CONV_GRAD_INPUT ? DNNL_ARG_WEIGHTS : DNNL_ARG_DIFF_WEIGHTS;
    case ONEDNN_DESTINATION: return op == OP_CONV_GRAD_INPUT ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC;
    default: return argument_ids[role];
    }
}

static weir_status create_engine(weir_task_context *task, void **out) {
    (void)task;
    dnnl_engine_t engine;
    TRY(ONEDNN_CALL(dnnl_engine_create, &engine, dnnl_cpu, 0));
    *out = engine;
    return WEIR_OK;
}

static void destroy_engine(void *engine) {
    onednn.dnnl_engine_destroy(engine);
}

onednn_window onednn_window_of(window_geometry geometry) {
    onednn_window window = {0};
    for (int i = 0; i < geometry.rank; i++) {
        const window_axis *axis = &geometry.axes[i];
        window.size[i] = axis->size;
        window.strides[i] = axis->stride;
        window.gaps[i] = axis->dilation - 1;
        window.pads_begin[i] = axis->pad_begin;
        window.pads_end[i] = axis->pad_end + axis->overhang;
    }
    return window;
}

tensor_desc onednn_tensor(const tensor_desc *desc, layout layout) {
    tensor_desc tensor = *desc;
    desc_set_layout(&tensor, layout);
    return tensor;
}

tensor_desc onednn_filter(tensor_desc filter, int64_t groups) {
    if (groups > 1) {
        for (int axis = filter.rank++; axis > 0; axis--) filter.dims[axis] = filter.dims[axis - 1];
        filter.dims[0] = groups;
        filter.dims[1] /= groups;
    }
    return onednn_tensor(&filter, LAYOUT_ROW_MAJOR);
}

static weir_status describe_tensor(const tensor_desc *tensor, bool any_form,
                                   dnnl_memory_desc_t *out) {
    if (!desc_present(tensor)) return WEIR_OK;
    dnnl_dims_t dims = {0}, strides = {0};
    for (int axis = 0; axis < tensor->rank; axis++) {
        /* Its kernels count in 32 bits, and do not all apply the rest of a call to an empty sum. */
        if (tensor->dims[axis] == 0 || desc_count(tensor) > INT32_MAX / 4) {
            return decline("%s is empty or too large", desc_text(tensor).text);
        }
        dims[axis] = tensor->dims[axis];
        strides[axis] = tensor->strides[axis];
    }
    if (any_form) {
        return ONEDNN_CALL(dnnl_memory_desc_create_with_tag, out, tensor->rank, dims, dnnl_f32,
                           dnnl_format_tag_any);
    }
    return ONEDNN_CALL(dnnl_memory_desc_create_with_strides, out, tensor->rank, dims, dnnl_f32,
                       strides);
}

static weir_status append_activation(dnnl_post_ops_t steps, unary_attrs activation) {
    dnnl_alg_kind_t kind;
    float alpha = 0, beta = 0;
    switch (activation.kind) {
    case UNARY_IDENTITY: return WEIR_OK;
    case UNARY_RELU: kind = dnnl_eltwise_relu; break;
    case UNARY_LEAKY_RELU: kind = dnnl_eltwise_relu, alpha = activation.alpha; break;
    case UNARY_CLIP:
    case UNARY_HARD_SIGMOID:
        kind = activation.kind == UNARY_CLIP ? dnnl_eltwise_clip : dnnl_eltwise_hardsigmoid;
        alpha = activation.alpha, beta = activation.beta;
        break;
    case UNARY_SIGMOID: kind = dnnl_eltwise_logistic; break;
    case UNARY_HARD_SWISH: kind = dnnl_eltwise_hardswish, alpha = 1.0F / 6, beta = 0.5F; break;
    case UNARY_SILU: kind = dnnl_eltwise_swish, alpha = 1; break;
    case UNARY_GELU: kind = dnnl_eltwise_gelu_erf; break;
    case UNARY_GELU_TANH: kind = dnnl_eltwise_gelu_tanh; break;
    case UNARY_TANH: kind = dnnl_eltwise_tanh; break;
    default: return decline("oneDNN lacks the activation");
    }
    return ONEDNN_CALL(dnnl_post_ops_append_eltwise, steps, kind, alpha, beta);
}

static bool has_residual(const op_call *call) {
    return call->input_count > PRODUCT_RESIDUAL && desc_present(&call->inputs[PRODUCT_RESIDUAL]);
}

/* Everything that lives only while a primitive is made. */
typedef struct construction {
    onednn_parts parts;
    dnnl_post_ops_t steps;
    dnnl_primitive_desc_t chosen;
} construction;

static weir_status set_attributes(const op_call *call, const onednn_problem *problem,
                                  construction *c) {
    TRY(ONEDNN_CALL(dnnl_primitive_attr_create, &c->parts.attributes));
    dnnl_primitive_attr_t attributes = c->parts.attributes;
    TRY(ONEDNN_CALL(dnnl_primitive_attr_set_scratchpad_mode, attributes,
                    dnnl_scratchpad_mode_user));
    TRY(ONEDNN_CALL(dnnl_primitive_attr_set_fpmath_mode, attributes,
                    call_in_bfloat16(call) ? dnnl_fpmath_mode_bf16 : dnnl_fpmath_mode_strict));
    if (problem->scale != 1) {
        static const tensor_desc one_float = {WEIR_FLOAT32, 1, {1}, {1}};
        TRY(ONEDNN_CALL(dnnl_primitive_attr_set_scales_mask, attributes, DNNL_ARG_SRC, 0));
        TRY(describe_tensor(&one_float, false, &c->parts.tensors[ONEDNN_SCALE]));
    }
    TRY(ONEDNN_CALL(dnnl_post_ops_create, &c->steps));
    if (has_residual(call)) TRY(ONEDNN_CALL(dnnl_post_ops_append_sum, c->steps, 1, 0, dnnl_f32));
    TRY(append_activation(c->steps, problem->activation));
    return ONEDNN_CALL(dnnl_primitive_attr_set_post_ops, attributes, c->steps);
}

static weir_status choose(kernel_setup *setup, const onednn_problem *problem, construction *c) {
    static const local_key engine_key = {create_engine, destroy_engine};
    void *engine;
    TRY(task_device_local(setup->task, &engine_key, &engine));
    c->parts.engine = engine;
    dnnl_memory_desc_t *tensors = c->parts.tensors;
    TRY(describe_tensor(&problem->source, false, &tensors[ONEDNN_SOURCE]));
    TRY(describe_tensor(&problem->weights, problem->pack_weights, &tensors[ONEDNN_WEIGHTS]));
    TRY(describe_tensor(&problem->bias, false, &tensors[ONEDNN_BIAS]));
    TRY(describe_tensor(&problem->destination, false, &tensors[ONEDNN_DESTINATION]));
    TRY(set_attributes(setup->call, problem, c));
    TRY(problem->describe(setup->call, &c->parts, &c->chosen));

    const char *name;
    TRY(ONEDNN_CALL(dnnl_primitive_desc_query, c->chosen, dnnl_query_impl_info_str, 0,
                    (void *)&name));
    if (strstr(name, "ref")) return decline("oneDNN offers only %s", name);
    snprintf(setup->detail, sizeof setup->detail, "%s", name);
    return WEIR_OK;
}

static weir_status build(kernel_setup *setup, const onednn_problem *problem, construction *c,
                         primitive_state *state) {
    TRY(choose(setup, problem, c));
    TRY(ONEDNN_CALL(dnnl_primitive_create, &state->primitive, c->chosen));
    TRY(ONEDNN_CALL(dnnl_stream_create, &state->stream, c->parts.engine,
                    dnnl_stream_default_flags));

    const op_call *call = setup->call;
    const bool writes_weights = call->op == OP_CONV_GRAD_WEIGHT;
    const_dnnl_memory_desc_t descs[ONEDNN_ROLE_COUNT];
    for (int role = 0; role < ONEDNN_ROLE_COUNT; role++) descs[role] = c->parts.tensors[role];
    if (problem->pack_weights) {
        descs[ONEDNN_WEIGHTS] = onednn.dnnl_primitive_desc_query_md(
            c->chosen, writes_weights ? dnnl_query_diff_weights_md : dnnl_query_weights_md, 0);
    }
    descs[ONEDNN_SCRATCHPAD] =
        onednn.dnnl_primitive_desc_query_md(c->chosen, dnnl_query_scratchpad_md, 0);
    setup->workspace_bytes = onednn.dnnl_memory_desc_get_size(descs[ONEDNN_SCRATCHPAD]);
    if (!setup->workspace_bytes) descs[ONEDNN_SCRATCHPAD] = NULL;
    for (int role = 0; role < ONEDNN_ROLE_COUNT; role++) {
        if (!descs[role]) continue;
        TRY(ONEDNN_CALL(dnnl_memory_create, &state->memories[role], descs[role], c->parts.engine,
                        DNNL_MEMORY_NONE));
    }

    state->scale = problem->scale;
    state->copies_residual = has_residual(call) && call->in_place != PRODUCT_RESIDUAL;
    if (state->copies_residual) {
        copy_plan_init(&state->residual, setup, &call->inputs[PRODUCT_RESIDUAL], call->outputs);
    }
    if (!problem->pack_weights) return WEIR_OK;
    TRY(blocked_form_create(descs[ONEDNN_WEIGHTS], &state->form));
    if (!writes_weights && setup->weights->is_constant(setup->weights, PRODUCT_WEIGHT)) {
        TRY(blocked_form_request(state->form, setup->weights, PRODUCT_WEIGHT));
        free(state->form);
        state->form = NULL;
        return WEIR_OK;
    }
    state->form_team = team_size(setup, (double)desc_count(&problem->weights));
    state->form_offset =
        workspace_add(setup, onednn.dnnl_memory_desc_get_size(descs[ONEDNN_WEIGHTS]));
    return WEIR_OK;
}

static void end_construction(construction *c) {
    if (c->chosen) onednn.dnnl_primitive_desc_destroy(c->chosen);
    if (c->steps) onednn.dnnl_post_ops_destroy(c->steps);
    if (c->parts.attributes) onednn.dnnl_primitive_attr_destroy(c->parts.attributes);
    for (int role = 0; role < ONEDNN_ROLE_COUNT; role++) {
        if (c->parts.tensors[role]) onednn.dnnl_memory_desc_destroy(c->parts.tensors[role]);
    }
}

weir_status onednn_prepare(kernel_setup *setup, const onednn_problem *problem) {
    TRY(library_load(&onednn_library));
    if (problem->source.dtype != WEIR_FLOAT32) return decline("not float32");
    int previous;
    setup->needs_worker = true;
    TRY(team_enter(setup->task, setup->threads, &previous));
    construction construction = {0};
    primitive_state *state = calloc(1, sizeof *state);
    weir_status status = state ? build(setup, problem, &construction, state) : fail_no_memory();
    end_construction(&construction);
    team_leave(previous);
    if (status == WEIR_OK) {
        setup->state = state;
    } else if (state) {
        onednn_release(state);
    }
    return status;
}

weir_status onednn_run(const kernel_run *run) {
    primitive_state *state = run->state;
    const void *addresses[ONEDNN_ROLE_COUNT] = {
        [ONEDNN_SOURCE] = run->inputs[0],
        [ONEDNN_WEIGHTS] = state->memories[ONEDNN_WEIGHTS] ? run->inputs[PRODUCT_WEIGHT] : NULL,
        [ONEDNN_BIAS] = state->memories[ONEDNN_BIAS] ? run->inputs[PRODUCT_BIAS] : NULL,
        [ONEDNN_DESTINATION] = run->outputs[0],
        [ONEDNN_SCALE] = &state->scale,
        [ONEDNN_SCRATCHPAD] = run->workspace,
    };
    const bool writes_weights = run->call->op == OP_CONV_GRAD_WEIGHT;
    if (writes_weights) addresses[ONEDNN_DESTINATION] = run->inputs[1];
    if (state->form) {
        float *packed = workspace_at(run, state->form_offset);
        if (!writes_weights)
            TRY(blocked_form_pack(state->form, run, state->form_team, run->inputs[PRODUCT_WEIGHT],
                                  packed));
        addresses[ONEDNN_WEIGHTS] = packed;
    }
    if (state->copies_residual) {
        TRY(copy_plan_run(&state->residual, run, run->inputs[PRODUCT_RESIDUAL], run->outputs[0]));
    }

    dnnl_exec_arg_t arguments[ONEDNN_ROLE_COUNT];
    int count = 0;
    for (int role = 0; role < ONEDNN_ROLE_COUNT; role++) {
        dnnl_memory_t memory = state->memories[role];
        if (!memory) continue;
        TRY(ONEDNN_CALL(dnnl_memory_set_data_handle, memory, (void *)addresses[role]));
        arguments[count++] = (dnnl_exec_arg_t){argument_id(run->call->op, role), memory};
    }
    int previous;
    TRY(team_enter(run->task, run->threads, &previous));
    /* Under OpenMP the work is done when this returns. */
    weir_status status =
        ONEDNN_CALL(dnnl_primitive_execute, state->primitive, state->stream, count, arguments);
    team_leave(previous);
    if (status != WEIR_OK || !writes_weights) return status;
    return blocked_form_unpack(state->form, run, state->form_team, addresses[ONEDNN_WEIGHTS],
                               run->outputs[0]);
}

void onednn_release(void *opaque) {
    primitive_state *state = opaque;
    for (int role = 0; role < ONEDNN_ROLE_COUNT; role++) {
        if (state->memories[role]) onednn.dnnl_memory_destroy(state->memories[role]);
    }
    if (state->stream) onednn.dnnl_stream_destroy(state->stream);
    if (state->primitive) onednn.dnnl_primitive_destroy(state->primitive);
    free(state->form);
    free(state);
}
