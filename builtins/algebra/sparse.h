/* sparse.h: the Scheme sparse matrix, in compressed rows.
 *
 * Its arrays are never handed to Scheme, so the indices that were checked when it was made stay
 * valid. */
#ifndef WEFT_BUILTINS_ALGEBRA_SPARSE_H
#define WEFT_BUILTINS_ALGEBRA_SPARSE_H

#include "builtins/array/array.h"
#include "lib/algebra/algebra.h"

typedef struct weft_sparse {
    int64_t rows, columns, longest_row;
    weft_value offsets, indices, values;
} weft_sparse;

const weft_sparse *weft_arg_sparse(weft_vm *vm, const weft_value *argv, int index);
/* A matrix on DEVICE of PARTS, whose arrays start their buffers and are unknown to Scheme. */
weft_value weft_sparse_on(weft_vm *vm, const weft_sparse *parts, weft_device *device);
/* PARTS, or a copy of them, on DEVICE. */
weft_sparse weft_sparse_moved(weft_vm *vm, const weft_sparse *parts, weft_device *device);

/* A vector with leftover contents. DATA is the address of a pointer, through which C fills it. */
static inline weft_value weft_host_vector(weft_vm *vm, weft_dtype type, int64_t count, void *data)
{
    return weft_array_new_host(vm, type, 1, &count, data);
}

/* The elements of a host ARRAY, ready to read. */
static inline const void *weft_host_array(weft_vm *vm, weft_value array)
{
    return weft_host_data(vm, weft_array_view(vm, array), WEFT_READ);
}

static inline const weft_view *weft_sparse_values(const weft_sparse *matrix)
{
    return &weft_array_of(matrix->values)->view;
}

/* Entries in any order, in host memory that the arrays in OWNERS keep alive. */
typedef struct weft_triplets {
    int64_t shape[2], count;
    int32_t *rows, *columns;
    double *values;
    weft_value owners[3];
} weft_triplets;

/* Room for COUNT entries. Refuses a shape or a count that 32 bits cannot hold. */
weft_triplets weft_triplets_new(weft_vm *vm, int64_t rows, int64_t columns, int64_t count);
void weft_triplets_free(weft_vm *vm, weft_triplets *triplets);
/* Sum repeated entries, refuse values that are not finite, and free TRIPLETS, whose indices must
 * lie within their shape. */
weft_value weft_triplets_compress(weft_vm *vm, weft_triplets *triplets, weft_dtype type,
                                  weft_device *device);

/* The value of a `type' option: f32 or f64. Without one, f32 if GIVEN is f32, else f64. */
weft_dtype weft_sparse_type(weft_vm *vm, weft_value option, weft_dtype given);

#endif
