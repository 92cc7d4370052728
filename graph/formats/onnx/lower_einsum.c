/* Einsum. The operands are multiplied from the left, and each label is summed away as soon as
 * nothing more needs it, by a matrix product if both sides have it. */
#include <string.h>

#include "graph/formats/onnx/indexing.h"

enum { MAX_OPERANDS = 32, MAX_EQUATION = 1024 };

/* The axes of an ellipsis, aligned at the last, and then the letters in ASCII's order. That is also
 * the order of an implicit output. */
enum {
    FIRST_UPPER = WEIR_MAX_RANK,
    FIRST_LOWER = FIRST_UPPER + 26,
    LABEL_COUNT = FIRST_LOWER + 26
};
typedef uint64_t label_set;
#define LABEL(label) ((label_set)1 << (label))
#define ELLIPSIS_LABELS (LABEL(FIRST_UPPER) - 1)

typedef struct term {
    graph_value *value;
    int rank, labels[WEIR_MAX_RANK];
} term;

static label_set labels_of(const term *term) {
    label_set set = 0;
    for (int axis = 0; axis < term->rank; axis++) set |= LABEL(term->labels[axis]);
    return set;
}

static int axis_of(const term *term, int label) {
    int axis = 0;
    while (axis < term->rank - 1 && term->labels[axis] != label) axis++;
    return axis;
}

static void append(lowering *l, term *term, int label) {
    if (term->rank < WEIR_MAX_RANK) {
        term->labels[term->rank++] = label;
    } else {
        REFUSE(l, WEIR_UNSUPPORTED, "a term of more than %d axes is not supported", WEIR_MAX_RANK);
    }
}

/* Those of `from` that are in `set`, in its order. */
static void append_from(lowering *l, term *to, const term *from, label_set set) {
    for (int axis = 0; axis < from->rank; axis++) {
        if (set & LABEL(from->labels[axis])) append(l, to, from->labels[axis]);
    }
}

/* Reads `length` characters, in which an ellipsis stands for `spare` axes. */
static term parse_term(lowering *l, const char *text, size_t length, int spare) {
    term parsed = {0};
    bool has_ellipsis = false;
    for (size_t at = 0; at < length; at++) {
        if (text[at] >= 'A' && text[at] <= 'Z') {
            append(l, &parsed, FIRST_UPPER + text[at] - 'A');
        } else if (text[at] >= 'a' && text[at] <= 'z') {
            append(l, &parsed, FIRST_LOWER + text[at] - 'a');
        } else if (!has_ellipsis && strncmp(text + at, "...", 3) == 0) {
            for (int i = spare; i > 0; i--) append(l, &parsed, FIRST_UPPER - i);
            has_ellipsis = true;
            at += 2;
        } else {
            REFUSE(l, WEIR_CORRUPT, "the term '%.*s' is not made of letters and one ellipsis",
                   (int)length, text);
        }
    }
    return parsed;
}

static void parse_operands(lowering *l, const char *text, term *operands) {
    for (int i = 0; i < l->node->input_count; i++) {
        size_t length = strcspn(text, ",");
        const tensor_desc *desc = &l->inputs[i]->desc;
        operands[i] = parse_term(l, text, length, desc->rank - parse_term(l, text, length, 0).rank);
        operands[i].value = l->inputs[i];
        if ((text[length] == ',') != (i + 1 < l->node->input_count)) {
            REFUSE(l, WEIR_CORRUPT, "the equation needs one term for each of the %d inputs",
                   l->node->input_count);
        } else if (operands[i].rank != desc->rank) {
            REFUSE(l, WEIR_CORRUPT, "the term '%.*s' does not fit input %d, %s", (int)length, text,
                   i, desc_text(desc).text);
        }
        if (l->status != WEIR_OK) return;
        text += length + 1;
    }
}

