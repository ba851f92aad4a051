/* rules.c: syntax-rules.
 *
 * A match binds each pattern variable to (path . value). The path lists the pattern's ellipses
 * around the variable, outermost first. With an empty path the value is a pair whose car is the
 * matched form and which knows that form's position; each ellipsis adds a level of vectors. */
#include "src/equal.h"
#include "src/expand/syntax.h"

typedef struct rules {
    weft_expander *expander;
    weft_vm *vm;
    weft_value ellipsis; /* #f for the usual one */
    weft_value literals;
    weft_value clauses;
    weft_scope *macro_scope;
    weft_scope *use_scope;
    weft_value bindings;
    weft_table renames;
} rules;

static rules parse_rules(weft_expander *expander, weft_value operands, weft_scope *macro_scope)
{
    rules parsed = {.expander = expander,
                    .vm = expander->vm,
                    .ellipsis = WEFT_FALSE,
                    .macro_scope = macro_scope};
    if (weft_is_identifier(weft_car(operands)) && weft_is_pair(weft_cdr(operands))) {
        parsed.ellipsis = weft_car(operands);
        operands = weft_cdr(operands);
    }
    parsed.literals = weft_car(operands);
    parsed.clauses = weft_cdr(operands);
    return parsed;
}

static bool is_literal(const rules *state, weft_value form)
{
    for (weft_value rest = state->literals; rest != WEFT_NIL; rest = weft_cdr(rest))
        if (weft_car(rest) == form)
            return true;
    return false;
}

static bool is_spelled(const rules *state, weft_value form, const char *name)
{
    return weft_is_named(form, name) && !is_literal(state, form);
}

static bool is_ellipsis(const rules *state, weft_value form)
{
    if (state->ellipsis != WEFT_FALSE)
        return form == state->ellipsis && !is_literal(state, form);
    return is_spelled(state, form, "...") &&
           !weft_has_type(weft_resolve(state->vm, form, state->macro_scope, NULL), WEFT_VARIABLE);
}

static bool starts_with_ellipsis(const rules *state, weft_value list)
{
    return weft_is_pair(list) && is_ellipsis(state, weft_car(list));
}

static weft_value as_list(weft_vm *vm, weft_value vector)
{
    return weft_list_of(vm, weft_length(vector), weft_items(vector));
}

static weft_value find_binding(weft_value identifier, weft_value bindings)
{
    for (; bindings != WEFT_NIL; bindings = weft_cdr(bindings))
        if (weft_car(weft_car(bindings)) == identifier)
            return weft_cdr(weft_car(bindings));
    return WEFT_FALSE;
}

static weft_value bind(weft_vm *vm, weft_value identifier, weft_value path, weft_value value,
                       weft_value bindings)
{
    return weft_cons(vm, weft_cons(vm, identifier, weft_cons(vm, path, value)), bindings);
}

static weft_value append_item(weft_vm *vm, weft_value list, weft_value item)
{
    return list == WEFT_NIL ? WEFT_LIST(vm, item)
                            : weft_cons(vm, weft_car(list), append_item(vm, weft_cdr(list), item));
}

/* Patterns. An ellipsis is known by the element that it follows. */

/* Bind each variable of PATTERN, to no value yet, and refuse a misplaced ellipsis. */
static weft_value pattern_variables(rules *state, weft_value pattern, weft_value path,
                                    weft_value found)
{
    weft_c_stack_check(state->vm);
    if (weft_has_type(pattern, WEFT_VECTOR))
        pattern = as_list(state->vm, pattern);
    if (weft_count_pairs(pattern) < 0)
        weft_syntax_error(state->expander, "syntax-rules: circular pattern", pattern);
    bool repeated = false;
    for (; weft_is_pair(pattern); pattern = weft_cdr(pattern)) {
        bool repeats = !repeated && starts_with_ellipsis(state, weft_cdr(pattern));
        found = pattern_variables(state, weft_car(pattern),
                                  repeats ? append_item(state->vm, path, weft_car(pattern)) : path,
                                  found);
        if (repeats)
            pattern = weft_cdr(pattern);
        repeated |= repeats;
    }
    if (weft_has_type(pattern, WEFT_VECTOR))
        return pattern_variables(state, pattern, path, found);
    if (is_ellipsis(state, pattern))
        weft_syntax_error(state->expander, "syntax-rules: misplaced ellipsis in a pattern",
                          pattern);
    if (!weft_is_identifier(pattern) || is_literal(state, pattern) ||
        is_spelled(state, pattern, "_"))
        return found;
    if (find_binding(pattern, found) != WEFT_FALSE)
        weft_syntax_error(state->expander, "syntax-rules: duplicate pattern variable", pattern);
    return bind(state->vm, pattern, path, WEFT_FALSE, found);
}

