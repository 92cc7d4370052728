#include "api/python/native/binding.h"

bool running_task_names(weir_tensor *tensor) {
    return !tensor;
}

PyMethodDef task_functions[] = {{0}};
