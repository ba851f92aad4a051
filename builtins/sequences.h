/* sequences.h: argument checks shared by the primitives on lists, strings and vectors. */
#ifndef WEFT_BUILTINS_SEQUENCES_H
#define WEFT_BUILTINS_SEQUENCES_H

#include "src/primitive.h"

/* The length of a sequence to make. Its size in bytes cannot overflow. */
static inline size_t weft_arg_new_length(weft_vm *vm, const weft_value *argv, int index)
{
    return (size_t)weft_arg_between(vm, argv, index, 0, (int64_t)1 << 40);
}

/* The arguments `to at from [start end]' of a copy between sequences whose types are checked. */
typedef struct weft_copy {
    size_t at;
    size_t start;
    size_t count;
} weft_copy;

static inline weft_copy weft_arg_copy(weft_vm *vm, int argc, const weft_value *argv)
{
    size_t room = weft_length(argv[0]);
    size_t at = weft_arg_index(vm, argv, 1, room + 1);
    weft_span span = weft_arg_span(vm, argc, argv, 3, weft_length(argv[2]));
    size_t count = span.end - span.start;
    if (count > room - at)
        WEFT_RAISE(vm, weft_format(vm, "%zu elements do not fit at index %zu of a length of %zu",
                                   count, at, room));
    return (weft_copy){at, span.start, count};
}

/* Whether REST, reached by walking argument INDEX, has an element. Raises if it proves that the
 * argument is improper or circular. */
static inline bool weft_walk_continues(weft_vm *vm, const weft_value *argv, int index,
                                       weft_walk *walk, weft_value rest)
{
    if (WEFT_LIKELY(weft_is_pair(rest)) && !weft_walk_repeats(walk, rest))
        return true;
    if (rest != WEFT_NIL)
        weft_raise_type(vm, argv, index, "a proper list");
    return false;
}

#endif
