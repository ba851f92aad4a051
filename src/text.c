/* text.c: making, copying and comparing strings. */
#include "src/text.h"

#include "src/error.h"

#include <wchar.h>

/* Up to this many bytes of characters follow the string in the same block. */
enum { INLINE_BYTES = 112 };

weft_value weft_string_new(weft_vm *vm, size_t length, bool wide)
{
    if (length >> 47)
        weft_throw(vm, vm->out_of_memory);
    size_t bytes = wide ? length * sizeof(uint32_t) : length;
    bool is_inline = bytes <= INLINE_BYTES;
    weft_string_object *string = weft_allocate(vm, sizeof *string + (is_inline ? bytes : 0));
    string->characters =
        is_inline ? (void *)(string + (bytes > 0)) : weft_allocate_bytes(vm, bytes);
    string->header = weft_header(WEFT_STRING, length) | (wide ? WEFT_STRING_WIDE : 0);
    return weft_object(string);
}

weft_value weft_string_from_latin1(weft_vm *vm, const char *text, size_t length)
{
    weft_value string = weft_string_new(vm, length, false);
    if (length)
        memcpy(weft_string_characters(string), text, length);
    return string;
}

static bool any_wide(const uint32_t *code_points, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (code_points[i] > 0xff)
            return true;
    return false;
}

static void narrow(uint8_t *restrict to, const uint32_t *restrict from, size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] = (uint8_t)from[i];
}

static void widen(uint32_t *restrict to, const uint8_t *restrict from, size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] = from[i];
}

void weft_string_store(weft_value string, size_t at, const uint32_t *code_points, size_t count)
{
    if (weft_string_is_wide(string))
        memcpy((uint32_t *)weft_string_characters(string) + at, code_points,
               count * sizeof *code_points);
    else
        narrow((uint8_t *)weft_string_characters(string) + at, code_points, count);
}

weft_value weft_string_from_code_points(weft_vm *vm, const uint32_t *code_points, size_t length)
{
    weft_value string = weft_string_new(vm, length, any_wide(code_points, length));
    weft_string_store(string, 0, code_points, length);
    return string;
}

weft_value weft_substring(weft_vm *vm, weft_value string, size_t start, size_t end)
{
    const void *characters = weft_string_characters(string);
    if (weft_string_is_wide(string))
        return weft_string_from_code_points(vm, (const uint32_t *)characters + start, end - start);
    return weft_string_from_latin1(vm, (const char *)characters + start, end - start);
}

void weft_string_widen(weft_vm *vm, weft_value string)
{
    uint32_t *wide = weft_allocate_bytes(vm, (weft_length(string) + 1) * sizeof *wide);
    widen(wide, weft_string_characters(string), weft_length(string));
    WEFT_AS(weft_string_object, string)->characters = wide;
    WEFT_AS(weft_string_object, string)->header |= WEFT_STRING_WIDE;
}

void weft_string_move(weft_vm *vm, weft_value to, size_t at, weft_value from, size_t start,
                      size_t count)
{
    const uint8_t *source = weft_string_characters(from);
    size_t width = weft_string_is_wide(from) ? sizeof(uint32_t) : 1;
    source += start * width;
    if (width > 1 && !weft_string_is_wide(to) && any_wide((const uint32_t *)source, count))
        weft_string_widen(vm, to);
    uint8_t *target = weft_string_characters(to);
    if (weft_string_is_wide(to) == weft_string_is_wide(from))
        memmove(target + at * width, source, count * width);
    else if (width > 1)
        narrow(target + at, (const uint32_t *)source, count);
    else
        widen((uint32_t *)target + at, source, count);
}

int weft_string_compare(weft_value left, weft_value right)
{
    size_t first = weft_length(left), second = weft_length(right);
    size_t common = first < second ? first : second;
    int order = 0;
    if (!weft_string_is_wide(left) && !weft_string_is_wide(right))
        order = memcmp(weft_string_characters(left), weft_string_characters(right), common);
    else if (weft_string_is_wide(left) && weft_string_is_wide(right))
        order = wmemcmp(weft_string_characters(left), weft_string_characters(right), common);
    else
        for (size_t i = 0; i < common && !order; i++)
            order = (int)weft_string_char(left, i) - (int)weft_string_char(right, i);
    return order ? order : (first > second) - (first < second);
}
