/* plane.c: the inner loops of every strided copy on the host.
 *
 * The compiler vectorises a loop whose steps are constants, so the common steps have a loop each.
 * SIZE is a constant wherever it is an argument of an inline function. */
#include "lib/cpu/plane.h"

#include <stdlib.h>
#include <string.h>
#ifdef __x86_64__
#include <emmintrin.h>
#endif

#define INLINE static inline __attribute__((always_inline))

enum { VECTOR = 16, CACHE_LINE = 64 };

typedef weft_copy_axis axis;

INLINE void copy_lines(char *restrict to, const char *restrict from, axis rows, int64_t length,
                       int64_t to_step, int64_t from_step, int64_t size)
{
    for (int64_t row = 0; row < rows.length; row++, to += rows.to_step, from += rows.from_step)
#pragma GCC unroll 4
        for (int64_t i = 0; i < length; i++)
            memcpy(to + i * to_step, from + i * from_step, (size_t)size);
}

INLINE void copy_by_lines(char *to, const char *from, axis rows, axis columns, int64_t size)
{
    int64_t length = columns.length, step = columns.from_step;
    if (columns.to_step != size && step == 0)
        copy_lines(to, from, rows, length, columns.to_step, 0, size);
    else if (columns.to_step != size)
        copy_lines(to, from, rows, length, columns.to_step, step, size);
    else if (step == 0)
        copy_lines(to, from, rows, length, size, 0, size);
    else if (step == -size)
        copy_lines(to, from, rows, length, size, -size, size);
    else if (step == 2 * size)
        copy_lines(to, from, rows, length, size, 2 * size, size);
    else if (step == 3 * size && size <= 4)
        copy_lines(to, from, rows, length, size, 3 * size, size);
    else if (step == 4 * size && size <= 4)
        copy_lines(to, from, rows, length, size, 4 * size, size);
    else
        copy_lines(to, from, rows, length, size, step, size);
}

#ifdef __x86_64__

/* A square of one vector each way. Each round interleaves its upper half with its lower. */
INLINE void transpose_square(char *to, int64_t to_pitch, const char *from, int64_t from_pitch,
                             int64_t size)
{
    const int64_t side = VECTOR / size;
    __m128i lines[VECTOR], mixed[VECTOR];
    for (int64_t k = 0; k < side; k++)
        lines[k] = _mm_loadu_si128((const void *)(from + k * from_pitch));
#pragma GCC unroll 4
    for (int64_t round = 1; round < side; round *= 2) {
        for (int64_t k = 0; k < side / 2; k++) {
            __m128i a = lines[k], b = lines[k + side / 2];
            mixed[2 * k] = size == 1   ? _mm_unpacklo_epi8(a, b)
                           : size == 4 ? _mm_unpacklo_epi32(a, b)
                                       : _mm_unpacklo_epi64(a, b);
            mixed[2 * k + 1] = size == 1   ? _mm_unpackhi_epi8(a, b)
                               : size == 4 ? _mm_unpackhi_epi32(a, b)
                                           : _mm_unpackhi_epi64(a, b);
        }
        for (int64_t k = 0; k < side; k++)
            lines[k] = mixed[k];
    }
    for (int64_t k = 0; k < side; k++)
        _mm_storeu_si128((void *)(to + k * to_pitch), lines[k]);
}

/* TO is dense along COLUMNS, and FROM along ROWS. A band of columns reads few enough lines to stay
 * cached. The last square each way overlaps the one before it. */
INLINE void transpose(char *to, const char *from, axis rows, axis columns, int64_t size)
{
    const int64_t side = VECTOR / size, band = size == 1 ? CACHE_LINE : 16;
    int64_t last_row = rows.length - side, last_column = columns.length - side;
    for (int64_t first = 0; first < columns.length; first += band) {
        int64_t end = first + band < columns.length ? first + band : columns.length;
        for (int64_t i = 0; i < rows.length; i += side) {
            int64_t row = side == 1 || i < last_row ? i : last_row;
            for (int64_t j = first; j < end; j += side) {
                int64_t column = side == 1 || j < last_column ? j : last_column;
                transpose_square(to + row * rows.to_step + column * size, rows.to_step,
                                 from + row * size + column * columns.from_step, columns.from_step,
                                 size);
            }
        }
    }
}

#endif

