/* translator.h: what the parts of the x86-64 translator share.
 *
 * It walks a plan once, tracking where each of the frame's registers (here: slots) is and what is
 * known of it. Values stay in machine registers, doubles unboxed, until a call needs them in the
 * frame. The walk is repeated until what it assumed at each join turns out to hold.
 *
 * RBX is the interpreter and RBP the frame. RAX, RCX, RDX and XMM15 are scratch. A call passes its
 * count in ECX and its site in RDX, and a return its value in RAX. Both are jumps: pairing
 * them with CALL and RET, for the processor's return predictor, measures slower. */
#ifndef WEFT_TRANSLATOR_H
#define WEFT_TRANSLATOR_H

#include "src/native/plan.h"
#include "src/native/x86_64/assembler.h"

enum { VM = RBX, FRAME = RBP, SCRATCH_XMM = 15 };

#define VM_FIELD(name) at(VM, offsetof(weft_vm, name))

/* A type with a header is KIND_OBJECT plus its weft_type. */
enum {
    KIND_ANY,
    KIND_NO_VALUE_YET,
    KIND_FIXNUM,
    KIND_FLONUM,
    KIND_PAIR,
    KIND_PROCEDURE,
    KIND_CHAR,
    KIND_RECORD,
    KIND_OBJECT = 128
};

typedef struct x86_fact {
    weft_value value; /* the constant, or else a record's type */
    uint8_t kind;
    bool constant;
} x86_fact;

/* Slots may share a machine register, so an instruction never changes one in place. */
typedef struct x86_slot {
    x86_fact fact;
    bool stored; /* the frame holds it */
    int8_t gpr;
    int8_t xmm;
} x86_slot;

/* A step that a jump leads to. */
typedef struct x86_join {
    x86_slot *slots; /* where everything is on arrival; NULL until the first edge of this walk */
    x86_fact *facts; /* what every edge of every walk has had; NULL while it has one edge */
    x86_label label;
    x86_label entrance; /* for the interpreter, at a loop head or after a call */
    bool placed;
} x86_join;

typedef struct x86_translator {
    x86_assembler out;
    weft_plan plan;
    x86_join *joins; /* by step */
    x86_slot *slots; /* NULL where control cannot be */
    const weft_step *step;
    unsigned pinned_gprs; /* in use by this step */
    unsigned pinned_xmms;
    unsigned evictions;
    x86_label exit; /* gives up at this step; 0 until needed */
    x86_label give_up;
    x86_label body;   /* the entry, past the check of the count */
    bool speculating; /* an exit means that a guess about a loop's variables was wrong */
    bool unsettled;
} x86_translator;

/* In stubs.c. All but the first keep every register except RAX. */
extern const char weft_native_give_up[];   /* RCX is the code, RDX the site */
extern const char weft_native_allocate[];  /* RAX bytes */
extern const char weft_native_box[];       /* RAX is a rotated double without its tag */
extern const char weft_native_operation[]; /* the site RDX on RAX and RCX */

static inline x86_operand frame_slot(unsigned number)
{
    return at(FRAME, 8 * (int64_t)number);
}

/* Values: values.c. A step's right operand is the slot weft_x86_right gives. */

unsigned weft_x86_right(x86_translator *state);
void weft_x86_begin_step(x86_translator *state, const weft_step *step);
/* Every slot is in the frame only. With KEEP_FACTS, what was known of it still is. */
void weft_x86_forget_registers(x86_translator *state, bool keep_facts);

/* A machine register that is this step's to write. */
int weft_x86_new_gpr(x86_translator *state);
int weft_x86_new_xmm(x86_translator *state);
void weft_x86_set_gpr(x86_translator *state, unsigned slot, int gpr, unsigned kind);
void weft_x86_set_xmm(x86_translator *state, unsigned slot, int xmm);
void weft_x86_set_constant(x86_translator *state, unsigned slot, weft_value value);
/* SLOT gets the word at FROM. */
void weft_x86_set_loaded(x86_translator *state, unsigned slot, x86_operand from);

/* A register that holds SLOT for the rest of this step. */
int weft_x86_gpr(x86_translator *state, unsigned slot);
/* The same for a flonum, giving up on anything else. With FIXNUMS, those are converted. */
int weft_x86_xmm(x86_translator *state, unsigned slot, bool fixnums);
/* These three change no slot, and use RAX and RCX. */
void weft_x86_load(x86_translator *state, int to, const x86_slot *slot, unsigned number);
void weft_x86_load_double(x86_translator *state, int to, const x86_slot *slot, unsigned number,
                          bool fixnums);
void weft_x86_store(x86_translator *state, x86_operand to, unsigned slot);
/* Make the frame hold the slots that are live and below END. */
void weft_x86_flush(x86_translator *state, unsigned end);

/* Gives up at this step, with the slots as they are now. */
x86_label weft_x86_exit(x86_translator *state);
void weft_x86_exit_if(x86_translator *state, x86_condition condition);
/* Set the flags to EQUAL if the value in GPR is of FACT's kind, which is not KIND_FLONUM. */
void weft_x86_test_kind(x86_translator *state, int gpr, x86_fact fact);
void weft_x86_learn(x86_translator *state, unsigned slot, x86_fact fact);
bool weft_x86_is_known(const x86_slot *slot, x86_fact fact);
/* weft_x86_gpr, giving up unless the value is of that kind. */
int weft_x86_require_fact(x86_translator *state, unsigned slot, x86_fact fact);

static inline int weft_x86_require(x86_translator *state, unsigned slot, unsigned kind)
{
    return weft_x86_require_fact(state, slot, (x86_fact){.kind = (uint8_t)kind});
}

/* Control flow: joins.c */

/* Go to the step TARGET if CONDITION holds. After ALWAYS, control is nowhere. */
void weft_x86_branch(x86_translator *state, x86_condition condition, size_t target);
/* This step, a test, has the truth that CONDITION has; or the one that is given. */
void weft_x86_decide(x86_translator *state, x86_condition condition);
void weft_x86_decided(x86_translator *state, bool truth);
/* Arrive at the step INDEX, from the one before and from wherever jumps to it. */
void weft_x86_arrive(x86_translator *state, size_t index);

/* Steps: arithmetic.c, objects.c, primitives.c, search.c, translate.c */

/* False for an operation that is not theirs. */
bool weft_x86_arithmetic(x86_translator *state);
bool weft_x86_object_access(x86_translator *state);
bool weft_x86_primitive(x86_translator *state);
bool weft_x86_search(x86_translator *state);
/* Point OBJECT, untagged, to WORDS zeroed words, of which the first must be written. It uses RAX.
 */
void weft_x86_allocate(x86_assembler *out, int object, size_t words);
/* R[a] = the length of R[b], which must be of TYPE. */
void weft_x86_length(x86_translator *state, weft_type type);
/* Check R[b] and the index in SLOT. An element of one or two BYTES is then reached through RDX. */
x86_operand weft_x86_element(x86_translator *state, weft_type type, unsigned slot, size_t bytes);
/* Store vm->frame and vm->site, and call FUNCTION with the interpreter as its first argument. */
void weft_x86_call_c(x86_translator *state, const void *function);
/* Do this step, a value operation or a test, by its primitive. */
void weft_x86_call_operation(x86_translator *state);

#endif
