/* Trials of the primitives that work element by element, or only move or make elements. */
#include "tests/kernels/conformance/trial.h"

#include <math.h>

#include "kernels/element.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/rules.h"

/* In an integer tensor, the infinities become the type's ends. */
static const double specials[] = {NAN, INFINITY, -INFINITY, 0, -0.0, 1, -1};

/* Each type gets a turn. Of the turns after those, most go to float32, which has most paths. */
static weir_dtype dtype_for_turn(unsigned types, int turn) {
    return nth_dtype_of(types, turn < __builtin_popcount(types) || turn % 4 == 0 ? turn : 0);
}

void generate_copy(trial *trial) {
    tensor_desc x = pick_shape(trial, nth_dtype(one_in(trial, 2) ? 0 : trial->number), 0);
    set_input_bits(trial, 0, &x);
}

void generate_cast(trial *trial) {
    static const double edges[] = {NAN,     INFINITY, -INFINITY, -0.0,   0.5,    -0.75,   127.5,
                                   255.5,   -129,     2049,      2051,   65519,  65520,   0x1p-24,
                                   0x1p-25, 0x1p31,   -0x1p31,   0x1p32, 0x1p63, -0x1p63, 0x1p64};
    tensor_desc x = pick_shape(trial, nth_dtype(trial->number), 1);
    trial->attrs.cast = nth_dtype(trial->number / DTYPE_COUNT);
    if (dtype_is_float(x.dtype)) {
        set_input(trial, 0, &x, -300, 300);
    } else if (trial->attrs.cast == WEIR_BFLOAT16) {
        /* Few enough bits that rounding through float32 first changes nothing. */
        set_input(trial, 0, &x, 0, 1 << 20);
    } else {
        set_input_bits(trial, 0, &x);
    }
    sprinkle(trial, 0, edges, COUNT_OF(edges), 3);
}

void generate_unary(trial *trial) {
    unary_kind kind = (unary_kind)(trial->number % UNARY_COUNT);
    int turn = trial->number / UNARY_COUNT;
    weir_dtype dtype = dtype_for_turn(unary_types(kind), turn);
    tensor_desc x = pick_shape(trial, dtype, turn == 0);
    trial->attrs.unary = kind == UNARY_CLIP ? (unary_attrs){kind, turn % 2 ? -INFINITY : -1, 2}
                                            : (unary_attrs){kind, 0.2f, 0.5f};
    double reach = turn % 2 ? 80 : 5;
    set_input(trial, 0, &x, dtype == WEIR_BOOL ? 0 : -reach, dtype == WEIR_BOOL ? 1 : reach);

    /* These multiply x by something that is 0 at -infinity. */
    bool gated = kind >= UNARY_HARD_SWISH && kind <= UNARY_GELU_TANH;
    sprinkle(trial, 0, specials, gated ? 2 : COUNT_OF(specials), 8);
    sprinkle(trial, 0, (const double[]){1e-3, -1e-5, 1e-20, 1e-40, 0.34, 200, -200, 1e4, 0.5, -2.5},
             10, 6);

    bool exact = kind <= UNARY_CLIP || kind >= UNARY_FLOOR;
    bool cancels = gated || kind == UNARY_HARD_SIGMOID || kind == UNARY_SIN || kind == UNARY_COS;
    trial->relative = exact ? 0 : 2e-6;
    trial->absolute = exact ? 0 : cancels ? 1e-6 : 1e-30;
}

static void set_power_inputs(trial *trial, tensor_desc *a, tensor_desc *b) {
    if (one_in(trial, 2)) b->dtype = nth_dtype_of(TYPES_NUMBER, (int)pick(trial, 0, DTYPE_COUNT));
    set_input(trial, 0, a, -6, 6);
    set_input(trial, 1, b, -3, 5);
    if (dtype_is_float(a->dtype)) {
        sprinkle(trial, 1, (const double[]){2, 3, 0.5, -1, 0}, 5, 2);
        trial->relative = 4e-6;
    } else if (dtype_is_float(b->dtype)) {
        set_input(trial, 0, a, dtype_is_signed_integer(a->dtype) ? -6 : 0, 6);
        sprinkle(trial, 1, (const double[]){0, 1, 2, 3}, 4, 1);
    } else {
        sprinkle(trial, 1, (const double[]){23, 41}, 2, 8);
    }
}

