/* integer.c: exact integers, on GMP's mpn layer over limbs that the collector owns. */
#include "src/number/integer.h"

#include <math.h>
#include <stdlib.h>

enum {
    LIMBS_MAX = WEFT_INTEGER_BITS_MAX / GMP_LIMB_BITS,
    /* Up to here the interpreter's free lists are quicker than memory that is not scanned. */
    LIMBS_FROM_FREE_LIST = 2 * WEFT_SMALL_GRANULES - 1,
    LIMBS_ON_STACK = 256,
    /* From here one operation takes long enough to look for an interrupt first. */
    LIMBS_SLOW = 4096,
    /* GMP's hungriest operations use about ten times the size of their operands. */
    SCRATCH_FACTOR = 16,
};

void weft_raise_too_large(weft_vm *vm)
{
    weft_raise_with(vm, "memory", "exact integers have at most 268435456 bits",
                    "the integer would be too large", 0, NULL);
}

void weft_raise_division_by_zero(weft_vm *vm, weft_value dividend)
{
    WEFT_RAISE(vm, "division by zero", dividend);
}

inline weft_bignum *weft_bignum_new(weft_vm *vm, mp_size_t size)
{
    size_t bytes = sizeof(weft_bignum) + (size_t)size * sizeof(mp_limb_t);
    if (size <= LIMBS_FROM_FREE_LIST)
        return weft_allocate(vm, bytes);
    if (size >= LIMBS_SLOW) {
        /* Callers ask for a bound, which is at most two limbs more than they use. */
        if (size > LIMBS_MAX + 2)
            weft_raise_too_large(vm);
        weft_vm_poll(vm);
    }
    return weft_allocate_bytes(vm, bytes);
}

inline void weft_probe_scratch(weft_vm *vm, mp_size_t size)
{
    if (WEFT_LIKELY(size < LIMBS_SLOW))
        return;
    void *volatile scratch = malloc((size_t)size * SCRATCH_FACTOR * sizeof(mp_limb_t));
    if (!scratch)
        weft_throw(vm, vm->out_of_memory);
    free(scratch);
}

inline weft_value weft_bignum_finish(weft_vm *vm, weft_bignum *number, mp_size_t size,
                                     bool negative)
{
    while (size > 0 && number->limbs[size - 1] == 0)
        size--;
    if (size == 0)
        return weft_fixnum(0);
    if (size == 1 && number->limbs[0] <= (mp_limb_t)WEFT_FIXNUM_MAX + negative)
        return weft_fixnum(negative ? -(int64_t)number->limbs[0] : (int64_t)number->limbs[0]);
    if (size > LIMBS_MAX)
        weft_raise_too_large(vm);
    number->header = weft_header(WEFT_BIGNUM, (size_t)size) | (negative ? WEFT_BIGNUM_NEGATIVE : 0);
    return weft_object(number);
}

static weft_value integer_of_limb(weft_vm *vm, mp_limb_t limb, bool negative)
{
    if (limb <= WEFT_FIXNUM_MAX)
        return weft_fixnum(negative ? -(int64_t)limb : (int64_t)limb);
    weft_bignum *result = weft_bignum_new(vm, 1);
    result->limbs[0] = limb;
    return weft_bignum_finish(vm, result, 1, negative);
}

weft_value weft_integer(weft_vm *vm, int64_t number)
{
    if (WEFT_LIKELY(weft_fits_fixnum(number)))
        return weft_fixnum(number);
    return integer_of_limb(vm, number < 0 ? -(uint64_t)number : (uint64_t)number, number < 0);
}

weft_value weft_unsigned_integer(weft_vm *vm, uint64_t number)
{
    return integer_of_limb(vm, number, false);
}

bool weft_integer_to_int64(weft_value value, int64_t *out)
{
    if (!weft_is_exact_integer(value))
        return false;
    weft_magnitude number;
    weft_magnitude_of(value, &number);
    if (number.size > 1 || number.limbs[0] > (mp_limb_t)INT64_MAX + number.negative)
        return false;
    *out = (int64_t)(number.negative ? -number.limbs[0] : number.limbs[0]);
    return true;
}

