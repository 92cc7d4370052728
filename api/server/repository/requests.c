/* A request's way to the batcher. It takes no lock of the repository's. */
#include <stdlib.h>

#include "api/server/repository/messages.h"
#include "api/server/repository/served.h"

enum { INPUTS_ON_STACK = 8 };

const served_info *served_get_info(const served_model *model) {
    return &model->info;
}

weir_status served_check(served_model *model) {
    return weir_batcher_check(model->batcher);
}

static weir_status check_outputs(const port_set *outputs, const weir_request *request) {
    for (size_t i = 0; !outputs->is_plain && i < request->output_count; i++) {
        if (port_set_find(outputs, request->outputs[i]) < outputs->count) continue;
        return invalid("the model has no output \"%s\"", request->outputs[i]);
    }
    return WEIR_OK;
}

static weir_status adapt_inputs(const port_set *ports, weir_request *request,
                                weir_host_data *copies) {
    if (!copies) return no_memory();
    for (size_t i = 0; i < request->input_count; i++) {
        copies[i] = request->inputs[i];
        RETURN_IF_FAILED(port_set_adapt_input(ports, &copies[i]));
    }
    request->inputs = copies;
    return WEIR_OK;
}

weir_status served_submit(served_model *model, const weir_request *request, weir_ticket *ticket) {
    weir_request own = *request;
    if (!model->takes_timeouts ||
        (model->longest_timeout_us && own.timeout_us > model->longest_timeout_us)) {
        own.timeout_us = 0;
    }
    if (!own.output_count) {
        own.outputs = model->outputs.names;
        own.output_count = model->outputs.count;
    }
    weir_host_data few[INPUTS_ON_STACK], *many = NULL;
    weir_status status = check_outputs(&model->outputs, request);
    if (status == WEIR_OK && !model->inputs.is_plain) {
        bool fits = own.input_count <= INPUTS_ON_STACK;
        if (!fits) many = calloc(own.input_count, sizeof *many);
        status = adapt_inputs(&model->inputs, &own, fits ? few : many);
    }
    if (status == WEIR_OK) {
        status = weir_batcher_submit(model->batcher, &own, ticket);
    } else {
        served_count_failure(model);
    }
    free(many);
    return status;
}

void served_cancel(served_model *model, weir_ticket ticket) {
    weir_batcher_cancel(model->batcher, ticket);
}

weir_shape served_output_shape(const served_model *model, const weir_host_data *output) {
    return port_set_output_shape(&model->outputs, output);
}

void served_count_failure(served_model *model) {
    atomic_fetch_add_explicit(&model->refusals, 1, memory_order_relaxed);
}
