#include <weir/system.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/library.h"
#include "engine/base/region.h"
#include "engine/base/util.h"
#include "engine/collective/backend.h"
#include "engine/device/cpu.h"
#include "engine/device/gpu.h"
#include "engine/device/name.h"
#include "kernels/kernel.h"
#if WEIR_WITH_CUDA
#include "engine/device/cuda_driver.h"
#endif

#define MAX_LIBRARIES 16

typedef struct system_report {
    weir_system_info info;
    region memory;
    weir_component libraries[MAX_LIBRARIES];
    bool short_of_memory;
} system_report;

const char *weir_version(void) {
    return WEIR_VERSION;
}

static const char *keep(system_report *report, const char *text) {
    const char *copy = region_string(&report->memory, text, strlen(text));
    report->short_of_memory |= !copy;
    return copy;
}

static void add_library(system_report *report, const char *name, bool found, const char *detail,
                        const char *advice) {
    report->libraries[report->info.library_count++] =
        (weir_component){name, found, keep(report, detail), found ? "" : advice};
}

static void probe_libraries(system_report *report, library *const *libraries) {
    for (; *libraries; libraries++) {
        library *each = *libraries;
        bool found = library_try_load(each) == WEIR_OK;
        char detail[sizeof each->version + sizeof each->path + 4] = "";
        if (found) {
            snprintf(detail, sizeof detail, "%s%s(%s)", each->version, *each->version ? " " : "",
                     each->path);
        }
        add_library(report, each->name, found, found ? detail : weir_last_error(), each->advice);
    }
}

static void probe_collectives(system_report *report) {
    const backend_vendor *vendors[] = {&mpi_vendor, WEIR_WITH_CUDA ? &nccl_vendor : NULL};
    for (size_t i = 0; i < COUNT_OF(vendors) && vendors[i]; i++) {
        library *used = vendors[i]->library;
        if (vendors[i]->join) {
            probe_libraries(report, (library *const[]){used, NULL});
        } else {
            add_library(report, used->name, false, "this build of Weir was made without it",
                        used->advice);
        }
    }
}

static void probe_devices(system_report *report) {
    int gpus = 0;
    if (gpu.count_devices(&gpus) != WEIR_OK) gpus = 0;
    weir_component *devices = REGION_NEW(&report->memory, weir_component, (size_t)gpus + 1);
    report->short_of_memory |= !devices;
    report->info.devices = devices;
    for (int index = -1; devices && index < gpus; index++) {
        char detail[256];
        weir_device id = {index < 0 ? WEIR_CPU : WEIR_CUDA, MAX(index, 0)};
        if (index < 0) cpu_describe(detail, sizeof detail);
        if (index >= 0 && gpu.describe(index, detail, sizeof detail) != WEIR_OK) continue;
        devices[report->info.device_count++] =
            (weir_component){keep(report, device_name(id).text), 1, keep(report, detail), ""};
    }
}

weir_status weir_system_probe(weir_system_info **out) {
    if (!out) return fail_null_argument();
    *out = NULL;
    system_report *report = calloc(1, sizeof *report);
    if (!report) return fail_no_memory();
    report->info.libraries = report->libraries;

    if (!WEIR_WITH_ONEDNN) {
        add_library(report, "oneDNN", false, "this build of Weir was made without it",
                    "Convolutions and matrix products on the CPU are slow without it. Install "
                    "oneDNN 3 with its headers and build Weir again; ci/build does both");
    }
    probe_libraries(report, cpu_libraries);
#if WEIR_WITH_CUDA
    probe_libraries(report, (library *const[]){&cuda_driver_library, NULL});
    probe_libraries(report, cuda_libraries);
#else
    add_library(report, "CUDA driver", false, "this is a CPU-only build of Weir",
                "To use GPUs, install the CUDA 13 toolkit and cuDNN 9, and build Weir again");
#endif
    probe_collectives(report);
    probe_devices(report);

    if (report->short_of_memory) {
        weir_system_info_free(&report->info);
        return fail_no_memory();
    }
    *out = &report->info;
    return WEIR_OK;
}

void weir_system_info_free(weir_system_info *info) {
    if (!info) return;
    system_report *report = (system_report *)info;
    region_free(&report->memory);
    free(report);
}
