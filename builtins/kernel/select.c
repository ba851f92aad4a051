/* select.c: counting, selecting and taking the elements of host arrays, and joining any arrays. */
#include "builtins/kernel/dense.h"

enum {
    COUNT_GRAIN = 512 * 1024,
    COPY_GRAIN = 16384,
    SPARSE_SHARE = 32,
    BYTE_SUM_LENGTH = 16 * 255
};

typedef struct selection {
    const uint8_t *mask;
    const char *from; /* NULL for positions */
    char *to;
    int64_t count, piece_length, element_bytes;
    int64_t ends[WEFT_MOST_PIECES]; /* of each piece's part of the result */
} selection;

/* Bytes are added many times faster than they are widened. */
static int64_t count_true(const uint8_t *mask, int64_t count)
{
    typedef uint8_t bytes __attribute__((vector_size(16), aligned(1)));
    int64_t total = 0, at = 0;
    while (count - at >= 16) {
        bytes zeros = {0};
        int64_t length = weft_smaller(BYTE_SUM_LENGTH, (count - at) & -16);
#pragma GCC unroll 4
        for (int64_t end = at + length; at < end; at += 16)
            zeros -= (bytes)(*(const bytes *)(mask + at) == 0);
        total += length;
        for (int lane = 0; lane < 16; lane++)
            total -= zeros[lane];
    }
    for (; at < count; at++)
        total += mask[at] != 0;
    return total;
}

static void count_pieces(void *context, int64_t begin, int64_t end)
{
    selection *task = context;
    for (int64_t piece = begin, at = begin * task->piece_length; piece < end;
         piece++, at += task->piece_length)
        task->ends[piece] =
            count_true(task->mask + at, weft_smaller(task->piece_length, task->count - at));
}

/* Fill in TASK for the bool array MASK, and return the number of pieces. */
static int64_t survey(weft_vm *vm, selection *task, const weft_view *mask, int64_t grain)
{
    task->mask = weft_host_data(vm, mask, WEFT_READ);
    task->count = weft_view_count(mask);
    task->piece_length = weft_piece_length(task->count, grain);
    int64_t pieces = weft_piece_count(task->count, task->piece_length);
    weft_parallel_for(pieces, COUNT_GRAIN / task->piece_length, count_pieces, task);
    for (int64_t piece = 1; piece < pieces; piece++)
        task->ends[piece] += task->ends[piece - 1];
    return pieces;
}

static const weft_view *dense_bytes(weft_vm *vm, weft_value array)
{
    const weft_view *view = weft_is_array(array) ? weft_array_view(vm, array) : NULL;
    return view && weft_dtype_size(view->type) == 1 && weft_is_dense_on_host(view) ? view : NULL;
}

WEFT_PRIMITIVE(dense_count, "%dense-count", "array", 1, 1,
               "Return how many elements of ARRAY are not zero, or #f unless they are contiguous\n"
               "bytes on the host.")
{
    const weft_view *view = dense_bytes(vm, argv[0]);
    if (!view)
        return WEFT_FALSE;
    selection task;
    int64_t pieces = survey(vm, &task, view, COUNT_GRAIN);
    return weft_fixnum(task.ends[pieces - 1]);
}

static bool has_true(const uint8_t *mask, int64_t count)
{
    return count > 0 && (mask[0] || memcmp(mask, mask + 1, (size_t)count - 1) != 0);
}

WEFT_PRIMITIVE(
    dense_has, "%dense-has", "array truth", 2, 2,
    "Return 1 if some element of ARRAY has the boolean TRUTH, and otherwise 0. Return #f\n"
    "unless the elements are contiguous bytes on the host.")
{
    const weft_view *view = dense_bytes(vm, argv[0]);
    if (!view)
        return WEFT_FALSE;
    const uint8_t *mask = weft_host_data(vm, view, WEFT_READ);
    int64_t count = weft_view_count(view);
    return weft_fixnum(argv[1] != WEFT_FALSE ? has_true(mask, count)
                                             : count > 0 && memchr(mask, 0, (size_t)count));
}

/* Writing every element, and advancing past the chosen ones, needs no branch. Where few are chosen
 * it is quicker to visit only those, eight bytes of the mask at a time. */
WEFT_SPECIALISED void select_piece(const selection *task, int64_t piece, const char *from,
                                   int64_t bytes)
{
    const uint8_t *mask = task->mask;
    char *to = task->to;
    int64_t place = piece ? task->ends[piece - 1] : 0, stop = task->ends[piece];
    int64_t at = piece * task->piece_length,
            end = weft_smaller(task->count, at + task->piece_length);
    for (bool sparse = (stop - place) * SPARSE_SHARE < end - at; sparse && at + 8 <= end; at += 8) {
        uint64_t flags;
        memcpy(&flags, mask + at, sizeof flags);
        while (WEFT_UNLIKELY(flags) && place < stop) {
            int64_t byte = __builtin_ctzll(flags) / 8, k = at + byte;
            memcpy(to + place++ * bytes, from ? from + k * bytes : (const char *)&k, (size_t)bytes);
            flags &= ~((uint64_t)0xff << 8 * byte);
        }
    }
    for (; at < end && place < stop; at++) {
        memcpy(to + place * bytes, from ? from + at * bytes : (const char *)&at, (size_t)bytes);
        place += mask[at] != 0;
    }
}

