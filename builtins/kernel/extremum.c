/* extremum.c: the first least or greatest element of a contiguous host array, with AVX2.
 *
 * An extremum is several times quicker to find than its position, so one pass only notes which
 * group of vectors has the best, and that group is searched. The first NaN beats everything. */
#include "builtins/kernel/dense.h"

#ifdef __x86_64__

#define INLINE WEFT_SPECIALISED WEFT_AVX2

enum {
    VECTOR = 32,
    GROUP = 4 * VECTOR,
    SHORT_BYTES = 4 * GROUP,
    BLOCK_BYTES = 128 * GROUP,
    GRAIN_BYTES = 512 * 1024,
    ROW_COST_BYTES = 1024
};

/* The elements of a line may be this far apart, and are then copied together. */
enum { MOST_APART = 64 };

typedef struct search {
    weft_dtype type;
    bool greatest;
    int64_t element_bytes, bytes, piece_bytes;
    const char *data;
    int64_t *found; /* the position within each piece */
} search;

INLINE __m256i load(const char *from)
{
    return _mm256_loadu_si256((const void *)from);
}

INLINE __m256i better(weft_dtype type, bool greatest, __m256i a, __m256i b)
{
    switch (type) {
    case WEFT_F64:
        return (__m256i)(greatest ? _mm256_max_pd((__m256d)a, (__m256d)b)
                                  : _mm256_min_pd((__m256d)a, (__m256d)b));
    case WEFT_F32:
        return (__m256i)(greatest ? _mm256_max_ps((__m256)a, (__m256)b)
                                  : _mm256_min_ps((__m256)a, (__m256)b));
    case WEFT_S64:
        return _mm256_blendv_epi8(greatest ? b : a, greatest ? a : b, _mm256_cmpgt_epi64(a, b));
    case WEFT_S32: return greatest ? _mm256_max_epi32(a, b) : _mm256_min_epi32(a, b);
    default: return greatest ? _mm256_max_epu8(a, b) : _mm256_min_epu8(a, b);
    }
}

INLINE __m256i either_nan(weft_dtype type, __m256i a, __m256i b)
{
    return type == WEFT_F64   ? (__m256i)_mm256_cmp_pd((__m256d)a, (__m256d)b, _CMP_UNORD_Q)
           : type == WEFT_F32 ? (__m256i)_mm256_cmp_ps((__m256)a, (__m256)b, _CMP_UNORD_Q)
                              : _mm256_setzero_si256();
}

INLINE __m256i equal(weft_dtype type, __m256i a, __m256i b)
{
    switch (type) {
    case WEFT_F64: return (__m256i)_mm256_cmp_pd((__m256d)a, (__m256d)b, _CMP_EQ_OQ);
    case WEFT_F32: return (__m256i)_mm256_cmp_ps((__m256)a, (__m256)b, _CMP_EQ_OQ);
    case WEFT_S64: return _mm256_cmpeq_epi64(a, b);
    case WEFT_S32: return _mm256_cmpeq_epi32(a, b);
    default: return _mm256_cmpeq_epi8(a, b);
    }
}

/* The best lane, in every lane. */
INLINE __m256i best_lane(weft_dtype type, bool greatest, __m256i a)
{
    a = better(type, greatest, a, _mm256_permute2x128_si256(a, a, 1));
    a = better(type, greatest, a, _mm256_alignr_epi8(a, a, 8));
    if (type != WEFT_F64 && type != WEFT_S64)
        a = better(type, greatest, a, _mm256_alignr_epi8(a, a, 4));
    if (type == WEFT_U8) {
        a = better(type, greatest, a, _mm256_alignr_epi8(a, a, 2));
        a = better(type, greatest, a, _mm256_alignr_epi8(a, a, 1));
    }
    return a;
}

/* The last vector overlaps the one before it, here and below. */
INLINE int64_t first_match(weft_dtype type, const char *data, int64_t at, int64_t last,
                           __m256i wanted, bool nan)
{
    for (;; at += VECTOR) {
        at = weft_smaller(at, last);
        __m256i a = load(data + at);
        int found = _mm256_movemask_epi8(nan ? either_nan(type, a, a) : equal(type, a, wanted));
        if (found || at == last)
            return at + (found ? __builtin_ctz((unsigned)found) : 0);
    }
}

