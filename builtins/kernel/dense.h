/* dense.h: operations on contiguous host memory that a generated kernel cannot match.
 *
 * Some need shuffles across a vector. Others do so little for each element that a launch would take
 * longer than they do. */
#ifndef WEFT_BUILTINS_KERNEL_DENSE_H
#define WEFT_BUILTINS_KERNEL_DENSE_H

#include "builtins/kernel/kernel.h"

/* For a function whose arguments are constants that choose its instructions. */
#define WEFT_SPECIALISED static inline __attribute__((always_inline))

#ifdef __x86_64__
#include <immintrin.h>
#define WEFT_AVX2 __attribute__((target("avx2,popcnt")))
#define weft_has_avx2() __builtin_cpu_supports("avx2")
#endif

/* A long array is cut into at most this many pieces for the threads. */
enum { WEFT_MOST_PIECES = 128 };

/* How many of COUNT elements one piece has, given the LEAST that are worth a thread. */
static inline int64_t weft_piece_length(int64_t count, int64_t least)
{
    return weft_larger(least, (weft_piece_count(count, WEFT_MOST_PIECES) + 63) & -64);
}

static inline bool weft_is_dense_on_host(const weft_view *view)
{
    return weft_is_host(weft_view_device(view)) && weft_view_is_contiguous(view);
}

/* Sort ROWS rows of LENGTH elements from INPUT into OUTPUT, as a stable sort with NaNs last would.
 * False if this processor or this TYPE has no vector sort. */
bool weft_sort_with_vectors(weft_dtype type, const void *input, void *output, int64_t rows,
                            int64_t length);

#endif
