/* A symbol file as it was read. */
#ifndef WEIR_GRAPH_FORMATS_MXNET_SYMBOL_H
#define WEIR_GRAPH_FORMATS_MXNET_SYMBOL_H

#include <weir/mxnet.h>

#include "engine/base/region.h"
#include "engine/base/util.h"

#define MXNET_MAX_SYMBOL_BYTES ((size_t)256 << 20)
#define MXNET_MAX_NODES (1 << 20)
/* Of one node. */
#define MXNET_MAX_ATTRIBUTES 1024
#define MXNET_MAX_OUTPUTS 4096

#define MXNET_VERSION_OF_UNMARKED_FILES 800

typedef struct mxnet_attribute {
    const char *name;
    const char *value; /* Any bytes, zeros too, and then a terminator. */
    size_t size;
} mxnet_attribute;

/* One output of a node. */
typedef struct mxnet_entry {
    int node, output;
    bool is_mutated; /* As an auxiliary state is. */
} mxnet_entry;

typedef struct mxnet_node {
    const char *op; /* NULL for a variable. */
    const char *name;
    mxnet_attribute *attributes; /* `param`, `attr` and `attrs` merged; no name comes twice. */
    int attribute_count;
    mxnet_entry *inputs; /* All from earlier nodes. */
    int input_count;
    bool has_subgraphs;
} mxnet_node;

typedef struct mxnet_graph {
    int version;
    mxnet_node *nodes;
    int node_count;
    mxnet_entry *heads;
    int head_count;
} mxnet_graph;

struct weir_mxnet_symbol {
    region memory;
    mxnet_graph graph; /* Upgraded. */
    weir_mxnet_symbol_info info;
    char *path; /* NULL if it came from memory. */
    char *json; /* From malloc, or NULL unless it was asked for. */
    size_t json_size;
};

weir_status mxnet_parse_graph(region *memory, const char *json, size_t size, mxnet_graph *out);

/* Gives `old` as MXNet 1.9 would hold it. It changes nothing and calls no operator; `out` lies in
 * `memory` and shares text with `old`. */
weir_status mxnet_upgrade(region *memory, const mxnet_graph *old, mxnet_graph *out);

/* NULL if there is none. */
const mxnet_attribute *mxnet_find_attribute(const mxnet_node *node, const char *name);

#endif
