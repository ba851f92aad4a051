/* interpreter.c: the bytecode loop.
 *
 * Each instruction handles its common operands here and leaves the rest to its primitive. On the
 * way it notes the kinds of number that it meets, for the native compiler. */
#include "src/interpreter.h"

#include "src/image/image.h"
#include "src/native/native.h"
#include "src/record.h"
#include "src/stack.h"
#include "src/text.h"

weft_value weft_call_operation(weft_vm *vm)
{
    const weft_instruction *site = vm->site;
    const weft_value *frame = vm->frame;
    if (site->operation == WEFT_OP_CXR)
        return ((const weft_primitive *)site->k)->function(vm, 1, &(weft_value){frame[site->b]});
    int count = weft_operation_operands(site->operation);
    weft_value operands[3] = {frame[site->operation >= WEFT_OP_FIRST_TEST ? site->a : site->b]};
    if (count > 1)
        operands[1] = site->flags & WEFT_FLAG_CONSTANT ? site->k : frame[site->k];
    if (count > 2)
        operands[2] = frame[site->c];
    return weft_operation_primitive(site->operation)->function(vm, count, operands);
}

static _Noreturn void raise_unbound(weft_vm *vm, const weft_cell *cell)
{
    weft_error *error = weft_error_new(vm, "unbound variable", WEFT_LIST(vm, cell->name));
    /* Looking for a similar name takes a millisecond, which a caught error need not pay. */
    error->hint = weft_object(cell);
    weft_throw(vm, weft_object(error));
}

void weft_enter_slowly(weft_vm *vm, int argc)
{
    const weft_code *code = weft_closure_of(vm->frame[0])->code;
    if (!weft_code_accepts(code, argc))
        weft_raise_arity(vm, vm->frame[0], argc);
    vm->site = code->instructions;
    weft_stack_reserve(vm, 1 + (size_t)argc, code->frame_size);
    bool requested = vm->stack_limit == 0;
    if (requested)
        weft_serve_requests(vm, vm->frame + 1 + argc);
    if (code->rest) {
        weft_value *rest = vm->frame + 1 + code->required;
        *rest = weft_list_of(vm, (size_t)(argc - code->required), rest);
    }
    if (requested)
        weft_stack_trim(vm, code->frame_size);
    weft_stack_scrub(vm);
}

static void receive(weft_vm *vm, weft_value *registers, size_t wanted, weft_value values)
{
    bool several = weft_has_type(values, WEFT_VALUES);
    size_t count = several ? weft_length(values) : 1;
    const weft_value *items = several ? weft_items(values) : &values;
    if (count != wanted)
        WEFT_RAISE(vm, weft_format(vm, "expected %zu values but received %zu", wanted, count),
                   weft_list_of(vm, count, items));
    for (size_t i = 0; i < count; i++)
        registers[i] = items[i];
}

static inline bool is_index_into(weft_value object, weft_type type, weft_value index)
{
    return weft_has_type(object, type) && weft_is_fixnum(index) &&
           (uint64_t)weft_fixnum_value(index) < weft_length(object);
}

/* What an arithmetic instruction that has left its fast paths should remember. */
static uint8_t classify(weft_value left, weft_value right)
{
    if (weft_is_flonum(left) && weft_is_flonum(right))
        return WEFT_FLAG_SAW_FLONUM;
    bool mixed = (weft_is_flonum(left) && weft_is_fixnum(right)) ||
                 (weft_is_fixnum(left) && weft_is_flonum(right));
    return mixed ? WEFT_FLAG_SAW_MIXED : WEFT_FLAG_SAW_OTHER;
}

/* Only code is remembered of a closure, so that what it captured can still be collected. */
static void note_callee(weft_vm *vm, const weft_value *frame, weft_instruction *call)
{
    weft_code *code = weft_closure_of(frame[0])->code;
    if (!code->callees)
        code->callees = weft_allocate(vm, weft_code_length(code) * sizeof(weft_value));
    const weft_code *callee = weft_closure_of(frame[call->b])->code;
    weft_value seen = weft_is_record_code(callee) ? frame[call->b] : weft_object(callee);
    weft_value *known = &code->callees[call - code->instructions];
    if (*known && *known != seen)
        call->flags |= WEFT_FLAG_SAW_OTHER;
    *known = seen;
}

