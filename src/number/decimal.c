/* decimal.c: doubles to their shortest decimal digits and back, without the C locale.
 *
 * Printing is Giulietti's Schubfach method and reading is Eisel and Lemire's. Both multiply by a
 * power of ten cut to 128 bits. */
#include "src/number/decimal.h"

#include <endian.h>
#include <gmp.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef unsigned __int128 uint128;

enum { POWER_MIN = -342, POWER_MAX = 324, LAST_EXACT_POWER = 55, PART_BYTES = 24 };

/* Filled on demand, so start-up pays nothing. Threads that race store the same bits. */
static struct {
    _Atomic(uint64_t) high; /* 0 until `low' is there */
    _Atomic(uint64_t) low;
} powers[POWER_MAX - POWER_MIN + 1];

static int floor_log2_of_power_of_ten(int exponent)
{
    return (exponent * 1741647) >> 19;
}

static __attribute__((noinline)) void compute_power(int exponent)
{
    int shift = 127 - floor_log2_of_power_of_ten(exponent);
    mpz_t top, bottom;
    mpz_inits(top, bottom, NULL);
    mpz_ui_pow_ui(top, 10, exponent > 0 ? exponent : 0);
    mpz_ui_pow_ui(bottom, 10, exponent < 0 ? -exponent : 0);
    mpz_mul_2exp(top, top, shift > 0 ? shift : 0);
    mpz_mul_2exp(bottom, bottom, shift < 0 ? -shift : 0);
    mpz_tdiv_q(top, top, bottom);
    atomic_store(&powers[exponent - POWER_MIN].low, mpz_getlimbn(top, 0));
    atomic_store(&powers[exponent - POWER_MIN].high, mpz_getlimbn(top, 1));
    mpz_clears(top, bottom, NULL);
}

/* The leading 128 bits of ten to the EXPONENT, rounded down. */
static inline uint128 power_of_ten(int exponent)
{
    if (WEFT_UNLIKELY(!atomic_load(&powers[exponent - POWER_MIN].high)))
        compute_power(exponent);
    return (uint128)atomic_load(&powers[exponent - POWER_MIN].high) << 64 |
           atomic_load(&powers[exponent - POWER_MIN].low);
}

/* The upper 128 bits of a 192-bit product. */
static uint128 multiply_high(uint128 power, uint64_t factor)
{
    return (power >> 64) * factor + (((uint128)(uint64_t)power * factor) >> 64);
}

bool weft_decimal_to_double(uint64_t digits, int64_t exponent, double *out)
{
    if (digits == 0) {
        *out = 0;
        return true;
    }
    if (exponent < POWER_MIN || exponent > POWER_MAX)
        return false;
    int zeros = __builtin_clzl(digits);
    uint128 product = multiply_high(power_of_ten((int)exponent), digits << zeros);
    int dropped = 74 + (int)(product >> 127);
    uint128 half = (uint128)1 << (dropped - 1);
    uint128 rest = product & (2 * half - 1);
    /* The true product is less than 2 above this one. */
    if (rest <= half && rest + 2 > half)
        return false;
    int biased = floor_log2_of_power_of_ten((int)exponent) - 63 - zeros + dropped + 1075;
    if (biased < 1 || biased > 2045)
        return false;
    /* The significand's leading bit, and any carry from rounding, add to the exponent field. */
    uint64_t bits = ((uint64_t)(biased - 1) << 52) + (uint64_t)(product >> dropped) + (rest > half);
    memcpy(out, &bits, sizeof bits);
    return true;
}

/* The numeral lies between its first 19 digits and the next such number, and both nearly always
 * round to the same double. */
static bool decide_by_first_digits(const char *at, const char *end, int64_t exponent, double *out)
{
    uint64_t digits = 0;
    for (; at < end && digits < 1000000000000000000; at++)
        digits = *at < '0' ? digits : digits * 10 + (uint64_t)(*at - '0');
    for (; at < end; at++)
        exponent += *at >= '0';
    double above;
    return weft_decimal_to_double(digits, exponent, out) &&
           weft_decimal_to_double(digits + 1, exponent, &above) && *out == above;
}

