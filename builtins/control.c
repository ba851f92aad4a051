/* control.c: calls, continuations and the dynamic environment. (weft core) builds on these. */
#include "src/stack.h"

#define CONTROL_PRIMITIVE(id, name, parameters, minimum, maximum, documentation)                   \
    WEFT_DEFINE_PRIMITIVE(id, name, parameters, minimum, maximum, documentation, true)

WEFT_PRIMITIVE(is_procedure, "procedure?", "object", 1, 1, "Return #t if OBJECT is a procedure.")
{
    return weft_boolean(weft_is_procedure(argv[0]));
}

WEFT_PRIMITIVE(values, "values", "object ...", 0, WEFT_MANY,
               "Return all the OBJECTs as multiple values.")
{
    return weft_values(vm, (size_t)argc, argv);
}

/* Call the first argument on the KEPT after it and on MORE, which go in the result. */
static weft_value *start_tail_call(weft_vm *vm, int kept, size_t more)
{
    /* A chain of such calls may never enter a procedure, where requests are noticed. */
    if (WEFT_UNLIKELY(vm->requests))
        weft_vm_poll(vm);
    if (more > INT_MAX / 2)
        WEFT_RAISE(vm, "too many arguments", weft_fixnum((int64_t)more));
    weft_stack_reserve(vm, 1 + (size_t)vm->argument_count, 2 + (size_t)kept + more);
    for (int i = 0; i <= kept; i++)
        vm->frame[i] = vm->frame[i + 1];
    vm->argument_count = kept + (int)more;
    return vm->frame + 1 + kept;
}

CONTROL_PRIMITIVE(apply, "apply", "procedure argument ... list", 2, WEFT_MANY,
                  "Call PROCEDURE on the ARGUMENTs followed by the elements of LIST.")
{
    weft_arg_procedure(vm, argv, 0);
    weft_value list = argv[argc - 1];
    weft_value *next = start_tail_call(vm, argc - 2, weft_arg_list(vm, argv, argc - 1));
    for (; list != WEFT_NIL; list = weft_cdr(list))
        *next++ = weft_car(list);
    return WEFT_TAIL_CALL;
}

CONTROL_PRIMITIVE(apply_values, "%apply-values", "procedure values", 2, 2,
                  "Call PROCEDURE on the multiple VALUES.")
{
    weft_arg_procedure(vm, argv, 0);
    weft_value values = argv[1];
    if (!weft_has_type(values, WEFT_VALUES)) {
        start_tail_call(vm, 1, 0);
        return WEFT_TAIL_CALL;
    }
    weft_value *next = start_tail_call(vm, 0, weft_length(values));
    for (size_t i = 0; i < weft_length(values); i++)
        next[i] = weft_items(values)[i];
    return WEFT_TAIL_CALL;
}

CONTROL_PRIMITIVE(
    call_cc, "call-with-current-continuation", "procedure", 1, 1,
    "Call PROCEDURE on the current continuation, which may be called any number of times.")
{
    weft_value procedure = weft_arg_procedure(vm, argv, 0);
    weft_value continuation = weft_continuation_new(vm, 2);
    vm->frame[0] = procedure;
    vm->frame[1] = continuation;
    return WEFT_TAIL_CALL;
}

CONTROL_PRIMITIVE(suspend, "%suspend!", "pair procedure value", 3, 3,
                  "Store the current continuation in the car of PAIR, and call PROCEDURE on VALUE.")
{
    weft_value pair = weft_arg_pair(vm, argv, 0), procedure = weft_arg_procedure(vm, argv, 1);
    weft_value value = argv[2];
    weft_value continuation = weft_continuation_new(vm, 4);
    weft_car(pair) = continuation;
    vm->frame[0] = procedure;
    vm->frame[1] = value;
    vm->argument_count = 1;
    return WEFT_TAIL_CALL;
}

static weft_value arg_continuation(weft_vm *vm, const weft_value *argv)
{
    if (!weft_is_continuation(argv[0]))
        weft_raise_type(vm, argv, 0, "a continuation");
    return argv[0];
}

WEFT_PRIMITIVE(continuation_winds, "%continuation-winds", "continuation", 1, 1,
               "Return the winds to reach before CONTINUATION is reinstated.")
{
    return weft_continuation_winds(vm, arg_continuation(vm, argv));
}

CONTROL_PRIMITIVE(reinstate, "%reinstate", "continuation values", 2, 2,
                  "Give VALUES to CONTINUATION without running dynamic-wind thunks.")
{
    return weft_continuation_reinstate(vm, arg_continuation(vm, argv), argv[1]);
}

