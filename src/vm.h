/* vm.h: the state of one interpreter, and calls into it from C. */
#ifndef WEFT_VM_H
#define WEFT_VM_H

#include "src/table.h"
#include "src/value.h"

#include <setjmp.h>
#include <stdatomic.h>

/* Objects of up to this many 16-byte granules come from the interpreter's own free lists. */
#define WEFT_SMALL_GRANULES 16

typedef struct weft_instruction weft_instruction;
typedef struct weft_segment weft_segment;

/* Reasons to stop at the next procedure entry or loop head. */
enum {
    WEFT_REQUEST_INTERRUPT = 1, /* raise an error of kind `interrupt' */
    WEFT_REQUEST_DEADLINE = 2,  /* leave every barrier, past handlers; only the host clears it */
    WEFT_REQUEST_SAMPLE = 4,    /* count the running procedure in vm->profile */
    WEFT_REQUEST_SWEEP = 8,     /* a collection has happened: run destructors */
    WEFT_REQUEST_INSIST = 16,   /* with an interrupt: only the outermost handler sees it */
    WEFT_REQUEST_SCRUB = 32,    /* only stop at a safe point, where vm->scrubs takes effect */
};

/* One call from C into Scheme. Continuations do not reach past it. */
typedef struct weft_barrier {
    struct weft_barrier *outer;
    uint64_t id;
    weft_value winds; /* vm->winds on entry */
    jmp_buf raise_point;
} weft_barrier;

/* Procedures of (weft core) that the VM itself calls. */
typedef enum weft_hook {
    WEFT_HOOK_RAISE,
    WEFT_HOOK_REWIND,
    WEFT_HOOK_EXIT,
    WEFT_HOOK_COUNT
} weft_hook;

/* Arrays that only live registers and a few variables hold; see builtins/array/temporary.c. */
enum { WEFT_MOST_TEMPORARIES = 16, WEFT_MOST_VARIABLES = 3 };

typedef struct weft_temporary {
    weft_value handle;
    ptrdiff_t home; /* the oldest frame that may hold it, from vm->stack_base */
    const weft_value *variables[WEFT_MOST_VARIABLES]; /* in cells and boxes, and then NULL */
} weft_temporary;

typedef struct weft_temporaries {
    int count;
    uint64_t barrier; /* the id of the one that they were made behind */
    struct known_sites *known_sites;
    weft_temporary items[WEFT_MOST_TEMPORARIES];
} weft_temporaries;

struct weft_vm {
    weft_value *frame;              /* of the running procedure; valid inside primitives */
    const weft_instruction *site;   /* the instruction that called the running primitive */
    _Atomic(uintptr_t) stack_limit; /* 0 while a request is waiting */
    int argument_count;             /* of a call that a control primitive has set up */
    atomic_uint requests;           /* WEFT_REQUEST_ bits */
    weft_value *free_lists[WEFT_SMALL_GRANULES + 1];

    /* The newest frames are on the stack; older ones are in immutable segments. */
    weft_value *stack_base;
    weft_value *stack_end;
    weft_value *spare_base, *spare_end; /* an array that a nested call needed, or NULL */
    weft_segment *segments;
    size_t stack_limit_bytes;
    weft_barrier *barrier;
    uint64_t barrier_count;
    const weft_instruction *tail_site;   /* the last tail call from user code into a library */
    const weft_instruction *tail_return; /* where that call's frame returns to */

    /* The dynamic environment, which continuations restore. */
    weft_value winds;
    weft_value handlers;
    weft_value parameters; /* an association list keyed by parameter objects */

    /* On their way to raise_point: call THROWN_TO on THROWN or, when it is #f, leave the barrier.
     */
    weft_value thrown;
    weft_value thrown_to;
    int outcome;              /* a weft_outcome */
    bool emergency;           /* the exit under way runs no dynamic-wind thunks */
    weft_value uncaught;      /* an error object that says where some other object was raised */
    weft_value out_of_memory; /* made in advance */
    /* How many more safe points and primitive calls clear the C stack. Otherwise the unset
     * locals of a primitive keep alive what the last one worked on. */
    unsigned scrubs;
    weft_value hooks[WEFT_HOOK_COUNT];

