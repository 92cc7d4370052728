/* Threads for work that would hold up the other connections of an HTTP thread. */
#ifndef WEIR_API_SERVER_HTTP_WORKERS_H
#define WEIR_API_SERVER_HTTP_WORKERS_H

typedef struct workers workers;

/* The caller's. It is not touched once `run` has begun. */
typedef struct job {
    void (*run)(void *user);
    void *user;
    struct job *next;
} job;

/* NULL, with a failure recorded, if they cannot start. */
workers *workers_start(int count);

/* Jobs begin in order. Never waits. Any thread. */
void workers_add(workers *workers, job *job);

/* Runs the jobs that are left first. `workers` may be NULL. */
void workers_stop(workers *workers);

#endif
