/* view.c: shapes, and the views that share an array's memory under another shape. */
#include "builtins/array/array.h"
#include "src/number.h"

#include <inttypes.h>

/* With UNKNOWN, which gets its axis, one extent may be -1. */
static int parse_shape(weft_vm *vm, weft_value value, int64_t *shape, int *unknown)
{
    weft_value list = weft_is_exact_integer(value) ? WEFT_LIST(vm, value) : value;
    ptrdiff_t rank = weft_list_length(list);
    if (rank < 0)
        WEFT_RAISE_HINT(vm, "write it as '(2 3)", "a shape must be a list of extents", value);
    if (rank > WEFT_MAX_RANK)
        WEFT_RAISE(vm, weft_format(vm, "an array has at most %d axes", WEFT_MAX_RANK), value);
    for (int axis = 0; axis < rank; axis++, list = weft_cdr(list)) {
        weft_value extent = weft_car(list);
        shape[axis] = weft_fixnum_value(extent);
        if (extent == weft_fixnum(-1) && unknown && *unknown < 0)
            *unknown = axis;
        else if (weft_has_type(extent, WEFT_BIGNUM))
            WEFT_RAISE(vm, "extent out of range", value);
        else if (!weft_is_fixnum(extent) || shape[axis] < 0)
            WEFT_RAISE(vm, "an extent must be an exact integer that is not negative", value);
    }
    return (int)rank;
}

int weft_to_shape(weft_vm *vm, weft_value value, int64_t shape[WEFT_MAX_RANK])
{
    return parse_shape(vm, value, shape, NULL);
}

weft_value weft_shape_value(weft_vm *vm, int rank, const int64_t *shape)
{
    weft_value list = WEFT_NIL;
    while (rank-- > 0)
        list = weft_cons(vm, weft_integer(vm, shape[rank]), list);
    return list;
}

int weft_to_axis(weft_vm *vm, weft_value value, int rank)
{
    int64_t axis = weft_fixnum_value(value);
    if (!weft_is_fixnum(value) || axis < -rank || axis >= rank)
        WEFT_RAISE_HINT(vm,
                        rank == 0
                            ? "the array has no axes"
                            : weft_format(vm, "axes count from 0, and the last is %d", rank - 1),
                        "axis out of range", value);
    return (int)(axis < 0 ? axis + rank : axis);
}

bool weft_same_shape(const weft_view *left, const weft_view *right)
{
    return left->rank == right->rank &&
           memcmp(left->shape, right->shape, (size_t)left->rank * sizeof(int64_t)) == 0;
}

bool weft_broadcast_shape(int *rank, int64_t shape[WEFT_MAX_RANK], const weft_view *view)
{
    int added = view->rank - *rank;
    if (added > 0) {
        for (int axis = view->rank; axis-- > 0;)
            shape[axis] = axis < added ? 1 : shape[axis - added];
        *rank = view->rank;
    }
    int64_t *tail = shape + (*rank - view->rank);
    for (int axis = 0; axis < view->rank; axis++) {
        if (tail[axis] == 1)
            tail[axis] = view->shape[axis];
        else if (view->shape[axis] != 1 && view->shape[axis] != tail[axis])
            return false;
    }
    return true;
}

bool weft_broadcast_view(const weft_view *view, int rank, const int64_t *shape, weft_view *out)
{
    int added = rank - view->rank;
    if (added < 0)
        return false;
    weft_view result = {
        .buffer = view->buffer, .offset = view->offset, .type = view->type, .rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        result.shape[axis] = shape[axis];
        if (axis < added)
            continue;
        if (view->shape[axis - added] == shape[axis])
            result.strides[axis] = view->strides[axis - added];
        else if (view->shape[axis - added] != 1)
            return false;
    }
    *out = result;
    return true;
}

weft_view weft_view_transposed(const weft_view *view)
{
    weft_view result = *view;
    for (int axis = 0; axis < view->rank; axis++) {
        result.shape[axis] = view->shape[view->rank - 1 - axis];
        result.strides[axis] = view->strides[view->rank - 1 - axis];
    }
    return result;
}

void weft_view_remove_axis(weft_view *view, int axis)
{
    for (view->rank--; axis < view->rank; axis++) {
        view->shape[axis] = view->shape[axis + 1];
        view->strides[axis] = view->strides[axis + 1];
    }
}

WEFT_PRIMITIVE(array_shape, "array-shape", "array", 1, 1, "Return the list of ARRAY's extents.")
{
    const weft_view *view = weft_arg_array(vm, argv, 0);
    return weft_shape_value(vm, view->rank, view->shape);
}

WEFT_PRIMITIVE(array_rank, "array-rank", "array", 1, 1, "Return the number of ARRAY's axes.")
{
    return weft_fixnum(weft_arg_array(vm, argv, 0)->rank);
}

