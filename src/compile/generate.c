/* generate.c: bytecode for variables, control and calls. */
#include "src/compile/generator.h"

#include "src/library.h"
#include "src/weak.h"

enum { REGISTER_LIMIT = 65000 };

/* Targets that are not registers. */
enum { RETURNED = REGISTER_LIMIT + 100, DISCARDED };

static const weft_operand nothing;

/* Instructions and labels */

static void use_register(weft_generator *generator, unsigned number)
{
    if (number >= REGISTER_LIMIT)
        weft_raise_at(generator->vm, "syntax", generator->position,
                      "more than 65000 variables and arguments in one procedure", WEFT_NIL);
    if (number >= generator->frame_size)
        generator->frame_size = number + 1;
}

weft_instruction *weft_emit(weft_generator *generator, weft_operation operation, unsigned a,
                            unsigned b, unsigned c, weft_operand right)
{
    use_register(generator, a);
    size_t count = generator->count;
    WEFT_PUSH(generator->vm, generator->positions, count, generator->position);
    WEFT_PUSH(generator->vm, generator->instructions, generator->count,
              ((weft_instruction){.operation = (uint8_t)operation,
                                  .flags = right.flags,
                                  .a = (uint16_t)a,
                                  .b = (uint16_t)b,
                                  .c = (uint16_t)c,
                                  .k = right.k}));
    return &generator->instructions[generator->count - 1];
}

void weft_emit_jump(weft_generator *generator, weft_operation operation, unsigned a,
                    weft_operand right, weft_label *label)
{
    weft_instruction *jump = weft_emit(generator, operation, a, 0, 0, right);
    jump->jump = (int32_t)(label->place ? label->place - generator->count : label->waiting);
    if (!label->place)
        label->waiting = generator->count;
}

/* Whether control cannot reach the next instruction. */
static bool ends_in_jump(const weft_generator *generator)
{
    return generator->labelled != generator->count &&
           generator->instructions[generator->count - 1].operation == WEFT_OP_JUMP;
}

void weft_place_label(weft_generator *generator, weft_label *label)
{
    /* A jump to the very next instruction is dropped, unless another label stands between. */
    if (label->waiting == generator->count && ends_in_jump(generator))
        label->waiting = (size_t)generator->instructions[--generator->count].jump;
    label->place = generator->count + 1;
    generator->labelled = generator->count;
    for (size_t waiting = label->waiting; waiting;) {
        weft_instruction *jump = &generator->instructions[waiting - 1];
        size_t before = (size_t)jump->jump;
        jump->jump = (int32_t)(label->place - waiting);
        waiting = before;
    }
}

static void jump_to(weft_generator *generator, weft_label *label)
{
    weft_emit_jump(generator, WEFT_OP_JUMP, 0, nothing, label);
}

/* Variables */

static unsigned take_register(weft_generator *generator)
{
    use_register(generator, generator->top);
    return generator->top++;
}

/* The register that holds VARIABLE or its box; -1 when the closure does. */
static int register_of(const weft_generator *generator, const weft_variable *variable)
{
    if (variable->owner == generator->lambda)
        return (int)variable->place;
    return variable == generator->lambda->lambda->self ? 0 : -1;
}

static void deliver(weft_generator *generator, weft_operand value, unsigned target)
{
    if (target == RETURNED)
        weft_emit(generator, WEFT_OP_RETURN, 0, 0, 0, value);
    else if (target != DISCARDED && (value.flags || value.k != target))
        weft_emit(generator, WEFT_OP_MOVE, target, 0, 0, value);
}

/* A register that holds VARIABLE or its box: its own, or else SPARE. */
static unsigned fetch(weft_generator *generator, weft_variable *variable, unsigned spare)
{
    if (register_of(generator, variable) >= 0)
        return (unsigned)register_of(generator, variable);
    weft_value slot = weft_table_get(&generator->lambda->lambda->slots, weft_object(variable));
    weft_emit(generator, WEFT_OP_FREE, spare, (unsigned)weft_fixnum_value(slot), 0, nothing);
    return spare;
}

/* NODE's variables are in the registers from FIRST. */
static void bind(weft_generator *generator, const weft_node *node, unsigned first)
{
    generator->top = first;
    for (size_t i = 0; i < node->variable_count; i++) {
        unsigned place = node->variables[i]->place = take_register(generator);
        if (node->variables[i]->boxed)
            weft_emit(generator, WEFT_OP_BOX, place, 0, 0, weft_plain_operand(place));
    }
}

