#include "graph/program.h"

#include <stdlib.h>

#include "engine/base/util.h"
#include "graph/control.h"
#include "graph/host_values.h"

/* Each node runs in the earliest phase that it can. An even phase is one stage of kernels, and an
 * odd one is branches and loops, each a stage. */
typedef struct value_notes {
    int phase; /* Its producer's. */
    bool crosses, is_for_host;
    int cell;
    const stage *last_reader;
    stage_port *last_read;
} value_notes;

typedef struct cutter {
    graph *graph;
    value_notes *notes; /* By the values' ids, as is the next. */
    bool *from_data;
} cutter;

typedef struct placed_node {
    graph_node *node;
    int phase, position;
} placed_node;

static value_notes *notes_of(const cutter *cutter, const graph_value *value) {
    return &cutter->notes[value->id];
}

static int phase_of(const cutter *cutter, const graph_node *node) {
    return notes_of(cutter, node->outputs[0])->phase;
}

static int earliest_phase(const cutter *cutter, const graph_node *node) {
    int phase = 0;
    for (int i = 0; i < node->input_count; i++) {
        const graph_value *input = node->inputs[i];
        if (!input || !input->producer) continue;
        int made = notes_of(cutter, input)->phase;
        phase = MAX(phase, made + (input->fetched && node_reads_on_host(node, i)));
    }
    return phase + (phase % 2 != node_is_control(node));
}

static int by_phase(const void *first, const void *second) {
    const placed_node *a = first, *b = second;
    return a->phase != b->phase ? a->phase - b->phase : a->position - b->position;
}

static weir_status order_by_phase(const cutter *cutter) {
    graph *graph = cutter->graph;
    int count = 0;
    GRAPH_FOR_EACH_NODE (node, graph) {
        int phase = earliest_phase(cutter, node);
        for (int i = 0; i < node->output_count; i++)
            notes_of(cutter, node->outputs[i])->phase = phase;
        count++;
    }
    if (count == 0) return WEIR_OK;
    placed_node *order = calloc((size_t)count, sizeof *order);
    if (!order) return fail_no_memory();
    count = 0;
    GRAPH_FOR_EACH_NODE (node, graph) {
        order[count] = (placed_node){node, phase_of(cutter, node), count};
        count++;
    }
    qsort(order, (size_t)count, sizeof *order, by_phase);
    for (int i = 0; i < count; i++) {
        order[i].node->previous = i ? order[i - 1].node : NULL;
        order[i].node->next = i + 1 < count ? order[i + 1].node : NULL;
    }
    graph->first = order[0].node;
    graph->last = order[count - 1].node;
    free(order);
    return WEIR_OK;
}

static bool comes_from_outside(const cutter *cutter, const graph_value *value, int phase) {
    if (!value || value->kind == VALUE_CONSTANT) return false;
    return !value->producer || notes_of(cutter, value)->phase != phase;
}

/* The graph's outputs are read in `final_phase`. */
static void mark_crossings(const cutter *cutter, int final_phase) {
    const graph *graph = cutter->graph;
    GRAPH_FOR_EACH_NODE (node, graph) {
        for (int i = 0; i < node->input_count; i++) {
            const graph_value *input = node->inputs[i];
            if (!comes_from_outside(cutter, input, phase_of(cutter, node))) continue;
            notes_of(cutter, input)->crosses = true;
            notes_of(cutter, input)->is_for_host |= input->fetched || node_is_steered_by(node, i);
        }
    }
    for (int i = 0; i < graph->output_count; i++) {
        const graph_value *output = graph->outputs[i].value;
        notes_of(cutter, output)->crosses |= comes_from_outside(cutter, output, final_phase);
    }
}

/* A run makes the tensor of a constant from its contents. */
static void fill_input(const cutter *cutter, const stage *reader, graph_value *value,
                       stage_port *out) {
    *out = (stage_port){value, .cell = NO_CELL};
    if (!value) return;
    if (value->kind == VALUE_CONSTANT) {
        value->on_host = true;
        return;
    }
    value_notes *notes = notes_of(cutter, value);
    out->name = value->name ? value->name : "";
    out->cell = notes->cell;
    out->is_last_read = true;
    if (notes->last_read) notes->last_read->is_last_read = false;
    notes->last_reader = reader;
    notes->last_read = out;
}

static void add_input(const cutter *cutter, stage *stage, graph_value *value, int phase) {
    if (comes_from_outside(cutter, value, phase) && notes_of(cutter, value)->last_reader != stage) {
        fill_input(cutter, stage, value, &stage->inputs[stage->input_count++]);
    }
}

static void add_output(const cutter *cutter, program *program, stage *stage, graph_value *value) {
    value_notes *notes = notes_of(cutter, value);
    notes->cell = program->cell_count++;
    stage->outputs[stage->output_count++] =
        (stage_port){value, value->producer->name, notes->cell, .is_for_host = notes->is_for_host};
}

static weir_status allocate_ports(const cutter *cutter, stage *stage, int phase) {
    graph *graph = cutter->graph;
    size_t inputs = 0, outputs = 0;
    const graph_node *node = stage->first;
    for (int n = 0; n < stage->node_count; n++, node = node->next) {
        bool all = node_is_control(node);
        for (int i = 0; i < node->input_count; i++) {
            inputs += all || comes_from_outside(cutter, node->inputs[i], phase);
        }
        for (int i = 0; i < node->output_count; i++) {
            outputs += all || notes_of(cutter, node->outputs[i])->crosses;
        }
    }
    if (stage->is_final) {
        inputs += (size_t)graph->input_count + (size_t)graph->output_count;
        outputs = (size_t)graph->output_count;
    }
    stage->inputs = REGION_NEW(&graph->memory, stage_port, inputs);
    stage->outputs = REGION_NEW(&graph->memory, stage_port, outputs);
    return stage->inputs && stage->outputs ? WEIR_OK : fail_no_memory();
}

