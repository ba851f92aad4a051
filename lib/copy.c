/* copy.c: choosing the route of a copy or a fill. */
#include "lib/cpu/cpu.h"
#include "lib/cpu/plane.h"

#include <string.h>

/* A copy engine moves many narrow rows far more slowly than a kernel or the host. */
#define NARROW_ROW_BYTES 256

static size_t bytes_of(const weft_view *view)
{
    return (size_t)weft_view_count(view) * weft_dtype_size(view->type);
}

static bool is_on_host(const weft_view *view)
{
    return weft_device_is_host(view->buffer->device);
}

/* Whether a back end's `copy` can describe the simplified VIEW. */
static bool is_rectangle(const weft_view *view)
{
    if (view->rank > 2 || view->strides[view->rank - 1] != 1)
        return false;
    if (view->rank == 1 || view->strides[0] == view->shape[1])
        return true;
    int64_t size = (int64_t)weft_dtype_size(view->type);
    return view->strides[0] > view->shape[1] && view->strides[0] * size <= INT32_MAX &&
           (view->shape[1] * size >= NARROW_ROW_BYTES || view->shape[0] <= 16);
}

static weft_copy_end end_of(const weft_view *view)
{
    size_t size = weft_dtype_size(view->type);
    int64_t pitch = view->rank == 2 ? view->strides[0] : view->shape[0];
    return (weft_copy_end){view->buffer->data, (size_t)view->offset * size, (size_t)pitch * size,
                           is_on_host(view)};
}

static weft_rt_status enqueue_copy(weft_operation *operation, const weft_view *to,
                                   const weft_view *from)
{
    const weft_stream *stream = operation->stream;
    const weft_device *device = stream->device;
    if (weft_device_is_host(device))
        return weft_cpu_copy(stream->native, to, from);
    weft_view near = *to, far = *from;
    weft_views_simplify(&near, &far);
    size_t rows = near.rank == 2 ? (size_t)near.shape[0] : 1;
    weft_copy_args args = {end_of(&near), end_of(&far), bytes_of(&near) / rows, rows,
                           is_on_host(to) || is_on_host(from) ? &operation->end_event : NULL};
    return device->backend->copy(device->native, stream->native, &args);
}

weft_rt_status weft_copy_direct(weft_stream *stream, const weft_view *to, const weft_view *from)
{
    weft_use uses[] = {weft_view_use(to, WEFT_WRITE), weft_view_use(from, WEFT_READ)};
    const char *name = is_on_host(to) == is_on_host(from) ? "copy"
                       : is_on_host(to)                   ? "download"
                                                          : "upload";
    weft_operation operation = {
        .stream = stream, .name = name, .uses = uses, .use_count = 2, .is_copy = true};
    WEFT_RT_TRY(weft_operation_begin(&operation));
    return weft_operation_end(&operation, enqueue_copy(&operation, to, from));
}

static weft_rt_status copy_by_way_of(weft_device *device, weft_stream *stream, const weft_view *to,
                                     const weft_view *from)
{
    weft_view between;
    WEFT_RT_TRY(weft_view_new(device, stream, to->type, to->rank, to->shape, &between));
    weft_rt_status status = weft_copy(stream, &between, from);
    if (status == WEFT_RT_OK)
        status = weft_copy(stream, to, &between);
    weft_buffer_release(between.buffer);
    return status;
}

static bool is_same_view(const weft_view *a, const weft_view *b)
{
    return a->buffer == b->buffer && a->offset == b->offset &&
           memcmp(a->strides, b->strides, (size_t)a->rank * sizeof a->strides[0]) == 0;
}

