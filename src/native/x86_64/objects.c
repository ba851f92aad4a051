/* objects.c: machine code that makes, reads, changes and tests objects. */
#include "src/native/x86_64/translator.h"

#include "src/record.h"

/* Word NUMBER of the object that GPR points to with TAG. */
static x86_operand word_of(int gpr, int tag, size_t number)
{
    return at(gpr, 8 * (int64_t)number - tag);
}

/* Making */

void weft_x86_allocate(x86_assembler *out, int object, size_t words)
{
    size_t granules = (words + 1) / 2;
    x86_label done = weft_x86_label(out), refill = weft_x86_begin_cold(out);
    weft_x86_load_constant(out, RAX, granules * 16);
    weft_x86_far(out, INDIRECT_CALL, weft_native_allocate);
    weft_x86_move(out, object, RAX);
    weft_x86_end_cold(out, done);
    if (granules > WEFT_SMALL_GRANULES) {
        weft_x86_jump(out, ALWAYS, refill);
    } else {
        x86_operand list = at(VM, (int64_t)(offsetof(weft_vm, free_lists) + 8 * granules));
        weft_x86(out, LOAD, object, list);
        weft_x86(out, TEST, object, in_register(object));
        weft_x86_jump(out, EQUAL, refill);
        weft_x86(out, LOAD, RAX, at(object, 0));
        weft_x86(out, STORE, RAX, list);
    }
    weft_x86_place(out, done);
}

static int allocate(x86_translator *state, size_t words)
{
    int object = weft_x86_new_gpr(state);
    weft_x86_allocate(&state->out, object, words);
    return object;
}

static void finish_object(x86_translator *state, int object, int tag, unsigned kind)
{
    weft_x86_immediate(&state->out, ADD, in_register(object), (uint64_t)tag);
    weft_x86_set_gpr(state, state->step->a, object, kind);
}

/* An object of the word HEADER and then the COUNT slots from FIRST. */
static void make_object(x86_translator *state, uint64_t header, unsigned first, unsigned count,
                        int tag, unsigned kind)
{
    int object = allocate(state, 1 + (size_t)count);
    weft_x86_store_constant(&state->out, at(object, 0), header);
    for (unsigned i = 0; i < count; i++)
        weft_x86_store(state, word_of(object, 0, 1 + (size_t)i), first + i);
    finish_object(state, object, tag, kind);
}

static void make_pair(x86_translator *state)
{
    unsigned cdr = weft_x86_right(state);
    int pair = allocate(state, 2);
    weft_x86_store(state, at(pair, 0), state->step->b);
    weft_x86_store(state, at(pair, 8), cdr);
    finish_object(state, pair, WEFT_TAG_PAIR, KIND_PAIR);
}

static void make_record(x86_translator *state)
{
    const weft_value *constructor = weft_closure_of(state->step->k)->free;
    weft_value type = constructor[WEFT_RECORD_OF];
    int record = allocate(state, 1 + weft_length(type));
    weft_x86_store_constant(&state->out, at(record, 0), type - WEFT_TAG_OBJECT);
    uint64_t given = 0;
    for (unsigned i = 0; i < state->step->c; i++) {
        size_t field = (size_t)weft_fixnum_value(weft_items(constructor[WEFT_RECORD_FIELDS])[i]);
        weft_x86_store(state, word_of(record, 0, 1 + field), state->step->b + i);
        given |= (uint64_t)1 << field;
    }
    for (size_t field = 0; field < weft_length(type); field++)
        if (!(given >> field & 1))
            weft_x86_store_constant(&state->out, word_of(record, 0, 1 + field), WEFT_FALSE);
    finish_object(state, record, WEFT_TAG_OBJECT, KIND_RECORD);
    state->slots[state->step->a].fact.value = type;
}

/* Pairs, boxes, records and multiple values */

static void set_word(x86_translator *state, x86_operand word, unsigned slot)
{
    weft_x86_store(state, word, slot);
    weft_x86_set_constant(state, state->step->a, WEFT_VOID);
}

static void follow_path(x86_translator *state, unsigned path)
{
    int pair = weft_x86_require(state, state->step->b, KIND_PAIR), result = weft_x86_new_gpr(state);
    for (; path > 1; path >>= 1, pair = result) {
        weft_x86(&state->out, LOAD, result, word_of(pair, WEFT_TAG_PAIR, !(path & 1)));
        if (path > 3) {
            weft_x86_test_kind(state, result, (x86_fact){.kind = KIND_PAIR});
            weft_x86_exit_if(state, NOT_EQUAL);
        }
    }
    weft_x86_set_gpr(state, state->step->a, result, KIND_ANY);
}

