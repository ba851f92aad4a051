/* barrier.c: calls from C into Scheme, and what comes back out of them. */
#include "src/interpreter.h"
#include "src/stack.h"

#include <pthread.h>

/* The C stack that weft takes for granted, and that it leaves to the code below a check. */
#define C_STACK_MARGIN_BYTES ((size_t)96 << 10)

/* The C stack */

static uintptr_t c_stack_floor(void)
{
    static _Thread_local uintptr_t floor;
    pthread_attr_t attributes;
    if (!floor && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        void *lowest = NULL;
        size_t bytes = 0;
        pthread_attr_getstack(&attributes, &lowest, &bytes);
        pthread_attr_destroy(&attributes);
        floor = (uintptr_t)lowest;
    }
    return floor;
}

void weft_c_stack_check_slowly(weft_vm *vm)
{
    uintptr_t floor = c_stack_floor();
    if (!floor || (uintptr_t)__builtin_frame_address(0) < floor + C_STACK_MARGIN_BYTES)
        weft_raise_at(vm, "memory", vm->compiling, "nested too deeply for the C stack", WEFT_NIL);
    vm->c_stack_limit = floor + C_STACK_MARGIN_BYTES;
}

/* Barriers */

/* The compiler's own pair saves three words and calls nothing, but sanitizers cannot follow it.
 * ThreadSanitizer cannot follow _longjmp either. */
#if defined __x86_64__ && !defined __clang__ && !defined __SANITIZE_ADDRESS__ &&                   \
    !defined __SANITIZE_THREAD__
#define SET_JUMP(point) __builtin_setjmp((void **)(point))
#define JUMP_TO(point) __builtin_longjmp((void **)(point), 1)
#else
#define SET_JUMP(point) setjmp(point)
#define JUMP_TO(point) longjmp(point, 1)
#endif

void weft_vm_leave(weft_vm *vm, weft_outcome outcome, weft_value result)
{
    vm->thrown_to = WEFT_FALSE;
    vm->outcome = outcome;
    vm->thrown = result;
    JUMP_TO(vm->barrier->raise_point);
}

/* Abandon the running primitive, and call PROCEDURE in place of the running frame. */
static _Noreturn void throw_to(weft_vm *vm, weft_value procedure, weft_value argument)
{
    vm->thrown_to = procedure;
    vm->thrown = argument;
    JUMP_TO(vm->barrier->raise_point);
}

void weft_throw(weft_vm *vm, weft_value object)
{
    weft_keep_temporaries(vm);
    vm->compiling = WEFT_NO_POSITION;
    bool nothing_to_run = vm->handlers == WEFT_NIL && vm->winds == vm->barrier->winds;
    if (nothing_to_run || vm->hooks[WEFT_HOOK_RAISE] == WEFT_FALSE)
        weft_vm_leave(vm, WEFT_RAISED, object);
    /* A stack that could not grow would fail the handler in the same way, again and again. */
    if (object == vm->out_of_memory)
        weft_stack_abandon(vm);
    throw_to(vm, vm->hooks[WEFT_HOOK_RAISE], object);
}

static weft_outcome run_thrown(weft_vm *vm, weft_value *result)
{
    weft_value thrown = vm->thrown;
    vm->thrown = WEFT_FALSE;
    if (vm->thrown_to == WEFT_FALSE) {
        *result = thrown;
        return (weft_outcome)vm->outcome;
    }
    vm->frame[0] = vm->thrown_to;
    vm->frame[1] = thrown;
    vm->argument_count = 1;
    *result = weft_interpret(vm);
    return WEFT_RETURNED;
}

typedef struct call {
    weft_value procedure;
    int argc;
    const weft_value *argv;
} call;

static inline void fill_frame(weft_vm *vm, weft_value *frame, call wanted)
{
    frame[0] = wanted.procedure;
    for (int i = 0; i < wanted.argc; i++)
        frame[1 + i] = wanted.argv[i];
    vm->argument_count = wanted.argc;
}

static inline weft_value make_call(weft_vm *vm, void *data)
{
    const call *wanted = data;
    if (!weft_is_procedure(wanted->procedure))
        WEFT_RAISE(vm, "not a procedure", wanted->procedure);
    if (WEFT_UNLIKELY(vm->stack_end - vm->frame <= (ptrdiff_t)wanted->argc + WEFT_STACK_SLACK))
        weft_stack_reserve(vm, 1, 1 + (size_t)wanted->argc);
    fill_frame(vm, vm->frame, *wanted);
    return weft_interpret(vm);
}

/* How deep the C stack may get before its real floor is looked up. */
#define FIRST_C_STACK_LIMIT ((uintptr_t)__builtin_frame_address(0) - C_STACK_MARGIN_BYTES / 2)