static unsigned push(weft_generator *generator, weft_node *node)
{
    weft_generate_into(generator, node, generator->top);
    return take_register(generator);
}

unsigned weft_generate_register(weft_generator *generator, weft_node *node)
{
    bool in_place = node->kind == WEFT_NODE_LOCAL && !node->variable->boxed &&
                    register_of(generator, node->variable) >= 0;
    return in_place ? (unsigned)register_of(generator, node->variable) : push(generator, node);
}

weft_operand weft_generate_operand(weft_generator *generator, weft_node *node)
{
    return node->kind == WEFT_NODE_CONSTANT
               ? weft_constant_operand(node->value)
               : weft_plain_operand(weft_generate_register(generator, node));
}

static void generate_assignment(weft_generator *generator, const weft_node *node)
{
    if (node->kind != WEFT_NODE_SET_LOCAL) {
        unsigned value = weft_generate_register(generator, node->children[0]);
        weft_emit(generator, node->kind == WEFT_NODE_DEFINE ? WEFT_OP_DEFINE : WEFT_OP_SET_GLOBAL,
                  0, value, 0, weft_plain_operand((uintptr_t)WEFT_AS(weft_cell, node->value)));
    } else if (node->variable->boxed) {
        weft_operand value = weft_generate_operand(generator, node->children[0]);
        weft_emit(generator, WEFT_OP_SET_BOX, 0, fetch(generator, node->variable, generator->top),
                  0, value);
    } else {
        weft_generate_into(generator, node->children[0], node->variable->place);
    }
}

/* Closures */

/* The variables of the letrec that are in the registers from UNMADE on are patched in later. */
static void generate_closure(weft_generator *generator, weft_node *node, unsigned target,
                             unsigned unmade)
{
    const weft_lambda *lambda = node->lambda;
    weft_code *code = weft_generate(generator->vm, node, generator->builtin);
    if (lambda->free_count == 0) {
        deliver(generator, weft_constant_operand(weft_closure_new(generator->vm, code, 0, NULL)),
                target);
        return;
    }
    unsigned first = generator->top;
    for (size_t i = 0; i < lambda->free_count; i++) {
        unsigned place = take_register(generator);
        weft_operand value = register_of(generator, lambda->free[i]) >= (int)unmade
                                 ? weft_constant_operand(WEFT_FALSE)
                                 : weft_plain_operand(fetch(generator, lambda->free[i], place));
        deliver(generator, value, place);
    }
    weft_emit(generator, WEFT_OP_CLOSURE, target, first, (unsigned)lambda->free_count,
              weft_plain_operand((uintptr_t)code));
    generator->top = first;
}

static void generate_letrec(weft_generator *generator, const weft_node *node, unsigned target)
{
    bind(generator, node, generator->top);
    for (size_t i = 0; i < node->variable_count; i++)
        generate_closure(generator, node->children[i], node->variables[i]->place,
                         node->variables[i]->place);
    for (size_t i = 0; i < node->variable_count; i++) {
        const weft_lambda *lambda = node->children[i]->lambda;
        for (size_t slot = 0; slot < lambda->free_count; slot++)
            if (register_of(generator, lambda->free[slot]) > (int)node->variables[i]->place)
                weft_emit(generator, WEFT_OP_PATCH, 0, node->variables[i]->place, (unsigned)slot,
                          weft_plain_operand(lambda->free[slot]->place));
    }
    weft_generate_into(generator, weft_last_child(node), target);
}

/* Loops */

static void generate_loops(weft_generator *generator, const weft_node *node, unsigned target)
{
    for (size_t i = 0; i < node->variable_count; i++) {
        const weft_node *loop = node->children[i];
        loop->lambda->head = weft_allocate(generator->vm, sizeof(weft_label));
        for (size_t j = 0; j < loop->variable_count; j++)
            loop->variables[j]->place = take_register(generator);
    }
    unsigned top = generator->top;
    weft_label end = {0};
    weft_generate_into(generator, weft_last_child(node), target);
    for (size_t i = 0; i < node->variable_count; i++) {
        const weft_node *loop = node->children[i];
        if (target != RETURNED && !ends_in_jump(generator))
            jump_to(generator, &end);
        weft_place_label(generator, loop->lambda->head);
        weft_emit(generator, WEFT_OP_LOOP, 0, 0, 0, nothing);
        if (loop->variable_count > 0)
            bind(generator, loop, loop->variables[0]->place);
        generator->top = top;
        weft_generate_into(generator, loop->children[0], target);
    }
    weft_place_label(generator, &end);
}

