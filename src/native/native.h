/* native.h: compiling hot procedures to machine code.
 *
 * Machine code uses the interpreter's frames, so either can take over from the other. It handles
 * the kinds of operand that the interpreter has seen, and on meeting another gives up: it writes
 * its registers to the frame and lets the interpreter run that instruction. It also takes global
 * variables that have never changed for constants, and is discarded when one does. */
#ifndef WEFT_NATIVE_H
#define WEFT_NATIVE_H

#include "src/code.h"

/* Calls and loop iterations before a procedure is compiled: WEFT_NATIVE_HEAT, or 200. 0 is never.
 */
int32_t weft_native_heat(void);

/* A result of weft_native_run, besides those of a C function: vm->gave_up stopped at vm->site. */
#define WEFT_NATIVE_GAVE_UP ((weft_value)0x707)

/* Run from ADDRESS, with vm->frame, vm->site and vm->argument_count. RESULT is for a return. */
weft_value weft_native_run(weft_vm *vm, const void *address, weft_value result);

/* Set CODE's entry, its loop heads and its calls' return addresses, if it can be compiled. */
void weft_native_translate(weft_vm *vm, weft_code *code);

/* Code that gives up often is compiled again, with what the interpreter has learnt since. */
void weft_native_note_exit(weft_code *code);

/* Discard the machine code that takes CELL for a constant. */
void weft_native_forget(weft_cell *cell);

/* A copy of the machine code in BYTES that can run, or NULL. It lasts as long as CODE, and so do
 * the values in the list KEPT, whose cells are those that it takes for constants. */
const uint8_t *weft_native_install(weft_vm *vm, weft_code *code, const uint8_t *bytes, size_t count,
                                   weft_value kept);

#endif
