/* The bytes of a model file: what protobuf allows, and what it does not. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "graph/formats/onnx/model.h"
#include "tests/support/onnx_checks.h"

/* A model whose output is the initializer `tensor`, named "w". */
static const char *model_of_tensor(proto *tensor) {
    onnx_writer model = onnx_write_begin(17);
    proto_message(&model.graph, 5, tensor);
    onnx_write_output(&model, "w");
    return onnx_write_end(&model, "tensor.onnx");
}

static void check_tensor(proto *tensor, const void *expected, size_t size) {
    onnx_check_constant_output(model_of_tensor(tensor), expected, size);
}

TEST(onnx_file, reads_numbers_packed_unpacked_and_in_several_runs) {
    proto tensor = onnx_tensor_proto("w", WEIR_FLOAT32, "1"), sizes = {0};
    proto_varint(&sizes, 2);
    proto_varint(&sizes, 3);
    proto_message(&tensor, 1, &sizes);
    proto_float(&tensor, 4, 1);
    proto_bytes(&tensor, 4, (float[]){2, 3}, 8);
    proto_bytes(&tensor, 4, "", 0);
    proto_float(&tensor, 4, 4);
    proto_bytes(&tensor, 4, (float[]){5, 6}, 8);
    check_tensor(&tensor, (float[]){1, 2, 3, 4, 5, 6}, 24);
}

TEST(onnx_file, reads_each_type_from_its_own_field) {
    const struct {
        weir_dtype dtype;
        int field;
        int64_t stored;
        const void *expected;
    } cases[] = {
        {WEIR_INT8, 5, -3, &(int8_t){-3}},
        {WEIR_UINT8, 5, 200, &(uint8_t){200}},
        {WEIR_INT16, 5, -300, &(int16_t){-300}},
        {WEIR_UINT16, 5, 60000, &(uint16_t){60000}},
        {WEIR_INT32, 5, INT32_MIN, &(int32_t){INT32_MIN}},
        {WEIR_BOOL, 5, 7, &(bool){true}},
        {WEIR_FLOAT16, 5, 0x3c00, &(uint16_t){0x3c00}},
        {WEIR_BFLOAT16, 5, 0x3f80, &(uint16_t){0x3f80}},
        {WEIR_INT64, 7, INT64_MIN, &(int64_t){INT64_MIN}},
        {WEIR_UINT32, 11, UINT32_MAX, &(uint32_t){UINT32_MAX}},
        {WEIR_UINT64, 11, -1, &(uint64_t){UINT64_MAX}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        test_note("%s", weir_dtype_name(cases[i].dtype));
        proto tensor = onnx_tensor_proto("w", cases[i].dtype, "");
        proto_int(&tensor, cases[i].field, cases[i].stored);
        check_tensor(&tensor, cases[i].expected, weir_dtype_size(cases[i].dtype));
    }
    proto tensor = onnx_tensor_proto("w", WEIR_FLOAT64, "2");
    proto_bytes(&tensor, 10, (double[]){0.1, -2}, 16);
    check_tensor(&tensor, (double[]){0.1, -2}, 16);
}

TEST(onnx_file, reads_tensors_smaller_and_larger_than_its_window) {
    static int32_t values[5000];
    for (size_t i = 0; i < COUNT_OF(values); i++) values[i] = (int32_t)(i * i) - 1000;
    const char *const counts[] = {"0", "1", "2047", "2048", "2049", "5000"};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        test_note("%s elements", counts[i]);
        size_t count = strtoul(counts[i], NULL, 10);
        proto raw = onnx_tensor_proto("w", WEIR_INT32, counts[i]);
        proto_bytes(&raw, 9, values, count * 4);
        check_tensor(&raw, values, count * 4);
        proto typed = onnx_tensor_proto("w", WEIR_INT32, counts[i]);
        for (size_t j = 0; j < count; j++) proto_int(&typed, 5, values[j]);
        check_tensor(&typed, values, count * 4);
    }
}

TEST(onnx_file, skips_unknown_fields_and_keeps_the_last_scalar) {
    proto tensor = onnx_tensor_proto("other", WEIR_INT64, "");
    proto_int(&tensor, 900, -1);
    proto_float(&tensor, 901, 1);
    proto_text(&tensor, 902, "text");
    proto_varint(&tensor, 903 << 3 | 1);
    proto_raw(&tensor, "12345678", 8);
    proto_int(&tensor, 2, WEIR_UINT8);
    proto_text(&tensor, 2, "a known number with another wire type");
    proto_text(&tensor, 8, "w");
    proto_text(&tensor, 9, "a");
    proto_text(&tensor, 9, "b");
    check_tensor(&tensor, "b", 1);
}

