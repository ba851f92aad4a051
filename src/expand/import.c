/* import.c: import sets and define-library. */
#include "src/expand/syntax.h"

/* Import sets. Their bindings are lists of (symbol . cell-or-macro). */

static weft_environment *imported_library(weft_expander *expander, weft_value name)
{
    weft_vm *vm = expander->vm;
    weft_environment *importer = expander->environment;
    if (!importer->trusted && !weft_library_allowed(vm, name))
        weft_syntax_error(expander, "import: this interpreter may not use the library", name);
    weft_environment *library = weft_library_search(vm, name);
    if (!library)
        weft_raise_no_library(vm, name, expander->position);
    /* The program's macros would be expanded with the importer's rights. */
    if (importer->trusted && !library->trusted && !library->builtin && vm->importable != WEFT_TRUE)
        weft_syntax_error(expander, "import: a library from the path may not use the program's",
                          name);
    if (importer->builtin)
        importer->needs = weft_cons(vm, weft_object(library), importer->needs);
    return library;
}

static bool is_modified(weft_value set)
{
    return weft_list_length(set) >= 2 && weft_is_pair(weft_cadr(set));
}

static _Noreturn void refuse_name(weft_expander *expander, weft_value bindings, weft_value symbol)
{
    weft_vm *vm = expander->vm;
    weft_value names = WEFT_NIL;
    for (; bindings != WEFT_NIL; bindings = weft_cdr(bindings))
        names = weft_cons(vm, weft_car(weft_car(bindings)), names);
    const char *hint =
        weft_has_type(symbol, WEFT_SYMBOL) ? weft_spelling_hint(vm, symbol, names) : NULL;
    weft_raise_hint_at(vm, "syntax", expander->position, hint,
                       "import: the library does not export", WEFT_LIST(vm, symbol));
}

/* Import sets can be long, so names are found through a table. The first binding of a name counts.
 */
static weft_table index_of(weft_vm *vm, weft_value bindings)
{
    weft_table index = {0};
    weft_table_reserve(vm, &index, (size_t)weft_list_length(bindings));
    for (; bindings != WEFT_NIL; bindings = weft_cdr(bindings))
        if (weft_table_get(&index, weft_car(weft_car(bindings))) == WEFT_UNBOUND)
            weft_table_put(vm, &index, weft_car(weft_car(bindings)), weft_car(bindings));
    return index;
}

static weft_value find_binding(weft_expander *expander, weft_value bindings,
                               const weft_table *index, weft_value symbol)
{
    weft_value binding = weft_table_get(index, symbol);
    if (!weft_is_pair(binding))
        refuse_name(expander, bindings, symbol);
    return binding;
}

static weft_value select_bindings(weft_expander *expander, weft_value bindings, weft_value names)
{
    weft_table index = index_of(expander->vm, bindings);
    weft_value selected = WEFT_NIL;
    for (; names != WEFT_NIL; names = weft_cdr(names))
        selected = weft_cons(expander->vm,
                             find_binding(expander, bindings, &index, weft_car(names)), selected);
    return selected;
}

static weft_value exclude_bindings(weft_expander *expander, weft_value bindings, weft_value names)
{
    weft_table excluded = index_of(expander->vm, select_bindings(expander, bindings, names));
    weft_list_builder kept = {WEFT_NIL, WEFT_NIL};
    for (; bindings != WEFT_NIL; bindings = weft_cdr(bindings))
        if (weft_table_get(&excluded, weft_car(weft_car(bindings))) == WEFT_UNBOUND)
            weft_list_append(expander->vm, &kept, weft_car(bindings));
    return kept.head;
}

/* All are found before any changes, so that two names can swap. */
static void rename_bindings(weft_expander *expander, weft_value bindings, weft_value renames)
{
    weft_table index = index_of(expander->vm, bindings);
    weft_value changes = WEFT_NIL;
    for (; renames != WEFT_NIL; renames = weft_cdr(renames)) {
        weft_value rename = weft_car(renames);
        if (weft_list_length(rename) != 2 || !weft_has_type(weft_cadr(rename), WEFT_SYMBOL))
            weft_syntax_error(expander, "import: expected (from to), not", rename);
        weft_value binding = find_binding(expander, bindings, &index, weft_car(rename));
        changes =
            weft_cons(expander->vm, weft_cons(expander->vm, binding, weft_cadr(rename)), changes);
    }
    for (; changes != WEFT_NIL; changes = weft_cdr(changes))
        weft_car(weft_car(weft_car(changes))) = weft_cdr(weft_car(changes));
}

