/* kernel.h: calling kernels that the compiler in scheme/weft/kernel/ has made.
 *
 * A plan is a procedure specialised to the types of one call, with the guards that say which other
 * calls it serves. It has a kernel for each device and layout that it has been launched with. */
#ifndef WEFT_BUILTINS_KERNEL_KERNEL_H
#define WEFT_BUILTINS_KERNEL_KERNEL_H

#include "builtins/array/array.h"

/* (weft kernel program) refuses a procedure that needs more. */
enum {
    WEFT_MOST_OPERANDS = 16,
    WEFT_MOST_OUTPUTS = 8,
    WEFT_MOST_ACCUMULATORS = 16,
    WEFT_MOST_CAPTURED_ARRAYS = 32,
    WEFT_MOST_WORDS = 256,
    WEFT_MOST_STEPS = 4096,
    WEFT_MOST_ROOTS = WEFT_MOST_OPERANDS + 4,
    WEFT_MOST_STRIDED = WEFT_MOST_OPERANDS + WEFT_MOST_OUTPUTS,
    WEFT_MOST_AXES = WEFT_MAX_RANK + 2,
};

/* Guards */

typedef enum weft_source_kind {
    WEFT_SOURCE_INTEGER,
    WEFT_SOURCE_REAL,
    WEFT_SOURCE_COMPLEX,
    WEFT_SOURCE_ARRAY,
    WEFT_SOURCE_WRITTEN_ARRAY,
} weft_source_kind;

/* The steps of (weft kernel inputs). Those that find a number or an array are its sources. */
typedef struct weft_guards {
    const struct weft_step *steps;
    int step_count;
    int root_count;
    int source_count;
    uint8_t source_kinds[WEFT_MOST_WORDS];
} weft_guards;

/* Plans */

typedef struct weft_variant {
    struct weft_variant *next;
    weft_device *device;
    int64_t code;
    weft_kernel *kernel; /* NULL if there is no C compiler */
} weft_variant;

typedef struct weft_plan {
    struct weft_plan *next;
    weft_value handle;
    weft_value program; /* the compiler's own record */
    int64_t signature;
    weft_variant *variants;
    bool refused; /* outside the subset */
    bool loops;
    bool polls;   /* it has a loop of the user's, which can test a weft_stop */
    bool endless; /* and one of those has no counter to end it */
    bool commutative;
    int cost;  /* of one element, in additions */
    int width; /* elements that a GPU thread takes at once */
    int output_count;
    int accumulator_count;
    weft_dtype outputs[WEFT_MOST_OUTPUTS];
    uint8_t accumulator_bytes[WEFT_MOST_ACCUMULATORS];
    weft_value sites;           /* a list of (position-or-#f . message) */
    bool sites_follow_caller;   /* some position is #f */
    weft_position sites_caller; /* the one that sites_text was made for */
    const char *sites_text;
    weft_guards guards;
} weft_plan;

/* Calls */

typedef struct weft_kernel_call {
    int root_count;
    weft_value roots[WEFT_MOST_ROOTS]; /* the procedures, then the operands */
    int rank;
    int64_t shape[WEFT_MAX_RANK];
    bool reduction;
    bool indexed;     /* the procedure takes an index for each axis */
    bool positional;  /* it takes the count along the reduced axes */
    bool scan;        /* on a GPU: every running total along the last axis is a result */
    unsigned reduced; /* a bit for each axis */
    int64_t work;     /* the caller's estimate of an element's cost, or 0 */
    weft_plan *plan;
    weft_device *device;
    weft_stream *stream;
    int input_count;
    int captured_count;
    int word_count;
    bool aliased; /* a captured array that is written overlaps another */
    bool watched; /* on a GPU: its loops test a weft_stop */
    const weft_view *inputs[WEFT_MOST_OPERANDS];
    const weft_view *outputs[WEFT_MOST_OUTPUTS];
    const weft_view *captured[WEFT_MOST_CAPTURED_ARRAYS];
    uint32_t written; /* a bit for each captured array */
    weft_value sources[WEFT_MOST_WORDS];
    int64_t words[WEFT_MOST_WORDS];
} weft_kernel_call;

void weft_guards_parse(weft_vm *vm, weft_guards *guards, int root_count, weft_value steps);
/* On success, CALL's sources are filled in. */
bool weft_guards_pass(weft_vm *vm, const weft_guards *guards, weft_kernel_call *call);

/* KEY narrows the search, and SIGNATURE is what the guards take for granted. NULL if none fits. */
weft_plan *weft_plan_find(weft_vm *vm, int64_t key, int64_t signature, weft_kernel_call *call);
/* The text for weft_launch.fault_sites. */
const char *weft_plan_sites(weft_vm *vm, weft_plan *plan);
/* The place that holds #f, or while kernel-source runs, (gpu? launch ...) with the newest first. */
weft_value *weft_kernel_recording(weft_vm *vm);

