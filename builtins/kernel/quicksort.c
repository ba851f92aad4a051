/* quicksort.c: sorting 32-bit and 64-bit elements with AVX2.
 *
 * Floats become signed integers in the same order. Equal keys then stand for identical elements,
 * zeros and NaNs apart, so putting those back in their first order makes the sort stable.
 * BYTES, the size of a key, is a constant wherever it is an argument. */
#include "builtins/kernel/dense.h"

#ifdef __x86_64__
#include <pthread.h>

#define INLINE WEFT_SPECIALISED WEFT_AVX2
#define UNROLLED _Pragma("GCC unroll 16")

enum {
    VECTOR = 32,
    MOST_ROWS = 16, /* vectors that the network sorts */
    BATCH = 4,      /* vectors that a partition reads at once */
    SAMPLED_LEVELS = 48,
    GRAIN = 8192,
    MOST_SEGMENTS = 64,
};

/* Keys, all known to lie from LEAST to GREATEST. */
typedef struct segment {
    char *begin, *end;
    int64_t least, greatest;
    int level;
} segment;

INLINE __m256i load(const void *from)
{
    return _mm256_loadu_si256(from);
}

INLINE int64_t key_at(int64_t bytes, const char *at)
{
    return bytes == 4 ? *(const int32_t *)at : *(const int64_t *)at;
}

INLINE void set_key(int64_t bytes, char *at, int64_t key)
{
    memcpy(at, &key, (size_t)bytes);
}

INLINE int64_t greatest_key(int64_t bytes)
{
    return bytes == 4 ? INT32_MAX : INT64_MAX;
}

INLINE __m256i spread(int64_t bytes, int64_t key)
{
    return bytes == 4 ? _mm256_set1_epi32((int)key) : _mm256_set1_epi64x(key);
}

INLINE __m256i greater(int64_t bytes, __m256i a, __m256i b)
{
    return bytes == 4 ? _mm256_cmpgt_epi32(a, b) : _mm256_cmpgt_epi64(a, b);
}

INLINE __m256i choose(__m256i mask, __m256i set, __m256i clear)
{
    return (__m256i)_mm256_blendv_ps((__m256)clear, (__m256)set, (__m256)mask);
}

/* The network. Key number K is in row K % ROWS and lane K / ROWS, so that most steps compare whole
 * rows. */

INLINE __m256i word_numbers(void)
{
    return _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
}

INLINE __m256i flip_words(__m256i row, int flip)
{
    __m256i from = word_numbers() ^ _mm256_set1_epi32(flip);
    return flip < 4 ? (__m256i)_mm256_permutevar_ps((__m256)row, from)
                    : _mm256_permutevar8x32_epi32(row, from);
}

INLINE void order(int64_t bytes, __m256i *low, __m256i *high)
{
    __m256i a = *low, b = *high, swap = greater(bytes, a, b);
    *low = bytes == 4 ? _mm256_min_epi32(a, b) : choose(swap, b, a);
    *high = bytes == 4 ? _mm256_max_epi32(a, b) : choose(swap, a, b);
}

/* Order each key K with the key K ^ FLIP. */
INLINE void network_step(int64_t bytes, __m256i *keys, int rows, int flip)
{
    int words = flip / rows * (int)bytes / 4;
    __m256i top_bit = _mm256_set1_epi32(words >= 4 ? 4 : words >= 2 ? 2 : 1);
    __m256i later = _mm256_cmpeq_epi32(word_numbers() & top_bit, top_bit);
    UNROLLED for (int row = 0; row < rows; row++)
    {
        int partner = row ^ flip % rows;
        if (words == 0 && row < partner)
            order(bytes, &keys[row], &keys[partner]);
        if (words == 0 || row > partner)
            continue;
        __m256i low = keys[row], high = flip_words(keys[partner], words);
        order(bytes, &low, &high);
        keys[partner] = flip_words(choose(later, low, high), words);
        keys[row] = choose(later, high, low);
    }
}

