#include "engine/collective/greeting.h"

#include <string.h>

#include "engine/base/error.h"
#include "engine/collective/job.h"

static const char format_name[12] = "weir-meet-1\n";
enum { RUN_AT = 12, PROCESS_AT = 20, PROCESS_COUNT_AT = 24, DEVICE_COUNT_AT = 28 };

static void put(uint8_t *bytes, int size, uint64_t number) {
    for (int i = 0; i < size; i++) bytes[i] = (uint8_t)(number >> 8 * i);
}

static uint64_t get(const uint8_t *bytes, int size) {
    uint64_t number = 0;
    for (int i = 0; i < size; i++) number |= (uint64_t)bytes[i] << 8 * i;
    return number;
}

void greeting_write(const greeting *own, uint8_t bytes[GREETING_BYTES]) {
    memcpy(bytes, format_name, sizeof format_name);
    put(bytes + RUN_AT, 8, own->run);
    put(bytes + PROCESS_AT, 4, (uint64_t)own->process);
    put(bytes + PROCESS_COUNT_AT, 4, (uint64_t)own->process_count);
    put(bytes + DEVICE_COUNT_AT, 4, (uint64_t)own->device_count);
}

bool greeting_read(const uint8_t bytes[GREETING_BYTES], greeting *out) {
    uint64_t process = get(bytes + PROCESS_AT, 4), processes = get(bytes + PROCESS_COUNT_AT, 4);
    uint64_t devices = get(bytes + DEVICE_COUNT_AT, 4);
    if (memcmp(bytes, format_name, sizeof format_name) != 0 || process >= processes ||
        processes > MAX_JOB_PROCESSES || !devices || devices > UINT8_MAX) {
        return false;
    }
    *out = (greeting){get(bytes + RUN_AT, 8), (int)process, (int)processes, (int)devices};
    return true;
}

weir_status greeting_compare(const greeting *own, const greeting *other) {
    if (own->process_count != other->process_count) {
        return fail(WEIR_INVALID_ARGUMENT,
                    "process %d counts %d processes, but process %d counts %d", own->process,
                    own->process_count, other->process, other->process_count);
    }
    if (own->device_count != other->device_count) {
        return fail(WEIR_INVALID_ARGUMENT,
                    "every process needs as many GPUs, but process %d has %d and process %d has %d",
                    own->process, own->device_count, other->process, other->device_count);
    }
    return WEIR_OK;
}