static bool match(rules *state, weft_value pattern, weft_value holder, weft_value *bindings);

/* Match ELEMENT against the next COUNT items of *FORMS, and step past them. */
static bool match_repeated(rules *state, weft_value element, weft_value *forms, size_t count,
                           weft_value *bindings)
{
    weft_value sequences =
        pattern_variables(state, element, WEFT_LIST(state->vm, element), WEFT_NIL);
    for (weft_value rest = sequences; rest != WEFT_NIL; rest = weft_cdr(rest)) {
        weft_cddr(weft_car(rest)) = weft_vector_new(state->vm, count, WEFT_FALSE);
        *bindings = weft_cons(state->vm, weft_car(rest), *bindings);
    }
    state->expander->effort += count;
    /* The commonest case, (variable ...), needs no bindings for each item. */
    bool lone = weft_is_identifier(element) && sequences != WEFT_NIL;
    for (size_t i = 0; i < count; i++, *forms = weft_cdr(*forms)) {
        if (lone) {
            weft_items(weft_cddr(weft_car(sequences)))[i] = *forms;
            continue;
        }
        weft_value one = WEFT_NIL;
        if (!match(state, element, *forms, &one))
            return false;
        for (weft_value rest = sequences; rest != WEFT_NIL; rest = weft_cdr(rest))
            weft_items(weft_cddr(weft_car(rest)))[i] =
                weft_cdr(find_binding(weft_car(weft_car(rest)), one));
    }
    return true;
}

static bool match_list(rules *state, weft_value pattern, weft_value form, weft_value *bindings)
{
    while (weft_is_pair(pattern)) {
        if (starts_with_ellipsis(state, weft_cdr(pattern))) {
            ptrdiff_t count = weft_count_pairs(form) - weft_count_pairs(weft_cddr(pattern));
            if (count < 0 ||
                !match_repeated(state, weft_car(pattern), &form, (size_t)count, bindings))
                return false;
            pattern = weft_cddr(pattern);
            continue;
        }
        if (!weft_is_pair(form) || !match(state, weft_car(pattern), form, bindings))
            return false;
        pattern = weft_cdr(pattern);
        form = weft_cdr(form);
    }
    return pattern == WEFT_NIL ? form == WEFT_NIL
                               : match(state, pattern, WEFT_LIST(state->vm, form), bindings);
}

static bool match(rules *state, weft_value pattern, weft_value holder, weft_value *bindings)
{
    weft_vm *vm = state->vm;
    weft_c_stack_check(vm);
    weft_value form = weft_car(holder);
    if (weft_is_pair(pattern))
        return match_list(state, pattern, form, bindings);
    if (weft_has_type(pattern, WEFT_VECTOR))
        return weft_has_type(form, WEFT_VECTOR) &&
               match_list(state, as_list(vm, pattern), as_list(vm, form), bindings);
    if (!weft_is_identifier(pattern))
        return weft_equal(vm, pattern, form);
    if (is_literal(state, pattern))
        return weft_is_identifier(form) &&
               weft_same_meaning(vm, form, state->use_scope, pattern, state->macro_scope);
    if (!is_spelled(state, pattern, "_"))
        *bindings = bind(vm, pattern, WEFT_NIL, holder, *bindings);
    return true;
}

/* Templates */

/* One turn of a template's ellipsis, which stands for the pattern's ellipsis SOURCE. */
typedef struct repetition {
    const struct repetition *outer;
    weft_value source;
    size_t index, count;
} repetition;

static weft_value instantiate(rules *state, weft_value template, const repetition *turn,
                              bool escaped);

static weft_value item_at(weft_value list, ptrdiff_t index)
{
    while (index-- > 0)
        list = weft_cdr(list);
    return weft_car(list);
}

/* Of TURN and those around it, the nearest that stands for the ellipsis at LEVEL of BINDING's path.
 */
static const repetition *own_turn(weft_value binding, ptrdiff_t level, const repetition *turn)
{
    weft_value source = item_at(weft_car(binding), level);
    while (turn && turn->source != source)
        turn = turn->outer;
    return turn;
}

