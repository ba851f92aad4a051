/* blas.c: matrix products on the CPU, through OpenBLAS.
 *
 * The library is loaded by the first product that is worth it. Thin products,
 * integers and machines without it use product.c. */
#include "lib/cpu/cpu.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>

/* Multiply-adds. */
#define GRAIN_PRODUCT (1 << 18)
#define BRIEF_PRODUCT (1 << 26)

/* The values of the CBLAS standard. */
enum { ROW_MAJOR = 101, AS_IS = 111, TRANSPOSED = 112, UPPER = 121 };

#define GEMM_TYPE(scalar)                                                                          \
    void(int, int, int, int, int, int, scalar, const void *, int, const void *, int, scalar,       \
         void *, int)
#define GEMV_TYPE(scalar)                                                                          \
    void(int, int, int, int, scalar, const void *, int, const void *, int, scalar, void *, int)
#define SYRK_TYPE(scalar)                                                                          \
    void(int, int, int, int, int, scalar, const void *, int, scalar, void *, int)

static struct {
    void *library;
    __typeof__(GEMM_TYPE(float)) *sgemm;
    __typeof__(GEMM_TYPE(double)) *dgemm;
    __typeof__(GEMM_TYPE(const void *)) *cgemm, *zgemm;
    __typeof__(GEMV_TYPE(float)) *sgemv;
    __typeof__(GEMV_TYPE(double)) *dgemv;
    double (*ddot)(int, const void *, int, const void *, int);
    __typeof__(SYRK_TYPE(float)) *ssyrk;
    __typeof__(SYRK_TYPE(double)) *dsyrk;
} blas;

static void load_blas(void)
{
    static const char *const names[] = {"libopenblas.so.0", "libopenblas.so", "libblas.so.3", NULL};
    void *library = NULL;
    if (weft_library_open(names, &library) != WEFT_RT_OK)
        return;
    /* OpenBLAS does not know of the other processes that share the cores. */
    void (*set_threads)(int) = dlsym(library, "openblas_set_num_threads");
    if (set_threads && weft_cpu_shares_cores() && !getenv("OPENBLAS_NUM_THREADS"))
        set_threads(weft_cpu_thread_count());
    blas.sgemm = dlsym(library, "cblas_sgemm");
    blas.dgemm = dlsym(library, "cblas_dgemm");
    blas.cgemm = dlsym(library, "cblas_cgemm");
    blas.zgemm = dlsym(library, "cblas_zgemm");
    blas.sgemv = dlsym(library, "cblas_sgemv");
    blas.dgemv = dlsym(library, "cblas_dgemv");
    blas.ddot = dlsym(library, "cblas_ddot");
    blas.ssyrk = dlsym(library, "cblas_ssyrk");
    blas.dsyrk = dlsym(library, "cblas_dsyrk");
    if (blas.ssyrk && blas.dsyrk && blas.sgemm && blas.dgemm && blas.cgemm && blas.zgemm &&
        blas.sgemv && blas.dgemv && blas.ddot)
        blas.library = library;
}

static bool has_blas(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_blas);
    return blas.library != NULL;
}

weft_rt_status weft_cpu_blas_library(void **library)
{
    if (!has_blas())
        return weft_rt_fail(WEFT_RT_UNAVAILABLE,
                            "cannot load OpenBLAS (libopenblas.so.0); install libopenblas0");
    *library = blas.library;
    return WEFT_RT_OK;
}

static char *matrix_at(char *memory, const weft_matrix *matrix, int64_t index, weft_dtype type)
{
    return memory +
           (matrix->offset + index * matrix->batch_stride) * (int64_t)weft_dtype_size(type);
}

/* y = MATRIX x, where MATRIX is ROWS by k once FLIPPED is undone. */
static void call_gemv(const weft_gemm_args *args, const void *matrix, int rows, int leading,
                      bool flipped, const void *x, int x_step, void *y, int y_step)
{
    int order = flipped ? TRANSPOSED : AS_IS;
    int m = flipped ? (int)args->k : rows, n = flipped ? rows : (int)args->k;
    /* Some versions scale y by a beta of 0, which keeps a NaN that was there. */
    for (int64_t i = 0; args->beta == 0 && i < rows; i++) {
        if (args->type == WEFT_F32)
            ((float *)y)[i * y_step] = 0;
        else
            ((double *)y)[i * y_step] = 0;
    }
    if (args->type == WEFT_F32)
        blas.sgemv(ROW_MAJOR, order, m, n, (float)args->alpha, matrix, leading, x, x_step,
                   (float)args->beta, y, y_step);
    else
        blas.dgemv(ROW_MAJOR, order, m, n, args->alpha, matrix, leading, x, x_step, args->beta, y,
                   y_step);
}

typedef struct square {
    char *memory;
    int64_t leading, size;
} square;

/* Copy the upper triangle into the lower one, in bands that stay cached. */
static void mirror_rows(void *context, int64_t begin, int64_t end)
{
    const square *c = context;
    for (int64_t first = 0; first < end; first += 16) {
        for (int64_t row = weft_max64(begin, first); row < end; row++) {
            for (int64_t column = first; column < weft_min64(first + 16, row); column++) {
                int64_t to = row * c->leading + column, from = column * c->leading + row;
                if (c->size == sizeof(float))
                    ((float *)c->memory)[to] = ((float *)c->memory)[from];
                else
                    ((double *)c->memory)[to] = ((double *)c->memory)[from];
            }
        }
    }
}

