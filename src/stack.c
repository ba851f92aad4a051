/* stack.c: the Scheme stack and continuations. */
#include "src/stack.h"

#include "src/collector.h"
#include "src/text.h"

enum {
    FIRST_WORDS = 1024,
    /* The collector scans all of the array, so it stops growing, and shrinks again when it is idle.
     * It then still has room for what an underflow brings back, and for the largest frames. */
    LARGEST_WORDS = 8 << 20,
    RESTING_WORDS = 256 << 10,
    FEWEST_UNDERFLOW_WORDS = 24,
    MOST_UNDERFLOW_WORDS = 16 << 10,
    WIPED_SEGMENT_WORDS = 4096, /* so that a deep recursion does not slow every collection */
    /* What the heap holds for a continuation, a wind or a handler counts as stack. Otherwise a
     * recursion through them would fill the heap long before it met the stack's limit. */
    CONTROL_WORDS = 16,
};

struct weft_segment {
    weft_segment *older;
    const weft_value *words; /* frames, the oldest of which returns to weft_stack_bottom */
    size_t count;
    const weft_instruction *call; /* at which the newest frame waits */
    size_t depth_words;           /* of this segment and the older ones */
    weft_value storage[];
};

/* The captured values of a continuation. */
enum { SEGMENTS, BARRIER, WINDS, HANDLERS, PARAMETERS, CONTINUATION_FIELDS };

const weft_instruction weft_stack_bottom = {.operation = WEFT_OP_CALL,
                                            .flags = WEFT_FLAG_BOTTOM,
                                            .k = (uintptr_t)weft_return_to_interpreter};

static size_t depth_words(const weft_segment *segment)
{
    return segment ? segment->depth_words : 0;
}

void weft_stack_set_limit(weft_vm *vm)
{
    /* A request that this store hides is seen by the load after it. */
    atomic_store(&vm->stack_limit, (uintptr_t)(vm->stack_end - WEFT_STACK_SLACK));
    if (atomic_load(&vm->requests))
        atomic_store(&vm->stack_limit, 0);
}

static void use_array(weft_vm *vm, weft_value *array, size_t words)
{
    vm->stack_base = array;
    vm->stack_end = array + words;
    weft_stack_set_limit(vm);
}

/* Carry the frames, with the first KEPT registers of the running one, over to ARRAY. */
static void move_frames(weft_vm *vm, weft_value *array, size_t words, size_t kept)
{
    size_t below = (size_t)(vm->frame - vm->stack_base);
    memcpy(array, vm->stack_base, (below + kept) * sizeof(weft_value));
    /* A stray pointer would keep the old array and all that its frames held. One that this barrier
     * started part of the way up belongs to the barrier outside. */
    if (GC_base(vm->stack_base) == vm->stack_base)
        GC_free(vm->stack_base);
    vm->frame = array + below;
    use_array(vm, array, words);
}

/* Leave one empty frame on the array. */
static void reset(weft_vm *vm)
{
    vm->stack_base[0] = (uintptr_t)&weft_stack_bottom;
    vm->frame = vm->stack_base + 1;
}

void weft_stack_abandon(weft_vm *vm)
{
    vm->segments = NULL;
    reset(vm);
}

void weft_stack_begin(weft_vm *vm)
{
    weft_value *top = vm->frame ? weft_stack_top(vm) : vm->stack_base;
    ptrdiff_t room = top ? vm->stack_end - top : 0, spare = vm->spare_end - vm->spare_base;
    if (spare > room) {
        use_array(vm, vm->spare_base, (size_t)spare);
        vm->spare_base = vm->spare_end = NULL;
    } else if (room >= (ptrdiff_t)4 * WEFT_STACK_SLACK) {
        vm->stack_base = top;
    } else {
        use_array(vm, weft_allocate(vm, FIRST_WORDS * sizeof(weft_value)), FIRST_WORDS);
    }
    reset(vm);
    vm->frame[0] = WEFT_FALSE;
    vm->site = &weft_stack_bottom;
    vm->segments = NULL;
}

void weft_stack_end(weft_vm *vm, weft_value *base, weft_value *end, bool returned)
{
    if (vm->stack_end == end) {
        vm->stack_base = base;
        return;
    }
    /* The next call is likely to need as much. What a failed one left may be what filled the heap.
     */
    if (returned && vm->stack_end - vm->stack_base <= RESTING_WORDS) {
        vm->spare_base = vm->stack_base;
        vm->spare_end = vm->stack_end;
    }
    use_array(vm, base, (size_t)(end - base));
}

/* Move the frames below vm->frame to a segment. */
static void spill(weft_vm *vm, size_t kept)
{
    const weft_value *frame = vm->frame;
    size_t count = (size_t)(frame - 1 - vm->stack_base);
    if (count == 0)
        return;
    weft_keep_temporaries(vm);
    weft_segment *segment = weft_allocate(vm, sizeof *segment + count * sizeof(weft_value));
    *segment =
        (weft_segment){vm->segments, segment->storage, count, (const weft_instruction *)frame[-1],
                       depth_words(vm->segments) + count + CONTROL_WORDS};
    memcpy(segment->storage, vm->stack_base, count * sizeof(weft_value));
    vm->segments = segment;
    reset(vm);
    for (size_t i = 0; i < kept; i++)
        vm->frame[i] = frame[i];
}