static weft_rt_status copy_within(weft_stream *stream, const weft_view *to, const weft_view *from)
{
    if (is_same_view(to, from))
        return WEFT_RT_OK;
    if (weft_view_overlaps(to, from))
        return copy_by_way_of(stream->device, stream, to, from);
    /* A copy engine needs no compiling, but moves rows at half of a kernel's speed. */
    bool for_engine = to->rank == 1 || bytes_of(to) < 16 * WEFT_MIB;
    if (is_on_host(to) || (for_engine && is_rectangle(to) && is_rectangle(from)))
        return weft_copy_direct(stream, to, from);
    return weft_own_gather(stream, to, from);
}

/* A host view that is dense in another order than the device's, such as a
 * transpose, crosses in its own order: the device rearranges it far faster. */
static weft_rt_status transfer_in_host_order(weft_stream *stream, const weft_view *to,
                                             const weft_view *from)
{
    weft_view target = *to, source = *from, *host = is_on_host(to) ? &target : &source;
    weft_views_simplify(host, is_on_host(to) ? &source : &target);
    weft_rt_status status = WEFT_RT_OUT_OF_MEMORY;
    if (is_rectangle(host) && bytes_of(host) >= 64 * WEFT_KIB)
        status = copy_by_way_of(stream->device, stream, &target, &source);
    return status == WEFT_RT_OUT_OF_MEMORY ? weft_stage(stream, to, from) : status;
}

static weft_rt_status transfer(weft_stream *stream, const weft_view *to, const weft_view *from)
{
    weft_device *gpu = stream->device;
    const weft_view *host = is_on_host(to) ? to : from, *remote = is_on_host(to) ? from : to;
    if (!is_rectangle(remote) && !weft_view_is_contiguous(remote))
        return copy_by_way_of(gpu, stream, to, from);
    if (!is_rectangle(host))
        return transfer_in_host_order(stream, to, from);
    if (!gpu->backend->pin)
        return weft_stage(stream, to, from);
    if (bytes_of(host) >= WEFT_PAGED_BYTES)
        WEFT_RT_TRY(weft_buffer_try_pin(host->buffer, gpu));
    return weft_buffer_is_pinned_for(host->buffer, gpu) ? weft_copy_direct(stream, to, from)
                                                        : weft_stage(stream, to, from);
}

weft_rt_status weft_view_check_writable(const weft_view *view)
{
    WEFT_RT_TRY(weft_view_check(view));
    for (int axis = 0; axis < view->rank; axis++)
        if (view->strides[axis] == 0 && view->shape[axis] > 1 && weft_view_count(view) > 0)
            return weft_rt_fail(WEFT_RT_BAD_ARGUMENT,
                                "the destination is broadcast along axis %d; copy it first", axis);
    return WEFT_RT_OK;
}

/* Whether a little host memory can be touched now, with nothing to order or record. */
static bool is_at_hand(const weft_view *view)
{
    return weft_view_at_hand(view) && !weft_tracing && !weft_cpu_injecting &&
           bytes_of(view) <= WEFT_PAGED_BYTES;
}

/* False if the copy needs planning. */
static bool copy_at_hand(const weft_view *to, const weft_view *from)
{
    if (weft_view_is_contiguous(to) && weft_view_is_contiguous(from)) {
        memmove(weft_view_at_hand(to), weft_view_at_hand(from), bytes_of(to));
        return true;
    }
    if (to->rank > 2 || weft_view_overlaps(to, from))
        return false;
    int64_t size = (int64_t)weft_dtype_size(to->type);
    weft_copy_axis axes[2] = {{1, 0, 0}};
    for (int k = 0; k < to->rank; k++)
        axes[2 - to->rank + k] =
            (weft_copy_axis){to->shape[k], to->strides[k] * size, from->strides[k] * size};
    weft_copy_plane(weft_view_at_hand(to), weft_view_at_hand(from), axes[0], axes[1], size);
    return true;
}

