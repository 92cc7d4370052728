/* A failure that is kept for later: on the variables it poisons, and for their waiters. */
#ifndef WEIR_ENGINE_FAILURE_H
#define WEIR_ENGINE_FAILURE_H

#include <weir/status.h>

typedef struct failure failure;

/* Keeps the calling thread's message. Short of memory it keeps less, but never gives NULL. */
failure *failure_capture(weir_status status);

/* These accept NULL, which stands for success. Any thread. */
failure *failure_retain(failure *failure);
void failure_release(failure *failure);
/* Makes it the calling thread's message, and returns its status. */
weir_status failure_report(const failure *failure);

/* Not for NULL. It lasts as long as the failure. */
const char *failure_message(const failure *failure);

#endif
