/* parse.c: text to numbers, in the syntax of R7RS section 7.1.1. */
#include "src/number/decimal.h"
#include "src/number/tower.h"

#include <math.h>
#include <stdlib.h>

typedef struct scanner {
    weft_vm *vm;
    const char *at;
    const char *end;
    int radix;
    char exactness; /* 'e', 'i' or 0 */
} scanner;

/* A run of digits, which may have a point among them. */
typedef struct numeral {
    const char *start;
    const char *end;
    uint64_t value; /* unless it overflowed */
    bool overflowed;
} numeral;

/* Far beyond any exponent that could be brought into range by the digits before it. */
#define EXPONENT_MAX ((int64_t)1 << 50)

static inline int digit_value(char letter)
{
    if (letter >= '0' && letter <= '9')
        return letter - '0';
    letter |= 0x20;
    return letter >= 'a' && letter <= 'z' ? letter - 'a' + 10 : INT_MAX;
}

/* The next character in lower case, or 0. */
static inline char peek(const scanner *in)
{
    if (in->at == in->end)
        return 0;
    return (char)(*in->at >= 'A' && *in->at <= 'Z' ? *in->at | 0x20 : *in->at);
}

static inline bool accept(scanner *in, char letter)
{
    bool found = peek(in) == letter;
    in->at += found;
    return found;
}

static bool accept_word(scanner *in, const char *word)
{
    const char *start = in->at;
    while (*word && accept(in, *word))
        word++;
    if (*word)
        in->at = start;
    return !*word;
}

/* Extend DIGITS, and return by how many. */
static inline int64_t scan_digits(scanner *in, numeral *digits)
{
    const char *start = in->at, *at = start;
    uint64_t value = digits->value;
    bool overflowed = digits->overflowed;
    for (int digit; at < in->end && (digit = digit_value(*at)) < in->radix; at++) {
        overflowed |= __builtin_mul_overflow(value, (uint64_t)in->radix, &value);
        overflowed |= __builtin_add_overflow(value, (uint64_t)digit, &value);
    }
    *digits = (numeral){digits->start, at, value, overflowed};
    in->at = at;
    return at - start;
}

/* The characters of DIGITS without the point and leading zeros. */
static char *bare_digits(weft_vm *vm, const numeral *digits, size_t *count)
{
    char *bare = weft_allocate_bytes(vm, (size_t)(digits->end - digits->start));
    *count = 0;
    for (const char *at = digits->start; at < digits->end; at++)
        if (*at != '.' && (*count || *at != '0'))
            bare[(*count)++] = *at;
    return bare;
}

static weft_value numeral_to_integer(const scanner *in, const numeral *digits)
{
    if (!digits->overflowed)
        return weft_unsigned_integer(in->vm, digits->value);
    size_t count;
    char *bare = bare_digits(in->vm, digits, &count);
    for (size_t i = 0; i < count; i++)
        bare[i] = (char)digit_value(bare[i]);
    mp_size_t room = (mp_size_t)((double)count * log2(in->radix) / GMP_LIMB_BITS) + 2;
    weft_bignum *number = weft_bignum_new(in->vm, room);
    weft_probe_scratch(in->vm, room);
    mp_size_t size = mpn_set_str(number->limbs, (unsigned char *)bare, count, in->radix);
    return weft_bignum_finish(in->vm, number, size, false);
}

static double numeral_to_double(const numeral *digits, int64_t exponent)
{
    double number;
    if (!digits->overflowed && weft_decimal_to_double(digits->value, exponent, &number))
        return number;
    return weft_numeral_to_double(digits->start, digits->end, exponent);
}

static weft_value exact_decimal(const scanner *in, const numeral *digits, int64_t exponent)
{
    weft_value integer = numeral_to_integer(in, digits);
    if (integer == weft_fixnum(0))
        return integer;
    weft_value scale = weft_integer_power(in->vm, weft_fixnum(10), (uint64_t)labs(exponent));
    return exponent < 0 ? weft_divide(in->vm, integer, scale)
                        : weft_integer_multiply(in->vm, integer, scale);
}

static bool at_exponent(const scanner *in)
{
    char letter = peek(in);
    return letter == 'e' || letter == 's' || letter == 'f' || letter == 'd' || letter == 'l';
}

/* The rest of a decimal whose digits before the point are in DIGITS. */
static weft_value scan_decimal(scanner *in, numeral *digits)
{
    bool whole = digits->end > digits->start;
    int64_t exponent = accept(in, '.') ? -scan_digits(in, digits) : 0;
    if (!whole && exponent == 0)
        return WEFT_FALSE;
    if (at_exponent(in)) {
        in->at++;
        bool negative = !accept(in, '+') && accept(in, '-');
        numeral power = {.start = in->at};
        if (!scan_digits(in, &power))
            return WEFT_FALSE;
        int64_t size =
            power.overflowed || power.value > EXPONENT_MAX ? EXPONENT_MAX : (int64_t)power.value;
        exponent += negative ? -size : size;
    }
    if (in->exactness == 'e')
        return exact_decimal(in, digits, exponent);
    return weft_flonum(in->vm, numeral_to_double(digits, exponent));
}

