/* The files that the command line names for training, or for validation. */
#ifndef WEIR_API_CLI_TRAIN_DATA_H
#define WEIR_API_CLI_TRAIN_DATA_H

#include <weir/fit.h>

#include "api/cli/settings.h"

typedef struct train_data {
    weir_dataset dataset;
    weir_fit_input *inputs; /* The dataset's. */
    weir_shape *shapes;
} train_data;

/* With no labels it is empty. train_data_close is due even after a failure. */
bool train_data_open(train_data *data, const string_list *inputs, const char *labels,
                     const string_list *shapes);

void train_data_close(train_data *data);

#endif
