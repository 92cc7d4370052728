#include "kernels/symbols.h"

#include <stdlib.h>

#include "engine/base/util.h"

#define FIRST_CAPACITY 64

typedef struct symbol_table {
    symbol *symbols;
    /* Open addressing, twice `capacity` long. Each is an index into `symbols` plus 1, or 0. */
    uint32_t *slots;
    size_t count, capacity;
} symbol_table;

void dim_context_free(dim_context *context) {
    if (context->symbols) {
        free(context->symbols->symbols);
        free(context->symbols->slots);
        free(context->symbols);
    }
    *context = (dim_context){0};
}

bool dim_is_symbol(const dim_context *context, int64_t dim) {
    return !dim_is_known(dim) && context->symbols &&
           (size_t)(DIM_FIRST_SYMBOL - dim) < context->symbols->count;
}

symbol symbol_get(const dim_context *context, int64_t dim) {
    if (!dim_is_symbol(context, dim)) return (symbol){.bounds = {dim, dim}};
    return context->symbols->symbols[DIM_FIRST_SYMBOL - dim];
}

void dim_assume_size(dim_context *context, int64_t dim) {
    if (context->open_bodies || !dim_is_symbol(context, dim)) return;
    interval *bounds = &context->symbols->symbols[DIM_FIRST_SYMBOL - dim].bounds;
    bounds->low = MAX(bounds->low, 0);
}

void dim_set_example(dim_context *context, int64_t dim, int64_t size) {
    if (dim_is_symbol(context, dim))
        context->symbols->symbols[DIM_FIRST_SYMBOL - dim].example = size;
}

/* It wraps where a real size would overflow. */
static int64_t evaluate(symbol_kind kind, int64_t a, int64_t b) {
    switch (kind) {
    case SYMBOL_SUM:
    case SYMBOL_OPAQUE_SUM: return (int64_t)((uint64_t)a + (uint64_t)b);
    case SYMBOL_QUOTIENT: return b == 0 || a == INT64_MIN ? 0 : floor_div(a, b);
    case SYMBOL_MIN: return MIN(a, b);
    case SYMBOL_OR: return a ? a : b;
    case SYMBOL_BROADCAST: return a == 1 ? b : a;
    default: return (int64_t)((uint64_t)a * (uint64_t)b);
    }
}

static int64_t value_among(const dim_context *context, const int64_t *values, int64_t dim) {
    return dim_is_symbol(context, dim) ? values[DIM_FIRST_SYMBOL - dim] : dim;
}

/* A symbol's parts are older than it is, so one pass in order does it. */
bool dims_take_examples(const dim_context *context, int64_t otherwise, int64_t *dims,
                        size_t count) {
    const symbol_table *table = context->symbols;
    if (!table || !table->count) return true;
    int64_t *values = calloc(table->count, sizeof *values);
    if (!values) return false;
    for (size_t i = 0; i < table->count; i++) {
        const symbol *each = &table->symbols[i];
        if (each->kind == SYMBOL_FRESH) {
            values[i] = each->example > 0 ? each->example : otherwise;
        } else {
            values[i] = evaluate(each->kind, value_among(context, values, each->a),
                                 value_among(context, values, each->b));
        }
    }
    for (size_t i = 0; i < count; i++) dims[i] = value_among(context, values, dims[i]);
    free(values);
    return true;
}

static bool is_unbounded(int64_t end) {
    return end == INT64_MIN || end == INT64_MAX;
}

static int64_t add_ends(int64_t a, int64_t b, int64_t unbounded) {
    int64_t sum;
    return is_unbounded(a) || is_unbounded(b) || __builtin_add_overflow(a, b, &sum) ? unbounded
                                                                                    : sum;
}

static int64_t multiply_ends(int64_t a, int64_t b) {
    int64_t product;
    if (a == 0 || b == 0) return 0;
    if (!is_unbounded(a) && !is_unbounded(b) && !__builtin_mul_overflow(a, b, &product)) {
        return product;
    }
    return (a < 0) != (b < 0) ? INT64_MIN : INT64_MAX;
}

