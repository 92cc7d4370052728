#include "engine/base/crc32.h"

#include <pthread.h>
#include <string.h>

#define POLYNOMIAL 0xedb88320u
#define STRIDE 8

/* What a byte adds to the sum when so many bytes follow it. */
static uint32_t effects[STRIDE][256];

static void fill_effects(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t sum = byte;
        for (int following = 0; following < STRIDE; following++) {
            for (int bit = 0; bit < 8; bit++) sum = sum >> 1 ^ (sum & 1 ? POLYNOMIAL : 0);
            effects[following][byte] = sum;
        }
    }
}

uint32_t crc32_extend(uint32_t sum, const void *bytes, size_t size) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_effects);
    const unsigned char *at = bytes;
    sum = ~sum;
    for (; size >= STRIDE; size -= STRIDE, at += STRIDE) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        word ^= sum;
        sum = 0;
#pragma GCC unroll 8
        for (int i = 0; i < STRIDE; i++) sum ^= effects[STRIDE - 1 - i][word >> 8 * i & 0xff];
    }
    for (; size; size--) sum = sum >> 8 ^ effects[0][(sum ^ *at++) & 0xff];
    return ~sum;
}
