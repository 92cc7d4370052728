#include "engine/collective/check.h"

#include <inttypes.h>
#include <stdio.h>

#include "engine/base/util.h"
#include "engine/device/name.h"
#include "engine/tensor.h"

#define invalid(...) fail(WEIR_INVALID_ARGUMENT, __VA_ARGS__)

/* -1 unless it is row-major. */
static int64_t element_count(const weir_tensor *tensor) {
    int64_t count = 1;
    bool dense = true;
    for (int axis = tensor->shape.rank - 1; axis >= 0; axis--) {
        dense &= tensor->shape.dims[axis] == 1 || tensor->strides[axis] == count;
        count *= tensor->shape.dims[axis];
    }
    return dense || !count ? count : -1;
}

static weir_status check_list(const membership *members, weir_tensor *const *tensors,
                              const char *field) {
    for (size_t i = 0; i < members->info.device_count; i++) {
        const weir_tensor *tensor = tensors[i];
        if (!tensor) return invalid("%s[%zu] is NULL", field, i);
        if (tensor->engine != members->engine) {
            return invalid("%s[%zu] belongs to another engine", field, i);
        }
        if (!same_device(tensor->device, members->info.devices[i])) {
            return invalid("%s[%zu] is on %s, but its rank is %s", field, i,
                           device_name(tensor->device).text,
                           device_name(members->info.devices[i]).text);
        }
        if (element_count(tensor) < 0) {
            return invalid("%s[%zu] is not row-major; copy it first", field, i);
        }
        if (tensor->shape.dtype != tensors[0]->shape.dtype ||
            element_count(tensor) != element_count(tensors[0])) {
            return invalid("%s[%zu] differs from %s[0] in its type or size", field, i, field);
        }
    }
    return WEIR_OK;
}

static bool reduces(weir_collective_kind kind) {
    return kind == WEIR_ALL_REDUCE || kind == WEIR_REDUCE_SCATTER;
}

static weir_status check_operation(const membership *members, const weir_collective *call) {
    if (call->kind == WEIR_BROADCAST &&
        (call->root < 0 || call->root >= members->info.rank_count)) {
        return invalid("the root is %d, but the ranks are 0 to %d", call->root,
                       members->info.rank_count - 1);
    }
    if (!reduces(call->kind)) return WEIR_OK;
    if ((unsigned)call->reduction > WEIR_MIN) {
        return invalid("%d is not a weir_reduction", (int)call->reduction);
    }
    weir_dtype dtype = call->inputs[0]->shape.dtype;
    bool on_gpu = members->info.devices->kind != WEIR_CPU;
    if (dtype == WEIR_BOOL || (on_gpu && (dtype == WEIR_INT16 || dtype == WEIR_UINT16))) {
        return fail(WEIR_UNSUPPORTED, "%s cannot be reduced%s; cast it first",
                    weir_dtype_name(dtype), dtype == WEIR_BOOL ? "" : " on a GPU");
    }
    return WEIR_OK;
}

static weir_status check_sizes(const membership *members, const weir_collective *call,
                               int64_t *count) {
    const weir_tensor *input = call->inputs[0], *output = call->outputs[0];
    if (input->shape.dtype != output->shape.dtype) {
        return invalid("the inputs are %s, but the outputs %s", weir_dtype_name(input->shape.dtype),
                       weir_dtype_name(output->shape.dtype));
    }
    bool in_parts = call->kind == WEIR_ALL_GATHER || call->kind == WEIR_REDUCE_SCATTER;
    int parts = in_parts ? members->info.rank_count : 1;
    bool scatters = call->kind == WEIR_REDUCE_SCATTER;
    int64_t whole = element_count(scatters ? input : output);
    *count = element_count(scatters ? output : input);
    if (whole % parts == 0 && whole / parts == *count) return WEIR_OK;
    return invalid("an %s has %" PRId64 " elements, but needs %d times the %" PRId64 " of an %s",
                   scatters ? "input" : "output", whole, parts, *count,
                   scatters ? "output" : "input");
}

static weir_status check_memory(const membership *members, const weir_collective *call, size_t i,
                                int64_t count) {
    const weir_tensor *input = call->inputs[i], *output = call->outputs[i];
    if (output->read_only) return invalid("output %zu is read-only", i);
    if (input->var != output->var) return WEIR_OK;
    int64_t distance = output->offset - input->offset;
    int64_t own_part = (members->info.first_rank + (int64_t)i) * count;
    int64_t in_place = call->kind == WEIR_ALL_GATHER       ? -own_part
                       : call->kind == WEIR_REDUCE_SCATTER ? own_part
                                                           : 0;
    bool apart = distance >= element_count(input) || -distance >= element_count(output);
    if (apart || distance == in_place) return WEIR_OK;
    return invalid("input %zu overlaps its output, and neither is the rank's own part of the other",
                   i);
}

static weir_status check(const membership *members, weir_collective *call, int64_t *count) {
    if (!call->inputs) return invalid("the inputs are NULL");
    if (!call->outputs && call->kind != WEIR_ALL_REDUCE && call->kind != WEIR_BROADCAST) {
        return invalid("the outputs are NULL, which only an all-reduce or a broadcast allows");
    }
    if (!call->outputs) call->outputs = call->inputs;
    TRY(check_list(members, call->inputs, "inputs"));
    TRY(check_list(members, call->outputs, "outputs"));
    TRY(check_operation(members, call));
    TRY(check_sizes(members, call, count));
    for (size_t i = 0; i < members->info.device_count; i++) {
        TRY(check_memory(members, call, i, *count));
    }
    return WEIR_OK;
}

weir_status collective_check(const membership *members, const weir_collective *given,
                             weir_collective *out, call_header *header) {
    TRY(struct_import(out, sizeof *out, given, sizeof *out, "weir_collective"));
    if ((unsigned)out->kind > WEIR_REDUCE_SCATTER) {
        return invalid("%d is not a weir_collective_kind", (int)out->kind);
    }
    *header = (call_header){.kind = (int32_t)out->kind};
    snprintf(header->name, sizeof header->name, "%s",
             out->name && *out->name ? out->name : collective_kind_name(header->kind));
    int64_t count;
    weir_status status = check(members, out, &count);
    if (status != WEIR_OK) return fail_within(status, "%s", header->name);
    header->reduction = reduces(out->kind) ? (int32_t)out->reduction : 0;
    header->root = out->kind == WEIR_BROADCAST ? out->root : 0;
    header->dtype = (int32_t)out->inputs[0]->shape.dtype;
    header->count = (uint64_t)count;
    return WEIR_OK;
}
