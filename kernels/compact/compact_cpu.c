/* Takes the flags a word at a time, which is fast enough for one thread. */
#include <string.h>

#include "kernels/compact/compact.h"

enum { WORD = sizeof(uint64_t) };

static weir_status prepare(kernel_setup *setup) {
    (void)setup;
    return WEIR_OK;
}

/* Among the next WORD. Each is 0 or 1, so the product adds them up in its top byte. */
static int64_t count_word(const bool *flags) {
    uint64_t word;
    memcpy(&word, flags, sizeof word);
    return (int64_t)(word * UINT64_C(0x0101010101010101) >> 56);
}

static int64_t count_all(const bool *flags, int64_t length) {
    int64_t count = 0, at = 0;
    for (; at + WORD <= length; at += WORD) count += count_word(flags + at);
    for (; at < length; at++) count += flags[at];
    return count;
}

static void list_positions(const bool *flags, int64_t length, int64_t *out, int64_t wanted) {
    int64_t found = 0, at = 0;
    for (; at + WORD <= length && found + WORD <= wanted; at += WORD) {
        if (count_word(flags + at) == 0) continue;
        for (int64_t i = at; i < at + WORD; i++) {
            out[found] = i;
            found += flags[i];
        }
    }
    for (const bool *next; found < wanted && at < length; at = next + 1 - flags) {
        next = memchr(flags + at, true, (size_t)(length - at));
        if (!next) break;
        out[found++] = next - flags;
    }
    while (found < wanted) out[found++] = -1;
}

static weir_status run(const kernel_run *run) {
    const bool *flags = run->inputs[COMPACT_FLAGS];
    const int64_t length = run->call->inputs[COMPACT_FLAGS].dims[0];
    int64_t *out = run->outputs[0];
    if (compact_only_counts(run->call)) {
        *out = count_all(flags, length);
    } else {
        list_positions(flags, length, out, run->call->outputs->dims[0]);
    }
    return WEIR_OK;
}

static const kernel compact_kernel = {"cpu compact", prepare, run, NULL};

const kernel *const compact_cpu_kernels[] = {&compact_kernel, NULL};
