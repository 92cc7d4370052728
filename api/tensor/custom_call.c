/* A call of a custom operator on tensors, as one task. An operand that is not row-major, or not
 * where the code runs, is copied there before the task, and back after it if it is written. */
#include <stdlib.h>

#include "api/tensor/custom.h"
#include "api/tensor/custom_instance.h"
#include "api/tensor/operand.h"
#include "graph/formats/onnx.h"
#include "kernels/custom/registry.h"

typedef struct queued_call {
    weir_custom_instance *instance;
    custom_pass pass;
    atomic_int owners; /* The pusher, and the task. */
    int count;
    /* These have an entry for each operand of the pass, and `vars` one more. */
    weir_tensor **given; /* The caller's, or NULL. Only for the pusher. */
    weir_tensor **held;  /* Handles of its own to what the code gets. */
    weir_var **vars;
    weir_custom_operand operands[];
} queued_call;

static weir_status call_begin(weir_custom_instance *instance, custom_pass pass, queued_call **out) {
    size_t count = (size_t)custom_pass_operand_count(instance->node, pass);
    queued_call *call =
        calloc(1, sizeof *call + count * sizeof *call->operands + (3 * count + 1) * sizeof(void *));
    if (!call) return fail_no_memory();
    *call = (queued_call){instance, pass, 1, .count = (int)count};
    call->given = (weir_tensor **)(call->operands + count);
    call->held = call->given + count;
    call->vars = (weir_var **)(call->held + count);
    instance->users++;
    *out = call;
    return WEIR_OK;
}

static void call_end(void *user, weir_status status) {
    (void)status;
    queued_call *call = user;
    if (!call || atomic_fetch_sub(&call->owners, 1) > 1) return;
    for (int i = 0; i < call->count; i++) weir_tensor_release(call->held[i]);
    weir_custom_instance_release(call->instance);
    free(call);
}

static weir_status run_call(weir_task_context *task, void *user) {
    queued_call *call = user;
    for (int i = 0; i < call->count; i++) {
        const weir_tensor *tensor = call->held[i];
        if (!tensor) continue;
        call->operands[i].shape = tensor->shape;
        TRY(storage_address(tensor->var, tensor_byte_offset(tensor), &call->operands[i].data));
    }
    return custom_instance_run(&call->instance->core, task, call->pass, call->operands);
}

static weir_device device_of_code(const weir_custom_instance *instance) {
    return instance->core.on_host ? (weir_device){WEIR_CPU, 0} : instance->device;
}

static bool writes(const queued_call *call, int index) {
    return custom_pass_writes(call->instance->node, call->pass, index);
}

/* Gives operand `index` a caller's tensor, which is known in messages as `name`. */
static weir_status give(queued_call *call, int index, weir_tensor *tensor, const char *name) {
    TRY(custom_instance_admit(call->instance, tensor, name));
    tensor_desc given = tensor_describe(tensor);
    tensor_desc needed = desc_from_shape(custom_pass_shape(&call->instance->core, index));
    if (given.dtype != needed.dtype || !desc_same_dims(&given, &needed)) {
        return fail(WEIR_INVALID_ARGUMENT, "the tensor for \"%s\" is %s, but the instance has %s",
                    name, desc_text(&given).text, needed.dtype ? desc_text(&needed).text : "none");
    }
    if (writes(call, index)) TRY(tensor_check_writable(tensor, name));
    call->given[index] = tensor;
    return WEIR_OK;
}

static weir_status give_inputs(queued_call *call, weir_tensor *const *inputs, size_t count) {
    const weir_custom_instance *instance = call->instance;
    const custom_node *node = instance->node;
    TRY(custom_check_operand_count(node, count));
    for (int i = 0; i < node->counts.inputs + node->counts.states; i++) {
        weir_tensor *tensor = (size_t)i < count && inputs[i] ? inputs[i] : instance->defaults[i];
        if (tensor) {
            TRY(give(call, i, tensor, custom_operand_name(node, i)));
        } else if (instance->shapes.inputs[i].dtype) {
            return fail(WEIR_INVALID_ARGUMENT, "\"%s\" is missing", custom_operand_name(node, i));
        }
    }
    return WEIR_OK;
}

static weir_status hold(queued_call *call, int index, bool is_new) {
    weir_tensor *given = call->given[index];
    weir_device device = device_of_code(call->instance);
    tensor_desc desc = tensor_describe(given);
    if (given->device.kind == device.kind && desc_has_layout(&desc, LAYOUT_ROW_MAJOR)) {
        return weir_tensor_view(given, desc.rank, desc.dims, NULL, 0, &call->held[index]);
    }
    TRY(tensor_create_pending(given->engine, device, false, &given->shape, &call->held[index]));
    return is_new ? WEIR_OK : weir_tensor_copy(call->held[index], given);
}

