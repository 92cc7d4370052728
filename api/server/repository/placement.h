/* Where a model runs: its `instance_group`. */
#ifndef WEIR_API_SERVER_REPOSITORY_PLACEMENT_H
#define WEIR_API_SERVER_REPOSITORY_PLACEMENT_H

#include "api/server/repository.h"

enum { MAX_GPUS = 64, DEVICE_SLOTS = 1 + MAX_GPUS };

/* Tables by device have the CPU first. */
static inline weir_device device_at(int slot) {
    return slot ? (weir_device){WEIR_CUDA, slot - 1} : (weir_device){WEIR_CPU, 0};
}

/* A device holds one copy of the weights, however many runs it has in flight. */
typedef struct placement {
    bool used[DEVICE_SLOTS];
    int runs[DEVICE_SLOTS]; /* 0: the library's choice. */
} placement;

weir_status placement_read(const json_t *config, const repository_options *options,
                           json_t *warnings, placement *out);

#endif
