/* temporary.c: freeing arrays that have died in registers, without a collection.
 *
 * A new array is a temporary if escape.c finds that only the frames of the stack and a few
 * variables will ever hold it. Before each allocation those are searched, and a temporary that they
 * no longer hold is freed. A loop so reuses the memory that it has just written, whatever the size
 * of the heap. */
#include "builtins/array/array.h"
#include "builtins/array/escape.h"
#include "src/collector.h"
#include "src/stack.h"

enum {
    MOST_FRAMES = 24,
    SITE_BITS = 7,
    /* For less, it does not pay to follow a site again when it calls other procedures. */
    WORTH_FOLLOWING_BYTES = 64 << 10,
};

typedef struct known_site {
    const weft_instruction *site;
    unsigned held;
    weft_fate fate;
} known_site;

/* Hidden from the collector, so that it keeps nothing alive, and so good only until a collection.
 */
typedef struct known_sites {
    GC_word collections;
    uint64_t redefinitions;
    known_site sites[1 << SITE_BITS];
} known_sites;

static known_site *sites_of(weft_vm *vm)
{
    known_sites *known = vm->temporaries.known_sites;
    if (WEFT_UNLIKELY(!known || known->collections != GC_get_gc_no() ||
                      known->redefinitions != vm->redefinitions)) {
        known = vm->temporaries.known_sites = known ?: weft_allocate_bytes(vm, sizeof *known);
        memset(known, 0, sizeof *known);
        known->collections = GC_get_gc_no();
        known->redefinitions = vm->redefinitions;
    }
    return known->sites;
}

static bool applies_to(const weft_fate *fate, const weft_value *frame)
{
    for (int i = 0; i < fate->assumed_count; i++)
        if (frame[fate->assumed_registers[i]] != fate->assumed_values[i])
            return false;
    return true;
}

/* NULL if it is not worth finding. A site has two places, so that two sites need not take turns. */
static const weft_fate *fate_at(weft_vm *vm, known_site *sites, const weft_value *frame,
                                const weft_instruction *site, unsigned held, weft_value array)
{
    size_t place = (uintptr_t)site * 0x9e3779b97f4a7c15U >> (64 - SITE_BITS);
    known_site *known = &sites[place];
    if (known->site && (known->site != site || known->held != held))
        known = &sites[place ^ 1];
    if (WEFT_LIKELY(known->site == site && known->held == held && applies_to(&known->fate, frame)))
        return &known->fate;
    if (known->site && weft_view_bytes(&weft_array_of(array)->view) < WORTH_FOLLOWING_BYTES)
        return NULL;
    *known = (known_site){site, held, weft_fate_of_result(vm, frame, site, held)};
    return &known->fate;
}

static weft_code *code_of(const weft_value *frame)
{
    return weft_closure_of(frame[0])->code;
}

/* Whether Scheme has called the running primitive, so that the frames say what is live. */
static bool is_called_by_scheme(const weft_vm *vm)
{
    if (!vm->frame || !weft_is_procedure(vm->frame[0]))
        return false;
    const weft_code *code = code_of(vm->frame);
    return code->function || ((size_t)(vm->site - code->instructions) < weft_code_length(code) &&
                              vm->site->operation == WEFT_OP_PRIMITIVE);
}

/* Add FATE's variables to ITEM's, if there is room. A global's readers may run in any frame. */
static bool add_variables(weft_temporary *item, const weft_fate *fate, const weft_value *frame)
{
    int count = 0;
    while (count < WEFT_MOST_VARIABLES && item->variables[count])
        count++;
    if (count + fate->variable_count > WEFT_MOST_VARIABLES)
        return false;
    for (int i = 0; i < fate->variable_count; i++) {
        weft_value variable = fate->variables[i];
        if (weft_is_fixnum(variable)) {
            item->variables[count++] = weft_items(frame[weft_fixnum_value(variable)]);
        } else {
            item->variables[count++] = &WEFT_AS(weft_cell, variable)->value;
            item->home = 0;
        }
    }
    return true;
}

/* Follow the running primitive's result down the stack. False if it may escape. */
static bool find_holders(weft_vm *vm, weft_temporary *item)
{
    known_site *sites = sites_of(vm);
    const weft_value *frame = vm->frame;
    const weft_instruction *site = vm->site;
    unsigned held = 1U << WEFT_HELD_ITSELF;
    for (int depth = 0; depth < MOST_FRAMES; depth++) {
        if (depth > 0 || !code_of(frame)->function) {
            const weft_fate *fate = fate_at(vm, sites, frame, site, held, item->handle);
            if (!fate || fate->returned == WEFT_ESCAPES ||
                (fate->variable_count > 0 && !add_variables(item, fate, frame)))
                return false;
            held = fate->returned;
        }
        if (held == 0) {
            item->home = item->home ? frame - vm->stack_base : 0;
            return true;
        }
        site = (const weft_instruction *)frame[-1];
        if (site == &weft_stack_bottom)
            return false;
        frame -= site->b;
    }
    return false;
}

/* A call from C cannot see the frames outside it. Those of a call that has ended hold nothing. */
static void enter_barrier(weft_vm *vm)
{
    if (vm->barrier->outer && vm->temporaries.barrier != vm->barrier->id)
        weft_keep_temporaries(vm);
    vm->temporaries.barrier = vm->barrier->id;
}

