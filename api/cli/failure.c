#include "api/cli/failure.h"

#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>

#include "api/cli/text.h"

static atomic_int recorded_status;
static int ending_signal;
static char message[8192];

void failure_record(int exit_status, const char *format, ...) {
    int none = 0;
    if (!atomic_compare_exchange_strong(&recorded_status, &none, exit_status)) return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
}

bool failure_recorded(void) {
    return atomic_load(&recorded_status) != 0;
}

const char *failure_cause(void) {
    return message;
}

void failure_end_with_signal(int number) {
    ending_signal = number;
}

int failure_report(void) {
    if (failure_recorded()) print_line(stderr, "weir: %s", message);
    if (ending_signal) {
        signal(ending_signal, SIG_DFL);
        raise(ending_signal);
    }
    return atomic_load(&recorded_status);
}
