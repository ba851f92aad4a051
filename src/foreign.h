/* foreign.h: collected handles on memory and resources that the collector does not manage. */
#ifndef WEFT_FOREIGN_H
#define WEFT_FOREIGN_H

#include "src/vm.h"

typedef struct weft_foreign_class {
    const char *name;
    /* Optional. Runs once, on the interpreter's thread: after the handle has become unreachable,
     * at weft_foreign_release or at close, in no particular order. Must not raise or allocate. */
    void (*destroy)(void *data);
    /* Optional: the handle's printed form, which is otherwise #<NAME>. May raise. BRIEF asks for
     * one short line that waits for nothing, as in error messages. */
    const char *(*describe)(weft_vm *vm, weft_value handle, bool brief);
    /* Optional: for equal?, which otherwise compares handles by identity. May raise. */
    bool (*equal)(weft_vm *vm, weft_value left, weft_value right);
} weft_foreign_class;

typedef struct weft_foreign {
    uint64_t header; /* the length is the serial of its interpreter */
    const weft_foreign_class *class;
    void *data; /* NULL once released */
    struct weft_registration *registration;
    uint64_t extra[]; /* the class's own, zeroed and scanned; gone before `destroy' runs */
} weft_foreign;

/* A handle without data yet, so that nothing leaks if making it raises. It may run destructors. */
weft_value weft_foreign_new(weft_vm *vm, const weft_foreign_class *class, size_t extra_bytes);

/* Give DATA to a new handle. EXTERNAL_BYTES count toward the next collection. Never raises. */
void weft_foreign_attach(weft_vm *vm, weft_value handle, void *data, size_t external_bytes);

/* Destroy the data now. Doing it again does nothing. */
void weft_foreign_release(weft_vm *vm, weft_value handle);

/* The same for a handle that will get no other data. A recent one then brings no collection nearer.
 */
void weft_foreign_retire(weft_vm *vm, weft_value handle);

static inline bool weft_is_foreign(weft_value value, const weft_foreign_class *class)
{
    return weft_has_type(value, WEFT_FOREIGN) && WEFT_AS(weft_foreign, value)->class == class;
}

/* Wipe the dead parts of the stacks, collect, and run this interpreter's due destructors. */
void weft_collect(weft_vm *vm);

/* Run the destructors that collections since the last call have made due. */
void weft_foreign_sweep(weft_vm *vm);
void weft_foreign_close_all(weft_vm *vm);

#endif
