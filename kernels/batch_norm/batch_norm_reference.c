#include "kernels/batch_norm/batch_norm.h"

#include <math.h>

#include "engine/base/util.h"

/* One channel of a call's tensors. */
typedef struct channel {
    const op_call *call;
    const void *const *inputs;
    void *const *outputs;
    int64_t number, count;
} channel;

static channel first_channel(const op_call *call, const void *const *inputs, void *const *outputs) {
    return (channel){call, inputs, outputs, 0, desc_count(call->inputs) / call->inputs->dims[1]};
}

/* Where element `i` of the channel lies. A list has only one. */
static int64_t offset_in(const channel *c, const tensor_desc *desc, int64_t i) {
    if (desc->rank == 1) return c->number * desc->strides[0];
    int64_t offset = c->number * desc->strides[1];
    for (int axis = desc->rank - 1; axis >= 2; axis--) {
        offset += i % desc->dims[axis] * desc->strides[axis];
        i /= desc->dims[axis];
    }
    return offset + i * desc->strides[0];
}

static double get(const channel *c, int input, int64_t i) {
    return ((const float *)c->inputs[input])[offset_in(c, &c->call->inputs[input], i)];
}

static void put(const channel *c, int output, int64_t i, double value) {
    ((float *)c->outputs[output])[offset_in(c, &c->call->outputs[output], i)] = (float)value;
}

static void normalise(const channel *c) {
    const batch_norm_attrs *attrs = &c->call->attrs->batch_norm;
    double mean = 0, variance = 0, divisor = (double)MAX(c->count, 1);
    for (int64_t i = 0; i < c->count; i++) mean += get(c, BATCH_NORM_X, i);
    mean /= divisor;
    for (int64_t i = 0; i < c->count; i++) {
        double centred = get(c, BATCH_NORM_X, i) - mean;
        variance += centred * centred;
    }
    variance /= divisor;
    double factor = get(c, BATCH_NORM_SCALE, 0) / sqrt(variance + attrs->epsilon);
    bool adds = desc_present(&c->call->inputs[BATCH_NORM_RESIDUAL]);
    for (int64_t i = 0; i < c->count; i++) {
        double y = (get(c, BATCH_NORM_X, i) - mean) * factor + get(c, BATCH_NORM_BIAS, 0);
        if (adds) y += get(c, BATCH_NORM_RESIDUAL, i);
        put(c, BATCH_NORM_Y, i, attrs->rectifies && y < 0 ? 0 : y);
    }
    put(c, BATCH_NORM_MEAN, 0, mean);
    put(c, BATCH_NORM_VARIANCE, 0, variance);
}

weir_status batch_norm_reference(const op_call *call, const void *const *inputs,
                                 void *const *outputs) {
    for (channel c = first_channel(call, inputs, outputs); c.number < call->inputs->dims[1];
         c.number++) {
        normalise(&c);
    }
    return WEIR_OK;
}

static double gated_gradient(const channel *c, int64_t i) {
    bool is_open = !desc_present(&c->call->inputs[BATCH_NORM_GRAD_GATE]) ||
                   get(c, BATCH_NORM_GRAD_GATE, i) > 0;
    return is_open ? get(c, BATCH_NORM_GRAD_DY, i) : 0;
}

static void differentiate(const channel *c) {
    double mean = get(c, BATCH_NORM_GRAD_MEAN, 0), dbias = 0, dscale = 0;
    double deviation =
        sqrt(get(c, BATCH_NORM_GRAD_VARIANCE, 0) + c->call->attrs->batch_norm.epsilon);
    for (int64_t i = 0; i < c->count; i++) {
        double dy = gated_gradient(c, i);
        dbias += dy;
        dscale += dy * (get(c, BATCH_NORM_GRAD_X, i) - mean) / deviation;
    }
    for (int64_t i = 0; i < c->count; i++) {
        double normalised = (get(c, BATCH_NORM_GRAD_X, i) - mean) / deviation;
        double own = gated_gradient(c, i) - (dbias + normalised * dscale) / (double)c->count;
        put(c, BATCH_NORM_DX, i, own * get(c, BATCH_NORM_GRAD_SCALE, 0) / deviation);
    }
    put(c, BATCH_NORM_DSCALE, 0, dscale);
    put(c, BATCH_NORM_DBIAS, 0, dbias);
}

weir_status batch_norm_grad_reference(const op_call *call, const void *const *inputs,
                                      void *const *outputs) {
    for (channel c = first_channel(call, inputs, outputs); c.number < call->inputs->dims[1];
         c.number++) {
        differentiate(&c);
    }
    return WEIR_OK;
}
