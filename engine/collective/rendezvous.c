/* No socket ever blocks, so a caller that is slow, silent or no part of the job holds up nobody. */
#include "engine/collective/rendezvous.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "engine/base/util.h"

#define POLL_MS 20
#define MAX_CALLERS 64 /* A newer one displaces the oldest, which calls again if it is real. */
#define ATTEMPT_NS ((instant)5 * NS_PER_SECOND)
#define SOCKET_TYPE (SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC)
#define REASON_CAPACITY 256

/* Adds what has arrived. False if no more will. */
static bool receive(int socket, uint8_t *bytes, size_t size, size_t *received) {
    ssize_t count = recv(socket, bytes + *received, size - *received, 0);
    if (count > 0) *received += (size_t)count;
    return count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR));
}

/* A fresh socket's buffer takes either message whole. */
static bool send_whole(int socket, const uint8_t *bytes, size_t size) {
    return send(socket, bytes, size, MSG_NOSIGNAL) == (ssize_t)size;
}

typedef struct caller {
    size_t received;
    uint8_t bytes[GREETING_BYTES];
} caller;

typedef struct host {
    const greeting *own;
    uint8_t answer[ANSWER_BYTES];
    struct pollfd sockets[MAX_CALLERS + 1]; /* The listener is the last. */
    caller callers[MAX_CALLERS];
    size_t accepted;
    int missing;
    bool served[];
} host;

static int listen_at(const struct sockaddr *address, socklen_t size) {
    int listener = socket(address->sa_family, SOCKET_TYPE, 0), on = 1, off = 0;
    if (listener < 0) return -1;
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (address->sa_family == AF_INET6) {
        setsockopt(listener, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    }
    if (bind(listener, address, size) == 0 && listen(listener, SOMAXCONN) == 0) return listener;
    int code = errno;
    close(listener);
    errno = code;
    return -1;
}

/* A host's own name often means loopback to itself, so any other name opens every interface. */
static weir_status open_listener(const meeting_point *point, int *out) {
    struct sockaddr_in four = {.sin_family = AF_INET, .sin_port = htons((uint16_t)point->port)};
    struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_port = four.sin_port};
    const char *name = strcasecmp(point->host, "localhost") == 0 ? "127.0.0.1" : point->host;
    bool is_four = inet_pton(AF_INET, name, &four.sin_addr) == 1;
    if (ntohl(four.sin_addr.s_addr) >> IN_CLASSA_NSHIFT != IN_LOOPBACKNET) four.sin_addr.s_addr = 0;
    bool is_six = inet_pton(AF_INET6, name, &six.sin6_addr) == 1;
    if (!IN6_IS_ADDR_LOOPBACK(&six.sin6_addr)) six.sin6_addr = in6addr_any;

    *out = is_four ? -1 : listen_at((struct sockaddr *)&six, sizeof six);
    if (is_four || (*out < 0 && !is_six && errno != EADDRINUSE)) {
        *out = listen_at((struct sockaddr *)&four, sizeof four);
    }
    if (*out >= 0) return WEIR_OK;
    error_set_errno(errno, "cannot listen on port %d", point->port);
    return fail(WEIR_IO_ERROR, "%s. WEIR_RENDEZVOUS=HOST:PORT chooses another", weir_last_error());
}

static void hang_up(struct pollfd *socket) {
    if (socket->fd >= 0) close(socket->fd);
    socket->fd = -1;
}

/* A process of another run learns that it is one, but not the id. */
static weir_status answer(host *self, int socket, const caller *from) {
    greeting other;
    if (!greeting_read(from->bytes, &other) || !other.process) return WEIR_OK;
    bool belongs = other.run == self->own->run;
    weir_status status = belongs ? greeting_compare(self->own, &other) : WEIR_OK;
    belongs &= status == WEIR_OK;
    if (send_whole(socket, self->answer, belongs ? ANSWER_BYTES : GREETING_BYTES) && belongs) {
        self->missing -= !self->served[other.process];
        self->served[other.process] = true;
    }
    return status;
}

static weir_status hear(host *self, size_t place) {
    caller *from = &self->callers[place];
    struct pollfd *socket = &self->sockets[place];
    bool open = receive(socket->fd, from->bytes, GREETING_BYTES, &from->received);
    bool whole = from->received == GREETING_BYTES;
    weir_status status = whole ? answer(self, socket->fd, from) : WEIR_OK;
    if (whole || !open) hang_up(socket);
    return status;
}