/* The result is the word at FROM, unless that is undefined. */
static void load_defined(x86_translator *state, x86_operand from, int result)
{
    weft_x86(&state->out, LOAD, result, from);
    weft_x86_immediate(&state->out, CMP, in_register(result), WEFT_UNBOUND);
    weft_x86_exit_if(state, EQUAL);
    weft_x86_set_gpr(state, state->step->a, result, KIND_ANY);
}

static void access_global(x86_translator *state)
{
    const weft_step *step = state->step;
    const weft_cell *cell = (const weft_cell *)step->k;
    if (step->operation == WEFT_OP_GLOBAL) {
        int result = weft_x86_new_gpr(state);
        weft_x86_load_constant(&state->out, result, (uintptr_t)&cell->value);
        if (cell->value == WEFT_UNBOUND) {
            load_defined(state, at(result, 0), result);
            return;
        }
        weft_x86(&state->out, LOAD, result, at(result, 0));
        weft_x86_set_gpr(state, step->a, result, KIND_ANY);
    } else if (cell->varies) {
        weft_x86_load_constant(&state->out, RDX, (uintptr_t)&cell->value);
        weft_x86_store(state, at(RDX, 0), step->b);
    } else { /* the interpreter sees to the code that takes it for a constant */
        weft_x86_exit_if(state, ALWAYS);
    }
}

static x86_operand record_field(x86_translator *state)
{
    const weft_step *step = state->step;
    int record = weft_x86_require_fact(state, step->b, (x86_fact){step->k, KIND_RECORD, false});
    return word_of(record, WEFT_TAG_OBJECT, 1U + step->c);
}

static void receive(x86_translator *state)
{
    const weft_step *step = state->step;
    if (step->c == 1) {
        weft_x86_test_kind(state, weft_x86_gpr(state, step->b),
                           (x86_fact){.kind = KIND_OBJECT + WEFT_VALUES});
        weft_x86_exit_if(state, EQUAL);
        return;
    }
    int values = weft_x86_require(state, step->b, KIND_OBJECT + WEFT_VALUES);
    weft_x86_immediate(&state->out, CMP, word_of(values, WEFT_TAG_OBJECT, 0),
                       weft_header(WEFT_VALUES, step->c));
    weft_x86_exit_if(state, NOT_EQUAL);
    for (unsigned i = 0; i < step->c; i++) {
        state->pinned_gprs = 1U << values;
        weft_x86_set_loaded(state, step->a + i, word_of(values, WEFT_TAG_OBJECT, 1U + i));
    }
}

/* Vectors and strings */

/* The flags byte of a header has nothing in its top two bits, so this shift leaves a fixnum. */
static void load_length(x86_assembler *out, int to, int object)
{
    weft_x86(out, LOAD, to, word_of(object, WEFT_TAG_OBJECT, 0));
    weft_x86_shift(out, SHR, to, 14);
}

void weft_x86_length(x86_translator *state, weft_type type)
{
    int object = weft_x86_require(state, state->step->b, KIND_OBJECT + type),
        result = weft_x86_new_gpr(state);
    load_length(&state->out, result, object);
    weft_x86_set_gpr(state, state->step->a, result, KIND_FIXNUM);
}

x86_operand weft_x86_element(x86_translator *state, weft_type type, unsigned slot, size_t bytes)
{
    x86_assembler *out = &state->out;
    x86_fact index = state->slots[slot].fact, sequence = state->slots[state->step->b].fact;
    int object = weft_x86_require(state, state->step->b, KIND_OBJECT + type);
    if (index.constant && index.kind == KIND_FIXNUM && index.value < 4096 && bytes > 1) {
        weft_x86_immediate(out, CMP, word_of(object, WEFT_TAG_OBJECT, 0),
                           weft_header(0, index.value / 4 + 1));
        weft_x86_exit_if(state, BELOW);
        return at(object, 8 - WEFT_TAG_OBJECT + (int64_t)(index.value / 4 * bytes));
    }
    int gpr = weft_x86_require(state, slot, KIND_FIXNUM);
    if (sequence.constant && sequence.kind == KIND_OBJECT + type) {
        weft_x86_immediate(out, CMP, in_register(gpr),
                           weft_fixnum((int64_t)weft_length(sequence.value)));
    } else {
        load_length(out, RAX, object);
        weft_x86(out, CMP, gpr, in_register(RAX));
    }
    weft_x86_exit_if(state, NOT_BELOW);
    if (bytes >= 4)
        return indexed(object, gpr, bytes == 8, 8 - WEFT_TAG_OBJECT);
    weft_x86_move(out, RDX, gpr);
    weft_x86_shift(out, SHR, RDX, 2);
    return indexed(object, RDX, bytes == 2, 8 - WEFT_TAG_OBJECT);
}

