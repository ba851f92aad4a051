/* primitives.c: machine code in place of calls to primitives that have no instruction.
 *
 * It takes only the common operands. Giving up marks the site, which is then compiled as a call. */
#include "src/native/x86_64/translator.h"

/* SRFI 4 vectors */

typedef struct element_type {
    const char *name;
    weft_type type;
    x86_opcode load, store;
    int64_t lowest, highest; /* of those that are fixnums */
} element_type;

static const element_type element_types[] = {
    {"u8vector", WEFT_BYTEVECTOR, LOAD8, STORE8, 0, UINT8_MAX},
    {"s8vector", WEFT_S8VECTOR, LOAD8_SIGNED, STORE8, INT8_MIN, INT8_MAX},
    {"u16vector", WEFT_U16VECTOR, LOAD16, STORE16, 0, UINT16_MAX},
    {"s16vector", WEFT_S16VECTOR, LOAD16_SIGNED, STORE16, INT16_MIN, INT16_MAX},
    {"u32vector", WEFT_U32VECTOR, LOAD32, STORE32, 0, UINT32_MAX},
    {"s32vector", WEFT_S32VECTOR, LOAD32_SIGNED, STORE32, INT32_MIN, INT32_MAX},
    {"u64vector", WEFT_U64VECTOR, LOAD, STORE, 0, INT64_MAX / 4},
    {"s64vector", WEFT_S64VECTOR, LOAD, STORE, INT64_MIN / 4, INT64_MAX / 4},
    {"f32vector", WEFT_F32VECTOR, CVTSS2SD, STORESS, 0, 0},
    /* Instructions read and write these two, which leaves their lengths. */
    {.name = "f64vector", .type = WEFT_F64VECTOR},
    {.name = "bytevector", .type = WEFT_BYTEVECTOR},
};

static x86_operand find_element(x86_translator *state, const element_type *element)
{
    return weft_x86_element(state, element->type, state->step->b + 1U,
                            weft_numeric_element_bytes(element->type));
}

static void read_integer(x86_translator *state, const element_type *element)
{
    x86_assembler *out = &state->out;
    int result = weft_x86_new_gpr(state);
    weft_x86(out, element->load, result, find_element(state, element));
    if (element->type == WEFT_U64VECTOR) {
        weft_x86(out, TEST, result, in_register(result));
        weft_x86_exit_if(state, NEGATIVE);
    }
    if (element->load == LOAD) {
        weft_x86_load_constant(out, RAX, weft_fixnum(1));
        weft_x86(out, IMUL, result, in_register(RAX));
        weft_x86_exit_if(state, OVERFLOW);
    } else {
        weft_x86_shift(out, SHL, result, 2);
    }
    weft_x86_set_gpr(state, state->step->a, result, KIND_FIXNUM);
}

static void write_integer(x86_translator *state, const element_type *element)
{
    x86_assembler *out = &state->out;
    int number = weft_x86_require(state, state->step->b + 2U, KIND_FIXNUM);
    weft_x86_immediate(out, CMP, in_register(number), weft_fixnum(element->lowest));
    weft_x86_exit_if(state, LESS);
    weft_x86_immediate(out, CMP, in_register(number), weft_fixnum(element->highest));
    weft_x86_exit_if(state, GREATER);
    x86_operand place = find_element(state, element);
    weft_x86_move(out, RAX, number);
    weft_x86_shift(out, SAR, RAX, 2);
    weft_x86(out, element->store, RAX, place);
    weft_x86_set_constant(state, state->step->a, WEFT_VOID);
}

/* A conversion keeps the rest of its register, so clearing that first spares it a wait. */
static void convert(x86_assembler *out, x86_opcode opcode, int xmm, x86_operand from)
{
    weft_x86(out, XORPS, xmm, in_register(xmm));
    weft_x86(out, opcode, xmm, from);
}

static void read_float(x86_translator *state, const element_type *element)
{
    int result = weft_x86_new_xmm(state);
    convert(&state->out, element->load, result, find_element(state, element));
    weft_x86_set_xmm(state, state->step->a, result);
}

static void write_float(x86_translator *state, const element_type *element)
{
    int number = weft_x86_xmm(state, state->step->b + 2U, true);
    x86_operand place = find_element(state, element);
    convert(&state->out, CVTSD2SS, SCRATCH_XMM, in_register(number));
    weft_x86(&state->out, element->store, SCRATCH_XMM, place);
    weft_x86_set_constant(state, state->step->a, WEFT_VOID);
}

static bool access_vector(x86_translator *state, const element_type *element, const char *suffix)
{
    bool real = element->type == WEFT_F32VECTOR;
    if (!strcmp(suffix, "-length"))
        weft_x86_length(state, element->type);
    else if (element->load && !strcmp(suffix, "-ref"))
        (real ? read_float : read_integer)(state, element);
    else if (element->store && !strcmp(suffix, "-set!"))
        (real ? write_float : write_integer)(state, element);
    else
        return false;
    return true;
}

/* Orderings and types */

typedef struct ordering {
    const char *name;
    unsigned kind;
    x86_condition condition; /* of an operand and the next */
    bool chooses;            /* the result is the one that comes first, and not a truth */
} ordering;

