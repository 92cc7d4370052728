/* Communicators, and a collective of each shape. */
#include "tests/support/tensors.h"
#include "tests/sweeps/sweep.h"

static weir_status reduce_and_gather(attempt *at, weir_communicator *communicator) {
    const weir_communicator_info *info = weir_communicator_get_info(communicator);
    const int ranks = info->rank_count;
    weir_tensor **values = at->tensors, **gathered = at->tensors + ranks;
    for (int i = 0; i < ranks; i++) {
        TRY(weir_tensor_create_on(at->engine, info->devices[i], &FLOATS(1), &values[i]));
        TRY(weir_tensor_create_on(at->engine, info->devices[i], &FLOATS(ranks), &gathered[i]));
        TRY(weir_tensor_write(values[i], &(float){(float)(5 + i)}, sizeof(float)));
    }
    weir_collective sum = {sizeof sum, WEIR_ALL_REDUCE, .inputs = values};
    weir_collective gather = {sizeof gather, WEIR_ALL_GATHER, .inputs = values,
                              .outputs = gathered};
    TRY(weir_push_collective(communicator, &sum));
    TRY(weir_push_collective(communicator, &gather));
    for (int i = 0; i < ranks; i++) {
        float all[2];
        TRY(weir_tensor_read(gathered[i], all, (size_t)ranks * sizeof *all));
        EXPECT(ranks == 1 ? all[0] == 5 : all[0] == 11 && all[1] == 11);
    }
    return WEIR_OK;
}

static weir_status communicate(attempt *at) {
    const weir_device gpus[] = {GPU(0), GPU(1)};
    weir_communicator_options options = {sizeof options, gpus,
                                         .device_count = at->device.kind == WEIR_CPU ? 0 : 2};
    weir_communicator *communicator;
    TRY(weir_communicator_create(at->engine, &options, &communicator));
    weir_status status = reduce_and_gather(at, communicator);
    weir_communicator_release(communicator);
    return status;
}

TEST(sweep, collectives) {
    SWEEP(communicate);
}

TEST(sweep, collectives_on_two_gpus) {
    SWEEP(communicate, .gpus = 2);
}
