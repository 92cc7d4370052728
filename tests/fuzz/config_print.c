/* Prints a line for each file that is named: its configuration as JSON, or "error: " and the cause.
 * A name that ends in .json is read as JSON. */
#include <stdio.h>
#include <string.h>

#include "api/server/config/config.h"

int main(int count, char **paths) {
    static char text[CONFIG_MAX_SIZE + 1];
    for (int i = 1; i < count; i++) {
        FILE *file = fopen(paths[i], "rbe");
        if (!file) return 2;
        size_t size = fread(text, 1, sizeof text, file);
        fclose(file);
        char error[512];
        const char *suffix = strrchr(paths[i], '.');
        json_t *config = suffix && strcmp(suffix, ".json") == 0
                             ? config_from_json(text, size, error, sizeof error)
                             : config_from_text(text, size, error, sizeof error);
        if (config) {
            json_dumpf(config, stdout, JSON_SORT_KEYS);
        } else {
            printf("error: %s", error);
        }
        putchar('\n');
        json_decref(config);
    }
    return 0;
}