interval interval_add(interval a, interval b) {
    return (interval){add_ends(a.low, b.low, INT64_MIN), add_ends(a.high, b.high, INT64_MAX)};
}

interval interval_mul(interval a, interval b) {
    interval product = {INT64_MAX, INT64_MIN};
    for (int corner = 0; corner < 4; corner++) {
        int64_t end = multiply_ends(corner & 1 ? a.low : a.high, corner & 2 ? b.low : b.high);
        product = (interval){MIN(product.low, end), MAX(product.high, end)};
    }
    return product;
}

static interval interval_div(interval a, interval b) {
    if (b.low == b.high && b.low > 0) {
        return (interval){is_unbounded(a.low) ? INT64_MIN : floor_div(a.low, b.low),
                          is_unbounded(a.high) ? INT64_MAX : floor_div(a.high, b.low)};
    }
    return a.low >= 0 && b.low >= 0 ? (interval){0, a.high} : (interval){INT64_MIN, INT64_MAX};
}

static interval bounds_of(symbol_kind kind, interval a, interval b) {
    switch (kind) {
    case SYMBOL_SUM:
    case SYMBOL_OPAQUE_SUM: return interval_add(a, b);
    case SYMBOL_TERM:
    case SYMBOL_PRODUCT:
    case SYMBOL_OPAQUE_PRODUCT: return interval_mul(a, b);
    case SYMBOL_QUOTIENT: return interval_div(a, b);
    case SYMBOL_MIN: return (interval){MIN(a.low, b.low), MIN(a.high, b.high)};
    case SYMBOL_OR: return (interval){b.low > 0, MAX(a.high, b.high)};
    case SYMBOL_BROADCAST: return (interval){a.low > 0 && b.low > 0, MAX(a.high, b.high)};
    default: return (interval){0, INT64_MAX};
    }
}

static uint32_t *find_slot(const symbol_table *table, const symbol *wanted) {
    const int64_t key[] = {wanted->kind, wanted->a, wanted->b};
    uint64_t hash = hash_bytes(HASH_START, key, sizeof key);
    for (hash ^= hash >> 32;; hash++) {
        uint32_t *slot = &table->slots[hash & (2 * table->capacity - 1)];
        if (!*slot) return slot;
        const symbol *held = &table->symbols[*slot - 1];
        if (held->kind == wanted->kind && held->a == wanted->a && held->b == wanted->b) return slot;
    }
}

static bool make_room(dim_context *context) {
    if (!context->symbols) context->symbols = calloc(1, sizeof(symbol_table));
    symbol_table *table = context->symbols;
    if (!table || table->count == DIM_MAX_SYMBOLS) return false;
    if (table->count < table->capacity) return true;

    size_t capacity = table->capacity ? 2 * table->capacity : FIRST_CAPACITY;
    symbol *symbols = realloc(table->symbols, capacity * sizeof *symbols);
    if (!symbols) return false;
    table->symbols = symbols;
    uint32_t *slots = calloc(2 * capacity, sizeof *slots);
    if (!slots) return false;
    free(table->slots);
    table->slots = slots;
    table->capacity = capacity;
    for (size_t i = 0; i < table->count; i++) *find_slot(table, &symbols[i]) = (uint32_t)i + 1;
    return true;
}

int64_t symbol_intern(dim_context *context, symbol_kind kind, int64_t a, int64_t b) {
    if (!make_room(context)) {
        context->out_of_memory = true;
        return 1;
    }
    symbol_table *table = context->symbols;
    symbol wanted = {.kind = kind, .a = kind == SYMBOL_FRESH ? (int64_t)table->count : a, .b = b};
    uint32_t *slot = find_slot(table, &wanted);
    if (!*slot) {
        wanted.bounds =
            bounds_of(kind, symbol_get(context, a).bounds, symbol_get(context, b).bounds);
        table->symbols[table->count++] = wanted;
        *slot = (uint32_t)table->count;
    }
    return DIM_FIRST_SYMBOL - (*slot - 1);
}
