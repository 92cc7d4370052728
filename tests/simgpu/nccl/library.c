/* NCCL's version and errors. */
#include <stdarg.h>
#include <unistd.h>

#include "tests/simgpu/nccl/rank.h"

static _Thread_local char last_error[TEXT_SIZE];

void explain(bool is_finding, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last_error, sizeof last_error, format, arguments);
    va_end(arguments);
    if (is_finding) simgpu_report("%s", last_error);
}

void pause_for(uint64_t microseconds) {
    simgpu_unlock();
    usleep((useconds_t)microseconds);
    simgpu_lock();
}

const char *ncclGetLastError(ncclComm_t comm) {
    (void)comm;
    return last_error;
}

const char *ncclGetErrorString(ncclResult_t result) {
    static const char *const texts[] = {
        "no error",         "unhandled cuda error", "unhandled system error", "internal error",
        "invalid argument", "invalid usage",        "remote error",           "in progress"};
    return (size_t)result < COUNT_OF(texts) ? texts[result] : "unknown result code";
}

ncclResult_t ncclGetVersion(int *version) {
    ENTER();
    if (!version) return refuse(ncclInvalidArgument, "nowhere to put the version");
    *version = NCCL_VERSION_CODE;
    return ncclSuccess;
}
