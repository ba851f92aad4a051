/* lapack.c: the plugin for dense algebra on the host, on the LAPACK inside OpenBLAS.
 *
 * The Fortran routines take every argument by address, so one prototype serves f32 and f64. The
 * length of each character argument follows all the others. */
#include "lib/algebra/plugin.h"

#include <dlfcn.h>
#include <float.h>
#include <limits.h>

static const weft_services *services;

typedef const int *integer;
typedef const char *letter;

/* clang-format off */
#define ROUTINES(X) \
    X(getrf, integer m, integer n, void *a, integer lda, int *pivots, int *info) \
    X(getrf2, integer m, integer n, void *a, integer lda, int *pivots, int *info) \
    X(getrs, letter trans, integer n, integer k, void *a, integer lda, int *pivots, void *b, \
      integer ldb, int *info, size_t) \
    X(laswp, integer n, void *a, integer lda, integer first, integer last, int *pivots, \
      integer step) \
    X(potrf, letter half, integer n, void *a, integer lda, int *info, size_t) \
    X(geqrf, integer m, integer n, void *a, integer lda, void *tau, void *work, integer size, \
      int *info) \
    X(orgqr, integer m, integer n, integer k, void *a, integer lda, void *tau, void *work, \
      integer size, int *info) \
    X(ormqr, letter side, letter trans, integer m, integer k, integer n, void *a, integer lda, \
      void *tau, void *b, integer ldb, void *work, integer size, int *info, size_t, size_t) \
    X(trsm, letter side, letter half, letter trans, letter unit, integer n, integer k, \
      const void *alpha, void *a, integer lda, void *b, integer ldb, size_t, size_t, size_t, \
      size_t) \
    X(syevd, letter job, letter half, integer n, void *a, integer lda, void *values, void *work, \
      integer size, int *integers, integer integer_count, int *info, size_t, size_t) \
    X(gesdd, letter job, integer m, integer n, void *a, integer lda, void *values, void *u, \
      integer ldu, void *vt, integer ldvt, void *work, integer size, int *integers, int *info, \
      size_t) \
    X(gelsd, integer m, integer n, integer k, void *a, integer lda, void *b, integer ldb, \
      void *values, const void *cutoff, int *rank, void *work, integer size, int *integers, \
      int *info)
/* clang-format on */

#define MEMBER(name, ...) void (*name)(__VA_ARGS__);
static struct lapack {
    ROUTINES(MEMBER)
} singles, doubles;

typedef union scalar {
    float f32;
    double f64;
} scalar;

static scalar scalar_of(weft_dtype type, double value)
{
    return type == WEFT_F64 ? (scalar){.f64 = value} : (scalar){.f32 = (float)value};
}

/* With a size of -1, a routine only stores the size that it wants in the first element. */
typedef struct workspace {
    void *reals;
    int *integers;
    int size, integer_count;
} workspace;

/* As getrs does it, but the first solution is triangular, so each band of columns skips its zeros.
 */
static void invert_transpose(const struct lapack *lapack, const weft_solver_call *call)
{
    enum { BANDS = 4, NARROWEST_BAND = 24 };
    void *a = call->base.operands[1], *b = call->base.operands[3];
    scalar one = scalar_of(call->type, 1);
    int n = call->n, band = n / BANDS + NARROWEST_BAND;
    for (int first = 0; first < n; first += band) {
        int rest = n - first, columns = rest < band ? rest : band;
        size_t corner = (size_t)first * (n + 1) * services->dtype_size(call->type);
        lapack->trsm("L", "U", "T", "N", &rest, &columns, &one, (char *)a + corner, &n,
                     (char *)b + corner, &n, 1, 1, 1, 1);
    }
    lapack->trsm("L", "L", "T", "U", &n, &n, &one, a, &n, b, &n, 1, 1, 1, 1);
    lapack->laswp(&n, b, &n, &(int){1}, &n, call->base.operands[2], &(int){-1});
}

