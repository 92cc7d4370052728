#include "api/server/protocol/request.h"

#include <inttypes.h>
#include <stdlib.h>

#include "api/cli/text.h"
#include "api/server/protocol/json.h"

/* Stands in `data` for an input that came as JSON, since `elements` moves as it grows. */
static const char in_elements;

typedef struct input_draft {
    weir_host_data tensor;
    const char *datatype;
    bool has_shape, has_data, is_binary;
    uint64_t binary_size;
    reader data; /* Where data that came before its type and shape lies. */
} input_draft;

static bool is(const char *key, const char *name) {
    return strcmp(key, name) == 0;
}

static bool starts_with(const char *key, const char *prefix) {
    return strncmp(key, prefix, strlen(prefix)) == 0;
}

static size_t aligned(size_t bytes) {
    return (bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t) * sizeof(uint64_t);
}

static bool push(buffer *list, const void *item, size_t size, problem *problem) {
    if (list->size / size == MAX_REQUEST_TENSORS) {
        return refuse(problem, "a request may name at most %d inputs, and as many outputs",
                      MAX_REQUEST_TENSORS);
    }
    if (!buffer_reserve(list, size, SIZE_MAX, problem)) return false;
    buffer_append(list, item, size);
    return true;
}

/* Passes the members that are null, which some clients write for what they leave out. */
static bool next_member(reader *reader, const char **key) {
    while (reader_next_member(reader, key)) {
        if (!reader_takes_null(reader)) return true;
    }
    return false;
}

static bool is_first(reader *reader, bool seen, const char *key) {
    return !seen || refuse(reader->problem, "\"%s\" is given twice in one object", key);
}

/* Users may add parameters of their own, but to ignore these would change the result. */
static void skip_parameter(reader *reader, const char *key) {
    if (starts_with(key, "shared_memory_")) {
        problem_set(reader->problem, HTTP_BAD_REQUEST,
                    "shared memory is not offered (parameter \"%.100s\"); send tensors in the body",
                    key);
    } else if (is(key, "sequence_id") || is(key, "sequence_start") || is(key, "sequence_end")) {
        /* Clients spell "no sequence" as 0, "" and false. */
        reader_peek(reader);
        const char *value = reader->at;
        if (!reader_skip(reader) || *value == 'f') return;
        size_t length = (size_t)(reader->at - value);
        if ((*value == '0' && length == 1) || (*value == '"' && length == 2)) return;
        problem_set(reader->problem, HTTP_BAD_REQUEST,
                    "sequences are not offered (parameter \"%s\")", key);
    } else {
        reader_skip(reader);
    }
}

static void read_shape(reader *reader, weir_shape *shape) {
    reader_enter(reader, '[', "\"shape\"");
    while (reader_next_item(reader)) {
        uint64_t size;
        if (!reader_unsigned(reader, "each size of \"shape\"", &size)) return;
        if (shape->rank == WEIR_MAX_RANK || size > INT64_MAX) {
            problem_set(reader->problem, HTTP_BAD_REQUEST,
                        "\"shape\" may have at most %d sizes, each below 2^63", WEIR_MAX_RANK);
            return;
        }
        shape->dims[shape->rank++] = (int64_t)size;
    }
}

static bool measure(input_draft *draft, problem *problem) {
    weir_host_data *tensor = &draft->tensor;
    tensor->shape.dtype = datatype_parse(draft->datatype);
    if (!tensor->shape.dtype) {
        return refuse(problem, "input \"%.200s\" has the datatype \"%.50s\", which Weir lacks",
                      tensor->name, draft->datatype);
    }
    return weir_shape_bytes(&tensor->shape, &tensor->bytes) == WEIR_OK ||
           refuse(problem, "input \"%.200s\": %s", tensor->name, weir_last_error());
}

static bool refuse_count(const weir_host_data *tensor, const char *found, problem *problem) {
    return refuse(problem,
                  "input \"%.200s\" is %s, which has %zu elements, but its \"data\" has %s",
                  tensor->name, shape_phrase(&tensor->shape).text,
                  tensor->bytes / weir_dtype_size(tensor->shape.dtype), found);
}

