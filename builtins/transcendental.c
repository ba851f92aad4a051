/* transcendental.c: roots, powers, logarithms, trigonometry and the parts of complex numbers. */
#include "src/number/tower.h"

#include <math.h>

static bool is_negative(weft_value real)
{
    return weft_is_flonum(real) ? weft_flonum_value(real) < 0
                                : weft_integer_sign(weft_numerator(real)) < 0;
}

/* Whether a part of argument 0 is a flonum of the floating-point CLASS. */
static inline bool has_part(weft_vm *vm, const weft_value *argv, int class)
{
    if (weft_is_flonum(argv[0]))
        return fpclassify(weft_flonum_value(argv[0])) == class;
    if (weft_is_exact(weft_arg_number(vm, argv, 0)))
        return false;
    double complex z = weft_to_c_complex(vm, argv[0]);
    return fpclassify(creal(z)) == class || fpclassify(cimag(z)) == class;
}

WEFT_PRIMITIVE(is_finite, "finite?", "z", 1, 1, "Return whether no part of Z is infinite or NaN.")
{
    return weft_boolean(!has_part(vm, argv, FP_INFINITE) && !has_part(vm, argv, FP_NAN));
}

WEFT_PRIMITIVE(is_infinite, "infinite?", "z", 1, 1, "Return whether a part of Z is infinite.")
{
    return weft_boolean(has_part(vm, argv, FP_INFINITE));
}

WEFT_PRIMITIVE(is_nan, "nan?", "z", 1, 1, "Return whether a part of Z is NaN.")
{
    return weft_boolean(has_part(vm, argv, FP_NAN));
}

