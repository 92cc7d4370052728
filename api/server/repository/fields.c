#include "api/server/repository/fields.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "api/server/repository.h"
#include "api/server/repository/messages.h"

/* What Weir honours in one kind of message. Naming these, and not the rest, means that no field
 * is ever dropped in silence. Names have a space on each side. */
typedef struct message_rule {
    const char *key;
    const char *honoured;
    const char *refused;
} message_rule;

static const message_rule model_rule = {
    "",
    " name platform backend default_model_filename max_batch_size input output version_policy"
    " instance_group dynamic_batching model_warmup parameters model_transaction_policy ",
    " sequence_batching ensemble_scheduling batch_input batch_output model_repository_agents "};

static const message_rule inner_rules[] = {
    {"input", " name data_type dims reshape format ",
     " allow_ragged_batch is_shape_tensor is_non_linear_format_io "},
    {"output", " name data_type dims reshape label_filename ",
     " is_shape_tensor is_non_linear_format_io "},
    {"instance_group", " name kind count gpus ", " passive "},
    {"dynamic_batching",
     " preferred_batch_size max_queue_delay_microseconds priority_levels default_priority_level"
     " default_queue_policy ",
     ""},
    {"model_transaction_policy", "", " decoupled "},
};

static bool is_among(const char *names, const char *name) {
    char word[64];
    snprintf(word, sizeof word, " %s ", name);
    return strstr(names, word);
}

/* Tools that write configurations spell out every default, and those ask for nothing. */
static bool is_default(const json_t *value) {
    return json_is_false(value) || (json_is_integer(value) && json_integer_value(value) == 0) ||
           (json_is_string(value) && json_string_length(value) == 0) ||
           (json_is_array(value) && json_array_size(value) == 0);
}

static weir_status screen(json_t *message, const message_rule *rule, json_t *warnings) {
    const char *key, *dot = *rule->key ? "." : "";
    json_t *value;
    void *next;
    json_object_foreach_safe(message, next, key, value) {
        if (is_among(rule->honoured, key)) continue;
        if (is_among(rule->refused, key) && !is_default(value)) {
            return invalid("%s%s%s is not supported, and results would differ without it",
                           rule->key, dot, key);
        }
        if (!is_default(value) && !(json_is_object(value) && json_object_size(value) == 0)) {
            RETURN_IF_FAILED(warning_add(warnings, "%s%s%s is ignored", rule->key, dot, key));
        }
        json_object_del(message, key);
    }
    return WEIR_OK;
}

static weir_status screen_parameters(json_t *parameters, json_t *warnings) {
    static const char own[] = "weir.";
    enum { MOST_NAMED = 64 };
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(parameters, next, key, value) {
        if (strncasecmp(key + strspn(key, " \t"), own, strlen(own)) == 0) continue;
        RETURN_IF_FAILED(json_array_size(warnings) < MOST_NAMED
                             ? warning_add(warnings, "the parameter \"%s\" is ignored", key)
                             : warning_add(warnings, "further parameters are ignored"));
        json_object_del(parameters, key);
    }
    return WEIR_OK;
}

weir_status fields_screen(json_t *config, json_t *warnings) {
    RETURN_IF_FAILED(screen(config, &model_rule, warnings));
    for (size_t i = 0; i < sizeof inner_rules / sizeof *inner_rules; i++) {
        json_t *inner = json_object_get(config, inner_rules[i].key);
        if (json_is_object(inner)) RETURN_IF_FAILED(screen(inner, &inner_rules[i], warnings));
        for (size_t j = 0; j < json_array_size(inner); j++) {
            RETURN_IF_FAILED(screen(json_array_get(inner, j), &inner_rules[i], warnings));
        }
    }
    /* It is empty by now, and perf_analyzer would look inside. */
    json_object_del(config, "model_transaction_policy");
    return screen_parameters(json_object_get(config, "parameters"), warnings);
}

const char *field_text(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

weir_status field_count(const json_t *object, const char *key, int64_t most, int64_t *out) {
    *out = json_integer_value(json_object_get(object, key));
    if (*out >= 0 && *out <= most) return WEIR_OK;
    return invalid("%s is %" PRId64 ", which is outside 0 to %" PRId64, key, *out, most);
}

weir_status field_dtype(const json_t *object, weir_dtype *out) {
    static const char prefix[] = "TYPE_";
    const char *name = field_text(object, "data_type");
    if (!*name || strcmp(name, "TYPE_INVALID") == 0) return WEIR_OK;
    *out = strncmp(name, prefix, strlen(prefix)) == 0 ? datatype_parse(name + strlen(prefix)) : 0;
    return *out ? WEIR_OK : invalid("%s is not supported", name);
}

weir_status field_sizes(const json_t *object, const char *key, weir_shape *shape) {
    const json_t *sizes = json_object_get(object, key);
    for (size_t i = 0; i < json_array_size(sizes); i++) {
        int64_t size = json_integer_value(json_array_get(sizes, i));
        if (size < -1) return invalid("%s has %" PRId64 "; a size that varies is -1", key, size);
        if (shape->rank == WEIR_MAX_RANK) return invalid("it has more than %d axes", WEIR_MAX_RANK);
        shape->dims[shape->rank++] = size;
    }
    return WEIR_OK;
}

json_t *sizes_array(const weir_shape *shape, int first) {
    json_t *sizes = json_array();
    for (int axis = first; axis < shape->rank; axis++) {
        if (json_array_append_new(sizes, json_integer(shape->dims[axis])) == 0) continue;
        json_decref(sizes);
        return NULL;
    }
    return sizes;
}