WEFT_PRIMITIVE(array_size, "array-size", "array", 1, 1, "Return the number of ARRAY's elements.")
{
    return weft_integer(vm, weft_view_count(weft_arg_array(vm, argv, 0)));
}

WEFT_PRIMITIVE(array_extent, "array-extent", "array axis", 2, 2,
               "Return the length of ARRAY along AXIS, counting axes from 0.\n"
               "(array-extent (make-array '(3 4)) 1) => 4")
{
    const weft_view *view = weft_arg_array(vm, argv, 0);
    return weft_integer(vm, view->shape[weft_to_axis(vm, argv[1], view->rank)]);
}

WEFT_PRIMITIVE(is_contiguous, "array-contiguous?", "array", 1, 1,
               "Return whether ARRAY's elements lie in row-major order with no gaps.")
{
    return weft_boolean(weft_view_is_contiguous(weft_arg_array(vm, argv, 0)));
}

static int64_t arg_bound(weft_vm *vm, const weft_value *argv, int index, int64_t edge)
{
    return argv[index] == WEFT_FALSE ? edge : weft_arg_int64(vm, argv, index);
}

WEFT_PRIMITIVE(
    array_slice, "array-slice", "array axis start end [step]", 4, 5,
    "Return a view of ARRAY from START up to, but not including, END along AXIS. With a\n"
    "negative STEP it counts down, and END may be -1. #f as a bound is the array's edge.\n"
    "(array-slice a 0 #f #f -1) reverses the rows.")
{
    weft_view view = *weft_arg_array(vm, argv, 0);
    int axis = weft_to_axis(vm, argv[1], view.rank);
    int64_t extent = view.shape[axis];
    int64_t step = argc > 4 ? weft_arg_between(vm, argv, 4, -WEFT_FIXNUM_MAX, WEFT_FIXNUM_MAX) : 1;
    if (step == 0)
        WEFT_RAISE(vm, "the step must not be zero", argv[4]);
    int64_t start = arg_bound(vm, argv, 2, step > 0 ? 0 : extent - 1);
    int64_t end = arg_bound(vm, argv, 3, step > 0 ? extent : -1);
    if (step > 0 ? !(0 <= start && start <= end && end <= extent)
                 : !(-1 <= end && end <= start && start < extent))
        WEFT_RAISE_HINT(vm,
                        weft_format(vm, "use %s %" PRId64,
                                    step > 0 ? "0 <= start <= end <="
                                             : "#f for an edge, or -1 <= end <= start <",
                                    extent),
                        "start and end out of range", argv[2], argv[3], argv[0]);

    int64_t distance = step > 0 ? end - start : start - end;
    int64_t count = distance == 0 ? 0 : (distance - 1) / (step > 0 ? step : -step) + 1;
    view.shape[axis] = count;
    /* An empty view keeps its offset, which so stays within the buffer. */
    if (weft_view_count(&view) > 0)
        view.offset += start * view.strides[axis];
    if (count > 1)
        view.strides[axis] *= step;
    return weft_array_share(vm, argv[0], &view);
}

WEFT_PRIMITIVE(array_at, "array-at", "array axis index", 3, 3,
               "Return the view of ARRAY at INDEX along AXIS, which has one axis fewer.\n"
               "(array-at matrix 1 0) is the first column.")
{
    weft_view view = *weft_arg_array(vm, argv, 0);
    int axis = weft_to_axis(vm, argv[1], view.rank);
    int64_t index = (int64_t)weft_arg_index(vm, argv, 2, (size_t)view.shape[axis]);
    if (weft_view_count(&view) > 0)
        view.offset += index * view.strides[axis];
    weft_view_remove_axis(&view, axis);
    return weft_array_share(vm, argv[0], &view);
}

WEFT_PRIMITIVE(array_transpose, "array-transpose", "array [axes]", 1, 2,
               "Return a view of ARRAY with its axes reversed, or in the order of the list AXES.")
{
    const weft_view *view = weft_arg_array(vm, argv, 0);
    weft_view result = weft_view_transposed(view);
    if (argc == 1)
        return weft_array_share(vm, argv[0], &result);
    bool complete = weft_arg_list(vm, argv, 1) == (size_t)view->rank;
    unsigned seen = 0;
    weft_value axes = argv[1];
    for (int axis = 0; complete && axis < view->rank; axis++, axes = weft_cdr(axes)) {
        int from = weft_to_axis(vm, weft_car(axes), view->rank);
        complete = !(seen & 1U << from);
        seen |= 1U << from;
        result.shape[axis] = view->shape[from];
        result.strides[axis] = view->strides[from];
    }
    if (!complete)
        WEFT_RAISE(vm, "the list must name each axis once", argv[1], argv[0]);
    return weft_array_share(vm, argv[0], &result);
}