INLINE void sort_by_network(int64_t bytes, int rows, char *begin, int64_t size)
{
    __m256i keys[MOST_ROWS], sorted[MOST_ROWS];
    UNROLLED for (int row = 0; row < rows; row++)
    {
        __m256i inside =
            _mm256_cmpgt_epi32(_mm256_set1_epi32((int)size / 4 - 8 * row), word_numbers());
        /* A masked load touches nothing outside the segment. */
        keys[row] = choose(inside, _mm256_maskload_epi32((int *)begin + (ptrdiff_t)8 * row, inside),
                           spread(bytes, greatest_key(bytes)));
    }
    int levels = __builtin_ctz((unsigned)(rows * VECTOR / (int)bytes));
    UNROLLED for (int level = 0; level < levels; level++)
    {
        network_step(bytes, keys, rows, (2 << level) - 1);
        UNROLLED for (int lower = 0; lower < 6; lower++)
        {
            if (lower < level)
                network_step(bytes, keys, rows, 1 << (level - 1 - lower));
        }
    }
    UNROLLED for (int row = 0; row < rows; row++) sorted[row] = keys[row];
    char *to = begin, *end = begin + size;
    const char *lane = (const char *)sorted;
    for (; end - to >= rows * bytes; lane += bytes, to += rows * bytes)
        UNROLLED for (int64_t row = 0; row < rows; row++)
            memcpy(to + row * bytes, lane + row * VECTOR, (size_t)bytes);
    for (; to < end; to += bytes, lane += VECTOR)
        memcpy(to, lane, (size_t)bytes);
}

/* Partitioning */

/* For each mask, the words that are clear in it and then those that are set. */
static int32_t shuffles[256][8] __attribute__((aligned(VECTOR)));

static void make_shuffles(void)
{
    for (int mask = 0; mask < 256; mask++)
        for (int k = 0, at = 0; k < 16; k++)
            if ((mask >> k % 8 & 1) == k / 8)
                shuffles[mask][at++] = k % 8;
}

/* There is room for a vector after *LEFT, and for one before *RIGHT. */
INLINE void deal(int64_t bytes, __m256i keys, __m256i pivot, char **left, char **right)
{
    unsigned mask = (unsigned)_mm256_movemask_ps((__m256)greater(bytes, keys, pivot));
    int64_t above = 4 * (int64_t)__builtin_popcount(mask);
    keys = _mm256_permutevar8x32_epi32(keys, load(shuffles[mask]));
    _mm256_storeu_si256((void *)*left, keys);
    _mm256_storeu_si256((void *)(*right - VECTOR), keys);
    *left += VECTOR - above;
    *right -= above;
}

/* Return where the keys above PIVOT start. Holding both ends aside makes room to deal into, and
 * reading from the side with less room keeps some on both. */
INLINE char *partition(int64_t bytes, char *left, char *right, int64_t pivot)
{
    const int64_t batch = (int64_t)BATCH * VECTOR;
    __m256i held[3 * BATCH], pivots = spread(bytes, pivot);
    char *first = left + batch, *last = right - batch;
    UNROLLED for (int64_t k = 0; k < BATCH; k++)
    {
        held[k] = load(left + k * VECTOR);
        held[BATCH + k] = load(last + k * VECTOR);
    }
    while (last - first >= batch) {
        bool from_left = first - left <= right - last;
        char *from = from_left ? first : last - batch;
        first += from_left ? batch : 0;
        last -= from_left ? 0 : batch;
        __m256i keys[BATCH];
        UNROLLED for (int64_t k = 0; k < BATCH; k++) keys[k] = load(from + k * VECTOR);
        UNROLLED for (int k = 0; k < BATCH; k++) deal(bytes, keys[k], pivots, &left, &right);
    }
    UNROLLED for (int64_t k = 0; k < BATCH; k++) held[BATCH + BATCH + k] = load(first + k * VECTOR);
    int64_t size = 2 * batch + (last - first), whole = size / VECTOR;
    for (int64_t at = whole * VECTOR; at < size; at += bytes) {
        int64_t key = key_at(bytes, (char *)held + at), above = (key > pivot) * bytes;
        set_key(bytes, left, key);
        set_key(bytes, right - bytes, key);
        left += bytes - above;
        right -= above;
    }
    for (int64_t k = 0; k < whole; k++)
        deal(bytes, held[k], pivots, &left, &right);
    return left;
}

