/* sorting.c: a stable radix sort for the orders that need no call of a procedure. */
#include "src/code.h"
#include "src/text.h"

#include <math.h>
#include <stdlib.h>

/* KEY orders the items as their values are ordered, though unequal strings may share one. */
typedef struct item {
    uint64_t key;
    weft_value value;
} item;

enum { DIGIT_BITS = 9, INSERTION_ITEMS = 24, NARROW_BITS = 9, WIDE_BITS = 21 };
/* Of sort_strings, which must not use up the stack. */
enum { STRING_LEVELS = 32 };

#define SIGN_BIT ((uint64_t)1 << 63)

static bool fixnum_key(weft_value value, uint64_t *key)
{
    *key = value ^ SIGN_BIT;
    return weft_is_fixnum(value);
}

static bool real_key(weft_value value, uint64_t *key)
{
    bool is_small = weft_is_fixnum(value) && labs(weft_fixnum_value(value)) <= (int64_t)1 << 53;
    if (!is_small && !weft_is_flonum(value))
        return false;
    /* The sum makes the two zeros one. */
    double number = is_small ? (double)weft_fixnum_value(value) : weft_flonum_value(value) + 0.0;
    memcpy(key, &number, sizeof *key);
    *key = *key & SIGN_BIT ? ~*key : *key | SIGN_BIT;
    return !isnan(number);
}

static bool string_key(weft_value value, uint64_t *key)
{
    *key = 0;
    return weft_has_type(value, WEFT_STRING);
}

static void insertion_sort(item *items, size_t count)
{
    for (size_t next = 1; next < count; next++) {
        item moving = items[next];
        size_t at = next;
        for (; at > 0 && moving.key < items[at - 1].key; at--)
            items[at] = items[at - 1];
        items[at] = moving;
    }
}

/* Splits on the highest bits in which the keys differ. Each level uses up at least five. */
static void radix_sort(item *items, item *spare, size_t count)
{
    if (count <= INSERTION_ITEMS) {
        insertion_sort(items, count);
        return;
    }
    uint64_t lowest = UINT64_MAX, highest = 0;
    for (size_t i = 0; i < count; i++) {
        lowest = items[i].key < lowest ? items[i].key : lowest;
        highest = items[i].key > highest ? items[i].key : highest;
    }
    if (lowest == highest)
        return;
    int bits = count >> DIGIT_BITS ? DIGIT_BITS : 64 - __builtin_clzl(count);
    int range_bits = 64 - __builtin_clzl(highest - lowest);
    int shift = range_bits > bits ? range_bits - bits : 0;
    size_t buckets = ((highest - lowest) >> shift) + 1;
    uint32_t ends[(1 << DIGIT_BITS) + 1];
    memset(ends, 0, (buckets + 1) * sizeof *ends);
    for (size_t i = 0; i < count; i++)
        ends[((items[i].key - lowest) >> shift) + 1]++;
    for (size_t bucket = 1; bucket < buckets; bucket++)
        ends[bucket] += ends[bucket - 1];
    for (size_t i = 0; i < count; i++)
        spare[ends[(items[i].key - lowest) >> shift]++] = items[i];
    memcpy(items, spare, count * sizeof *items);
    for (size_t bucket = 0, start = 0; bucket < buckets && shift > 0; start = ends[bucket++])
        if (ends[bucket] - start > 1)
            radix_sort(items + start, spare, ends[bucket] - start);
}

/* The keys are the strings' earlier places, which keeps qsort stable. */
static int compare_strings(const void *left, const void *right, void *descending)
{
    const item *a = left, *b = right;
    int order = weft_string_compare(a->value, b->value);
    if (order == 0)
        return (a->key > b->key) - (a->key < b->key);
    return *(bool *)descending ? -order : order;
}

static void sort_by_comparing(item *items, size_t count, bool descending)
{
    for (size_t i = 0; i < count; i++)
        items[i].key = i;
    qsort_r(items, count, sizeof *items, compare_strings, &descending);
}

