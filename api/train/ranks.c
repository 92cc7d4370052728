/* Making sure that a job's processes begin as one. */
#include "api/train/options.h"
#include "api/train/trainer.h"
#include "engine/base/util.h"

/* The greatest of a number and of its negation tell every rank whether all gave the same. */
static weir_status compare(const weir_trainer *trainer, weir_tensor **tensors) {
    enum { MODEL, OPTIONS, HASH_COUNT };
    int64_t hashes[2 * HASH_COUNT] = {[MODEL] = (int64_t)(layout_hash(&trainer->layout) >> 1),
                                      [OPTIONS] =
                                          (int64_t)(trainer_options_hash(&trainer->options) >> 1)};
    for (int i = 0; i < HASH_COUNT; i++) hashes[HASH_COUNT + i] = -hashes[i];
    weir_shape shape = {WEIR_INT64, 1, {COUNT_OF(hashes)}};
    for (int i = 0; i < trainer->replica_count; i++) {
        TRY(weir_tensor_create_on(trainer->engine, trainer->replicas[i].device, &shape,
                                  &tensors[i]));
        TRY(weir_tensor_write(tensors[i], hashes, sizeof hashes));
    }
    weir_collective greatest = {sizeof greatest, WEIR_ALL_REDUCE, WEIR_MAX, .inputs = tensors,
                                .name = "all-reduce of the settings"};
    TRY(weir_push_collective(trainer->info.communicator, &greatest));
    TRY(weir_tensor_read(tensors[0], hashes, sizeof hashes));
    for (int i = 0; i < HASH_COUNT; i++) {
        if (hashes[i] == -hashes[HASH_COUNT + i]) continue;
        return fail(WEIR_INVALID_ARGUMENT, "the job's processes differ in %s",
                    i == MODEL ? "their models, frozen weights or bucket sizes"
                               : "their loss, optimizer, schedule, precision or seed");
    }
    return WEIR_OK;
}

static weir_status broadcast(const weir_trainer *trainer, int bucket) {
    weir_tensor *tensors[MAX_REPLICAS];
    for (int i = 0; i < trainer->replica_count; i++) {
        tensors[i] = trainer->replicas[i].states[bucket].tensor;
    }
    weir_collective from_first = {sizeof from_first, WEIR_BROADCAST, .inputs = tensors,
                                  .name = "broadcast of the weights"};
    TRY(weir_push_collective(trainer->info.communicator, &from_first));
    for (int i = 0; i < trainer->replica_count; i++) TRY(weir_var_wait(tensors[i]->var));
    return WEIR_OK;
}

weir_status trainer_join_ranks(const weir_trainer *trainer) {
    const weir_communicator_info *ranks = weir_communicator_get_info(trainer->info.communicator);
    if (!ranks || ranks->rank_count == trainer->replica_count) return WEIR_OK;
    weir_tensor *tensors[MAX_REPLICAS] = {0};
    weir_status status = compare(trainer, tensors);
    for (int i = 0; i < trainer->replica_count; i++) weir_tensor_release(tensors[i]);
    TRY(status);
    for (int i = 0; i < trainer->layout.bucket_count; i++) TRY(broadcast(trainer, i));
    return broadcast(trainer, FIXED_BUCKET);
}
