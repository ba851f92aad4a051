/* special.c: the syntax that is defined in C. The rest is in (weft core). */
#include "src/expand/syntax.h"
#include "src/text.h"

static weft_node *expand_quote(weft_expander *expander, weft_value form, weft_scope *scope)
{
    (void)scope;
    return weft_constant_node(expander, weft_strip_aliases(expander->vm, weft_cadr(form)));
}

static weft_node *expand_if(weft_expander *expander, weft_value form, weft_scope *scope)
{
    size_t count;
    weft_node **parts = weft_expand_each(expander, weft_cdr(form), scope, &count);
    return WEFT_NODE(expander, WEFT_NODE_IF, parts[0], parts[1],
                     count > 2 ? parts[2] : weft_constant_node(expander, WEFT_VOID));
}

static weft_node *expand_set(weft_expander *expander, weft_value form, weft_scope *scope)
{
    weft_value identifier = weft_cadr(form);
    if (!weft_is_identifier(identifier))
        weft_malformed(expander, "set!", form);
    weft_node *value = weft_expand_car(expander, weft_cddr(form), scope);
    return weft_expand_variable(expander, identifier, scope, weft_name_node(value, identifier));
}

static weft_node *expand_begin(weft_expander *expander, weft_value form, weft_scope *scope)
{
    size_t count;
    weft_node **nodes = weft_expand_each(expander, weft_cdr(form), scope, &count);
    return weft_sequence_node(expander, count, nodes);
}

static weft_node *expand_and(weft_expander *expander, weft_value form, weft_scope *scope)
{
    size_t count;
    weft_node **tests = weft_expand_each(expander, weft_cdr(form), scope, &count);
    weft_node *node = count ? tests[--count] : weft_constant_node(expander, WEFT_TRUE);
    while (count-- > 0)
        node = WEFT_NODE(expander, WEFT_NODE_IF, tests[count], node,
                         weft_constant_node(expander, WEFT_FALSE));
    return node;
}

static weft_node *expand_or(weft_expander *expander, weft_value form, weft_scope *scope)
{
    size_t count;
    weft_node **tests = weft_expand_each(expander, weft_cdr(form), scope, &count);
    weft_node *node = count ? tests[--count] : weft_constant_node(expander, WEFT_FALSE);
    while (count > 0) {
        weft_variable *first = weft_declare(expander, weft_intern(expander->vm, "first"), NULL);
        node = WEFT_NODE(expander, WEFT_NODE_IF, weft_local_node(expander, first),
                         weft_local_node(expander, first), node);
        node = weft_binding_node(expander, WEFT_NODE_LET, 1, &first, &tests[--count], node);
    }
    return node;
}

static weft_node *expand_lambda(weft_expander *expander, weft_value form, weft_scope *scope)
{
    return weft_expand_lambda(expander, weft_cadr(form), weft_cddr(form), scope);
}

static weft_node *expand_case_lambda(weft_expander *expander, weft_value form, weft_scope *scope)
{
    weft_node **parts = NULL;
    size_t count = 0;
    WEFT_PUSH(expander->vm, parts, count, weft_primitive_node(expander, "%case-lambda"));
    for (weft_value rest = weft_cdr(form); weft_is_pair(rest); rest = weft_cdr(rest)) {
        weft_value clause = weft_car(rest);
        if (weft_list_length(clause) < 2)
            weft_malformed(expander, "case-lambda", form);
        WEFT_PUSH(expander->vm, parts, count,
                  weft_expand_lambda(expander, weft_car(clause), weft_cdr(clause), scope));
    }
    return weft_node_new(expander, WEFT_NODE_CALL, count, parts);
}

/* Binding forms */

weft_entry *weft_parse_bindings(weft_expander *expander, const char *name, weft_value form,
                                weft_value bindings, size_t *count)
{
    if (weft_list_length(bindings) < 0)
        weft_malformed(expander, name, form);
    weft_entry *entries = NULL;
    for (*count = 0; bindings != WEFT_NIL; bindings = weft_cdr(bindings)) {
        weft_value binding = weft_car(bindings);
        if (weft_list_length(binding) != 2 || !weft_is_identifier(weft_car(binding)))
            weft_syntax_error(
                expander,
                weft_format(expander->vm, "%s: a binding must be (name value), not", name),
                binding);
        WEFT_PUSH(expander->vm, entries, *count,
                  ((weft_entry){weft_car(binding), WEFT_UNBOUND, weft_cdr(binding), WEFT_FALSE,
                                expander->position}));
    }
    return entries;
}

static weft_node *expand_named_let(weft_expander *expander, weft_value form, weft_scope *scope)
{
    weft_vm *vm = expander->vm;
    weft_value name = weft_cadr(form), body = weft_cdr(weft_cddr(form));
    size_t count;
    const weft_entry *bindings =
        weft_parse_bindings(expander, "let", form, weft_car(weft_cddr(form)), &count);
    weft_node *call = weft_node_new(expander, WEFT_NODE_CALL, count + 1, NULL);
    weft_list_builder parameters = {WEFT_NIL, WEFT_NIL};
    for (size_t i = 0; i < count; i++) {
        call->children[i + 1] = weft_expand_entry(expander, &bindings[i], scope);
        weft_list_append(vm, &parameters, bindings[i].identifier);
    }
    scope = weft_scope_new(vm, scope);
    weft_variable *loop = weft_declare(expander, name, scope);
    weft_node *lambda =
        weft_name_node(weft_expand_lambda(expander, parameters.head, body, scope), name);
    call->children[0] = weft_local_node(expander, loop);
    return weft_bind_procedures(expander, 1, &loop, &lambda, call);
}

