/* One loaded version of a model. */
#ifndef WEIR_API_SERVER_REPOSITORY_SERVED_H
#define WEIR_API_SERVER_REPOSITORY_SERVED_H

#include <stdatomic.h>

#include "api/server/repository/placement.h"
#include "api/server/repository/ports.h"
#include "api/server/repository/tuning.h"

struct served_model {
    /* Fixed once it is made. */
    served_info info;
    int64_t number;
    char version[24];
    json_t *config;
    port_set inputs, outputs;
    weir_model *instances[DEVICE_SLOTS]; /* By device; most are NULL. */
    weir_batcher *batcher;
    bool takes_timeouts;
    uint64_t longest_timeout_us; /* 0: no bound. */

    atomic_uint_fast64_t refusals; /* Requests that never reached the batcher. */

    /* The registry's, under its lock. */
    repository *repository;
    struct version_record *record; /* NULL until it first serves. */
    size_t references;
    served_model *next, *next_of_record;
};

/* What the versions of one load share. */
typedef struct blueprint {
    const repository_options *options;
    const char *name;   /* It outlasts the models. */
    const char *folder; /* The model's, or NULL for one file. */
    json_t *config;     /* Screened. */
    json_t *warnings;
    tuning tuning;
    placement placement;
} blueprint;

/* It is neither warm nor registered yet. */
weir_status served_create(const blueprint *blueprint, int64_t version, served_model **out);
void served_destroy(served_model *model);

/* Runs `model_warmup`, which must succeed, or else zeros, which need not. */
weir_status served_warm_up(served_model *model, const blueprint *blueprint);

#endif
