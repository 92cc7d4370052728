#include "kernels/cuda/compiler.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <weir/cuda.h>

#include "engine/base/util.h"
#include "kernels/cuda/libraries.h"

/* NVRTC has no standard headers. These are all that the embedded files need of them. */
static const cuda_file standard_headers[] = {
    {"stdbool.h", ""},
    {"stddef.h", ""},
    {"stdint.h", "#pragma once\n"
                 "typedef signed char int8_t; typedef unsigned char uint8_t;\n"
                 "typedef short int16_t; typedef unsigned short uint16_t;\n"
                 "typedef int int32_t; typedef unsigned uint32_t;\n"
                 "typedef long long int64_t; typedef unsigned long long uint64_t;\n"},
};

static const char *const common_options[] = {
    "--generate-line-info", /* For profilers and compute-sanitizer. */
    "--no-source-include",  /* A source's name is no path to search from. */
    /* Otherwise it lifts the whole process's limit for a while, and children inherit that. */
    "--modify-stack-limit=false",
};

static const char *const own_options[] = {
    "--std=c++17",
    "--device-as-default-execution-space", /* Headers shared with the host stay plain C. */
    "--diag-suppress=1097", /* They mention a visibility, which NVRTC does not know. */
};

static cuda_options options_or_own(const cuda_options *options) {
    return options ? *options : (cuda_options){own_options, COUNT_OF(own_options)};
}

static size_t header_count(const cuda_options *options) {
    return COUNT_OF(standard_headers) + (options ? 0 : cuda_file_count);
}

static const cuda_file *header(size_t index) {
    size_t standard = COUNT_OF(standard_headers);
    return index < standard ? &standard_headers[index] : &cuda_files[index - standard];
}

static weir_status create_program(const cuda_file *source, size_t headers, nvrtcProgram *out) {
    const char **texts = calloc(2 * headers, sizeof *texts);
    if (!texts) return fail_no_memory();
    const char **paths = texts + headers;
    int count = 0;
    for (size_t i = 0; i < headers; i++) {
        if (strcmp(header(i)->path, source->path) == 0) continue;
        texts[count] = header(i)->text;
        paths[count++] = header(i)->path;
    }
    weir_status status =
        NVRTC_CALL(nvrtcCreateProgram, out, source->text, source->path, count, texts, paths);
    free(texts);
    return status;
}

static void append_log(nvrtcProgram program) {
    size_t size = 0;
    if (nvrtc.nvrtcGetProgramLogSize(program, &size) != NVRTC_SUCCESS || size <= 1) return;
    char *log = malloc(size);
    if (log && nvrtc.nvrtcGetProgramLog(program, log) == NVRTC_SUCCESS) {
        for (char *end = strchr(log, '\n'); end; end = strchr(end, '\n')) *end = ' ';
        error_set("%s: %s", weir_last_error(), log);
    }
    free(log);
}

static weir_status compile_program(nvrtcProgram program, const cuda_options *options,
                                   int architecture, cuda_image *out) {
    char target[48];
    snprintf(target, sizeof target, "--gpu-architecture=sm_%d", architecture);
    const char *all[1 + COUNT_OF(common_options) + WEIR_CUDA_MAX_OPTIONS] = {target};
    int count = 1;
    cuda_options more = options_or_own(options);
    for (size_t i = 0; i < COUNT_OF(common_options); i++) all[count++] = common_options[i];
    for (size_t i = 0; i < more.count; i++) all[count++] = more.items[i];

    nvrtcResult result = nvrtc.nvrtcCompileProgram(program, count, all);
    if (result == NVRTC_ERROR_INVALID_OPTION && !(options && options->count)) {
        return fail(WEIR_UNSUPPORTED, "NVRTC %s does not know GPUs of compute capability %d.%d",
                    nvrtc_library.version, architecture / 10, architecture % 10);
    }
    weir_status status = nvrtc_check(result, "nvrtcCompileProgram");
    if (status != WEIR_OK) {
        append_log(program);
        bool refused = result == NVRTC_ERROR_INVALID_OPTION || result == NVRTC_ERROR_COMPILATION;
        return refused && options ? WEIR_INVALID_ARGUMENT : status;
    }
    TRY(NVRTC_CALL(nvrtcGetCUBINSize, program, &out->size));
    if (!out->size) return fail(WEIR_INVALID_ARGUMENT, "with these options NVRTC makes no cubin");
    out->bytes = malloc(out->size);
    if (!out->bytes) return fail_no_memory();
    return NVRTC_CALL(nvrtcGetCUBIN, program, out->bytes);
}

weir_status cuda_compile(const cuda_file *source, const cuda_options *options, int architecture,
                         cuda_image *out) {
    *out = (cuda_image){0};
    TRY(library_load(&nvrtc_library));
    nvrtcProgram program = NULL;
    TRY(create_program(source, header_count(options), &program));
    weir_status status = compile_program(program, options, architecture, out);
    nvrtc.nvrtcDestroyProgram(&program);
    if (status == WEIR_OK) return WEIR_OK;
    free(out->bytes);
    *out = (cuda_image){0};
    return fail_within(status, "compiling %s", source->path);
}

static uint64_t hash_text(uint64_t hash, const char *text) {
    return hash_bytes(hash, text, strlen(text) + 1);
}

weir_status cuda_compile_key(const cuda_file *source, const cuda_options *options, int architecture,
                             uint64_t *out) {
    TRY(library_load(&nvrtc_library));
    uint64_t hash = hash_bytes(HASH_START, &architecture, sizeof architecture);
    hash = hash_text(hash, nvrtc_library.version);
    hash = hash_text(hash_text(hash, source->path), source->text);
    for (size_t i = 0; i < COUNT_OF(common_options); i++) hash = hash_text(hash, common_options[i]);
    cuda_options more = options_or_own(options);
    for (size_t i = 0; i < more.count; i++) hash = hash_text(hash, more.items[i]);
    for (size_t i = 0; i < header_count(options); i++) hash = hash_text(hash, header(i)->text);
    *out = hash;
    return WEIR_OK;
}

static bool includes_standard_header(const char *after_keyword) {
    const char *name = after_keyword + strspn(after_keyword, " \t");
    for (size_t i = 0; *name == '<' && i < COUNT_OF(standard_headers); i++) {
        size_t length = strlen(standard_headers[i].path);
        if (strncmp(name + 1, standard_headers[i].path, length) == 0)
            return name[1 + length] == '>';
    }
    return false;
}

bool cuda_may_read_files(const cuda_file *source, const cuda_options *options) {
    static const char keyword[] = "include";
    if (!options) return false;
    for (size_t i = 0; i < options->count; i++) {
        if (strstr(options->items[i], keyword)) return true;
    }
    for (const char *at = source->text; (at = strstr(at, keyword));) {
        at += strlen(keyword);
        if (!includes_standard_header(at)) return true;
    }
    return false;
}