static weft_value bindings_of(weft_expander *expander, weft_value set)
{
    weft_vm *vm = expander->vm;
    weft_c_stack_check(vm);
    weft_value bindings = WEFT_NIL;
    if (!is_modified(set)) {
        weft_environment *library = imported_library(expander, set);
        for (weft_value rest = weft_library_exports(vm, library); rest != WEFT_NIL;
             rest = weft_cdr(rest))
            bindings = weft_cons(
                vm, weft_cons(vm, weft_car(rest), weft_library_export(vm, library, weft_car(rest))),
                bindings);
        return bindings;
    }
    bindings = bindings_of(expander, weft_cadr(set));
    weft_value kind = weft_car(set), operands = weft_cddr(set);
    if (weft_is_named(kind, "only"))
        return select_bindings(expander, bindings, operands);
    if (weft_is_named(kind, "except"))
        return exclude_bindings(expander, bindings, operands);
    if (weft_is_named(kind, "rename")) {
        rename_bindings(expander, bindings, operands);
    } else if (weft_is_named(kind, "prefix") && weft_list_length(operands) == 1 &&
               weft_has_type(weft_car(operands), WEFT_SYMBOL)) {
        for (weft_value rest = bindings; rest != WEFT_NIL; rest = weft_cdr(rest)) {
            weft_value *name = &weft_car(weft_car(rest));
            *name = weft_intern(vm, weft_format(vm, "%s%s", weft_symbol_name(weft_car(operands)),
                                                weft_symbol_name(*name)));
        }
    } else {
        weft_syntax_error(expander, "import: not an import set", set);
    }
    return bindings;
}

/* A later import wins. Code that used the name before anything defined it gets the new value. */
static void bind_import(weft_vm *vm, weft_environment *environment, weft_value symbol,
                        weft_value binding)
{
    weft_value old = weft_table_get(&environment->scope.bindings, symbol);
    if (weft_has_type(old, WEFT_CELL) && weft_has_type(binding, WEFT_CELL) &&
        WEFT_AS(weft_cell, old)->value == WEFT_UNBOUND)
        WEFT_AS(weft_cell, old)->value = weft_cell_get(vm, WEFT_AS(weft_cell, binding));
    weft_table_put(vm, &environment->scope.bindings, symbol, binding);
}

/* Its names are looked for when they are used, which spares a built-in one decoding the others. */
static void open_library(weft_vm *vm, weft_environment *environment, weft_environment *library)
{
    size_t cursor = 0;
    weft_table before = environment->scope.bindings;
    for (const weft_table_entry *entry; (entry = weft_table_next(&before, &cursor));) {
        weft_value binding = weft_library_export(vm, library, entry->key);
        if (binding != WEFT_UNBOUND)
            bind_import(vm, environment, entry->key, binding);
    }
    for (weft_value *link = &environment->open; *link != WEFT_NIL; link = &weft_cdr(*link)) {
        if (weft_car(*link) == weft_object(library)) {
            *link = weft_cdr(*link);
            break;
        }
    }
    environment->open = weft_cons(vm, weft_object(library), environment->open);
}

void weft_import(weft_vm *vm, weft_environment *environment, weft_value import_set,
                 weft_position position)
{
    weft_expander *expander = weft_expander_new(vm, environment, position);
    import_set = weft_strip_aliases(vm, import_set);
    weft_environment *whole =
        is_modified(import_set) ? NULL : imported_library(expander, import_set);
    if (whole && (whole->builtin || whole->grows)) {
        open_library(vm, environment, whole);
        return;
    }
    for (weft_value rest = bindings_of(expander, import_set); rest != WEFT_NIL;
         rest = weft_cdr(rest))
        bind_import(vm, environment, weft_car(weft_car(rest)), weft_cdr(weft_car(rest)));
}

void weft_import_each(weft_expander *expander, weft_value sets)
{
    for (; weft_is_pair(sets); sets = weft_cdr(sets))
        weft_import(expander->vm, expander->environment, weft_car(sets),
                    weft_car_position(sets) ?: expander->position);
}

