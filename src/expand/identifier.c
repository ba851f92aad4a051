/* identifier.c: aliases, and what a name means in a scope. */
#include "src/expand/syntax.h"

weft_value weft_alias_new(weft_vm *vm, weft_value original, weft_scope *scope)
{
    weft_alias *alias = weft_allocate(vm, sizeof *alias);
    *alias = (weft_alias){.header = WEFT_ALIAS, .original = original, .scope = scope};
    return weft_object(alias);
}

weft_value weft_rename(weft_vm *vm, weft_table *renames, weft_value identifier, weft_scope *scope)
{
    weft_value alias = weft_table_get(renames, identifier);
    if (alias == WEFT_UNBOUND) {
        alias = weft_alias_new(vm, identifier, scope);
        weft_table_put(vm, renames, identifier, alias);
    }
    return alias;
}

ptrdiff_t weft_count_pairs(weft_value list)
{
    weft_walk walk = {0};
    while (weft_is_pair(list) && !weft_walk_repeats(&walk, list))
        list = weft_cdr(list);
    return weft_is_pair(list) ? -1 : (ptrdiff_t)walk.steps;
}

/* What the reader made has no alias in it. */
static bool may_hold_alias(weft_value datum)
{
    return weft_is_pair(datum) ? weft_pair_position(datum) == WEFT_NO_POSITION
                               : weft_has_type(datum, WEFT_VECTOR);
}

static weft_value *parts_of(weft_value datum, size_t *count)
{
    *count = weft_is_pair(datum) ? 2 : weft_length(datum);
    return weft_is_pair(datum) ? &weft_car(datum) : weft_items(datum);
}

/* A quick look, without a record of what has been seen. It gives up, with false, on what is deep or
 * circular, or uses up STEPS. */
static bool is_plainly_free_of_aliases(weft_value datum, int depth, ptrdiff_t *steps)
{
    if (!may_hold_alias(datum))
        return !weft_has_type(datum, WEFT_ALIAS);
    ptrdiff_t count = weft_is_pair(datum) ? weft_count_pairs(datum) : (ptrdiff_t)weft_length(datum);
    if (depth == 0 || count < 0 || (*steps -= count) < 0)
        return false;
    if (!weft_is_pair(datum)) {
        for (ptrdiff_t i = 0; i < count; i++)
            if (!is_plainly_free_of_aliases(weft_items(datum)[i], depth - 1, steps))
                return false;
        return true;
    }
    for (; weft_is_pair(datum); datum = weft_cdr(datum))
        if (!is_plainly_free_of_aliases(weft_car(datum), depth - 1, steps))
            return false;
    return is_plainly_free_of_aliases(datum, depth - 1, steps);
}

/* Enter in SEEN each pair and vector under DATUM, and say whether an alias is among their parts. */
static bool find_aliases(weft_vm *vm, weft_value datum, weft_table *seen)
{
    bool found = false;
    weft_table_put(vm, seen, datum, datum);
    for (weft_value work = WEFT_LIST(vm, datum); work != WEFT_NIL;) {
        size_t count;
        const weft_value *parts = parts_of(weft_car(work), &count);
        work = weft_cdr(work);
        for (size_t i = 0; i < count; i++) {
            found |= weft_has_type(parts[i], WEFT_ALIAS);
            if (may_hold_alias(parts[i]) && weft_table_get(seen, parts[i]) == WEFT_UNBOUND) {
                weft_table_put(vm, seen, parts[i], parts[i]);
                work = weft_cons(vm, parts[i], work);
            }
        }
    }
    return found;
}

