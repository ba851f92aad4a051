/* vm.c: an interpreter's life, with its modules and the requests that are made of it. */
#include "src/vm.h"

#include "src/collector.h"
#include "src/interpreter.h"
#include "src/library.h"
#include "src/native/native.h"
#include "src/stack.h"
#include "src/text.h"

#define DEFAULT_STACK_LIMIT_BYTES ((size_t)512 << 20)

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
    if (!weft_heap_start())
        return NULL;
    weft_vm *vm = GC_malloc_uncollectable(sizeof *vm);
    if (!vm) {
        /* At its limit Boehm gives up without collecting. */
        GC_gcollect();
        if (!(vm = GC_malloc_uncollectable(sizeof *vm)))
            return NULL;
    }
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
