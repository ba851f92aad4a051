/* characters.c: characters, and the Unicode case of characters and strings. */
#include "builtins/relations.h"
#include "src/text.h"

#include <stdlib.h>
#include <unicase.h>
#include <unictype.h>

WEFT_PRIMITIVE(is_char, "char?", "object", 1, 1, "Return whether OBJECT is a character.")
{
    return weft_boolean(weft_is_char(argv[0]));
}

WEFT_PRIMITIVE(char_to_integer, "char->integer", "char", 1, 1,
               "Return the Unicode code point of CHAR.")
{
    return weft_fixnum(weft_arg_char(vm, argv, 0));
}

WEFT_PRIMITIVE(integer_to_char, "integer->char", "n", 1, 1,
               "Return the character whose Unicode code point is N.")
{
    int64_t code = weft_arg_between(vm, argv, 0, 0, 0x10ffff);
    if (code >= 0xd800 && code <= 0xdfff)
        WEFT_RAISE(vm, "a surrogate code point is not a character", argv[0]);
    return weft_char((uint32_t)code);
}

#define PROPERTY(id, name, adjective, in_ascii, elsewhere)                                         \
    WEFT_PRIMITIVE(id, name, "char", 1, 1, "Return whether CHAR is " adjective " in Unicode.")     \
    {                                                                                              \
        uint32_t code = weft_arg_char(vm, argv, 0);                                                \
        return weft_boolean(code < 0x80 ? (in_ascii) : elsewhere(code));                           \
    }

PROPERTY(is_alphabetic, "char-alphabetic?", "alphabetic", (code | 0x20) - 'a' < 26,
         uc_is_property_alphabetic)
PROPERTY(is_numeric, "char-numeric?", "a decimal digit", code - '0' < 10,
         uc_is_property_decimal_digit)
PROPERTY(is_whitespace, "char-whitespace?", "white space", code == ' ' || code - '\t' < 5,
         uc_is_property_white_space)
PROPERTY(is_upper_case, "char-upper-case?", "upper case", code - 'A' < 26, uc_is_property_uppercase)
PROPERTY(is_lower_case, "char-lower-case?", "lower case", code - 'a' < 26, uc_is_property_lowercase)

WEFT_PRIMITIVE(digit_value, "digit-value", "char", 1, 1,
               "Return the value of CHAR if it is a decimal digit in any script, or else #f.")
{
    int value = uc_decimal_value(weft_arg_char(vm, argv, 0));
    return value < 0 ? WEFT_FALSE : weft_fixnum(value);
}

static inline uint32_t ascii_upcase(uint32_t code)
{
    return (uint8_t)(code - 'a') < 26 ? code - 0x20 : code;
}

static inline uint32_t ascii_downcase(uint32_t code)
{
    return (uint8_t)(code - 'A') < 26 ? code + 0x20 : code;
}

typedef uint32_t *case_mapping(const uint32_t *text, size_t length, const char *language,
                               uninorm_t normalization, uint32_t *buffer, size_t *buffer_length);

/* libunistring takes some 30 ns a character, so its answers for the basic plane are kept. */
enum { REMEMBERED = 0x10000, NOT_SIMPLE = 0xffff, CAPITAL_SIGMA = 0x3a3 };

typedef struct casing {
    case_mapping *mapping;
    _Atomic uint16_t *simple; /* by code point; 0 until asked for */
} casing;

static _Atomic uint16_t remembered[3][REMEMBERED];
static const casing upper = {u32_toupper, remembered[0]}, lower = {u32_tolower, remembered[1]},
                    folded = {u32_casefold, remembered[2]};

/* Whether CODE alone maps to one character, which is then *MAPPED. */
static bool maps_to_one(const casing *to, uint32_t code, uint32_t *mapped)
{
    uint32_t result[8];
    size_t length = WEFT_COUNT(result);
    if (!to->mapping(&code, 1, NULL, NULL, result, &length) || length != 1)
        return false;
    *mapped = result[0];
    return true;
}

/* NOT_SIMPLE unless CODE is remembered to map to one character, wherever in a word it stands. */
static inline uint32_t map_simply(const casing *to, uint32_t code)
{
    if (code >= REMEMBERED)
        return NOT_SIMPLE;
    uint32_t mapped = atomic_load_explicit(&to->simple[code], memory_order_relaxed);
    if (WEFT_UNLIKELY(mapped == 0)) {
        if ((to == &lower && code == CAPITAL_SIGMA) || !maps_to_one(to, code, &mapped) ||
            mapped > NOT_SIMPLE)
            mapped = NOT_SIMPLE;
        atomic_store_explicit(&to->simple[code], (uint16_t)mapped, memory_order_relaxed);
    }
    return mapped;
}

/* Unicode's simple folding: the full one where that is a single character. */
static uint32_t fold(uint32_t code)
{
    uint32_t mapped = code < 0x80 ? ascii_downcase(code) : map_simply(&folded, code);
    if (mapped != NOT_SIMPLE || maps_to_one(&folded, code, &mapped))
        return mapped;
    /* The dotted capital I lowers to i, but folds to nothing simpler. */
    return code == 0x130 ? code : uc_tolower(code);
}

static inline uint32_t arg_folded_char(weft_vm *vm, const weft_value *argv, int index)
{
    return fold(weft_arg_char(vm, argv, index));
}

WEFT_PRIMITIVE(char_upcase, "char-upcase", "char", 1, 1, "Return CHAR in upper case.")
{
    uint32_t code = weft_arg_char(vm, argv, 0);
    return weft_char(code < 0x80 ? ascii_upcase(code) : uc_toupper(code));
}

