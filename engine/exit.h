/* Shutting down when the process exits or the library is unloaded. Any thread. */
#ifndef WEIR_ENGINE_EXIT_H
#define WEIR_ENGINE_EXIT_H

#include <weir/status.h>

/* Before each engine starts. It may take the loader's lock, so hold no other. */
weir_status exit_watch(void);

/* Says that tasks may be inside a vendor library from now on. When `main` returns, engines then
 * close before any exit handler or static destructor runs. It takes no lock. */
void exit_expect_vendors(void);

/* Exit handlers run newest first. Call this after starting a vendor library, so that engines close
 * before its destructors even if another thread than the main one exits. */
void exit_rearm(void);

/* Keeps this library mapped from now on, for a thread or a handler that must outlast it. */
void exit_forbid_unloading(void);

#endif
