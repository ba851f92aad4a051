/* tower.c: arithmetic across integers, ratios, flonums and complex numbers. */
#include "src/number/tower.h"

#include <math.h>

typedef enum level { LEVEL_INTEGER, LEVEL_RATIO, LEVEL_FLONUM, LEVEL_COMPLEX } level;

static inline level level_of(weft_value number)
{
    if (!weft_is_object(number))
        return weft_is_fixnum(number) ? LEVEL_INTEGER : LEVEL_FLONUM;
    switch (weft_type_of(number)) {
    case WEFT_BIGNUM: return LEVEL_INTEGER;
    case WEFT_RATIO: return LEVEL_RATIO;
    case WEFT_COMPLEX: return LEVEL_COMPLEX;
    default: return LEVEL_FLONUM;
    }
}

static inline level common_level(weft_value left, weft_value right)
{
    level first = level_of(left), second = level_of(right);
    return first > second ? first : second;
}

static weft_value number_pair(weft_vm *vm, weft_type type, weft_value first, weft_value second)
{
    weft_number_pair *pair = weft_allocate(vm, sizeof *pair);
    *pair = (weft_number_pair){weft_header(type, 2), first, second};
    return weft_object(pair);
}

weft_value weft_ratio_in_lowest_terms(weft_vm *vm, weft_value numerator, weft_value denominator)
{
    if (denominator == weft_fixnum(1) || numerator == weft_fixnum(0))
        return numerator;
    return number_pair(vm, WEFT_RATIO, numerator, denominator);
}

weft_value weft_inexact_complex(weft_vm *vm, double real, double imaginary)
{
    return number_pair(vm, WEFT_COMPLEX, weft_flonum(vm, real), weft_flonum(vm, imaginary));
}

weft_value weft_rectangular(weft_vm *vm, weft_value real, weft_value imaginary)
{
    if (imaginary == weft_fixnum(0))
        return real;
    if (weft_is_flonum(real) == weft_is_flonum(imaginary))
        return number_pair(vm, WEFT_COMPLEX, real, imaginary);
    return weft_inexact_complex(vm, weft_real_to_double(vm, real),
                                weft_real_to_double(vm, imaginary));
}

weft_value weft_polar(weft_vm *vm, weft_value magnitude, weft_value angle)
{
    if (magnitude == weft_fixnum(0) || angle == weft_fixnum(0))
        return magnitude;
    double radius = weft_real_to_double(vm, magnitude), radians = weft_real_to_double(vm, angle);
    return weft_inexact_complex(vm, radius * cos(radians), radius * sin(radians));
}

/* Conversion */

static bool is_exactly_a_double(weft_value integer)
{
    const int64_t limit = (int64_t)1 << 53;
    return weft_is_fixnum(integer) && weft_fixnum_value(integer) >= -limit &&
           weft_fixnum_value(integer) <= limit;
}

/* Within 1 of the binary logarithm of the exact rational NUMBER. */
static int64_t binary_size(weft_value number)
{
    return weft_integer_bits(weft_numerator(number)) - weft_integer_bits(weft_denominator(number));
}

/* The double nearest to the exact rational NUMBER times two to the EXPONENT. */
static double scale_to_double(weft_vm *vm, weft_value number, int64_t exponent)
{
    if (weft_is_exact_integer(number))
        return weft_integer_scale_to_double(number, exponent, false);
    int64_t shift = 58 - binary_size(number);
    weft_value top = weft_integer_shift(vm, weft_numerator(number), shift > 0 ? shift : 0);
    weft_value bottom = weft_integer_shift(vm, weft_denominator(number), shift < 0 ? -shift : 0);
    weft_value quotient, remainder;
    weft_integer_truncate(vm, top, bottom, &quotient, &remainder);
    return weft_integer_scale_to_double(quotient, exponent - shift, remainder != weft_fixnum(0));
}

static double large_exact_to_double(weft_vm *vm, weft_value number)
{
    weft_value top = weft_numerator(number), bottom = weft_denominator(number);
    if (is_exactly_a_double(top) && is_exactly_a_double(bottom))
        return (double)weft_fixnum_value(top) / (double)weft_fixnum_value(bottom);
    return scale_to_double(vm, number, 0);
}

static inline double to_double(weft_vm *vm, weft_value real)
{
    if (weft_is_fixnum(real))
        return (double)weft_fixnum_value(real);
    return weft_is_flonum(real) ? weft_flonum_value(real) : large_exact_to_double(vm, real);
}