WEFT_PRIMITIVE(char_downcase, "char-downcase", "char", 1, 1, "Return CHAR in lower case.")
{
    uint32_t code = weft_arg_char(vm, argv, 0);
    return weft_char(code < 0x80 ? ascii_downcase(code) : uc_tolower(code));
}

WEFT_PRIMITIVE(char_foldcase, "char-foldcase", "char", 1, 1,
               "Return the character that stands for CHAR when case is ignored.")
{
    return weft_char(arg_folded_char(vm, argv, 0));
}

WEFT_RELATION(char_same, "char=?", "char", "characters are all the same", weft_arg_char,
              weft_order_words, WEFT_SAME)
WEFT_INEQUALITIES(char, "char", "?", "char", "code points of the characters", weft_arg_char,
                  weft_order_words)
WEFT_RELATION(char_ci_same, "char-ci=?", "char", "characters are the same but for case",
              arg_folded_char, weft_order_words, WEFT_SAME)
WEFT_INEQUALITIES(char_ci, "char-ci", "?", "char", "case-folded characters", arg_folded_char,
                  weft_order_words)

/* Strings */

/* Put the mapping of the LENGTH characters of TEXT at OUT, and return its length. */
static size_t map_fully(weft_vm *vm, const casing *to, const uint32_t *text, size_t length,
                        uint32_t *out)
{
    /* No character maps to more than three, so the library never allocates the result. */
    size_t room = 3 * length + 1;
    uint32_t *mapped = to->mapping(text, length, NULL, NULL, out, &room);
    if (mapped != out) {
        free(mapped);
        weft_throw(vm, vm->out_of_memory);
    }
    return room;
}

/* Only the final sigma depends on its neighbours, so
 * without one the library gets just the characters that have no remembered answer. */
static weft_value map_unusual_case(weft_vm *vm, weft_value string, const casing *to)
{
    size_t length = weft_length(string), done = 0;
    uint32_t *text = weft_allocate_bytes(vm, (4 * length + 1) * sizeof *text), *out = text + length;
    bool has_sigma = false;
    for (size_t i = 0; i < length; i++)
        has_sigma |= (text[i] = weft_string_char(string, i)) == CAPITAL_SIGMA;
    if (has_sigma && to == &lower)
        return weft_string_from_code_points(vm, out, map_fully(vm, to, text, length, out));
    for (size_t i = 0; i < length; i++) {
        out[done] = map_simply(to, text[i]);
        done += out[done] == NOT_SIMPLE ? map_fully(vm, to, text + i, 1, out + done) : 1;
    }
    return weft_string_from_code_points(vm, out, done);
}

static weft_value map_unicode_case(weft_vm *vm, weft_value string, const casing *to)
{
    size_t length = weft_length(string);
    weft_value result = weft_string_new(vm, length, weft_string_is_wide(string));
    for (size_t i = 0; i < length; i++) {
        uint32_t mapped = map_simply(to, weft_string_char(string, i));
        if (mapped == NOT_SIMPLE)
            return map_unusual_case(vm, string, to);
        weft_string_set(vm, result, i, mapped);
    }
    return result;
}

static inline weft_value map_case(weft_vm *vm, weft_value string, uint32_t (*in_ascii)(uint32_t),
                                  const casing *elsewhere)
{
    size_t length = weft_length(string);
    const uint8_t *from = weft_string_characters(string);
    if (weft_string_is_wide(string) || !weft_is_ascii(from, length))
        return map_unicode_case(vm, string, elsewhere);
    weft_value result = weft_string_new(vm, length, false);
    uint8_t *to = weft_string_characters(result);
    for (size_t i = 0; i < length; i++)
        to[i] = (uint8_t)in_ascii(from[i]);
    return result;
}

static weft_value fold_string(weft_vm *vm, weft_value string)
{
    return map_case(vm, string, ascii_downcase, &folded);
}

WEFT_PRIMITIVE(string_upcase, "string-upcase", "string", 1, 1,
               "Return STRING in upper case, which may be longer.")
{
    return map_case(vm, weft_arg_string(vm, argv, 0), ascii_upcase, &upper);
}

WEFT_PRIMITIVE(string_downcase, "string-downcase", "string", 1, 1, "Return STRING in lower case.")
{
    return map_case(vm, weft_arg_string(vm, argv, 0), ascii_downcase, &lower);
}

WEFT_PRIMITIVE(string_foldcase, "string-foldcase", "string", 1, 1,
               "Return the string that stands for STRING when case is ignored.")
{
    return fold_string(vm, weft_arg_string(vm, argv, 0));
}

/* Folding ignores context, so it can stop at the first difference. */
static weft_order order_folded(weft_vm *vm, weft_value left, weft_value right)
{
    for (size_t i = 0; i < weft_length(left) && i < weft_length(right); i++) {
        uint32_t first = weft_string_char(left, i), second = weft_string_char(right, i);
        if (first == second)
            continue;
        first = map_simply(&folded, first);
        second = map_simply(&folded, second);
        if (first == NOT_SIMPLE || second == NOT_SIMPLE)
            return weft_order_strings(vm, fold_string(vm, left), fold_string(vm, right));
        if (first != second)
            return WEFT_ORDER_OF(first, second);
    }
    return WEFT_ORDER_OF(weft_length(left), weft_length(right));
}

WEFT_RELATION(string_ci_same, "string-ci=?", "string", "strings are the same but for case",
              weft_arg_string, order_folded, WEFT_SAME)
WEFT_INEQUALITIES(string_ci, "string-ci", "?", "string", "case-folded strings", weft_arg_string,
                  order_folded)
