#include "api/server/config/schema.h"

#include <stddef.h>

#define SCALAR(name, form, type)                                                                   \
    { name, SCHEMA_##form, SCHEMA_##type, NULL, NULL }
#define ENUM(name, constants)                                                                      \
    { name, SCHEMA_SINGLE, SCHEMA_ENUM, NULL, constants }
#define MESSAGE(name, form, fields)                                                                \
    { name, SCHEMA_##form, SCHEMA_MESSAGE, fields, NULL }
#define END                                                                                        \
    { 0 }

static const char *const data_types[] = {"TYPE_INVALID", "TYPE_BOOL",   "TYPE_UINT8", "TYPE_UINT16",
                                         "TYPE_UINT32",  "TYPE_UINT64", "TYPE_INT8",  "TYPE_INT16",
                                         "TYPE_INT32",   "TYPE_INT64",  "TYPE_FP16",  "TYPE_FP32",
                                         "TYPE_FP64",    "TYPE_STRING", "TYPE_BF16",  NULL};
static const char *const formats[] = {"FORMAT_NONE", "FORMAT_NHWC", "FORMAT_NCHW", NULL};
static const char *const batch_input_kinds[] = {"BATCH_ELEMENT_COUNT",
                                                "BATCH_ACCUMULATED_ELEMENT_COUNT",
                                                "BATCH_ACCUMULATED_ELEMENT_COUNT_WITH_ZERO",
                                                "BATCH_MAX_ELEMENT_COUNT_AS_SHAPE",
                                                "BATCH_ITEM_SHAPE",
                                                "BATCH_ITEM_SHAPE_FLATTEN",
                                                NULL};
static const char *const batch_output_kinds[] = {"BATCH_SCATTER_WITH_INPUT_SHAPE", NULL};
static const char *const priorities[] = {"PRIORITY_DEFAULT", "PRIORITY_MAX", "PRIORITY_MIN", NULL};
static const char *const timeout_actions[] = {"REJECT", "DELAY", NULL};
static const char *const control_kinds[] = {"CONTROL_SEQUENCE_START", "CONTROL_SEQUENCE_READY",
                                            "CONTROL_SEQUENCE_END", "CONTROL_SEQUENCE_CORRID",
                                            NULL};
static const char *const instance_kinds[] = {"KIND_AUTO", "KIND_GPU", "KIND_CPU", "KIND_MODEL",
                                             NULL};
static const char *const secondary_kinds[] = {"KIND_NVDLA", NULL};

static const schema_field string_entry[] = {
    SCALAR("key", SINGLE, STRING),
    SCALAR("value", SINGLE, STRING),
    END,
};
static const schema_field enabling[] = {SCALAR("enable", SINGLE, BOOL), END};

/* Versions. */

static const schema_field latest[] = {SCALAR("num_versions", SINGLE, UINT32), END};
static const schema_field all[] = {END};
static const schema_field specific[] = {SCALAR("versions", LIST, INT64), END};
static const schema_field version_policy[] = {
    MESSAGE("latest", CHOICE, latest),
    MESSAGE("all", CHOICE, all),
    MESSAGE("specific", CHOICE, specific),
    END,
};

/* Inputs and outputs. */

static const schema_field reshape[] = {SCALAR("shape", LIST, INT64), END};
static const schema_field input[] = {
    SCALAR("name", SINGLE, STRING),
    ENUM("data_type", data_types),
    ENUM("format", formats),
    SCALAR("dims", LIST, INT64),
    MESSAGE("reshape", SINGLE, reshape),
    SCALAR("is_shape_tensor", SINGLE, BOOL),
    SCALAR("allow_ragged_batch", SINGLE, BOOL),
    SCALAR("optional", SINGLE, BOOL),
    SCALAR("is_non_linear_format_io", SINGLE, BOOL),
    END,
};
static const schema_field output[] = {
    SCALAR("name", SINGLE, STRING),
    ENUM("data_type", data_types),
    SCALAR("dims", LIST, INT64),
    MESSAGE("reshape", SINGLE, reshape),
    SCALAR("label_filename", SINGLE, STRING),
    SCALAR("is_shape_tensor", SINGLE, BOOL),
    SCALAR("is_non_linear_format_io", SINGLE, BOOL),
    END,
};
static const schema_field batch_input[] = {
    ENUM("kind", batch_input_kinds),
    SCALAR("target_name", LIST, STRING),
    ENUM("data_type", data_types),
    SCALAR("source_input", LIST, STRING),
    END,
};
static const schema_field batch_output[] = {
    SCALAR("target_name", LIST, STRING),
    ENUM("kind", batch_output_kinds),
    SCALAR("source_input", LIST, STRING),
    END,
};

/* Optimization. */

static const schema_field graph[] = {SCALAR("level", SINGLE, INT32), END};
static const schema_field graph_shape[] = {SCALAR("dim", LIST, INT64), END};
static const schema_field graph_shape_entry[] = {
    SCALAR("key", SINGLE, STRING),
    MESSAGE("value", SINGLE, graph_shape),
    END,
};
static const schema_field graph_lower_bound[] = {
    SCALAR("batch_size", SINGLE, INT32),
    MESSAGE("input", MAP, graph_shape_entry),
    END,
};
static const schema_field graph_spec[] = {
    SCALAR("batch_size", SINGLE, INT32),
    MESSAGE("input", MAP, graph_shape_entry),
    MESSAGE("graph_lower_bound", SINGLE, graph_lower_bound),
    END,
};
static const schema_field cuda[] = {
    SCALAR("graphs", SINGLE, BOOL),
    SCALAR("busy_wait_events", SINGLE, BOOL),
    MESSAGE("graph_spec", LIST, graph_spec),
    SCALAR("output_copy_stream", SINGLE, BOOL),
    END,
};
static const schema_field extension[] = {
    SCALAR("name", SINGLE, STRING),
    MESSAGE("parameters", MAP, string_entry),
    END,
};
static const schema_field accelerators[] = {
    MESSAGE("gpu_execution_accelerator", LIST, extension),
    MESSAGE("cpu_execution_accelerator", LIST, extension),
    END,
};
static const schema_field optimization[] = {
    MESSAGE("graph", SINGLE, graph),
    ENUM("priority", priorities),
    MESSAGE("cuda", SINGLE, cuda),
    MESSAGE("execution_accelerators", SINGLE, accelerators),
    MESSAGE("input_pinned_memory", SINGLE, enabling),
    MESSAGE("output_pinned_memory", SINGLE, enabling),
    SCALAR("gather_kernel_buffer_threshold", SINGLE, UINT32),
    SCALAR("eager_batching", SINGLE, BOOL),
    END,
};

/* Scheduling. */

static const schema_field queue_policy[] = {
    ENUM("timeout_action", timeout_actions),
    SCALAR("default_timeout_microseconds", SINGLE, UINT64),
    SCALAR("allow_timeout_override", SINGLE, BOOL),
    SCALAR("max_queue_size", SINGLE, UINT32),
    END,
};
static const schema_field queue_policy_entry[] = {
    SCALAR("key", SINGLE, UINT64),
    MESSAGE("value", SINGLE, queue_policy),
    END,
};
static const schema_field dynamic_batching[] = {
    SCALAR("preferred_batch_size", LIST, INT32),
    SCALAR("max_queue_delay_microseconds", SINGLE, UINT64),
    SCALAR("preserve_ordering", SINGLE, BOOL),
    SCALAR("priority_levels", SINGLE, UINT64),
    SCALAR("default_priority_level", SINGLE, UINT64),
    MESSAGE("default_queue_policy", SINGLE, queue_policy),
    MESSAGE("priority_queue_policy", MAP, queue_policy_entry),
    END,
};
static const schema_field direct[] = {
    SCALAR("max_queue_delay_microseconds", SINGLE, UINT64),
    SCALAR("minimum_slot_utilization", SINGLE, FLOAT),
    END,
};
static const schema_field oldest[] = {
    SCALAR("max_candidate_sequences", SINGLE, INT32),
    SCALAR("preferred_batch_size", LIST, INT32),
    SCALAR("max_queue_delay_microseconds", SINGLE, UINT64),
    SCALAR("preserve_ordering", SINGLE, BOOL),
    END,
};
static const schema_field control[] = {
    ENUM("kind", control_kinds),
    SCALAR("int32_false_true", LIST, INT32),
    SCALAR("fp32_false_true", LIST, FLOAT),
    SCALAR("bool_false_true", LIST, BOOL),
    ENUM("data_type", data_types),
    END,
};
static const schema_field control_input[] = {
    SCALAR("name", SINGLE, STRING),
    MESSAGE("control", LIST, control),
    END,
};
static const schema_field initial_state[] = {
    ENUM("data_type", data_types),     SCALAR("dims", LIST, INT64),
    SCALAR("zero_data", CHOICE, BOOL), SCALAR("data_file", CHOICE, STRING),
    SCALAR("name", SINGLE, STRING),    END,
};
static const schema_field state[] = {
    SCALAR("input_name", SINGLE, STRING),
    SCALAR("output_name", SINGLE, STRING),
    ENUM("data_type", data_types),
    SCALAR("dims", LIST, INT64),
    MESSAGE("initial_state", LIST, initial_state),
    SCALAR("use_same_buffer_for_input_output", SINGLE, BOOL),
    SCALAR("use_growable_memory", SINGLE, BOOL),
    END,
};
static const schema_field sequence_batching[] = {
    MESSAGE("direct", CHOICE, direct),
    MESSAGE("oldest", CHOICE, oldest),
    SCALAR("max_sequence_idle_microseconds", SINGLE, UINT64),
    MESSAGE("control_input", LIST, control_input),
    MESSAGE("state", LIST, state),
    SCALAR("iterative_sequence", SINGLE, BOOL),
    END,
};
static const schema_field step[] = {
    SCALAR("model_name", SINGLE, STRING),      SCALAR("model_version", SINGLE, INT64),
    MESSAGE("input_map", MAP, string_entry),   MESSAGE("output_map", MAP, string_entry),
    SCALAR("model_namespace", SINGLE, STRING), END,
};
static const schema_field ensemble[] = {
    MESSAGE("step", LIST, step),
    SCALAR("max_inflight_requests", SINGLE, UINT32),
    END,
};

/* Instances. */

static const schema_field resource[] = {
    SCALAR("name", SINGLE, STRING),
    SCALAR("global", SINGLE, BOOL),
    SCALAR("count", SINGLE, UINT32),
    END,
};
static const schema_field rate_limiter[] = {
    MESSAGE("resources", LIST, resource),
    SCALAR("priority", SINGLE, UINT32),
    END,
};
static const schema_field secondary_device[] = {
    ENUM("kind", secondary_kinds),
    SCALAR("device_id", SINGLE, INT64),
    END,
};
static const schema_field instance_group[] = {
    SCALAR("name", SINGLE, STRING),        ENUM("kind", instance_kinds),
    SCALAR("count", SINGLE, INT32),        MESSAGE("rate_limiter", SINGLE, rate_limiter),
    SCALAR("gpus", LIST, INT32),           MESSAGE("secondary_devices", LIST, secondary_device),
    SCALAR("profile", LIST, STRING),       SCALAR("passive", SINGLE, BOOL),
    SCALAR("host_policy", SINGLE, STRING), END,
};

/* The rest. */

static const schema_field parameter[] = {SCALAR("string_value", SINGLE, STRING), END};
static const schema_field parameter_entry[] = {
    SCALAR("key", SINGLE, STRING),
    MESSAGE("value", SINGLE, parameter),
    END,
};
static const schema_field warmup_input[] = {
    ENUM("data_type", data_types),
    SCALAR("dims", LIST, INT64),
    SCALAR("zero_data", CHOICE, BOOL),
    SCALAR("random_data", CHOICE, BOOL),
    SCALAR("input_data_file", CHOICE, STRING),
    END,
};
static const schema_field warmup_input_entry[] = {
    SCALAR("key", SINGLE, STRING),
    MESSAGE("value", SINGLE, warmup_input),
    END,
};
static const schema_field warmup[] = {
    SCALAR("name", SINGLE, STRING),
    SCALAR("batch_size", SINGLE, UINT32),
    MESSAGE("inputs", MAP, warmup_input_entry),
    SCALAR("count", SINGLE, UINT32),
    END,
};
static const schema_field operations[] = {SCALAR("op_library_filename", LIST, STRING), END};
static const schema_field transaction_policy[] = {SCALAR("decoupled", SINGLE, BOOL), END};
static const schema_field agents[] = {MESSAGE("agents", LIST, extension), END};
static const schema_field metric_identifier[] = {SCALAR("family", SINGLE, STRING), END};
static const schema_field histogram_options[] = {SCALAR("buckets", LIST, DOUBLE), END};
static const schema_field metric_control[] = {
    MESSAGE("metric_identifier", SINGLE, metric_identifier),
    MESSAGE("histogram_options", CHOICE, histogram_options),
    END,
};
static const schema_field metrics[] = {MESSAGE("metric_control", LIST, metric_control), END};
static const schema_field model[] = {
    SCALAR("name", SINGLE, STRING),
    SCALAR("platform", SINGLE, STRING),
    SCALAR("backend", SINGLE, STRING),
    SCALAR("runtime", SINGLE, STRING),
    MESSAGE("version_policy", SINGLE, version_policy),
    SCALAR("max_batch_size", SINGLE, INT32),
    MESSAGE("input", LIST, input),
    MESSAGE("output", LIST, output),
    MESSAGE("batch_input", LIST, batch_input),
    MESSAGE("batch_output", LIST, batch_output),
    MESSAGE("optimization", SINGLE, optimization),
    MESSAGE("dynamic_batching", CHOICE, dynamic_batching),
    MESSAGE("sequence_batching", CHOICE, sequence_batching),
    MESSAGE("ensemble_scheduling", CHOICE, ensemble),
    MESSAGE("instance_group", LIST, instance_group),
    SCALAR("default_model_filename", SINGLE, STRING),
    MESSAGE("cc_model_filenames", MAP, string_entry),
    MESSAGE("metric_tags", MAP, string_entry),
    MESSAGE("parameters", MAP, parameter_entry),
    MESSAGE("model_warmup", LIST, warmup),
    MESSAGE("model_operations", SINGLE, operations),
    MESSAGE("model_transaction_policy", SINGLE, transaction_policy),
    MESSAGE("model_repository_agents", SINGLE, agents),
    MESSAGE("response_cache", SINGLE, enabling),
    MESSAGE("model_metrics", SINGLE, metrics),
    END,
};

const schema_field schema_root = MESSAGE("the configuration", SINGLE, model);
