/* A model with a loop, a branch and a shape that depends on data, whose output stays on the device.
 */
#include "tests/support/models.h"
#include "tests/sweeps/sweep.h"

static weir_status load_and_run(attempt *at) {
    static float x[] = {1, 0, 0, 1, 0, 0};
    weir_model_options options = {sizeof options, at->device, .max_plans = 1};
    if (!at->model) TRY(weir_model_load(at->engine, at->user, &options, &at->model));
    TRY(weir_tensor_wrap(at->engine, &FLOATS(3, 2), x, NULL, NULL, &at->tensors[0]));
    weir_run_options keep = {sizeof keep, (const char *[]){"y"}, .keep_count = 1};
    TRY(weir_model_submit_with(at->model, &(weir_input){"x", at->tensors[0]}, 1, &keep,
                               &at->tensors[1], 1));
    float y[4];
    TRY(weir_tensor_read(at->tensors[1], y, sizeof y));
    EXPECT(y[0] == 4 && y[1] == 0 && y[2] == 0 && y[3] == 4);
    return WEIR_OK;
}

TEST(sweep, stages) {
    SWEEP(load_and_run, .user = (void *)write_doubling_loop(7));
}

TEST(sweep, stages_on_a_gpu) {
    SWEEP(load_and_run, .user = (void *)write_doubling_loop(7), .gpus = 1);
}
