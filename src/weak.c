/* weak.c: references that do not keep their object alive. */
#include "src/weak.h"

#include "src/collector.h"
#include "src/heap.h"

struct weft_weak {
    GC_hidden_pointer object; /* the collector clears it */
};

weft_weak *weft_weak_new(weft_vm *vm, void *object)
{
    weft_weak *reference = weft_allocate_bytes(vm, sizeof *reference);
    reference->object = GC_HIDE_POINTER(object);
    int status = GC_general_register_disappearing_link((void **)&reference->object, object);
    return status == GC_SUCCESS ? reference : NULL;
}

static void *GC_CALLBACK reveal(void *reference)
{
    GC_hidden_pointer hidden = ((weft_weak *)reference)->object;
    return hidden ? GC_REVEAL_POINTER(hidden) : NULL;
}

void *weft_weak_get(weft_weak *reference)
{
    return GC_call_with_alloc_lock(reveal, reference);
}

bool weft_weak_is_gone(const weft_weak *reference)
{
    return !reference->object;
}

void weft_weak_list_add(weft_vm *vm, weft_weak_list **list, weft_weak *reference)
{
    weft_weak_list *all = *list;
    if (all && all->items[all->count - 1] == reference)
        return;
    if (!all || all->count == all->capacity) {
        size_t alive = 0;
        for (size_t i = 0; all && i < all->count; i++)
            alive += !weft_weak_is_gone(all->items[i]);
        size_t capacity = 2 * alive + 2;
        weft_weak_list *larger = weft_allocate(vm, sizeof *larger + capacity * sizeof(weft_weak *));
        larger->capacity = capacity;
        for (size_t i = 0; all && i < all->count; i++)
            if (!weft_weak_is_gone(all->items[i]))
                larger->items[larger->count++] = all->items[i];
        all = *list = larger;
    }
    all->items[all->count++] = reference;
}
