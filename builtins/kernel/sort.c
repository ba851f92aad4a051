/* sort.c: a stable sort of each row of a host array.
 *
 * A most-significant-digit radix sort on keys that order as the elements do. Each pass takes its
 * digit from the range that its keys really span, so few passes are needed whatever the data. */
#include "builtins/kernel/dense.h"

#include <math.h>

enum { MOST_DIGIT_BITS = 11, INSERTION_LIMIT = 24, RANKING_LIMIT = 64, GRAIN = 8192, PIECES = 16 };

typedef struct item {
    uint64_t key;
    uint64_t payload; /* the element's bytes, or its position */
} item;

typedef struct sorting {
    const char *input;
    char *output;
    weft_dtype type;
    bool positions;
    int64_t length; /* of a row */
    item *items;
    item *spare;
} sorting;

/* Both zeros have one key, and every NaN has the greatest. */
static inline uint64_t float_key(double number)
{
    uint64_t bits;
    number += 0.0;
    memcpy(&bits, &number, sizeof bits);
    return isnan(number) ? 0xfff0000000000001u
                         : bits ^ ((uint64_t)((int64_t)bits >> 63) | 1ul << 63);
}

static inline __attribute__((always_inline)) void load_as(const sorting *task, item *items,
                                                          weft_dtype type, size_t bytes,
                                                          int64_t begin, int64_t end,
                                                          int64_t row_start)
{
    for (int64_t i = begin; i < end; i++) {
        weft_element element = {.s64 = 0};
        memcpy(&element, task->input + (size_t)i * bytes, bytes);
        int64_t integer = type == WEFT_S64   ? element.s64
                          : type == WEFT_S32 ? element.s32
                                             : element.u8;
        items[i - begin].key = type == WEFT_F64   ? float_key(element.f64)
                               : type == WEFT_F32 ? float_key(element.f32)
                                                  : (uint64_t)integer ^ 1ul << 63;
        items[i - begin].payload = (uint64_t)(task->positions ? i - row_start : element.s64);
    }
}

static void load(const sorting *task, item *items, int64_t begin, int64_t end, int64_t row_start)
{
    switch (task->type) {
    case WEFT_F64: load_as(task, items, WEFT_F64, 8, begin, end, row_start); break;
    case WEFT_F32: load_as(task, items, WEFT_F32, 4, begin, end, row_start); break;
    case WEFT_S64: load_as(task, items, WEFT_S64, 8, begin, end, row_start); break;
    case WEFT_S32: load_as(task, items, WEFT_S32, 4, begin, end, row_start); break;
    default: load_as(task, items, WEFT_U8, 1, begin, end, row_start);
    }
}

static void store(const sorting *task, const item *items, int64_t first, int64_t count)
{
    size_t bytes = task->positions ? 8 : weft_dtype_size(task->type);
    char *to = task->output + (size_t)first * bytes;
    for (int64_t i = 0; bytes == 8 && i < count; i++)
        memcpy(to + 8 * i, &items[i].payload, 8);
    for (int64_t i = 0; bytes == 4 && i < count; i++)
        memcpy(to + 4 * i, &items[i].payload, 4);
    for (int64_t i = 0; bytes == 1 && i < count; i++)
        memcpy(to + i, &items[i].payload, 1);
}

static void insertion_sort(item *items, int64_t count)
{
    for (int64_t i = 1; i < count; i++) {
        item moved = items[i];
        int64_t at = i;
        for (; at > 0 && items[at - 1].key > moved.key; at--)
            items[at] = items[at - 1];
        items[at] = moved;
    }
}

/* One pass: FROM is distributed into TO, and bucket D ends at ENDS[D]. */
typedef struct pass {
    const sorting *task;
    item *from;
    item *to;
    int64_t first; /* the output's element for from[0] */
    int64_t *ends;
} pass;

static void sort_items(const sorting *task, item *from, item *to, int64_t first, int64_t count);