static void generate_jump(weft_generator *generator, const weft_node *call, const weft_node *loop)
{
    size_t count = loop->variable_count;
    weft_operand *values = weft_allocate(generator->vm, count * sizeof *values);
    size_t last = count; /* the last argument that is not its own parameter */
    for (size_t i = 0; i < count; i++) {
        const weft_node *argument = call->children[i + 1];
        const weft_variable *parameter = loop->variables[i];
        values[i] = weft_plain_operand(parameter->place);
        if (argument->kind != WEFT_NODE_LOCAL || argument->variable != parameter ||
            parameter->boxed)
            values[last = i] = nothing;
    }
    for (size_t i = 0; i < count; i++) {
        weft_node *argument = call->children[i + 1];
        if (values[i].k != 0)
            continue;
        if (argument->kind == WEFT_NODE_CONSTANT) {
            values[i] = weft_constant_operand(argument->value);
        } else if (i == last) {
            weft_generate_into(generator, argument, loop->variables[i]->place);
            values[i] = weft_plain_operand(loop->variables[i]->place);
        } else {
            values[i] = weft_plain_operand(push(generator, argument));
        }
    }
    for (size_t i = 0; i < count; i++)
        deliver(generator, values[i], loop->variables[i]->place);
    jump_to(generator, loop->lambda->head);
}

/* Calls */

void weft_generate_arguments(weft_generator *generator, const weft_node *call)
{
    for (size_t i = 1; i < call->count; i++)
        push(generator, call->children[i]);
}

static void generate_call(weft_generator *generator, const weft_node *call, unsigned target)
{
    weft_node *callee = call->children[0];
    bool global = callee->kind == WEFT_NODE_GLOBAL;
    bool simple = global || callee->kind == WEFT_NODE_LOCAL || callee->kind == WEFT_NODE_CONSTANT;
    unsigned result = take_register(generator); /* holds the return address meanwhile */
    unsigned base = simple ? take_register(generator) : push(generator, callee);
    /* It may be a macro that was not imported, whose operands would give misleading errors. */
    if (global && weft_cell_is_unknown(WEFT_AS(weft_cell, callee->value)))
        weft_generate_into(generator, callee, base);
    weft_generate_arguments(generator, call);
    /* Loading it last lets the native compiler see which procedure is called. */
    if (simple)
        weft_generate_into(generator, callee, base);
    unsigned argc = (unsigned)call->count - 1;
    if (target != RETURNED) {
        weft_emit(generator, WEFT_OP_CALL, target == DISCARDED ? result : target, base, argc,
                  weft_plain_operand((uintptr_t)weft_return_to_interpreter));
        return;
    }
    weft_instruction *tail = weft_emit(generator, WEFT_OP_TAIL_CALL, 0, base, argc, nothing);
    if (!generator->builtin && global && WEFT_AS(weft_cell, callee->value)->home->builtin)
        tail->flags |= WEFT_FLAG_LEAVES_USER;
}

/* Conditions */

static bool is_constant(const weft_node *node, bool truth)
{
    return node->kind == WEFT_NODE_CONSTANT && (node->value != WEFT_FALSE) == truth;
}

/* (let ((t a)) (if t t b)), as `or' makes it. */
static bool is_or(const weft_node *node)
{
    if (node->kind != WEFT_NODE_LET || node->variable_count != 1)
        return false;
    const weft_node *body = node->children[1];
    const weft_variable *variable = node->variables[0];
    if (body->kind != WEFT_NODE_IF || variable->references != 2 || variable->assigned)
        return false;
    for (int i = 0; i < 2; i++)
        if (body->children[i]->kind != WEFT_NODE_LOCAL || body->children[i]->variable != variable)
            return false;
    return true;
}

/* The condition has the truth DECIDED when FIRST has the truth DECIDING, and else that of REST. */
static void generate_shortcut(weft_generator *generator, weft_node *first, bool deciding,
                              bool decided, weft_node *rest, bool if_true, weft_label *label)
{
    weft_label past = {0};
    weft_generate_branch(generator, first, deciding, decided == if_true ? label : &past);
    weft_generate_branch(generator, rest, if_true, label);
    weft_place_label(generator, &past);
}

