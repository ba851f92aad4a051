/* kernel_test.c: compiling, the disk cache, and what a compiler may not disturb.
 *
 * The cache is tested across processes: this program runs itself with a number
 * to compile into a kernel, under a compiler that logs each time it is started. */
#include "tests/runtime/support.h"

#include <dlfcn.h>
#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

static char folder[PATH_MAX];

static const char *in_folder(const char *name)
{
    static char path[2 * PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

static int compile_and_run(int number)
{
    char source[256];
    (void)snprintf(source, sizeof source,
                   "void f(void *const *a, long b, long e) { **(int **)a[0] = %d; }", number);
    weft_kernel *kernel = NULL;
    MUST(weft_kernel_compile(weft_device_cpu(), source, "f", NULL, &kernel));
    weft_view out = new_vector(weft_device_cpu(), WEFT_S32, 1);
    weft_argument argument = weft_argument_view(&out, WEFT_WRITE);
    MUST(weft_kernel_launch(NULL, kernel, &(weft_launch){&argument, 1, .count = 1}));
    int32_t result = 0;
    MUST(weft_buffer_read(out.buffer, 0, &result, sizeof result));
    weft_buffer_release(out.buffer);
    return result;
}

/* ---- The disk cache ---- */

static off_t size_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : 0;
}

/* Run PROCESSES copies at once, and give how many compilations they made. */
static off_t compilations(char *number, int processes)
{
    off_t before = size_of(in_folder("cc.log"));
    pid_t children[4];
    for (int i = 0; i < processes; i++)
        posix_spawn(&children[i], "/proc/self/exe", NULL, NULL, (char *[]){"child", number, NULL},
                    environ);
    for (int i = 0; i < processes; i++) {
        int outcome = -1;
        waitpid(children[i], &outcome, 0);
        CHECK_EQUAL(0, outcome);
    }
    return size_of(in_folder("cc.log")) - before;
}

/* Give the number of entries, and the path of the first. */
static size_t list_cache(char *first)
{
    glob_t found = {0};
    glob(in_folder("cache/weft/kernel-*"), 0, NULL, &found);
    size_t count = found.gl_pathc;
    (void)snprintf(first, PATH_MAX, "%s", count ? found.gl_pathv[0] : "");
    globfree(&found);
    return count;
}

static void write_compiler(const char *comment)
{
    FILE *script = fopen(in_folder("cc"), "w");
    (void)fprintf(script, "#!/bin/sh\n# %s\necho >>\"$0.log\"\nexec cc \"$@\"\n", comment);
    (void)fclose(script);
    chmod(in_folder("cc"), 0700);
    setenv("WEFT_CC", in_folder("cc"), 1);
}

static void flip_byte(const char *path, long from_end)
{
    FILE *file = fopen(path, "r+");
    (void)fseek(file, -from_end, SEEK_END);
    int byte = fgetc(file);
    (void)fseek(file, -from_end, SEEK_END);
    (void)fputc(byte ^ 1, file);
    (void)fclose(file);
}

static void check_cache(void)
{
    char entry[PATH_MAX], limit[32];
    write_compiler("one version");
    CHECK(compilations("1", 3) >= 1);
    CHECK_EQUAL(1, list_cache(entry));
    CHECK_EQUAL(0, compilations("1", 1));
    flip_byte(entry, 3000);
    CHECK_EQUAL(1, compilations("1", 1));
    CHECK(truncate(entry, 20) == 0);
    CHECK_EQUAL(1, compilations("1", 1));
    CHECK_EQUAL(0, compilations("1", 1));
    write_compiler("a later version");
    CHECK_EQUAL(1, compilations("1", 1));

    (void)snprintf(limit, sizeof limit, "%lld", (long long)size_of(entry) * 5 / 2);
    setenv("WEFT_CACHE_LIMIT", limit, 1);
    CHECK_EQUAL(1, compilations("2", 1));
    CHECK_EQUAL(1, list_cache(entry));
    CHECK_EQUAL(0, compilations("2", 1));
    unsetenv("WEFT_CACHE_LIMIT");

    chmod(in_folder("cache/weft"), 0777); /* others could plant code there */
    CHECK_EQUAL(1, compilations("2", 1));
    chmod(in_folder("cache/weft"), 0700);
    setenv("XDG_CACHE_HOME", in_folder("cc/under-a-file"), 1);
    CHECK_EQUAL(1, compilations("3", 1));
    setenv("XDG_CACHE_HOME", in_folder("cache"), 1);

    weft_kernel *kernel = NULL;
    setenv("WEFT_CC", "no-such-compiler", 1);
    FAILS(WEFT_RT_UNAVAILABLE, weft_kernel_compile(weft_device_cpu(), "", "f", NULL, &kernel),
          "no-such-compiler");
    unsetenv("WEFT_CC");
}

/* ---- Kernels ---- */

static void prebuilt(void *const *arguments, int64_t begin, int64_t end)
{
    for (int64_t i = begin; i < end; i++)
        (*(int32_t **)arguments[0])[i] += begin % 7 == 0;
}

static void check_prebuilt(void)
{
    static const weft_prebuilt_kernel table[] = {{"a", prebuilt}, {"b", prebuilt}};
    OK(weft_kernel_register(table, 2));
    CHECK(weft_kernel_find("c") == NULL);
    weft_view out = new_vector(weft_device_cpu(), WEFT_S32, 1000);
    MUST(weft_fill_bytes(NULL, out.buffer, 0, 4000, 0));
    weft_argument argument = weft_argument_view(&out, WEFT_UPDATE);
    OK(weft_kernel_launch(NULL, weft_kernel_find("b"),
                          &(weft_launch){&argument, 1, .count = 1000, .grain = 7}));
    MUST(weft_view_wait(&out, WEFT_READ));
    int visited_once = 0;
    for (int i = 0; i < 1000; i++)
        visited_once += ((int32_t *)weft_buffer_data(out.buffer))[i] == 1;
    CHECK_EQUAL(1000, visited_once);
    weft_buffer_release(out.buffer);
}

static void check_cuda_kernel(weft_device *device)
{
    weft_kernel *kernel = NULL;
    MUST(weft_kernel_compile(device,
                             "__global__ void fma_test(float *out, float a, double b) {"
                             "extern __shared__ float s[]; s[20000] = a * a - (float)b;"
                             "if (b < 0) out[1L << 40] = 1; *out = s[20000]; }",
                             "fma_test", NULL, &kernel));
    size_t sizes[WEFT_MAX_ARGUMENTS];
    int count = 0;
    weft_kernel_parameters(kernel, sizes, &count);
    CHECK(count == 3 && sizes[1] == 4 && sizes[2] == 8);
    weft_view out = {.type = WEFT_F32};
    MUST(weft_buffer_new_pinned(device, 4, &out.buffer));
    float a = 1 + 0x1p-12F, result = 1;
    double b = 1 + 0x1p-11;
    weft_argument arguments[] = {weft_argument_view(&out, WEFT_WRITE), WEFT_ARGUMENT_VALUE(a),
                                 WEFT_ARGUMENT_VALUE(b)};
    weft_launch launch = {arguments, 3, {1, 1, 1}, {2048, 1, 1}, .shared_bytes = 90000};
    FAILS(WEFT_RT_BAD_ARGUMENT, weft_kernel_launch(NULL, kernel, &launch), "2048");
    launch.block[0] = 1;
    OK(weft_kernel_launch(NULL, kernel, &launch));
    OK(weft_buffer_read(out.buffer, 0, &result, 4));
    CHECK(result == 0); /* a fused multiply-add would leave 2^-24 */

    int (*current_context)(void **) = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuCtxGetCurrent");
    void *context = &context;
    CHECK(current_context(&context) == 0 && context == NULL);

    /* A wild store ends the device, and only the device. A memory checker would report it. */
    if (getenv("WEFT_EXACT_BUFFERS")) {
        weft_buffer_release(out.buffer);
        return;
    }
    b = -1;
    OK(weft_kernel_launch(NULL, kernel, &launch));
    FAILS(WEFT_RT_DEVICE_ERROR, weft_buffer_read(out.buffer, 0, &result, 4), "ILLEGAL_ADDRESS");
    FAILS(WEFT_RT_DEVICE_ERROR, weft_buffer_read(out.buffer, 0, &result, 4), "ILLEGAL_ADDRESS");
    FAILS(WEFT_RT_DEVICE_ERROR, weft_kernel_launch(NULL, kernel, &launch), "ILLEGAL_ADDRESS");
    weft_buffer_release(out.buffer);
    weft_memory_trim(weft_device_cpu());
    CHECK_EQUAL(8, compile_and_run(8));
    OK(weft_rt_synchronize());
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
}

static void test_device(weft_device *device)
{
    struct sigaction before = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK},
                     after;
    sigaction(SIGXFSZ, &before, NULL);
    sigaction(SIGXFSZ, NULL, &before);
    struct rlimit stack_before, stack_after;
    getrlimit(RLIMIT_STACK, &stack_before);

    weft_kernel *kernel = test_kernel(device, "plain");
    CHECK(kernel == test_kernel(device, "plain") && kernel != test_kernel(device, "checked"));
    FAILS(WEFT_RT_COMPILE_ERROR,
          weft_kernel_compile(device, "int x = misspelt;", "f", NULL, &kernel), "misspelt");
    FAILS(WEFT_RT_COMPILE_ERROR,
          weft_kernel_compile(device, "typedef int t;", "puts", NULL, &kernel), "puts");
    OK(weft_kernel_launch(NULL, kernel, &(weft_launch){0})); /* an empty grid */

    sigaction(SIGXFSZ, NULL, &after);
    getrlimit(RLIMIT_STACK, &stack_after);
    CHECK(after.sa_sigaction == on_signal && after.sa_flags == before.sa_flags);
    CHECK(stack_after.rlim_cur == stack_before.rlim_cur);
    if (kind_of(device) == WEFT_DEVICE_CUDA)
        check_cuda_kernel(device);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        int number = (int)strtol(argv[1], NULL, 10);
        return compile_and_run(number) != number;
    }
    const char *temporary = getenv("TMPDIR");
    (void)snprintf(folder, sizeof folder, "%s/kernel test XXXXXX", temporary ? temporary : "/tmp");
    if (!CHECK(mkdtemp(folder) != NULL))
        return check_report();
    setenv("XDG_CACHE_HOME", in_folder("cache"), 1);
    check_cache();
    /* Each is loaded through the same descriptor number. */
    CHECK(compile_and_run(5) == 5 && compile_and_run(6) == 6);
    check_prebuilt();
    on_each_device(test_device);
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return check_report();
}
