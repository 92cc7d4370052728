/* Writes the body of an inference response. */
#ifndef WEIR_API_SERVER_PROTOCOL_RESPONSE_H
#define WEIR_API_SERVER_PROTOCOL_RESPONSE_H

#include "api/server/protocol/request.h"

/* Fills the empty buffer `to`. `json_size` receives the length of the JSON if any output is
 * binary, and is otherwise 0. */
bool infer_response_write(const served_model *model, const infer_request *request,
                          const weir_response *response, buffer *to, size_t *json_size,
                          problem *problem);

#endif
