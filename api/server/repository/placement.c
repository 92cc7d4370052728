#include "api/server/repository/placement.h"

#include <string.h>

#include "api/server/repository/fields.h"
#include "api/server/repository/messages.h"

/* On a GPU each of Triton's instances stands for three runs, so that copies overlap compute. */
enum { MAX_RUNS = 64, GPU_RUNS_PER_COUNT = 3 };

static weir_status place(weir_device device, int count, placement *out) {
    bool gpu = device.kind == WEIR_CUDA;
    if (device.index >= MAX_GPUS) return invalid("GPUs are numbered below %d", MAX_GPUS);
    int slot = gpu ? 1 + device.index : 0;
    int runs = out->runs[slot] + count * (gpu ? GPU_RUNS_PER_COUNT : 1);
    out->used[slot] = true;
    out->runs[slot] = runs < MAX_RUNS ? runs : MAX_RUNS;
    return WEIR_OK;
}

static weir_status place_as_served(const repository_options *options, int count, placement *out) {
    for (size_t i = 0; i < options->device_count; i++) {
        RETURN_IF_FAILED(place(options->devices[i], count, out));
    }
    return WEIR_OK;
}

/* The server's GPUs or, if it was given none, the machine's. */
static weir_status place_on_gpus(const repository_options *options, int count, placement *out) {
    int found = 0;
    for (size_t i = 0; i < options->device_count; i++) {
        if (options->devices[i].kind != WEIR_CUDA) continue;
        RETURN_IF_FAILED(place(options->devices[i], count, out));
        found++;
    }
    if (found) return WEIR_OK;
    for (; found < MAX_GPUS; found++) {
        weir_device gpu = {WEIR_CUDA, found};
        if (weir_engine_check_device(options->engine, gpu) != WEIR_OK) break;
        RETURN_IF_FAILED(place(gpu, count, out));
    }
    return found ? WEIR_OK : invalid("KIND_GPU finds no GPU: %s", weir_last_error());
}

static weir_device listed_gpu(const json_t *gpus, size_t index) {
    return (weir_device){WEIR_CUDA, (int)json_integer_value(json_array_get(gpus, index))};
}

static weir_status check_gpus(const json_t *gpus, weir_engine *engine) {
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        RETURN_IF_FAILED(weir_engine_check_device(engine, listed_gpu(gpus, i)));
    }
    return WEIR_OK;
}

static weir_status read_group(const json_t *group, const repository_options *options,
                              json_t *warnings, placement *out) {
    int64_t given;
    RETURN_IF_FAILED(field_count(group, "count", MAX_RUNS, &given));
    int count = (int)given;
    const char *kind = field_text(group, "kind");
    const json_t *gpus = json_object_get(group, "gpus");
    bool needs_gpu = strcmp(kind, "KIND_GPU") == 0;
    if (strcmp(kind, "KIND_CPU") == 0) {
        if (json_array_size(gpus)) return invalid("KIND_CPU takes no gpus");
        return place(device_at(0), count, out);
    }
    if (strcmp(kind, "KIND_MODEL") == 0) {
        RETURN_IF_FAILED(warning_add(warnings, "KIND_MODEL is ignored, and read as KIND_AUTO"));
    }
    if (!json_array_size(gpus)) {
        return needs_gpu ? place_on_gpus(options, count, out)
                         : place_as_served(options, count, out);
    }
    weir_status status = check_gpus(gpus, options->engine);
    if (status != WEIR_OK && !needs_gpu) {
        RETURN_IF_FAILED(
            warning_add(warnings, "instance_group.gpus is ignored: %s", weir_last_error()));
        return place_as_served(options, count, out);
    }
    for (size_t i = 0; status == WEIR_OK && i < json_array_size(gpus); i++) {
        status = place(listed_gpu(gpus, i), count, out);
    }
    return status;
}

weir_status placement_read(const json_t *config, const repository_options *options,
                           json_t *warnings, placement *out) {
    *out = (placement){0};
    const json_t *groups = json_object_get(config, "instance_group");
    if (!json_array_size(groups)) return place_as_served(options, 0, out);
    for (size_t i = 0; i < json_array_size(groups); i++) {
        weir_status status = read_group(json_array_get(groups, i), options, warnings, out);
        if (status != WEIR_OK) return because(status, "instance_group: %s", weir_last_error());
    }
    return WEIR_OK;
}
