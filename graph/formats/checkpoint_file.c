#include "graph/formats/checkpoint_file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/crc32.h"

#define FORMAT_VERSION 1
#define NUMBER_CAPACITY 24

/* The metadata. The checksum covers those before it, in this order. */
enum { VERSION, STEPS, BATCHES, SEED, OPTIMIZER, NOTE, CHECKSUM, KEY_COUNT };
static const char *const keys[KEY_COUNT] = {"weir_checkpoint", "steps", "batches", "seed",
                                            "optimizer",       "note",  "crc32"};

static const char *const optimizer_names[] = {
    [WEIR_OPTIMIZER_SGD] = "sgd", [WEIR_OPTIMIZER_ADAMW] = "adamw"};

const char *checkpoint_optimizer_name(weir_optimizer optimizer) {
    return optimizer_names[optimizer];
}

typedef struct metadata {
    safetensors_entry entries[KEY_COUNT];
    char numbers[KEY_COUNT][NUMBER_CAPACITY];
} metadata;

static void set_number(metadata *out, int key, uint64_t number) {
    snprintf(out->numbers[key], NUMBER_CAPACITY, "%" PRIu64, number);
    out->entries[key] = (safetensors_entry){keys[key], out->numbers[key]};
}

/* Gives the checksum, which does not depend on where in a file the tensors lie. */
static uint32_t describe(const checkpoint_file *checkpoint, metadata *out) {
    const weir_checkpoint_info *info = &checkpoint->info;
    set_number(out, VERSION, FORMAT_VERSION);
    set_number(out, STEPS, info->steps);
    set_number(out, BATCHES, info->batches);
    set_number(out, SEED, info->seed);
    out->entries[OPTIMIZER] =
        (safetensors_entry){keys[OPTIMIZER], optimizer_names[info->optimizer]};
    out->entries[NOTE] = (safetensors_entry){keys[NOTE], info->note};
    uint32_t sum = 0;
    for (int key = 0; key < CHECKSUM; key++) {
        sum = crc32_extend(sum, out->entries[key].value, strlen(out->entries[key].value) + 1);
    }
    for (size_t i = 0; i < checkpoint->tensor_count; i++) {
        const safetensor *tensor = &checkpoint->tensors[i];
        sum = crc32_extend(sum, tensor->name, strlen(tensor->name) + 1);
        sum = crc32_extend(sum, tensor->data, tensor->bytes);
    }
    set_number(out, CHECKSUM, sum);
    return sum;
}

weir_status checkpoint_write(const char *path, checkpoint_file *checkpoint) {
    qsort(checkpoint->tensors, checkpoint->tensor_count, sizeof(safetensor), safetensors_by_name);
    metadata described;
    describe(checkpoint, &described);
    return safetensors_write(path,
                             &(safetensors_header){described.entries, KEY_COUNT,
                                                   checkpoint->tensors, checkpoint->tensor_count});
}

static weir_status find_text(const safetensors_header *header, int key, const char **out) {
    for (size_t i = 0; i < header->metadata_count; i++) {
        *out = header->metadata[i].value;
        if (strcmp(header->metadata[i].key, keys[key]) == 0) return WEIR_OK;
    }
    if (key != VERSION) return fail(WEIR_CORRUPT, "its metadata lacks \"%s\"", keys[key]);
    return fail(WEIR_CORRUPT, "this safetensors file is not one of Weir's checkpoints");
}

static weir_status find_number(const safetensors_header *header, int key, uint64_t most,
                               uint64_t *out) {
    const char *text;
    TRY(find_text(header, key, &text));
    errno = 0;
    *out = strtoull(text, NULL, 10);
    if (*text && !text[strspn(text, "0123456789")] && !errno && *out <= most) return WEIR_OK;
    return fail(WEIR_CORRUPT, "its \"%s\" cannot be \"%.100s\"", keys[key], text);
}

static weir_status find_optimizer(const safetensors_header *header, weir_optimizer *out) {
    const char *name;
    TRY(find_text(header, OPTIMIZER, &name));
    for (size_t i = 0; i < COUNT_OF(optimizer_names); i++) {
        *out = (weir_optimizer)i;
        if (strcmp(name, optimizer_names[i]) == 0) return WEIR_OK;
    }
    return fail(WEIR_UNSUPPORTED, "the optimiser \"%.100s\" is not supported", name);
}

weir_status checkpoint_read_header(byte_source *source, checkpoint_file *out) {
    safetensors_header header;
    TRY(safetensors_read_header(source, &out->memory, &header));
    uint64_t version, checksum;
    TRY(find_number(&header, VERSION, UINT64_MAX, &version));
    if (version != FORMAT_VERSION) {
        return fail(WEIR_UNSUPPORTED,
                    "it is of format version %" PRIu64
                    ", and this Weir reads version %d; use the Weir that wrote it, or a later one",
                    version, FORMAT_VERSION);
    }
    TRY(find_number(&header, STEPS, INT64_MAX, &out->info.steps));
    TRY(find_number(&header, BATCHES, INT64_MAX, &out->info.batches));
    TRY(find_number(&header, SEED, UINT64_MAX, &out->info.seed));
    TRY(find_optimizer(&header, &out->info.optimizer));
    TRY(find_text(&header, NOTE, &out->info.note));
    TRY(find_number(&header, CHECKSUM, UINT32_MAX, &checksum));
    out->checksum = (uint32_t)checksum;
    out->tensors = header.tensors;
    out->tensor_count = header.tensor_count;
    return WEIR_OK;
}

weir_status checkpoint_read_data(byte_source *source, checkpoint_file *out) {
    size_t size = source->size - source->position;
    char *data = region_alloc(&out->memory, size, 1);
    if (!data) return fail_no_memory();
    TRY(source_take(source, data, size));
    for (size_t i = 0; i < out->tensor_count; i++)
        out->tensors[i].data = data + out->tensors[i].offset;
    metadata described;
    if (describe(out, &described) == out->checksum) return WEIR_OK;
    return fail(WEIR_CORRUPT, "the file is damaged: its checksum does not match its contents");
}

weir_status weir_checkpoint_read_info(const char *path, weir_checkpoint_info **out) {
    if (out) *out = NULL;
    if (!path || !out) return fail_null_argument();
    checkpoint_file *checkpoint = calloc(1, sizeof *checkpoint);
    if (!checkpoint) return fail_no_memory();
    byte_source source;
    weir_status status = source_open(path, &source);
    if (status == WEIR_OK) {
        status = checkpoint_read_header(&source, checkpoint);
        source_close(&source);
    }
    if (status != WEIR_OK) {
        weir_checkpoint_info_release(&checkpoint->info);
        return fail_within(status, "%s", path);
    }
    *out = &checkpoint->info;
    return WEIR_OK;
}

void weir_checkpoint_info_release(weir_checkpoint_info *info) {
    checkpoint_file *checkpoint = (checkpoint_file *)info;
    if (checkpoint) region_free(&checkpoint->memory);
    free(checkpoint);
}