double weft_real_to_double(weft_vm *vm, weft_value value)
{
    return to_double(vm, value);
}

double weft_real_to_scaled_double(weft_vm *vm, weft_value real, int64_t *exponent)
{
    int64_t size = weft_is_flonum(real) ? 0 : binary_size(real);
    /* An even exponent suits square roots. */
    *exponent = size > 1000 || size < -1000 ? size & ~(int64_t)1 : 0;
    return *exponent ? scale_to_double(vm, real, -*exponent) : to_double(vm, real);
}

void weft_number_to_doubles(weft_vm *vm, weft_value value, double *real, double *imaginary)
{
    *real = to_double(vm, weft_real_part(value));
    *imaginary = to_double(vm, weft_imaginary_part(value));
}

double complex weft_to_c_complex(weft_vm *vm, weft_value number)
{
    return __builtin_complex(to_double(vm, weft_real_part(number)),
                             to_double(vm, weft_imaginary_part(number)));
}

weft_value weft_from_c_complex(weft_vm *vm, double complex number)
{
    return weft_inexact_complex(vm, creal(number), cimag(number));
}

static weft_value real_to_exact(weft_vm *vm, weft_value real)
{
    if (!weft_is_flonum(real))
        return real;
    double number = weft_flonum_value(real);
    if (fabs(number) < 0x1p61 && (double)(int64_t)number == number)
        return weft_fixnum((int64_t)number);
    if (!isfinite(number))
        WEFT_RAISE(vm, "no exact number has this value", real);
    int exponent;
    int64_t significand = (int64_t)ldexp(frexp(number, &exponent), 53);
    int zeros = __builtin_ctzl((uint64_t)significand);
    weft_value odd = weft_fixnum(significand >> zeros);
    exponent += zeros - 53;
    if (exponent >= 0)
        return weft_integer_shift(vm, odd, exponent);
    return number_pair(vm, WEFT_RATIO, odd, weft_integer_shift(vm, weft_fixnum(1), -exponent));
}

weft_value weft_exact(weft_vm *vm, weft_value number)
{
    if (level_of(number) != LEVEL_COMPLEX)
        return real_to_exact(vm, number);
    return weft_rectangular(vm, real_to_exact(vm, weft_real_part(number)),
                            real_to_exact(vm, weft_imaginary_part(number)));
}

weft_value weft_inexact(weft_vm *vm, weft_value number)
{
    if (!weft_is_exact(number))
        return number;
    if (level_of(number) == LEVEL_COMPLEX)
        return weft_from_c_complex(vm, weft_to_c_complex(vm, number));
    return weft_flonum(vm, to_double(vm, number));
}

int64_t weft_arg_int64(weft_vm *vm, const weft_value *argv, int index)
{
    int64_t number;
    if (!weft_integer_to_int64(argv[index], &number))
        weft_raise_type(vm, argv, index, "an exact integer that fits 64 bits");
    return number;
}

double weft_arg_real(weft_vm *vm, const weft_value *argv, int index)
{
    return to_double(vm, weft_arg_real_value(vm, argv, index));
}

/* Ratios. Common factors are removed before multiplying, which keeps the gcds small. */

typedef weft_value binary_operation(weft_vm *vm, weft_value left, weft_value right);

static weft_value combine_ratios(weft_vm *vm, binary_operation *combine, weft_value left,
                                 weft_value right)
{
    weft_value common = weft_integer_gcd(vm, weft_denominator(left), weft_denominator(right));
    weft_value left_only = weft_integer_quotient(vm, weft_denominator(left), common);
    weft_value right_only = weft_integer_quotient(vm, weft_denominator(right), common);
    weft_value top = combine(vm, weft_integer_multiply(vm, weft_numerator(left), right_only),
                             weft_integer_multiply(vm, weft_numerator(right), left_only));
    weft_value cancel = common == weft_fixnum(1) ? common : weft_integer_gcd(vm, top, common);
    weft_value rest = weft_integer_quotient(vm, weft_denominator(right), cancel);
    return weft_ratio_in_lowest_terms(vm, weft_integer_quotient(vm, top, cancel),
                                      weft_integer_multiply(vm, left_only, rest));
}

