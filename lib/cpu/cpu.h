/* cpu.h: the CPU back end, which is linked in and also serves as the host side
 * of transfers. */
#ifndef WEFT_LIB_CPU_CPU_H
#define WEFT_LIB_CPU_CPU_H

#include "lib/internal.h"

extern const weft_backend weft_cpu_backend;

/* ---- parallel.c ---- */

int weft_cpu_thread_count(void);
/* It has no effect once the threads have been counted. */
void weft_cpu_share_cores(int sharers);
bool weft_cpu_shares_cores(void);
void weft_parallel_after_fork(void);

static inline void weft_cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
}

/* ---- queue.c: streams and events ---- */

weft_rt_status weft_cpu_stream_new(void *device, void **stream);
weft_rt_status weft_cpu_event_record(void *device, void *stream, bool timed, void **event);
weft_rt_status weft_cpu_event_query(void *device, void *event, bool *done);
weft_rt_status weft_cpu_event_elapsed(void *device, void *start, void *end, double *milliseconds);
void weft_cpu_event_free(void *device, void *event, bool timed);

/* Have STREAM call RUN with a copy of PAYLOAD. BRIEF work on an idle stream runs
 * at once instead, as handing it to a thread would take longer. */
weft_rt_status weft_cpu_submit(void *stream, void (*run)(void *payload), void *payload,
                               size_t bytes, bool brief);
bool weft_cpu_queue_is_idle(void *stream);
/* Whether brief work would run at once. */
bool weft_cpu_runs_at_once(void *stream);
/* A count of finished tasks, and a wait of at most a millisecond for it to change. */
uint64_t weft_cpu_progress(void);
void weft_cpu_await_progress(uint64_t seen);
void weft_cpu_after_fork(void);
void weft_cpu_queue_after_fork(void *stream);

/* ---- inject.c ---- */

extern atomic_bool weft_cpu_injecting;
void weft_cpu_inject_from_environment(void);
void weft_cpu_inject_delay(void);
/* STATUS, if it is the turn of this call to fail. */
weft_rt_status weft_cpu_inject_failure(weft_rt_status status);

/* ---- strided.c. These take simplified views. ---- */

/* Fill BYTES, which is not 0, with an element of SIZE bytes. */
void weft_cpu_repeat(char *to, size_t bytes, const void *element, size_t size);
void weft_cpu_copy_now(const weft_view *to, const weft_view *from);
weft_rt_status weft_cpu_copy(void *stream, const weft_view *to, const weft_view *from);
weft_rt_status weft_cpu_fill(void *stream, const weft_view *to, const void *element);

/* ---- compiler.c ---- */

weft_rt_status weft_cpu_compiler_identity(void *device, char *text, size_t capacity);
weft_rt_status weft_cpu_compile(void *device, const char *source, const char *options,
                                void **binary, size_t *bytes);
weft_rt_status weft_cpu_load(void *device, const void *binary, size_t bytes, const char *entry,
                             void **function);

/* ---- blas_threads.c ---- */

void weft_cpu_blas_count_call(bool is_small, int change); /* see weft_services */

/* ---- blas.c, product.c ---- */

/* A, B and C are the memory of the three buffers. */
typedef struct weft_cpu_product {
    weft_gemm_args args;
    char *a, *b, *c;
} weft_cpu_product;

void weft_cpu_multiply(const weft_cpu_product *product);
/* Too small to repay a call of BLAS. In f32, such a product is summed in f64. */
bool weft_cpu_product_is_tiny(const weft_gemm_args *args);
/* weft_cpu_multiply keeps up with BLAS on a real product that has a side of at most this. */
int weft_cpu_thin_side(void);
weft_rt_status weft_cpu_blas_library(void **library);
weft_rt_status weft_cpu_gemm(void *device, void *stream, const weft_gemm_args *args, void *a,
                             void *b, void *c);

#endif
