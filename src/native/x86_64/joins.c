/* joins.c: jumps, and agreeing on where the slots are where paths meet. */
#include "src/native/x86_64/translator.h"

#include "src/interpreter.h"
#include "src/stack.h"

/* Machine registers that a loop's head leaves free for its body. */
enum { SPARE_REGISTERS = 3 };

static x86_slot *copy_slots(const x86_translator *state)
{
    size_t bytes = (state->plan.register_count + 1) * sizeof(x86_slot);
    return memcpy(weft_allocate_bytes(state->plan.vm, bytes), state->slots, bytes);
}

/* Facts */

static bool same_fact(x86_fact left, x86_fact right)
{
    return left.kind == right.kind && left.constant == right.constant &&
           (left.value == right.value || (!left.constant && left.kind != KIND_RECORD));
}

static x86_fact either(x86_fact left, x86_fact right)
{
    if (left.kind == KIND_NO_VALUE_YET || same_fact(left, right))
        return right;
    return (x86_fact){.kind = left.kind == right.kind && left.kind != KIND_RECORD ? left.kind
                                                                                  : KIND_ANY};
}

static x86_fact assumed(x86_fact fact)
{
    return fact.kind == KIND_NO_VALUE_YET ? (x86_fact){.kind = KIND_ANY} : fact;
}

/* A loop's variable usually has on entry the kind that it has on the way round, so that is checked
 * once, before the loop. A list does not: it may be empty. */
static bool is_worth_guessing(x86_fact fact)
{
    return fact.kind == KIND_FIXNUM || fact.kind == KIND_FLONUM || fact.kind >= KIND_OBJECT;
}

static void merge_facts(x86_translator *state, x86_join *join, const weft_step *step)
{
    bool guessing = step->operation == WEFT_OP_LOOP && !state->plan.code->cautious;
    for (unsigned i = 0; i < state->plan.register_count; i++) {
        x86_fact arriving = state->slots[i].fact, *known = &join->facts[i];
        bool unknown = arriving.kind == KIND_ANY && !arriving.constant;
        if (guessing && unknown && !join->placed &&
            (known->kind == KIND_NO_VALUE_YET || is_worth_guessing(*known))) {
            known->constant = false;
        } else {
            /* The interpreter may enter a loop with any value, so none is constant there. */
            if (step->operation == WEFT_OP_LOOP && arriving.constant)
                arriving = (x86_fact){.kind = arriving.kind};
            *known = either(*known, arriving);
        }
        if (join->slots && weft_register_in(step->live, i) &&
            !same_fact(assumed(*known), join->slots[i].fact))
            state->unsettled = true;
    }
}

/* Places */

typedef struct loop_use {
    bool written;
    bool read;
} loop_use;

/* What the loop that starts at the step HEAD does with each slot. One that makes calls counts as
 * reading none. */
static loop_use *uses_in_loop(const weft_plan *plan, size_t head)
{
    size_t end = head;
    for (size_t i = head; i < plan->count; i++)
        if (plan->steps[i].operation == WEFT_OP_JUMP && plan->steps[i].target == head)
            end = i;
    unsigned count = plan->register_count;
    loop_use *uses = weft_allocate(plan->vm, count * sizeof *uses);
    bool calls = false;
    for (const weft_step *step = &plan->steps[head + 1]; step < &plan->steps[end]; step++) {
        bool test = step->operation >= WEFT_OP_FIRST_TEST && step->operation < WEFT_OP_COUNT;
        const uint64_t read[] = {step->b, test ? step->a : count,
                                 step->flags & WEFT_FLAG_CONSTANT ? count : step->k,
                                 step->operation == WEFT_OP_FREE ? step->c : count};
        for (size_t i = 0; i < WEFT_COUNT(read); i++)
            if (read[i] < count)
                uses[read[i]].read = true;
        if (!test && step->a > 0 && step->a < count)
            uses[step->a].written = true;
        calls |= step->operation == WEFT_OP_CALL || step->operation == WEFT_OP_PRIMITIVE;
    }
    for (unsigned slot = 0; slot < count; slot++)
        uses[slot].read &= !calls && (slot != 0 || plan->code->free_count > 0);
    return uses;
}

/* PREFERRED if it is free, or else any that is, while more than SPARE are. */
static int8_t claim(unsigned *unused, int preferred, int spare)
{
    if (__builtin_popcount(*unused) <= spare)
        return NO_REGISTER;
    int number = preferred != NO_REGISTER && (*unused >> preferred & 1)
                     ? preferred
                     : 31 - __builtin_clz(*unused);
    *unused &= ~(1U << number);
    return (int8_t)number;
}