static void add_ports(const cutter *cutter, program *program, stage *stage, int phase) {
    const graph *graph = cutter->graph;
    /* A failed input fails the run, even if nothing reads it. */
    for (int i = 0; stage->is_final && phase == 0 && i < graph->input_count; i++) {
        add_input(cutter, stage, graph->inputs[i].value, phase);
    }
    const graph_node *node = stage->first;
    for (int n = 0; n < stage->node_count; n++, node = node->next) {
        bool all = node_is_control(node);
        for (int i = 0; i < node->input_count; i++) {
            if (all) {
                fill_input(cutter, stage, node->inputs[i], &stage->inputs[stage->input_count++]);
            } else {
                add_input(cutter, stage, node->inputs[i], phase);
            }
        }
        for (int i = 0; i < node->output_count; i++) {
            if (!all && !notes_of(cutter, node->outputs[i])->crosses) continue;
            add_output(cutter, program, stage, node->outputs[i]);
        }
    }
    for (int i = 0; stage->is_final && i < graph->output_count; i++) {
        const graph_port *port = &graph->outputs[i];
        add_input(cutter, stage, port->value, phase);
        stage->outputs[stage->output_count++] =
            (stage_port){port->value, port->name, NO_CELL, .is_for_host = true};
    }
}

/* A model's outputs all leave through one last stage, even if it only copies them. A body has no
 * such stage, and its `final_phase` is -1. */
static weir_status add_stages(const cutter *cutter, program *program, int final_phase) {
    graph *graph = cutter->graph;
    stage **end = &program->stages;
    const graph_node *node = graph->first;
    for (int phase = -1; node || phase < final_phase; end = &(*end)->next) {
        phase = node ? phase_of(cutter, node) : final_phase;
        stage *added = *end = REGION_NEW(&graph->memory, stage, 1);
        if (!added) return fail_no_memory();
        *added = (stage){graph->stage_count++, node, .is_final = phase == final_phase,
                         .next_in_graph = graph->stages};
        graph->stages = added;
        while (node && phase_of(cutter, node) == phase && (phase % 2 == 0 || !added->node_count)) {
            added->node_count++;
            node = node->next;
        }
        TRY(allocate_ports(cutter, added, phase));
        add_ports(cutter, program, added, phase);
    }
    return WEIR_OK;
}

static weir_status add_body_outputs(const cutter *cutter, program *program) {
    graph *graph = cutter->graph;
    program->output_count = graph->output_count;
    program->outputs = REGION_NEW(&graph->memory, stage_port, (size_t)graph->output_count);
    if (!program->outputs) return fail_no_memory();
    for (int i = 0; i < graph->output_count; i++) {
        fill_input(cutter, NULL, graph->outputs[i].value, &program->outputs[i]);
    }
    return WEIR_OK;
}

static weir_status cut_bodies(const cutter *cutter);

/* `owner` is the node whose body the graph holds for now, or NULL. */
static weir_status cut(const cutter *cutter, const graph_node *owner, const program **out) {
    graph *graph = cutter->graph;
    program *made = REGION_NEW(&graph->memory, program, 1);
    if (!made) return fail_no_memory();
    *out = made;
    bool has_condition = owner && owner->attrs.control->has_condition;
    graph_value *condition = has_condition ? graph->outputs[0].value : NULL;
    mark_host_values(graph, condition, cutter->from_data);
    TRY(order_by_phase(cutter));

    int last_phase = graph->last ? phase_of(cutter, graph->last) : 0;
    int final_phase = owner ? -1 : last_phase + last_phase % 2;
    mark_crossings(cutter, final_phase);
    if (condition) notes_of(cutter, condition)->is_for_host = true;
    for (int i = 0; i < graph->input_count; i++) {
        notes_of(cutter, graph->inputs[i].value)->cell = made->cell_count++;
    }
    TRY(add_stages(cutter, made, final_phase));
    if (owner) TRY(add_body_outputs(cutter, made));
    return cut_bodies(cutter);
}

static weir_status cut_bodies(const cutter *cutter) {
    GRAPH_FOR_EACH_NODE (node, cutter->graph) {
        for (int i = 0; i < node_body_count(node); i++) {
            graph_body *body = node->attrs.control->bodies[i];
            graph_swap_body(cutter->graph, body);
            weir_status status = cut(cutter, node, &body->program);
            graph_swap_body(cutter->graph, body);
            TRY(status);
        }
    }
    return WEIR_OK;
}

weir_status graph_cut_into_stages(graph *graph) {
    graph->stages = NULL;
    graph->stage_count = 0;
    size_t count = (size_t)graph->value_count + 1;
    cutter cutter = {graph, calloc(count, sizeof *cutter.notes), calloc(count, sizeof(bool))};
    weir_status status =
        cutter.notes && cutter.from_data ? cut(&cutter, NULL, &graph->program) : fail_no_memory();
    free(cutter.notes);
    free(cutter.from_data);
    return status;
}

const stage *graph_only_stage(const graph *graph) {
    const stage *first = graph->program->stages;
    if (first->next) return NULL;
    for (int i = 0; i < first->input_count; i++) {
        if (first->inputs[i].value->fetched) return NULL;
    }
    return first;
}
