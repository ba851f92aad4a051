/* inspect.c: looking inside procedures and bindings, for the kernel compiler and the REPL. */
#include "src/backtrace.h"
#include "src/collector.h"
#include "src/expand/syntax.h"
#include "src/image/image.h"
#include "src/text.h"

static const weft_closure *arg_closure(weft_vm *vm, const weft_value *argv)
{
    return weft_closure_of(weft_arg_procedure(vm, argv, 0));
}

WEFT_PRIMITIVE(procedure_ir, "%procedure-ir", "procedure", 1, 1,
               "Return PROCEDURE's lambda as IR, or #f if it was not made by one.")
{
    return weft_code_ir(vm, arg_closure(vm, argv)->code);
}

WEFT_PRIMITIVE(procedure_code, "%procedure-code", "procedure", 1, 1,
               "Return the object that all closures of PROCEDURE's lambda share.")
{
    return weft_object(arg_closure(vm, argv)->code);
}

WEFT_PRIMITIVE(procedure_captures, "%procedure-captures", "procedure", 1, 1,
               "Return (variable slot value) for each variable of the IR that PROCEDURE captures.\n"
               "Slot -1 is the procedure itself. The slot of an assigned variable holds a box.")
{
    const weft_closure *closure = arg_closure(vm, argv);
    weft_list_builder list = {WEFT_NIL, WEFT_NIL};
    for (size_t i = 0; i < closure->code->capture_count; i++) {
        const weft_capture *capture = &closure->code->captures[i];
        weft_value value = capture->slot < 0 ? argv[0] : closure->free[capture->slot];
        if (capture->boxed)
            value = weft_items(value)[0];
        weft_list_append(vm, &list,
                         WEFT_LIST(vm, weft_fixnum(capture->variable), weft_fixnum(capture->slot),
                                   value == WEFT_UNBOUND ? WEFT_VOID : value));
    }
    return list.head;
}

WEFT_PRIMITIVE(primitive_name, "%primitive-name", "object", 1, 1,
               "Return OBJECT's name if it is a primitive, or #f.")
{
    const weft_primitive *primitive = weft_as_primitive(argv[0]);
    return primitive ? weft_intern(vm, primitive->name) : WEFT_FALSE;
}

WEFT_PRIMITIVE(case_lambda_clauses, "%case-lambda-clauses", "object", 1, 1,
               "Return the procedures that make up OBJECT if case-lambda made it, or #f.")
{
    weft_value clauses = weft_case_lambda_clauses(argv[0]);
    return clauses == WEFT_FALSE ? WEFT_FALSE
                                 : weft_list_of(vm, weft_length(clauses), weft_items(clauses));
}

static const weft_cell *arg_cell(weft_vm *vm, const weft_value *argv)
{
    return WEFT_AS(weft_cell, weft_arg_object(vm, argv, 0, WEFT_CELL, "a global variable's cell"));
}

WEFT_PRIMITIVE(cell_value, "%cell-value", "cell default", 2, 2,
               "Return CELL's value, or DEFAULT if it has none.")
{
    weft_value value = weft_cell_get(vm, arg_cell(vm, argv));
    return value == WEFT_UNBOUND ? argv[1] : value;
}

WEFT_PRIMITIVE(cell_name, "%cell-name", "cell", 1, 1,
               "Return the name under which CELL was defined.")
{
    return arg_cell(vm, argv)->name;
}

/* Documentation */

static weft_value optional_string(weft_vm *vm, const char *text)
{
    return text ? weft_string_from_c(vm, text) : WEFT_FALSE;
}

static weft_value procedure_documentation(weft_vm *vm, weft_value procedure)
{
    if (weft_as_primitive(procedure))
        return optional_string(vm, weft_as_primitive(procedure)->documentation);
    weft_value clauses = weft_case_lambda_clauses(procedure);
    if (clauses != WEFT_FALSE && weft_length(clauses) > 0)
        procedure = weft_items(clauses)[0];
    return weft_image_force(vm, weft_closure_of(procedure)->code->documentation);
}

/* The public library that is the likeliest source of a built-in SYMBOL. */
static weft_value source_library(weft_vm *vm, weft_value symbol, weft_value binding,
                                 const weft_environment *home)
{
    weft_image_export export;
    for (size_t i = weft_image_find_export(weft_symbol_name(symbol));
         home->builtin && weft_image_export_at(i, &export) &&
         !strcmp(export.name, weft_symbol_name(symbol));
         i++)
        if (weft_library_export(vm, weft_image_library(vm, export.library), symbol) == binding)
            return weft_library_name(vm, export.library);
    return weft_is_pair(home->name) ? weft_library_name(vm, weft_library_text(vm, home->name, ' '))
                                    : WEFT_FALSE;
}

WEFT_PRIMITIVE(
    documentation, "%documentation", "symbol environment", 2, 2,
    "Return (usage documentation library) for SYMBOL, or #f if it is unbound. The usage is\n"
    "a string such as \"(car pair)\", and any of the three may be #f.")
{
    weft_value symbol = weft_arg_symbol(vm, argv, 0);
    weft_value binding = weft_environment_find(vm, weft_arg_environment(vm, argv, 1), symbol);
    if (weft_has_type(binding, WEFT_MACRO)) {
        const weft_macro *macro = WEFT_AS(weft_macro, binding);
        const weft_special_form *special = macro->special;
        const char *usage = special && *special->usage
                                ? weft_format(vm, "(%s %s)", special->name, special->usage)
                                : NULL;
        return WEFT_LIST(vm, optional_string(vm, usage),
                         special ? optional_string(vm, special->documentation)
                                 : weft_image_force(vm, macro->documentation),
                         source_library(vm, symbol, binding, macro->scope->environment));
    }
    if (binding == WEFT_UNBOUND || WEFT_AS(weft_cell, binding)->value == WEFT_UNBOUND)
        return WEFT_FALSE;
    const weft_cell *cell = WEFT_AS(weft_cell, binding);
    bool callable = weft_is_procedure(cell->value);
    return WEFT_LIST(
        vm,
        optional_string(
            vm, callable ? weft_procedure_usage(vm, cell->value, weft_symbol_name(symbol)) : NULL),
        callable && cell->documentation == WEFT_FALSE ? procedure_documentation(vm, cell->value)
                                                      : weft_image_force(vm, cell->documentation),
        source_library(vm, symbol, binding, cell->home));
}

/* Time and memory */

WEFT_PRIMITIVE(take_profile, "%take-profile", "", 0, 0,
               "Return (name place samples) for each procedure sampled since the last call.")
{
    weft_table profile = vm->profile;
    vm->profile = (weft_table){0};
    weft_value rows = WEFT_NIL;
    size_t cursor = 0;
    for (const weft_table_entry *entry; (entry = weft_table_next(&profile, &cursor));) {
        const weft_code *code = WEFT_AS(weft_code, entry->key);
        const char *place = weft_position_text(vm, code->position);
        rows = weft_cons(vm, WEFT_LIST(vm, code->name, weft_string_from_c(vm, place), entry->value),
                         rows);
    }
    return rows;
}

WEFT_PRIMITIVE(
    collect_garbage, "collect-garbage", "", 0, 0,
    "Collect now, and run the destructors of what has become unreachable. Return the bytes of heap still in use.")
{
    weft_collect(vm);
    GC_word heap_bytes = 0, unused_bytes = 0;
    GC_get_heap_usage_safe(&heap_bytes, &unused_bytes, NULL, NULL, NULL);
    return weft_fixnum((int64_t)(heap_bytes - unused_bytes));
}
