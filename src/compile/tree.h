/* tree.h: the tree that the expander makes and the compiler reads. */
#ifndef WEFT_TREE_H
#define WEFT_TREE_H

#include "src/code.h"

typedef struct weft_variable {
    uint64_t header;
    weft_value name; /* a symbol */
    int32_t id;      /* unique within a top-level form */
    unsigned references;
    bool assigned;
    bool early; /* it may be read before its definition has run */

    /* For the expander. */
    const struct weft_expander *expander;
    struct weft_body *body; /* while the definitions around it are being ordered */
    bool used_by_placed;    /* by a definition that already has its place */

    /* For the compiler. */
    struct weft_node *owner; /* the lambda whose frame holds it */
    struct weft_node *loop;  /* the lambda that it names, if calls to that are jumps */
    /* Of a letrec's variable, for find_loops. */
    const struct weft_node *tail;
    struct weft_node **callers; /* the lambda around each call that may be a jump */
    size_t caller_count, arity;
    bool boxed;
    bool captured;
    unsigned place; /* its register */
} weft_variable;

typedef enum weft_node_kind {
    WEFT_NODE_CONSTANT,   /* value */
    WEFT_NODE_LOCAL,      /* variable */
    WEFT_NODE_SET_LOCAL,  /* variable; the new value */
    WEFT_NODE_GLOBAL,     /* value is the cell */
    WEFT_NODE_SET_GLOBAL, /* value is the cell; the new value */
    WEFT_NODE_DEFINE,     /* likewise */
    WEFT_NODE_IF,         /* test, consequent, alternative */
    WEFT_NODE_LAMBDA,     /* variables, lambda; the body */
    WEFT_NODE_SEQUENCE,   /* one or more expressions */
    WEFT_NODE_LET,        /* variables; an expression for each, then the body */
    WEFT_NODE_LETREC,     /* unassigned variables; a lambda for each, then the body */
    WEFT_NODE_CALL,       /* operator, operands */
    WEFT_NODE_RECEIVE,    /* variables; the producing expression, the body */
} weft_node_kind;

typedef struct weft_lambda {
    weft_value name;       /* a symbol or #f */
    weft_value parameters; /* as written */
    weft_value documentation;
    bool rest;                /* its last variable takes the other arguments */
    uint8_t unused_registers; /* at the start of its frame */

    /* For the compiler. */
    struct weft_node *parent; /* the enclosing lambda; after analysis, one that has a frame */
    weft_variable *self;      /* the variable that is always this closure */
    weft_variable **free;     /* what it captures */
    size_t free_count;
    weft_table slots;        /* variable -> its index in `free', a fixnum */
    struct weft_label *head; /* of a loop */
} weft_lambda;

typedef struct weft_node {
    weft_node_kind kind;
    weft_position position;
    union {
        weft_value value;
        weft_variable *variable;
        weft_lambda *lambda;
    };
    weft_variable **variables;
    size_t variable_count;
    size_t count;
    struct weft_node *children[];
} weft_node;

static inline weft_node *weft_last_child(const weft_node *node)
{
    return node->children[node->count - 1];
}

/* The primitive that a call applies in line, or NULL. */
const weft_primitive *weft_inline_primitive(const weft_node *call);

/* Find the loops, the captured variables and those that need a box. */
void weft_analyse(weft_vm *vm, weft_node *lambda);

/* Bytecode for an analysed LAMBDA. */
weft_code *weft_generate(weft_vm *vm, weft_node *lambda, bool builtin);

/* TREE as Scheme, for people. */
weft_value weft_tree_to_source(weft_vm *vm, const weft_node *tree);

#endif
