#include "engine/failure.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/error.h"

struct failure {
    atomic_size_t references;
    weir_status status;
    const char *message;
};

static failure unrecorded = {1, WEIR_NO_MEMORY, "a task failed, and no memory was left to say why"};

failure *failure_capture(weir_status status) {
    size_t size = strlen(weir_last_error()) + 1;
    failure *kept = malloc(sizeof *kept + size);
    if (!kept) return &unrecorded;
    atomic_init(&kept->references, 1);
    kept->status = status;
    kept->message = memcpy(kept + 1, weir_last_error(), size);
    return kept;
}

failure *failure_retain(failure *failure) {
    if (failure) atomic_fetch_add(&failure->references, 1);
    return failure;
}

void failure_release(failure *failure) {
    if (!failure || failure == &unrecorded) return;
    if (atomic_fetch_sub(&failure->references, 1) == 1) free(failure);
}

weir_status failure_report(const failure *failure) {
    return failure ? fail(failure->status, "%s", failure->message) : WEIR_OK;
}

const char *failure_message(const failure *failure) {
    return failure->message;
}
