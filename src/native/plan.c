/* plan.c: inlining and constant globals, ahead of the native compiler. */
#include "src/native/plan.h"

#include "src/image/image.h"
#include "src/record.h"
#include "src/stack.h"

enum { LONGEST_INLINED = 48, DEEPEST_INLINED = 4, INLINING_STEPS = 3000, TO_CALLER = UINT16_MAX };

/* One procedure's body, at its place in the plan. */
typedef struct body {
    weft_code *code;
    weft_value closure; /* WEFT_UNBOUND when it is not always the same */
    unsigned offset;
    unsigned result;              /* a register, or TO_CALLER */
    weft_register_set outer_live; /* in the frames below */
    int depth;
    size_t *returns; /* the jumps to its end */
    size_t return_count;
} body;

static bool plan_body(weft_plan *plan, body *within);

static weft_register_set only(unsigned number)
{
    return number < WEFT_TRACKED_REGISTERS ? (weft_register_set)1 << number : 0;
}

static void add(weft_plan *plan, weft_step step)
{
    WEFT_PUSH(plan->vm, plan->steps, plan->count, step);
}

static void keep(weft_plan *plan, weft_value value)
{
    plan->kept = weft_cons(plan->vm, value, plan->kept);
}

/* Add a step at the same site as AT, after which register TO is live. */
static void add_move(weft_plan *plan, weft_step *at, unsigned to, weft_value k, uint8_t flags)
{
    weft_step move = *at;
    move.operation = WEFT_OP_MOVE;
    move.a = (uint16_t)to;
    move.k = k;
    move.flags = flags;
    add(plan, move);
    at->live |= only(to);
}

static void add_jump(weft_plan *plan, weft_step at, size_t target)
{
    at.operation = WEFT_OP_JUMP;
    at.target = (uint32_t)target;
    add(plan, at);
}

static void add_return(weft_plan *plan, body *within, weft_step at, weft_value k, uint8_t flags)
{
    if (within->result == TO_CALLER) {
        at.operation = WEFT_OP_RETURN;
        at.k = k;
        at.flags = flags;
        add(plan, at);
        return;
    }
    add_move(plan, &at, within->result, k, flags);
    WEFT_PUSH(plan->vm, within->returns, within->return_count, plan->count);
    add_jump(plan, at, 0);
}

static bool has_right_operand(unsigned operation)
{
    return operation >= WEFT_OP_FIRST_VALUE || operation == WEFT_OP_MOVE ||
           operation == WEFT_OP_BOX || operation == WEFT_OP_SET_BOX || operation == WEFT_OP_PATCH ||
           operation == WEFT_OP_RETURN;
}

static weft_step step_for(weft_plan *plan, const body *within, size_t index)
{
    weft_instruction *site = &within->code->instructions[index];
    unsigned offset = within->offset, operation = site->operation;
    weft_step step = {.live = within->outer_live | weft_code_liveness(plan->vm, within->code)[index]
                                                       << offset,
                      .site = site,
                      .k = site->k,
                      .offset = (uint16_t)offset,
                      .a = (uint16_t)(site->a + offset),
                      .b = (uint16_t)(site->b + offset),
                      .c = site->c,
                      .operation = site->operation,
                      .flags = site->flags};
    if (has_right_operand(operation) && !(site->flags & WEFT_FLAG_CONSTANT))
        step.k += offset;
    if (operation >= WEFT_OP_FIRST_TEST || operation == WEFT_OP_JUMP)
        step.b = step.c = 0;
    else if (operation >= WEFT_OP_FIRST_VALUE)
        step.c = (uint16_t)(site->c + offset);
    if (operation == WEFT_OP_FREE) {
        step.b = site->b;
        step.c = (uint16_t)offset;
    }
    return step;
}

/* The value that STEP loads, if it is always the same; else WEFT_UNBOUND. */
static weft_value constant_loaded(weft_plan *plan, const body *within, const weft_step *step)
{
    if (step->operation == WEFT_OP_FREE && within->closure != WEFT_UNBOUND)
        return weft_closure_of(within->closure)->free[step->b];
    weft_cell *cell = (weft_cell *)step->k;
    if (step->operation != WEFT_OP_GLOBAL || cell->varies || cell->value == WEFT_UNBOUND)
        return WEFT_UNBOUND;
    cell->assumed = true;
    keep(plan, weft_object(cell));
    return cell->value;
}

/* Calls */

