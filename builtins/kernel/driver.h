/* driver.h: what the drivers that run a generated CPU kernel over strided operands share.
 *
 * The generated code, from (weft kernel cpu-loops), only loops over dense runs. A driver walks the
 * index space and gathers what is not dense into blocks that stay in the cache. */
#ifndef WEFT_BUILTINS_KERNEL_DRIVER_H
#define WEFT_BUILTINS_KERNEL_DRIVER_H

#include "builtins/kernel/kernel.h"

enum {
    SCRATCH_BYTES = 32 * 1024,
    GRAIN_COST = 100000, /* additions that are worth a thread */
    SHORT_ROW = 32,      /* below this, a call for each row costs more than gathering */
    MOST_POINTERS = WEFT_MOST_OPERANDS + 2 * WEFT_MOST_ACCUMULATORS,
};

/* DATA holds the inputs, the outputs or accumulators, and a second set where a mode needs one. */
typedef enum block_mode {
    MODE_LOAD,       /* set the outputs or accumulators from the inputs */
    MODE_ACCUMULATE, /* combine the accumulators with the inputs */
    MODE_REDUCE,     /* set the first accumulator from all the inputs */
    MODE_COMBINE,    /* combine them with the second set */
    MODE_FOLD,       /* combine them all, in order, into the first */
    MODE_FINISH,     /* set the second set, the outputs, from them; AT[0] is the count */
    MODE_ROWS,       /* accumulate ROWS_AT_ONCE runs in order; AT holds each input's pitch */
} block_mode;

typedef void block_function(void *const *arguments, char *const *data, const int64_t *at, int mode,
                            int64_t count);
typedef void driver_function(void *const *arguments, int64_t begin, int64_t end,
                             block_function *block);

/* The kernel's first argument. Its text reads the first two members. */
typedef struct job {
    driver_function *driver;
    weft_stop stop;
    driver_function *watched; /* what drive_watched runs */
    int64_t grain;            /* between its tests of STOP */
    int fault_table;          /* among the arguments */
    int first_input;          /* among the arguments */
    int inputs;
    int outputs;
    int accumulators;
    bool positional;
    bool whole_tiles; /* a map's tile is one run, rather than one for each row */
    bool streamed;    /* its outputs are dense, and too large for the caches */
    bool across;      /* a reduction's runs go over its outputs */
    bool batched;     /* and it can take several rows of them at once */
    bool by_rows;     /* each of its outputs is one dense run */
    uint8_t bytes[WEFT_MOST_STRIDED];
    uint8_t accumulator_bytes[WEFT_MOST_ACCUMULATORS];
    uint32_t gathered; /* a bit for each operand */
    int down;          /* a map's axis of rows. Those after it are folded into one row. */
    int64_t columns;   /* of that row */
    int64_t width;     /* of a tile, or the number of lanes */
    int64_t height;
    int64_t run;   /* the most elements that one call reduces */
    int64_t chunk; /* of the reduced elements, for each split */
    int64_t splits;
    weft_space space;
} job;

/* A driver's state. */
typedef struct walk {
    const job *job;
    void *const *arguments;
    block_function *block;
    char *data[MOST_POINTERS];
    char *buffers[WEFT_MOST_STRIDED];
    char *sums[WEFT_MOST_ACCUMULATORS];
    int64_t at[WEFT_MOST_OPERANDS]; /* an index for each axis and a filler, or pitches */
    _Alignas(64) char scratch[SCRATCH_BYTES + 72 * MOST_POINTERS];
} walk;

/* These choose WORK's driver and tiles, and LAUNCH's range. GRAIN elements are worth a thread. */
void weft_plan_cpu_map(job *work, const weft_kernel_call *call, int64_t grain, weft_launch *launch);
void weft_plan_cpu_reduction(job *work, const weft_kernel_call *call, int64_t grain,
                             weft_launch *launch);
/* The second stage of a reduction that has been split. */
void weft_plan_cpu_join(job *work, weft_launch *launch);

static inline bool is_stopped(const job *work)
{
    return work->stop.count && *work->stop.count != work->stop.seen;
}

static inline char *argument(const walk *state, int operand)
{
    return *(char **)state->arguments[state->job->first_input + operand];
}

static inline void start_walk(walk *state, void *const *arguments, block_function *block)
{
    const job *work = state->job = arguments[0];
    state->arguments = arguments;
    state->block = block;
    char *next = state->scratch;
    int64_t count = work->width * work->height;
    for (int k = 0; k < work->space.operands; k++) {
        state->buffers[k] = next;
        next += work->gathered >> k & 1 ? (count * work->bytes[k] + 63) & -64 : 0;
    }
    for (int k = 0; k < work->accumulators; k++) {
        state->sums[k] = next;
        next += ((count + 1) * work->accumulator_bytes[k] + 63) & -64;
    }
}

/* Add to OFFSETS those of element FLAT of the axes [FIRST, END). Return its last coordinate. */
static inline int64_t locate(walk *state, int first, int end, int64_t flat, int64_t *offsets)
{
    const weft_space *space = &state->job->space;
    int64_t last = 0;
    for (int axis = end; axis-- > first;) {
        int64_t coordinate = flat;
        flat = 0;
        if (coordinate >= space->shape[axis]) {
            flat = coordinate / space->shape[axis];
            coordinate %= space->shape[axis];
        }
        for (int k = 0; k < space->operands; k++)
            offsets[k] += coordinate * weft_space_strides(space, axis)[k];
        state->at[space->origin[axis]] = coordinate;
        if (axis == end - 1)
            last = coordinate;
    }
    return last;
}

/* The most elements for which every gathered operand and every accumulator fits the scratch. */
static inline int64_t scratch_capacity(const job *work)
{
    int64_t bytes = 0;
    for (int k = 0; k < work->space.operands; k++)
        bytes += work->gathered >> k & 1 ? work->bytes[k] : 0;
    for (int k = 0; k < work->accumulators; k++)
        bytes += work->accumulator_bytes[k];
    return bytes ? (SCRATCH_BYTES / bytes) & -16 : INT64_MAX;
}

#endif
