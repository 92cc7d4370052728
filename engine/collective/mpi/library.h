/* Open MPI's functions and handles. Its header's own macros for handles would link the library. */
#ifndef WEIR_ENGINE_COLLECTIVE_MPI_LIBRARY_H
#define WEIR_ENGINE_COLLECTIVE_MPI_LIBRARY_H

#include <mpi.h>

#include "engine/base/library.h"

#define MPI_FUNCTIONS(X)                                                                           \
    X(MPI_Get_library_version)                                                                     \
    X(MPI_Error_string)                                                                            \
    X(MPI_Initialized)                                                                             \
    X(MPI_Finalized)                                                                               \
    X(MPI_Init_thread)                                                                             \
    X(MPI_Query_thread)                                                                            \
    X(MPI_Finalize)                                                                                \
    X(MPI_Comm_idup)                                                                               \
    X(MPI_Comm_free)                                                                               \
    X(MPI_Comm_get_attr)                                                                           \
    X(MPI_Comm_rank)                                                                               \
    X(MPI_Comm_size)                                                                               \
    X(MPI_Comm_set_errhandler)                                                                     \
    X(MPI_Isend)                                                                                   \
    X(MPI_Irecv)                                                                                   \
    X(MPI_Test)                                                                                    \
    X(MPI_Iallreduce)                                                                              \
    X(MPI_Ibcast)                                                                                  \
    X(MPI_Iallgather)                                                                              \
    X(MPI_Ireduce_scatter_block)

#define MPI_HANDLES(X)                                                                             \
    X(MPI_Comm, comm_world)                                                                        \
    X(MPI_Errhandler, errors_return)                                                               \
    X(MPI_Op, op_sum)                                                                              \
    X(MPI_Op, op_max)                                                                              \
    X(MPI_Op, op_min)                                                                              \
    X(MPI_Datatype, byte)                                                                          \
    X(MPI_Datatype, int32_t)                                                                       \
    X(MPI_Datatype, uint32_t)                                                                      \
    X(MPI_Datatype, int64_t)                                                                       \
    X(MPI_Datatype, uint64_t)                                                                      \
    X(MPI_Datatype, float)                                                                         \
    X(MPI_Datatype, double)
#define MPI_HANDLE_FIELD(type, name) type ompi_mpi_##name;

typedef struct mpi_api {
    MPI_FUNCTIONS(LIBRARY_POINTER)
    MPI_HANDLES(MPI_HANDLE_FIELD)
} mpi_api;

extern mpi_api mpi;
extern library mpi_library;

weir_status mpi_check(int result, const char *call);
#define MPI_CALL(function, ...) mpi_check(mpi.function(__VA_ARGS__), #function)

#endif
