/* entry.c: the way in to an interpreter, and failures on their way out. */
#include "src/api/host.h"
#include "src/collector.h"
#include "src/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { STOP_REQUESTS = WEFT_REQUEST_INTERRUPT | WEFT_REQUEST_DEADLINE };

/* Failures that need no interpreter to make, in the place of a raised object. */
#define SEALED_MESSAGE "the interpreter cannot be used from a destructor, a port or a launcher"
#define NO_THREAD_MESSAGE                                                                          \
    "the collector cannot take this thread, or was started without interior pointers"
#define NO_WATCHDOG_MESSAGE "cannot start the thread that keeps the time limit"

static const weft_status statuses[] = {[WEFT_RETURNED] = WEFT_OK,
                                       [WEFT_RAISED] = WEFT_ERROR,
                                       [WEFT_ESCAPED] = WEFT_ESCAPE,
                                       [WEFT_EXITED] = WEFT_EXIT};

/* Its result is WEFT_NONE, and its function is the message. */
static weft_status fail_plainly(weft_vm *vm, const char *message, weft_value *result)
{
    if (vm)
        vm->host->pending = (weft_pending){WEFT_RAISED, WEFT_NONE, message};
    if (result)
        *result = WEFT_NONE;
    return WEFT_ERROR;
}

/* A call from within a page of the last one is on the same thread, which is quicker to see than a
 * thread-local variable of a shared library. */
static inline bool register_thread(weft_host *host)
{
    enum { REACH_BYTES = 2048 };
    uintptr_t doorstep = (uintptr_t)__builtin_frame_address(0);
    if (WEFT_LIKELY(doorstep - host->doorstep + REACH_BYTES < (uintptr_t)2 * REACH_BYTES &&
                    host->thread_epoch == weft_thread_epoch))
        return true;
    if (!weft_heap_start())
        return false;
    host->doorstep = doorstep;
    host->thread_epoch = weft_heap_thread_epoch();
    return true;
}

/* NULL, or the reason why the call cannot start. */
static inline const char *enter(weft_vm *vm, bool timed)
{
    if (WEFT_UNLIKELY(!vm || vm->host->sealed))
        return SEALED_MESSAGE;
    if (vm->barrier)
        return NULL;
    if (WEFT_UNLIKELY(!register_thread(vm->host)))
        return NO_THREAD_MESSAGE;
    /* These were meant for an earlier call. */
    if (WEFT_UNLIKELY(vm->requests & STOP_REQUESTS))
        atomic_fetch_and(&vm->requests, ~(unsigned)STOP_REQUESTS);
    if (WEFT_UNLIKELY(timed && vm->host->alarm.nanoseconds) && !weft_alarm_start(vm))
        return NO_WATCHDOG_MESSAGE;
    return NULL;
}

static weft_value raise_stop(weft_vm *vm, void *unused)
{
    (void)unused;
    weft_vm_poll(vm);
    return WEFT_VOID;
}

/* An interrupt that Scheme code ended too soon to notice may still have stopped its kernels. */
static __attribute__((cold)) weft_value late_stop(weft_vm *vm)
{
    weft_value raised;
    (void)weft_vm_protect(vm, raise_stop, NULL, &raised);
    return raised;
}

static inline weft_status leave(weft_vm *vm, const char *function, weft_outcome outcome,
                                weft_value value, weft_value *result)
{
    weft_host *host = vm->host;
    if (WEFT_UNLIKELY(host->alarm.vm) && !vm->barrier)
        weft_alarm_stop(&host->alarm);
    if (WEFT_UNLIKELY((vm->requests & STOP_REQUESTS) == STOP_REQUESTS) && vm->stops && !function &&
        outcome == WEFT_RETURNED) {
        outcome = WEFT_RAISED;
        value = late_stop(vm);
    }
    if (WEFT_LIKELY(outcome == WEFT_RETURNED)) {
        if (result)
            *result = host->latest = value;
        return WEFT_OK;
    }
    /* WEFT_NONE comes from weft_host_given, and means the failure that is recorded already. */
    if (value != WEFT_NONE)
        host->pending = (weft_pending){outcome, value, function};
    if (result)
        *result = WEFT_NONE;
    return statuses[host->pending.outcome];
}

weft_status weft_host_run(weft_vm *vm, const char *function, bool timed, weft_host_body *body,
                          void *data, weft_value *result)
{
    const char *refusal = enter(vm, timed);
    if (WEFT_UNLIKELY(refusal))
        return fail_plainly(vm, refusal, result);
    weft_value value;
    weft_outcome outcome = weft_vm_protect(vm, body, data, &value);
    return leave(vm, function, outcome, value, result);
}