/* How far the strings agree, given that they do up to START. */
static size_t common_length(const item *items, size_t count, size_t start)
{
    size_t end = weft_length(items[0].value);
    for (size_t i = 1; i < count && end > start; i++) {
        size_t at = start;
        while (at < end && at < weft_length(items[i].value) &&
               weft_string_char(items[i].value, at) == weft_string_char(items[0].value, at))
            at++;
        end = at;
    }
    return end;
}

/* As many characters from START on as fit, each in BITS and raised by one, so that 0 is the end. */
static uint64_t packed_characters(weft_value string, size_t start, unsigned bits)
{
    uint64_t key = 0;
    for (size_t i = start; i < start + 64 / bits; i++)
        key = key << bits | (i < weft_length(string) ? weft_string_char(string, i) + 1 : 0);
    return key;
}

/* Strings that agree up to START, by the next few characters in which any differ, and then each
 * run that agrees in those too. */
static void sort_strings(item *items, item *spare, size_t count, size_t start, int levels,
                         bool descending)
{
    if (levels == 0) {
        sort_by_comparing(items, count, descending);
        return;
    }
    start = common_length(items, count, start);
    unsigned bits = NARROW_BITS;
    for (size_t i = 0; i < count && bits == NARROW_BITS; i++)
        bits = weft_string_is_wide(items[i].value) ? WIDE_BITS : bits;
    uint64_t flip = descending ? UINT64_MAX : 0;
    for (size_t i = 0; i < count; i++)
        items[i].key = packed_characters(items[i].value, start, bits) ^ flip;
    radix_sort(items, spare, count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        uint64_t key = items[first].key;
        while (end < count && items[end].key == key)
            end++;
        bool have_ended = ((key ^ flip) & ((1U << bits) - 1)) == 0;
        if (end - first > 1 && !have_ended)
            sort_strings(items + first, spare, end - first, start + 64 / bits, levels - 1,
                         descending);
    }
}

static inline bool make_items(item *items, const weft_value *values, size_t count, bool descending,
                              bool (*key_of)(weft_value, uint64_t *))
{
    for (size_t i = 0; i < count; i++) {
        uint64_t key = 0;
        if (!key_of(values[i], &key))
            return false;
        items[i] = (item){descending ? ~key : key, values[i]};
    }
    return true;
}

enum { DESCENDING = 1, OF_STRINGS = 2 };

/* Those bits for LESS, or -1. Looking up its name would cost more than sorting a short list. */
static int order_of(const weft_primitive *less)
{
    static const char *const names[] = {"<", ">", "string<?", "string>?"};
    static _Atomic(const weft_primitive *) known[WEFT_COUNT(names)];
    for (int order = 0; less && order < (int)WEFT_COUNT(names); order++) {
        if (!known[order])
            known[order] = weft_find_primitive(names[order]);
        if (known[order] == less)
            return order;
    }
    return -1;
}

WEFT_PRIMITIVE(
    radix_sort, "%radix-sort!", "vector less?", 2, 2,
    "Sort VECTOR if LESS? is < or > and its elements are fixnums and flonums, or if LESS?\n"
    "is string<? or string>? and they are strings. Return whether it was so.")
{
    size_t count = weft_length(weft_arg_vector(vm, argv, 0));
    int order = order_of(weft_as_primitive(argv[1]));
    if (order < 0 || count == 0 || count > UINT32_MAX)
        return WEFT_FALSE;
    bool descending = order & DESCENDING, strings = order & OF_STRINGS;
    weft_value *values = weft_items(argv[0]);
    item nearby[2 * INSERTION_ITEMS];
    item *items =
        count <= INSERTION_ITEMS ? nearby : weft_allocate_bytes(vm, 2 * count * sizeof *items);
    if (strings ? !make_items(items, values, count, descending, string_key)
                : !make_items(items, values, count, descending, fixnum_key) &&
                      !make_items(items, values, count, descending, real_key))
        return WEFT_FALSE;
    if (strings)
        sort_strings(items, items + count, count, 0, STRING_LEVELS, descending);
    else
        radix_sort(items, items + count, count);
    for (size_t i = 0; i < count; i++)
        values[i] = items[i].value;
    return WEFT_TRUE;
}
