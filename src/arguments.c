/* arguments.c: the checks on a primitive's arguments. */
#include "src/primitive.h"
#include "src/text.h"

#include <inttypes.h>

void weft_raise_type(weft_vm *vm, const weft_value *argv, int index, const char *expected)
{
    WEFT_RAISE(vm, weft_format(vm, "argument %d must be %s", index + 1, expected), argv[index]);
}

void weft_raise_range(weft_vm *vm, const weft_value *argv, int index, int64_t lowest,
                      int64_t highest)
{
    if (!weft_is_fixnum(argv[index]) && !weft_has_type(argv[index], WEFT_BIGNUM))
        weft_raise_type(vm, argv, index, "an exact integer");
    const char *hint =
        highest < lowest ? "there are no elements"
        : highest == WEFT_FIXNUM_MAX
            ? weft_format(vm, "it must be %" PRId64 " or more, and below 2^61", lowest)
            : weft_format(vm, "it must be from %" PRId64 " to %" PRId64, lowest, highest);
    WEFT_RAISE_HINT(vm, hint, weft_format(vm, "argument %d is out of range", index + 1),
                    argv[index]);
}

weft_span weft_arg_span(weft_vm *vm, int argc, const weft_value *argv, int index, size_t length)
{
    int64_t last = (int64_t)length;
    int64_t start = argc > index ? weft_arg_between(vm, argv, index, 0, last) : 0;
    int64_t end = argc > index + 1 ? weft_arg_between(vm, argv, index + 1, start, last) : last;
    return (weft_span){(size_t)start, (size_t)end};
}

weft_value weft_arg_procedure(weft_vm *vm, const weft_value *argv, int index)
{
    if (!weft_is_procedure(argv[index]))
        weft_raise_type(vm, argv, index, "a procedure");
    return argv[index];
}

size_t weft_arg_list(weft_vm *vm, const weft_value *argv, int index)
{
    ptrdiff_t length = weft_list_length(argv[index]);
    if (length < 0)
        weft_raise_type(vm, argv, index, "a proper list");
    return (size_t)length;
}

const char *weft_arg_text(weft_vm *vm, const weft_value *argv, int index)
{
    size_t bytes;
    const char *text = weft_string_to_utf8(vm, weft_arg_string(vm, argv, index), &bytes);
    if (strlen(text) != bytes)
        weft_raise_type(vm, argv, index, "a string without a null character");
    return text;
}

static _Noreturn void raise_unknown_option(weft_vm *vm, const char *const *names, weft_value given)
{
    const char *hint = "the options are";
    for (size_t i = 0; names[i]; i++)
        hint = weft_format(vm, "%s%s '%s", hint, i ? "," : "", names[i]);
    WEFT_RAISE(vm, weft_format(vm, "unknown option (%s)", hint), given);
}

void weft_arg_options(weft_vm *vm, int argc, const weft_value *argv, int first,
                      const char *const *names, weft_value *values)
{
    for (size_t i = 0; names[i]; i++)
        values[i] = WEFT_UNBOUND;
    for (int index = first; index < argc; index += 2) {
        size_t i = 0;
        while (names[i] && !(weft_has_type(argv[index], WEFT_SYMBOL) &&
                             !strcmp(names[i], weft_symbol_name(argv[index]))))
            i++;
        if (!names[i])
            raise_unknown_option(vm, names, argv[index]);
        if (index + 1 == argc)
            WEFT_RAISE(vm, "option without a value", argv[index]);
        values[i] = argv[index + 1];
    }
}