static void check_depth(weft_vm *vm)
{
    ptrdiff_t controls = weft_list_length(vm->winds) + weft_list_length(vm->handlers);
    size_t words = depth_words(vm->segments) + (size_t)(vm->frame - vm->stack_base) +
                   (controls > 0 ? (size_t)controls * CONTROL_WORDS : 0);
    if (words * sizeof(weft_value) <= vm->stack_limit_bytes)
        return;
    const char *message = weft_format(vm, "stack overflow: recursion needs more than %zu KiB",
                                      vm->stack_limit_bytes >> 10);
    weft_error *error = weft_error_of(vm, weft_string_from_c(vm, message), WEFT_NIL);
    error->kind = weft_intern(vm, "memory");
    weft_stack_abandon(vm);
    weft_throw(vm, weft_object(error));
}

void weft_stack_enlarge(weft_vm *vm, size_t kept, size_t wanted)
{
    check_depth(vm);
    size_t words = (size_t)(vm->stack_end - vm->stack_base);
    size_t larger = 2 * ((size_t)(vm->frame - vm->stack_base) + wanted);
    /* A heap with no room for a larger array may still have it for a segment. */
    weft_value *array = words < LARGEST_WORDS ? GC_malloc(larger * sizeof(weft_value)) : NULL;
    if (!array) {
        spill(vm, kept);
        if (wanted < words)
            return;
        larger = 2 * wanted;
        array = weft_allocate(vm, larger * sizeof(weft_value));
    }
    move_frames(vm, array, larger, kept);
}

void weft_stack_trim(weft_vm *vm, size_t kept)
{
    if (vm->stack_end - vm->stack_base < (ptrdiff_t)2 * RESTING_WORDS ||
        vm->frame - vm->stack_base > RESTING_WORDS / 4)
        return;
    weft_value *array = GC_malloc(RESTING_WORDS * sizeof(weft_value));
    if (array)
        move_frames(vm, array, RESTING_WORDS, kept);
}

bool weft_stack_underflow(weft_vm *vm)
{
    weft_segment *segment = vm->segments;
    if (!segment)
        return false;
    /* START is the return word of the oldest frame that comes back. */
    size_t start = segment->count - segment->call->b;
    size_t share = segment->count / 32;
    size_t wanted =
        share < MOST_UNDERFLOW_WORDS ? FEWEST_UNDERFLOW_WORDS + share : MOST_UNDERFLOW_WORDS;
    while (start > 0 && segment->count - start < wanted)
        start -= ((const weft_instruction *)segment->words[start])->b;
    weft_segment *rest = segment->older;
    if (start > 0) {
        rest = weft_allocate(vm, sizeof *rest);
        *rest = (weft_segment){segment->older, segment->words, start,
                               (const weft_instruction *)segment->words[start],
                               depth_words(segment->older) + start + CONTROL_WORDS};
    }
    size_t count = segment->count - start;
    for (size_t i = 1; i < count; i++)
        vm->stack_base[i] = segment->words[start + i];
    vm->stack_base[count] = (uintptr_t)segment->call;
    vm->frame = vm->stack_base + count + 1;
    vm->segments = rest;
    return true;
}

static weft_code *code_of(const weft_value *frame)
{
    return weft_is_procedure(frame[0]) ? weft_closure_of(frame[0])->code : NULL;
}

weft_value *weft_stack_top(const weft_vm *vm)
{
    const weft_code *code = code_of(vm->frame);
    if (!code)
        return vm->frame + 1;
    return vm->frame + (code->function ? 1 + (size_t)vm->argument_count : code->frame_size);
}

/* Of the first COUNT registers, clear those that are dead on reaching INSTRUCTION. */
static void wipe_frame(weft_vm *vm, weft_value *frame, const weft_instruction *instruction,
                       unsigned count)
{
    weft_code *code = code_of(frame);
    weft_register_set live = weft_code_liveness(vm, code)[instruction - code->instructions];
    for (unsigned number = 1; number < count; number++)
        if (!weft_register_in(live, number))
            frame[number] = 0;
}

/* Whether vm->site, an instruction of CODE, says which of vm->frame's registers are live. */
static bool describes_frame(const weft_vm *vm, const weft_code *code)
{
    if (vm->site == code->instructions)
        return !code->rest; /* or else the arguments may not have been gathered */
    return (vm->site->operation == WEFT_OP_PRIMITIVE || vm->site->operation == WEFT_OP_LOOP) &&
           weft_code_at(vm->site) == code;
}

/* Wipe the frame that waits at CALL just below FRAME, and those under it. */
static void wipe_callers(weft_vm *vm, weft_value *frame, const weft_instruction *call)
{
    for (; call != &weft_stack_bottom; call = (const weft_instruction *)frame[-1]) {
        frame -= call->b;
        wipe_frame(vm, frame, call, call->b - 1U);
    }
}