static bool read_element(reader *reader, const weir_host_data *tensor, void *element) {
    if (tensor->shape.dtype == WEIR_BOOL) {
        return reader_bool(reader, "each element of BOOL \"data\"", element);
    }
    number number;
    if (!reader_number(reader, "each element of \"data\"", &number)) return false;
    ptrdiff_t length = reader->at - number.text;
    return number_store(&number, tensor->shape.dtype, element) ||
           refuse(reader->problem, "input \"%.200s\" holds %.*s, which is not a value of %s",
                  tensor->name, length < 40 ? (int)length : 40, number.text,
                  datatype_name(tensor->shape.dtype));
}

static bool read_data(reader *reader, input_draft *draft, buffer *elements) {
    problem *problem = reader->problem;
    const weir_host_data *tensor = &draft->tensor;
    if (!measure(draft, problem)) return false;
    if (tensor->shape.dtype == WEIR_FLOAT16 || tensor->shape.dtype == WEIR_BFLOAT16) {
        return refuse(problem, "input \"%.200s\" is %s, which travels only as binary data",
                      tensor->name, draft->datatype);
    }
    /* An element takes two bytes of text, so a shape alone cannot claim memory. */
    size_t width = weir_dtype_size(tensor->shape.dtype), filled = 0;
    if (tensor->bytes / width > (size_t)(reader->end - reader->at) / 2) {
        return refuse_count(tensor, "fewer", problem);
    }
    if (!buffer_reserve(elements, aligned(tensor->bytes), SIZE_MAX, problem)) return false;

    int outside = reader->depth;
    reader_enter(reader, '[', "\"data\"");
    while (reader->depth > outside && !problem->status) {
        if (!reader_next_item(reader)) continue;
        if (reader_peek(reader) == '[') {
            reader_enter(reader, '[', "");
        } else if (filled == tensor->bytes) {
            return reader_skip(reader) && refuse_count(tensor, "more", problem);
        } else {
            read_element(reader, tensor, elements->data + elements->size + filled);
            filled += width;
        }
    }
    elements->size += aligned(tensor->bytes);
    draft->tensor.data = &in_elements;
    return !problem->status && (filled == tensor->bytes || refuse_count(tensor, "fewer", problem));
}

static void read_input_parameters(reader *reader, input_draft *draft) {
    reader_enter(reader, '{', "\"parameters\"");
    for (const char *key; next_member(reader, &key);) {
        if (is(key, "binary_data_size")) {
            draft->is_binary = reader_unsigned(reader, key, &draft->binary_size);
        } else {
            skip_parameter(reader, key);
        }
    }
}

static void read_input_member(reader *reader, const char *key, input_draft *draft,
                              buffer *elements) {
    if (is(key, "name")) {
        if (is_first(reader, draft->tensor.name, key)) {
            reader_string(reader, "\"name\"", &draft->tensor.name);
        }
    } else if (is(key, "datatype")) {
        if (is_first(reader, draft->datatype, key)) {
            reader_string(reader, "\"datatype\"", &draft->datatype);
        }
    } else if (is(key, "shape")) {
        if (is_first(reader, draft->has_shape, key)) read_shape(reader, &draft->tensor.shape);
        draft->has_shape = true;
    } else if (is(key, "data")) {
        if (!is_first(reader, draft->has_data, key)) return;
        draft->has_data = true;
        draft->data = *reader;
        if (draft->tensor.name && draft->datatype && draft->has_shape) {
            read_data(reader, draft, elements);
        } else {
            reader_skip(reader);
        }
    } else if (is(key, "parameters")) {
        read_input_parameters(reader, draft);
    } else {
        reader_skip(reader);
    }
}

static bool complete_input(input_draft *draft, buffer *elements, problem *problem) {
    const weir_host_data *tensor = &draft->tensor;
    if (!tensor->name) return refuse(problem, "an input lacks \"name\"");
    if (!draft->datatype || !draft->has_shape) {
        return refuse(problem, "input \"%.200s\" lacks \"%s\"", tensor->name,
                      draft->datatype ? "shape" : "datatype");
    }
    if (draft->has_data && draft->is_binary) {
        return refuse(problem, "input \"%.200s\" has both \"data\" and binary_data_size",
                      tensor->name);
    }
    if (draft->has_data) return tensor->data || read_data(&draft->data, draft, elements);
    if (!measure(draft, problem)) return false;
    if (draft->binary_size == tensor->bytes) return true;
    if (!draft->is_binary) {
        return refuse(problem, "input \"%.200s\" has neither \"data\" nor binary_data_size",
                      tensor->name);
    }
    return refuse(problem,
                  "input \"%.200s\" is %s, which takes %zu bytes, but its binary_data_size is "
                  "%" PRIu64,
                  tensor->name, shape_phrase(&tensor->shape).text, tensor->bytes,
                  draft->binary_size);
}

