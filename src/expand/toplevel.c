/* toplevel.c: forms at the top level of a program, the REPL or a library. */
#include "src/expand/syntax.h"

/* The forms that have been scanned and wait to be expanded. */
typedef struct weft_toplevel {
    weft_scanner scanner;
    weft_entry *entries;
    size_t count;
} toplevel;

/* A frame of evaluated code is all that keeps that code, so it is made about as large. An endless
 * recursion through `eval' then meets the stack's limit long before it has filled the heap. */
enum { EVALUATED_CODE_REGISTERS = 48 };

static weft_value thunk_of(weft_expander *expander, weft_node *node, uint8_t unused_registers)
{
    weft_vm *vm = expander->vm;
    weft_node *lambda = WEFT_NODE(expander, WEFT_NODE_LAMBDA, node);
    lambda->lambda = weft_allocate(vm, sizeof(weft_lambda));
    *lambda->lambda = (weft_lambda){.name = WEFT_FALSE,
                                    .parameters = WEFT_NIL,
                                    .documentation = WEFT_FALSE,
                                    .unused_registers = unused_registers};
    weft_analyse(vm, lambda);
    weft_code *code = weft_generate(vm, lambda, expander->environment->builtin);
    code->tree = NULL;
    return weft_closure_new(vm, code, 0, NULL);
}

void weft_run_node(weft_expander *expander, weft_node *node)
{
    weft_environment *environment = expander->environment;
    weft_value thunk = thunk_of(expander, node, 0);
    if (environment->builtin)
        environment->steps = weft_cons(expander->vm, thunk, environment->steps);
    weft_vm_apply(expander->vm, thunk, 0, NULL);
}

static weft_node *expand_entry(weft_expander *expander, const weft_entry *entry)
{
    weft_environment *environment = expander->environment;
    weft_node *value = weft_expand_entry(expander, entry, &environment->scope);
    if (entry->identifier == WEFT_FALSE)
        return value;
    weft_cell *cell = weft_environment_cell(expander->vm, environment, entry->identifier);
    cell->documentation = entry->documentation;
    weft_node *node = WEFT_NODE(expander, WEFT_NODE_DEFINE, value);
    node->value = weft_object(cell);
    return node;
}

/* Expand the forms that wait. */
static weft_node *expand_waiting(toplevel *state)
{
    weft_expander *expander = state->scanner.expander;
    const weft_entry *entries = state->entries;
    size_t count = state->count;
    state->entries = NULL;
    state->count = 0;
    weft_node **nodes = weft_allocate(expander->vm, count * sizeof(weft_node *));
    for (size_t i = 0; i < count; i++)
        nodes[i] = expand_entry(expander, &entries[i]);
    return weft_sequence_node(expander, count, nodes);
}

void weft_run_earlier_forms(weft_expander *expander)
{
    if (expander->toplevel && expander->toplevel->count > 0)
        weft_run_node(expander, expand_waiting(expander->toplevel));
}

static void take_form(weft_scanner *scanner, weft_role role, weft_value form)
{
    toplevel *state = (toplevel *)scanner;
    weft_expander *expander = scanner->expander;
    weft_vm *vm = expander->vm;
    if (role == WEFT_ROLE_IMPORT) {
        weft_import_each(expander, weft_cdr(form));
        return;
    }
    if (role == WEFT_ROLE_DEFINE_LIBRARY) {
        weft_library_define(vm, form, WEFT_FROM_PROGRAM);
        return;
    }
    weft_entry entry = weft_parse_entry(expander, role, form);
    if (role == WEFT_ROLE_DEFINE_SYNTAX) {
        weft_define_macro(expander, &entry, scanner->scope);
        return;
    }
    if (role == WEFT_ROLE_DEFINE)
        weft_environment_cell(vm, expander->environment, entry.identifier)->declared = true;
    WEFT_PUSH(vm, state->entries, state->count, entry);
}

static weft_node *expand_sequence(weft_expander *expander, weft_value forms)
{
    toplevel *state = expander->toplevel = weft_allocate(expander->vm, sizeof *state);
    state->scanner = (weft_scanner){expander, &expander->environment->scope, take_form};
    weft_scan(&state->scanner, forms);
    return expand_waiting(state);
}

void weft_run_body(weft_vm *vm, weft_value forms, weft_environment *environment)
{
    weft_expander *expander = weft_expander_new(vm, environment, WEFT_NO_POSITION);
    weft_run_node(expander, expand_sequence(expander, forms));
}

