#include "tests/engine/collective/cases.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/half.h"
#include "engine/base/util.h"

enum { MOST_DEVICES = 8, KIND_COUNT = 4, GUARD = 3, GUARD_BYTE = 0x5a };

typedef struct trial {
    uint64_t seed;
    weir_collective call;
    weir_dtype dtype;
    int64_t count;
    bool in_place;
    char name[48];
    /* Each output lies between guards in its storage. */
    weir_tensor *storages[MOST_DEVICES], *inputs[MOST_DEVICES], *outputs[MOST_DEVICES];
} trial;

static uint64_t mix(uint64_t bits, uint64_t more) {
    bits = (bits + more + 1) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    return bits ^ bits >> 31;
}

static bool is_real(weir_dtype dtype) {
    return dtype == WEIR_FLOAT16 || dtype == WEIR_BFLOAT16 || dtype == WEIR_FLOAT32 ||
           dtype == WEIR_FLOAT64;
}

static bool is_signed(weir_dtype dtype) {
    return is_real(dtype) || dtype == WEIR_INT8 || dtype == WEIR_INT16 || dtype == WEIR_INT32 ||
           dtype == WEIR_INT64;
}

/* Integers take their whole range. A real is so many quarters, few enough that every sum of eight
 * is exact in every type. */
static uint64_t element(const trial *self, int rank, int64_t index) {
    uint64_t bits = mix(mix(self->seed, (uint64_t)rank), (uint64_t)index);
    int spare = 64 - 8 * (int)weir_dtype_size(self->dtype);
    if (is_real(self->dtype)) return bits % 63 - 31;
    if (self->dtype == WEIR_BOOL) return bits & 1;
    return is_signed(self->dtype) ? (uint64_t)((int64_t)bits >> spare) : bits >> spare;
}

static void store(weir_dtype dtype, uint64_t value, char *to) {
    float real = (float)(int64_t)value / 4;
    double wide = real;
    if (dtype == WEIR_FLOAT16) value = float16_from_float(real);
    if (dtype == WEIR_BFLOAT16) value = bfloat16_from_float(real);
    if (dtype == WEIR_FLOAT32) value = (float_bits){real}.bits;
    if (dtype == WEIR_FLOAT64) memcpy(&value, &wide, sizeof value);
    memcpy(to, &value, weir_dtype_size(dtype));
}

static uint64_t reduced(const trial *self, int ranks, int64_t index) {
    uint64_t result = element(self, 0, index);
    for (int rank = 1; rank < ranks; rank++) {
        uint64_t next = element(self, rank, index);
        bool greater = is_signed(self->dtype) ? (int64_t)next > (int64_t)result : next > result;
        if (self->call.reduction == WEIR_SUM) {
            result += next;
        } else if (greater == (self->call.reduction == WEIR_MAX)) {
            result = next;
        }
    }
    return result;
}

static uint64_t expected(const trial *self, int rank, int ranks, int64_t index) {
    switch (self->call.kind) {
    case WEIR_BROADCAST: return element(self, self->call.root, index);
    case WEIR_ALL_GATHER: return element(self, (int)(index / self->count), index % self->count);
    case WEIR_REDUCE_SCATTER: return reduced(self, ranks, rank * self->count + index);
    default: return reduced(self, ranks, index);
    }
}

/* Kinds, reductions and types take turns, so that 156 cases in a row have every combination. */
static void choose(trial *self, const weir_communicator_info *info, uint64_t number, int64_t most) {
    static const weir_dtype types[] = {WEIR_FLOAT32, WEIR_INT64,  WEIR_BFLOAT16, WEIR_FLOAT16,
                                       WEIR_FLOAT64, WEIR_UINT64, WEIR_INT8,     WEIR_UINT8,
                                       WEIR_UINT32,  WEIR_INT32,  WEIR_INT16,    WEIR_UINT16,
                                       WEIR_BOOL};
    self->seed = mix(number, 0);
    self->call = (weir_collective){sizeof self->call,
                                   (weir_collective_kind)(number % KIND_COUNT),
                                   (weir_reduction)(number % 3),
                                   (int)(mix(number, 1) % (uint64_t)info->rank_count),
                                   self->inputs,
                                   self->outputs,
                                   self->name};
    self->dtype = types[number % COUNT_OF(types)];
    bool reduces = self->call.kind == WEIR_ALL_REDUCE || self->call.kind == WEIR_REDUCE_SCATTER;
    bool is_short = self->dtype == WEIR_INT16 || self->dtype == WEIR_UINT16;
    if (reduces && (self->dtype == WEIR_BOOL || (is_short && info->devices->kind != WEIR_CPU))) {
        self->dtype = WEIR_FLOAT32;
    }
    uint64_t size = mix(number, 2);
    self->count =
        size % 8 ? most - (int64_t)(size / 8 % (uint64_t)(most / 2)) : (int64_t)(size >> 63);
    self->in_place = mix(number, 3) & 1;
    snprintf(self->name, sizeof self->name, "case %" PRIu64, number);
}

