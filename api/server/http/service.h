/* What the requests of one server share. */
#ifndef WEIR_API_SERVER_HTTP_SERVICE_H
#define WEIR_API_SERVER_HTTP_SERVICE_H

#include "api/server/http/clients.h"
#include "api/server/http/workers.h"
#include "api/server/protocol/buffer.h"
#include "api/server/server.h"

typedef enum stage { STAGE_SERVING, STAGE_WITHDRAWN, STAGE_DRAINING } stage;

typedef struct service {
    server_options options;
    budget budget;
    clients *clients;
    workers *bulk;    /* For large or compressed bodies and answers. */
    workers *control; /* One thread, for loads and unloads. */
    _Atomic stage stage;
    /* Requests whose connections another thread will resume; those that were ever suspended and
     * have not ended; and all that have not ended. */
    atomic_size_t suspended, accepted, open;
    atomic_size_t unsubmitted; /* Accepted inferences that have yet to reach their model. */
    atomic_size_t begun;       /* Ever. */
} service;

/* One port. */
typedef struct entrance {
    service *service;
    bool metrics_only;
    int port;
    struct MHD_Daemon *daemon;
} entrance;

#endif
