/* The arithmetic of a convolution's two gradients, as sums over the forward pass's products. */
#include "tests/simgpu/common/floats.h"
#include "tests/simgpu/cudnn/backend.h"

static float factor(const fused_conv *conv, float value) {
    return conv->tf32 ? round_to_tf32(value) : value;
}

/* With a beta of 0 the old contents are not read. */
static void scale_result(const tensor *result, float *values, float beta) {
    for (int64_t i = 0, index[RANK]; i < result->extents[0] * spatial_size(result); i++) {
        split_position(result, i, index);
        for (; index[1] < result->extents[1]; index[1]++) {
            float *value = values + offset_of(result, index);
            *value = beta == 0 ? 0 : beta * *value;
        }
    }
}

/* The offsets of channel 0 in each of the three tensors. */
static void add_products(const fused_conv *conv, void *const *data, const int64_t *offsets) {
    const tensor *x = &conv->tensors[INPUT], *w = &conv->tensors[FILTER];
    int64_t channels = w->extents[1], per_group = w->extents[0] / (x->extents[1] / channels);
    int result = conv->result, other = INPUT + FILTER - result;
    int64_t to_step = conv->tensors[result].strides[1], from_step = conv->tensors[other].strides[1];
    const float *dy = (const float *)data[OUTPUT] + offsets[OUTPUT];
    for (int64_t k = 0; k < w->extents[0]; k++) {
        int64_t starts[] = {[INPUT] = offsets[INPUT] + k / per_group * channels * x->strides[1],
                            [FILTER] = offsets[FILTER] + k * w->strides[0]};
        float *to = (float *)data[result] + starts[result];
        const float *from = (const float *)data[other] + starts[other];
        float slope = conv->alpha * factor(conv, dy[k * conv->tensors[OUTPUT].strides[1]]);
        for (int64_t c = 0; c < channels; c++)
            to[c * to_step] += slope * factor(conv, from[c * from_step]);
    }
}

void differentiate(const void *arguments, void *const *data) {
    const fused_conv *conv = arguments;
    const tensor *x = &conv->tensors[INPUT], *w = &conv->tensors[FILTER],
                 *y = &conv->tensors[OUTPUT];
    int64_t positions = y->extents[0] * spatial_size(y), taps = spatial_size(w);
    scale_result(&conv->tensors[conv->result], data[conv->result], conv->beta);
    for (int64_t n = 0; n < positions; n++) {
        int64_t out[RANK], in[RANK], tap[RANK];
        split_position(y, conv->sums_backwards ? positions - 1 - n : n, out);
        for (int64_t t = 0; t < taps; t++) {
            split_position(w, t, tap);
            if (!find_input(conv, out, tap, in)) continue;
            split_position(w, conv->flipped ? taps - 1 - t : t, tap);
            add_products(conv, data,
                         (int64_t[]){offset_of(x, in), offset_of(w, tap), offset_of(y, out)});
        }
    }
}