typedef struct extent {
    int64_t start, count;
} extent;

typedef struct layout {
    int64_t size;
    extent input, output;
} layout;

static layout layout_of(const trial *self, int rank, int ranks) {
    bool gathers = self->call.kind == WEIR_ALL_GATHER;
    bool scatters = self->call.kind == WEIR_REDUCE_SCATTER;
    extent input = {GUARD, self->count * (scatters ? ranks : 1)};
    extent output = {GUARD, self->count * (gathers ? ranks : 1)};
    if (!self->in_place) output.start += input.count + GUARD;
    if (self->in_place && gathers) input.start += rank * self->count;
    if (self->in_place && scatters) output.start += rank * self->count;
    return (layout){MAX(input.start + input.count, output.start + output.count) + GUARD, input,
                    output};
}

/* The storage as it is before the collective. The caller frees it. */
static char *initial_bytes(const trial *self, int rank, const layout *at) {
    size_t size = weir_dtype_size(self->dtype);
    char *bytes = malloc((size_t)at->size * size);
    if (!bytes) abort();
    memset(bytes, GUARD_BYTE, (size_t)at->size * size);
    for (int64_t i = 0; i < at->input.count; i++) {
        store(self->dtype, element(self, rank, i), bytes + (size_t)(at->input.start + i) * size);
    }
    return bytes;
}

static weir_status prepare(trial *self, weir_engine *engine, const weir_communicator_info *info,
                           size_t local) {
    int rank = info->first_rank + (int)local;
    layout at = layout_of(self, rank, info->rank_count);
    weir_tensor **storage = &self->storages[local];
    TRY(weir_tensor_create_on(engine, info->devices[local],
                              &(weir_shape){self->dtype, 1, {at.size}}, storage));
    char *bytes = initial_bytes(self, rank, &at);
    weir_status status =
        weir_tensor_write(*storage, bytes, (size_t)at.size * weir_dtype_size(self->dtype));
    free(bytes);
    TRY(status);
    TRY(weir_tensor_slice(*storage, 0, at.input.start, at.input.count, 1, &self->inputs[local]));
    return weir_tensor_slice(*storage, 0, at.output.start, at.output.count, 1,
                             &self->outputs[local]);
}

static weir_status judge(const trial *self, const weir_communicator_info *info, size_t local) {
    int rank = info->first_rank + (int)local;
    layout at = layout_of(self, rank, info->rank_count);
    size_t size = weir_dtype_size(self->dtype), bytes = (size_t)at.size * size, same = 0;
    char *right = initial_bytes(self, rank, &at), *actual = malloc(bytes);
    if (!actual) abort();
    for (int64_t i = 0; i < at.output.count; i++) {
        store(self->dtype, expected(self, rank, info->rank_count, i),
              right + (size_t)(at.output.start + i) * size);
    }
    weir_status status = weir_tensor_read(self->storages[local], actual, bytes);
    while (status == WEIR_OK && same < bytes && actual[same] == right[same]) same++;
    free(right);
    free(actual);
    if (status != WEIR_OK || same == bytes) return status;
    char message[256];
    snprintf(message, sizeof message,
             "%s (kind %d, reduction %d, %" PRId64 " %s): rank %d is wrong at element %" PRId64,
             self->name, (int)self->call.kind, (int)self->call.reduction, self->count,
             weir_dtype_name(self->dtype), rank, (int64_t)(same / size) - at.output.start);
    return weir_set_error(WEIR_FAILED, message);
}

static weir_status run_trials(weir_engine *engine, weir_communicator *communicator, trial *trials,
                              int count) {
    const weir_communicator_info *info = weir_communicator_get_info(communicator);
    for (trial *each = trials; each < trials + count; each++) {
        for (size_t i = 0; i < info->device_count; i++) TRY(prepare(each, engine, info, i));
        TRY(weir_push_collective(communicator, &each->call));
    }
    for (const trial *each = trials; each < trials + count; each++) {
        for (size_t i = 0; i < info->device_count; i++) TRY(judge(each, info, i));
    }
    return WEIR_OK;
}

weir_status check_collective_cases(weir_engine *engine, weir_communicator *communicator,
                                   uint64_t seed, int count, int64_t most_elements) {
    trial *trials = calloc((size_t)count, sizeof *trials);
    if (!trials) abort();
    for (int i = 0; i < count; i++) {
        choose(&trials[i], weir_communicator_get_info(communicator), seed + (uint64_t)i,
               most_elements);
    }
    weir_status status = run_trials(engine, communicator, trials, count);
    for (trial *each = trials; each < trials + count; each++) {
        for (int i = 0; i < MOST_DEVICES; i++) {
            weir_tensor_release(each->storages[i]);
            weir_tensor_release(each->inputs[i]);
            weir_tensor_release(each->outputs[i]);
        }
    }
    free(trials);
    return status;
}