/* `text` is NULL if the equation leaves the output implicit. */
static term parse_output(lowering *l, const char *text, const term *operands) {
    label_set seen = 0, repeated = 0;
    for (int i = 0; i < l->node->input_count; i++) {
        for (int axis = 0; axis < operands[i].rank; axis++) {
            repeated |= seen & LABEL(operands[i].labels[axis]) & ~ELLIPSIS_LABELS;
            seen |= LABEL(operands[i].labels[axis]);
        }
    }
    term output = {0};
    if (!text) {
        for (int label = 0; label < LABEL_COUNT; label++) {
            if (seen & ~repeated & LABEL(label)) append(l, &output, label);
        }
        return output;
    }
    output = parse_term(l, text, strlen(text), __builtin_popcountll(seen & ELLIPSIS_LABELS));
    if (labels_of(&output) & ~seen || __builtin_popcountll(labels_of(&output)) != output.rank) {
        REFUSE(l, WEIR_CORRUPT, "the output '%s' repeats a letter, or has one that no input has",
               text);
    }
    return output;
}

/* `x` with its axes in the order of `wanted`, which has the same labels. */
static graph_value *arranged(lowering *l, const term *x, const term *wanted) {
    int order[WEIR_MAX_RANK] = {0};
    bool moves = false;
    for (int axis = 0; axis < wanted->rank; axis++) {
        order[axis] = axis_of(x, wanted->labels[axis]);
        moves |= order[axis] != axis;
    }
    return moves ? emit_transpose(l, x->value, order) : x->value;
}

/* Takes the diagonal of two axes, which becomes the last. */
static term diagonal(lowering *l, const term *x, int first, int second) {
    const int last = x->rank - 1;
    term result = {0};
    for (int axis = 0; axis < x->rank; axis++) {
        if (axis != first && axis != second) append(l, &result, x->labels[axis]);
    }
    append(l, &result, x->labels[first]);
    graph_value *side = emit_size(l, x->value, first);
    graph_value *square = emit_required_equal(l, x->value, side, emit_size(l, x->value, second),
                                              "two axes of one letter differ in size");
    square = emit_move_axis(l, emit_move_axis(l, square, second, last), first, last - 1);
    graph_value *area = emit_binary(l, BINARY_MUL, side, side);
    graph_value *places = emit_binary(l, BINARY_MUL, emit_count_to(l, side),
                                      emit_with_scalar(l, BINARY_ADD, side, 1));
    square = emit_reshape(l, square, emit_shape_with(l, square, last - 1, x->rank, area));
    result.value = emit_gather(l, square, places, last - 1);
    return result;
}

/* Leaves one axis for each label of `x` that is `needed`. */
static term simplified(lowering *l, const term *x, label_set needed) {
    unsigned summed = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        int first = axis_of(x, x->labels[axis]);
        if (first < axis) {
            term shorter = diagonal(l, x, first, axis);
            return simplified(l, &shorter, needed);
        }
        if (!(needed & LABEL(x->labels[axis]))) summed |= 1u << axis;
    }
    term result = {.value = emit_reduce(l, (reduce_attrs){REDUCE_SUM, summed, false}, x->value)};
    append_from(l, &result, x, needed);
    return result;
}

/* `x`, shaped to broadcast to a term that has all of its labels. */
static graph_value *spread(lowering *l, const term *x, const term *over) {
    term own = {0};
    append_from(l, &own, over, labels_of(x));
    graph_value *value = arranged(l, x, &own);
    for (int axis = 0; axis < over->rank; axis++) {
        if (labels_of(x) & LABEL(over->labels[axis])) continue;
        value = emit_at_axis(l, OP_UNSQUEEZE, value, axis);
    }
    return value;
}

/* The sizes of the last `count` axes. */
static graph_value *last_sizes(lowering *l, graph_value *x, int count) {
    return emit_part(l, emit_shape(l, x), 0, x->desc.rank - count, INT64_MAX);
}