static weft_node *expand_let(weft_expander *expander, weft_value form, weft_scope *scope)
{
    if (weft_is_identifier(weft_cadr(form)))
        return expand_named_let(expander, form, scope);
    weft_vm *vm = expander->vm;
    size_t count;
    const weft_entry *bindings =
        weft_parse_bindings(expander, "let", form, weft_cadr(form), &count);
    weft_node **values = weft_allocate(vm, count * sizeof(weft_node *));
    weft_variable **variables = weft_allocate(vm, count * sizeof(weft_variable *));
    weft_scope *inner = weft_scope_new(vm, scope);
    for (size_t i = 0; i < count; i++) {
        values[i] = weft_expand_entry(expander, &bindings[i], scope);
        variables[i] = weft_declare(expander, bindings[i].identifier, inner);
    }
    return weft_binding_node(expander, WEFT_NODE_LET, count, variables, values,
                             weft_expand_body(expander, weft_cddr(form), inner));
}

static weft_node *expand_let_star(weft_expander *expander, weft_value form, weft_scope *scope)
{
    size_t count;
    const weft_entry *bindings =
        weft_parse_bindings(expander, "let*", form, weft_cadr(form), &count);
    weft_node *outermost = NULL, **hole = &outermost;
    /* One scope serves, since each value is expanded before the next name is bound. */
    scope = weft_scope_new(expander->vm, scope);
    for (size_t i = 0; i < count; i++) {
        weft_node *value = weft_expand_entry(expander, &bindings[i], scope);
        weft_variable *variable = weft_declare(expander, bindings[i].identifier, NULL);
        weft_scope_bind(expander->vm, scope, bindings[i].identifier, weft_object(variable));
        *hole = weft_binding_node(expander, WEFT_NODE_LET, 1, &variable, &value, NULL);
        hole = &(*hole)->children[1];
    }
    *hole = weft_expand_body(expander, weft_cddr(form), scope);
    return outermost;
}

static weft_node *bind_syntax(weft_expander *expander, weft_value form, weft_scope *scope,
                              bool recursive)
{
    size_t count;
    const weft_entry *bindings = weft_parse_bindings(
        expander, recursive ? "letrec-syntax" : "let-syntax", form, weft_cadr(form), &count);
    weft_scope *inner = weft_scope_new(expander->vm, scope);
    for (size_t i = 0; i < count; i++)
        weft_scope_bind(expander->vm, inner, bindings[i].identifier,
                        weft_expand_transformer(expander, weft_car(bindings[i].forms),
                                                recursive ? inner : scope));
    return weft_expand_body(expander, weft_cddr(form), inner);
}

static weft_node *expand_let_syntax(weft_expander *expander, weft_value form, weft_scope *scope)
{
    return bind_syntax(expander, form, scope, false);
}

static weft_node *expand_letrec_syntax(weft_expander *expander, weft_value form, weft_scope *scope)
{
    return bind_syntax(expander, form, scope, true);
}

/* Forms that stand for others */

weft_value weft_begin_form(weft_vm *vm, weft_value forms)
{
    return weft_cons(vm, weft_alias_new(vm, weft_intern(vm, "begin"), &vm->primitives->scope),
                     forms);
}

static weft_value rewrite_cond_expand(weft_expander *expander, weft_value form)
{
    return weft_begin_form(expander->vm, weft_select_clause(expander, form));
}

static weft_value rewrite_include(weft_expander *expander, weft_value form)
{
    return weft_begin_form(expander->vm, weft_read_included(expander, form, false));
}

static weft_value rewrite_include_ci(weft_expander *expander, weft_value form)
{
    return weft_begin_form(expander->vm, weft_read_included(expander, form, true));
}

static weft_value rewrite_syntax_error(weft_expander *expander, weft_value form)
{
    weft_vm *vm = expander->vm;
    if (!weft_has_type(weft_cadr(form), WEFT_STRING))
        weft_malformed(expander, "syntax-error", form);
    weft_raise_at(vm, "syntax", expander->position, weft_string_to_utf8(vm, weft_cadr(form), NULL),
                  weft_strip_aliases(vm, weft_cddr(form)));
}

#define ANY SIZE_MAX
#define EXPRESSION(name, usage, documentation, function, shortest, longest)                        \
    {                                                                                              \
        name, usage, documentation, function, NULL, shortest, longest, WEFT_ROLE_NONE              \
    }
#define REWRITE(name, usage, documentation, function, shortest)                                    \
    {                                                                                              \
        name, usage, documentation, NULL, function, shortest, ANY, WEFT_ROLE_NONE                  \
    }
