#include "graph/cost.h"

#include "engine/base/util.h"
#include "graph/graph.h"

size_t evaluation_cost(const op_call *call) {
    size_t written = 0;
    for (int i = 0; i < call->output_count; i++) written += desc_bytes(&call->outputs[i]);
    if (written == 0) return 0;
    const op_def *def = op_get(call->op);
    double steps = def->steps ? def->steps(call) : 0;
    return MAX(written, (size_t)MIN(steps, 0x1p56));
}
