#include "api/fit/note.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/util.h"

#define VERSION_NAME "job format"
#define VERSION "1"

/* Each is kept as its 64 bits, since a resume must go on from exactly the same sums. */
static const struct position_field {
    const char *name;
    size_t offset;
} fields[] = {
    {"earlier steps", offsetof(fit_position, earlier_steps)},
    {"steps", offsetof(fit_position, steps)},
    {"epoch's loss", offsetof(fit_position, epoch.loss)},
    {"epoch's labels", offsetof(fit_position, epoch.labels)},
    {"epoch's correct", offsetof(fit_position, epoch.correct)},
    {"validation's loss", offsetof(fit_position, validation.loss)},
    {"validation's labels", offsetof(fit_position, validation.labels)},
    {"validation's correct", offsetof(fit_position, validation.correct)},
    {"seconds", offsetof(fit_position, seconds)},
};

static void add_line(fit_note *note, const char *name, const char *value) {
    size_t end = strlen(note->text);
    snprintf(note->text + end, sizeof note->text - end, "%s=%s\n", name, value);
}

void fit_note_write(const fit_settings *settings, const fit_position *position, fit_note *out) {
    *out->text = '\0';
    add_line(out, VERSION_NAME, VERSION);
    for (int i = 0; i < settings->count; i++) {
        if (settings->rules[i] == SETTING_FREE) continue;
        add_line(out, settings->names[i], settings->values[i].text);
    }
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        uint64_t bits;
        memcpy(&bits, (const char *)position + fields[i].offset, sizeof bits);
        number_text value;
        snprintf(value.text, sizeof value, "0x%" PRIx64, bits);
        add_line(out, fields[i].name, value.text);
    }
}

static weir_status find(const char *note, const char *name, number_text *out) {
    size_t length = strlen(name);
    for (const char *line = note, *end; (end = strchr(line, '\n')); line = end + 1) {
        if (strncmp(line, name, length) != 0 || line[length] != '=') continue;
        const char *value = line + length + 1;
        snprintf(out->text, sizeof *out, "%.*s", (int)(end - value), value);
        return WEIR_OK;
    }
    return fail(WEIR_CORRUPT, "it is not a whole job's checkpoint: its note lacks \"%s\"", name);
}

static weir_status compare(const char *note, const fit_settings *settings, bool allows_changes) {
    char changes[ERROR_MESSAGE_CAPACITY / 2] = "";
    bool any_is_fixed = false;
    for (int i = 0; i < settings->count; i++) {
        setting_rule rule = settings->rules[i];
        if (rule == SETTING_FREE || (rule == SETTING_GUARDED && allows_changes)) continue;
        number_text before;
        TRY(find(note, settings->names[i], &before));
        if (strcmp(before.text, settings->values[i].text) == 0) continue;
        size_t end = strlen(changes);
        snprintf(changes + end, sizeof changes - end, "the %s was %s and is now %s; ",
                 settings->names[i], before.text, settings->values[i].text);
        any_is_fixed |= rule == SETTING_FIXED;
    }
    if (!*changes) return WEIR_OK;
    return fail(WEIR_INVALID_ARGUMENT, "%sgive what its job had, or %s", changes,
                any_is_fixed ? "begin a new one" : "allow changes");
}

weir_status fit_note_read(const char *note, const fit_settings *settings, bool allows_changes,
                          fit_position *out) {
    number_text value;
    TRY(find(note, VERSION_NAME, &value));
    if (strcmp(value.text, VERSION) != 0) {
        return fail(WEIR_UNSUPPORTED, "its job has the format %s, and this Weir reads " VERSION,
                    value.text);
    }
    TRY(compare(note, settings, allows_changes));
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        TRY(find(note, fields[i].name, &value));
        uint64_t bits = strtoull(value.text, NULL, 0);
        memcpy((char *)out + fields[i].offset, &bits, sizeof bits);
    }
    return WEIR_OK;
}