static void select_pieces(void *context, int64_t begin, int64_t end)
{
    const selection *task = context;
    for (int64_t piece = begin; piece < end; piece++) {
        if (!task->from)
            select_piece(task, piece, NULL, sizeof(int64_t));
        else if (task->element_bytes == 1)
            select_piece(task, piece, task->from, 1);
        else if (task->element_bytes == 4)
            select_piece(task, piece, task->from, 4);
        else if (task->element_bytes == 8)
            select_piece(task, piece, task->from, 8);
        else
            select_piece(task, piece, task->from, 16);
    }
}

WEFT_PRIMITIVE(host_select, "%host-select", "mask array", 2, 2,
               "Return, on the host, the elements of ARRAY where the bool array MASK is true, or\n"
               "their positions if ARRAY is #f.")
{
    const weft_view *given = weft_arg_array(vm, argv, 0);
    bool positions = argv[1] == WEFT_FALSE;
    if (given->type != WEFT_BOOL ||
        (!positions && !weft_same_shape(given, weft_arg_array(vm, argv, 1))))
        weft_raise_type(vm, argv, 0, "a bool array of the other's shape");
    weft_value mask = weft_array_contiguous(vm, argv[0], weft_device_cpu());
    weft_value source = positions ? argv[1] : weft_array_contiguous(vm, argv[1], weft_device_cpu());
    weft_dtype type = positions ? WEFT_S64 : weft_array_of(source)->view.type;
    selection task;
    task.from = positions ? NULL : weft_host_data(vm, weft_array_view(vm, source), WEFT_READ);
    task.element_bytes = (int64_t)weft_dtype_size(type);
    int64_t pieces = survey(vm, &task, weft_array_view(vm, mask), COPY_GRAIN);
    weft_value result = weft_array_new_host(vm, type, 1, &task.ends[pieces - 1], (void **)&task.to);
    weft_parallel_for(pieces, 1, select_pieces, &task);
    weft_array_discard(vm, mask, argv[0]);
    weft_array_discard(vm, source, argv[1]);
    return weft_array_result(vm, result);
}

/* Each of several lines has EXTENT slices, of which COUNT are taken. */
typedef struct taking {
    const char *from;
    const int64_t *indices;
    char *to;
    int64_t extent, count, slice_bytes;
    atomic_bool out_of_range;
} taking;

WEFT_SPECIALISED void take_as(taking *task, int64_t begin, int64_t end, int64_t bytes)
{
    const int64_t *indices = task->indices, extent = task->extent, count = task->count;
    for (int64_t line = begin / count; line * count < end; line++) {
        const char *from = task->from + line * extent * bytes;
        char *to = task->to + line * count * bytes;
        int64_t stop = weft_smaller(count, end - line * count);
#pragma GCC unroll 4
        for (int64_t at = weft_larger(0, begin - line * count); at < stop; at++) {
            if (WEFT_UNLIKELY((uint64_t)indices[at] >= (uint64_t)extent)) {
                task->out_of_range = true;
                return;
            }
            memcpy(to + at * bytes, from + indices[at] * bytes, (size_t)bytes);
        }
    }
}

static void take_range(void *context, int64_t begin, int64_t end)
{
    taking *task = context;
    switch (task->slice_bytes) {
    case 1: take_as(task, begin, end, 1); break;
    case 4: take_as(task, begin, end, 4); break;
    case 8: take_as(task, begin, end, 8); break;
    case 16: take_as(task, begin, end, 16); break;
    default: take_as(task, begin, end, task->slice_bytes);
    }
}

