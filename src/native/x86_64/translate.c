/* translate.c: machine code for a whole procedure: its entry, calls and returns. */
#include "src/native/x86_64/translator.h"

#include "src/interpreter.h"
#include "src/native/native.h"

/* Larger procedures stay with the interpreter. */
enum { MOST_INSTRUCTIONS = 20000, MOST_REGISTERS = 400, MOST_WALKS = 40 };

/* Calls to C */

void weft_x86_call_c(x86_translator *state, const void *function)
{
    x86_assembler *out = &state->out;
    const weft_step *step = state->step;
    weft_x86(out, LEA, RAX, frame_slot(step->offset));
    weft_x86(out, STORE, RAX, VM_FIELD(frame));
    weft_x86_store_constant(out, VM_FIELD(site), (uintptr_t)step->site);
    /* C preserves these, and the collector would find old values in them. */
    for (int gpr = R12; gpr <= R15; gpr++)
        weft_x86(out, XOR32, gpr, in_register(gpr));
    weft_x86_move(out, RDI, VM);
    weft_x86_load_constant(out, RAX, (uintptr_t)function);
    weft_x86(out, INDIRECT, INDIRECT_CALL, in_register(RAX));
    weft_x86_forget_registers(state, true);
}

static void take_result(x86_translator *state)
{
    int result = weft_x86_new_gpr(state);
    weft_x86_move(&state->out, result, RAX);
    weft_x86_set_gpr(state, state->step->a, result, KIND_ANY);
}

void weft_x86_call_operation(x86_translator *state)
{
    weft_x86_flush(state, UINT_MAX);
    weft_x86_call_c(state, (const void *)weft_call_operation);
    if (state->step->operation < WEFT_OP_FIRST_TEST) {
        take_result(state);
        return;
    }
    weft_x86_immediate(&state->out, CMP, in_register(RAX), WEFT_FALSE);
    weft_x86_decide(state, NOT_EQUAL);
}

static void call_primitive(x86_translator *state)
{
    const weft_step *step = state->step;
    weft_x86_flush(state, UINT_MAX);
    weft_x86_load_constant(&state->out, RSI, step->c);
    weft_x86(&state->out, LEA, RDX, frame_slot(step->b));
    weft_x86_call_c(state, (const void *)((const weft_primitive *)step->k)->function);
    take_result(state);
}

/* Calls to Scheme */

static bool is_apply(weft_value procedure)
{
    return weft_as_primitive(procedure) == weft_find_primitive("apply");
}

/* Do what `apply' does to the new frame, and jump to its procedure. Given anything but a procedure
 * and a list that fits the stack, this falls through with the frame as it was. */
static void apply(x86_translator *state)
{
    enum { PROCEDURE = RSI, REST = RDI, LAST_PLAIN = R8, LIST = R12 };
    x86_assembler *out = &state->out;
    unsigned count = state->step->c;
    x86_label next = weft_x86_label(out), end = weft_x86_label(out), other = weft_x86_label(out);
    weft_x86(out, LOAD, PROCEDURE, frame_slot(1));
    weft_x86(out, LOAD, LAST_PLAIN, frame_slot(count - 1));
    weft_x86(out, LOAD, LIST, frame_slot(count));
    weft_x86_test_kind(state, PROCEDURE, (x86_fact){.kind = KIND_PROCEDURE});
    weft_x86_jump(out, NOT_EQUAL, other);
    weft_x86_move(out, REST, LIST);
    weft_x86_load_constant(out, RCX, count - 2);

    weft_x86_place(out, next);
    weft_x86_test_kind(state, REST, (x86_fact){.kind = KIND_PAIR});
    weft_x86_jump(out, NOT_EQUAL, end);
    weft_x86_immediate(out, ADD, in_register(RCX), 1);
    weft_x86(out, LEA, RAX, indexed(FRAME, RCX, 3, 0));
    weft_x86(out, CMP, RAX, VM_FIELD(stack_limit));
    weft_x86_jump(out, ABOVE, other);
    weft_x86(out, LOAD, R15, at(REST, -WEFT_TAG_PAIR));
    weft_x86(out, STORE, R15, at(RAX, 0));
    weft_x86(out, LOAD, REST, at(REST, 8 - WEFT_TAG_PAIR));
    weft_x86_jump(out, ALWAYS, next);

    weft_x86_place(out, end);
    weft_x86_immediate(out, CMP, in_register(REST), WEFT_NIL);
    weft_x86_jump(out, NOT_EQUAL, other);
    for (unsigned i = 0; i + 2 < count; i++) {
        weft_x86(out, LOAD, RAX, frame_slot(i + 1));
        weft_x86(out, STORE, RAX, frame_slot(i));
    }
    weft_x86(out, STORE, LAST_PLAIN, frame_slot(count - 2));
    weft_x86(out, LOAD, RAX, at(PROCEDURE, -WEFT_TAG_PROCEDURE));
    weft_x86(out, INDIRECT, INDIRECT_JUMP, at(RAX, offsetof(weft_code, entry)));

    weft_x86_place(out, other);
    weft_x86(out, STORE, LAST_PLAIN, frame_slot(count - 1));
    weft_x86(out, STORE, LIST, frame_slot(count));
}

