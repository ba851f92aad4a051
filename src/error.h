/* error.h: error objects, and raising them from C.
 *
 * Raising is a longjmp to the innermost barrier: it skips C cleanup. */
#ifndef WEFT_ERROR_H
#define WEFT_ERROR_H

#include "src/heap.h"
#include "src/position.h"

typedef struct weft_error {
    uint64_t header;
    weft_value message;   /* normally a string */
    weft_value irritants; /* a list */
    weft_value kind;      /* #f, or a symbol: file, read, syntax, memory, interrupt, deadline */
    weft_value hint;      /* #f, a string that gives the next step, or an unbound variable's cell */
    weft_position position;
    struct weft_backtrace *backtrace;
} weft_error;

/* An error at the current place. In a primitive, its name is put before MESSAGE. */
weft_error *weft_error_new(weft_vm *vm, const char *message, weft_value irritants);
/* The same with MESSAGE as it is. */
weft_error *weft_error_of(weft_vm *vm, weft_value message, weft_value irritants);

_Noreturn void weft_throw(weft_vm *vm, weft_value object);

/* KIND and HINT may be NULL. */
_Noreturn void weft_raise_with(weft_vm *vm, const char *kind, const char *hint, const char *message,
                               size_t count, const weft_value *irritants);

/* WEFT_RAISE(vm, "axis out of range", axis) reads "array-extent: axis out of range: 2". */
#define WEFT_RAISE(vm, message, ...)                                                               \
    weft_raise_with(vm, NULL, NULL, message, WEFT_VALUES_OF(__VA_ARGS__))
#define WEFT_RAISE_HINT(vm, hint, message, ...)                                                    \
    weft_raise_with(vm, NULL, hint, message, WEFT_VALUES_OF(__VA_ARGS__))

/* A file error from errno: "open-input-file: No such file or directory: "x"". */
_Noreturn void weft_raise_errno(weft_vm *vm, weft_value path);

/* An error of KIND in source text. No primitive's name is added. */
_Noreturn void weft_raise_at(weft_vm *vm, const char *kind, weft_position position,
                             const char *message, weft_value irritants);

/* The same with a HINT, which may be NULL. */
_Noreturn void weft_raise_hint_at(weft_vm *vm, const char *kind, weft_position position,
                                  const char *hint, const char *message, weft_value irritants);

/* The innermost place in the user's code that is running now. */
weft_position weft_current_position(weft_vm *vm);

/* Remember the place where RAISED, which is no error object, turned out to be uncaught. */
void weft_note_uncaught(weft_vm *vm, weft_value raised);

/* Where RAISED came from, if that is known. */
weft_position weft_error_position(weft_vm *vm, weft_value raised);
/* The next step, or NULL. */
const char *weft_error_hint(weft_vm *vm, const weft_error *error);
/* For any raised object: the message with its irritants, on one line of bounded length. */
const char *weft_error_summary(weft_vm *vm, weft_value raised);
/* One line for each active call, innermost first; "" when there is none. */
const char *weft_error_backtrace(weft_vm *vm, weft_value raised);
/* Position, summary, hint and backtrace, as shown for an uncaught error. Ends in a newline. */
const char *weft_error_report(weft_vm *vm, weft_value raised);

#endif
