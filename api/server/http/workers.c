#include "api/server/http/workers.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "api/cli/failure.h"

struct workers {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    job *first, *last;
    bool stopping;
    int count;
    pthread_t threads[];
};

static void *work(void *user) {
    workers *workers = user;
    pthread_mutex_lock(&workers->mutex);
    while (workers->first || !workers->stopping) {
        job *next = workers->first;
        if (!next) {
            pthread_cond_wait(&workers->changed, &workers->mutex);
            continue;
        }
        workers->first = next->next;
        pthread_mutex_unlock(&workers->mutex);
        next->run(next->user);
        pthread_mutex_lock(&workers->mutex);
    }
    pthread_mutex_unlock(&workers->mutex);
    return NULL;
}

workers *workers_start(int count) {
    workers *workers = calloc(1, sizeof *workers + (size_t)count * sizeof(pthread_t));
    if (!workers) return (void)fail_no_memory(), NULL;
    pthread_mutex_init(&workers->mutex, NULL);
    pthread_cond_init(&workers->changed, NULL);
    for (; workers->count < count; workers->count++) {
        int code = pthread_create(&workers->threads[workers->count], NULL, work, workers);
        if (!code) continue;
        failure_record(1, "cannot start a thread: %s; raise the limit (ulimit -u)", strerror(code));
        workers_stop(workers);
        return NULL;
    }
    return workers;
}

void workers_add(workers *workers, job *job) {
    job->next = NULL;
    pthread_mutex_lock(&workers->mutex);
    *(workers->first ? &workers->last->next : &workers->first) = job;
    workers->last = job;
    pthread_cond_signal(&workers->changed);
    pthread_mutex_unlock(&workers->mutex);
}

void workers_stop(workers *workers) {
    if (!workers) return;
    pthread_mutex_lock(&workers->mutex);
    workers->stopping = true;
    pthread_cond_broadcast(&workers->changed);
    pthread_mutex_unlock(&workers->mutex);
    for (int i = 0; i < workers->count; i++) pthread_join(workers->threads[i], NULL);
    pthread_cond_destroy(&workers->changed);
    pthread_mutex_destroy(&workers->mutex);
    free(workers);
}