static weft_outcome run_nested(weft_vm *vm, weft_value (*body)(weft_vm *vm, void *data), void *data,
                               weft_value *result)
{
    weft_barrier barrier;
    barrier.outer = vm->barrier;
    barrier.id = ++vm->barrier_count;
    barrier.winds = vm->winds;
    weft_value *const frame = vm->frame, *const base = vm->stack_base, *const end = vm->stack_end;
    const weft_instruction *const site = vm->site;
    weft_segment *const segments = vm->segments;
    const int argument_count = vm->argument_count;
    const weft_value handlers = vm->handlers, parameters = vm->parameters;
    if (!barrier.outer)
        vm->c_stack_limit = FIRST_C_STACK_LIMIT;
    vm->barrier = &barrier;
    vm->handlers = WEFT_NIL;

    weft_outcome outcome;
    if (SET_JUMP(barrier.raise_point) == 0) {
        weft_stack_begin(vm);
        weft_c_stack_check_depth(vm);
        *result = body == make_call ? make_call(vm, data) : body(vm, data);
        outcome = WEFT_RETURNED;
    } else {
        outcome = run_thrown(vm, result);
    }

    /* The outer frames never move: a stack that grew here is left, unless it is the only one. */
    if (frame)
        weft_stack_end(vm, base, end, outcome == WEFT_RETURNED);
    vm->barrier = barrier.outer;
    vm->frame = frame;
    vm->site = site;
    vm->segments = segments;
    vm->argument_count = argument_count;
    vm->winds = barrier.winds;
    vm->handlers = handlers;
    vm->parameters = parameters;
    return outcome;
}

/* Whether VM is idle, and has a stack with room for a call on ARGC arguments. */
static inline bool is_ready(const weft_vm *vm, int argc)
{
    return !vm->barrier &&
           vm->stack_end - vm->stack_base >= (ptrdiff_t)argc + (ptrdiff_t)4 * WEFT_STACK_SLACK;
}

/* Run BODY behind the only barrier, or with none the call whose frame has been filled. An idle
 * interpreter has nothing to save. */
static weft_outcome run_outermost(weft_vm *vm, weft_value (*body)(weft_vm *vm, void *data),
                                  void *data, weft_value *result)
{
    weft_barrier barrier;
    barrier.outer = NULL;
    barrier.id = ++vm->barrier_count;
    barrier.winds = WEFT_NIL;
    vm->c_stack_limit = FIRST_C_STACK_LIMIT;
    vm->barrier = &barrier;
    vm->stack_base[0] = (uintptr_t)&weft_stack_bottom;
    vm->frame = vm->stack_base + 1;
    vm->site = &weft_stack_bottom;
    weft_outcome outcome;
    if (SET_JUMP(barrier.raise_point) == 0) {
        *result = body ? body(vm, data) : weft_interpret(vm);
        outcome = WEFT_RETURNED;
    } else {
        outcome = run_thrown(vm, result);
    }
    vm->barrier = NULL;
    vm->frame = NULL;
    vm->site = NULL;
    vm->segments = NULL;
    vm->winds = vm->handlers = vm->parameters = WEFT_NIL;
    return outcome;
}

weft_outcome weft_vm_protect(weft_vm *vm, weft_value (*body)(weft_vm *vm, void *data), void *data,
                             weft_value *result)
{
    if (!is_ready(vm, 0))
        return run_nested(vm, body, data, result);
    vm->stack_base[1] = WEFT_FALSE;
    return run_outermost(vm, body, data, result);
}

weft_outcome weft_vm_call(weft_vm *vm, weft_value procedure, int argc, const weft_value *argv,
                          weft_value *result)
{
    if (!is_ready(vm, argc) || !weft_is_procedure(procedure))
        return run_nested(vm, make_call, &(call){procedure, argc, argv}, result);
    fill_frame(vm, vm->stack_base + 1, (call){procedure, argc, argv});
    return run_outermost(vm, NULL, NULL, result);
}

weft_value weft_vm_resume(weft_vm *vm, weft_outcome outcome, weft_value result)
{
    switch (outcome) {
    case WEFT_RETURNED: return result;
    case WEFT_RAISED: weft_throw(vm, result);
    case WEFT_ESCAPED: throw_to(vm, weft_car(result), weft_cdr(result));
    case WEFT_EXITED: break;
    }
    if (vm->hooks[WEFT_HOOK_EXIT] == WEFT_FALSE || vm->emergency)
        weft_vm_leave(vm, WEFT_EXITED, result);
    throw_to(vm, vm->hooks[WEFT_HOOK_EXIT], result);
}

weft_value weft_vm_apply(weft_vm *vm, weft_value procedure, int argc, const weft_value *argv)
{
    weft_value result;
    weft_outcome outcome = weft_vm_protect(vm, make_call, &(call){procedure, argc, argv}, &result);
    return weft_vm_resume(vm, outcome, result);
}
