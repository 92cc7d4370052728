#include "kernels/elementwise/elementwise.h"

#include <math.h>
#include <string.h>

#include "engine/base/util.h"
#include "kernels/element.h"
#include "kernels/loops.h"

weir_status copy_reference(const op_call *call, const void *const *inputs, void *const *outputs) {
    copy_strided(&call->outputs[0], outputs[0], &call->inputs[0], inputs[0]);
    return WEIR_OK;
}

/* A piece of a row of the output and of each input, short enough to be widened on the stack. */
enum { PIECE = 128, MAX_OPERANDS = 3 };
typedef void piece_routine(const op_attrs *attrs, const element_run *runs,
                           const void *const *inputs, void *output);

static weir_status for_each_piece(const op_call *call, const void *const *inputs, void *output,
                                  piece_routine *routine) {
    const tensor_desc *operands[MAX_OPERANDS] = {call->outputs};
    const int count = call->op == OP_BINARY ? 3 : 2;
    for (int i = 1; i < count; i++) operands[i] = &call->inputs[i - 1];
    loop_nest nest = loop_nest_of(operands, count);
    LOOP_FOR_EACH_ROW (row, &nest) {
        for (int64_t done = 0; done < nest.row_length; done += PIECE) {
            element_run runs[MAX_OPERANDS] = {0};
            for (int i = 0; i < count; i++) {
                int64_t step = nest.row_strides[i];
                runs[i] = (element_run){operands[i]->dtype, row.offsets[i] + done * step, step,
                                        MIN(PIECE, nest.row_length - done)};
            }
            routine(call->attrs, runs, inputs, output);
        }
    }
    return WEIR_OK;
}

static void cast_piece(const op_attrs *attrs, const element_run *runs, const void *const *inputs,
                       void *output) {
    weir_dtype from = runs[1].dtype;
    if (dtype_is_float(from) || (from == WEIR_UINT64 && dtype_is_float(attrs->cast))) {
        double values[PIECE];
        elements_double(runs[1], inputs[0], values);
        elements_set_double(runs[0], output, values);
    } else {
        int64_t values[PIECE];
        elements_int(runs[1], inputs[0], values);
        elements_set_int(runs[0], output, values);
    }
}

weir_status cast_reference(const op_call *call, const void *const *inputs, void *const *outputs) {
    if (call->inputs[0].dtype == call->attrs->cast) return copy_reference(call, inputs, outputs);
    return for_each_piece(call, inputs, outputs[0], cast_piece);
}

/* Unlike fmin and fmax, this passes a NaN on. */
static double clip(double x, double low, double high) {
    double raised = x < low ? low : x;
    return raised > high ? high : raised;
}

double unary_apply(const unary_attrs *attrs, double x) {
    switch (attrs->kind) {
    case UNARY_RELU: return x < 0 ? 0 : x;
    case UNARY_LEAKY_RELU: return x < 0 ? attrs->alpha * x : x;
    case UNARY_CLIP: return clip(x, attrs->alpha, attrs->beta);
    case UNARY_SIGMOID: return 1 / (1 + exp(-x));
    case UNARY_HARD_SIGMOID: return clip(attrs->alpha * x + attrs->beta, 0, 1);
    case UNARY_HARD_SWISH: return x * clip(x / 6 + 0.5, 0, 1);
    case UNARY_SILU: return x / (1 + exp(-x));
    case UNARY_GELU: return x / 2 * erfc(-x / M_SQRT2);
    case UNARY_GELU_TANH: return x / 2 * (1 + tanh(sqrt(M_2_PI) * (x + 0.044715 * x * x * x)));
    case UNARY_TANH: return tanh(x);
    case UNARY_ERF: return erf(x);
    case UNARY_EXP: return exp(x);
    case UNARY_LOG: return log(x);
    case UNARY_SQRT: return sqrt(x);
    case UNARY_RECIPROCAL: return 1 / x;
    case UNARY_SIN: return sin(x);
    case UNARY_COS: return cos(x);
    case UNARY_TAN: return tan(x);
    case UNARY_ASIN: return asin(x);
    case UNARY_ACOS: return acos(x);
    case UNARY_ATAN: return atan(x);
    case UNARY_SINH: return sinh(x);
    case UNARY_COSH: return cosh(x);
    case UNARY_ASINH: return asinh(x);
    case UNARY_ACOSH: return acosh(x);
    case UNARY_ATANH: return atanh(x);
    case UNARY_LOG1P: return log1p(x);
    case UNARY_EXPM1: return expm1(x);
    case UNARY_FLOOR: return floor(x);
    case UNARY_CEIL: return ceil(x);
    case UNARY_ROUND: return rint(x);
    case UNARY_NEG: return -x;
    case UNARY_ABS: return fabs(x);
    case UNARY_SIGN: return x > 0 ? 1 : x < 0 ? -1 : x;
    default: return x;
    }
}