double weft_numeral_to_double(const char *start, const char *end, int64_t exponent)
{
    double number;
    if (decide_by_first_digits(start, end, exponent, &number))
        return number;
    /* No tie between two doubles has more digits, so the rest matter only if one is not 0. */
    enum { DECIDING_DIGITS = 768 };
    char bare[DECIDING_DIGITS + 32];
    size_t count = 0;
    bool has_more = false;
    for (const char *at = start; at < end; at++) {
        if (*at < '0' || (count == 0 && *at == '0'))
            continue;
        if (count < DECIDING_DIGITS) {
            bare[count++] = *at;
        } else {
            has_more |= *at != '0';
            exponent++;
        }
    }
    /* Without a decimal point, strtod does not depend on the locale. */
    (void)snprintf(bare + count, sizeof bare - count, "%de%ld", has_more, exponent - 1);
    return strtod(bare, NULL);
}

typedef struct decimal {
    uint64_t digits;
    int exponent;
} decimal;

static uint64_t scale_rounding_to_odd(uint128 power, uint64_t factor)
{
    uint128 product = multiply_high(power, factor);
    return (uint64_t)(product >> 64) | ((uint64_t)product > 1);
}

/* The shortest decimal that rounds to SIGNIFICAND times two to the EXPONENT, and the nearest among
 * those. NARROW_BELOW says that the number below is half as far as the one above. */
static decimal shortest(uint64_t significand, int exponent, bool narrow_below)
{
    int scale = (exponent * 1262611 - (narrow_below ? 524031 : 0)) >> 22;
    int shift = exponent + floor_log2_of_power_of_ten(-scale) + 1;
    uint128 power = power_of_ten(-scale) + (scale > 0 || -scale > LAST_EXACT_POWER);
    uint64_t odd = significand & 1;
    /* In quarters of a unit of the last digit. */
    uint64_t middle = scale_rounding_to_odd(power, (4 * significand) << shift);
    uint64_t low =
        scale_rounding_to_odd(power, (4 * significand - 2 + narrow_below) << shift) + odd;
    uint64_t high = scale_rounding_to_odd(power, (4 * significand + 2) << shift) - odd;

    uint64_t units = middle / 4, tens = units / 10;
    /* The outcomes are random, so nothing here branches. */
    bool ten_down = low <= 40 * tens, ten_up = 40 * tens + 40 <= high;
    bool down = low <= 4 * units, up = 4 * units + 4 <= high;
    bool nearer_up = middle + (units & 1) > 4 * units + 2;
    uint64_t by_unit = units + (up & (!down | nearer_up)) + (!up & !down & nearer_up);
    uint64_t takes_ten = -(uint64_t)((tens > 0) & (ten_down != ten_up));
    return (decimal){(10 * (tens + ten_up) & takes_ten) | (by_unit & ~takes_ten), scale};
}

#define ZEROS 0x3030303030303030

/* The eight digits of NUMBER as bytes, the first in the lowest. Each step halves every lane. */
static inline uint64_t eight_digits(uint64_t number)
{
    uint64_t fours = number / 10000 | number % 10000 << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x7f0000007f;
    uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = twos * 103 >> 10 & 0xf000f000f000f;
    return tens | (twos - 10 * tens) << 8;
}

/* It writes whole words, and so up to seven bytes before the start that it returns. */
static inline char *digits_before(char *end, uint64_t number)
{
    for (;; number /= 100000000) {
        uint64_t digits = eight_digits(number % 100000000);
        uint64_t text = htole64(digits | ZEROS);
        memcpy(end -= sizeof text, &text, sizeof text);
        if (number < 100000000)
            return end + __builtin_ctzl(digits | (uint64_t)1 << 56) / 8;
    }
}

char *weft_word_before(char *end, bool negative, uint64_t magnitude, unsigned radix)
{
    bool is_binary = (radix & (radix - 1)) == 0;
    if (radix == 10)
        end = digits_before(end, magnitude);
    else
        do {
            uint64_t rest = is_binary ? magnitude >> __builtin_ctz(radix) : magnitude / radix;
            *--end = WEFT_DIGITS[magnitude - rest * radix];
            magnitude = rest;
        } while (magnitude);
    if (negative)
        *--end = '-';
    return end;
}