static const ordering orderings[] = {
    {"=", KIND_FIXNUM, EQUAL, false},        {"<", KIND_FIXNUM, LESS, false},
    {">", KIND_FIXNUM, GREATER, false},      {"<=", KIND_FIXNUM, NOT_GREATER, false},
    {">=", KIND_FIXNUM, NOT_LESS, false},    {"char<?", KIND_CHAR, LESS, false},
    {"char>?", KIND_CHAR, GREATER, false},   {"char<=?", KIND_CHAR, NOT_GREATER, false},
    {"char>=?", KIND_CHAR, NOT_LESS, false}, {"min", KIND_FIXNUM, LESS, true},
    {"max", KIND_FIXNUM, GREATER, true},
};

static bool order(x86_translator *state, const ordering *how)
{
    enum { MOST_OPERANDS = 4 };
    x86_assembler *out = &state->out;
    const weft_step *step = state->step;
    int operands[MOST_OPERANDS];
    if (step->c < 2 || step->c > MOST_OPERANDS || (step->flags & WEFT_FLAG_SAW_FLONUM))
        return false;
    for (unsigned i = 0; i < step->c; i++)
        if (state->slots[step->b + i].fact.kind == KIND_FLONUM)
            return false;
    for (unsigned i = 0; i < step->c; i++)
        operands[i] = weft_x86_require(state, step->b + i, how->kind);
    int result = weft_x86_new_gpr(state);
    if (how->chooses) {
        weft_x86_move(out, result, operands[0]);
    } else {
        weft_x86_load_constant(out, result, WEFT_TRUE);
        weft_x86_load_constant(out, RAX, WEFT_FALSE);
    }
    for (unsigned i = 1; i < step->c; i++) {
        weft_x86(out, CMP, how->chooses ? result : operands[i - 1], in_register(operands[i]));
        weft_x86(out, CMOV | (how->condition ^ 1), result,
                 in_register(how->chooses ? operands[i] : RAX));
    }
    weft_x86_set_gpr(state, step->a, result, how->chooses ? how->kind : KIND_ANY);
    return true;
}

/* The numbers whose words have none of the bits of TAG_MASK, or a type from FIRST to LAST. */
static void test_number(x86_translator *state, unsigned tag_mask, weft_type first, weft_type last)
{
    x86_assembler *out = &state->out;
    int value = weft_x86_gpr(state, state->step->b), result = weft_x86_new_gpr(state);
    x86_label done = weft_x86_label(out), other = weft_x86_label(out);
    weft_x86_load_constant(out, result, WEFT_TRUE);
    weft_x86_test_byte(out, in_register(value), tag_mask);
    weft_x86_jump(out, EQUAL, done);
    weft_x86(out, LEA, RAX, at(value, -WEFT_TAG_OBJECT));
    weft_x86_test_byte(out, in_register(RAX), 7);
    weft_x86_jump(out, NOT_EQUAL, other);
    weft_x86(out, LOAD8, RAX, at(RAX, 0));
    weft_x86_immediate(out, SUB, in_register(RAX), first);
    weft_x86_immediate(out, CMP, in_register(RAX), last - first);
    weft_x86_jump(out, NOT_ABOVE, done);
    weft_x86_place(out, other);
    weft_x86_load_constant(out, result, WEFT_FALSE);
    weft_x86_place(out, done);
    weft_x86_set_gpr(state, state->step->a, result, KIND_ANY);
}

static bool test_numbers(x86_translator *state, const char *name)
{
    if (!strcmp(name, "number?"))
        test_number(state, 1, WEFT_BOXED_FLONUM, WEFT_COMPLEX);
    else if (!strcmp(name, "real?"))
        test_number(state, 1, WEFT_BOXED_FLONUM, WEFT_RATIO);
    else if (!strcmp(name, "exact-integer?"))
        test_number(state, 3, WEFT_BIGNUM, WEFT_BIGNUM);
    else
        return false;
    return true;
}

/* The dynamic environment */

static const struct {
    const char *name;
    int64_t offset_bytes;
} fields[] = {{"%winds", offsetof(weft_vm, winds)},
              {"%handlers", offsetof(weft_vm, handlers)},
              {"%parameters", offsetof(weft_vm, parameters)}};

static void exchange_field(x86_translator *state, x86_operand field)
{
    int old = weft_x86_new_gpr(state);
    weft_x86(&state->out, LOAD, old, field);
    if (state->step->c > 0)
        weft_x86_store(state, field, state->step->b);
    weft_x86_set_gpr(state, state->step->a, old, KIND_ANY);
}

bool weft_x86_primitive(x86_translator *state)
{
    const weft_primitive *primitive = (const weft_primitive *)state->step->k;
    /* A host may give its own procedure any name. */
    if ((state->step->flags & WEFT_FLAG_SAW_OTHER) ||
        weft_find_primitive(primitive->name) != primitive)
        return false;
    for (size_t i = 0; i < WEFT_COUNT(element_types); i++) {
        size_t length = strlen(element_types[i].name);
        if (!strncmp(primitive->name, element_types[i].name, length))
            return access_vector(state, &element_types[i], primitive->name + length);
    }
    for (size_t i = 0; i < WEFT_COUNT(orderings); i++)
        if (!strcmp(primitive->name, orderings[i].name))
            return order(state, &orderings[i]);
    for (size_t i = 0; i < WEFT_COUNT(fields); i++) {
        if (!strcmp(primitive->name, fields[i].name)) {
            exchange_field(state, at(VM, fields[i].offset_bytes));
            return true;
        }
    }
    return test_numbers(state, primitive->name);
}
