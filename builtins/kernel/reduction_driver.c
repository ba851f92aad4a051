/* reduction_driver.c: running a reduction on the CPU.
 *
 * How it is split depends on its shape alone, so its rounding is the same with any number of
 * threads. */
#include "builtins/kernel/driver.h"
#include "lib/cpu/plane.h"

enum {
    GATHERED_LANES = 256,
    LONGEST_RUN = 8192,
    ACROSS_LANES = 2048,
    MOST_SPLITS = 128,
    ROWS_AT_ONCE = 8, /* as in (weft kernel cpu-loops) */
};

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
        int64_t runs = weft_piece_count(row, work->width);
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

void weft_plan_cpu_reduction(job *work, const weft_kernel_call *call, int64_t grain,
                             weft_launch *launch)
{
    const weft_space *space = &work->space;
    int64_t row = space->shape[space->kept - 1];
    int64_t column = space->shape[space->rank - 1];
    work->driver = drive_reduction;
    plan_runs(work, call, grain);
    int64_t run = work->across || work->by_rows ? work->width : 1;
    int64_t items = space->kept_count / row * weft_piece_count(row, run);
    int64_t worthwhile =
        work->by_rows ? column : weft_larger(grain / run, work->across ? SHORT_ROW : 1);
    int64_t splits = weft_smaller(space->reduced_count / worthwhile, MOST_SPLITS / items) ?: 1;
    work->chunk = weft_piece_count(space->reduced_count, splits);
    if (!work->across && splits > 1 && work->chunk > GATHERED_LANES)
        work->chunk = (work->chunk + GATHERED_LANES - 1) & -GATHERED_LANES;
    work->splits = weft_piece_count(space->reduced_count, work->chunk);
    launch->count = items * work->splits;
    launch->grain = weft_larger(1, grain / run / (work->chunk + (run == 1 ? SHORT_ROW : 1)));
}

void weft_plan_cpu_join(job *work, weft_launch *launch)
{
    work->driver = join_splits;
    launch->count = weft_piece_count(work->space.kept_count, work->width);
    launch->grain = weft_larger(1, GRAIN_COST / (work->width * work->splits));
}
