/* When requests leave the queue, and in what order. */
#include <pthread.h>
#include <sched.h>

#include "tests/api/batcher/support.h"

static client clients[8], first;
static gate seat;
static weir_engine *engine;

/* Its only seat is taken until `unplug`. */
static weir_batcher *start_plugged(weir_batcher_options *options) {
    engine = ENGINE_WITH(.threads = MODEL_THREADS);
    options->batches_in_flight = 1;
    weir_batcher *batcher = start_encoder(engine, THE_CPU, options);
    plug(batcher, &first, &seat);
    return batcher;
}

static void unplug(void) {
    gate_open(&seat);
    expect_encoded(&first);
}

static void finish(weir_batcher *batcher) {
    weir_batcher_release(batcher);
    finish_engine(engine);
}

TEST(batcher_queue, a_preferred_size_leaves_at_once_and_the_rest_waits) {
    weir_batcher *batcher = start_plugged(OPTIONS(8, (int[]){1, 4}, 2, AN_HOUR_US));
    for (int i = 0; i < 3; i++) CHECK_OK(send_to(batcher, prepare(&clients[i], 2, 3)));
    unplug();
    for (int i = 0; i < 2; i++) CHECK_EQ(expect_encoded(&clients[i]), 4);
    CHECK(stats_of(batcher).pending == 1 && stats_of(batcher).pending_bytes == 48);
    CHECK_OK(send_to(batcher, prepare(&clients[3], 6, 3)));
    for (int i = 2; i < 4; i++) CHECK_EQ(expect_encoded(&clients[i]), 8);
    finish(batcher);
}

TEST(batcher_queue, a_lone_request_leaves_after_the_delay) {
    engine = ENGINE_WITH(.threads = 1);
    weir_batcher *batcher = start_encoder(engine, THE_CPU, OPTIONS(8, .queue_delay_us = 20000));
    CHECK_OK(send_to(batcher, prepare(&first, 1, 3)));
    expect_encoded(&first);
    CHECK(stats_of(batcher).queue.ns >= 20000000);
    finish(batcher);
}

TEST(batcher_queue, urgent_levels_go_first_and_then_the_oldest_of_any_shape) {
    weir_batcher *batcher = start_plugged(OPTIONS(1, .priority_levels = 3, .default_priority = 2));
    const uint64_t priorities[] = {3, 0, 1, 2, 99, 1, 3};
    const int places[] = {6, 3, 1, 4, 5, 2, 7};
    for (int i = 0; i < 7; i++) {
        prepare(&clients[i], 1, 1 + i % 2)->request.priority = priorities[i];
        CHECK_OK(send_to(batcher, &clients[i]));
    }
    unplug();
    for (int i = 0; i < 7; i++) {
        expect_encoded(&clients[i]);
        CHECK_EQ(clients[i].order - first.order, places[i]);
    }
    finish(batcher);
}

TEST(batcher_queue, late_and_cancelled_requests_are_answered_while_every_seat_is_taken) {
    weir_batcher *batcher = start_plugged(OPTIONS(8, .default_timeout_us = UINT64_MAX));
    for (int i = 0; i < 3; i++) {
        prepare(&clients[i], 1, 3)->request.timeout_us = i == 0 ? 1000 : 0;
        CHECK_OK(send_to(batcher, &clients[i]));
    }
    expect_failure(&clients[0], WEIR_TIMED_OUT, "timeout of 1000 microseconds");
    weir_batcher_cancel(batcher, clients[0].ticket);
    weir_batcher_cancel(batcher, clients[2].ticket);
    expect_failure(&clients[2], WEIR_CANCELLED, "cancelled");
    unplug();
    CHECK_EQ(expect_encoded(&clients[1]), 1);
    weir_batcher_stats stats = stats_of(batcher);
    CHECK(stats.rejected == 1 && stats.cancelled == 1 && stats.failure.count == 2);
    finish(batcher);
}

TEST(batcher_queue, the_default_timeout_applies) {
    engine = ENGINE_WITH(.threads = 1);
    weir_batcher *batcher = start_encoder(
        engine, THE_CPU, OPTIONS(8, .queue_delay_us = AN_HOUR_US, .default_timeout_us = 500));
    CHECK_OK(send_to(batcher, prepare(&first, 1, 3)));
    expect_failure(&first, WEIR_TIMED_OUT, "timeout of 500 microseconds");
    finish(batcher);
}

