/* procedure.c: the kinds of procedure: closures, primitives, case-lambda and parameters. */
#include "src/code.h"

#include "src/collector.h"
#include "src/image/image.h"
#include "src/library.h"
#include "src/printer.h"
#include "src/stack.h"
#include "src/text.h"

weft_code *weft_code_new(weft_vm *vm, size_t count, bool scanned)
{
    size_t bytes = sizeof(weft_code) + count * sizeof(weft_instruction);
    weft_code *code =
        scanned ? weft_allocate(vm, bytes) : weft_allocate_kind(vm, bytes, weft_builtin_code_kind);
    code->header = weft_header(WEFT_CODE, count);
    code->entry = weft_enter_interpreter;
    /* Compiling costs by the instruction, so a long procedure has more to repay. */
    code->heat = (int64_t)vm->first_heat * (int64_t)(1 + count / 256);
    code->owner = vm->serial;
    code->name = code->parameters = code->documentation = WEFT_FALSE;
    code->machine_code = WEFT_NIL;
    return code;
}

weft_code *weft_code_at(const weft_instruction *instruction)
{
    return instruction ? GC_base((void *)instruction) : NULL;
}

weft_value weft_closure_new(weft_vm *vm, const weft_code *code, size_t count,
                            const weft_value *captured)
{
    weft_closure *closure = weft_allocate(vm, sizeof *closure + count * sizeof *captured);
    closure->code = (weft_code *)code;
    for (size_t i = 0; i < count; i++)
        closure->free[i] = captured[i];
    return (uintptr_t)closure + WEFT_TAG_PROCEDURE;
}

static bool has_code(weft_value value, const weft_code *code)
{
    return weft_is_procedure(value) && weft_closure_of(value)->code == code;
}

/* Primitives */

static weft_value call_primitive(weft_vm *vm, int argc, weft_value *argv)
{
    const weft_primitive *primitive = (const weft_primitive *)weft_closure_of(argv[-1])->free[0];
    if (WEFT_UNLIKELY(argc < primitive->minimum || argc > primitive->maximum))
        weft_raise_arity(vm, argv[-1], argc);
    return primitive->function(vm, argc, argv);
}

static const weft_code primitive_code = WEFT_FUNCTION_CODE(call_primitive);

weft_value weft_primitive_procedure(weft_vm *vm, const weft_primitive *primitive)
{
    return weft_closure_new(vm, &primitive_code, WEFT_VALUES_OF((uintptr_t)primitive));
}

const weft_primitive *weft_as_primitive(weft_value value)
{
    return has_code(value, &primitive_code)
               ? (const weft_primitive *)weft_closure_of(value)->free[0]
               : NULL;
}

const weft_primitive *weft_running_primitive(const weft_vm *vm)
{
    if (!vm->frame)
        return NULL;
    const weft_instruction *site = vm->site;
    if (site->operation == WEFT_OP_PRIMITIVE || site->operation == WEFT_OP_CXR)
        return (const weft_primitive *)site->k;
    if (site->operation >= WEFT_OP_FIRST_VALUE)
        return weft_operation_primitive(site->operation);
    return weft_as_primitive(vm->frame[0]);
}

/* case-lambda */

weft_value weft_case_lambda_choose(weft_value clauses, int argc)
{
    for (size_t i = 0; i < weft_length(clauses); i++)
        if (weft_code_accepts(weft_closure_of(weft_items(clauses)[i])->code, argc))
            return weft_items(clauses)[i];
    return 0;
}

static weft_value call_case_lambda(weft_vm *vm, int argc, weft_value *argv)
{
    weft_value clause = weft_case_lambda_choose(weft_closure_of(argv[-1])->free[0], argc);
    if (!clause)
        weft_raise_arity(vm, argv[-1], argc);
    argv[-1] = clause;
    return WEFT_TAIL_CALL;
}

static const weft_code case_lambda_code = WEFT_FUNCTION_CODE(call_case_lambda);

weft_value weft_case_lambda_new(weft_vm *vm, size_t count, const weft_value *clauses)
{
    weft_value vector = weft_sequence_of(vm, WEFT_VECTOR, count, clauses);
    return weft_closure_new(vm, &case_lambda_code, 1, &vector);
}

weft_value weft_case_lambda_clauses(weft_value value)
{
    return has_code(value, &case_lambda_code) ? weft_closure_of(value)->free[0] : WEFT_FALSE;
}

/* Parameters */

enum { PARAMETER_NAME, PARAMETER_VALUE, PARAMETER_CONVERTER, PARAMETER_INITIAL };