bool weft_integer_to_uint64(weft_value value, uint64_t *out)
{
    if (!weft_is_exact_integer(value))
        return false;
    weft_magnitude number;
    weft_magnitude_of(value, &number);
    if (number.size > 1 || number.negative)
        return false;
    *out = number.limbs[0];
    return true;
}

static int64_t magnitude_bits(const weft_magnitude *number)
{
    if (number->size == 0)
        return 0;
    return number->size * GMP_LIMB_BITS - __builtin_clzl(number->limbs[number->size - 1]);
}

int64_t weft_integer_bits(weft_value integer)
{
    weft_magnitude number;
    weft_magnitude_of(integer, &number);
    return magnitude_bits(&number);
}

static int compare_magnitudes(const weft_magnitude *left, const weft_magnitude *right)
{
    if (left->size != right->size)
        return left->size < right->size ? -1 : 1;
    int order = mpn_cmp(left->limbs, right->limbs, left->size);
    return (order > 0) - (order < 0);
}

int weft_integer_compare(weft_value left, weft_value right)
{
    if (weft_is_fixnum(left | right))
        return ((int64_t)left > (int64_t)right) - ((int64_t)left < (int64_t)right);
    weft_magnitude a, b;
    weft_magnitude_of(left, &a);
    weft_magnitude_of(right, &b);
    if (a.negative != b.negative)
        return a.negative ? -1 : 1;
    return a.negative ? compare_magnitudes(&b, &a) : compare_magnitudes(&a, &b);
}

static weft_value add_or_subtract(weft_vm *vm, weft_value left, weft_value right, bool subtract)
{
    if (right == weft_fixnum(0))
        return left;
    weft_magnitude a, b;
    weft_magnitude_of(left, &a);
    weft_magnitude_of(right, &b);
    b.negative ^= subtract;
    bool same_sign = a.negative == b.negative;
    bool swap = same_sign ? a.size < b.size : compare_magnitudes(&a, &b) < 0;
    const weft_magnitude *large = swap ? &b : &a;
    const weft_magnitude *small = swap ? &a : &b;
    mp_size_t size = large->size;
    weft_bignum *result = weft_bignum_new(vm, size + same_sign);
    if (same_sign)
        result->limbs[size] = mpn_add(result->limbs, large->limbs, size, small->limbs, small->size);
    else
        mpn_sub(result->limbs, large->limbs, size, small->limbs, small->size);
    return weft_bignum_finish(vm, result, size + same_sign, large->negative);
}

weft_value weft_integer_add(weft_vm *vm, weft_value left, weft_value right)
{
    if (weft_is_fixnum(left | right))
        return weft_integer(vm, weft_fixnum_value(left) + weft_fixnum_value(right));
    return add_or_subtract(vm, left, right, false);
}

weft_value weft_integer_subtract(weft_vm *vm, weft_value left, weft_value right)
{
    if (weft_is_fixnum(left | right))
        return weft_integer(vm, weft_fixnum_value(left) - weft_fixnum_value(right));
    return add_or_subtract(vm, left, right, true);
}

weft_value weft_integer_multiply(weft_vm *vm, weft_value left, weft_value right)
{
    int64_t product;
    if (weft_is_fixnum(left | right) &&
        !__builtin_mul_overflow((int64_t)left, weft_fixnum_value(right), &product))
        return (weft_value)product;
    if (left == weft_fixnum(0) || right == weft_fixnum(1))
        return left;
    if (right == weft_fixnum(0) || left == weft_fixnum(1))
        return right;
    weft_magnitude a, b;
    weft_magnitude_of(left, &a);
    weft_magnitude_of(right, &b);
    const weft_magnitude *large = a.size < b.size ? &b : &a;
    const weft_magnitude *small = a.size < b.size ? &a : &b;
    weft_bignum *result = weft_bignum_new(vm, a.size + b.size);
    if (small->size > 1)
        weft_probe_scratch(vm, a.size + b.size);
    if (large->size == 1) {
        unsigned __int128 wide = (unsigned __int128)a.limbs[0] * b.limbs[0];
        result->limbs[0] = (mp_limb_t)wide;
        result->limbs[1] = (mp_limb_t)(wide >> 64);
    } else if (small->size == 1)
        result->limbs[large->size] =
            mpn_mul_1(result->limbs, large->limbs, large->size, small->limbs[0]);
    else if (left == right)
        mpn_sqr(result->limbs, a.limbs, a.size);
    else
        mpn_mul(result->limbs, large->limbs, large->size, small->limbs, small->size);
    return weft_bignum_finish(vm, result, a.size + b.size, a.negative != b.negative);
}

