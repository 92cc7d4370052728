#ifndef WEIR_KERNELS_ELEMENTWISE_ATTRS_H
#define WEIR_KERNELS_ELEMENTWISE_ATTRS_H

/* On float32. NEG, ABS and RELU take any number; NOT takes bool. OP_UNARY passes a NaN on. */
typedef enum unary_kind {
    UNARY_IDENTITY,
    UNARY_RELU,
    UNARY_LEAKY_RELU, /* x < 0 ? alpha * x : x */
    UNARY_CLIP,       /* min(max(x, alpha), beta) */
    UNARY_SIGMOID,
    UNARY_HARD_SIGMOID, /* clip(alpha * x + beta, 0, 1) */
    UNARY_HARD_SWISH,   /* x * clip(x / 6 + 0.5, 0, 1) */
    UNARY_SILU,
    UNARY_GELU, /* The erf form. */
    UNARY_GELU_TANH,
    UNARY_TANH,
    UNARY_ERF,
    UNARY_EXP,
    UNARY_LOG,
    UNARY_SQRT,
    UNARY_RECIPROCAL,
    UNARY_SIN,
    UNARY_COS,
    UNARY_FLOOR,
    UNARY_CEIL,
    UNARY_NEG,
    UNARY_ABS,
    UNARY_NOT,
    UNARY_COUNT
} unary_kind;

/* Also the activation of a product, which is one of IDENTITY to TANH. */
typedef struct unary_attrs {
    unary_kind kind;
    float alpha, beta;
} unary_attrs;

/* On numbers. Comparisons give bool, and EQUAL also takes it. AND, OR and XOR take only bool.
 * MIN and MAX pass a NaN on. POW gives a's type: on two integers it is exact, with a negative power
 * as a division; otherwise it is a real power, converted as OP_CAST converts. */
typedef enum binary_kind {
    BINARY_ADD,
    BINARY_SUB,
    BINARY_MUL,
    BINARY_DIV,
    BINARY_MOD,  /* Has the divisor's sign. */
    BINARY_FMOD, /* Has the dividend's sign. */
    BINARY_POW,
    BINARY_MIN,
    BINARY_MAX,
    BINARY_EQUAL,
    BINARY_LESS,
    BINARY_LESS_EQUAL,
    BINARY_AND,
    BINARY_OR,
    BINARY_XOR,
    BINARY_COUNT
} binary_kind;

#endif
