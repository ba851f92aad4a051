/* space.c: the simplest set of axes and strides that covers a call's elements. */
#include "builtins/kernel/kernel.h"

#include <stdlib.h>

/* A transposed operand is worth tiling when both of its directions are at least this long. */
enum { SHORTEST_TILED_EXTENT = 16 };

static int64_t *strides_at(weft_space *space, int axis)
{
    return space->strides + (ptrdiff_t)axis * space->operands;
}

static void append_axis(weft_space *space, const weft_kernel_call *call, int origin)
{
    int64_t *strides = strides_at(space, space->rank);
    for (int k = 0; k < space->operands; k++) {
        const weft_view *view =
            k < call->input_count ? call->inputs[k] : call->outputs[k - call->input_count];
        int own = origin - (call->rank - view->rank);
        strides[k] = own < 0 || view->shape[own] == 1 ? 0 : view->strides[own];
    }
    space->origin[space->rank] = (uint8_t)origin;
    space->shape[space->rank++] = call->shape[origin];
}

void weft_space_swap_axes(weft_space *space, int a, int b)
{
    for (int k = 0; k < space->operands; k++) {
        int64_t stride = strides_at(space, a)[k];
        strides_at(space, a)[k] = strides_at(space, b)[k];
        strides_at(space, b)[k] = stride;
    }
    int64_t extent = space->shape[a];
    space->shape[a] = space->shape[b];
    space->shape[b] = extent;
    uint8_t origin = space->origin[a];
    space->origin[a] = space->origin[b];
    space->origin[b] = origin;
}

static void sort_by_stride(weft_space *space, int first)
{
    for (int axis = first + 1; axis < space->rank; axis++)
        for (int at = axis;
             at > first && llabs(strides_at(space, at - 1)[0]) < llabs(strides_at(space, at)[0]);
             at--)
            weft_space_swap_axes(space, at - 1, at);
}

static void merge_axes(weft_space *space, int first)
{
    int last = first;
    for (int axis = first + 1; axis < space->rank; axis++) {
        bool continues = true;
        for (int k = 0; k < space->operands; k++)
            continues &=
                strides_at(space, last)[k] == strides_at(space, axis)[k] * space->shape[axis];
        int64_t extent = space->shape[axis] * (continues ? space->shape[last] : 1);
        last += !continues;
        weft_space_swap_axes(space, last, axis);
        space->shape[last] = extent;
    }
    space->rank = last + 1;
}

void weft_space_add_filler(weft_space *space, int first, int least)
{
    while (space->rank - first < least) {
        memset(strides_at(space, space->rank), 0, (size_t)space->operands * sizeof(int64_t));
        space->origin[space->rank] = WEFT_MAX_RANK;
        space->shape[space->rank] = 1;
        for (int axis = space->rank++; axis > first; axis--)
            weft_space_swap_axes(space, axis - 1, axis);
    }
}

/* Add the kept axes or the reduced ones, and return how many elements they have. */
static int64_t append_group(weft_space *space, const weft_kernel_call *call, bool reduced)
{
    int first = space->rank;
    int64_t count = 1;
    for (int axis = 0; axis < call->rank; axis++) {
        if ((bool)(call->reduced >> axis & 1) != reduced ||
            (call->shape[axis] == 1 && !call->indexed))
            continue;
        append_axis(space, call, axis);
        count *= call->shape[axis];
    }
    if (!call->indexed && space->rank > first + 1) {
        if (reduced && call->plan->commutative && !call->positional && space->operands > 0)
            sort_by_stride(space, first);
        merge_axes(space, first);
    }
    weft_space_add_filler(space, first, 1);
    return count;
}

void weft_space_init(weft_space *space, const weft_kernel_call *call)
{
    space->rank = 0;
    space->operands = call->input_count + (call->reduction ? 0 : call->plan->output_count);
    space->kept_count = append_group(space, call, false);
    space->kept = space->rank;
    space->reduced_count = call->reduction ? append_group(space, call, true) : 1;
}

bool weft_space_is_dense_row(const weft_space *space)
{
    bool dense = space->rank == 1;
    for (int k = 0; k < space->operands; k++)
        dense &= space->strides[k] == 1 || space->shape[0] == 1;
    return dense;
}

bool weft_space_prepare_tiles(weft_space *space, const weft_kernel_call *call)
{
    int last = space->rank - 1;
    if (call->indexed || space->shape[last] < SHORTEST_TILED_EXTENT)
        return false;
    for (int k = 0; k < space->operands; k++) {
        for (int axis = 0; axis < last && llabs(strides_at(space, last)[k]) > 1; axis++) {
            if (llabs(strides_at(space, axis)[k]) == 1 &&
                space->shape[axis] >= SHORTEST_TILED_EXTENT) {
                weft_space_swap_axes(space, axis, last - 1);
                return true;
            }
        }
    }
    return false;
}

bool weft_space_is_dense_across(const weft_space *space)
{
    int across = space->kept - 1;
    int along = space->rank - 1;
    if (space->shape[across] == 1 || space->shape[along] == 1)
        return space->shape[along] == 1;
    for (int k = 0; k < space->operands; k++) {
        int64_t a = llabs(weft_space_strides(space, across)[k]);
        int64_t b = llabs(weft_space_strides(space, along)[k]);
        if (a != 0 && b != 0)
            return a < b;
    }
    return space->origin[across] > space->origin[along];
}
