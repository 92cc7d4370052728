#include "api/cli/arguments.h"

#include <string.h>

#include "api/cli/failure.h"
#include "api/cli/text.h"

typedef struct parser {
    const command *command;
    char **rest; /* Ends with NULL. */
    settings *settings;
    bool given[MAX_OPTIONS];
    const option *previous;
} parser;

static bool refuse_option(const command *command, const char *name, size_t length) {
    phrase known = {0};
    for (const option *const *each = command->options; *each; each++) {
        phrase_add(&known, "%s, ", (*each)->name);
    }
    return fail_usage("%s has no option %.*s; it takes %s--help", command->name, (int)length, name,
                      known.text);
}

static bool parse_option(parser *parser, const char *argument) {
    const option *const *options = parser->command->options;
    size_t length = strcspn(argument, "="), index = 0;
    while (options[index] && (strlen(options[index]->name) != length ||
                              memcmp(options[index]->name, argument, length) != 0)) {
        index++;
    }
    const option *option = options[index];
    if (!option) return refuse_option(parser->command, argument, length);
    if (parser->given[index] && option->value && !option->repeats) {
        return fail_usage("%s is given twice; give it once", option->name);
    }
    parser->given[index] = true;
    parser->previous = option;

    const char *value = argument[length] ? argument + length + 1 : NULL;
    if (!option->value) {
        if (value) return fail_usage("%s takes no value", option->name);
    } else {
        if (!value && *parser->rest && strncmp(*parser->rest, "--", 2) != 0)
            value = *parser->rest++;
        if (!value || !*value) {
            return fail_usage("%s needs a value: %s %s", option->name, option->name, option->value);
        }
    }
    return option->set(parser->settings, option, value);
}

static bool parse_operand(parser *parser, const char *argument) {
    if (parser->command->takes_model && !parser->settings->model) {
        parser->settings->model = argument;
        return true;
    }
    /* As in `--input a=a.npy b=b.npy`. */
    if (parser->previous && parser->previous->repeats && strchr(argument, '=')) {
        return parser->previous->set(parser->settings, parser->previous, argument);
    }
    return fail_usage("unexpected argument \"%s\"; see `weir %s --help`", argument,
                      parser->command->name);
}

bool parse_arguments(const command *command, char **arguments, settings *settings) {
    parser parser = {.command = command, .rest = arguments, .settings = settings};
    bool options_ended = false;
    while (*parser.rest) {
        const char *argument = *parser.rest++;
        if (options_ended || argument[0] != '-') {
            if (!parse_operand(&parser, argument)) return false;
        } else if (strcmp(argument, "--") == 0) {
            options_ended = true;
        } else if (!parse_option(&parser, argument)) {
            return false;
        }
    }
    if (command->takes_model && !command->model_is_optional && !settings->model) {
        return fail_usage("%s needs a model, as in `%s`", command->name, command->example);
    }
    for (size_t i = 0; i < command->required_count; i++) {
        if (parser.given[i]) continue;
        return fail_usage("%s needs %s %s; see `weir %s --help`", command->name,
                          command->options[i]->name, command->options[i]->value, command->name);
    }
    return true;
}

const command *find_command(const char *name) {
    phrase known = {0};
    for (const command *command = commands; command->name; command++) {
        if (name && strcmp(command->name, name) == 0) return command;
        phrase_add(&known, "%s%s", known.length ? ", " : "", command->name);
    }
    phrase cause = {0};
    if (name) phrase_add(&cause, "\"%s\" is not a command", name);
    failure_record(EXIT_USAGE, "%s; use one of %s, or see `weir --help`",
                   name ? cause.text : "no command was given", known.text);
    return NULL;
}
