/* Lifetimes and refusals. tests/python checks the format itself against NumPy. */
#include <stdatomic.h>

#include "api/tensor/dlpack.h"
#include "tests/support/tensors.h"

static const float four[] = {1, 2, 3, 4};

static void count_deletion(DLManagedTensor *managed) {
    count_release(managed->manager_ctx);
}

TEST(dlpack, the_deleter_runs_once_and_never_after_a_refusal) {
    weir_engine *engine = ENGINE_WITH(.threads = 1);
    float data[] = {0, 1, 2};
    atomic_int deleted = 0;
    const DLManagedTensor good = {
        {data, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, (int64_t[]){2}, NULL, sizeof(float)},
        &deleted,
        count_deletion};
    DLManagedTensor cases[] = {good, good, good, good, good, good, good};
    cases[0].dl_tensor.dtype.lanes = 4;
    cases[1].dl_tensor.device.device_type = kDLOpenCL;
    cases[2].dl_tensor.ndim = -1;
    cases[3].dl_tensor.shape = NULL;
    cases[4].dl_tensor.byte_offset = 1;
    cases[5].dl_tensor.data = NULL;
    const char *const parts[] = {"4 lanes", "type 4", "rank -1", "shape is", "aligned", "NULL"};
    weir_tensor *x;
    for (int i = 0; i < 6; i++) {
        CHECK_FAILS(weir_tensor_from_dlpack(engine, &cases[i], NULL, &x),
                    i < 2 ? WEIR_UNSUPPORTED : WEIR_INVALID_ARGUMENT, parts[i]);
    }
    struct DLManagedTensorVersioned future = {.version = {2, 0}};
    CHECK_FAILS(weir_tensor_from_dlpack_versioned(engine, &future, NULL, &x), WEIR_UNSUPPORTED,
                "DLPack 2");
    CHECK_OK(weir_tensor_from_dlpack(engine, &cases[6], NULL, &x));
    CHECK_FLOATS(x, 1, 2);

    /* Lent on again, it stays in use past the shutdown. */
    DLManagedTensor *onward;
    CHECK_OK(weir_tensor_to_dlpack(x, NULL, &onward));
    weir_tensor_release(x);
    finish_engine(engine);
    CHECK_EQ(deleted, 0);
    onward->deleter(onward);
    CHECK_EQ(deleted, 1);
}

TEST(dlpack, exported_memory_outlives_its_tensor_and_its_engine) {
    weir_engine *engine = ENGINE_WITH(.threads = 1);
    DLManagedTensor *lent[3];
    weir_tensor *x[] = {tensor_on(engine, THE_CPU, FLOATS(4), four),
                        tensor_on(engine, THE_CPU, FLOATS(2), four + 2)};
    for (int i = 0; i < 3; i++) CHECK_OK(weir_tensor_to_dlpack(x[i / 2], NULL, &lent[i]));
    RELEASE(x[0], x[1]);
    finish_engine(engine);
    weir_shutdown();
    for (int i = 0; i < 3; i++) {
        CHECK_NEAR(((float *)lent[i]->dl_tensor.data)[1], i < 2 ? 2 : 4, 0);
        lent[i]->deleter(lent[i]);
    }
}

TEST(dlpack, an_engine_shuts_down_while_it_holds_its_own_export) {
    weir_engine *engine = ENGINE_WITH(.threads = 1);
    weir_tensor *x = tensor_on(engine, THE_CPU, FLOATS(4), four), *again;
    struct DLManagedTensorVersioned *lent;
    CHECK_OK(weir_tensor_to_dlpack_versioned(x, NULL, &lent));
    CHECK_OK(weir_tensor_from_dlpack_versioned(engine, lent, NULL, &again));
    weir_tensor_release(x);
    CHECK_FLOATS(again, 1, 2, 3, 4);
    weir_leaks leaks = {.struct_size = sizeof leaks};
    CHECK_OK(weir_engine_close(engine, WEIR_CLOSE_DRAIN, &leaks));
    CHECK_EQ(leaks.handles, 1);
    weir_engine_destroy(engine);
    weir_tensor_release(again);
}
