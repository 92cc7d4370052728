/* Drives one kernel through a trial as a plan would: prepared in one task, and run in others. */
#include "tests/kernels/conformance/trial.h"

#include <string.h>

#include "engine/context.h"

#define ALIGNMENT 256
#define GUARD_BYTES 256

/* Host bytes and their place on the device. */
typedef struct mirror {
    const char *host;
    char *device;
    size_t bytes;
} mirror;

typedef struct attempt {
    weight_source weights; /* First, so that its callbacks can find the rest. */
    const trial *trial;
    const kernel *kernel;
    kernel_setup setup;
    size_t alignments[TRIAL_MAX_INPUTS];
    mirror packed[TRIAL_MAX_INPUTS];
    bool accepted;
    int round;
    const char *first_results[TRIAL_MAX_OUTPUTS];
    region memory;
} attempt;

/* Aligned as on a device, and filled with a byte that depends on the round: as floats, NaNs the
 * first time and huge numbers the second. */
static weir_status allocate_junk(attempt *attempt, size_t bytes, char **out) {
    char *memory = region_alloc(&attempt->memory, bytes + ALIGNMENT, 1);
    if (!memory) return fail_no_memory();
    *out = memory + (ALIGNMENT - (uintptr_t)memory % ALIGNMENT);
    memset(*out, attempt->round == 0 ? 0xff : 0x7b, bytes);
    return WEIR_OK;
}

static bool is_constant(weight_source *self, int index) {
    return ((attempt *)self)->trial->operands[index].constant;
}

static weir_status pack(weight_source *self, int index, const weight_form *form) {
    attempt *attempt = (struct attempt *)self;
    const operand *operand = &attempt->trial->operands[index];
    if (!operand->constant)
        return fail(WEIR_FAILED, "packed input %d, which is not constant", index);
    char *packed, *plain;
    TRY(allocate_junk(attempt, form->bytes, &packed));
    TRY(form->pack(operand->storage, packed, form->user));
    attempt->packed[index] = (mirror){.host = packed, .bytes = form->bytes};
    if (!form->unpack) return WEIR_OK;
    TRY(allocate_junk(attempt, operand->bytes, &plain));
    TRY(form->unpack(attempt->setup.task, form->key, form->key_size, packed, plain));
    if (memcmp(plain, operand->storage, operand->bytes) == 0) return WEIR_OK;
    return fail(WEIR_FAILED, "unpacking input %d does not undo packing it", index);
}

static bool on_gpu(const weir_task_context *task) {
    return task_device(task).kind == WEIR_CUDA;
}

static weir_status prepare(weir_task_context *task, void *user) {
    attempt *attempt = user;
    if (!on_gpu(task)) task_claim_threads(task);
    attempt->setup.task = task;
    weir_status status = attempt->kernel->prepare(&attempt->setup);
    attempt->accepted = status == WEIR_OK;
    if (status != WEIR_UNSUPPORTED && status != WEIR_UNAVAILABLE) return status;
    for (int i = 0; i < TRIAL_MAX_INPUTS; i++) {
        if (attempt->packed[i].host) return fail_within(WEIR_FAILED, "declined after packing");
    }
    return WEIR_OK;
}

/* The pool may well hand out the same blocks again, so each round starts further into them. */
static weir_status upload(weir_task_context *task, const attempt *attempt, mirror *mirror) {
    size_t shift = (size_t)attempt->round * ALIGNMENT;
    void *block;
    TRY(weir_task_scratch(task, shift + mirror->bytes, &block));
    mirror->device = (char *)block + shift;
    return task_upload(task, mirror->device, mirror->host, mirror->bytes);
}

/* Room for `bytes` between two guards, which starts as `initial` or else as junk. */
static weir_status upload_guarded(weir_task_context *task, attempt *attempt, const void *initial,
                                  size_t bytes, mirror *out) {
    char *host;
    TRY(allocate_junk(attempt, bytes + 2 * GUARD_BYTES, &host));
    if (initial) memcpy(host + GUARD_BYTES, initial, bytes);
    *out = (mirror){.host = host, .bytes = bytes + 2 * GUARD_BYTES};
    return upload(task, attempt, out);
}

/* Downloads it, and checks that `edge` bytes at each end are as they were. */
static weir_status download(weir_task_context *task, attempt *attempt, const mirror *mirror,
                            size_t edge, const char *what, char **out) {
    TRY(allocate_junk(attempt, mirror->bytes, out));
    TRY(task_download(task, *out, mirror->device, mirror->bytes));
    size_t end = mirror->bytes - edge;
    if (!memcmp(*out, mirror->host, edge) && !memcmp(*out + end, mirror->host + end, edge)) {
        return WEIR_OK;
    }
    return fail(WEIR_FAILED, "wrote %s", what);
}

static weir_status check_verdict(const trial *trial, bool gpu, weir_status status, int32_t word) {
    if (gpu || !trial->bad_data) TRY(status);
    int32_t wanted = gpu && trial->bad_data ? KERNEL_FAULT_INDEX : KERNEL_FAULT_NONE;
    if (word != wanted) return fail(WEIR_FAILED, "the status word is %d, not %d", word, wanted);
    if (!gpu && trial->bad_data &&
        (status != WEIR_INVALID_ARGUMENT || !strstr(weir_last_error(), "out of range"))) {
        return fail(WEIR_FAILED, "did not report a bad index");
    }
    return WEIR_OK;
}