/* Move SOURCE into RESULT. That was allocated first because raising would leak SOURCE. */
static weft_value take_mpz(weft_vm *vm, weft_bignum *result, mpz_t source)
{
    mp_size_t size = (mp_size_t)mpz_size(source);
    bool negative = mpz_sgn(source) < 0;
    memcpy(result->limbs, mpz_limbs_read(source), (size_t)size * sizeof(mp_limb_t));
    mpz_clear(source);
    return weft_bignum_finish(vm, result, size, negative);
}

static void divide_by_limb(weft_vm *vm, const weft_magnitude *a, const weft_magnitude *b,
                           weft_value *quotient, weft_value *remainder)
{
    mp_limb_t rest;
    if (quotient) {
        weft_bignum *whole = weft_bignum_new(vm, a->size);
        rest = mpn_divrem_1(whole->limbs, 0, a->limbs, a->size, b->limbs[0]);
        *quotient = weft_bignum_finish(vm, whole, a->size, a->negative != b->negative);
    } else {
        rest = mpn_mod_1(a->limbs, a->size, b->limbs[0]);
    }
    if (remainder)
        *remainder = integer_of_limb(vm, rest, a->negative);
}

/* mpn has no public division without a remainder, which takes about half the time. */
static weft_value large_quotient(weft_vm *vm, const weft_magnitude *a, const weft_magnitude *b)
{
    weft_bignum *result = weft_bignum_new(vm, a->size - b->size + 1);
    weft_probe_scratch(vm, a->size);
    mpz_t whole, dividend, divisor;
    mpz_init(whole);
    mpz_tdiv_q(whole, weft_as_mpz(dividend, a), weft_as_mpz(divisor, b));
    return take_mpz(vm, result, whole);
}

static void divide_magnitudes(weft_vm *vm, const weft_magnitude *a, const weft_magnitude *b,
                              weft_value *quotient, weft_value *remainder)
{
    mp_size_t size = a->size - b->size + 1;
    mp_limb_t unwanted[LIMBS_ON_STACK];
    weft_bignum *whole = quotient || size > LIMBS_ON_STACK ? weft_bignum_new(vm, size) : NULL;
    weft_bignum *rest = weft_bignum_new(vm, b->size);
    weft_probe_scratch(vm, a->size);
    mpn_tdiv_qr(whole ? whole->limbs : unwanted, rest->limbs, 0, a->limbs, a->size, b->limbs,
                b->size);
    if (quotient)
        *quotient = weft_bignum_finish(vm, whole, size, a->negative != b->negative);
    if (remainder)
        *remainder = weft_bignum_finish(vm, rest, b->size, a->negative);
}

static bool is_power_of_two(const weft_magnitude *number)
{
    mp_size_t top = number->size - 1;
    return (number->limbs[top] & (number->limbs[top] - 1)) == 0 &&
           (top == 0 || mpn_zero_p(number->limbs, top));
}

/* Arithmetic modulo a power of two, B, is common enough to do without dividing. */
static weft_value low_bits(weft_vm *vm, const weft_magnitude *a, const weft_magnitude *b)
{
    weft_bignum *rest = weft_bignum_new(vm, b->size);
    for (mp_size_t i = 0; i < b->size; i++)
        rest->limbs[i] = a->limbs[i] & (b->limbs[i] - 1);
    return weft_bignum_finish(vm, rest, b->size, a->negative);
}