/* The part of VARIABLE's value that TURN and those around it select at its first LEVELS. A level
 * follows the nearest turn that stands for its own ellipsis, or else simply the nearest. */
static weft_value select_value(rules *state, weft_value variable, ptrdiff_t levels,
                               const repetition *turn)
{
    weft_value binding = find_binding(variable, state->bindings);
    if (levels == 0)
        return weft_cdr(binding);
    if (!turn)
        weft_syntax_error(state->expander, "syntax-rules: pattern variable needs an ellipsis",
                          variable);
    turn = own_turn(binding, levels - 1, turn) ?: turn;
    weft_value sequence = select_value(state, variable, levels - 1, turn->outer);
    if (weft_length(sequence) != turn->count)
        weft_syntax_error(
            state->expander,
            weft_format(
                state->vm,
                "syntax-rules: an ellipsis repeats %zu times, but %zu forms match its variable",
                turn->count, weft_length(sequence)),
            variable);
    return weft_items(sequence)[turn->index];
}

/* The variable that decides how often an ellipsis repeats. */
typedef struct driver {
    weft_value variable;
    ptrdiff_t depth;
    ptrdiff_t level;        /* of its path, that the ellipsis stands for */
    const repetition *turn; /* around the ellipsis */
} driver;

static size_t repeat_count(rules *state, driver candidate)
{
    return weft_length(select_value(state, candidate.variable, candidate.level, candidate.turn));
}

/* An empty variable gives way to its like, since only a turn of the ellipsis compares their
 * lengths. */
static bool drives_better(rules *state, driver candidate, weft_value binding, driver best)
{
    if (candidate.depth != best.depth)
        return candidate.depth > best.depth;
    return candidate.level == best.level && !own_turn(binding, candidate.level, candidate.turn) &&
           repeat_count(state, best) == 0;
}

/* Find the deepest variable in TEMPLATE that the INNER ellipses after it do not use up. */
static void find_driver(rules *state, weft_value template, ptrdiff_t inner, driver *best)
{
    weft_c_stack_check(state->vm);
    if (weft_has_type(template, WEFT_VECTOR))
        template = as_list(state->vm, template);
    if (weft_count_pairs(template) < 0)
        return;
    for (; weft_is_pair(template); template = weft_cdr(template)) {
        weft_value element = weft_car(template);
        ptrdiff_t following = 0;
        for (; starts_with_ellipsis(state, weft_cdr(template)); template = weft_cdr(template))
            following++;
        find_driver(state, element, inner + following, best);
    }
    weft_value binding = find_binding(template, state->bindings);
    ptrdiff_t depth = binding == WEFT_FALSE ? 0 : weft_list_length(weft_car(binding));
    driver candidate = {template, depth, depth - inner - 1, best->turn};
    if (depth > inner && drives_better(state, candidate, binding, *best))
        *best = candidate;
}

/* The pair that holds what VARIABLE matched, or #f for what is no pattern variable. */
static weft_value matched(rules *state, weft_value variable, const repetition *turn)
{
    weft_value binding = find_binding(variable, state->bindings);
    return binding == WEFT_FALSE
               ? WEFT_FALSE
               : select_value(state, variable, weft_list_length(weft_car(binding)), turn);
}

/* ELEMENT is followed by ELLIPSES of them. */
static void append_instances(rules *state, weft_list_builder *list, weft_value element,
                             ptrdiff_t ellipses, const repetition *turn, bool escaped)
{
    if (ellipses == 0) {
        weft_value holder = matched(state, element, turn);
        weft_position position =
            holder == WEFT_FALSE ? WEFT_NO_POSITION : weft_car_position(holder);
        weft_value item =
            holder == WEFT_FALSE ? instantiate(state, element, turn, escaped) : weft_car(holder);
        weft_value pair =
            position == WEFT_NO_POSITION
                ? weft_cons(state->vm, item, WEFT_NIL)
                : weft_located_cons(state->vm, item, WEFT_NIL, WEFT_NO_POSITION, position);
        weft_list_link(list, pair);
        return;
    }
    driver best = {WEFT_FALSE, 0, 0, turn};
    find_driver(state, element, ellipses - 1, &best);
    if (best.depth == 0)
        weft_syntax_error(state->expander,
                          "syntax-rules: no pattern variable repeats before this ellipsis",
                          element);
    size_t count = repeat_count(state, best);
    repetition next = {turn,
                       item_at(weft_car(find_binding(best.variable, state->bindings)), best.level),
                       0, count};
    state->expander->effort += count;
    for (; next.index < count; next.index++)
        append_instances(state, list, element, ellipses - 1, &next, false);
}

