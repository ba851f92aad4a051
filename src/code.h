/* code.h: procedures, their bytecode and their frames.
 *
 * A frame is a run of registers. Register 0 holds the procedure and the arguments follow. The word
 * before it points to the calling instruction, which knows how far back the caller's frame is. */
#ifndef WEFT_CODE_H
#define WEFT_CODE_H

#include "src/primitive.h"

/* Instructions that stand for a primitive: operation, the primitive, its number of operands.
 * Each has a fast path for common operands and otherwise calls the primitive. */
#define WEFT_VALUE_OPERATIONS(X)                                                                   \
    X(ADD, "+", 2)                                                                                 \
    X(SUBTRACT, "-", 2)                                                                            \
    X(MULTIPLY, "*", 2)                                                                            \
    X(DIVIDE, "/", 2)                                                                              \
    X(QUOTIENT, "quotient", 2)                                                                     \
    X(REMAINDER, "remainder", 2)                                                                   \
    X(MODULO, "modulo", 2)                                                                         \
    X(BIT_AND, "bitwise-and", 2)                                                                   \
    X(BIT_OR, "bitwise-ior", 2)                                                                    \
    X(BIT_XOR, "bitwise-xor", 2)                                                                   \
    X(SHIFT, "arithmetic-shift", 2)                                                                \
    X(SQUARE, "square", 1)                                                                         \
    X(NEGATE, "-", 1)                                                                              \
    X(ABS, "abs", 1)                                                                               \
    X(SQRT, "sqrt", 1)                                                                             \
    X(INEXACT, "inexact", 1)                                                                       \
    X(CONS, "cons", 2)                                                                             \
    X(CAR, "car", 1)                                                                               \
    X(CDR, "cdr", 1)                                                                               \
    X(SET_CAR, "set-car!", 2)                                                                      \
    X(SET_CDR, "set-cdr!", 2)                                                                      \
    X(VECTOR_LENGTH, "vector-length", 1)                                                           \
    X(VECTOR_REF, "vector-ref", 2)                                                                 \
    X(VECTOR_SET, "vector-set!", 3)                                                                \
    X(STRING_LENGTH, "string-length", 1)                                                           \
    X(STRING_REF, "string-ref", 2)                                                                 \
    X(BYTE_REF, "bytevector-u8-ref", 2)                                                            \
    X(BYTE_SET, "bytevector-u8-set!", 3)                                                           \
    X(F64_REF, "f64vector-ref", 2)                                                                 \
    X(F64_SET, "f64vector-set!", 3)                                                                \
    X(CHAR_TO_INTEGER, "char->integer", 1)

/* These jump when the predicate's truth equals WEFT_FLAG_IF_TRUE. */
#define WEFT_TEST_OPERATIONS(X)                                                                    \
    X(IS_EQ, "eq?", 2)                                                                             \
    X(IS_EQV, "eqv?", 2)                                                                           \
    X(IS_EQUAL, "=", 2)                                                                            \
    X(IS_LESS, "<", 2)                                                                             \
    X(IS_GREATER, ">", 2)                                                                          \
    X(IS_AT_MOST, "<=", 2)                                                                         \
    X(IS_AT_LEAST, ">=", 2)                                                                        \
    X(IS_ZERO, "zero?", 1)                                                                         \
    X(IS_POSITIVE, "positive?", 1)                                                                 \
    X(IS_NEGATIVE, "negative?", 1)                                                                 \
    X(IS_SAME_CHAR, "char=?", 2)                                                                   \
    X(IS_EVEN, "even?", 1)                                                                         \
    X(IS_ODD, "odd?", 1)                                                                           \
    X(IS_PAIR, "pair?", 1)                                                                         \
    X(IS_PROCEDURE, "procedure?", 1)                                                               \
    X(IS_CHAR, "char?", 1)                                                                         \
    X(IS_SYMBOL, "symbol?", 1)                                                                     \
    X(IS_STRING, "string?", 1)                                                                     \
    X(IS_VECTOR, "vector?", 1)

/* R is a register, and `right' is k: a constant with WEFT_FLAG_CONSTANT, else a register number.
 * A value operation sets R[a] from R[b], right and R[c]. A test looks at R[a] and right. */