INLINE int64_t median(int64_t a, int64_t b, int64_t c)
{
    return weft_larger(weft_smaller(a, b), weft_smaller(weft_larger(a, b), c));
}

/* Past a depth, the middle of the range is the pivot, which bounds the work whatever the data. */
INLINE int64_t choose_pivot(int64_t bytes, const segment *part)
{
    if (part->level >= SAMPLED_LEVELS)
        return part->least + (int64_t)(((uint64_t)part->greatest - (uint64_t)part->least) / 2);
    int64_t step = (part->end - part->begin) / bytes / 9 * bytes, medians[3];
    for (int64_t k = 0; k < 3; k++) {
        const char *at = part->begin + k * step + (step / 2 & -bytes);
        medians[k] =
            median(key_at(bytes, at), key_at(bytes, at + 3 * step), key_at(bytes, at + 6 * step));
    }
    return weft_smaller(median(medians[0], medians[1], medians[2]), part->greatest - 1);
}

static bool needs_splitting(const segment *part)
{
    return part->end - part->begin > (int64_t)MOST_ROWS * VECTOR && part->least < part->greatest;
}

/* Leave the lower keys in PART, and return the others. */
static WEFT_AVX2 segment split(int64_t bytes, segment *part)
{
    int64_t pivot = bytes == 4 ? choose_pivot(4, part) : choose_pivot(8, part);
    char *middle = bytes == 4 ? partition(4, part->begin, part->end, pivot)
                              : partition(8, part->begin, part->end, pivot);
    segment upper = {middle, part->end, pivot + 1, part->greatest, ++part->level};
    part->end = middle;
    part->greatest = pivot;
    return upper;
}

INLINE void sort_by_exchanges(int64_t bytes, char *begin, int64_t size)
{
    for (char *end = begin + size - bytes; end > begin; end -= bytes) {
        for (char *at = begin; at < end; at += bytes) {
            int64_t a = key_at(bytes, at), b = key_at(bytes, at + bytes);
            set_key(bytes, at, weft_smaller(a, b));
            set_key(bytes, at + bytes, weft_larger(a, b));
        }
    }
}

INLINE void sort_short(int64_t bytes, char *begin, int64_t size)
{
    if (size <= 4 * bytes)
        sort_by_exchanges(bytes, begin, size);
    else if (size <= (int64_t)2 * VECTOR)
        sort_by_network(bytes, 2, begin, size);
    else if (size <= (int64_t)4 * VECTOR)
        sort_by_network(bytes, 4, begin, size);
    else if (size <= (int64_t)8 * VECTOR)
        sort_by_network(bytes, 8, begin, size);
    else
        sort_by_network(bytes, MOST_ROWS, begin, size);
}

static WEFT_AVX2 void sort_segment(int64_t bytes, segment part)
{
    while (needs_splitting(&part))
        sort_segment(bytes, split(bytes, &part));
    if (part.least < part.greatest && bytes == 4)
        sort_short(4, part.begin, part.end - part.begin);
    else if (part.least < part.greatest)
        sort_short(8, part.begin, part.end - part.begin);
}

/* Threads. Each round splits every segment, until there are enough to share out. */

typedef struct team {
    int64_t bytes, count;
    segment parts[MOST_SEGMENTS];
} team;

static void split_parts(void *context, int64_t begin, int64_t end)
{
    team *work = context;
    for (segment *part = work->parts + begin; part < work->parts + end; part++)
        part[work->count] = needs_splitting(part) ? split(work->bytes, part) : (segment){0};
}

static void sort_parts(void *context, int64_t begin, int64_t end)
{
    const team *work = context;
    for (int64_t k = begin; k < end; k++)
        sort_segment(work->bytes, work->parts[k]);
}

static WEFT_AVX2 void sort_keys(int64_t bytes, char *keys, int64_t length)
{
    team work;
    work.bytes = bytes;
    work.parts[0] =
        (segment){keys, keys + length * bytes, ~greatest_key(bytes), greatest_key(bytes), 0};
    if (length <= GRAIN) {
        sort_segment(bytes, work.parts[0]);
        return;
    }
    for (work.count = 1; work.count < MOST_SEGMENTS && work.count * GRAIN < length; work.count *= 2)
        weft_parallel_for(work.count, 1, split_parts, &work);
    weft_parallel_for(work.count, 1, sort_parts, &work);
}

