/* cuDNN's graph API against the definition of a convolution. */
#include <math.h>
#include <stdlib.h>

#include "kernels/cuda/libraries.h"
#include "tests/simgpu/tests/rig.h"

/* Tensor ids. The last three are virtual. */
enum { X, W, Y, RESIDUAL, BIAS, REAL_TENSORS, CONVOLVED = REAL_TENSORS, SUMMED, BIASED, TENSORS };
enum { MAX_RANK = 5, MAX_DESCRIPTORS = 256, MAX_CONFIGS = 64 };

typedef cudnnBackendDescriptor_t descriptor;

typedef struct conv {
    int64_t axes, batch, channels, filters, groups, size[3], kernel[3], stride[3], dilation[3],
        padding[3];
    bool fused, flipped;
    enum { FORWARD, BACKWARD_DATA, BACKWARD_FILTER } direction;
    /* Set by `describe`: */
    int64_t shapes[TENSORS][MAX_RANK], strides[TENSORS][MAX_RANK], counts[TENSORS];
    float *host[REAL_TENSORS];
    CUdeviceptr device[REAL_TENSORS];
    cudnnHandle_t handle;
    descriptor graph, made[MAX_DESCRIPTORS];
    int made_count;
} conv;

#define CREATE(c, kind) create(c, CUDNN_BACKEND_##kind##_DESCRIPTOR)
#define SET(target, name, type, count, values)                                                     \
    SUCCEEDS(cudnn.cudnnBackendSetAttribute(target, CUDNN_ATTR_##name, CUDNN_TYPE_##type, count,   \
                                            values))
#define LINK(target, name, child) SET(target, name, BACKEND_DESCRIPTOR, 1, &(child))
#define GET(target, name, type, room, count, values)                                               \
    SUCCEEDS(cudnn.cudnnBackendGetAttribute(target, CUDNN_ATTR_##name, CUDNN_TYPE_##type, room,    \
                                            count, values))

static const cudnnDataType_t fp32 = CUDNN_DATA_FLOAT;

static descriptor create(conv *c, cudnnBackendDescriptorType_t type) {
    CHECK(c->made_count < MAX_DESCRIPTORS);
    SUCCEEDS(cudnn.cudnnBackendCreateDescriptor(type, &c->made[c->made_count]));
    return c->made[c->made_count++];
}

static descriptor finalized(descriptor made) {
    SUCCEEDS(cudnn.cudnnBackendFinalize(made));
    return made;
}

/* Channels last. */
static descriptor make_tensor(conv *c, int64_t id) {
    int64_t *shape = c->shapes[id], *strides = c->strides[id], count;
    shape[0] = id == W ? c->filters : id == BIAS ? 1 : c->batch;
    count = shape[1] = id == X ? c->channels : id == W ? c->channels / c->groups : c->filters;
    strides[1] = 1;
    for (int64_t i = c->axes - 1; i >= 0; i--) {
        int64_t output =
            (c->size[i] + 2 * c->padding[i] - (c->kernel[i] - 1) * c->dilation[i] - 1) /
                c->stride[i] +
            1;
        shape[2 + i] = id == X ? c->size[i] : id == W ? c->kernel[i] : id == BIAS ? 1 : output;
        strides[2 + i] = count;
        count *= shape[2 + i];
    }
    strides[0] = count;
    c->counts[id] = count * shape[0];
    descriptor made = CREATE(c, TENSOR);
    SET(made, TENSOR_UNIQUE_ID, INT64, 1, &id);
    SET(made, TENSOR_DATA_TYPE, DATA_TYPE, 1, &fp32);
    SET(made, TENSOR_BYTE_ALIGNMENT, INT64, 1, &(int64_t){16});
    SET(made, TENSOR_DIMENSIONS, INT64, c->axes + 2, shape);
    SET(made, TENSOR_STRIDES, INT64, c->axes + 2, strides);
    SET(made, TENSOR_IS_VIRTUAL, BOOLEAN, 1, &(bool){id >= REAL_TENSORS});
    return finalized(made);
}

