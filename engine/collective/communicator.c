/* Making, aborting and ending communicators. */
#include "engine/collective/communicator.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/base/log.h"
#include "engine/collective/job.h"
#include "engine/device/name.h"
#include "engine/devices.h"
#include "engine/resource.h"

void communicator_fail(weir_communicator *self, weir_status status) {
    if (!self->cause) {
        log_note("aborting a communicator: %s", weir_last_error());
        self->cause = failure_capture(status);
        pthread_cond_broadcast(&self->changed);
    }
    if (self->busy || self->backend_knows || !self->backend) return;
    self->backend_knows = true;
    self->backend->abort(self->backend, failure_message(self->cause));
}

weir_status communicator_check(const weir_communicator *self) {
    weir_status status = failure_report(self->cause);
    return status == WEIR_OK ? WEIR_OK : fail_within(status, "the communicator was aborted");
}

void weir_communicator_abort(weir_communicator *communicator, const char *reason) {
    if (!communicator || engine_is_inherited(communicator->members.engine)) return;
    char callers[ERROR_MESSAGE_CAPACITY];
    snprintf(callers, sizeof callers, "%s", weir_last_error());
    error_set("%s", reason && *reason ? reason : "no reason was given");
    pthread_mutex_lock(&communicator->lock);
    communicator_fail(communicator, WEIR_FAILED);
    pthread_mutex_unlock(&communicator->lock);
    error_set("%s", callers);
}

