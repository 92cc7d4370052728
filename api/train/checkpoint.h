/* What saving, restoring and exporting share. */
#ifndef WEIR_API_TRAIN_CHECKPOINT_H
#define WEIR_API_TRAIN_CHECKPOINT_H

#include "api/train/trainer.h"

/* The parts of the weight that a checkpoint holds, from PART_VALUE on. */
int checkpoint_part_count(const weir_trainer *trainer, int weight);

/* The name of that tensor, in `memory`. NULL means no memory. */
const char *checkpoint_tensor_name(region *memory, const char *weight, weight_part part);

bool checkpoint_is_utf8(const char *text);

/* Refuses what training has changed, if its `elements` are not all finite. */
weir_status checkpoint_check_finite(const weight_layout *layout, int weight, weight_part part,
                                    const void *elements);

#endif
