/* Files that people give in place of an ONNX model. */
#include <string.h>

#include "graph/formats/onnx/model.h"

#define CONVERT "; convert the model to ONNX"

static const struct signature {
    size_t offset;
    const char *bytes, *message;
} signatures[] = {
    {0, "version https://git-lfs",
     "this is a Git LFS pointer, not the model; run 'git lfs pull', or download the file itself"},
    {0, "PK\3\4",
     "this is a zip archive, such as a PyTorch checkpoint, not an ONNX model; unpack it, or export "
     "the model with torch.onnx.export"},
    {0, "\x80\2",
     "this is a Python pickle, such as a PyTorch checkpoint, not an ONNX model; export the model "
     "with torch.onnx.export"},
    {0, "\x1f\x8b", "this is a gzip archive, not an ONNX model; unpack it"},
    {257, "ustar", "this is a tar archive, not an ONNX model; unpack it"},
    {0, "\x93NUMPY", "this is a NumPy array, not an ONNX model; give the path of the .onnx file"},
    {0, "\x89HDF", "this is an HDF5 file, such as Keras saves, not an ONNX model" CONVERT},
    {0, "GGUF", "this is a GGUF file, not an ONNX model" CONVERT},
    {4, "TFL3", "this is a TensorFlow Lite file, not an ONNX model" CONVERT},
    {4, "ORTM", "this is in ONNX Runtime's own format; use the .onnx file that it was made from"},
    {8, "{\"", "this is a safetensors file, which has weights but no graph" CONVERT},
};

const char *onnx_identify_other_format(const wire_file *file) {
    char start[512] = {0};
    if (wire_read(file, 0, start, MIN(file->size, sizeof start - 1)) != WEIR_OK) {
        return NULL;
    }
    const char *text = start + (memcmp(start, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    for (size_t i = 0; i < COUNT_OF(signatures); i++) {
        const struct signature *known = &signatures[i];
        if (strncmp(text + known->offset, known->bytes, strlen(known->bytes)) == 0) {
            return known->message;
        }
    }
    text += strspn(text, " \t\r\n");
    if (*text == '<') {
        return "this is an HTML or XML page, not an ONNX model; download the file itself, not the "
               "page that shows it";
    }
    if (*text == '{') {
        return "this is JSON, not an ONNX model; give the path of the .onnx file, or load an MXNet "
               "symbol together with its params";
    }
    /* Every exporter writes the IR version first. */
    if (start[0] == VARINT_FIELD(1)) return NULL;
    return "this is not an ONNX model; give the path of a .onnx file";
}