weft_value weft_host_make(weft_vm *vm, const char *function, weft_host_body *body, void *data)
{
    weft_value made;
    (void)weft_host_run(vm, function, false, body, data, &made);
    return made;
}

weft_value weft_host_given(weft_vm *vm, weft_value value)
{
    if (WEFT_LIKELY(!weft_host_is_unfit(vm, value)))
        return value;
    if (value != WEFT_NONE)
        WEFT_RAISE(vm, "the value belongs to another interpreter");
    if (vm->host->pending.outcome == WEFT_RETURNED)
        WEFT_RAISE(vm, "WEFT_NONE is not a value");
    weft_vm_leave(vm, WEFT_RAISED, WEFT_NONE);
}

void weft_host_need(weft_vm *vm, const void *pointer, const char *name)
{
    if (!pointer)
        WEFT_RAISE(vm, weft_format(vm, "%s is a null pointer", name));
}

void weft_host_refuse(weft_vm *vm, const char *expected, weft_value value)
{
    weft_host_given(vm, value);
    WEFT_RAISE(vm, weft_format(vm, "expected %s", expected), value);
}

typedef struct mismatch {
    const char *expected;
    weft_value value;
} mismatch;

static weft_value raise_mismatch(weft_vm *vm, void *data)
{
    weft_host_refuse(vm, ((mismatch *)data)->expected, ((mismatch *)data)->value);
}

weft_status weft_host_mismatch(weft_vm *vm, const char *function, const char *expected,
                               weft_value value)
{
    return weft_host_run(vm, function, false, raise_mismatch, &(mismatch){expected, value}, NULL);
}

static weft_value refuse_arguments(weft_vm *vm, void *data)
{
    (void)data;
    WEFT_RAISE(vm, "the count of arguments is negative, or their array is a null pointer");
}

static __attribute__((cold)) weft_status refuse_call(weft_vm *vm, weft_host_body *refuse,
                                                     weft_value unfit, weft_value *result)
{
    return weft_host_run(vm, "weft_call", false, refuse, &(mismatch){"", unfit}, result);
}

weft_status weft_call(weft_vm *vm, weft_value procedure, int argc, const weft_value *argv,
                      weft_value *result)
{
    if (WEFT_UNLIKELY(!vm || argc < 0 || (argc > 0 && !argv)))
        return refuse_call(vm, refuse_arguments, WEFT_NONE, result);
    if (WEFT_UNLIKELY(weft_host_is_unfit(vm, procedure)))
        return refuse_call(vm, raise_mismatch, procedure, result);
    for (int i = 0; i < argc; i++)
        if (WEFT_UNLIKELY(weft_host_is_unfit(vm, argv[i])))
            return refuse_call(vm, raise_mismatch, argv[i], result);
    const char *refusal = enter(vm, true);
    if (WEFT_UNLIKELY(refusal))
        return fail_plainly(vm, refusal, result);
    weft_value value;
    weft_outcome outcome = weft_vm_call(vm, procedure, argc, argv, &value);
    return leave(vm, NULL, outcome, value, result);
}

/* ---- Making failures ---- */

static weft_value raise_text(weft_vm *vm, void *text)
{
    if (!text)
        weft_throw(vm, vm->out_of_memory);
    WEFT_RAISE(vm, text);
}

weft_status weft_fail(weft_vm *vm, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = NULL;
    if (vasprintf(&text, format ?: "the host's code failed", arguments) < 0)
        text = NULL;
    va_end(arguments);
    weft_status status = weft_host_run(vm, "", false, raise_text, text, NULL);
    free(text);
    return status;
}

static weft_value raise_object(weft_vm *vm, void *raised)
{
    weft_throw(vm, weft_host_given(vm, *(weft_value *)raised));
}

weft_status weft_fail_with(weft_vm *vm, weft_value raised)
{
    return weft_host_run(vm, NULL, false, raise_object, &raised, NULL);
}

static const weft_error *error_of(weft_value raised)
{
    return weft_has_type(raised, WEFT_ERROR_OBJECT) ? WEFT_AS(weft_error, raised) : NULL;
}

/* The error that a function of weft.h made, if it still lacks a place and a culprit. */
static const weft_error *unplaced_error(const weft_vm *vm, weft_pending failed)
{
    const weft_error *error = error_of(failed.result);
    return failed.function && error && failed.result != vm->out_of_memory &&
                   error->position == WEFT_NO_POSITION && weft_has_type(error->message, WEFT_STRING)
               ? error
               : NULL;
}