/* LEFT times TOP over BOTTOM, which have no common factor. */
static weft_value scale_ratio(weft_vm *vm, weft_value left, weft_value top, weft_value bottom)
{
    weft_value first = weft_integer_gcd(vm, weft_numerator(left), bottom);
    weft_value second = weft_integer_gcd(vm, top, weft_denominator(left));
    if (weft_integer_sign(bottom) < 0)
        first = weft_integer_negate(vm, first);
    return weft_ratio_in_lowest_terms(
        vm,
        weft_integer_multiply(vm, weft_integer_quotient(vm, weft_numerator(left), first),
                              weft_integer_quotient(vm, top, second)),
        weft_integer_multiply(vm, weft_integer_quotient(vm, weft_denominator(left), second),
                              weft_integer_quotient(vm, bottom, first)));
}

/* Complex numbers */

static weft_value scale_complex(weft_vm *vm, binary_operation *scale, weft_value number,
                                weft_value factor)
{
    return weft_rectangular(vm, scale(vm, weft_real_part(number), factor),
                            scale(vm, weft_imaginary_part(number), factor));
}

static inline bool is_inexact_complex(weft_value number)
{
    return weft_has_type(number, WEFT_COMPLEX) && !weft_is_exact(number);
}

static inline double complex inexact_parts(weft_value number)
{
    const weft_number_pair *parts = WEFT_AS(weft_number_pair, number);
    return __builtin_complex(weft_flonum_value(parts->first), weft_flonum_value(parts->second));
}

static weft_value multiply_complex(weft_vm *vm, weft_value left, weft_value right)
{
    if (is_inexact_complex(left) && is_inexact_complex(right))
        return weft_from_c_complex(vm, inexact_parts(left) * inexact_parts(right));
    if (level_of(left) != LEVEL_COMPLEX)
        return multiply_complex(vm, right, left);
    if (is_inexact_complex(left) && weft_is_flonum(right))
        return weft_from_c_complex(vm, inexact_parts(left) * weft_flonum_value(right));
    if (level_of(right) != LEVEL_COMPLEX)
        return scale_complex(vm, weft_multiply, left, right);
    if (!weft_is_exact(left) || !weft_is_exact(right))
        return weft_from_c_complex(vm, weft_to_c_complex(vm, left) * weft_to_c_complex(vm, right));
    weft_value a = weft_real_part(left), b = weft_imaginary_part(left);
    weft_value c = weft_real_part(right), d = weft_imaginary_part(right);
    return weft_rectangular(vm, weft_subtract(vm, weft_multiply(vm, a, c), weft_multiply(vm, b, d)),
                            weft_add(vm, weft_multiply(vm, a, d), weft_multiply(vm, b, c)));
}

static weft_value divide_complex(weft_vm *vm, weft_value left, weft_value right)
{
    if (level_of(right) != LEVEL_COMPLEX)
        return scale_complex(vm, weft_divide, left, right);
    if (!weft_is_exact(left) || !weft_is_exact(right))
        return weft_from_c_complex(vm, weft_to_c_complex(vm, left) / weft_to_c_complex(vm, right));
    weft_value conjugate =
        weft_rectangular(vm, weft_real_part(right), weft_negate(vm, weft_imaginary_part(right)));
    return weft_divide(vm, weft_multiply(vm, left, conjugate), weft_multiply(vm, right, conjugate));
}

/* A real operand has no imaginary part, not even a zero that could change the other's sign. */
static weft_value combine_complex(weft_vm *vm, binary_operation *combine, weft_value left,
                                  weft_value right)
{
    if (is_inexact_complex(left) && is_inexact_complex(right))
        return weft_from_c_complex(vm, combine == weft_add
                                           ? inexact_parts(left) + inexact_parts(right)
                                           : inexact_parts(left) - inexact_parts(right));
    weft_value first = weft_imaginary_part(left), second = weft_imaginary_part(right);
    weft_value imaginary = second == weft_fixnum(0)  ? first
                           : first != weft_fixnum(0) ? combine(vm, first, second)
                           : combine == weft_add     ? second
                                                     : weft_negate(vm, second);
    return weft_rectangular(vm, combine(vm, weft_real_part(left), weft_real_part(right)),
                            imaginary);
}

/* Any numbers */

