#include "api/server/http/library.h"

#include <dlfcn.h>
#include <string.h>

#include "api/cli/failure.h"

microhttpd mhd;

static bool find(void *library, const char *name, void *slot) {
    void *function = dlsym(library, name);
    memcpy(slot, &function, sizeof function);
    return function || fail("libmicrohttpd lacks %s; install 0.9.75 or later", name);
}

bool microhttpd_load(void) {
    void *library = dlopen("libmicrohttpd.so.12", RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        return fail("serving needs libmicrohttpd (on Debian, libmicrohttpd12): %s", dlerror());
    }
#define FIND(name) find(library, "MHD_" #name, &mhd.name) &&
    return MICROHTTPD_FUNCTIONS(FIND) true;
}
