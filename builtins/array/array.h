/* array.h: the Scheme array, a collected handle around a weft_view.
 *
 * One handle, the owner, holds the reference to the buffer. Views of it hold the owner, so
 * array-free! on any of them frees all of them. Every function with a `vm' may raise. */
#ifndef WEFT_BUILTINS_ARRAY_ARRAY_H
#define WEFT_BUILTINS_ARRAY_ARRAY_H

#include "builtins/array/device.h"

/* (weft cuda) checks the direction of a copy even where the CPU plays the device. */
typedef enum weft_side { WEFT_SIDE_EITHER, WEFT_SIDE_HOST, WEFT_SIDE_DEVICE } weft_side;

typedef struct weft_array {
    weft_view view;
    weft_foreign *owner;
    weft_side side;
} weft_array;

extern const weft_foreign_class weft_array_class;

static inline bool weft_is_array(weft_value value)
{
    return weft_is_foreign(value, &weft_array_class);
}

static inline weft_array *weft_array_of(weft_value array)
{
    return (weft_array *)WEFT_AS(weft_foreign, array)->extra;
}

static inline bool weft_array_is_freed(weft_value array)
{
    return !weft_array_of(array)->owner->data;
}

_Noreturn void weft_raise_freed(weft_vm *vm, weft_value array);

/* The view inside ARRAY, which must be an array. Raises if it has been freed. The pointer keeps the
 * array alive; a copy of the view does not, so follow its last use with WEFT_KEEP. */
static inline const weft_view *weft_array_view(weft_vm *vm, weft_value array)
{
    if (WEFT_UNLIKELY(weft_array_is_freed(array)))
        weft_raise_freed(vm, array);
    return &weft_array_of(array)->view;
}

/* Keep a handle reachable up to here. A primitive's arguments need none. */
#define WEFT_KEEP(value) __asm__ volatile("" : : "g"(value) : "memory")

static inline weft_device *weft_view_device(const weft_view *view)
{
    return weft_buffer_device(view->buffer);
}

/* Arguments */

static inline const weft_view *weft_arg_array(weft_vm *vm, const weft_value *argv, int index)
{
    if (WEFT_UNLIKELY(!weft_is_array(argv[index])))
        weft_raise_type(vm, argv, index, "an array");
    return weft_array_view(vm, argv[index]);
}

/* An array to be written: a broadcast view, whose elements share memory, is refused. */
const weft_view *weft_arg_output(weft_vm *vm, const weft_value *argv, int index);

/* VALUE is a list of extents, or one extent. Returns the rank. */
int weft_to_shape(weft_vm *vm, weft_value value, int64_t shape[WEFT_MAX_RANK]);
weft_value weft_shape_value(weft_vm *vm, int rank, const int64_t *shape);
/* An axis below RANK. A negative one counts from the last. */
int weft_to_axis(weft_vm *vm, weft_value value, int rank);

/* VALUE is a symbol such as f32, or WEFT_UNBOUND for OTHERWISE. */
weft_dtype weft_to_dtype(weft_vm *vm, weft_value value, weft_dtype otherwise);
weft_value weft_dtype_value(weft_vm *vm, weft_dtype type);

/* Making arrays */

/* Row-major, with leftover contents, for work on weft_current_stream(vm, DEVICE) to fill. */
weft_value weft_array_new(weft_vm *vm, weft_device *device, weft_dtype type, int rank,
                          const int64_t *shape);
/* The same for a caller that already has the stream. With NULL, host memory needs no wait. */
weft_value weft_array_new_on(weft_vm *vm, weft_device *device, weft_stream *stream, weft_dtype type,
                             int rank, const int64_t *shape);
/* A host array with leftover contents, which C fills through *DATA. */
weft_value weft_array_new_host(weft_vm *vm, weft_dtype type, int rank, const int64_t *shape,
                               void **data);

/* For a buffer from elsewhere: make the handle first, so that nothing leaks if that raises. Then
 * attach, which never raises and takes over one reference to VIEW's buffer. */
weft_value weft_array_handle(weft_vm *vm);
void weft_array_attach(weft_vm *vm, weft_value handle, const weft_view *view);

/* Another window on ARRAY's storage. VIEW must lie within the buffer. */
weft_value weft_array_share(weft_vm *vm, weft_value array, const weft_view *view);
/* Give the storage back now. Work in flight still finishes. Good for temporaries. */
void weft_array_free(weft_vm *vm, weft_value array);