/* The new frame is ready, and RDX holds the site. */
static void jump_to_callee(x86_translator *state, x86_fact callee, int gpr)
{
    x86_assembler *out = &state->out;
    if (state->step->flags & WEFT_FLAG_CONSTANT) {
        weft_x86_jump(out, ALWAYS, state->body);
        return;
    }
    if (gpr == NO_REGISTER && state->step->c >= 2 && is_apply(callee.value))
        apply(state);
    weft_x86_load_constant(out, RCX, state->step->c);
    if (gpr == NO_REGISTER)
        weft_x86_load_constant(out, RAX, (uintptr_t)weft_closure_of(callee.value)->code);
    else
        weft_x86(out, LOAD, RAX, at(gpr, -WEFT_TAG_PROCEDURE));
    weft_x86(out, INDIRECT, INDIRECT_JUMP, at(RAX, offsetof(weft_code, entry)));
}

static int check_callee(x86_translator *state)
{
    x86_fact callee = state->slots[state->step->b].fact;
    bool known = (callee.constant && callee.kind == KIND_PROCEDURE) ||
                 (state->step->flags & WEFT_FLAG_CONSTANT);
    return known ? NO_REGISTER : weft_x86_require(state, state->step->b, KIND_PROCEDURE);
}

static void expect_callee(x86_translator *state)
{
    const weft_step *step = state->step;
    if (weft_is_procedure(step->k)) {
        weft_x86_immediate(&state->out, CMP, in_register(weft_x86_gpr(state, step->b)), step->k);
    } else {
        int closure = weft_x86_require(state, step->b, KIND_PROCEDURE);
        weft_x86_immediate(&state->out, CMP, at(closure, -WEFT_TAG_PROCEDURE),
                           step->k - WEFT_TAG_OBJECT);
    }
    weft_x86_exit_if(state, NOT_EQUAL);
}

static void call(x86_translator *state, x86_join *join)
{
    x86_assembler *out = &state->out;
    const weft_step *step = state->step;
    int gpr = check_callee(state);
    /* What only the operands needed has been dead since they were computed. */
    weft_x86_flush(state, step->b + step->c + 1U);
    weft_x86_load_constant(out, RDX, (uintptr_t)step->site);
    weft_x86(out, STORE, RDX, frame_slot(step->b - 1U));
    weft_x86_immediate(out, ADD, in_register(FRAME), 8U * step->b);
    jump_to_callee(state, state->slots[step->b].fact, gpr);

    /* The interpreter may have made this call, so nothing is known here. */
    join->entrance = weft_x86_label(out);
    weft_x86_place(out, join->entrance);
    weft_x86_immediate(out, SUB, in_register(FRAME), 8U * step->b);
    weft_x86_forget_registers(state, false);
    take_result(state);
}

static void tail_call(x86_translator *state)
{
    x86_assembler *out = &state->out;
    const weft_step *step = state->step;
    int gpr = check_callee(state);
    for (unsigned i = 0; i <= step->c; i++)
        weft_x86_store(state, frame_slot(i), step->b + i);
    weft_x86_load_constant(out, RDX, (uintptr_t)step->site);
    if (step->flags & WEFT_FLAG_LEAVES_USER) {
        weft_x86(out, STORE, RDX, VM_FIELD(tail_site));
        weft_x86(out, LOAD, RAX, at(FRAME, -8));
        weft_x86(out, STORE, RAX, VM_FIELD(tail_return));
    }
    jump_to_callee(state, state->slots[step->b].fact, gpr);
    state->slots = NULL;
}

static void return_value(x86_translator *state)
{
    unsigned slot = weft_x86_right(state);
    weft_x86_load(state, RAX, &state->slots[slot], slot);
    weft_x86(&state->out, LOAD, RDX, at(FRAME, -8));
    weft_x86(&state->out, INDIRECT, INDIRECT_JUMP, at(RDX, offsetof(weft_instruction, k)));
    state->slots = NULL;
}

/* The whole procedure */

/* Make a list of the arguments after the required ones. RCX is the count of all. */
static void gather_rest(x86_translator *state)
{
    enum { LIST = RSI, PAIR = RDI };
    x86_assembler *out = &state->out;
    unsigned required = state->plan.code->required;
    x86_label next = weft_x86_label(out), end = weft_x86_label(out);
    weft_x86_load_constant(out, LIST, WEFT_NIL);
    weft_x86_place(out, next);
    weft_x86_immediate(out, CMP, in_register(RCX), required);
    weft_x86_jump(out, EQUAL, end);
    weft_x86_allocate(out, PAIR, 2);
    weft_x86(out, LOAD, RAX, indexed(FRAME, RCX, 3, 0));
    weft_x86(out, STORE, RAX, at(PAIR, 0));
    weft_x86(out, STORE, LIST, at(PAIR, 8));
    weft_x86(out, LEA, LIST, at(PAIR, WEFT_TAG_PAIR));
    weft_x86_immediate(out, SUB, in_register(RCX), 1);
    weft_x86_jump(out, ALWAYS, next);
    weft_x86_place(out, end);
    weft_x86(out, STORE, LIST, frame_slot(1 + required));
}

