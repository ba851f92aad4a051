/* foreign.c: the registry that runs destructors.
 *
 * The owning interpreter looks for dead handles at its first safe point after a collection, so no
 * destructor runs on another thread or inside an allocation, and the order in which handles die
 * does not matter. It reads the collector's mark bits. A host's collector may stop half-way through
 * marking, so there each handle has a weak link instead, which costs more than the handle does. */
#include "src/foreign.h"

#include "src/collector.h"
#include "src/error.h"
#include "src/stack.h"

#include <stdlib.h>

#define SMALLEST_BUDGET_BYTES ((size_t)32 << 20)
/* Handles and what they stand for are quick to reuse only while they are in the cache, so their
 * number also brings a collection, later when the heap is large. */
#define SMALLEST_BUDGET_HANDLES 8192
#define HEAP_BYTES_PER_HANDLE 512

/* In malloc memory, where the collector does not look. */
typedef struct weft_registration {
    void *handle;  /* NULL once it is known to be dead */
    GC_word birth; /* the number of collections before it was made */
    const weft_foreign_class *class;
    void *data;
    size_t external_bytes;
} registration;

typedef struct weft_registry {
    /* The first COUNT are in use, and those up to MADE are spare. A sweep walks an array several
     * times as fast as a list. */
    registration **entries;
    size_t count, made, capacity;
    size_t external_bytes;
    size_t new_external_bytes; /* since the last collection */
    size_t budget_bytes;
    size_t most_handles; /* the count that brings a collection */
} registry;

static void destroy(weft_vm *vm, registration *entry)
{
    void *data = entry->data;
    entry->data = NULL;
    if (data && entry->class->destroy)
        entry->class->destroy(data);
    vm->registry->external_bytes -= entry->external_bytes;
    entry->external_bytes = 0;
}

/* The entry after those in use, or NULL without memory. */
static registration *spare_entry(registry *all)
{
    if (all->entries && all->count < all->made)
        return all->entries[all->count];
    if (!all->entries || all->made == all->capacity) {
        size_t capacity = 2 * all->capacity + 16;
        registration **entries = realloc(all->entries, capacity * sizeof(registration *));
        if (!entries)
            return NULL;
        all->entries = entries;
        all->capacity = capacity;
    }
    registration *entry = malloc(sizeof *entry);
    if (entry)
        all->entries[all->made++] = entry;
    return entry;
}

static void free_spare_entries(registry *all, size_t kept)
{
    while (all->made > all->count + kept)
        free(all->entries[--all->made]);
}

weft_value weft_foreign_new(weft_vm *vm, const weft_foreign_class *class, size_t extra_bytes)
{
    if (!vm->registry) {
        vm->registry = weft_allocate(vm, sizeof(registry));
        vm->registry->budget_bytes = SMALLEST_BUDGET_BYTES;
        vm->registry->most_handles = SMALLEST_BUDGET_HANDLES;
    }
    if (vm->registry->new_external_bytes > vm->registry->budget_bytes ||
        vm->registry->count > vm->registry->most_handles)
        weft_collect(vm);

    weft_foreign *handle = weft_allocate(vm, sizeof *handle + extra_bytes);
    handle->header = weft_header(WEFT_FOREIGN, vm->serial);
    handle->class = class;
    if (!class->destroy)
        return weft_object(handle);
    registration *entry = spare_entry(vm->registry);
    if (!entry)
        weft_throw(vm, vm->out_of_memory);
    *entry = (registration){.handle = handle, .birth = GC_get_gc_no(), .class = class};
    if (!weft_owns_collector &&
        GC_general_register_disappearing_link(&entry->handle, handle) != GC_SUCCESS)
        weft_throw(vm, vm->out_of_memory);
    vm->registry->count++;
    handle->registration = entry;
    return weft_object(handle);
}

void weft_foreign_attach(weft_vm *vm, weft_value handle, void *data, size_t external_bytes)
{
    weft_foreign *foreign = WEFT_AS(weft_foreign, handle);
    foreign->data = data;
    if (!foreign->registration)
        return;
    foreign->registration->data = data;
    foreign->registration->external_bytes = external_bytes;
    vm->registry->external_bytes += external_bytes;
    vm->registry->new_external_bytes += external_bytes;
}

