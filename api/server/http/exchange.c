#include "api/server/http/exchange.h"

#include <stdlib.h>
#include <strings.h>

#include "api/server/protocol/json.h"

static const char *header(const exchange *exchange, const char *name) {
    return mhd.lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

bool exchange_check(exchange *exchange, repository_result result) {
    static const http_status statuses[] = {
        [REPOSITORY_NOT_FOUND] = HTTP_NOT_FOUND, [REPOSITORY_NOT_READY] = HTTP_BAD_REQUEST,
        [REPOSITORY_REFUSED] = HTTP_BAD_REQUEST, [REPOSITORY_CLOSED] = HTTP_UNAVAILABLE,
        [REPOSITORY_LOADING] = HTTP_UNAVAILABLE, [REPOSITORY_NO_MEMORY] = HTTP_INTERNAL,
    };
    return result == REPOSITORY_OK ||
           refuse_with(&exchange->problem, statuses[result], "%s", weir_last_error());
}

static bool takes_work(exchange *exchange) {
    return exchange->service->stage != STAGE_DRAINING ||
           refuse_with(&exchange->problem, HTTP_UNAVAILABLE, "the server is shutting down");
}

bool exchange_suspend(exchange *exchange) {
    service *service = exchange->service;
    /* Counted first: either the shutdown sees this request, or this request sees the shutdown. */
    service->suspended++;
    if (!takes_work(exchange)) {
        service->suspended--;
        return false;
    }
    service->accepted++;
    exchange->accepted = true;
    mhd.suspend_connection(exchange->connection);
    return true;
}

void exchange_resume(exchange *exchange) {
    service *service = exchange->service;
    mhd.resume_connection(exchange->connection);
    service->suspended--;
}

void exchange_hand_over(exchange *exchange, workers *workers, void (*run)(void *exchange)) {
    exchange->job = (job){.run = run, .user = exchange};
    workers_add(workers, &exchange->job);
}

bool exchange_inflate(exchange *exchange) {
    return exchange->body_coding == CODING_IDENTITY ||
           buffer_inflate(&exchange->body, exchange->service->options.max_input_size,
                          &exchange->problem);
}

/* The time taken depends on the length of `given` alone. */
static bool matches_token(const char *given, const char *token) {
    size_t given_length = strlen(given), length = strlen(token);
    while (given_length && strchr(" \t", given[given_length - 1])) given_length--;
    volatile size_t difference = given_length ^ length;
    for (size_t i = 0; i < given_length; i++) {
        difference |= (unsigned char)(given[i] ^ token[i % length]);
    }
    return difference == 0;
}

static bool is_authorised(exchange *exchange) {
    static const char scheme[] = "Bearer ";
    const char *token = exchange->service->options.token;
    const route *route = exchange->target.route;
    if (!token || (route && route->is_health)) return true;
    const char *given = header(exchange, "Authorization");
    if (!given || strncasecmp(given, scheme, strlen(scheme)) != 0) {
        return refuse_with(&exchange->problem, HTTP_UNAUTHORIZED,
                           "this server needs the header \"Authorization: Bearer TOKEN\"");
    }
    given += strlen(scheme);
    return matches_token(given + strspn(given, " "), token) ||
           refuse_with(&exchange->problem, HTTP_UNAUTHORIZED, "the bearer token is wrong");
}

static bool fits_limit(exchange *exchange, size_t bytes) {
    size_t limit = exchange->service->options.max_input_size;
    if (bytes <= limit) return true;
    exchange->must_close = true;
    return refuse_with(&exchange->problem, HTTP_TOO_LARGE,
                       "the body is larger than the limit of %zu bytes (--http-max-input-size)",
                       limit);
}

/* Judges what the headers say. */
static bool admit(exchange *exchange, const entrance *entrance, const char *method,
                  const char *path) {
    service *service = exchange->service;
    problem *problem = &exchange->problem;
    const char *length = header(exchange, "Content-Length");
    size_t declared = length ? strtoull(length, NULL, 10) : 0;
    exchange->expected = length ? declared : service->options.max_input_size;
    exchange->must_close = client_is_surplus(exchange->client);
    if (!fits_limit(exchange, declared)) return false;
    if (!target_find(path, entrance->metrics_only, &exchange->target)) {
        return refuse_no_memory(problem);
    }
    if (!is_authorised(exchange)) return false;

    const route *route = exchange->target.route;
    if (!route) return refuse_with(problem, HTTP_NOT_FOUND, "there is no route %.300s", path);
    if (strcmp(strcmp(method, "HEAD") == 0 ? "GET" : method, route->method) != 0) {
        return refuse_with(problem, HTTP_WRONG_METHOD, "%.300s takes %s, not %.20s", path,
                           route->method, method);
    }
    /* A probe must not take a full server for a dead one. */
    if (client_is_surplus(exchange->client) && !route->is_health) {
        return refuse_with(problem, HTTP_UNAVAILABLE,
                           "the server has its limit of %d connections (--http-max-connections)",
                           service->options.max_connections);
    }
    if (strcmp(route->method, "POST") != 0) return true;
    exchange->keeps_body = true;
    exchange->answer_coding = coding_for_answer(header(exchange, "Accept-Encoding"));
    exchange->json_size_header = header(exchange, "Inference-Header-Content-Length");
    /* Bytes are charged as they arrive, so that a promise alone keeps nobody out. */
    return takes_work(exchange) &&
           coding_of_body(header(exchange, "Content-Encoding"), &exchange->body_coding, problem) &&
           budget_admits(&service->budget, declared, problem);
}

static void add_header(struct MHD_Response *response, const char *name, const char *value,
                       bool *ok) {
    *ok = *ok && mhd.add_response_header(response, name, value) == MHD_YES;
}

static bool add_headers(const exchange *exchange, struct MHD_Response *response) {
    bool ok = true;
    http_status status = exchange->problem.status;
    const char *type = exchange->content_type ? exchange->content_type : "application/json";
    if (exchange->json_size) {
        char digits[NUMBER_TEXT_BYTES];
        *unsigned_print(digits, exchange->json_size) = '\0';
        add_header(response, "Inference-Header-Content-Length", digits, &ok);
        type = "application/octet-stream";
    }
    if (exchange->answer.size) add_header(response, "Content-Type", type, &ok);
    if (exchange->compressed) {
        add_header(response, "Content-Encoding", coding_name(exchange->answer_coding), &ok);
    }
    if (status == HTTP_UNAUTHORIZED) add_header(response, "WWW-Authenticate", "Bearer", &ok);
    if (status == HTTP_WRONG_METHOD) {
        add_header(response, "Allow", exchange->target.route->method, &ok);
    }
    if (exchange->must_close || exchange->service->stage != STAGE_SERVING) {
        add_header(response, "Connection", "close", &ok);
    }
    return ok;
}

/* Lets go of all but the answer, which a slow client may take long to read. */
static void release_request(exchange *exchange) {
    if (exchange->model) {
        client_set_request(exchange->client, NULL, 0);
        served_release(exchange->model);
    }
    if (exchange->response) weir_response_release(exchange->response);
    exchange->model = NULL;
    exchange->response = NULL;
    infer_request_free(&exchange->request);
    buffer_free(&exchange->body);
}

static enum MHD_Result send_answer(exchange *exchange) {
    release_request(exchange);
    buffer *answer = &exchange->answer;
    const problem *problem = &exchange->problem;
    if (problem->status) {
        buffer_free(answer);
        exchange->content_type = NULL;
        exchange->json_size = 0;
        buffer_print(answer, "{\"error\":");
        write_string(answer, problem->text, strlen(problem->text));
        buffer_print(answer, "}");
    }
    if (answer->failed) return MHD_NO;
    client_await_reading(exchange->client, answer->size);
    struct MHD_Response *response =
        mhd.create_response_from_buffer(answer->size, answer->data, MHD_RESPMEM_PERSISTENT);
    if (!response) return MHD_NO;
    http_status status = problem->status ? problem->status : HTTP_OK;
    bool queued = add_headers(exchange, response) &&
                  mhd.queue_response(exchange->connection, status, response) == MHD_YES;
    mhd.destroy_response(response);
    return queued ? MHD_YES : MHD_NO;
}

static enum MHD_Result begin(const entrance *entrance, struct MHD_Connection *connection,
                             const char *method, const char *path, void **state) {
    client *client =
        mhd.get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    exchange *exchange = client ? malloc(sizeof *exchange) : NULL;
    if (!exchange) return MHD_NO;
    service *service = entrance->service;
    *exchange = (struct exchange){.service = service,
                                  .connection = connection,
                                  .client = client,
                                  .body.budget = &service->budget,
                                  .answer.budget = &service->budget};
    *state = exchange;
    service->open++;
    service->begun++;
    client_await_sending(client);
    if (admit(exchange, entrance, method, path)) return MHD_YES;
    /* An answer now closes the connection. Otherwise the body is dropped, and it stays open. */
    if (!exchange->must_close && !header(exchange, "Expect")) return MHD_YES;
    client_linger(client);
    return send_answer(exchange);
}

static enum MHD_Result receive(exchange *exchange, const char *bytes, size_t size) {
    exchange->received += size;
    client_received(exchange->client, size);
    if (!exchange->problem.status && fits_limit(exchange, exchange->received) &&
        exchange->keeps_body &&
        buffer_reserve(&exchange->body, size, exchange->expected, &exchange->problem)) {
        buffer_append(&exchange->body, bytes, size);
        return MHD_YES;
    }
    /* No answer can be given in mid-body, so one in chunks that goes on and on is cut off. */
    buffer_free(&exchange->body);
    return exchange->received / 2 > exchange->service->options.max_input_size ? MHD_NO : MHD_YES;
}

enum MHD_Result exchange_advance(void *user, struct MHD_Connection *connection, const char *path,
                                 const char *method, const char *version, const char *upload,
                                 size_t *upload_size, void **state) {
    (void)version;
    exchange *exchange = *state;
    if (!exchange) return begin(user, connection, method, path, state);
    if (*upload_size) {
        size_t size = *upload_size;
        *upload_size = 0;
        return receive(exchange, upload, size);
    }
    if (!exchange->handled && !exchange->problem.status) {
        exchange->handled = true;
        client_await_server(exchange->client);
        exchange->target.route->handle(exchange);
        if (exchange->accepted) return MHD_YES;
    }
    if (exchange->finish) exchange->finish(exchange);
    exchange->finish = NULL;
    return send_answer(exchange);
}

void exchange_end(void *user, struct MHD_Connection *connection, void **state,
                  enum MHD_RequestTerminationCode reason) {
    (void)user, (void)connection, (void)reason;
    exchange *exchange = *state;
    if (!exchange) return;
    *state = NULL;
    release_request(exchange);
    buffer_free(&exchange->answer);
    target_free(&exchange->target);
    client_await_sending(exchange->client);
    exchange->service->accepted -= exchange->accepted;
    exchange->service->open--;
    free(exchange);
}
