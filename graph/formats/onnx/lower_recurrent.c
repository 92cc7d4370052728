/* Recurrent layers. Each direction is one product for all of the steps, and then OP_RECURRENCE. */
#include <inttypes.h>
#include <math.h>
#include <strings.h>

#include "graph/formats/onnx/attributes.h"
#include "graph/formats/sizes.h"
#include "kernels/recurrence/recurrence_args.h"

enum { X, WEIGHTS, RECURRENT, BIASES, LENGTHS, FIRST_H, FIRST_C, PEEPHOLES, INPUT_COUNT };
enum { FORWARD, REVERSE, BIDIRECTIONAL };
enum { MOST_DIRECTIONS = 2, MOST_RESULTS = 3 };

/* The parameters of the activations that have one, which take them in turn. */
typedef struct parameter_list {
    const float *next;
    int64_t left;
} parameter_list;

static parameter_list read_parameters(lowering *l, const char *name) {
    graph_value *list = onnx_constant(l, name, ONNX_FLOATS);
    if (!list || l->status != WEIR_OK) return (parameter_list){0};
    return (parameter_list){list->contents, list->desc.dims[0]};
}

static float take_parameter(parameter_list *list, float fallback) {
    return list->left-- > 0 ? *list->next++ : fallback;
}

static unary_attrs activation_named(lowering *l, const char *name, parameter_list *alphas,
                                    parameter_list *betas) {
    if (strcasecmp(name, "Sigmoid") == 0) return (unary_attrs){.kind = UNARY_SIGMOID};
    if (strcasecmp(name, "Tanh") == 0) return (unary_attrs){.kind = UNARY_TANH};
    if (strcasecmp(name, "Relu") == 0) return (unary_attrs){.kind = UNARY_RELU};
    if (strcasecmp(name, "LeakyRelu") == 0) {
        return (unary_attrs){.kind = UNARY_LEAKY_RELU, .alpha = take_parameter(alphas, 0.01f)};
    }
    if (strcasecmp(name, "HardSigmoid") != 0) {
        REFUSE(l, WEIR_UNSUPPORTED,
               "the activation '%s' is not supported; export the model with Sigmoid, Tanh, Relu, "
               "LeakyRelu or HardSigmoid",
               name);
    }
    return (unary_attrs){UNARY_HARD_SIGMOID, take_parameter(alphas, 0.2f),
                         take_parameter(betas, 0.5f)};
}

static void read_activations(lowering *l, recurrence_attrs *attrs, int directions) {
    const cell_kind cell = attrs->cell;
    const int each = cell == CELL_LSTM ? 3 : cell == CELL_GRU ? 2 : 1;
    onnx_word names[MOST_DIRECTIONS * CELL_ACTIVATION_COUNT];
    int count = onnx_words(l, "activations", names, MOST_DIRECTIONS * each);
    parameter_list alphas = read_parameters(l, "activation_alpha");
    parameter_list betas = read_parameters(l, "activation_beta");
    /* RNN's default lists two, whatever the direction, and exporters copy it. */
    if (cell == CELL_TANH) count = MIN(count, directions);
    if (count && count != directions * each) {
        REFUSE(l, WEIR_CORRUPT, "'activations' has %d entries, not %d", count, directions * each);
    }
    for (int i = 0; i < count; i++) {
        attrs[i / each].activations[i % each] = activation_named(l, names[i].text, &alphas, &betas);
    }
}

/* Sets the attributes of each direction, and gives their number. */
static int read_directions(lowering *l, recurrence_attrs *attrs) {
    static const char *const names[] = {"forward", "reverse", "bidirectional", NULL};
    const int direction = onnx_choice(l, "direction", names);
    const cell_kind cell = (cell_kind)l->variant;
    attrs[0] = attrs[1] = (recurrence_attrs){
        .cell = cell,
        .backward = direction == REVERSE,
        .output_second = true,
        .couples_gates = cell == CELL_LSTM && onnx_flag(l, "input_forget", false),
        .resets_first = cell == CELL_GRU && onnx_int(l, "linear_before_reset", 0) == 0,
        .clip = onnx_float(l, "clip", INFINITY),
    };
    if (!(attrs[0].clip > 0)) REFUSE(l, WEIR_CORRUPT, "'clip' must be more than 0");
    attrs[1].backward = true;
    const int directions = direction == BIDIRECTIONAL ? 2 : 1;
    read_activations(l, attrs, directions);
    return directions;
}

/* Puts the steps or the directions of each input first, and checks what slicing would hide. */
static void arrange_inputs(lowering *l, graph_value **inputs, bool batch_first, int directions) {
    static const int ranks[INPUT_COUNT] = {3, 3, 3, 2, 1, 3, 3, 2};
    for (int i = 0; i < INPUT_COUNT; i++) {
        graph_value *input = inputs[i] = l->inputs[i];
        if (!input) continue;
        if (input->desc.rank != ranks[i]) {
            REFUSE(l, WEIR_CORRUPT, "input %d is %s, but needs %d axes", i,
                   desc_text(&input->desc).text, ranks[i]);
            return;
        }
        if (batch_first && (i == X || i == FIRST_H || i == FIRST_C)) {
            input = emit_move_axis(l, input, 1, 0);
        }
        if (i != X && i != LENGTHS) {
            input = emit_required_equal(l, input, emit_size(l, input, 0), emit_int64(l, directions),
                                        "an input is for another number of directions");
        }
        inputs[i] = input;
    }
    graph_value *width = emit_size(l, inputs[RECURRENT], 2);
    const onnx_attribute *stated = onnx_attribute_of(l, "hidden_size", ONNX_INT);
    if (stated) {
        inputs[X] = emit_required_equal(l, inputs[X], emit_int64(l, stated->integer), width,
                                        "'hidden_size' does not match the weights");
    }
}

