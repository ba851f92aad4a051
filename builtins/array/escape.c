/* escape.c: following an array through bytecode that has yet to run.
 *
 * Every path is followed, into the procedures that are known to be called. Whatever is not
 * understood here is an escape, so a new instruction or primitive is safe by default. Raising and
 * capturing a continuation need no care, since they call weft_keep_temporaries when they happen. */
#include "builtins/array/escape.h"
#include "src/library.h"
#include "src/weak.h"

enum { MOST_STEPS = 3000, MOST_FACTS = 320, DEEPEST_CALL = 12 };

/* Two more ways to hold the array, which never leave their register: in a box, and as a box that
 * is yet to be set to it. */
enum { HELD_BOXED = WEFT_HELD_CAPTURED + 1, HELD_LATER };

/* What a primitive does with its arguments, if it keeps none of them. */
enum {
    UNLISTED = -3,
    ENDS = -2,
    READS = -1 /* or else the one that it may return, or a view of */
};

static const struct {
    const char *name;
    int use;
} primitive_uses[] = {
    {"error", ENDS},
    {"%error-at", ENDS},
    {"%keep-temporaries", ENDS},
    {"%kernel-map", 5},
    {"%kernel-reduce", READS},
    {"%beside-f64?", READS},
    {"%concatenate", READS},
    {"%dense-count", READS},
    {"%dense-extremum", READS},
    {"%dense-has", READS},
    {"%dense-row-positions", READS},
    {"%dense-take", READS},
    {"%host-select", READS},
    {"%kept", READS},
    {"%new-result", 0},
    {"%on-host?", READS},
    {"%sort-rows", READS},
    {"array?", READS},
    {"array->bytevector", READS},
    {"array->device", 0},
    {"array->host", 0},
    {"array->list", READS},
    {"array->vector", READS},
    {"array-at", 0},
    {"array-broadcast", 0},
    {"array-contiguous?", READS},
    {"array-copy", READS},
    {"array-copy!", READS},
    {"array-device", READS},
    {"array-extent", READS},
    {"array-fill!", READS},
    {"array-free!", READS},
    {"array-matmul", READS},
    {"array-matmul!", 0},
    {"array-rank", READS},
    {"array-ref", READS},
    {"array-reinterpret", 0},
    {"array-reshape", 0},
    {"array-set!", READS},
    {"array-shape", READS},
    {"array-size", READS},
    {"array-slice", 0},
    {"array-transpose", 0},
    {"array-type", READS},
    {"boolean?", READS},
    {"equal?", READS},
    {"exact-integer?", READS},
    {"length", READS},
    {"list->array", READS},
    {"list?", READS},
    {"number?", READS},
    {"real?", READS},
    {"cholesky", READS},
    {"determinant", READS},
    {"fft", READS},
    {"inverse-fft", READS},
    {"inverse-real-fft", READS},
    {"least-squares", READS},
    {"linear-solve", READS},
    {"log-determinant", READS},
    {"lu", READS},
    {"matrix-inverse", READS},
    {"qr", READS},
    {"real-fft", READS},
    {"singular-values", READS},
    {"sparse-matmul", READS},
    {"svd", READS},
    {"symmetric-eigen", READS},
    {"symmetric-eigenvalues", READS},
};

/* A register that holds the array on reaching an instruction. */
typedef struct fact {
    weft_code *code;
    weft_value closure; /* 0 if it is not known */
    const weft_instruction *at;
    unsigned number;
    unsigned held;
    bool waiting; /* this is the frame on the stack, so its registers can be read */
} fact;

/* The facts of one call and its tail calls. Those from DONE on have yet to be followed. */
typedef struct call {
    struct call *caller;
    int count, done;
    unsigned returned;
    bool recursive; /* a call within it has the same first fact, and was taken to return nothing */
    fact *facts;    /* after those of its caller */
} call;