static weir_status push(queued_call *call) {
    const weir_custom_instance *instance = call->instance;
    weir_task task = {.run = run_call,
                      .user = call,
                      .reads = call->vars,
                      .name = instance->node->given.op,
                      .device = device_of_code(instance),
                      .lane = instance->core.on_host ? WEIR_LANE_BLOCKING : WEIR_LANE_COMPUTE,
                      .priority = instance->priority,
                      .cleanup = call_end};
    weir_var **end = call->vars;
    for (int i = 0; i < call->count; i++) {
        if (call->held[i] && !writes(call, i)) *end++ = call->held[i]->var;
    }
    task.read_count = (size_t)(end - task.reads);
    task.writes = end;
    for (int i = 0; i < call->count; i++) {
        if (call->held[i] && writes(call, i)) *end++ = call->held[i]->var;
    }
    if (instance->core.turn) *end++ = instance->core.turn;
    task.write_count = (size_t)(end - task.writes);
    call->owners++;
    weir_status status = engine_push_all(instance->engine, &task, 1);
    if (status != WEIR_OK) call->owners--;
    return status;
}

/* The pass's last `count` operands are its results, which go to `results`. */
static weir_status queue(queued_call *call, weir_tensor **results, int count) {
    const weir_custom_instance *instance = call->instance;
    int first_result = call->count - count;
    weir_status status = WEIR_OK;
    for (int i = first_result; status == WEIR_OK && i < call->count; i++) {
        const weir_shape *shape = custom_pass_shape(&instance->core, i);
        if (!shape->dtype) continue;
        status = tensor_create_pending(instance->engine, instance->device, false, shape,
                                       &call->given[i]);
    }
    for (int i = 0; status == WEIR_OK && i < call->count; i++) {
        if (call->given[i]) status = hold(call, i, i >= first_result);
    }
    if (status == WEIR_OK) status = push(call);
    for (int i = 0; status == WEIR_OK && i < call->count; i++) {
        if (!call->given[i] || !writes(call, i) || call->held[i]->var == call->given[i]->var)
            continue;
        status = weir_tensor_copy(call->given[i], call->held[i]);
    }
    for (int i = 0; results && i < count; i++) {
        if (status != WEIR_OK) weir_tensor_release(call->given[first_result + i]);
        results[i] = status == WEIR_OK ? call->given[first_result + i] : NULL;
    }
    return status;
}

static weir_status forward(weir_custom_instance *instance, custom_pass pass,
                           weir_tensor *const *inputs, size_t input_count, weir_tensor **outputs,
                           size_t output_count) {
    TRY(custom_check_output_count(instance->node, output_count));
    queued_call *call;
    TRY(call_begin(instance, pass, &call));
    weir_status status = give_inputs(call, inputs, input_count);
    if (status == WEIR_OK) status = queue(call, outputs, (int)output_count);
    call_end(call, status);
    return status;
}

static weir_status leave(const weir_custom_instance *instance, weir_status status) {
    if (status != WEIR_OK) error_prefix("%.100s", instance->node->given.op);
    engine_leave(instance->engine);
    return status;
}

/* Results are filled last, since the caller's array may be where its inputs came from. */
static weir_status clear_unless_ok(weir_status status, weir_tensor **results, size_t count) {
    for (size_t i = 0; status != WEIR_OK && results && i < count; i++) results[i] = NULL;
    return status;
}

weir_status weir_custom_forward(weir_custom_instance *instance, int training,
                                weir_tensor *const *inputs, size_t input_count,
                                weir_tensor **outputs, size_t output_count) {
    bool complete = instance && (inputs || !input_count) && outputs;
    weir_status status = complete ? engine_enter(instance->engine) : fail_null_argument();
    if (status == WEIR_OK) {
        status = leave(instance, forward(instance, training ? CUSTOM_TRAINING : CUSTOM_INFERENCE,
                                         inputs, input_count, outputs, output_count));
    }
    return clear_unless_ok(status, outputs, output_count);
}

/* Gives the operands from `first` on a tensor for each output, where there is one. */
static weir_status give_for_outputs(queued_call *call, int first, weir_tensor *const *tensors) {
    const custom_node *node = call->instance->node;
    for (int i = 0; i < node->counts.outputs; i++) {
        if (tensors[i]) TRY(give(call, first + i, tensors[i], node->given.names.outputs[i]));
    }
    return WEIR_OK;
}

