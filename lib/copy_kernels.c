/* copy_kernels.c: the GPU kernels with which the runtime moves strided data. */
#include "lib/internal.h"

#include <stdlib.h>

/* Integers of an element's size: they move its bits whatever the device can compute. */
#define RAW(type, offset)                                                                          \
    "typedef " #type " target; typedef target source; typedef " #offset " offset;"
#define RAW_TYPES(offset)                                                                          \
    RAW(unsigned char, offset), RAW(unsigned int, offset), RAW(unsigned long, offset),             \
        RAW(ulong2, offset)

enum { RAW_TYPE_COUNT = 4, STRIDED_ITEMS = 4, LEAST_TILED_ELEMENTS = 512, SHORT_SIDE = 64 };

_Static_assert(2 * RAW_TYPE_COUNT <= WEFT_DTYPE_COUNT, "each has its place in own_kernels");

static const char *const raw_types[] = {RAW_TYPES(int), RAW_TYPES(long)};

/* Matches `layout` in the kernel text. */
typedef struct layout {
    int64_t count, rank, to_offset, from_offset;
    int64_t rows, columns, tile_rows, tile_columns; /* of `arrange` */
    struct axis {
        int64_t extent, to, from; /* and two strides */
        uint32_t reciprocal, shift;
    } axes[WEFT_MAX_RANK];
} layout;

_Static_assert(WEFT_MAX_RANK == 8, "the kernel text spells out the rank");

/* clang-format off */
#define LAYOUT_TEXT WEFT_KERNEL_TEXT(                                                              \
    typedef struct {                                                                               \
        long count, rank, to_offset, from_offset, rows, columns, tile_rows, tile_columns;          \
        struct { long extent, to, from; unsigned reciprocal, shift; } axes[8];                     \
    } layout;)

/* A thread has four elements in flight. Narrow offsets are divided by multiplying. */
static const char strided_text[] = LAYOUT_TEXT WEFT_KERNEL_TEXT(
    FUNCTION void locate(const layout *l, long first, offset *to, offset *from)
    {
        offset index[4];
        UNROLL for (int u = 0; u < 4; u++) {
            index[u] = (offset)first + u * 256 < (offset)l->count ? (offset)first + u * 256 : 0;
            to[u] = from[u] = 0;
        }
        UNROLL for (int axis = 7; axis >= 0; axis--) {
            if (axis >= (int)l->rank)
                continue;
            UNROLL for (int u = 0; u < 4; u++) {
                unsigned low = (unsigned)index[u];
                unsigned high = (unsigned)((unsigned long)low * l->axes[axis].reciprocal >> 32);
                offset rest = axis == 0           ? 0
                              : sizeof(offset) == 4 ? (offset)((high + low) >> l->axes[axis].shift)
                                                    : (offset)(index[u] / l->axes[axis].extent);
                offset at = index[u] - rest * (offset)l->axes[axis].extent;
                to[u] += at * (offset)l->axes[axis].to;
                from[u] += at * (offset)l->axes[axis].from;
                index[u] = rest;
            }
        }
    }

    KERNEL void strided_copy(GLOBAL target *to, GLOBAL const source *from, layout l)
    {
        for (long i = BLOCK * 1024 + THREAD; i < l.count; i += BLOCKS * 1024) {
            offset t[4], f[4];
            source held[4];
            locate(&l, i, t, f);
            UNROLL for (int u = 0; u < 4; u++)
                held[u] = (from + l.from_offset)[f[u]];
            UNROLL for (int u = 0; u < 4; u++)
                if (i + u * 256 < l.count)
                    (to + l.to_offset)[t[u]] = held[u];
        }
    }

    KERNEL void strided_fill(GLOBAL target *to, target value, layout l)
    {
        for (long i = BLOCK * 1024 + THREAD; i < l.count; i += BLOCKS * 1024) {
            offset t[4], f[4];
            locate(&l, i, t, f);
            UNROLL for (int u = 0; u < 4; u++)
                if (i + u * 256 < l.count)
                    (to + l.to_offset)[t[u]] = value;
        }
    });

/* The first two axes are a tile's columns and rows, and their extents count tiles. A tile is read
 * along the source's finer axis and written along its rows. Its pitch is odd, to use every bank. */
