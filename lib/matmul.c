/* matmul.c: products of views: checking them, and choosing where and how they run. */
#include "lib/internal.h"

#include <inttypes.h>

/* Below this, transfers are too short for overlapping them to pay. */
#define TILED_BYTES (12 * WEFT_MIB)
#define BATCH_CHUNK_BYTES (64 * WEFT_MIB)

static int64_t rows_of(const weft_view *view)
{
    return view->shape[view->rank - 2];
}

static int64_t columns_of(const weft_view *view)
{
    return view->shape[view->rank - 1];
}

static int64_t batch_of(const weft_view *view)
{
    return view->rank == 3 ? view->shape[0] : 1;
}

/* ---- On one device ---- */

bool weft_view_as_matrix(const weft_view *view, weft_matrix *out)
{
    int64_t rows = rows_of(view), columns = columns_of(view);
    int64_t down = view->strides[view->rank - 2], along = view->strides[view->rank - 1];
    *out = (weft_matrix){.buffer = view->buffer,
                         .offset = view->offset,
                         .batch_stride = batch_of(view) > 1 ? view->strides[0] : 0};
    if ((along == 1 || columns == 1) && (down >= columns || rows == 1)) {
        out->leading = rows == 1 ? columns : down;
    } else if ((down == 1 || rows == 1) && (along >= rows || columns == 1)) {
        out->leading = columns == 1 ? rows : along;
        out->transposed = true;
    }
    return out->leading > 0 && out->batch_stride >= 0;
}

/* Describe VIEW on STREAM's device, copying it to *OWNED if need be. */
static weft_rt_status obtain_operand(weft_stream *stream, const weft_view *view, weft_matrix *out,
                                     weft_buffer **owned)
{
    if (weft_view_as_matrix(view, out) && view->buffer->device == stream->device)
        return WEFT_RT_OK;
    bool flipped = out->transposed, repeated = view->rank == 3 && view->strides[0] == 0;
    weft_view source = flipped ? weft_view_flip(view) : *view, copy;
    if (repeated)
        source.shape[0] = 1;
    WEFT_RT_TRY(weft_view_new_like(stream, &source, &copy));
    *owned = copy.buffer;
    WEFT_RT_TRY(weft_copy(stream, &copy, &source));
    copy = flipped ? weft_view_flip(&copy) : copy;
    weft_view_as_matrix(&copy, out);
    return WEFT_RT_OK;
}

static weft_rt_status multiply_with_copies(weft_stream *stream, weft_gemm_args *args,
                                           const weft_view *c, const weft_view *a,
                                           const weft_view *b, weft_buffer *owned[3])
{
    WEFT_RT_TRY(obtain_operand(stream, a, &args->a, &owned[0]));
    WEFT_RT_TRY(obtain_operand(stream, b, &args->b, &owned[1]));
    bool interleaved = batch_of(c) > 1 && c->strides[0] < c->strides[1] * rows_of(c);
    if (weft_view_as_matrix(c, &args->c) && !args->c.transposed && !interleaved &&
        c->buffer->device == stream->device)
        return weft_gemm(stream, args);
    weft_view result;
    WEFT_RT_TRY(weft_view_new_like(stream, c, &result));
    owned[2] = result.buffer;
    weft_view_as_matrix(&result, &args->c);
    WEFT_RT_TRY(weft_gemm(stream, args));
    return weft_copy(stream, c, &result);
}

weft_rt_status weft_matmul_at_once(weft_stream *stream, const weft_view *c, const weft_view *a,
                                   const weft_view *b, double beta, weft_precision precision)
{
    weft_gemm_args args = {.type = c->type,
                           .m = rows_of(c),
                           .n = columns_of(c),
                           .k = columns_of(a),
                           .batch = batch_of(c),
                           .alpha = 1,
                           .beta = beta,
                           .precision = precision};
    weft_buffer *owned[3] = {0};
    weft_rt_status status = multiply_with_copies(stream, &args, c, a, b, owned);
    for (int i = 0; i < 3; i++)
        weft_buffer_release(owned[i]);
    return status;
}

/* ---- Choosing ---- */

