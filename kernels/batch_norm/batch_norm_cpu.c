/* Both primitives sum over the rows, work out a linear map for each channel, and apply it.
 *
 * The rows are cut into a fixed number of parts, whichever thread takes them. A part is summed in
 * short chunks of floats that go into doubles. The variance is taken about the mean of each part's
 * first chunk, so a large mean costs no accuracy although x is read only once for it. */
#include "kernels/batch_norm/batch_norm.h"

#include <math.h>

#include "kernels/cpu/simd.h"
#include "kernels/cpu/state.h"
#include "kernels/cpu/team.h"

enum { CHUNK_ROWS = 128, PARTS_PER_THREAD = 8 };

/* Each has an entry for each channel. */
enum { CENTRES, X_FACTORS, OTHER_FACTORS, SHIFTS, MAP_LISTS };
enum { PART_CENTRES, CHUNK_SUMS, CHUNK_PRODUCTS, PART_LISTS };

typedef struct norm_state {
    const simd_routines *simd;
    int team, parts;
    int64_t rows, channels, list_length;
    size_t map_offset;
    member_space lists, totals; /* Of each part. The totals are its sums, and then its products. */
} norm_state;

static weir_status prepare(kernel_setup *setup) {
    const tensor_desc *x = setup->call->inputs;
    if (desc_count(x) == 0) return decline("the batch is empty");
    norm_state state = {
        .simd = simd_choose(), .rows = desc_count(x) / x->dims[1], .channels = x->dims[1]};
    state.list_length = (int64_t)round_up(state.channels, state.simd->lanes);
    state.team = team_size(setup, (double)desc_count(x) / 2);
    state.parts = (int)MIN(ceil_div(state.rows, CHUNK_ROWS), PARTS_PER_THREAD * state.team);
    state.map_offset = workspace_add(setup, MAP_LISTS * (size_t)state.list_length * sizeof(float));
    state.lists =
        member_space_add(setup, state.parts, PART_LISTS * state.list_length, sizeof(float));
    state.totals = member_space_add(setup, state.parts, 2 * state.channels, sizeof(double));
    return state_keep(setup, &state, sizeof state);
}

typedef struct norm_job {
    const kernel_run *run;
    const norm_state *state;
    channel_rows all;
    float *lists[MAP_LISTS];
    float low;
} norm_job;

static norm_job job_of(const kernel_run *run, const float *x) {
    const norm_state *state = run->state;
    float *lists = workspace_at(run, state->map_offset);
    memset(lists, 0, MAP_LISTS * (size_t)state->list_length * sizeof *lists);
    norm_job job = {
        run, state, {state->rows, state->channels, x, .centres = lists}, .low = -INFINITY};
    for (int i = 0; i < MAP_LISTS; i++) job.lists[i] = lists + i * state->list_length;
    return job;
}

static channel_rows some_rows(channel_rows rows, int64_t first, int64_t end) {
    rows.rows = end - first;
    rows.x += first * rows.channels;
    if (rows.other) rows.other += first * rows.channels;
    if (rows.gate) rows.gate += first * rows.channels;
    return rows;
}

static int64_t first_row(const norm_state *state, int64_t part) {
    return state->rows * part / state->parts;
}

static void sum_part(const norm_job *job, int part) {
    const norm_state *state = job->state;
    const int64_t channels = state->channels, first = first_row(state, part),
                  end = first_row(state, part + 1);
    float *centres = member_space_at(job->run, state->lists, part);
    float *sums = centres + CHUNK_SUMS * state->list_length;
    float *products = centres + CHUNK_PRODUCTS * state->list_length;
    channel_rows rows = job->all;
    if (!rows.other) {
        channel_rows chunk = some_rows(rows, first, MIN(first + CHUNK_ROWS, end));
        state->simd->sum_channels(&chunk, sums, products);
        for (int64_t c = 0; c < state->list_length; c++) centres[c] = sums[c] / (float)chunk.rows;
        rows.centres = centres;
    }
    double *totals = member_space_at(job->run, state->totals, part);
    memset(totals, 0, 2 * (size_t)channels * sizeof *totals);
    for (int64_t row = first; row < end; row += CHUNK_ROWS) {
        channel_rows chunk = some_rows(rows, row, MIN(row + CHUNK_ROWS, end));
        state->simd->sum_channels(&chunk, sums, products);
        for (int64_t c = 0; c < channels; c++) {
            totals[c] += sums[c];
            totals[channels + c] += products[c];
        }
    }
}

static void sum_parts(const void *job, int64_t begin, int64_t end, int member) {
    (void)member;
    for (int64_t part = begin; part < end; part++) sum_part(job, (int)part);
}

