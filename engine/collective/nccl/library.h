/* NCCL's functions. */
#ifndef WEIR_ENGINE_COLLECTIVE_NCCL_LIBRARY_H
#define WEIR_ENGINE_COLLECTIVE_NCCL_LIBRARY_H

#include <nccl.h>

#include "engine/base/library.h"

#define NCCL_FUNCTIONS(X)                                                                          \
    X(ncclGetVersion)                                                                              \
    X(ncclGetErrorString)                                                                          \
    X(ncclGetLastError)                                                                            \
    X(ncclGetUniqueId)                                                                             \
    X(ncclCommInitRankConfig)                                                                      \
    X(ncclCommGetAsyncError)                                                                       \
    X(ncclCommFinalize)                                                                            \
    X(ncclCommDestroy)                                                                             \
    X(ncclCommAbort)                                                                               \
    X(ncclGroupStart)                                                                              \
    X(ncclGroupEnd)                                                                                \
    X(ncclAllReduce)                                                                               \
    X(ncclBroadcast)                                                                               \
    X(ncclAllGather)                                                                               \
    X(ncclReduceScatter)

typedef struct nccl_api {
    NCCL_FUNCTIONS(LIBRARY_POINTER)
} nccl_api;

extern nccl_api nccl;
extern library nccl_library;

/* ncclInProgress counts as success. */
weir_status nccl_check(ncclResult_t result, const char *call);
#define NCCL_CALL(function, ...) nccl_check(nccl.function(__VA_ARGS__), #function)

/* Ends a group whose calls gave `status`, and returns the first failure. */
weir_status nccl_end_group(weir_status status);

#endif