/* One place for each live slot, as close as may be to where it is now. */
static x86_slot *choose_places(x86_translator *state, const x86_join *join, size_t index)
{
    const weft_step *step = &state->plan.steps[index];
    bool loop = step->operation == WEFT_OP_LOOP;
    const loop_use *uses = loop ? uses_in_loop(&state->plan, index) : NULL;
    unsigned gprs = 0xffc0, xmms = 0x7fff;
    x86_slot *places = copy_slots(state);
    /* From the top, where a loop's own variables are. */
    for (unsigned i = state->plan.register_count; i-- > 0;) {
        x86_slot now = places[i], *place = &places[i];
        *place = (x86_slot){assumed(join->facts[i]), true, NO_REGISTER, NO_REGISTER};
        if (!weft_register_in(step->live, i))
            continue;
        if (place->fact.constant) {
            place->stored = false;
            continue;
        }
        loop_use use =
            loop ? uses[i]
                 : (loop_use){!now.stored, now.gpr != NO_REGISTER || now.xmm != NO_REGISTER};
        if (!use.written && !use.read)
            continue;
        if (place->fact.kind == KIND_FLONUM &&
            (loop || now.gpr == NO_REGISTER || now.xmm != NO_REGISTER))
            place->xmm = claim(&xmms, now.xmm, loop ? SPARE_REGISTERS : 0);
        else
            place->gpr = claim(&gprs, now.gpr, loop ? SPARE_REGISTERS : 0);
        place->stored = !use.written || (place->gpr == NO_REGISTER && place->xmm == NO_REGISTER);
    }
    return places;
}

static void move_register(x86_assembler *out, int to, int from, bool xmm)
{
    weft_x86(out, xmm ? MOVAPS : LOAD, to, in_register(from));
}

/* Register TO gets register FROM[TO], all at once. */
static void move_together(x86_assembler *out, int from[16], bool xmm)
{
    for (;;) {
        unsigned waiting = 0, needed = 0;
        for (int to = 0; to < 16; to++) {
            if (from[to] != NO_REGISTER && from[to] != to) {
                waiting |= 1U << to;
                needed |= 1U << from[to];
            }
        }
        if (!waiting)
            return;
        int to = __builtin_ctz(waiting & ~needed ?: waiting);
        if (needed >> to & 1) {
            int scratch = xmm ? SCRATCH_XMM : RAX;
            move_register(out, scratch, to, xmm);
            for (int other = 0; other < 16; other++)
                from[other] = from[other] == to ? scratch : from[other];
        }
        move_register(out, to, from[to], xmm);
        from[to] = NO_REGISTER;
    }
}

static void check_guesses(x86_translator *state, const x86_slot *places)
{
    state->speculating = true;
    for (unsigned i = 0; i < state->plan.register_count; i++) {
        x86_fact fact = places[i].fact;
        if (!weft_register_in(state->step->live, i) || fact.kind == KIND_ANY || fact.constant ||
            weft_x86_is_known(&state->slots[i], fact))
            continue;
        state->pinned_gprs = state->pinned_xmms = 0;
        if (fact.kind == KIND_FLONUM)
            weft_x86_xmm(state, i, false);
        else
            weft_x86_require_fact(state, i, fact);
    }
    state->speculating = false;
}

/* Put every slot where JOIN wants it. */
static void conform(x86_translator *state, x86_join *join)
{
    check_guesses(state, join->slots);
    int gprs[16], xmms[16];
    for (int i = 0; i < 16; i++)
        gprs[i] = xmms[i] = NO_REGISTER;
    for (unsigned i = 0; i < state->plan.register_count; i++) {
        x86_slot *now = &state->slots[i], *place = &join->slots[i];
        bool moves = true;
        if (place->gpr != NO_REGISTER && now->gpr != NO_REGISTER)
            gprs[place->gpr] = (int)now->gpr;
        else if (place->xmm != NO_REGISTER && now->xmm != NO_REGISTER)
            xmms[place->xmm] = (int)now->xmm;
        else
            moves = false;
        if (moves && !now->stored && !join->placed && state->step->operation != WEFT_OP_LOOP)
            place->stored = false;
        if (!now->stored && (place->stored || (!moves && !now->fact.constant))) {
            weft_x86_store(state, frame_slot(i), i);
            now->stored = true;
        }
        if (!moves)
            now->gpr = now->xmm = NO_REGISTER;
    }
    move_together(&state->out, gprs, false);
    move_together(&state->out, xmms, true);
    for (unsigned i = 0; i < state->plan.register_count; i++) {
        const x86_slot *now = &state->slots[i], *place = &join->slots[i];
        if (place->gpr != NO_REGISTER && now->gpr == NO_REGISTER)
            weft_x86_load(state, place->gpr, now, i);
        else if (place->xmm != NO_REGISTER && now->xmm == NO_REGISTER)
            weft_x86_load_double(state, place->xmm, now, i, false);
    }
}

/* Edges */