INLINE void copy_plane_as(char *to, const char *from, axis rows, axis columns, int64_t size)
{
    if (rows.length > 1 && (columns.length < WEFT_FEW_COLUMNS
                                ? rows.length > columns.length
                                : rows.to_step == size && rows.length >= WEFT_FEW_COLUMNS)) {
        axis other = rows;
        rows = columns;
        columns = other;
    }
#ifdef __x86_64__
    if (rows.length >= VECTOR / size && columns.length >= VECTOR / size) {
        bool forward = columns.to_step == size && rows.from_step == size && columns.from_step != 0;
        if (forward || (rows.to_step == size && columns.from_step == size)) {
            transpose(to, from, forward ? rows : columns, forward ? columns : rows, size);
            return;
        }
    }
#endif
    copy_by_lines(to, from, rows, columns, size);
}

INLINE void copy_plane(char *to, const char *from, axis rows, axis columns, int64_t size)
{
    switch (size) {
    case 1: copy_plane_as(to, from, rows, columns, 1); break;
    case 4: copy_plane_as(to, from, rows, columns, 4); break;
    case 8: copy_plane_as(to, from, rows, columns, 8); break;
    default: copy_plane_as(to, from, rows, columns, 16);
    }
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static void
copy_plane_with_avx2(char *to, const char *from, axis rows, axis columns, int64_t size)
{
    copy_plane(to, from, rows, columns, size);
}
#endif

void weft_copy_plane(char *to, const char *from, axis rows, axis columns, int64_t size)
{
    int64_t row_bytes = columns.length * size;
    if (columns.to_step == size && columns.from_step == 0 && rows.length == 1 &&
        memcmp(from, from + 1, (size_t)size - 1) == 0) {
        memset(to, *from, (size_t)row_bytes);
        return;
    }
    if (columns.to_step == size && columns.from_step == size) {
        if (row_bytes >= 2 * (int64_t)VECTOR) {
            for (int64_t row = 0; row < rows.length; row++)
                memcpy(to + row * rows.to_step, from + row * rows.from_step, (size_t)row_bytes);
            return;
        }
        /* A whole row can be one element. */
        if (row_bytes == 4 || row_bytes == 8 || row_bytes == 16) {
            size = row_bytes;
            columns.length = 1;
        }
    }
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        copy_plane_with_avx2(to, from, rows, columns, size);
        return;
    }
#endif
    copy_plane(to, from, rows, columns, size);
}

INLINE void copy_by_offsets_as(char *restrict block, char *restrict place, int64_t rows,
                               int64_t pitch, int64_t columns, const int64_t *offsets, int64_t size,
                               bool scatter)
{
    for (int64_t row = 0; row < rows; row++, place += pitch, block += columns * size) {
#pragma GCC unroll 4
        for (int64_t i = 0; !scatter && i < columns; i++)
            memcpy(block + i * size, place + offsets[i], (size_t)size);
        for (int64_t i = 0; scatter && i < columns; i++)
            memcpy(place + offsets[i], block + i * size, (size_t)size);
    }
}

void weft_copy_by_offsets(char *block, char *place, int64_t rows, int64_t pitch, int64_t columns,
                          const int64_t *offsets, int64_t size, bool scatter)
{
    switch (size) {
    case 1: copy_by_offsets_as(block, place, rows, pitch, columns, offsets, 1, scatter); break;
    case 4: copy_by_offsets_as(block, place, rows, pitch, columns, offsets, 4, scatter); break;
    case 8: copy_by_offsets_as(block, place, rows, pitch, columns, offsets, 8, scatter); break;
    default: copy_by_offsets_as(block, place, rows, pitch, columns, offsets, 16, scatter);
    }
}

void weft_copy_uncached(char *to, const char *from, int64_t bytes)
{
    int64_t at = 0;
#ifdef __x86_64__
    at = (int64_t)(-(uintptr_t)to % CACHE_LINE);
    at = at < bytes ? at : bytes;
    memcpy(to, from, (size_t)at);
    for (; at + CACHE_LINE <= bytes; at += CACHE_LINE)
        for (int64_t k = at; k < at + CACHE_LINE; k += VECTOR)
            _mm_stream_si128((void *)(to + k), _mm_loadu_si128((const void *)(from + k)));
#endif
    memcpy(to + at, from + at, (size_t)(bytes - at));
}

void weft_uncached_fence(void)
{
#ifdef __x86_64__
    _mm_sfence();
#endif
}