typedef struct search {
    weft_vm *vm;
    const weft_value *frame;
    const weft_instruction *site;
    int steps;
    call *current;
    const fact *facts_end; /* of the room that all calls share, so that a small C stack will do */
    weft_fate fate;
} search;

static void follow_all(search *state);

static weft_code *code_of(weft_value closure)
{
    return weft_closure_of(closure)->code;
}

static bool is_same(const fact *a, const fact *b)
{
    return a->at == b->at && a->number == b->number && a->held == b->held &&
           a->closure == b->closure && a->waiting == b->waiting;
}

static void escape(search *state)
{
    state->steps = MOST_STEPS;
}

static bool has_escaped(const search *state)
{
    return state->steps >= MOST_STEPS;
}

static void add(search *state, fact next)
{
    call *within = state->current;
    for (int i = 0; i < within->count; i++)
        if (is_same(&within->facts[i], &next))
            return;
    if (within->facts + within->count == state->facts_end ||
        next.code->frame_size > WEFT_TRACKED_REGISTERS)
        escape(state);
    else
        within->facts[within->count++] = next;
}

/* The result of NOW's instruction holds the array in each of the WAYS. */
static void deliver(search *state, const fact *now, unsigned ways)
{
    unsigned operation = now->at->operation;
    if (operation == WEFT_OP_RETURN || operation == WEFT_OP_TAIL_CALL) {
        state->current->returned |= ways;
        return;
    }
    for (; ways; ways &= ways - 1)
        add(state, (fact){now->code, now->closure, now->at + 1, now->at->a,
                          (unsigned)__builtin_ctz(ways), now->waiting});
}

/* Lists */

static bool is_listed(unsigned held)
{
    return held >= WEFT_HELD_LISTED && held < WEFT_HELD_CAPTURED;
}

/* How a list holds the array after COUNT more elements are put before it. */
static unsigned pushed_back(search *state, unsigned held, unsigned count)
{
    if (!is_listed(held) || !is_listed(held + count))
        escape(state);
    return has_escaped(state) ? held : held + count;
}

/* PATH is as for WEFT_OP_CXR. An element that is not the array does not hold it. */
static void take_part(search *state, const fact *now, unsigned path)
{
    unsigned ways = 1U << now->held, first = 1U << WEFT_HELD_LISTED;
    if (!is_listed(now->held))
        return;
    for (; path > 1; path >>= 1)
        ways = (path & 1 ? ways & first : ways & ~first) >> 1;
    deliver(state, now, ways);
}

static void make_pair(search *state, const fact *now)
{
    const weft_instruction *at = now->at;
    if (at->b == now->number && now->held != WEFT_HELD_ITSELF)
        escape(state);
    else if (at->b == now->number)
        deliver(state, now, 1U << WEFT_HELD_LISTED);
    if (!(at->flags & WEFT_FLAG_CONSTANT) && at->k == now->number)
        deliver(state, now, 1U << pushed_back(state, now->held, 1));
}

/* Calls */

static int use_by(const weft_primitive *primitive, unsigned argc, unsigned index)
{
    if (weft_find_primitive(primitive->name) != primitive) /* the host's */
        return UNLISTED;
    if (!strcmp(primitive->name, "values") && argc == 1)
        return 0;
    if (!strcmp(primitive->name, "memq") && index == 0)
        return READS;
    for (size_t i = 0; i < WEFT_COUNT(primitive_uses); i++)
        if (!strcmp(primitive->name, primitive_uses[i].name))
            return primitive_uses[i].use;
    return UNLISTED;
}

static void pass_to_primitive(search *state, const fact *now, const weft_primitive *primitive,
                              unsigned index)
{
    int use = use_by(primitive, now->at->c, index);
    if (use == UNLISTED)
        escape(state);
    else if (use == (int)index)
        deliver(state, now, 1U << now->held);
}

/* Instructions of the waiting frame's code. */
typedef struct stretch {
    const weft_instruction *first, *last;
} stretch;

