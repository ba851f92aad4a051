/* object.c: constructors of the basic objects. */
#include "src/heap.h"

#include <stdarg.h>
#include <stdio.h>

/* Saturates, so that an absurd length is refused as too large for the heap. */
static size_t object_bytes(size_t length, size_t element_bytes)
{
    return length >> 48 ? SIZE_MAX / 2 : sizeof(weft_vector) + length * element_bytes;
}

weft_value weft_box_flonum(weft_vm *vm, double number)
{
    weft_vector *box = weft_allocate(vm, object_bytes(1, sizeof number));
    box->header = WEFT_BOXED_FLONUM;
    memcpy(box->items, &number, sizeof number);
    return weft_object(box);
}

weft_value weft_list_of(weft_vm *vm, size_t count, const weft_value *items)
{
    weft_value list = WEFT_NIL;
    while (count > 0)
        list = weft_cons(vm, items[--count], list);
    return list;
}

ptrdiff_t weft_list_length(weft_value list)
{
    weft_walk walk = {0};
    while (weft_is_pair(list) && !weft_walk_repeats(&walk, list))
        list = weft_cdr(list);
    return list == WEFT_NIL ? (ptrdiff_t)walk.steps : -1;
}

weft_value weft_reverse_in_place(weft_value list)
{
    weft_value reversed = WEFT_NIL;
    while (list != WEFT_NIL) {
        weft_value rest = weft_cdr(list);
        weft_cdr(list) = reversed;
        reversed = list;
        list = rest;
    }
    return reversed;
}

weft_value weft_vector_new(weft_vm *vm, size_t length, weft_value fill)
{
    weft_vector *vector = weft_allocate(vm, object_bytes(length, sizeof(weft_value)));
    vector->header = weft_header(WEFT_VECTOR, length);
    if (fill != weft_fixnum(0))
        for (size_t i = 0; i < length; i++)
            vector->items[i] = fill;
    return weft_object(vector);
}

weft_value weft_list_to_vector(weft_vm *vm, weft_value list)
{
    weft_value vector = weft_vector_new(vm, (size_t)weft_list_length(list), weft_fixnum(0));
    for (weft_value *item = weft_items(vector); list != WEFT_NIL; list = weft_cdr(list))
        *item++ = weft_car(list);
    return vector;
}

weft_value weft_sequence_of(weft_vm *vm, weft_type type, size_t count, const weft_value *items)
{
    weft_vector *sequence = weft_allocate(vm, object_bytes(count, sizeof(weft_value)));
    sequence->header = weft_header(type, count);
    for (size_t i = 0; i < count; i++)
        sequence->items[i] = items[i];
    return weft_object(sequence);
}

weft_value weft_values(weft_vm *vm, size_t count, const weft_value *items)
{
    return count == 1 ? items[0] : weft_sequence_of(vm, WEFT_VALUES, count, items);
}

size_t weft_numeric_element_bytes(unsigned type)
{
    static const uint8_t bytes[] = {1, 1, 2, 2, 4, 4, 8, 8, 4, 8};
    bool numeric = (type & 1) && type >= WEFT_BYTEVECTOR && type <= WEFT_F64VECTOR;
    return numeric ? bytes[(type - WEFT_BYTEVECTOR) / 2] : 0;
}

weft_value weft_numeric_vector_unfilled(weft_vm *vm, weft_type type, size_t length)
{
    size_t bytes = object_bytes(length, weft_numeric_element_bytes(type));
    /* The free lists are quicker than memory that is not scanned. */
    weft_vector *vector = bytes <= (size_t)WEFT_SMALL_GRANULES * 16
                              ? weft_allocate(vm, bytes)
                              : weft_allocate_bytes(vm, bytes);
    vector->header = weft_header(type, length);
    return weft_object(vector);
}

weft_value weft_numeric_vector_new(weft_vm *vm, weft_type type, size_t length)
{
    weft_value vector = weft_numeric_vector_unfilled(vm, type, length);
    memset(weft_bytes(vector), 0, length * weft_numeric_element_bytes(type));
    return vector;
}

char *weft_format(weft_vm *vm, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t bytes = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = weft_allocate_bytes(vm, bytes);
    va_start(arguments, format);
    vsnprintf(text, bytes, format, arguments);
    va_end(arguments);
    return text;
}