/* Straight from registers: loading digits that were just stored at another alignment stalls. */
static char *digits_after(char *out, uint64_t number)
{
    uint64_t digits = eight_digits(number % 100000000);
    int zeros = 0;
    if (number >= 100000000)
        out = digits_after(out, number / 100000000);
    else
        zeros = __builtin_ctzl(digits | (uint64_t)1 << 56) / 8;
    uint64_t text = htole64(digits >> 8 * zeros | ZEROS);
    memcpy(out, &text, sizeof text);
    return out + 8 - zeros;
}

char *weft_integer_after(char *out, int64_t number)
{
    *out = '-';
    return digits_after(out + (number < 0), number < 0 ? -(uint64_t)number : (uint64_t)number);
}

/* COUNT digits, of which POINT come before the point. They lie among zeros, which fill any gap on
 * either side. Lengths vary at random, so the copies have a fixed one. */
static inline char *write_positional(char *out, const char *digits, int count, int point)
{
    int whole = point > 1 ? point : 1;
    memcpy(out, digits + point - whole, PART_BYTES);
    out[whole] = '.';
    memcpy(out + whole + 1, digits + point, PART_BYTES);
    return out + whole + 1 + (count - point > 1 ? count - point : 1);
}

static char *write_decimal(char *out, decimal number)
{
    /* There are at most 17 digits: three words, in which a zero byte is a zero digit. */
    uint64_t high = number.digits / 10000000000000000 << 56;
    uint64_t middle = eight_digits(number.digits / 100000000 % 100000000);
    uint64_t low = eight_digits(number.digits % 100000000);
    int first = high ? 7 : middle ? 8 + __builtin_ctzl(middle) / 8 : 16 + __builtin_ctzl(low) / 8;
    int end = low ? 24 - __builtin_clzl(low) / 8 : middle ? 16 - __builtin_clzl(middle) / 8 : 8;
    const uint64_t words[] = {htole64(high | ZEROS),
                              htole64(middle | ZEROS),
                              htole64(low | ZEROS),
                              ZEROS,
                              ZEROS,
                              ZEROS,
                              ZEROS,
                              ZEROS,
                              ZEROS};
    const char *digits = (const char *)words + first;
    int point = 24 - first + number.exponent;
    if (point > -6 && point <= 21)
        return write_positional(out, digits, end - first, point);
    out = write_positional(out, digits, end - first, 1);
    out = mempcpy(out, point > 0 ? "e+" : "e-", 2);
    return weft_integer_after(out, point > 0 ? point - 1 : 1 - point);
}

/* BITS is an IEEE number whose fields have the given widths. */
static size_t binary_to_text(uint64_t bits, int exponent_bits, int fraction_bits, char *text)
{
    uint64_t hidden = (uint64_t)1 << fraction_bits, fraction = bits & (hidden - 1);
    int all_ones = (1 << exponent_bits) - 1, biased = (int)(bits >> fraction_bits) & all_ones;
    bool negative = bits >> (exponent_bits + fraction_bits);
    char *out = text;
    if (biased == all_ones)
        return (size_t)(stpcpy(out, fraction ? "+nan.0" : negative ? "-inf.0" : "+inf.0") - text);
    *out = '-';
    out += negative;
    if (biased == 0 && fraction == 0)
        return (size_t)(stpcpy(out, "0.0") - text);
    int exponent = (biased ? biased : 1) - all_ones / 2 - fraction_bits;
    out = write_decimal(
        out, shortest(biased ? hidden | fraction : fraction, exponent, !fraction && biased > 1));
    *out = '\0';
    return (size_t)(out - text);
}

size_t weft_double_to_text(double number, char text[WEFT_DOUBLE_TEXT_BYTES])
{
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return binary_to_text(bits, 11, 52, text);
}

size_t weft_float_to_text(float number, char text[WEFT_DOUBLE_TEXT_BYTES])
{
    uint32_t bits;
    memcpy(&bits, &number, sizeof bits);
    return binary_to_text(bits, 8, 23, text);
}
