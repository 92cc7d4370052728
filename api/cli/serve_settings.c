#include "api/cli/serve_settings.h"

#include <string.h>
#include <strings.h>

#include "api/cli/failure.h"

enum { LAST_PORT = 65535, MAX_CONNECTIONS = 1000000, MAX_HTTP_THREADS = 256, DAY = 86400 };

serve_settings serve_defaults(void) {
    return (serve_settings){.address = "127.0.0.1",
                            .port = 8000,
                            .metrics_port = -1,
                            .exit_on_error = true,
                            .strict_readiness = true,
                            .max_input_size = 64 << 20,
                            .max_held_size = 1 << 30,
                            .max_connections = 1024,
                            .idle_seconds = 60,
                            .drain_seconds = 30};
}

static bool parse_bytes(const option *option, const char *value, int64_t *out) {
    return is_byte_count(value, out) ||
           fail_usage("%s takes a number of bytes, such as 65536, 64K, 64M or 1G, not \"%s\"",
                      option->name, value);
}

static bool parse_choice(const option *option, const char *value, const char *yes, const char *no,
                         bool *out) {
    *out = strcasecmp(value, yes) == 0;
    return *out || strcasecmp(value, no) == 0 ||
           fail_usage("%s takes %s or %s, not \"%s\"", option->name, yes, no, value);
}

static bool set_repository(settings *settings, const option *option, const char *value) {
    (void)option;
    settings->serve.repository = value;
    return true;
}

const option repository_option = {"--model-repository", "DIR",
                                  "A folder of models, laid out as for Triton, in place of MODEL.",
                                  false, set_repository};

static bool set_model_name(settings *settings, const option *option, const char *value) {
    (void)option;
    settings->serve.model_name = value;
    return true;
}

const option model_name_option = {
    "--model-name", "NAME",
    "What clients call MODEL. Default: its file's name, less the extension.", false,
    set_model_name};

static bool set_address(settings *settings, const option *option, const char *value) {
    (void)option;
    settings->serve.address = value;
    return true;
}

const option address_option = {"--http-address", "ADDRESS",
                               "Where to listen; 0.0.0.0 is every interface. Default: 127.0.0.1.",
                               false, set_address};

static bool set_port(settings *settings, const option *option, const char *value) {
    return parse_between(option, value, 0, LAST_PORT, &settings->serve.port);
}

const option port_option = {"--http-port", "N", "0 picks a free port. Default: 8000.", false,
                            set_port};

static bool set_metrics_port(settings *settings, const option *option, const char *value) {
    return parse_between(option, value, 0, LAST_PORT, &settings->serve.metrics_port);
}

const option metrics_port_option = {"--metrics-port", "N",
                                    "A second port, with /metrics alone; 0 picks a free one. "
                                    "Default: 8002 if it is free, and none with --http-port 0.",
                                    false, set_metrics_port};

static bool set_control(settings *settings, const option *option, const char *value) {
    return parse_choice(option, value, "explicit", "none", &settings->serve.explicit_control);
}

const option control_option = {"--model-control-mode", "none|explicit",
                               "With explicit, clients may load and unload models, and only those "
                               "of --load-model are loaded at first. Default: none.",
                               false, set_control};

static bool set_load_model(settings *settings, const option *option, const char *value) {
    (void)option;
    return list_add(&settings->serve.models, value);
}

const option load_model_option = {"--load-model", "NAME",
                                  "A model to load at first, or * for all. Repeat it for more.",
                                  true, set_load_model};

static bool set_exit_on_error(settings *settings, const option *option, const char *value) {
    return parse_choice(option, value, "true", "false", &settings->serve.exit_on_error);
}

const option exit_on_error_option = {
    "--exit-on-error", "true|false",
    "Whether to exit if a model fails to load at first. Default: true.", false, set_exit_on_error};

static bool set_strict(settings *settings, const option *option, const char *value) {
    return parse_choice(option, value, "true", "false", &settings->serve.strict_readiness);
}

const option strict_option = {
    "--strict-readiness", "true|false",
    "Whether the server is ready only when every model is. Default: true.", false, set_strict};

static bool set_token(settings *settings, const option *option, const char *value) {
    (void)option;
    settings->serve.token_file = value;
    return true;
}

const option token_option = {"--token-file", "FILE",
                             "Holds the bearer token that every route but health then needs. "
                             "Default: the token in WEIR_TOKEN, or none.",
                             false, set_token};

static bool set_certificate(settings *settings, const option *option, const char *value) {
    (void)option;
    settings->serve.certificate_file = value;
    return true;
}

const option certificate_option = {"--tls-certificate", "FILE",
                                   "Serve HTTPS, with this PEM certificate chain.", false,
                                   set_certificate};

static bool set_key(settings *settings, const option *option, const char *value) {
    (void)option;
    settings->serve.key_file = value;
    return true;
}

const option key_option = {"--tls-key", "FILE", "The certificate's PEM key.", false, set_key};

static bool set_input_size(settings *settings, const option *option, const char *value) {
    return parse_bytes(option, value, &settings->serve.max_input_size);
}

const option input_size_option = {
    "--http-max-input-size", "BYTES",
    "The largest body, before and after it is inflated. Default: 64M.", false, set_input_size};

static bool set_held_size(settings *settings, const option *option, const char *value) {
    return parse_bytes(option, value, &settings->serve.max_held_size);
}

const option held_size_option = {
    "--http-max-held-size", "BYTES",
    "What all requests and unsent answers may hold together. Default: 1G.", false, set_held_size};

static bool set_connections(settings *settings, const option *option, const char *value) {
    return parse_between(option, value, 1, MAX_CONNECTIONS, &settings->serve.max_connections);
}

const option connections_option = {"--http-max-connections", "N", "Default: 1024.", false,
                                   set_connections};

static bool set_idle(settings *settings, const option *option, const char *value) {
    return parse_between(option, value, 1, DAY, &settings->serve.idle_seconds);
}

const option idle_option = {
    "--http-idle-timeout-secs", "S",
    "How long a client may be silent, or take over its headers. Default: 60.", false, set_idle};

static bool set_http_threads(settings *settings, const option *option, const char *value) {
    return parse_between(option, value, 1, MAX_HTTP_THREADS, &settings->serve.threads);
}

const option http_threads_option = {"--http-thread-count", "N",
                                    "Default: one for every 4 cores, from 1 to 8.", false,
                                    set_http_threads};

static bool set_budget(settings *settings, const option *option, const char *value) {
    return parse_bytes(option, value, &settings->serve.memory_budget);
}

const option budget_option = {"--model-memory-budget", "BYTES",
                              "For each instance of a model that sets none. Default: no limit.",
                              false, set_budget};

static bool set_grace(settings *settings, const option *option, const char *value) {
    return parse_between(option, value, 0, DAY, &settings->serve.grace_seconds);
}

const option grace_option = {
    "--exit-grace-secs", "S",
    "After SIGTERM, how long to go on serving while readiness fails. Default: 0.", false,
    set_grace};

static bool set_drain(settings *settings, const option *option, const char *value) {
    return parse_between(option, value, 0, DAY, &settings->serve.drain_seconds);
}

const option drain_option = {"--exit-timeout-secs", "S",
                             "How long accepted requests then have to finish. Default: 30.", false,
                             set_drain};
