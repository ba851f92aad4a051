/* expression.c: from forms to trees: variables, calls and lambda. */
#include "src/expand/syntax.h"

weft_expander *weft_expander_new(weft_vm *vm, weft_environment *environment, weft_position position)
{
    weft_expander *expander = weft_allocate(vm, sizeof *expander);
    *expander = (weft_expander){.vm = vm, .environment = environment, .position = position};
    return expander;
}

void weft_syntax_error(weft_expander *expander, const char *message, weft_value form)
{
    weft_vm *vm = expander->vm;
    /* Forms that were meant for a macro are seldom good expressions. */
    if (expander->unknown) {
        const weft_cell *cell = WEFT_AS(weft_cell, expander->unknown->value);
        const char *hint = weft_macro_hint(vm, cell);
        if (hint)
            weft_raise_hint_at(vm, "syntax", expander->unknown->position, hint, "unbound variable",
                               WEFT_LIST(vm, cell->name));
    }
    weft_raise_at(vm, "syntax", expander->position, message,
                  WEFT_LIST(vm, weft_strip_aliases(vm, form)));
}

void weft_malformed(weft_expander *expander, const char *name, weft_value form)
{
    const weft_special_form *special = weft_special_forms;
    while (strcmp(special->name, name) != 0)
        special++;
    weft_syntax_error(
        expander,
        weft_format(expander->vm, "%s: expected (%s %s), not", name, name, special->usage), form);
}

/* Nodes */

weft_node *weft_node_new(weft_expander *expander, weft_node_kind kind, size_t count,
                         weft_node *const *children)
{
    weft_node *node = weft_allocate(expander->vm, sizeof *node + count * sizeof(weft_node *));
    node->kind = kind;
    node->position = expander->position;
    node->count = count;
    for (size_t i = 0; children && i < count; i++)
        node->children[i] = children[i];
    return node;
}

weft_node *weft_constant_node(weft_expander *expander, weft_value value)
{
    weft_node *node = weft_node_new(expander, WEFT_NODE_CONSTANT, 0, NULL);
    node->value = value;
    return node;
}

weft_node *weft_primitive_node(weft_expander *expander, const char *name)
{
    return weft_expand_variable(expander, weft_intern(expander->vm, name),
                                &expander->vm->primitives->scope, NULL);
}

weft_node *weft_local_node(weft_expander *expander, weft_variable *variable)
{
    weft_node *node = weft_node_new(expander, WEFT_NODE_LOCAL, 0, NULL);
    node->variable = variable;
    variable->references++;
    return node;
}

weft_node *weft_binding_node(weft_expander *expander, weft_node_kind kind, size_t count,
                             weft_variable **variables, weft_node *const *values, weft_node *body)
{
    if (count == 0)
        return body;
    weft_node *node = weft_node_new(expander, kind, count + 1, NULL);
    memcpy(node->children, values, count * sizeof(weft_node *));
    node->children[count] = body;
    node->variables = weft_allocate(expander->vm, count * sizeof(weft_variable *));
    memcpy(node->variables, variables, count * sizeof(weft_variable *));
    node->variable_count = count;
    return node;
}

weft_node *weft_sequence_node(weft_expander *expander, size_t count, weft_node *const *nodes)
{
    if (count <= 1)
        return count ? nodes[0] : weft_constant_node(expander, WEFT_VOID);
    return weft_node_new(expander, WEFT_NODE_SEQUENCE, count, nodes);
}

static bool calls_primitive(const weft_node *call, const char *name)
{
    const weft_node *callee = call->children[0];
    return callee->kind == WEFT_NODE_CONSTANT && weft_as_primitive(callee->value) &&
           !strcmp(weft_as_primitive(callee->value)->name, name);
}

weft_node *weft_name_node(weft_node *node, weft_value identifier)
{
    if (node->kind == WEFT_NODE_LAMBDA && node->lambda->name == WEFT_FALSE)
        node->lambda->name = weft_identifier_symbol(identifier);
    if (node->kind == WEFT_NODE_CALL && calls_primitive(node, "%case-lambda"))
        for (size_t i = 1; i < node->count; i++)
            weft_name_node(node->children[i], identifier);
    return node;
}

/* Variables */

weft_variable *weft_declare(weft_expander *expander, weft_value identifier, weft_scope *scope)
{
    if (!weft_is_identifier(identifier))
        weft_syntax_error(expander, "only an identifier can be bound, not", identifier);
    if (scope && weft_table_get(&scope->bindings, identifier) != WEFT_UNBOUND)
        weft_syntax_error(expander, "bound twice in one scope", identifier);
    weft_variable *variable = weft_allocate(expander->vm, sizeof *variable);
    *variable = (weft_variable){.header = WEFT_VARIABLE,
                                .name = weft_identifier_symbol(identifier),
                                .id = expander->variable_count++,
                                .expander = expander};
    if (scope)
        weft_scope_bind(expander->vm, scope, identifier, weft_object(variable));
    return variable;
}

static weft_node *access_local(weft_expander *expander, weft_variable *variable, weft_node *value)
{
    if (variable->expander != expander)
        weft_syntax_error(expander,
                          "a macro transformer cannot use a local variable from outside it",
                          variable->name);
    weft_note_use(expander->vm, variable);
    if (!value)
        return weft_local_node(expander, variable);
    weft_node *node = WEFT_NODE(expander, WEFT_NODE_SET_LOCAL, value);
    node->variable = variable;
    variable->assigned = true;
    return node;
}