static bool generate_compound_branch(weft_generator *generator, weft_node *node, bool if_true,
                                     weft_label *label)
{
    weft_node **parts = node->children;
    if (is_or(node)) {
        generate_shortcut(generator, parts[0], true, true, parts[1]->children[2], if_true, label);
        return true;
    }
    for (int arm = 1; node->kind == WEFT_NODE_IF && arm <= 2; arm++) {
        if (parts[arm]->kind == WEFT_NODE_CONSTANT) {
            generate_shortcut(generator, parts[0], arm == 1, is_constant(parts[arm], true),
                              parts[3 - arm], if_true, label);
            return true;
        }
    }
    return node->kind == WEFT_NODE_CALL && weft_inline_primitive(node) &&
           weft_generate_test(generator, node, if_true, label);
}

void weft_generate_branch(weft_generator *generator, weft_node *node, bool if_true,
                          weft_label *label)
{
    weft_c_stack_check(generator->vm);
    unsigned top = generator->top;
    weft_position outer = generator->position;
    generator->position = node->position;
    if (is_constant(node, if_true)) {
        jump_to(generator, label);
    } else if (!is_constant(node, !if_true) &&
               !generate_compound_branch(generator, node, if_true, label)) {
        weft_operand falsity = {WEFT_FALSE, WEFT_FLAG_CONSTANT | (if_true ? 0 : WEFT_FLAG_IF_TRUE)};
        weft_emit_jump(generator, WEFT_OP_IS_EQ, weft_generate_register(generator, node), falsity,
                       label);
    }
    generator->position = outer;
    generator->top = top;
}

/* Whether NODE may end by going round a loop, or by calling its own procedure. */
static bool repeats(const weft_generator *generator, const weft_node *node, int depth)
{
    if (node->kind == WEFT_NODE_CALL) {
        const weft_node *callee = node->children[0];
        const weft_lambda *own = generator->lambda->lambda;
        if (callee->kind == WEFT_NODE_GLOBAL)
            return WEFT_AS(weft_cell, callee->value)->name == own->name;
        return callee->kind == WEFT_NODE_LOCAL &&
               (callee->variable->loop || callee->variable == own->self);
    }
    if (depth == 0 || node->count < 2)
        return false;
    return repeats(generator, weft_last_child(node), depth - 1) ||
           (node->kind == WEFT_NODE_IF && repeats(generator, node->children[1], depth - 1));
}

/* The arm that goes round a loop comes first, so that the loop takes one jump and not two. */
static void generate_if(weft_generator *generator, const weft_node *node, unsigned target)
{
    enum { SEARCH_DEPTH = 6 };
    bool swapped = repeats(generator, node->children[2], SEARCH_DEPTH) &&
                   !repeats(generator, node->children[1], SEARCH_DEPTH);
    weft_node *first = node->children[swapped ? 2 : 1], *second = node->children[swapped ? 1 : 2];
    weft_label otherwise = {0}, end = {0};
    weft_generate_branch(generator, node->children[0], swapped, &otherwise);
    weft_generate_into(generator, first, target);
    bool empty = target == DISCARDED && second->kind == WEFT_NODE_CONSTANT;
    if (target != RETURNED && !empty && !ends_in_jump(generator))
        jump_to(generator, &end);
    weft_place_label(generator, &otherwise);
    weft_generate_into(generator, second, target);
    weft_place_label(generator, &end);
}

/* Expressions */

/* A node whose value one run of instructions leaves in a register. */
static void generate_simple(weft_generator *generator, weft_node *node, unsigned target)
{
    unsigned result = target < REGISTER_LIMIT ? target : generator->top;
    switch (node->kind) {
    case WEFT_NODE_LOCAL:
        if (node->variable->boxed)
            weft_emit(generator, WEFT_OP_UNBOX, result,
                      fetch(generator, node->variable, generator->top), 0,
                      weft_plain_operand(node->variable->name));
        else
            result = fetch(generator, node->variable, result);
        break;
    case WEFT_NODE_GLOBAL:
        weft_emit(generator, WEFT_OP_GLOBAL, result, 0, 0,
                  weft_plain_operand((uintptr_t)WEFT_AS(weft_cell, node->value)));
        break;
    case WEFT_NODE_LAMBDA: generate_closure(generator, node, result, REGISTER_LIMIT); break;
    default: weft_generate_primitive(generator, node, result);
    }
    deliver(generator, weft_plain_operand(result), target);
}

static void generate_binding(weft_generator *generator, const weft_node *node, unsigned target)
{
    unsigned first = generator->top;
    for (size_t i = 0; i + 1 < node->count; i++)
        push(generator, node->children[i]);
    if (node->kind == WEFT_NODE_RECEIVE)
        weft_emit(generator, WEFT_OP_RECEIVE, first, first, (unsigned)node->variable_count,
                  nothing);
    bind(generator, node, first);
    weft_generate_into(generator, weft_last_child(node), target);
}

