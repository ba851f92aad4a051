/* heap.c: allocation, and what happens when it fails. */
#include "src/heap.h"

#include "src/collector.h"
#include "src/error.h"

#include <sys/mman.h>

#define RESERVE_BYTES ((size_t)2 << 20)
#define LARGEST_OBJECT_BYTES ((size_t)1 << 46)

/* Given up when the heap is full, so that the handler has room to run. */
static _Atomic(void *) reserve;
static atomic_bool reserve_spent;

static size_t free_bytes(void)
{
    GC_word heap = 0, unused = 0, unmapped = 0;
    GC_get_heap_usage_safe(&heap, &unused, &unmapped, NULL, NULL);
    size_t limit = weft_outgrown_limit_bytes, used = heap - unused;
    return !limit ? unused + unmapped : limit > used ? limit - used : 0;
}

void weft_heap_restore_reserve(void)
{
    if (reserve || (reserve_spent && free_bytes() < 2 * RESERVE_BYTES))
        return;
    GC_free(atomic_exchange(&reserve, GC_malloc_atomic_uncollectable(RESERVE_BYTES)));
}

static _Noreturn void raise_exhausted(weft_vm *vm)
{
    reserve_spent = true;
    GC_free(atomic_exchange(&reserve, NULL));
    if (vm->out_of_memory != WEFT_FALSE)
        WEFT_AS(weft_error, vm->out_of_memory)->position = weft_current_position(vm);
    weft_throw(vm, vm->out_of_memory);
}

static void *allocate_list(size_t bytes, int kind)
{
    void *list = NULL;
    GC_generic_malloc_many(bytes, kind, &list);
    return list;
}

/* Faults on small pages are a quarter of the time of a program whose heap grows. The collector does
 * not say where it has grown, but takes the object that made it grow from the start of the new
 * part. A wrong guess, as when another thread was the cause, only misplaces a hint. */
static void advise_huge_pages(const void *object, size_t heap_bytes_before)
{
    enum { PAGE_BYTES = 4096, LEAST_GROWTH_BYTES = 4 << 20 };
    size_t heap_bytes = GC_get_heap_size();
    if (heap_bytes >= heap_bytes_before + LEAST_GROWTH_BYTES && weft_owns_collector)
        (void)madvise((void *)((uintptr_t)object & -(uintptr_t)PAGE_BYTES),
                      heap_bytes - heap_bytes_before, MADV_HUGEPAGE);
}

static void *allocate_with(weft_vm *vm, void *(*allocate)(size_t, int), size_t bytes, int kind)
{
    if (bytes > LARGEST_OBJECT_BYTES)
        raise_exhausted(vm);
    size_t limit = weft_outgrown_limit_bytes, heap_bytes = GC_get_heap_size();
    void *memory = limit && bytes > free_bytes() ? NULL : allocate(bytes, kind);
    if (!memory) {
        /* At its limit Boehm gives up without collecting. A collection that frees little would
         * only be followed by another, so that counts as exhaustion. */
        GC_gcollect();
        if (free_bytes() < (limit ? limit / 16 + bytes : GC_get_heap_size() / 16) ||
            !(memory = allocate(bytes, kind)))
            raise_exhausted(vm);
    }
    advise_huge_pages(memory, heap_bytes);
    if (GC_get_gc_no() != vm->collections_seen)
        weft_vm_request(vm, WEFT_REQUEST_SWEEP);
    return memory;
}

void *weft_allocate_kind(weft_vm *vm, size_t bytes, int kind)
{
    return allocate_with(vm, GC_malloc_kind, bytes, kind);
}

weft_value *weft_allocate_slowly(weft_vm *vm, size_t bytes)
{
    if (bytes > (size_t)WEFT_SMALL_GRANULES * 16)
        return weft_allocate_kind(vm, bytes, GC_I_NORMAL);
    size_t granules = bytes ? (bytes + 15) / 16 : 1;
    weft_value *object = vm->free_lists[granules];
    if (!object)
        object = allocate_with(vm, allocate_list, granules * 16, weft_exact_kind);
    vm->free_lists[granules] = (weft_value *)object[0];
    object[0] = 0;
    return object;
}

void *weft_allocate_bytes(weft_vm *vm, size_t bytes)
{
    /* For so few bytes the interpreter's free lists save more than scanning costs. The extra byte
     * lets a pointer to the end count, as it does in the other kind. */
    enum { FEW_BYTES = 64 };
    return bytes < FEW_BYTES ? weft_allocate(vm, bytes + 1)
                             : weft_allocate_kind(vm, bytes, GC_I_PTRFREE);
}

void *weft_grow(weft_vm *vm, void *items, size_t count, size_t item_bytes)
{
    /* The capacity is the count rounded up to a power of two, so a full array shows in COUNT. */
    enum { SMALLEST = 4 };
    if (items && (count < SMALLEST || (count & (count - 1))))
        return items;
    void *larger = weft_allocate(vm, (count < SMALLEST ? SMALLEST : count * 2) * item_bytes);
    if (items)
        memcpy(larger, items, count * item_bytes);
    return larger;
}