/* A matrix by its own transpose is symmetric, so half of the work is enough. */
static bool is_symmetric(const weft_gemm_args *args, const void *a, const void *b)
{
    return a == b && args->m == args->n && args->a.transposed != args->b.transposed &&
           args->a.leading == args->b.leading && args->beta == 0 && args->m >= 64 && args->k >= 64;
}

static void call_syrk(const weft_gemm_args *args, const void *a, void *c)
{
    int n = (int)args->n, k = (int)args->k, lda = (int)args->a.leading, ldc = (int)args->c.leading;
    int order = args->a.transposed ? TRANSPOSED : AS_IS;
    if (args->type == WEFT_F32)
        blas.ssyrk(ROW_MAJOR, UPPER, order, n, k, (float)args->alpha, a, lda, 0, c, ldc);
    else
        blas.dsyrk(ROW_MAJOR, UPPER, order, n, k, args->alpha, a, lda, 0, c, ldc);
    weft_parallel_for(n, 256, mirror_rows, &(square){c, ldc, (int64_t)weft_dtype_size(args->type)});
}

static void call_blas(const weft_gemm_args *args, const void *a, const void *b, void *c)
{
    int m = (int)args->m, n = (int)args->n, k = (int)args->k;
    int lda = (int)args->a.leading, ldb = (int)args->b.leading, ldc = (int)args->c.leading;
    int order_a = args->a.transposed ? TRANSPOSED : AS_IS;
    int order_b = args->b.transposed ? TRANSPOSED : AS_IS;
    bool real = args->type == WEFT_F32 || args->type == WEFT_F64;
    /* OpenBLAS has threads for a dot product in f64, but not for one row of gemv. */
    if (args->type == WEFT_F64 && m == 1 && n == 1 && args->beta == 0)
        *(double *)c = args->alpha * blas.ddot(k, a, (int)weft_matrix_along(&args->a), b,
                                               (int)weft_matrix_down(&args->b));
    else if (real && n == 1)
        call_gemv(args, a, m, lda, args->a.transposed, b, (int)weft_matrix_down(&args->b), c, ldc);
    else if (real && m == 1)
        call_gemv(args, b, n, ldb, !args->b.transposed, a, (int)weft_matrix_along(&args->a), c, 1);
    else if (real && is_symmetric(args, a, b))
        call_syrk(args, a, c);
    else if (args->type == WEFT_F32)
        blas.sgemm(ROW_MAJOR, order_a, order_b, m, n, k, (float)args->alpha, a, lda, b, ldb,
                   (float)args->beta, c, ldc);
    else if (args->type == WEFT_F64)
        blas.dgemm(ROW_MAJOR, order_a, order_b, m, n, k, args->alpha, a, lda, b, ldb, args->beta, c,
                   ldc);
    else if (args->type == WEFT_C64)
        blas.cgemm(ROW_MAJOR, order_a, order_b, m, n, k, (float[2]){(float)args->alpha}, a, lda, b,
                   ldb, (float[2]){(float)args->beta}, c, ldc);
    else
        blas.zgemm(ROW_MAJOR, order_a, order_b, m, n, k, (double[2]){args->alpha}, a, lda, b, ldb,
                   (double[2]){args->beta}, c, ldc);
}

static void multiply_matrices(void *context, int64_t begin, int64_t end)
{
    const weft_cpu_product *work = context;
    const weft_gemm_args *args = &work->args;
    for (int64_t index = begin; index < end; index++)
        call_blas(args, matrix_at(work->a, &args->a, index, args->type),
                  matrix_at(work->b, &args->b, index, args->type),
                  matrix_at(work->c, &args->c, index, args->type));
}

static double multiply_adds(const weft_gemm_args *args)
{
    return (double)args->m * (double)args->n * (double)args->k;
}

static void run_blas(void *payload)
{
    const weft_gemm_args *args = &((weft_cpu_product *)payload)->args;
    double each = multiply_adds(args);
    if (each <= GRAIN_PRODUCT) { /* OpenBLAS runs these on one thread */
        weft_parallel_for(args->batch, (int64_t)(GRAIN_PRODUCT / (each + 2048)), multiply_matrices,
                          payload);
        return;
    }
    weft_cpu_blas_count_call(false, 1);
    multiply_matrices(payload, 0, args->batch);
    weft_cpu_blas_count_call(false, -1);
}

static void run_own(void *payload)
{
    weft_cpu_multiply(payload);
}

/* BLAS first copies both operands, which a small or thin product does not repay. */
static bool suits_blas(const weft_cpu_product *work)
{
    const weft_gemm_args *args = &work->args;
    bool fits_int = (args->m | args->n | args->k | args->a.leading | args->b.leading |
                     args->c.leading) <= INT_MAX;
    if (weft_cpu_product_is_tiny(args) || !fits_int)
        return false;
    if (args->type != WEFT_F32 && args->type != WEFT_F64)
        return args->type == WEFT_C64 || args->type == WEFT_C128;
    if (args->precision == WEFT_PRECISION_NATIVE || args->m == 1 || args->n == 1)
        return true;
    bool halves = is_symmetric(args, matrix_at(work->a, &args->a, 0, args->type),
                               matrix_at(work->b, &args->b, 0, args->type));
    return halves || weft_min64(weft_min64(args->m, args->n), args->k) > weft_cpu_thin_side();
}

weft_rt_status weft_cpu_gemm(void *device, void *stream, const weft_gemm_args *args, void *a,
                             void *b, void *c)
{
    (void)device;
    weft_cpu_product work = {*args, a, b, c};
    return weft_cpu_submit(stream, suits_blas(&work) && has_blas() ? run_blas : run_own, &work,
                           sizeof work, multiply_adds(args) * (double)args->batch <= BRIEF_PRODUCT);
}
