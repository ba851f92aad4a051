/* cpu.c: the drivers that run a generated CPU kernel over strided operands.
 *
 * The generated code, from (weft kernel cpu-loops), only loops over dense runs. A driver walks the
 * index space and gathers what is not dense into blocks that stay in the cache. How a reduction is
 * split depends on its shape alone, so its rounding is the same with any number of threads. */
#include "builtins/kernel/kernel.h"
#include "lib/cpu/plane.h"

#include <stdlib.h>

enum {
    SCRATCH_BYTES = 32 * 1024,
    GRAIN_COST = 100000, /* additions that are worth a thread */
    SHORT_ROW = 32,      /* below this, a call for each row costs more than gathering */
    LONGEST_FOLDED_ROW = 256,
    TRANSPOSED_COLUMNS = 64,
    GATHERED_LANES = 256,
    LONGEST_RUN = 8192,
    ACROSS_LANES = 2048,
    MOST_SPLITS = 128,
    STREAMED_BYTES = 24 << 20,
    STREAMED_TILE_BYTES = 8192,
    ROWS_AT_ONCE = 8, /* as in (weft kernel cpu-loops) */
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

static bool is_stopped(const job *work)
{
    return work->stop.count && *work->stop.count != work->stop.seen;
}

static char *argument(const walk *state, int operand)
{
    return *(char **)state->arguments[state->job->first_input + operand];
}

static void start_walk(walk *state, void *const *arguments, block_function *block)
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
static int64_t locate(walk *state, int first, int end, int64_t flat, int64_t *offsets)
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

/* Maps */

/* What a map's driver knows of an operand that it gathers. */
typedef struct gathering {
    const char *tile; /* that its buffer holds, so that a broadcast one is gathered once */
    int64_t extents[2];
    int64_t offsets[LONGEST_FOLDED_ROW]; /* in bytes, if the row is folded */
} gathering;

static bool is_folded(const job *work)
{
    return work->down < work->space.rank - 2;
}

static void find_offsets(const job *work, int operand, int64_t *offsets)
{
    const weft_space *space = &work->space;
    offsets[0] = 0;
    for (int64_t axis = space->rank - 1, known = 1; axis > work->down; axis--) {
        int64_t step = weft_space_strides(space, (int)axis)[operand] * work->bytes[operand];
        for (int64_t copy = 1; copy < space->shape[axis]; copy++)
            for (int64_t i = 0; i < known; i++)
                offsets[copy * known + i] = offsets[i] + copy * step;
        known *= space->shape[axis];
    }
}

/* Copy an input's TILE to its buffer, or an output's buffer to its TILE. */
static void move_tile(walk *state, int operand, gathering *held, char *tile,
                      const int64_t extents[2])
{
    const job *work = state->job;
    bool scatter = operand >= work->inputs;
    if (held->tile == tile && held->extents[0] >= extents[0] && held->extents[1] == extents[1])
        return;
    held->tile = scatter ? NULL : tile;
    memcpy(held->extents, extents, sizeof held->extents);
    char *buffer = state->buffers[operand];
    int64_t size = work->bytes[operand], pitch = extents[1] * size;
    int64_t down = weft_space_strides(&work->space, work->down)[operand] * size;
    int64_t across = weft_space_strides(&work->space, work->space.rank - 1)[operand] * size;
    if (scatter && work->streamed)
        weft_copy_uncached(tile, buffer, extents[0] * pitch);
    else if (is_folded(work))
        weft_copy_by_offsets(buffer, tile, extents[0], down, extents[1], held->offsets, size,
                             scatter);
    else if (scatter)
        weft_copy_plane(tile, buffer, (weft_copy_axis){extents[0], down, pitch},
                        (weft_copy_axis){extents[1], across, size}, size);
    else
        weft_copy_plane(buffer, tile, (weft_copy_axis){extents[0], pitch, down},
                        (weft_copy_axis){extents[1], size, across}, size);
}

static void run_tile(walk *state, gathering *held, int64_t outer, int64_t row, int64_t column)
{
    const job *work = state->job;
    const weft_space *space = &work->space;
    const int64_t *down = weft_space_strides(space, work->down);
    const int64_t *across = weft_space_strides(space, space->rank - 1);
    const int64_t extents[2] = {weft_smaller(work->height, space->shape[work->down] - row),
                                weft_smaller(work->width, work->columns - column)};
    int64_t offsets[WEFT_MOST_STRIDED], pitches[WEFT_MOST_STRIDED];
    for (int k = 0; k < space->operands; k++)
        offsets[k] = row * down[k] + column * across[k];
    locate(state, 0, work->down, outer, offsets);
    for (int k = 0; k < space->operands; k++) {
        char *tile = argument(state, k) + offsets[k] * work->bytes[k];
        bool gathered = work->gathered >> k & 1;
        if (gathered && k < work->inputs)
            move_tile(state, k, &held[k], tile, extents);
        state->data[k] = gathered ? state->buffers[k] : tile;
        pitches[k] = (gathered ? extents[1] : down[k]) * work->bytes[k];
    }
    int64_t runs = work->whole_tiles ? 1 : extents[0];
    state->at[space->origin[space->rank - 1]] = column;
    for (int64_t i = 0; i < runs; i++) {
        if (space->origin[work->down] != WEFT_MAX_RANK)
            state->at[space->origin[work->down]] = row + i;
        state->block(state->arguments, state->data, state->at, MODE_LOAD,
                     work->whole_tiles ? extents[0] * extents[1] : extents[1]);
        for (int k = 0; k < space->operands; k++)
            state->data[k] += pitches[k];
    }
    for (int k = work->inputs; k < space->operands; k++)
        if (work->gathered >> k & 1)
            move_tile(state, k, &held[k], argument(state, k) + offsets[k] * work->bytes[k],
                      extents);
}

static void drive_map(void *const *arguments, int64_t begin, int64_t end, block_function *block)
{
    walk state;
    start_walk(&state, arguments, block);
    const job *work = state.job;
    gathering held[work->space.operands + 1];
    for (int k = 0; k < work->space.operands; k++) {
        held[k].tile = NULL;
        if (is_folded(work) && work->gathered >> k & 1)
            find_offsets(work, k, held[k].offsets);
    }
    int64_t down = weft_divide_up(work->space.shape[work->down], work->height);
    int64_t across = weft_divide_up(work->columns, work->width);
    int64_t outer = begin ? begin / across / down : 0;
    int64_t row = begin ? begin / across % down : 0;
    int64_t column = begin ? begin % across : 0;
    for (int64_t tile = begin; tile < end; tile++) {
        run_tile(&state, held, outer, row * work->height, column * work->width);
        if (++column < across)
            continue;
        column = 0;
        if (++row == down) {
            row = 0;
            outer++;
        }
    }
    if (work->streamed)
        weft_uncached_fence();
}

/* One dense row, which needs no tiles. */
static void drive_row(void *const *arguments, int64_t begin, int64_t end, block_function *block)
{
    const job *work = arguments[0];
    char *data[WEFT_MOST_STRIDED];
    for (int k = 0; k < work->space.operands; k++)
        data[k] = *(char **)arguments[work->first_input + k] + begin * work->bytes[k];
    block(arguments, data, &begin, MODE_LOAD, end - begin);
}

/* The most elements for which every gathered operand and every accumulator fits the scratch. */
static int64_t scratch_capacity(const job *work)
{
    int64_t bytes = 0;
    for (int k = 0; k < work->space.operands; k++)
        bytes += work->gathered >> k & 1 ? work->bytes[k] : 0;
    for (int k = 0; k < work->accumulators; k++)
        bytes += work->accumulator_bytes[k];
    return bytes ? (SCRATCH_BYTES / bytes) & -16 : INT64_MAX;
}

/* An output that is also an input is in the cache by the time that it is written. */
static bool is_worth_streaming(const job *work, const weft_kernel_call *call)
{
    bool worth = work->outputs == 1 && !call->plan->loops &&
                 work->space.kept_count >= STREAMED_BYTES / work->bytes[work->inputs] &&
                 weft_view_is_contiguous(call->outputs[0]);
    for (int k = 0; worth && k < work->inputs; k++)
        worth = call->inputs[k]->buffer != call->outputs[0]->buffer;
    return worth;
}

/* Short axes at the end make one row, unless the last two are a good tile already. */
static void fold_row(job *work, bool indexed, int64_t grain)
{
    const weft_space *space = &work->space;
    work->down = space->rank - 2;
    work->columns = space->shape[space->rank - 1];
    work->whole_tiles = !indexed && work->columns < SHORT_ROW && work->columns <= grain &&
                        space->shape[work->down] > 1;
    int64_t longest = weft_smaller(weft_smaller(LONGEST_FOLDED_ROW, grain),
                                   SCRATCH_BYTES / 16 / (space->operands + 1) & -16);
    while (work->whole_tiles && work->down > 0 &&
           space->shape[work->down] <= longest / work->columns)
        work->columns *= space->shape[work->down--];
}

/* Whether each run of an operand's tile has no gaps. */
static bool is_dense_in_runs(const job *work, int operand)
{
    const weft_space *space = &work->space;
    int64_t stride = 1;
    for (int axis = space->rank - 1; axis > work->down - work->whole_tiles; axis--) {
        if (space->shape[axis] > 1 && weft_space_strides(space, axis)[operand] != stride)
            return false;
        stride *= space->shape[axis];
    }
    return true;
}

static void plan_map(job *work, const weft_kernel_call *call, int64_t grain, weft_launch *launch)
{
    weft_space *space = &work->space;
    bool streamed = is_worth_streaming(work, call);
    if (weft_space_is_dense_row(space) && !streamed) {
        work->driver = drive_row;
        launch->count = space->kept_count;
        /* Even pieces, so that no thread is woken for a few elements. */
        int64_t even = weft_divide_up(launch->count, weft_divide_up(launch->count, grain));
        launch->grain = weft_smaller(grain, (even + 63) & -64);
        return;
    }
    weft_space_add_filler(space, 0, 2);
    bool transposed = weft_space_prepare_tiles(space, call);
    work->driver = drive_map;
    fold_row(work, call->indexed, transposed ? weft_smaller(grain, SHORT_ROW) : grain);
    for (int k = 0; k < space->operands; k++)
        work->gathered |= (uint32_t)!is_dense_in_runs(work, k) << k;
    work->streamed = streamed && !transposed;
    work->gathered |= (uint32_t)work->streamed << work->inputs;
    int64_t capacity = weft_smaller(grain, scratch_capacity(work));
    if (work->streamed)
        capacity = weft_smaller(capacity, STREAMED_TILE_BYTES / work->bytes[work->inputs]);
    int64_t rows = space->shape[work->down];
    work->width = weft_smaller(work->columns,
                               transposed ? weft_smaller(capacity, TRANSPOSED_COLUMNS) : capacity);
    work->height = rows > 1 ? weft_smaller(rows, capacity / work->width) : 1;
    launch->count = weft_divide_up(rows, work->height) * weft_divide_up(work->columns, work->width);
    for (int axis = 0; axis < work->down; axis++)
        launch->count *= space->shape[axis];
    launch->grain = launch->count > 1 ? grain / (work->width * work->height) : 1;
}

/* Reductions */

/* Call the block on COUNT accumulators from lane FIRST. */
static void call_block(walk *state, block_mode mode, int64_t first, int64_t count)
{
    const job *work = state->job;
    for (int k = 0; k < work->accumulators; k++)
        state->data[work->inputs + k] = state->sums[k] + first * work->accumulator_bytes[k];
    state->block(state->arguments, state->data, state->at, mode, count);
}

static char **second_set(walk *state)
{
    return state->data + state->job->inputs + state->job->accumulators;
}

/* Point to at most COUNT inputs, from element POSITION of those that make the output at BASE. They
 * run along the last reduced axis, or the last kept one. Return how many there are. */
static int64_t find_inputs(walk *state, const int64_t *base, int64_t position, int64_t count)
{
    const job *work = state->job;
    const weft_space *space = &work->space;
    int64_t offsets[WEFT_MOST_OPERANDS] = {0};
    for (int k = 0; k < work->inputs; k++)
        offsets[k] = base[k];
    int64_t last = locate(state, space->kept, space->rank, position, offsets);
    int axis = work->across ? space->kept - 1 : space->rank - 1;
    if (!work->across)
        count = weft_smaller(count, space->shape[axis] - last);
    for (int k = 0; k < work->inputs; k++) {
        state->data[k] = argument(state, k) + offsets[k] * work->bytes[k];
        if (work->gathered >> k & 1) {
            int64_t size = work->bytes[k], step = weft_space_strides(space, axis)[k] * size;
            weft_copy_plane(state->buffers[k], state->data[k], (weft_copy_axis){1, 0, 0},
                            (weft_copy_axis){count, size, step}, size);
            state->data[k] = state->buffers[k];
        }
    }
    if (work->positional)
        state->at[0] = position;
    return count;
}

/* Each run gives one accumulator. Folding them a few at a time keeps rounding errors small. */
static void reduce_along(walk *state, const int64_t *base, int64_t position, int64_t end)
{
    int64_t held = 0;
    while (position < end && !is_stopped(state->job)) {
        int64_t count =
            find_inputs(state, base, position, weft_smaller(state->job->run, end - position));
        call_block(state, MODE_REDUCE, held++, count);
        position += count;
        if (held == state->job->width || (held > 1 && position == end)) {
            call_block(state, MODE_FOLD, 0, held);
            held = 1;
        }
    }
}

/* Short rows that follow each other in memory are taken several at a time, and joined at the end.
 */
static void reduce_across(walk *state, const int64_t *base, int64_t begin, int64_t end,
                          int64_t count)
{
    const job *work = state->job;
    for (int64_t position = begin; position < end && !is_stopped(work); position += work->height) {
        find_inputs(state, base, position, count);
        if (work->batched && position > begin && end - position >= ROWS_AT_ONCE) {
            memcpy(state->at, weft_space_strides(&work->space, work->space.kept),
                   (size_t)work->inputs * sizeof *state->at);
            call_block(state, MODE_ROWS, 0, count);
            position += ROWS_AT_ONCE - 1;
            continue;
        }
        call_block(state, position == begin ? MODE_LOAD : MODE_ACCUMULATE, 0,
                   count * weft_smaller(work->height, end - position));
    }
    for (int64_t rows = weft_smaller(work->height, end - begin); rows > 1; rows -= rows / 2) {
        for (int k = 0; k < work->accumulators; k++)
            second_set(state)[k] =
                state->sums[k] + (rows - rows / 2) * count * work->accumulator_bytes[k];
        call_block(state, MODE_COMBINE, 0, rows / 2 * count);
    }
}

static void reduce_rows(walk *state, const int64_t *base, int64_t count)
{
    const job *work = state->job;
    const weft_space *space = &work->space;
    find_inputs(state, base, 0, space->reduced_count);
    for (int64_t lane = 0; lane < count; lane++) {
        call_block(state, MODE_REDUCE, lane, space->reduced_count);
        for (int k = 0; k < work->inputs; k++)
            state->data[k] += weft_space_strides(space, space->kept - 1)[k] * work->bytes[k];
        if (!work->positional)
            state->at[space->origin[space->kept - 1]]++;
    }
}

static char *partial(const walk *state, int accumulator, int64_t split, int64_t output)
{
    const job *work = state->job;
    int64_t count = work->space.kept_count;
    return argument(state, work->inputs + work->outputs) + accumulator * work->splits * count * 8 +
           (split * count + output) * work->accumulator_bytes[accumulator];
}

static void finish(walk *state, int64_t output, int64_t count)
{
    const job *work = state->job;
    for (int k = 0; k < work->outputs; k++)
        second_set(state)[k] =
            argument(state, work->inputs + k) + output * work->bytes[work->inputs + k];
    state->at[0] = work->space.reduced_count;
    call_block(state, MODE_FINISH, 0, count);
}

/* An item is one split of one output, or of a run of them. */
static void reduce_item(walk *state, int64_t item)
{
    const job *work = state->job;
    const weft_space *space = &work->space;
    int64_t split = 0;
    if (work->splits > 1) {
        split = item % work->splits;
        item /= work->splits;
    }
    int64_t output = item;
    int64_t count = 1;
    if (work->across || work->by_rows) {
        int64_t row = space->shape[space->kept - 1];
        int64_t runs = weft_divide_up(row, work->width);
        output = item / runs * row + item % runs * work->width;
        count = weft_smaller(work->width, row - item % runs * work->width);
    }
    int64_t base[WEFT_MOST_OPERANDS] = {0};
    locate(state, 0, space->kept, output, base);
    int64_t begin = split * work->chunk;
    int64_t end = weft_smaller(begin + work->chunk, space->reduced_count);
    if (work->by_rows)
        reduce_rows(state, base, count);
    else if (!work->across)
        reduce_along(state, base, begin, end);
    else
        reduce_across(state, base, begin, end, count);
    if (work->splits == 1)
        finish(state, output, count);
    for (int k = 0; work->splits > 1 && k < work->accumulators; k++)
        memcpy(partial(state, k, split, output), state->sums[k],
               (size_t)count * work->accumulator_bytes[k]);
}

static void drive_reduction(void *const *arguments, int64_t begin, int64_t end,
                            block_function *block)
{
    walk state;
    start_walk(&state, arguments, block);
    for (int64_t item = begin; item < end; item++)
        reduce_item(&state, item);
}

/* The second stage. An item is a run of outputs. */
static void join_splits(void *const *arguments, int64_t begin, int64_t end, block_function *block)
{
    walk state;
    start_walk(&state, arguments, block);
    const job *work = state.job;
    for (int64_t output = begin * work->width; begin < end; begin++, output += work->width) {
        int64_t count = weft_smaller(work->width, work->space.kept_count - output);
        for (int k = 0; k < work->accumulators; k++)
            memcpy(state.sums[k], partial(&state, k, 0, output),
                   (size_t)count * work->accumulator_bytes[k]);
        for (int64_t split = 1; split < work->splits; split++) {
            for (int k = 0; k < work->accumulators; k++)
                second_set(&state)[k] = partial(&state, k, split, output);
            call_block(&state, MODE_COMBINE, 0, count);
        }
        finish(&state, output, count);
    }
}

static bool rows_adjoin(const weft_space *space, const weft_kernel_call *call)
{
    int64_t row = space->shape[space->kept - 1];
    bool adjoin = call->plan->commutative && !call->indexed && !call->positional &&
                  space->rank == space->kept + 1 && row > 1 && row <= 2 * SHORT_ROW;
    for (int k = 0; k < space->operands; k++)
        adjoin &= weft_space_strides(space, space->kept - 1)[k] == 1 &&
                  weft_space_strides(space, space->kept)[k] == row;
    return adjoin;
}

static void plan_runs(job *work, const weft_kernel_call *call, int64_t grain)
{
    const weft_space *space = &work->space;
    int64_t row = space->shape[space->kept - 1];
    int64_t column = space->shape[space->rank - 1];
    bool stacked = rows_adjoin(space, call);
    bool too_short = column < SHORT_ROW || row < WEFT_FEW_COLUMNS;
    work->across = stacked || (too_short ? row > column : weft_space_is_dense_across(space));
    int axis = work->across ? space->kept - 1 : space->rank - 1;
    for (int k = 0; k < work->inputs; k++)
        if (weft_space_strides(space, axis)[k] != 1 && space->shape[axis] > 1)
            work->gathered |= 1u << k;
    work->by_rows = !work->across && !work->gathered && row > 1 && column == space->reduced_count &&
                    column > 0 && column <= weft_smaller(LONGEST_RUN, grain);
    int64_t lanes = weft_smaller(work->across && !work->gathered ? ACROSS_LANES : GATHERED_LANES,
                                 scratch_capacity(work));
    work->width = lanes;
    if (work->across || work->by_rows)
        work->width =
            weft_smaller(weft_smaller(lanes, row),
                         work->across ? weft_larger(grain, WEFT_FEW_COLUMNS) : grain / column);
    work->height = stacked && work->width == row ? weft_smaller(lanes, GATHERED_LANES) / row : 1;
    work->batched = work->across && work->height == 1 && !work->gathered && !call->indexed &&
                    !call->positional && space->rank == space->kept + 1 && call->plan->width > 1;
    work->run = work->gathered ? work->width : LONGEST_RUN;
}

static void plan_reduction(job *work, const weft_kernel_call *call, int64_t grain,
                           weft_launch *launch)
{
    const weft_space *space = &work->space;
    int64_t row = space->shape[space->kept - 1];
    int64_t column = space->shape[space->rank - 1];
    work->driver = drive_reduction;
    plan_runs(work, call, grain);
    int64_t run = work->across || work->by_rows ? work->width : 1;
    int64_t items = space->kept_count / row * weft_divide_up(row, run);
    int64_t worthwhile =
        work->by_rows ? column : weft_larger(grain / run, work->across ? SHORT_ROW : 1);
    int64_t splits = weft_smaller(space->reduced_count / worthwhile, MOST_SPLITS / items) ?: 1;
    work->chunk = weft_divide_up(space->reduced_count, splits);
    if (!work->across && splits > 1 && work->chunk > GATHERED_LANES)
        work->chunk = (work->chunk + GATHERED_LANES - 1) & -GATHERED_LANES;
    work->splits = weft_divide_up(space->reduced_count, work->chunk);
    launch->count = items * work->splits;
    launch->grain = weft_larger(1, grain / run / (work->chunk + (run == 1 ? SHORT_ROW : 1)));
}

/* Launching */

static void drive_watched(void *const *arguments, int64_t begin, int64_t end, block_function *block)
{
    const job *work = arguments[0];
    for (int64_t next; begin < end && !is_stopped(work); begin = next) {
        next = begin + weft_smaller(work->grain, end - begin);
        work->watched(arguments, begin, next, block);
    }
    if (!is_stopped(work))
        return;
    weft_fault_record *table = *(weft_fault_record **)arguments[work->fault_table];
    int32_t slot = *(int32_t *)arguments[work->fault_table + 1];
    __atomic_store_n(&table[slot].site, WEFT_FAULT_STOPPED, __ATOMIC_RELAXED);
}

/* Stopping takes a slot for a fault, which a launch that is sure to end soon does without. */
static bool may_last(const weft_kernel_call *call, const weft_space *space)
{
    return call->plan->polls || (double)space->kept_count * (double)space->reduced_count > 0x1p32;
}

static void start(weft_vm *vm, const weft_kernel_call *call, weft_kernel *kernel, job *work,
                  weft_launch *launch, weft_value partials, weft_access partials_access)
{
    if (may_last(call, &work->space)) {
        work->stop = weft_stop_watch(vm);
        work->watched = work->driver;
        work->driver = drive_watched;
        work->grain = weft_larger(1, launch->grain);
        work->fault_table = work->first_input + work->inputs + work->outputs + call->reduction;
        launch->fault_sites = "";
    }
    size_t bytes =
        (size_t)((const char *)weft_space_strides(&work->space, work->space.rank) - (char *)work);
    weft_kernel_start(vm, call, kernel, launch, work, bytes, partials, partials_access);
    if (work->stop.count)
        weft_stop_settle(vm, call->stream);
}

/* The number of elements that are worth a thread. A loop's trip count is unknown, so a kernel with
 * one is spread out however few elements it has, unless the caller knows better. */
static int64_t grain_of(const weft_kernel_call *call, const weft_space *space)
{
    if (call->plan->loops && !call->work)
        return weft_larger(1, weft_smaller(space->kept_count * space->reduced_count / 256,
                                           GRAIN_COST / 16 / call->plan->cost));
    int64_t grain = GRAIN_COST / (call->work ?: call->plan->cost);
    return grain > 64 ? grain & -64 : weft_larger(1, grain);
}

static void describe_call(job *work, const weft_kernel_call *call)
{
    const weft_plan *plan = call->plan;
    memset(work, 0, offsetof(job, space));
    work->first_input = 2 + call->captured_count;
    work->inputs = call->input_count;
    work->outputs = plan->output_count;
    work->accumulators = plan->accumulator_count;
    work->positional = call->positional;
    for (int k = 0; k < work->inputs; k++)
        work->bytes[k] = (uint8_t)weft_dtype_size(call->inputs[k]->type);
    for (int k = 0; k < work->outputs; k++)
        work->bytes[work->inputs + k] = (uint8_t)weft_dtype_size(plan->outputs[k]);
    memcpy(work->accumulator_bytes, plan->accumulator_bytes, sizeof work->accumulator_bytes);
    weft_space_init(&work->space, call);
}

static int stepping_index(const job *work, bool indexed)
{
    const weft_space *space = &work->space;
    if (work->positional)
        return work->across ? WEFT_STEP_NONE : 0;
    return indexed ? space->origin[(work->across ? space->kept : space->rank) - 1] : WEFT_STEP_NONE;
}

/* ASKED is the call as the compiler knows it. */
static weft_value launch_as(weft_vm *vm, const weft_kernel_call *call,
                            const weft_kernel_call *asked, bool dry)
{
    job work;
    weft_launch launch = {0};
    describe_call(&work, call);
    if (call->reduction)
        plan_reduction(&work, call, grain_of(call, &work.space), &launch);
    else
        plan_map(&work, call, grain_of(call, &work.space), &launch);
    weft_kernel_layout layout = {.step = stepping_index(&work, call->indexed)};
    if (dry) {
        weft_kernel_record(vm, call, &layout);
        return WEFT_FALSE;
    }
    weft_value miss = WEFT_FALSE;
    weft_kernel *kernel = weft_kernel_for(vm, asked, &layout, &miss);
    if (!kernel)
        return miss;

    weft_value partials = work.splits > 1
                              ? weft_kernel_partials(vm, call, work.splits * work.space.kept_count)
                              : WEFT_FALSE;
    start(vm, call, kernel, &work, &launch, partials, WEFT_WRITE);
    if (partials != WEFT_FALSE) {
        work.driver = join_splits;
        launch.count = weft_divide_up(work.space.kept_count, work.width);
        launch.grain = weft_larger(1, GRAIN_COST / (work.width * work.splits));
        start(vm, call, kernel, &work, &launch, partials, WEFT_READ);
        weft_array_free(vm, partials);
    }
    return WEFT_FALSE;
}

/* Fill ORDER with a reduction's axes, the kept ones sorted as they lie in the first input's memory.
 * Return whether that is worth a copy of the results. */
static bool find_memory_order(const weft_kernel_call *call, int order[WEFT_MAX_RANK])
{
    enum { LEAST_ELEMENTS = 256 };
    if (!call->reduction || call->indexed || call->rank < 3 || call->input_count == 0)
        return false;
    const weft_view *input = call->inputs[0];
    if (input->rank != call->rank || weft_view_count(input) < LEAST_ELEMENTS)
        return false;
    bool moved = false;
    for (int axis = 0; axis < call->rank; axis++) {
        order[axis] = axis;
        if (call->reduced >> axis & 1 || input->shape[axis] == 1)
            continue;
        for (int at = axis, before = axis - 1; before >= 0; before--) {
            if (call->reduced >> before & 1 || input->shape[before] == 1)
                continue;
            if (llabs(input->strides[order[before]]) >= llabs(input->strides[axis]))
                break;
            order[at] = order[before];
            order[at = before] = axis;
            moved = true;
        }
    }
    return moved;
}

static weft_view in_order(const weft_view *view, const int *order)
{
    weft_view result = *view;
    for (int axis = 0; axis < view->rank; axis++) {
        result.shape[axis] = view->shape[order[axis]];
        result.strides[axis] = view->strides[order[axis]];
    }
    return result;
}

/* The results are made in the input's order, and then put in their own. */
static __attribute__((noinline)) weft_value
reduce_in_order(weft_vm *vm, const weft_kernel_call *call, const int *order)
{
    weft_kernel_call turned = *call;
    weft_view inputs[WEFT_MOST_OPERANDS], results;
    weft_value made[WEFT_MOST_OUTPUTS];
    int64_t shape[WEFT_MAX_RANK];
    for (int axis = 0; axis < call->rank; axis++) {
        turned.shape[axis] = call->shape[order[axis]];
        shape[axis] = call->reduced >> axis & 1 ? 1 : call->shape[axis];
    }
    for (int k = 0; k < call->input_count; k++) {
        weft_broadcast_view(call->inputs[k], call->rank, call->shape, &inputs[k]);
        inputs[k] = in_order(&inputs[k], order);
        turned.inputs[k] = &inputs[k];
    }
    WEFT_RUN(vm, weft_view_init(&results, WEFT_U8, call->rank, shape, &(size_t){0}));
    results = in_order(&results, order);
    int count = call->plan->output_count;
    for (int k = 0; k < count; k++) {
        made[k] = weft_array_new_on(vm, call->device, call->stream, call->outputs[k]->type,
                                    call->rank, results.shape);
        turned.outputs[k] = &weft_array_of(made[k])->view;
    }
    weft_value miss = launch_as(vm, &turned, call, false);
    for (int k = 0; k < count; k++) {
        results.buffer = call->outputs[k]->buffer;
        results.offset = call->outputs[k]->offset;
        results.type = call->outputs[k]->type;
        if (miss == WEFT_FALSE)
            WEFT_RUN(vm, weft_copy(call->stream, &results, turned.outputs[k]));
        weft_array_free(vm, made[k]);
    }
    return miss;
}

weft_value weft_launch_on_cpu(weft_vm *vm, const weft_kernel_call *call, bool dry)
{
    int order[WEFT_MAX_RANK];
    return !dry && find_memory_order(call, order) ? reduce_in_order(vm, call, order)
                                                  : launch_as(vm, call, call, dry);
}
