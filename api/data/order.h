/* A shuffled order that takes no memory, so any process can look up any place in any epoch.
 * Checkpoints rely on it: a change needs a new version of their note. */
#ifndef WEIR_API_DATA_ORDER_H
#define WEIR_API_DATA_ORDER_H

#include <stdint.h>

/* A bijection in which each bit depends on all the others: SplitMix64's last stage. */
static inline uint64_t scramble(uint64_t bits) {
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* The row at `place`, which is below `rows`. */
uint64_t shuffled_row(uint64_t seed, uint64_t epoch, uint64_t rows, uint64_t place);

#endif
