/* Which axes of a model's inputs and outputs hold the batch and the length. */
#ifndef WEIR_API_BATCHER_LAYOUT_H
#define WEIR_API_BATCHER_LAYOUT_H

#include <weir/batcher.h>

#include "engine/base/region.h"
#include "engine/base/util.h"

typedef struct port_layout {
    unsigned padded_axes;                   /* One bit for each. */
    unsigned char padding[sizeof(int64_t)]; /* One element of an input. */
} port_layout;

typedef struct batch_layout {
    const weir_model_info *info;
    int max_rows; /* 0: there is no batch axis. */
    port_layout *inputs, *outputs;
} batch_layout;

/* Refuses a model that cannot be batched or padded as the options ask. */
weir_status layout_create(const weir_model *model, const weir_batcher_options *options,
                          region *memory, batch_layout *out);

/* `shape` with that many rows, and that length on its padded axes. */
weir_shape layout_resize(const batch_layout *layout, const port_layout *port,
                         const weir_shape *shape, int64_t rows, int64_t length);

static inline bool axis_is_padded(const port_layout *port, int axis) {
    return port->padded_axes >> axis & 1;
}

/* The index of the port of that name, or `count`. */
size_t port_index(const weir_port *ports, size_t count, const char *name);

#endif
