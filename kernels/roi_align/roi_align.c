#include "kernels/roi_align/roi_align.h"

#include <inttypes.h>

#include "kernels/gather/gather.h"
#include "kernels/rules.h"
#include "kernels/window.h"

static weir_status infer(dim_context *dims, op_call *call) {
    const roi_align_attrs *attrs = &call->attrs->roi_align;
    const tensor_desc *x = &call->inputs[ROI_INPUT], *boxes = &call->inputs[ROI_BOXES];
    const int64_t sizes[] = {boxes->dims[0], 4};
    TRY(check_type(x, TYPES_FLOAT, "the input"));
    if (x->rank != 4) {
        return fail(WEIR_INVALID_ARGUMENT, "the input is %s, not a batch of images",
                    desc_text(x).text);
    }
    TRY(check_type(boxes, TYPES_FLOAT, "the tensor of boxes"));
    TRY(check_sizes(boxes, sizes, 2, "the tensor of boxes"));
    TRY(check_type(&call->inputs[ROI_IMAGES], TYPE_BIT(WEIR_INT32), "the list of images"));
    TRY(check_sizes(&call->inputs[ROI_IMAGES], sizes, 1, "the list of images"));
    for (int axis = 0; axis < 2; axis++) TRY(window_check_range("size", attrs->size[axis], 1));
    if (attrs->samples < 0 || attrs->samples > ROI_MAX_SAMPLES) {
        return fail(WEIR_UNSUPPORTED, "%d samples along a bin are outside the limits of 0 and %d",
                    attrs->samples, ROI_MAX_SAMPLES);
    }
    int64_t sets = attrs->position_sensitive ? (int64_t)attrs->size[0] * attrs->size[1] : 1;
    if (dim_is_known(x->dims[1]) && x->dims[1] % sets != 0) {
        return fail(WEIR_INVALID_ARGUMENT,
                    "the channels of %s do not divide among %" PRId64 " bins", desc_text(x).text,
                    sets);
    }
    call->outputs[0] = (tensor_desc){
        .dtype = WEIR_FLOAT32,
        .rank = 4,
        .dims = {sizes[0], dim_div(dims, x->dims[1], sets), attrs->size[0], attrs->size[1]}};
    return WEIR_OK;
}

roi_geometry roi_geometry_of(const op_call *call) {
    const int64_t *sizes = call->inputs[ROI_INPUT].dims;
    return (roi_geometry){call->attrs->roi_align, sizes[0], sizes[2], sizes[3], sizes[1]};
}

weir_status roi_check_images(const op_call *call, const int32_t *images) {
    const tensor_desc *desc = &call->inputs[ROI_IMAGES];
    const int64_t batch = call->inputs[ROI_INPUT].dims[0];
    for (int64_t region = 0; region < desc->dims[0]; region++) {
        int32_t image = images[desc_offset(desc, &region)];
        if (image >= batch) return gather_index_error(image, batch);
    }
    return WEIR_OK;
}

static double steps(const op_call *call) {
    int samples = call->attrs->roi_align.samples;
    double side = samples ? samples : ROI_MAX_SAMPLES;
    return (double)desc_count(&call->outputs[0]) * side * side;
}

const op_def roi_align_op = {
    .name = "roi_align",
    .min_inputs = ROI_INPUT_COUNT,
    .max_inputs = ROI_INPUT_COUNT,
    .output_count = 1,
    .checks_data = true,
    .infer = infer,
    .input_layout = first_input_channels_last,
    .output_layout = window_output_layout,
    .steps = steps,
    .reference = roi_align_reference,
    .cpu = roi_align_cpu_kernels,
    .cuda = CUDA_LADDER(roi_align_cuda_kernels),
};
