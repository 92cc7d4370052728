/* The open connections, and a thread that watches for what libmicrohttpd does not: a client that
 * trickles its bytes, or that leaves while its request waits. */
#ifndef WEIR_API_SERVER_HTTP_CLIENTS_H
#define WEIR_API_SERVER_HTTP_CLIENTS_H

#include "api/server/repository.h"

enum {
    /* Connections past the limit that are still told why they are refused. */
    MAX_SURPLUS_CLIENTS = 256,
    /* Closed connections whose uploads are still being read. */
    MAX_LINGERING = 128,
    /* Each of these moved earns a transfer one second more than the idle time. */
    SLOWEST_BYTES_PER_SECOND = 64 << 10
};

typedef struct clients clients;
typedef struct client client;

/* NULL, with a failure recorded, if it cannot start. */
clients *clients_start(int limit, int idle_seconds);

/* Every client must have been removed. `clients` may be NULL. */
void clients_stop(clients *clients);

/* Any thread may call the rest, but only one at a time for each client. */

bool clients_have_room(clients *clients);

/* NULL for a lack of memory. `socket` must stay open until client_remove. */
client *client_add(clients *clients, int socket);
void client_remove(client *client);

/* Whether it came past the limit. */
bool client_is_surplus(const client *client);

/* Starts the time for a request's headers or its body, or for an answer. */
void client_await_sending(client *client);
void client_await_reading(client *client, size_t bytes);
void client_received(client *client, size_t bytes);

/* Stops the time while the server works. */
void client_await_server(client *client);

/* Until the next call, that request is cancelled if the client leaves. `model` may be NULL. */
void client_set_request(client *client, served_model *model, weir_ticket ticket);

/* The connection will close with an upload unread. That would reset it, and the client would lose
 * the answer that says why, so the rest is read and dropped for a while. */
void client_linger(client *client);

#endif