#define WEFT_BASIC_OPERATIONS(X)                                                                   \
    X(MOVE)       /* R[a] = right */                                                               \
    X(FREE)       /* R[a] = captured variable b */                                                 \
    X(GLOBAL)     /* R[a] = the value of cell k */                                                 \
    X(SET_GLOBAL) /* cell k, which must be defined, = R[b] */                                      \
    X(DEFINE)     /* cell k = R[b] */                                                              \
    X(BOX)        /* R[a] = a box that holds right */                                              \
    X(UNBOX)      /* R[a] = the content of R[b]; k names the variable */                           \
    X(SET_BOX)    /* the content of R[b] = right */                                                \
    X(CLOSURE)    /* R[a] = a closure of code k over the c registers from b */                     \
    X(PATCH)      /* captured variable c of R[b] = right */                                        \
    X(VECTOR)     /* R[a] = a vector or multiple values, by type k, of the c registers from b */   \
    X(RECEIVE)    /* the c registers from a = the multiple values in R[b] */                       \
    X(CXR)        /* R[a] = primitive k of R[b]: from c's low bit, 1 for car and 0 for cdr */      \
    X(PRIMITIVE)  /* R[a] = primitive k of the c registers from b */                               \
    X(CALL)       /* R[a] = R[b] of the c registers after it; k is where machine code resumes */   \
    X(TAIL_CALL)  /* the same, in place of this frame */                                           \
    X(RETURN)     /* right */                                                                      \
    X(JUMP)       /* by `jump' instructions */                                                     \
    X(LOOP)       /* a loop's head, which polls; k is where its machine code starts */             \
    X(DECODE) /* stands for all of a built-in procedure that has not run: k is its place in the    \
                 image */

typedef enum weft_operation {
#define X(name, ...) WEFT_OP_##name,
    WEFT_BASIC_OPERATIONS(X) WEFT_VALUE_OPERATIONS(X) WEFT_TEST_OPERATIONS(X)
#undef X
        WEFT_OP_COUNT,
    WEFT_OP_FIRST_VALUE = WEFT_OP_ADD,
    WEFT_OP_FIRST_TEST = WEFT_OP_IS_EQ,
} weft_operation;

enum {
    WEFT_FLAG_CONSTANT = 1,
    WEFT_FLAG_IF_TRUE = 2,
    WEFT_FLAG_LEAVES_USER = 4, /* a tail call from user code into a built-in library */
    WEFT_FLAG_BOTTOM = 8,      /* not real code: the caller is in a segment, or is C */
    /* What the interpreter has seen here, which the native compiler specialises on. */
    WEFT_FLAG_SAW_FIXNUM = 16,
    WEFT_FLAG_SAW_FLONUM = 32,
    WEFT_FLAG_SAW_MIXED = 64,
    WEFT_FLAG_SAW_OTHER = 128,
};

struct weft_instruction {
    uint8_t operation;
    uint8_t flags;
    uint16_t a;
    union {
        struct {
            uint16_t b;
            uint16_t c;
        };
        int32_t jump;
    };
    weft_value k;
};

/* A global variable. */
typedef struct weft_cell {
    uint64_t header;
    weft_value value; /* WEFT_UNBOUND until defined */
    weft_value name;
    struct weft_environment *home;
    weft_value documentation;          /* a string or #f */
    bool varies;                       /* it is assigned, or is redefined again and again */
    bool assumed;                      /* something takes it for a constant */
    uint8_t redefinitions;             /* while it was assumed */
    bool declared;                     /* a definition of it has been seen */
    struct weft_weak_list *dependents; /* the machine code that takes it for a constant, or NULL */
    struct weft_weak_list *readers;    /* a user's code that does more than call it */
    const weft_symbol *similar; /* a local variable that a use of it may have meant, or NULL */
} weft_cell;

/* Whether nothing suggests that CELL will ever have a value. */
static inline bool weft_cell_is_unknown(const weft_cell *cell)
{
    return cell->value == WEFT_UNBOUND && !cell->declared;
}

/* The way for C to read a value that it may keep or return. */
static inline weft_value weft_cell_get(weft_vm *vm, const weft_cell *cell)
{
    weft_keep_temporaries(vm);
    return cell->value;
}

/* The only way to change a cell that has a value. */
void weft_cell_set(weft_vm *vm, weft_cell *cell, weft_value value);

/* How a procedure's IR variable is reached from its closure. */
typedef struct weft_capture {
    int32_t variable;
    int32_t slot; /* -1 for the closure itself */
    bool boxed;
} weft_capture;

/* Registers from WEFT_TRACKED_REGISTERS on always count as members. */
#define WEFT_TRACKED_REGISTERS 128
typedef unsigned __int128 weft_register_set;

static inline bool weft_register_in(weft_register_set set, unsigned number)
{
    return number >= WEFT_TRACKED_REGISTERS || (set >> number & 1);
}

