/* Comparing the ranks' calls. Each logs its own before it reads the others', so of two ranks that
 * disagree at least one sees it. A real NCCL would hang, or mix their data. */
#include "tests/simgpu/nccl/rank.h"

enum { DEVICE_COUNT = 16 };

static call_name latest_of_device[DEVICE_COUNT];

const char *function_name(int kind) {
    static const char *const names[] = {"ncclAllReduce", "ncclBroadcast", "ncclAllGather",
                                        "ncclReduceScatter"};
    return names[kind];
}

/* NULL unless that rank has issued it, and lately. */
static const log_entry *entry_of(const meeting *shared, int index, uint64_t number) {
    uint64_t issued = shared->seats[index].issued;
    if (number > issued || issued - number >= LOG_LENGTH / 2) return NULL;
    return &shared->seats[index].log[number % LOG_LENGTH];
}

typedef struct description {
    char text[TEXT_SIZE / 4];
} description;

static description describe(const signature *call) {
    description made;
    snprintf(made.text, sizeof made.text, "%s (count %" PRIu64 ", type %d, operation %d, root %d)",
             function_name(call->kind), call->count, call->type, call->operation, call->root);
    return made;
}

static ncclResult_t compare_signatures(const rank *self, const request *own) {
    for (int other = 0; other < self->count; other++) {
        const log_entry *theirs = entry_of(self->meeting, other, own->number);
        if (!theirs || memcmp(&theirs->signature, &own->signature, sizeof(signature)) == 0)
            continue;
        return misuse("mismatched collective: number %" PRIu64
                      " is %s on rank %d, but %s on rank %d",
                      own->number, describe(&own->signature).text, self->index,
                      describe(&theirs->signature).text, other);
    }
    return ncclSuccess;
}

/* The device's previous collective was on another communicator. No rank may have them reversed. */
static ncclResult_t compare_order(const rank *self, uint64_t number, call_name previous) {
    const rank *earlier;
    for (size_t i = 0; (earlier = rank_at(i)) && earlier->clique != previous.clique; i++) continue;
    for (int other = 0; earlier && other < earlier->count; other++) {
        const log_entry *theirs = entry_of(earlier->meeting, other, previous.number);
        if (!theirs || theirs->follows.clique != self->clique || theirs->follows.number < number)
            continue;
        earlier->meeting->mismatched = true;
        return misuse("misordered collectives: rank %d issues number %" PRIu64
                      " after number %" PRIu64
                      " of another communicator, whose rank %d issues them the other way round",
                      self->index, number, previous.number, other);
    }
    return ncclSuccess;
}

/* Outside a group, the first of the two calls may wait for the second. */
static ncclResult_t check_own_thread(rank *self, uint64_t number) {
    const rank *other;
    for (size_t i = 0; (other = rank_at(i)); i++)
        if (other->clique == self->clique && other->lone_number == number &&
            pthread_equal(other->lone_thread, pthread_self()))
            return misuse("missing group: one thread issues a collective for ranks %d and %d",
                          other->index, self->index);
    self->lone_number = number;
    self->lone_thread = pthread_self();
    return ncclSuccess;
}

ncclResult_t issue(request *collective, bool grouped) {
    rank *self = collective->rank;
    seat *own = &self->meeting->seats[self->index];
    uint64_t number = collective->number = own->issued + 1;
    call_name previous = latest_of_device[self->device];
    latest_of_device[self->device] = (call_name){self->clique, number};
    own->log[number % LOG_LENGTH] = (log_entry){collective->signature, previous};
    own->issued = number;

    ncclResult_t result = compare_signatures(self, collective);
    if (result == ncclSuccess && previous.clique != self->clique)
        result = compare_order(self, number, previous);
    if (result == ncclSuccess && !grouped) result = check_own_thread(self, number);
    if (result != ncclSuccess) self->meeting->mismatched = true;
    return result;
}