static weft_value compile(weft_vm *vm, weft_value form, weft_environment *environment,
                          weft_position position)
{
    weft_expander *expander = weft_expander_new(vm, environment, position);
    vm->compiling = position;
    weft_node *node = expand_sequence(expander, WEFT_LIST(vm, form));
    if (position != WEFT_NO_POSITION) {
        /* Not a tail call, so that the form's line is in backtraces. */
        weft_variable *result = weft_declare(expander, weft_intern(vm, "result"), NULL);
        node = weft_binding_node(expander, WEFT_NODE_LET, 1, &result, &node,
                                 weft_local_node(expander, result));
    }
    weft_value thunk =
        thunk_of(expander, node, position == WEFT_NO_POSITION ? EVALUATED_CODE_REGISTERS : 0);
    vm->compiling = WEFT_NO_POSITION;
    return thunk;
}

weft_value weft_compile_car(weft_vm *vm, weft_value pair, weft_environment *environment)
{
    return compile(vm, weft_car(pair), environment, weft_car_position(pair));
}

weft_value weft_compile(weft_vm *vm, weft_value form, weft_environment *environment)
{
    return compile(vm, form, environment, WEFT_NO_POSITION);
}

weft_value weft_expand_to_source(weft_vm *vm, weft_value form, weft_environment *environment)
{
    weft_expander *expander = weft_expander_new(vm, environment, WEFT_NO_POSITION);
    return weft_tree_to_source(vm, expand_sequence(expander, WEFT_LIST(vm, form)));
}

/* A macro that is defined as a variable later in the file is still a macro until then, unless it is
 * a library's and the file is a script. */
static bool can_declare(weft_vm *vm, weft_environment *environment, weft_value name)
{
    weft_value meaning = weft_environment_find(vm, environment, name);
    if (!weft_has_type(meaning, WEFT_MACRO))
        return true;
    const weft_scope *home = WEFT_AS(weft_macro, meaning)->scope;
    return environment->autoloads && !(home && home->environment == environment) &&
           weft_library_export(vm, weft_core_library(vm), name) != meaning;
}

/* NAME, or else its car. */
static void declare(weft_vm *vm, weft_environment *environment, weft_value name)
{
    if (weft_is_pair(name))
        name = weft_car(name);
    if (weft_has_type(name, WEFT_SYMBOL) && can_declare(vm, environment, name))
        weft_environment_cell(vm, environment, name)->declared = true;
}

static void declare_all(weft_vm *vm, weft_environment *environment, weft_value names)
{
    for (ptrdiff_t count = weft_list_length(names); count > 0; count--, names = weft_cdr(names))
        declare(vm, environment, weft_car(names));
}

static void declare_record(weft_vm *vm, weft_environment *environment, weft_value operands)
{
    for (int i = 0; operands != WEFT_NIL; operands = weft_cdr(operands), i++) {
        if (i < 3) /* the type, the constructor and the predicate */
            declare(vm, environment, weft_car(operands));
        else if (weft_is_pair(weft_car(operands)))
            declare_all(vm, environment, weft_cdr(weft_car(operands)));
    }
}

static bool is_from_core(weft_vm *vm, weft_environment *environment, weft_value keyword,
                         const char *name)
{
    return weft_is_named(keyword, name) &&
           weft_environment_find(vm, environment, keyword) ==
               weft_library_export(vm, weft_core_library(vm), keyword);
}

void weft_declare_definitions(weft_vm *vm, weft_value forms, weft_environment *environment)
{
    weft_c_stack_check(vm);
    for (; weft_is_pair(forms); forms = weft_cdr(forms)) {
        weft_value form = weft_car(forms);
        if (weft_list_length(form) < 2)
            continue;
        if (weft_is_keyword(vm, weft_car(form), &environment->scope, "define"))
            declare(vm, environment, weft_cadr(form));
        else if (weft_is_keyword(vm, weft_car(form), &environment->scope, "begin"))
            weft_declare_definitions(vm, weft_cdr(form), environment);
        else if (is_from_core(vm, environment, weft_car(form), "define-values"))
            declare_all(vm, environment, weft_cadr(form));
        else if (is_from_core(vm, environment, weft_car(form), "define-record-type"))
            declare_record(vm, environment, weft_cdr(form));
    }
}
