/* vm.c: an interpreter's life, and the barrier between C and Scheme. */
#include "src/vm.h"

#include "src/collector.h"
#include "src/interpreter.h"
#include "src/library.h"
#include "src/native/native.h"
#include "src/stack.h"
#include "src/text.h"

#include <pthread.h>

#define DEFAULT_STACK_LIMIT_BYTES ((size_t)512 << 20)
/* The C stack that weft takes for granted, and that it leaves to the code below a check. */
#define C_STACK_MARGIN_BYTES ((size_t)96 << 10)

static weft_value populate(weft_vm *vm, void *unused)
{
    (void)unused;
    weft_error *error = weft_error_of(
        vm, weft_string_from_c(vm, "out of memory: the heap has reached its limit"), WEFT_NIL);
    error->kind = weft_intern(vm, "memory");
    error->hint = weft_string_from_c(
        vm, "the command's --heap-limit, or a host's weft_limit_heap, raises it");
    vm->out_of_memory = weft_object(error);
    vm->primitives = weft_environment_new(vm);
    vm->primitives->name = weft_library_name(vm, "weft primitives");
    vm->primitives->builtin = true;
    weft_library_register(vm, vm->primitives);
    weft_environment *interaction = weft_environment_new(vm);
    interaction->autoloads = true;
    vm->interaction = weft_object(interaction);
    return WEFT_VOID;
}

weft_vm *weft_vm_open(void)
{
    weft_vm *vm = weft_heap_start() ? GC_malloc_uncollectable(sizeof *vm) : NULL;
    if (!vm)
        return NULL;
    weft_heap_restore_reserve();
    static _Atomic uint64_t opened;
    vm->serial = ++opened;
    vm->stack_limit_bytes = DEFAULT_STACK_LIMIT_BYTES;
    vm->winds = vm->handlers = vm->parameters = WEFT_NIL;
    vm->opened_modules = vm->loading = vm->library_path = WEFT_NIL;
    vm->uncaught = vm->out_of_memory = WEFT_FALSE;
    for (int hook = 0; hook < WEFT_HOOK_COUNT; hook++)
        vm->hooks[hook] = WEFT_FALSE;
    vm->importable = WEFT_TRUE;
    vm->first_heat = weft_native_heat();
    vm->collections_seen = GC_get_gc_no();
    weft_value ignored;
    if (weft_vm_protect(vm, populate, NULL, &ignored) == WEFT_RETURNED)
        return vm;
    GC_free(vm);
    return NULL;
}

void weft_vm_close(weft_vm *vm)
{
    for (weft_value rest = vm->opened_modules; rest != WEFT_NIL; rest = weft_cdr(rest)) {
        const weft_module *module = (const weft_module *)weft_car(rest);
        if (module->close)
            module->close(vm, weft_module_state(vm, module));
    }
    weft_foreign_close_all(vm);
    GC_free(memset(vm, 0, sizeof *vm));
}

void *weft_module_state(weft_vm *vm, const weft_module *module)
{
    weft_value known = weft_table_get(&vm->modules, (uintptr_t)module);
    if (WEFT_LIKELY(known != WEFT_UNBOUND))
        return (void *)known;
    void *state = weft_allocate(vm, module->state_bytes);
    if (module->open)
        module->open(vm, state);
    weft_table_put(vm, &vm->modules, (uintptr_t)module, (uintptr_t)state);
    vm->opened_modules = weft_cons(vm, (uintptr_t)module, vm->opened_modules);
    return state;
}

/* Requests */

void weft_vm_request(weft_vm *vm, unsigned request)
{
    atomic_fetch_or(&vm->requests, request);
    atomic_store(&vm->stack_limit, 0);
    atomic_uint *stops = vm->stops;
    if (stops && (request & (WEFT_REQUEST_INTERRUPT | WEFT_REQUEST_DEADLINE)))
        ++*stops;
}

static bool take_request(weft_vm *vm, unsigned request)
{
    return (vm->requests & request) && (atomic_fetch_and(&vm->requests, ~request) & request);
}

/* No handler or dynamic-wind thunk runs, since it could go on for ever. */
static _Noreturn void stop(weft_vm *vm)
{
    vm->handlers = WEFT_NIL;
    vm->winds = vm->barrier->winds;
    if (vm->requests & WEFT_REQUEST_INTERRUPT)
        weft_raise_at(vm, "interrupt", WEFT_NO_POSITION, "interrupted", WEFT_NIL);
    weft_raise_at(vm, "deadline", WEFT_NO_POSITION, "the deadline has passed", WEFT_NIL);
}

void weft_vm_poll(weft_vm *vm)
{
    if (vm->requests & WEFT_REQUEST_DEADLINE)
        stop(vm);
    if (!take_request(vm, WEFT_REQUEST_INTERRUPT))
        return;
    if (take_request(vm, WEFT_REQUEST_INSIST))
        for (ptrdiff_t count = weft_list_length(vm->handlers); count > 1; count--)
            vm->handlers = weft_cdr(vm->handlers);
    weft_raise_at(vm, "interrupt", WEFT_NO_POSITION, "interrupted", WEFT_NIL);
}

static void count_sample(weft_vm *vm)
{
    const weft_code *code = weft_code_at(vm->site);
    if (!code)
        return;
    weft_value count = weft_table_get(&vm->profile, weft_object(code));
    weft_table_put(vm, &vm->profile, weft_object(code),
                   weft_fixnum(count == WEFT_UNBOUND ? 1 : weft_fixnum_value(count) + 1));
}

void weft_serve_requests(weft_vm *vm, weft_value *top)
{
    if (take_request(vm, WEFT_REQUEST_SWEEP)) {
        /* A stale register may hold the head of a stream, and so all that follows it. */
        weft_stack_wipe(vm, top);
        weft_foreign_sweep(vm);
        weft_heap_restore_reserve();
    }
    take_request(vm, WEFT_REQUEST_SCRUB);
    if (take_request(vm, WEFT_REQUEST_SAMPLE))
        count_sample(vm);
    weft_vm_poll(vm);
    weft_stack_set_limit(vm);
}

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

/* The compiler's own pair saves three words and calls nothing, but sanitizers cannot follow it. */
#if defined __x86_64__ && !defined __clang__ && !defined __SANITIZE_ADDRESS__ &&                   \
    !defined __SANITIZE_THREAD__
#define SET_JUMP(point) __builtin_setjmp((void **)(point))
#define JUMP_TO(point) __builtin_longjmp((void **)(point), 1)
#else
#define SET_JUMP(point) _setjmp(point)
#define JUMP_TO(point) _longjmp(point, 1)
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

    /* The outer frames never move: a stack that grew here is dropped, unless it is the only one. */
    if (frame) {
        vm->stack_base = base;
        if (vm->stack_end != end) {
            vm->stack_end = end;
            weft_stack_set_limit(vm);
        }
    }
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