/* From the site to USE, and the loops around them: all that may run between the two. */
static stretch stretch_to(const search *state, const weft_instruction *use)
{
    const weft_code *code = code_of(state->frame[0]);
    stretch run = use < state->site ? (stretch){use, state->site} : (stretch){state->site, use};
    for (const weft_instruction *at = run.last; at < code->instructions + weft_code_length(code);
         at++)
        if (weft_may_jump(at) && at + at->jump <= run.last)
            run.last = at;
    for (const weft_instruction *at = run.last; at >= run.first; at--)
        if (weft_may_jump(at) && at + at->jump < run.first)
            run.first = at + at->jump;
    return run;
}

static bool is_written(stretch run, unsigned number)
{
    for (const weft_instruction *at = run.first; at <= run.last; at++)
        if (weft_register_in(weft_registers_written(at), number))
            return true;
    return false;
}

/* The value that USE will find in a register of the waiting frame, or #f. */
static weft_value assume(search *state, unsigned number, const weft_instruction *use)
{
    weft_fate *fate = &state->fate;
    if (number > 0 && is_written(stretch_to(state, use), number))
        return WEFT_FALSE;
    for (int i = 0; i < fate->assumed_count; i++)
        if (fate->assumed_registers[i] == number)
            return state->frame[number];
    if (fate->assumed_count == WEFT_MOST_ASSUMED)
        return WEFT_FALSE;
    fate->assumed_registers[fate->assumed_count] = (uint8_t)number;
    return fate->assumed_values[fate->assumed_count++] = state->frame[number];
}

/* What LOAD, which has just run, put in the register of NOW's operator; #f if that is unknown. */
static weft_value callee_of(search *state, const fact *now, const weft_instruction *load)
{
    if (!load || load->a != now->at->b)
        return WEFT_FALSE;
    weft_cell *cell = (weft_cell *)load->k;
    switch (load->operation) {
    case WEFT_OP_GLOBAL:
        if (cell->varies || cell->value == WEFT_UNBOUND)
            return WEFT_FALSE;
        cell->assumed = true;
        return cell->value;
    case WEFT_OP_FREE:
        if (!now->closure || (now->waiting && assume(state, 0, load) == WEFT_FALSE))
            return WEFT_FALSE;
        return weft_closure_of(now->closure)->free[load->b];
    case WEFT_OP_MOVE:
        if (load->flags & WEFT_FLAG_CONSTANT)
            return load->k;
        return now->waiting   ? assume(state, (unsigned)load->k, load)
               : load->k == 0 ? now->closure
                              : WEFT_FALSE;
    default: return WEFT_FALSE;
    }
}

/* How the result of a call that starts with ENTRY may hold the array. */
static unsigned follow_call(search *state, fact entry)
{
    call inner = {.caller = state->current, .facts = state->current->facts + state->current->count};
    int depth = 0;
    for (call *outer = state->current; outer; outer = outer->caller, depth++) {
        if (is_same(&outer->facts[0], &entry)) {
            outer->recursive = true;
            return 0;
        }
    }
    state->current = &inner;
    add(state, entry);
    if (depth < DEEPEST_CALL)
        follow_all(state);
    if (inner.done < inner.count || (inner.recursive && inner.returned))
        escape(state);
    state->current = inner.caller;
    return inner.returned;
}