typedef struct weft_code {
    uint64_t header;         /* the length is the number of instructions */
    const void *entry;       /* machine code that takes a call to this procedure */
    weft_function *function; /* instead of bytecode; argv[-1] is the procedure */
    uint16_t required;
    bool rest;
    bool builtin; /* from one of weft's own libraries */
    uint16_t frame_size;
    uint16_t free_count;
    int64_t heat;   /* counts down to compilation to machine code */
    uint32_t exits; /* from that code to the interpreter */
    uint8_t compilations;
    bool cautious; /* a guess about the types in one of its loops was wrong */
    uint16_t capture_count;
    uint64_t owner; /* the serial of its interpreter, or 0 if it serves any */
    const weft_capture *captures;
    weft_position position;
    weft_position *positions; /* one for each instruction; NULL in built-in code */
    weft_value name;          /* a symbol or #f */
    weft_value parameters;    /* as written; like the next, read through weft_image_force */
    weft_value documentation; /* a string or #f */
    weft_value machine_code;  /* for each compilation, a list of what it needs kept */
    /* For each call, what it has called: code, or a record type's procedure. May be NULL. */
    weft_value *callees;
    const weft_register_set *live; /* see weft_code_liveness */
    const struct weft_node *tree;
    size_t image_offset; /* of the IR, when there is no tree */
    weft_instruction instructions[];
} weft_code;

typedef struct weft_closure {
    weft_code *code;
    weft_value free[];
} weft_closure;

static inline weft_closure *weft_closure_of(weft_value procedure)
{
    return (weft_closure *)(procedure - WEFT_TAG_PROCEDURE);
}

/* Where a call to code without machine code goes. */
extern const char weft_enter_interpreter[];
/* Where a call to a C function goes. */
extern const char weft_enter_function[];

/* Where a return to a call without machine code goes. */
extern const char weft_return_to_interpreter[];

/* A C function's result when it has put another call in vm->frame and vm->argument_count. Any
 * other result is returned from vm->frame. */
#define WEFT_TAIL_CALL ((weft_value)0x607)

/* Defines the code shared by a kind of procedure written in C. It checks its own argument count. */
/* A procedure that has a name keeps it as its first captured value. */
#define WEFT_FUNCTION_CODE(c_function)                                                             \
    {                                                                                              \
        .header = WEFT_CODE, .entry = weft_enter_function, .function = (c_function),               \
        .builtin = true, .name = WEFT_FALSE, .parameters = WEFT_FALSE, .documentation = WEFT_FALSE \
    }

/* Code with room for COUNT instructions. Unless SCANNED, something else keeps their operands. */
weft_code *weft_code_new(weft_vm *vm, size_t count, bool scanned);

static inline size_t weft_code_length(const weft_code *code)
{
    return code->header >> 16;
}

static inline bool weft_may_jump(const weft_instruction *instruction)
{
    return instruction->operation == WEFT_OP_JUMP || instruction->operation >= WEFT_OP_FIRST_TEST;
}

static inline bool weft_code_accepts(const weft_code *code, int argc)
{
    return argc == code->required || (code->rest && argc > code->required);
}

/* The code that holds INSTRUCTION; NULL for the bottom of a stack. */
weft_code *weft_code_at(const weft_instruction *instruction);

weft_register_set weft_registers_read(const weft_instruction *at);
weft_register_set weft_registers_written(const weft_instruction *at);
/* For each instruction, the registers whose values on reaching it may yet be read. */
const weft_register_set *weft_code_liveness(weft_vm *vm, weft_code *code);

weft_value weft_closure_new(weft_vm *vm, const weft_code *code, size_t count,
                            const weft_value *captured);

/* A procedure that calls PRIMITIVE, which must outlive it or be collected memory. */
weft_value weft_primitive_procedure(weft_vm *vm, const weft_primitive *primitive);
/* NULL unless VALUE is such a procedure. */
const weft_primitive *weft_as_primitive(weft_value value);
/* The primitive whose C function is running, or NULL. */
const weft_primitive *weft_running_primitive(const weft_vm *vm);
/* The primitive that a value operation or a test stands for. */
const weft_primitive *weft_operation_primitive(weft_operation operation);
int weft_operation_operands(weft_operation operation);

/* A procedure that calls the first of the COUNT CLAUSES that accepts its arguments. */
weft_value weft_case_lambda_new(weft_vm *vm, size_t count, const weft_value *clauses);
/* A vector, or #f unless VALUE is such a procedure. */
weft_value weft_case_lambda_clauses(weft_value value);

/* The first of CLAUSES that accepts ARGC arguments, or 0. */
weft_value weft_case_lambda_choose(weft_value clauses, int argc);

bool weft_is_parameter(weft_value value);
weft_value weft_parameter_converter(weft_value parameter);

/* NULL for an anonymous one. */
const char *weft_procedure_name(weft_value procedure);
/* How to call it, as "(name parameter ...)"; NULL when that is unknown. */
const char *weft_procedure_usage(weft_vm *vm, weft_value procedure, const char *name);
_Noreturn void weft_raise_arity(weft_vm *vm, weft_value procedure, int argc);

/* (lambda name (variable ...) rest body position), described in docs/architecture.md. */
weft_value weft_code_ir(weft_vm *vm, const weft_code *code);

#endif
