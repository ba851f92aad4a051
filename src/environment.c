/* environment.c: what names mean at the top level. */
#include "src/library.h"

#include "src/expand/syntax.h"
#include "src/image/image.h"
#include "src/native/native.h"

weft_environment *weft_environment_new(weft_vm *vm)
{
    weft_environment *environment = weft_allocate(vm, sizeof *environment);
    environment->header = WEFT_ENVIRONMENT;
    environment->name = WEFT_FALSE;
    environment->scope.environment = environment;
    environment->open = environment->needs = environment->steps = WEFT_NIL;
    return environment;
}

weft_environment *weft_arg_environment(weft_vm *vm, const weft_value *argv, int index)
{
    return WEFT_AS(weft_environment,
                   weft_arg_object(vm, argv, index, WEFT_ENVIRONMENT, "an environment"));
}

weft_cell *weft_cell_new(weft_vm *vm, weft_environment *home, weft_value name)
{
    weft_cell *cell = weft_allocate(vm, sizeof *cell);
    *cell = (weft_cell){.header = WEFT_CELL,
                        .value = WEFT_UNBOUND,
                        .name = name,
                        .home = home,
                        .documentation = WEFT_FALSE};
    return cell;
}

void weft_cell_set(weft_vm *vm, weft_cell *cell, weft_value value)
{
    /* A procedure that is corrected at the REPL stays as fast as it was. */
    enum { MOST_REDEFINITIONS = 20 };
    if (cell->assumed) {
        cell->assumed = false;
        cell->varies |= ++cell->redefinitions >= MOST_REDEFINITIONS;
        vm->redefinitions++;
        weft_keep_temporaries(vm);
        weft_native_forget(cell);
    }
    cell->value = value;
}

/* (weft primitives) makes its bindings when they are first asked for. */
static weft_value make_primitive_binding(weft_vm *vm, weft_value symbol)
{
    const weft_primitive *primitive = weft_find_primitive(weft_symbol_name(symbol));
    if (primitive) {
        weft_cell *cell = weft_cell_new(vm, vm->primitives, symbol);
        cell->value = weft_primitive_procedure(vm, primitive);
        return weft_object(cell);
    }
    for (const weft_special_form *special = weft_special_forms; special->name; special++)
        if (!strcmp(special->name, weft_symbol_name(symbol)))
            return weft_macro_new(vm, special, WEFT_FALSE, &vm->primitives->scope);
    return WEFT_UNBOUND;
}

weft_value weft_library_export(weft_vm *vm, weft_environment *library, weft_value symbol)
{
    weft_value binding =
        weft_image_table_get(vm, &library->exports, library->image_exports, symbol);
    if (binding == WEFT_UNBOUND && library == vm->primitives &&
        weft_has_type(symbol, WEFT_SYMBOL) &&
        strlen(weft_symbol_name(symbol)) == weft_length(symbol)) {
        binding = make_primitive_binding(vm, symbol);
        if (binding != WEFT_UNBOUND)
            weft_table_put(vm, &library->exports, symbol, binding);
    }
    return binding;
}

static weft_value add_keys(weft_vm *vm, const weft_table *table, weft_value names)
{
    size_t cursor = 0;
    for (const weft_table_entry *entry; (entry = weft_table_next(table, &cursor));) {
        bool undefined = weft_has_type(entry->value, WEFT_CELL) &&
                         WEFT_AS(weft_cell, entry->value)->value == WEFT_UNBOUND;
        if (weft_has_type(entry->key, WEFT_SYMBOL) && !undefined)
            names = weft_cons(vm, entry->key, names);
    }
    return names;
}

weft_value weft_library_exports(weft_vm *vm, weft_environment *library)
{
    if (library == vm->primitives) {
        size_t count;
        const weft_primitive *const *all = weft_all_primitives(&count);
        for (size_t i = 0; i < count; i++)
            weft_library_export(vm, library, weft_intern(vm, all[i]->name));
        for (const weft_special_form *special = weft_special_forms; special->name; special++)
            weft_library_export(vm, library, weft_intern(vm, special->name));
    }
    weft_image_table_fill(vm, &library->exports, library->image_exports);
    return add_keys(vm, &library->exports, WEFT_NIL);
}

