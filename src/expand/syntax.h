/* syntax.h: identifiers, macros and the state of an expansion.
 *
 * Hygiene is by renaming. Each identifier that a macro inserts is a fresh alias, which binds like
 * any name and otherwise means what its original meant where the macro was defined. */
#ifndef WEFT_SYNTAX_H
#define WEFT_SYNTAX_H

#include "src/compile/tree.h"
#include "src/library.h"

typedef struct weft_alias {
    uint64_t header;
    weft_value original; /* a symbol or another alias */
    weft_scope *scope;
    /* Environment -> what it is defined as there. Kept here, the definition dies with the alias. */
    weft_table definitions;
} weft_alias;

/* The expansion of one top-level form. */
typedef struct weft_expander {
    weft_vm *vm;
    weft_environment *environment;
    weft_position position; /* of the innermost form that has one */
    int32_t variable_count;
    size_t effort; /* items that syntax-rules has matched or made on the way to this form */
    const weft_node *unknown; /* the outermost operator around this form that has no meaning */
    struct weft_toplevel *toplevel; /* the sequence that the form is part of, or NULL */
} weft_expander;

weft_expander *weft_expander_new(weft_vm *vm, weft_environment *environment,
                                 weft_position position);

/* Forms that bodies and the top level recognise. */
typedef enum weft_role {
    WEFT_ROLE_NONE,
    WEFT_ROLE_BEGIN,
    WEFT_ROLE_DEFINE,
    WEFT_ROLE_DEFINE_SYNTAX,
    WEFT_ROLE_SYNTAX_RULES,
    WEFT_ROLE_ER_TRANSFORMER,
    WEFT_ROLE_IMPORT,
    WEFT_ROLE_DEFINE_LIBRARY,
} weft_role;

/* Syntax defined in C. One with neither function is meaningless as an expression. */
typedef struct weft_special_form {
    const char *name;
    const char *usage; /* what follows the name */
    const char *documentation;
    weft_node *(*expand)(weft_expander *expander, weft_value form, weft_scope *scope);
    weft_value (*rewrite)(weft_expander *expander, weft_value form);
    size_t shortest; /* operands */
    size_t longest;
    weft_role role;
} weft_special_form;

/* Ends with a NULL name. */
extern const weft_special_form weft_special_forms[];

typedef struct weft_macro {
    uint64_t header;
    const weft_special_form *special; /* or else */
    weft_value transformer; /* a syntax-rules form's operands, or a cell with a procedure */
    weft_scope *scope;      /* where it was defined */
    weft_value documentation;
} weft_macro;

/* Identifiers: identifier.c */

static inline bool weft_is_identifier(weft_value value)
{
    return weft_has_type(value, WEFT_SYMBOL) || weft_has_type(value, WEFT_ALIAS);
}

weft_value weft_alias_new(weft_vm *vm, weft_value original, weft_scope *scope);
/* The alias of IDENTIFIER in one use of a macro, whose earlier aliases are in RENAMES. */
weft_value weft_rename(weft_vm *vm, weft_table *renames, weft_value identifier, weft_scope *scope);

static inline weft_value weft_identifier_symbol(weft_value identifier)
{
    while (weft_has_type(identifier, WEFT_ALIAS))
        identifier = WEFT_AS(weft_alias, identifier)->original;
    return identifier;
}

/* Whether FORM is an identifier spelled NAME, whatever it means. */
static inline bool weft_is_named(weft_value form, const char *name)
{
    form = weft_identifier_symbol(form);
    return weft_has_type(form, WEFT_SYMBOL) && weft_length(form) == strlen(name) &&
           !memcmp(weft_symbol_name(form), name, strlen(name));
}

/* The pairs before LIST's end; -1 when it is circular. */
ptrdiff_t weft_count_pairs(weft_value list);
/* DATUM with each alias replaced by its symbol; DATUM itself when it has none. */
weft_value weft_strip_aliases(weft_vm *vm, weft_value datum);

weft_scope *weft_scope_new(weft_vm *vm, weft_scope *parent);
void weft_scope_bind(weft_vm *vm, weft_scope *scope, weft_value identifier, weft_value meaning);
/* The variable, cell or macro that IDENTIFIER means, or WEFT_UNBOUND. HOME, unless NULL, gets the
 * environment in which the search ended. */
weft_value weft_resolve(weft_vm *vm, weft_value identifier, weft_scope *scope,
                        weft_environment **home);
bool weft_same_meaning(weft_vm *vm, weft_value left, weft_scope *left_scope, weft_value right,
                       weft_scope *right_scope);
/* Whether FORM is an identifier that means the special form NAME. */
bool weft_is_keyword(weft_vm *vm, weft_value form, weft_scope *scope, const char *name);

/* Macros: macro.c, rules.c */

weft_value weft_macro_new(weft_vm *vm, const weft_special_form *special, weft_value transformer,
                          weft_scope *scope);
/* The macro that the transformer SPECIFICATION describes. */
weft_value weft_expand_transformer(weft_expander *expander, weft_value specification,
                                   weft_scope *scope);
/* Rewrite *FORM while it is a use of a macro. Returns the special form that it then is, or NULL. */
const weft_special_form *weft_expand_head(weft_expander *expander, weft_value *form,
                                          weft_scope *scope);
/* A checked copy of a syntax-rules form's OPERANDS. */
weft_value weft_prepare_rules(weft_expander *expander, weft_value operands, weft_scope *scope);
weft_value weft_apply_rules(weft_expander *expander, const weft_macro *macro, weft_value form,
                            weft_scope *scope);