static const char arrange_text[] = LAYOUT_TEXT WEFT_KERNEL_TEXT(
    enum { ITEMS = sizeof(source) > 4 ? 4 : 8 };

    KERNEL void arrange(GLOBAL target *to, GLOBAL const source *from, layout l)
    {
        SHARED source tile[ITEMS * 384];
        const int height = (int)l.tile_rows, width = (int)l.tile_columns, pitch = height | 1;
        const int down = l.axes[0].from != 1, run = down ? height : width;
        const offset fine = down ? l.axes[1].from : 1, coarse = down ? l.axes[0].from : l.axes[1].from;
        const unsigned per_width = l.axes[0].reciprocal;
        const unsigned per_run = down ? l.axes[1].reciprocal : per_width;
        const unsigned index = (unsigned)BLOCK, across = (unsigned)l.axes[0].extent;
        const long left = (long)(index % across) * width;
        const long top = (long)(index / across % (unsigned)l.axes[1].extent) * height;
        unsigned outer = index / across / (unsigned)l.axes[1].extent;
        to += l.to_offset + left * l.axes[0].to + top * l.axes[1].to;
        from += l.from_offset + left * l.axes[0].from + top * l.axes[1].from;
        UNROLL for (int axis = 2; axis < 8; axis++) {
            if (axis >= (int)l.rank)
                break;
            const unsigned extent = (unsigned)l.axes[axis].extent, at = outer % extent;
            to += at * l.axes[axis].to;
            from += at * l.axes[axis].from;
            outer /= extent;
        }
        const unsigned rows = l.rows - top < height ? (unsigned)(l.rows - top) : height;
        const unsigned columns = l.columns - left < width ? (unsigned)(l.columns - left) : width;
        const unsigned lines = down ? columns : rows, length = down ? rows : columns;
        source held[ITEMS];
        int slot[ITEMS];
        UNROLL for (int u = 0; u < ITEMS; u++) {
            const unsigned k = u * 256 + THREAD, line = k * per_run >> 21, at = k - line * run;
            const bool inside = line < lines && at < length;
            slot[u] = inside ? line * (down ? pitch : 1) + at * (down ? 1 : pitch) : -1;
            held[u] = from[inside ? (int)at * fine + (int)line * coarse : 0];
        }
        UNROLL for (int u = 0; u < ITEMS; u++)
            if (slot[u] >= 0)
                tile[slot[u]] = held[u];
        BARRIER();
        UNROLL for (int u = 0; u < ITEMS; u++) {
            const unsigned k = u * 256 + THREAD, r = k * per_width >> 21, c = k - r * width;
            if (r < rows && c < columns)
                to[(int)r * (offset)l.axes[1].to + (int)c * (offset)l.axes[0].to] = tile[c * pitch + r];
        }
    });

/* Neighbouring blocks take different parts, so that the cache joins what they write to one row. */
#define EACH_PART(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)
#define PART_PARAMETER(k) "GLOBAL const source *part" #k ", "
#define PART_CHOICE(k) "k == " #k " ? part" #k " : "

static const char join_text[] = WEFT_KERNEL_TEXT(
    typedef struct {
        long count, pitch;
        struct { long size, to_offset, from_offset, width; unsigned reciprocal, shift; } parts[16];
    } layout;)
    "KERNEL void join(GLOBAL target *to, " EACH_PART(PART_PARAMETER) "layout l) {"
    "const unsigned k = (unsigned)BLOCK % (unsigned)l.count;"
    "GLOBAL const source *from = " EACH_PART(PART_CHOICE) "0;"
    WEFT_KERNEL_TEXT(
        const unsigned first = (unsigned)BLOCK / (unsigned)l.count * 1024 + THREAD;
        const unsigned size = (unsigned)l.parts[k].size;
        source held[4];
        UNROLL for (int u = 0; u < 4; u++)
            if (first + u * 256 < size)
                held[u] = from[l.parts[k].from_offset + first + u * 256];
        UNROLL for (int u = 0; u < 4; u++) {
            const unsigned i = first + u * 256;
            const unsigned high = (unsigned)((unsigned long)i * l.parts[k].reciprocal >> 32);
            const unsigned row = (high + i) >> l.parts[k].shift;
            if (i < size)
                to[l.parts[k].to_offset + i + row * (l.pitch - l.parts[k].width)] = held[u];
        })
    "}";
/* clang-format on */

