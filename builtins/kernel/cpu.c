/* cpu.c: launching a generated kernel on the CPU, under one of the drivers. */
#include "builtins/kernel/driver.h"

#include <stdlib.h>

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

static bool has_only_bytes(const job *work)
{
    for (int k = 0; k < work->space.operands; k++)
        if (work->bytes[k] > 1)
            return false;
    return true;
}

/* The number of elements that are worth a thread. A loop's trip count is unknown, so a kernel with
 * one is spread out however few elements it has, unless the caller knows better. */
static int64_t grain_of(const weft_kernel_call *call, const job *work)
{
    const weft_space *space = &work->space;
    if (call->plan->loops && !call->work)
        return weft_larger(1, weft_smaller(space->kept_count * space->reduced_count / 256,
                                           GRAIN_COST / 16 / call->plan->cost));
    int64_t grain = GRAIN_COST / (call->work ?: call->plan->cost);
    if (!call->reduction && !call->indexed && has_only_bytes(work))
        grain *= 4;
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
        weft_plan_cpu_reduction(&work, call, grain_of(call, &work), &launch);
    else
        weft_plan_cpu_map(&work, call, grain_of(call, &work), &launch);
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
        weft_plan_cpu_join(&work, &launch);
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