static void call_routine(const weft_solver_call *call, const workspace *work)
{
    const struct lapack *lapack = call->type == WEFT_F64 ? &doubles : &singles;
    void *const *operands = call->base.operands;
    int *info = operands[0], rank = 0;
    void *a = operands[1];
    integer m = &call->m, n = &call->n, k = &call->k, longer = *m > *n ? m : n;
    letter trans = call->transposed ? "T" : "N";
    scalar one = scalar_of(call->type, 1), cutoff = scalar_of(call->type, call->cutoff);
    *info = 0;
    switch (call->routine) {
    case WEFT_FACTOR_LU: lapack->getrf(m, n, a, m, operands[2], info); break;
    case WEFT_FACTOR_LU_SLOWLY: lapack->getrf2(m, n, a, m, operands[2], info); break;
    case WEFT_SOLVE_LU:
        lapack->getrs(trans, n, k, a, n, operands[2], operands[3], n, info, 1);
        break;
    case WEFT_INVERT_LU: invert_transpose(lapack, call); break;
    case WEFT_FACTOR_CHOLESKY: lapack->potrf(call->upper ? "U" : "L", n, a, n, info, 1); break;
    case WEFT_FACTOR_QR:
        lapack->geqrf(m, n, a, m, operands[2], work->reals, &work->size, info);
        break;
    case WEFT_FORM_Q:
        lapack->orgqr(m, n, k, a, m, operands[2], work->reals, &work->size, info);
        break;
    case WEFT_APPLY_Q:
        lapack->ormqr("L", trans, m, k, n, a, m, operands[2], operands[3], m, work->reals,
                      &work->size, info, 1, 1);
        break;
    case WEFT_SOLVE_TRIANGLE:
        lapack->trsm("L", "U", trans, "N", n, k, &one, a, m, operands[2], m, 1, 1, 1, 1);
        break;
    case WEFT_SOLVE_EIGEN:
        lapack->syevd(call->vectors ? "V" : "N", "L", n, a, n, operands[2], work->reals,
                      &work->size, work->integers, &work->integer_count, info, 1, 1);
        break;
    case WEFT_FACTOR_SVD:
        lapack->gesdd(call->vectors ? (call->full ? "A" : "S") : "N", m, n, a, m, operands[2],
                      operands[3], m, operands[4], n, work->reals, &work->size, work->integers,
                      info, 1);
        break;
    case WEFT_SOLVE_BY_SVD:
        lapack->gelsd(m, n, k, a, m, operands[3], longer, operands[2], &cutoff, &rank, work->reals,
                      &work->size, work->integers, info);
        break;
    case WEFT_FACTOR_POLAR_SVD: *info = -1; break;
    }
}

static bool needs_workspace(weft_solver_routine routine)
{
    return routine != WEFT_FACTOR_LU && routine != WEFT_FACTOR_LU_SLOWLY &&
           routine != WEFT_SOLVE_LU && routine != WEFT_INVERT_LU &&
           routine != WEFT_FACTOR_CHOLESKY && routine != WEFT_SOLVE_TRIANGLE;
}

static weft_rt_status measure_workspace(const weft_solver_call *call, workspace *work)
{
    scalar size = {0};
    int integer_count = 0;
    call_routine(call, &(workspace){&size, &integer_count, -1, -1});
    /* An f32 may have rounded the size down. */
    double wanted = call->type == WEFT_F64 ? size.f64 : size.f32 * (1.0 + FLT_EPSILON);
    /* These routines work their size out in 32 bits, where it can wrap. */
    double order = call->n;
    double least =
        call->vectors ? (call->routine == WEFT_FACTOR_SVD ? 4 : 2) * order * (order + 3) : 0;
    if (!(wanted >= 1 && wanted < INT_MAX && least < INT_MAX))
        return services->fail(WEFT_RT_UNSUPPORTED,
                              "the matrix is too large for LAPACK's 32-bit workspace");
    work->size = (int)wanted;
    work->integer_count = call->routine == WEFT_FACTOR_SVD ? 8 * call->n : integer_count;
    return WEFT_RT_OK;
}

/* Whether one thread is quicker than several. A factorization has many short steps. */
static bool is_small(const weft_solver_call *call)
{
    double elements = (double)call->m * call->n;
    if (call->routine == WEFT_SOLVE_LU || call->routine == WEFT_INVERT_LU ||
        call->routine == WEFT_SOLVE_TRIANGLE || call->routine == WEFT_APPLY_Q)
        return elements * call->k < 1e6;
    return elements * ((call->m < call->n ? call->m : call->n) + (double)call->k) < 4e7;
}

static weft_rt_status solve(void *context, void *native_stream)
{
    (void)native_stream;
    weft_solver_call *call = context;
    workspace work = {0};
    if (needs_workspace(call->routine)) {
        WEFT_RT_TRY(measure_workspace(call, &work));
        size_t real_bytes = (size_t)work.size * services->dtype_size(call->type);
        if (weft_call_lacks_workspace(&call->base, real_bytes + work.integer_count * sizeof(int)))
            return WEFT_RT_OK;
        work.reals = call->base.workspace;
        work.integers = (int *)((char *)work.reals + real_bytes);
    }
    services->blas_count_call(is_small(call), 1);
    call_routine(call, &work);
    services->blas_count_call(is_small(call), -1);
    return WEFT_RT_OK;
}

static weft_rt_status load(weft_algebra_topic topic, weft_call_function **function)
{
    (void)topic;
    void *library = NULL;
    WEFT_RT_TRY(services->blas_library(&library));
#define RESOLVE(name, ...)                                                                         \
    singles.name = dlsym(library, "s" #name "_");                                                  \
    doubles.name = dlsym(library, "d" #name "_");                                                  \
    if (!singles.name || !doubles.name)                                                            \
        return services->fail(WEFT_RT_UNAVAILABLE, "the BLAS library has no LAPACK routine " #name);
    ROUTINES(RESOLVE)
    *function = solve;
    return WEFT_RT_OK;
}

WEFT_ALGEBRA_PLUGIN(services, load)
