/* format.c: numbers to text. */
#include "src/number/decimal.h"
#include "src/number/tower.h"

#include <math.h>

/* A bound on the bytes that REAL takes, with a sign and what GMP may write beyond the digits. */
static size_t text_bytes(weft_value real, int radix)
{
    if (weft_is_flonum(real))
        return radix == 10 ? WEFT_DOUBLE_TEXT_BYTES : 1280;
    int64_t bits =
        weft_integer_bits(weft_numerator(real)) + weft_integer_bits(weft_denominator(real));
    return (size_t)(bits + 2 * GMP_LIMB_BITS) / (size_t)(31 - __builtin_clz((unsigned)radix)) + 8;
}

static char *write_integer(weft_vm *vm, char *out, weft_value integer, int radix)
{
    weft_magnitude number;
    weft_magnitude_of(integer, &number);
    if (number.size <= 1) {
        char buffer[WEFT_WORD_TEXT_BYTES], *end = buffer + sizeof buffer;
        const char *digits =
            weft_word_before(end, number.negative, number.limbs[0], (unsigned)radix);
        return mempcpy(out, digits, (size_t)(end - digits));
    }
    if (number.negative)
        *out++ = '-';
    /* mpn_get_str overwrites its input. */
    mp_limb_t *copy = weft_bignum_new(vm, number.size + 1)->limbs;
    mpn_copyi(copy, number.limbs, number.size);
    weft_probe_scratch(vm, number.size);
    unsigned char *digit = (unsigned char *)out;
    const unsigned char *end = digit + mpn_get_str(digit, radix, copy, number.size);
    while (*digit == 0)
        digit++;
    while (digit < end)
        *out++ = WEFT_DIGITS[*digit++];
    return out;
}

static char *write_real(weft_vm *vm, char *out, weft_value real, int radix)
{
    if (weft_is_flonum(real)) {
        double number = weft_flonum_value(real);
        if (radix == 10 || !isfinite(number))
            return out + weft_double_to_text(number, out);
        if (number == 0 && signbit(number))
            *out++ = '-';
        real = weft_exact(vm, real);
    }
    out = write_integer(vm, out, weft_numerator(real), radix);
    if (weft_is_exact_integer(real))
        return out;
    *out++ = '/';
    return write_integer(vm, out, weft_denominator(real), radix);
}

static char *write_imaginary(weft_vm *vm, char *out, weft_value imaginary, int radix)
{
    if (imaginary == weft_fixnum(1) || imaginary == weft_fixnum(-1))
        return stpcpy(out, imaginary == weft_fixnum(1) ? "+i" : "-i");
    char *end = write_real(vm, out + 1, imaginary, radix);
    *out = '+';
    if (out[1] == '+' || out[1] == '-')
        memmove(out, out + 1, (size_t)(--end - out));
    return stpcpy(end, "i");
}

static bool is_finite_flonum(weft_value real)
{
    return weft_is_flonum(real) && isfinite(weft_flonum_value(real));
}

const char *weft_number_to_text(weft_vm *vm, weft_value number, int radix)
{
    weft_value real = weft_real_part(number), imaginary = weft_imaginary_part(number);
    bool is_complex = imaginary != weft_fixnum(0);
    char *text = weft_allocate_bytes(vm, text_bytes(real, radix) +
                                             (is_complex ? text_bytes(imaginary, radix) + 2 : 0));
    char *out = text;
    /* Only radix 10 has a point, so elsewhere a flonum is an inexact ratio. */
    if (radix != 10 && (is_finite_flonum(real) || is_finite_flonum(imaginary)))
        out = stpcpy(out, "#i");
    if (!is_complex || real != weft_fixnum(0))
        out = write_real(vm, out, real, radix);
    if (is_complex)
        out = write_imaginary(vm, out, imaginary, radix);
    *out = '\0';
    return text;
}