/* Give RESULT, which has as many elements as VIEW, strides that visit them in the same order.
 * Working from the last axis, each run of VIEW's axes that steps evenly through memory is dealt
 * out to new axes. False if a new axis would straddle two runs. */
static bool restride(const weft_view *view, weft_view *result)
{
    int from = view->rank;
    int64_t run = 1, stride = 1;
    for (int axis = result->rank; axis-- > 0;) {
        while (run % result->shape[axis] != 0) {
            from--;
            if (view->shape[from] == 1)
                continue;
            if (run == 1)
                stride = view->strides[from];
            else if (view->strides[from] != stride * run)
                return false;
            run *= view->shape[from];
        }
        result->strides[axis] = stride;
        stride *= result->shape[axis];
        run /= result->shape[axis];
    }
    return true;
}

/* A row-major view of SHAPE, without a buffer. */
static weft_view layout(weft_vm *vm, weft_dtype type, int rank, const int64_t *shape)
{
    weft_view view;
    size_t bytes = 0;
    WEFT_RUN(vm, weft_view_init(&view, type, rank, shape, &bytes),
             weft_shape_value(vm, rank, shape));
    return view;
}

WEFT_PRIMITIVE(array_reshape, "array-reshape", "array shape", 2, 2,
               "Return ARRAY's elements, in row-major order, under SHAPE. One extent may be -1,\n"
               "and is worked out. The result is a view if the strides allow it, else a copy.")
{
    weft_value array = argv[0];
    const weft_view *view = weft_arg_array(vm, argv, 0);
    int64_t shape[WEFT_MAX_RANK], count = weft_view_count(view);
    int unknown = -1;
    int rank = parse_shape(vm, argv[1], shape, &unknown);
    if (unknown >= 0) {
        shape[unknown] = 1;
        weft_view known = layout(vm, view->type, rank, shape);
        if (weft_view_count(&known) == 0)
            WEFT_RAISE(vm, "an extent cannot be worked out beside a zero", argv[1]);
        shape[unknown] = count / weft_view_count(&known);
    }
    weft_view result = layout(vm, view->type, rank, shape);
    if (weft_view_count(&result) != count)
        WEFT_RAISE(vm, weft_format(vm, "the shape must have %" PRId64 " elements", count), argv[1],
                   array);
    if (count > 0 && !restride(view, &result)) {
        array = weft_array_result(vm, weft_array_copy(vm, array, weft_view_device(view)));
        view = weft_array_view(vm, array);
        restride(view, &result);
    }
    result.buffer = view->buffer;
    result.offset = view->offset;
    return weft_array_share(vm, array, &result);
}

WEFT_PRIMITIVE(
    array_broadcast, "array-broadcast", "array shape", 2, 2,
    "Return a view that repeats ARRAY to SHAPE, as NumPy broadcasts. It cannot be written.")
{
    const weft_view *view = weft_arg_array(vm, argv, 0);
    int64_t shape[WEFT_MAX_RANK];
    int rank = weft_to_shape(vm, argv[1], shape);
    weft_view result = layout(vm, view->type, rank, shape);
    if (!weft_broadcast_view(view, rank, shape, &result))
        WEFT_RAISE_HINT(vm, "from the last axis on, each extent must match or be 1",
                        "the array does not broadcast to the shape", argv[0], argv[1]);
    return weft_array_share(vm, argv[0], &result);
}

WEFT_PRIMITIVE(
    array_reinterpret, "array-reinterpret", "array type", 2, 2,
    "Return a one-dimensional view of the bytes of a contiguous ARRAY as elements of TYPE.\n"
    "(array-reinterpret (cudaMallocHost 4096) 'f32) has 1024 elements.")
{
    const weft_view *view = weft_arg_array(vm, argv, 0);
    weft_dtype type = weft_to_dtype(vm, argv[1], WEFT_F64);
    if (type == WEFT_BOOL || view->type == WEFT_BOOL)
        WEFT_RAISE(vm, "the bytes of bool elements must stay 0 or 1", argv[0], argv[1]);
    int64_t size = (int64_t)weft_dtype_size(type), bytes = (int64_t)weft_view_bytes(view);
    int64_t offset_bytes = view->offset * (int64_t)weft_dtype_size(view->type);
    /* Memory from a host program need only be aligned for its own type. */
    uintptr_t address = (uintptr_t)weft_buffer_data(view->buffer);
    if (!weft_view_is_contiguous(view) || bytes % size || offset_bytes % size ||
        address % (uintptr_t)size)
        WEFT_RAISE(vm,
                   "the array must be contiguous, and start and end on whole elements of the type",
                   argv[0], argv[1]);
    weft_view result = layout(vm, type, 1, (int64_t[]){bytes / size});
    result.buffer = view->buffer;
    result.offset = offset_bytes / size;
    return weft_array_share(vm, argv[0], &result);
}
