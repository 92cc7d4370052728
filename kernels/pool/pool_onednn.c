#include "engine/base/error.h"
#include "kernels/cpu/onednn.h"
#include "kernels/pool/pool_cpu.h"
#include "kernels/window.h"

static weir_status describe(const op_call *call, const onednn_parts *parts,
                            dnnl_primitive_desc_t *out) {
    const pool_attrs *attrs = &call->attrs->pool;
    dnnl_alg_kind_t kind = attrs->kind == POOL_MAX ? dnnl_pooling_max
                           : attrs->count_pads     ? dnnl_pooling_avg_include_padding
                                                   : dnnl_pooling_avg_exclude_padding;
    onednn_window window = onednn_window_of(window_of(call));
    return ONEDNN_CALL(dnnl_pooling_forward_primitive_desc_create, out, parts->engine,
                       dnnl_forward_inference, kind, parts->tensors[ONEDNN_SOURCE],
                       parts->tensors[ONEDNN_DESTINATION], window.strides, window.size, window.gaps,
                       window.pads_begin, window.pads_end, parts->attributes);
}

static weir_status prepare(kernel_setup *setup) {
    const op_call *call = setup->call;
    const pool_attrs *attrs = &call->attrs->pool;
    window_geometry window = window_of(call);
    if (attrs->kind > POOL_AVERAGE) return fail(WEIR_UNSUPPORTED, "oneDNN has no such pool");
    if (window_may_miss_input(&window))
        return fail(WEIR_UNSUPPORTED, "a window may miss the input");
    for (int i = 0; i < window.rank; i++) {
        if (window.axes[i].overhang && attrs->kind == POOL_AVERAGE && attrs->count_pads) {
            return fail(WEIR_UNSUPPORTED, "oneDNN would count what ceil_mode adds");
        }
    }
    onednn_problem problem = {.source = onednn_tensor(call->inputs, LAYOUT_CHANNELS_LAST),
                              .destination = onednn_tensor(call->outputs, LAYOUT_CHANNELS_LAST),
                              .scale = 1,
                              .describe = describe};
    return onednn_prepare(setup, &problem);
}

const kernel pool_onednn_kernel = {"oneDNN pool", prepare, onednn_run, onednn_release};
