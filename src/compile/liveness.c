/* liveness.c: which registers hold values that may yet be read. */
#include "src/image/image.h"

static weft_register_set registers(unsigned first, unsigned count)
{
    weft_register_set set = 0;
    for (unsigned number = first; number < first + count && number < WEFT_TRACKED_REGISTERS;
         number++)
        set |= (weft_register_set)1 << number;
    return set;
}

static weft_register_set right_operand(const weft_instruction *at)
{
    return at->flags & WEFT_FLAG_CONSTANT ? 0 : registers((unsigned)at->k, 1);
}

weft_register_set weft_registers_read(const weft_instruction *at)
{
    switch (at->operation) {
    case WEFT_OP_FREE:
    case WEFT_OP_GLOBAL:
    case WEFT_OP_JUMP:
    case WEFT_OP_LOOP: return 0;
    case WEFT_OP_MOVE:
    case WEFT_OP_BOX:
    case WEFT_OP_RETURN: return right_operand(at);
    case WEFT_OP_SET_GLOBAL:
    case WEFT_OP_DEFINE:
    case WEFT_OP_UNBOX:
    case WEFT_OP_RECEIVE:
    case WEFT_OP_CXR: return registers(at->b, 1);
    case WEFT_OP_SET_BOX:
    case WEFT_OP_PATCH: return registers(at->b, 1) | right_operand(at);
    case WEFT_OP_CLOSURE:
    case WEFT_OP_VECTOR:
    case WEFT_OP_PRIMITIVE: return registers(at->b, at->c);
    case WEFT_OP_CALL:
    case WEFT_OP_TAIL_CALL: return registers(at->b, at->c + 1U);
    default:
        return right_operand(at) |
               (at->operation >= WEFT_OP_FIRST_TEST ? registers(at->a, 1)
                                                    : registers(at->b, 1) | registers(at->c, 1));
    }
}

/* Instructions without a result have a = 0, and register 0 is always live. */
weft_register_set weft_registers_written(const weft_instruction *at)
{
    if (at->operation >= WEFT_OP_FIRST_TEST)
        return 0;
    return registers(at->a, at->operation == WEFT_OP_RECEIVE ? at->c : 1);
}

static weft_register_set live_after(const weft_instruction *at, const weft_register_set *live)
{
    switch (at->operation) {
    case WEFT_OP_RETURN:
    case WEFT_OP_TAIL_CALL: return 0;
    case WEFT_OP_JUMP: return live[at->jump];
    default: return live[1] | (at->operation >= WEFT_OP_FIRST_TEST ? live[at->jump] : 0);
    }
}

const weft_register_set *weft_code_liveness(weft_vm *vm, weft_code *code)
{
    if (code->live)
        return code->live;
    weft_image_decode(vm, code);
    size_t count = weft_code_length(code), bytes = (count + 1) * sizeof(weft_register_set);
    weft_register_set *live = memset(weft_allocate_bytes(vm, bytes), 0, bytes);
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = count; i-- > 0;) {
            const weft_instruction *at = &code->instructions[i];
            weft_register_set set = 1 | weft_registers_read(at) |
                                    (live_after(at, &live[i]) & ~weft_registers_written(at));
            changed |= set != live[i];
            live[i] = set;
        }
    }
    return code->live = live;
}
