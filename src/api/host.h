/* host.h: what the functions of weft.h share: their state, and the way in to an interpreter. */
#ifndef WEFT_API_HOST_H
#define WEFT_API_HOST_H

#include "src/code.h"
#include "src/port.h"
#include "src/primitive.h"
#include "src/weft.h"

/* NOLINTNEXTLINE(misc-redundant-expression) */
_Static_assert(WEFT_NONE == WEFT_UNBOUND, "a failed function gives what Scheme never sees");

/* How the latest failure ended, in the terms of weft_vm_resume. */
typedef struct weft_pending {
    weft_outcome outcome; /* WEFT_RETURNED when there is none */
    weft_value result;
    /* The function of weft.h that made the error, or NULL if Scheme code did. The former knows no
     * place in the script, and gets that of the callback that returns it. */
    const char *function;
} weft_pending;

struct weft_holder {
    weft_value value;
    weft_holder *next, **link;
};

/* An interpreter's entry in the watchdog's list. */
typedef struct weft_alarm {
    int64_t nanoseconds; /* that each call may take; 0 for no limit */
    int64_t due;         /* by CLOCK_MONOTONIC */
    weft_vm *vm;
    struct weft_alarm *next, **link;
} weft_alarm;

typedef struct weft_host {
    weft_pending pending;
    bool sealed;       /* a callback is running that may not use the interpreter */
    weft_value latest; /* keeps the latest result alive */
    /* Where on its stack the latest call came in, and the epoch of its thread. */
    uintptr_t doorstep;
    uint64_t thread_epoch;
    weft_holder *holders;
    weft_alarm alarm;
    weft_failure failure;
    /* Optional: called once every destructor has run. */
    void (*after_close)(void *data);
    void *after_close_data;
} weft_host;

/* Give VM its state, unless it has it. May raise. */
void weft_host_attach(weft_vm *vm);

typedef weft_value weft_host_body(weft_vm *vm, void *data);

/* Run BODY, which may raise, for the host. It gives a value or collected memory for *RESULT, which
 * may be NULL. FUNCTION is as in weft_pending. With TIMED, the time limit applies. */
weft_status weft_host_run(weft_vm *vm, const char *function, bool timed, weft_host_body *body,
                          void *data, weft_value *result);

/* What BODY gives, or WEFT_NONE. */
weft_value weft_host_make(weft_vm *vm, const char *function, weft_host_body *body, void *data);

#define WEFT_HOST_MAKE(vm, body, data) weft_host_make(vm, __func__, body, data)
#define WEFT_HOST_DO(vm, body, data) weft_host_run(vm, __func__, false, body, data, NULL)
/* For a BODY that may take long. */
#define WEFT_HOST_WAIT(vm, body, data) weft_host_run(vm, __func__, true, body, data, NULL)

/* Whether VALUE is a procedure or a handle of another interpreter, which may have freed what it
 * stands for. Other values do not say whose they are. */
static inline bool weft_host_is_stray(const weft_vm *vm, weft_value value)
{
    if (weft_is_procedure(value)) {
        uint64_t owner = weft_closure_of(value)->code->owner;
        return owner != vm->serial && owner != 0;
    }
    if (weft_has_type(value, WEFT_PORT))
        value = WEFT_AS(weft_port, value)->handle;
    return weft_has_type(value, WEFT_FOREIGN) && weft_length(value) != vm->serial;
}

static inline bool weft_host_is_unfit(const weft_vm *vm, weft_value value)
{
    return !weft_is_fixnum(value) && (value == WEFT_NONE || weft_host_is_stray(vm, value));
}

/* In a body: carry on the earlier failure if VALUE is WEFT_NONE, raise if it is stray, and
 * otherwise return it. */
weft_value weft_host_given(weft_vm *vm, weft_value value);
/* In a body: raise if the host's POINTER, called NAME, is null. */
void weft_host_need(weft_vm *vm, const void *pointer, const char *name);
/* In a body: "expected a pair: 5". */
_Noreturn void weft_host_refuse(weft_vm *vm, const char *expected, weft_value value);
/* The same as a failure of FUNCTION. */
weft_status weft_host_mismatch(weft_vm *vm, const char *function, const char *expected,
                               weft_value value);

/* Carry on the pending failure, and put OUTER in its place. */
_Noreturn void weft_host_resume(weft_vm *vm, weft_pending outer);

/* Around a call of the host's code from a primitive. The earlier failure is set aside, because an
 * outer callback may be cleaning up before it returns that one. */
static inline weft_pending weft_host_begin_callback(weft_vm *vm)
{
    weft_pending outer = vm->host->pending;
    vm->host->pending = (weft_pending){.outcome = WEFT_RETURNED};
    return outer;
}

static inline void weft_host_end_callback(weft_vm *vm, weft_pending outer, bool succeeded)
{
    if (WEFT_UNLIKELY(!succeeded))
        weft_host_resume(vm, outer);
    vm->host->pending = outer;
}

/* Around a call of the host's code at a point where the interpreter cannot be used. */
static inline bool weft_host_seal(weft_host *host)
{
    bool was_sealed = host->sealed;
    host->sealed = true;
    return was_sealed;
}

/* Keep MESSAGE, or no failure if it is NULL, for this thread's weft_last_failure(NULL). */
void weft_host_note_close(const char *message);

/* The list of library names in TEXT. May raise. */
weft_value weft_host_library_names(weft_vm *vm, const char *text);

/* Start the clock for one call. False if the watchdog's thread cannot start. */
bool weft_alarm_start(weft_vm *vm);
void weft_alarm_stop(weft_alarm *alarm);

/* Put the standard ports on stdio. May raise. */
void weft_host_open_ports(weft_vm *vm);

/* For vm->find_library: load NAME from a shared object on the library path. */
bool weft_find_extension(weft_vm *vm, weft_value name);

bool weft_is_host_object(weft_value value);

/* weft_get_kind for all but arrays, of which the evaluator knows nothing. */
weft_value_kind weft_host_kind(weft_value value);

#endif
