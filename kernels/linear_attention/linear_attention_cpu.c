/* A thread takes a band of one head's columns through all of the steps, so its state stays in the
 * first-level cache. */
#include "kernels/cpu/state.h"
#include "kernels/cpu/team.h"
#include "kernels/linear_attention/linear_attention.h"

/* A fixed width lets the compiler keep a row in vector registers. */
enum { BAND = 16 };
typedef float band[BAND];
#define EACH_COLUMN for (int j = 0; j < BAND; j++)

typedef struct linear_state {
    int team;
    member_space bands;
} linear_state;

static weir_status prepare(kernel_setup *setup) {
    linear_state state = {.team = team_size(setup, linear_attention_op.steps(setup->call) / 4)};
    state.bands =
        member_space_add(setup, state.team, setup->call->inputs[LINEAR_KEYS].dims[3], sizeof(band));
    return state_keep(setup, &state, sizeof state);
}

typedef struct band_work {
    linear_operand in[LINEAR_INPUT_COUNT];
    int64_t key_size, first, width;
    band *state;
} band_work;

static void read_band(const band_work *work, int input, int64_t row, float *out) {
    EACH_COLUMN
    out[j] = j < work->width ? linear_read(&work->in[input], row, work->first + j, 0) : 0;
}

/* A row of the queries or the keys, times the state. */
static void recall(const band_work *work, int input, int64_t row, float *out) {
    band sums = {0};
    for (int64_t k = 0; k < work->key_size; k++) {
        const float weight = linear_read(&work->in[input], row, k, 0);
        EACH_COLUMN sums[j] += weight * work->state[k][j];
    }
    memcpy(out, sums, sizeof sums);
}

static void learn(const band_work *work, int64_t t) {
    for (int64_t k = 0; work->in[LINEAR_DECAYS].data && k < work->key_size; k++) {
        const float decay = linear_read(&work->in[LINEAR_DECAYS], t, k, 1);
        EACH_COLUMN work->state[k][j] *= decay;
    }
    band value, recalled;
    read_band(work, LINEAR_VALUES, t, value);
    if (work->in[LINEAR_RATES].data) {
        const float rate = linear_read(&work->in[LINEAR_RATES], t, 0, 1);
        recall(work, LINEAR_KEYS, t, recalled);
        EACH_COLUMN value[j] = rate * (value[j] - recalled[j]);
    }
    for (int64_t k = 0; k < work->key_size; k++) {
        const float key = linear_read(&work->in[LINEAR_KEYS], t, k, 0);
        EACH_COLUMN work->state[k][j] += key * value[j];
    }
}

static void attend(const void *job, int64_t begin, int64_t end, int member) {
    const kernel_run *run = job;
    const linear_state *state = run->state;
    const linear_attention_args args =
        linear_attention_args_of(run->call, run->inputs, run->outputs[0]);
    const int64_t bands = ceil_div(args.value_size, BAND);
    band_work work = {.key_size = args.key_size,
                      .state = member_space_at(run, state->bands, member)};
    for (int64_t item = begin; item < end; item++) {
        for (int i = 0; i < LINEAR_INPUT_COUNT; i++)
            work.in[i] = linear_head(&args, i, item / bands);
        work.first = item % bands * BAND;
        work.width = MIN(BAND, args.value_size - work.first);
        float *out =
            args.output + linear_offset(&args, args.output_strides, item / bands) + work.first;
        const size_t bytes = (size_t)work.width * sizeof *out;

        for (int64_t k = 0; k < args.key_size; k++)
            read_band(&work, LINEAR_STATE, k, work.state[k]);
        for (int64_t t = 0; t < args.steps; t++) {
            learn(&work, t);
            for (int64_t query = t; query < args.queries; query += args.steps) {
                band answer;
                recall(&work, LINEAR_QUERIES, query, answer);
                memcpy(out + query * args.value_size, answer, bytes);
            }
        }
        for (int64_t k = 0; k < args.key_size; k++) {
            memcpy(out + (args.queries + k) * args.value_size, work.state[k], bytes);
        }
    }
}

static weir_status run(const kernel_run *run) {
    const linear_state *state = run->state;
    const int64_t *sizes = run->call->outputs[0].dims;
    return team_run(run, state->team, sizes[0] * sizes[1] * ceil_div(sizes[3], BAND), attend, run);
}

static const kernel linear_attention = {"cpu linear attention", prepare, run, free};

const kernel *const linear_attention_cpu_kernels[] = {&linear_attention, NULL};
