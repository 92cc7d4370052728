/* A vendor library registers destructors whenever it first needs a static object, and exit() runs
 * the newest first: no handler of Weir's can be sure to run before they pull that object from under
 * a task. But exit() begins with the calling thread's thread-local destructors, so the main thread
 * gets one. It cannot be withdrawn, and so must not point into a library that may be unloaded. It
 * is the C library's own __cxa_finalize, which runs whichever handlers then bear a given tag. */
#include "engine/exit.h"

#include <dlfcn.h>
#include <unistd.h>

#include "engine/base/log.h"
#include "engine/base/thread.h"
#include "engine/lifecycle.h"
#include "engine/runtime.h"
#include "engine/worker.h"

#define PATIENCE_SECONDS 5

/* The C++ ABI's, which glibc defines and no C header declares. */
int __cxa_atexit(void (*handler)(void *), void *argument, void *tag);
void __cxa_finalize(void *tag);
int __cxa_thread_atexit_impl(void (*destructor)(void *), void *argument, void *in_library);

/* Odd addresses, which are no library's own tag even once this one has gone. */
static alignas(4) char tags[4];
#define EARLY_TAG (&tags[1])
#define LATEST_TAG (&tags[3])

static atomic_bool vendors_expected, exiting;
static _Thread_local bool withdrawing;

static void *cancel_and_close(void *unused) {
    runtime_shut_down(WEIR_CLOSE_CANCEL);
    return unused;
}

/* Another thread does the work, so that this one can give up: a task may never end, and a signal's
 * handler may have called exit() from inside Weir. */
static void close_with_patience(void) {
    if (runtime.process != getpid() || runtime.halted || !runtime_is_running()) return;
    if (!thread_hand_over()) return;
    pthread_t closer;
    if (thread_start(&closer, "weir-closer", cancel_and_close, NULL) != WEIR_OK) {
        cancel_and_close(NULL);
        return;
    }
    for (unsigned idle_seconds = 0; idle_seconds < PATIENCE_SECONDS;) {
        unsigned seen = runtime.progress;
        if (thread_join_until(closer, clock_now() + NS_PER_SECOND)) return;
        idle_seconds = runtime.progress == seen ? idle_seconds + 1 : 0;
    }
    runtime.halted = true;
    pthread_detach(closer);
    log_note("exit: a task or a call has not ended, so shutdown stops here");
}

static void on_exit_in_turn(void *unused) {
    (void)unused;
    if (withdrawing) return;
    exiting = true;
    close_with_patience();
}

static void on_exit_early(void *unused) {
    if (withdrawing) return;
    exiting = true;
    if (vendors_expected) on_exit_in_turn(unused);
}

static void withdraw(void *tag) {
    withdrawing = true;
    __cxa_finalize(tag);
    withdrawing = false;
}

weir_status exit_watch(void) {
    static atomic_bool has_handlers, has_destructor;
    if (!has_handlers && (__cxa_atexit(on_exit_early, NULL, EARLY_TAG) != 0 ||
                          __cxa_atexit(on_exit_in_turn, NULL, LATEST_TAG) != 0)) {
        return fail(WEIR_NO_MEMORY, "cannot register an exit handler");
    }
    has_handlers = true;
    if (!has_destructor && gettid() == getpid()) {
        char in_no_library;
        has_destructor = __cxa_thread_atexit_impl(__cxa_finalize, EARLY_TAG, &in_no_library) == 0;
    }
    return WEIR_OK;
}

void exit_expect_vendors(void) {
    vendors_expected = true;
}

void exit_rearm(void) {
    withdraw(LATEST_TAG);
    /* If there is no room, the library's destructor still closes the engines. */
    (void)__cxa_atexit(on_exit_in_turn, NULL, LATEST_TAG);
}

void exit_forbid_unloading(void) {
    Dl_info self;
    if (dladdr(tags, &self)) dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

/* The lowest priority runs last, also among the destructors of a program that Weir is linked into.
 */
__attribute__((destructor(101))) static void unload(void) {
    if (runtime.process != getpid()) return;
    withdraw(EARLY_TAG);
    withdraw(LATEST_TAG);
    if (exiting) {
        close_with_patience();
    } else { /* No thread may be left in code that is about to go, however long that takes. */
        cancel_and_close(NULL);
    }
    /* At exit, other threads run on, and may be using their handles. */
    if (list_is_empty(&runtime.engines) || (exiting && !thread_is_alone())) return;
    LIST_FOR_EACH (link, &runtime.engines) {
        engine_free_with_handles(CONTAINER_OF(link, weir_engine, runtime_link));
    }
}