/* The best of each lane within a block, and in its bytes the first group that had it. */
typedef struct leaders {
    __m256i values, groups, nans;
} leaders;

INLINE void challenge(weft_dtype type, bool greatest, leaders *lanes, __m256i values, __m256i group)
{
    values = better(type, greatest, values, lanes->values);
    lanes->groups = _mm256_blendv_epi8(group, lanes->groups, equal(type, values, lanes->values));
    lanes->values = values;
}

/* A short run is quicker to search whole. */
INLINE int64_t find_as(weft_dtype type, bool greatest, bool is_short, const char *data,
                       int64_t bytes)
{
    int64_t last = bytes - VECTOR, best_group = 0;
    __m256i best = load(data);
    for (int64_t block = 0; block < bytes; block += BLOCK_BYTES) {
        int64_t at = block, end = weft_smaller(bytes, block + BLOCK_BYTES);
        __m256i group = _mm256_setzero_si256();
        leaders lanes = {best, group, group};
        for (; at + GROUP <= end;
             at += GROUP, group = _mm256_add_epi8(group, _mm256_set1_epi8(1))) {
            __m256i next[4];
            for (int64_t k = 0; k < 4; k++)
                next[k] = load(data + at + k * VECTOR);
            lanes.nans |= either_nan(type, next[0], next[1]) | either_nan(type, next[2], next[3]);
            challenge(type, greatest, &lanes,
                      better(type, greatest, better(type, greatest, next[0], next[1]),
                             better(type, greatest, next[2], next[3])),
                      group);
        }
        for (; at < end; at += VECTOR) {
            __m256i next = load(data + weft_smaller(at, last));
            lanes.nans |= either_nan(type, next, next);
            challenge(type, greatest, &lanes, next, group);
        }
        if (_mm256_movemask_epi8(lanes.nans))
            return first_match(type, data, block, last, best, true);
        if (block > 0 && _mm256_movemask_epi8(equal(type, lanes.values, best)) == -1)
            continue;
        best = best_lane(type, greatest, lanes.values);
        if (is_short)
            break;
        __m256i groups = lanes.groups | ~equal(type, lanes.values, best);
        __m128i half =
            _mm_min_epu8(_mm256_castsi256_si128(groups), _mm256_extracti128_si256(groups, 1));
        half = _mm_minpos_epu16(_mm_min_epu8(half, _mm_srli_epi16(half, 8)));
        best_group = block + (int64_t)GROUP * (_mm_cvtsi128_si32(half) & UINT8_MAX);
    }
    return first_match(type, data, best_group, last, best, false);
}

INLINE int64_t find_either(weft_dtype type, bool greatest, const char *data, int64_t bytes)
{
    if (bytes <= SHORT_BYTES)
        return greatest ? find_as(type, true, true, data, bytes)
                        : find_as(type, false, true, data, bytes);
    return greatest ? find_as(type, true, false, data, bytes)
                    : find_as(type, false, false, data, bytes);
}

/* The byte offset of the best among the elements of DATA. Too few are padded with the first. */
static WEFT_AVX2 int64_t find(const search *task, const char *data, int64_t bytes)
{
    char padded[VECTOR];
    if (bytes < VECTOR) {
        for (int64_t at = 0; at < VECTOR; at++)
            padded[at] = data[at < bytes ? at : at & (task->element_bytes - 1)];
        data = padded;
        bytes = VECTOR;
    }
    switch (task->type) {
    case WEFT_F64: return find_either(WEFT_F64, task->greatest, data, bytes);
    case WEFT_F32: return find_either(WEFT_F32, task->greatest, data, bytes);
    case WEFT_S64: return find_either(WEFT_S64, task->greatest, data, bytes);
    case WEFT_S32: return find_either(WEFT_S32, task->greatest, data, bytes);
    default: return find_either(WEFT_U8, task->greatest, data, bytes);
    }
}

static void search_pieces(void *context, int64_t begin, int64_t end)
{
    search *task = context;
    int shift = __builtin_ctzll((uint64_t)task->element_bytes);
    for (int64_t piece = begin; piece < end; piece++) {
        int64_t at = piece * task->piece_bytes;
        task->found[piece] =
            find(task, task->data + at, weft_smaller(task->piece_bytes, task->bytes - at)) >> shift;
    }
}

