/* Runs oneDNN primitives as kernels. */
#ifndef WEIR_KERNELS_CPU_ONEDNN_H
#define WEIR_KERNELS_CPU_ONEDNN_H

#include <oneapi/dnnl/dnnl.h>

#include "engine/base/library.h"
#include "kernels/kernel.h"
#include "kernels/window.h"

#define ONEDNN_FUNCTIONS(X)                                                                        \
    X(dnnl_convolution_backward_data_primitive_desc_create)                                        \
    X(dnnl_convolution_backward_weights_primitive_desc_create)                                     \
    X(dnnl_convolution_forward_primitive_desc_create)                                              \
    X(dnnl_engine_create)                                                                          \
    X(dnnl_engine_destroy)                                                                         \
    X(dnnl_get_effective_cpu_isa)                                                                  \
    X(dnnl_matmul_primitive_desc_create)                                                           \
    X(dnnl_memory_create)                                                                          \
    X(dnnl_memory_desc_create_with_strides)                                                        \
    X(dnnl_memory_desc_create_with_tag)                                                            \
    X(dnnl_memory_desc_destroy)                                                                    \
    X(dnnl_memory_desc_get_size)                                                                   \
    X(dnnl_memory_desc_query)                                                                      \
    X(dnnl_memory_destroy)                                                                         \
    X(dnnl_memory_set_data_handle)                                                                 \
    X(dnnl_pooling_forward_primitive_desc_create)                                                  \
    X(dnnl_post_ops_append_eltwise)                                                                \
    X(dnnl_post_ops_append_sum)                                                                    \
    X(dnnl_post_ops_create)                                                                        \
    X(dnnl_post_ops_destroy)                                                                       \
    X(dnnl_primitive_attr_create)                                                                  \
    X(dnnl_primitive_attr_destroy)                                                                 \
    X(dnnl_primitive_attr_set_fpmath_mode)                                                         \
    X(dnnl_primitive_attr_set_post_ops)                                                            \
    X(dnnl_primitive_attr_set_scales_mask)                                                         \
    X(dnnl_primitive_attr_set_scratchpad_mode)                                                     \
    X(dnnl_primitive_create)                                                                       \
    X(dnnl_primitive_desc_destroy)                                                                 \
    X(dnnl_primitive_desc_query)                                                                   \
    X(dnnl_primitive_desc_query_md)                                                                \
    X(dnnl_primitive_destroy)                                                                      \
    X(dnnl_primitive_execute)                                                                      \
    X(dnnl_stream_create)                                                                          \
    X(dnnl_stream_destroy)                                                                         \
    X(dnnl_version)

typedef struct onednn_api {
    ONEDNN_FUNCTIONS(LIBRARY_POINTER)
} onednn_api;

extern onednn_api onednn;
extern library onednn_library;

/* WEIR_OK, or a failure that names `what`. A lack of an implementation is WEIR_UNSUPPORTED. */
weir_status onednn_check(dnnl_status_t status, const char *what);
#define ONEDNN_CALL(function, ...) onednn_check(onednn.function(__VA_ARGS__), #function)

/* The tensors of a primitive. */
typedef enum onednn_role {
    ONEDNN_SOURCE,
    ONEDNN_WEIGHTS,
    ONEDNN_BIAS,
    ONEDNN_DESTINATION,
    ONEDNN_SCALE,
    ONEDNN_SCRATCHPAD,
    ONEDNN_ROLE_COUNT
} onednn_role;

/* What a primitive is described from. Absent tensors are NULL. */
typedef struct onednn_parts {
    dnnl_engine_t engine;
    dnnl_primitive_attr_t attributes;
    dnnl_memory_desc_t tensors[ONEDNN_ROLE_COUNT];
} onednn_parts;

/* A call in oneDNN's terms. Inputs 0 to 3 are the source, weights, bias and residual. For a
 * convolution's gradients the source is dy, the destination is x or dx, and the weights w or dw. */
typedef struct onednn_problem {
    tensor_desc source, weights, bias, destination;
    /* Lets oneDNN choose the form of the weights, which must be row-major. */
    bool pack_weights;
    float scale;
    unary_attrs activation;
    weir_status (*describe)(const op_call *call, const onednn_parts *parts,
                            dnnl_primitive_desc_t *out);
} onednn_problem;

/* A window in oneDNN's terms. Its end pads include what ceil_mode adds. */
typedef struct onednn_window {
    dnnl_dims_t size, strides, gaps, pads_begin, pads_end;
} onednn_window;
onednn_window onednn_window_of(window_geometry geometry);

/* A row-major filter, with its groups as an axis of their own. */
tensor_desc onednn_filter(tensor_desc filter, int64_t groups);

/* `desc` in the given layout, with strides that mean something on axes of size 1 too. */
tensor_desc onednn_tensor(const tensor_desc *desc, layout layout);

/* A kernel's three functions. onednn_prepare declines if oneDNN has only a reference kernel. */
weir_status onednn_prepare(kernel_setup *setup, const onednn_problem *problem);
weir_status onednn_run(const kernel_run *run);
void onednn_release(void *state);

#endif
