#ifndef WEIR_KERNELS_RECURRENCE_ATTRS_H
#define WEIR_KERNELS_RECURRENCE_ATTRS_H

#include <stdbool.h>

#include "kernels/elementwise/attrs.h"

/* With x a step's gates, u = weights * h + bias, and s the sigmoid: */
typedef enum cell_kind {
    CELL_RELU, /* h = relu(x + u) */
    CELL_TANH, /* h = tanh(x + u) */
    CELL_LSTM, /* (i, f, g, o) = x + u; c = s(f) c + s(i) tanh(g); h = s(o) tanh(c) */
    CELL_GRU   /* (r, z, _) = x + u; h = s(z) h + (1 - s(z)) tanh(x[2] + s(r) u[2]) */
} cell_kind;

/* The activations of a cell: the s above (or a plain cell's only one), the first tanh, the second.
 */
enum { CELL_GATING, CELL_PROPOSING, CELL_SHOWING, CELL_ACTIVATION_COUNT };

/* One direction of one recurrent layer, whose inputs have already been multiplied by their weights:
 * gates (T,N,G*H), weights (G*H,H), [bias (G*H)], [states (S,N,H)], [peepholes (3*H)] and [int32
 * lengths (N)] -> (T+S,N,H), which is h at each step and then the last states.
 *
 * The states are h and an LSTM's c, and are zeros if absent. An LSTM's peepholes weigh c into i, o
 * and f, in that order; o sees the new c. A step past its sequence's length gives zeros, and leaves
 * the states alone. A length outside 0 to T is bad data. */
typedef struct recurrence_attrs {
    cell_kind cell;
    bool backward;      /* Takes the steps from the last to the first. */
    bool output_second; /* The gates lie as (i, o, f, g) and (z, r, _). */
    bool couples_gates; /* An LSTM takes 1 - s(i) for s(f). */
    /* A GRU takes weights * (s(r) h) + bias for s(r) u[2]. The result gains a last row, which holds
     * the latest s(r) h, or else zeros. */
    bool resets_first;
    float clip; /* If above 0, it bounds what each activation but CELL_SHOWING is given. */
    /* RELU, LEAKY_RELU, SIGMOID, HARD_SIGMOID or TANH; IDENTITY stands for the cell's usual one. */
    unary_attrs activations[CELL_ACTIVATION_COUNT];
} recurrence_attrs;

#endif
