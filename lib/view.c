/* view.c: element types, and the arithmetic of strided views. */
#include "lib/internal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    size_t size;
} types[] = {
    [WEFT_F64] = {"f64", 8}, [WEFT_F32] = {"f32", 4},    [WEFT_S64] = {"s64", 8},
    [WEFT_S32] = {"s32", 4}, [WEFT_U8] = {"u8", 1},      [WEFT_BOOL] = {"bool", 1},
    [WEFT_C64] = {"c64", 8}, [WEFT_C128] = {"c128", 16}, [WEFT_S8] = {"s8", 1},
    [WEFT_F16] = {"f16", 2},
};

size_t weft_dtype_size(weft_dtype type)
{
    return types[type].size;
}

const char *weft_dtype_name(weft_dtype type)
{
    return (size_t)type < WEFT_COUNT_OF(types) ? types[type].name : "unknown";
}

bool weft_dtype_parse(const char *name, weft_dtype *out)
{
    for (int type = 0; type < WEFT_DTYPE_COUNT; type++) {
        if (strcmp(name, types[type].name) == 0) {
            *out = (weft_dtype)type;
            return true;
        }
    }
    return false;
}

/* Empty axes count as 1, so that the strides of an empty view cannot overflow. */
static weft_rt_status check_shape(weft_dtype type, int rank, const int64_t *shape)
{
    if ((unsigned)type >= WEFT_DTYPE_COUNT)
        return weft_rt_fail(WEFT_RT_BAD_ARGUMENT, "unknown element type: %d", (int)type);
    if (rank < 0 || rank > WEFT_MAX_RANK)
        return weft_rt_fail(WEFT_RT_BAD_ARGUMENT, "an array has at most %d axes, not %d",
                            WEFT_MAX_RANK, rank);
    int64_t bytes = (int64_t)types[type].size;
    for (int axis = 0; axis < rank; axis++) {
        if (shape[axis] < 0)
            return weft_rt_fail(WEFT_RT_BAD_ARGUMENT, "axis %d has a negative length: %" PRId64,
                                axis, shape[axis]);
        if (__builtin_mul_overflow(bytes, weft_max64(shape[axis], 1), &bytes))
            return weft_rt_fail(WEFT_RT_BAD_ARGUMENT,
                                "the shape is too large: its size in bytes overflows 63 bits at "
                                "axis %d, of length %" PRId64,
                                axis, shape[axis]);
    }
    return WEFT_RT_OK;
}

static void lay_out(weft_view *view, weft_buffer *buffer, weft_dtype type, int rank,
                    const int64_t *shape)
{
    view->buffer = buffer;
    view->offset = 0;
    view->type = type;
    view->rank = rank;
    int64_t stride = 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        view->shape[axis] = shape[axis];
        view->strides[axis] = stride;
        stride *= weft_max64(shape[axis], 1);
    }
}

weft_rt_status weft_view_init(weft_view *view, weft_dtype type, int rank, const int64_t *shape,
                              size_t *bytes)
{
    WEFT_RT_TRY(check_shape(type, rank, shape));
    lay_out(view, NULL, type, rank, shape);
    *bytes = (size_t)weft_view_count(view) * types[type].size;
    return WEFT_RT_OK;
}

weft_rt_status weft_view_new(weft_device *device, weft_stream *stream, weft_dtype type, int rank,
                             const int64_t *shape, weft_view *view)
{
    WEFT_RT_TRY(check_shape(type, rank, shape));
    if (!device->info.has_f64 && (type == WEFT_F64 || type == WEFT_C128))
        return weft_rt_fail(WEFT_RT_UNSUPPORTED, "%s has no f64; use f32 or another device",
                            device->info.name);
    size_t bytes = types[type].size;
    for (int axis = 0; axis < rank; axis++)
        bytes *= (size_t)shape[axis];
    weft_buffer *buffer = NULL;
    WEFT_RT_TRY(weft_buffer_new(device, stream, bytes, &buffer));
    lay_out(view, buffer, type, rank, shape);
    return WEFT_RT_OK;
}

/* A misaligned access would disable a GPU for the rest of the process. */
static weft_rt_status check_alignment(const weft_buffer *buffer, weft_dtype type)
{
    size_t size = types[type].size;
    if (((uintptr_t)buffer->data & (size - 1)) == 0 || weft_device_is_host(buffer->device) ||
        !buffer->device->info.traits.has_addresses)
        return WEFT_RT_OK;
    return weft_rt_fail(WEFT_RT_BAD_ARGUMENT, "%s data at %p is not aligned to %zu bytes",
                        types[type].name, buffer->data, size);
}

weft_rt_status weft_view_check(const weft_view *view)
{
    WEFT_RT_TRY(check_shape(view->type, view->rank, view->shape));
    if (!view->buffer)
        return weft_rt_fail(WEFT_RT_BAD_ARGUMENT, "the view has no buffer");
    if (weft_view_count(view) == 0)
        return WEFT_RT_OK;
    WEFT_RT_TRY(check_alignment(view->buffer, view->type));
    int64_t low = view->offset, high = view->offset;
    bool overflow = false;
    for (int axis = 0; axis < view->rank; axis++) {
        int64_t reach;
        overflow |= __builtin_mul_overflow(view->shape[axis] - 1, view->strides[axis], &reach);
        int64_t *bound = reach < 0 ? &low : &high;
        overflow |= __builtin_add_overflow(*bound, reach, bound);
    }
    int64_t end;
    overflow |= __builtin_mul_overflow((uint64_t)high + 1, types[view->type].size, &end);
    if (overflow || low < 0 || (size_t)end > view->buffer->bytes)
        return weft_rt_fail(WEFT_RT_BAD_ARGUMENT,
                            "the view reaches %s elements %" PRId64 " to %" PRId64
                            ", outside its buffer of %zu bytes",
                            types[view->type].name, low, high, view->buffer->bytes);
    return WEFT_RT_OK;
}