void weft_foreign_release(weft_vm *vm, weft_value handle)
{
    weft_foreign *foreign = WEFT_AS(weft_foreign, handle);
    foreign->data = NULL;
    if (!foreign->registration)
        return;
    size_t bytes = foreign->registration->external_bytes;
    size_t *recent = &vm->registry->new_external_bytes;
    *recent -= bytes < *recent ? bytes : *recent;
    destroy(vm, foreign->registration);
}

void weft_foreign_retire(weft_vm *vm, weft_value handle)
{
    enum { RECENT_ENTRIES = 16 };
    weft_foreign_release(vm, handle);
    registry *all = vm->registry;
    registration **entry = &WEFT_AS(weft_foreign, handle)->registration;
    for (size_t i = all->count; *entry && i-- > 0 && all->count - i <= RECENT_ENTRIES;) {
        if (all->entries[i] != *entry)
            continue;
        if (!weft_owns_collector)
            GC_unregister_disappearing_link(&(*entry)->handle);
        all->entries[i] = all->entries[--all->count];
        all->entries[all->count] = *entry;
        *entry = NULL;
    }
}

static size_t larger(size_t left, size_t right)
{
    return left > right ? left : right;
}

/* Other threads may have collected more than once since the last look, and reused the memory. */
static bool has_survived(const registration *entry, bool marks_are_whole)
{
    const weft_foreign *handle = entry->handle;
    return GC_base(entry->handle) == handle && (!marks_are_whole || GC_is_marked(handle)) &&
           GC_size(handle) >= sizeof *handle && handle->registration == entry;
}

/* Runs with the collector's lock held. */
static void *GC_CALLBACK forget_dead_handles(void *data)
{
    const registry *all = data;
    GC_word collections = GC_get_gc_no();
    bool marks_are_whole = !GC_is_incremental_mode();
    for (size_t i = 0; i < all->count; i++) {
        registration *entry = all->entries[i];
        if (entry->handle && entry->birth != collections && !has_survived(entry, marks_are_whole))
            entry->handle = NULL;
    }
    return NULL;
}

static void destroy_dead_entries(weft_vm *vm, registry *all)
{
    size_t live = 0;
    for (size_t i = 0; i < all->count; i++) {
        registration *entry = all->entries[i];
        if (entry->handle) {
            all->entries[i] = all->entries[live];
            all->entries[live++] = entry;
        } else {
            destroy(vm, entry);
        }
    }
    all->count = live;
}

void weft_foreign_sweep(weft_vm *vm)
{
    vm->collections_seen = GC_get_gc_no();
    if (!vm->registry)
        return;
    if (weft_owns_collector)
        GC_call_with_alloc_lock(forget_dead_handles, vm->registry);
    destroy_dead_entries(vm, vm->registry);
    /* A collection costs in proportion to the live heap, so a larger heap waits for more bytes. */
    GC_word heap_bytes = 0, unused_bytes = 0;
    GC_get_heap_usage_safe(&heap_bytes, &unused_bytes, NULL, NULL, NULL);
    vm->registry->new_external_bytes = 0;
    vm->registry->budget_bytes =
        larger(larger(SMALLEST_BUDGET_BYTES, 4 * (heap_bytes - unused_bytes)),
               vm->registry->external_bytes / 2);
    size_t handles =
        larger(SMALLEST_BUDGET_HANDLES, (heap_bytes - unused_bytes) / HEAP_BYTES_PER_HANDLE);
    vm->registry->most_handles = 2 * vm->registry->count + handles;
    free_spare_entries(vm->registry, 2 * handles);
}

void weft_foreign_close_all(weft_vm *vm)
{
    registry *all = vm->registry;
    if (!all)
        return;
    while (all->count > 0) {
        registration *entry = all->entries[--all->count];
        GC_unregister_disappearing_link(&entry->handle);
        destroy(vm, entry);
    }
    free_spare_entries(all, 0);
    free(all->entries);
    *all = (registry){0};
}

void weft_collect(weft_vm *vm)
{
    weft_keep_temporaries(vm);
    weft_stack_wipe(vm, weft_stack_top(vm));
    GC_gcollect();
    weft_foreign_sweep(vm);
}
