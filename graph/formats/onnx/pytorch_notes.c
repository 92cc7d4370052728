/* PyTorch's newer exporter notes what each initializer was, and which module each node came from.
 */
#include <string.h>

#include "graph/formats/onnx/weights.h"
#include "graph/formats/onnx/wire_writer.h"

enum { GRAPH_VALUE_INFO = 13, VALUE_NAME = 1, VALUE_METADATA = 4, NODE_METADATA = 9 };
enum { ENTRY_KEY = 1, ENTRY_VALUE = 2 };

typedef struct note {
    char text[ONNX_MAX_TEXT_BYTES + 1];
} note;

/* Gives "" for one that is absent or too long. */
static void read_text(wire_file *file, wire_span message, uint32_t number, note *out) {
    out->text[0] = '\0';
    for (wire_field field; wire_next(file, &message, &field);) {
        size_t length = span_size(field.span);
        if (field.tag != BYTES_FIELD(number) || length >= sizeof out->text) continue;
        wire_copy(file, field.span, out->text);
        out->text[file->status == WEIR_OK ? length : 0] = '\0';
    }
}

static bool find_note(wire_file *file, wire_span message, uint32_t number, const char *key,
                      note *out) {
    for (wire_field field; wire_next(file, &message, &field);) {
        if (field.tag != BYTES_FIELD(number)) continue;
        read_text(file, field.span, ENTRY_KEY, out);
        if (strcmp(out->text, key) != 0) continue;
        read_text(file, field.span, ENTRY_VALUE, out);
        return true;
    }
    return false;
}

static bool read_kinds(onnx_model *model, wire_span graph) {
    bool found_any = false;
    note text;
    for (wire_field field; wire_next(&model->file, &graph, &field);) {
        if ((field.tag != BYTES_FIELD(GRAPH_VALUE_INFO) && field.tag != BYTES_FIELD(GRAPH_INPUT)) ||
            !find_note(&model->file, field.span, VALUE_METADATA,
                       "pkg.torch.export.graph_signature.InputSpec.kind", &text)) {
            continue;
        }
        bool is_parameter = strcmp(text.text, "PARAMETER") == 0;
        read_text(&model->file, field.span, VALUE_NAME, &text);
        onnx_name *name = onnx_find_name(model, text.text);
        if (name) name->origin = is_parameter ? ORIGIN_PARAMETER : ORIGIN_BUFFER;
        found_any = true;
    }
    return found_any;
}

static void note_reader(onnx_model *model, const onnx_node *node) {
    note path; /* The modules, and then the operation. */
    if (!find_note(&model->file, node->message, NODE_METADATA, "namespace", &path)) return;
    const char *slash = strrchr(path.text, '/');
    uint64_t module = hash_bytes(HASH_START, path.text, slash ? (size_t)(slash - path.text) : 0);
    for (int i = 0; i < node->input_count; i++) {
        onnx_name *name = node->inputs[i];
        if (!name) continue;
        name->is_read_by_modules |= name->module && name->module != module;
        name->module = module;
    }
}

weir_status onnx_read_pytorch_notes(onnx_model *model) {
    bool has_notes = false;
    wire_span rest = {0, model->file.size};
    for (wire_field field; wire_next(&model->file, &rest, &field);) {
        if (field.tag == BYTES_FIELD(MODEL_GRAPH)) has_notes |= read_kinds(model, field.span);
    }
    for (const onnx_node *node = model->graph.first_node; has_notes && node; node = node->next)
        note_reader(model, node);
    return model->file.status;
}