/* The index is the right operand. */
static x86_operand find_element(x86_translator *state, weft_type type, bool byte)
{
    return weft_x86_element(state, type, weft_x86_right(state), byte ? 1 : 8);
}

static void read_character(x86_translator *state)
{
    x86_assembler *out = &state->out;
    int result = weft_x86_new_gpr(state), string = (int)find_element(state, WEFT_STRING, true).base;
    weft_x86(out, LOAD, RAX, word_of(string, WEFT_TAG_OBJECT, 1));
    x86_label done = weft_x86_label(out), wide = weft_x86_begin_cold(out);
    weft_x86(out, LOAD32, result, indexed(RAX, RDX, 2, 0));
    weft_x86_end_cold(out, done);
    weft_x86_test_byte(out, at(string, 1 - WEFT_TAG_OBJECT), WEFT_STRING_WIDE >> 8);
    weft_x86_jump(out, NOT_EQUAL, wide);
    weft_x86(out, LOAD8, result, indexed(RAX, RDX, 0, 0));
    weft_x86_place(out, done);
    weft_x86_shift(out, SHL, result, 8);
    weft_x86_immediate(out, OR, in_register(result), WEFT_TAG_CHAR);
    weft_x86_set_gpr(state, state->step->a, result, KIND_CHAR);
}

static void read_byte(x86_translator *state)
{
    int result = weft_x86_new_gpr(state);
    weft_x86(&state->out, LOAD8, result, find_element(state, WEFT_BYTEVECTOR, true));
    weft_x86_shift(&state->out, SHL, result, 2);
    weft_x86_set_gpr(state, state->step->a, result, KIND_FIXNUM);
}

static void write_byte(x86_translator *state)
{
    x86_assembler *out = &state->out;
    int byte = weft_x86_require(state, state->step->c, KIND_FIXNUM);
    weft_x86_immediate(out, CMP, in_register(byte), weft_fixnum(UINT8_MAX));
    weft_x86_exit_if(state, ABOVE);
    x86_operand element = find_element(state, WEFT_BYTEVECTOR, true);
    weft_x86_move(out, RAX, byte);
    weft_x86_shift(out, SHR, RAX, 2);
    weft_x86(out, STORE8, RAX, element);
    weft_x86_set_constant(state, state->step->a, WEFT_VOID);
}

static void access_double(x86_translator *state)
{
    const weft_step *step = state->step;
    bool writes = step->operation == WEFT_OP_F64_SET;
    if (step->flags & WEFT_FLAG_SAW_OTHER) {
        weft_x86_call_operation(state);
        return;
    }
    int xmm = writes ? weft_x86_xmm(state, step->c, false) : weft_x86_new_xmm(state);
    weft_x86(&state->out, writes ? STORESD : LOADSD, xmm,
             find_element(state, WEFT_F64VECTOR, false));
    if (writes)
        weft_x86_set_constant(state, step->a, WEFT_VOID);
    else
        weft_x86_set_xmm(state, step->a, xmm);
}

static void find_code_point(x86_translator *state)
{
    int character = weft_x86_require(state, state->step->b, KIND_CHAR),
        result = weft_x86_new_gpr(state);
    weft_x86_move(&state->out, result, character);
    weft_x86_shift(&state->out, SHR, result, 6);
    weft_x86_set_gpr(state, state->step->a, result, KIND_FIXNUM);
}

/* Tests */