static weir_status serve_once(host *self) {
    if (poll(self->sockets, COUNT_OF(self->sockets), POLL_MS) <= 0) return WEIR_OK;
    for (size_t place = 0; place < MAX_CALLERS; place++) {
        if (self->sockets[place].revents) TRY(hear(self, place));
    }
    if (!self->sockets[MAX_CALLERS].revents) return WEIR_OK;
    int accepted = accept4(self->sockets[MAX_CALLERS].fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    size_t place = self->accepted++ % MAX_CALLERS;
    hang_up(&self->sockets[place]);
    self->sockets[place].fd = accepted;
    self->callers[place].received = 0;
    if (accepted < 0) poll(NULL, 0, 1); /* There may be no descriptor to spare. */
    return WEIR_OK;
}

static weir_status serve_all(host *self, int port, const vigil *vigil) {
    for (int first = 1; self->missing;) {
        while (self->served[first]) first++;
        char awaited[REASON_CAPACITY];
        snprintf(awaited, sizeof awaited,
                 "%d of the job's processes, the first being %d, on port %d", self->missing, first,
                 port);
        TRY(vigil_check(vigil, awaited));
        TRY(serve_once(self));
    }
    return WEIR_OK;
}

static weir_status serve(const meeting_point *point, const greeting *own, const vigil *vigil,
                         const uint8_t *id) {
    host *self = calloc(1, sizeof *self + (size_t)own->process_count * sizeof *self->served);
    if (!self) return fail_no_memory();
    self->own = own;
    self->missing = own->process_count - 1;
    greeting_write(own, self->answer);
    memcpy(self->answer + GREETING_BYTES, id, SHARED_ID_BYTES);
    for (size_t i = 0; i < COUNT_OF(self->sockets); i++) {
        self->sockets[i] = (struct pollfd){.fd = -1, .events = POLLIN};
    }
    weir_status status = open_listener(point, &self->sockets[MAX_CALLERS].fd);
    if (status == WEIR_OK) status = serve_all(self, point->port, vigil);
    for (size_t i = 0; i < COUNT_OF(self->sockets); i++) hang_up(&self->sockets[i]);
    free(self);
    return status;
}

typedef struct visit {
    const greeting *own;
    const vigil *vigil;
    char awaited[HOST_NAME_CAPACITY + 64];
    char setback[REASON_CAPACITY]; /* Why the latest attempt came to nothing. */
    uint8_t answer[ANSWER_BYTES];
    bool done;
} visit;

static weir_status set_back(visit *self, const char *why) {
    snprintf(self->setback, sizeof self->setback, "%s", why);
    return WEIR_OK;
}

static weir_status set_back_by(visit *self, int code) {
    char text[REASON_CAPACITY];
    return set_back(self, strerror_r(code, text, sizeof text));
}

static weir_status await_socket(visit *self, struct pollfd socket, instant end, bool *ready) {
    while (!(*ready = poll(&socket, 1, POLL_MS) > 0) && clock_now() < end) {
        TRY(vigil_check(self->vigil, self->awaited));
    }
    return WEIR_OK;
}

static weir_status judge_answer(visit *self, size_t received) {
    greeting first;
    if (received < GREETING_BYTES || !greeting_read(self->answer, &first) || first.process) {
        return set_back(self, "what listens there does not answer as Weir does");
    }
    if (first.run != self->own->run) {
        return set_back(self, "another job listens there, or another start of this one");
    }
    TRY(greeting_compare(self->own, &first));
    self->done = received == ANSWER_BYTES;
    return WEIR_OK;
}

static weir_status ask(visit *self, int socket, const struct addrinfo *address) {
    if (connect(socket, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS) {
        return set_back_by(self, errno);
    }
    instant end = clock_now() + ATTEMPT_NS;
    bool ready;
    TRY(await_socket(self, (struct pollfd){.fd = socket, .events = POLLOUT}, end, &ready));
    uint8_t bytes[GREETING_BYTES];
    greeting_write(self->own, bytes);
    if (!ready) return set_back_by(self, ETIMEDOUT);
    if (!send_whole(socket, bytes, sizeof bytes)) return set_back_by(self, errno);
    set_back(self, "what listens there has not answered");
    size_t received = 0;
    do {
        TRY(await_socket(self, (struct pollfd){.fd = socket, .events = POLLIN}, NEVER, &ready));
    } while (receive(socket, self->answer, ANSWER_BYTES, &received) && received < ANSWER_BYTES);
    return judge_answer(self, received);
}

/* The name is looked up each time, since a cluster may publish it only when its host has started.
 */
static weir_status ask_each_address(visit *self, const meeting_point *point) {
    char port[16];
    snprintf(port, sizeof port, "%d", point->port);
    struct addrinfo *addresses, wanted = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    int code = getaddrinfo(point->host, port, &wanted, &addresses);
    if (code) return set_back(self, gai_strerror(code));
    weir_status status = WEIR_OK;
    for (const struct addrinfo *each = addresses; each && status == WEIR_OK && !self->done;
         each = each->ai_next) {
        int made = socket(each->ai_family, SOCKET_TYPE, 0);
        status = made < 0 ? set_back_by(self, errno) : ask(self, made, each);
        if (made >= 0) close(made);
    }
    freeaddrinfo(addresses);
    return status;
}

static weir_status fetch(const meeting_point *point, const greeting *own, const vigil *vigil,
                         uint8_t *id) {
    enum { LONGEST_PAUSE_MS = 250 };
    visit self = {own, vigil, .setback = "nothing has answered"};
    snprintf(self.awaited, sizeof self.awaited, "process 0 at %s, port %d", point->host,
             point->port);
    weir_status status = ask_each_address(&self, point);
    for (int pause = 1; status == WEIR_OK && !self.done; pause = MIN(2 * pause, LONGEST_PAUSE_MS)) {
        poll(NULL, 0, pause);
        status = ask_each_address(&self, point);
        if (status == WEIR_OK && !self.done) status = vigil_check(vigil, self.awaited);
    }
    if (status == WEIR_TIMED_OUT) return fail(status, "%s: %s", weir_last_error(), self.setback);
    if (status == WEIR_OK) memcpy(id, self.answer + GREETING_BYTES, SHARED_ID_BYTES);
    return status;
}

weir_status rendezvous(const meeting_point *point, const greeting *own, const vigil *vigil,
                       uint8_t id[SHARED_ID_BYTES]) {
    return own->process ? fetch(point, own, vigil, id) : serve(point, own, vigil, id);
}