/* Where control really goes from INDEX: past jumps, and past tests of what is now a constant. */
static size_t follow(const x86_translator *state, size_t index)
{
    for (;;) {
        const weft_step *step = &state->plan.steps[index];
        if (step->operation == WEFT_OP_JUMP && step->target > index) {
            index = step->target;
        } else if (step->operation == WEFT_OP_IS_EQ && (step->flags & WEFT_FLAG_CONSTANT) &&
                   state->slots[step->a].fact.constant) {
            bool truth = state->slots[step->a].fact.value == step->k;
            index = truth == (bool)(step->flags & WEFT_FLAG_IF_TRUE) ? step->target : index + 1;
        } else {
            return index;
        }
    }
}

static void start_merging(x86_translator *state, x86_join *join)
{
    join->facts =
        weft_allocate_bytes(state->plan.vm, state->plan.register_count * sizeof(x86_fact));
    for (unsigned i = 0; i < state->plan.register_count; i++)
        join->facts[i] = (x86_fact){.kind = KIND_NO_VALUE_YET};
}

/* Make the slots fit the step INDEX, in the current section. It uses them up. */
static void take_edge(x86_translator *state, size_t index)
{
    x86_join *join = &state->joins[index];
    const weft_step *step = &state->plan.steps[index];
    weft_x86_begin_step(state, step);
    if (!join->label)
        join->label = weft_x86_label(&state->out);
    if (!join->facts && (join->slots || step->operation == WEFT_OP_LOOP)) {
        start_merging(state, join);
        state->unsettled |= join->slots != NULL;
    }
    if (!join->facts) {
        join->slots = state->slots;
        return;
    }
    merge_facts(state, join, step);
    if (!join->slots)
        join->slots = choose_places(state, join, index);
    if (!state->unsettled)
        conform(state, join);
}

void weft_x86_branch(x86_translator *state, x86_condition condition, size_t target)
{
    x86_assembler *out = &state->out;
    target = follow(state, target);
    if (condition == ALWAYS) {
        take_edge(state, target);
        weft_x86_jump(out, ALWAYS, state->joins[target].label);
        state->slots = NULL;
        return;
    }
    x86_translator before = *state;
    state->slots = copy_slots(state);
    x86_label detour = weft_x86_begin_cold(out);
    size_t bytes = out->sections[out->section].count;
    take_edge(state, target);
    bool direct = bytes == out->sections[out->section].count;
    weft_x86_end_cold(out, direct ? 0 : state->joins[target].label);
    weft_x86_jump(out, condition, direct ? state->joins[target].label : detour);
    state->slots = before.slots;
    state->step = before.step;
    state->exit = 0;
}

void weft_x86_decide(x86_translator *state, x86_condition condition)
{
    const weft_step *step = state->step;
    weft_x86_branch(state, step->flags & WEFT_FLAG_IF_TRUE ? condition : condition ^ 1,
                    step->target);
}

void weft_x86_decided(x86_translator *state, bool truth)
{
    if (truth == (bool)(state->step->flags & WEFT_FLAG_IF_TRUE))
        weft_x86_branch(state, ALWAYS, state->step->target);
}

static void serve_requests(weft_vm *vm)
{
    weft_serve_requests(vm, weft_stack_top(vm));
    weft_stack_scrub(vm);
}

/* The interpreter comes in with everything in the frame, and so does a loop that has polled. */
static void begin_loop(x86_translator *state, x86_join *join)
{
    x86_assembler *out = &state->out;
    x86_slot *slots = state->slots;
    state->slots = copy_slots(state);
    x86_label poll = weft_x86_begin_cold(out);
    weft_x86_flush(state, UINT_MAX);
    weft_x86_call_c(state, (const void *)serve_requests);
    join->entrance = weft_x86_label(out);
    weft_x86_forget_registers(state, false);
    conform(state, join);
    weft_x86_end_cold(out, join->label);
    state->slots = slots;
    weft_x86_immediate(out, CMP, VM_FIELD(stack_limit), 0);
    weft_x86_jump(out, EQUAL, poll);
}

void weft_x86_arrive(x86_translator *state, size_t index)
{
    x86_join *join = &state->joins[index];
    const weft_step *step = &state->plan.steps[index];
    bool joins = join->slots || join->facts || step->operation == WEFT_OP_LOOP;
    if (state->slots && joins && follow(state, index) != index)
        weft_x86_branch(state, ALWAYS, index);
    if (state->slots && joins)
        take_edge(state, index);
    if (join->slots) {
        weft_x86_drop_jump_to(&state->out, join->label);
        weft_x86_place(&state->out, join->label);
        join->placed = true;
        state->slots = join->slots;
        state->slots = copy_slots(state);
    }
    if (!state->slots)
        return;
    weft_x86_begin_step(state, step);
    if (step->operation == WEFT_OP_LOOP)
        begin_loop(state, join);
}
