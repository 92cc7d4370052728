/* Saving in the background. The buckets are copied in the scheduler's order, so only the next
 * update waits, and only for those copies. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/train/checkpoint.h"
#include "graph/formats/checkpoint_file.h"

typedef struct pending_save {
    weir_trainer *trainer;
    checkpoint_file file;
    const char *path;
    weir_tensor *snapshots[MAX_BUCKETS + 1];
    weir_var *gate;
    bool passed_gate;
} pending_save;

static void destroy_save(pending_save *save) {
    for (size_t i = 0; i < COUNT_OF(save->snapshots); i++) weir_tensor_release(save->snapshots[i]);
    weir_var_release(save->gate);
    region_free(&save->file.memory);
    free(save);
}

static weir_status pass_gate(weir_task_context *task, void *user) {
    (void)task;
    ((pending_save *)user)->passed_gate = true;
    return WEIR_OK;
}

static weir_status list_parts(weir_task_context *task, pending_save *save, int weight) {
    const weight_layout *layout = &save->trainer->layout;
    const weight_place *place = &layout->places[weight];
    checkpoint_file *file = &save->file;
    void *bucket;
    TRY(weir_task_tensor_data(task, save->snapshots[place->bucket], &bucket));
    for (int part = 0; part < checkpoint_part_count(save->trainer, weight); part++) {
        const char *elements = (const char *)bucket + place->offset +
                               (size_t)part * layout->buckets[place->bucket].bytes;
        TRY(checkpoint_check_finite(layout, weight, (weight_part)part, elements));
        const char *name =
            checkpoint_tensor_name(&file->memory, layout->weights[weight].name, (weight_part)part);
        if (!name) return fail_no_memory();
        file->tensors[file->tensor_count++] =
            (safetensor){name, layout->weights[weight].shape, .bytes = place->bytes, elements};
    }
    return WEIR_OK;
}

static weir_status write_snapshots(weir_task_context *task, void *user) {
    pending_save *save = user;
    int count = save->trainer->layout.weight_count;
    save->file.tensors = REGION_NEW(&save->file.memory, safetensor, (size_t)count * PART_GRADIENT);
    if (!save->file.tensors) return fail_no_memory();
    for (int i = 0; i < count; i++) {
        weir_status status = list_parts(task, save, i);
        if (status != WEIR_OK) return fail_within(status, "cannot write %s", save->path);
    }
    return checkpoint_write(save->path, &save->file);
}

/* A save that met a batch's failure at the gate leaves it to `health` to report that. */
static void end_save(void *user, weir_status status) {
    pending_save *save = user;
    weir_trainer *trainer = save->trainer;
    if (status != WEIR_OK && save->passed_gate && trainer->save_status == WEIR_OK) {
        snprintf(trainer->save_failure, sizeof trainer->save_failure,
                 "after step %" PRIu64 ": %.4000s", save->file.info.steps, weir_last_error());
        trainer->save_status = status;
    }
    destroy_save(save);
    trainer_drop(trainer);
}

static weir_status push_save(pending_save *save, weir_var *turn) {
    weir_trainer *trainer = save->trainer;
    TRY(weir_var_create(trainer->engine, &save->gate));
    weir_var *reads[1 + COUNT_OF(save->snapshots)] = {save->gate};
    size_t read_count = 1;
    for (size_t i = 0; i < COUNT_OF(save->snapshots); i++) {
        weir_tensor *bucket = trainer->replicas[0].states[i].tensor;
        if (!bucket) continue;
        TRY(weir_tensor_create(trainer->engine, &bucket->shape, &save->snapshots[i]));
        TRY(weir_tensor_copy(save->snapshots[i], bucket));
        reads[read_count++] = save->snapshots[i]->var;
    }
    /* If the write read `health` itself, later batches would wait for the disk. */
    const weir_task tasks[] = {
        {sizeof *tasks, pass_gate, save, &trainer->health, 1, &save->gate, 1,
         "checking for a checkpoint", .lane = WEIR_LANE_COPY},
        {sizeof *tasks, write_snapshots, save, reads, read_count,
         (weir_var *[]){trainer->saving, turn}, 2, "writing a checkpoint",
         .lane = WEIR_LANE_BLOCKING, .cleanup = end_save},
    };
    trainer_retain(trainer);
    weir_status status = engine_push_all(trainer->engine, tasks, COUNT_OF(tasks));
    if (status != WEIR_OK) trainer_drop(trainer);
    return status;
}

static weir_status queue_save(weir_trainer *trainer, const char *path, const char *note) {
    if (trainer->is_accumulating) {
        return fail(WEIR_INVALID_ARGUMENT, "a checkpoint cannot hold an accumulated gradient; save "
                                           "after the batch that takes the step");
    }
    if (strlen(note) > WEIR_MAX_NOTE_BYTES || !checkpoint_is_utf8(note)) {
        return fail(WEIR_INVALID_ARGUMENT, "a checkpoint's note must be UTF-8, of at most %d bytes",
                    WEIR_MAX_NOTE_BYTES);
    }
    weir_var **turn = &trainer->save_turns[trainer->saves % MAX_PENDING_SAVES];
    TRY(*turn ? weir_var_wait(*turn) : scratch_var_create(trainer->engine, NULL, turn));
    pending_save *save = calloc(1, sizeof *save);
    if (!save) return fail_no_memory();
    region *memory = &save->file.memory;
    save->trainer = trainer;
    save->path = region_string(memory, path, strlen(path));
    save->file.info = (weir_checkpoint_info){trainer->info.steps, trainer->info.batches,
                                             trainer->options.optimizer, trainer->options.seed,
                                             region_string(memory, note, strlen(note))};
    weir_status status =
        save->path && save->file.info.note ? push_save(save, *turn) : fail_no_memory();
    if (status == WEIR_OK) {
        trainer->saves++;
    } else {
        destroy_save(save);
    }
    return status;
}

weir_status weir_trainer_save(weir_trainer *trainer, const char *path, const char *note) {
    if (!trainer || !path) return fail_null_argument();
    TRY(trainer_enter(trainer, __func__));
    weir_status status = queue_save(trainer, path, note ? note : "");
    engine_leave(trainer->engine);
    return status;
}

weir_status weir_trainer_check_saves(weir_trainer *trainer) {
    if (!trainer) return fail_null_argument();
    weir_status status = trainer->save_status;
    return status == WEIR_OK ? WEIR_OK : fail(status, "%s", trainer->save_failure);
}
