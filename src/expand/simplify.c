/* simplify.c: calls whose lambdas need no closure. */
#include "src/expand/syntax.h"

static bool is_fixed_lambda(const weft_node *node)
{
    return node->kind == WEFT_NODE_LAMBDA && !node->lambda->rest;
}

static bool is_thunk(const weft_node *node)
{
    return is_fixed_lambda(node) && node->variable_count == 0;
}

/* Whether CALL gives ARGC operands to the procedure NAME of (weft core). */
static bool calls_core(const weft_node *call, const char *name, size_t argc)
{
    if (call->count != 1 + argc || call->children[0]->kind != WEFT_NODE_GLOBAL)
        return false;
    const weft_cell *cell = WEFT_AS(weft_cell, call->children[0]->value);
    return cell->home->builtin && weft_is_named(cell->name, name);
}

/* What NAME means beside the procedure that CALL calls. */
static weft_node *core_node(weft_expander *expander, const weft_node *call, const char *name)
{
    return weft_expand_variable(expander, weft_intern(expander->vm, name),
                                &WEFT_AS(weft_cell, call->children[0]->value)->home->scope, NULL);
}

/* The body of dynamic-wind, with that of the middle thunk in it. */
static weft_node *open_wind(weft_expander *expander, const weft_node *call)
{
    enum { BEFORE, AFTER, OUTER, RESULTS, VARIABLES };
    static const char *const names[VARIABLES] = {"before", "after", "outer", "results"};
    weft_variable *variables[VARIABLES];
    for (int i = 0; i < VARIABLES; i++)
        variables[i] = weft_declare(expander, weft_intern(expander->vm, names[i]), NULL);
#define LOCAL(index) weft_local_node(expander, variables[index])
#define CALL(...) WEFT_NODE(expander, WEFT_NODE_CALL, __VA_ARGS__)
    weft_node *const values[VARIABLES] = {
        call->children[1], call->children[3],
        WEFT_NODE(expander, WEFT_NODE_SEQUENCE, CALL(LOCAL(BEFORE)),
                  CALL(core_node(expander, call, "%push-wind!"), LOCAL(BEFORE), LOCAL(AFTER))),
        call->children[2]->children[0]};
    weft_node *node = WEFT_NODE(expander, WEFT_NODE_SEQUENCE,
                                CALL(weft_primitive_node(expander, "%winds"), LOCAL(OUTER)),
                                CALL(LOCAL(AFTER)), LOCAL(RESULTS));
#undef LOCAL
#undef CALL
    for (int i = VARIABLES; i-- > 0;)
        node = weft_binding_node(expander, WEFT_NODE_LET, 1, &variables[i], &values[i], node);
    return node;
}

static weft_node *open_values(weft_expander *expander, const weft_node *call)
{
    weft_node *producer = call->children[1]->children[0], *consumer = call->children[2];
    weft_node *node = WEFT_NODE(expander, WEFT_NODE_RECEIVE, producer, consumer->children[0]);
    node->variables = consumer->variables;
    node->variable_count = consumer->variable_count;
    return node;
}

weft_node *weft_simplify_call(weft_expander *expander, weft_node *call)
{
    weft_node **parts = call->children;
    if (is_fixed_lambda(parts[0]) && parts[0]->variable_count == call->count - 1)
        return weft_binding_node(expander, WEFT_NODE_LET, call->count - 1, parts[0]->variables,
                                 parts + 1, parts[0]->children[0]);
    if (calls_core(call, "call-with-values", 2) && is_thunk(parts[1]) && is_fixed_lambda(parts[2]))
        return open_values(expander, call);
    if (calls_core(call, "dynamic-wind", 3) && is_thunk(parts[1]) && is_thunk(parts[2]) &&
        is_thunk(parts[3]))
        return open_wind(expander, call);
    return call;
}
