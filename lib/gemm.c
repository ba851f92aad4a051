/* gemm.c: one matrix product on one device. */
#include "lib/internal.h"

#include <inttypes.h>

/* Up to this many multiply-adds, a GPU has finished weft's own kernel about as
 * soon as it would the library's, and a program of such products never pays for
 * loading the library. */
#define SMALL_PRODUCT (1 << 27)

static bool is_narrow(weft_dtype type)
{
    return type == WEFT_S8 || type == WEFT_F16;
}

static weft_dtype result_type(weft_dtype type)
{
    return type == WEFT_S8 ? WEFT_S32 : type == WEFT_F16 ? WEFT_F32 : type;
}

bool weft_gemm_supports(weft_device *device, weft_dtype type)
{
    if (is_narrow(type))
        return device->backend->has_narrow_gemm;
    return device->info.has_f64 || (type != WEFT_F64 && type != WEFT_C128);
}

static bool prefers_own(const weft_device *device, const weft_gemm_args *args)
{
    if (weft_device_is_host(device) || is_narrow(args->type))
        return false;
    bool real = args->type == WEFT_F32 || args->type == WEFT_F64;
    if (!device->backend->gemm || args->k == 0 ||
        !(real || args->type == WEFT_C64 || args->type == WEFT_C128))
        return true;
    if (args->precision == WEFT_PRECISION_NATIVE)
        return false;
    double tiles = (double)weft_divide_up(args->m, 32) * (double)weft_divide_up(args->n, 32);
    double steps = (double)args->batch * tiles * 1024 * (double)weft_max64(args->k, 32);
    bool one_tile = tiles == 1 && args->batch == 1 && real; /* it takes one pass over memory */
    return weft_gemm_is_thin(args) || one_tile || steps * (real ? 1 : 8) <= SMALL_PRODUCT;
}

/* Check MATRIX, whose SHAPE is batch, rows and columns, and give the range that it spans. */
static weft_rt_status use_matrix(const weft_stream *stream, const weft_matrix *matrix,
                                 weft_dtype type, const int64_t shape[3], weft_access access,
                                 weft_view *view, weft_use *use)
{
    int64_t rows = shape[matrix->transposed ? 2 : 1], columns = shape[matrix->transposed ? 1 : 2];
    if (matrix->leading < weft_max64(columns, 1))
        return weft_rt_fail(WEFT_RT_BAD_ARGUMENT,
                            "a leading dimension of %" PRId64 " is less than a row of %" PRId64,
                            matrix->leading, columns);
    *view = (weft_view){matrix->buffer,
                        matrix->offset,
                        type,
                        3,
                        {shape[0], rows, columns},
                        {matrix->batch_stride, matrix->leading, 1}};
    if (is_narrow(type)) {
        /* No view has such elements, so count their bytes. */
        int64_t size = (int64_t)weft_dtype_size(type);
        bool overflow = __builtin_mul_overflow(view->offset, size, &view->offset);
        overflow |= __builtin_mul_overflow(view->shape[2], size, &view->shape[2]);
        overflow |= __builtin_mul_overflow(view->strides[0], size, &view->strides[0]);
        overflow |= __builtin_mul_overflow(view->strides[1], size, &view->strides[1]);
        if (overflow)
            return weft_rt_fail(WEFT_RT_BAD_ARGUMENT, "a matrix is too large");
        view->type = WEFT_U8;
    }
    WEFT_RT_TRY(access == WEFT_READ ? weft_view_check(view) : weft_view_check_writable(view));
    *use = weft_view_use(view, access);
    return weft_use_check(use, stream->device);
}

static weft_rt_status check_product(const weft_stream *stream, const weft_gemm_args *args,
                                    weft_use uses[3])
{
    if (!weft_gemm_supports(stream->device, args->type) || (is_narrow(args->type) && args->k == 0))
        return weft_rt_fail(WEFT_RT_UNSUPPORTED, "%s cannot multiply these matrices of %s",
                            stream->device->info.name, weft_dtype_name(args->type));
    if (args->c.transposed)
        return weft_rt_fail(WEFT_RT_BAD_ARGUMENT, "the result of a product cannot be transposed");
    weft_view c, a, b;
    WEFT_RT_TRY(use_matrix(stream, &args->c, result_type(args->type),
                           (int64_t[]){args->batch, args->m, args->n},
                           args->beta == 0 ? WEFT_WRITE : WEFT_UPDATE, &c, &uses[0]));
    WEFT_RT_TRY(use_matrix(stream, &args->a, args->type, (int64_t[]){args->batch, args->m, args->k},
                           WEFT_READ, &a, &uses[1]));
    WEFT_RT_TRY(use_matrix(stream, &args->b, args->type, (int64_t[]){args->batch, args->k, args->n},
                           WEFT_READ, &b, &uses[2]));
    if (weft_view_overlaps(&c, &a) || weft_view_overlaps(&c, &b))
        return weft_rt_fail(WEFT_RT_BAD_ARGUMENT, "the result of a product overlaps an operand");
    return WEFT_RT_OK;
}

weft_rt_status weft_gemm(weft_stream *stream, const weft_gemm_args *args)
{
    if (!stream)
        WEFT_RT_TRY(weft_stream_default(args->c.buffer->device, &stream));
    weft_use uses[3];
    WEFT_RT_TRY(check_product(stream, args, uses));
    if (args->m == 0 || args->n == 0 || args->batch == 0)
        return WEFT_RT_OK;
    const weft_device *device = stream->device;
    if (prefers_own(device, args))
        return weft_own_gemm(stream, args, uses);
    weft_operation operation = {.stream = stream, .name = "gemm", .uses = uses, .use_count = 3};
    WEFT_RT_TRY(weft_operation_begin(&operation));
    weft_rt_status status = weft_operation_end(
        &operation,
        device->backend->gemm(device->native, stream->native, args, args->a.buffer->data,
                              args->b.buffer->data, args->c.buffer->data));
    return status == WEFT_RT_UNAVAILABLE && !is_narrow(args->type)
               ? weft_own_gemm(stream, args, uses)
               : status;
}
