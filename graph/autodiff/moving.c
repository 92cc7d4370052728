/* Gradients of views, and of what moves or resamples elements. */
#include "graph/autodiff/rules.h"
#include "kernels/resample/resample.h"

static graph_value *scatter_add(lowering *l, pick_attrs places, graph_value *like,
                                graph_value *indices, graph_value *updates) {
    op_attrs attrs = {.scatter = {places, SCATTER_ADD}};
    return EMIT(l, OP_SCATTER, &attrs, emit_zero_gradient(l, like), indices, updates);
}

void backward_reshape(const backward *b) {
    give(b, 0, emit_shaped_as(b->l, b->dy, b->x[0]));
}

void backward_transpose(const backward *b) {
    int inverse[WEIR_MAX_RANK] = {0};
    for (int axis = 0; axis < b->y->desc.rank; axis++) {
        inverse[b->node->attrs.transpose.order[axis]] = axis;
    }
    give(b, 0, emit_transpose(b->l, b->dy, inverse));
}

void backward_expand(const backward *b) {
    give(b, 0, b->dy);
}

/* For any node whose elements are copies of input 0's: the same node, given each element's number,
 * says where its gradient goes. */
static void give_by_following(const backward *b) {
    lowering *l = b->l;
    graph_value *x = b->x[0], *operands[LOWERING_MIN_INPUT_SLOTS] = {0};
    for (int i = 0; i < b->node->input_count; i++) operands[i] = b->x[i];
    graph_value *numbers = emit_count_to(l, emit_int64(l, desc_count(&x->desc)));
    operands[0] = emit_shaped_as(l, numbers, x);
    if (b->node->op == OP_PAD) operands[RESAMPLE_FILL] = emit_scalar(l, 0, numbers);
    graph_value *sources =
        emit_node(l, b->node->op, &b->node->attrs, operands, b->node->input_count);
    graph_value *flat = scatter_add(l, (pick_attrs){0}, emit_flat(l, x), emit_flat(l, sources),
                                    emit_flat(l, b->dy));
    give(b, 0, emit_shaped_as(l, flat, x));
}

void backward_slice(const backward *b) {
    enum { STARTS = 1, AXES = 3, STEPS };
    lowering *l = b->l;
    const tensor_desc *x = &b->x[0]->desc;
    int64_t before[WEIR_MAX_RANK] = {0}, after[WEIR_MAX_RANK] = {0};
    for (int i = 0; i < desc_count(&b->x[STARTS]->desc); i++) {
        if (b->x[STEPS] && host_entry(b->x[STEPS], i) != 1) {
            give_by_following(b);
            return;
        }
        int axis = b->x[AXES] ? desc_axis(x, (int)host_entry(b->x[AXES], i)) : i;
        int64_t start = host_entry(b->x[STARTS], i), size = x->dims[axis];
        before[axis] = start < 0 ? MAX(start + size, 0) : MIN(start, size);
        after[axis] = size - before[axis] - b->y->desc.dims[axis];
    }
    graph_value *operands[] = {b->dy, emit_scalar(l, 0, b->dy), emit_int64s(l, before, x->rank),
                               emit_int64s(l, after, x->rank)};
    give(b, 0, emit_node(l, OP_PAD, NULL, operands, COUNT_OF(operands)));
}

void backward_pad(const backward *b) {
    lowering *l = b->l;
    if (wants(b, RESAMPLE_FILL)) refuse_gradient(b, "the value that pads");
    if (!wants(b, 0)) return;
    if (b->node->attrs.pad != PAD_FILL) {
        give_by_following(b);
        return;
    }
    graph_value *operands[] = {b->dy, emit_scalar(l, 0, b->dy),
                               emit_unary(l, UNARY_NEG, b->x[PAD_BEFORE]),
                               emit_unary(l, UNARY_NEG, b->x[PAD_AFTER]), b->x[PAD_AXES]};
    give(b, 0, emit_node(l, OP_PAD, NULL, operands, COUNT_OF(operands)));
}

void backward_concat(const backward *b) {
    int axis = desc_axis(&b->y->desc, b->node->attrs.axis);
    int64_t start = 0;
    for (int i = 0; i < b->node->input_count; i++) {
        int64_t end = start + b->x[i]->desc.dims[axis];
        if (wants(b, i)) give(b, i, emit_part(b->l, b->dy, axis, start, end));
        start = end;
    }
}

void backward_gather(const backward *b) {
    lowering *l = b->l;
    const tensor_desc *x = &b->x[0]->desc;
    int axis = desc_axis(x, b->node->attrs.axis);
    int64_t sizes[WEIR_MAX_RANK];
    for (int i = 0; i < x->rank; i++) sizes[i] = x->dims[i];
    sizes[axis] = desc_count(&b->x[1]->desc);
    graph_value *parts = emit_reshape(l, b->dy, emit_int64s(l, sizes, x->rank));
    graph_value *indices = emit_reshape(l, b->x[1], emit_int64s(l, (int64_t[]){sizes[axis], 1}, 2));
    graph_value *like = emit_move_axis(l, b->x[0], axis, 0),
                *updates = emit_move_axis(l, parts, axis, 0);
    graph_value *dx = scatter_add(l, (pick_attrs){.tuples = true}, like, indices, updates);
    give(b, 0, emit_move_axis(l, dx, 0, axis));
}