void weft_host_resume(weft_vm *vm, weft_pending outer)
{
    const weft_pending failed = vm->host->pending;
    vm->host->pending = outer;
    if (failed.outcome == WEFT_RETURNED)
        WEFT_RAISE_HINT(vm, "a callback fails by returning the status of weft_fail",
                        "the host's code failed without a reason");
    if (failed.result == WEFT_NONE)
        WEFT_RAISE(vm, failed.function);
    const weft_error *unplaced = unplaced_error(vm, failed);
    if (unplaced) {
        weft_error *error = weft_error_new(vm, weft_string_to_utf8(vm, unplaced->message, NULL),
                                           unplaced->irritants);
        error->kind = unplaced->kind;
        error->hint = unplaced->hint;
        weft_throw(vm, weft_object(error));
    }
    weft_vm_resume(vm, failed.outcome, failed.result);
    __builtin_unreachable();
}

/* ---- Describing them ---- */

#define PLAIN_FAILURE(failure_status, failure_kind, text)                                          \
    {                                                                                              \
        .status = (failure_status), .kind = (failure_kind), .message = (text), .hint = "",         \
        .file = "", .backtrace = "", .report = (text), .raised = WEFT_NONE                         \
    }

static void describe_error(weft_vm *vm, weft_pending failed, weft_failure *failure)
{
    weft_value raised = failed.result;
    const weft_error *unplaced = unplaced_error(vm, failed);
    if (unplaced && *failed.function) {
        weft_error *named = weft_allocate(vm, sizeof *named);
        *named = *unplaced;
        const char *message = weft_string_to_utf8(vm, unplaced->message, NULL);
        named->message =
            weft_string_from_c(vm, weft_format(vm, "%s: %s", failed.function, message));
        raised = weft_object(named);
    }
    const weft_error *error = error_of(raised);
    if (error)
        failure->hint = weft_error_hint(vm, error) ?: "";
    weft_position position = weft_error_position(vm, raised);
    if (weft_position_path(vm, position)) {
        failure->file = weft_position_path(vm, position);
        failure->line = (int)weft_position_line(position);
        failure->column = (int)weft_position_column(position);
    }
    failure->message = weft_error_summary(vm, raised);
    failure->backtrace = weft_error_backtrace(vm, raised);
    failure->report = weft_error_report(vm, raised);
}

static weft_value describe(weft_vm *vm, void *data)
{
    weft_failure *failure = data;
    weft_pending failed = vm->host->pending;
    if (failed.outcome == WEFT_RAISED && failed.result != WEFT_NONE) {
        describe_error(vm, failed, failure);
        return WEFT_VOID;
    }
    if (failed.outcome == WEFT_EXITED)
        failure->message =
            weft_format(vm, "the script exited with status %d", failure->exit_status);
    else if (failed.outcome == WEFT_ESCAPED)
        failure->message = "the script jumped to a continuation outside the host's call";
    failure->report = weft_format(vm, "%s\n", failure->message);
    return WEFT_VOID;
}

/* What can be said without allocating. */
static weft_failure outline(weft_pending failed)
{
    const char *message = failed.outcome == WEFT_RETURNED ? "nothing has failed"
                          : failed.result == WEFT_NONE    ? failed.function
                                                          : "an error that cannot be shown now";
    weft_failure failure = PLAIN_FAILURE(statuses[failed.outcome], "", message);
    if (failed.outcome == WEFT_EXITED)
        failure.exit_status = (int)weft_fixnum_value(failed.result);
    if (failed.outcome != WEFT_RAISED)
        return failure;
    failure.raised = failed.result;
    const weft_error *error = error_of(failed.result);
    if (error && weft_has_type(error->kind, WEFT_SYMBOL))
        failure.kind = weft_symbol_name(error->kind);
    return failure;
}

static _Thread_local char close_message[512];
static _Thread_local weft_failure close_failure;

void weft_host_note_close(const char *message)
{
    close_failure.status = WEFT_OK;
    if (!message)
        return;
    (void)snprintf(close_message, sizeof close_message, "%s", message);
    close_failure = (weft_failure)PLAIN_FAILURE(WEFT_ERROR, "file", close_message);
}

const weft_failure *weft_last_failure(weft_vm *vm)
{
    static const weft_failure no_thread = PLAIN_FAILURE(WEFT_ERROR, "", NO_THREAD_MESSAGE);
    static const weft_failure no_memory =
        PLAIN_FAILURE(WEFT_ERROR, "memory", "not enough memory for an interpreter");
    if (!vm && close_failure.status != WEFT_OK)
        return &close_failure;
    if (!vm)
        return weft_heap_start() ? &no_memory : &no_thread;
    weft_host *host = vm->host;
    host->failure = outline(host->pending);
    if (!enter(vm, false))
        (void)weft_vm_protect(vm, describe, &host->failure, &(weft_value){0});
    return &host->failure;
}