static graph_value *of_direction(lowering *l, graph_value *input, int direction) {
    return input ? emit_element(l, input, 0, direction) : NULL;
}

static graph_value *first_states(lowering *l, graph_value *const *inputs, int direction) {
    graph_value *h = inputs[FIRST_H], *c = inputs[FIRST_C];
    if (h) h = emit_part(l, h, 0, direction, direction + 1);
    if (c) c = emit_part(l, c, 0, direction, direction + 1);
    if (l->variant != CELL_LSTM || (!h && !c)) return h;
    return EMIT(l, OP_CONCAT, NULL, h ? h : emit_filled(l, 0, c), c ? c : emit_filled(l, 0, h));
}

/* Gives h at each step and then the last states. */
static graph_value *emit_direction(lowering *l, graph_value *const *inputs, recurrence_attrs attrs,
                                   int direction) {
    graph_value *weights = emit_move_axis(l, of_direction(l, inputs[WEIGHTS], direction), 0, 1);
    graph_value *recurrent = of_direction(l, inputs[RECURRENT], direction);
    graph_value *biases = of_direction(l, inputs[BIASES], direction);
    graph_value *input_bias = NULL, *recurrent_bias = NULL;
    if (biases) {
        graph_value *rows = emit_size(l, recurrent, 0);
        input_bias = emit_slice(l, biases, 0, emit_int64(l, 0), rows);
        recurrent_bias = emit_slice(l, biases, 0, rows, emit_int64(l, INT64_MAX));
    }
    graph_value *gates =
        EMIT(l, OP_MATMUL, &(op_attrs){.matmul.alpha = 1}, inputs[X], weights, input_bias);
    graph_value *states = first_states(l, inputs, direction);
    return EMIT(l, OP_RECURRENCE, &(op_attrs){.recurrence = attrs}, gates, recurrent,
                recurrent_bias, states, of_direction(l, inputs[PEEPHOLES], direction),
                inputs[LENGTHS]);
}

/* An empty sequence ends with states of zeros, as it does in ONNX Runtime. */
static void clear_unused_states(lowering *l, graph_value **inputs) {
    for (int i = FIRST_H; inputs[LENGTHS] && i <= FIRST_C; i++) {
        if (!inputs[i]) continue;
        graph_value *empty = emit_with_scalar(l, BINARY_EQUAL, inputs[LENGTHS], 0);
        inputs[i] = EMIT(l, OP_WHERE, NULL, emit_along_axis(l, empty, 1, inputs[i]),
                         emit_scalar(l, 0, inputs[i]), inputs[i]);
    }
}

static graph_value *lower_recurrent(lowering *l) {
    recurrence_attrs attrs[MOST_DIRECTIONS];
    const int directions = read_directions(l, attrs);
    const bool batch_first = l->opset >= 14 && onnx_flag(l, "layout", false);
    graph_value *inputs[INPUT_COUNT] = {0}, *results[MOST_RESULTS][MOST_DIRECTIONS];
    arrange_inputs(l, inputs, batch_first, directions);
    clear_unused_states(l, inputs);
    if (l->status != WEIR_OK) return &l->placeholder;

    const int states = cell_states(attrs->cell), last_rows = recurrence_last_rows(attrs);
    graph_value *steps = emit_size(l, inputs[X], 0);
    for (int d = 0; d < directions; d++) {
        graph_value *all = emit_direction(l, inputs, attrs[d], d);
        results[0][d] =
            emit_at_axis(l, OP_UNSQUEEZE, emit_slice(l, all, 0, emit_int64(l, 0), steps), 1);
        for (int i = 0; i < states; i++) {
            results[1 + i][d] =
                emit_at_axis(l, OP_UNSQUEEZE, emit_element(l, all, 0, i - last_rows), 0);
        }
    }
    for (int i = 0; i < MIN(1 + states, l->node->output_count); i++) {
        op_attrs joining = {.axis = i == 0};
        graph_value *result = directions == 1
                                  ? results[i][0]
                                  : emit_node(l, OP_CONCAT, &joining, results[i], directions);
        l->outputs[i] = batch_first ? emit_move_axis(l, result, joining.axis + 1, 0) : result;
    }
    return l->outputs[0];
}

const lowering_row onnx_recurrent_rows[] = {
    {"GRU", 3, 6, lower_recurrent, CELL_GRU},
    {"LSTM", 3, 8, lower_recurrent, CELL_LSTM},
    {"RNN", 3, 6, lower_recurrent, CELL_TANH},
    {0},
};
