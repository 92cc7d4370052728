/* TSan cannot see how oneDNN's OpenMP regions synchronise, so its runs use teams of one. */
#ifndef WEIR_TESTS_KERNELS_CPU_TSAN_H
#define WEIR_TESTS_KERNELS_CPU_TSAN_H

#if defined(__SANITIZE_THREAD__)
#define UNDER_TSAN 1
#elif defined(__has_feature)
#define UNDER_TSAN __has_feature(thread_sanitizer)
#else
#define UNDER_TSAN 0
#endif

#endif
