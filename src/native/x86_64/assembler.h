/* assembler.h: encoding x86-64 instructions.
 *
 * Rare paths go to later sections as they are met, and so end up after the common path. */
#ifndef WEFT_ASSEMBLER_H
#define WEFT_ASSEMBLER_H

#include "src/heap.h"

enum { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R12 = 12, R15 = 15, NO_REGISTER = -1 };

/* Flipping the low bit negates one. */
typedef enum x86_condition {
    OVERFLOW = 0,
    BELOW = 2,
    NOT_BELOW = 3,
    EQUAL = 4,
    NOT_EQUAL = 5,
    NOT_ABOVE = 6,
    ABOVE = 7,
    NEGATIVE = 8,
    NOT_NEGATIVE = 9,
    LESS = 12,
    NOT_LESS = 13,
    NOT_GREATER = 14,
    GREATER = 15,
    ALWAYS = 16,
} x86_condition;

/* Instructions with a register and a register-or-memory operand: a prefix, whether it is 64 bits
 * wide, an escape byte and the opcode. */
#define X86_WIDE 0x10000U
typedef enum x86_opcode {
    ADD = X86_WIDE | 0x03,
    OR = X86_WIDE | 0x0b,
    AND = X86_WIDE | 0x23,
    SUB = X86_WIDE | 0x2b,
    XOR = X86_WIDE | 0x33,
    CMP = X86_WIDE | 0x3b,
    TEST = X86_WIDE | 0x85,
    STORE = X86_WIDE | 0x89,
    LOAD = X86_WIDE | 0x8b,
    LEA = X86_WIDE | 0x8d,
    IMUL = X86_WIDE | 0x0faf,
    CMOV = X86_WIDE | 0x0f40, /* with a condition in its low bits */
    CMOVS = CMOV | NEGATIVE,
    XOR32 = 0x33,
    LOAD32 = 0x8b,
    STORE8 = 0x88,
    STORE16 = 0x66000089,
    STORE32 = 0x89,
    LOAD8 = 0x0fb6,
    LOAD16 = 0x0fb7,
    LOAD8_SIGNED = X86_WIDE | 0x0fbe,
    LOAD16_SIGNED = X86_WIDE | 0x0fbf,
    LOAD32_SIGNED = X86_WIDE | 0x63,
    UNARY = X86_WIDE | 0xf7, /* the register field chooses: */
    INDIRECT = 0xff,
    MOVQ_IN = 0x66000000 | X86_WIDE | 0x0f6e,
    MOVQ_OUT = 0x66000000 | X86_WIDE | 0x0f7e,
    MOVAPS = 0x0f28,
    XORPS = 0x0f57,
    ANDPS = 0x0f54,
    UCOMISD = 0x66000f2e,
    /* F2 and F3 stand as 0x72 and 0x73, which keeps these within an int. */
    LOADSD = 0x72000f10,
    STORESD = 0x72000f11,
    CVTSI2SD = 0x72000000 | X86_WIDE | 0x0f2a,
    SQRTSD = 0x72000f51,
    ADDSD = 0x72000f58,
    MULSD = 0x72000f59,
    SUBSD = 0x72000f5c,
    DIVSD = 0x72000f5e,
    CMPSD = 0x72000fc2,
    CVTSD2SS = 0x72000f5a,
    CVTSS2SD = 0x73000f5a,
    STORESS = 0x73000f11,
} x86_opcode;

enum { UNARY_NEG = 3, UNARY_IDIV = 7, INDIRECT_CALL = 2, INDIRECT_JUMP = 4 };
typedef enum x86_shift { ROL = 0, ROR = 1, SHL = 4, SHR = 5, SAR = 7 } x86_shift;

typedef struct x86_operand {
    bool memory;
    int8_t base; /* the register itself when it is not memory */
    int8_t index;
    uint8_t scale_log2;
    int32_t displacement;
} x86_operand;

static inline x86_operand in_register(int number)
{
    return (x86_operand){false, (int8_t)number, NO_REGISTER, 0, 0};
}

static inline x86_operand indexed(int base, int index, int scale_log2, int64_t displacement)
{
    return (x86_operand){true, (int8_t)base, (int8_t)index, (uint8_t)scale_log2,
                         (int32_t)displacement};
}

static inline x86_operand at(int base, int64_t displacement)
{
    return indexed(base, NO_REGISTER, 0, displacement);
}

static inline bool fits_32_bits(uint64_t number)
{
    return (int64_t)number == (int32_t)number;
}

/* A place in the code, from weft_x86_label; 0 is none. */
typedef uint32_t x86_label;

typedef struct x86_place {
    uint32_t section;
    uint32_t offset;
} x86_place;

#define X86_SECTIONS 6

typedef struct x86_assembler {
    weft_vm *vm;
    unsigned section;
    struct {
        uint8_t *bytes;
        size_t count;
        size_t capacity;
    } sections[X86_SECTIONS];
    x86_place *labels;
    size_t label_count;
    struct x86_fixup *fixups;
    size_t fixup_count;
    x86_label last_jump; /* where the first section's last instruction jumps, or 0 */
} x86_assembler;

/* Empty it for another attempt. */
void weft_x86_reset(x86_assembler *out);
/* All sections as one run of *COUNT bytes. After it, weft_x86_offset says where a label is. */
const uint8_t *weft_x86_finish(x86_assembler *out, size_t *count);
size_t weft_x86_offset(const x86_assembler *out, x86_label label);

x86_label weft_x86_label(x86_assembler *out);
void weft_x86_place(x86_assembler *out, x86_label label);
/* Go on in the next section, at the label that is returned, until weft_x86_end_cold. */
x86_label weft_x86_begin_cold(x86_assembler *out);
/* Jump to NEXT unless it is 0, and go back to the section before. */
void weft_x86_end_cold(x86_assembler *out, x86_label next);
void weft_x86_jump(x86_assembler *out, x86_condition condition, x86_label label);

/* Take back the last instruction if it only jumps to LABEL and no label follows it. */
void weft_x86_drop_jump_to(x86_assembler *out, x86_label label);

void weft_x86_bytes(x86_assembler *out, uint64_t bytes, size_t count);
void weft_x86(x86_assembler *out, x86_opcode opcode, int reg, x86_operand operand);
/* Nothing when they are the same. */
void weft_x86_move(x86_assembler *out, int to, int from);
/* These two leave the flags alone. The second may use RAX. */
void weft_x86_load_constant(x86_assembler *out, int to, uint64_t value);
void weft_x86_store_constant(x86_assembler *out, x86_operand to, uint64_t value);
/* OPCODE is one of ADD to CMP. A VALUE that does not fit in 32 bits goes through RDX. */
void weft_x86_immediate(x86_assembler *out, x86_opcode opcode, x86_operand operand, uint64_t value);
void weft_x86_compare_byte(x86_assembler *out, x86_operand operand, unsigned value);
void weft_x86_test_byte(x86_assembler *out, x86_operand operand, unsigned mask);
void weft_x86_shift(x86_assembler *out, x86_shift kind, int reg, unsigned count);
/* KIND is INDIRECT_CALL or INDIRECT_JUMP. It uses no register. */
void weft_x86_far(x86_assembler *out, int kind, const void *address);

#endif