/* Libraries */

typedef struct declarations {
    weft_expander *expander;
    weft_list_builder body;
    weft_list_builder exports; /* of pairs, whose cars are the specifications */
} declarations;

static void declare_each(declarations *state, weft_value forms)
{
    weft_expander *expander = state->expander;
    weft_vm *vm = expander->vm;
    weft_c_stack_check(vm);
    for (; weft_is_pair(forms); forms = weft_cdr(forms)) {
        weft_value form = weft_car(forms);
        weft_value head = weft_list_length(form) > 0 ? weft_car(form) : WEFT_FALSE;
        expander->position = weft_car_position(forms) ?: expander->position;
        if (weft_is_named(head, "import"))
            weft_import_each(expander, weft_cdr(form));
        else if (weft_is_named(head, "begin"))
            weft_list_append(vm, &state->body, weft_begin_form(vm, weft_cdr(form)));
        else if (weft_is_named(head, "include") || weft_is_named(head, "include-ci"))
            weft_list_append(
                vm, &state->body,
                weft_begin_form(
                    vm, weft_read_included(expander, form, weft_is_named(head, "include-ci"))));
        else if (weft_is_named(head, "include-library-declarations"))
            declare_each(state, weft_read_included(expander, form, false));
        else if (weft_is_named(head, "cond-expand"))
            declare_each(state, weft_select_clause(expander, form));
        else if (weft_is_named(head, "export"))
            for (weft_value rest = weft_cdr(form); rest != WEFT_NIL; rest = weft_cdr(rest))
                weft_list_append(vm, &state->exports, rest);
        else
            weft_syntax_error(expander, "define-library: not a declaration", form);
    }
}

static void export_one(weft_expander *expander, weft_value specification)
{
    weft_value inside = specification, outside = specification;
    if (weft_list_length(specification) == 3 && weft_is_named(weft_car(specification), "rename")) {
        inside = weft_cadr(specification);
        outside = weft_car(weft_cddr(specification));
    }
    if (!weft_is_identifier(inside) || !weft_is_identifier(outside))
        weft_syntax_error(expander, "export: expected a name or (rename inside outside), not",
                          specification);
    weft_environment *library = expander->environment;
    weft_value binding = weft_environment_find(expander->vm, library, inside);
    if (binding == WEFT_UNBOUND)
        binding = weft_environment_find(expander->vm, library, weft_identifier_symbol(inside));
    if (binding == WEFT_UNBOUND ||
        (weft_has_type(binding, WEFT_CELL) && WEFT_AS(weft_cell, binding)->value == WEFT_UNBOUND))
        weft_syntax_error(expander, "export: the library does not define", inside);
    weft_table_put(expander->vm, &library->exports, weft_identifier_symbol(outside), binding);
}

weft_environment *weft_library_define(weft_vm *vm, weft_value form, weft_origin origin)
{
    weft_environment *library = weft_environment_new(vm);
    weft_expander *expander = weft_expander_new(vm, library, weft_pair_position(form));
    const char *name = weft_list_length(form) < 2
                           ? NULL
                           : weft_library_text(vm, weft_strip_aliases(vm, weft_cadr(form)), ' ');
    if (!name)
        weft_malformed(expander, "define-library", form);
    library->name = weft_strip_aliases(vm, weft_cadr(form));
    if (origin == WEFT_FROM_PROGRAM && !weft_library_definable(vm, library->name))
        weft_syntax_error(expander, "define-library: this interpreter may not replace the library",
                          library->name);
    library->builtin = origin == WEFT_FROM_WEFT;
    library->trusted = origin != WEFT_FROM_PROGRAM;

    declarations state = {expander, {WEFT_NIL, WEFT_NIL}, {WEFT_NIL, WEFT_NIL}};
    declare_each(&state, weft_cddr(form));
    weft_run_body(vm, state.body.head, library);
    for (weft_value rest = state.exports.head; rest != WEFT_NIL; rest = weft_cdr(rest)) {
        expander->position = weft_car_position(weft_car(rest));
        export_one(expander, weft_car(weft_car(rest)));
    }
    weft_library_register(vm, library);
    return library;
}