static void read_input(reader *reader, infer_request *request) {
    input_draft draft = {0};
    reader_enter(reader, '{', "each input");
    for (const char *key; next_member(reader, &key);) {
        read_input_member(reader, key, &draft, &request->elements);
    }
    problem *problem = reader->problem;
    if (problem->status || !complete_input(&draft, &request->elements, problem)) return;
    request->input_count += push(&request->inputs, &draft.tensor, sizeof draft.tensor, problem);
}

static void read_output_parameters(reader *reader, output_format *format) {
    reader_enter(reader, '{', "\"parameters\"");
    for (const char *key; next_member(reader, &key);) {
        if (is(key, "binary_data")) {
            format->chosen = reader_bool(reader, key, &format->binary);
        } else if (is(key, "classification")) {
            reader_unsigned(reader, key, &format->classes);
        } else {
            skip_parameter(reader, key);
        }
    }
}

static bool read_output(reader *reader, infer_request *request) {
    const char *name = NULL;
    output_format format = {0};
    reader_enter(reader, '{', "each output");
    for (const char *key; next_member(reader, &key);) {
        if (is(key, "name")) {
            if (is_first(reader, name, key)) reader_string(reader, "\"name\"", &name);
        } else if (is(key, "parameters")) {
            read_output_parameters(reader, &format);
        } else {
            reader_skip(reader);
        }
    }
    problem *problem = reader->problem;
    if (problem->status || !name) return refuse(problem, "an output lacks \"name\"");
    const char *const *earlier = (const void *)request->outputs.data;
    for (size_t i = 0; i < request->output_count; i++) {
        if (is(earlier[i], name)) return refuse(problem, "output \"%.200s\" is named twice", name);
    }
    bool added = push(&request->outputs, &name, sizeof name, problem) &&
                 push(&request->formats, &format, sizeof format, problem);
    request->output_count += added;
    return added;
}

static void read_request_parameters(reader *reader, infer_request *request) {
    reader_enter(reader, '{', "\"parameters\"");
    for (const char *key; next_member(reader, &key);) {
        if (is(key, "priority")) {
            reader_unsigned(reader, key, &request->priority);
        } else if (is(key, "timeout")) {
            reader_unsigned(reader, key, &request->timeout_us);
        } else if (is(key, "binary_data_output")) {
            reader_bool(reader, key, &request->binary_outputs);
        } else {
            skip_parameter(reader, key);
        }
    }
}

static bool read_request(reader *reader, infer_request *request) {
    bool has_inputs = false;
    reader_enter(reader, '{', "the request");
    for (const char *key; next_member(reader, &key);) {
        if (is(key, "inputs")) {
            if (is_first(reader, has_inputs, key)) reader_enter(reader, '[', "\"inputs\"");
            has_inputs = true;
            while (reader_next_item(reader)) read_input(reader, request);
        } else if (is(key, "outputs")) {
            if (is_first(reader, request->output_count, key)) {
                reader_enter(reader, '[', "\"outputs\"");
            }
            while (reader_next_item(reader)) read_output(reader, request);
        } else if (is(key, "id")) {
            reader_string(reader, "\"id\"", &request->id);
        } else if (is(key, "parameters")) {
            read_request_parameters(reader, request);
        } else {
            reader_skip(reader);
        }
    }
    return !reader->problem->status && reader_finish(reader) &&
           (has_inputs || refuse(reader->problem, "the request lacks \"inputs\""));
}

