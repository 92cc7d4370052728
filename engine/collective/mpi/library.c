#include "engine/collective/mpi/library.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "engine/base/error.h"

mpi_api mpi;

weir_status mpi_check(int result, const char *call) {
    if (result == MPI_SUCCESS) return WEIR_OK;
    char text[MPI_MAX_ERROR_STRING] = "";
    int length;
    mpi.MPI_Error_string(result, text, &length);
    return fail(WEIR_FAILED, "%s failed with %s", call, text);
}

#define FUNCTION(name) LIBRARY_SYMBOL(mpi, name)
#define HANDLE(type, name) LIBRARY_SYMBOL(mpi, ompi_mpi_##name)

/* A program that is linked with MPI has its own copies of the handles, and only those count. */
static void prefer_programs_handles(void) {
    static const library_symbol handles[] = {MPI_HANDLES(HANDLE){0}};
    for (const library_symbol *each = handles; each->name; each++) {
        void *address = dlsym(RTLD_DEFAULT, each->name);
        if (address) memcpy(each->pointer, &address, sizeof address);
    }
}

static weir_status start(library *self) {
    prefer_programs_handles();
    char text[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    int length;
    TRY(MPI_CALL(MPI_Get_library_version, text, &length));
    const char *number = text + strcspn(text, "0123456789");
    snprintf(self->version, sizeof self->version, "%.*s", (int)strcspn(number, ", "), number);
    return WEIR_OK;
}

library mpi_library = {
    .name = "Open MPI",
    .soname = "libmpi.so.40",
    .advice = "Collectives cannot join CPU processes without it. Install Open MPI (Debian's "
              "openmpi-bin), or name its lib folder in WEIR_LIBRARY_PATH",
    .symbols = (const library_symbol[]){MPI_FUNCTIONS(FUNCTION) MPI_HANDLES(HANDLE){0}},
    .start = start,
};