    struct weft_symbol_table *symbols;
    struct weft_registry *registry; /* of foreign objects */
    struct weft_native *native;     /* machine code */
    struct weft_code *gave_up;      /* whose machine code last handed over to the interpreter */
    int32_t first_heat;
    size_t collections_seen;
    weft_table modules;
    weft_value opened_modules;           /* their keys, newest first */
    weft_table profile;                  /* code -> samples, a fixnum */
    struct weft_environment *primitives; /* the library (weft primitives) */
    struct weft_image *image;            /* what has been decoded of the built-in libraries */
    weft_table file_numbers, file_names; /* of source files: symbol to fixnum, and back */
    weft_table libraries;                /* a name's hash -> a list of environments */
    weft_table autoloaded;         /* symbol -> what it has been found to mean without an import */
    struct weft_environment *core; /* see weft_core_library */
    bool building;                 /* libraries that are read from files are weft's own */
    weft_value loading;            /* the names of the libraries being defined, innermost first */
    weft_value library_path;       /* a list of directories, as strings */
    weft_value importable;         /* #t, or the list of library names that user code may import */
    weft_value interaction;        /* the environment of the REPL and of scripts */
    uintptr_t c_stack_limit;
    uint64_t serial;            /* from 1; no other interpreter of the process has had it */
    weft_value compiling;       /* the position of the top-level form that is being compiled */
    atomic_uint *_Atomic stops; /* NULL, or a count of the interrupts and deadlines, for kernels */
    bool has_deadline;          /* the running call does */

    /* Optional: define the library NAME, found in no file, and say whether that was done. */
    bool (*find_library)(weft_vm *vm, weft_value name);
    struct weft_host *host; /* what the functions of weft.h keep; NULL until one is needed */

    uint64_t redefinitions; /* of globals taken for constants, and new readers of globals */
    weft_temporaries temporaries;
};

/* Leave them to the collector. Whatever may take a value from a register or a variable, other than
 * the instructions that come next, calls this first. */
static inline void weft_keep_temporaries(weft_vm *vm)
{
    while (WEFT_UNLIKELY(vm->temporaries.count > 0))
        vm->temporaries.items[--vm->temporaries.count] = (weft_temporary){0};
}

/* Start the collector unless the host has, and register this thread. weft_vm_open calls it. */
bool weft_heap_start(void);
/* Cap the collected heap, for the whole process. */
void weft_heap_set_limit(size_t bytes);

/* NULL when memory is short. */
weft_vm *weft_vm_open(void);
/* Close every module, newest first, and run every outstanding destructor. */
void weft_vm_close(weft_vm *vm);

/* Safe in a signal handler and from any thread. */
void weft_vm_request(weft_vm *vm, unsigned request);

/* Raise the error for a waiting interrupt or deadline. A long loop in C calls this. */
void weft_vm_poll(weft_vm *vm);

void weft_c_stack_check_slowly(weft_vm *vm);

/* Raises when the thread's stack is nearly full. */
static inline void weft_c_stack_check_depth(weft_vm *vm)
{
    if (WEFT_UNLIKELY((uintptr_t)__builtin_frame_address(0) < vm->c_stack_limit))
        weft_c_stack_check_slowly(vm);
}

/* Recursive C code calls this at each level. It polls too, since a walk over shared structure can
 * take exponential time. */
static inline void weft_c_stack_check(weft_vm *vm)
{
    weft_c_stack_check_depth(vm);
    if (WEFT_UNLIKELY(vm->requests))
        weft_vm_poll(vm);
}

/* State that one part of weft keeps for each interpreter. It is zeroed, scanned by the collector,
 * and opened on first use. Both functions are optional; CLOSE must not raise. */
typedef struct weft_module {
    size_t state_bytes;
    void (*open)(weft_vm *vm, void *state);
    void (*close)(weft_vm *vm, void *state);
} weft_module;

void *weft_module_state(weft_vm *vm, const weft_module *module);

typedef enum weft_outcome {
    WEFT_RETURNED,
    WEFT_RAISED,  /* the result is the object that nothing caught */
    WEFT_ESCAPED, /* the result is a jump to a continuation outside: give it to weft_vm_resume */
    WEFT_EXITED,  /* the result is the exit status, a fixnum */
} weft_outcome;

/* Call PROCEDURE behind a barrier. Never raises. Whatever the outcome, the dynamic-wind thunks
 * inside have run. */
weft_outcome weft_vm_call(weft_vm *vm, weft_value procedure, int argc, const weft_value *argv,
                          weft_value *result);

/* Run C code that may raise behind a barrier. Never raises. */
weft_outcome weft_vm_protect(weft_vm *vm, weft_value (*body)(weft_vm *vm, void *data), void *data,
                             weft_value *result);

/* Inside a primitive: return RESULT, or carry on the raise, escape or exit that a barrier stopped.
 */
weft_value weft_vm_resume(weft_vm *vm, weft_outcome outcome, weft_value result);

/* End the innermost barrier's call at once. */
_Noreturn void weft_vm_leave(weft_vm *vm, weft_outcome outcome, weft_value result);

/* weft_vm_call, then weft_vm_resume. For macro transformers and library bodies. */
weft_value weft_vm_apply(weft_vm *vm, weft_value procedure, int argc, const weft_value *argv);

#endif