static void test_type(x86_translator *state, x86_fact fact)
{
    const weft_step *step = state->step;
    x86_slot *slot = &state->slots[step->a];
    if (slot->fact.kind != KIND_ANY) {
        weft_x86_decided(state, weft_x86_is_known(slot, fact));
        return;
    }
    weft_x86_test_kind(state, weft_x86_gpr(state, step->a), fact);
    x86_fact before = slot->fact;
    if (step->flags & WEFT_FLAG_IF_TRUE)
        weft_x86_learn(state, step->a, fact);
    weft_x86_decide(state, EQUAL);
    weft_x86_learn(state, step->a, step->flags & WEFT_FLAG_IF_TRUE ? before : fact);
}

static void test_identity(x86_translator *state)
{
    unsigned slot = weft_x86_right(state);
    x86_fact left = state->slots[state->step->a].fact, right = state->slots[slot].fact;
    if (right.constant &&
        (left.constant ||
         (left.kind != KIND_ANY && !weft_is_object(right.value) && left.kind != right.kind))) {
        weft_x86_decided(state, left.constant && left.value == right.value);
        return;
    }
    int gpr = weft_x86_gpr(state, state->step->a);
    if (right.constant)
        weft_x86_immediate(&state->out, CMP, in_register(gpr), right.value);
    else
        weft_x86(&state->out, CMP, gpr, in_register(weft_x86_gpr(state, slot)));
    weft_x86_decide(state, EQUAL);
}

/* Two different words are eqv? only if they are numbers with a header, or NaNs. */
static void test_equivalence(x86_translator *state)
{
    x86_assembler *out = &state->out;
    int left = weft_x86_gpr(state, state->step->a),
        right = weft_x86_gpr(state, weft_x86_right(state));
    x86_label done = weft_x86_label(out), identity = weft_x86_label(out),
              number = weft_x86_label(out);
    x86_label unusual = weft_x86_begin_cold(out);
    weft_x86_test_byte(out, in_register(left), 1);
    weft_x86_jump(out, EQUAL, number);
    weft_x86_test_byte(out, in_register(left), 4);
    weft_x86_jump(out, NOT_EQUAL, identity);
    weft_x86(out, LOAD8, RAX, word_of(left, WEFT_TAG_OBJECT, 0));
    weft_x86_immediate(out, SUB, in_register(RAX), WEFT_BOXED_FLONUM);
    weft_x86_immediate(out, CMP, in_register(RAX), WEFT_COMPLEX - WEFT_BOXED_FLONUM);
    weft_x86_jump(out, ABOVE, identity);
    weft_x86_place(out, number);
    weft_x86_move(out, RAX, left);
    weft_x86_move(out, RCX, right);
    weft_x86_load_constant(out, RDX, (uintptr_t)state->step->site);
    weft_x86_far(out, INDIRECT_CALL, weft_native_operation);
    weft_x86_immediate(out, CMP, in_register(RAX), WEFT_TRUE);
    weft_x86_end_cold(out, done);
    weft_x86_test_byte(out, in_register(left), 2); /* a flonum, an object or a constant */
    weft_x86_jump(out, NOT_EQUAL, unusual);
    weft_x86_place(out, identity);
    weft_x86(out, CMP, left, in_register(right));
    weft_x86_place(out, done);
    weft_x86_decide(state, EQUAL);
}

static bool translate_test(x86_translator *state)
{
    switch (state->step->operation) {
    case WEFT_OP_IS_SAME_CHAR:
        weft_x86_require(state, state->step->a, KIND_CHAR);
        if (!(state->step->flags & WEFT_FLAG_CONSTANT) || !weft_is_char(state->step->k))
            weft_x86_require(state, weft_x86_right(state), KIND_CHAR);
        test_identity(state);
        break;
    case WEFT_OP_IS_EQ:
        if (!weft_x86_search(state))
            test_identity(state);
        break;
    case WEFT_OP_IS_EQV: test_equivalence(state); break;
    case WEFT_OP_IS_PAIR: test_type(state, (x86_fact){.kind = KIND_PAIR}); break;
    case WEFT_OP_IS_PROCEDURE: test_type(state, (x86_fact){.kind = KIND_PROCEDURE}); break;
    case WEFT_OP_IS_CHAR: test_type(state, (x86_fact){.kind = KIND_CHAR}); break;
    case WEFT_OP_IS_SYMBOL: test_type(state, (x86_fact){.kind = KIND_OBJECT + WEFT_SYMBOL}); break;
    case WEFT_OP_IS_STRING: test_type(state, (x86_fact){.kind = KIND_OBJECT + WEFT_STRING}); break;
    case WEFT_OP_IS_VECTOR: test_type(state, (x86_fact){.kind = KIND_OBJECT + WEFT_VECTOR}); break;
    case WEFT_STEP_IS_RECORD:
        test_type(state, (x86_fact){state->step->k, KIND_RECORD, false});
        break;
    default: return false;
    }
    return true;
}