static int64_t find_in_whole(search task)
{
    int64_t found[WEFT_MOST_PIECES], size = task.element_bytes;
    task.piece_bytes = weft_piece_length(task.bytes, GRAIN_BYTES);
    task.found = found;
    int64_t pieces = weft_piece_count(task.bytes, task.piece_bytes);
    if (pieces == 1)
        return find(&task, task.data, task.bytes);
    weft_parallel_for(pieces, 1, search_pieces, &task);
    char winners[WEFT_MOST_PIECES * sizeof(int64_t)] = {0};
    for (int64_t piece = 0; piece < pieces; piece++) {
        found[piece] = piece * task.piece_bytes + found[piece] * size;
        memcpy(winners + piece * size, task.data + found[piece], (size_t)size);
    }
    return found[find(&task, winners, pieces * size) / size];
}

/* The view of ARRAY, or NULL if it cannot be searched here. */
static const weft_view *start_search(weft_vm *vm, weft_value array, weft_value greatest,
                                     search *task)
{
    const weft_view *view = weft_is_array(array) ? weft_array_view(vm, array) : NULL;
    if (!view || !weft_is_dense_on_host(view) || !weft_has_avx2() ||
        weft_dtype_is_complex(view->type) || weft_view_count(view) == 0)
        return NULL;
    *task = (search){.type = view->type,
                     .greatest = greatest != WEFT_FALSE,
                     .element_bytes = (int64_t)weft_dtype_size(view->type),
                     .bytes = (int64_t)weft_view_bytes(view),
                     .data = weft_host_data(vm, view, WEFT_READ)};
    return view;
}

#endif

WEFT_PRIMITIVE(dense_extremum, "%dense-extremum", "array greatest? position?", 3, 3,
               "Return the first least or greatest element of ARRAY, or its position. Return #f\n"
               "unless it has real elements, and they are contiguous on a host with AVX2.")
{
#ifdef __x86_64__
    search task;
    if (start_search(vm, argv[0], argv[1], &task)) {
        int64_t at = find_in_whole(task);
        return argv[2] != WEFT_FALSE ? weft_fixnum(at / task.element_bytes)
                                     : weft_element_value(vm, task.type, task.data + at);
    }
#endif
    return WEFT_FALSE;
}

WEFT_PRIMITIVE(
    dense_row_positions, "%dense-row-positions", "array greatest? axis", 3, 3,
    "Like %dense-extremum, but return the array of the positions along AXIS. Return #f if that\n"
    "is very short, or has enough elements after it for a kernel to be quicker.")
{
#ifdef __x86_64__
    search task;
    const weft_view *view = start_search(vm, argv[0], argv[1], &task);
    int64_t axis = weft_fixnum_value(argv[2]);
    if (!view || !weft_is_fixnum(argv[2]) || axis < -view->rank || axis >= view->rank)
        return WEFT_FALSE;
    axis += axis < 0 ? view->rank : 0;
    int64_t length = view->shape[axis], apart = length > 1 ? view->strides[axis] : 0;
    task.piece_bytes = length * task.element_bytes;
    if (task.piece_bytes < VECTOR || apart > MOST_APART)
        return WEFT_FALSE;
    weft_view lines = *view;
    weft_view_remove_axis(&lines, (int)axis);
    weft_value result =
        weft_array_new_host(vm, WEFT_S64, lines.rank, lines.shape, (void **)&task.found);
    weft_value rows = argv[0];
    if (apart > 1) {
        lines.shape[lines.rank] = length;
        lines.strides[lines.rank++] = apart;
        rows = weft_array_copy(vm, weft_array_share(vm, argv[0], &lines), weft_device_cpu());
        task.data = weft_host_data(vm, weft_array_view(vm, rows), WEFT_READ);
    }
    weft_parallel_for(task.bytes / task.piece_bytes,
                      GRAIN_BYTES / (task.piece_bytes + ROW_COST_BYTES), search_pieces, &task);
    weft_array_discard(vm, rows, argv[0]);
    return weft_array_result(vm, result);
#else
    return WEFT_FALSE;
#endif
}
