#include "kernels/conv_grad/conv_grad_cpu.h"

#include "kernels/conv/conv_cpu.h"

enum { ITEMS_PER_THREAD = 2 };

weir_status conv_grad_state_init(conv_grad_state *state, const kernel_setup *setup) {
    const op_call *call = setup->call;
    const forward_conv conv = forward_conv_of(call);
    if (desc_count(&conv.x) == 0 || desc_count(&conv.y) == 0) return decline("an input is empty");
    *state = (conv_grad_state){
        .simd = simd_choose(),
        .lines = line_geometry_over(conv.window, &conv.x),
        .images = conv.x.dims[0],
        .pixels = desc_count(&conv.y) / conv.y.dims[1],
        .groups = call->attrs->conv.groups,
        .taps = desc_count(&conv.w) / conv.w.dims[0] / conv.w.dims[1],
        .channels = conv.w.dims[1],
        .filters = conv.w.dims[0] / call->attrs->conv.groups,
    };
    state->team =
        team_size(setup, (double)state->pixels * (double)desc_count(&conv.w) / state->simd->lanes);
    return WEIR_OK;
}

void begin_input_gradient(const kernel_run *run, int64_t first_image, int64_t images,
                          int64_t first_channel, int64_t channels) {
    if (run->call->in_place == CONV_GRAD_ADDEND) return;
    const conv_grad_state *state = run->state;
    const int64_t floats = image_floats(&state->lines), step = state->lines.channels;
    const int64_t first = first_image * floats + first_channel;
    const int64_t run_floats = channels == step ? images * floats : channels;
    const float *addend = run->inputs[CONV_GRAD_ADDEND];
    float *dx = run->outputs[0];
    for (int64_t at = first; at < first + images * floats; at += MAX(step, run_floats)) {
        if (addend) {
            memcpy(dx + at, addend + at, (size_t)run_floats * sizeof *dx);
        } else {
            memset(dx + at, 0, (size_t)run_floats * sizeof *dx);
        }
    }
}

weight_parts weight_parts_add(kernel_setup *setup, int team, int64_t items, int64_t most) {
    int64_t count = team == 1 ? 1 : MIN(ceil_div((int64_t)ITEMS_PER_THREAD * team, items), most);
    return (weight_parts){count, member_space_add(setup, (int)count - 1,
                                                  desc_count(setup->call->outputs), sizeof(float))};
}

float *weight_part_result(const kernel_run *run, const weight_parts *parts, int64_t part) {
    return part ? member_space_at(run, parts->results, (int)part - 1) : run->outputs[0];
}

typedef struct parts_job {
    const kernel_run *run;
    const weight_parts *parts;
} parts_job;

static void sum_elements(const void *opaque, int64_t begin, int64_t end, int member) {
    (void)member;
    const parts_job *job = opaque;
    const conv_grad_state *state = job->run->state;
    for (int64_t part = 1; part < job->parts->count; part++) {
        state->simd->add_rows(
            &(row_work){1, end - begin, (float *)job->run->outputs[0] + begin,
                        .a = weight_part_result(job->run, job->parts, part) + begin});
    }
}

weir_status weight_parts_sum(const kernel_run *run, const weight_parts *parts) {
    if (parts->count == 1) return WEIR_OK;
    const conv_grad_state *state = run->state;
    return team_run(run, state->team, desc_count(run->call->outputs), sum_elements,
                    &(parts_job){run, parts});
}

const kernel *const conv_grad_input_cpu_kernels[] = {
    &conv_winograd_kernel,
    &conv_depthwise_kernel,
    &conv_grad_input_depthwise_kernel,
#if WEIR_WITH_ONEDNN
    &conv_grad_input_onednn_kernel,
#endif
    &conv_grad_input_patch_kernel,
    NULL,
};

const kernel *const conv_grad_weight_cpu_kernels[] = {
    &conv_grad_weight_winograd_kernel, &conv_grad_weight_depthwise_kernel,
#if WEIR_WITH_ONEDNN
    &conv_grad_weight_onednn_kernel,
#endif
    &conv_grad_weight_patch_kernel,    NULL,
};
