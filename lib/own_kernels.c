/* own_kernels.c: the GPU kernels with which the runtime moves strided data. */
#include "lib/internal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_BLOCKS (1 << 22)

weft_rt_status weft_own_kernel(weft_device *device, int which, const char *entry,
                               const char *definitions, const char *text, weft_kernel **out)
{
    weft_kernel *kernel = device->own_kernels[which];
    if (!kernel) {
        char *source = NULL;
        if (asprintf(&source, "%s%s\n%s\n", device->info.traits.dialect, definitions, text) < 0)
            return weft_rt_no_host_memory();
        weft_rt_status status = weft_kernel_compile(device, source, entry, NULL, &kernel);
        free(source);
        WEFT_RT_TRY(status);
        device->own_kernels[which] = kernel;
    }
    *out = kernel;
    return WEFT_RT_OK;
}

weft_rt_status weft_own_launch(weft_stream *stream, weft_kernel *kernel, int64_t blocks,
                               const weft_argument *arguments, int argument_count)
{
    weft_launch launch = {.arguments = arguments,
                          .argument_count = argument_count,
                          .grid = {(uint32_t)weft_min64(blocks, MAX_BLOCKS), 1, 1},
                          .block = {WEFT_OWN_BLOCK, 1, 1}};
    return weft_kernel_launch(stream, kernel, &launch);
}

/* Integers of an element's size: they move its bits whatever the device can compute. */
static const char *raw_types(weft_dtype type)
{
    switch (weft_dtype_size(type)) {
    case 1: return "typedef unsigned char target; typedef target source;";
    case 4: return "typedef unsigned int target; typedef target source;";
    case 8: return "typedef unsigned long target; typedef target source;";
    default: return "typedef ulong2 target; typedef target source;";
    }
}

/* Matches `layout` in the kernel text. */
typedef struct layout {
    int64_t count, rank, to_offset, from_offset;
    int64_t shape[WEFT_MAX_RANK], to_strides[WEFT_MAX_RANK], from_strides[WEFT_MAX_RANK];
} layout;

_Static_assert(WEFT_MAX_RANK == 8, "the kernel text spells out the rank");

/* clang-format off */
#define LAYOUT_TEXT WEFT_KERNEL_TEXT(                                                              \
    typedef struct {                                                                               \
        long count, rank, to_offset, from_offset, shape[8], to_strides[8], from_strides[8];        \
    } layout;)

static const char strided_text[] = LAYOUT_TEXT WEFT_KERNEL_TEXT(
    FUNCTION void locate(const layout *l, long index, long *to, long *from)
    {
        *to = l->to_offset;
        *from = l->from_offset;
        UNROLL for (int axis = 7; axis > 0; axis--) {
            if (axis < l->rank) {
                long rest = index / l->shape[axis], at = index - rest * l->shape[axis];
                *to += at * l->to_strides[axis];
                *from += at * l->from_strides[axis];
                index = rest;
            }
        }
        *to += index * l->to_strides[0];
        *from += index * l->from_strides[0];
    }

    KERNEL void strided_copy(GLOBAL target *to, GLOBAL const source *from, layout l)
    {
        for (long i = BLOCK * 256 + THREAD, t, f; i < l.count; i += BLOCKS * 256) {
            locate(&l, i, &t, &f);
            to[t] = from[f];
        }
    }

    KERNEL void strided_fill(GLOBAL target *to, target value, layout l)
    {
        for (long i = BLOCK * 256 + THREAD, t, f; i < l.count; i += BLOCKS * 256) {
            locate(&l, i, &t, &f);
            to[t] = value;
        }
    });

