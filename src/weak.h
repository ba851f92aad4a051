/* weak.h: references that do not keep their object alive. */
#ifndef WEFT_WEAK_H
#define WEFT_WEAK_H

#include "src/value.h"

typedef struct weft_weak weft_weak;

/* NULL when the collector has no room to track another. */
weft_weak *weft_weak_new(weft_vm *vm, void *object);

/* The object, or NULL once it has been collected. */
void *weft_weak_get(weft_weak *reference);

/* Cheaper than weft_weak_get, but the object may go right after the answer is false. */
bool weft_weak_is_gone(const weft_weak *reference);

typedef struct weft_weak_list {
    size_t count, capacity;
    weft_weak *items[];
} weft_weak_list;

/* *LIST starts as NULL. Adding the last reference again does nothing. Those that are gone make
 * room. */
void weft_weak_list_add(weft_vm *vm, weft_weak_list **list, weft_weak *reference);

#endif
