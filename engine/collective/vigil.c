#include "engine/collective/vigil.h"

#include <sched.h>
#include <time.h>

#include "engine/base/util.h"

#define YIELDING_NS 100000
#define BRISK_PAUSE_NS 100000 /* For the first second, which covers a step's waits. */
#define LONGEST_PAUSE_NS 2000000

void vigil_begin(vigil *vigil) {
    vigil->began = vigil->counted_from = clock_now();
}

void vigil_excuse(vigil *vigil) {
    vigil->counted_from = clock_now();
}

weir_status vigil_check(const vigil *vigil, const char *awaited) {
    if (vigil->interruption) TRY(vigil->interruption(vigil->user));
    if ((double)(clock_now() - vigil->counted_from) < vigil->seconds * NS_PER_SECOND)
        return WEIR_OK;
    return fail(WEIR_TIMED_OUT, "timed out after %g s of waiting for %s", vigil->seconds, awaited);
}

weir_status vigil_pause(const vigil *vigil, const char *awaited) {
    TRY(vigil_check(vigil, awaited));
    instant waited = clock_now() - vigil->began;
    if (waited < YIELDING_NS) {
        sched_yield();
        return WEIR_OK;
    }
    instant longest = waited < NS_PER_SECOND ? BRISK_PAUSE_NS : LONGEST_PAUSE_NS;
    struct timespec pause = to_timespec(MIN(waited / 16, longest));
    nanosleep(&pause, NULL);
    return WEIR_OK;
}
