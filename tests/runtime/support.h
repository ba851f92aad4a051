/* support.h: what the runtime's tests share. */
#ifndef WEFT_TESTS_RUNTIME_SUPPORT_H
#define WEFT_TESTS_RUNTIME_SUPPORT_H

#include "lib/runtime.h"
#include "tests/check.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static inline bool check_status(weft_rt_status expected, weft_rt_status actual, const char *file,
                                int line, const char *what)
{
    if (!check_count(expected == actual, file, line, what))
        printf("  expected status %d, got %d: %s\n", expected, actual, weft_rt_error());
    return expected == actual;
}

#define OK(call) check_status(WEFT_RT_OK, (call), __FILE__, __LINE__, #call)
#define FAILS(status, call, text)                                                                  \
    (void)(check_status(status, (call), __FILE__, __LINE__, #call) &&                              \
           CHECK_CONTAINS(weft_rt_error(), text))
/* For steps that the rest of a test cannot do without. It counts only a failure. */
#define MUST(call)                                                                                 \
    do {                                                                                           \
        weft_rt_status must_ = (call);                                                             \
        if (must_ != WEFT_RT_OK) {                                                                 \
            check_status(WEFT_RT_OK, must_, __FILE__, __LINE__, #call);                            \
            exit(check_report());                                                                  \
        }                                                                                          \
    } while (0)

/* The pool then reuses a buffer only for its own size. */
static inline bool is_memory_checked(void)
{
#ifdef __SANITIZE_ADDRESS__
    return true;
#else
    return getenv("WEFT_EXACT_BUFFERS") != NULL;
#endif
}

#ifdef __SANITIZE_ADDRESS__
/* PoCL and its compiler keep memory until the process ends. */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:libpocl\nleak:libLLVM\nleak:libclang\nleak:libstdc++\n";
}
#endif

/* The plugins are in BUILD/plugins, and the tests in BUILD/tests/runtime. */
static inline void find_plugins(void)
{
    char path[PATH_MAX + 32];
    if (realpath("/proc/self/exe", path)) {
        memcpy(strrchr(path, '/'), "/../../plugins", sizeof "/../../plugins");
        MUST(weft_plugin_set_directory(path));
    }
}

/* Run TEST on the device that WEFT_DEVICE names, or on the first of each kind. */
static inline void on_each_device(void (*test)(weft_device *))
{
    find_plugins();
    weft_device *device = NULL;
    const char *name = getenv("WEFT_DEVICE");
    if (name && *name) {
        MUST(weft_device_parse(name, &device));
        test(device);
        return;
    }
    static const char *const kinds[] = {"cpu", "cuda", "opencl"};
    for (size_t i = 0; i < 3; i++) {
        if (weft_device_parse(kinds[i], &device) == WEFT_RT_OK)
            test(device);
        else
            check_skip(weft_rt_error());
    }
}

static inline weft_device_kind kind_of(const weft_device *device)
{
    return weft_device_describe(device)->kind;
}

static inline int64_t random_below(uint64_t *state, int64_t bound)
{
    return (int64_t)(check_random(state) % (uint64_t)bound);
}

static inline weft_view new_vector(weft_device *device, weft_dtype type, int64_t count)
{
    weft_view view;
    MUST(weft_view_new(device, NULL, type, 1, &count, &view));
    return view;
}

/* The number in its buffer of VIEW's element INDEX, counted in row-major order. */
static inline int64_t element_number(const weft_view *view, int64_t index)
{
    int64_t at = view->offset;
    for (int axis = view->rank - 1; axis >= 0; axis--) {
        at += index % view->shape[axis] * view->strides[axis];
        index /= view->shape[axis];
    }
    return at;
}

/* Give VIEW, whose shape is set, its axes in a random order, some reversed, with
 * gaps. Returns the number of elements that its buffer needs. */
static inline int64_t random_layout(uint64_t *state, weft_view *view)
{
    int order[WEFT_MAX_RANK] = {0};
    bool shuffled = random_below(state, 2), plain = random_below(state, 2);
    for (int i = 0; i < view->rank; i++) {
        int other = shuffled ? (int)random_below(state, i + 1) : i;
        order[i] = order[other];
        order[other] = i;
    }
    int64_t extent = 1, start = random_below(state, 2) * random_below(state, 5);
    view->offset = start;
    for (int i = view->rank - 1; i >= 0; i--) {
        int axis = order[i];
        int64_t stride = extent * (!plain && random_below(state, 4) == 0 ? 2 : 1);
        extent = stride * view->shape[axis] + (random_below(state, 3) == 0 ? 3 : 0);
        extent = extent > stride ? extent : stride;
        view->strides[axis] = stride;
        if (!plain && view->shape[axis] > 0 && random_below(state, 4) == 0) {
            view->offset += (view->shape[axis] - 1) * stride;
            view->strides[axis] = -stride;
        }
    }
    return start + extent;
}

/* to[t + i] = 3 * from[f + i] + add on u32 values, after DELAY turns of a loop.
 * In `checked`, an input of 13 is a fault at site 2. */
static inline weft_kernel *test_kernel(weft_device *device, const char *entry)
{
#define BODY                                                                                       \
    "{ for (volatile long turn = 0; turn < delay; turn++); to[t + i] = 3 * from[f + i] + add; }"
#define CHECKED_BODY                                                                               \
    "if (from[f + i] != 13) " BODY " else if (CLAIM(&table[slot].site)) {"                         \
    "table[slot].values[0] = i; table[slot].values[1] = count; }"
#define RECORD "typedef struct { int site, unused; long values[3]; } record;\n"
#define PARAMETERS                                                                                 \
    "G unsigned *to, long t, G unsigned *from, long f, long count, unsigned add, long delay"
#define GPU_KERNELS                                                                                \
    RECORD "K void plain(" PARAMETERS ") { long i = I; if (i < count) " BODY "}\n"                 \
           "K void checked(" PARAMETERS ", G record *table, int slot) {"                           \
           "long i = I; if (i < count) {" CHECKED_BODY "}}"
    static const char *const sources[] = {
        RECORD "#define CLAIM(p) __sync_bool_compare_and_swap(p, 0, 2)\n"
               "#define UNPACK unsigned *to = *(unsigned **)a[0], *from = *(unsigned **)a[2], "
               "add = *(unsigned *)a[5]; long t = *(long *)a[1], f = *(long *)a[3], "
               "count = *(long *)a[4], delay = *(long *)a[6];\n"
               "void plain(void *const *a, long i, long end) { UNPACK for (; i < end; i++) " BODY
               "}\nvoid checked(void *const *a, long i, long end) { UNPACK "
               "record *table = *(record **)a[7]; int slot = *(int *)a[8];"
               "for (; i < end; i++) {" CHECKED_BODY "}}",
        "#define K extern \"C\" __global__\n#define G\n#define CLAIM(p) !atomicCAS(p, 0, 2)\n"
        "#define I (blockIdx.x * 256L + threadIdx.x)\n" GPU_KERNELS,
        "#define K __kernel\n#define G __global\n#define CLAIM(p) !atomic_cmpxchg(p, 0, 2)\n"
        "#define I get_global_id(0)\n" GPU_KERNELS};
    weft_kernel *kernel = NULL;
    MUST(weft_kernel_compile(device, sources[kind_of(device)], entry, NULL, &kernel));
    return kernel;
}

/* TO and FROM are contiguous s32 vectors. SITES goes with the `checked` kernel. */
static inline weft_rt_status run_test_kernel(weft_stream *stream, weft_kernel *kernel,
                                             const weft_view *to, const weft_view *from,
                                             uint32_t add, int64_t delay, const char *sites)
{
    int64_t count = to->shape[0];
    weft_argument arguments[] = {{.use = weft_view_use(to, WEFT_WRITE)},
                                 WEFT_ARGUMENT_VALUE(to->offset),
                                 {.use = weft_view_use(from, WEFT_READ)},
                                 WEFT_ARGUMENT_VALUE(from->offset),
                                 WEFT_ARGUMENT_VALUE(count),
                                 WEFT_ARGUMENT_VALUE(add),
                                 WEFT_ARGUMENT_VALUE(delay)};
    weft_launch launch = {.arguments = arguments,
                          .argument_count = 7,
                          .grid = {(uint32_t)(count + 255) / 256, 1, 1},
                          .block = {256, 1, 1},
                          .count = count,
                          .grain = 512,
                          .fault_sites = sites};
    return weft_kernel_launch(stream, kernel, &launch);
}

#endif