WEFT_PRIMITIVE(
    dense_take, "%dense-take", "array indices axis", 3, 3,
    "Return the slices of ARRAY at INDICES along AXIS. Return #f unless both are contiguous\n"
    "on the host, and the indices are an s64 vector and in range.")
{
    if (!weft_is_array(argv[0]) || !weft_is_array(argv[1]))
        return WEFT_FALSE;
    const weft_view *source = weft_array_view(vm, argv[0]), *indices = weft_array_view(vm, argv[1]);
    if (indices->rank != 1 || indices->type != WEFT_S64 || weft_view_count(source) == 0 ||
        !weft_is_dense_on_host(source) || !weft_is_dense_on_host(indices))
        return WEFT_FALSE;
    int axis = weft_to_axis(vm, argv[2], source->rank);
    taking task = {.from = weft_host_data(vm, source, WEFT_READ),
                   .indices = weft_host_data(vm, indices, WEFT_READ),
                   .extent = source->shape[axis],
                   .count = indices->shape[0],
                   .slice_bytes = (int64_t)weft_dtype_size(source->type)};
    int64_t shape[WEFT_MAX_RANK], lines = 1;
    for (int k = 0; k < source->rank; k++) {
        shape[k] = k == axis ? task.count : source->shape[k];
        lines *= k < axis ? shape[k] : 1;
        task.slice_bytes *= k > axis ? shape[k] : 1;
    }
    weft_value result =
        weft_array_new_host(vm, source->type, source->rank, shape, (void **)&task.to);
    weft_parallel_for(lines * task.count, COPY_GRAIN / weft_piece_count(task.slice_bytes, 16),
                      take_range, &task);
    return task.out_of_range ? WEFT_FALSE : weft_array_result(vm, result);
}

/* Add PART to WHOLE along AXIS. */
static void extend(weft_vm *vm, weft_view *whole, const weft_view *part, int axis,
                   const weft_view *first)
{
    bool fits = part->rank == whole->rank;
    for (int k = 0; fits && k < part->rank; k++)
        fits = k == axis || part->shape[k] == whole->shape[k];
    if (!fits)
        WEFT_RAISE(vm, "the shapes differ on another axis",
                   weft_shape_value(vm, first->rank, first->shape),
                   weft_shape_value(vm, part->rank, part->shape));
    if (__builtin_add_overflow(whole->shape[axis], part->shape[axis], &whole->shape[axis]))
        WEFT_RAISE(vm, "too many elements");
    whole->type = weft_promote(whole->type, part->type);
}

/* These two copy to the start of PLACE, and set its extent along AXIS to what they have filled. */
static void copy_part(weft_vm *vm, weft_view *place, int axis, weft_value array)
{
    weft_value widened = weft_array_widen(vm, array, place->type);
    const weft_view *part = weft_array_view(vm, widened);
    place->shape[axis] = part->shape[axis];
    if (weft_view_count(part) > 0)
        WEFT_RUN(vm, weft_copy(weft_chosen_stream(vm), place, part));
    weft_array_discard(vm, widened, array);
}

/* Take as many of ARRAYS as one launch can, and return the rest. */
static weft_value join_parts(weft_vm *vm, weft_view *place, int axis, weft_value arrays)
{
    const weft_view *parts[WEFT_MOST_JOINED];
    int count = 0;
    place->shape[axis] = 0;
    for (; arrays != WEFT_NIL && count < WEFT_MOST_JOINED; arrays = weft_cdr(arrays), count++) {
        parts[count] = weft_array_view(vm, weft_car(arrays));
        if (!weft_can_join(place, parts[count]))
            break;
        place->shape[axis] += parts[count]->shape[axis];
    }
    if (count > 0) {
        weft_stream *stream = weft_current_stream(vm, weft_view_device(place));
        WEFT_RUN(vm, weft_join(stream, place, axis, parts, count));
    }
    return arrays;
}

WEFT_PRIMITIVE(concatenate, "%concatenate", "arrays axis", 2, 2,
               "Return the list ARRAYS joined along AXIS, on the first GPU that holds one of them.")
{
    if (weft_list_length(argv[0]) < 1)
        WEFT_RAISE(vm, "the first argument must be a list of at least one array", argv[0]);
    for (weft_value rest = argv[0]; rest != WEFT_NIL; rest = weft_cdr(rest))
        if (!weft_is_array(weft_car(rest)))
            WEFT_RAISE(vm, "not an array", weft_car(rest));
    const weft_view *first = weft_array_view(vm, weft_car(argv[0]));
    int axis = weft_to_axis(vm, argv[1], first->rank);
    weft_view place = *first;
    weft_device *device = weft_view_device(first);
    for (weft_value rest = weft_cdr(argv[0]); rest != WEFT_NIL; rest = weft_cdr(rest)) {
        const weft_view *part = weft_array_view(vm, weft_car(rest));
        extend(vm, &place, part, axis, first);
        device = weft_is_host(device) ? weft_view_device(part) : device;
    }
    weft_value result = weft_array_new(vm, device, place.type, place.rank, place.shape);
    place = weft_array_of(result)->view;
    for (weft_value rest = argv[0]; rest != WEFT_NIL;) {
        weft_value after = join_parts(vm, &place, axis, rest);
        if (after == rest) {
            copy_part(vm, &place, axis, weft_car(rest));
            after = weft_cdr(rest);
        }
        place.offset += place.shape[axis] * place.strides[axis];
        rest = after;
    }
    return weft_array_result(vm, result);
}