/* Each tile is read along the source's finer axis and written along its rows. */
static const char arrange_text[] = LAYOUT_TEXT WEFT_KERNEL_TEXT(
    KERNEL void arrange(GLOBAL target *to, GLOBAL const source *from, layout l)
    {
        SHARED __align__(16) source tile[32][33];
        long rows = l.shape[0], columns = l.shape[1], across = (columns + 31) / 32;
        int x = THREAD % 32, y = THREAD / 32, flipped = l.from_strides[1] != 1;
        for (long index = BLOCK; index < (rows + 31) / 32 * across; index += BLOCKS) {
            long top = index / across * 32, left = index % across * 32;
            UNROLL for (int step = 0; step < 32; step += 8) {
                int r = flipped ? x : y + step, c = flipped ? y + step : x;
                if (top + r < rows && left + c < columns)
                    tile[r][c] = from[l.from_offset + (top + r) * l.from_strides[0] +
                                      (left + c) * l.from_strides[1]];
            }
            BARRIER();
            UNROLL for (int step = 0; step < 32; step += 8)
                if (top + y + step < rows && left + x < columns)
                    to[l.to_offset + (top + y + step) * l.to_strides[0] + left + x] =
                        tile[y + step][x];
            BARRIER();
        }
    });
/* clang-format on */

static layout layout_of(const weft_view *to, const weft_view *from)
{
    layout result = {weft_view_count(to), to->rank, to->offset, from->offset, {0}, {0}, {0}};
    size_t bytes = (size_t)to->rank * sizeof(int64_t);
    memcpy(result.shape, to->shape, bytes);
    memcpy(result.to_strides, to->strides, bytes);
    memcpy(result.from_strides, from->strides, bytes);
    return result;
}

static weft_rt_status launch_strided(weft_stream *stream, weft_kernel *kernel, int64_t blocks,
                                     const weft_view *to, const weft_view *from,
                                     weft_argument source)
{
    layout shape = layout_of(to, from);
    weft_argument arguments[] = {
        {.use = weft_view_use(to, WEFT_WRITE)}, source, WEFT_ARGUMENT_VALUE(shape)};
    return weft_own_launch(stream, kernel, blocks, arguments, 3);
}

weft_rt_status weft_own_gather(weft_stream *stream, const weft_view *to, const weft_view *from)
{
    weft_kernel *kernel = NULL;
    WEFT_RT_TRY(weft_own_kernel(stream->device, WEFT_OWN_GATHER + (int)to->type, "strided_copy",
                                raw_types(to->type), strided_text, &kernel));
    return launch_strided(stream, kernel, weft_divide_up(weft_view_count(to), 2 * WEFT_OWN_BLOCK),
                          to, from, (weft_argument){.use = weft_view_use(from, WEFT_READ)});
}

weft_rt_status weft_own_fill(weft_stream *stream, const weft_view *to, const void *element)
{
    weft_kernel *kernel = NULL;
    WEFT_RT_TRY(weft_own_kernel(stream->device, WEFT_OWN_FILL + (int)to->type, "strided_fill",
                                raw_types(to->type), strided_text, &kernel));
    weft_argument value = {.value = element, .value_bytes = weft_dtype_size(to->type)};
    return launch_strided(stream, kernel, weft_divide_up(weft_view_count(to), 4 * WEFT_OWN_BLOCK),
                          to, to, value);
}

weft_rt_status weft_own_arrange(weft_stream *stream, const weft_view *to, const weft_view *from)
{
    int which = WEFT_OWN_ARRANGE + (int)to->type;
    const char *types = raw_types(to->type);
    if (to->type != from->type) {
        which = to->type == WEFT_F64 ? WEFT_OWN_WIDEN : WEFT_OWN_NARROW;
        types = to->type == WEFT_F64 ? "typedef double target; typedef float source;"
                                     : "typedef float target; typedef double source;";
    }
    weft_kernel *kernel = NULL;
    WEFT_RT_TRY(weft_own_kernel(stream->device, which, "arrange", types, arrange_text, &kernel));
    int64_t tiles = weft_divide_up(to->shape[0], 32) * weft_divide_up(to->shape[1], 32);
    return launch_strided(stream, kernel, tiles, to, from,
                          (weft_argument){.use = weft_view_use(from, WEFT_READ)});
}