static weft_value instantiate_list(rules *state, weft_value template, const repetition *turn,
                                   bool escaped)
{
    if (weft_count_pairs(template) < 0)
        return template;
    weft_list_builder list = {WEFT_NIL, WEFT_NIL};
    for (; weft_is_pair(template); template = weft_cdr(template)) {
        weft_value element = weft_car(template);
        ptrdiff_t ellipses = 0;
        for (; !escaped && starts_with_ellipsis(state, weft_cdr(template)); ellipses++)
            template = weft_cdr(template);
        append_instances(state, &list, element, ellipses, turn, escaped);
    }
    weft_list_link(&list, instantiate(state, template, turn, escaped));
    return list.head;
}

static weft_value instantiate(rules *state, weft_value template, const repetition *turn,
                              bool escaped)
{
    weft_vm *vm = state->vm;
    weft_c_stack_check(vm);
    if (!escaped && starts_with_ellipsis(state, template) && weft_list_length(template) == 2)
        return instantiate(state, weft_cadr(template), turn, true);
    if (weft_is_pair(template))
        return instantiate_list(state, template, turn, escaped);
    if (weft_has_type(template, WEFT_VECTOR))
        return weft_list_to_vector(vm,
                                   instantiate_list(state, as_list(vm, template), turn, escaped));
    if (!weft_is_identifier(template))
        return template;
    weft_value holder = matched(state, template, turn);
    return holder == WEFT_FALSE ? weft_rename(vm, &state->renames, template, state->macro_scope)
                                : weft_car(holder);
}

static void check_rules(rules *state, weft_value operands)
{
    if (weft_list_length(state->literals) < 0 || weft_list_length(state->clauses) < 0)
        weft_malformed(state->expander, "syntax-rules", operands);
    for (weft_value rest = state->clauses; rest != WEFT_NIL; rest = weft_cdr(rest)) {
        weft_value clause = weft_car(rest);
        if (weft_list_length(clause) != 2 || !weft_is_pair(weft_car(clause)))
            weft_malformed(state->expander, "syntax-rules", clause);
        pattern_variables(state, weft_cdr(weft_car(clause)), WEFT_NIL, WEFT_NIL);
    }
}

/* The rules may be a program's own data, which it can go on to change. */
static weft_value copy_tree(weft_vm *vm, weft_value tree)
{
    weft_c_stack_check(vm);
    if (weft_has_type(tree, WEFT_VECTOR))
        return weft_list_to_vector(vm, copy_tree(vm, as_list(vm, tree)));
    if (!weft_is_pair(tree) || weft_count_pairs(tree) < 0)
        return tree;
    weft_list_builder copy = {WEFT_NIL, WEFT_NIL};
    for (; weft_is_pair(tree); tree = weft_cdr(tree))
        weft_list_append(vm, &copy, copy_tree(vm, weft_car(tree)));
    weft_cdr(copy.last) = copy_tree(vm, tree);
    return copy.head;
}

weft_value weft_prepare_rules(weft_expander *expander, weft_value operands, weft_scope *scope)
{
    operands = copy_tree(expander->vm, operands);
    rules state = parse_rules(expander, operands, scope);
    check_rules(&state, operands);
    return operands;
}

weft_value weft_apply_rules(weft_expander *expander, const weft_macro *macro, weft_value form,
                            weft_scope *scope)
{
    rules state = parse_rules(expander, macro->transformer, macro->scope);
    state.use_scope = scope;
    for (weft_value rest = state.clauses; rest != WEFT_NIL; rest = weft_cdr(rest)) {
        weft_value clause = weft_car(rest);
        state.bindings = WEFT_NIL;
        if (match_list(&state, weft_cdr(weft_car(clause)), weft_cdr(form), &state.bindings))
            return instantiate(&state, weft_cadr(clause), NULL, false);
    }
    const char *name = weft_symbol_name(weft_identifier_symbol(weft_car(form)));
    weft_syntax_error(expander, weft_format(expander->vm, "%s: no syntax rule matches", name),
                      form);
}
