/* The real NVRTC compiles every kernel. */
#include <elf.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "kernels/cuda/compiler.h"
#include "tests/harness/test.h"

enum { OLDEST = 75, HOPPER = 90, NEWEST = 121 };

static bool is_source(const cuda_file *file) {
    return strcmp(strrchr(file->path, '.'), ".cu") == 0;
}

static const Elf64_Shdr *section_at(const cuda_image *image, size_t index) {
    const Elf64_Ehdr *header = image->bytes;
    return (const Elf64_Shdr *)((const char *)image->bytes + header->e_shoff) + index;
}

static const char *contents_of(const cuda_image *image, const Elf64_Shdr *section) {
    return (const char *)image->bytes + section->sh_offset;
}

static const Elf64_Shdr *find_section(const cuda_image *image, const char *name) {
    const Elf64_Ehdr *header = image->bytes;
    CHECK(memcmp(header->e_ident, ELFMAG, SELFMAG) == 0);
    const char *names = contents_of(image, section_at(image, header->e_shstrndx));
    for (size_t i = 0; i < header->e_shnum; i++) {
        if (strcmp(names + section_at(image, i)->sh_name, name) == 0) return section_at(image, i);
    }
    FAIL_TEST("there is no section %s", name);
    return NULL;
}

static const char *symbol_name(const cuda_image *image, uint32_t index) {
    const Elf64_Shdr *table = find_section(image, ".symtab");
    const Elf64_Sym *symbols = (const Elf64_Sym *)contents_of(image, table);
    return contents_of(image, section_at(image, table->sh_link)) + symbols[index].st_name;
}

typedef struct kernel_stack {
    const char *name;
    uint32_t bytes;
} kernel_stack;

/* Lists the local memory that each kernel needs, which is where spills go. It reads the records of
 * .nv.info that `cuobjdump --dump-elf` calls EIATTR_MIN_STACK_SIZE. */
static int list_stacks(const cuda_image *image, kernel_stack *stacks, int capacity) {
    enum { WITH_PAYLOAD = 4, MIN_STACK_SIZE = 0x12 };
    const Elf64_Shdr *info = find_section(image, ".nv.info");
    const char *at = contents_of(image, info), *end = at + info->sh_size;
    int count = 0;
    while (at < end) {
        struct {
            uint8_t format, attribute;
            uint16_t size;
        } record;
        memcpy(&record, at, sizeof record);
        at += sizeof record;
        if (record.format != WITH_PAYLOAD) continue;
        if (record.attribute == MIN_STACK_SIZE) {
            uint32_t payload[2];
            memcpy(payload, at, sizeof payload);
            CHECK(count < capacity);
            stacks[count++] = (kernel_stack){symbol_name(image, payload[0]), payload[1]};
        }
        at += record.size;
    }
    return count;
}

static void check_kernels(const cuda_image *image, int architecture) {
    enum { MOST = 32, ANGLE_REDUCTION_BYTES = 40 };
    kernel_stack stacks[MOST];
    int count = list_stacks(image, stacks, MOST);
    CHECK(count > 0);
    for (int i = 0; i < count; i++) {
        test_note("%s for sm_%d", stacks[i].name, architecture);
        CHECK(strncmp(stacks[i].name, "weir_", 5) == 0);
        if (architecture != HOPPER) continue;
        /* sin, cos and tan keep an array there, for huge angles: 32 bytes, or 40 for a double. */
        if (strstr(stacks[i].name, "rare")) {
            CHECK(stacks[i].bytes <= ANGLE_REDUCTION_BYTES);
        } else {
            CHECK_EQ(stacks[i].bytes, 0);
        }
    }
}

static void compile_all(int architecture) {
    int sources = 0;
    for (size_t i = 0; i < cuda_file_count; i++) {
        if (!is_source(&cuda_files[i])) continue;
        cuda_image image;
        CHECK_OK(cuda_compile(&cuda_files[i], NULL, architecture, &image));
        check_kernels(&image, architecture);
        free(image.bytes);
        sources++;
    }
    CHECK(sources > 0);
}

TEST(nvrtc, compiles_every_kernel_for_hopper_without_spills) {
    compile_all(HOPPER);
}

TEST(nvrtc, compiles_every_kernel_for_the_oldest_gpu) {
    compile_all(OLDEST);
}

TEST(nvrtc, compiles_every_kernel_for_the_newest_gpu) {
    compile_all(NEWEST);
}

TEST(nvrtc, the_spill_check_sees_a_spill) {
    cuda_file source = {"spill.cu", "extern \"C\" __global__ __launch_bounds__(1024, 2)\n"
                                    "void weir_spill(volatile float *data) {\n"
                                    "    float kept[64];\n"
                                    "    for (int i = 0; i < 64; i++) kept[i] = data[i];\n"
                                    "    for (int i = 0; i < 64; i++) data[i] = kept[63 - i];\n"
                                    "}\n"};
    cuda_image image;
    kernel_stack stack = {0};
    CHECK_OK(cuda_compile(&source, NULL, HOPPER, &image));
    CHECK_EQ(list_stacks(&image, &stack, 1), 1);
    CHECK(stack.bytes > 0);
    free(image.bytes);
}

TEST(nvrtc, a_failure_names_its_cause) {
    cuda_file source = {"broken.cu", "__global__ void weir_broken() { absent_function(); }"};
    cuda_image image;
    CHECK_FAILS(cuda_compile(&source, NULL, HOPPER, &image), WEIR_FAILED, "absent_function");
    CHECK_FAILS(cuda_compile(&source, NULL, 61, &image), WEIR_UNSUPPORTED,
                "compute capability 6.1");
}

typedef struct limit_watch {
    atomic_bool stop;
    rlim_t highest;
} limit_watch;

static void *watch_stack_limit(void *user) {
    limit_watch *watch = user;
    do {
        struct rlimit limit = {0};
        getrlimit(RLIMIT_STACK, &limit);
        if (limit.rlim_cur > watch->highest) watch->highest = limit.rlim_cur;
        usleep(100);
    } while (!watch->stop);
    return NULL;
}

TEST(nvrtc, compiling_leaves_the_stack_limit_alone) {
    struct rlimit before;
    CHECK_EQ(getrlimit(RLIMIT_STACK, &before), 0);
    if (before.rlim_cur == before.rlim_max) test_skip("the stack's limit cannot rise");
    limit_watch watch = {0};
    pthread_t watcher;
    CHECK_EQ(pthread_create(&watcher, NULL, watch_stack_limit, &watch), 0);
    cuda_file source = {"sine.cu", "__global__ void weir_sine(float *x) { *x = sinf(*x); }"};
    cuda_image image;
    weir_status status = cuda_compile(&source, NULL, HOPPER, &image);
    watch.stop = true;
    pthread_join(watcher, NULL);
    free(image.bytes);
    CHECK_OK(status);
    CHECK(watch.highest == before.rlim_cur);
}

TEST(nvrtc, the_cache_key_follows_the_source_and_the_target) {
    cuda_file source = {"a.cu", "int a;"}, edited = {"a.cu", "int b;"};
    uint64_t key, again, of_edited, of_other_target;
    CHECK_OK(cuda_compile_key(&source, NULL, HOPPER, &key));
    CHECK_OK(cuda_compile_key(&source, NULL, HOPPER, &again));
    CHECK_OK(cuda_compile_key(&edited, NULL, HOPPER, &of_edited));
    CHECK_OK(cuda_compile_key(&source, NULL, OLDEST, &of_other_target));
    CHECK(key == again);
    CHECK(key != of_edited);
    CHECK(key != of_other_target);
}
