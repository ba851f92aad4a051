/* value.h: how Scheme values are represented.
 *
 * A value is one word, told apart by its low bits:
 *
 *   x00  fixnum, 62 bits        001  pair          101  procedure
 *   x10  flonum, rotated        011  other object  111  character or constant
 *
 * Tagged pointers point into their object, so Boehm GC recognises them. Objects never move. */
#ifndef WEFT_VALUE_H
#define WEFT_VALUE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef uint64_t weft_value;
typedef struct weft_vm weft_vm;

#define WEFT_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define WEFT_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define WEFT_COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum {
    WEFT_TAG_PAIR = 1,
    WEFT_TAG_FLONUM = 2,
    WEFT_TAG_OBJECT = 3,
    WEFT_TAG_PROCEDURE = 5,
    WEFT_TAG_CONSTANT = 7,
    WEFT_TAG_CHAR = 0x0f, /* the whole low byte; the code point is above it */
};

#define WEFT_FALSE ((weft_value)0x007)
#define WEFT_TRUE ((weft_value)0x107)
#define WEFT_NIL ((weft_value)0x207)
#define WEFT_VOID ((weft_value)0x307) /* the unspecified value */
#define WEFT_EOF ((weft_value)0x407)
/* The content of an undefined variable, and C's "no value". Scheme never sees it. */
#define WEFT_UNBOUND ((weft_value)0x507)

static inline weft_value weft_boolean(bool truth)
{
    return truth ? WEFT_TRUE : WEFT_FALSE;
}

static inline bool weft_is_boolean(weft_value value)
{
    return value == WEFT_FALSE || value == WEFT_TRUE;
}

/* Fixnums */

#define WEFT_FIXNUM_MAX (INT64_MAX >> 2)
#define WEFT_FIXNUM_MIN (INT64_MIN >> 2)

static inline bool weft_is_fixnum(weft_value value)
{
    return (value & 3) == 0;
}

static inline bool weft_fits_fixnum(int64_t number)
{
    return number >= WEFT_FIXNUM_MIN && number <= WEFT_FIXNUM_MAX;
}

static inline weft_value weft_fixnum(int64_t number)
{
    return (uint64_t)number << 2;
}

static inline int64_t weft_fixnum_value(weft_value value)
{
    return (int64_t)value >> 2;
}

/* Characters */

static inline bool weft_is_char(weft_value value)
{
    return (value & 0xff) == WEFT_TAG_CHAR;
}

static inline weft_value weft_char(uint32_t code_point)
{
    return (weft_value)code_point << 8 | WEFT_TAG_CHAR;
}

static inline uint32_t weft_char_value(weft_value value)
{
    return (uint32_t)(value >> 8);
}

/* Pairs. Both accessors are lvalues. */

static inline bool weft_is_pair(weft_value value)
{
    return (value & 7) == WEFT_TAG_PAIR;
}

#define weft_car(pair) (((weft_value *)((pair)-WEFT_TAG_PAIR))[0])
#define weft_cdr(pair) (((weft_value *)((pair)-WEFT_TAG_PAIR))[1])
#define weft_cadr(pair) weft_car(weft_cdr(pair))
#define weft_cddr(pair) weft_cdr(weft_cdr(pair))

static inline bool weft_is_procedure(weft_value value)
{
    return (value & 7) == WEFT_TAG_PROCEDURE;
}

/* Other objects start with a header: type in the low byte, flags in the next, length above.
 * Types are odd, because a record's header is instead the address of its record type. */

typedef enum weft_type {
    WEFT_SYMBOL = 1,
    WEFT_STRING = 3,
    WEFT_VECTOR = 5,
    WEFT_BOXED_FLONUM = 7,
    WEFT_BIGNUM = 9,
    WEFT_RATIO = 11,
    WEFT_COMPLEX = 13,
    WEFT_BYTEVECTOR = 15, /* the SRFI 4 types run from here to WEFT_F64VECTOR */
    WEFT_S8VECTOR = 17,
    WEFT_U16VECTOR = 19,
    WEFT_S16VECTOR = 21,
    WEFT_U32VECTOR = 23,
    WEFT_S32VECTOR = 25,
    WEFT_U64VECTOR = 27,
    WEFT_S64VECTOR = 29,
    WEFT_F32VECTOR = 31,
    WEFT_F64VECTOR = 33,
    WEFT_RECORD_TYPE = 35,
    WEFT_BOX = 37,    /* an assigned variable; laid out as a vector of one */
    WEFT_VALUES = 39, /* zero or several values; laid out as a vector */
    WEFT_FOREIGN = 41,
    WEFT_ERROR_OBJECT = 43,
    WEFT_PORT = 45,
    WEFT_HASH_TABLE = 47,
    WEFT_ENVIRONMENT = 49,
    WEFT_CELL = 51,
    WEFT_MACRO = 53,
    WEFT_ALIAS = 55,
    WEFT_CODE = 57,
    WEFT_VARIABLE = 59,
} weft_type;

