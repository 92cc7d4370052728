/* Arithmetic on sizes that may be symbols, so that one shape rule serves both a model being loaded
 * (batch size unknown) and a plan (everything known).
 *
 * A symbol is an int64_t in a reserved negative band. Equal expressions give the same symbol, so
 * `==` proves two sizes equal; two different values that are not both known prove nothing. */
#ifndef WEIR_KERNELS_DIMS_H
#define WEIR_KERNELS_DIMS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Far from any round number that a model might hold as a constant. */
#define DIM_FIRST_SYMBOL (-INT64_C(0x4b1d93a7c65e2f01))
#define DIM_MAX_SYMBOLS (INT64_C(1) << 21)

/* Zero it to begin. With known operands alone it allocates nothing. Not thread-safe. */
typedef struct dim_context {
    struct symbol_table *symbols;
    /* Sticky: a result overflowed, or there was no memory for a symbol. That result was 1. */
    bool overflowed, out_of_memory;
    /* A run may skip a branch or a loop, so their tensors' sizes prove nothing. */
    int open_bodies;
} dim_context;

void dim_context_free(dim_context *context);

static inline bool dim_is_known(int64_t dim) {
    return dim > DIM_FIRST_SYMBOL || dim <= DIM_FIRST_SYMBOL - DIM_MAX_SYMBOLS;
}

/* True only if the two are surely different. */
static inline bool dims_differ(int64_t a, int64_t b) {
    return a != b && dim_is_known(a) && dim_is_known(b);
}

/* Tells a symbol of this context from data that merely falls in the band. Arithmetic on such data
 * counts as an overflow. */
bool dim_is_symbol(const dim_context *context, int64_t dim);

/* True only if that holds for every value of the symbols. */
bool dim_surely_less(const dim_context *context, int64_t a, int64_t b);
bool dim_surely_at_most(const dim_context *context, int64_t a, int64_t b);

/* Records that `dim` is a tensor's size, and so is not negative in any run that succeeds. */
void dim_assume_size(dim_context *context, int64_t dim);

/* Gives a symbol from dim_fresh the size that it is likely to have, which is more than 0. */
void dim_set_example(dim_context *context, int64_t dim, int64_t size);
/* Replaces each symbol in `dims` by its value if fresh ones had their examples, or `otherwise`.
 * False means no memory. */
bool dims_take_examples(const dim_context *context, int64_t otherwise, int64_t *dims, size_t count);

/* A size (so at least 0) that equals no other. */
int64_t dim_fresh(dim_context *context);
int64_t dim_add(dim_context *context, int64_t a, int64_t b);
int64_t dim_sub(dim_context *context, int64_t a, int64_t b);
int64_t dim_mul(dim_context *context, int64_t a, int64_t b);
/* Rounds down. `b` is not 0. */
int64_t dim_div(dim_context *context, int64_t a, int64_t b);
int64_t dim_min(dim_context *context, int64_t a, int64_t b);
int64_t dim_max(dim_context *context, int64_t a, int64_t b);
/* `a` unless it is 0, and then `b`. Both are sizes. */
int64_t dim_or(dim_context *context, int64_t a, int64_t b);
/* NumPy's rule. False if the two surely do not broadcast. */
bool dim_broadcast(dim_context *context, int64_t a, int64_t b, int64_t *out);

#endif
