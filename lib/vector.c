/* vector.c: two fixed kernels on f32 vectors, for every device. */
#include "lib/internal.h"

#include <inttypes.h>

/* C may be A or B, so the compiler cannot move a load past a store: all four loads come first. */
/* clang-format off */
static const char vector_text[] = WEFT_KERNEL_TEXT(
    KERNEL void vector_add(GLOBAL float *c, long c_offset, GLOBAL const float *a, long a_offset,
                           GLOBAL const float *b, long b_offset, long count)
    {
        for (long first = BLOCK * 1024 + THREAD; first < count; first += BLOCKS * 1024) {
            float sums[4];
            for (int k = 0; k < 4; k++) {
                long i = first + 256 * k;
                sums[k] = i < count ? a[a_offset + i] + b[b_offset + i] : 0;
            }
            for (int k = 0; k < 4; k++)
                if (first + 256 * k < count)
                    c[c_offset + first + 256 * k] = sums[k];
        }
    });
/* clang-format on */

static float *vector_at(void *const *arguments, int index)
{
    return *(float **)arguments[2 * index] + *(int64_t *)arguments[2 * index + 1];
}

static void add_on_cpu(void *const *arguments, int64_t begin, int64_t end)
{
    float *c = vector_at(arguments, 0);
    const float *a = vector_at(arguments, 1), *b = vector_at(arguments, 2);
    for (int64_t i = begin; i < end; i++)
        c[i] = a[i] + b[i];
}

/* VIEWS are c, a and b, all on STREAM's device. */
static weft_rt_status launch_add(weft_stream *stream, const weft_view views[3])
{
    int64_t count = views[0].shape[0];
    weft_argument arguments[7] = {[6] = WEFT_ARGUMENT_VALUE(count)};
    for (size_t i = 0; i < 3; i++) {
        arguments[2 * i].use = weft_view_use(&views[i], i == 0 ? WEFT_WRITE : WEFT_READ);
        arguments[2 * i + 1] = WEFT_ARGUMENT_VALUE(views[i].offset);
    }
    weft_device *device = stream->device;
    weft_kernel *kernel = NULL;
    if (weft_device_is_host(device)) {
        kernel = device->own_kernels[WEFT_OWN_ADD];
        if (!kernel) {
            WEFT_RT_TRY(weft_kernel_wrap(device, (void *)add_on_cpu, "vector_add", &kernel));
            device->own_kernels[WEFT_OWN_ADD] = kernel;
        }
        weft_launch launch = {.arguments = arguments, .argument_count = 7, .count = count};
        return weft_kernel_launch(stream, kernel, &launch);
    }
    WEFT_RT_TRY(weft_own_kernel(device, WEFT_OWN_ADD, "vector_add", "", vector_text, &kernel));
    return weft_own_launch(stream, kernel, weft_divide_up(count, 4 * WEFT_OWN_BLOCK), arguments, 7);
}

static weft_rt_status first_elements(const weft_view *view, int64_t count, weft_view *out)
{
    WEFT_RT_TRY(weft_view_check(view));
    if (view->type != WEFT_F32 || !weft_view_is_contiguous(view))
        return weft_rt_fail(WEFT_RT_BAD_ARGUMENT, "a vector is not contiguous f32 data");
    if (count < 0 || count > weft_view_count(view))
        return weft_rt_fail(WEFT_RT_BAD_ARGUMENT,
                            "a count of %" PRId64 " does not fit a vector of %" PRId64 " values",
                            count, weft_view_count(view));
    *out = (weft_view){view->buffer, view->offset, WEFT_F32, 1, {count}, {1}};
    return WEFT_RT_OK;
}

static bool is_same_vector(const weft_view *a, const weft_view *b)
{
    return a->buffer == b->buffer && a->offset == b->offset;
}

/* Replace each of VIEWS that the kernel cannot use in place by a new one in OWNED. */
static weft_rt_status add_through_copies(weft_stream *stream, const weft_view views[3],
                                         weft_buffer *owned[3])
{
    weft_view local[3] = {views[0], views[1], views[2]};
    for (int i = 0; i < 3; i++) {
        bool shifted =
            weft_view_overlaps(&views[i], &views[0]) && !is_same_vector(&views[i], views);
        if (i == 2 && is_same_vector(&views[1], &views[2])) {
            local[2] = local[1];
        } else if (views[i].buffer->device != stream->device || shifted) {
            WEFT_RT_TRY(weft_view_new_like(stream, &views[i], &local[i]));
            owned[i] = local[i].buffer;
            if (i > 0)
                WEFT_RT_TRY(weft_copy(stream, &local[i], &views[i]));
        }
    }
    WEFT_RT_TRY(launch_add(stream, local));
    return owned[0] ? weft_copy(stream, &views[0], &local[0]) : WEFT_RT_OK;
}

weft_rt_status weft_vector_add(weft_stream *stream, const weft_view *a, const weft_view *b,
                               const weft_view *c, int64_t count)
{
    weft_view views[3] = {*c, *a, *b};
    WEFT_RT_TRY(first_elements(c, count, &views[0]));
    WEFT_RT_TRY(first_elements(a, count, &views[1]));
    WEFT_RT_TRY(first_elements(b, count, &views[2]));
    if (count == 0)
        return WEFT_RT_OK;
    if (!stream)
        WEFT_RT_TRY(weft_stream_default(c->buffer->device, &stream));
    weft_buffer *owned[3] = {0};
    weft_rt_status status = add_through_copies(stream, views, owned);
    for (int i = 0; i < 3; i++)
        weft_buffer_release(owned[i]);
    return status;
}

weft_rt_status weft_vector_double(weft_stream *stream, const weft_view *data, int64_t count)
{
    return weft_vector_add(stream, data, data, data, count);
}
