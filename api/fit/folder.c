/* A job's folder, and what an earlier job has left in it. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/fit/job.h"

#define CHECKPOINT_NAME "checkpoint.safetensors"

static weir_status path_of(fit_job *job, const char *name, const char **out) {
    const char *folder = job->options.folder;
    size_t length = strlen(folder), size = length + strlen(name) + sizeof "/";
    char *path = REGION_NEW(&job->memory, char, size);
    if (!path) return fail_no_memory();
    snprintf(path, size, "%s%s%s", folder, folder[length - 1] == '/' ? "" : "/", name);
    *out = path;
    return WEIR_OK;
}

static weir_status look_for(const char *path, bool *found) {
    *found = access(path, F_OK) == 0;
    if (*found || errno == ENOENT) return WEIR_OK;
    return fail_errno(WEIR_IO_ERROR, errno, "cannot look for %s", path);
}

static weir_status refuse_a_model(fit_job *job) {
    static const char *const names[] = {"model.onnx", "model-symbol.json", "model-0000.params"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *path;
        bool found;
        TRY(path_of(job, names[i], &path));
        TRY(look_for(path, &found));
        if (!found) continue;
        return fail(WEIR_INVALID_ARGUMENT,
                    "%s exists, with no checkpoint to resume; choose another folder, or ask for a "
                    "restart, which replaces it",
                    path);
    }
    return WEIR_OK;
}

static weir_status read_position(fit_job *job) {
    weir_checkpoint_info *info;
    TRY(weir_checkpoint_read_info(job->checkpoint_path, &info));
    fit_position *position = &job->position;
    weir_status status = fit_note_read(info->note, &job->settings,
                                       job->options.start == WEIR_FIT_RESUME_CHANGED, position);
    if (status == WEIR_OK && position->earlier_steps + position->steps != info->steps) {
        status = fail(WEIR_CORRUPT, "its note and its weights are of different steps");
    }
    if (status == WEIR_OK && position->steps > job->total_steps) {
        status = fail(WEIR_INVALID_ARGUMENT,
                      "it is at step %" PRIu64 ", past this job's %" PRIu64 "; give more epochs",
                      position->steps, job->total_steps);
    }
    weir_checkpoint_info_release(info);
    job->resumes = status == WEIR_OK;
    return job->resumes ? WEIR_OK : fail_within(status, "cannot resume %s", job->checkpoint_path);
}

weir_status folder_inspect(fit_job *job) {
    weir_fit_start start = job->options.start;
    if (!job->options.folder) return WEIR_OK;
    job->writes_files = job->peers.process == 0;
    TRY(path_of(job, CHECKPOINT_NAME, &job->checkpoint_path));
    TRY(path_of(job, "model", &job->model_stem));
    if (start == WEIR_FIT_RESTART || (start == WEIR_FIT_NEW && !job->writes_files)) return WEIR_OK;
    bool found;
    TRY(look_for(job->checkpoint_path, &found));
    if (!found) return job->writes_files ? refuse_a_model(job) : WEIR_OK;
    if (start != WEIR_FIT_NEW) return read_position(job);
    return fail(WEIR_INVALID_ARGUMENT,
                "%s is an earlier job's; resume that, choose another folder, or ask for a restart, "
                "which replaces its files",
                job->checkpoint_path);
}

static weir_status make_folder(fit_job *job) {
    const char *folder = job->options.folder;
    char *path = region_string(&job->memory, folder, strlen(folder));
    if (!path) return fail_no_memory();
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        (void)mkdir(path, 0777); /* Whatever matters of a failure shows in the last one. */
    }
    if (mkdir(path, 0777) == 0 || errno == EEXIST) return WEIR_OK;
    return fail_errno(WEIR_IO_ERROR, errno, "cannot make the folder %s", folder);
}

/* The lock comes before any change, and a damaged checkpoint is found before the log is cut. */
weir_status folder_take_over(fit_job *job) {
    if (job->writes_files) {
        const char *log_path;
        TRY(path_of(job, "log.csv", &log_path));
        TRY(make_folder(job));
        TRY(fit_log_open(&job->log, log_path));
    }
    if (job->resumes) TRY(weir_trainer_restore(job->trainer, job->checkpoint_path));
    if (job->trainer->info.steps != job->position.earlier_steps + job->position.steps) {
        return fail(WEIR_BUSY, "%s was replaced while it was being read", job->checkpoint_path);
    }
    if (!job->writes_files) return WEIR_OK;
    if (job->options.start == WEIR_FIT_RESTART && unlink(job->checkpoint_path) != 0 &&
        errno != ENOENT) {
        return fail_errno(WEIR_IO_ERROR, errno, "cannot remove %s", job->checkpoint_path);
    }
    return fit_log_cut(&job->log, job->position.steps);
}
