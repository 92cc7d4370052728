#include "kernels/conv_grad/conv_grad_cpu.h"
#include "kernels/cpu/onednn.h"

/* oneDNN asks for a forward primitive as a hint. */
static weir_status describe(const op_call *call, const onednn_parts *parts,
                            dnnl_primitive_desc_t *out) {
    const_dnnl_memory_desc_t x = parts->tensors[ONEDNN_DESTINATION];
    const_dnnl_memory_desc_t w = parts->tensors[ONEDNN_WEIGHTS], y = parts->tensors[ONEDNN_SOURCE];
    const onednn_window window = onednn_window_of(forward_conv_of(call).window);
    dnnl_primitive_desc_t forward;
    TRY(ONEDNN_CALL(dnnl_convolution_forward_primitive_desc_create, &forward, parts->engine,
                    dnnl_forward_training, dnnl_convolution_direct, x, w, NULL, y, window.strides,
                    window.gaps, window.pads_begin, window.pads_end, parts->attributes));
    weir_status status;
    if (call->op == OP_CONV_GRAD_INPUT) {
        status =
            ONEDNN_CALL(dnnl_convolution_backward_data_primitive_desc_create, out, parts->engine,
                        dnnl_convolution_direct, x, w, y, window.strides, window.gaps,
                        window.pads_begin, window.pads_end, forward, parts->attributes);
    } else {
        status =
            ONEDNN_CALL(dnnl_convolution_backward_weights_primitive_desc_create, out, parts->engine,
                        dnnl_convolution_direct, x, w, NULL, y, window.strides, window.gaps,
                        window.pads_begin, window.pads_end, forward, parts->attributes);
    }
    onednn.dnnl_primitive_desc_destroy(forward);
    return status;
}

static weir_status prepare(kernel_setup *setup) {
    const op_call *call = setup->call;
    if (call->op == OP_CONV_GRAD_INPUT && desc_present(&call->inputs[CONV_GRAD_ADDEND])) {
        return decline("oneDNN adds nothing to a gradient");
    }
    if (call->attrs->conv.groups == 1 && simd_choose()->lanes < 16) {
        return decline("Weir's own kernel is faster with narrow vectors");
    }
    const forward_conv conv = forward_conv_of(call);
    onednn_problem problem = {
        .source = onednn_tensor(&conv.y, LAYOUT_CHANNELS_LAST),
        .weights = onednn_filter(conv.w, call->attrs->conv.groups),
        .destination = onednn_tensor(&conv.x, LAYOUT_CHANNELS_LAST),
        .pack_weights = true,
        .scale = 1,
        .describe = describe,
    };
    return onednn_prepare(setup, &problem);
}

const kernel conv_grad_input_onednn_kernel = {"oneDNN conv input gradient", prepare, onednn_run,
                                              onednn_release};
const kernel conv_grad_weight_onednn_kernel = {"oneDNN conv weight gradient", prepare, onednn_run,
                                               onednn_release};
