/* array.c: the life of an array: making it, sharing its storage and freeing it. */
#include "builtins/array/array.h"

static void release_buffer(void *buffer)
{
    weft_buffer_release(buffer);
}

const weft_foreign_class weft_array_class = {.name = "array",
                                             .destroy = release_buffer,
                                             .describe = weft_array_describe,
                                             .equal = weft_array_equal};

void weft_raise_freed(weft_vm *vm, weft_value array)
{
    WEFT_RAISE_HINT(vm, "array-free! and cudaFree also end every view of the same memory",
                    "the memory has been freed (cudaErrorInvalidValue)", array);
}

weft_value weft_array_handle(weft_vm *vm)
{
    weft_value handle = weft_foreign_new(vm, &weft_array_class, sizeof(weft_array));
    weft_array_of(handle)->owner = WEFT_AS(weft_foreign, handle);
    return handle;
}

void weft_array_attach(weft_vm *vm, weft_value handle, const weft_view *view)
{
    weft_array_of(handle)->view = *view;
    weft_foreign_attach(vm, handle, view->buffer, weft_buffer_size(view->buffer));
}

weft_value weft_array_new_on(weft_vm *vm, weft_device *device, weft_stream *stream, weft_dtype type,
                             int rank, const int64_t *shape)
{
    weft_free_dead_temporaries(vm);
    weft_value handle = weft_array_handle(vm);
    weft_view *view = &weft_array_of(handle)->view;
    /* This may wrap, for a shape that the runtime then refuses. */
    size_t bytes = weft_dtype_size(type);
    for (int axis = 0; axis < rank; axis++)
        bytes *= (size_t)shape[axis];
    weft_make_room(vm, device, bytes);
    WEFT_RUN(vm, weft_view_new(device, stream, type, rank, shape, view));
    /* weft_make_room has counted the bytes. */
    weft_foreign_attach(vm, handle, view->buffer, 0);
    return handle;
}

weft_value weft_array_new(weft_vm *vm, weft_device *device, weft_dtype type, int rank,
                          const int64_t *shape)
{
    return weft_array_new_on(vm, device, weft_current_stream(vm, device), type, rank, shape);
}

weft_value weft_array_new_host(weft_vm *vm, weft_dtype type, int rank, const int64_t *shape,
                               void **data)
{
    weft_value array = weft_array_new_on(vm, weft_device_cpu(), NULL, type, rank, shape);
    *data = weft_buffer_data(weft_array_of(array)->view.buffer);
    return array;
}

weft_value weft_array_share(weft_vm *vm, weft_value array, const weft_view *view)
{
    /* A view has nothing to destroy, so the registry of foreign objects need not know it. */
    weft_foreign *handle = weft_allocate(vm, sizeof(weft_foreign) + sizeof(weft_array));
    handle->header = WEFT_AS(weft_foreign, array)->header;
    handle->class = &weft_array_class;
    weft_array *shared = (weft_array *)handle->extra;
    shared->view = *view;
    shared->owner = weft_array_of(array)->owner;
    shared->side = weft_array_of(array)->side;
    return weft_object(handle);
}

void weft_array_free(weft_vm *vm, weft_value array)
{
    weft_foreign_retire(vm, weft_object(weft_array_of(array)->owner));
}

const weft_view *weft_arg_output(weft_vm *vm, const weft_value *argv, int index)
{
    const weft_view *view = weft_arg_array(vm, argv, index);
    for (int axis = 0; axis < view->rank; axis++)
        if (view->strides[axis] == 0 && view->shape[axis] > 1 && weft_view_count(view) > 0)
            WEFT_RAISE_HINT(vm, "its elements share memory; write to an array-copy of it",
                            "a broadcast view cannot be written", argv[index]);
    return view;
}

void *weft_host_data(weft_vm *vm, const weft_view *view, weft_access access)
{
    if (!weft_view_at_hand(view))
        WEFT_RUN(vm, weft_view_wait(view, access));
    return (char *)weft_buffer_data(view->buffer) +
           view->offset * (int64_t)weft_dtype_size(view->type);
}

weft_device *weft_common_device(weft_vm *vm, int count, const weft_value *values)
{
    weft_device *host = weft_device_cpu();
    weft_device *common = host;
    weft_value first = WEFT_FALSE;
    for (int i = 0; i < count; i++) {
        if (!weft_is_array(values[i]))
            continue;
        weft_device *device = weft_view_device(weft_array_view(vm, values[i]));
        if (device == host || device == common)
            continue;
        if (common != host)
            WEFT_RAISE_HINT(vm, "move one with (array->device array device)",
                            "the arrays are on different devices", first, values[i]);
        common = device;
        first = values[i];
    }
    return common;
}

WEFT_PRIMITIVE(make_array, "make-array", "shape ['type t] ['fill value] ['device d]", 1, WEFT_MANY,
               "Return an array of SHAPE, a list of extents, filled with VALUE or zeros. It is on\n"
               "the current device. The type is f64 unless VALUE is complex or a boolean.\n"
               "(make-array '(2 3) 'type 'f32 'fill 1)")
{
    enum { TYPE, FILL, DEVICE, OPTION_COUNT };
    weft_value options[OPTION_COUNT];
    int64_t shape[WEFT_MAX_RANK];
    int rank = weft_to_shape(vm, argv[0], shape);
    weft_arg_options(vm, argc, argv, 1, (const char *const[]){"type", "fill", "device", NULL},
                     options);
    weft_value fill = options[FILL] == WEFT_UNBOUND ? weft_fixnum(0) : options[FILL];
    weft_dtype type = weft_to_dtype(vm, options[TYPE], weft_default_dtype(fill));
    weft_element element;
    weft_element_store(vm, type, fill, &element);

    weft_device *device = weft_device_option(vm, options[DEVICE]);
    weft_stream *stream = weft_current_stream(vm, device);
    weft_value array = weft_array_new_on(vm, device, stream, type, rank, shape);
    WEFT_RUN(vm, weft_fill(stream, &weft_array_of(array)->view, &element));
    return weft_array_result(vm, array);
}

WEFT_PRIMITIVE(is_array, "array?", "object", 1, 1, "Return whether OBJECT is an array.")
{
    return weft_boolean(weft_is_array(argv[0]));
}

WEFT_PRIMITIVE(
    array_free, "array-free!", "array ...", 1, WEFT_MANY,
    "Release the memory of each ARRAY now, which the collector does otherwise. Work in\n"
    "flight still finishes. Using the array, or any view of its memory, is then an error.")
{
    for (int i = 0; i < argc; i++)
        if (!weft_is_array(argv[i]))
            weft_raise_type(vm, argv, i, "an array");
    for (int i = 0; i < argc; i++)
        weft_array_free(vm, argv[i]);
    return WEFT_VOID;
}

WEFT_PRIMITIVE(array_device, "array-device", "array", 1, 1, "Return the device that holds ARRAY.")
{
    return weft_device_value(vm, weft_view_device(weft_arg_array(vm, argv, 0)));
}

WEFT_PRIMITIVE(array_type, "array-type", "array", 1, 1,
               "Return the type of ARRAY's elements: f64, f32, s64, s32, u8, bool, c64 or c128.")
{
    return weft_dtype_value(vm, weft_arg_array(vm, argv, 0)->type);
}
