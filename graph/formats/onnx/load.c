#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "graph/formats/onnx.h"
#include "graph/formats/onnx/lowering.h"
#include "graph/formats/onnx/trainable.h"

/* Where the result goes: one of the first two. */
typedef struct request {
    graph **graph;
    trainable **trainable;
    const frozen_names *frozen;
} request;

static weir_status measure(wire_file *file) {
    struct stat about;
    if (fstat(file->descriptor, &about) != 0) {
        return fail_errno(WEIR_IO_ERROR, errno, "cannot read the file");
    }
    if (S_ISDIR(about.st_mode)) {
        return fail(WEIR_IO_ERROR, "this is a folder; give the path of the .onnx file in it");
    }
    if (!S_ISREG(about.st_mode)) {
        return fail(WEIR_IO_ERROR, "this is not a regular file; save the model to one first");
    }
    file->size = (uint64_t)about.st_size;
    return WEIR_OK;
}

/* A shape rule calls what it refuses a wrong argument, but here the argument is the file. */
static weir_status advise(weir_status status) {
    if (status != WEIR_CORRUPT && status != WEIR_INVALID_ARGUMENT) return status;
    return fail(WEIR_CORRUPT, "%s; download or export the model again", weir_last_error());
}

static weir_status read_structure(onnx_model *model) {
    if (model->file.size == 0) return advise(fail(WEIR_CORRUPT, "the file is empty"));
    weir_status status = model->file.size <= ONNX_MAX_FILE_BYTES || model->built_weights
                             ? onnx_parse(model)
                             : fail(WEIR_UNSUPPORTED, "the file is past ONNX's limit of 2 GiB; "
                                                      "save the model with external data");
    if (status != WEIR_CORRUPT && status != WEIR_UNSUPPORTED) return status;
    const char *other = model->graph.first_node ? NULL : onnx_identify_other_format(&model->file);
    return other ? fail(WEIR_CORRUPT, "%s", other) : advise(status);
}

static void count_uses(const onnx_graph *graph, onnx_operator **called) {
    for (const onnx_node *node = graph->first_node; node; node = node->next) {
        if (node->op->uses++ == 0 && onnx_is_expanded(node->op)) {
            node->op->next_to_count = *called;
            *called = node->op;
        }
        for (const onnx_attribute *each = node->attributes; each; each = each->next) {
            if (each->graph) count_uses(each->graph, called);
        }
    }
}

/* What only an unused function holds is harmless. */
static weir_status check_operators(const onnx_model *model) {
    onnx_operator *called = NULL;
    count_uses(&model->graph, &called);
    while (called) {
        const onnx_function *function = called->function;
        called = called->next_to_count;
        count_uses(&function->body, &called);
    }
    char list[ERROR_MESSAGE_CAPACITY] = "";
    size_t length = 0;
    int count = 0;
    bool may_be_custom = false;
    for (const onnx_operator *op = model->first_operator; op; op = op->next) {
        if (op->uses == 0 || op->function || onnx_is_implemented(op)) continue;
        may_be_custom |= *op->domain != 0;
        count++;
        if (length >= sizeof list) continue;
        length += (size_t)snprintf(list + length, sizeof list - length, "%s%s%s%s (%d)",
                                   length ? ", " : "", op->domain, *op->domain ? "." : "", op->type,
                                   op->uses);
    }
    if (count == 0) return WEIR_OK;
    return fail(WEIR_UNSUPPORTED,
                "%d %s not supported (opset %" PRId64 "; the number of nodes is in brackets): %s; "
                "export the model without %s%s",
                count, count == 1 ? "operator is" : "operators are", model->opset, list,
                count == 1 ? "it" : "them",
                may_be_custom ? ", or register a custom operator under the name that is listed"
                              : "");
}

static weir_status check_opset(int64_t opset, const onnx_graph *user) {
    if (opset >= ONNX_OLDEST_OPSET && opset <= ONNX_NEWEST_OPSET) return WEIR_OK;
    const onnx_node *first = user->first_node;
    return fail(
        WEIR_UNSUPPORTED,
        "opset %" PRId64
        " is not supported, for %s or any other operator; export the model with one from %d to %d, "
        "or convert it with onnx.version_converter",
        opset, first ? first->op->type : "Identity", ONNX_OLDEST_OPSET, ONNX_NEWEST_OPSET);
}

static weir_status check_support(const onnx_model *model) {
    TRY(check_operators(model));
    if (model->opset == 0) {
        return fail(WEIR_CORRUPT, "the model names no ONNX opset, so it may be truncated");
    }
    TRY(check_opset(model->opset, &model->graph));
    for (const onnx_operator *op = model->first_operator; op; op = op->next) {
        const onnx_function *function = op->uses ? op->function : NULL;
        if (function && function->opset) TRY(check_opset(function->opset, &function->body));
    }
    if (model->has_sparse_initializers) {
        return fail(WEIR_UNSUPPORTED, "sparse initializers are not supported; save them as dense");
    }
    return WEIR_OK;
}

static weir_status build_graph(onnx_model *model, const char *path, graph **out) {
    graph *built;
    TRY(graph_create(&built));
    external_files external = {.model_path = path};
    weir_status status = onnx_lower(model, &external, NULL, built);
    external_close(&external);
    if (status == WEIR_OK) {
        *out = built;
    } else {
        graph_destroy(built);
    }
    return status;
}

static weir_status build(onnx_model *model, const char *path, request out) {
    TRY(check_support(model));
    TRY(onnx_sort(model));
    return out.graph ? build_graph(model, path, out.graph)
                     : onnx_make_trainable(model, path, out.frozen, out.trainable);
}

static weir_status read_and_build(onnx_model *model, const char *path, request out) {
    weir_status status = read_structure(model);
    if (status == WEIR_OK) {
        status = build(model, path, out);
        if (!model->custom_refused && !model->built_weights) status = advise(status);
    }
    onnx_model_free(model);
    return status;
}

weir_status onnx_load_bytes(const void *bytes, size_t size, graph **out) {
    *out = NULL;
    onnx_model model = {.file = {.descriptor = -1, .bytes = bytes, .size = size}};
    return read_and_build(&model, NULL, (request){.graph = out});
}

weir_status onnx_load_built(const void *bytes, size_t size, const char *const *weights,
                            const frozen_names *frozen, trainable **out) {
    onnx_model model = {.file = {.descriptor = -1, .bytes = bytes, .size = size},
                        .built_weights = weights};
    weir_status status = read_and_build(&model, NULL, (request){.trainable = out, frozen});
    return status == WEIR_OK ? WEIR_OK : onnx_advise_caller(status);
}

static weir_status load(const char *path, request out) {
    /* Without O_NONBLOCK, opening a pipe would wait for a writer. */
    onnx_model model = {.file.descriptor =
                            open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)};
    if (model.file.descriptor < 0) {
        if (errno == ENOENT) return fail(WEIR_IO_ERROR, "there is no such file; check the path");
        return fail_errno(WEIR_IO_ERROR, errno, "cannot open the file");
    }
    weir_status status = measure(&model.file);
    if (status == WEIR_OK) status = read_and_build(&model, path, out);
    close(model.file.descriptor);
    return status;
}

weir_status onnx_load(const char *path, graph **out) {
    *out = NULL;
    return load(path, (request){.graph = out});
}

weir_status onnx_load_trainable(const char *path, const frozen_names *frozen, trainable **out) {
    return load(path, (request){.trainable = out, frozen});
}