#define DECLARATION(name, usage, documentation, role, shortest, longest)                           \
    {                                                                                              \
        name, usage, documentation, NULL, NULL, shortest, longest, role                            \
    }
#define KEYWORD(name, documentation) DECLARATION(name, "", documentation, WEFT_ROLE_NONE, 0, ANY)

const weft_special_form weft_special_forms[] = {
    EXPRESSION("quote", "datum", "Return DATUM without evaluating it.", expand_quote, 1, 1),
    EXPRESSION("quasiquote", "template", "Return TEMPLATE with its unquoted parts evaluated.",
               weft_expand_quasiquote, 1, 1),
    EXPRESSION("if", "test consequent [alternative]",
               "Evaluate CONSEQUENT if TEST is true, and otherwise ALTERNATIVE.", expand_if, 2, 3),
    EXPRESSION("set!", "variable value", "Store VALUE in VARIABLE.", expand_set, 2, 2),
    EXPRESSION("and", "test ...",
               "Return #f at the first false TEST, or else the last one's value.", expand_and, 0,
               ANY),
    EXPRESSION("or", "test ...", "Return the value of the first true TEST, or #f.", expand_or, 0,
               ANY),
    EXPRESSION("lambda", "parameters body ...",
               "Make a procedure. A string before the body is its documentation.", expand_lambda, 2,
               ANY),
    EXPRESSION("case-lambda", "(parameters body ...) ...",
               "Make a procedure that runs the first clause that accepts its arguments.",
               expand_case_lambda, 0, ANY),
    EXPRESSION(
        "let", "[name] ((variable value) ...) body ...",
        "Evaluate BODY with each VARIABLE bound. Calling NAME runs BODY again with new values.",
        expand_let, 2, ANY),
    EXPRESSION("let*", "((variable value) ...) body ...",
               "Like let, but each VALUE sees the variables before it.", expand_let_star, 2, ANY),
    EXPRESSION("letrec", "((variable value) ...) body ...",
               "Like let, but each VALUE sees all the variables.", weft_expand_letrec, 2, ANY),
    EXPRESSION("letrec*", "((variable value) ...) body ...",
               "Like letrec, with the values computed from left to right.", weft_expand_letrec, 2,
               ANY),
    EXPRESSION("let-syntax", "((keyword transformer) ...) body ...",
               "Evaluate BODY with local macros.", expand_let_syntax, 2, ANY),
    EXPRESSION("letrec-syntax", "((keyword transformer) ...) body ...",
               "Evaluate BODY with local macros that may use each other.", expand_letrec_syntax, 2,
               ANY),
    {"begin", "form ...", "Evaluate each FORM in order, and return the last one's value.",
     expand_begin, NULL, 0, ANY, WEFT_ROLE_BEGIN},
    REWRITE("cond-expand", "(requirement form ...) ...",
            "Stand for the forms of the first clause whose features or libraries are present.",
            rewrite_cond_expand, 0),
    REWRITE("include", "file ...",
            "Stand for the forms in each FILE, which is found beside the including file.",
            rewrite_include, 1),
    REWRITE("include-ci", "file ...", "Like include, with identifiers folded to lower case.",
            rewrite_include_ci, 1),
    REWRITE("syntax-error", "message irritant ...", "Report an error when this form is expanded.",
            rewrite_syntax_error, 1),
    DECLARATION("define", "name value) or (define (name parameter ...) body ...",
                "Bind NAME. A string before the value or the body is its documentation.",
                WEFT_ROLE_DEFINE, 1, ANY),
    DECLARATION("define-syntax", "keyword [documentation] transformer", "Bind KEYWORD to a macro.",
                WEFT_ROLE_DEFINE_SYNTAX, 2, 3),
    DECLARATION("syntax-rules", "[ellipsis] (literal ...) (pattern template) ...",
                "A hygienic macro that rewrites a form by the first PATTERN that it matches.",
                WEFT_ROLE_SYNTAX_RULES, 1, ANY),
    DECLARATION(
        "er-macro-transformer", "(lambda (form rename compare) body ...)",
        "A macro that computes its expansion. (rename 'name) gives an identifier that means what NAME means where the macro is defined, and (compare a b) says whether two identifiers mean the same.",
        WEFT_ROLE_ER_TRANSFORMER, 1, 1),
    DECLARATION("import", "import-set ...", "Make what libraries export visible.", WEFT_ROLE_IMPORT,
                0, ANY),
    DECLARATION("define-library", "name declaration ...", "Define a library.",
                WEFT_ROLE_DEFINE_LIBRARY, 1, ANY),
    KEYWORD("else", "Marks the last clause of cond, case, guard and cond-expand."),
    KEYWORD("=>", "In a clause of cond or case, passes the tested value to a procedure."),
    KEYWORD("_", "In a syntax-rules pattern, matches anything."),
    KEYWORD("...", "In a syntax-rules pattern or template, repeats what stands before it."),
    KEYWORD("unquote", "In a quasiquote, marks an expression to evaluate."),
    KEYWORD("unquote-splicing",
            "In a quasiquote, marks an expression whose elements are inserted."),
    {.name = NULL},
};