static weft_value scan_unsigned(scanner *in)
{
    numeral digits = {.start = in->at};
    int64_t count = scan_digits(in, &digits);
    if (in->radix == 10 && (peek(in) == '.' || at_exponent(in)))
        return scan_decimal(in, &digits);
    if (count == 0)
        return WEFT_FALSE;
    weft_value number = numeral_to_integer(in, &digits);
    if (accept(in, '/')) {
        numeral below = {.start = in->at};
        if (!scan_digits(in, &below) || (!below.overflowed && below.value == 0))
            return WEFT_FALSE;
        number = weft_divide(in->vm, number, numeral_to_integer(in, &below));
    }
    return in->exactness == 'i' ? weft_inexact(in->vm, number) : number;
}

/* A sign alone before a final `i' counts as one. */
static weft_value scan_real(scanner *in)
{
    bool negative = accept(in, '-');
    bool has_sign = negative || accept(in, '+');
    weft_value number;
    bool has_word = has_sign && (peek(in) == 'i' || peek(in) == 'n');
    if (has_word && in->exactness != 'e' && accept_word(in, "inf.0"))
        number = weft_flonum(in->vm, INFINITY);
    else if (has_word && in->exactness != 'e' && accept_word(in, "nan.0"))
        return weft_flonum(in->vm, NAN);
    else if (has_word && peek(in) == 'i' && in->at + 1 == in->end && digit_value('i') >= in->radix)
        number = in->exactness == 'i' ? weft_flonum(in->vm, 1) : weft_fixnum(1);
    else
        number = scan_unsigned(in);
    return negative && number != WEFT_FALSE ? weft_negate(in->vm, number) : number;
}

static bool scan_prefixes(scanner *in)
{
    for (bool has_radix = false; accept(in, '#'); in->at++) {
        char letter = peek(in);
        int radix = letter == 'b' ? 2 : letter == 'o' ? 8 : letter == 'd' ? 10 : 16;
        if ((letter == 'e' || letter == 'i') && !in->exactness) {
            in->exactness = letter;
        } else if ((radix != 16 || letter == 'x') && !has_radix) {
            in->radix = radix;
            has_radix = true;
        } else {
            return false;
        }
    }
    return true;
}

static bool at_sign(const scanner *in)
{
    return peek(in) == '+' || peek(in) == '-';
}

static weft_value scan_angle(scanner *in, weft_value magnitude)
{
    weft_value angle = scan_real(in);
    if (angle == WEFT_FALSE)
        return angle;
    weft_value number = weft_polar(in->vm, magnitude, angle);
    if (in->exactness != 'e' || weft_is_exact(number))
        return number;
    double complex parts = weft_to_c_complex(in->vm, number);
    return isfinite(creal(parts)) && isfinite(cimag(parts)) ? weft_exact(in->vm, number)
                                                            : WEFT_FALSE;
}

static weft_value scan_complex(scanner *in)
{
    bool has_sign = at_sign(in);
    weft_value first = scan_real(in);
    if (first == WEFT_FALSE || in->at == in->end)
        return first;
    if (has_sign && accept(in, 'i'))
        return weft_rectangular(in->vm, weft_fixnum(0), first);
    if (accept(in, '@'))
        return scan_angle(in, first);
    weft_value second = at_sign(in) ? scan_real(in) : WEFT_FALSE;
    if (second == WEFT_FALSE || !accept(in, 'i'))
        return WEFT_FALSE;
    return weft_rectangular(in->vm, first, second);
}

weft_value weft_number_from_text(weft_vm *vm, const char *text, size_t bytes, int radix)
{
    /* Most numbers are a few decimal digits and nothing else. */
    if (radix == 10 && bytes >= 1 && bytes <= 18) {
        bool negative = bytes > 1 && text[0] == '-';
        int64_t value = 0;
        size_t i = negative;
        for (; i < bytes && text[i] >= '0' && text[i] <= '9'; i++)
            value = value * 10 + (text[i] - '0');
        if (i == bytes)
            return weft_fixnum(negative ? -value : value);
    }
    scanner in = {vm, text, text + bytes, radix, 0};
    weft_value number = scan_prefixes(&in) ? scan_complex(&in) : WEFT_FALSE;
    return in.at == in.end ? number : WEFT_FALSE;
}