void weft_integer_truncate(weft_vm *vm, weft_value dividend, weft_value divisor,
                           weft_value *quotient, weft_value *remainder)
{
    if (divisor == weft_fixnum(0))
        weft_raise_division_by_zero(vm, dividend);
    if (weft_is_fixnum(dividend | divisor)) {
        int64_t whole = weft_fixnum_value(dividend) / weft_fixnum_value(divisor);
        if (quotient)
            *quotient = weft_integer(vm, whole);
        if (remainder)
            *remainder = dividend - (weft_value)whole * divisor;
        return;
    }
    weft_magnitude a, b;
    weft_magnitude_of(dividend, &a);
    weft_magnitude_of(divisor, &b);
    if (a.size < b.size) {
        if (quotient)
            *quotient = weft_fixnum(0);
        if (remainder)
            *remainder = dividend;
    } else if (remainder && !quotient && is_power_of_two(&b)) {
        *remainder = low_bits(vm, &a, &b);
    } else if (quotient && !remainder && !a.negative && !b.negative && is_power_of_two(&b)) {
        *quotient = weft_integer_shift(vm, dividend, 1 - magnitude_bits(&b));
    } else if (b.size == 1) {
        divide_by_limb(vm, &a, &b, quotient, remainder);
    } else if (quotient && !remainder) {
        *quotient = large_quotient(vm, &a, &b);
    } else {
        divide_magnitudes(vm, &a, &b, quotient, remainder);
    }
}

void weft_integer_floor(weft_vm *vm, weft_value dividend, weft_value divisor, weft_value *quotient,
                        weft_value *remainder)
{
    if (weft_integer_sign(dividend) * weft_integer_sign(divisor) >= 0) {
        weft_integer_truncate(vm, dividend, divisor, quotient, remainder);
        return;
    }
    weft_value rest;
    weft_integer_truncate(vm, dividend, divisor, quotient, &rest);
    bool exact = rest == weft_fixnum(0);
    if (quotient && !exact)
        *quotient = weft_integer_subtract(vm, *quotient, weft_fixnum(1));
    if (remainder)
        *remainder = exact ? rest : weft_integer_add(vm, rest, divisor);
}

/* One division evens out the sizes, which are often far apart. The rest is the binary method. */
static uint64_t word_gcd(uint64_t a, uint64_t b)
{
    uint64_t large = a > b ? a : b, small = a > b ? b : a;
    if (small <= 1)
        return small ? 1 : large;
    large %= small;
    if (large == 0)
        return small;
    int twos = __builtin_ctzl(large | small);
    a = large >> __builtin_ctzl(large);
    b = small >> __builtin_ctzl(small);
    while (a != b) {
        int zeros = __builtin_ctzl(a - b);
        uint64_t difference = a > b ? a - b : b - a;
        b = a > b ? b : a;
        a = difference >> zeros;
    }
    return a << twos;
}

weft_value weft_integer_gcd(weft_vm *vm, weft_value left, weft_value right)
{
    weft_magnitude a, b;
    weft_magnitude_of(left, &a);
    weft_magnitude_of(right, &b);
    if (a.size <= 1 && b.size <= 1)
        return integer_of_limb(vm, word_gcd(a.limbs[0], b.limbs[0]), false);
    if (a.size == 0 || b.size == 0)
        return weft_integer_abs(vm, a.size == 0 ? right : left);
    if (b.size == 1)
        return integer_of_limb(vm, mpn_gcd_1(a.limbs, a.size, b.limbs[0]), false);
    if (a.size == 1)
        return integer_of_limb(vm, mpn_gcd_1(b.limbs, b.size, a.limbs[0]), false);
    weft_bignum *result = weft_bignum_new(vm, a.size < b.size ? a.size : b.size);
    weft_probe_scratch(vm, a.size + b.size);
    mpz_t divisor, first, second;
    mpz_init(divisor);
    mpz_gcd(divisor, weft_as_mpz(first, &a), weft_as_mpz(second, &b));
    return take_mpz(vm, result, divisor);
}

