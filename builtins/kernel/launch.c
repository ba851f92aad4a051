/* launch.c: the arguments of a generated kernel, in the order that its text declares them. */
#include "builtins/kernel/kernel.h"

enum { MOST_BUFFERS = WEFT_MOST_CAPTURED_ARRAYS + WEFT_MOST_STRIDED + 1 };

typedef struct argument_list {
    int count;
    bool separate_offsets; /* OpenCL takes whole buffers */
    weft_argument items[4 + 2 * MOST_BUFFERS];
} argument_list;

static void add_value(argument_list *list, const void *value, size_t bytes)
{
    list->items[list->count++] = (weft_argument){.value = value, .value_bytes = bytes};
}

/* OFFSET is where a value that outlives the launch call may be kept. */
static void add_view(argument_list *list, const weft_view *view, weft_access access,
                     int64_t *offset)
{
    weft_argument *argument = &list->items[list->count++];
    *argument = weft_argument_view(view, access);
    if (!list->separate_offsets)
        return;
    argument->offset_bytes = 0;
    *offset = view->offset * (view->type == WEFT_C64 || view->type == WEFT_C128 ? 2 : 1);
    add_value(list, offset, sizeof *offset);
}

weft_value weft_kernel_partials(weft_vm *vm, const weft_kernel_call *call, int64_t count)
{
    int64_t words = count * call->plan->accumulator_count;
    return weft_array_new_on(vm, call->device, call->stream, WEFT_S64, 1, &words);
}

void weft_kernel_start(weft_vm *vm, const weft_kernel_call *call, weft_kernel *kernel,
                       weft_launch *launch, const void *geometry, size_t geometry_bytes,
                       weft_value partials, weft_access partials_access)
{
    const weft_view *views[MOST_BUFFERS];
    int count = 0;
    for (int i = 0; i < call->captured_count; i++)
        views[count++] = call->captured[i];
    for (int i = 0; i < call->input_count; i++)
        views[count++] = call->inputs[i];
    for (int i = 0; i < call->plan->output_count; i++)
        views[count++] = call->outputs[i];
    if (partials != WEFT_FALSE)
        views[count++] = &weft_array_of(partials)->view;
    else if (call->reduction) /* unused, but it has to be some buffer */
        views[count++] = call->outputs[0];
    launch->fault_sites = weft_plan_sites(vm, call->plan) ?: launch->fault_sites;
    const weft_device_info *info = weft_device_describe(call->device);
    if (info->kind == WEFT_DEVICE_CPU &&
        weft_kernel_run_at_once(call->stream, kernel, launch,
                                (void *[]){(void *)geometry, (void *)call->words}, 2, views, count))
        return;

    int64_t offsets[MOST_BUFFERS];
    argument_list list;
    list.count = 0;
    list.separate_offsets = !info->traits.has_addresses;
    add_value(&list, geometry, geometry_bytes);
    add_value(&list, call->words, (size_t)(call->word_count ?: 1) * sizeof *call->words);
    for (int i = 0; i < count; i++) {
        weft_access access = i < call->captured_count + call->input_count ? WEFT_READ : WEFT_WRITE;
        if (i < call->captured_count && call->written >> i & 1)
            access = WEFT_UPDATE;
        else if (i == count - 1 && partials != WEFT_FALSE)
            access = partials_access;
        add_view(&list, views[i], access, &offsets[i]);
    }
    weft_stop stop;
    if (call->watched) {
        stop = weft_stop_watch(vm);
        weft_stop_share(vm, call->device);
        add_value(&list, (const void *)&stop.count, sizeof stop.count);
        add_value(&list, &stop.seen, sizeof stop.seen);
        launch->fault_sites = launch->fault_sites ?: "";
    }
    /* The compiler may move a load through a restricted pointer ahead of the wait. */
    launch->awaits_earlier_work = call->captured_count == 0;
    launch->arguments = list.items;
    launch->argument_count = list.count;
    WEFT_RUN(vm, weft_kernel_launch(call->stream, kernel, launch));
    launch->arguments = NULL;
    if (call->watched)
        weft_stop_settle(vm, call->stream);
}

WEFT_PRIMITIVE(uninitialised_array, "%uninitialised-array", "shape type device", 3, 3,
               "Return an array with leftover contents, for a kernel that writes all of it.")
{
    int64_t shape[WEFT_MAX_RANK];
    int rank = weft_to_shape(vm, argv[0], shape);
    weft_dtype type = weft_to_dtype(vm, argv[1], WEFT_F64);
    return weft_array_result(vm,
                             weft_array_new(vm, weft_to_device(vm, argv[2]), type, rank, shape));
}

WEFT_PRIMITIVE(is_on_host, "%on-host?", "array", 1, 1, "Return whether ARRAY is on the CPU.")
{
    return weft_boolean(weft_is_host(weft_view_device(weft_arg_array(vm, argv, 0))));
}

WEFT_PRIMITIVE(is_beside_f64, "%beside-f64?", "array", 1, 1,
               "Return whether the device of ARRAY has double precision.")
{
    const weft_view *view = weft_arg_array(vm, argv, 0);
    return weft_boolean(weft_device_describe(weft_view_device(view))->has_f64);
}
