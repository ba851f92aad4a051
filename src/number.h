/* number.h: the numeric tower, as the rest of weft sees it. */
#ifndef WEFT_NUMBER_H
#define WEFT_NUMBER_H

#include "src/primitive.h"

static inline bool weft_is_number(weft_value value)
{
    return !(value & 1) ||
           (weft_is_object(value) && (weft_type_of(value) & 1) &&
            weft_type_of(value) >= WEFT_BOXED_FLONUM && weft_type_of(value) <= WEFT_COMPLEX);
}

static inline bool weft_is_real(weft_value value)
{
    return weft_is_number(value) && !weft_has_type(value, WEFT_COMPLEX);
}

static inline bool weft_is_exact_integer(weft_value value)
{
    return weft_is_fixnum(value) || weft_has_type(value, WEFT_BIGNUM);
}

weft_value weft_integer(weft_vm *vm, int64_t number);
weft_value weft_unsigned_integer(weft_vm *vm, uint64_t number);
weft_value weft_inexact_complex(weft_vm *vm, double real, double imaginary);

/* False unless VALUE is an exact integer that fits. */
bool weft_integer_to_int64(weft_value value, int64_t *out);
bool weft_integer_to_uint64(weft_value value, uint64_t *out);
/* The nearest double. VALUE must be real. */
double weft_real_to_double(weft_vm *vm, weft_value value);
/* VALUE must be a number. */
void weft_number_to_doubles(weft_vm *vm, weft_value value, double *real, double *imaginary);

int64_t weft_arg_int64(weft_vm *vm, const weft_value *argv, int index);
double weft_arg_real(weft_vm *vm, const weft_value *argv, int index);

/* In collected memory. Neither direction depends on the locale. */
const char *weft_number_to_text(weft_vm *vm, weft_value number, int radix);
/* #f when TEXT is no number. */
weft_value weft_number_from_text(weft_vm *vm, const char *text, size_t bytes, int radix);

/* The shortest text that reads back as NUMBER, in Scheme's syntax. Returns its length. It may use
 * all of TEXT. */
#define WEFT_DOUBLE_TEXT_BYTES 48
size_t weft_double_to_text(double number, char text[WEFT_DOUBLE_TEXT_BYTES]);
size_t weft_float_to_text(float number, char text[WEFT_DOUBLE_TEXT_BYTES]);

#endif
