/* decimal.h: conversion between machine numbers and decimal digits. */
#ifndef WEFT_NUMBER_DECIMAL_H
#define WEFT_NUMBER_DECIMAL_H

#include "src/number.h"

#define WEFT_DIGITS "0123456789abcdefghijklmnopqrstuvwxyz"

/* Write MAGNITUDE in a RADIX up to 36, after a minus sign if NEGATIVE, so that it ends just before
 * END, and return where it starts. It may use all of so many bytes. */
enum { WEFT_WORD_TEXT_BYTES = 65 };
char *weft_word_before(char *end, bool negative, uint64_t magnitude, unsigned radix);

static inline char *weft_integer_before(char *end, int64_t number, unsigned radix)
{
    return weft_word_before(end, number < 0, number < 0 ? -(uint64_t)number : (uint64_t)number,
                            radix);
}

/* Write NUMBER in decimal from OUT on, and return its end. It may use 20 bytes. */
char *weft_integer_after(char *out, int64_t number);

/* The double nearest to DIGITS times ten to the EXPONENT. False in the rare cases, such as ties and
 * subnormals, that need more than 128 bits to decide. */
bool weft_decimal_to_double(uint64_t digits, int64_t exponent, double *out);

/* The same for any number of digits, from START to END. A point or comma among them is skipped. It
 * always decides. */
double weft_numeral_to_double(const char *start, const char *end, int64_t exponent);

#endif
