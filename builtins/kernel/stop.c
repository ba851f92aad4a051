/* stop.c: ending an interpreter's long kernels at an interrupt or a deadline.
 *
 * Each such request advances a counter, and a kernel gives up when that differs from what it was at
 * the launch. Kernels may outlive their interpreter, so counters are reused and never freed. */
#include "builtins/kernel/kernel.h"

#include <stdlib.h>
#include <unistd.h>

typedef struct counter {
    atomic_uint stops;
    atomic_bool taken;
    bool shared; /* with GPUs; for that it has a page to itself */
    struct counter *next;
} counter;

static counter *_Atomic counters;

static counter *take_counter(weft_vm *vm)
{
    for (counter *known = counters; known; known = known->next)
        if (!atomic_exchange(&known->taken, true))
            return known;
    size_t page_bytes = (size_t)getpagesize();
    counter *made = aligned_alloc(page_bytes, page_bytes);
    if (!made)
        weft_throw(vm, vm->out_of_memory);
    *made = (counter){.taken = true, .next = counters};
    while (!atomic_compare_exchange_weak(&counters, &made->next, made))
        continue;
    return made;
}

static void give_counter_back(weft_vm *vm, void *state)
{
    counter *own = *(counter **)state;
    vm->stops = NULL;
    if (own)
        own->taken = false;
}

weft_stop weft_stop_watch(weft_vm *vm)
{
    static const weft_module module = {.state_bytes = sizeof(counter *),
                                       .close = give_counter_back};
    if (!vm->stops) {
        counter **own = weft_module_state(vm, &module);
        *own = take_counter(vm);
        vm->stops = &(*own)->stops;
    }
    weft_stop watch = {vm->stops, *vm->stops};
    /* A request from before this reading would go unnoticed by the kernel. */
    weft_vm_poll(vm);
    return watch;
}

void weft_stop_share(weft_vm *vm, weft_device *gpu)
{
    counter *own = (counter *)vm->stops;
    if (!own->shared)
        WEFT_RUN(vm, weft_device_reach(gpu, own, (size_t)getpagesize()));
    own->shared = true;
}

static weft_rt_status wait_for_stream(weft_stream *stream)
{
    weft_event *end = NULL;
    WEFT_RT_TRY(weft_event_new(&end));
    weft_rt_status status = weft_event_record(end, stream);
    if (status == WEFT_RT_OK)
        status = weft_event_synchronize(end);
    weft_event_release(end);
    return status;
}

void weft_stop_settle(weft_vm *vm, weft_stream *stream)
{
    if (vm->has_deadline)
        WEFT_RUN(vm, wait_for_stream(stream));
    weft_vm_poll(vm);
}
