/* value.c: values to and from their C forms, and holding them. */
#include "src/api/host.h"
#include "src/number.h"
#include "src/printer.h"
#include "src/text.h"

/* Other languages call these two, and so do their inline forms. */
#undef weft_new_integer
#undef weft_get_integer

#define MISMATCH(vm, expected, value) weft_host_mismatch(vm, __func__, expected, value)
/* The host may pass NULL for any output. */
#define GIVE(place, value) ((place) ? (void)(*(place) = (value)) : (void)0)

static size_t element_bytes(weft_value value)
{
    return weft_is_object(value) && !weft_is_record(value)
               ? weft_numeric_element_bytes(weft_type_of(value))
               : 0;
}

weft_value_kind weft_host_kind(weft_value value)
{
    if (weft_is_number(value))
        return weft_is_exact_integer(value) ? WEFT_KIND_INTEGER
               : weft_is_real(value)        ? WEFT_KIND_REAL
                                            : WEFT_KIND_COMPLEX;
    return weft_is_boolean(value)              ? WEFT_KIND_BOOLEAN
           : value == WEFT_NIL                 ? WEFT_KIND_NIL
           : weft_is_char(value)               ? WEFT_KIND_CHAR
           : weft_is_pair(value)               ? WEFT_KIND_PAIR
           : weft_is_procedure(value)          ? WEFT_KIND_PROCEDURE
           : weft_has_type(value, WEFT_STRING) ? WEFT_KIND_STRING
           : weft_has_type(value, WEFT_SYMBOL) ? WEFT_KIND_SYMBOL
           : weft_has_type(value, WEFT_VECTOR) ? WEFT_KIND_VECTOR
           : weft_has_type(value, WEFT_VALUES) ? WEFT_KIND_VALUES
           : weft_is_host_object(value)        ? WEFT_KIND_OBJECT
           : element_bytes(value)              ? WEFT_KIND_BYTEVECTOR
                                               : WEFT_KIND_OTHER;
}

/* ---- Numbers and characters ---- */

static weft_value make_integer(weft_vm *vm, void *number)
{
    return weft_integer(vm, *(int64_t *)number);
}

weft_value weft_new_integer(weft_vm *vm, int64_t number)
{
    if (WEFT_LIKELY(weft_fits_fixnum(number)))
        return weft_fixnum(number);
    return WEFT_HOST_MAKE(vm, make_integer, &(int64_t){number});
}

static weft_value make_real(weft_vm *vm, void *number)
{
    return weft_box_flonum(vm, *(double *)number);
}

weft_value weft_new_real(weft_vm *vm, double number)
{
    weft_value bits = weft_flonum_bits(number);
    if (WEFT_LIKELY(weft_is_immediate_flonum(bits)))
        return bits;
    return WEFT_HOST_MAKE(vm, make_real, &(double){number});
}

typedef struct parts {
    weft_value number;
    double real, imaginary;
} parts;

static weft_value make_complex(weft_vm *vm, void *data)
{
    return weft_inexact_complex(vm, ((parts *)data)->real, ((parts *)data)->imaginary);
}

weft_value weft_new_complex(weft_vm *vm, double real, double imaginary)
{
    return WEFT_HOST_MAKE(vm, make_complex, (&(parts){0, real, imaginary}));
}

weft_value weft_new_char(weft_vm *vm, uint32_t code_point)
{
    if (code_point < 0xd800 || (code_point > 0xdfff && code_point <= 0x10ffff))
        return weft_char(code_point);
    (void)MISMATCH(vm, "a Unicode scalar value", weft_fixnum(code_point));
    return WEFT_NONE;
}

static __attribute__((noinline)) weft_status get_large_integer(weft_vm *vm, weft_value value,
                                                               int64_t *number)
{
    int64_t found;
    if (!weft_integer_to_int64(value, &found))
        return weft_host_mismatch(vm, "weft_get_integer", "an exact integer of 64 bits", value);
    GIVE(number, found);
    return WEFT_OK;
}

weft_status weft_get_integer(weft_vm *vm, weft_value value, int64_t *number)
{
    if (WEFT_UNLIKELY(!weft_is_fixnum(value)))
        return get_large_integer(vm, value, number);
    GIVE(number, weft_fixnum_value(value));
    return WEFT_OK;
}

static weft_value split_number(weft_vm *vm, void *data)
{
    parts *found = data;
    weft_number_to_doubles(vm, found->number, &found->real, &found->imaginary);
    return WEFT_VOID;
}

