/* Launchers' variables, separated by NUL bytes. The same input is also a rendezvous's greeting. */
#include <stdlib.h>
#include <string.h>

#include "engine/collective/greeting.h"
#include "engine/collective/job.h"
#include "tests/fuzz/fuzz.h"

enum { MAX_VARIABLES = 32 };

static void check_environment(char *const *environment) {
    double seconds;
    if (SUCCEEDS(job_read_timeout(environment, &seconds))) REQUIRE(seconds > 0);
    weir_job job;
    if (!SUCCEEDS(job_read(environment, &job))) return;
    REQUIRE(job.process >= 0 && job.process < job.process_count);
    REQUIRE(job.local_process >= 0 && job.local_process < job.process_count);
    REQUIRE(job.process_count <= (job.launcher ? MAX_JOB_PROCESSES : 1));
    meeting_point point;
    if (!SUCCEEDS(job_read_meeting_point(environment, &job, &point))) return;
    REQUIRE(point.port > 0 && point.port <= UINT16_MAX);
    REQUIRE(*point.host && memchr(point.host, '\0', sizeof point.host));
    REQUIRE(!strpbrk(point.host, "[], \n"));
}

static void check_greeting(const uint8_t *bytes) {
    greeting other;
    if (!greeting_read(bytes, &other)) return;
    REQUIRE(other.process >= 0 && other.process < other.process_count && other.device_count > 0);
    uint8_t again[GREETING_BYTES];
    greeting_write(&other, again);
    REQUIRE(memcmp(again, bytes, sizeof again) == 0);
    const greeting own = {other.run, 0, 2, 1};
    if (SUCCEEDS(greeting_compare(&own, &other))) REQUIRE(other.process < own.process_count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *environment[MAX_VARIABLES + 1] = {0};
    for (size_t i = 0, at = 0; i < MAX_VARIABLES && at < size; i++) {
        size_t length = strnlen((const char *)data + at, size - at);
        environment[i] = fuzz_text(data + at, length);
        at += length + 1;
    }
    check_environment(environment);
    for (char **each = environment; *each; each++) free(*each);
    if (size >= GREETING_BYTES) check_greeting(data);
    return 0;
}
