/* inline.c: the instructions that stand for calls of primitives. */
#include "src/compile/generator.h"

static bool is_named(const weft_primitive *primitive, const char *name)
{
    return primitive->name[0] == name[0] && !strcmp(primitive->name, name);
}

/* WEFT_OP_COUNT when there is none. */
static weft_operation operation_for(const weft_primitive *primitive, size_t argc)
{
    int operation = WEFT_OP_FIRST_VALUE;
    while (operation < WEFT_OP_COUNT && (weft_operation_primitive(operation) != primitive ||
                                         (size_t)weft_operation_operands(operation) != argc))
        operation++;
    return operation;
}

/* For cadr and its kind, the steps as WEFT_OP_CXR takes them; else 0. */
static unsigned cxr_path(const char *name)
{
    size_t steps = name[0] == 'c' ? strspn(name + 1, "ad") : 0;
    if (steps == 0 || strcmp(name + 1 + steps, "r") != 0)
        return 0;
    unsigned path = 1;
    for (size_t i = 1; i <= steps; i++)
        path = path << 1 | (name[i] == 'a');
    return path;
}

/* Whether equal? and eqv? on NODE's value are the same as eq?. */
static bool is_unique_constant(const weft_node *node)
{
    return node->kind == WEFT_NODE_CONSTANT && !weft_is_pair(node->value) &&
           !weft_is_flonum(node->value) &&
           (!weft_is_object(node->value) || weft_has_type(node->value, WEFT_SYMBOL));
}

bool weft_generate_test(weft_generator *generator, weft_node *call, bool if_true, weft_label *label)
{
    const weft_primitive *primitive = weft_inline_primitive(call);
    size_t argc = call->count - 1;
    if (is_named(primitive, "not")) {
        weft_generate_branch(generator, call->children[1], !if_true, label);
        return true;
    }
    weft_operation operation = operation_for(primitive, argc);
    weft_operand right = weft_constant_operand(weft_fixnum(0)); /* for zero? and its kind */
    if (is_named(primitive, "null?") || is_named(primitive, "eof-object?")) {
        operation = WEFT_OP_IS_EQ;
        right.k = is_named(primitive, "null?") ? WEFT_NIL : WEFT_EOF;
    } else if ((operation == WEFT_OP_IS_EQV || is_named(primitive, "equal?")) &&
               (is_unique_constant(call->children[1]) || is_unique_constant(call->children[2]))) {
        operation = WEFT_OP_IS_EQ;
    }
    if (operation < WEFT_OP_FIRST_TEST || operation == WEFT_OP_COUNT)
        return false;
    unsigned left = weft_generate_register(generator, call->children[1]);
    if (argc == 2)
        right = weft_generate_operand(generator, call->children[2]);
    right.flags |= if_true ? WEFT_FLAG_IF_TRUE : 0;
    weft_emit_jump(generator, operation, left, right, label);
    return true;
}

static bool generate_boolean(weft_generator *generator, weft_node *call, unsigned target)
{
    weft_label otherwise = {0}, end = {0};
    if (!weft_generate_test(generator, call, false, &otherwise))
        return false;
    weft_emit(generator, WEFT_OP_MOVE, target, 0, 0, weft_constant_operand(WEFT_TRUE));
    weft_emit_jump(generator, WEFT_OP_JUMP, 0, weft_plain_operand(0), &end);
    weft_place_label(generator, &otherwise);
    weft_emit(generator, WEFT_OP_MOVE, target, 0, 0, weft_constant_operand(WEFT_FALSE));
    weft_place_label(generator, &end);
    return true;
}

static void generate_operation(weft_generator *generator, weft_operation operation,
                               const weft_node *call, unsigned target)
{
    unsigned left = weft_generate_register(generator, call->children[1]);
    weft_operand right = call->count > 2 ? weft_generate_operand(generator, call->children[2])
                                         : weft_plain_operand(left);
    unsigned third = call->count > 3 ? weft_generate_register(generator, call->children[3]) : 0;
    weft_emit(generator, operation, target, left, third, right);
}

/* (+ a b c) as (+ (+ a b) c). */
static void generate_chain(weft_generator *generator, weft_operation operation,
                           const weft_node *call, unsigned target)
{
    unsigned total = generator->top;
    unsigned left = weft_generate_register(generator, call->children[1]);
    for (size_t i = 2; i < call->count; i++) {
        weft_operand right = weft_generate_operand(generator, call->children[i]);
        weft_emit(generator, operation, i + 1 < call->count ? total : target, left, 0, right);
        left = total;
        generator->top = total + 1;
    }
}

/* The arguments are in the COUNT registers from FIRST. */
static void generate_list(weft_generator *generator, unsigned first, unsigned count,
                          unsigned target)
{
    weft_operand rest = weft_constant_operand(WEFT_NIL);
    for (unsigned item = first + count; item-- > first; rest = weft_plain_operand(item))
        weft_emit(generator, WEFT_OP_CONS, item == first ? target : item, item, 0, rest);
}

void weft_generate_primitive(weft_generator *generator, weft_node *call, unsigned target)
{
    enum { LONGEST_INLINE = 8 };
    const weft_primitive *primitive = weft_inline_primitive(call);
    weft_operand k = weft_plain_operand((uintptr_t)primitive);
    unsigned argc = (unsigned)call->count - 1, first = generator->top;
    weft_operation operation = operation_for(primitive, argc), binary = operation_for(primitive, 2);
    if (operation < WEFT_OP_FIRST_TEST) {
        generate_operation(generator, operation, call, target);
    } else if (argc > 2 && binary < WEFT_OP_FIRST_TEST) {
        generate_chain(generator, binary, call, target);
    } else if (cxr_path(primitive->name)) {
        weft_emit(generator, WEFT_OP_CXR, target,
                  weft_generate_register(generator, call->children[1]), cxr_path(primitive->name),
                  k);
    } else if (!generate_boolean(generator, call, target)) {
        weft_generate_arguments(generator, call);
        bool small = argc > 1 && argc <= LONGEST_INLINE;
        if (is_named(primitive, "list") && (small || argc == 1))
            generate_list(generator, first, argc, target);
        else if (is_named(primitive, "vector") && small)
            weft_emit(generator, WEFT_OP_VECTOR, target, first, argc,
                      weft_plain_operand(WEFT_VECTOR));
        else if (is_named(primitive, "values") && small)
            weft_emit(generator, WEFT_OP_VECTOR, target, first, argc,
                      weft_plain_operand(WEFT_VALUES));
        else
            weft_emit(generator, WEFT_OP_PRIMITIVE, target, argc ? first : 0, argc, k);
    }
}