static void pass_to_procedure(search *state, const fact *now, weft_value callee)
{
    unsigned argc = now->at->c, index = now->number - now->at->b - 1U;
    weft_value clauses = weft_case_lambda_clauses(callee);
    if (clauses != WEFT_FALSE)
        callee = weft_case_lambda_choose(clauses, (int)argc);
    if (now->number == now->at->b || !weft_is_procedure(callee)) {
        escape(state);
        return;
    }
    if (weft_as_primitive(callee)) {
        pass_to_primitive(state, now, weft_as_primitive(callee), index);
        return;
    }
    weft_code *code = code_of(callee);
    fact entry = {code, callee, code->instructions, 1 + index, now->held, false};
    if (index >= code->required) {
        entry.number = 1U + code->required;
        entry.held = pushed_back(state, WEFT_HELD_LISTED, index - code->required);
    }
    if (code->function || (index >= code->required && now->held != WEFT_HELD_ITSELF))
        escape(state);
    else if (now->at->operation == WEFT_OP_TAIL_CALL)
        add(state, entry);
    else
        deliver(state, now, follow_call(state, entry));
}

/* Variables */

/* Say whether VARIABLE, as in weft_fate, is a new one for NOW's array. */
static bool add_variable(search *state, const fact *now, weft_value variable)
{
    weft_fate *fate = &state->fate;
    if (now->held != WEFT_HELD_ITSELF)
        escape(state);
    for (int i = 0; i < fate->variable_count; i++)
        if (fate->variables[i] == variable)
            return false;
    if (fate->variable_count == WEFT_MOST_VARIABLES)
        escape(state);
    else
        fate->variables[fate->variable_count++] = variable;
    return !has_escaped(state);
}

/* Any of its readers may run, from any caller, so none may return the array. */
static void set_global(search *state, const fact *now, const weft_cell *cell)
{
    if (cell->home->builtin)
        escape(state);
    if (!add_variable(state, now, weft_object(cell)))
        return;
    for (size_t i = 0; cell->readers && i < cell->readers->count && !has_escaped(state); i++) {
        weft_code *code = weft_weak_get(cell->readers->items[i]);
        state->steps++;
        for (size_t k = 0; code && k < weft_code_length(code); k++) {
            const weft_instruction *at = &code->instructions[k];
            if (at->operation == WEFT_OP_GLOBAL && at->k == (uintptr_t)cell &&
                follow_call(state, (fact){code, 0, at + 1, at->a, WEFT_HELD_ITSELF, false}))
                escape(state);
        }
    }
}

/* What made the box that SET stores in, if the waiting frame has that box now; or else NULL. */
static const weft_instruction *maker_of_box(const search *state, const weft_instruction *set)
{
    const weft_instruction *start = code_of(state->frame[0])->instructions;
    stretch run = stretch_to(state, set);
    const weft_instruction *at = run.last;
    while (at > start && !weft_register_in(weft_registers_written(at), set->b))
        at--;
    return at < run.first && at->operation == WEFT_OP_BOX && at->a == set->b ? at : NULL;
}

/* No closure may get the box on any path from its making: with a continuation, one that does not
 * lead here may have run too. */
static void set_box(search *state, const fact *now)
{
    unsigned box = now->at->b;
    if (now->number == box)
        return;
    const weft_instruction *maker = now->waiting ? maker_of_box(state, now->at) : NULL;
    if (!maker) {
        escape(state);
        return;
    }
    add_variable(state, now, weft_fixnum(box));
    add(state, (fact){now->code, now->closure, maker + 1, box, HELD_LATER, true});
    add(state, (fact){now->code, now->closure, now->at + 1, box, HELD_BOXED, true});
}

/* Instructions */

