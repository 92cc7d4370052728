/* An inference: from the body to the batcher, and from its response to the answer. */
#include "api/server/http/handlers.h"
#include "api/server/protocol/response.h"

/* Past this, a body or an answer is worth the trip to another thread. */
enum { BULK_BYTES = 128 << 10 };

static void write_answer(void *user) {
    exchange *exchange = user;
    const weir_response *response = exchange->response;
    if (response->status != WEIR_OK) {
        problem_set(&exchange->problem, http_status_of(response->status), "%s", response->message);
    } else if (infer_response_write(exchange->model, &exchange->request, response,
                                    &exchange->answer, &exchange->json_size, &exchange->problem)) {
        /* Only here: Triton's asyncio client accepts gzip on every route, but inflates no other. */
        exchange->compressed = exchange->answer_coding != CODING_IDENTITY &&
                               buffer_deflate(&exchange->answer, exchange->answer_coding);
    }
}

static void write_bulk_answer(void *user) {
    write_answer(user);
    exchange_resume(user);
}

/* `done` may come before the submit has returned, so whichever is later goes on. */
static void let_go(exchange *exchange) {
    if (--exchange->holds) return;
    size_t bytes = 0;
    for (size_t i = 0; i < exchange->response->output_count; i++) {
        bytes += exchange->response->outputs[i].bytes;
    }
    if (bytes > BULK_BYTES) {
        exchange_hand_over(exchange, exchange->service->bulk, write_bulk_answer);
    } else {
        exchange->finish = write_answer;
        exchange_resume(exchange);
    }
}

static void on_response(void *user, weir_response *response) {
    exchange *exchange = user;
    exchange->response = response;
    let_go(exchange);
}

static bool read_request(exchange *exchange) {
    if (exchange_inflate(exchange) &&
        infer_request_parse(&exchange->body, exchange->json_size_header,
                            served_get_info(exchange->model), &exchange->request,
                            &exchange->problem)) {
        return true;
    }
    served_count_failure(exchange->model);
    return false;
}

static void submit(exchange *exchange) {
    weir_request request = infer_request_for_batcher(&exchange->request);
    request.done = on_response;
    request.user = exchange;
    exchange->holds = 2;
    weir_ticket ticket;
    if (succeeded(served_submit(exchange->model, &request, &ticket), &exchange->problem)) {
        client_set_request(exchange->client, exchange->model, ticket);
        let_go(exchange);
    } else {
        exchange_resume(exchange);
    }
}

static void submit_bulk_request(void *user) {
    exchange *exchange = user;
    service *service = exchange->service;
    if (read_request(exchange)) {
        submit(exchange);
    } else {
        exchange_resume(exchange);
    }
    service->unsubmitted--;
}

void handle_infer(exchange *exchange) {
    bool is_bulk = exchange->body.size > BULK_BYTES || exchange->body_coding != CODING_IDENTITY;
    if (!acquire_model(exchange) || (!is_bulk && !read_request(exchange))) return;
    service *service = exchange->service;
    /* Counted before it is accepted, so that a shutdown keeps the model open for it. */
    service->unsubmitted++;
    if (exchange_suspend(exchange)) {
        if (is_bulk) {
            exchange_hand_over(exchange, service->bulk, submit_bulk_request);
            return;
        }
        submit(exchange);
    }
    service->unsubmitted--;
}
