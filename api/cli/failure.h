/* A function of this program returns false once it has recorded why. Only the first failure is
 * kept, and main prints it after the cleanup, so the user gets exactly one message. Any thread. */
#ifndef WEIR_API_CLI_FAILURE_H
#define WEIR_API_CLI_FAILURE_H

#include <stdbool.h>

#include <weir/status.h>

enum { EXIT_USAGE = 2 };

void failure_record(int exit_status, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Macros, so that compilers and analysers see the result. */
#define fail(...) (failure_record(1, __VA_ARGS__), false)
#define fail_usage(...) (failure_record(EXIT_USAGE, __VA_ARGS__), false)
#define fail_no_memory() fail("out of host memory")

/* Whether a call to Weir succeeded; if not, its message is recorded. */
static inline bool check(weir_status status) {
    return status == WEIR_OK || fail("%s", weir_last_error());
}

bool failure_recorded(void);
const char *failure_cause(void);

/* Makes failure_report end the process with that signal, which tells a shell to stop too. 0: none.
 */
void failure_end_with_signal(int number);

/* Prints the failure, if there was one, and returns the exit status. No other thread may be left.
 */
int failure_report(void);

#endif
