/* limits.c: what a script may use of the heap, the stack, time and libraries. */
#include "src/api/host.h"
#include "src/library.h"

/* A longer limit would overflow the clock, and is as good as none. */
#define LONGEST_SECONDS 1e9

static weft_value limit_heap(weft_vm *vm, void *bytes)
{
    (void)vm;
    weft_heap_set_limit(*(size_t *)bytes);
    return WEFT_VOID;
}

weft_status weft_limit_heap(weft_vm *vm, size_t bytes)
{
    return WEFT_HOST_DO(vm, limit_heap, &bytes);
}

weft_status weft_limit_stack(weft_vm *vm, size_t bytes)
{
    if (!vm)
        return WEFT_ERROR;
    vm->stack_limit_bytes = bytes ?: SIZE_MAX;
    return WEFT_OK;
}

weft_status weft_limit_time(weft_vm *vm, double seconds)
{
    if (!vm || !(seconds >= 0))
        return weft_host_mismatch(vm, __func__, "a time that is not negative",
                                  weft_new_real(vm, seconds));
    vm->host->alarm.nanoseconds =
        seconds == 0 || seconds > LONGEST_SECONDS ? 0 : (int64_t)(seconds * 1e9) + 1;
    return WEFT_OK;
}

void weft_interrupt(weft_vm *vm)
{
    /* Between calls it would stop the kernels of those that have succeeded. */
    if (vm && __atomic_load_n(&vm->barrier, __ATOMIC_RELAXED))
        weft_vm_request(vm, WEFT_REQUEST_INTERRUPT | WEFT_REQUEST_DEADLINE);
}

static weft_value limit_libraries(weft_vm *vm, void *names)
{
    weft_library_limit(vm, names ? weft_host_library_names(vm, names) : WEFT_TRUE);
    return WEFT_VOID;
}

weft_status weft_limit_libraries(weft_vm *vm, const char *names)
{
    return WEFT_HOST_DO(vm, limit_libraries, (void *)names);
}
