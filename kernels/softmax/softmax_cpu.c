#include "kernels/cpu/rows.h"
#include "kernels/cpu/state.h"
#include "kernels/softmax/softmax.h"

static void softmax_row(const simd_routines *simd, const op_attrs *attrs,
                        const float *const *inputs, float *out, int64_t count) {
    simd->softmax(&attrs->softmax, inputs[0], inputs[1], out, count);
}

static weir_status prepare(kernel_setup *setup) {
    if (setup->call->inputs->dtype != WEIR_FLOAT32) return decline("the input is not float32");
    int axis = desc_axis(setup->call->inputs, setup->call->attrs->softmax.axis);
    return rows_prepare(setup, 2, 1U << axis, softmax_row);
}

static const kernel softmax_kernel = {"cpu softmax", prepare, rows_run, free};

const kernel *const softmax_cpu_kernels[] = {&softmax_kernel, NULL};
