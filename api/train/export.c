/* Writing the trained model back. */
#include <weir/checkpoint.h>

#include "api/train/checkpoint.h"

typedef struct host_copy {
    weight_lookup lookup;
    const weight_layout *layout;
    region memory;
    void **elements; /* By weight. */
} host_copy;

static const void *find_elements(const weight_lookup *self, const char *name) {
    const host_copy *copy = (const host_copy *)self;
    int weight;
    return layout_find(copy->layout, name, &weight) == WEIR_OK ? copy->elements[weight] : NULL;
}

static weir_status copy_and_write(weir_trainer *trainer, host_copy *copy, const char *stem) {
    const weight_layout *layout = copy->layout;
    TRY(trainer_settle(trainer));
    copy->elements = REGION_NEW(&copy->memory, void *, (size_t)layout->weight_count);
    if (!copy->elements) return fail_no_memory();
    for (int i = 0; i < layout->weight_count; i++) {
        copy->elements[i] = region_alloc(&copy->memory, layout->places[i].bytes, 1);
        if (!copy->elements[i]) return fail_no_memory();
        TRY(replica_read(trainer->replicas, i, PART_VALUE, copy->elements[i]));
        weir_status status = checkpoint_check_finite(layout, i, PART_VALUE, copy->elements[i]);
        if (status != WEIR_OK) return fail_within(status, "cannot export %s", stem);
    }
    return trainer->model->write(trainer->model, &copy->lookup, stem);
}

weir_status weir_trainer_export(weir_trainer *trainer, const char *stem) {
    if (!trainer || !stem) return fail_null_argument();
    TRY(trainer_enter(trainer, __func__));
    host_copy copy = {{find_elements}, .layout = &trainer->layout};
    weir_status status = copy_and_write(trainer, &copy, stem);
    region_free(&copy.memory);
    engine_leave(trainer->engine);
    return status;
}