static inline uint64_t weft_header(weft_type type, size_t length)
{
    return (uint64_t)length << 16 | type;
}

static inline bool weft_is_object(weft_value value)
{
    return (value & 7) == WEFT_TAG_OBJECT;
}

static inline weft_value weft_object(const void *object)
{
    return (uintptr_t)object + WEFT_TAG_OBJECT;
}

#define WEFT_AS(type, value) ((type *)((value)-WEFT_TAG_OBJECT))

/* Even for a record. VALUE must be an object. */
static inline unsigned weft_type_of(weft_value value)
{
    return *WEFT_AS(uint64_t, value) & 0xff;
}

static inline bool weft_has_type(weft_value value, weft_type type)
{
    return weft_is_object(value) && weft_type_of(value) == type;
}

/* The length in the header: elements of a vector, characters of a string, bytes of a symbol. */
static inline size_t weft_length(weft_value object)
{
    return *WEFT_AS(uint64_t, object) >> 16;
}

typedef struct weft_vector {
    uint64_t header;
    weft_value items[];
} weft_vector;

static inline weft_value *weft_items(weft_value vector)
{
    return WEFT_AS(weft_vector, vector)->items;
}

/* The elements of a bytevector or SRFI 4 vector follow its header. */
static inline void *weft_bytes(weft_value vector)
{
    return WEFT_AS(weft_vector, vector)->items;
}

/* In its header once some local scope has bound it. Other names need no search of the scopes. */
#define WEFT_IDENTIFIER_BOUND 0x100
typedef struct weft_symbol {
    uint64_t header;
    uint32_t hash;
    char name[]; /* UTF-8, with a final zero byte */
} weft_symbol;

static inline const char *weft_symbol_name(weft_value symbol)
{
    return WEFT_AS(weft_symbol, symbol)->name;
}

/* Characters are Latin-1 bytes, or uint32_t code points once the string has held a wider one. */
#define WEFT_STRING_WIDE 0x100
typedef struct weft_string_object {
    uint64_t header;
    void *characters;
} weft_string_object;

typedef struct weft_record_type {
    uint64_t header;   /* the length is the number of fields */
    weft_value name;   /* a symbol */
    weft_value fields; /* a vector of symbols */
} weft_record_type;

typedef struct weft_record {
    weft_record_type *type;
    weft_value fields[];
} weft_record;

static inline bool weft_is_record(weft_value value)
{
    return weft_is_object(value) && (weft_type_of(value) & 1) == 0;
}

/* Flonums. Adding the bias and rotating moves two exponent bits to the tag. They read 10 for zero,
 * the infinities, NaNs and magnitudes from 6e-39 to 7e38; other doubles are boxed. */

#define WEFT_FLONUM_BIAS ((uint64_t)5 << 59)

static inline bool weft_is_immediate_flonum(weft_value value)
{
    return (value & 3) == WEFT_TAG_FLONUM;
}

static inline bool weft_is_flonum(weft_value value)
{
    return weft_is_immediate_flonum(value) || weft_has_type(value, WEFT_BOXED_FLONUM);
}

weft_value weft_box_flonum(weft_vm *vm, double number);

/* NUMBER's value, if it passes weft_is_immediate_flonum. */
static inline weft_value weft_flonum_bits(double number)
{
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    bits += WEFT_FLONUM_BIAS;
    return bits << 4 | bits >> 60;
}

static inline weft_value weft_flonum(weft_vm *vm, double number)
{
    weft_value bits = weft_flonum_bits(number);
    return WEFT_LIKELY(weft_is_immediate_flonum(bits)) ? bits : weft_box_flonum(vm, number);
}

static inline double weft_flonum_value(weft_value value)
{
    uint64_t bits = WEFT_LIKELY(weft_is_immediate_flonum(value))
                        ? (value >> 4 | value << 60) - WEFT_FLONUM_BIAS
                        : weft_items(value)[0];
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

#endif
