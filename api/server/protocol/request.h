/* Reads the body of an inference request. */
#ifndef WEIR_API_SERVER_PROTOCOL_REQUEST_H
#define WEIR_API_SERVER_PROTOCOL_REQUEST_H

#include "api/server/protocol/buffer.h"
#include "api/server/repository.h"

enum { MAX_REQUEST_TENSORS = 1024 }; /* Inputs, and also outputs. */

typedef struct output_format {
    bool binary;
    bool chosen;      /* If not, the request's `binary_data_output` decides. */
    uint64_t classes; /* 0: the tensor itself. */
} output_format;

/* Its strings and binary tensors lie in the body. */
typedef struct infer_request {
    const char *id;
    uint64_t priority, timeout_us;
    bool binary_outputs;
    size_t input_count, output_count;
    buffer inputs;   /* weir_host_data */
    buffer outputs;  /* const char * */
    buffer formats;  /* output_format, for each of `outputs` */
    buffer elements; /* Of the inputs that came as JSON. */
} infer_request;

/* `header` is Inference-Header-Content-Length, or NULL. `model` matters only to a raw body. The
 * body is changed, and must outlast `out`, for which infer_request_free is due either way. */
bool infer_request_parse(buffer *body, const char *header, const served_info *model,
                         infer_request *out, problem *problem);

/* All but `done` and `user`. */
weir_request infer_request_for_batcher(const infer_request *request);

output_format infer_request_format(const infer_request *request, size_t output);

void infer_request_free(infer_request *request);

#endif
