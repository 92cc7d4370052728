/* Trials of recurrent layers, linear attention, and the rarer pools. */
#include "tests/kernels/conformance/trial.h"

#include <math.h>

#include "kernels/linear_attention/linear_attention_args.h"
#include "kernels/recurrence/recurrence_args.h"

static void set_floats(trial *trial, int index, int rank, const int64_t *sizes, double reach) {
    tensor_desc desc = {.dtype = WEIR_FLOAT32, .rank = rank};
    for (int axis = 0; axis < rank; axis++) desc.dims[axis] = sizes[axis];
    set_input(trial, index, &desc, -reach, reach);
}
#define SET_FLOATS(trial, index, reach, ...)                                                       \
    set_floats(trial, index, (int)COUNT_OF(((const int64_t[]){__VA_ARGS__})),                      \
               (const int64_t[]){__VA_ARGS__}, reach)

static recurrence_attrs pick_cell(trial *trial) {
    static const unary_kind kinds[] = {UNARY_RELU, UNARY_LEAKY_RELU, UNARY_SIGMOID,
                                       UNARY_HARD_SIGMOID, UNARY_TANH};
    recurrence_attrs attrs = {.cell = (cell_kind)(trial->number % (CELL_GRU + 1))};
    attrs.backward = one_in(trial, 2);
    attrs.output_second = one_in(trial, 2);
    attrs.couples_gates = attrs.cell == CELL_LSTM && one_in(trial, 3);
    attrs.resets_first = attrs.cell == CELL_GRU && one_in(trial, 2);
    bool is_unusual = one_in(trial, 3);
    /* Unbounded activations would let the states, and their rounding, grow. */
    if (is_unusual || one_in(trial, 4)) attrs.clip = 0.9f;
    for (int i = 0; is_unusual && i < CELL_ACTIVATION_COUNT; i++) {
        attrs.activations[i] = (unary_attrs){PICK_FROM(trial, kinds), 0.3f, 0.4f};
    }
    return attrs;
}

static void generate_recurrent_layer(trial *trial) {
    const cell_kind cell = (trial->attrs.recurrence = pick_cell(trial)).cell;
    int64_t steps = trial->number % 13 == 5 ? 0 : pick(trial, 1, 4);
    int64_t batch = pick_size(trial, trial->small ? 3 : trial->number % 5 ? 14 : 60);
    int64_t width = pick_size(trial, trial->small || batch > 14 ? 20 : 130);
    int64_t rows = width * cell_gates(cell);
    SET_FLOATS(trial, RECURRENCE_GATES, 2, steps, batch, rows);
    SET_FLOATS(trial, RECURRENCE_WEIGHTS, 1 / sqrt((double)width), rows, width);
    if (!one_in(trial, 3)) SET_FLOATS(trial, RECURRENCE_BIAS, 1, rows);
    if (!one_in(trial, 3)) SET_FLOATS(trial, RECURRENCE_STATES, 1, cell_states(cell), batch, width);
    if (cell == CELL_LSTM && one_in(trial, 2)) {
        SET_FLOATS(trial, RECURRENCE_PEEPHOLES, 1, PEEPHOLE_COUNT * width);
    }
    if (one_in(trial, 2)) {
        tensor_desc desc = {.dtype = WEIR_INT32, .rank = 1, .dims = {batch}};
        int32_t *lengths = set_input(trial, RECURRENCE_LENGTHS, &desc, 0, (double)steps);
        if (one_in(trial, 6)) lengths[batch - 1] = one_in(trial, 2) ? -1 : (int32_t)steps + 1;
    }
    trial->absolute = 1e-5;
}

static void generate_linear_attention(trial *trial) {
    int64_t batch = pick(trial, 1, 2), heads = pick(trial, 1, trial->small ? 2 : 4);
    int64_t steps = trial->number % 11 == 5 ? 0 : pick(trial, 1, 4), groups = pick(trial, 1, 3);
    int64_t keys = pick_size(trial, trial->small ? 20 : 70);
    int64_t values = pick_size(trial, trial->small ? 5 : 70);
    double reach = 1 / sqrt((double)keys);
    SET_FLOATS(trial, LINEAR_QUERIES, reach, batch, heads, groups * steps, keys);
    SET_FLOATS(trial, LINEAR_KEYS, reach, batch, heads, steps, keys);
    SET_FLOATS(trial, LINEAR_VALUES, 1, batch, heads, steps, values);
    if (!one_in(trial, 3)) SET_FLOATS(trial, LINEAR_STATE, 1, batch, heads, keys, values);
    int64_t decays = one_in(trial, 2) ? 1 : keys, rates = one_in(trial, 2) ? 1 : heads;
    if (trial->number & 1) SET_FLOATS(trial, LINEAR_DECAYS, 1, batch, heads, steps, decays);
    if (trial->number & 2) SET_FLOATS(trial, LINEAR_RATES, 1, batch, rates, steps, 1);
    trial->absolute = 1e-5;
}

/* Sums and indices, among ties; and every kind where windows may lie wholly in the padding. */
static void generate_rare_pool(trial *trial) {
    pool_attrs *attrs = &trial->attrs.pool;
    attrs->kind = (pool_kind)(trial->number % (POOL_MAX_INDEX + 1));
    attrs->count_pads = one_in(trial, 2);
    attrs->ceil_mode = one_in(trial, 2);
    const bool wide_pads = one_in(trial, 2);
    tensor_desc x = {.dtype = WEIR_FLOAT32, .rank = (int)pick(trial, 3, 2 + MAX_SPATIAL_RANK)};
    x.dims[0] = pick(trial, 1, 2);
    x.dims[1] = pick_size(trial, trial->small ? 4 : 40);
    for (int axis = 0; axis < x.rank - 2; axis++) {
        int64_t size = attrs->size[axis] = pick(trial, 1, 3);
        attrs->window.strides[axis] = pick(trial, 1, 3);
        attrs->window.dilations[axis] = pick(trial, 1, 2);
        attrs->window.pads_begin[axis] = pick(trial, 0, wide_pads ? size + 1 : size - 1);
        attrs->window.pads_end[axis] = pick(trial, 0, wide_pads ? size + 1 : size - 1);
        x.dims[2 + axis] = size * attrs->window.dilations[axis] + pick(trial, 0, 7 - x.rank);
    }
    float *values = set_input(trial, 0, &x, -4, 2);
    for (int64_t i = 0; i < desc_count(&x); i++) values[i] = floorf(values[i]);
    /* To oneDNN, the maximum of -infinities is the lowest finite number. */
    if (attrs->kind != POOL_MAX) sprinkle(trial, 0, &(double){-INFINITY}, 1, 10);
    trial->absolute = 1e-6;
}

CONFORMANCE(recurrent_layer, OP_RECURRENCE, 120, 40)
CONFORMANCE(linear_attention, OP_LINEAR_ATTENTION, 40, 16)
CONFORMANCE(rare_pool, OP_POOL, 80, 24)
