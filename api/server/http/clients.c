#include "api/server/http/clients.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#include "api/cli/clock.h"
#include "api/cli/failure.h"

enum { ROUND_MS = 200, SURPLUS_SECONDS = 2, LINGER_SECONDS = 5, HANG_UP_SECONDS = 1 };

struct client {
    LIST_ENTRY(client) link;
    clients *clients;
    int socket;
    bool surplus, lingers;
    pthread_mutex_t mutex; /* Guards the rest. */
    double deadline;
    bool uploading;
    served_model *model;
    weir_ticket ticket;
};

typedef struct lingerer {
    int socket;
    double deadline;
} lingerer;

struct clients {
    int limit, idle_seconds, wake;
    pthread_t thread;
    atomic_int regular, surplus;
    pthread_mutex_t mutex; /* Guards the rest, and is taken before a client's. */
    LIST_HEAD(, client) open;
    lingerer lingerers[MAX_LINGERING]; /* Only the watching thread takes one out. */
    size_t lingerer_count;
    bool stopping;
};

static bool has_hung_up(const client *client) {
    return poll(&(struct pollfd){.fd = client->socket, .events = POLLRDHUP}, 1, 0) > 0;
}

static void inspect(client *client, double now) {
    pthread_mutex_lock(&client->mutex);
    if (client->model && has_hung_up(client)) served_cancel(client->model, client->ticket);
    /* With epoll, libmicrohttpd misses an end of stream that arrives together with data. */
    if (client->uploading && has_hung_up(client)) {
        client->deadline = fmin(client->deadline, now + HANG_UP_SECONDS);
    }
    /* The connection's own thread then finds it dead, and closes it. */
    if (now > client->deadline) shutdown(client->socket, SHUT_RDWR);
    pthread_mutex_unlock(&client->mutex);
}

/* Drops what has arrived, and says whether more may. */
static bool drain(int socket) {
    static char dropped[1 << 18];
    ssize_t count = recv(socket, dropped, sizeof dropped, MSG_DONTWAIT | MSG_TRUNC);
    return count > 0 || (count < 0 && errno == EAGAIN);
}

/* Waits for a round at most, without the mutex. */
static void tend_lingerers(clients *clients) {
    struct pollfd sockets[MAX_LINGERING + 1];
    size_t count = clients->lingerer_count;
    for (size_t i = 0; i <= count; i++) {
        int socket = i < count ? clients->lingerers[i].socket : clients->wake;
        sockets[i] = (struct pollfd){.fd = socket, .events = POLLIN};
    }
    pthread_mutex_unlock(&clients->mutex);
    poll(sockets, count + 1, ROUND_MS);
    eventfd_t wakes;
    if (sockets[count].revents) eventfd_read(clients->wake, &wakes);
    for (size_t i = 0; i < count; i++) {
        if (sockets[i].revents && !drain(sockets[i].fd)) sockets[i].fd = -1;
    }
    pthread_mutex_lock(&clients->mutex);
    double now = clock_seconds();
    for (size_t i = count; i--;) {
        lingerer *each = &clients->lingerers[i];
        if (sockets[i].fd >= 0 && now < each->deadline) continue;
        close(each->socket);
        *each = clients->lingerers[--clients->lingerer_count];
    }
}

static void *watch(void *user) {
    clients *clients = user;
    pthread_mutex_lock(&clients->mutex);
    for (double next_round = 0; !clients->stopping; tend_lingerers(clients)) {
        double now = clock_seconds();
        if (now < next_round) continue;
        next_round = now + ROUND_MS / 1e3;
        for (client *each = LIST_FIRST(&clients->open); each; each = LIST_NEXT(each, link)) {
            inspect(each, now);
        }
    }
    pthread_mutex_unlock(&clients->mutex);
    return NULL;
}

static void clients_free(clients *clients) {
    for (size_t i = 0; i < clients->lingerer_count; i++) close(clients->lingerers[i].socket);
    if (clients->wake >= 0) close(clients->wake);
    pthread_mutex_destroy(&clients->mutex);
    free(clients);
}