#define A frame[ip->a]
#define B frame[ip->b]
#define C frame[ip->c]
#define RIGHT (*(ip->flags & WEFT_FLAG_CONSTANT ? &ip->k : &frame[ip->k]))
#define SAVE() (vm->frame = frame, vm->site = ip)
#define DISPATCH() ({ goto *handlers[ip->operation]; })
#define NEXT() ({ goto *handlers[(++ip)->operation]; })
#define RESULT(expression)                                                                         \
    do {                                                                                           \
        weft_value computed = (expression);                                                        \
        A = computed;                                                                              \
        NEXT();                                                                                    \
    } while (0)
#define BRANCH(truth)                                                                              \
    do {                                                                                           \
        if ((bool)(truth) != (bool)(ip->flags & WEFT_FLAG_IF_TRUE))                                \
            NEXT();                                                                                \
        ip += ip->jump;                                                                            \
        DISPATCH();                                                                                \
    } while (0)
/* A global that does not change is known without it. */
#define NOTE_CALLEE()                                                                              \
    if (vm->first_heat && !(ip->flags & WEFT_FLAG_SAW_OTHER) &&                                    \
        (ip[-1].operation != WEFT_OP_GLOBAL || ((weft_cell *)ip[-1].k)->varies)) {                 \
        SAVE();                                                                                    \
        note_callee(vm, frame, ip);                                                                \
    }
#define BOTH_FIXNUMS(first) (left = (first), right = RIGHT, weft_is_fixnum(left | right))
#define BOTH_FLONUMS() (weft_is_immediate_flonum(left) && weft_is_immediate_flonum(right))

/* OVERFLOWS computes the tagged fixnum result in `number'. */
#define ARITHMETIC(overflows, sign)                                                                \
    if (BOTH_FIXNUMS(B) && !(overflows)) {                                                         \
        ip->flags |= WEFT_FLAG_SAW_FIXNUM;                                                         \
        RESULT((weft_value)number);                                                                \
    }                                                                                              \
    if (!BOTH_FLONUMS())                                                                           \
        goto slow_arithmetic;                                                                      \
    ip->flags |= WEFT_FLAG_SAW_FLONUM;                                                             \
    SAVE();                                                                                        \
    RESULT(weft_flonum(vm, weft_flonum_value(left) sign weft_flonum_value(right)))

#define FIXNUM_OPERATION(valid, expression)                                                        \
    if (!BOTH_FIXNUMS(B) || !(valid))                                                              \
        goto slow_operation;                                                                       \
    ip->flags |= WEFT_FLAG_SAW_FIXNUM;                                                             \
    RESULT((weft_value)(expression))

#define COMPARISON(sign)                                                                           \
    if (BOTH_FIXNUMS(A)) {                                                                         \
        ip->flags |= WEFT_FLAG_SAW_FIXNUM;                                                         \
        BRANCH((int64_t)left sign(int64_t) right);                                                 \
    }                                                                                              \
    ip->flags |= classify(left, right);                                                            \
    if (!BOTH_FLONUMS())                                                                           \
        goto call_test;                                                                            \
    BRANCH(weft_flonum_value(left) sign weft_flonum_value(right))

/* The bytecode loop leaves these to its caller, besides machine code. */
static const char run_primitive[1], run_function[1];
/* What the loop is told after a primitive: go on at vm->site. */
#define GO_ON ((weft_value)0x807)

/* What to run next, or NULL when the stack is empty; and the value being returned. */
typedef struct handover {
    const void *address;
    weft_value result;
} handover;

