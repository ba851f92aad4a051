/* strings.c: strings, and their conversions to lists, vectors and UTF-8. */
#include "builtins/relations.h"
#include "builtins/sequences.h"

#include <unistr.h>
#include <wchar.h>

/* The optional start and end at INDEX, within argument 0, which must be a string. */
static weft_span arg_string_span(weft_vm *vm, int argc, const weft_value *argv, int index)
{
    return weft_arg_span(vm, argc, argv, index, weft_length(weft_arg_string(vm, argv, 0)));
}

static weft_value arg_substring(weft_vm *vm, int argc, const weft_value *argv)
{
    weft_span span = arg_string_span(vm, argc, argv, 1);
    return weft_substring(vm, argv[0], span.start, span.end);
}

static void fill(weft_vm *vm, weft_value string, weft_span span, uint32_t character)
{
    if (character > 0xff && !weft_string_is_wide(string))
        weft_string_widen(vm, string);
    if (weft_string_is_wide(string))
        wmemset((wchar_t *)weft_string_characters(string) + span.start, (wchar_t)character,
                span.end - span.start);
    else
        memset((char *)weft_string_characters(string) + span.start, (int)character,
               span.end - span.start);
}

static inline void store_element(weft_vm *vm, weft_value string, size_t index, weft_value element)
{
    if (WEFT_UNLIKELY(!weft_is_char(element)))
        WEFT_RAISE(vm, "every element must be a character", element);
    weft_string_set(vm, string, index, weft_char_value(element));
}

static weft_value string_of(weft_vm *vm, size_t length, const weft_value *elements)
{
    weft_value string = weft_string_new(vm, length, false);
    for (size_t i = 0; i < length; i++)
        store_element(vm, string, i, elements[i]);
    return string;
}

WEFT_PRIMITIVE(is_string, "string?", "object", 1, 1, "Return whether OBJECT is a string.")
{
    return weft_boolean(weft_has_type(argv[0], WEFT_STRING));
}

WEFT_PRIMITIVE(make_string, "make-string", "k [char]", 1, 2,
               "Return a new string of K characters, each of them CHAR or else a space.")
{
    size_t length = weft_arg_new_length(vm, argv, 0);
    uint32_t character = argc > 1 ? weft_arg_char(vm, argv, 1) : ' ';
    weft_value string = weft_string_new(vm, length, character > 0xff);
    fill(vm, string, (weft_span){0, length}, character);
    return string;
}

WEFT_PRIMITIVE(string, "string", "char ...", 0, WEFT_MANY, "Return a new string of the characters.")
{
    return string_of(vm, (size_t)argc, argv);
}

WEFT_PRIMITIVE(string_length, "string-length", "string", 1, 1,
               "Return the number of characters in STRING.")
{
    return weft_fixnum((int64_t)weft_length(weft_arg_string(vm, argv, 0)));
}

WEFT_PRIMITIVE(string_ref, "string-ref", "string k", 2, 2,
               "Return character K of STRING, counting from 0, in constant time.")
{
    weft_value string = weft_arg_string(vm, argv, 0);
    return weft_char(weft_string_char(string, weft_arg_index(vm, argv, 1, weft_length(string))));
}

WEFT_PRIMITIVE(string_set, "string-set!", "string k char", 3, 3,
               "Store CHAR as character K of STRING.")
{
    weft_value string = weft_arg_string(vm, argv, 0);
    size_t index = weft_arg_index(vm, argv, 1, weft_length(string));
    weft_string_set(vm, string, index, weft_arg_char(vm, argv, 2));
    return WEFT_VOID;
}

WEFT_RELATION(string_same, "string=?", "string", "strings all have the same characters",
              weft_arg_string, weft_match_strings, WEFT_SAME)
WEFT_INEQUALITIES(string, "string", "?", "string", "strings, compared by code points,",
                  weft_arg_string, weft_order_strings)

WEFT_PRIMITIVE(substring, "substring", "string start [end]", 2, 3,
               "Return a new string of the characters of STRING from START to before END.")
{
    return arg_substring(vm, argc, argv);
}

WEFT_PRIMITIVE(string_copy, "string-copy", "string [start end]", 1, 3,
               "Return a copy of STRING, or of its part from START to before END.")
{
    return arg_substring(vm, argc, argv);
}

