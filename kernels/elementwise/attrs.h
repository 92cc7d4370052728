#ifndef WEIR_KERNELS_ELEMENTWISE_ATTRS_H
#define WEIR_KERNELS_ELEMENTWISE_ATTRS_H

/* On float32 and float64. RELU, NEG, ABS and SIGN take any number, NOT only bool, and BIT_NOT only
 * integers. OP_UNARY passes a NaN on. */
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
    UNARY_SIN, /* From here to EXPM1 are the rare ones, which have a GPU kernel of their own. */
    UNARY_COS,
    UNARY_TAN,
    UNARY_ASIN,
    UNARY_ACOS,
    UNARY_ATAN,
    UNARY_SINH,
    UNARY_COSH,
    UNARY_ASINH,
    UNARY_ACOSH,
    UNARY_ATANH,
    UNARY_LOG1P,
    UNARY_EXPM1,
    UNARY_FLOOR,
    UNARY_CEIL,
    UNARY_ROUND, /* Halves go to the even neighbour. */
    UNARY_NEG,
    UNARY_ABS,
    UNARY_SIGN,
    UNARY_NOT,
    UNARY_BIT_NOT,
    UNARY_COUNT
} unary_kind;

/* Also the activation of a product, which is one of IDENTITY to TANH. */
typedef struct unary_attrs {
    unary_kind kind;
    float alpha, beta;
} unary_attrs;

/* Whether OP_UNARY_GRAD takes the activation's result, and not its input. The input can then be
 * overwritten, or never be stored. At a corner, such as RELU's at 0, the slope is 0. */
#define unary_grad_reads_result(kind)                                                              \
    ((kind) == UNARY_RELU || (kind) == UNARY_CLIP || (kind) == UNARY_SIGMOID ||                    \
     (kind) == UNARY_HARD_SIGMOID || (kind) == UNARY_TANH)

/* On numbers. Comparisons give bool, and EQUAL also takes it. AND, OR and XOR take only bool.
 * MIN and MAX pass a NaN on. POW gives a's type: on two integers it is exact, with a negative power
 * as a division; otherwise it is a real power, converted as OP_CAST converts.
 * The kinds from BIT_AND on take only integers. A shift by a negative count, or by the type's width
 * or more, moves every bit out; a signed integer shifted right keeps its sign. */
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
    BINARY_BIT_AND,
    BINARY_BIT_OR,
    BINARY_BIT_XOR,
    BINARY_SHIFT_LEFT,
    BINARY_SHIFT_RIGHT,
    BINARY_COUNT
} binary_kind;

#endif