/* Expressions: expression.c, special.c, quasiquote.c, simplify.c */

_Noreturn void weft_syntax_error(weft_expander *expander, const char *message, weft_value form);
/* FORM, a use of the special form NAME, does not have its shape. */
_Noreturn void weft_malformed(weft_expander *expander, const char *name, weft_value form);

weft_node *weft_node_new(weft_expander *expander, weft_node_kind kind, size_t count,
                         weft_node *const *children);
#define WEFT_NODE(expander, kind, ...)                                                             \
    weft_node_new(expander, kind, sizeof((weft_node *[]){__VA_ARGS__}) / sizeof(weft_node *),      \
                  (weft_node *[]){__VA_ARGS__})
weft_node *weft_constant_node(weft_expander *expander, weft_value value);
weft_node *weft_primitive_node(weft_expander *expander, const char *name);
weft_node *weft_local_node(weft_expander *expander, weft_variable *variable);
/* A node of KIND that binds the COUNT VARIABLES to VALUES in BODY. */
weft_node *weft_binding_node(weft_expander *expander, weft_node_kind kind, size_t count,
                             weft_variable **variables, weft_node *const *values, weft_node *body);
weft_node *weft_sequence_node(weft_expander *expander, size_t count, weft_node *const *nodes);

/* A new variable. SCOPE may be NULL for one that no name refers to. */
weft_variable *weft_declare(weft_expander *expander, weft_value identifier, weft_scope *scope);
/* What IDENTIFIER, which names no macro, reads; with VALUE, what assigns to it. */
weft_node *weft_expand_variable(weft_expander *expander, weft_value identifier, weft_scope *scope,
                                weft_node *value);
/* The form that is PAIR's car, at the position that PAIR holds. */
weft_node *weft_expand_car(weft_expander *expander, weft_value pair, weft_scope *scope);
weft_node **weft_expand_each(weft_expander *expander, weft_value forms, weft_scope *scope,
                             size_t *count);
weft_node *weft_expand_lambda(weft_expander *expander, weft_value parameters, weft_value body,
                              weft_scope *scope);
/* CALL, or the same with the bodies of the lambdas that it applies where they stand. */
weft_node *weft_simplify_call(weft_expander *expander, weft_node *call);
/* Let NODE, if it makes a procedure, take the name of IDENTIFIER. */
weft_node *weft_name_node(weft_node *node, weft_value identifier);
/* (begin . FORMS), whatever `begin' means where that goes. */
weft_value weft_begin_form(weft_vm *vm, weft_value forms);
weft_node *weft_expand_quasiquote(weft_expander *expander, weft_value form, weft_scope *scope);

/* Definitions: body.c, toplevel.c, inclusion.c */

/* A definition, or with no name an expression, that waits for the names around it. */
typedef struct weft_entry {
    weft_value identifier; /* or #f */
    weft_value parameters; /* WEFT_UNBOUND unless it is (define (name . parameters) . body) */
    weft_value forms;      /* the body, or a list of the one expression */
    weft_value documentation;
    weft_position position;
} weft_entry;

/* What a body or the top level does with each form of a sequence, after macros and `begin'. */
typedef struct weft_scanner {
    weft_expander *expander;
    weft_scope *scope;
    void (*take)(struct weft_scanner *scanner, weft_role role, weft_value form);
} weft_scanner;

void weft_scan(weft_scanner *scanner, weft_value forms);
/* The parts of a `define' or `define-syntax' form, or else of an expression. */
weft_entry weft_parse_entry(weft_expander *expander, weft_role role, weft_value form);
/* The BINDINGS of FORM, a use of the special form NAME. */
weft_entry *weft_parse_bindings(weft_expander *expander, const char *name, weft_value form,
                                weft_value bindings, size_t *count);
weft_node *weft_expand_entry(weft_expander *expander, const weft_entry *entry, weft_scope *scope);
/* Bind the macro of a define-syntax ENTRY in SCOPE. */
void weft_define_macro(weft_expander *expander, const weft_entry *entry, weft_scope *scope);

weft_node *weft_expand_body(weft_expander *expander, weft_value forms, weft_scope *scope);
/* (letrec* BINDINGS . BODY). */
weft_node *weft_expand_letrec(weft_expander *expander, weft_value form, weft_scope *scope);
/* BODY, with the COUNT VARIABLES bound to LAMBDAS that may use them. */
weft_node *weft_bind_procedures(weft_expander *expander, size_t count, weft_variable **variables,
                                weft_node *const *lambdas, weft_node *body);
void weft_note_use(weft_vm *vm, weft_variable *variable);

/* Expand and run FORMS, a library's body. */
void weft_run_body(weft_vm *vm, weft_value forms, weft_environment *environment);
/* A macro's transformer may use the definitions that stand before it at the top level. */
void weft_run_earlier_forms(weft_expander *expander);
/* Compile and run NODE now. */
void weft_run_node(weft_expander *expander, weft_node *node);
/* Import each of SETS into the expander's environment. */
void weft_import_each(weft_expander *expander, weft_value sets);
/* FORM's expansion, as Scheme. */
weft_value weft_expand_to_source(weft_vm *vm, weft_value form, weft_environment *environment);

/* The forms that the first true clause of a cond-expand holds. */
weft_value weft_select_clause(weft_expander *expander, weft_value form);
/* The forms in the files that an include form names. */
weft_value weft_read_included(weft_expander *expander, weft_value form, bool fold_case);

#endif