/* A segment that has been split shares its words with frames that have returned since. Neither they
 * nor dead registers matter to any continuation that holds it, so it may change. */
static void wipe_segments(weft_vm *vm)
{
    size_t words = 0;
    for (weft_segment *segment = vm->segments; segment; segment = segment->older) {
        words += segment->count;
        if (words > WIPED_SEGMENT_WORDS)
            return;
        weft_value *own = segment->storage;
        if (segment->words != own) {
            size_t bytes = segment->count * sizeof(weft_value);
            own = GC_malloc(bytes);
            if (!own)
                return;
            segment->words = memcpy(own, segment->words, bytes);
        }
        wipe_callers(vm, own + segment->count + 1, segment->call);
    }
}

static void wipe_frames(weft_vm *vm)
{
    weft_value *frame = vm->frame;
    const weft_code *code = code_of(frame);
    if (code && describes_frame(vm, code))
        wipe_frame(vm, frame, vm->site, code->frame_size);
    wipe_callers(vm, frame, (const weft_instruction *)frame[-1]);
    wipe_segments(vm);
}

/* Old values linger where the collector's own frames are about to be. */
__attribute__((noinline)) void weft_stack_wipe_below(void)
{
    char below[16384];
    explicit_bzero(below, sizeof below);
}

void weft_stack_wipe(weft_vm *vm, weft_value *top)
{
    wipe_frames(vm);
    vm->spare_base = vm->spare_end = NULL;
    if (top < vm->stack_end)
        memset(top, 0, (size_t)(vm->stack_end - top) * sizeof(weft_value));
    weft_stack_wipe_below();
}

const weft_instruction *weft_stack_next_segment(weft_stack_walk *walk)
{
    const weft_segment *segment = walk->older;
    if (!segment)
        return NULL;
    walk->frame = segment->words + segment->count + 1 - segment->call->b;
    walk->older = segment->older;
    return segment->call;
}

static const weft_value *fields_of(weft_value continuation)
{
    return weft_closure_of(continuation)->free;
}

static bool is_inside_barrier(const weft_vm *vm, weft_value continuation)
{
    return fields_of(continuation)[BARRIER] == weft_fixnum((int64_t)vm->barrier->id);
}

weft_value weft_continuation_winds(weft_vm *vm, weft_value continuation)
{
    if (is_inside_barrier(vm, continuation))
        return fields_of(continuation)[WINDS];
    for (const weft_barrier *barrier = vm->barrier; barrier; barrier = barrier->outer)
        if (fields_of(continuation)[BARRIER] == weft_fixnum((int64_t)barrier->id))
            return vm->barrier->winds;
    WEFT_RAISE(vm, "cannot re-enter a continuation of a call from C that has returned");
}

weft_value weft_continuation_reinstate(weft_vm *vm, weft_value continuation, weft_value values)
{
    if (!is_inside_barrier(vm, continuation)) {
        weft_continuation_winds(vm, continuation);
        weft_vm_leave(vm, WEFT_ESCAPED, weft_cons(vm, continuation, values));
    }
    const weft_value *fields = fields_of(continuation);
    weft_keep_temporaries(vm);
    vm->segments = (weft_segment *)fields[SEGMENTS];
    vm->winds = fields[WINDS];
    vm->handlers = fields[HANDLERS];
    vm->parameters = fields[PARAMETERS];
    reset(vm);
    return values;
}

static weft_value call_continuation(weft_vm *vm, int argc, weft_value *argv)
{
    /* A loop of continuations may never enter a procedure, where requests are noticed. */
    if (WEFT_UNLIKELY(vm->requests))
        weft_vm_poll(vm);
    weft_value continuation = argv[-1];
    weft_value values = argc == 1 ? argv[0] : weft_values(vm, (size_t)argc, argv);
    if (weft_continuation_winds(vm, continuation) == vm->winds ||
        vm->hooks[WEFT_HOOK_REWIND] == WEFT_FALSE)
        return weft_continuation_reinstate(vm, continuation, values);
    argv[-1] = vm->hooks[WEFT_HOOK_REWIND];
    argv[0] = continuation;
    argv[1] = values;
    vm->argument_count = 2;
    return WEFT_TAIL_CALL;
}

static const weft_code continuation_code = WEFT_FUNCTION_CODE(call_continuation);

weft_value weft_continuation_new(weft_vm *vm, size_t kept)
{
    if (depth_words(vm->segments) * sizeof(weft_value) > vm->stack_limit_bytes)
        check_depth(vm);
    spill(vm, kept);
    const weft_value fields[CONTINUATION_FIELDS] = {(uintptr_t)vm->segments,
                                                    weft_fixnum((int64_t)vm->barrier->id),
                                                    vm->winds, vm->handlers, vm->parameters};
    return weft_closure_new(vm, &continuation_code, CONTINUATION_FIELDS, fields);
}

bool weft_is_continuation(weft_value value)
{
    return weft_is_procedure(value) && weft_closure_of(value)->code == &continuation_code;
}