void backward_pick(const backward *b) {
    give(b, 0, scatter_add(b->l, b->node->attrs.pick, b->x[0], b->x[1], b->dy));
}

void backward_scatter(const backward *b) {
    enum { DATA, INDICES, UPDATES };
    lowering *l = b->l;
    const op_attrs *attrs = &b->node->attrs;
    if (attrs->scatter.kind > SCATTER_ADD) {
        refuse_gradient(b, "a scatter that multiplies or compares");
        return;
    }
    if (wants(b, UPDATES)) {
        op_attrs places = {.pick = attrs->scatter.places};
        give(b, UPDATES, EMIT(l, OP_PICK, &places, b->dy, b->x[INDICES]));
    }
    if (!wants(b, DATA)) return;
    give(b, DATA,
         attrs->scatter.kind == SCATTER_ADD ? b->dy
                                            : EMIT(l, OP_SCATTER, attrs, b->dy, b->x[INDICES],
                                                   emit_zero_gradient(l, b->x[UPDATES])));
}

void backward_sort(const backward *b) {
    op_attrs attrs = b->node->attrs;
    attrs.sort.positions = true;
    graph_value *positions = EMIT(b->l, OP_SORT, &attrs, b->x[0], b->x[1]);
    pick_attrs places = {.axis = desc_axis(&b->y->desc, attrs.sort.axis)};
    give(b, 0, scatter_add(b->l, places, b->x[0], positions, b->dy));
}

/* The entries of a host list that concern one resized axis, or NULL if the list is empty. */
static graph_value *entries_for(const backward *b, int input, int entry) {
    graph_value *list = b->x[input];
    if (!list || !desc_count(&list->desc)) return NULL;
    int64_t places[] = {entry, b->node->attrs.resize.axis_count + entry};
    return emit_gather(b->l, list, emit_int64s(b->l, places, input == RESIZE_REGION ? 2 : 1), 0);
}

/* Along one axis a resize is a product with a matrix, and it gives that matrix for the identity. */
static graph_value *resize_matrix(const backward *b, int entry, int64_t size) {
    lowering *l = b->l;
    graph_value *numbers = emit_count_to(l, emit_int64(l, size));
    graph_value *diagonal =
        emit_binary(l, BINARY_EQUAL, emit_at_axis(l, OP_UNSQUEEZE, numbers, 1), numbers);
    op_attrs attrs = b->node->attrs;
    attrs.resize.axis_count = 1;
    attrs.resize.axes[0] = 0;
    graph_value *operands[] = {emit_cast(l, diagonal, b->dy->desc.dtype), emit_scalar(l, 0, b->dy),
                               entries_for(b, RESIZE_SCALES, entry),
                               entries_for(b, RESIZE_SIZES, entry),
                               entries_for(b, RESIZE_REGION, entry)};
    return emit_node(l, OP_RESIZE, &attrs, operands, COUNT_OF(operands));
}

static bool leaves_axis_alone(const backward *b, int entry, int axis) {
    const graph_value *scales = b->x[RESIZE_SCALES];
    resize_mapping mapping = b->node->attrs.resize.mapping;
    return b->x[0]->desc.dims[axis] == b->y->desc.dims[axis] && mapping != MAP_REGION &&
           (!scales || !desc_count(&scales->desc) || ((const float *)scales->contents)[entry] == 1);
}

void backward_resize(const backward *b) {
    lowering *l = b->l;
    const resize_attrs *attrs = &b->node->attrs.resize;
    if (attrs->fit != FIT_STRETCH) refuse_gradient(b, "a resize that keeps the aspect ratio");
    if (wants(b, RESAMPLE_FILL)) refuse_gradient(b, "the value outside a resized region");
    graph_value *dx = b->dy;
    int last = b->y->desc.rank - 1;
    for (int i = 0; i < attrs->axis_count && l->status == WEIR_OK; i++) {
        int axis = desc_axis(&b->y->desc, attrs->axes[i]);
        if (leaves_axis_alone(b, i, axis)) continue;
        graph_value *matrix = resize_matrix(b, i, b->x[0]->desc.dims[axis]);
        graph_value *rows = emit_at_axis(l, OP_UNSQUEEZE, emit_move_axis(l, dx, axis, last), 0);
        rows = EMIT(l, OP_MATMUL, &(op_attrs){.matmul.alpha = 1}, rows, matrix);
        dx = emit_move_axis(l, emit_at_axis(l, OP_SQUEEZE, rows, 0), last, axis);
    }
    give(b, 0, dx);
}
