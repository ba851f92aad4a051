/* analyse.c: where each variable lives. */
#include "src/compile/tree.h"

typedef struct analysis {
    weft_vm *vm;
    weft_node *lambda; /* whose frame is being described */
    size_t calls;      /* so far, that could capture a continuation */
} analysis;

static void analyse(analysis *state, weft_node *node);

const weft_primitive *weft_inline_primitive(const weft_node *call)
{
    const weft_node *callee = call->children[0];
    const weft_primitive *primitive =
        callee->kind == WEFT_NODE_CONSTANT ? weft_as_primitive(callee->value) : NULL;
    size_t argc = call->count - 1;
    bool fits = primitive && !primitive->control && argc >= (size_t)primitive->minimum &&
                argc <= (size_t)primitive->maximum;
    return fits ? primitive : NULL;
}

/* Loops */

/* Whether each lambda from INNER out to OUTER, which is not one of them, is a loop. */
static bool only_loops_between(const weft_node *inner, const weft_node *outer)
{
    while (inner != outer && inner->lambda->self && inner->lambda->self->loop)
        inner = inner->lambda->parent;
    return inner == outer;
}

/* Make LETREC's variables loops if every use of them is a call in its own tail position. WITHIN is
 * the lambda around it. */
static void try_loops(const weft_node *letrec, const weft_node *within)
{
    bool possible = true;
    for (size_t i = 0; i < letrec->variable_count; i++) {
        weft_variable *variable = letrec->variables[i];
        variable->loop = letrec->children[i];
        possible &= !variable->loop->lambda->rest && variable->caller_count == variable->references;
    }
    for (size_t i = 0; i < letrec->variable_count; i++)
        for (size_t j = 0; possible && j < letrec->variables[i]->caller_count; j++)
            possible = only_loops_between(letrec->variables[i]->callers[j], within);
    for (size_t i = 0; !possible && i < letrec->variable_count; i++)
        letrec->variables[i]->loop = NULL;
}

static bool passes_on_tail(const weft_node *node, size_t child)
{
    switch (node->kind) {
    case WEFT_NODE_IF: return child > 0;
    case WEFT_NODE_LETREC: return true;
    case WEFT_NODE_LAMBDA:
    case WEFT_NODE_SEQUENCE:
    case WEFT_NODE_LET:
    case WEFT_NODE_RECEIVE: return child + 1 == node->count;
    default: return false;
    }
}

/* TAIL is the outermost node that NODE would be in tail position of, if every procedure around it
 * were a loop. A jump has the same one as its letrec. WITHIN is the lambda around NODE. */
static void find_loops(weft_vm *vm, weft_node *node, const weft_node *tail, weft_node *within)
{
    weft_c_stack_check(vm);
    if (node->kind == WEFT_NODE_LAMBDA) {
        node->lambda->parent = within;
        within = node;
    }
    for (size_t i = 0; node->kind == WEFT_NODE_LETREC && i < node->variable_count; i++) {
        node->variables[i]->tail = tail;
        node->variables[i]->arity = node->children[i]->variable_count;
        node->children[i]->lambda->self = node->variables[i];
    }
    if (node->kind == WEFT_NODE_CALL && node->children[0]->kind == WEFT_NODE_LOCAL) {
        weft_variable *callee = node->children[0]->variable;
        if (callee->tail == tail && callee->arity == node->count - 1)
            WEFT_PUSH(vm, callee->callers, callee->caller_count, within);
    }
    for (size_t i = 0; i < node->count; i++)
        find_loops(vm, node->children[i], passes_on_tail(node, i) ? tail : node->children[i],
                   within);
    if (node->kind == WEFT_NODE_LETREC)
        try_loops(node, within);
}

/* Captures and boxes */

static void refer(analysis *state, weft_variable *variable)
{
    for (weft_node *user = state->lambda; user && user != variable->owner;
         user = user->lambda->parent) {
        weft_lambda *lambda = user->lambda;
        if (lambda->self == variable ||
            weft_table_get(&lambda->slots, weft_object(variable)) != WEFT_UNBOUND)
            return;
        variable->captured = true;
        weft_table_put(state->vm, &lambda->slots, weft_object(variable),
                       weft_fixnum((int64_t)lambda->free_count));
        WEFT_PUSH(state->vm, lambda->free, lambda->free_count, variable);
    }
}

/* A continuation copies registers, so an assigned variable can stay in one only while no
 * continuation can be captured. */
static void analyse_scope(analysis *state, const weft_node *binder)
{
    size_t calls_before = state->calls;
    for (size_t i = 0; i < binder->variable_count; i++)
        binder->variables[i]->owner = state->lambda;
    analyse(state, weft_last_child(binder));
    for (size_t i = 0; i < binder->variable_count; i++) {
        weft_variable *variable = binder->variables[i];
        variable->boxed = variable->early || (variable->assigned &&
                                              (variable->captured || state->calls != calls_before));
    }
}

static void analyse_letrec(analysis *state, weft_node *letrec)
{
    for (size_t i = 0; i < letrec->variable_count; i++)
        letrec->variables[i]->owner = state->lambda;
    for (size_t i = 0; i < letrec->variable_count; i++) {
        if (letrec->variables[i]->loop)
            analyse_scope(state, letrec->children[i]);
        else
            analyse(state, letrec->children[i]);
    }
    analyse(state, weft_last_child(letrec));
}

static bool is_jump(const weft_node *call)
{
    return call->children[0]->kind == WEFT_NODE_LOCAL && call->children[0]->variable->loop;
}

static void analyse(analysis *state, weft_node *node)
{
    weft_c_stack_check(state->vm);
    switch (node->kind) {
    case WEFT_NODE_LAMBDA:
        node->lambda->parent = state->lambda;
        analyse_scope(&(analysis){state->vm, node, 0}, node);
        return;
    case WEFT_NODE_LETREC: analyse_letrec(state, node); return;
    case WEFT_NODE_LET:
    case WEFT_NODE_RECEIVE:
        for (size_t i = 0; i + 1 < node->count; i++)
            analyse(state, node->children[i]);
        analyse_scope(state, node);
        return;
    case WEFT_NODE_LOCAL:
    case WEFT_NODE_SET_LOCAL: refer(state, node->variable); break;
    case WEFT_NODE_CALL: state->calls += !is_jump(node) && !weft_inline_primitive(node); break;
    default: break;
    }
    for (size_t i = 0; i < node->count; i++)
        analyse(state, node->children[i]);
}

void weft_analyse(weft_vm *vm, weft_node *lambda)
{
    find_loops(vm, lambda, lambda, NULL);
    analyse_scope(&(analysis){vm, lambda, 0}, lambda);
}