/* A primitive returns a new ARRAY, which it has stored nowhere, through this. The array may then be
 * freed as soon as it is dead. */
weft_value weft_array_result(weft_vm *vm, weft_value array);
void weft_free_dead_temporaries(weft_vm *vm);

/* Call before allocating BYTES on DEVICE: it collects garbage when that is worth its cost. */
void weft_make_room(weft_vm *vm, weft_device *device, size_t bytes);

/* A new row-major copy on DEVICE. */
weft_value weft_array_copy(weft_vm *vm, weft_value array, weft_device *device);
/* ARRAY itself if it is on DEVICE, else a copy there. */
weft_value weft_array_on(weft_vm *vm, weft_value array, weft_device *device);
/* ARRAY itself if it is on DEVICE and row-major, else a copy that is. */
weft_value weft_array_contiguous(weft_vm *vm, weft_value array, weft_device *device);
/* ARRAY itself if it has TYPE, else a copy on the same device. TYPE must be the promotion of the
 * two. On the host it may also be a narrower integer type, which wraps. */
weft_value weft_array_widen(weft_vm *vm, weft_value array, weft_dtype type);
/* Free TEMPORARY, which one of the functions above made of ORIGINAL, unless it is ORIGINAL. */
void weft_array_discard(weft_vm *vm, weft_value temporary, weft_value original);
/* weft_array_on for an ARRAY that nothing else refers to, and that is freed if it is copied. */
weft_value weft_array_move(weft_vm *vm, weft_value array, weft_device *device);

/* Wait until C may touch the host array VIEW, and give the address of its first element. */
void *weft_host_data(weft_vm *vm, const weft_view *view, weft_access access);

/* The class's `describe' and `equal'. */
const char *weft_array_describe(weft_vm *vm, weft_value array, bool brief);
bool weft_array_equal(weft_vm *vm, weft_value left, weft_value right);

/* Where an operation on VALUES runs: the GPU that holds one of the arrays, else the CPU. Other
 * values are skipped. Arrays on two GPUs are an error. */
weft_device *weft_common_device(weft_vm *vm, int count, const weft_value *values);

static inline size_t weft_view_bytes(const weft_view *view)
{
    return (size_t)weft_view_count(view) * weft_dtype_size(view->type);
}

bool weft_same_shape(const weft_view *left, const weft_view *right);
void weft_view_remove_axis(weft_view *view, int axis);
/* VIEW with its axes in the opposite order. */
weft_view weft_view_transposed(const weft_view *view);

/* Broadcasting, as in NumPy */

/* Grow *RANK and SHAPE (start with rank 0) to take in VIEW. False if they do not broadcast. */
bool weft_broadcast_shape(int *rank, int64_t shape[WEFT_MAX_RANK], const weft_view *view);
/* VIEW repeated to SHAPE with zero strides. False if it does not broadcast. OUT may be VIEW. */
bool weft_broadcast_view(const weft_view *view, int rank, const int64_t *shape, weft_view *out);

/* Elements */

typedef union weft_element {
    double f64;
    float f32;
    int64_t s64;
    int32_t s32;
    uint8_t u8; /* also bool */
    float c64[2];
    double c128[2];
} weft_element;

/* bool counts as one. */
static inline bool weft_dtype_is_integer(weft_dtype type)
{
    return type == WEFT_S64 || type == WEFT_S32 || type == WEFT_U8 || type == WEFT_BOOL;
}

static inline bool weft_dtype_is_complex(weft_dtype type)
{
    return type == WEFT_C64 || type == WEFT_C128;
}

/* The type of an array of VALUE when none is asked for: bool, c128 or f64. */
weft_dtype weft_default_dtype(weft_value value);

/* bool elements become #t and #f. */
weft_value weft_element_value(weft_vm *vm, weft_dtype type, const void *element);
/* Reals round to floating-point types. Otherwise a value that TYPE cannot hold is an error: 1.5 or
 * 256 for u8, 1+2i for f64. Booleans are 0 and 1, and bool takes 0 and 1. */
void weft_element_store(weft_vm *vm, weft_dtype type, weft_value value, void *element);
/* The element of VIEW, on any device, that lies OFFSET elements from its first. It waits. */
weft_value weft_view_ref(weft_vm *vm, const weft_view *view, int64_t offset);

/* NumPy 2's result type for two arrays. */
weft_dtype weft_promote(weft_dtype left, weft_dtype right);

#endif