/* Matches `layout` in join_text. */
typedef struct joined_parts {
    int64_t count, pitch;
    struct {
        int64_t size, to_offset, from_offset, width;
        uint32_t reciprocal, shift;
    } parts[WEFT_MOST_JOINED];
} joined_parts;

_Static_assert(WEFT_MOST_JOINED == 16, "the kernel text spells out the parts");

static struct axis axis_of(const weft_view *to, const weft_view *from, int axis)
{
    return (struct axis){to->shape[axis], to->strides[axis], from->strides[axis], 0, 0};
}

/* Whether an index or an offset needs more than 32 bits. */
static bool is_wide(const weft_view *to, const weft_view *from)
{
    int64_t span = 0;
    for (int k = 0; k < to->rank; k++)
        span += (llabs(to->strides[k]) + llabs(from->strides[k])) * (to->shape[k] - 1);
    return weft_view_count(to) > INT32_MAX / 2 || span > INT32_MAX;
}

/* The place in raw_types of what a copy needs. */
static int raw_types_for(const weft_view *to, const weft_view *from)
{
    size_t size = weft_dtype_size(to->type);
    return (size == 16 ? 3 : (int)size / 4) + (is_wide(to, from) ? RAW_TYPE_COUNT : 0);
}

/* For narrow indices. */
static void prepare_division(struct axis *axis)
{
    while ((int64_t)1 << axis->shift < axis->extent)
        axis->shift++;
    uint64_t excess = ((uint64_t)1 << axis->shift) - (uint64_t)axis->extent;
    axis->reciprocal = (uint32_t)((excess << 32) / (uint64_t)axis->extent + 1);
}

/* SOURCE is FROM, or the value to fill with. FIRST is the kernel's place for the first raw type. */
static weft_rt_status launch_strided(weft_stream *stream, int first, const char *entry,
                                     const weft_view *to, const weft_view *from,
                                     weft_argument source)
{
    layout shape = {.count = weft_view_count(to), to->rank, to->offset, from->offset};
    for (int k = 0; k < to->rank; k++) {
        shape.axes[k] = axis_of(to, from, k);
        prepare_division(&shape.axes[k]);
    }
    int types = raw_types_for(to, from);
    weft_kernel *kernel = NULL;
    WEFT_RT_TRY(weft_own_kernel(stream->device, first + types, entry, raw_types[types],
                                strided_text, &kernel));
    weft_argument arguments[] = {
        {.use = weft_view_use(to, WEFT_WRITE)}, source, WEFT_ARGUMENT_VALUE(shape)};
    int64_t blocks = weft_divide_up(shape.count, (int64_t)STRIDED_ITEMS * WEFT_OWN_BLOCK);
    return weft_own_launch(stream, kernel, blocks, arguments, 3);
}

weft_rt_status weft_own_fill(weft_stream *stream, const weft_view *to, const void *element)
{
    weft_argument value = {.value = element, .value_bytes = weft_dtype_size(to->type)};
    return launch_strided(stream, WEFT_OWN_FILL, "strided_fill", to, to, value);
}

/* A short side is taken whole, and the other fills the tile with whole memory sectors. */
static void lay_out_tiles(layout *out, const weft_view *to, const weft_view *from, int row_axis)
{
    int last = to->rank - 1;
    *out = (layout){1,
                    2,
                    to->offset,
                    from->offset,
                    to->shape[row_axis],
                    to->shape[last],
                    .axes = {axis_of(to, from, last), axis_of(to, from, row_axis)}};
    int64_t room = weft_dtype_size(from->type) > 4 ? 1024 : 2048;
    bool few_columns = out->columns <= SHORT_SIDE && out->columns < out->rows;
    int64_t side = few_columns ? out->columns : out->rows <= SHORT_SIDE ? out->rows : 32;
    int64_t other = weft_min64(room / side / 16 * 16, 1024);
    out->tile_rows = few_columns ? other : side;
    out->tile_columns = few_columns ? side : other;
    for (int k = 0; k < 2; k++) {
        int64_t length = k == 0 ? out->tile_columns : out->tile_rows;
        out->axes[k].extent = weft_divide_up(out->axes[k].extent, length);
        out->axes[k].reciprocal = (uint32_t)weft_divide_up(1 << 21, length);
    }
    for (int k = last - 1; k >= 0; k--)
        if (k != row_axis)
            out->axes[out->rank++] = axis_of(to, from, k);
    for (int k = 0; k < out->rank; k++)
        out->count *= out->axes[k].extent;
}