/* Neighbouring small buckets are finished by one insertion sort. */
static void sort_buckets(void *context, int64_t begin, int64_t end)
{
    const pass *step = context;
    int64_t start = begin ? step->ends[begin - 1] : 0;
    int64_t pending = start;
    for (int64_t digit = begin; digit <= end; digit++) {
        int64_t size = digit < end ? step->ends[digit] - start : 0;
        if (size > INSERTION_LIMIT || digit == end) {
            insertion_sort(step->to + pending, start - pending);
            store(step->task, step->to + pending, step->first + pending, start - pending);
            if (size > 0)
                sort_items(step->task, step->to + start, step->from + start, step->first + start,
                           size);
            pending = start + size;
        }
        start += size;
    }
}

/* A digit is taken from a key's bits, or if SCALE is not 0, from the float that it stands for. */
typedef struct ruler {
    uint64_t least;
    int shift;
    double start;
    double scale;
} ruler;

static inline double key_float(uint64_t key)
{
    uint64_t bits = key ^ ((uint64_t)((int64_t)~key >> 63) | 1ul << 63);
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

static inline int64_t digit_of(const ruler *by, uint64_t key)
{
    if (by->scale != 0)
        return (int64_t)((key_float(key) - by->start) * by->scale);
    return (int64_t)((key - by->least) >> by->shift);
}

/* Most of a float key's top bits are exponent, so a row's first pass cuts its values evenly. */
static ruler choose_ruler(const sorting *task, uint64_t least, uint64_t greatest, int64_t count)
{
    int bits = (int)weft_smaller(MOST_DIGIT_BITS, 65 - __builtin_clzll((uint64_t)count));
    ruler by = {least, (int)weft_larger(0, 64 - __builtin_clzll(greatest - least) - bits),
                key_float(least), 0};
    double scale = ((1 << bits) - 1) / (key_float(greatest) - by.start);
    if (count == task->length && (task->type == WEFT_F64 || task->type == WEFT_F32) &&
        isfinite(scale))
        by.scale = scale;
    return by;
}

/* Each later level takes at least four bits of the keys, which bounds the recursion. */
static void sort_items(const sorting *task, item *from, item *to, int64_t first, int64_t count)
{
    uint64_t least = UINT64_MAX;
    uint64_t greatest = 0;
    for (int64_t i = 0; i < count; i++) {
        least = from[i].key < least ? from[i].key : least;
        greatest = from[i].key > greatest ? from[i].key : greatest;
    }
    if (count <= INSERTION_LIMIT || least == greatest) {
        insertion_sort(from, count);
        store(task, from, first, count);
        return;
    }
    const ruler by = choose_ruler(task, least, greatest, count);
    int64_t digits = digit_of(&by, greatest) + 1;
    int64_t ends[digits];
    memset(ends, 0, sizeof ends);
    for (int64_t i = 0; i < count; i++)
        ends[digit_of(&by, from[i].key)]++;
    for (int64_t digit = 0, start = 0; digit < digits; digit++) {
        int64_t size = ends[digit];
        ends[digit] = start;
        start += size;
    }
    for (int64_t i = 0; i < count; i++)
        to[ends[digit_of(&by, from[i].key)]++] = from[i];
    pass step = {task, from, to, first, ends};
    if (count > (int64_t)PIECES * GRAIN)
        weft_parallel_for(digits, 1, sort_buckets, &step);
    else
        sort_buckets(&step, 0, digits);
}

#ifdef __x86_64__
/* A key's place is the number of smaller ones, which takes no branch, and then its turn among equal
 * ones. */
static WEFT_AVX2 void sort_by_ranks(const sorting *task, const item *from, item *to, int64_t first)
{
    int64_t keys[RANKING_LIMIT] = {0}, ranks[RANKING_LIMIT], count = task->length;
    uint8_t taken[RANKING_LIMIT] = {0};
    for (int64_t i = 0; i < count; i++)
        keys[i] = (int64_t)(from[i].key ^ 1ul << 63);
    for (int64_t i = 0; i < count; i += 16) {
        __m256i smaller[4] = {{0}};
        for (int64_t j = 0; j < count; j++)
            for (int64_t k = 0; k < 4; k++)
                smaller[k] -= _mm256_cmpgt_epi64(_mm256_loadu_si256((void *)(keys + i + 4 * k)),
                                                 _mm256_set1_epi64x(keys[j]));
        for (int64_t k = 0; k < 4; k++)
            _mm256_storeu_si256((void *)(ranks + i + 4 * k), smaller[k]);
    }
    for (int64_t i = 0; i < count; i++)
        to[ranks[i] + taken[ranks[i]]++] = from[i];
    store(task, to, first, count);
}
#endif

/* Bytes are their own digits. */
static void sort_bytes(void *context, int64_t begin, int64_t end)
{
    const sorting *task = context;
    for (int64_t row = begin, length = task->length; row < end; row++) {
        const uint8_t *bytes = (const uint8_t *)task->input + row * length;
        int64_t places[UINT8_MAX + 1] = {0}, *positions = (int64_t *)task->output;
        for (int64_t i = 0; i < length; i++)
            places[bytes[i]]++;
        for (int64_t byte = 0, start = row * length; byte <= UINT8_MAX; byte++) {
            int64_t size = places[byte];
            if (!task->positions && size > 0)
                memset(task->output + start, (int)byte, (size_t)size);
            places[byte] = start;
            start += size;
        }
        for (int64_t i = 0; task->positions && i < length; i++)
            positions[places[bytes[i]]++] = i;
    }
}

static void load_piece(void *context, int64_t begin, int64_t end)
{
    const sorting *task = context;
    load(task, task->items + begin, begin, end, 0);
}

static void sort_row(const sorting *task, item *items, item *spare, int64_t first)
{
    load(task, items, first, first + task->length, first);
#ifdef __x86_64__
    if (task->length > 4 && task->length <= RANKING_LIMIT && weft_has_avx2()) {
        sort_by_ranks(task, items, spare, first);
        return;
    }
#endif
    sort_items(task, items, spare, first, task->length);
}

/* Each thread uses the room of its first row for all of them, so that it stays in the cache. */
static void sort_rows(void *context, int64_t begin, int64_t end)
{
    const sorting *task = context;
    int64_t room = begin * task->length;
    for (int64_t row = begin; row < end; row++)
        sort_row(task, task->items + room, task->spare + room, row * task->length);
}

static void sort_by_digits(weft_vm *vm, sorting *task, int64_t count)
{
    weft_value room =
        weft_array_new_host(vm, WEFT_C128, 2, (int64_t[]){2, count}, (void **)&task->items);
    task->spare = task->items + count;
    if (count == task->length && count > GRAIN) {
        weft_parallel_for(count, (int64_t)PIECES * GRAIN, load_piece, task);
        sort_items(task, task->items, task->spare, 0, count);
    } else {
        weft_parallel_for(count / task->length, weft_piece_count(GRAIN, task->length), sort_rows,
                          task);
    }
    weft_array_free(vm, room);
}

WEFT_PRIMITIVE(sort_rows, "%sort-rows", "array positions?", 2, 2,
               "Return a host ARRAY sorted along its last axis, or the positions that sort it.")
{
    const weft_view *view = weft_arg_array(vm, argv, 0);
    if (view->rank == 0 || view->type == WEFT_C64 || view->type == WEFT_C128)
        weft_raise_type(vm, argv, 0, "an array of reals with at least one axis");
    weft_value dense = weft_array_contiguous(vm, argv[0], weft_device_cpu());
    sorting task = {.type = view->type,
                    .positions = argv[1] != WEFT_FALSE,
                    .length = view->shape[view->rank - 1]};
    task.input = weft_host_data(vm, weft_array_view(vm, dense), WEFT_READ);
    weft_value result = weft_array_new_host(vm, task.positions ? WEFT_S64 : view->type, view->rank,
                                            view->shape, (void **)&task.output);
    int64_t count = weft_view_count(view);
    int64_t rows = count > 0 ? count / task.length : 0;
    if (weft_dtype_size(task.type) == 1 && task.length > RANKING_LIMIT)
        weft_parallel_for(rows, weft_piece_count(8 * (int64_t)GRAIN, task.length), sort_bytes,
                          &task);
    else if (rows > 0 &&
             (task.positions ||
              !weft_sort_with_vectors(task.type, task.input, task.output, rows, task.length)))
        sort_by_digits(vm, &task, count);
    weft_array_discard(vm, dense, argv[0]);
    return weft_array_result(vm, result);
}