static void enter(x86_translator *state)
{
    x86_assembler *out = &state->out;
    const weft_code *code = state->plan.code;
    x86_label ready = weft_x86_label(out), no_room = weft_x86_begin_cold(out);
    weft_x86_load_constant(out, RCX, code->required);
    x86_label other_count = weft_x86_label(out);
    weft_x86(out, STORE, FRAME, VM_FIELD(frame));
    weft_x86(out, STORE, RDX, VM_FIELD(site));
    weft_x86_move(out, RDI, VM);
    weft_x86_move(out, RSI, RCX);
    weft_x86_far(out, INDIRECT_CALL, (const void *)weft_enter_slowly);
    weft_x86(out, LOAD, FRAME, VM_FIELD(frame));
    weft_x86_end_cold(out, ready);

    state->give_up = weft_x86_begin_cold(out);
    weft_x86_load_constant(out, RCX, (uintptr_t)code);
    weft_x86_far(out, INDIRECT_JUMP, weft_native_give_up);
    weft_x86_end_cold(out, 0);

    weft_x86_immediate(out, CMP, in_register(RCX), code->required);
    weft_x86_jump(out, code->rest ? BELOW : NOT_EQUAL, other_count);
    state->body = weft_x86_label(out);
    weft_x86(out, LEA, RAX, frame_slot(code->frame_size));
    weft_x86(out, CMP, RAX, VM_FIELD(stack_limit));
    weft_x86_jump(out, ABOVE, code->rest ? other_count : no_room);
    if (code->rest)
        gather_rest(state);
    weft_x86_place(out, ready);
    weft_x86_forget_registers(state, false);
}

static void move(x86_translator *state)
{
    unsigned from = weft_x86_right(state), to = state->step->a;
    const x86_slot *slot = &state->slots[from];
    if (!slot->fact.constant && slot->xmm == NO_REGISTER)
        weft_x86_gpr(state, from);
    /* A loop often passes a variable on unchanged, by way of a temporary. */
    const x86_slot *old = &state->slots[to];
    bool unchanged = slot->gpr != NO_REGISTER && old->gpr == slot->gpr && old->stored;
    state->slots[to] = *slot;
    state->slots[to].stored = unchanged;
}

static void translate_step(x86_translator *state, size_t index)
{
    switch (state->step->operation) {
    case WEFT_OP_MOVE: move(state); break;
    case WEFT_OP_PRIMITIVE:
        if (!weft_x86_primitive(state))
            call_primitive(state);
        break;
    case WEFT_OP_CALL: call(state, &state->joins[index]); break;
    case WEFT_OP_TAIL_CALL: tail_call(state); break;
    case WEFT_OP_RETURN: return_value(state); break;
    case WEFT_OP_JUMP: weft_x86_branch(state, ALWAYS, state->step->target); break;
    case WEFT_STEP_EXPECT: expect_callee(state); break;
    case WEFT_OP_LOOP: break;
    default:
        if (!weft_x86_arithmetic(state) && !weft_x86_object_access(state))
            weft_x86_exit_if(state, ALWAYS);
    }
}

static void walk(x86_translator *state)
{
    weft_x86_reset(&state->out);
    for (size_t i = 0; i < state->plan.count; i++)
        state->joins[i] = (x86_join){.facts = state->joins[i].facts};
    state->unsettled = false;
    enter(state);
    for (size_t i = 0; i < state->plan.count; i++) {
        weft_x86_arrive(state, i);
        if (state->slots)
            translate_step(state, i);
    }
}

void weft_native_translate(weft_vm *vm, weft_code *code)
{
    if (weft_code_length(code) > MOST_INSTRUCTIONS || code->frame_size > MOST_REGISTERS)
        return;
    x86_translator state = {.out.vm = vm, .plan = weft_plan_of(vm, code), .unsettled = true};
    state.joins = weft_allocate(vm, state.plan.count * sizeof(x86_join));
    for (int walks = 0; state.unsettled; walks++) {
        if (walks == MOST_WALKS)
            return;
        walk(&state);
    }
    size_t count;
    const uint8_t *bytes = weft_x86_finish(&state.out, &count);
    const uint8_t *start = weft_native_install(vm, code, bytes, count, state.plan.kept);
    if (!start)
        return;
    code->entry = start;
    for (size_t i = 0; i < state.plan.count; i++) {
        const weft_step *step = &state.plan.steps[i];
        if (state.joins[i].entrance && i > 0)
            step->site->k = (uintptr_t)start + weft_x86_offset(&state.out, state.joins[i].entrance);
    }
}