/* The bytes of one matrix of each view that is not on DEVICE. */
static double bytes_elsewhere(const weft_device *device, const weft_view *const views[3])
{
    double elements = 0;
    for (int i = 0; i < 3; i++)
        if (views[i]->buffer->device != device)
            elements += (double)rows_of(views[i]) * (double)columns_of(views[i]);
    return elements * (double)weft_dtype_size(views[0]->type);
}

static bool is_double(weft_dtype type)
{
    return type == WEFT_F64 || type == WEFT_C128;
}

static double real_steps(weft_dtype type)
{
    return type == WEFT_C64 || type == WEFT_C128 ? 4 : 1;
}

double weft_matmul_step_seconds(const weft_device *gpu, weft_dtype type)
{
    int slowdown = !is_double(type) ? 1 : gpu->info.f64_slowdown > 0 ? gpu->info.f64_slowdown : 16;
    return real_steps(type) * slowdown / (gpu->info.compute_units * 225e9);
}

/* A rough model, from shapes alone, so that a program always takes one route. It
 * allows for a GPU and a link of half the speed. */
static bool gpu_is_faster(weft_device *gpu, const weft_view *const views[3])
{
    const weft_view *c = views[0];
    if (!gpu->info.is_gpu || gpu->lost || !weft_gemm_supports(gpu, c->type))
        return false;
    double steps = (double)weft_view_count(c) * (double)columns_of(views[1]);
    double cpu_rate = weft_device_cpu()->info.compute_units * (is_double(c->type) ? 12e9 : 24e9);
    double bytes = bytes_elsewhere(gpu, views) * (double)batch_of(c);
    double gpu_seconds =
        bytes / WEFT_LINK_BYTES_PER_SECOND + steps * weft_matmul_step_seconds(gpu, c->type);
    return 60e-6 + 2 * gpu_seconds < steps * real_steps(c->type) / cpu_rate;
}

static weft_device *choose_device(const weft_stream *stream, const weft_view *const views[3])
{
    for (int i = 0; i < 3; i++)
        if (!weft_device_is_host(views[i]->buffer->device))
            return views[i]->buffer->device;
    return stream && gpu_is_faster(stream->device, views) ? stream->device : weft_device_cpu();
}

static weft_view matrix_at(const weft_view *view, int64_t index)
{
    if (view->rank == 2)
        return *view;
    return (weft_view){view->buffer,
                       view->offset + index * view->strides[0],
                       view->type,
                       2,
                       {view->shape[1], view->shape[2]},
                       {view->strides[1], view->strides[2]}};
}

static weft_rt_status multiply_each_tiled(weft_stream *stream, const weft_view *const views[3],
                                          weft_precision precision)
{
    for (int64_t index = 0; index < batch_of(views[0]); index++) {
        weft_view c = matrix_at(views[0], index), a = matrix_at(views[1], index),
                  b = matrix_at(views[2], index);
        WEFT_RT_TRY(weft_matmul_tiled(stream, &c, &a, &b, precision));
    }
    return WEFT_RT_OK;
}

static weft_rt_status multiply_in_chunks(weft_stream *stream, const weft_view *const views[3],
                                         int64_t step, weft_precision precision)
{
    int64_t batch = batch_of(views[0]);
    if (batch <= step)
        return weft_matmul_at_once(stream, views[0], views[1], views[2], 0, precision);
    for (int64_t start = 0; start < batch; start += step) {
        weft_view chunks[3];
        for (int i = 0; i < 3; i++)
            chunks[i] = weft_view_slice(views[i], 0, start, weft_min64(step, batch - start));
        WEFT_RT_TRY(weft_matmul_at_once(stream, &chunks[0], &chunks[1], &chunks[2], 0, precision));
    }
    return WEFT_RT_OK;
}