clients *clients_start(int limit, int idle_seconds) {
    clients *clients = calloc(1, sizeof *clients);
    if (!clients) return (void)fail_no_memory(), NULL;
    clients->limit = limit;
    clients->idle_seconds = idle_seconds;
    pthread_mutex_init(&clients->mutex, NULL);
    clients->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    int code = clients->wake < 0 ? errno : pthread_create(&clients->thread, NULL, watch, clients);
    if (!code) return clients;
    failure_record(1, "cannot watch connections: %s; raise the limits (ulimit)", strerror(code));
    clients_free(clients);
    return NULL;
}

void clients_stop(clients *clients) {
    if (!clients) return;
    pthread_mutex_lock(&clients->mutex);
    clients->stopping = true;
    pthread_mutex_unlock(&clients->mutex);
    eventfd_write(clients->wake, 1);
    pthread_join(clients->thread, NULL);
    clients_free(clients);
}

bool clients_have_room(clients *clients) {
    return clients->regular < clients->limit || clients->surplus < MAX_SURPLUS_CLIENTS;
}

static double allowance(const client *client) {
    return client->surplus ? SURPLUS_SECONDS : client->clients->idle_seconds;
}

client *client_add(clients *clients, int socket) {
    client *added = malloc(sizeof *added);
    if (!added) return NULL;
    *added = (client){.clients = clients, .socket = socket, .uploading = true};
    pthread_mutex_init(&added->mutex, NULL);
    pthread_mutex_lock(&clients->mutex);
    added->surplus = clients->regular >= clients->limit;
    added->deadline = clock_seconds() + allowance(added);
    atomic_fetch_add(added->surplus ? &clients->surplus : &clients->regular, 1);
    LIST_INSERT_HEAD(&clients->open, added, link);
    pthread_mutex_unlock(&clients->mutex);
    return added;
}

void client_remove(client *client) {
    clients *clients = client->clients;
    pthread_mutex_lock(&clients->mutex);
    LIST_REMOVE(client, link);
    atomic_fetch_sub(client->surplus ? &clients->surplus : &clients->regular, 1);
    bool lingers = client->lingers && clients->lingerer_count < MAX_LINGERING;
    int socket = lingers ? fcntl(client->socket, F_DUPFD_CLOEXEC, 0) : -1;
    if (socket >= 0) {
        clients->lingerers[clients->lingerer_count++] =
            (lingerer){socket, clock_seconds() + LINGER_SECONDS};
        eventfd_write(clients->wake, 1);
    }
    pthread_mutex_unlock(&clients->mutex);
    pthread_mutex_destroy(&client->mutex);
    free(client);
}

bool client_is_surplus(const client *client) {
    return client->surplus;
}

static void allow(client *client, double extra_seconds, bool uploading) {
    double deadline = clock_seconds() + allowance(client) + extra_seconds;
    pthread_mutex_lock(&client->mutex);
    client->deadline = deadline;
    client->uploading = uploading;
    pthread_mutex_unlock(&client->mutex);
}

void client_await_sending(client *client) {
    allow(client, 0, true);
}

void client_await_reading(client *client, size_t bytes) {
    allow(client, (double)bytes / SLOWEST_BYTES_PER_SECOND, false);
}

void client_await_server(client *client) {
    allow(client, INFINITY, false);
}

void client_received(client *client, size_t bytes) {
    pthread_mutex_lock(&client->mutex);
    client->deadline += (double)bytes / SLOWEST_BYTES_PER_SECOND;
    pthread_mutex_unlock(&client->mutex);
}

void client_set_request(client *client, served_model *model, weir_ticket ticket) {
    pthread_mutex_lock(&client->mutex);
    client->model = model;
    client->ticket = ticket;
    pthread_mutex_unlock(&client->mutex);
}

void client_linger(client *client) {
    client->lingers = true;
}
