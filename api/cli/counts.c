#include "api/cli/counts.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

bool take_number(const char **text, int64_t *out) {
    if (!isdigit((unsigned char)**text)) return false;
    char *end;
    errno = 0;
    *out = strtoll(*text, &end, 10);
    *text = end;
    return errno == 0;
}

bool is_byte_count(const char *text, int64_t *out) {
    static const char units[] = "KMGT";
    if (!take_number(&text, out)) return false;
    const char *unit = *text ? strchr(units, toupper((unsigned char)*text)) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    bool ended = !*text || (unit && (!text[1] || strcasecmp(text + 1, "iB") == 0));
    if (!ended || *out <= 0 || *out > (int64_t)1 << (48 - shift)) return false;
    *out <<= shift;
    return true;
}