static void drop_owner(weir_communicator *self) {
    if (atomic_fetch_sub(&self->owners, 1) > 1) return;
    failure_release(self->cause);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

static void destroy_backend(void *user) {
    weir_communicator *self = user;
    pthread_mutex_lock(&self->lock);
    backend *ending = self->backend;
    self->backend = NULL;
    pthread_mutex_unlock(&self->lock);
    if (ending) ending->destroy(ending);
    drop_owner(self);
}

static void let_go(void *user) {
    weir_communicator *self = user;
    resource_release(self->resource);
    drop_owner(self);
}

static const resource_type communicator_type = {destroy_backend, let_go};

weir_communicator *weir_communicator_retain(weir_communicator *communicator) {
    if (communicator) communicator->users++;
    return communicator;
}

void weir_communicator_release(weir_communicator *communicator) {
    if (!communicator || engine_is_inherited(communicator->members.engine)) return;
    if (atomic_fetch_sub(&communicator->users, 1) == 1) let_go(communicator);
}

const weir_communicator_info *weir_communicator_get_info(const weir_communicator *communicator) {
    return communicator ? &communicator->members.info : NULL;
}

static weir_status check_devices(const weir_device *devices, size_t count) {
    if (count && !devices) return fail(WEIR_INVALID_ARGUMENT, "the devices are NULL");
    if (count > MAX_LOCAL_RANKS) {
        return fail(WEIR_UNSUPPORTED, "a process has at most %d ranks, not %zu", MAX_LOCAL_RANKS,
                    count);
    }
    for (size_t i = 0; i < count; i++) {
        if (count > 1 && devices[i].kind == WEIR_CPU) {
            return fail(WEIR_INVALID_ARGUMENT, "the CPU cannot be one of a process's several "
                                               "ranks; name only GPUs, or the CPU alone");
        }
        for (size_t j = 0; j < i; j++) {
            if (!same_device(devices[i], devices[j])) continue;
            return fail(WEIR_INVALID_ARGUMENT, "%s is named twice, but can be only one rank",
                        device_name(devices[i]).text);
        }
    }
    return WEIR_OK;
}

static weir_status resolve(const weir_communicator_options *given, membership *out) {
    weir_communicator_options options;
    TRY(struct_import(&options, sizeof options, given, sizeof options,
                      "weir_communicator_options"));
    TRY(check_devices(options.devices, options.device_count));
    out->timeout_seconds = options.timeout_seconds;
    if (!(options.timeout_seconds >= 0)) {
        return fail(WEIR_INVALID_ARGUMENT, "%g is not a time-out", options.timeout_seconds);
    }
    if (options.timeout_seconds == 0) TRY(job_read_timeout(environ, &out->timeout_seconds));
    TRY(job_read(options.joins_job ? environ : NULL, &out->job));
    int count = MAX((int)options.device_count, 1);
    out->info =
        (weir_communicator_info){out->job.process_count * count, out->job.process * count,
                                 (size_t)count, options.device_count ? options.devices : NULL};
    return WEIR_OK;
}

static weir_status interrupt_if_closing(void *engine) {
    return engine_is_closing(engine) ? fail(WEIR_CLOSED, "the engine has been shut down") : WEIR_OK;
}

static weir_status join(const membership *members, backend **out) {
    bool on_cpu = members->info.devices->kind == WEIR_CPU;
    const backend_vendor *vendor = on_cpu ? &mpi_vendor : &nccl_vendor;
    if (members->info.rank_count == 1 &&
        (on_cpu || !vendor->join || library_try_load(vendor->library) != WEIR_OK)) {
        *out = &lone_backend;
        return WEIR_OK;
    }
    if (on_cpu && members->job.launcher != WEIR_LAUNCHER_MPIRUN) {
        return fail(WEIR_UNSUPPORTED,
                    "%s started these %d processes, but only MPI joins processes on the CPU; "
                    "start them with mpirun, or give each a GPU",
                    launcher_name(members->job.launcher), members->job.process_count);
    }
    if (!vendor->join) {
        return fail(WEIR_UNAVAILABLE, "this build of Weir was made without %s. %s",
                    vendor->library->name, vendor->library->advice);
    }
    TRY(library_load(vendor->library));
    vigil vigil = {members->timeout_seconds, interrupt_if_closing, .user = members->engine};
    vigil_begin(&vigil);
    weir_status status = vendor->join(members, &vigil, out);
    if (status == WEIR_OK) return WEIR_OK;
    return fail_within(status, "cannot join %d ranks through %s", members->info.rank_count,
                       vendor->library->name);
}

static weir_status start(weir_communicator *self) {
    weir_engine *engine = self->members.engine;
    for (size_t i = 0; i < self->members.info.device_count; i++) {
        TRY(engine_open_device(engine, self->devices[i]));
        device *own = device_lookup(engine, self->devices[i]);
        TRY(device_open_collective_lane(own));
        self->orders[i] = own->collective_order;
    }
    return join(&self->members, &self->backend);
}

static weir_status create(weir_engine *engine, const weir_communicator_options *options,
                          weir_communicator **out) {
    membership members = {.engine = engine};
    TRY(resolve(options, &members));
    weir_communicator *self = malloc(sizeof *self);
    if (!self) return fail_no_memory();
    *self = (weir_communicator){members, .users = 1, .owners = 2, .lock = PTHREAD_MUTEX_INITIALIZER,
                                .changed = PTHREAD_COND_INITIALIZER};
    for (size_t i = 0; members.info.devices && i < members.info.device_count; i++) {
        self->devices[i] = members.info.devices[i];
    }
    self->members.info.devices = self->devices;
    weir_status status =
        resource_create_for_communicator(engine, &communicator_type, self, &self->resource);
    if (status != WEIR_OK) {
        free(self);
        return status;
    }
    status = start(self);
    if (status == WEIR_OK) {
        *out = self;
    } else {
        let_go(self);
    }
    return status;
}

weir_status weir_communicator_create(weir_engine *engine, const weir_communicator_options *options,
                                     weir_communicator **out) {
    if (out) *out = NULL;
    if (!engine || !out) return fail_null_argument();
    TRY(engine_refuse_in_task(engine, "making a communicator"));
    TRY(engine_enter(engine));
    weir_status status = create(engine, options, out);
    engine_leave(engine);
    return status;
}