/* The result is the exact EXACT_RESULT at an exact zero. */
#define ENTIRE_FUNCTION(function, exact_result, documentation)                                     \
    WEFT_PRIMITIVE(function, #function, "z", 1, 1, documentation)                                  \
    {                                                                                              \
        if (weft_is_immediate_flonum(argv[0]))                                                     \
            return weft_flonum(vm, function(weft_flonum_value(argv[0])));                          \
        if (argv[0] == weft_fixnum(0))                                                             \
            return weft_fixnum(exact_result);                                                      \
        if (weft_is_real(weft_arg_number(vm, argv, 0)))                                            \
            return weft_flonum(vm, function(weft_real_to_double(vm, argv[0])));                    \
        return weft_from_c_complex(vm, c##function(weft_to_c_complex(vm, argv[0])));               \
    }

ENTIRE_FUNCTION(exp, 1, "Return e to the power Z.")
ENTIRE_FUNCTION(sin, 0, "Return the sine of Z, an angle in radians.")
ENTIRE_FUNCTION(cos, 1, "Return the cosine of Z, an angle in radians.")
ENTIRE_FUNCTION(tan, 0, "Return the tangent of Z, an angle in radians.")

static weft_value inverse_sinusoid(weft_vm *vm, weft_value number, double (*of_real)(double),
                                   double complex (*of_complex)(double complex))
{
    double complex z = weft_to_c_complex(vm, number);
    if (weft_is_real(number)) {
        if (!(fabs(creal(z)) > 1))
            return weft_flonum(vm, of_real(creal(z)));
        /* The formulas of R7RS put the cut beyond 1 on the lower side. */
        z = __builtin_complex(creal(z), copysign(0, -creal(z)));
    }
    return weft_from_c_complex(vm, of_complex(z));
}

WEFT_PRIMITIVE(asin, "asin", "z", 1, 1, "Return the angle in radians whose sine is Z.")
{
    if (argv[0] == weft_fixnum(0))
        return argv[0];
    return inverse_sinusoid(vm, weft_arg_number(vm, argv, 0), asin, casin);
}

WEFT_PRIMITIVE(acos, "acos", "z", 1, 1, "Return the angle in radians whose cosine is Z.")
{
    if (argv[0] == weft_fixnum(1))
        return weft_fixnum(0);
    return inverse_sinusoid(vm, weft_arg_number(vm, argv, 0), acos, cacos);
}

/* NUMBER times two to the EXPONENT. */
static double scale(double number, int64_t exponent)
{
    return exponent ? scalbln(number, exponent) : number;
}

static weft_value angle_of(weft_vm *vm, weft_value y, weft_value x)
{
    if (y == weft_fixnum(0) && weft_is_exact(x) && !is_negative(x))
        return y;
    int64_t y_exponent, x_exponent;
    double rise = weft_real_to_scaled_double(vm, y, &y_exponent);
    double run = weft_real_to_scaled_double(vm, x, &x_exponent);
    int64_t larger = y_exponent > x_exponent ? y_exponent : x_exponent;
    if (rise != 0 && run != 0) {
        rise = scale(rise, y_exponent - larger);
        run = scale(run, x_exponent - larger);
    }
    return weft_flonum(vm, atan2(rise, run));
}

WEFT_PRIMITIVE(atan, "atan", "z [x]", 1, 2,
               "Return the angle in radians whose tangent is Z.\n"
               "With X, return the angle of the point (X, Z), from -pi to pi.")
{
    if (argc == 2)
        return angle_of(vm, weft_arg_real_value(vm, argv, 0), weft_arg_real_value(vm, argv, 1));
    if (argv[0] == weft_fixnum(0))
        return argv[0];
    if (weft_is_real(weft_arg_number(vm, argv, 0)))
        return weft_flonum(vm, atan(weft_real_to_double(vm, argv[0])));
    return weft_from_c_complex(vm, catan(weft_to_c_complex(vm, argv[0])));
}

/* Of the magnitude of REAL, which may be far outside the doubles. FUNCTION is a logarithm. */
static double real_logarithm(weft_vm *vm, weft_value real, double (*function)(double))
{
    int64_t exponent;
    double result = function(fabs(weft_real_to_scaled_double(vm, real, &exponent)));
    return exponent ? result + (double)exponent * function(2) : result;
}

static weft_value logarithm(weft_vm *vm, weft_value number)
{
    if (number == weft_fixnum(1))
        return weft_fixnum(0);
    if (!weft_is_real(number))
        return weft_from_c_complex(vm, clog(weft_to_c_complex(vm, number)));
    double result = real_logarithm(vm, number, log);
    bool negative = is_negative(number) || number == weft_flonum(vm, -0.0);
    return negative ? weft_inexact_complex(vm, result, M_PI) : weft_flonum(vm, result);
}

WEFT_PRIMITIVE(log, "log", "z [base]", 1, 2,
               "Return the logarithm of Z to BASE, which is e unless given.\n(log 1000 10) => 3.0")
{
    weft_value number = weft_arg_number(vm, argv, 0);
    if (argc == 1)
        return logarithm(vm, number);
    weft_value base = weft_arg_number(vm, argv, 1);
    if (weft_is_real(number) && !is_negative(number) && weft_is_real(base)) {
        /* A quotient of logarithms would miss whole results. */
        double radix = weft_real_to_double(vm, base);
        if (radix == 2 || radix == 10)
            return weft_flonum(vm, real_logarithm(vm, number, radix == 2 ? log2 : log10));
    }
    return weft_divide(vm, logarithm(vm, number), logarithm(vm, base));
}

/* Of a real that is not negative; exact if it can be. */
static weft_value real_sqrt(weft_vm *vm, weft_value real)
{
    /* Below 2^52 only a square has a root that rounds to an integer. */
    if (weft_is_fixnum(real) && weft_fixnum_value(real) < (int64_t)1 << 52) {
        double root = sqrt((double)weft_fixnum_value(real));
        return root == (double)(int64_t)root ? weft_fixnum((int64_t)root) : weft_flonum(vm, root);
    }
    if (weft_is_exact(real)) {
        weft_value rest;
        weft_value top = weft_integer_sqrt(vm, weft_numerator(real), &rest);
        if (rest == weft_fixnum(0)) {
            weft_value bottom = weft_integer_sqrt(vm, weft_denominator(real), &rest);
            if (rest == weft_fixnum(0))
                return weft_ratio_in_lowest_terms(vm, top, bottom);
        }
    }
    int64_t exponent;
    double root = sqrt(weft_real_to_scaled_double(vm, real, &exponent));
    return weft_flonum(vm, scale(root, exponent / 2));
}

static weft_value magnitude_of(weft_vm *vm, weft_value number)
{
    if (weft_is_real(number))
        return weft_abs(vm, number);
    if (!weft_is_exact(number))
        return weft_flonum(vm, cabs(weft_to_c_complex(vm, number)));
    weft_value x = weft_real_part(number), y = weft_imaginary_part(number);
    return real_sqrt(vm, weft_add(vm, weft_multiply(vm, x, x), weft_multiply(vm, y, y)));
}

static weft_value complex_sqrt(weft_vm *vm, weft_value number)
{
    weft_value size = weft_is_exact(number) ? magnitude_of(vm, number) : number;
    if (weft_is_exact(size)) {
        weft_value x = real_sqrt(
            vm, weft_divide(vm, weft_add(vm, size, weft_real_part(number)), weft_fixnum(2)));
        if (weft_is_exact(x))
            return weft_rectangular(
                vm, x, weft_divide(vm, weft_imaginary_part(number), weft_add(vm, x, x)));
    }
    double complex root = csqrt(weft_to_c_complex(vm, number));
    /* R7RS wants the upper root when the real part is zero, even below the cut. */
    return weft_inexact_complex(vm, creal(root),
                                creal(root) == 0 ? fabs(cimag(root)) : cimag(root));
}

static weft_value square_root(weft_vm *vm, weft_value number)
{
    if (!weft_is_real(number))
        return complex_sqrt(vm, number);
    if (is_negative(number))
        return weft_rectangular(vm, weft_fixnum(0), real_sqrt(vm, weft_negate(vm, number)));
    return real_sqrt(vm, number);
}

WEFT_PRIMITIVE(sqrt, "sqrt", "z", 1, 1,
               "Return the principal square root of Z, exact if Z is an exact square.\n"
               "(sqrt -4) => +2i")
{
    return square_root(vm, weft_arg_number(vm, argv, 0));
}

static weft_value power_by_squaring(weft_vm *vm, weft_value base, uint64_t exponent)
{
    weft_value result = base;
    for (int bit = 62 - __builtin_clzl(exponent); bit >= 0; bit--) {
        result = weft_multiply(vm, result, result);
        if (exponent >> bit & 1)
            result = weft_multiply(vm, result, base);
    }
    return result;
}

/* EXPONENT is a positive exact integer. */
static weft_value exact_power(weft_vm *vm, weft_value base, weft_value exponent)
{
    /* Only the powers of 0, 1, -1, +i and -i stay small, and they repeat every four. */
    int64_t bits = 0;
    weft_value parts[] = {weft_real_part(base), weft_imaginary_part(base)};
    for (int i = 0; i < 2; i++)
        bits += weft_integer_bits(weft_numerator(parts[i])) +
                weft_integer_bits(weft_denominator(parts[i])) - 1;
    if (bits <= 1) {
        weft_integer_floor(vm, exponent, weft_fixnum(4), NULL, &exponent);
        exponent += weft_fixnum(4);
    }
    uint64_t count;
    if (!weft_integer_to_uint64(exponent, &count))
        weft_raise_too_large(vm);
    if (weft_is_real(base))
        return weft_ratio_in_lowest_terms(vm, weft_integer_power(vm, weft_numerator(base), count),
                                          weft_integer_power(vm, weft_denominator(base), count));
    if ((double)bits * (double)count > (double)WEFT_INTEGER_BITS_MAX)
        weft_raise_too_large(vm);
    return power_by_squaring(vm, base, count);
}

static weft_value complex_power(weft_vm *vm, weft_value base, weft_value exponent)
{
    return weft_from_c_complex(vm,
                               cpow(weft_to_c_complex(vm, base), weft_to_c_complex(vm, exponent)));
}

static weft_value integer_power(weft_vm *vm, weft_value base, weft_value exponent)
{
    if (exponent == weft_fixnum(0))
        return weft_is_exact(base) ? weft_fixnum(1) : weft_flonum(vm, 1);
    if (weft_is_flonum(base)) {
        /* The exponent's parity may not survive its conversion. */
        double x = weft_flonum_value(base);
        double size = pow(fabs(x), weft_real_to_double(vm, exponent));
        return weft_flonum(vm, weft_integer_is_odd(exponent) ? copysign(size, x) : size);
    }
    if (!weft_is_exact(base) && !weft_is_fixnum(exponent))
        return complex_power(vm, base, exponent);
    if (weft_integer_sign(exponent) < 0) {
        base = weft_divide(vm, weft_fixnum(1), base);
        return integer_power(vm, base, weft_integer_negate(vm, exponent));
    }
    return weft_is_exact(base) ? exact_power(vm, base, exponent)
                               : power_by_squaring(vm, base, (uint64_t)weft_fixnum_value(exponent));
}

static weft_value real_power(weft_vm *vm, weft_value base, double exponent)
{
    int64_t twos;
    double result = pow(weft_real_to_scaled_double(vm, base, &twos), exponent);
    if (twos == 0)
        return weft_flonum(vm, result);
    double more = exp2((double)twos * exponent);
    return weft_flonum(vm, more == 0 || isinf(more) ? copysign(more, result) : result * more);
}

WEFT_PRIMITIVE(expt, "expt", "base exponent", 2, 2,
               "Return BASE to the power EXPONENT.\n(expt 2 -2) => 1/4")
{
    weft_value base = weft_arg_number(vm, argv, 0), exponent = weft_arg_number(vm, argv, 1);
    if (weft_is_fixnum(base | exponent) && weft_fixnum_value(exponent) >= 0)
        return weft_integer_power(vm, base, (uint64_t)weft_fixnum_value(exponent));
    if (weft_is_exact_integer(exponent))
        return integer_power(vm, base, exponent);
    if (base == weft_fixnum(0) && weft_is_exact(exponent) &&
        weft_integer_sign(weft_numerator(weft_real_part(exponent))) > 0)
        return base;
    if (weft_is_exact(base) && weft_denominator(exponent) == weft_fixnum(2)) {
        weft_value root = square_root(vm, base);
        if (weft_is_exact(root))
            return integer_power(vm, root, weft_numerator(exponent));
    }
    if (weft_is_real(base) && weft_is_real(exponent)) {
        double power = weft_real_to_double(vm, exponent);
        if (!is_negative(base) || (weft_is_flonum(exponent) && !(floor(power) < power)))
            return real_power(vm, base, power);
    }
    return complex_power(vm, base, exponent);
}

WEFT_PRIMITIVE(make_rectangular, "make-rectangular", "x y", 2, 2, "Return the number X + Yi.")
{
    return weft_rectangular(vm, weft_arg_real_value(vm, argv, 0), weft_arg_real_value(vm, argv, 1));
}

WEFT_PRIMITIVE(make_polar, "make-polar", "magnitude angle", 2, 2,
               "Return the number with the given MAGNITUDE and ANGLE in radians.")
{
    return weft_polar(vm, weft_arg_real_value(vm, argv, 0), weft_arg_real_value(vm, argv, 1));
}

WEFT_PRIMITIVE(real_part, "real-part", "z", 1, 1, "Return the real part of Z.")
{
    return weft_real_part(weft_arg_number(vm, argv, 0));
}

WEFT_PRIMITIVE(imag_part, "imag-part", "z", 1, 1, "Return the imaginary part of Z.")
{
    return weft_imaginary_part(weft_arg_number(vm, argv, 0));
}

WEFT_PRIMITIVE(magnitude, "magnitude", "z", 1, 1, "Return the distance of Z from zero.")
{
    return magnitude_of(vm, weft_arg_number(vm, argv, 0));
}

WEFT_PRIMITIVE(angle, "angle", "z", 1, 1, "Return the angle of Z in radians, from -pi to pi.")
{
    weft_value number = weft_arg_number(vm, argv, 0);
    return angle_of(vm, weft_imaginary_part(number), weft_real_part(number));
}
