/* heap.h: making objects. Every function here raises when memory runs out. */
#ifndef WEFT_HEAP_H
#define WEFT_HEAP_H

#include "src/vm.h"

weft_value *weft_allocate_slowly(weft_vm *vm, size_t bytes);

/* Zeroed, and scanned for pointers. */
static inline void *weft_allocate(weft_vm *vm, size_t bytes)
{
    size_t granules = (bytes + 15) / 16;
    if (WEFT_UNLIKELY(bytes > (size_t)WEFT_SMALL_GRANULES * 16 || !vm->free_lists[granules]))
        return weft_allocate_slowly(vm, bytes);
    weft_value *object = vm->free_lists[granules];
    vm->free_lists[granules] = (weft_value *)object[0];
    object[0] = 0;
    return object;
}

/* Zeroed, and scanned as the collector's KIND says. */
void *weft_allocate_kind(weft_vm *vm, size_t bytes, int kind);

/* Not zeroed, and not for pointers. Also the right scratch memory in code that may raise. */
void *weft_allocate_bytes(weft_vm *vm, size_t bytes);

/* Called after each collection: set room aside again for the handler of an exhausted heap. */
void weft_heap_restore_reserve(void);

/* Make room for element COUNT of a scanned array that only this function has grown. */
void *weft_grow(weft_vm *vm, void *items, size_t count, size_t item_bytes);
#define WEFT_PUSH(vm, items, count, item)                                                          \
    do {                                                                                           \
        __typeof__(*(items)) pushed_item = (item);                                                 \
        (items) = weft_grow(vm, items, count, sizeof(__typeof__(pushed_item)));                    \
        (items)[(count)++] = pushed_item;                                                          \
    } while (0)

static inline weft_value weft_cons(weft_vm *vm, weft_value car, weft_value cdr)
{
    weft_value *pair = weft_allocate(vm, 2 * sizeof(weft_value));
    pair[0] = car;
    pair[1] = cdr;
    return (uintptr_t)pair + WEFT_TAG_PAIR;
}

/* Expands to a count and an array, for functions that take both. */
#define WEFT_VALUES_OF(...)                                                                        \
    sizeof((weft_value[]){0, ##__VA_ARGS__}) / sizeof(weft_value) - 1,                             \
        (weft_value[]){0, ##__VA_ARGS__} + 1

weft_value weft_list_of(weft_vm *vm, size_t count, const weft_value *items);
#define WEFT_LIST(vm, ...) weft_list_of(vm, WEFT_VALUES_OF(__VA_ARGS__))

/* Brent's cycle detection, for a walk along cdrs. Start with all zeros. */
typedef struct weft_walk {
    weft_value mark;
    size_t steps;
} weft_walk;

static inline bool weft_walk_repeats(weft_walk *walk, weft_value pair)
{
    if (WEFT_UNLIKELY(pair == walk->mark))
        return true;
    if ((walk->steps & (walk->steps + 1)) == 0)
        walk->mark = pair;
    walk->steps++;
    return false;
}

/* -1 for an improper or circular list. */
ptrdiff_t weft_list_length(weft_value list);
/* LIST must be proper; its pairs are reused. */
weft_value weft_reverse_in_place(weft_value list);

/* Builds a list from the front. Start with {WEFT_NIL, WEFT_NIL}; the list is HEAD. */
typedef struct weft_list_builder {
    weft_value head;
    weft_value last;
} weft_list_builder;

/* Go on with REST: a last pair, or whatever ends the list. */
static inline void weft_list_link(weft_list_builder *list, weft_value rest)
{
    *(list->head == WEFT_NIL ? &list->head : &weft_cdr(list->last)) = rest;
    list->last = rest;
}

static inline void weft_list_append(weft_vm *vm, weft_list_builder *list, weft_value item)
{
    weft_list_link(list, weft_cons(vm, item, WEFT_NIL));
}

weft_value weft_vector_new(weft_vm *vm, size_t length, weft_value fill);
/* LIST must be proper. */
weft_value weft_list_to_vector(weft_vm *vm, weft_value list);
/* A vector, or an object of another TYPE that is laid out as one. */
weft_value weft_sequence_of(weft_vm *vm, weft_type type, size_t count, const weft_value *items);
/* What `values' returns. */
weft_value weft_values(weft_vm *vm, size_t count, const weft_value *items);

/* TYPE is WEFT_BYTEVECTOR or another SRFI 4 type. The elements are zero. */
weft_value weft_numeric_vector_new(weft_vm *vm, weft_type type, size_t length);
/* The same, for a caller that fills in every element. */
weft_value weft_numeric_vector_unfilled(weft_vm *vm, weft_type type, size_t length);
/* Bytes per element; 0 when TYPE is no SRFI 4 type. */
size_t weft_numeric_element_bytes(unsigned type);

uint32_t weft_hash_bytes(const char *text, size_t bytes);

weft_value weft_intern(weft_vm *vm, const char *name);
/* With TRANSIENT, a new symbol is collected once nothing refers to it. */
weft_value weft_intern_bytes(weft_vm *vm, const char *name, size_t bytes, bool transient);

/* Like sprintf, into collected memory. Not for doubles, whose text depends on the locale. */
char *weft_format(weft_vm *vm, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