void generate_binary(trial *trial) {
    binary_kind kind = trial->attrs.binary = (binary_kind)(trial->number % BINARY_COUNT);
    int turn = trial->number / BINARY_COUNT;
    weir_dtype dtype = dtype_for_turn(binary_types(kind), turn);
    bool logical = dtype == WEIR_BOOL, shifts = kind >= BINARY_SHIFT_LEFT;
    tensor_desc whole = pick_shape(trial, dtype, 0);
    tensor_desc operands[] = {whole, whole};
    for (int i = 0; i < 2; i++) {
        if (one_in(trial, i ? 2 : 4)) operands[i] = pick_broadcastable(trial, &whole);
    }
    if (kind == BINARY_POW) {
        set_power_inputs(trial, &operands[0], &operands[1]);
        return;
    }
    for (int i = 0; i < 2; i++) {
        set_input(trial, i, &operands[i], logical ? 0 : -20, logical ? 1 : shifts ? 70 : 20);
        sprinkle(trial, i, specials, COUNT_OF(specials), 4);
    }
}

void generate_where(trial *trial) {
    tensor_desc whole = pick_shape(trial, nth_dtype(trial->number), 0);
    for (int i = 0; i < 3; i++) {
        tensor_desc desc = pick_broadcastable(trial, &whole);
        if (i == 0) desc.dtype = WEIR_BOOL;
        set_input_bits(trial, i, &desc);
    }
}

void generate_gather(trial *trial) {
    tensor_desc x = pick_shape(trial, nth_dtype(one_in(trial, 2) ? 0 : trial->number), 1);
    trial->attrs.axis = (int)pick(trial, -x.rank, x.rank - 1);
    double size = (double)x.dims[desc_axis(&x, trial->attrs.axis)];
    tensor_desc indices = {.dtype = one_in(trial, 2) ? WEIR_INT32 : WEIR_INT64};
    indices.rank = (int)pick(trial, 0, MIN(2, WEIR_MAX_RANK + 1 - x.rank));
    for (int axis = 0; axis < indices.rank; axis++) {
        indices.dims[axis] = pick_size(trial, (double)desc_count(&x) / size > 100 ? 3 : 20);
    }
    set_input_bits(trial, 0, &x);
    set_input(trial, 1, &indices, -size, size - 1);
    if (trial->number % 6 == 5) {
        const double bad[] = {size, -size - 1, 0x1p32, -INFINITY};
        sprinkle(trial, 1, &bad[trial->number / 6 % 4], 1, (int)MIN(desc_count(&indices), 5));
    }
}

void generate_concat(trial *trial) {
    tensor_desc x = pick_shape(trial, nth_dtype(one_in(trial, 2) ? 0 : trial->number), 1);
    trial->attrs.axis = (int)pick(trial, -x.rank, x.rank - 1);
    int count = trial->number % 10 == 9 ? TRIAL_MAX_INPUTS : (int)pick(trial, 1, 4);
    int64_t *size = &x.dims[desc_axis(&x, trial->attrs.axis)], most = ceil_div(*size, count);
    for (int i = 0; i < count; i++) {
        *size = one_in(trial, 6) ? 0 : one_in(trial, 2) ? most : pick_size(trial, most);
        set_input_bits(trial, i, &x);
    }
}

void generate_range(trial *trial) {
    tensor_desc scalar = {
        .dtype = nth_dtype_of(TYPES_REAL | TYPES_INDEX | TYPE_BIT(WEIR_INT16), trial->number)};
    double reach = scalar.dtype == WEIR_INT64 ? 0x1p50 : 100;
    double start = element_double(scalar.dtype, set_input(trial, 0, &scalar, -reach, reach), 0);
    double low = one_in(trial, 2) ? 1 : -4;
    double delta = element_double(scalar.dtype, set_input(trial, 2, &scalar, low, low + 3), 0);
    double limit = start + delta * (double)pick_size(trial, 2000);
    element_set_double(scalar.dtype, set_input_bits(trial, 1, &scalar), 0, limit);
    trial->relative = 2e-7;
    trial->absolute = 1e-5;
}
