/* Health, reports and model control. */
#include "api/server/http/handlers.h"

#include <stdlib.h>

#include <weir/weir.h>

#include "api/server/protocol/json.h"

/* jansson takes some forty bytes for each, however short its text. */
enum { MAX_CONTROL_VALUES = 4096 };

static repository *repository_of(const exchange *exchange) {
    return exchange->service->options.repository;
}

static int append_json(const char *text, size_t size, void *user) {
    buffer *answer = user;
    buffer_append(answer, text, size);
    return answer->failed ? -1 : 0;
}

/* Takes `value` over. NULL is a lack of memory. */
static bool answer_with(exchange *exchange, json_t *value) {
    bool ok = value && json_dump_callback(value, append_json, &exchange->answer, JSON_COMPACT) == 0;
    json_decref(value);
    return ok || refuse_no_memory(&exchange->problem);
}

bool acquire_model(exchange *exchange) {
    return exchange_check(exchange,
                          repository_acquire(repository_of(exchange), exchange->target.name,
                                             exchange->target.version, &exchange->model));
}

static bool is_live(exchange *exchange) {
    return repository_is_live(repository_of(exchange)) ||
           refuse_with(&exchange->problem, HTTP_UNAVAILABLE, "%s", weir_last_error());
}

static bool is_staying(exchange *exchange) {
    return exchange->service->stage == STAGE_SERVING ||
           refuse_with(&exchange->problem, HTTP_UNAVAILABLE, "the server is shutting down");
}

void handle_live(exchange *exchange) {
    is_live(exchange);
}

void handle_ready(exchange *exchange) {
    if (!is_staying(exchange) || !is_live(exchange) ||
        repository_is_ready(repository_of(exchange), exchange->service->options.strict_readiness)) {
        return;
    }
    problem_set(&exchange->problem, HTTP_UNAVAILABLE,
                "not every model is ready; POST /v2/repository/index says why");
}

void handle_model_ready(exchange *exchange) {
    if (is_staying(exchange) && acquire_model(exchange) &&
        served_check(exchange->model) != WEIR_OK) {
        problem_set(&exchange->problem, HTTP_UNAVAILABLE, "%s", weir_last_error());
    }
}

void handle_server_metadata(exchange *exchange) {
    answer_with(exchange, json_pack("{ss ss s[ssssss]}", "name", "weir", "version", weir_version(),
                                    "extensions", "binary_tensor_data", "classification",
                                    "model_configuration", "model_repository", "schedule_policy",
                                    "statistics"));
}

void handle_model_metadata(exchange *exchange) {
    if (acquire_model(exchange)) answer_with(exchange, served_metadata(exchange->model));
}

void handle_config(exchange *exchange) {
    if (acquire_model(exchange)) answer_with(exchange, served_config(exchange->model));
}

void handle_statistics(exchange *exchange) {
    json_t *report;
    if (exchange_check(exchange,
                       repository_statistics(repository_of(exchange), exchange->target.name,
                                             exchange->target.version, &report))) {
        answer_with(exchange, report);
    }
}

static ssize_t append_text(void *user, const char *text, size_t size) {
    return append_json(text, size, user) == 0 ? (ssize_t)size : 0;
}

void handle_metrics(exchange *exchange) {
    FILE *stream =
        fopencookie(&exchange->answer, "w", (cookie_io_functions_t){.write = append_text});
    bool ok = stream && repository_write_metrics(repository_of(exchange), stream);
    if (ok) {
        fprintf(stream,
                "# HELP weir_http_held_bytes Bytes that requests and unsent answers hold\n"
                "# TYPE weir_http_held_bytes gauge\nweir_http_held_bytes %zu\n",
                exchange->service->budget.held - exchange->answer.capacity);
    }
    if (stream) ok &= fclose(stream) == 0;
    if (!ok) (void)refuse_no_memory(&exchange->problem);
    exchange->content_type = "text/plain; version=0.0.4; charset=utf-8";
}

/* An empty body reads as NULL. The caller releases `out` either way. */
static bool read_object(exchange *exchange, json_t **out) {
    *out = NULL;
    problem *problem = &exchange->problem;
    if (!exchange_inflate(exchange)) return false;
    if (exchange->body.size == 0) return true;
    reader reader = reader_open(exchange->body.data, exchange->body.size, problem);
    char first = reader_peek(&reader);
    const char *text = reader.at;
    if (text == reader.end) return true;
    if (first != '{') return refuse(problem, "the body must be a JSON object, or empty");
    if (!reader_skip(&reader) || !reader_finish(&reader)) return false;
    if (reader.values > MAX_CONTROL_VALUES) {
        return refuse(problem, "the body has more than %d JSON values", MAX_CONTROL_VALUES);
    }
    json_error_t error;
    *out = json_loadb(text, (size_t)(reader.end - text), JSON_REJECT_DUPLICATES, &error);
    return *out || refuse(problem, "the JSON is malformed: %s", error.text);
}

static bool list_models(exchange *exchange, const json_t *body) {
    const json_t *ready = json_object_get(body, "ready");
    if (ready && !json_is_boolean(ready)) {
        return refuse(&exchange->problem, "\"ready\" must be true or false");
    }
    json_t *report;
    return exchange_check(
               exchange, repository_index(repository_of(exchange), json_is_true(ready), &report)) &&
           answer_with(exchange, report);
}

static bool load_model(exchange *exchange, const json_t *body) {
    const json_t *parameters = json_object_get(body, "parameters");
    if (parameters && !json_is_object(parameters)) {
        return refuse(&exchange->problem, "\"parameters\" must be an object");
    }
    json_t *report;
    return exchange_check(exchange, repository_load(repository_of(exchange), exchange->target.name,
                                                    parameters, &report)) &&
           answer_with(exchange, report);
}

/* Its only parameter, unload_dependents, is about ensembles. */
static bool unload_model(exchange *exchange, const json_t *body) {
    (void)body;
    return exchange_check(exchange,
                          repository_unload(repository_of(exchange), exchange->target.name));
}

static void control(exchange *exchange, bool (*act)(struct exchange *, const json_t *body)) {
    json_t *body;
    if (read_object(exchange, &body)) act(exchange, body);
    json_decref(body);
    exchange_resume(exchange);
}

static void run_index(void *exchange) {
    control(exchange, list_models);
}

void handle_index(exchange *exchange) {
    if (exchange_suspend(exchange)) {
        exchange_hand_over(exchange, exchange->service->bulk, run_index);
    }
}

static void run_load(void *exchange) {
    control(exchange, load_model);
}

void handle_load(exchange *exchange) {
    if (exchange_suspend(exchange)) {
        exchange_hand_over(exchange, exchange->service->control, run_load);
    }
}

static void run_unload(void *exchange) {
    control(exchange, unload_model);
}

void handle_unload(exchange *exchange) {
    if (exchange_suspend(exchange)) {
        exchange_hand_over(exchange, exchange->service->control, run_unload);
    }
}