weft_node *weft_expand_variable(weft_expander *expander, weft_value identifier, weft_scope *scope,
                                weft_node *value)
{
    weft_environment *home;
    weft_value meaning = weft_resolve(expander->vm, identifier, scope, &home);
    if (weft_has_type(meaning, WEFT_VARIABLE))
        return access_local(expander, WEFT_AS(weft_variable, meaning), value);
    if (weft_has_type(meaning, WEFT_MACRO))
        weft_syntax_error(expander, "syntax cannot be used as a variable", identifier);

    weft_cell *cell = meaning == WEFT_UNBOUND ? NULL : WEFT_AS(weft_cell, meaning);
    if (cell && !value && cell->home == expander->vm->primitives)
        return weft_constant_node(expander, cell->value);
    if (cell && value && cell->home != home && !(home->autoloads && cell->home->builtin))
        weft_syntax_error(expander, "set!: cannot assign to an imported variable", identifier);
    if (!cell || (value && cell->home != home))
        cell = weft_environment_cell(expander->vm, home, weft_identifier_symbol(identifier));
    if (weft_cell_is_unknown(cell) && !cell->similar)
        cell->similar = weft_similar_local(cell->name, scope);
    weft_node *node = weft_node_new(expander, value ? WEFT_NODE_SET_GLOBAL : WEFT_NODE_GLOBAL,
                                    value != NULL, &value);
    node->value = weft_object(cell);
    return node;
}

/* Procedures and calls */

weft_node *weft_expand_lambda(weft_expander *expander, weft_value parameters, weft_value body,
                              weft_scope *scope)
{
    weft_vm *vm = expander->vm;
    weft_node *node = weft_node_new(expander, WEFT_NODE_LAMBDA, 1, NULL);
    node->lambda = weft_allocate(vm, sizeof(weft_lambda));
    node->lambda->name = node->lambda->documentation = WEFT_FALSE;
    node->lambda->parameters = weft_strip_aliases(vm, parameters);
    scope = weft_scope_new(vm, scope);
    for (; weft_is_pair(parameters); parameters = weft_cdr(parameters))
        WEFT_PUSH(vm, node->variables, node->variable_count,
                  weft_declare(expander, weft_car(parameters), scope));
    node->lambda->rest = parameters != WEFT_NIL;
    if (node->lambda->rest)
        WEFT_PUSH(vm, node->variables, node->variable_count,
                  weft_declare(expander, parameters, scope));
    if (weft_list_length(body) > 1 && weft_has_type(weft_car(body), WEFT_STRING)) {
        node->lambda->documentation = weft_car(body);
        body = weft_cdr(body);
    }
    node->children[0] = weft_expand_body(expander, body, scope);
    return node;
}

static weft_node *expand_call(weft_expander *expander, weft_value form, weft_scope *scope)
{
    ptrdiff_t count = weft_list_length(form);
    if (count < 0)
        weft_syntax_error(expander, "a call must be a proper list", form);
    weft_node *call = weft_node_new(expander, WEFT_NODE_CALL, (size_t)count, NULL);
    const weft_node *callee = call->children[0] = weft_expand_car(expander, form, scope);
    const weft_node *outer = expander->unknown;
    if (!outer && callee->kind == WEFT_NODE_GLOBAL &&
        weft_cell_is_unknown(WEFT_AS(weft_cell, callee->value)))
        expander->unknown = callee;
    /* A transformer among the operands can change the form. */
    for (ptrdiff_t i = 1; i < count; i++) {
        if (!weft_is_pair(form = weft_cdr(form)))
            weft_syntax_error(expander, "a call must be a proper list", form);
        call->children[i] = weft_expand_car(expander, form, scope);
    }
    expander->unknown = outer;
    return weft_simplify_call(expander, call);
}

static weft_node *expand(weft_expander *expander, weft_value form, weft_scope *scope)
{
    weft_c_stack_check(expander->vm);
    weft_position outer = expander->position;
    size_t effort = expander->effort;
    const weft_special_form *special = weft_expand_head(expander, &form, scope);
    weft_node *node;
    if (special && !special->expand)
        weft_syntax_error(expander,
                          weft_format(expander->vm,
                                      "%s: not allowed where an expression is expected",
                                      special->name),
                          form);
    if (form == WEFT_NIL)
        weft_syntax_error(expander, "an empty list must be quoted", form);
    if (special)
        node = special->expand(expander, form, scope);
    else if (weft_is_pair(form))
        node = expand_call(expander, form, scope);
    else if (weft_is_identifier(form))
        node = weft_expand_variable(expander, form, scope, NULL);
    else
        node = weft_constant_node(expander, weft_strip_aliases(expander->vm, form));
    expander->position = outer;
    expander->effort = effort;
    return node;
}

weft_node *weft_expand_car(weft_expander *expander, weft_value pair, weft_scope *scope)
{
    weft_position outer = expander->position;
    if (weft_car_position(pair) != WEFT_NO_POSITION)
        expander->position = weft_car_position(pair);
    weft_node *node = expand(expander, weft_car(pair), scope);
    expander->position = outer;
    return node;
}

weft_node **weft_expand_each(weft_expander *expander, weft_value forms, weft_scope *scope,
                             size_t *count)
{
    weft_node **nodes = NULL;
    for (*count = 0; weft_is_pair(forms); forms = weft_cdr(forms))
        WEFT_PUSH(expander->vm, nodes, *count, weft_expand_car(expander, forms, scope));
    return nodes;
}
