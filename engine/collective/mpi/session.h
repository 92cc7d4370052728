/* MPI starts once in a process, and ends as it exits. Any thread. */
#ifndef WEIR_ENGINE_COLLECTIVE_MPI_SESSION_H
#define WEIR_ENGINE_COLLECTIVE_MPI_SESSION_H

#include "engine/collective/backend.h"
#include "engine/collective/mpi/library.h"

typedef struct mpi_seat {
    MPI_Comm comm; /* Its own, for collectives. */
    /* For messages between two ranks. It is never freed, so one that comes late does no harm. */
    MPI_Comm shared;
    int tag;
} mpi_seat;

/* Starts MPI unless the program has, and makes a communicator of all processes. */
weir_status mpi_session_join(const weir_job *job, const vigil *vigil, mpi_seat *out);

/* After one that was not `healthy`, MPI is not finalized: that would wait for every rank. */
void mpi_session_leave(mpi_seat *seat, bool healthy);

/* Fails once the program has finalized it. */
weir_status mpi_session_check(void);

#endif
