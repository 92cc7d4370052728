/* An engine, with the model loaded on each of the devices that were asked for. */
#ifndef WEIR_API_CLI_RUNNER_H
#define WEIR_API_CLI_RUNNER_H

#include <weir/model.h>

#include "api/cli/settings.h"

typedef struct runner {
    weir_engine *engine;
    size_t model_count;
    weir_model *models[MAX_DEVICES]; /* In the order of the settings' devices. */
    const weir_model_info *info;
} runner;

/* runner_close is due even after a failure. */
bool runner_open(runner *runner, const settings *settings);

/* The same with the plug-ins and the engine alone. */
bool runner_start(runner *runner, const settings *settings);

/* Drains and shuts the engine down, and fills `leaks` unless it is NULL. After a recorded failure,
 * work that has not started is cancelled. Idempotent. */
bool runner_close(runner *runner, weir_leaks *leaks);

/* Whether the CPU would run these shapes' convolutions or matrix products without oneDNN. */
bool runner_lacks_onednn(runner *runner, const settings *settings, const weir_shape *shapes);

void print_onednn_note(void);

#endif