/* RESULT is that of a C function or of machine code. */
static __attribute__((noinline)) handover run_bytecode(weft_vm *vm, weft_value result)
{
    static const void *const handlers[WEFT_OP_COUNT] = {
#define X(name, ...) &&name,
        WEFT_BASIC_OPERATIONS(X) WEFT_VALUE_OPERATIONS(X) WEFT_TEST_OPERATIONS(X)
#undef X
    };
    weft_value *frame;
    weft_instruction *ip;
    weft_code *code;
    weft_value left, right;
    int64_t number;
    int argc;

    frame = vm->frame;
    ip = (weft_instruction *)vm->site;
    argc = vm->argument_count;
    if (result == WEFT_NATIVE_GAVE_UP)
        weft_native_note_exit(vm->gave_up);
    if (result == WEFT_NATIVE_GAVE_UP || result == GO_ON)
        DISPATCH();
    if (result != WEFT_TAIL_CALL)
        goto leave;

call: /* FRAME holds a procedure and ARGC arguments, and IP is the calling instruction */
    code = weft_closure_of(frame[0])->code;
    if (code->entry != weft_enter_interpreter) {
        SAVE();
        vm->argument_count = argc;
        return (handover){code->function ? run_function : code->entry, WEFT_VOID};
    }
    if (WEFT_UNLIKELY(argc != code->required || code->rest ||
                      (uintptr_t)(frame + code->frame_size) >
                          atomic_load_explicit(&vm->stack_limit, memory_order_relaxed))) {
        SAVE();
        weft_enter_slowly(vm, argc);
        frame = vm->frame;
    }
    ip = code->instructions;
    if (WEFT_UNLIKELY(--code->heat == 0)) {
        SAVE();
        weft_native_translate(vm, code);
    }
    DISPATCH();

leave: /* return RESULT from FRAME */
    ip = (weft_instruction *)frame[-1];
    if (WEFT_UNLIKELY(ip == &weft_stack_bottom)) {
        SAVE();
        if (!weft_stack_underflow(vm))
            return (handover){NULL, result};
        frame = vm->frame;
        goto leave;
    }
    if (ip->k != (uintptr_t)weft_return_to_interpreter) {
        vm->frame = frame;
        return (handover){(const void *)ip->k, result};
    }
    frame -= ip->b;
    RESULT(result);

CALL:
    if (WEFT_UNLIKELY(!weft_is_procedure(B)))
        goto not_a_procedure;
    NOTE_CALLEE();
    frame += ip->b;
    frame[-1] = (uintptr_t)ip;
    argc = ip->c;
    goto call;
TAIL_CALL:
    if (WEFT_UNLIKELY(!weft_is_procedure(B)))
        goto not_a_procedure;
    NOTE_CALLEE();
    if (ip->flags & WEFT_FLAG_LEAVES_USER) {
        vm->tail_site = ip;
        vm->tail_return = (const weft_instruction *)frame[-1];
    }
    argc = ip->c;
    for (int i = 0; i <= argc; i++)
        frame[i] = frame[ip->b + i];
    goto call;
not_a_procedure:
    SAVE();
    WEFT_RAISE(vm, "not a procedure", B);
RETURN:
    result = RIGHT;
    goto leave;
PRIMITIVE:
    if (ip->c > 1 && (weft_is_flonum(B) || weft_is_flonum(frame[ip->b + 1])))
        ip->flags |= WEFT_FLAG_SAW_FLONUM;
    SAVE();
    return (handover){run_primitive, WEFT_VOID};
JUMP:
    ip += ip->jump;
    DISPATCH();
poll:
    SAVE();
    weft_serve_requests(vm, weft_stack_top(vm));
LOOP:
    if (WEFT_UNLIKELY(atomic_load_explicit(&vm->stack_limit, memory_order_relaxed) == 0))
        goto poll;
    code = weft_closure_of(frame[0])->code;
    if (!ip->k && WEFT_LIKELY(--code->heat != 0))
        NEXT();
    SAVE();
    if (!ip->k)
        weft_native_translate(vm, code);
    if (!ip->k)
        NEXT();
    return (handover){(const void *)ip->k, WEFT_VOID};
DECODE:
    SAVE();
    weft_image_decode(vm, weft_closure_of(frame[0])->code);
    DISPATCH();

MOVE:
    RESULT(RIGHT);
FREE:
    RESULT(weft_closure_of(frame[0])->free[ip->b]);
GLOBAL:
    if (WEFT_UNLIKELY(((weft_cell *)ip->k)->value == WEFT_UNBOUND))
        goto unbound;
    RESULT(((weft_cell *)ip->k)->value);
SET_GLOBAL:
    if (WEFT_UNLIKELY(((weft_cell *)ip->k)->value == WEFT_UNBOUND))
        goto unbound;
    ((weft_cell *)ip->k)->varies = true;
DEFINE:
    weft_cell_set(vm, (weft_cell *)ip->k, B);
    NEXT();
unbound:
    SAVE();
    raise_unbound(vm, (const weft_cell *)ip->k);
BOX:
    SAVE();
    RESULT(weft_sequence_of(vm, WEFT_BOX, 1, &RIGHT));
UNBOX:
    if (WEFT_UNLIKELY(weft_items(B)[0] == WEFT_UNBOUND)) {
        SAVE();
        WEFT_RAISE(vm, "variable used before its definition", ip->k);
    }
    RESULT(weft_items(B)[0]);
SET_BOX:
    weft_items(B)[0] = RIGHT;
    NEXT();
CLOSURE:
    SAVE();
    RESULT(weft_closure_new(vm, (const weft_code *)ip->k, ip->c, &B));
PATCH:
    weft_closure_of(B)->free[ip->c] = RIGHT;
    NEXT();
VECTOR:
    SAVE();
    RESULT(weft_sequence_of(vm, (weft_type)ip->k, ip->c, &B));
RECEIVE:
    SAVE();
    receive(vm, &A, ip->c, B);
    NEXT();

ADD:
    ARITHMETIC(__builtin_add_overflow((int64_t)left, (int64_t)right, &number), +);
SUBTRACT:
    ARITHMETIC(__builtin_sub_overflow((int64_t)left, (int64_t)right, &number), -);
SQUARE:
MULTIPLY:
    ARITHMETIC(__builtin_mul_overflow(weft_fixnum_value(left), (int64_t)right, &number), *);
DIVIDE:
    ARITHMETIC((number = 0, true), /);
QUOTIENT:
    FIXNUM_OPERATION((int64_t)right > 0, weft_fixnum((int64_t)left / (int64_t)right));
REMAINDER:
    FIXNUM_OPERATION((int64_t)right > 0, (int64_t)left % (int64_t)right);
MODULO:
    FIXNUM_OPERATION((int64_t)right > 0, (number = (int64_t)left % (int64_t)right) < 0
                                             ? number + (int64_t)right
                                             : number);
BIT_AND:
    FIXNUM_OPERATION(true, left & right);
BIT_OR:
    FIXNUM_OPERATION(true, left | right);
BIT_XOR:
    FIXNUM_OPERATION(true, left ^ right);
SHIFT:
    FIXNUM_OPERATION((number = weft_fixnum_value(right)) > -64 && number < 62 &&
                         (number <= 0 || (int64_t)(left << number) >> number == (int64_t)left),
                     number > 0 ? left << number : weft_fixnum(weft_fixnum_value(left) >> -number));
NEGATE:
ABS:
SQRT:
INEXACT:
    ip->flags |= weft_is_fixnum(B) ? WEFT_FLAG_SAW_FIXNUM : classify(B, B);
    SAVE();
    result = weft_call_operation(vm);
    if (!weft_is_fixnum(result) && !weft_is_flonum(result))
        ip->flags |= WEFT_FLAG_SAW_OTHER;
    RESULT(result);
slow_arithmetic:
    ip->flags |= classify(left, right);
    goto call_operation;
slow_operation:
    ip->flags |= WEFT_FLAG_SAW_OTHER;
call_operation:
    SAVE();
    RESULT(weft_call_operation(vm));

CONS:
    SAVE();
    RESULT(weft_cons(vm, B, RIGHT));
CAR:
    if (WEFT_UNLIKELY(!weft_is_pair(B)))
        goto call_operation;
    RESULT(weft_car(B));
CDR:
    if (WEFT_UNLIKELY(!weft_is_pair(B)))
        goto call_operation;
    RESULT(weft_cdr(B));
CXR:
    left = B;
    for (unsigned path = ip->c; path > 1; path >>= 1) {
        if (WEFT_UNLIKELY(!weft_is_pair(left)))
            goto call_operation;
        left = path & 1 ? weft_car(left) : weft_cdr(left);
    }
    RESULT(left);
SET_CAR:
    if (WEFT_UNLIKELY(!weft_is_pair(B)))
        goto call_operation;
    weft_car(B) = RIGHT;
    RESULT(WEFT_VOID);
SET_CDR:
    if (WEFT_UNLIKELY(!weft_is_pair(B)))
        goto call_operation;
    weft_cdr(B) = RIGHT;
    RESULT(WEFT_VOID);
VECTOR_LENGTH:
    if (WEFT_UNLIKELY(!weft_has_type(B, WEFT_VECTOR)))
        goto call_operation;
    RESULT(weft_fixnum((int64_t)weft_length(B)));
VECTOR_REF:
    if (WEFT_UNLIKELY(!is_index_into(B, WEFT_VECTOR, right = RIGHT)))
        goto call_operation;
    RESULT(weft_items(B)[weft_fixnum_value(right)]);
VECTOR_SET:
    if (WEFT_UNLIKELY(!is_index_into(B, WEFT_VECTOR, right = RIGHT)))
        goto call_operation;
    weft_items(B)[weft_fixnum_value(right)] = C;
    RESULT(WEFT_VOID);
STRING_REF:
    if (WEFT_UNLIKELY(!is_index_into(B, WEFT_STRING, right = RIGHT)))
        goto call_operation;
    RESULT(weft_char(weft_string_char(B, (size_t)weft_fixnum_value(right))));
F64_SET:
    if (!weft_is_flonum(C))
        goto slow_operation;
STRING_LENGTH:
BYTE_REF:
BYTE_SET:
F64_REF:
CHAR_TO_INTEGER:
    goto call_operation;

IS_EQ:
    BRANCH(A == RIGHT);
IS_EQV:
    if (A != RIGHT && (weft_is_object(A) || weft_is_immediate_flonum(A))) /* NaNs are all eqv? */
        goto call_test;
    BRANCH(A == RIGHT);
IS_ZERO:
IS_EQUAL:
    COMPARISON(==);
IS_NEGATIVE:
IS_LESS:
    COMPARISON(<);
IS_POSITIVE:
IS_GREATER:
    COMPARISON(>);
IS_AT_MOST:
    COMPARISON(<=);
IS_AT_LEAST:
    COMPARISON(>=);
IS_SAME_CHAR:
    if (WEFT_UNLIKELY(!weft_is_char(A) || !weft_is_char(RIGHT)))
        goto call_test;
    BRANCH(A == RIGHT);
IS_EVEN:
IS_ODD:
    if (WEFT_LIKELY(weft_is_fixnum(A)))
        BRANCH((weft_fixnum_value(A) & 1) == (ip->operation == WEFT_OP_IS_ODD));
    ip->flags |= WEFT_FLAG_SAW_OTHER;
call_test:
    SAVE();
    BRANCH(weft_call_operation(vm) != WEFT_FALSE);
IS_PAIR:
    BRANCH(weft_is_pair(A));
IS_PROCEDURE:
    BRANCH(weft_is_procedure(A));
IS_CHAR:
    BRANCH(weft_is_char(A));
IS_SYMBOL:
    BRANCH(weft_has_type(A, WEFT_SYMBOL));
IS_STRING:
    BRANCH(weft_has_type(A, WEFT_STRING));
IS_VECTOR:
    BRANCH(weft_has_type(A, WEFT_VECTOR));
}

