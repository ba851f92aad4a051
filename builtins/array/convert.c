/* convert.c: runs of numbers in host memory, from one representation to another. */
#include "builtins/array/convert.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

/* Numbers pass through int64_t or double, this many at a time. */
enum { BLOCK = 512, GRAIN = 256 * BLOCK };

weft_encoding weft_dtype_encoding(weft_dtype type)
{
    static const char kinds[WEFT_DTYPE_COUNT] = {
        [WEFT_F64] = 'f', [WEFT_F32] = 'f',  [WEFT_S64] = 'i', [WEFT_S32] = 'i',
        [WEFT_U8] = 'u',  [WEFT_BOOL] = 'b', [WEFT_C64] = 'c', [WEFT_C128] = 'c'};
    return (weft_encoding){.kind = kinds[type], .bytes = (int)weft_dtype_size(type)};
}

bool weft_encoding_dtype(weft_encoding encoding, weft_dtype *type)
{
    static const struct {
        char kind;
        int bytes;
        weft_dtype type;
    } widenings[] = {
        {'b', 1, WEFT_BOOL}, {'i', 1, WEFT_S32},   {'i', 2, WEFT_S32}, {'i', 4, WEFT_S32},
        {'i', 8, WEFT_S64},  {'u', 1, WEFT_U8},    {'u', 2, WEFT_S32}, {'u', 4, WEFT_S64},
        {'u', 8, WEFT_S64},  {'f', 2, WEFT_F32},   {'f', 4, WEFT_F32}, {'f', 8, WEFT_F64},
        {'c', 8, WEFT_C64},  {'c', 16, WEFT_C128},
    };
    for (size_t i = 0; i < sizeof widenings / sizeof widenings[0]; i++) {
        if (widenings[i].kind == encoding.kind && widenings[i].bytes == encoding.bytes) {
            *type = widenings[i].type;
            return true;
        }
    }
    return false;
}

/* For each i below `count': TO[i] = EXPRESSION of x, which is FROM[i]. */
#define EACH(to_type, to, from_type, from, expression)                                             \
    do {                                                                                           \
        for (size_t i = 0; i < count; i++) {                                                       \
            from_type x = ((const from_type *)(from))[i];                                          \
            ((to_type *)(to))[i] = (to_type)(expression);                                          \
        }                                                                                          \
    } while (0)

static void swap_bytes(void *data, int bytes, size_t count)
{
    if (bytes == 2)
        EACH(uint16_t, data, uint16_t, data, __builtin_bswap16(x));
    else if (bytes == 4)
        EACH(uint32_t, data, uint32_t, data, __builtin_bswap32(x));
    else if (bytes == 8)
        EACH(uint64_t, data, uint64_t, data, __builtin_bswap64(x));
}

static double half_value(uint16_t bits)
{
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double magnitude = exponent == 31  ? (fraction ? NAN : INFINITY)
                       : exponent == 0 ? fraction * 0x1p-24
                                       : (fraction + 1024) * 0x1p-25 * (1 << exponent);
    return bits >> 15 ? -magnitude : magnitude;
}

static void load_reals(double *to, const void *from, int bytes, size_t count)
{
    if (bytes == 2)
        EACH(double, to, uint16_t, from, half_value(x));
    else if (bytes == 4)
        EACH(double, to, float, from, x);
    else
        memcpy(to, from, count * sizeof *to);
}

static void load_integers(int64_t *to, const void *from, weft_encoding encoding, size_t count)
{
    bool is_signed = encoding.kind == 'i';
    if (encoding.bytes == 1)
        EACH(int64_t, to, uint8_t, from, is_signed ? (int8_t)x : x);
    else if (encoding.bytes == 2)
        EACH(int64_t, to, uint16_t, from, is_signed ? (int16_t)x : x);
    else if (encoding.bytes == 4)
        EACH(int64_t, to, uint32_t, from, is_signed ? (int64_t)(int32_t)x : (int64_t)x);
    else
        memcpy(to, from, count * sizeof *to);
}

static void store_reals(void *to, bool single, const double *from, size_t count)
{
    if (single)
        EACH(float, to, double, from, x);
    else
        memcpy(to, from, count * sizeof *from);
}

