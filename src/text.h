/* text.h: strings, as the rest of weft sees them. */
#ifndef WEFT_TEXT_H
#define WEFT_TEXT_H

#include "src/value.h"

/* #f unless TEXT is well-formed UTF-8. */
weft_value weft_string_from_valid_utf8(weft_vm *vm, const char *text, size_t bytes);
/* From UTF-8. Each ill-formed sequence becomes U+FFFD. */
weft_value weft_string_from_utf8(weft_vm *vm, const char *text, size_t bytes);

static inline weft_value weft_string_from_c(weft_vm *vm, const char *text)
{
    return weft_string_from_utf8(vm, text, strlen(text));
}

/* A copy in collected memory, with a final zero byte. BYTES may be NULL. */
char *weft_string_to_utf8(weft_vm *vm, weft_value string, size_t *bytes);

enum { WEFT_LONGEST_CHAR_BYTES = 4 };

/* Put CHARACTER at OUT in UTF-8, and return its end. */
static inline uint8_t *weft_char_encode(uint8_t *out, uint32_t character)
{
    if (character <= 0x7f) {
        *out = (uint8_t)character;
        return out + 1;
    }
    if (character <= 0x7ff) {
        *out++ = (uint8_t)(0xc0 | character >> 6);
    } else {
        if (character > 0xffff)
            *out++ = (uint8_t)(0xf0 | character >> 18);
        *out++ = (uint8_t)((character > 0xffff ? 0x80 : 0xe0) | (character >> 12 & 0x3f));
        *out++ = 0x80 | (character >> 6 & 0x3f);
    }
    *out = 0x80 | (character & 0x3f);
    return out + 1;
}

/* The same for the characters of STRING from START to before END, and the bytes that they take. */
uint8_t *weft_string_encode(uint8_t *out, weft_value string, size_t start, size_t end);
size_t weft_string_utf8_bytes(weft_value string, size_t start, size_t end);

static inline bool weft_string_is_wide(weft_value string)
{
    return WEFT_AS(weft_string_object, string)->header & WEFT_STRING_WIDE;
}

/* Latin-1 bytes, or code points when the string is wide. There is no final zero. */
static inline void *weft_string_characters(weft_value string)
{
    return WEFT_AS(weft_string_object, string)->characters;
}

static inline uint32_t weft_string_char(weft_value string, size_t index)
{
    const void *characters = weft_string_characters(string);
    return weft_string_is_wide(string) ? ((const uint32_t *)characters)[index]
                                       : ((const uint8_t *)characters)[index];
}

/* The caller fills in every character. */
weft_value weft_string_new(weft_vm *vm, size_t length, bool wide);
weft_value weft_string_from_latin1(weft_vm *vm, const char *text, size_t length);
weft_value weft_string_from_code_points(weft_vm *vm, const uint32_t *code_points, size_t length);
/* STRING is wide if any of the code points needs it. */
void weft_string_store(weft_value string, size_t at, const uint32_t *code_points, size_t count);
/* A new string of the characters from START to before END. */
weft_value weft_substring(weft_vm *vm, weft_value string, size_t start, size_t end);

void weft_string_widen(weft_vm *vm, weft_value string);

static inline void weft_string_set(weft_vm *vm, weft_value string, size_t index, uint32_t character)
{
    if (WEFT_UNLIKELY(character > 0xff) && !weft_string_is_wide(string))
        weft_string_widen(vm, string);
    if (weft_string_is_wide(string))
        ((uint32_t *)weft_string_characters(string))[index] = character;
    else
        ((uint8_t *)weft_string_characters(string))[index] = (uint8_t)character;
}

/* Copy COUNT characters from START in FROM to AT in TO. The two may overlap. */
void weft_string_move(weft_vm *vm, weft_value to, size_t at, weft_value from, size_t start,
                      size_t count);

/* Negative, zero or positive, by code points. */
int weft_string_compare(weft_value left, weft_value right);

static inline bool weft_string_equal(weft_value left, weft_value right)
{
    size_t length = weft_length(left);
    /* Strings that differ mostly do so at one end, and the last character is as cheap to try. */
    return length == weft_length(right) &&
           (length == 0 ||
            (weft_string_char(left, length - 1) == weft_string_char(right, length - 1) &&
             weft_string_compare(left, right) == 0));
}

bool weft_is_ascii(const void *text, size_t bytes);

/* STRING in UTF-8 with no final zero byte: its own characters if they are ASCII, or else a copy. */
static inline const char *weft_string_utf8_view(weft_vm *vm, weft_value string, size_t *bytes)
{
    *bytes = weft_length(string);
    return !weft_string_is_wide(string) && weft_is_ascii(weft_string_characters(string), *bytes)
               ? weft_string_characters(string)
               : weft_string_to_utf8(vm, string, bytes);
}

#endif
