#include "api/fit/peers.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "api/train/options.h"
#include "api/train/trainer.h"

enum { NAME_CAPACITY = 48 };

typedef struct exchange {
    weir_collective_kind kind; /* An all-reduce, which takes the greatest, or an all-gather. */
    const void *words;
    size_t bytes;
    const char *name;
    weir_tensor *inputs[MAX_REPLICAS], *outputs[MAX_REPLICAS];
} exchange;

fit_peers peers_of(const weir_trainer *trainer) {
    const weir_communicator_info *ranks = weir_communicator_get_info(trainer->info.communicator);
    int each = trainer->replica_count;
    return (fit_peers){trainer, .process = ranks ? ranks->first_rank / each : 0,
                       .process_count = ranks ? ranks->rank_count / each : 1};
}

/* A read of a GPU's tensor would also wait for later steps, so the result is copied at once. */
static weir_status push_and_copy(const fit_peers *peers, exchange *e, weir_tensor **result) {
    const weir_trainer *trainer = peers->trainer;
    bool gathers = e->kind == WEIR_ALL_GATHER;
    weir_shape own = {WEIR_INT64, 1, {(int64_t)(e->bytes / sizeof(int64_t))}}, all = own;
    if (gathers) all.dims[0] *= (int64_t)peers->process_count * trainer->replica_count;
    for (int i = 0; i < trainer->replica_count; i++) {
        weir_device device = trainer->replicas[i].device;
        TRY(weir_tensor_create_on(trainer->engine, device, &own, &e->inputs[i]));
        TRY(weir_tensor_write(e->inputs[i], e->words, e->bytes));
        TRY(weir_tensor_create_on(trainer->engine, device, &all, &e->outputs[i]));
    }
    weir_collective collective = {
        sizeof collective,     e->kind,        gathers ? WEIR_SUM : WEIR_MAX, .inputs = e->inputs,
        .outputs = e->outputs, .name = e->name};
    TRY(weir_push_collective(trainer->info.communicator, &collective));
    if (trainer_is_on_cpu(trainer)) {
        *result = e->outputs[0];
        e->outputs[0] = NULL;
        return WEIR_OK;
    }
    TRY(weir_tensor_create_pinned(trainer->engine, trainer->replicas[0].device, &all, result));
    return weir_tensor_copy(*result, e->outputs[0]);
}

/* The caller releases `result`, a host tensor, even after a failure. */
static weir_status push(const fit_peers *peers, exchange *e, weir_tensor **result) {
    weir_status status = push_and_copy(peers, e, result);
    for (int i = 0; i < peers->trainer->replica_count; i++) {
        weir_tensor_release(e->inputs[i]);
        weir_tensor_release(e->outputs[i]);
    }
    return status;
}

static weir_status find_difference(const fit_peers *peers, const fit_settings *settings,
                                   const number_text *first) {
    size_t stride = (size_t)peers->trainer->replica_count * MAX_FIT_SETTINGS;
    for (int i = 0; i < settings->count; i++) {
        for (int process = 1; process < peers->process_count; process++) {
            const number_text *other = &first[(size_t)process * stride + (size_t)i];
            if (memcmp(other, &first[i], sizeof *other) == 0) continue;
            return fail(WEIR_INVALID_ARGUMENT,
                        "the job's processes differ: the %s is %.47s in process 0, but %.47s in "
                        "process %d",
                        settings->names[i], first[i].text, other->text, process);
        }
    }
    return WEIR_OK;
}

weir_status peers_compare(const fit_peers *peers, const fit_settings *settings) {
    if (peers->process_count == 1) return WEIR_OK;
    exchange e = {WEIR_ALL_GATHER, settings->values, sizeof settings->values,
                  .name = "all-gather of the job's settings"};
    weir_tensor *result = NULL;
    void *values;
    weir_status status = push(peers, &e, &result);
    if (status == WEIR_OK) status = weir_tensor_data(result, &values);
    if (status == WEIR_OK) status = find_difference(peers, settings, values);
    weir_tensor_release(result);
    return status;
}

static weir_status cast(const fit_peers *peers, uint64_t step, int64_t flag, weir_tensor **result) {
    char name[NAME_CAPACITY];
    snprintf(name, sizeof name, "all-reduce of the stop flag at step %" PRIu64, step);
    return push(peers, &(exchange){WEIR_ALL_REDUCE, &flag, sizeof flag, .name = name}, result);
}

static weir_status count(weir_tensor **vote, bool *out) {
    void *flag;
    weir_status status = weir_tensor_data(*vote, &flag);
    *out = status == WEIR_OK && *(const int64_t *)flag;
    weir_tensor_release(*vote);
    *vote = NULL;
    return status;
}

weir_status peers_vote(fit_peers *peers, uint64_t step, bool wants_to_stop, bool *stops) {
    *stops = peers->process_count == 1 && wants_to_stop;
    if (peers->process_count == 1) return WEIR_OK;
    weir_tensor **vote = &peers->votes[step % VOTE_DELAY];
    if (*vote) TRY(count(vote, stops));
    return cast(peers, step, wants_to_stop, vote);
}

weir_status peers_meet(const fit_peers *peers, uint64_t step) {
    if (peers->process_count == 1) return WEIR_OK;
    weir_tensor *vote = NULL;
    bool ignored;
    weir_status status = cast(peers, step, 1, &vote);
    if (status == WEIR_OK) status = count(&vote, &ignored);
    weir_tensor_release(vote);
    return status;
}

void peers_release(fit_peers *peers) {
    for (int i = 0; i < VOTE_DELAY; i++) weir_tensor_release(peers->votes[i]);
}