void weft_generate_into(weft_generator *generator, weft_node *node, unsigned target)
{
    weft_c_stack_check(generator->vm);
    unsigned top = generator->top;
    weft_position outer = generator->position;
    generator->position = node->position;
    switch (node->kind) {
    case WEFT_NODE_CONSTANT: deliver(generator, weft_constant_operand(node->value), target); break;
    case WEFT_NODE_LOCAL:
    case WEFT_NODE_GLOBAL:
    case WEFT_NODE_LAMBDA: generate_simple(generator, node, target); break;
    case WEFT_NODE_SET_LOCAL:
    case WEFT_NODE_SET_GLOBAL:
    case WEFT_NODE_DEFINE:
        generate_assignment(generator, node);
        deliver(generator, weft_constant_operand(WEFT_VOID), target);
        break;
    case WEFT_NODE_IF: generate_if(generator, node, target); break;
    case WEFT_NODE_SEQUENCE:
        for (size_t i = 0; i < node->count; i++)
            weft_generate_into(generator, node->children[i],
                               i + 1 < node->count ? DISCARDED : target);
        break;
    case WEFT_NODE_LET:
    case WEFT_NODE_RECEIVE: generate_binding(generator, node, target); break;
    case WEFT_NODE_LETREC:
        (node->variables[0]->loop ? generate_loops : generate_letrec)(generator, node, target);
        break;
    case WEFT_NODE_CALL:
        if (node->children[0]->kind == WEFT_NODE_LOCAL && node->children[0]->variable->loop)
            generate_jump(generator, node, node->children[0]->variable->loop);
        else if (weft_inline_primitive(node))
            generate_simple(generator, node, target);
        else
            generate_call(generator, node, target);
        break;
    }
    generator->position = outer;
    generator->top = top;
}

static void describe_captures(weft_vm *vm, weft_code *code, const weft_lambda *lambda)
{
    weft_capture *captures = weft_allocate_bytes(vm, (lambda->free_count + 1) * sizeof *captures);
    for (size_t i = 0; i < lambda->free_count; i++)
        captures[i] = (weft_capture){lambda->free[i]->id, (int32_t)i, lambda->free[i]->boxed};
    code->free_count = code->capture_count = (uint16_t)lambda->free_count;
    if (lambda->self)
        captures[code->capture_count++] = (weft_capture){lambda->self->id, -1, false};
    code->captures = captures;
}

/* An array in a global is freed early only if none of the global's readers lets it escape. */
static void note_readers(weft_vm *vm, weft_code *code)
{
    weft_weak *link = NULL;
    const weft_instruction *end = code->instructions + weft_code_length(code);
    for (const weft_instruction *at = code->instructions; at < end; at++) {
        if (at->operation != WEFT_OP_GLOBAL || ((weft_cell *)at->k)->home->builtin ||
            ((at[1].operation == WEFT_OP_CALL || at[1].operation == WEFT_OP_TAIL_CALL) &&
             at[1].b == at->a))
            continue;
        if (!link && !(link = weft_weak_new(vm, code)))
            weft_throw(vm, vm->out_of_memory);
        weft_weak_list_add(vm, &((weft_cell *)at->k)->readers, link);
        vm->redefinitions++;
        weft_keep_temporaries(vm);
    }
}

weft_code *weft_generate(weft_vm *vm, weft_node *lambda, bool builtin)
{
    weft_generator generator = {.vm = vm,
                                .lambda = lambda,
                                .builtin = builtin,
                                .position = lambda->position,
                                .frame_size = 2};
    bind(&generator, lambda, 1U + lambda->lambda->unused_registers);
    weft_generate_into(&generator, lambda->children[0], RETURNED);

    weft_code *code = weft_code_new(vm, generator.count, true);
    code->position = lambda->position;
    code->positions = weft_allocate_bytes(vm, generator.count * sizeof(weft_position));
    memcpy(code->instructions, generator.instructions, generator.count * sizeof(weft_instruction));
    memcpy(code->positions, generator.positions, generator.count * sizeof(weft_position));
    code->rest = lambda->lambda->rest;
    code->required = (uint16_t)(lambda->variable_count - code->rest);
    code->builtin = builtin;
    code->frame_size = (uint16_t)generator.frame_size;
    code->name = lambda->lambda->name;
    code->parameters = lambda->lambda->parameters;
    code->documentation = lambda->lambda->documentation;
    code->tree = lambda;
    describe_captures(vm, code, lambda->lambda);
    note_readers(vm, code);
    return code;
}
