#ifndef WEIR_KERNELS_RECURRENCE_ATTRS_H
#define WEIR_KERNELS_RECURRENCE_ATTRS_H

#include <stdbool.h>

/* With x a step's gates, u = weights * h + bias, and s the sigmoid: */
typedef enum cell_kind {
    CELL_RELU, /* h = relu(x + u) */
    CELL_TANH, /* h = tanh(x + u) */
    CELL_LSTM, /* (i, f, g, o) = x + u; c = s(f) c + s(i) tanh(g); h = s(o) tanh(c) */
    CELL_GRU   /* (r, z, _) = x + u; h = s(z) h + (1 - s(z)) tanh(x[2] + s(r) u[2]) */
} cell_kind;

/* One direction of one recurrent layer, whose inputs have already been multiplied by their weights:
 * gates (T,N,G*H), weights (G*H,H), bias (G*H) and states (S,N,H) -> (T+S,N,H), which is h at each
 * step and then the last states. The states are h and an LSTM's c, and are zeros if absent. */
typedef struct recurrence_attrs {
    cell_kind cell;
    bool backward; /* Takes the steps from the last to the first. */
} recurrence_attrs;

#endif
