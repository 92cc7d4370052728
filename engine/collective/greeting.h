/* The two messages of the rendezvous. Each has a fixed size, and begins with its format's name. */
#ifndef WEIR_ENGINE_COLLECTIVE_GREETING_H
#define WEIR_ENGINE_COLLECTIVE_GREETING_H

#include <stdbool.h>
#include <stdint.h>

#include <weir/status.h>

enum {
    SHARED_ID_BYTES = 128,
    GREETING_BYTES = 32,
    ANSWER_BYTES = GREETING_BYTES + SHARED_ID_BYTES
};

/* Who a process is. The first one answers with its own, followed by the id. */
typedef struct greeting {
    uint64_t run;
    int process, process_count, device_count;
} greeting;

void greeting_write(const greeting *own, uint8_t bytes[GREETING_BYTES]);

/* False if the bytes are something else. */
bool greeting_read(const uint8_t bytes[GREETING_BYTES], greeting *out);

/* For two processes of one run: fails if they cannot be in one communicator. */
weir_status greeting_compare(const greeting *own, const greeting *other);

#endif