static weft_rt_status multiply(weft_stream *stream, const weft_view *c, const weft_view *a,
                               const weft_view *b, weft_precision precision)
{
    const weft_view *const views[3] = {c, a, b};
    weft_device *device = choose_device(stream, views);
    WEFT_RT_TRY(weft_stream_choose(stream, device, &stream));
    double moved = bytes_elsewhere(device, views);
    bool widens =
        weft_matmul_widens(device, rows_of(c), columns_of(c), columns_of(a), c->type, precision);
    if (moved == 0 && !widens)
        return weft_matmul_at_once(stream, c, a, b, 0, precision);

    /* No one piece replaces the whole of c. */
    weft_use use = weft_view_use(c, WEFT_WRITE);
    if (weft_use_replaces_buffer(&use))
        weft_fault_clear(c->buffer);
    if (moved < TILED_BYTES && !widens) {
        weft_rt_status status =
            multiply_in_chunks(stream, views, (int64_t)(BATCH_CHUNK_BYTES / moved), precision);
        if (status != WEFT_RT_OUT_OF_MEMORY)
            return status;
    }
    return multiply_each_tiled(stream, views, precision);
}

static weft_rt_status check_views(const weft_view *c, const weft_view *a, const weft_view *b)
{
    WEFT_RT_TRY(weft_view_check_writable(c));
    WEFT_RT_TRY(weft_view_check(a));
    WEFT_RT_TRY(weft_view_check(b));
    if (a->type != c->type || b->type != c->type)
        return weft_rt_fail(WEFT_RT_BAD_ARGUMENT, "a product needs one type, not %s by %s into %s",
                            weft_dtype_name(a->type), weft_dtype_name(b->type),
                            weft_dtype_name(c->type));
    if (c->rank < 2 || c->rank > 3 || a->rank != c->rank || b->rank != c->rank ||
        batch_of(a) != batch_of(c) || batch_of(b) != batch_of(c))
        return weft_rt_fail(WEFT_RT_BAD_ARGUMENT,
                            "a product needs three matrices, or three batches of one length");
    if (rows_of(a) != rows_of(c) || columns_of(a) != rows_of(b) || columns_of(b) != columns_of(c))
        return weft_rt_fail(WEFT_RT_BAD_ARGUMENT,
                            "shapes do not match: (%" PRId64 " %" PRId64 ") by (%" PRId64
                            " %" PRId64 ") into (%" PRId64 " %" PRId64 ")",
                            rows_of(a), columns_of(a), rows_of(b), columns_of(b), rows_of(c),
                            columns_of(c));
    return WEFT_RT_OK;
}

static weft_rt_status multiply_aside(weft_stream *stream, const weft_view *c, const weft_view *a,
                                     const weft_view *b, weft_precision precision)
{
    weft_view result;
    WEFT_RT_TRY(weft_view_new(c->buffer->device, stream, c->type, c->rank, c->shape, &result));
    weft_rt_status status = multiply(stream, &result, a, b, precision);
    if (status == WEFT_RT_OK)
        status = weft_copy(stream, c, &result);
    weft_buffer_release(result.buffer);
    return status;
}

/* Whether the matrices of the batch VIEW are the consecutive rows of one. */
static bool stacks(const weft_view *view)
{
    return view->strides[0] == view->shape[1] * view->strides[1];
}

weft_rt_status weft_matmul(weft_stream *stream, const weft_view *c, const weft_view *a,
                           const weft_view *b, weft_precision precision)
{
    WEFT_RT_TRY(check_views(c, a, b));
    if (weft_view_count(c) == 0)
        return WEFT_RT_OK;
    if (columns_of(a) == 0)
        return weft_fill(stream, c, (double[2]){0});
    if (weft_view_overlaps(c, a) || weft_view_overlaps(c, b))
        return multiply_aside(stream, c, a, b, precision);
    if (c->rank == 3 && b->strides[0] == 0 && stacks(a) && stacks(c)) {
        weft_view tall_c = matrix_at(c, 0), tall_a = matrix_at(a, 0), one_b = matrix_at(b, 0);
        tall_c.shape[0] = tall_a.shape[0] = c->shape[0] * c->shape[1];
        return multiply(stream, &tall_c, &tall_a, &one_b, precision);
    }
    weft_matrix stored;
    if (weft_view_as_matrix(c, &stored) && stored.transposed) {
        weft_view flipped[] = {weft_view_flip(c), weft_view_flip(b), weft_view_flip(a)};
        return multiply(stream, &flipped[0], &flipped[1], &flipped[2], precision);
    }
    return multiply(stream, c, a, b, precision);
}
