#include "kernels/cpu/rows.h"
#include "kernels/cpu/state.h"
#include "kernels/softmax/softmax.h"

static void softmax_row(const simd_routines *simd, const op_attrs *attrs,
                        const float *const *inputs, float *const *outputs, int64_t count) {
    simd->softmax(&attrs->softmax, inputs[0], inputs[1], outputs[0], count);
}

static weir_status prepare(kernel_setup *setup) {
    if (setup->call->inputs->dtype != WEIR_FLOAT32) return decline("the input is not float32");
    int axis = desc_axis(setup->call->inputs, setup->call->attrs->softmax.axis);
    return rows_prepare(setup, 2, 1U << axis, softmax_row);
}

static const kernel softmax_kernel = {"cpu softmax", prepare, rows_run, free};

const kernel *const softmax_cpu_kernels[] = {&softmax_kernel, NULL};

static void gradient_row(const simd_routines *simd, const op_attrs *attrs,
                         const float *const *inputs, float *const *outputs, int64_t count) {
    simd->softmax_grad(&attrs->softmax, inputs[0], inputs[1], outputs[0], count);
}

static weir_status prepare_gradient(kernel_setup *setup) {
    int axis = desc_axis(setup->call->outputs, setup->call->attrs->softmax.axis);
    return rows_prepare(setup, 2, 1U << axis, gradient_row);
}

static const kernel gradient_kernel = {"cpu softmax gradient", prepare_gradient, rows_run, free};

const kernel *const softmax_grad_cpu_kernels[] = {&gradient_kernel, NULL};