static bool translate_sequence_access(x86_translator *state)
{
    const weft_step *step = state->step;
    switch (step->operation) {
    case WEFT_OP_VECTOR_LENGTH: weft_x86_length(state, WEFT_VECTOR); break;
    case WEFT_OP_STRING_LENGTH: weft_x86_length(state, WEFT_STRING); break;
    case WEFT_OP_VECTOR_REF:
        weft_x86_set_loaded(state, step->a, find_element(state, WEFT_VECTOR, false));
        break;
    case WEFT_OP_VECTOR_SET:
        set_word(state, find_element(state, WEFT_VECTOR, false), step->c);
        break;
    case WEFT_OP_STRING_REF: read_character(state); break;
    case WEFT_OP_BYTE_REF: read_byte(state); break;
    case WEFT_OP_BYTE_SET: write_byte(state); break;
    case WEFT_OP_F64_REF:
    case WEFT_OP_F64_SET: access_double(state); break;
    case WEFT_OP_CHAR_TO_INTEGER: find_code_point(state); break;
    default: return translate_test(state);
    }
    return true;
}

bool weft_x86_object_access(x86_translator *state)
{
    const weft_step *step = state->step;
    x86_operand word;
    switch (step->operation) {
    case WEFT_OP_GLOBAL:
    case WEFT_OP_SET_GLOBAL: access_global(state); break;
    case WEFT_OP_FREE:
        weft_x86_set_loaded(
            state, step->a,
            word_of(weft_x86_gpr(state, step->c), WEFT_TAG_PROCEDURE, 1U + step->b));
        break;
    case WEFT_OP_BOX:
        make_object(state, weft_header(WEFT_BOX, 1), weft_x86_right(state), 1, WEFT_TAG_OBJECT,
                    KIND_ANY);
        break;
    case WEFT_OP_UNBOX:
        word = word_of(weft_x86_gpr(state, step->b), WEFT_TAG_OBJECT, 1);
        load_defined(state, word, weft_x86_new_gpr(state));
        break;
    case WEFT_OP_SET_BOX:
        word = word_of(weft_x86_gpr(state, step->b), WEFT_TAG_OBJECT, 1);
        weft_x86_store(state, word, weft_x86_right(state));
        break;
    case WEFT_OP_CLOSURE:
        make_object(state, step->k, step->b, step->c, WEFT_TAG_PROCEDURE, KIND_PROCEDURE);
        break;
    case WEFT_OP_PATCH:
        word = word_of(weft_x86_gpr(state, step->b), WEFT_TAG_PROCEDURE, 1U + step->c);
        weft_x86_store(state, word, weft_x86_right(state));
        break;
    case WEFT_OP_VECTOR:
        make_object(state, weft_header((weft_type)step->k, step->c), step->b, step->c,
                    WEFT_TAG_OBJECT, KIND_OBJECT + (unsigned)step->k);
        break;
    case WEFT_OP_RECEIVE: receive(state); break;
    case WEFT_OP_CONS: make_pair(state); break;
    case WEFT_OP_CAR: follow_path(state, 3); break;
    case WEFT_OP_CDR: follow_path(state, 2); break;
    case WEFT_OP_CXR: follow_path(state, step->c); break;
    case WEFT_OP_SET_CAR:
    case WEFT_OP_SET_CDR:
        word = word_of(weft_x86_require(state, step->b, KIND_PAIR), WEFT_TAG_PAIR,
                       step->operation == WEFT_OP_SET_CDR);
        set_word(state, word, weft_x86_right(state));
        break;
    case WEFT_STEP_RECORD_NEW: make_record(state); break;
    case WEFT_STEP_RECORD_REF: weft_x86_set_loaded(state, step->a, record_field(state)); break;
    case WEFT_STEP_RECORD_SET: set_word(state, record_field(state), step->b + 1U); break;
    default: return translate_sequence_access(state);
    }
    return true;
}