/* The name of the library that EXPORT may be loaded from without an import, or #f. */
static weft_value autoload_source(weft_vm *vm, const weft_image_export *export)
{
    weft_value name = export->autoloads ? weft_library_name(vm, export->library) : WEFT_FALSE;
    return name != WEFT_FALSE && weft_library_allowed(vm, name) ? name : WEFT_FALSE;
}

static weft_value autoload(weft_vm *vm, weft_value symbol)
{
    weft_value binding = weft_table_get(&vm->autoloaded, symbol);
    if (binding != WEFT_UNBOUND)
        return binding;
    weft_image_export export;
    for (size_t i = weft_image_find_export(weft_symbol_name(symbol));
         weft_image_export_at(i, &export) && !strcmp(export.name, weft_symbol_name(symbol)); i++) {
        weft_value source = autoload_source(vm, &export);
        if (source == WEFT_FALSE)
            continue;
        weft_environment *library = weft_library_load(vm, source);
        binding = weft_library_export(vm, library, symbol);
        if (library->builtin)
            weft_table_put(vm, &vm->autoloaded, symbol, binding);
        break;
    }
    return binding;
}

weft_value weft_environment_find(weft_vm *vm, weft_environment *environment, weft_value identifier)
{
    if (weft_has_type(identifier, WEFT_ALIAS) && !environment->builtin)
        return weft_table_get(&WEFT_AS(weft_alias, identifier)->definitions,
                              weft_object(environment));
    weft_value binding = weft_image_table_get(vm, &environment->scope.bindings,
                                              environment->image_bindings, identifier);
    if (binding != WEFT_UNBOUND || !weft_has_type(identifier, WEFT_SYMBOL))
        return binding;
    for (weft_value rest = environment->open; rest != WEFT_NIL; rest = weft_cdr(rest)) {
        binding = weft_library_export(vm, WEFT_AS(weft_environment, weft_car(rest)), identifier);
        if (binding != WEFT_UNBOUND)
            return binding;
    }
    if (environment == vm->primitives || weft_is_named(identifier, "er-macro-transformer") ||
        (environment->name == WEFT_FALSE &&
         (weft_is_named(identifier, "import") || weft_is_named(identifier, "define-library"))))
        return weft_library_export(vm, vm->primitives, identifier);
    return environment->autoloads ? autoload(vm, identifier) : WEFT_UNBOUND;
}

weft_cell *weft_environment_cell(weft_vm *vm, weft_environment *environment, weft_value identifier)
{
    weft_value old = weft_environment_find(vm, environment, identifier);
    const weft_cell *shadowed = weft_has_type(old, WEFT_CELL) ? WEFT_AS(weft_cell, old) : NULL;
    if (shadowed && shadowed->home == environment)
        return WEFT_AS(weft_cell, old);
    weft_cell *cell = weft_cell_new(vm, environment, weft_identifier_symbol(identifier));
    if (shadowed && !environment->builtin)
        cell->value = weft_cell_get(vm, shadowed);
    weft_scope_bind(vm, &environment->scope, identifier, weft_object(cell));
    return cell;
}

weft_value weft_environment_names(weft_vm *vm, weft_environment *environment)
{
    weft_table names = {0};
    weft_image_table_fill(vm, &environment->scope.bindings, environment->image_bindings);
    for (weft_value rest = add_keys(vm, &environment->scope.bindings, WEFT_NIL); rest != WEFT_NIL;
         rest = weft_cdr(rest))
        weft_table_put(vm, &names, weft_car(rest), WEFT_TRUE);
    for (weft_value open = environment->open; open != WEFT_NIL; open = weft_cdr(open))
        for (weft_value rest = weft_library_exports(vm, WEFT_AS(weft_environment, weft_car(open)));
             rest != WEFT_NIL; rest = weft_cdr(rest))
            weft_table_put(vm, &names, weft_car(rest), WEFT_TRUE);
    weft_image_export export;
    for (size_t i = 0; environment->autoloads && weft_image_export_at(i, &export); i++)
        if (autoload_source(vm, &export) != WEFT_FALSE)
            weft_table_put(vm, &names, weft_intern(vm, export.name), WEFT_TRUE);
    return add_keys(vm, &names, WEFT_NIL);
}
