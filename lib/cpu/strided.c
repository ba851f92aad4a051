/* strided.c: copying and filling host views of any layout, on all cores.
 *
 * The last axis and one other form a plane, which is cut into tiles. */
#include "lib/cpu/cpu.h"
#include "lib/cpu/plane.h"

#include <stdlib.h>
#include <string.h>

#define TILE_BYTES (64 * 1024)
#define GRAIN_BYTES (256 * 1024)
#define UNCACHED_BYTES (64 << 20)
#define BRIEF_BYTES (8 * WEFT_MIB)

typedef weft_copy_axis axis;

typedef struct strided_copy {
    char *to;
    const char *from; /* NULL to repeat `element` */
    int64_t size;
    int outer_count;
    axis outer[WEFT_MAX_RANK], rows, columns;
    int64_t tile_rows, tile_columns;
    char element[16];
} strided_copy;

void weft_cpu_repeat(char *to, size_t bytes, const void *element, size_t size)
{
    weft_copy_plane(to, element, (axis){1, 0, 0}, (axis){(int64_t)(bytes / size), (int64_t)size, 0},
                    (int64_t)size);
}

/* Take the tile of WHOLE that the low digit of *INDEX names. */
static axis take_tile(axis whole, int64_t tile, int64_t *index, char **to, const char **from)
{
    if (whole.length <= tile)
        return whole;
    int64_t count = weft_divide_up(whole.length, tile), start = *index % count * tile;
    *index /= count;
    *to += start * whole.to_step;
    *from += start * whole.from_step;
    whole.length = weft_min64(tile, whole.length - start);
    return whole;
}

static void copy_tiles(void *context, int64_t begin, int64_t end)
{
    const strided_copy *copy = context;
    for (int64_t tile = begin; tile < end; tile++) {
        char *to = copy->to;
        const char *from = copy->from ? copy->from : copy->element;
        int64_t index = tile;
        axis columns = take_tile(copy->columns, copy->tile_columns, &index, &to, &from);
        axis rows = take_tile(copy->rows, copy->tile_rows, &index, &to, &from);
        for (int i = copy->outer_count - 1; i >= 0; i--)
            take_tile(copy->outer[i], 1, &index, &to, &from);
        weft_copy_plane(to, from, rows, columns, copy->size);
    }
}

static void copy_bytes(void *context, int64_t begin, int64_t end)
{
    const strided_copy *copy = context;
    memcpy(copy->to + begin, copy->from + begin, (size_t)(end - begin));
}

/* The C library bypasses the caches for a long copy, but cannot know that the
 * ranges of several threads make one. */
static void stream_bytes(void *context, int64_t begin, int64_t end)
{
    const strided_copy *copy = context;
    weft_copy_uncached(copy->to + begin, copy->from + begin, end - begin);
    weft_uncached_fence();
}

static void run_copy(void *payload)
{
    strided_copy *copy = payload;
    if (copy->outer_count == 0 && copy->rows.length == 1 && copy->columns.to_step == copy->size &&
        copy->columns.from_step == copy->size) {
        int64_t bytes = copy->columns.length * copy->size;
        weft_parallel_for(bytes, GRAIN_BYTES, bytes >= UNCACHED_BYTES ? stream_bytes : copy_bytes,
                          copy);
        return;
    }
    int64_t tiles = weft_divide_up(copy->rows.length, copy->tile_rows) *
                    weft_divide_up(copy->columns.length, copy->tile_columns);
    for (int i = 0; i < copy->outer_count; i++)
        tiles *= copy->outer[i].length;
    int64_t tile_bytes = copy->tile_rows * copy->tile_columns * copy->size;
    weft_parallel_for(tiles, GRAIN_BYTES / tile_bytes, copy_tiles, copy);
}

/* FROM is NULL for a fill. */
static void plan(strided_copy *copy, const weft_view *to, const weft_view *from)
{
    int64_t size = (int64_t)weft_dtype_size(to->type);
    copy->size = size;
    copy->to = (char *)to->buffer->data + to->offset * size;
    copy->from = from ? (const char *)from->buffer->data + from->offset * size : NULL;
    axis *axes = memset(copy->outer, 0, sizeof copy->outer);
    for (int i = 0; i < to->rank; i++)
        axes[i] = (axis){to->shape[i], to->strides[i] * size, from ? from->strides[i] * size : 0};

    int last = to->rank - 1, across = last - 1;
    int64_t finest = llabs(axes[last].from_step);
    for (int i = 0; i < last; i++) {
        if (axes[i].from_step != 0 && llabs(axes[i].from_step) < finest) {
            finest = llabs(axes[i].from_step);
            across = i;
        }
    }
    copy->columns = axes[last];
    copy->rows = across < 0 ? (axis){1, 0, 0} : axes[across];
    copy->outer_count = across < 0 ? 0 : last - 1;
    for (int i = across; i >= 0 && i < copy->outer_count; i++)
        axes[i] = axes[i + 1];

    int64_t elements = TILE_BYTES / size;
    bool transposing = finest < llabs(copy->columns.from_step);
    int64_t widest = transposing ? elements / weft_min64(copy->rows.length, 128) : elements;
    copy->tile_columns = weft_min64(copy->columns.length, widest);
    copy->tile_rows = weft_min64(copy->rows.length, elements / copy->tile_columns);
}

static weft_rt_status submit(void *stream, strided_copy *copy, const weft_view *to)
{
    bool brief = (size_t)(weft_view_count(to) * copy->size) <= BRIEF_BYTES;
    return weft_cpu_submit(stream, run_copy, copy, sizeof *copy, brief);
}

void weft_cpu_copy_now(const weft_view *to, const weft_view *from)
{
    strided_copy copy;
    plan(&copy, to, from);
    run_copy(&copy);
}

weft_rt_status weft_cpu_copy(void *stream, const weft_view *to, const weft_view *from)
{
    strided_copy copy;
    plan(&copy, to, from);
    return submit(stream, &copy, to);
}

weft_rt_status weft_cpu_fill(void *stream, const weft_view *to, const void *element)
{
    strided_copy copy;
    plan(&copy, to, NULL);
    memcpy(copy.element, element, (size_t)copy.size);
    return submit(stream, &copy, to);
}
