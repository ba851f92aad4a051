/* copy.c: copies of arrays, on one device and between devices. */
#include "builtins/array/array.h"
#include "builtins/array/convert.h"

#include <math.h>

weft_value weft_array_copy(weft_vm *vm, weft_value array, weft_device *device)
{
    const weft_view *from = weft_array_view(vm, array);
    weft_stream *stream =
        weft_current_stream(vm, weft_is_host(device) ? weft_view_device(from) : device);
    weft_value copy = weft_array_new_on(vm, device, stream, from->type, from->rank, from->shape);
    WEFT_RUN(vm, weft_copy(stream, &weft_array_of(copy)->view, from), array);
    WEFT_KEEP(array);
    return copy;
}

weft_value weft_array_on(weft_vm *vm, weft_value array, weft_device *device)
{
    bool is_there = weft_view_device(weft_array_view(vm, array)) == device;
    return is_there ? array : weft_array_copy(vm, array, device);
}

weft_value weft_array_contiguous(weft_vm *vm, weft_value array, weft_device *device)
{
    return weft_view_is_contiguous(weft_array_view(vm, array)) ? weft_array_on(vm, array, device)
                                                               : weft_array_copy(vm, array, device);
}

void weft_array_discard(weft_vm *vm, weft_value temporary, weft_value original)
{
    if (temporary != original)
        weft_array_free(vm, temporary);
}

weft_value weft_array_move(weft_vm *vm, weft_value array, weft_device *device)
{
    weft_value moved = weft_array_on(vm, array, device);
    weft_array_discard(vm, array, moved);
    return moved;
}

weft_value weft_array_widen(weft_vm *vm, weft_value array, weft_dtype type)
{
    const weft_view *view = weft_array_view(vm, array);
    if (view->type == type)
        return array;
    weft_device *device = weft_view_device(view);
    weft_value source = weft_array_contiguous(vm, array, device);
    weft_value result = weft_array_new(vm, device, type, view->rank, view->shape);
    const weft_view *to = weft_array_view(vm, result), *from = weft_array_view(vm, source);
    if (weft_is_host(device)) {
        weft_convert(weft_host_data(vm, to, WEFT_WRITE), type, weft_host_data(vm, from, WEFT_READ),
                     weft_dtype_encoding(from->type), (size_t)weft_view_count(from));
    } else {
        weft_stream *stream = weft_current_stream(vm, device);
        WEFT_RUN(vm, weft_widen(stream, to, from), array);
    }
    weft_array_discard(vm, source, array);
    return result;
}

static bool same_elements(weft_dtype type, const char *left, const char *right, size_t bytes)
{
    if (bytes == 0 || memcmp(left, right, bytes) == 0)
        return true;
    if (weft_dtype_is_integer(type))
        return false;
    /* NaNs with different bits are still one Scheme value. */
    bool single = type == WEFT_F32 || type == WEFT_C64;
    size_t step = single ? sizeof(float) : sizeof(double);
    for (size_t at = 0; at < bytes; at += step) {
        double x = single ? *(const float *)(left + at) : *(const double *)(left + at);
        double y = single ? *(const float *)(right + at) : *(const double *)(right + at);
        if (memcmp(left + at, right + at, step) != 0 && !(isnan(x) && isnan(y)))
            return false;
    }
    return true;
}

bool weft_array_equal(weft_vm *vm, weft_value left, weft_value right)
{
    const weft_view *view = weft_array_view(vm, left), *other = weft_array_view(vm, right);
    if (view->type != other->type || !weft_same_shape(view, other))
        return false;
    weft_value host_left = weft_array_contiguous(vm, left, weft_device_cpu());
    weft_value host_right = weft_array_contiguous(vm, right, weft_device_cpu());
    bool same = same_elements(
        view->type, weft_host_data(vm, weft_array_view(vm, host_left), WEFT_READ),
        weft_host_data(vm, weft_array_view(vm, host_right), WEFT_READ), weft_view_bytes(view));
    weft_array_discard(vm, host_left, left);
    weft_array_discard(vm, host_right, right);
    return same;
}

WEFT_PRIMITIVE(array_copy, "array-copy", "array [device]", 1, 2,
               "Return a new row-major array with ARRAY's elements, on DEVICE or where ARRAY is.")
{
    const weft_view *view = weft_arg_array(vm, argv, 0);
    weft_device *device = argc > 1 ? weft_to_device(vm, argv[1]) : weft_view_device(view);
    return weft_array_result(vm, weft_array_copy(vm, argv[0], device));
}

static weft_value result_on(weft_vm *vm, weft_value array, weft_device *device)
{
    weft_value result = weft_array_on(vm, array, device);
    return result == array ? array : weft_array_result(vm, result);
}

WEFT_PRIMITIVE(
    array_to_device, "array->device", "array [device]", 1, 2,
    "Return ARRAY if it is on DEVICE, or the current device, and otherwise a copy there.")
{
    weft_arg_array(vm, argv, 0);
    return result_on(vm, argv[0], weft_arg_device(vm, argc, argv, 1));
}

WEFT_PRIMITIVE(array_to_host, "array->host", "array", 1, 1,
               "Return ARRAY if it is on the host, and otherwise a copy there.")
{
    weft_arg_array(vm, argv, 0);
    return result_on(vm, argv[0], weft_device_cpu());
}

WEFT_PRIMITIVE(array_copy_into, "array-copy!", "to from", 2, 2,
               "Copy the array FROM into TO, on any devices. FROM is broadcast to TO's shape, and\n"
               "widened to its type if that loses nothing. If they overlap, FROM is read first.")
{
    const weft_view *to = weft_arg_output(vm, argv, 0);
    const weft_view *from = weft_arg_array(vm, argv, 1);
    weft_view spread;
    if (!weft_broadcast_view(from, to->rank, to->shape, &spread))
        WEFT_RAISE(vm, "the shapes do not match", argv[0], argv[1]);
    if (weft_promote(from->type, to->type) != to->type)
        WEFT_RAISE_HINT(vm, "convert it first with array-cast",
                        "the destination's type cannot hold the source's", argv[0], argv[1]);
    weft_value source = weft_array_widen(vm, argv[1], to->type);
    if (source != argv[1])
        weft_broadcast_view(weft_array_view(vm, source), to->rank, to->shape, &spread);
    weft_stream *stream = weft_chosen_stream(vm);
    WEFT_RUN(vm, weft_copy(stream, to, &spread), argv[0], argv[1]);
    weft_array_discard(vm, source, argv[1]);
    return WEFT_VOID;
}
