/* map_driver.c: running a map on the CPU, a tile at a time. */
#include "builtins/kernel/driver.h"
#include "lib/cpu/plane.h"

enum {
    LONGEST_FOLDED_ROW = 256,
    TRANSPOSED_COLUMNS = 256,
    STREAMED_BYTES = 24 << 20,
    STREAMED_TILE_BYTES = 8192,
};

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
    const int operands = space->operands;
    const int64_t *down = weft_space_strides(space, work->down);
    const int64_t *across = weft_space_strides(space, space->rank - 1);
    const int64_t extents[2] = {weft_smaller(work->height, space->shape[work->down] - row),
                                weft_smaller(work->width, work->columns - column)};
    int64_t offsets[WEFT_MOST_STRIDED], pitches[WEFT_MOST_STRIDED];
    for (int k = 0; k < operands; k++)
        offsets[k] = row * down[k] + column * across[k];
    locate(state, 0, work->down, outer, offsets);
    for (int k = 0; k < operands; k++) {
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
        for (int k = 0; k < operands; k++)
            state->data[k] += pitches[k];
    }
    for (int k = work->inputs; k < operands; k++)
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
    int64_t down = weft_piece_count(work->space.shape[work->down], work->height);
    int64_t across = weft_piece_count(work->columns, work->width);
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

static int count_dense(const weft_space *space, int axis)
{
    int count = 0;
    for (int k = 0; k < space->operands; k++)
        count += weft_space_strides(space, axis)[k] == 1;
    return count;
}

void weft_plan_cpu_map(job *work, const weft_kernel_call *call, int64_t grain, weft_launch *launch)
{
    weft_space *space = &work->space;
    bool streamed = is_worth_streaming(work, call);
    if (weft_space_is_dense_row(space) && !streamed) {
        work->driver = drive_row;
        launch->count = space->kept_count;
        /* Even pieces, so that no thread is woken for a few elements. */
        int64_t even = weft_piece_count(launch->count, weft_piece_count(launch->count, grain));
        launch->grain = weft_smaller(grain, (even + 63) & -64);
        return;
    }
    weft_space_add_filler(space, 0, 2);
    bool transposed = weft_space_prepare_tiles(space, call);
    if (transposed && count_dense(space, space->rank - 2) > count_dense(space, space->rank - 1))
        weft_space_swap_axes(space, space->rank - 2, space->rank - 1);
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
    launch->count =
        weft_piece_count(rows, work->height) * weft_piece_count(work->columns, work->width);
    for (int axis = 0; axis < work->down; axis++)
        launch->count *= space->shape[axis];
    launch->grain = launch->count > 1 ? grain / (work->width * work->height) : 1;
}