weft_value weft_array_result(weft_vm *vm, weft_value array)
{
    weft_temporary item = {.handle = array, .home = PTRDIFF_MAX};
    if (!is_called_by_scheme(vm) || !find_holders(vm, &item))
        return array;
    weft_temporaries *all = &vm->temporaries;
    enter_barrier(vm);
    if (all->count == WEFT_MOST_TEMPORARIES)
        memmove(all->items, all->items + 1, (size_t)--all->count * sizeof *all->items);
    all->items[all->count++] = item;
    return array;
}

/* These give a bit for each temporary that is held. */

static inline unsigned held_as(const weft_temporaries *all, weft_value value)
{
    if (!weft_is_array(value))
        return 0;
    weft_value owner = weft_object(weft_array_of(value)->owner);
    for (int i = 0; i < all->count; i++)
        if (all->items[i].handle == owner)
            return 1U << i;
    return 0;
}

static inline unsigned held_by(const weft_temporaries *all, weft_value value)
{
    unsigned held = held_as(all, value);
    if (weft_is_procedure(value)) {
        const weft_closure *closure = weft_closure_of(value);
        for (int i = 0; i < closure->code->free_count && i < WEFT_MOST_CAPTURED; i++)
            held |= held_as(all, closure->free[i]);
    }
    for (int i = 0; i < WEFT_MOST_LISTED && weft_is_pair(value); i++, value = weft_cdr(value))
        held |= held_as(all, weft_car(value));
    return held;
}

/* By the first COUNT registers of FRAME, on reaching AT. No larger frame gets a temporary. */
static unsigned held_in_frame(weft_vm *vm, const weft_value *frame, const weft_instruction *at,
                              unsigned count)
{
    weft_code *code = code_of(frame);
    if (code->frame_size > WEFT_TRACKED_REGISTERS)
        return 0;
    weft_register_set live = (code->live ?: weft_code_liveness(vm, code))[at - code->instructions];
    live &= ~(weft_register_set)1;
    unsigned held = 0;
    for (unsigned first = 0; first < count; first += 64, live >>= 64) {
        for (uint64_t left = (uint64_t)live; left; left &= left - 1) {
            unsigned number = first + (unsigned)__builtin_ctzll(left);
            if (number < count && (frame[number] & 1) && (frame[number] & 7) != WEFT_TAG_CONSTANT)
                held |= held_by(&vm->temporaries, frame[number]);
        }
    }
    return held;
}

static unsigned held_in_variables(const weft_temporaries *all)
{
    unsigned held = 0;
    for (int i = 0; i < all->count; i++)
        for (int k = 0; k < WEFT_MOST_VARIABLES && all->items[i].variables[k]; k++)
            held |= held_as(all, *all->items[i].variables[k]);
    return held;
}

/* Those that may be held below FRAME. */
static unsigned older_than(const weft_vm *vm, const weft_value *frame)
{
    unsigned older = 0;
    for (int i = 0; i < vm->temporaries.count; i++)
        older |= (unsigned)(vm->temporaries.items[i].home < frame - vm->stack_base) << i;
    return older;
}

static unsigned held_on_stack(weft_vm *vm)
{
    const weft_value *frame = vm->frame;
    unsigned held = 0;
    if (!code_of(frame)->function)
        held = held_in_frame(vm, frame, vm->site, code_of(frame)->frame_size);
    else
        for (int i = 1; i <= vm->argument_count; i++)
            held |= held_by(&vm->temporaries, frame[i]);
    for (int depth = 1;; depth++) {
        const weft_instruction *call = (const weft_instruction *)frame[-1];
        unsigned older = older_than(vm, frame);
        if (call == &weft_stack_bottom)
            return held;
        if (!(older & ~held) || depth == MOST_FRAMES)
            return held | older;
        frame -= call->b;
        held |= held_in_frame(vm, frame, call, call->b - 1U);
    }
}

void weft_free_dead_temporaries(weft_vm *vm)
{
    weft_temporaries *all = &vm->temporaries;
    if (all->count == 0 || !is_called_by_scheme(vm))
        return;
    enter_barrier(vm);
    unsigned held = held_in_variables(all) | held_on_stack(vm);
    int count = all->count;
    all->count = 0;
    for (int i = 0; i < count; i++) {
        weft_temporary item = all->items[i];
        all->items[i] = (weft_temporary){0};
        if (held >> i & 1)
            all->items[all->count++] = item;
        else
            weft_array_free(vm, item.handle);
    }
}

WEFT_PRIMITIVE(keep_temporaries, "%keep-temporaries", "", 0, 0,
               "Leave the arrays that exist now to the collector. A rare path that starts with\n"
               "this may store an array, and the other paths still free theirs early.")
{
    weft_keep_temporaries(vm);
    return WEFT_VOID;
}

WEFT_PRIMITIVE(kept, "%kept", "array", 1, 1,
               "Return ARRAY, and leave it to the collector, so that this path may store it.")
{
    weft_arg_array(vm, argv, 0);
    weft_temporaries *all = &vm->temporaries;
    unsigned found = held_as(all, argv[0]);
    if (found) {
        all->items[__builtin_ctz(found)] = all->items[--all->count];
        all->items[all->count] = (weft_temporary){0};
    }
    return argv[0];
}

WEFT_PRIMITIVE(new_result, "%new-result", "array", 1, 1,
               "Return ARRAY, which is then freed as soon as it is dead. For a procedure that has\n"
               "made it, and has left it nowhere that it will be used from.")
{
    weft_arg_array(vm, argv, 0);
    if (!held_as(&vm->temporaries, argv[0]))
        weft_array_result(vm, weft_object(weft_array_of(argv[0])->owner));
    return argv[0];
}