static bool plan_record_call(weft_plan *plan, body *within, weft_step step, weft_value procedure)
{
    const weft_closure *closure = weft_closure_of(procedure);
    const weft_code *kind = closure->code;
    if (!weft_is_record_code(kind))
        return false;
    weft_value type = closure->free[WEFT_RECORD_OF], fields = closure->free[WEFT_RECORD_FIELDS];
    bool makes = kind == &weft_record_constructor, tail = step.operation == WEFT_OP_TAIL_CALL;
    size_t wanted = makes ? weft_length(fields) : 1U + (kind == &weft_record_modifier);
    if (step.c != wanted || (makes && weft_length(type) >= (size_t)2 * WEFT_SMALL_GRANULES))
        return false;

    unsigned result = tail ? step.b : step.a;
    step.a = (uint16_t)result;
    step.b++;
    step.k = makes ? procedure : type;
    step.flags = 0;
    if (kind == &weft_record_predicate) {
        step.operation = WEFT_STEP_IS_RECORD;
        step.a = step.b;
        step.target = (uint32_t)plan->count + 3;
        add(plan, step);
        weft_step otherwise = step;
        add_move(plan, &step, result, WEFT_TRUE, WEFT_FLAG_CONSTANT);
        add_jump(plan, step, plan->count + 2);
        add_move(plan, &otherwise, result, WEFT_FALSE, WEFT_FLAG_CONSTANT);
    } else {
        step.operation = makes         ? WEFT_STEP_RECORD_NEW
                         : wanted == 1 ? WEFT_STEP_RECORD_REF
                                       : WEFT_STEP_RECORD_SET;
        step.c = makes ? step.c : (uint16_t)weft_fixnum_value(fields);
        add(plan, step);
    }
    step.live |= only(result);
    if (tail)
        add_return(plan, within, step, result, 0);
    return true;
}

/* Move the operator and operands of the tail call STEP to the start of its frame. */
static void shift_arguments(weft_plan *plan, weft_step *step)
{
    for (unsigned i = 0; i <= step->c; i++)
        add_move(plan, step, step->offset + i, step->b + i, 0);
}

/* Leave in register FIRST a list of the COUNT arguments from there on. */
static void gather_rest(weft_plan *plan, weft_step *at, unsigned first, unsigned count)
{
    if (count == 0)
        add_move(plan, at, first, WEFT_NIL, WEFT_FLAG_CONSTANT);
    for (unsigned item = first + count; item-- > first;) {
        bool last = item + 1 == first + count;
        weft_step pair = *at;
        pair.operation = WEFT_OP_CONS;
        pair.a = pair.b = (uint16_t)item;
        pair.k = last ? WEFT_NIL : item + 1;
        pair.flags = last ? WEFT_FLAG_CONSTANT : 0;
        add(plan, pair);
    }
}

static bool plan_inlined_call(weft_plan *plan, body *within, weft_step step, weft_code *callee,
                              weft_value procedure)
{
    bool tail = step.operation == WEFT_OP_TAIL_CALL;
    body inner = {callee,
                  procedure,
                  tail ? step.offset : step.b,
                  tail ? within->result : step.a,
                  within->outer_live,
                  within->depth + 1,
                  NULL,
                  0};
    /* The frame was checked for its own size only, so the callee's must fit in the slack. */
    unsigned end = inner.offset + callee->frame_size;
    if (callee == plan->code || callee->function || !weft_code_accepts(callee, step.c) ||
        weft_code_length(callee) > LONGEST_INLINED || inner.depth > DEEPEST_INLINED ||
        plan->count > INLINING_STEPS || (step.flags & WEFT_FLAG_LEAVES_USER) ||
        end > WEFT_TRACKED_REGISTERS || end > plan->code->frame_size + WEFT_STACK_SLACK / 2U)
        return false;

    size_t start = plan->count;
    if (tail) {
        shift_arguments(plan, &step);
    } else {
        add_move(plan, &step, step.b - 1U, (uintptr_t)step.site, WEFT_FLAG_CONSTANT);
        inner.outer_live = step.live & (only(step.b) - 1);
    }
    if (callee->rest)
        gather_rest(plan, &step, inner.offset + 1U + callee->required,
                    (unsigned)step.c - callee->required);
    if (!plan_body(plan, &inner)) {
        plan->count = start;
        return false;
    }
    for (size_t i = 0; i < inner.return_count; i++) {
        if (tail)
            WEFT_PUSH(plan->vm, within->returns, within->return_count, inner.returns[i]);
        else
            plan->steps[inner.returns[i]].target = (uint32_t)plan->count;
    }
    if (end > plan->register_count)
        plan->register_count = end;
    return true;
}

