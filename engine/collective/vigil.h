/* Waiting for what only polling can see, with a time-out and without holding a core. */
#ifndef WEIR_ENGINE_COLLECTIVE_VIGIL_H
#define WEIR_ENGINE_COLLECTIVE_VIGIL_H

#include <weir/status.h>

#include "engine/base/clock.h"

typedef struct vigil {
    double seconds;
    /* Optional. Fails once there is a reason to stop waiting. */
    weir_status (*interruption)(void *user);
    void *user;
    instant began, counted_from;
} vigil;

/* Begins a wait, with all of the time-out ahead. */
void vigil_begin(vigil *vigil);

/* Says that the time so far was not the other ranks' fault. */
void vigil_excuse(vigil *vigil);

/* The interruption, or WEIR_TIMED_OUT with "waited so long for `awaited`". */
weir_status vigil_check(const vigil *vigil, const char *awaited);

/* The same, and then a pause that grows with the wait. */
weir_status vigil_pause(const vigil *vigil, const char *awaited);

#endif
