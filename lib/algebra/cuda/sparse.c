/* sparse.c: products and transposes of CSR matrices on cuSPARSE. */
#include "lib/algebra/cuda/libraries.h"

#include <cusparse.h>

#define FUNCTIONS(X)                                                                               \
    X(cusparseCreate)                                                                              \
    X(cusparseSetStream)                                                                           \
    X(cusparseCreateCsr)                                                                           \
    X(cusparseCreateDnVec)                                                                         \
    X(cusparseCreateDnMat)                                                                         \
    X(cusparseDestroySpMat)                                                                        \
    X(cusparseDestroyDnVec)                                                                        \
    X(cusparseDestroyDnMat)                                                                        \
    X(cusparseCsr2cscEx2_bufferSize)                                                               \
    X(cusparseCsr2cscEx2)                                                                          \
    X(cusparseSpMV_bufferSize)                                                                     \
    X(cusparseSpMV)                                                                                \
    X(cusparseSpMM_bufferSize)                                                                     \
    X(cusparseSpMM)

static struct {
    FUNCTIONS(WEFT_API_MEMBER)
} api;

#define SPARSE(name, ...)                                                                          \
    weft_cuda_library_status(api.name(__VA_ARGS__), CUSPARSE_STATUS_ALLOC_FAILED, #name)

typedef struct product {
    weft_sparse_call *call;
    cusparseHandle_t handle;
    cudaDataType type;
    const void *one, *zero;
    cusparseSpMatDescr_t a;
    cusparseDnVecDescr_t vectors[2];
    cusparseDnMatDescr_t matrices[2];
} product;

static weft_rt_status multiply_vector(product *self)
{
    weft_library_call *base = &self->call->base;
    WEFT_RT_TRY(SPARSE(cusparseCreateDnVec, &self->vectors[0], self->call->columns,
                       base->operands[3], self->type));
    WEFT_RT_TRY(SPARSE(cusparseCreateDnVec, &self->vectors[1], self->call->rows, base->operands[4],
                       self->type));
#define VECTOR_PRODUCT                                                                             \
    self->handle, CUSPARSE_OPERATION_NON_TRANSPOSE, self->one, self->a, self->vectors[0],          \
        self->zero, self->vectors[1], self->type, CUSPARSE_SPMV_ALG_DEFAULT
    size_t bytes = 0;
    WEFT_RT_TRY(SPARSE(cusparseSpMV_bufferSize, VECTOR_PRODUCT, &bytes));
    if (weft_call_lacks_workspace(base, bytes))
        return WEFT_RT_OK;
    return SPARSE(cusparseSpMV, VECTOR_PRODUCT, base->workspace);
}

static weft_rt_status multiply_matrix(product *self)
{
    weft_library_call *base = &self->call->base;
    int64_t width = self->call->width, heights[] = {self->call->columns, self->call->rows};
    for (int i = 0; i < 2; i++)
        WEFT_RT_TRY(SPARSE(cusparseCreateDnMat, &self->matrices[i], heights[i], width, width,
                           base->operands[3 + i], self->type, CUSPARSE_ORDER_ROW));
#define MATRIX_PRODUCT                                                                             \
    self->handle, CUSPARSE_OPERATION_NON_TRANSPOSE, CUSPARSE_OPERATION_NON_TRANSPOSE, self->one,   \
        self->a, self->matrices[0], self->zero, self->matrices[1], self->type,                     \
        CUSPARSE_SPMM_CSR_ALG2
    size_t bytes = 0;
    WEFT_RT_TRY(SPARSE(cusparseSpMM_bufferSize, MATRIX_PRODUCT, &bytes));
    if (weft_call_lacks_workspace(base, bytes))
        return WEFT_RT_OK;
    return SPARSE(cusparseSpMM, MATRIX_PRODUCT, base->workspace);
}

static weft_rt_status transpose(const product *self)
{
    weft_sparse_call *call = self->call;
    void *const *parts = call->base.operands;
#define TRANSPOSITION                                                                              \
    self->handle, (int)call->rows, (int)call->columns, (int)call->count, parts[2], parts[0],       \
        parts[1], parts[5], parts[3], parts[4], self->type, CUSPARSE_ACTION_NUMERIC,               \
        CUSPARSE_INDEX_BASE_ZERO, CUSPARSE_CSR2CSC_ALG1
    size_t bytes = 0;
    WEFT_RT_TRY(SPARSE(cusparseCsr2cscEx2_bufferSize, TRANSPOSITION, &bytes));
    if (weft_call_lacks_workspace(&call->base, bytes))
        return WEFT_RT_OK;
    return SPARSE(cusparseCsr2cscEx2, TRANSPOSITION, call->base.workspace);
}

static weft_rt_status answer(void *context, void *stream)
{
    static const double doubles[] = {0, 1};
    static const float singles[] = {0, 1};
    weft_sparse_call *call = context;
    void **place = NULL;
    WEFT_RT_TRY(
        weft_cuda_library_handle(WEFT_TOPIC_SPARSE, call->base.device_index, stream, &place));
    if (!*place)
        WEFT_RT_TRY(SPARSE(cusparseCreate, (cusparseHandle_t *)place));
    bool is_double = call->type == WEFT_F64;
    product self = {.call = call,
                    .handle = *place,
                    .type = weft_cuda_real_type(call->type),
                    .zero = is_double ? (const void *)&doubles[0] : &singles[0],
                    .one = is_double ? (const void *)&doubles[1] : &singles[1]};
    WEFT_RT_TRY(SPARSE(cusparseSetStream, self.handle, stream));
    if (call->width == 0)
        return transpose(&self);
    void *const *operands = call->base.operands;
    WEFT_RT_TRY(SPARSE(cusparseCreateCsr, &self.a, call->rows, call->columns, call->count,
                       operands[0], operands[1], operands[2], CUSPARSE_INDEX_32I,
                       CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, self.type));
    weft_rt_status status = call->width == 1 ? multiply_vector(&self) : multiply_matrix(&self);
    for (int i = 0; i < 2; i++) {
        if (self.vectors[i])
            (void)api.cusparseDestroyDnVec(self.vectors[i]);
        if (self.matrices[i])
            (void)api.cusparseDestroyDnMat(self.matrices[i]);
    }
    (void)api.cusparseDestroySpMat(self.a);
    return status;
}

weft_rt_status weft_cusparse_load(weft_call_function **function)
{
    const weft_symbol_slot slots[] = {FUNCTIONS(WEFT_API_SLOT){0}};
    WEFT_RT_TRY(
        weft_cuda_library_resolve(WEFT_LIBRARY_NAME("libcusparse", CUSPARSE_VER_MAJOR), slots));
    *function = answer;
    return WEFT_RT_OK;
}