weft_value weft_add(weft_vm *vm, weft_value left, weft_value right)
{
    switch (common_level(left, right)) {
    case LEVEL_INTEGER: return weft_integer_add(vm, left, right);
    case LEVEL_RATIO: return combine_ratios(vm, weft_integer_add, left, right);
    case LEVEL_FLONUM: return weft_flonum(vm, to_double(vm, left) + to_double(vm, right));
    default: return combine_complex(vm, weft_add, left, right);
    }
}

weft_value weft_subtract(weft_vm *vm, weft_value left, weft_value right)
{
    switch (common_level(left, right)) {
    case LEVEL_INTEGER: return weft_integer_subtract(vm, left, right);
    case LEVEL_RATIO: return combine_ratios(vm, weft_integer_subtract, left, right);
    case LEVEL_FLONUM: return weft_flonum(vm, to_double(vm, left) - to_double(vm, right));
    default: return combine_complex(vm, weft_subtract, left, right);
    }
}

weft_value weft_multiply(weft_vm *vm, weft_value left, weft_value right)
{
    switch (common_level(left, right)) {
    case LEVEL_INTEGER: return weft_integer_multiply(vm, left, right);
    case LEVEL_RATIO: return scale_ratio(vm, left, weft_numerator(right), weft_denominator(right));
    case LEVEL_FLONUM: return weft_flonum(vm, to_double(vm, left) * to_double(vm, right));
    default: return multiply_complex(vm, left, right);
    }
}

weft_value weft_divide(weft_vm *vm, weft_value left, weft_value right)
{
    if (right == weft_fixnum(0))
        weft_raise_division_by_zero(vm, left);
    switch (common_level(left, right)) {
    case LEVEL_INTEGER:
    case LEVEL_RATIO: return scale_ratio(vm, left, weft_denominator(right), weft_numerator(right));
    case LEVEL_FLONUM: return weft_flonum(vm, to_double(vm, left) / to_double(vm, right));
    default: return divide_complex(vm, left, right);
    }
}

weft_value weft_negate(weft_vm *vm, weft_value number)
{
    switch (level_of(number)) {
    case LEVEL_INTEGER: return weft_integer_negate(vm, number);
    case LEVEL_RATIO:
        return number_pair(vm, WEFT_RATIO, weft_integer_negate(vm, weft_numerator(number)),
                           weft_denominator(number));
    case LEVEL_FLONUM: return weft_flonum(vm, -weft_flonum_value(number));
    default:
        return number_pair(vm, WEFT_COMPLEX, weft_negate(vm, weft_real_part(number)),
                           weft_negate(vm, weft_imaginary_part(number)));
    }
}

weft_value weft_abs(weft_vm *vm, weft_value real)
{
    if (weft_is_flonum(real))
        return weft_flonum(vm, fabs(weft_flonum_value(real)));
    return weft_integer_sign(weft_numerator(real)) < 0 ? weft_negate(vm, real) : real;
}

static weft_order compare_exact(weft_vm *vm, weft_value left, weft_value right)
{
    int order = weft_integer_compare(
        weft_integer_multiply(vm, weft_numerator(left), weft_denominator(right)),
        weft_integer_multiply(vm, weft_numerator(right), weft_denominator(left)));
    return WEFT_ORDER_OF(order, 0);
}

/* Rounding keeps order, so only a tie of the rounded values needs the exact ones. */
static weft_order compare_with_flonum(weft_vm *vm, weft_value left, weft_value right)
{
    double first = to_double(vm, left), second = to_double(vm, right);
    if (first != second || (weft_is_flonum(left) && weft_is_flonum(right)))
        return WEFT_ORDER_OF(first, second);
    if (isinf(first))
        return (first > 0) == weft_is_flonum(left) ? WEFT_GREATER : WEFT_LESS;
    return compare_exact(vm, real_to_exact(vm, left), real_to_exact(vm, right));
}

weft_order weft_compare(weft_vm *vm, weft_value left, weft_value right)
{
    switch (common_level(left, right)) {
    case LEVEL_INTEGER: {
        int order = weft_integer_compare(left, right);
        return WEFT_ORDER_OF(order, 0);
    }
    case LEVEL_RATIO: return compare_exact(vm, left, right);
    case LEVEL_FLONUM: return compare_with_flonum(vm, left, right);
    default:
        return weft_compare(vm, weft_real_part(left), weft_real_part(right)) &
               weft_compare(vm, weft_imaginary_part(left), weft_imaginary_part(right)) & WEFT_SAME;
    }
}