weft_value weft_strip_aliases(weft_vm *vm, weft_value datum)
{
    weft_table copies = {0};
    enum { QUICK_DEPTH = 32, QUICK_STEPS = 4000000 };
    if (!may_hold_alias(datum) ||
        is_plainly_free_of_aliases(datum, QUICK_DEPTH, &(ptrdiff_t){QUICK_STEPS}) ||
        !find_aliases(vm, datum, &copies))
        return weft_identifier_symbol(datum);
    size_t cursor = 0, count;
    for (weft_table_entry *entry; (entry = weft_table_next(&copies, &cursor));)
        entry->value = weft_is_pair(entry->key)
                           ? weft_cons(vm, WEFT_NIL, WEFT_NIL)
                           : weft_vector_new(vm, weft_length(entry->key), WEFT_NIL);
    cursor = 0;
    for (weft_table_entry *entry; (entry = weft_table_next(&copies, &cursor));) {
        const weft_value *from = parts_of(entry->key, &count);
        weft_value *to = parts_of(entry->value, &count);
        for (size_t i = 0; i < count; i++)
            to[i] = may_hold_alias(from[i]) ? weft_table_get(&copies, from[i])
                                            : weft_identifier_symbol(from[i]);
    }
    return weft_table_get(&copies, datum);
}

weft_scope *weft_scope_new(weft_vm *vm, weft_scope *parent)
{
    weft_scope *scope = weft_allocate(vm, sizeof *scope);
    scope->parent = parent;
    scope->environment = parent->environment;
    return scope;
}

void weft_scope_bind(weft_vm *vm, weft_scope *scope, weft_value identifier, weft_value meaning)
{
    weft_alias *alias =
        weft_has_type(identifier, WEFT_ALIAS) ? WEFT_AS(weft_alias, identifier) : NULL;
    /* An image finds a built-in library's definitions in its scope. */
    if (alias && !scope->parent && !scope->environment->builtin) {
        weft_table_put(vm, &alias->definitions, weft_object(scope->environment), meaning);
        return;
    }
    if (scope->parent)
        *WEFT_AS(uint64_t, identifier) |= WEFT_IDENTIFIER_BOUND;
    weft_table_put(vm, &scope->bindings, identifier, meaning);
}

weft_value weft_resolve(weft_vm *vm, weft_value identifier, weft_scope *scope,
                        weft_environment **home)
{
    for (;;) {
        if (home)
            *home = scope->environment;
        bool is_alias = weft_has_type(identifier, WEFT_ALIAS);
        bool may_be_local = *WEFT_AS(uint64_t, identifier) & WEFT_IDENTIFIER_BOUND;
        for (const weft_scope *level = scope; may_be_local && level->parent;
             level = level->parent) {
            weft_value meaning = weft_table_get(&level->bindings, identifier);
            if (meaning != WEFT_UNBOUND)
                return meaning;
        }
        weft_value meaning = weft_environment_find(vm, scope->environment, identifier);
        if (!is_alias || meaning != WEFT_UNBOUND)
            return meaning;
        scope = WEFT_AS(weft_alias, identifier)->scope;
        identifier = WEFT_AS(weft_alias, identifier)->original;
    }
}

/* Keywords such as `else' match by name in a program that has not imported them. */
static bool is_free(weft_value meaning)
{
    if (weft_has_type(meaning, WEFT_MACRO))
        return WEFT_AS(weft_macro, meaning)->special != NULL;
    return meaning == WEFT_UNBOUND || (weft_has_type(meaning, WEFT_CELL) &&
                                       WEFT_AS(weft_cell, meaning)->value == WEFT_UNBOUND);
}

bool weft_same_meaning(weft_vm *vm, weft_value left, weft_scope *left_scope, weft_value right,
                       weft_scope *right_scope)
{
    weft_value left_meaning = weft_resolve(vm, left, left_scope, NULL);
    weft_value right_meaning = weft_resolve(vm, right, right_scope, NULL);
    if (left_meaning == right_meaning && left_meaning != WEFT_UNBOUND)
        return true;
    return is_free(left_meaning) && is_free(right_meaning) &&
           weft_identifier_symbol(left) == weft_identifier_symbol(right);
}

bool weft_is_keyword(weft_vm *vm, weft_value form, weft_scope *scope, const char *name)
{
    if (!weft_is_identifier(form))
        return false;
    weft_value meaning = weft_resolve(vm, form, scope, NULL);
    const weft_special_form *special =
        weft_has_type(meaning, WEFT_MACRO) ? WEFT_AS(weft_macro, meaning)->special : NULL;
    return (special && !strcmp(special->name, name)) ||
           (is_free(meaning) && weft_is_named(form, name));
}
