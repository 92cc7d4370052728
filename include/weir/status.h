/* Results and error messages. */
#ifndef WEIR_STATUS_H
#define WEIR_STATUS_H

#include <weir/api.h>

typedef enum weir_status {
    WEIR_OK = 0,
    WEIR_FAILED = 1,           /* A task or a vendor library failed. */
    WEIR_INVALID_ARGUMENT = 2, /* The call is wrong; nothing was done. */
    WEIR_NO_MEMORY = 3,
    WEIR_IO_ERROR = 4,    /* A file could not be opened, read or written. */
    WEIR_CORRUPT = 5,     /* A file is not what its format demands. */
    WEIR_UNSUPPORTED = 6, /* Valid, but beyond what Weir does or past a stated limit. */
    WEIR_UNAVAILABLE = 7, /* A device or a library is missing. */
    WEIR_CLOSED = 8,      /* The engine has begun to shut down. */
    WEIR_CANCELLED = 9,
    WEIR_DEVICE_FAULT = 10, /* The device is lost to this process. */
    WEIR_TIMED_OUT = 11,
    WEIR_BUSY = 12 /* A bounded queue is full; try again later. */
} weir_status;

/* The message of the calling thread's latest failure, or "". Weir owns it; it lasts until that
 * thread's next call to Weir. Any thread. */
WEIR_API const char *weir_last_error(void);

/* Sets the calling thread's message to a copy of `message` and returns `status`, so that a task can
 * end with `return weir_set_error(WEIR_FAILED, "why")`. Any thread. */
WEIR_API weir_status weir_set_error(weir_status status, const char *message);

/* A few static words for `status`. Any thread. */
WEIR_API const char *weir_status_name(weir_status status);

#endif
