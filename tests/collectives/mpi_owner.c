/* A program that is linked with MPI, and starts and ends it by itself. */
#include <mpi.h>
#include <stdio.h>

#include "tests/engine/collective/cases.h"

static weir_status use_weir(void) {
    weir_engine *engine;
    weir_communicator *communicator;
    weir_communicator_options options = {sizeof options, .joins_job = 1};
    weir_status status = weir_engine_create(NULL, &engine);
    if (status != WEIR_OK) return status;
    status = weir_communicator_create(engine, &options, &communicator);
    if (status == WEIR_OK) status = check_collective_cases(engine, communicator, 0, 12, 100);
    if (status != WEIR_OK) fprintf(stderr, "%s\n", weir_last_error());
    weir_communicator_release(communicator);
    weir_shutdown();
    weir_engine_destroy(engine);
    return status;
}

int main(int count, char **words) {
    int level, ranks = 1;
    MPI_Init_thread(&count, &words, MPI_THREAD_MULTIPLE, &level);
    if (use_weir() != WEIR_OK) return 1;
    MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("%d ranks\n", ranks);
    return MPI_Finalize();
}
