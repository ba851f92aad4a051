/* bitwise.c: exact integers as endless strings of two's complement bits. */
#include "src/number/tower.h"

#define BITWISE(id, name, operator, identity, documentation)                                       \
    WEFT_PRIMITIVE(id, name, "i ...", 0, WEFT_MANY, documentation)                                 \
    {                                                                                              \
        weft_value result = argc ? weft_arg_exact_integer(vm, argv, 0) : weft_fixnum(identity);    \
        for (int i = 1; i < argc; i++) {                                                           \
            weft_value next = weft_arg_exact_integer(vm, argv, i);                                 \
            result = weft_is_fixnum(result | next) ? result operator next                          \
                : weft_integer_bitwise(vm, mpz_##id, result, next);                                \
        }                                                                                          \
        return result;                                                                             \
    }

BITWISE(and, "bitwise-and", &, -1, "Return the bits that are set in every integer I.")
BITWISE(ior, "bitwise-ior", |, 0, "Return the bits that are set in any integer I.")
BITWISE(xor, "bitwise-xor", ^, 0, "Return the bits that are set in an odd number of the integers.")

static weft_value complement(weft_vm *vm, weft_value integer)
{
    return weft_integer_subtract(vm, weft_fixnum(-1), integer);
}

/* Argument 0 with its endless leading ones, if it has them, turned into zeros. */
static weft_value arg_significant_bits(weft_vm *vm, const weft_value *argv)
{
    weft_value integer = weft_arg_exact_integer(vm, argv, 0);
    return weft_integer_sign(integer) < 0 ? complement(vm, integer) : integer;
}

WEFT_PRIMITIVE(bitwise_not, "bitwise-not", "i", 1, 1, "Return I with every bit inverted.")
{
    return complement(vm, weft_arg_exact_integer(vm, argv, 0));
}

WEFT_PRIMITIVE(arithmetic_shift, "arithmetic-shift", "i count", 2, 2,
               "Return I shifted left by COUNT bits, or right if COUNT is negative.")
{
    weft_value integer = weft_arg_exact_integer(vm, argv, 0);
    weft_value count = weft_arg_exact_integer(vm, argv, 1);
    return weft_integer_shift(vm, integer,
                              weft_is_fixnum(count) ? weft_fixnum_value(count)
                                                    : weft_integer_sign(count) * INT64_MAX);
}

WEFT_PRIMITIVE(bit_count, "bit-count", "i", 1, 1,
               "Return the number of ones in I, or of zeros if I is negative.")
{
    weft_magnitude bits;
    weft_magnitude_of(arg_significant_bits(vm, argv), &bits);
    return weft_fixnum(bits.size ? (int64_t)mpn_popcount(bits.limbs, bits.size) : 0);
}

WEFT_PRIMITIVE(integer_length, "integer-length", "i", 1, 1,
               "Return the number of bits that I needs, leaving out the sign.")
{
    return weft_fixnum(weft_integer_bits(arg_significant_bits(vm, argv)));
}

WEFT_PRIMITIVE(first_set_bit, "first-set-bit", "i", 1, 1,
               "Return the index of the lowest bit that is set in I, or -1 if I is 0.")
{
    weft_magnitude bits;
    weft_magnitude_of(weft_arg_exact_integer(vm, argv, 0), &bits);
    return weft_fixnum(bits.size ? (int64_t)mpn_scan1(bits.limbs, 0) : -1);
}

WEFT_PRIMITIVE(is_bit_set, "bit-set?", "index i", 2, 2, "Return whether bit INDEX of I is set.")
{
    size_t index = weft_arg_size(vm, argv, 0);
    weft_magnitude bits;
    weft_magnitude_of(weft_arg_exact_integer(vm, argv, 1), &bits);
    mpz_t view;
    return weft_boolean(mpz_tstbit(weft_as_mpz(view, &bits), index));
}
