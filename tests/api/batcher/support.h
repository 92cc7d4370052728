/* A small sentence encoder, and clients of it. Any failure fails the test. */
#ifndef WEIR_TESTS_API_BATCHER_SUPPORT_H
#define WEIR_TESTS_API_BATCHER_SUPPORT_H

#include <math.h>
#include <stdatomic.h>

#include "tests/support/models.h"

enum { VOCABULARY = 16, WIDTH = 4, BLANK = 5, MOST_IDS = 256 };
#define AN_HOUR_US UINT64_C(3600000000)

/* Takes "ids", int64[n,length]. Gives "pooled", the sum of their embeddings, and "tokens", each
 * embedding plus that sum. BLANK's embedding is zero, and an id past the vocabulary fails. */
const char *write_encoder(void);
extern const weir_padded_axis blank_padding;
#define PADDED .padding = &blank_padding, .padding_count = 1

/* The first argument is the largest batch. */
#define OPTIONS(...)                                                                               \
    (&(weir_batcher_options){sizeof(weir_batcher_options), .max_batch_size = __VA_ARGS__})
/* Leaves the batcher as the model's only holder. */
weir_batcher *batcher_of(weir_model *model, const weir_batcher_options *options);
weir_batcher *start_encoder(weir_engine *engine, weir_device device,
                            const weir_batcher_options *options);
weir_batcher_stats stats_of(weir_batcher *batcher);

typedef struct client {
    unsigned char bytes[1 + MOST_IDS * sizeof(int64_t)]; /* The ids begin at 1: unaligned. */
    weir_host_data input;
    weir_request request;
    weir_ticket ticket;
    gate *held_at; /* If set, its callback waits there, and so keeps its batch's seat. */
    weir_response *response;
    atomic_int answers;
    int order; /* Rises with each answer to any client. */
    sem_t answered;
} client;

/* Makes a request of seeded ids, which the caller may change before it is sent. */
client *prepare(client *self, int64_t rows, int64_t length);
void set_id(client *self, size_t index, int64_t id);
weir_status send_to(weir_batcher *batcher, client *self);

/* These wait for the one answer, and release it. The first returns the size of the batch. */
size_t expect_encoded(client *self);
void expect_failure(client *self, weir_status status, const char *part);

/* Occupies a seat until `gate` opens. */
void plug(weir_batcher *batcher, client *self, gate *gate);

#endif