int64_t weft_view_count(const weft_view *view)
{
    int64_t count = 1;
    for (int axis = 0; axis < view->rank; axis++)
        count *= view->shape[axis];
    return count;
}

bool weft_view_is_contiguous(const weft_view *view)
{
    int64_t stride = 1;
    bool contiguous = true;
    for (int axis = view->rank - 1; axis >= 0; axis--) {
        contiguous &= view->shape[axis] == 1 || view->strides[axis] == stride;
        stride *= view->shape[axis];
    }
    return contiguous || stride == 0;
}

void weft_view_span(const weft_view *view, size_t *first, size_t *end)
{
    int64_t low = view->offset, high = view->offset;
    for (int axis = 0; axis < view->rank; axis++) {
        if (view->shape[axis] == 0) {
            *first = *end = 0;
            return;
        }
        int64_t reach = (view->shape[axis] - 1) * view->strides[axis];
        *(reach < 0 ? &low : &high) += reach;
    }
    *first = (size_t)low * types[view->type].size;
    *end = (size_t)(high + 1) * types[view->type].size;
}

bool weft_view_overlaps(const weft_view *a, const weft_view *b)
{
    const weft_device *device = a->buffer->device;
    if (device != b->buffer->device)
        return false;
    bool distinct_handles =
        !device->info.traits.has_addresses && a->buffer->data != b->buffer->data;
    bool distinct_owners = a->buffer != b->buffer && a->buffer->capacity && b->buffer->capacity;
    if (distinct_handles || distinct_owners)
        return false;
    size_t a_first, a_end, b_first, b_end;
    weft_view_span(a, &a_first, &a_end);
    weft_view_span(b, &b_first, &b_end);
    uintptr_t a_base = (uintptr_t)a->buffer->data, b_base = (uintptr_t)b->buffer->data;
    return a_first < a_end && b_first < b_end && a_base + a_first < b_base + b_end &&
           b_base + b_first < a_base + a_end;
}

weft_use weft_view_use(const weft_view *view, weft_access access)
{
    weft_use use = {.buffer = view->buffer, .access = access};
    weft_view_span(view, &use.first_byte, &use.end_byte);
    if (access == WEFT_WRITE &&
        (size_t)weft_view_count(view) * types[view->type].size != use.end_byte - use.first_byte)
        use.access = WEFT_UPDATE;
    return use;
}

weft_argument weft_argument_view(const weft_view *view, weft_access access)
{
    weft_use use = weft_view_use(view, access);
    size_t offset = use.end_byte ? (size_t)view->offset * types[view->type].size : 0;
    return (weft_argument){.use = use, .offset_bytes = offset};
}

weft_view weft_view_slice(const weft_view *view, int axis, int64_t start, int64_t count)
{
    weft_view slice = *view;
    slice.offset += start * view->strides[axis];
    slice.shape[axis] = count;
    return slice;
}

weft_view weft_view_flip(const weft_view *view)
{
    int row = view->rank - 2, column = view->rank - 1;
    weft_view flipped = *view;
    flipped.shape[row] = view->shape[column];
    flipped.shape[column] = view->shape[row];
    flipped.strides[row] = view->strides[column];
    flipped.strides[column] = view->strides[row];
    return flipped;
}

weft_rt_status weft_view_new_like(weft_stream *stream, const weft_view *view, weft_view *out)
{
    return weft_view_new(stream->device, stream, view->type, view->rank, view->shape, out);
}

weft_view weft_view_of_bytes(weft_buffer *buffer, size_t offset, size_t bytes)
{
    return (weft_view){buffer, (int64_t)offset, WEFT_U8, 1, {(int64_t)bytes}, {1}};
}

void weft_views_simplify(weft_view *lead, weft_view *other)
{
    struct axis {
        int64_t length, lead_stride, other_stride;
    } axes[WEFT_MAX_RANK];
    int count = 0;
    for (int i = 0; i < lead->rank; i++) {
        struct axis axis = {lead->shape[i], lead->strides[i], other->strides[i]};
        if (axis.length == 1)
            continue;
        if (axis.lead_stride < 0) {
            lead->offset += (axis.length - 1) * axis.lead_stride;
            other->offset += (axis.length - 1) * axis.other_stride;
            axis = (struct axis){axis.length, -axis.lead_stride, -axis.other_stride};
        }
        int at = count++;
        for (; at > 0 && axes[at - 1].lead_stride < axis.lead_stride; at--)
            axes[at] = axes[at - 1];
        axes[at] = axis;
    }
    if (count == 0)
        axes[count++] = (struct axis){1, 1, 1};

    int rank = 0;
    for (int i = 0; i < count; i++) {
        struct axis axis = axes[i];
        if (rank > 0 && lead->strides[rank - 1] == axis.length * axis.lead_stride &&
            other->strides[rank - 1] == axis.length * axis.other_stride)
            axis.length *= lead->shape[--rank];
        lead->shape[rank] = other->shape[rank] = axis.length;
        lead->strides[rank] = axis.lead_stride;
        other->strides[rank++] = axis.other_stride;
    }
    lead->rank = other->rank = rank;
}
