/* What launchers say about a job in the environment. Any thread. */
#ifndef WEIR_ENGINE_COLLECTIVE_JOB_H
#define WEIR_ENGINE_COLLECTIVE_JOB_H

#include <weir/collective.h>

#define MAX_JOB_PROCESSES 65536
#define HOST_NAME_CAPACITY 256

/* Where the first process hands out NCCL's id. */
typedef struct meeting_point {
    char host[HOST_NAME_CAPACITY];
    int port;
    uint64_t run; /* The same in all processes of one start of one job. */
} meeting_point;

/* `environment` is a list like `environ`. */
weir_status job_read(char *const *environment, weir_job *out);
weir_status job_read_meeting_point(char *const *environment, const weir_job *job,
                                   meeting_point *out);

/* WEIR_COLLECTIVE_TIMEOUT, or the default. */
weir_status job_read_timeout(char *const *environment, double *seconds);

const char *launcher_name(weir_launcher launcher);

#endif
