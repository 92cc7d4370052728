/* Restoring, which changes the trainer only once the whole file has been checked. */
#include <stdlib.h>

#include "api/train/checkpoint.h"
#include "graph/formats/checkpoint_file.h"
#include "graph/value.h"

#define SAME_MODEL "restore it with the model that saved it"
#define SAME_SETTINGS "restore it with the frozen weights and the momentum that it was saved with"

typedef struct restorer {
    weir_trainer *trainer;
    checkpoint_file file;
    struct destination {
        bool is_known;
        int weight;
        weight_part part;
    } * destinations; /* By the file's tensors. */
} restorer;

static weir_status match_part(restorer *r, int index, weight_part part) {
    const weir_weight *weight = &r->trainer->layout.weights[index];
    safetensor key = {.name = checkpoint_tensor_name(&r->file.memory, weight->name, part)};
    if (!key.name) return fail_no_memory();
    const safetensor *found =
        bsearch(&key, r->file.tensors, r->file.tensor_count, sizeof key, safetensors_by_name);
    if (!found) {
        return fail(WEIR_INVALID_ARGUMENT, "it has no %s \"%.200s\"; %s",
                    part == PART_VALUE ? "weight" : "moments of", weight->name,
                    part == PART_VALUE ? SAME_MODEL : SAME_SETTINGS);
    }
    tensor_desc stored = desc_from_shape(&found->shape), own = desc_from_shape(&weight->shape);
    if (stored.dtype != own.dtype || !desc_same_dims(&stored, &own)) {
        return fail(WEIR_INVALID_ARGUMENT, "\"%.200s\" is %s in it, but %s here; " SAME_MODEL,
                    weight->name, desc_text(&stored).text, desc_text(&own).text);
    }
    r->destinations[found - r->file.tensors] = (struct destination){true, index, part};
    return WEIR_OK;
}

static weir_status match(restorer *r) {
    const weir_trainer *trainer = r->trainer;
    if (r->file.info.optimizer != trainer->options.optimizer) {
        return fail(WEIR_INVALID_ARGUMENT, "it was saved with the optimiser %s, but this is %s",
                    checkpoint_optimizer_name(r->file.info.optimizer),
                    checkpoint_optimizer_name(trainer->options.optimizer));
    }
    r->destinations = REGION_NEW(&r->file.memory, struct destination, r->file.tensor_count);
    if (!r->destinations) return fail_no_memory();
    for (int i = 0; i < trainer->layout.weight_count; i++) {
        for (int part = 0; part < checkpoint_part_count(trainer, i); part++)
            TRY(match_part(r, i, (weight_part)part));
    }
    /* Weights sort last, and a strange one explains its moments. */
    for (size_t i = r->file.tensor_count; i--;) {
        if (r->destinations[i].is_known) continue;
        const char *name = r->file.tensors[i].name;
        return fail(WEIR_INVALID_ARGUMENT, "its \"%.200s\" has no place here; %s", name,
                    strncmp(name, "moment", strlen("moment")) == 0 ? SAME_SETTINGS : SAME_MODEL);
    }
    return WEIR_OK;
}

static weir_status read_and_check(restorer *r, const char *path) {
    byte_source source;
    TRY(source_open(path, &source));
    weir_status status = checkpoint_read_header(&source, &r->file);
    if (status == WEIR_OK) status = checkpoint_read_data(&source, &r->file);
    source_close(&source);
    return status == WEIR_OK ? match(r) : status;
}

static weir_status apply(const restorer *r) {
    weir_trainer *trainer = r->trainer;
    for (int replica = 0; replica < trainer->replica_count; replica++) {
        for (size_t i = 0; i < r->file.tensor_count; i++) {
            TRY(replica_write(&trainer->replicas[replica], r->destinations[i].weight,
                              r->destinations[i].part, r->file.tensors[i].data));
        }
    }
    trainer->options.seed = r->file.info.seed;
    trainer_set_position(trainer, r->file.info.steps, r->file.info.batches);
    return WEIR_OK;
}

static weir_status restore(restorer *r, const char *path) {
    TRY(trainer_settle(r->trainer));
    weir_status status = read_and_check(r, path);
    if (status != WEIR_OK) return fail_within(status, "%s", path);
    status = apply(r);
    return status == WEIR_OK ? WEIR_OK : fail_within(status, "%s was restored only in part", path);
}

weir_status weir_trainer_restore(weir_trainer *trainer, const char *path) {
    if (!trainer || !path) return fail_null_argument();
    TRY(trainer_enter(trainer, __func__));
    restorer r = {.trainer = trainer};
    weir_status status = restore(&r, path);
    region_free(&r.file.memory);
    engine_leave(trainer->engine);
    return status;
}
