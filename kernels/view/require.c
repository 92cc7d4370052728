/* A check on sizes that no other primitive's rule would make. A complaint that says "not
 * supported" names a limit of Weir's, and any other a mistake. */
#include "kernels/view/view.h"

#include <inttypes.h>
#include <string.h>

#include "kernels/rules.h"

static weir_status infer(dim_context *dims, op_call *call) {
    axis_list a, b;
    TRY(axis_list_read(dims, call, 1, "the lesser side", &a));
    TRY(axis_list_read(dims, call, 2, "the greater side", &b));
    if (a.count != 1 || b.count != 1) {
        return fail(WEIR_INVALID_ARGUMENT, "a requirement compares two single integers");
    }
    if (axis_list_is_known(&a) && axis_list_is_known(&b) && a.values[0] > b.values[0]) {
        if (strstr(call->attrs->complaint, "not supported")) {
            return fail(WEIR_UNSUPPORTED, "%s", call->attrs->complaint);
        }
        return fail(WEIR_INVALID_ARGUMENT, "%s (%" PRId64 " is more than %" PRId64 ")",
                    call->attrs->complaint, a.values[0], b.values[0]);
    }
    call->outputs[0] = call->inputs[0];
    return WEIR_OK;
}

static bool view(op_call *call, int64_t *offset) {
    call->outputs[0] = call->inputs[0];
    *offset = 0;
    return true;
}

const op_def require_op = {
    .name = "require",
    .min_inputs = 3,
    .max_inputs = 3,
    .output_count = 1,
    .host_inputs = OP_INPUT(1) | OP_INPUT(2),
    .infer = infer,
    .view = view,
};