/* Points each input at its elements. The binary ones share the `size` bytes at `binary`. */
static bool place_inputs(infer_request *request, char *binary, size_t size, problem *problem) {
    weir_host_data *inputs = (void *)request->inputs.data;
    size_t parsed = 0, used = 0;
    for (size_t i = 0; i < request->input_count; i++) {
        weir_host_data *input = &inputs[i];
        if (input->data) {
            if (input->bytes) input->data = request->elements.data + parsed;
            parsed += aligned(input->bytes);
            continue;
        }
        if (input->bytes > size - used) {
            return refuse(problem,
                          "input \"%.200s\" takes %zu bytes of binary data, but only %zu are left "
                          "in the body",
                          input->name, input->bytes, size - used);
        }
        char *data = binary + used;
        if (input->shape.dtype == WEIR_BOOL) {
            for (size_t j = 0; j < input->bytes; j++) data[j] = data[j] != 0;
        }
        input->data = data;
        used += input->bytes;
    }
    return used == size ||
           refuse(problem, "the body has %zu bytes of binary data, but its inputs take %zu", size,
                  used);
}

/* The whole body is one row of the model's only input. */
static bool describe_raw(size_t size, const served_info *model, infer_request *request,
                         problem *problem) {
    if (model->input_count != 1) {
        return refuse(problem, "a raw body needs a model with one input, and this has %zu",
                      model->input_count);
    }
    weir_host_data input = {.name = model->inputs->name, .shape = model->inputs->shape};
    if (model->max_batch_size) input.shape.dims[0] = 1;
    int64_t *open = NULL;
    for (int axis = 0; axis < input.shape.rank; axis++) {
        if (input.shape.dims[axis] >= 0) continue;
        if (open) return refuse(problem, "a raw body allows one size that varies, not several");
        open = &input.shape.dims[axis];
        *open = 1;
    }
    if (!succeeded(weir_shape_bytes(&input.shape, &input.bytes), problem)) return false;
    if (open && input.bytes && size % input.bytes == 0) {
        *open = (int64_t)(size / input.bytes);
        input.bytes = size;
    }
    if (input.bytes != size) {
        return refuse(problem, "a raw body of %zu bytes does not fit input \"%.200s\", of %s%zu",
                      size, input.name, open ? "a multiple of " : "", input.bytes);
    }
    request->binary_outputs = true;
    request->input_count = push(&request->inputs, &input, sizeof input, problem);
    return request->input_count;
}

static bool read_header_length(const char *header, size_t most, size_t *out, problem *problem) {
    size_t digits = strspn(header, "0123456789");
    *out = strtoull(header, NULL, 10);
    if (digits && !header[digits + strspn(header + digits, " \t")] && *out <= most) return true;
    return refuse(problem,
                  "Inference-Header-Content-Length must be a number from 0 to the body's %zu "
                  "bytes, not \"%.40s\"",
                  most, header);
}

bool infer_request_parse(buffer *body, const char *header, const served_info *model,
                         infer_request *out, problem *problem) {
    buffer empty = {.budget = body->budget};
    *out = (infer_request){.inputs = empty, .outputs = empty, .formats = empty, .elements = empty};
    if (body->size == 0) return refuse(problem, "the request has no body");
    size_t json_size = body->size;
    if (header && !read_header_length(header, body->size, &json_size, problem)) return false;
    reader reader = reader_open(body->data, json_size, problem);
    return (json_size ? read_request(&reader, out)
                      : describe_raw(body->size, model, out, problem)) &&
           place_inputs(out, body->data + json_size, body->size - json_size, problem);
}

weir_request infer_request_for_batcher(const infer_request *request) {
    return (weir_request){.struct_size = sizeof(weir_request),
                          .inputs = (const void *)request->inputs.data,
                          .input_count = request->input_count,
                          .outputs = (const void *)request->outputs.data,
                          .output_count = request->output_count,
                          .priority = request->priority,
                          .timeout_us = request->timeout_us};
}

output_format infer_request_format(const infer_request *request, size_t output) {
    const output_format *formats = (const void *)request->formats.data;
    output_format format = request->output_count ? formats[output] : (output_format){0};
    if (!format.chosen) format.binary = request->binary_outputs;
    return format;
}

void infer_request_free(infer_request *request) {
    buffer_free(&request->inputs);
    buffer_free(&request->outputs);
    buffer_free(&request->formats);
    buffer_free(&request->elements);
}