#define DESCRIBE_OPERATION(kind, prefix, x_name, w_name, y_name)                                   \
    do {                                                                                           \
        made = CREATE(c, OPERATION_CONVOLUTION_##kind);                                            \
        LINK(made, OPERATION_CONVOLUTION_##prefix##_CONV_DESC, settings);                          \
        LINK(made, OPERATION_CONVOLUTION_##prefix##_##x_name, x);                                  \
        LINK(made, OPERATION_CONVOLUTION_##prefix##_##w_name, w);                                  \
        LINK(made, OPERATION_CONVOLUTION_##prefix##_##y_name, y);                                  \
        SET(made, OPERATION_CONVOLUTION_##prefix##_ALPHA, FLOAT, 1, &(float){1});                  \
        SET(made, OPERATION_CONVOLUTION_##prefix##_BETA, FLOAT, 1, &(float){0});                   \
    } while (0)

/* Not yet finalized. Each tensor stands for its gradient too. */
static descriptor make_operation(conv *c, descriptor x, descriptor w, descriptor y) {
    descriptor settings = CREATE(c, CONVOLUTION), made = NULL;
    cudnnConvolutionMode_t mode = c->flipped ? CUDNN_CONVOLUTION : CUDNN_CROSS_CORRELATION;
    SET(settings, CONVOLUTION_COMP_TYPE, DATA_TYPE, 1, &fp32);
    SET(settings, CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, 1, &mode);
    SET(settings, CONVOLUTION_SPATIAL_DIMS, INT64, 1, &c->axes);
    SET(settings, CONVOLUTION_FILTER_STRIDES, INT64, c->axes, c->stride);
    SET(settings, CONVOLUTION_DILATIONS, INT64, c->axes, c->dilation);
    SET(settings, CONVOLUTION_PRE_PADDINGS, INT64, c->axes, c->padding);
    SET(settings, CONVOLUTION_POST_PADDINGS, INT64, c->axes, c->padding);
    finalized(settings);
    switch (c->direction) {
    case FORWARD: DESCRIBE_OPERATION(FORWARD, FORWARD, X, W, Y); break;
    case BACKWARD_DATA: DESCRIBE_OPERATION(BACKWARD_DATA, BWD_DATA, DX, W, DY); break;
    case BACKWARD_FILTER: DESCRIBE_OPERATION(BACKWARD_FILTER, BWD_FILTER, X, DW, DY); break;
    }
    return made;
}

/* A sum, or with no `b` a ReLU. */
static descriptor make_pointwise(conv *c, descriptor x, descriptor b, descriptor y) {
    descriptor settings = CREATE(c, POINTWISE), made = CREATE(c, OPERATION_POINTWISE);
    cudnnPointwiseMode_t mode = b ? CUDNN_POINTWISE_ADD : CUDNN_POINTWISE_RELU_FWD;
    SET(settings, POINTWISE_MODE, POINTWISE_MODE, 1, &mode);
    SET(settings, POINTWISE_MATH_PREC, DATA_TYPE, 1, &fp32);
    finalized(settings);
    LINK(made, OPERATION_POINTWISE_PW_DESCRIPTOR, settings);
    LINK(made, OPERATION_POINTWISE_XDESC, x);
    if (b) LINK(made, OPERATION_POINTWISE_BDESC, b);
    LINK(made, OPERATION_POINTWISE_YDESC, y);
    return finalized(made);
}

static void describe(rig *r, conv *c) {
    CHECK_OK(library_load(&cudnn_library));
    SUCCEEDS(cudnn.cudnnCreate(&c->handle));
    SUCCEEDS(cudnn.cudnnSetStream(c->handle, r->stream));
    test_random random = {4};
    descriptor t[TENSORS];
    for (int id = 0; id < TENSORS; id++) t[id] = make_tensor(c, id);
    for (int id = 0; id < REAL_TENSORS; id++)
        c->host[id] = rig_random_floats(r, &random, (size_t)c->counts[id], &c->device[id]);
    descriptor operations[] = {
        finalized(make_operation(c, t[X], t[W], t[c->fused ? CONVOLVED : Y])),
        make_pointwise(c, t[CONVOLVED], t[RESIDUAL], t[SUMMED]),
        make_pointwise(c, t[SUMMED], t[BIAS], t[BIASED]), make_pointwise(c, t[BIASED], NULL, t[Y])};
    c->graph = CREATE(c, OPERATIONGRAPH);
    SET(c->graph, OPERATIONGRAPH_HANDLE, HANDLE, 1, &c->handle);
    SET(c->graph, OPERATIONGRAPH_OPS, BACKEND_DESCRIPTOR, c->fused ? 4 : 1, operations);
    finalized(c->graph);
}

static void release(conv *c) {
    while (c->made_count) SUCCEEDS(cudnn.cudnnBackendDestroyDescriptor(c->made[--c->made_count]));
    for (int id = 0; id < REAL_TENSORS; id++) free(c->host[id]);
    SUCCEEDS(cudnn.cudnnDestroy(c->handle));
}

/* Whether it keeps fp32's precision: no tensor cores, and no transform of the inputs. */
static bool is_exact(descriptor config) {
    descriptor engine;
    cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
    int64_t count = 0;
    SUCCEEDS(cudnn.cudnnBackendCreateDescriptor(CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine));
    GET(config, ENGINECFG_ENGINE, BACKEND_DESCRIPTOR, 1, &count, &engine);
    GET(engine, ENGINE_NUMERICAL_NOTE, NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT, &count,
        notes);
    SUCCEEDS(cudnn.cudnnBackendDestroyDescriptor(engine));
    for (int64_t i = 0; i < count; i++)
        if (notes[i] != CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC &&
            notes[i] != CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP)
            return false;
    return true;
}

static descriptor first_plan(conv *c, cudnnBackendHeurMode_t mode, bool exact) {
    descriptor heuristic = CREATE(c, ENGINEHEUR), configs[MAX_CONFIGS];
    LINK(heuristic, ENGINEHEUR_OPERATION_GRAPH, c->graph);
    SET(heuristic, ENGINEHEUR_MODE, HEUR_MODE, 1, &mode);
    int64_t count = 0;
    for (int i = 0; i < MAX_CONFIGS; i++) configs[i] = CREATE(c, ENGINECFG);
    GET(finalized(heuristic), ENGINEHEUR_RESULTS, BACKEND_DESCRIPTOR, MAX_CONFIGS, &count, configs);
    for (int64_t i = 0; i < count; i++) {
        if (exact && !is_exact(configs[i])) continue;
        descriptor plan = CREATE(c, EXECUTION_PLAN);
        SET(plan, EXECUTION_PLAN_HANDLE, HANDLE, 1, &c->handle);
        LINK(plan, EXECUTION_PLAN_ENGINE_CONFIG, configs[i]);
        if (cudnn.cudnnBackendFinalize(plan) == CUDNN_STATUS_SUCCESS) return plan;
    }
    return NULL;
}

static cudnnStatus_t execute(rig *r, conv *c, descriptor plan) {
    int64_t count = c->fused ? REAL_TENSORS : Y + 1, workspace_size = 0, fetched;
    GET(plan, EXECUTION_PLAN_WORKSPACE_SIZE, INT64, 1, &fetched, &workspace_size);
    CUdeviceptr workspace = rig_upload(r, NULL, (size_t)workspace_size + 1);
    descriptor pack = CREATE(c, VARIANT_PACK);
    SET(pack, VARIANT_PACK_UNIQUE_IDS, INT64, count, ((int64_t[]){X, W, Y, RESIDUAL, BIAS}));
    SET(pack, VARIANT_PACK_DATA_POINTERS, VOID_PTR, count, c->device);
    SET(pack, VARIANT_PACK_WORKSPACE, VOID_PTR, 1, &workspace);
    return cudnn.cudnnBackendExecute(c->handle, plan, finalized(pack));
}

static int64_t coordinate(const conv *c, int id, int64_t offset, int64_t axis) {
    return offset / c->strides[id][axis] % c->shapes[id][axis];
}

/* The element of x that weight `w` multiplies for output `out`, or -1 for padding. */
static int64_t input_at(const conv *c, int64_t out, int64_t w) {
    int64_t group = coordinate(c, Y, out, 1) / (c->filters / c->groups);
    int64_t in = coordinate(c, Y, out, 0) * c->strides[X][0] + group * c->shapes[W][1] +
                 coordinate(c, W, w, 1);
    for (int64_t i = 0; i < c->axes; i++) {
        int64_t tap = coordinate(c, W, w, 2 + i);
        if (c->flipped) tap = c->kernel[i] - 1 - tap;
        int64_t position =
            coordinate(c, Y, out, 2 + i) * c->stride[i] + tap * c->dilation[i] - c->padding[i];
        if (position < 0 || position >= c->size[i]) return -1;
        in += position * c->strides[X][2 + i];
    }
    return in;
}

static int result_of(const conv *c) {
    return c->direction == FORWARD ? Y : c->direction == BACKWARD_DATA ? X : W;
}

/* Each of x, w and y sums the products of the other two. The caller frees the result. */
static double *expected_result(const conv *c) {
    int result = result_of(c), a = (result + 1) % 3, b = (result + 2) % 3;
    double *sums = calloc((size_t)c->counts[result], sizeof *sums);
    CHECK(sums);
    for (int64_t out = 0, taps = c->strides[W][0]; out < c->counts[Y]; out++) {
        int64_t filter = coordinate(c, Y, out, 1);
        for (int64_t w = filter * taps; w < (filter + 1) * taps; w++) {
            int64_t at[] = {[X] = input_at(c, out, w), [W] = w, [Y] = out};
            if (at[X] >= 0) sums[at[result]] += (double)c->host[a][at[a]] * c->host[b][at[b]];
        }
        if (c->fused)
            sums[out] = fmax(sums[out] + c->host[RESIDUAL][out] + c->host[BIAS][filter], 0);
    }
    return sums;
}

static double largest_error(rig *r, conv *c, descriptor plan) {
    CHECK(plan);
    SUCCEEDS(execute(r, c, plan));
    int result = result_of(c);
    float *actual = c->host[result];
    rig_download(r, actual, c->device[result], (size_t)c->counts[result] * sizeof(float));
    double largest = 0, *expected = expected_result(c);
    for (int64_t i = 0; i < c->counts[result]; i++) {
        CHECK(!isnan(actual[i]));
        largest = fmax(largest, fabs(actual[i] - expected[i]));
    }
    free(expected);
    return largest;
}

static void check_convolution(rig *r, conv *c) {
    describe(r, c);
    descriptor plan = first_plan(c, CUDNN_HEUR_MODE_A, true);
    CHECK_NEAR(largest_error(r, c, plan ? plan : first_plan(c, CUDNN_HEUR_MODE_FALLBACK, true)), 0,
               2e-5);
    release(c);
}

static conv random_convolution(test_random *random, int64_t axes) {
    conv c = {.axes = axes, .batch = 2, .groups = random_int(random, 1, 3)};
    c.channels = c.groups * random_int(random, 1, 4);
    c.filters = c.groups * random_int(random, 1, 5);
    for (int i = 0; i < axes; i++) {
        c.size[i] = random_int(random, 5, 9);
        c.kernel[i] = random_int(random, 1, 3);
        c.stride[i] = random_int(random, 1, 2);
        c.dilation[i] = random_int(random, 1, 2);
        c.padding[i] = random_int(random, 0, 1);
    }
    return c;
}

static conv residual_block(void) {
    return (conv){.axes = 2,
                  .batch = 2,
                  .channels = 8,
                  .filters = 8,
                  .groups = 1,
                  .size = {8, 8},
                  .kernel = {3, 3},
                  .stride = {1, 1},
                  .dilation = {1, 1},
                  .padding = {1, 1},
                  .fused = true};
}

TEST(gpu_cudnn, convolutions_match_their_definition) {
    rig r;
    rig_open(&r);
    test_random random = {5};
    for (int n = 0; n < 24; n++) {
        test_note("case %d", n);
        conv c = random_convolution(&random, 2 + n % 2);
        c.flipped = n % 3 == 0;
        check_convolution(&r, &c);
    }
    conv block = residual_block();
    check_convolution(&r, &block);
    rig_close(&r);
}

TEST(gpu_cudnn, gradients_match_their_definition) {
    rig r;
    rig_open(&r);
    test_random random = {7};
    for (int n = 0; n < 16; n++) {
        test_note("case %d", n);
        conv c = random_convolution(&random, n % 8 < 6 ? 2 : 3);
        c.flipped = n % 3 == 0;
        c.direction = n % 2 ? BACKWARD_DATA : BACKWARD_FILTER;
        check_convolution(&r, &c);
    }
    rig_close(&r);
}

TEST(gpu_cudnn, a_wrong_output_size_is_an_error) {
    rig r;
    rig_open(&r);
    conv c = residual_block();
    describe(&r, &c);
    descriptor x = make_tensor(&c, X), w = make_tensor(&c, W), y = make_tensor(&c, Y);
    c.stride[0] = 2;
    for (c.direction = FORWARD; c.direction <= BACKWARD_FILTER; c.direction++) {
        CHECK_EQ(CUDNN_STATUS_CATEGORY(cudnn.cudnnBackendFinalize(make_operation(&c, x, w, y))),
                 CUDNN_STATUS_BAD_PARAM);
    }
    release(&c);
    rig_close(&r);
}

/* The manual does not promise an engine for each of these. */
TEST(sim_cudnn, fuses_at_every_rank) {
    rig r;
    rig_open_simulated(&r, 0);
    test_random random = {6};
    for (int n = 0; n < 18; n++) {
        test_note("case %d", n);
        conv c = random_convolution(&random, 1 + n % 3);
        c.fused = true;
        check_convolution(&r, &c);
    }
    rig_close(&r);
}

TEST(sim_cudnn, the_first_choice_rounds_to_tf32_and_choices_can_be_withheld) {
    rig r;
    rig_open_simulated(&r, 0);
    conv fused = residual_block(), plain = residual_block();
    plain.fused = false;
    describe(&r, &fused);
    describe(&r, &plain);
    double error = largest_error(&r, &fused, first_plan(&fused, CUDNN_HEUR_MODE_A, false));
    CHECK(error > 5e-4 && error < 1e-2);
    unsigned refusals = r.sim->set_refusals(SIMGPU_REFUSE_FUSED_CONV);
    CHECK(!first_plan(&fused, CUDNN_HEUR_MODE_A, false));
    CHECK(first_plan(&plain, CUDNN_HEUR_MODE_FALLBACK, true));
    r.sim->set_refusals(SIMGPU_REFUSE_CONV);
    CHECK(!first_plan(&plain, CUDNN_HEUR_MODE_FALLBACK, false));
    r.sim->set_refusals(refusals);
    release(&fused);
    release(&plain);
    rig_close(&r);
}

TEST(sim_cudnn, the_first_exact_gradient_varies_and_a_fused_one_has_no_engine) {
    rig r;
    rig_open_simulated(&r, 0);
    conv fused = residual_block(), plain = residual_block();
    plain.fused = false;
    fused.direction = plain.direction = BACKWARD_FILTER;
    describe(&r, &fused);
    describe(&r, &plain);
    CHECK(!first_plan(&fused, CUDNN_HEUR_MODE_A, false));
    descriptor plan = first_plan(&plain, CUDNN_HEUR_MODE_A, true);
    double error = largest_error(&r, &plain, plan);
    CHECK(error < 2e-5 && error != largest_error(&r, &plain, plan));
    release(&fused);
    release(&plain);
    rig_close(&r);
}

TEST(sim_cudnn, finds_a_broken_alignment_and_a_missing_wait) {
    rig r;
    rig_open_simulated(&r, 0);
    conv c = residual_block();
    describe(&r, &c);
    descriptor plan = first_plan(&c, CUDNN_HEUR_MODE_A, true);
    c.device[BIAS] += 4;
    CHECK_EQ(execute(&r, &c, plan), CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER);
    CHECK_FOUND(&r, "declared 16-byte aligned");
    c.device[BIAS] -= 4;
    SUCCEEDS(cuda.cuMemsetD8Async(c.device[RESIDUAL] + 4095, 0, 1, r.other_stream));
    SUCCEEDS(execute(&r, &c, plan));
    release(&c);
    rig_close(&r);
    CHECK_FOUND(&r, "cudnnBackendExecute");
}