/* NOW's instruction reads its register. BEFORE, unless NULL, is the one that has just run. */
static void use(search *state, const fact *now, const weft_instruction *before)
{
    const weft_instruction *at = now->at;
    if (now->held >= HELD_BOXED && at->operation != WEFT_OP_UNBOX &&
        at->operation != WEFT_OP_SET_BOX) {
        escape(state);
        return;
    }
    switch (at->operation) {
    case WEFT_OP_MOVE:
    case WEFT_OP_RETURN: deliver(state, now, 1U << now->held); break;
    case WEFT_OP_SET_GLOBAL: set_global(state, now, (const weft_cell *)at->k); break;
    case WEFT_OP_SET_BOX: set_box(state, now); break;
    case WEFT_OP_UNBOX:
        if (now->held == HELD_BOXED)
            deliver(state, now, 1U << WEFT_HELD_ITSELF);
        break;
    case WEFT_OP_CONS: make_pair(state, now); break;
    case WEFT_OP_CAR: take_part(state, now, 3); break;
    case WEFT_OP_CDR: take_part(state, now, 2); break;
    case WEFT_OP_CXR: take_part(state, now, at->c); break;
    case WEFT_OP_PRIMITIVE:
        pass_to_primitive(state, now, (const weft_primitive *)at->k, now->number - at->b);
        break;
    case WEFT_OP_CALL:
    case WEFT_OP_TAIL_CALL: pass_to_procedure(state, now, callee_of(state, now, before)); break;
    case WEFT_OP_CLOSURE:
        if (now->held != WEFT_HELD_ITSELF || at->c > WEFT_MOST_CAPTURED)
            escape(state);
        deliver(state, now, 1U << WEFT_HELD_CAPTURED);
        break;
    default:
        if (at->operation < WEFT_OP_FIRST_TEST)
            escape(state);
    }
}

/* Whether NOW's test can come out as TRUTH. */
static bool can_be(const fact *now, bool truth)
{
    const weft_instruction *at = now->at;
    if (at->a != now->number)
        return true;
    switch (at->operation) {
    case WEFT_OP_IS_PAIR: return truth == is_listed(now->held);
    case WEFT_OP_IS_SYMBOL:
    case WEFT_OP_IS_VECTOR: return !truth;
    case WEFT_OP_IS_EQ: return !truth || !(at->flags & WEFT_FLAG_CONSTANT);
    default: return true;
    }
}

/* Note where else NOW's instruction leads, and say whether the register outlasts it. */
static bool goes_on(search *state, const fact *now)
{
    const weft_instruction *at = now->at;
    bool tests = at->operation >= WEFT_OP_FIRST_TEST, if_true = at->flags & WEFT_FLAG_IF_TRUE;
    if (weft_may_jump(at) && (!tests || can_be(now, if_true)))
        add(state,
            (fact){now->code, now->closure, at + at->jump, now->number, now->held, now->waiting});
    switch (at->operation) {
    case WEFT_OP_JUMP:
    case WEFT_OP_RETURN:
    case WEFT_OP_TAIL_CALL: return false;
    case WEFT_OP_PRIMITIVE:
        if (use_by((const weft_primitive *)at->k, at->c, 0) == ENDS)
            return false;
        break;
    default: break;
    }
    return tests ? can_be(now, !if_true)
                 : !weft_register_in(weft_registers_written(at), now->number);
}

static void follow(search *state, fact now)
{
    weft_code *code = now.code;
    const weft_register_set *live = weft_code_liveness(state->vm, code);
    for (const weft_instruction *before = NULL;
         weft_register_in(live[now.at - code->instructions], now.number); before = now.at++) {
        state->steps++;
        if (weft_register_in(weft_registers_read(now.at), now.number))
            use(state, &now, before);
        if (has_escaped(state) || !goes_on(state, &now))
            return;
    }
}

static void follow_all(search *state)
{
    call *within = state->current;
    while (within->done < within->count && !has_escaped(state))
        follow(state, within->facts[within->done++]);
}

weft_fate weft_fate_of_result(weft_vm *vm, const weft_value *frame, const weft_instruction *site,
                              unsigned held)
{
    fact facts[MOST_FACTS];
    call waiting = {.facts = facts};
    search state = {.vm = vm,
                    .frame = frame,
                    .site = site,
                    .current = &waiting,
                    .facts_end = facts + MOST_FACTS};
    deliver(&state, &(fact){code_of(frame[0]), frame[0], site, 0, 0, true}, held);
    follow_all(&state);
    state.fate.returned = has_escaped(&state) ? WEFT_ESCAPES : waiting.returned;
    return state.fate;
}
