#include "kernels/cpu/rows.h"
#include "kernels/cpu/state.h"
#include "kernels/layer_norm/layer_norm.h"

static void layer_norm_row(const simd_routines *simd, const op_attrs *attrs,
                           const float *const *inputs, float *const *outputs, int64_t count) {
    simd->layer_norm(attrs->layer_norm.epsilon, inputs[0], inputs[1], inputs[2], outputs[0], count);
}

static weir_status prepare(kernel_setup *setup) {
    if (setup->call->inputs->dtype != WEIR_FLOAT32) return decline("the input is not float32");
    int axis = desc_axis(setup->call->inputs, setup->call->attrs->layer_norm.axis);
    return rows_prepare(setup, 3, ~0U << axis, layer_norm_row);
}

static const kernel layer_norm_kernel = {"cpu layer norm", prepare, rows_run, free};

const kernel *const layer_norm_cpu_kernels[] = {&layer_norm_kernel, NULL};

static void gradient_row(const simd_routines *simd, const op_attrs *attrs,
                         const float *const *inputs, float *const *outputs, int64_t count) {
    simd->layer_norm_grad(attrs->layer_norm.epsilon, inputs[0], inputs[1], inputs[2], outputs[0],
                          outputs[1], count);
}

static weir_status prepare_gradient(kernel_setup *setup) {
    int axis = desc_axis(setup->call->outputs, setup->call->attrs->layer_norm.axis);
    return rows_prepare(setup, 3, ~0U << axis, gradient_row);
}

static const kernel gradient_kernel = {"cpu layer norm gradient", prepare_gradient, rows_run, free};

const kernel *const layer_norm_grad_cpu_kernels[] = {&gradient_kernel, NULL};