TEST(batcher_queue, a_late_request_can_be_set_back_instead) {
    weir_batcher *batcher = start_plugged(OPTIONS(1, .timeout_action = WEIR_TIMEOUT_DELAY));
    for (int i = 0; i < 3; i++) {
        prepare(&clients[i], 1, 3)->request.timeout_us = i == 0;
        CHECK_OK(send_to(batcher, &clients[i]));
    }
    weir_batcher_cancel(batcher, clients[2].ticket);
    expect_failure(&clients[2], WEIR_CANCELLED, "");
    unplug();
    for (int i = 0; i < 2; i++) expect_encoded(&clients[i]);
    CHECK(clients[1].order < clients[0].order);
    finish(batcher);
}

TEST(batcher_queue, is_bounded_in_requests_and_in_bytes) {
    weir_batcher *batcher = start_plugged(OPTIONS(8, .max_queue_size = 2, .max_queue_bytes = 100));
    CHECK_OK(send_to(batcher, prepare(&clients[0], 1, 20)));
    CHECK_FAILS(send_to(batcher, prepare(&clients[1], 1, 1)), WEIR_BUSY, "160 bytes wait");
    weir_batcher_cancel(batcher, clients[0].ticket);
    expect_failure(&clients[0], WEIR_CANCELLED, "");
    for (int i = 0; i < 2; i++) CHECK_OK(send_to(batcher, prepare(&clients[i], 1, 1)));
    CHECK_FAILS(send_to(batcher, prepare(&clients[2], 1, 1)), WEIR_BUSY, "2 requests wait");
    unplug();
    for (int i = 0; i < 2; i++) CHECK_EQ(expect_encoded(&clients[i]), 2);
    CHECK_EQ(stats_of(batcher).rejected, 2);
    finish(batcher);
}

enum { THREADS = 4, BURST = 16, ANSWERS_BEFORE_CLOSING = 120 };

typedef struct flood {
    weir_batcher *batcher;
    client clients[THREADS][BURST];
    atomic_int threads, accepted, refused, answered;
} flood;

/* Sends bursts, of which some are late or cancelled, until it is told that all is closed. */
static void *send_until_closed(void *user) {
    flood *state = user;
    client *own = state->clients[state->threads++];
    for (weir_status status = WEIR_OK; status != WEIR_CLOSED;) {
        for (int i = 0; i < BURST; i++) {
            prepare(&own[i], 1, 1 + i % 3)->request.timeout_us = i % 5 ? 0 : 50;
            status = send_to(state->batcher, &own[i]);
            CHECK(status == WEIR_OK || status == WEIR_BUSY || status == WEIR_CLOSED);
            ++*(status == WEIR_OK ? &state->accepted : &state->refused);
            if (i % 7 == 6) weir_batcher_cancel(state->batcher, own[i - 1].ticket);
        }
        for (client *each = own; each < own + BURST; each++) {
            if (!each->ticket) continue;
            sem_wait(&each->answered);
            sem_post(&each->answered);
            weir_status result = each->response->status;
            if (result == WEIR_OK) {
                expect_encoded(each);
            } else {
                expect_failure(each, result == WEIR_TIMED_OUT ? result : WEIR_CANCELLED, "");
            }
            state->answered++;
        }
    }
    return NULL;
}

TEST(batcher_queue, every_accepted_request_is_answered_once_under_overload_and_any_close) {
    static flood state;
    for (int way = 0; way < 4; way++) {
        test_note("way %d", way);
        engine = ENGINE_WITH(.threads = MODEL_THREADS);
        state = (flood){.batcher = start_encoder(engine, THE_CPU, OPTIONS(4, .max_queue_size = 6))};
        pthread_t threads[THREADS];
        for (int i = 0; i < THREADS; i++)
            pthread_create(&threads[i], NULL, send_until_closed, &state);
        while (state.answered < ANSWERS_BEFORE_CLOSING || !state.refused) sched_yield();
        weir_close_mode mode = way % 2 ? WEIR_CLOSE_CANCEL : WEIR_CLOSE_DRAIN;
        CHECK_OK(way < 2 ? weir_batcher_close(state.batcher, mode, INFINITY)
                         : weir_engine_close(engine, mode, NULL));
        for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
        weir_batcher_stats stats = stats_of(state.batcher);
        CHECK(stats.pending == 0 && stats.pending_bytes == 0 && stats.backend_failures == 0);
        weir_batcher_release(state.batcher);
        if (way < 2) {
            CHECK_EQ(stats.success.count + stats.failure.count, state.accepted + state.refused);
            finish_engine(engine);
        } else {
            weir_engine_destroy(engine);
        }
    }
}