weft_status weft_get_complex(weft_vm *vm, weft_value value, double *real, double *imaginary)
{
    if (!weft_is_number(value))
        return MISMATCH(vm, "a number", value);
    parts found = {.number = value};
    weft_status status = WEFT_HOST_DO(vm, split_number, &found);
    if (status == WEFT_OK) {
        GIVE(real, found.real);
        GIVE(imaginary, found.imaginary);
    }
    return status;
}

weft_status weft_get_real(weft_vm *vm, weft_value value, double *number)
{
    if (WEFT_LIKELY(weft_is_flonum(value)))
        GIVE(number, weft_flonum_value(value));
    else if (weft_is_fixnum(value))
        GIVE(number, (double)weft_fixnum_value(value));
    else if (weft_is_real(value))
        return weft_get_complex(vm, value, number, NULL);
    else
        return MISMATCH(vm, "a real number", value);
    return WEFT_OK;
}

weft_status weft_get_char(weft_vm *vm, weft_value value, uint32_t *code_point)
{
    if (!weft_is_char(value))
        return MISMATCH(vm, "a character", value);
    GIVE(code_point, weft_char_value(value));
    return WEFT_OK;
}

/* ---- Text and bytes ---- */

typedef struct run {
    const void *start;
    size_t count;
} run;

static weft_value make_string(weft_vm *vm, void *data)
{
    const run *text = data;
    weft_host_need(vm, text->start, "the text");
    return weft_string_from_utf8(vm, text->start, text->count);
}

weft_value weft_new_string_of(weft_vm *vm, const char *text, size_t bytes)
{
    return WEFT_HOST_MAKE(vm, make_string, (&(run){bytes ? text : "", bytes}));
}

weft_value weft_new_string(weft_vm *vm, const char *text)
{
    return WEFT_HOST_MAKE(vm, make_string, (&(run){text, text ? strlen(text) : 0}));
}

static weft_value make_symbol(weft_vm *vm, void *data)
{
    /* By way of a string, so that the name is well-formed. */
    size_t bytes;
    const char *name = weft_string_to_utf8(vm, make_string(vm, data), &bytes);
    return weft_intern_bytes(vm, name, bytes, true);
}

weft_value weft_new_symbol(weft_vm *vm, const char *name)
{
    return WEFT_HOST_MAKE(vm, make_symbol, (&(run){name, name ? strlen(name) : 0}));
}

static weft_value make_bytevector(weft_vm *vm, void *data)
{
    const run *bytes = data;
    if (bytes->count > PTRDIFF_MAX)
        weft_throw(vm, vm->out_of_memory);
    weft_value vector = weft_numeric_vector_new(vm, WEFT_BYTEVECTOR, bytes->count);
    if (bytes->start)
        memcpy(weft_bytes(vector), bytes->start, bytes->count);
    return vector;
}

weft_value weft_new_bytevector(weft_vm *vm, const void *bytes, size_t count)
{
    return WEFT_HOST_MAKE(vm, make_bytevector, (&(run){bytes, count}));
}

/* A value, and the size of what has been made of it. */
typedef struct conversion {
    weft_value value;
    size_t count;
    bool counted; /* the host takes the size, and needs no final zero to find the end */
} conversion;

static weft_value string_text(weft_vm *vm, void *data)
{
    conversion *string = data;
    const char *text;
    if (weft_has_type(string->value, WEFT_SYMBOL)) {
        text = weft_symbol_name(string->value);
        string->count = weft_length(string->value);
    } else if (weft_has_type(string->value, WEFT_STRING)) {
        text = weft_string_to_utf8(vm, string->value, &string->count);
    } else {
        weft_host_refuse(vm, "a string or a symbol", string->value);
    }
    if (!string->counted && strlen(text) != string->count)
        weft_host_refuse(vm, "text without a null character", string->value);
    return (uintptr_t)text;
}

weft_status weft_get_string(weft_vm *vm, weft_value value, const char **text, size_t *bytes)
{
    conversion string = {.value = value, .counted = bytes != NULL};
    weft_value address;
    weft_status status = weft_host_run(vm, __func__, false, string_text, &string, &address);
    if (status == WEFT_OK) {
        GIVE(text, (const char *)address);
        GIVE(bytes, string.count);
    }
    return status;
}

static weft_value written_text(weft_vm *vm, void *value)
{
    return (uintptr_t)weft_print_to_text(vm, weft_host_given(vm, *(weft_value *)value),
                                         WEFT_PRINT_WRITE);
}

weft_status weft_get_written(weft_vm *vm, weft_value value, const char **text)
{
    weft_value address;
    weft_status status = weft_host_run(vm, __func__, true, written_text, &value, &address);
    if (status == WEFT_OK)
        GIVE(text, (const char *)address);
    return status;
}

