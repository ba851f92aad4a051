/* escape.h: whether the code that is yet to run can put an array anywhere but in its registers
 * and in variables whose readers are all known. */
#ifndef WEFT_BUILTINS_ARRAY_ESCAPE_H
#define WEFT_BUILTINS_ARRAY_ESCAPE_H

#include "src/code.h"

/* How a register may hold an array that has not escaped. A view of it counts as the array. */
enum {
    WEFT_HELD_ITSELF = 0,
    WEFT_HELD_LISTED = 1, /* plus its position in a list */
    WEFT_MOST_LISTED = 6,
    WEFT_HELD_CAPTURED = WEFT_HELD_LISTED + WEFT_MOST_LISTED, /* by a closure that is not called */
    WEFT_MOST_CAPTURED = 12,
    WEFT_ESCAPES = 1 << (WEFT_HELD_CAPTURED + 1),
    WEFT_MOST_ASSUMED = 3,
};

typedef struct weft_fate {
    unsigned returned; /* a bit for each way that the frame's result may hold it, or WEFT_ESCAPES */
    /* The answer stands for any frame with these values in these registers, until vm->redefinitions
     * changes. */
    uint8_t assumed_count;
    uint8_t assumed_registers[WEFT_MOST_ASSUMED];
    weft_value assumed_values[WEFT_MOST_ASSUMED];
    /* Those that may be set to it: a cell, or as a fixnum the register that holds a box. */
    uint8_t variable_count;
    weft_value variables[WEFT_MOST_VARIABLES];
} weft_fate;

/* FRAME waits at SITE for a result that may hold an array in the ways that are the bits of HELD. */
weft_fate weft_fate_of_result(weft_vm *vm, const weft_value *frame, const weft_instruction *site,
                              unsigned held);

#endif