static int64_t unary_apply_int(unary_kind kind, weir_dtype dtype, int64_t x) {
    bool negative = x < 0 && dtype != WEIR_UINT64;
    int64_t negated = (int64_t)(0 - (uint64_t)x);
    switch (kind) {
    case UNARY_RELU: return negative ? 0 : x;
    case UNARY_NEG: return negated;
    case UNARY_ABS: return negative ? negated : x;
    case UNARY_SIGN: return negative ? -1 : x != 0;
    case UNARY_NOT: return !x;
    default: return ~x;
    }
}

static void unary_piece(const op_attrs *attrs, const element_run *runs, const void *const *inputs,
                        void *output) {
    if (dtype_is_float(runs[1].dtype)) {
        double x[PIECE];
        elements_double(runs[1], inputs[0], x);
        for (int64_t i = 0; i < runs[1].count; i++) x[i] = unary_apply(&attrs->unary, x[i]);
        elements_set_double(runs[0], output, x);
    } else {
        int64_t x[PIECE];
        elements_int(runs[1], inputs[0], x);
        for (int64_t i = 0; i < runs[1].count; i++) {
            x[i] = unary_apply_int(attrs->unary.kind, runs[1].dtype, x[i]);
        }
        elements_set_int(runs[0], output, x);
    }
}

weir_status unary_reference(const op_call *call, const void *const *inputs, void *const *outputs) {
    return for_each_piece(call, inputs, outputs[0], unary_piece);
}