weft_value weft_integer_sqrt(weft_vm *vm, weft_value integer, weft_value *remainder)
{
    if (weft_is_fixnum(integer)) {
        int64_t number = weft_fixnum_value(integer);
        int64_t root = (int64_t)sqrt((double)number);
        root -= root * root > number;
        root += (root + 1) * (root + 1) <= number;
        if (remainder)
            *remainder = weft_fixnum(number - root * root);
        return weft_fixnum(root);
    }
    weft_magnitude a;
    weft_magnitude_of(integer, &a);
    weft_bignum *root = weft_bignum_new(vm, (a.size + 1) / 2);
    weft_bignum *rest = remainder ? weft_bignum_new(vm, a.size) : NULL;
    weft_probe_scratch(vm, a.size);
    mp_size_t size = mpn_sqrtrem(root->limbs, rest ? rest->limbs : NULL, a.limbs, a.size);
    if (remainder)
        *remainder = weft_bignum_finish(vm, rest, size, false);
    return weft_bignum_finish(vm, root, (a.size + 1) / 2, false);
}

static weft_value small_power(weft_vm *vm, weft_value base, uint64_t exponent)
{
    for (weft_value power = weft_fixnum(1);; exponent >>= 1) {
        if (exponent & 1)
            power = weft_integer_multiply(vm, power, base);
        if (exponent <= 1)
            return power;
        base = weft_integer_multiply(vm, base, base);
    }
}

weft_value weft_integer_power(weft_vm *vm, weft_value base, uint64_t exponent)
{
    enum { SMALL_POWER_BITS = 256 };
    weft_magnitude a;
    weft_magnitude_of(base, &a);
    int64_t base_bits = magnitude_bits(&a);
    if (base_bits <= 1 ||
        (exponent <= SMALL_POWER_BITS && base_bits * (int64_t)exponent <= SMALL_POWER_BITS))
        return small_power(vm, base, exponent);
    double fraction = fabs(weft_integer_scale_to_double(base, -base_bits, false));
    double bits = ((double)base_bits + log2(fraction)) * (double)exponent;
    if (bits > (double)WEFT_INTEGER_BITS_MAX)
        weft_raise_too_large(vm);
    mp_size_t size = (mp_size_t)(bits / GMP_LIMB_BITS) + 2;
    weft_bignum *result = weft_bignum_new(vm, size);
    weft_probe_scratch(vm, size);
    mpz_t power, view;
    mpz_init(power);
    mpz_pow_ui(power, weft_as_mpz(view, &a), exponent);
    return take_mpz(vm, result, power);
}

static weft_value shift_left(weft_vm *vm, const weft_magnitude *a, uint64_t count)
{
    if (count > WEFT_INTEGER_BITS_MAX)
        weft_raise_too_large(vm);
    mp_size_t words = (mp_size_t)(count / GMP_LIMB_BITS);
    unsigned bits = count % GMP_LIMB_BITS;
    weft_bignum *result = weft_bignum_new(vm, a->size + words + 1);
    mp_limb_t *high = result->limbs + words;
    memset(result->limbs, 0, (size_t)words * sizeof(mp_limb_t));
    if (bits == 0)
        mpn_copyi(high, a->limbs, a->size);
    high[a->size] = bits ? mpn_lshift(high, a->limbs, a->size, bits) : 0;
    return weft_bignum_finish(vm, result, a->size + words + 1, a->negative);
}

static weft_value shift_right(weft_vm *vm, const weft_magnitude *a, uint64_t count)
{
    if (count >= (uint64_t)magnitude_bits(a))
        return weft_fixnum(a->negative ? -1 : 0);
    mp_size_t words = (mp_size_t)(count / GMP_LIMB_BITS);
    mp_size_t size = a->size - words;
    unsigned bits = count % GMP_LIMB_BITS;
    weft_bignum *result = weft_bignum_new(vm, size + 1);
    if (bits)
        mpn_rshift(result->limbs, a->limbs + words, size, bits);
    else
        mpn_copyi(result->limbs, a->limbs + words, size);
    bool round_away = a->negative && mpn_scan1(a->limbs, 0) < count;
    result->limbs[size] = round_away ? mpn_add_1(result->limbs, result->limbs, size, 1) : 0;
    return weft_bignum_finish(vm, result, size + 1, a->negative);
}

