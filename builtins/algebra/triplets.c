/* triplets.c: sparse matrices from lists of entries and from dense arrays, on the host. */
#include "builtins/algebra/sparse.h"

#include <math.h>

weft_triplets weft_triplets_new(weft_vm *vm, int64_t rows, int64_t columns, int64_t count)
{
    if (rows >= INT32_MAX || columns >= INT32_MAX || count >= INT32_MAX)
        WEFT_RAISE(vm, "a sparse matrix has fewer than 2147483647 rows, columns and entries",
                   WEFT_LIST(vm, weft_fixnum(rows), weft_fixnum(columns), weft_fixnum(count)));
    weft_triplets self = {.shape = {rows, columns}, .count = count};
    self.owners[0] = weft_host_vector(vm, WEFT_S32, count, (void *)&self.rows);
    self.owners[1] = weft_host_vector(vm, WEFT_S32, count, (void *)&self.columns);
    self.owners[2] = weft_host_vector(vm, WEFT_F64, count, (void *)&self.values);
    return self;
}

void weft_triplets_free(weft_vm *vm, weft_triplets *triplets)
{
    for (size_t i = 0; i < WEFT_COUNT(triplets->owners); i++)
        weft_array_free(vm, triplets->owners[i]);
}

weft_dtype weft_sparse_type(weft_vm *vm, weft_value option, weft_dtype given)
{
    weft_dtype type = weft_to_dtype(vm, option, given == WEFT_F32 ? WEFT_F32 : WEFT_F64);
    if (type != WEFT_F32 && type != WEFT_F64)
        WEFT_RAISE(vm, "the type of a sparse matrix is f32 or f64", option);
    return type;
}

/* Argument INDEX as a row-major host array of TYPE, which must be able to hold its elements. */
static weft_value host_argument(weft_vm *vm, const weft_value *argv, int index, weft_dtype type,
                                int rank, const char *expected)
{
    const weft_view *view = weft_arg_array(vm, argv, index);
    if (view->rank != rank || weft_promote(view->type, type) != type)
        weft_raise_type(vm, argv, index, expected);
    return weft_array_widen(vm, weft_array_contiguous(vm, argv[index], weft_device_cpu()), type);
}

static void copy_indices(weft_vm *vm, const weft_value *argv, int axis, weft_triplets *triplets)
{
    bool is_narrow = weft_arg_array(vm, argv, 1 + axis)->type == WEFT_S32;
    weft_value array = host_argument(vm, argv, 1 + axis, is_narrow ? WEFT_S32 : WEFT_F64, 1,
                                     "a vector of whole numbers");
    const weft_view *view = weft_array_view(vm, array);
    if (view->shape[0] != triplets->count)
        WEFT_RAISE(vm, "the rows, columns and values differ in length", argv[1], argv[2], argv[3]);
    const void *from = weft_host_data(vm, view, WEFT_READ);
    int32_t *to = axis == 0 ? triplets->rows : triplets->columns;
    for (int64_t i = 0; i < triplets->count; i++) {
        double index = is_narrow ? ((const int32_t *)from)[i] : ((const double *)from)[i];
        if (!(index >= 0 && index < (double)triplets->shape[axis]) || index != (int32_t)index)
            WEFT_RAISE_HINT(
                vm, "indices count from 0",
                weft_format(vm, "the %s index of entry %ld, %.17g, is %s",
                            axis == 0 ? "row" : "column", i, index,
                            index == floor(index) ? "outside the matrix" : "not a whole number"),
                argv[0]);
        to[i] = (int32_t)index;
    }
    WEFT_KEEP(array);
}

static const char *const option_names[] = {"type", "device", NULL};

WEFT_PRIMITIVE(triplets_to_sparse, "triplets->sparse", "shape rows columns values option ...", 4,
               WEFT_MANY,
               "The procedure of that name in (weft sparse), for arrays and on the host.")
{
    weft_value options[2];
    int64_t shape[WEFT_MAX_RANK];
    weft_arg_options(vm, argc, argv, 4, option_names, options);
    if (weft_to_shape(vm, argv[0], shape) != 2 || shape[0] < 0 || shape[1] < 0)
        weft_raise_type(vm, argv, 0, "a list of two extents");
    weft_dtype type = weft_sparse_type(vm, options[0], weft_arg_array(vm, argv, 3)->type);
    weft_device *device = weft_device_option(vm, options[1]);
    weft_value array = host_argument(vm, argv, 3, WEFT_F64, 1, "a vector of real numbers");
    const weft_view *values = weft_array_view(vm, array);
    weft_triplets triplets = weft_triplets_new(vm, shape[0], shape[1], values->shape[0]);
    copy_indices(vm, argv, 0, &triplets);
    copy_indices(vm, argv, 1, &triplets);
    /* The values are only read, so they need no copy. */
    triplets.values = weft_host_data(vm, values, WEFT_READ);
    weft_value matrix = weft_triplets_compress(vm, &triplets, type, device);
    WEFT_KEEP(array);
    return matrix;
}

WEFT_PRIMITIVE(array_to_sparse, "array->sparse", "a option ...", 1, WEFT_MANY,
               "The procedure of that name in (weft sparse), on the host.")
{
    weft_value options[2];
    const weft_view *given = weft_arg_array(vm, argv, 0);
    weft_arg_options(vm, argc, argv, 1, option_names, options);
    weft_dtype type = weft_sparse_type(vm, options[0], given->type);
    weft_device *device =
        options[1] == WEFT_UNBOUND ? weft_view_device(given) : weft_to_device(vm, options[1]);
    weft_value array = host_argument(vm, argv, 0, WEFT_F64, 2, "a real matrix");
    const double *elements = weft_host_data(vm, weft_array_view(vm, array), WEFT_READ);
    int64_t count = 0, total = weft_view_count(given);
    for (int64_t i = 0; i < total; i++)
        count += elements[i] != 0;
    weft_triplets triplets = weft_triplets_new(vm, given->shape[0], given->shape[1], count);
    for (int64_t i = 0, entry = 0; i < total && entry < count; i++) {
        if (elements[i] != 0) {
            triplets.rows[entry] = (int32_t)(i / given->shape[1]);
            triplets.columns[entry] = (int32_t)(i % given->shape[1]);
            triplets.values[entry++] = elements[i];
        }
    }
    WEFT_KEEP(array);
    return weft_triplets_compress(vm, &triplets, type, device);
}