weft_status weft_get_bytes(weft_vm *vm, weft_value value, void **bytes, size_t *count)
{
    if (!element_bytes(value))
        return MISMATCH(vm, "a bytevector or a SRFI 4 vector", value);
    GIVE(bytes, weft_bytes(value));
    GIVE(count, weft_length(value) * element_bytes(value));
    return WEFT_OK;
}

/* ---- Pairs and sequences ---- */

static weft_value make_pair(weft_vm *vm, void *data)
{
    const weft_value *both = data;
    return weft_cons(vm, weft_host_given(vm, both[0]), weft_host_given(vm, both[1]));
}

weft_value weft_new_pair(weft_vm *vm, weft_value car, weft_value cdr)
{
    return WEFT_HOST_MAKE(vm, make_pair, ((weft_value[]){car, cdr}));
}

static const weft_value *checked_items(weft_vm *vm, const run *items)
{
    const weft_value *values = items->start;
    if (items->count > 0)
        weft_host_need(vm, values, "the array of items");
    for (size_t i = 0; i < items->count; i++)
        if (WEFT_UNLIKELY(weft_host_is_unfit(vm, values[i])))
            weft_host_given(vm, values[i]);
    return values;
}

static weft_value make_list(weft_vm *vm, void *items)
{
    return weft_list_of(vm, ((run *)items)->count, checked_items(vm, items));
}

static weft_value make_vector(weft_vm *vm, void *items)
{
    return weft_sequence_of(vm, WEFT_VECTOR, ((run *)items)->count, checked_items(vm, items));
}

static weft_value make_values(weft_vm *vm, void *items)
{
    return weft_values(vm, ((run *)items)->count, checked_items(vm, items));
}

weft_value weft_new_list(weft_vm *vm, size_t count, const weft_value *items)
{
    return WEFT_HOST_MAKE(vm, make_list, (&(run){items, count}));
}

weft_value weft_new_vector(weft_vm *vm, size_t count, const weft_value *items)
{
    return WEFT_HOST_MAKE(vm, make_vector, (&(run){items, count}));
}

weft_value weft_new_values(weft_vm *vm, size_t count, const weft_value *items)
{
    return WEFT_HOST_MAKE(vm, make_values, (&(run){items, count}));
}

weft_status weft_get_pair(weft_vm *vm, weft_value value, weft_value *car, weft_value *cdr)
{
    bool is_pair = weft_is_pair(value);
    GIVE(car, is_pair ? weft_car(value) : WEFT_NONE);
    GIVE(cdr, is_pair ? weft_cdr(value) : WEFT_NONE);
    return is_pair ? WEFT_OK : MISMATCH(vm, "a pair", value);
}

static weft_value as_vector(weft_vm *vm, void *data)
{
    weft_value value = *(weft_value *)data;
    if (weft_has_type(value, WEFT_VECTOR) || weft_has_type(value, WEFT_VALUES))
        return value;
    if (weft_list_length(value) < 0)
        weft_host_refuse(vm, "a proper list, a vector or multiple values", value);
    return weft_list_to_vector(vm, value);
}

weft_status weft_get_items(weft_vm *vm, weft_value value, const weft_value **items, size_t *count)
{
    weft_value vector;
    weft_status status = weft_host_run(vm, __func__, false, as_vector, &value, &vector);
    if (status == WEFT_OK) {
        GIVE(items, weft_items(vector));
        GIVE(count, weft_length(vector));
    }
    return status;
}

/* ---- Holding ---- */

static weft_value hold(weft_vm *vm, void *data)
{
    weft_holder *holder = *(weft_holder **)data = weft_allocate(vm, sizeof *holder);
    *holder = (weft_holder){.next = vm->host->holders, .link = &vm->host->holders};
    if (holder->next)
        holder->next->link = &holder->next;
    vm->host->holders = holder;
    return WEFT_VOID;
}

weft_holder *weft_hold(weft_vm *vm, weft_value value)
{
    weft_holder *holder = NULL;
    if (value == WEFT_NONE)
        (void)MISMATCH(vm, "a value", value);
    else if (WEFT_HOST_DO(vm, hold, &holder) == WEFT_OK)
        holder->value = value;
    return holder;
}

void weft_drop(weft_holder *holder)
{
    /* The collector must be able to stop this thread while the links change. */
    if (!holder || !weft_heap_start())
        return;
    *holder->link = holder->next;
    if (holder->next)
        holder->next->link = holder->link;
    *holder = (weft_holder){0};
}