static weft_value *parameter_place(weft_vm *vm, weft_value parameter)
{
    for (weft_value rest = vm->parameters; weft_is_pair(rest); rest = weft_cdr(rest))
        if (weft_is_pair(weft_car(rest)) && weft_car(weft_car(rest)) == parameter)
            return &weft_cdr(weft_car(rest));
    return &weft_closure_of(parameter)->free[PARAMETER_VALUE];
}

static weft_value call_parameter(weft_vm *vm, int argc, weft_value *argv)
{
    weft_value parameter = argv[-1];
    if (WEFT_LIKELY(argc == 0))
        return weft_parameter_value(vm, parameter);
    if (argc > 1)
        WEFT_RAISE(vm, "a parameter takes no argument, or its new value",
                   weft_list_of(vm, (size_t)argc, argv));
    /* The converter is Scheme, so Scheme has to call it. */
    weft_value setter = weft_library_value(vm, "weft core", "%set-parameter!");
    argv[-1] = setter;
    argv[1] = parameter;
    vm->argument_count = 2;
    return WEFT_TAIL_CALL;
}

static const weft_code parameter_code = WEFT_FUNCTION_CODE(call_parameter);

weft_value weft_parameter_new(weft_vm *vm, weft_value value, weft_value converter)
{
    return weft_closure_new(vm, &parameter_code, WEFT_VALUES_OF(WEFT_FALSE, value, converter));
}

weft_value weft_parameter_new_lazy(weft_vm *vm, weft_value (*initial)(weft_vm *vm),
                                   weft_value converter)
{
    return weft_closure_new(
        vm, &parameter_code,
        WEFT_VALUES_OF(WEFT_FALSE, WEFT_UNBOUND, converter, (uintptr_t)initial));
}

bool weft_is_parameter(weft_value value)
{
    return has_code(value, &parameter_code);
}

weft_value weft_parameter_converter(weft_value parameter)
{
    return weft_closure_of(parameter)->free[PARAMETER_CONVERTER];
}

weft_value weft_parameter_value(weft_vm *vm, weft_value parameter)
{
    weft_value *place = parameter_place(vm, parameter);
    if (WEFT_UNLIKELY(*place == WEFT_UNBOUND))
        *place =
            ((weft_value(*)(weft_vm *))weft_closure_of(parameter)->free[PARAMETER_INITIAL])(vm);
    return *place;
}

void weft_parameter_set(weft_vm *vm, weft_value parameter, weft_value value)
{
    *parameter_place(vm, parameter) = value;
}

/* Names and arities */

const char *weft_procedure_name(weft_value procedure)
{
    const weft_closure *closure = weft_closure_of(procedure);
    weft_value clauses = weft_case_lambda_clauses(procedure);
    if (clauses != WEFT_FALSE)
        return weft_length(clauses) ? weft_procedure_name(weft_items(clauses)[0]) : NULL;
    if (weft_as_primitive(procedure))
        return weft_as_primitive(procedure)->name;
    if (weft_is_continuation(procedure))
        return "continuation";
    weft_value name = closure->code->function ? closure->free[0] : closure->code->name;
    return weft_has_type(name, WEFT_SYMBOL) ? weft_symbol_name(name) : NULL;
}

const char *weft_procedure_usage(weft_vm *vm, weft_value procedure, const char *name)
{
    const weft_primitive *primitive = weft_as_primitive(procedure);
    if (primitive)
        return weft_format(vm, "(%s%s%s)", name, *primitive->parameters ? " " : "",
                           primitive->parameters);
    const weft_code *code = weft_closure_of(procedure)->code;
    if (!code->function)
        return weft_write_briefly(
            vm, weft_cons(vm, weft_intern(vm, name), weft_image_force(vm, code->parameters)), 400);
    weft_value clauses = weft_case_lambda_clauses(procedure);
    const char *usage = NULL;
    for (size_t i = 0; clauses != WEFT_FALSE && i < weft_length(clauses); i++) {
        const char *clause = weft_procedure_usage(vm, weft_items(clauses)[i], name);
        usage = usage ? weft_format(vm, "%s or %s", usage, clause) : clause;
    }
    return usage;
}

void weft_raise_arity(weft_vm *vm, weft_value procedure, int argc)
{
    const char *message =
        weft_format(vm, "%s: wrong number of arguments: %d given",
                    weft_procedure_name(procedure) ?: "anonymous procedure", argc);
    weft_error *error = weft_error_of(vm, weft_string_from_c(vm, message), WEFT_NIL);
    const char *usage =
        weft_procedure_usage(vm, procedure, weft_procedure_name(procedure) ?: "procedure");
    if (usage)
        error->hint = weft_string_from_c(vm, weft_format(vm, "call it as %s", usage));
    weft_throw(vm, weft_object(error));
}
