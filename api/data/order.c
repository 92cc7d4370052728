#include "api/data/order.h"

/* A network on very few bits has too few permutations to be fair. */
enum { ROUNDS = 8, LEAST_HALF_BITS = 3 };
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

/* A Feistel network permutes the numbers below a power of four. It is applied again until the
 * result is a row, which permutes the rows. */
uint64_t shuffled_row(uint64_t seed, uint64_t epoch, uint64_t rows, uint64_t place) {
    int half = LEAST_HALF_BITS;
    while ((rows - 1) >> 2 * half) half++;
    uint64_t key = scramble(scramble(seed + GOLDEN_RATIO) + epoch);
    uint64_t mask = (UINT64_C(1) << half) - 1;
    do {
        for (uint64_t round = 1; round <= ROUNDS; round++) {
            uint64_t low = place & mask, noise = scramble((key + round * GOLDEN_RATIO) ^ low);
            place = low << half | ((place >> half ^ noise) & mask);
        }
    } while (place >= rows);
    return place;
}
