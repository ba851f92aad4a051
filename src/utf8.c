/* utf8.c: strings to and from UTF-8. */
#include "src/text.h"

#include "src/error.h"

#include <unistr.h>

enum { ASCII_PIECE_BYTES = 512 };

bool weft_is_ascii(const void *text, size_t bytes)
{
    const uint8_t *at = text;
    uint64_t seen = 0;
    /* Long texts go by pieces, which are vectorized, and stop at the first that is not ASCII. */
    for (; bytes >= ASCII_PIECE_BYTES; at += ASCII_PIECE_BYTES, bytes -= ASCII_PIECE_BYTES) {
        uint8_t in_piece = 0;
        for (size_t i = 0; i < ASCII_PIECE_BYTES; i++)
            in_piece |= at[i];
        if (in_piece > 0x7f)
            return false;
    }
    for (uint64_t word; bytes >= sizeof word; at += sizeof word, bytes -= sizeof word) {
        memcpy(&word, at, sizeof word);
        seen |= word;
    }
    while (bytes--)
        seen |= *at++;
    return !(seen & 0x8080808080808080);
}

static bool continues_character(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

weft_value weft_string_from_valid_utf8(weft_vm *vm, const char *text, size_t bytes)
{
    if (weft_is_ascii(text, bytes))
        return weft_string_from_latin1(vm, text, bytes);
    enum { FIRST_WIDE_LEAD = 0xc4 };
    const uint8_t *at = (const uint8_t *)text, *end = at + bytes;
    size_t length = bytes;
    uint8_t highest = 0;
    for (size_t i = 0; i < bytes; i++) {
        length -= continues_character(at[i]);
        highest = at[i] > highest ? at[i] : highest;
    }
    weft_value string = weft_string_new(vm, length, highest >= FIRST_WIDE_LEAD);
    /* A piece has room for its characters, so the library never allocates. */
    uint32_t piece[1024];
    for (size_t done = 0, count; at < end; done += count) {
        const uint8_t *stop = end - at > (ptrdiff_t)WEFT_COUNT(piece) ? at + 1000 : end;
        for (int i = 0; i < WEFT_LONGEST_CHAR_BYTES && stop < end && continues_character(*stop);
             i++)
            stop++;
        count = WEFT_COUNT(piece);
        if (!u8_to_u32(at, (size_t)(stop - at), piece, &count))
            return WEFT_FALSE;
        weft_string_store(string, done, piece, count);
        at = stop;
    }
    return string;
}

weft_value weft_string_from_utf8(weft_vm *vm, const char *text, size_t bytes)
{
    weft_value string = weft_string_from_valid_utf8(vm, text, bytes);
    if (string != WEFT_FALSE)
        return string;
    uint32_t *code_points = weft_allocate_bytes(vm, bytes * sizeof *code_points);
    size_t length = 0;
    for (size_t at = 0; at < bytes; length++)
        at += (size_t)u8_mbtouc(&code_points[length], (const uint8_t *)text + at, bytes - at);
    return weft_string_from_code_points(vm, code_points, length);
}

size_t weft_string_utf8_bytes(weft_value string, size_t start, size_t end)
{
    const uint8_t *narrow = weft_string_characters(string);
    const uint32_t *wide = weft_string_characters(string);
    size_t bytes = end - start;
    if (weft_string_is_wide(string))
        for (size_t i = start; i < end; i++)
            bytes += (wide[i] > 0x7f) + (wide[i] > 0x7ff) + (wide[i] > 0xffff);
    else if (!weft_is_ascii(narrow + start, end - start))
        for (size_t i = start; i < end; i++)
            bytes += narrow[i] >> 7;
    return bytes;
}

uint8_t *weft_string_encode(uint8_t *out, weft_value string, size_t start, size_t end)
{
    const uint8_t *narrow = weft_string_characters(string);
    const uint32_t *wide = weft_string_characters(string);
    if (weft_string_is_wide(string))
        for (size_t i = start; i < end; i++)
            out = weft_char_encode(out, wide[i]);
    else if (weft_is_ascii(narrow + start, end - start))
        out = mempcpy(out, narrow + start, end - start);
    else
        for (size_t i = start; i < end; i++)
            out = weft_char_encode(out, narrow[i]);
    return out;
}

char *weft_string_to_utf8(weft_vm *vm, weft_value string, size_t *bytes)
{
    size_t size = weft_string_utf8_bytes(string, 0, weft_length(string));
    uint8_t *text = weft_allocate_bytes(vm, size + 1);
    *weft_string_encode(text, string, 0, weft_length(string)) = '\0';
    if (bytes)
        *bytes = size;
    return (char *)text;
}
