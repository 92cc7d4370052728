/* A trainer's files: checkpoints, which resume it exactly, and the trained model. See
 * docs/checkpoints.md. The calls on a trainer follow its rule for threads. */
#ifndef WEIR_CHECKPOINT_H
#define WEIR_CHECKPOINT_H

#include <weir/trainer.h>

#define WEIR_MAX_NOTE_BYTES 65536

/* Filled by Weir, and only ever extended at its end. */
typedef struct weir_checkpoint_info {
    uint64_t steps, batches; /* As in weir_trainer_info. */
    weir_optimizer optimizer;
    uint64_t seed;
    const char *note; /* Never NULL. */
} weir_checkpoint_info;

/* Queues a checkpoint of the trainer as it stands after what was submitted, which must not end with
 * a batch that only accumulates. It waits only while two saves are pending. `note` is UTF-8 text of
 * the caller's to keep with it, or NULL; it and `path` are copied.
 *
 * The file at `path` is replaced whole or not at all. If an earlier batch fails, nothing is
 * written. A failure to write does not stop the training: weir_trainer_wait reports it. With
 * several processes, one saves for all. */
WEIR_API weir_status weir_trainer_save(weir_trainer *trainer, const char *path, const char *note);

/* Never blocks. Returns the failure of a save that has ended, if weir_trainer_wait has yet to
 * report it, and otherwise WEIR_OK. */
WEIR_API weir_status weir_trainer_check_saves(weir_trainer *trainer);

/* Waits as weir_trainer_wait does, and then gives the trainer the checkpoint's weights, moments,
 * position and seed. A file that is damaged, or of another model or optimiser, changes nothing.
 * Every process must restore the same file. */
WEIR_API weir_status weir_trainer_restore(weir_trainer *trainer, const char *path);

/* Reads only the file's header. The result is the caller's. Any thread may call these two. */
WEIR_API weir_status weir_checkpoint_read_info(const char *path, weir_checkpoint_info **out);
WEIR_API void weir_checkpoint_info_release(weir_checkpoint_info *info);

/* Waits as weir_trainer_wait does, and then writes the model with its present weights, fit for
 * inference: as STEM-symbol.json and STEM-0000.params if it came from MXNet's files, and otherwise
 * as STEM.onnx. Each file is replaced whole or not at all. */
WEIR_API weir_status weir_trainer_export(weir_trainer *trainer, const char *stem);

#endif