static weir_status backward(weir_custom_instance *instance, weir_tensor *const *inputs,
                            size_t input_count, weir_tensor *const *outputs,
                            weir_tensor *const *gradients, size_t output_count,
                            weir_tensor **results) {
    const custom_node *node = instance->node;
    if (!(instance->core.on_host ? node->op->backward : node->op->backward_cuda)) {
        return fail(WEIR_UNSUPPORTED, "the operator has no %s",
                    instance->core.on_host ? "backward" : "backward_cuda");
    }
    TRY(custom_check_output_count(node, output_count));
    queued_call *call;
    TRY(call_begin(instance, CUSTOM_BACKWARD, &call));
    int first_output = node->counts.inputs + node->counts.states;
    weir_status status = give_inputs(call, inputs, input_count);
    if (status == WEIR_OK) status = give_for_outputs(call, first_output, outputs);
    if (status == WEIR_OK) status = give_for_outputs(call, custom_operand_count(node), gradients);
    if (status == WEIR_OK) status = queue(call, results, node->counts.inputs);
    call_end(call, status);
    return status;
}

weir_status weir_custom_backward(weir_custom_instance *instance, weir_tensor *const *inputs,
                                 size_t input_count, weir_tensor *const *outputs,
                                 weir_tensor *const *output_gradients, size_t output_count,
                                 weir_tensor **input_gradients) {
    if (!instance) return fail_null_argument();
    size_t result_count = instance->shapes.input_count;
    bool complete = (inputs || !input_count) && outputs && output_gradients &&
                    (input_gradients || !result_count);
    weir_status status = complete ? engine_enter(instance->engine) : fail_null_argument();
    if (status == WEIR_OK) {
        status = leave(instance, backward(instance, inputs, input_count, outputs, output_gradients,
                                          output_count, input_gradients));
    }
    return clear_unless_ok(status, input_gradients, result_count);
}

bool names_custom_operator(const char *op) {
    return custom_is_registered(op) && !onnx_has_operator(op);
}

static weir_status check_destinations(const weir_custom_instance *instance,
                                      weir_tensor *const *outputs, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const char *name = instance->node->given.names.outputs[i];
        if (!outputs[i]) return fail(WEIR_INVALID_ARGUMENT, "output %zu is NULL", i);
        TRY(custom_instance_admit(instance, outputs[i], name));
        TRY(tensor_check_writable(outputs[i], "an output"));
        tensor_desc given = tensor_describe(outputs[i]);
        tensor_desc result = desc_from_shape(&instance->shapes.outputs[i]);
        if (given.dtype == result.dtype && desc_same_dims(&given, &result)) continue;
        return fail(WEIR_INVALID_ARGUMENT, "output %zu is %s, but the result is %s", i,
                    desc_text(&given).text, desc_text(&result).text);
    }
    return WEIR_OK;
}

static weir_status call_once(weir_custom_instance *instance, const weir_call *call,
                             weir_tensor *const *existing, weir_tensor **outputs, size_t count) {
    TRY(custom_check_output_count(instance->node, count));
    if (existing) TRY(check_destinations(instance, existing, count));
    weir_tensor **inputs = REGION_NEW(&instance->memory, weir_tensor *, call->input_count);
    if (existing) outputs = REGION_NEW(&instance->memory, weir_tensor *, count);
    if (!inputs || !outputs) return fail_no_memory();
    for (size_t i = 0; i < call->input_count; i++) inputs[i] = call->inputs[i].tensor;
    weir_status status =
        forward(instance, CUSTOM_INFERENCE, inputs, call->input_count, outputs, count);
    for (size_t i = 0; existing && i < count; i++) {
        if (status == WEIR_OK) status = weir_tensor_copy(existing[i], outputs[i]);
        weir_tensor_release(outputs[i]);
    }
    return status;
}

weir_status custom_invoke(weir_engine *engine, const weir_call *call, weir_tensor *const *existing,
                          weir_tensor **outputs, size_t output_count) {
    weir_call placed = *call;
    if (existing && output_count && existing[0]) placed.device = existing[0]->device;
    TRY(engine_enter(engine));
    weir_custom_instance *instance = NULL;
    weir_status status = custom_instance_create(engine, &placed, &instance);
    if (status == WEIR_OK) status = call_once(instance, call, existing, outputs, output_count);
    weir_custom_instance_release(instance);
    engine_leave(engine);
    return status;
}
