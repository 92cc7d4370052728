/* What the host and the GPU both know of OP_RECURRENCE. */
#ifndef WEIR_KERNELS_RECURRENCE_RECURRENCE_ARGS_H
#define WEIR_KERNELS_RECURRENCE_RECURRENCE_ARGS_H

#include "kernels/cuda/common_args.h"

enum {
    RECURRENCE_GATES,
    RECURRENCE_WEIGHTS,
    RECURRENCE_BIAS,
    RECURRENCE_STATES,
    RECURRENCE_PEEPHOLES,
    RECURRENCE_LENGTHS,
    RECURRENCE_INPUT_COUNT
};

enum { LSTM_INPUT, LSTM_FORGET, LSTM_PROPOSAL, LSTM_OUTPUT, CELL_MOST_GATES };
enum { GRU_RESET, GRU_UPDATE, GRU_PROPOSAL };
enum { PEEPHOLE_INPUT, PEEPHOLE_OUTPUT, PEEPHOLE_FORGET, PEEPHOLE_COUNT };

static inline int cell_gates(cell_kind cell) {
    return cell == CELL_LSTM ? 4 : cell == CELL_GRU ? 3 : 1;
}

static inline int cell_states(cell_kind cell) {
    return cell == CELL_LSTM ? 2 : 1;
}

/* Where a gate lies among the others. */
static inline int cell_gate_place(const recurrence_attrs *attrs, int gate) {
    if (!attrs->output_second) return gate;
    if (attrs->cell == CELL_LSTM) return gate == LSTM_INPUT ? 0 : gate % 3 + 1;
    return attrs->cell == CELL_GRU && gate != GRU_PROPOSAL ? 1 - gate : gate;
}

/* How many rows of the result follow those of the steps. */
static inline int recurrence_last_rows(const recurrence_attrs *attrs) {
    return cell_states(attrs->cell) + attrs->resets_first;
}

typedef struct recurrence_sizes {
    recurrence_attrs attrs; /* With each activation named, and a clip that may be infinite. */
    int64_t steps, batch, width;
} recurrence_sizes;

/* Which row of the result a turn writes. */
static inline int64_t recurrence_row(const recurrence_sizes *sizes, int64_t turn) {
    return sizes->attrs.backward ? sizes->steps - 1 - turn : turn;
}

/* Where the h before `row` lies, in a sequence of `length` steps. The first h lies in the row of
 * the last one until the end. */
static inline int64_t recurrence_row_before(const recurrence_sizes *sizes, int64_t row,
                                            int64_t length) {
    int64_t before = sizes->attrs.backward ? row + 1 : row - 1;
    return before >= 0 && before < length ? before : sizes->steps;
}

/* Where its h lies after all of its steps. */
static inline int64_t recurrence_final_row(const recurrence_sizes *sizes, int64_t length) {
    return recurrence_row_before(sizes, sizes->attrs.backward ? -1 : length, length);
}

typedef enum recurrence_phase {
    RECURRENCE_BEGIN,   /* Sets the first states. */
    RECURRENCE_RESET,   /* Before each step, if the cell resets first. */
    RECURRENCE_ADVANCE, /* One step. */
    RECURRENCE_END      /* Copies the last h. */
} recurrence_phase;

typedef struct recurrence_args {
    cuda_tensors tensors;
    const float *peepholes;
    const int32_t *lengths;
    recurrence_sizes sizes;
    recurrence_phase phase;
    int32_t fault;
    int64_t row;
} recurrence_args;

#endif
