#include "kernels/conv/conv_cpu.h"
#include "kernels/cpu/onednn.h"

static weir_status describe(const op_call *call, const onednn_parts *parts,
                            dnnl_primitive_desc_t *out) {
    const dnnl_memory_desc_t *tensors = parts->tensors;
    onednn_window window = onednn_window_of(window_of(call));
    return ONEDNN_CALL(dnnl_convolution_forward_primitive_desc_create, out, parts->engine,
                       dnnl_forward_inference, dnnl_convolution_direct, tensors[ONEDNN_SOURCE],
                       tensors[ONEDNN_WEIGHTS], tensors[ONEDNN_BIAS], tensors[ONEDNN_DESTINATION],
                       window.strides, window.gaps, window.pads_begin, window.pads_end,
                       parts->attributes);
}

static weir_status prepare(kernel_setup *setup) {
    const op_call *call = setup->call;
    onednn_problem problem = {
        .source = onednn_tensor(&call->inputs[PRODUCT_INPUT], LAYOUT_CHANNELS_LAST),
        .weights = onednn_filter(call->inputs[PRODUCT_WEIGHT], call->attrs->conv.groups),
        .bias = onednn_tensor(&call->inputs[PRODUCT_BIAS], LAYOUT_ROW_MAJOR),
        .destination = onednn_tensor(call->outputs, LAYOUT_CHANNELS_LAST),
        .pack_weights = true,
        .scale = 1,
        .activation = call->attrs->conv.activation,
        .describe = describe,
    };
    return onednn_prepare(setup, &problem);
}

const kernel conv_onednn_kernel = {"oneDNN conv", prepare, onednn_run, onednn_release};
