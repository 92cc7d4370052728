/* The options that only `weir serve` takes. */
#ifndef WEIR_API_CLI_SERVE_SETTINGS_H
#define WEIR_API_CLI_SERVE_SETTINGS_H

#include "api/cli/settings.h"

extern const option repository_option, model_name_option, address_option, port_option,
    metrics_port_option, control_option, load_model_option, exit_on_error_option, strict_option,
    token_option, certificate_option, key_option, input_size_option, held_size_option,
    connections_option, idle_option, http_threads_option, budget_option, grace_option, drain_option;

serve_settings serve_defaults(void);

#endif