weft_rt_status weft_copy(weft_stream *stream, const weft_view *to, const weft_view *from)
{
    WEFT_RT_TRY(weft_view_check_writable(to));
    WEFT_RT_TRY(weft_view_check(from));
    if (to->type != from->type || to->rank != from->rank ||
        memcmp(to->shape, from->shape, (size_t)to->rank * sizeof to->shape[0]) != 0)
        return weft_rt_fail(WEFT_RT_BAD_ARGUMENT, "the two ends of a copy differ in type or shape");
    if (weft_view_count(to) == 0)
        return WEFT_RT_OK;
    if (is_at_hand(to) && is_at_hand(from) && copy_at_hand(to, from))
        return WEFT_RT_OK;
    weft_device *to_device = to->buffer->device, *from_device = from->buffer->device;
    if (to_device != from_device && !is_on_host(to) && !is_on_host(from))
        return copy_by_way_of(weft_device_cpu(), stream, to, from);

    bool downloading = is_on_host(to) && !is_on_host(from);
    WEFT_RT_TRY(weft_stream_choose(stream, downloading ? from_device : to_device, &stream));
    weft_view target = *to, source = *from;
    weft_views_simplify(downloading ? &source : &target, downloading ? &target : &source);
    return to_device == from_device ? copy_within(stream, &target, &source)
                                    : transfer(stream, &target, &source);
}

weft_rt_status weft_copy_bytes(weft_stream *stream, weft_buffer *to, size_t to_offset_bytes,
                               weft_buffer *from, size_t from_offset_bytes, size_t bytes)
{
    WEFT_RT_TRY(weft_buffer_check_range(to, to_offset_bytes, bytes));
    WEFT_RT_TRY(weft_buffer_check_range(from, from_offset_bytes, bytes));
    weft_view target = weft_view_of_bytes(to, to_offset_bytes, bytes);
    weft_view source = weft_view_of_bytes(from, from_offset_bytes, bytes);
    return weft_copy(stream, &target, &source);
}

static weft_rt_status enqueue_fill(weft_stream *stream, const weft_view *to, const void *element)
{
    const weft_device *device = stream->device;
    if (weft_device_is_host(device))
        return weft_cpu_fill(stream->native, to, element);
    size_t size = weft_dtype_size(to->type);
    return device->backend->fill(device->native, stream->native, to->buffer->data,
                                 (size_t)to->offset * size, bytes_of(to), element, size);
}

weft_rt_status weft_fill(weft_stream *stream, const weft_view *to, const void *element)
{
    WEFT_RT_TRY(weft_view_check(to));
    if (weft_view_count(to) == 0)
        return WEFT_RT_OK;
    if (is_at_hand(to) && weft_view_is_contiguous(to)) {
        weft_cpu_repeat(weft_view_at_hand(to), bytes_of(to), element, weft_dtype_size(to->type));
        return WEFT_RT_OK;
    }
    WEFT_RT_TRY(weft_stream_choose(stream, to->buffer->device, &stream));
    weft_view target = *to;
    for (int axis = 0; axis < target.rank; axis++)
        if (target.strides[axis] == 0)
            target.shape[axis] = 1;
    weft_view twin = target;
    weft_views_simplify(&target, &twin);
    if (is_on_host(to) || weft_view_is_contiguous(&target)) {
        weft_use use = weft_view_use(&target, WEFT_WRITE);
        weft_operation operation = {.stream = stream, .name = "fill", .uses = &use, .use_count = 1};
        WEFT_RT_TRY(weft_operation_begin(&operation));
        weft_rt_status status =
            weft_operation_end(&operation, enqueue_fill(stream, &target, element));
        if (status != WEFT_RT_UNSUPPORTED)
            return status;
    }
    return weft_own_fill(stream, &target, element);
}

weft_rt_status weft_fill_bytes(weft_stream *stream, weft_buffer *to, size_t offset_bytes,
                               size_t bytes, uint8_t byte)
{
    WEFT_RT_TRY(weft_buffer_check_range(to, offset_bytes, bytes));
    weft_view target = weft_view_of_bytes(to, offset_bytes, bytes);
    return weft_fill(stream, &target, &byte);
}