static void store_integers(void *to, weft_dtype type, const int64_t *from, size_t count)
{
    if (type == WEFT_BOOL)
        EACH(uint8_t, to, int64_t, from, x != 0);
    else if (type == WEFT_U8)
        EACH(uint8_t, to, int64_t, from, x);
    else if (type == WEFT_S32)
        EACH(int32_t, to, int64_t, from, x);
    else
        memcpy(to, from, count * sizeof *from);
}

/* The integers that reading a file widens, without the detour through 64 bits. */
static bool widen_directly(void *to, weft_dtype type, const void *from, weft_encoding encoding,
                           size_t count)
{
    if (type == WEFT_BOOL && encoding.bytes == 1)
        EACH(uint8_t, to, uint8_t, from, x != 0);
    else if (type == WEFT_S32 && encoding.kind == 'i' && encoding.bytes == 1)
        EACH(int32_t, to, int8_t, from, x);
    else if (type == WEFT_S32 && encoding.kind == 'i' && encoding.bytes == 2)
        EACH(int32_t, to, int16_t, from, x);
    else if (type == WEFT_S32 && encoding.kind == 'u' && encoding.bytes == 2)
        EACH(int32_t, to, uint16_t, from, x);
    else if (type == WEFT_S64 && encoding.kind == 'u' && encoding.bytes == 4)
        EACH(int64_t, to, uint32_t, from, x);
    else
        return false;
    return true;
}

static bool fit_signed(const uint64_t *numbers, size_t count)
{
    uint64_t seen = 0;
    for (size_t i = 0; i < count; i++)
        seen |= numbers[i];
    return seen <= INT64_MAX;
}

static bool convert_block(void *to, weft_dtype type, void *from, weft_encoding encoding,
                          size_t count)
{
    char kind = weft_dtype_encoding(type).kind;
    int parts = encoding.kind == 'c' ? 2 : 1;
    if (encoding.swapped)
        swap_bytes(from, encoding.bytes / parts, count * (size_t)parts);
    if (encoding.kind == 'u' && encoding.bytes == 8) {
        if (!fit_signed(from, count))
            return false;
        encoding.kind = 'i';
    }
    if (kind == encoding.kind && kind != 'b' && weft_dtype_size(type) == (size_t)encoding.bytes) {
        if (to != from)
            memcpy(to, from, count * (size_t)encoding.bytes);
        return true;
    }

    if (widen_directly(to, type, from, encoding, count))
        return true;

    double reals[2 * BLOCK];
    if (encoding.kind == 'f' || encoding.kind == 'c') {
        load_reals(reals, from, encoding.bytes / parts, count * (size_t)parts);
    } else {
        int64_t integers[BLOCK];
        load_integers(integers, from, encoding, count);
        if (kind != 'f' && kind != 'c') {
            store_integers(to, type, integers, count);
            return true;
        }
        EACH(double, reals, int64_t, integers, x);
    }
    if (kind == 'c' && parts == 1) {
        for (size_t i = count; i-- > 0;) {
            reals[2 * i] = reals[i];
            reals[2 * i + 1] = 0;
        }
    }
    store_reals(to, type == WEFT_F32 || type == WEFT_C64, reals, kind == 'c' ? 2 * count : count);
    return true;
}

typedef struct conversion {
    char *to, *from;
    weft_dtype type;
    weft_encoding encoding;
    atomic_bool overflowed;
} conversion;

static void convert_range(void *context, int64_t begin, int64_t end)
{
    conversion *job = context;
    int64_t to_bytes = (int64_t)weft_dtype_size(job->type);
    for (int64_t at = begin; at < end; at += BLOCK)
        if (!convert_block(job->to + at * to_bytes, job->type, job->from + at * job->encoding.bytes,
                           job->encoding, (size_t)(end - at < BLOCK ? end - at : BLOCK)))
            atomic_store(&job->overflowed, true);
}

bool weft_convert(void *to, weft_dtype type, void *from, weft_encoding encoding, size_t count)
{
    conversion job = {.to = to, .from = from, .type = type, .encoding = encoding};
    weft_parallel_for((int64_t)count, GRAIN, convert_range, &job);
    return !atomic_load(&job.overflowed);
}
