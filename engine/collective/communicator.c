/* Communicators of one rank. */
#include <stdlib.h>
#include <string.h>

#include "engine/base/util.h"
#include "engine/collective/job.h"
#include "engine/tensor.h"

struct weir_communicator {
    weir_communicator_info info;
    weir_device device;
    atomic_int handles;
    atomic_bool aborted;
};

weir_status weir_communicator_create(weir_engine *engine, const weir_communicator_options *options,
                                     weir_communicator **out) {
    if (out) *out = NULL;
    if (!engine || !options || !out) return fail_null_argument();
    weir_job job = {sizeof job, .process_count = 1};
    if (options->joins_job) TRY(weir_job_detect(&job));
    if (job.process_count > 1 || options->device_count > 1) {
        return fail(WEIR_UNSUPPORTED, "a communicator has one rank");
    }
    weir_communicator *made = malloc(sizeof *made);
    if (!made) return fail_no_memory();
    *made = (weir_communicator){{1, 0, 1, &made->device}, .handles = 1};
    if (options->device_count) made->device = *options->devices;
    *out = made;
    return WEIR_OK;
}

const weir_communicator_info *weir_communicator_get_info(const weir_communicator *communicator) {
    return communicator ? &communicator->info : NULL;
}

weir_status weir_push_collective(weir_communicator *communicator,
                                 const weir_collective *collective) {
    if (!communicator || !collective) return fail_null_argument();
    if (communicator->aborted) return fail(WEIR_FAILED, "the communicator was aborted");
    if (!collective->outputs) return WEIR_OK;
    return weir_tensor_copy(*collective->outputs, *collective->inputs);
}

void weir_communicator_abort(weir_communicator *communicator, const char *reason) {
    (void)reason;
    if (communicator) communicator->aborted = true;
}

weir_communicator *weir_communicator_retain(weir_communicator *communicator) {
    if (communicator) communicator->handles++;
    return communicator;
}

void weir_communicator_release(weir_communicator *communicator) {
    if (communicator && atomic_fetch_sub(&communicator->handles, 1) == 1) free(communicator);
}