static weir_status check_result(attempt *attempt, int output, const char *result) {
    TRY(trial_compare(attempt->trial, output, result));
    const char **first = &attempt->first_results[output];
    if (!*first) *first = result;
    if (!memcmp(*first, result, attempt->trial->output_bytes[output])) return WEIR_OK;
    return fail(WEIR_FAILED, "output %d differs from run to run", output);
}

static weir_status run(weir_task_context *task, void *user) {
    attempt *attempt = user;
    const trial *trial = attempt->trial;
    const op_call *call = &trial->call;
    if (!on_gpu(task)) task_claim_threads(task);

    const int output_count = call->output_count;
    mirror outputs[TRIAL_MAX_OUTPUTS], workspace, word, inputs[TRIAL_MAX_INPUTS] = {0};
    const void *overwritten = call->in_place < 0 ? NULL : trial->operands[call->in_place].storage;
    void *output_addresses[TRIAL_MAX_OUTPUTS] = {0};
    for (int i = 0; i < output_count; i++) {
        TRY(upload_guarded(task, attempt, i ? NULL : overwritten, trial->output_bytes[i],
                           &outputs[i]));
        output_addresses[i] = outputs[i].device + GUARD_BYTES;
    }
    TRY(upload_guarded(task, attempt, NULL, attempt->setup.workspace_bytes, &workspace));
    TRY(upload_guarded(task, attempt, &(int32_t){KERNEL_FAULT_NONE}, sizeof(int32_t), &word));
    const void *addresses[TRIAL_MAX_INPUTS] = {0};
    for (int i = 0; i < call->input_count; i++) {
        const operand *operand = &trial->operands[i];
        if (i == call->in_place) {
            addresses[i] = output_addresses[0];
        } else if (operand->storage && (desc_count(&call->inputs[i]) > 0 || attempt->round == 0)) {
            mirror plain = {.host = operand->storage, .bytes = operand->bytes};
            inputs[i] = attempt->packed[i].host ? attempt->packed[i] : plain;
            TRY(upload(task, attempt, &inputs[i]));
            addresses[i] = inputs[i].device + operand->origin;
        }
    }

    weir_status status = attempt->kernel->run(
        &(kernel_run){.task = task,
                      .call = call,
                      .threads = attempt->setup.threads,
                      .state = attempt->setup.state,
                      .inputs = addresses,
                      .outputs = output_addresses,
                      .workspace = workspace.device + GUARD_BYTES,
                      .status_word = on_gpu(task) ? (int32_t *)(word.device + GUARD_BYTES) : NULL});

    char *after;
    TRY(download(task, attempt, &word, GUARD_BYTES, "beside the status word", &after));
    TRY(check_verdict(trial, on_gpu(task), status, *(int32_t *)(after + GUARD_BYTES)));
    TRY(download(task, attempt, &workspace, GUARD_BYTES, "outside its workspace", &after));
    for (int i = 0; i < call->input_count; i++) {
        if (!inputs[i].host) continue;
        TRY(download(task, attempt, &inputs[i], inputs[i].bytes, "to an input", &after));
    }
    for (int i = 0; i < output_count; i++) {
        TRY(download(task, attempt, &outputs[i], GUARD_BYTES, "outside its output", &after));
        if (!trial->bad_data) TRY(check_result(attempt, i, after + GUARD_BYTES));
    }
    return WEIR_OK;
}

static weir_status release(weir_task_context *task, void *user) {
    (void)task;
    attempt *attempt = user;
    if (attempt->kernel->release) attempt->kernel->release(attempt->setup.state);
    return WEIR_OK;
}

static weir_status in_task(weir_engine *engine, weir_device device,
                           weir_status (*step)(weir_task_context *, void *), attempt *attempt) {
    weir_task task = {.struct_size = sizeof task,
                      .run = step,
                      .user = attempt,
                      .name = attempt->kernel->name,
                      .device = device};
    TRY(weir_push(engine, &task));
    return weir_engine_wait(engine);
}

weir_status trial_run(const trial *trial, weir_engine *engine, weir_device device, int threads,
                      const kernel *kernel, bool *accepted) {
    attempt attempt = {.weights = {is_constant, pack}, .trial = trial, .kernel = kernel};
    for (int i = 0; i < TRIAL_MAX_INPUTS; i++) {
        attempt.alignments[i] = (size_t)1 << __builtin_ctzll(trial->operands[i].origin | ALIGNMENT);
    }
    attempt.setup = (kernel_setup){.call = &trial->call,
                                   .threads = threads,
                                   .alignments = attempt.alignments,
                                   .weights = &attempt.weights};
    weir_status status = in_task(engine, device, prepare, &attempt);
    *accepted = attempt.accepted;
    for (; attempt.accepted && status == WEIR_OK && attempt.round < 2; attempt.round++) {
        status = in_task(engine, device, run, &attempt);
        if (status != WEIR_OK) {
            error_prefix("run %d of \"%s\" with %d threads", attempt.round + 1,
                         attempt.setup.detail, threads);
        }
    }
    weir_status released = attempt.accepted ? in_task(engine, device, release, &attempt) : WEIR_OK;
    region_free(&attempt.memory);
    return status != WEIR_OK ? status : released;
}
