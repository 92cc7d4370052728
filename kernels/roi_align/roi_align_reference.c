#include "kernels/roi_align/roi_align.h"

#include <math.h>

#include "engine/base/util.h"

static double interpolate(const tensor_desc *x, const float *plane, const roi_sample *row,
                          const roi_sample *column, bool maximum) {
    double sum = 0, greatest = ROI_LOWEST;
    for (int corner = 0; corner < 4; corner++) {
        bool lower = corner / 2, right = corner % 2;
        int64_t at = (lower ? row->high : row->low) * x->strides[2] +
                     (right ? column->high : column->low) * x->strides[3];
        double term = plane[at] * (lower ? row->share : 1.0 - row->share) *
                      (right ? column->share : 1.0 - column->share);
        sum += term;
        greatest = fmax(greatest, term);
    }
    return maximum ? greatest : sum;
}

static double pool(const op_call *call, const void *const *inputs, const int64_t *index) {
    const roi_align_attrs *attrs = &call->attrs->roi_align;
    const tensor_desc *x = &call->inputs[ROI_INPUT], *boxes = &call->inputs[ROI_BOXES];
    int64_t image =
        ((const int32_t *)inputs[ROI_IMAGES])[desc_offset(&call->inputs[ROI_IMAGES], index)];
    if (image < 0) return 0;
    int64_t channel = attrs->position_sensitive
                          ? (index[1] * attrs->size[0] + index[2]) * attrs->size[1] + index[3]
                          : index[1];
    int64_t plane = image * x->strides[0] + channel * x->strides[1];
    const float *box = (const float *)inputs[ROI_BOXES] + index[0] * boxes->strides[0];
    roi_bin down = roi_bin_of(attrs, box, boxes->strides[1], 0, index[2]);
    roi_bin across = roi_bin_of(attrs, box, boxes->strides[1], 1, index[3]);
    roi_sample row, column;
    if (down.samples * across.samples == 0) return 0;
    double sum = 0, greatest = ROI_LOWEST;
    for (int i = 0; i < down.samples; i++) {
        for (int j = 0; j < across.samples; j++) {
            double sample = 0;
            if (roi_sample_at(&down, i, x->dims[2], &row) &&
                roi_sample_at(&across, j, x->dims[3], &column)) {
                sample = interpolate(x, (const float *)inputs[ROI_INPUT] + plane, &row, &column,
                                     attrs->maximum);
            }
            sum += sample;
            greatest = fmax(greatest, sample);
        }
    }
    return attrs->maximum ? greatest : sum / (down.samples * across.samples);
}

weir_status roi_align_reference(const op_call *call, const void *const *inputs,
                                void *const *outputs) {
    const tensor_desc *y = &call->outputs[0];
    TRY(roi_check_images(call, inputs[ROI_IMAGES]));
    int64_t index[WEIR_MAX_RANK] = {0};
    do {
        ((float *)outputs[0])[desc_offset(y, index)] = (float)pool(call, inputs, index);
    } while (desc_next_index(y, index));
    return WEIR_OK;
}