CONTROL_PRIMITIVE(call_in, "%call-in", "continuation thunk", 2, 2,
                  "Call THUNK in CONTINUATION without running dynamic-wind thunks.")
{
    weft_value thunk = weft_arg_procedure(vm, argv, 1);
    weft_continuation_reinstate(vm, arg_continuation(vm, argv), WEFT_VOID);
    vm->frame[0] = thunk;
    vm->argument_count = 0;
    return WEFT_TAIL_CALL;
}

/* The dynamic environment */

static weft_value exchange(weft_value *place, int argc, const weft_value *argv)
{
    weft_value old = *place;
    if (argc > 0)
        *place = argv[0];
    return old;
}

WEFT_PRIMITIVE(winds, "%winds", "[new]", 0, 1,
               "Return the active dynamic-winds, and set them to NEW.")
{
    return exchange(&vm->winds, argc, argv);
}

WEFT_PRIMITIVE(handlers, "%handlers", "[new]", 0, 1,
               "Return the exception handlers, and set them to NEW.")
{
    return exchange(&vm->handlers, argc, argv);
}

WEFT_PRIMITIVE(parameters, "%parameters", "[new]", 0, 1,
               "Return the parameters' bindings, and set them to NEW.")
{
    return exchange(&vm->parameters, argc, argv);
}

WEFT_PRIMITIVE(barrier_winds, "%barrier-winds", "", 0, 0,
               "Return the winds that were active when C called Scheme.")
{
    return vm->barrier->winds;
}

WEFT_PRIMITIVE(set_hooks, "%set-hooks!", "raise rewind exit", 3, 3,
               "Give the VM the procedures that it calls itself, unless it has them.")
{
    for (int hook = 0; hook < WEFT_HOOK_COUNT; hook++)
        if (vm->hooks[hook] == WEFT_FALSE)
            vm->hooks[hook] = weft_arg_procedure(vm, argv, hook);
    return WEFT_VOID;
}

WEFT_PRIMITIVE(make_parameter, "%make-parameter", "value converter", 2, 2,
               "Return a parameter with VALUE. CONVERTER is a procedure or #f.")
{
    return weft_parameter_new(vm, argv[0],
                              argv[1] == WEFT_FALSE ? WEFT_FALSE : weft_arg_procedure(vm, argv, 1));
}

static weft_value arg_parameter(weft_vm *vm, const weft_value *argv)
{
    if (!weft_is_parameter(argv[0]))
        WEFT_RAISE(vm, "not a parameter", argv[0]);
    return argv[0];
}

WEFT_PRIMITIVE(parameter_converter, "%parameter-converter", "parameter", 1, 1,
               "Return PARAMETER's converter, or #f.")
{
    return weft_parameter_converter(arg_parameter(vm, argv));
}

WEFT_PRIMITIVE(store_parameter, "%store-parameter!", "parameter value", 2, 2,
               "Set PARAMETER's innermost binding to VALUE, which is not converted.")
{
    weft_parameter_set(vm, arg_parameter(vm, argv), argv[1]);
    return WEFT_VOID;
}

WEFT_PRIMITIVE(case_lambda, "%case-lambda", "clause ...", 0, WEFT_MANY,
               "Return a procedure that calls the first CLAUSE that accepts its arguments.")
{
    for (int i = 0; i < argc; i++)
        if (weft_closure_of(weft_arg_procedure(vm, argv, i))->code->function)
            weft_raise_type(vm, argv, i, "a procedure made by lambda");
    return weft_case_lambda_new(vm, (size_t)argc, argv);
}

/* Leaving */

WEFT_PRIMITIVE(note_uncaught, "%note-uncaught", "object", 1, 1,
               "Remember where OBJECT was raised, for its report.")
{
    if (!weft_has_type(argv[0], WEFT_ERROR_OBJECT))
        weft_note_uncaught(vm, argv[0]);
    return WEFT_VOID;
}

WEFT_PRIMITIVE(leave_raised, "%leave-raised", "object", 1, 1,
               "Return to C with the uncaught OBJECT.")
{
    weft_vm_leave(vm, WEFT_RAISED, argv[0]);
}

static _Noreturn void leave_with_status(weft_vm *vm, weft_value object, bool emergency)
{
    vm->emergency = emergency;
    weft_vm_leave(vm, WEFT_EXITED,
                  weft_is_fixnum(object) ? object : weft_fixnum(object == WEFT_FALSE));
}

WEFT_PRIMITIVE(leave_exited, "%leave-exited", "status", 1, 1, "Return to C with an exit STATUS.")
{
    leave_with_status(vm, argv[0], false);
}

WEFT_PRIMITIVE(
    emergency_exit, "emergency-exit", "[status]", 0, 1,
    "End the program without running dynamic-wind thunks. STATUS is an integer, or #f for failure.")
{
    leave_with_status(vm, argc > 0 ? argv[0] : WEFT_TRUE, true);
}