static void map_rows(const void *opaque, int64_t begin, int64_t end, int member) {
    (void)member;
    const norm_job *job = opaque;
    const channel_rows rows = some_rows(job->all, begin, end);
    const channel_map map = {job->lists[X_FACTORS], job->lists[OTHER_FACTORS], job->lists[SHIFTS],
                             job->low};
    job->state->simd->map_channels(&rows, &map,
                                   (float *)job->run->outputs[0] + begin * rows.channels);
}

static void merge_moments(const norm_job *job, int64_t channel, double *mean, double *variance) {
    const norm_state *state = job->state;
    const double origin = job->all.x[channel];
    double sum = 0, squares = 0;
    for (int part = 0; part < state->parts; part++) {
        const double *totals = member_space_at(job->run, state->totals, part);
        const float *centres = member_space_at(job->run, state->lists, part);
        double centre = centres[channel] - origin;
        double rows = (double)(first_row(state, part + 1) - first_row(state, part));
        sum += totals[channel] + rows * centre;
        squares +=
            totals[state->channels + channel] + (2 * totals[channel] + rows * centre) * centre;
    }
    double distance = sum / (double)state->rows;
    *mean = origin + distance;
    *variance = squares / (double)state->rows - distance * distance;
    if (*variance < 0) *variance = 0;
}

static weir_status run_forward(const kernel_run *run) {
    const norm_state *state = run->state;
    const batch_norm_attrs *attrs = &run->call->attrs->batch_norm;
    const float *scale = run->inputs[BATCH_NORM_SCALE], *bias = run->inputs[BATCH_NORM_BIAS];
    float *means = run->outputs[BATCH_NORM_MEAN], *variances = run->outputs[BATCH_NORM_VARIANCE];
    norm_job job = job_of(run, run->inputs[BATCH_NORM_X]);
    TRY(team_run(run, state->team, state->parts, sum_parts, &job));
    for (int64_t c = 0; c < state->channels; c++) {
        double mean, variance;
        merge_moments(&job, c, &mean, &variance);
        double factor = scale[c] / sqrt(variance + attrs->epsilon);
        job.lists[CENTRES][c] = means[c] = (float)mean;
        variances[c] = (float)variance;
        job.lists[X_FACTORS][c] = (float)factor;
        job.lists[OTHER_FACTORS][c] = 1;
        job.lists[SHIFTS][c] = (float)(bias[c] - (mean - means[c]) * factor);
    }
    job.all.other = run->inputs[BATCH_NORM_RESIDUAL];
    if (attrs->rectifies) job.low = 0;
    return team_run(run, state->team, state->rows, map_rows, &job);
}

static weir_status run_backward(const kernel_run *run) {
    const norm_state *state = run->state;
    const float *scale = run->inputs[BATCH_NORM_GRAD_SCALE];
    const float *variance = run->inputs[BATCH_NORM_GRAD_VARIANCE];
    float *dscale = run->outputs[BATCH_NORM_DSCALE], *dbias = run->outputs[BATCH_NORM_DBIAS];
    norm_job job = job_of(run, run->inputs[BATCH_NORM_GRAD_X]);
    job.all.other = run->inputs[BATCH_NORM_GRAD_DY];
    job.all.gate = run->inputs[BATCH_NORM_GRAD_GATE];
    memcpy(job.lists[CENTRES], run->inputs[BATCH_NORM_GRAD_MEAN],
           (size_t)state->channels * sizeof(float));
    TRY(team_run(run, state->team, state->parts, sum_parts, &job));
    for (int64_t c = 0; c < state->channels; c++) {
        double sum = 0, product = 0;
        for (int part = 0; part < state->parts; part++) {
            const double *totals = member_space_at(run, state->totals, part);
            sum += totals[c];
            product += totals[state->channels + c];
        }
        double inverse = 1 / sqrt((double)variance[c] + run->call->attrs->batch_norm.epsilon);
        double factor = scale[c] * inverse, share = -factor / (double)state->rows;
        dscale[c] = (float)(product * inverse);
        dbias[c] = (float)sum;
        job.lists[X_FACTORS][c] = (float)(share * product * inverse * inverse);
        job.lists[OTHER_FACTORS][c] = (float)factor;
        job.lists[SHIFTS][c] = (float)(share * sum);
    }
    return team_run(run, state->team, state->rows, map_rows, &job);
}

static const kernel forward_kernel = {"cpu batch norm", prepare, run_forward, free};
static const kernel backward_kernel = {"cpu batch norm gradient", prepare, run_backward, free};

const kernel *const batch_norm_cpu_kernels[] = {&forward_kernel, NULL};
const kernel *const batch_norm_grad_cpu_kernels[] = {&backward_kernel, NULL};
