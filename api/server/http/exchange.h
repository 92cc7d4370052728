/* One request and its answer. It belongs to its connection's thread, except while that connection
 * is suspended. */
#ifndef WEIR_API_SERVER_HTTP_EXCHANGE_H
#define WEIR_API_SERVER_HTTP_EXCHANGE_H

#include "api/server/http/library.h"
#include "api/server/http/routes.h"
#include "api/server/http/service.h"
#include "api/server/protocol/compression.h"
#include "api/server/protocol/request.h"

typedef struct exchange {
    service *service;
    struct MHD_Connection *connection;
    client *client;
    target target;

    buffer body;
    size_t received, expected;
    coding body_coding;
    bool keeps_body, handled, accepted, must_close;
    job job;
    /* Optional: what the connection's thread does once it is resumed. */
    void (*finish)(void *exchange);

    /* Of an inference. */
    const char *json_size_header;
    served_model *model;
    infer_request request;
    weir_response *response;
    atomic_int holds;

    /* A problem replaces the answer. */
    buffer answer;
    const char *content_type; /* NULL: JSON. */
    coding answer_coding;
    bool compressed;
    size_t json_size; /* 0 unless binary tensors follow. */
    problem problem;
} exchange;

/* libmicrohttpd's callbacks. The user data is an entrance. */
enum MHD_Result exchange_advance(void *user, struct MHD_Connection *connection, const char *path,
                                 const char *method, const char *version, const char *upload,
                                 size_t *upload_size, void **state);
void exchange_end(void *user, struct MHD_Connection *connection, void **state,
                  enum MHD_RequestTerminationCode reason);

/* For a route's handler. On success the answer is sent only after exchange_resume, which any
 * thread calls, once, and which ends that thread's use of the exchange. */
bool exchange_suspend(exchange *exchange);
void exchange_resume(exchange *exchange);

/* Continues a suspended exchange with `run(exchange)` on one of `workers`. */
void exchange_hand_over(exchange *exchange, workers *workers, void (*run)(void *exchange));

bool exchange_inflate(exchange *exchange);

/* Whether a call to the repository succeeded; if not, its message becomes the problem. */
bool exchange_check(exchange *exchange, repository_result result);

#endif
