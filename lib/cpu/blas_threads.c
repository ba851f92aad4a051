/* blas_threads.c: keeping OpenBLAS on one thread for work that is too small to share.
 *
 * OpenBLAS shares out even the products with a vector inside a small factorization, which then
 * takes up to three times as long. Its thread count belongs to the whole process, so it is lowered
 * only while small work runs and no large work does. */
#include "lib/cpu/cpu.h"

#include <dlfcn.h>

static struct {
    pthread_mutex_t lock;
    int (*get_count)(void);
    void (*set_count)(int count);
    int large_calls, small_calls;
    int usual_count; /* 0 unless the count is lowered */
} threads = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void after_fork(void)
{
    pthread_mutex_init(&threads.lock, NULL);
    threads.large_calls = threads.small_calls = 0;
}

static void find_controls(void)
{
    /* A build on OpenMP reallocates its buffers whenever the count changes. */
    enum { POSIX_THREADS = 1 };
    void *library = NULL;
    if (weft_cpu_blas_library(&library) != WEFT_RT_OK)
        return;
    int (*kind)(void) = dlsym(library, "openblas_get_parallel");
    threads.get_count = dlsym(library, "openblas_get_num_threads");
    if (kind && kind() == POSIX_THREADS && threads.get_count &&
        pthread_atfork(NULL, NULL, after_fork) == 0)
        threads.set_count = dlsym(library, "openblas_set_num_threads");
}

void weft_cpu_blas_count_call(bool is_small, int change)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_controls);
    if (!threads.set_count)
        return;
    pthread_mutex_lock(&threads.lock);
    *(is_small ? &threads.small_calls : &threads.large_calls) += change;
    bool lower = threads.small_calls > 0 && threads.large_calls == 0;
    if (lower != (threads.usual_count > 0)) {
        int count = lower ? 1 : threads.usual_count;
        threads.usual_count = lower ? threads.get_count() : 0;
        threads.set_count(count);
    }
    pthread_mutex_unlock(&threads.lock);
}