/* (batch, own axes, `summed` axes) -> (batch, own, summed) */
static graph_value *as_matrices(lowering *l, graph_value *x, int batch, int summed) {
    const int rank = x->desc.rank;
    graph_value *sides = EMIT_JOIN(l, emit_size_product(l, x, batch, rank - summed),
                                   emit_size_product(l, x, rank - summed, rank));
    return emit_reshape(l, x, emit_shape_with(l, x, batch, rank, sides));
}

/* `a` and `b` are (batch, own axes, `summed` axes). The result is (batch, a's own, b's own). */
static graph_value *contract(lowering *l, graph_value *a, graph_value *b, int batch, int summed) {
    if (l->status != WEIR_OK) return a;
    const int a_end = a->desc.rank - summed, b_end = b->desc.rank - summed;
    if (memcmp(a->desc.dims + a_end, b->desc.dims + b_end, (size_t)summed * sizeof(int64_t)) != 0) {
        /* A size of 1 broadcasts, and once they are merged no other mismatch would show. */
        a = EMIT(l, OP_EXPAND, NULL, a, last_sizes(l, b, summed));
        b = EMIT(l, OP_EXPAND, NULL, b, last_sizes(l, a, summed));
    }
    graph_value *product =
        EMIT(l, OP_MATMUL, &(op_attrs){.matmul.alpha = 1}, as_matrices(l, a, batch, summed),
             emit_move_axis(l, as_matrices(l, b, batch, summed), batch, batch + 1));
    graph_value *own = EMIT_JOIN(l, emit_part(l, emit_shape(l, a), 0, batch, a_end),
                                 emit_part(l, emit_shape(l, b), 0, batch, b_end));
    return emit_reshape(l, product, emit_shape_with(l, product, batch, batch + 2, own));
}

/* Each label that is not `needed` is in both. */
static term multiplied(lowering *l, const term *a, const term *b, label_set needed) {
    const label_set shared = labels_of(a) & labels_of(b);
    term batch = {0};
    append_from(l, &batch, a, shared & needed);
    term left = batch, right = batch;
    append_from(l, &left, a, ~shared);
    append_from(l, &right, b, ~shared);
    term result = left;
    append_from(l, &result, b, ~shared);
    if (!(shared & ~needed)) {
        result.value = emit_binary(l, BINARY_MUL, spread(l, a, &result), spread(l, b, &result));
        return result;
    }
    append_from(l, &left, a, ~needed);
    append_from(l, &right, a, ~needed);
    result.value = contract(l, arranged(l, a, &left), arranged(l, b, &right), batch.rank,
                            __builtin_popcountll(shared & ~needed));
    return result;
}

static void remove_spaces(char *text) {
    char *to = text;
    for (; *text; text++) {
        if (*text != ' ') *to++ = *text;
    }
    *to = '\0';
}

graph_value *onnx_lower_einsum(lowering *l) {
    const int count = l->node->input_count;
    char equation[MAX_EQUATION + 1] = "";
    onnx_text(l, "equation", equation, sizeof equation);
    if (count > MAX_OPERANDS) {
        return REFUSE(l, WEIR_UNSUPPORTED, "more than %d operands are not supported", MAX_OPERANDS);
    }
    remove_spaces(equation);
    char *arrow = strstr(equation, "->");
    if (arrow) *arrow = '\0';
    term operands[MAX_OPERANDS] = {0};
    parse_operands(l, equation, operands);
    const term output = parse_output(l, arrow ? arrow + 2 : NULL, operands);

    term product = {.value = &l->placeholder};
    for (int i = 0; i < count && l->status == WEIR_OK; i++) {
        label_set needed = labels_of(&output);
        for (int later = i + 1; later < count; later++) needed |= labels_of(&operands[later]);
        term next = simplified(l, &operands[i], needed | labels_of(&product));
        product = i == 0 ? next : multiplied(l, &product, &next, needed);
    }
    return arranged(l, &product, &output);
}
