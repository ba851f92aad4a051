/* numbers.c: predicates, comparison, arithmetic and text conversion for numbers of any kind. */
#include "builtins/relations.h"
#include "src/number/decimal.h"
#include "src/text.h"

#include <math.h>

#define PREDICATE(id, name, documentation, truth)                                                  \
    WEFT_PRIMITIVE(id, name, "object", 1, 1, documentation)                                        \
    {                                                                                              \
        weft_value object = argv[0];                                                               \
        return weft_boolean(truth);                                                                \
    }

static bool is_rational(weft_value object)
{
    return weft_is_flonum(object) ? isfinite(weft_flonum_value(object)) : weft_is_real(object);
}

static bool is_integer(weft_value object)
{
    if (!weft_is_flonum(object))
        return weft_is_exact_integer(object);
    double number = weft_flonum_value(object);
    return isfinite(number) && floor(number) == number;
}

PREDICATE(is_number, "number?", "Return whether OBJECT is a number.", weft_is_number(object))
PREDICATE(is_complex, "complex?", "Return whether OBJECT is a complex number, as every number is.",
          weft_is_number(object))
PREDICATE(is_real, "real?", "Return whether OBJECT is a number with no imaginary part.",
          weft_is_real(object))
PREDICATE(is_rational, "rational?", "Return whether OBJECT is a finite real number.",
          is_rational(object))
PREDICATE(is_integer, "integer?", "Return whether OBJECT is an integer, exact or not.",
          is_integer(object))
PREDICATE(is_exact_integer, "exact-integer?", "Return whether OBJECT is an exact integer.",
          weft_is_exact_integer(object))

WEFT_PRIMITIVE(is_exact, "exact?", "z", 1, 1, "Return whether the number Z is exact.")
{
    return weft_boolean(weft_is_exact(weft_arg_number(vm, argv, 0)));
}

WEFT_PRIMITIVE(is_inexact, "inexact?", "z", 1, 1, "Return whether the number Z is inexact.")
{
    return weft_boolean(!weft_is_exact(weft_arg_number(vm, argv, 0)));
}

WEFT_PRIMITIVE(exact, "exact", "z", 1, 1,
               "Return the exact number equal to Z.\n(exact 0.25) => 1/4")
{
    return weft_exact(vm, weft_arg_number(vm, argv, 0));
}

WEFT_PRIMITIVE(inexact, "inexact", "z", 1, 1, "Return the inexact number nearest to Z.")
{
    return weft_inexact(vm, weft_arg_number(vm, argv, 0));
}

/* Comparison */

static inline weft_order order(weft_vm *vm, weft_value left, weft_value right)
{
    if (weft_is_fixnum(left | right))
        return WEFT_ORDER_OF((int64_t)left, (int64_t)right);
    if (weft_is_flonum(left) && weft_is_flonum(right))
        return WEFT_ORDER_OF(weft_flonum_value(left), weft_flonum_value(right));
    return weft_compare(vm, left, right);
}

WEFT_RELATION(equal, "=", "z", "numbers are all equal", weft_arg_number, order, WEFT_SAME)
WEFT_INEQUALITIES(real, "", "", "x", "real numbers", weft_arg_real_value, order)

WEFT_PRIMITIVE(is_zero, "zero?", "z", 1, 1, "Return whether the number Z is zero.")
{
    return weft_boolean(order(vm, weft_arg_number(vm, argv, 0), weft_fixnum(0)) == WEFT_SAME);
}

WEFT_PRIMITIVE(is_positive, "positive?", "x", 1, 1, "Return whether X is above zero.")
{
    return weft_boolean(order(vm, weft_arg_real_value(vm, argv, 0), weft_fixnum(0)) ==
                        WEFT_GREATER);
}

WEFT_PRIMITIVE(is_negative, "negative?", "x", 1, 1, "Return whether X is below zero.")
{
    return weft_boolean(order(vm, weft_arg_real_value(vm, argv, 0), weft_fixnum(0)) == WEFT_LESS);
}

static inline weft_value extreme(weft_vm *vm, int argc, const weft_value *argv, weft_order wanted)
{
    weft_value best = weft_arg_real_value(vm, argv, 0);
    bool inexact = weft_is_flonum(best);
    for (int i = 1; i < argc; i++) {
        weft_order found = order(vm, weft_arg_real_value(vm, argv, i), best);
        inexact |= weft_is_flonum(argv[i]);
        if (found == wanted)
            best = argv[i];
        else if (found == WEFT_UNORDERED)
            best = weft_flonum(vm, NAN);
    }
    return inexact ? weft_inexact(vm, best) : best;
}