TEST(onnx_file, merges_a_graph_given_in_parts_before_the_opset) {
    onnx_writer model = {0};
    onnx_write_output(&model, "y");
    onnx_write_node(&model, "ai.onnx::Neg", "x", "y", NULL);
    proto_message(&model.model, 7, &model.graph);
    onnx_write_float(&model, "x", 2);
    proto_message(&model.model, 7, &model.graph);
    proto import = {0};
    proto_int(&import, 2, 13);
    proto_text(&import, 1, "ai.onnx");
    proto_message(&model.model, 8, &import);
    onnx_check_constant_output(proto_save(&model.model, "parts.onnx"), &(float){-2}, 4);
}

TEST(onnx_file, refuses_a_tensor_that_does_not_match_its_data) {
    const struct {
        const char *dims;
        int dtype, field;
        size_t bytes;
        weir_status status;
        const char *message;
    } cases[] = {
        {"3", WEIR_FLOAT32, 9, 8, WEIR_CORRUPT, "'w': it has 8 bytes, but its shape needs 12"},
        {"3", WEIR_FLOAT32, 4, 8, WEIR_CORRUPT, "it has 2 elements, but its shape needs 3"},
        {"1", WEIR_FLOAT32, 4, 8, WEIR_CORRUPT, "it has 2 elements, but its shape needs 1"},
        {"2", WEIR_FLOAT32, 4, 7, WEIR_CORRUPT, "runs past what holds it"},
        /* These would run out of memory if it were asked for first. */
        {"1000000,1000000", WEIR_FLOAT32, 9, 8, WEIR_CORRUPT, "it has 8 bytes"},
        {"1000000,1000000", WEIR_FLOAT32, 4, 8, WEIR_CORRUPT, "it has 2 elements"},
        {"4611686018427387904,4", WEIR_FLOAT32, 9, 0, WEIR_UNSUPPORTED, "limit of 2^48 bytes"},
        {"-1", WEIR_FLOAT32, 9, 4, WEIR_CORRUPT, "negative size"},
        {"1,1,1,1,1,1,1,1,1", WEIR_FLOAT32, 9, 4, WEIR_UNSUPPORTED, "rank 9 is past the limit"},
        {"1", 0, 9, 4, WEIR_CORRUPT, "the element type is missing"},
        {"1", 8, 6, 4, WEIR_UNSUPPORTED, "the type string is not supported"},
        {"1", 99, 9, 4, WEIR_UNSUPPORTED, "element type 99 is not supported"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        proto tensor = onnx_tensor_proto("w", cases[i].dtype, cases[i].dims);
        proto_bytes(&tensor, cases[i].field, (char[8]){0}, cases[i].bytes);
        CHECK_FAILS(onnx_try_load(model_of_tensor(&tensor)), cases[i].status, cases[i].message);
    }
}

#define BYTES(literal) literal, sizeof(literal) - 1

TEST(onnx_file, says_what_a_wrong_file_is) {
    static const struct {
        const char *bytes;
        size_t size;
        const char *message;
    } cases[] = {
        {BYTES(""), "the file is empty; download or export the model again"},
        {BYTES("version https://git-lfs.github.com/spec/v1\r\noid sha256:12\r\n"), "git lfs pull"},
        {BYTES("\xef\xbb\xbf\r\n <!DOCTYPE html><html></html>"), "HTML"},
        {BYTES("PK\3\4\0\0\x08\x08\0\0archive/data.pkl"), "torch.onnx.export"},
        {BYTES("\x80\2\x8a\nl\xfc\x9c"), "pickle"},
        {BYTES("\x1f\x8b\x08\0"), "gzip"},
        {BYTES("\x93NUMPY\1\0v\0{'descr'"), "NumPy"},
        {BYTES("\x89HDF\r\n\x1a\n"), "HDF5"},
        {BYTES("GGUF\3\0\0\0"), "GGUF"},
        {BYTES("\x1c\0\0\0TFL3"), "TensorFlow Lite"},
        {BYTES("\x14\0\0\0ORTM"), "ONNX Runtime's own format"},
        {BYTES("\x08\1\0\0\0\0\0\0{\"weight\":"), "safetensors"},
        {BYTES("{\n  \"nodes\": []}"), "JSON"},
        {BYTES("Entry not found"), "this is not an ONNX model"},
        {BYTES("\x08\x08"), "has no graph"},
        {BYTES("\x08\x08\x3a\x10\x12\0"), "truncated: it ends after 6 bytes, at least 14 too soon"},
        {BYTES("\x08\x08\x3a\x02\x12\x01\x08\x08"), "runs past what holds it"},
        {BYTES("\x08\x08\x3a\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"), "truncated"},
        {BYTES("\x08\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01"), "longer than 10 bytes"},
        {BYTES("\x08\x08\x3b\x3c"), "no field starts at byte 2"}, /* A group. */
        {BYTES("\x08\x08\0\0\0\0"), "no field starts at byte 2"},
        {BYTES("\x08\x08\x3a\x07\x62\x05\x0a\x03y\0z"), "begins 'y' has a NUL byte"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        proto file = {0};
        proto_raw(&file, cases[i].bytes, cases[i].size);
        CHECK_FAILS(onnx_try_load(proto_save(&file, "wrong")), WEIR_CORRUPT, cases[i].message);
    }
}

TEST(onnx_file, refuses_what_is_not_a_file_without_waiting) {
    CHECK_FAILS(onnx_try_load(test_path("absent")), WEIR_IO_ERROR, "no such file");
    CHECK_FAILS(onnx_try_load(test_path(".")), WEIR_IO_ERROR, "this is a folder");
    CHECK_EQ(mkfifo(test_path("pipe"), 0600), 0);
    CHECK_FAILS(onnx_try_load(test_path("pipe")), WEIR_IO_ERROR, "not a regular file");
}

TEST(onnx_file, reports_a_file_that_shrinks_after_it_is_opened) {
    onnx_writer writer = onnx_write_begin(17);
    onnx_write_random(&writer, "w", "10000", 0, 1);
    onnx_write_output(&writer, "w");
    int descriptor = open(onnx_write_end(&writer, "shrinks.onnx"), O_RDWR);
    onnx_model model = {.file.descriptor = descriptor};
    model.file.size = (uint64_t)lseek(descriptor, 0, SEEK_END);
    CHECK_EQ(ftruncate(descriptor, 20000), 0);
    CHECK_FAILS(onnx_parse(&model), WEIR_IO_ERROR, "shrank");
    onnx_model_free(&model);
    close(descriptor);
}

static const char *nested_model(int depth) {
    onnx_writer model = onnx_write_begin(17);
    onnx_write_node(&model, "Not", "c", "y", NULL);
    onnx_write_output(&model, "y");
    for (int level = 0; level < depth; level++) {
        onnx_writer branches[] = {model, onnx_write_begin(17)};
        onnx_write_output(&branches[1], "c");
        model = onnx_write_begin(17);
        onnx_write_control(&model, "If", "c", "y", (const char *[]){"then_branch", "else_branch"},
                           branches, 2);
        onnx_write_output(&model, "y");
    }
    onnx_write_input(&model, "c", WEIR_BOOL, "");
    return onnx_write_end(&model, "nested.onnx");
}

TEST(onnx_file, refuses_what_is_past_a_limit) {
    CHECK_OK(onnx_try_load(nested_model(ONNX_MAX_NESTING)));
    CHECK_FAILS(onnx_try_load(nested_model(ONNX_MAX_NESTING + 1)), WEIR_UNSUPPORTED,
                "nest past the limit of 32");

    const char *large = nested_model(0);
    CHECK_EQ(truncate(large, (off_t)ONNX_MAX_FILE_BYTES + 1), 0);
    CHECK_FAILS(onnx_try_load(large), WEIR_UNSUPPORTED, "2 GiB; save the model with external data");

    static char name[ONNX_MAX_TEXT_BYTES + 2];
    memset(name, 'n', sizeof name - 1);
    for (int excess = 0; excess <= 1; excess++) {
        onnx_writer model = onnx_write_begin(17);
        onnx_write_float(&model, name + 1 - excess, 1);
        onnx_write_output(&model, name + 1 - excess);
        const char *path = onnx_write_end(&model, "name.onnx");
        if (excess) {
            CHECK_FAILS(onnx_try_load(path), WEIR_UNSUPPORTED, "4097 bytes is past the limit");
        } else {
            CHECK_OK(onnx_try_load(path));
        }
    }

    static char absent_inputs[2 * ONNX_MAX_ENTRIES];
    for (size_t i = 0; i < sizeof absent_inputs; i += 2) absent_inputs[i] = 1 << 3 | 2;
    onnx_writer model = onnx_write_begin(17);
    proto_bytes(&model.graph, 1, absent_inputs, sizeof absent_inputs);
    CHECK_FAILS(onnx_try_load(onnx_write_end(&model, "many.onnx")), WEIR_UNSUPPORTED,
                "limit of 4194304 entries");
}

/* Small, but with most kinds of field and of lowering. The caller frees the bytes. */
static proto sample_model(void) {
    onnx_writer model = onnx_write_begin(13);
    onnx_write_input(&model, "x", WEIR_FLOAT32, "n,2,6,6");
    onnx_write_random(&model, "w", "2,1,1,2", -1, 1);
    onnx_write_random(&model, "c", "2", 1, 2);
    onnx_write_random(&model, "m", "2,2", -1, 1);
    onnx_write_int64s(&model, "s", "0,-1,2");
    onnx_write_int64s(&model, "i", "1");
    onnx_write_node(&model, "Conv", "x,w,c", "a", "group=2 pads=[0,1,0,0] strides=[1,1]");
    onnx_write_node(&model, "BatchNormalization", "a,c,c,c,c", "b", "epsilon=0.1");
    onnx_write_node(&model, "MaxPool", "b", "d", "kernel_shape=[2,2] auto_pad=SAME_UPPER");
    onnx_write_node(&model, "Split", "d", "e,f", "axis=1");
    onnx_write_node(&model, "Concat", "f,e", "g", "axis=-1");
    onnx_write_node(&model, "Reshape", "g,s", "h", NULL);
    onnx_write_node(&model, "ReduceSum", "h,i", "j", "keepdims=0");
    onnx_write_node(&model, "Gemm", "j,m,c", "k", "transB=1 beta=2.0");
    onnx_write_node(&model, "Constant", "", "l", "value_ints=[1,0]");
    onnx_write_node(&model, "Gather", "m,l", "o", NULL);
    onnx_write_node(&model, "Transpose", "o", "p", "perm=[1,0]");
    onnx_write_node(&model, "MatMul", "k,p", "q", NULL);
    onnx_write_node(&model, "Shape", "q", "r", NULL);
    onnx_write_node(&model, "Expand", "c,r", "t", NULL);
    onnx_write_node(&model, "Softmax", "t", "y", "axis=1");
    onnx_write_output(&model, "y");
    proto_message(&model.model, 7, &model.graph);
    return model.model;
}

static weir_status load_bytes(const unsigned char *bytes, size_t size) {
    proto file = {0};
    proto_raw(&file, bytes, size);
    const char *path = proto_save(&file, "changed.onnx");
    weir_status status = onnx_try_load(path);
    /* Some file systems flush a file that is overwritten, which is slow. */
    CHECK_EQ(unlink(path), 0);
    return status;
}

TEST(onnx_file, a_model_cut_at_any_length_is_called_truncated) {
    proto model = sample_model();
    CHECK_OK(load_bytes(model.bytes, model.size));
    for (size_t size = 1; size < model.size; size++) {
        test_note("cut to %zu bytes", size);
        CHECK_FAILS(load_bytes(model.bytes, size), WEIR_CORRUPT, "truncated");
    }
    free(model.bytes);
}

TEST(onnx_file, changed_bytes_give_a_graph_or_a_refusal) {
    proto model = sample_model();
    test_random random = {2};
    int loaded = 0, rounds = 4000;
    for (int round = 0; round < rounds; round++) {
        test_note("round %d", round);
        unsigned char changed[1024];
        CHECK(model.size <= sizeof changed);
        memcpy(changed, model.bytes, model.size);
        for (int64_t left = random_int(&random, 1, 3); left > 0; left--) {
            unsigned char *byte = &changed[random_int(&random, 0, (int64_t)model.size - 1)];
            /* A small step more often leaves a file that parses, and so reaches the lowering. */
            *byte += round % 2 ? random_int(&random, -2, 2) : random_int(&random, 1, 255);
        }
        weir_status status = load_bytes(changed, model.size);
        CHECK(status == WEIR_OK || status == WEIR_CORRUPT || status == WEIR_UNSUPPORTED);
        loaded += status == WEIR_OK;
    }
    CHECK(loaded > rounds / 50 && loaded < rounds / 2);
    free(model.bytes);
}
