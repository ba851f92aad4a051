/* solver.c: dense algebra on cuSOLVER. */
#include "lib/algebra/cuda/libraries.h"

#include <cublas_v2.h>
#include <cusolverDn.h>
#include <math.h>
#include <stdlib.h>

#define WITH_SIZE(X, name) X(name) X(name##_bufferSize)
#define BOTH_TYPES(X, name) WITH_SIZE(X, cusolverDnS##name) WITH_SIZE(X, cusolverDnD##name)
#define SOLVER_FUNCTIONS(X)                                                                        \
    X(cusolverDnCreate)                                                                            \
    X(cusolverDnSetStream)                                                                         \
    X(cusolverDnCreateParams)                                                                      \
    X(cusolverDnSgetrs)                                                                            \
    X(cusolverDnDgetrs)                                                                            \
    BOTH_TYPES(X, getrf)                                                                           \
    BOTH_TYPES(X, geqrf)                                                                           \
    BOTH_TYPES(X, orgqr)                                                                           \
    BOTH_TYPES(X, ormqr)                                                                           \
    WITH_SIZE(X, cusolverDnXpotrf)                                                                 \
    WITH_SIZE(X, cusolverDnXsyevd)                                                                 \
    WITH_SIZE(X, cusolverDnXgesvd)                                                                 \
    WITH_SIZE(X, cusolverDnXgesvdp)
#define BLAS_FUNCTIONS(X) X(cublasCreate) X(cublasSetStream) X(cublasStrsm) X(cublasDtrsm)

static struct {
    SOLVER_FUNCTIONS(WEFT_API_MEMBER)
    BLAS_FUNCTIONS(WEFT_API_MEMBER)
} api;