weft_value weft_integer_shift(weft_vm *vm, weft_value integer, int64_t count)
{
    if (count == 0 || integer == weft_fixnum(0))
        return integer;
    if (weft_is_fixnum(integer)) {
        if (count < 0)
            return weft_fixnum(weft_fixnum_value(integer) >> (count < -63 ? 63 : -count));
        if (count <= __builtin_clrsbl((int64_t)integer))
            return integer << count;
    }
    weft_magnitude a;
    weft_magnitude_of(integer, &a);
    return count > 0 ? shift_left(vm, &a, (uint64_t)count) : shift_right(vm, &a, -(uint64_t)count);
}

/* Without signs the limbs combine as they are, which spares GMP's malloc and a copy. */
static weft_value combine_limbs(weft_vm *vm, weft_bit_operation *operation,
                                const weft_magnitude *large, const weft_magnitude *small)
{
    mp_size_t size = operation == mpz_and ? small->size : large->size;
    if (size <= 1) {
        mp_limb_t a = large->limbs[0], b = small->limbs[0];
        return integer_of_limb(vm,
                               operation == mpz_and   ? a & b
                               : operation == mpz_ior ? a | b
                                                      : a ^ b,
                               false);
    }
    weft_bignum *result = weft_bignum_new(vm, size);
    if (small->size > 0)
        (operation == mpz_and ? mpn_and_n
         : operation == mpz_ior
             ? mpn_ior_n
             : mpn_xor_n)(result->limbs, large->limbs, small->limbs, small->size);
    memcpy(result->limbs + small->size, large->limbs + small->size,
           (size_t)(size - small->size) * sizeof(mp_limb_t));
    return weft_bignum_finish(vm, result, size, false);
}

weft_value weft_integer_bitwise(weft_vm *vm, weft_bit_operation *operation, weft_value left,
                                weft_value right)
{
    weft_magnitude a, b;
    weft_magnitude_of(left, &a);
    weft_magnitude_of(right, &b);
    if (!a.negative && !b.negative)
        return a.size < b.size ? combine_limbs(vm, operation, &b, &a)
                               : combine_limbs(vm, operation, &a, &b);
    weft_bignum *result = weft_bignum_new(vm, (a.size > b.size ? a.size : b.size) + 1);
    weft_probe_scratch(vm, a.size + b.size);
    mpz_t combined, first, second;
    mpz_init(combined);
    operation(combined, weft_as_mpz(first, &a), weft_as_mpz(second, &b));
    return take_mpz(vm, result, combined);
}

/* The 64 highest bits, with the lowest of them set if any bit below is. */
static uint64_t leading_bits(const weft_magnitude *a)
{
    mp_size_t top = a->size - 1;
    unsigned __int128 pair = (unsigned __int128)a->limbs[top] << 64 | (top ? a->limbs[top - 1] : 0);
    pair <<= __builtin_clzl(a->limbs[top]);
    bool more = (uint64_t)pair != 0 || (top > 1 && !mpn_zero_p(a->limbs, top - 1));
    return (uint64_t)(pair >> 64) | more;
}

double weft_integer_scale_to_double(weft_value integer, int64_t exponent, bool sticky)
{
    weft_magnitude a;
    weft_magnitude_of(integer, &a);
    double sign = a.negative ? -1.0 : 1.0;
    int64_t bits = magnitude_bits(&a) + exponent;
    if (a.size == 0 || bits < -1074)
        return sign * 0.0;
    if (bits > 1024)
        return sign * INFINITY;
    /* A subnormal result keeps fewer bits, and must be rounded only once. */
    int kept = bits + 1074 < 53 ? (int)bits + 1074 : 53;
    unsigned __int128 split = (unsigned __int128)(leading_bits(&a) | sticky) << kept;
    uint64_t significand = (uint64_t)(split >> 64);
    uint64_t half = (uint64_t)1 << 63;
    significand += (uint64_t)split > half || ((uint64_t)split == half && (significand & 1));
    return sign * ldexp((double)significand, (int)bits - kept);
}
