/* blas.c: matrix products on CLBlast, which is loaded by the first large one. */
#include "lib/opencl/opencl.h"

#include <clblast_c.h>
#include <dlfcn.h>
#include <pthread.h>

/* CLBlast takes seconds to compile its kernels. Under this many multiply-adds the runtime's own
 * kernel is about as quick, so small programs never pay for that. */
#define SMALLEST_PRODUCT (256.0 * 256.0 * 256.0)

#define ROUTINES(X)                                                                                \
    X(WEFT_F32, S, float)                                                                          \
    X(WEFT_F64, D, double)                                                                         \
    X(WEFT_C64, C, cl_float2)                                                                      \
    X(WEFT_C128, Z, cl_double2)

#define DECLARE(type, letter, scalar)                                                              \
    static __typeof__(CLBlast##letter##gemm) *gemm_##letter;                                       \
    static __typeof__(CLBlast##letter##gemmStridedBatched) *batched_##letter;
ROUTINES(DECLARE)

static bool is_loaded;

static void load(void)
{
    static const char *const names[] = {"libclblast.so.1", "libclblast.so", NULL};
    void *library = NULL;
    if (weft_opencl_services->library_open(names, &library) != WEFT_RT_OK)
        return;
    is_loaded = true;
#define RESOLVE(type, letter, scalar)                                                              \
    gemm_##letter = dlsym(library, "CLBlast" #letter "gemm");                                      \
    batched_##letter = dlsym(library, "CLBlast" #letter "gemmStridedBatched");                     \
    is_loaded = is_loaded && gemm_##letter && batched_##letter;
    ROUTINES(RESOLVE)
}

typedef struct product {
    const weft_gemm_args *args;
    cl_command_queue queue;
    cl_mem a, b, c;
} product;

static CLBlastTranspose transpose_of(const weft_matrix *matrix)
{
    return matrix->transposed ? CLBlastTransposeYes : CLBlastTransposeNo;
}

#define OPERAND(name) call->name, args->name.offset, args->name.leading
#define SHAPE                                                                                      \
    CLBlastLayoutRowMajor, transpose_of(&args->a), transpose_of(&args->b), args->m, args->n, args->k

/* A complex scalar's first part is its real one. */
#define DEFINE(type, letter, scalar)                                                               \
    static CLBlastStatusCode multiply_##letter(product *call)                                      \
    {                                                                                              \
        const weft_gemm_args *args = call->args;                                                   \
        scalar alpha = SCALAR_##letter(args->alpha), beta = SCALAR_##letter(args->beta);           \
        if (args->batch == 1)                                                                      \
            return gemm_##letter(SHAPE, alpha, OPERAND(a), OPERAND(b), beta, OPERAND(c),           \
                                 &call->queue, NULL);                                              \
        return batched_##letter(SHAPE, alpha, OPERAND(a), args->a.batch_stride, OPERAND(b),        \
                                args->b.batch_stride, beta, OPERAND(c), args->c.batch_stride,      \
                                args->batch, &call->queue, NULL);                                  \
    }
#define SCALAR_S(value) ((float)(value))
#define SCALAR_D(value) (value)
#define SCALAR_C(value) ((cl_float2){{(float)(value), 0}})
#define SCALAR_Z(value) ((cl_double2){{(value), 0}})
ROUTINES(DEFINE)

static weft_rt_status multiply(void *context)
{
#define ENTRY(type, letter, scalar) [type] = multiply_##letter,
    static CLBlastStatusCode (*const routines[WEFT_DTYPE_COUNT])(product *) = {ROUTINES(ENTRY)};
    product *call = context;
    /* CLBlast's codes extend OpenCL's. */
    return weft_opencl_status(routines[call->args->type](call), "CLBlast gemm");
}

/* The elements from MATRIX's first to its last, over the whole batch. */
static double extent(const weft_gemm_args *args, const weft_matrix *matrix, int64_t rows,
                     int64_t columns)
{
    int64_t stored_rows = matrix->transposed ? columns : rows;
    return (double)matrix->offset + (double)(args->batch - 1) * (double)matrix->batch_stride +
           (double)stored_rows * (double)matrix->leading;
}

static bool suits_clblast(const weft_gemm_args *args)
{
    double work = (double)args->m * (double)args->n * (double)args->k * (double)args->batch;
    /* Its kernels index with 32 bits. */
    return work >= SMALLEST_PRODUCT && args->a.batch_stride >= 0 && args->b.batch_stride >= 0 &&
           args->c.batch_stride >= 0 && extent(args, &args->a, args->m, args->k) < INT32_MAX &&
           extent(args, &args->b, args->k, args->n) < INT32_MAX &&
           extent(args, &args->c, args->m, args->n) < INT32_MAX;
}

weft_rt_status weft_opencl_gemm(void *device, void *stream, const weft_gemm_args *args, void *a,
                                void *b, void *c)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!suits_clblast(args))
        return weft_opencl_services->fail(WEFT_RT_UNAVAILABLE, "not a product for CLBlast");
    pthread_once(&once, load);
    if (!is_loaded)
        return weft_opencl_services->fail(WEFT_RT_UNAVAILABLE, "CLBlast is not installed");
    product call = {args, stream, a, b, c};
    /* A routine's first call compiles its kernels. The guard costs more than a small product. */
    atomic_bool *compiled =
        &((weft_opencl_device *)device)->has_routine[args->type][args->batch > 1];
    if (*compiled)
        return multiply(&call);
    WEFT_RT_TRY(weft_opencl_services->guarded(multiply, &call));
    *compiled = true;
    return WEFT_RT_OK;
}