static weft_rt_status launch_tiles(weft_stream *stream, const weft_view *to, const weft_view *from,
                                   int row_axis)
{
    int which = WEFT_OWN_ARRANGE + raw_types_for(to, from);
    const char *types = raw_types[raw_types_for(to, from)];
    if (to->type != from->type) {
        which = to->type == WEFT_F64 ? WEFT_OWN_WIDEN : WEFT_OWN_NARROW;
        types = to->type == WEFT_F64
                    ? "typedef double target; typedef float source; typedef long offset;"
                    : "typedef float target; typedef double source; typedef long offset;";
    }
    weft_kernel *kernel = NULL;
    WEFT_RT_TRY(weft_own_kernel(stream->device, which, "arrange", types, arrange_text, &kernel));
    layout shape;
    lay_out_tiles(&shape, to, from, row_axis);
    weft_argument arguments[] = {{.use = weft_view_use(to, WEFT_WRITE)},
                                 {.use = weft_view_use(from, WEFT_READ)},
                                 WEFT_ARGUMENT_VALUE(shape)};
    return weft_own_launch_all(stream, kernel, shape.count, arguments, 3);
}

weft_rt_status weft_own_arrange(weft_stream *stream, const weft_view *to, const weft_view *from)
{
    return launch_tiles(stream, to, from, 0);
}

weft_rt_status weft_own_gather(weft_stream *stream, const weft_view *to, const weft_view *from)
{
    int last = to->rank - 1, finest = last;
    for (int axis = 0; axis < last; axis++)
        if (from->strides[axis] != 0 && llabs(from->strides[axis]) < llabs(from->strides[finest]))
            finest = axis;
    if (finest != last && to->shape[finest] * to->shape[last] >= LEAST_TILED_ELEMENTS)
        return launch_tiles(stream, to, from, finest);
    return launch_strided(stream, WEFT_OWN_GATHER, "strided_copy", to, from,
                          (weft_argument){.use = weft_view_use(from, WEFT_READ)});
}

bool weft_can_join(const weft_view *to, const weft_view *part)
{
    const weft_device *device = to->buffer->device;
    return !weft_device_is_host(device) && part->buffer->device == device &&
           part->type == to->type && weft_view_count(part) > 0 && weft_view_is_contiguous(part) &&
           !is_wide(part, part);
}

weft_rt_status weft_join(weft_stream *stream, const weft_view *to, int axis,
                         const weft_view *const *parts, int count)
{
    int64_t step = 1, longest = 0, start = 0;
    for (int k = axis + 1; k < to->rank; k++)
        step *= to->shape[k];
    joined_parts shape = {.count = count};
    for (int k = 0; k < axis; k++)
        shape.pitch = to->shape[k] > 1 ? to->strides[k] : shape.pitch;
    weft_argument arguments[WEFT_MOST_JOINED + 2] = {{.use = weft_view_use(to, WEFT_WRITE)}};
    for (int k = 0; k < count; k++) {
        struct axis row = {.extent = parts[k]->shape[axis] * step};
        prepare_division(&row);
        int64_t size = weft_view_count(parts[k]);
        shape.parts[k] = (__typeof__(shape.parts[k])){
            size, to->offset + start, parts[k]->offset, row.extent, row.reciprocal, row.shift};
        start += row.extent;
        longest = size > longest ? size : longest;
    }
    for (int k = 0; k < WEFT_MOST_JOINED; k++)
        arguments[1 + k].use = weft_view_use(parts[k < count ? k : 0], WEFT_READ);
    arguments[1 + WEFT_MOST_JOINED] = WEFT_ARGUMENT_VALUE(shape);
    int types = raw_types_for(parts[0], parts[0]);
    weft_kernel *kernel = NULL;
    WEFT_RT_TRY(weft_own_kernel(stream->device, WEFT_OWN_JOIN + types, "join", raw_types[types],
                                join_text, &kernel));
    return weft_own_launch_all(
        stream, kernel, count * weft_divide_up(longest, (int64_t)STRIDED_ITEMS * WEFT_OWN_BLOCK),
        arguments, WEFT_MOST_JOINED + 2);
}
