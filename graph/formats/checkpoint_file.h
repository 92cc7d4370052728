/* A checkpoint as it is stored, apart from any trainer. docs/checkpoints.md has the format. */
#ifndef WEIR_GRAPH_FORMATS_CHECKPOINT_FILE_H
#define WEIR_GRAPH_FORMATS_CHECKPOINT_FILE_H

#include <weir/checkpoint.h>

#include "graph/formats/safetensors.h"

typedef struct checkpoint_file {
    weir_checkpoint_info info;
    region memory;
    safetensor *tensors; /* In the order of their names. */
    size_t tensor_count;
    uint32_t checksum; /* As the file gives it. */
} checkpoint_file;

/* These two fill a zeroed `out`, whose `memory` the caller frees either way. The second follows the
 * first, gives the tensors their data, and checks the checksum. */
weir_status checkpoint_read_header(byte_source *source, checkpoint_file *out);
weir_status checkpoint_read_data(byte_source *source, checkpoint_file *out);

/* It puts the tensors in order first. */
weir_status checkpoint_write(const char *path, checkpoint_file *checkpoint);

const char *checkpoint_optimizer_name(weir_optimizer optimizer);

#endif
