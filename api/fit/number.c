#include "api/fit/number.h"

#include <float.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

number_text number_format(double value, int digits) {
    /* The C library keeps this one, so it takes no memory. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), before = uselocale(plain);
    number_text out;
    for (int tried = digits ? digits : DBL_DIG; tried <= DBL_DECIMAL_DIG; tried++) {
        snprintf(out.text, sizeof out.text, "%.*g", tried, value);
        if (digits || strtod(out.text, NULL) == value) break;
    }
    uselocale(before);
    if (plain) freelocale(plain);
    return out;
}