/* Inline what this call has always called so far, behind a check. */
static bool plan_expected_call(weft_plan *plan, body *within, weft_step step)
{
    const weft_code *caller = within->code;
    weft_value seen = caller->callees ? caller->callees[step.site - caller->instructions] : 0;
    if (!seen || (step.flags & WEFT_FLAG_SAW_OTHER))
        return false;
    weft_step check = step;
    check.operation = WEFT_STEP_EXPECT;
    check.k = seen;
    add(plan, check);
    keep(plan, seen);
    if (weft_is_procedure(seen)
            ? plan_record_call(plan, within, step, seen)
            : plan_inlined_call(plan, within, step, WEFT_AS(weft_code, seen), WEFT_UNBOUND))
        return true;
    plan->count--;
    return false;
}

static weft_value chosen_clause(weft_value procedure, unsigned argc)
{
    weft_value clauses = weft_case_lambda_clauses(procedure);
    return clauses == WEFT_FALSE ? procedure : weft_case_lambda_choose(clauses, (int)argc) ?: procedure;
}

/* LOAD, unless NULL, is the step just before, which put the operator in its register. False when
 * the call has to be made and WITHIN is inlined. */
static bool plan_call(weft_plan *plan, body *within, weft_step step, weft_step *load)
{
    bool known = load && (load->flags & WEFT_FLAG_CONSTANT) && weft_is_procedure(load->k);
    bool itself = within->depth == 0 && load && !(load->flags & WEFT_FLAG_CONSTANT) && load->k == 0;
    if (known) {
        weft_value procedure = load->k = chosen_clause(load->k, step.c);
        keep(plan, procedure);
        itself = weft_closure_of(procedure)->code == plan->code;
        if (plan_record_call(plan, within, step, procedure) ||
            plan_inlined_call(plan, within, step, weft_closure_of(procedure)->code, procedure))
            return true;
    } else if (!itself && plan_expected_call(plan, within, step)) {
        return true;
    }
    if (within->depth > 0)
        return false;
    itself = itself && step.c == plan->code->required && !plan->code->rest;
    if (itself && step.operation == WEFT_OP_TAIL_CALL) {
        shift_arguments(plan, &step);
        add_jump(plan, step, 0);
        plan->steps[0].operation = WEFT_OP_LOOP;
        return true;
    }
    step.flags |= itself ? WEFT_FLAG_CONSTANT : 0;
    add(plan, step);
    return true;
}

/* Bodies */

static bool plan_instruction(weft_plan *plan, body *within, size_t index, bool is_target)
{
    weft_step step = step_for(plan, within, index);
    weft_value constant = constant_loaded(plan, within, &step);
    if (constant != WEFT_UNBOUND) {
        keep(plan, constant);
        add_move(plan, &step, step.a, constant, WEFT_FLAG_CONSTANT);
    } else if (step.operation == WEFT_OP_CALL || step.operation == WEFT_OP_TAIL_CALL) {
        weft_step *before = &plan->steps[plan->count - 1];
        bool loads = !is_target && before->operation == WEFT_OP_MOVE && before->a == step.b &&
                     before->site == step.site - 1 && before->site->operation != WEFT_OP_CALL;
        return plan_call(plan, within, step, loads ? before : NULL);
    } else if (step.operation == WEFT_OP_RETURN) {
        add_return(plan, within, step, step.k, step.flags);
    } else {
        add(plan, step);
    }
    return within->depth == 0 || step.operation != WEFT_OP_LOOP;
}

static bool plan_body(weft_plan *plan, body *within)
{
    weft_image_decode(plan->vm, within->code);
    const weft_instruction *instructions = within->code->instructions;
    size_t count = weft_code_length(within->code);
    uint32_t *starts = weft_allocate(plan->vm, count * sizeof *starts);
    for (size_t i = 0; i < count; i++)
        if (weft_may_jump(&instructions[i]))
            starts[(ptrdiff_t)i + instructions[i].jump] = true;
    for (size_t i = 0; i < count; i++) {
        bool is_target = starts[i];
        starts[i] = (uint32_t)plan->count;
        if (!plan_instruction(plan, within, i, is_target))
            return false;
    }
    for (size_t i = 0; i < count; i++)
        if (weft_may_jump(&instructions[i]))
            plan->steps[starts[i]].target = starts[(ptrdiff_t)i + instructions[i].jump];
    return true;
}

weft_plan weft_plan_of(weft_vm *vm, weft_code *code)
{
    weft_plan plan = {vm, code, NULL, 0, code->frame_size, WEFT_NIL};
    weft_image_decode(vm, code);
    body whole = {.code = code, .closure = WEFT_UNBOUND, .result = TO_CALLER};
    /* The first step becomes a loop head if the procedure calls itself in tail position. */
    add_jump(&plan, step_for(&plan, &whole, 0), 1);
    plan_body(&plan, &whole);
    return plan;
}