WEFT_PRIMITIVE(max, "max", "x ...", 1, WEFT_MANY,
               "Return the largest X: inexact if any is inexact, and NaN if any is NaN.")
{
    return extreme(vm, argc, argv, WEFT_GREATER);
}

WEFT_PRIMITIVE(min, "min", "x ...", 1, WEFT_MANY,
               "Return the smallest X: inexact if any is inexact, and NaN if any is NaN.")
{
    return extreme(vm, argc, argv, WEFT_LESS);
}

/* Arithmetic */

static inline weft_value fold(weft_vm *vm, int argc, const weft_value *argv,
                              weft_value (*combine)(weft_vm *, weft_value, weft_value))
{
    weft_value result = weft_arg_number(vm, argv, 0);
    for (int i = 1; i < argc; i++)
        result = combine(vm, result, weft_arg_number(vm, argv, i));
    return result;
}

WEFT_PRIMITIVE(add, "+", "z ...", 0, WEFT_MANY, "Return the sum of the numbers.")
{
    return argc ? fold(vm, argc, argv, weft_add) : weft_fixnum(0);
}

WEFT_PRIMITIVE(multiply, "*", "z ...", 0, WEFT_MANY, "Return the product of the numbers.")
{
    return argc ? fold(vm, argc, argv, weft_multiply) : weft_fixnum(1);
}

WEFT_PRIMITIVE(subtract, "-", "z other ...", 1, WEFT_MANY,
               "Return Z minus each OTHER, or the negative of Z if there is none.")
{
    return argc > 1 ? fold(vm, argc, argv, weft_subtract)
                    : weft_negate(vm, weft_arg_number(vm, argv, 0));
}

WEFT_PRIMITIVE(divide, "/", "z other ...", 1, WEFT_MANY,
               "Return Z divided by each OTHER, or the reciprocal of Z if there is none.\n"
               "Dividing by an exact zero is an error.\n(/ 6 4) => 3/2")
{
    return argc > 1 ? fold(vm, argc, argv, weft_divide)
                    : weft_divide(vm, weft_fixnum(1), weft_arg_number(vm, argv, 0));
}

WEFT_PRIMITIVE(abs, "abs", "x", 1, 1, "Return the absolute value of X.")
{
    return weft_abs(vm, weft_arg_real_value(vm, argv, 0));
}

WEFT_PRIMITIVE(square, "square", "z", 1, 1, "Return Z times Z.")
{
    return weft_multiply(vm, weft_arg_number(vm, argv, 0), argv[0]);
}

/* Text */

static int arg_radix(weft_vm *vm, int argc, const weft_value *argv)
{
    return argc > 1 ? (int)weft_arg_between(vm, argv, 1, 2, 36) : 10;
}

WEFT_PRIMITIVE(number_to_string, "number->string", "z [radix]", 1, 2,
               "Return the shortest text that reads back as Z in RADIX, from 2 to 36.\n"
               "(number->string 255 16) => \"ff\"")
{
    weft_value number = weft_arg_number(vm, argv, 0);
    int radix = arg_radix(vm, argc, argv);
    if (radix > 18 && !weft_is_real(number))
        WEFT_RAISE(vm, "i is a digit in this radix, so it has no complex numbers", argv[1]);
    char buffer[WEFT_WORD_TEXT_BYTES], *end = buffer + sizeof buffer;
    if (radix == 10 && weft_is_flonum(number))
        return weft_string_from_latin1(vm, buffer,
                                       weft_double_to_text(weft_flonum_value(number), buffer));
    if (weft_is_fixnum(number)) {
        const char *digits = weft_integer_before(end, weft_fixnum_value(number), (unsigned)radix);
        return weft_string_from_latin1(vm, digits, (size_t)(end - digits));
    }
    const char *text = weft_number_to_text(vm, number, radix);
    return weft_string_from_latin1(vm, text, strlen(text));
}

WEFT_PRIMITIVE(string_to_number, "string->number", "string [radix]", 1, 2,
               "Return the number that STRING spells in RADIX, from 2 to 36, or #f.\n"
               "(string->number \"1e2\") => 100.0")
{
    weft_value string = weft_arg_string(vm, argv, 0);
    size_t bytes = weft_length(string);
    const char *text = weft_string_is_wide(string) ? weft_string_to_utf8(vm, string, &bytes)
                                                   : weft_string_characters(string);
    return weft_number_from_text(vm, text, bytes, arg_radix(vm, argc, argv));
}
