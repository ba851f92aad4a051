/* blas_threads_test.c: OpenBLAS is kept to one thread only while all of its work is small. */
#include "lib/cpu/cpu.h"
#include "tests/check.h"

#include <dlfcn.h>

int main(void)
{
    void *library = NULL;
    int (*kind)(void) = weft_cpu_blas_library(&library) == WEFT_RT_OK
                            ? dlsym(library, "openblas_get_parallel")
                            : NULL;
    if (!kind || kind() != 1) {
        check_skip("there is no OpenBLAS on POSIX threads");
        return check_report();
    }
    int (*count)(void) = dlsym(library, "openblas_get_num_threads");
    void (*set_count)(int) = dlsym(library, "openblas_set_num_threads");
    static const struct {
        bool is_small;
        int change, expected;
    } steps[] = {{true, 1, 1},  {true, 1, 1},  {true, -1, 1}, {false, 1, 2}, {false, -1, 1},
                 {true, -1, 2}, {false, 1, 2}, {true, 1, 2},  {true, -1, 2}, {false, -1, 2}};
    set_count(2);
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        weft_cpu_blas_count_call(steps[i].is_small, steps[i].change);
        CHECK_EQUAL(steps[i].expected, count());
    }
    return check_report();
}