static double floored_remainder(double a, double b) {
    double remainder = fmod(a, b);
    return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

double binary_apply(binary_kind kind, double a, double b) {
    switch (kind) {
    case BINARY_ADD: return a + b;
    case BINARY_SUB: return a - b;
    case BINARY_MUL: return a * b;
    case BINARY_DIV: return a / b;
    case BINARY_MOD: return floored_remainder(a, b);
    case BINARY_FMOD: return fmod(a, b);
    case BINARY_POW: return pow(a, b);
    case BINARY_MIN: return a < b || isnan(a) ? a : b;
    case BINARY_MAX: return a > b || isnan(a) ? a : b;
    case BINARY_LESS: return a < b;
    case BINARY_LESS_EQUAL: return a <= b;
    default: return a == b;
    }
}

static uint64_t wrapped_power(uint64_t base, uint64_t exponent) {
    uint64_t result = 1;
    for (; exponent; exponent >>= 1, base *= base) {
        if (exponent & 1) result *= base;
    }
    return result;
}

static uint64_t apply_unsigned(binary_kind kind, uint64_t a, uint64_t b) {
    switch (kind) {
    case BINARY_ADD: return a + b;
    case BINARY_SUB: return a - b;
    case BINARY_MUL: return a * b;
    case BINARY_DIV: return b ? a / b : 0;
    case BINARY_MOD:
    case BINARY_FMOD: return b ? a % b : 0;
    case BINARY_POW: return wrapped_power(a, b);
    case BINARY_MIN: return MIN(a, b);
    case BINARY_MAX: return MAX(a, b);
    case BINARY_LESS: return a < b;
    case BINARY_LESS_EQUAL: return a <= b;
    case BINARY_AND:
    case BINARY_BIT_AND: return a & b;
    case BINARY_OR:
    case BINARY_BIT_OR: return a | b;
    case BINARY_XOR:
    case BINARY_BIT_XOR: return a ^ b;
    case BINARY_SHIFT_LEFT: return b < 64 ? a << b : 0;
    case BINARY_SHIFT_RIGHT: return b < 64 ? a >> b : 0;
    default: return a == b;
    }
}

int64_t binary_apply_int(binary_kind kind, weir_dtype dtype, int64_t a, int64_t b) {
    /* C leaves both of these divisors undefined for some dividend. */
    bool divides_safely = b != 0 && b != -1;
    switch (dtype == WEIR_UINT64 ? BINARY_COUNT : kind) {
    case BINARY_DIV: return divides_safely ? a / b : (int64_t)((uint64_t)a * (uint64_t)b);
    case BINARY_FMOD: return divides_safely ? a % b : 0;
    case BINARY_MOD: {
        int64_t remainder = divides_safely ? a % b : 0;
        return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
    }
    case BINARY_POW:
        return b < 0 && a != 1 && a != -1 ? 0 : (int64_t)wrapped_power((uint64_t)a, (uint64_t)b);
    case BINARY_MIN: return MIN(a, b);
    case BINARY_MAX: return MAX(a, b);
    case BINARY_LESS: return a < b;
    case BINARY_LESS_EQUAL: return a <= b;
    case BINARY_SHIFT_RIGHT: return a >> MIN((uint64_t)b, 63);
    default: return (int64_t)apply_unsigned(kind, (uint64_t)a, (uint64_t)b);
    }
}

int64_t binary_fold_ints(binary_kind kind, weir_dtype dtype, int64_t total, const int64_t *values,
                         int64_t count) {
    /* Models count their masks, and ask whether any of one is set. */
    if (kind == BINARY_ADD) {
        for (int64_t i = 0; i < count; i++)
            total = (int64_t)((uint64_t)total + (uint64_t)values[i]);
    } else if (kind == BINARY_MAX && dtype != WEIR_UINT64) {
        for (int64_t i = 0; i < count; i++) total = MAX(total, values[i]);
    } else {
        for (int64_t i = 0; i < count; i++) total = binary_apply_int(kind, dtype, total, values[i]);
    }
    return total;
}

/* The two may differ in type, and only the exponent's says whether it can be negative. */
static int64_t integer_power(const element_run *runs, int64_t base, int64_t exponent) {
    bool inverts = exponent < 0 && runs[2].dtype != WEIR_UINT64;
    if (inverts) base = binary_apply_int(BINARY_DIV, runs[1].dtype, 1, base);
    return (int64_t)wrapped_power((uint64_t)base, (uint64_t)exponent);
}

static void binary_piece(const op_attrs *attrs, const element_run *runs, const void *const *inputs,
                         void *output) {
    const binary_kind kind = attrs->binary;
    if (dtype_is_float(runs[1].dtype) || dtype_is_float(runs[2].dtype)) {
        double a[PIECE], b[PIECE];
        elements_double(runs[1], inputs[0], a);
        elements_double(runs[2], inputs[1], b);
        /* Folding a batch norm multiplies every weight of a model here. */
        for (int64_t i = 0; i < runs[1].count; i++) {
            a[i] = kind == BINARY_MUL ? a[i] * b[i] : binary_apply(kind, a[i], b[i]);
        }
        elements_set_double(runs[0], output, a);
    } else {
        int64_t a[PIECE], b[PIECE];
        elements_int(runs[1], inputs[0], a);
        elements_int(runs[2], inputs[1], b);
        for (int64_t i = 0; i < runs[1].count; i++) {
            a[i] = kind == BINARY_POW ? integer_power(runs, a[i], b[i])
                                      : binary_apply_int(kind, runs[1].dtype, a[i], b[i]);
        }
        elements_set_int(runs[0], output, a);
    }
}

weir_status binary_reference(const op_call *call, const void *const *inputs, void *const *outputs) {
    return for_each_piece(call, inputs, outputs[0], binary_piece);
}

weir_status where_reference(const op_call *call, const void *const *inputs, void *const *outputs) {
    const tensor_desc *in = call->inputs, *y = &call->outputs[0];
    int64_t size = (int64_t)weir_dtype_size(y->dtype);
    loop_nest nest = loop_nest_of(LOOP_OPERANDS(y, &in[0], &in[1], &in[2]));
    LOOP_FOR_EACH (at, &nest) {
        int chosen = ((const uint8_t *)inputs[0])[at.offsets[1]] ? 1 : 2;
        memcpy((char *)outputs[0] + at.offsets[0] * size,
               (const char *)inputs[chosen] + at.offsets[1 + chosen] * size, (size_t)size);
    }
    return WEIR_OK;
}
