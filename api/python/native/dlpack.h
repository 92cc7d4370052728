/* DLPack 1.0's additions, which Debian 12's header is too old to have. */
#ifndef WEIR_API_PYTHON_DLPACK_H
#define WEIR_API_PYTHON_DLPACK_H

#include <dlpack/dlpack.h>

#define DLPACK_BOOL_CODE 6

#ifndef DLPACK_MAJOR_VERSION
#define DLPACK_FLAG_BITMASK_READ_ONLY 1
struct DLManagedTensorVersioned {
    struct {
        uint32_t major, minor;
    } version;
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    DLTensor dl_tensor;
};
#endif

typedef struct DLManagedTensorVersioned versioned_tensor;

#define LEGACY_CAPSULE "dltensor"
#define VERSIONED_CAPSULE "dltensor_versioned"

#endif
