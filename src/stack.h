/* stack.h: the Scheme stack and continuations.
 *
 * The newest frames live in one array. When it is full, or a continuation is captured, the frames
 * below the running one move to an immutable segment, and come back a few at a time on return. */
#ifndef WEFT_STACK_H
#define WEFT_STACK_H

#include "src/code.h"

/* Words past vm->stack_limit that a C function may use for the call that it sets up, and
 * machine code for the procedures that it inlines. */
#define WEFT_STACK_SLACK 64

/* What the oldest frame on the array returns to. */
extern const weft_instruction weft_stack_bottom;

/* Start an empty stack above whatever is in use. */
void weft_stack_begin(weft_vm *vm);
/* Go back to the stack from BASE to END, which was in use before that. */
void weft_stack_end(weft_vm *vm, weft_value *base, weft_value *end, bool returned);
/* Drop every frame, before raising an error that nothing returns from: its handlers get the room.
 */
void weft_stack_abandon(weft_vm *vm);
/* Set vm->stack_limit from vm->stack_end and vm->requests. */
void weft_stack_set_limit(weft_vm *vm);
/* What weft_stack_reserve does when the array is too small. */
void weft_stack_enlarge(weft_vm *vm, size_t kept, size_t wanted);

/* Make room for WANTED registers in vm->frame, keeping the first KEPT. The frame may move. */
static inline void weft_stack_reserve(weft_vm *vm, size_t kept, size_t wanted)
{
    if (WEFT_UNLIKELY(wanted + WEFT_STACK_SLACK > (size_t)(vm->stack_end - vm->frame)))
        weft_stack_enlarge(vm, kept, wanted + WEFT_STACK_SLACK);
}

/* Give up a large array that is mostly unused, keeping KEPT registers of vm->frame, which may move.
 */
void weft_stack_trim(weft_vm *vm, size_t kept);

/* vm->frame returns to the bottom: bring its callers back. False when it has none. */
bool weft_stack_underflow(weft_vm *vm);

/* The first word that the running procedure does not use. */
weft_value *weft_stack_top(const weft_vm *vm);
/* Hide stale values from the collector: clear the array from TOP on, the registers that no recent
 * frame will read again, and the C stack below the caller. */
void weft_stack_wipe(weft_vm *vm, weft_value *top);
/* Only the last of these. */
void weft_stack_wipe_below(void);

/* Use up one of vm->scrubs. As a function's last call, it also clears that function's frame. */
static inline void weft_stack_scrub(weft_vm *vm)
{
    if (WEFT_LIKELY(!vm->scrubs))
        return;
    vm->scrubs--;
    weft_stack_wipe_below();
}

/* Visits the calls that vm->frame returns through, innermost first. */
typedef struct weft_stack_walk {
    const weft_value *frame;
    const weft_segment *older;
} weft_stack_walk;

const weft_instruction *weft_stack_next_segment(weft_stack_walk *walk);

/* Step to the caller, and return its calling instruction; NULL at the barrier. */
static inline const weft_instruction *weft_stack_next(weft_stack_walk *walk)
{
    const weft_instruction *call = (const weft_instruction *)walk->frame[-1];
    if (call == &weft_stack_bottom)
        return weft_stack_next_segment(walk);
    walk->frame -= call->b;
    return call;
}

/* The continuation of vm->frame, whose first KEPT registers are in use. The frame may move. */
weft_value weft_continuation_new(weft_vm *vm, size_t kept);
bool weft_is_continuation(weft_value value);
/* The winds to reach before CONTINUATION can be reinstated. */
weft_value weft_continuation_winds(weft_vm *vm, weft_value continuation);
/* Make vm->frame return to CONTINUATION, or leave the barrier that stands before it. */
weft_value weft_continuation_reinstate(weft_vm *vm, weft_value continuation, weft_value values);

#endif