#define SOLVER(name, ...)                                                                          \
    weft_cuda_library_status(api.name(__VA_ARGS__), CUSOLVER_STATUS_ALLOC_FAILED, #name)
#define BLAS(name, ...)                                                                            \
    weft_cuda_library_status(api.name(__VA_ARGS__), CUBLAS_STATUS_ALLOC_FAILED, #name)
/* The routine of that name for the call's type. */
#define TYPED(name, ...)                                                                           \
    (call->type == WEFT_F64 ? SOLVER(cusolverDnD##name, self->solver, __VA_ARGS__)                 \
                            : SOLVER(cusolverDnS##name, self->solver, __VA_ARGS__))

typedef struct handles {
    cusolverDnHandle_t solver;
    cusolverDnParams_t parameters;
    cublasHandle_t blas;
    /* Kept, because enqueued work may still use it when a routine returns. */
    void *host_workspace;
    size_t host_bytes;
} handles;

static weft_rt_status find_handles(int device_index, void *stream, handles **out)
{
    void **place = NULL;
    WEFT_RT_TRY(weft_cuda_library_handle(WEFT_TOPIC_SOLVER, device_index, stream, &place));
    if (!*place)
        *place = calloc(1, sizeof(handles));
    handles *self = *out = *place;
    if (!self)
        return weft_algebra_services->fail(WEFT_RT_OUT_OF_MEMORY, "no memory for cuSOLVER");
    if (!self->solver)
        WEFT_RT_TRY(SOLVER(cusolverDnCreate, &self->solver));
    if (!self->parameters)
        WEFT_RT_TRY(SOLVER(cusolverDnCreateParams, &self->parameters));
    return SOLVER(cusolverDnSetStream, self->solver, stream);
}

/* The `info' of these routines is read before the next starts, so the old workspace is idle. */
static weft_rt_status reserve_host_workspace(handles *self, size_t bytes)
{
    if (bytes <= self->host_bytes)
        return WEFT_RT_OK;
    void *larger = realloc(self->host_workspace, bytes);
    if (!larger)
        return weft_algebra_services->fail(WEFT_RT_OUT_OF_MEMORY, "no memory for cuSOLVER");
    self->host_workspace = larger;
    self->host_bytes = bytes;
    return WEFT_RT_OK;
}

/* Ask a 64-bit routine for its workspaces, and return unless they are there. */
#define RESERVE(name, ...)                                                                         \
    do {                                                                                           \
        size_t device_bytes = 0, host_bytes = 0;                                                   \
        WEFT_RT_TRY(SOLVER(name##_bufferSize, self->solver, self->parameters, __VA_ARGS__,         \
                           &device_bytes, &host_bytes));                                           \
        if (weft_call_lacks_workspace(&call->base, device_bytes))                                  \
            return WEFT_RT_OK;                                                                     \
        WEFT_RT_TRY(reserve_host_workspace(self, host_bytes));                                     \
    } while (0)

#define WORKSPACES_AND_INFO                                                                        \
    call->base.workspace, call->base.workspace_bytes, self->host_workspace, self->host_bytes,      \
        call->base.operands[0]

#define RUN_64_BIT(name, ...)                                                                      \
    RESERVE(name, __VA_ARGS__);                                                                    \
    return SOLVER(name, self->solver, self->parameters, __VA_ARGS__, WORKSPACES_AND_INFO)

static weft_rt_status run_svd(handles *self, weft_solver_call *call)
{
    void *const *operands = call->base.operands;
    cudaDataType type = weft_cuda_real_type(call->type);
#define FACTORS                                                                                    \
    call->m, call->n, type, operands[1], call->m, type, operands[2], type, operands[3], call->m,   \
        type, operands[4], call->n, type
    if (call->routine == WEFT_FACTOR_SVD) {
        signed char job = (signed char)(call->vectors ? (call->full ? 'A' : 'S') : 'N');
        RUN_64_BIT(cusolverDnXgesvd, job, job, FACTORS);
    }
    cusolverEigMode_t job = call->vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
    RESERVE(cusolverDnXgesvdp, job, !call->full, FACTORS);
    weft_rt_status status = SOLVER(cusolverDnXgesvdp, self->solver, self->parameters, job,
                                   !call->full, FACTORS, WORKSPACES_AND_INFO, &call->perturbation);
    /* It gives up on some singular matrices. A broken device fails the classical method too. */
    if (status != WEFT_RT_DEVICE_ERROR)
        return status;
    call->perturbation = INFINITY;
    return WEFT_RT_OK;
}

static weft_rt_status run_64_bit(handles *self, weft_solver_call *call)
{
    void *a = call->base.operands[1], *second = call->base.operands[2];
    cudaDataType type = weft_cuda_real_type(call->type);
    cublasFillMode_t half = call->upper ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER;
    if (call->routine == WEFT_FACTOR_CHOLESKY) {
        RUN_64_BIT(cusolverDnXpotrf, half, call->n, type, a, call->n, type);
    }
    cusolverEigMode_t job = call->vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
    RUN_64_BIT(cusolverDnXsyevd, job, half, call->n, type, a, call->n, type, second, type);
}

static cublasOperation_t operation_of(const weft_solver_call *call)
{
    return call->transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

static weft_rt_status run_typed(handles *self, weft_solver_call *call)
{
    void *const *operands = call->base.operands;
    void *a = operands[1], *work = call->base.workspace;
    int m = call->m, n = call->n, k = call->k, size = 0, *info = operands[0];
#define RESERVE_ELEMENTS(name, ...)                                                                \
    WEFT_RT_TRY(TYPED(name##_bufferSize, __VA_ARGS__, &size));                                     \
    if (weft_call_lacks_workspace(&call->base,                                                     \
                                  size * weft_algebra_services->dtype_size(call->type)))           \
    return WEFT_RT_OK
#define REFLECTORS CUBLAS_SIDE_LEFT, operation_of(call), m, k, n, a, m, operands[2], operands[3], m
    switch (call->routine) {
    case WEFT_FACTOR_LU:
        RESERVE_ELEMENTS(getrf, m, n, a, m);
        return TYPED(getrf, m, n, a, m, work, operands[2], info);
    case WEFT_FACTOR_QR:
        RESERVE_ELEMENTS(geqrf, m, n, a, m);
        return TYPED(geqrf, m, n, a, m, operands[2], work, size, info);
    case WEFT_FORM_Q:
        RESERVE_ELEMENTS(orgqr, m, n, k, a, m, operands[2]);
        return TYPED(orgqr, m, n, k, a, m, operands[2], work, size, info);
    case WEFT_APPLY_Q:
        RESERVE_ELEMENTS(ormqr, REFLECTORS);
        return TYPED(ormqr, REFLECTORS, work, size, info);
    default: return TYPED(getrs, operation_of(call), n, k, a, n, operands[2], operands[3], n, info);
    }
}

static weft_rt_status solve_triangle(handles *self, const weft_solver_call *call, void *stream)
{
    if (!self->blas)
        WEFT_RT_TRY(BLAS(cublasCreate, &self->blas));
    WEFT_RT_TRY(BLAS(cublasSetStream, self->blas, stream));
#define TRIANGLE(one)                                                                              \
    self->blas, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_UPPER, operation_of(call),                      \
        CUBLAS_DIAG_NON_UNIT, call->n, call->k, one, call->base.operands[1], call->m,              \
        call->base.operands[2], call->m
    return call->type == WEFT_F64 ? BLAS(cublasDtrsm, TRIANGLE(&(double){1}))
                                  : BLAS(cublasStrsm, TRIANGLE(&(float){1}));
}

static weft_rt_status solve(void *context, void *stream)
{
    weft_solver_call *call = context;
    handles *self = NULL;
    WEFT_RT_TRY(find_handles(call->base.device_index, stream, &self));
    switch (call->routine) {
    case WEFT_FACTOR_LU:
    case WEFT_SOLVE_LU:
    case WEFT_INVERT_LU:
    case WEFT_FACTOR_QR:
    case WEFT_FORM_Q:
    case WEFT_APPLY_Q: return run_typed(self, call);
    case WEFT_FACTOR_CHOLESKY:
    case WEFT_SOLVE_EIGEN: return run_64_bit(self, call);
    case WEFT_FACTOR_SVD:
    case WEFT_FACTOR_POLAR_SVD: return run_svd(self, call);
    case WEFT_SOLVE_TRIANGLE: return solve_triangle(self, call, stream);
    default:
        return weft_algebra_services->fail(WEFT_RT_UNSUPPORTED, "cuSOLVER has no such routine");
    }
}

weft_rt_status weft_cusolver_load(weft_call_function **function)
{
    const weft_symbol_slot blas[] = {BLAS_FUNCTIONS(WEFT_API_SLOT){0}};
    const weft_symbol_slot solver[] = {SOLVER_FUNCTIONS(WEFT_API_SLOT){0}};
    WEFT_RT_TRY(weft_cuda_library_resolve(WEFT_LIBRARY_NAME("libcublas", CUBLAS_VER_MAJOR), blas));
    WEFT_RT_TRY(
        weft_cuda_library_resolve(WEFT_LIBRARY_NAME("libcusolver", CUSOLVER_VER_MAJOR), solver));
    *function = solve;
    return WEFT_RT_OK;
}
