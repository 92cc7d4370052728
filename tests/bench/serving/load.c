/* Closed-loop HTTP clients on one thread, cheap enough to share the server's cores.
 *
 *   bench_http_load EXCHANGES SECONDS CLIENTS PORT...
 *
 * EXCHANGES is a run of records: two uint32 counts, that many bytes of a whole HTTP request, and
 * that many floats, with which the answer's body must end. Clients are dealt to the loopback ports
 * in turn. It prints a JSON object, or exits with 1 at the first wrong answer. */
#include <err.h>
#include <math.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <time.h>

enum {
    MAX_EXCHANGES = 4096,
    MAX_CLIENTS = 256,
    MAX_ANSWER_BYTES = 256 << 10,
    MAX_ANSWERS = 4 << 20,
    PATIENCE_MS = 30000
};

/* As in tests/support.py: a share of the largest expected value. */
static const float tolerance = 1e-4F;

typedef struct exchange {
    char *request;
    size_t request_bytes;
    float *expected;
    size_t expected_count;
    float allowed_error;
} exchange;

typedef struct client {
    int socket;
    const exchange *asked;
    double sent_at;
    size_t received;
    char answer[MAX_ANSWER_BYTES];
} client;

static exchange exchanges[MAX_EXCHANGES];
static size_t exchange_count, sent_count, answer_count;
static client clients[MAX_CLIENTS];
static float latencies[MAX_ANSWERS];

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (1e-9 * (double)time.tv_nsec);
}

static void *read_block(FILE *file, size_t bytes) {
    void *block = malloc(bytes);
    if (!block || fread(block, 1, bytes, file) != bytes) errx(1, "cannot read an exchange");
    return block;
}

static void read_exchanges(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file) err(1, "%s", path);
    uint32_t counts[2];
    while (exchange_count < MAX_EXCHANGES && fread(counts, sizeof counts, 1, file) == 1) {
        exchange *next = &exchanges[exchange_count++];
        next->request_bytes = counts[0];
        next->request = read_block(file, counts[0]);
        next->expected_count = counts[1];
        next->expected = read_block(file, counts[1] * sizeof(float));
        for (size_t i = 0; i < next->expected_count; i++) {
            next->allowed_error = fmaxf(next->allowed_error, tolerance * fabsf(next->expected[i]));
        }
    }
    (void)fclose(file);
}

static void connect_client(client *self, long port, int poller) {
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_port = htons((uint16_t)port),
                                        .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct epoll_event readable = {EPOLLIN, {.ptr = self}};
    const int on = 1;
    self->socket = socket(AF_INET, SOCK_STREAM, 0);
    if (self->socket < 0 ||
        connect(self->socket, (const struct sockaddr *)&address, sizeof address) != 0 ||
        setsockopt(self->socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        epoll_ctl(poller, EPOLL_CTL_ADD, self->socket, &readable) != 0) {
        err(1, "cannot connect to port %ld", port);
    }
}

static void ask(client *self) {
    self->asked = &exchanges[sent_count++ % exchange_count];
    self->received = 0;
    self->sent_at = now();
    const size_t bytes = self->asked->request_bytes;
    if (send(self->socket, self->asked->request, bytes, MSG_NOSIGNAL) != (ssize_t)bytes) {
        err(1, "cannot send a request");
    }
}

static bool ends_as_expected(const char *body, size_t bytes, const exchange *asked) {
    if (bytes < asked->expected_count * sizeof(float)) return false;
    const char *tensor = body + bytes - (asked->expected_count * sizeof(float));
    int right = 1;
    for (size_t i = 0; i < asked->expected_count; i++) {
        float value;
        memcpy(&value, tensor + (i * sizeof value), sizeof value);
        right &= fabsf(value - asked->expected[i]) <= asked->allowed_error;
    }
    return right;
}

/* True once the whole answer has come. */
static bool receive(client *self) {
    const ssize_t got = recv(self->socket, self->answer + self->received,
                             sizeof self->answer - 1 - self->received, 0);
    if (got <= 0) errx(1, "a connection ended, or its answer is too long");
    self->received += (size_t)got;
    self->answer[self->received] = '\0';

    static const char length_header[] = "\r\ncontent-length:";
    const char *blank_line = strstr(self->answer, "\r\n\r\n");
    const char *length = strcasestr(self->answer, length_header);
    if (!blank_line || !length) return false;
    const char *body = blank_line + 4;
    const size_t bytes = strtoul(length + strlen(length_header), NULL, 10);
    if ((size_t)(self->answer + self->received - body) < bytes) return false;
    if (strncmp(self->answer, "HTTP/1.1 200", 12) != 0 ||
        !ends_as_expected(body, bytes, self->asked)) {
        errx(1, "a wrong answer:\n%.400s", self->answer);
    }
    return true;
}

static int rising(const void *a, const void *b) {
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

int main(int argc, char **argv) {
    if (argc < 5) errx(2, "usage: bench_http_load EXCHANGES SECONDS CLIENTS PORT...");
    read_exchanges(argv[1]);
    const double seconds = strtod(argv[2], NULL);
    const long client_count = strtol(argv[3], NULL, 10);
    if (exchange_count == 0 || client_count < 1 || client_count > MAX_CLIENTS) {
        errx(2, "it takes an exchange, and 1 to %d clients", MAX_CLIENTS);
    }
    const int poller = epoll_create1(0);
    for (long i = 0; i < client_count; i++) {
        connect_client(&clients[i], strtol(argv[4 + (i % (argc - 4))], NULL, 10), poller);
    }

    const double start = now();
    for (long i = 0; i < client_count; i++) {
        ask(&clients[i]);
    }
    /* The clock runs until the last answer, so no batch is cut in two. */
    while (answer_count < sent_count) {
        struct epoll_event events[MAX_CLIENTS];
        const int ready = epoll_wait(poller, events, MAX_CLIENTS, PATIENCE_MS);
        if (ready <= 0) errx(1, "no answer came");
        for (int i = 0; i < ready; i++) {
            client *self = events[i].data.ptr;
            if (receive(self)) {
                const double time = now();
                latencies[answer_count++] = (float)(1e3 * (time - self->sent_at));
                if (time - start < seconds && sent_count < MAX_ANSWERS) {
                    ask(self);
                }
            }
        }
    }
    const double rate = (double)answer_count / (now() - start);
    qsort(latencies, answer_count, sizeof *latencies, rising);
    printf("{\"rate\": %f, \"p50_ms\": %f, \"p99_ms\": %f}\n", rate,
           (double)latencies[answer_count / 2], (double)latencies[answer_count * 99 / 100]);
    return 0;
}