static inline weft_value run_outside(weft_vm *vm, handover next)
{
    weft_value *frame = vm->frame;
    const weft_instruction *site = vm->site;
    if (next.address == run_function)
        return weft_closure_of(frame[0])->code->function(vm, vm->argument_count, frame + 1);
    if (next.address != run_primitive)
        return weft_native_run(vm, next.address, next.result);
    weft_value result = ((const weft_primitive *)site->k)->function(vm, site->c, frame + site->b);
    frame[site->a] = result;
    vm->site = site + 1;
    return GO_ON;
}

/* A function of its own, so that its caller has no need to save NEXT on the stack. */
static __attribute__((noinline)) weft_value run_scrubbed(weft_vm *vm, handover next)
{
    weft_stack_scrub(vm);
    return run_outside(vm, next);
}

/* Nothing long runs beneath the bytecode loop, whose C frame and registers hold old operands: the
 * collector would keep one, be it a dead array or the head of a stream. */
weft_value weft_interpret(weft_vm *vm)
{
    /* A call from C to machine code that simply returns needs no bytecode at all. */
    const weft_code *code = weft_closure_of(vm->frame[0])->code;
    weft_value first = WEFT_TAIL_CALL;
    if (code->entry != weft_enter_interpreter && !code->function) {
        first = weft_native_run(vm, code->entry, WEFT_VOID);
        if (first != WEFT_TAIL_CALL && first != WEFT_NATIVE_GAVE_UP && !vm->segments &&
            vm->frame[-1] == (uintptr_t)&weft_stack_bottom)
            return first;
    }
    handover next = run_bytecode(vm, first);
    while (next.address)
        next = run_bytecode(vm, WEFT_UNLIKELY(vm->scrubs) ? run_scrubbed(vm, next)
                                                          : run_outside(vm, next));
    return next.result;
}