WEFT_PRIMITIVE(string_copy_into, "string-copy!", "to at from [start end]", 3, 5,
               "Copy the characters of FROM into TO, starting at index AT. The two may overlap.")
{
    weft_value to = weft_arg_string(vm, argv, 0), from = weft_arg_string(vm, argv, 2);
    weft_copy copy = weft_arg_copy(vm, argc, argv);
    weft_string_move(vm, to, copy.at, from, copy.start, copy.count);
    return WEFT_VOID;
}

WEFT_PRIMITIVE(string_fill, "string-fill!", "string char [start end]", 2, 4,
               "Store CHAR in every place of STRING from START to before END.")
{
    weft_span span = arg_string_span(vm, argc, argv, 2);
    fill(vm, argv[0], span, weft_arg_char(vm, argv, 1));
    return WEFT_VOID;
}

WEFT_PRIMITIVE(string_append, "string-append", "string ...", 0, WEFT_MANY,
               "Return a new string of the characters of each STRING in turn.")
{
    size_t length = 0;
    bool wide = false;
    for (int i = 0; i < argc; i++) {
        length += weft_length(weft_arg_string(vm, argv, i));
        wide |= weft_string_is_wide(argv[i]);
    }
    weft_value result = weft_string_new(vm, length, wide);
    char *narrow = weft_string_characters(result);
    size_t at = 0;
    for (int i = 0; i < argc; at += weft_length(argv[i++])) {
        if (wide)
            weft_string_move(vm, result, at, argv[i], 0, weft_length(argv[i]));
        else
            memcpy(narrow + at, weft_string_characters(argv[i]), weft_length(argv[i]));
    }
    return result;
}

WEFT_PRIMITIVE(string_to_list, "string->list", "string [start end]", 1, 3,
               "Return a list of the characters of STRING from START to before END.")
{
    weft_span span = arg_string_span(vm, argc, argv, 1);
    weft_value list = WEFT_NIL;
    while (span.end > span.start)
        list = weft_cons(vm, weft_char(weft_string_char(argv[0], --span.end)), list);
    return list;
}

WEFT_PRIMITIVE(list_to_string, "list->string", "list", 1, 1,
               "Return a new string of the characters in LIST.")
{
    size_t length = weft_arg_list(vm, argv, 0);
    weft_value string = weft_string_new(vm, length, false), rest = argv[0];
    for (size_t i = 0; i < length; i++, rest = weft_cdr(rest))
        store_element(vm, string, i, weft_car(rest));
    return string;
}

WEFT_PRIMITIVE(string_to_vector, "string->vector", "string [start end]", 1, 3,
               "Return a new vector of the characters of STRING from START to before END.")
{
    weft_span span = arg_string_span(vm, argc, argv, 1);
    weft_value vector = weft_vector_new(vm, span.end - span.start, weft_fixnum(0));
    for (size_t i = span.start; i < span.end; i++)
        weft_items(vector)[i - span.start] = weft_char(weft_string_char(argv[0], i));
    return vector;
}

WEFT_PRIMITIVE(vector_to_string, "vector->string", "vector [start end]", 1, 3,
               "Return a new string of the characters in VECTOR from START to before END.")
{
    weft_span span = weft_arg_span(vm, argc, argv, 1, weft_length(weft_arg_vector(vm, argv, 0)));
    return string_of(vm, span.end - span.start, weft_items(argv[0]) + span.start);
}

WEFT_PRIMITIVE(string_to_utf8, "string->utf8", "string [start end]", 1, 3,
               "Return a bytevector of the UTF-8 encoding of STRING from START to before END.")
{
    weft_span span = arg_string_span(vm, argc, argv, 1);
    weft_value result = weft_numeric_vector_unfilled(
        vm, WEFT_BYTEVECTOR, weft_string_utf8_bytes(argv[0], span.start, span.end));
    weft_string_encode(weft_bytes(result), argv[0], span.start, span.end);
    return result;
}

WEFT_PRIMITIVE(utf8_to_string, "utf8->string", "bytevector [start end]", 1, 3,
               "Return the string that BYTEVECTOR encodes in UTF-8 from START to before END.\n"
               "Bytes that are not UTF-8 are an error.")
{
    weft_span span =
        weft_arg_span(vm, argc, argv, 1, weft_length(weft_arg_bytevector(vm, argv, 0)));
    const uint8_t *all = weft_bytes(argv[0]), *text = all + span.start;
    size_t bytes = span.end - span.start;
    weft_value string = weft_string_from_valid_utf8(vm, (const char *)text, bytes);
    if (string == WEFT_FALSE)
        WEFT_RAISE(vm, "the bytes are not UTF-8 at index",
                   weft_fixnum(u8_check(text, bytes) - all));
    return string;
}
