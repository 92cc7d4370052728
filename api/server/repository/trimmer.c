#include "api/server/repository/trimmer.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "api/server/repository/messages.h"

/* The pauses double, so that frees behind long runs are caught too: six seconds in all. */
enum { FIRST_PAUSE_MS = 100, LAST_PAUSE_MS = 3200, NS_PER_MS = 1000000, NS_PER_S = 1000000000 };

struct trimmer {
    weir_engine *engine;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    long pause_ms; /* Before the next trim. 0: none is due. */
    bool stopping;
};

static void pause_for(trimmer *trimmer, long ms) {
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &end);
    long ns = end.tv_nsec + ms * NS_PER_MS;
    end = (struct timespec){end.tv_sec + ns / NS_PER_S, ns % NS_PER_S};
    while (!trimmer->stopping && trimmer->pause_ms == ms &&
           pthread_cond_timedwait(&trimmer->changed, &trimmer->lock, &end) == 0) {
    }
}

static void *trim_when_due(void *user) {
    trimmer *trimmer = user;
    pthread_mutex_lock(&trimmer->lock);
    while (!trimmer->stopping) {
        long ms = trimmer->pause_ms;
        if (!ms) {
            pthread_cond_wait(&trimmer->changed, &trimmer->lock);
            continue;
        }
        pause_for(trimmer, ms);
        if (trimmer->pause_ms != ms) continue;
        trimmer->pause_ms = ms < LAST_PAUSE_MS ? 2 * ms : 0;
        pthread_mutex_unlock(&trimmer->lock);
        (void)weir_engine_trim(trimmer->engine);
        pthread_mutex_lock(&trimmer->lock);
    }
    pthread_mutex_unlock(&trimmer->lock);
    return NULL;
}

static void destroy(trimmer *trimmer) {
    pthread_cond_destroy(&trimmer->changed);
    pthread_mutex_destroy(&trimmer->lock);
    free(trimmer);
}

weir_status trimmer_start(weir_engine *engine, trimmer **out) {
    trimmer *made = malloc(sizeof *made);
    if (!made) return no_memory();
    *made = (trimmer){.engine = engine, .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&made->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    int code = pthread_create(&made->thread, NULL, trim_when_due, made);
    if (code == 0) {
        *out = made;
        return WEIR_OK;
    }
    destroy(made);
    return because(WEIR_FAILED, "cannot start a thread: %s; raise the limit (ulimit -u)",
                   strerror(code));
}

void trimmer_request(trimmer *trimmer) {
    pthread_mutex_lock(&trimmer->lock);
    trimmer->pause_ms = FIRST_PAUSE_MS;
    pthread_cond_signal(&trimmer->changed);
    pthread_mutex_unlock(&trimmer->lock);
}

void trimmer_stop(trimmer *trimmer) {
    if (!trimmer) return;
    pthread_mutex_lock(&trimmer->lock);
    trimmer->stopping = true;
    pthread_cond_signal(&trimmer->changed);
    pthread_mutex_unlock(&trimmer->lock);
    pthread_join(trimmer->thread, NULL);
    destroy(trimmer);
}