/* Index spaces */

/* A call's axes, merged where the strides allow. Those that are kept come first, and in a reduction
 * the others follow; each group has at least one. A map's outputs follow the inputs as operands,
 * while a reduction's are row-major and need no strides. */
typedef struct weft_space {
    int rank;
    int kept;
    int operands;
    uint8_t origin[WEFT_MOST_AXES]; /* the call's axis, or WEFT_MAX_RANK for a filler */
    int64_t kept_count;
    int64_t reduced_count;
    int64_t shape[WEFT_MOST_AXES];
    int64_t strides[WEFT_MOST_AXES * WEFT_MOST_STRIDED]; /* in elements; see weft_space_strides */
} weft_space;

static inline const int64_t *weft_space_strides(const weft_space *space, int axis)
{
    return space->strides + (ptrdiff_t)axis * space->operands;
}

void weft_space_init(weft_space *space, const weft_kernel_call *call);
void weft_space_swap_axes(weft_space *space, int a, int b);
/* Insert axes of extent 1 at FIRST until there are LEAST from there on. */
void weft_space_add_filler(weft_space *space, int first, int least);
/* Whether there is one axis, along which no operand has gaps. */
bool weft_space_is_dense_row(const weft_space *space);
/* If an operand of a map is transposed, make its dense axis the last but one and say so. */
bool weft_space_prepare_tiles(weft_space *space, const weft_kernel_call *call);
/* Whether a reduction's memory is denser along its last kept axis than along its last other one. */
bool weft_space_is_dense_across(const weft_space *space);

/* Stopping */

/* A launch is to give up once *COUNT differs from SEEN. */
typedef struct weft_stop {
    const atomic_uint *count; /* NULL for a launch that runs to its end */
    unsigned seen;
} weft_stop;

/* Before and after such a launch. Both raise a waiting interrupt. Under a deadline the second waits
 * for STREAM, so that a kernel cannot outlast the call that the deadline belongs to. */
weft_stop weft_stop_watch(weft_vm *vm);
/* Let GPU's kernels read the count that weft_stop_watch has given. */
void weft_stop_share(weft_vm *vm, weft_device *gpu);
void weft_stop_settle(weft_vm *vm, weft_stream *stream);

/* Launching */

typedef enum weft_form {
    WEFT_FORM_STRIDED,
    WEFT_FORM_PACKED,
    WEFT_FORM_TILED,
    WEFT_FORM_SCAN,
    WEFT_FORM_CHAINED,
    WEFT_FORM_SHORT,
} weft_form;

enum { WEFT_STEP_NONE = WEFT_MAX_RANK, WEFT_STEP_POSITION };

/* What a kernel's text depends on besides its plan. The CPU's depends only on STEP. */
typedef struct weft_kernel_layout {
    const weft_space *space; /* NULL on the CPU */
    weft_form form;
    bool wide; /* offsets need 64 bits */
    int step;  /* CPU: the index that a run advances. GPU: WEFT_STEP_POSITION or WEFT_STEP_NONE. */
    /* On a GPU: captured arrays start at whole packets, and operands at whole elements. */
    bool aligned;
} weft_kernel_layout;

/* NULL if there is none yet; *MISS is then what the compiler needs to make it. */
weft_kernel *weft_kernel_for(weft_vm *vm, const weft_kernel_call *call,
                             const weft_kernel_layout *layout, weft_value *miss);
void weft_kernel_record(weft_vm *vm, const weft_kernel_call *call,
                        const weft_kernel_layout *layout);
/* What (weft kernel compiler) gets when CALL has no plan, or one that is refused. */
weft_value weft_plan_miss(weft_vm *vm, const weft_kernel_call *call, int64_t key,
                          int64_t signature);

/* Launch with GEOMETRY, then the words and the buffers, as arguments. PARTIALS may be #f. */
void weft_kernel_start(weft_vm *vm, const weft_kernel_call *call, weft_kernel *kernel,
                       weft_launch *launch, const void *geometry, size_t geometry_bytes,
                       weft_value partials, weft_access partials_access);
/* Room for each accumulator of COUNT partial results, in eight bytes each. */
weft_value weft_kernel_partials(weft_vm *vm, const weft_kernel_call *call, int64_t count);

/* These return #f, or a miss. With DRY they only record the layout. */
weft_value weft_launch_on_cpu(weft_vm *vm, const weft_kernel_call *call, bool dry);
weft_value weft_launch_on_gpu(weft_vm *vm, const weft_kernel_call *call, bool dry);

static inline int64_t weft_smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t weft_larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* How many pieces of SIZE cover COUNT: at least one. */
static inline int64_t weft_piece_count(int64_t count, int64_t size)
{
    return count <= size || size < 1 ? 1 : weft_larger(1, (count - 1) / size + 1);
}

#endif