/* Floats */

INLINE int64_t infinity_bits(int64_t bytes)
{
    return bytes == 4 ? 0x7f800000 : 0x7ff0000000000000;
}

/* Return whether there is a NaN or a negative zero. KEY is the signed type of that size. */
#define DEFINE_KEYS(name, key)                                                                     \
    static WEFT_AVX2 bool name##_to_keys(const void *from, void *to, int64_t length)               \
    {                                                                                              \
        const key most = (key)greatest_key(sizeof(key)),                                           \
                  infinity = (key)infinity_bits(sizeof(key));                                      \
        key special = 0;                                                                           \
        for (int64_t i = 0; i < length; i++) {                                                     \
            key bits = ((const key *)from)[i], size = bits & most;                                 \
            special |= (size > infinity) | (bits == ~most);                                        \
            ((key *)to)[i] = size > infinity ? most : bits < 0 ? -size : size;                     \
        }                                                                                          \
        return special;                                                                            \
    }                                                                                              \
    static WEFT_AVX2 void name##_from_keys(void *keys, int64_t length)                             \
    {                                                                                              \
        for (int64_t i = 0; i < length; i++) {                                                     \
            key each = ((key *)keys)[i];                                                           \
            ((key *)keys)[i] = each < 0 ? -each | (key)~greatest_key(sizeof(key)) : each;          \
        }                                                                                          \
    }

DEFINE_KEYS(singles, int32_t)
DEFINE_KEYS(doubles, int64_t)

static WEFT_AVX2 void restore_zeros_and_nans(int64_t bytes, const char *input, char *sorted,
                                             int64_t length)
{
    char *zero = sorted, *end = sorted + length * bytes, *nan = end;
    while (zero < end && key_at(bytes, zero) < 0)
        zero += bytes;
    while (nan > sorted && key_at(bytes, nan - bytes) == greatest_key(bytes))
        nan -= bytes;
    for (int64_t i = 0; i < length; i++) {
        int64_t bits = key_at(bytes, input + i * bytes), size = bits & greatest_key(bytes);
        char **place = size == 0 ? &zero : size > infinity_bits(bytes) ? &nan : NULL;
        if (place && *place < end) {
            set_key(bytes, *place, bits);
            *place += bytes;
        }
    }
}

typedef struct sorting {
    weft_dtype type;
    const char *input;
    char *output;
    int64_t length;
} sorting;

/* Short rows are converted many at a time. */
static void sort_rows(void *context, int64_t begin, int64_t end)
{
    const sorting *task = context;
    int64_t bytes = (int64_t)weft_dtype_size(task->type), length = task->length;
    int64_t pitch = length * bytes, batch = weft_piece_count(GRAIN, length);
    bool floats = !weft_dtype_is_integer(task->type), special = false;
    for (; begin < end; begin += batch) {
        const char *input = task->input + begin * pitch;
        char *keys = task->output + begin * pitch;
        int64_t rows = weft_smaller(batch, end - begin);
        if (floats)
            special = (bytes == 4 ? singles_to_keys : doubles_to_keys)(input, keys, rows * length);
        else
            memmove(keys, input, (size_t)(rows * pitch));
        for (int64_t row = 0; row < rows; row++)
            sort_keys(bytes, keys + row * pitch, length);
        if (floats)
            (bytes == 4 ? singles_from_keys : doubles_from_keys)(keys, rows * length);
        for (int64_t row = 0; special && row < rows; row++)
            restore_zeros_and_nans(bytes, input + row * pitch, keys + row * pitch, length);
    }
}

bool weft_sort_with_vectors(weft_dtype type, const void *input, void *output, int64_t rows,
                            int64_t length)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!weft_has_avx2() || weft_dtype_size(type) == 1)
        return false;
    pthread_once(&once, make_shuffles);
    sorting task = {type, input, output, length};
    weft_parallel_for(rows, weft_piece_count(GRAIN, length), sort_rows, &task);
    return true;
}

#else

bool weft_sort_with_vectors(weft_dtype type, const void *input, void *output, int64_t rows,
                            int64_t length)
{
    (void)type, (void)input, (void)output, (void)rows, (void)length;
    return false;
}

#endif
