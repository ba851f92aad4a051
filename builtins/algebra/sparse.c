/* sparse.c: the sparse matrix object, and what can be done with one. */
#include "builtins/algebra/sparse.h"

static const weft_sparse *parts_of(weft_value matrix)
{
    return (const weft_sparse *)WEFT_AS(weft_foreign, matrix)->extra;
}

static weft_device *device_of(const weft_sparse *matrix)
{
    return weft_view_device(weft_sparse_values(matrix));
}

static weft_csr csr_of(const weft_sparse *matrix)
{
    return (weft_csr){matrix->rows,
                      matrix->columns,
                      matrix->longest_row,
                      weft_array_of(matrix->offsets)->view,
                      weft_array_of(matrix->indices)->view,
                      *weft_sparse_values(matrix)};
}

static const char *describe(weft_vm *vm, weft_value handle, bool brief)
{
    (void)brief;
    const weft_sparse *matrix = parts_of(handle);
    const weft_view *values = weft_sparse_values(matrix);
    return weft_format(vm, "#<sparse-matrix %s (%ld %ld) %ld stored %s>",
                       weft_dtype_name(values->type), matrix->rows, matrix->columns,
                       values->shape[0], weft_device_describe(device_of(matrix))->name);
}

static const weft_foreign_class sparse_class = {.name = "sparse-matrix", .describe = describe};

const weft_sparse *weft_arg_sparse(weft_vm *vm, const weft_value *argv, int index)
{
    if (!weft_is_foreign(argv[index], &sparse_class))
        weft_raise_type(vm, argv, index, "a sparse matrix");
    return parts_of(argv[index]);
}

weft_sparse weft_sparse_moved(weft_vm *vm, const weft_sparse *parts, weft_device *device)
{
    weft_sparse moved = *parts;
    moved.offsets = weft_array_on(vm, parts->offsets, device);
    moved.indices = weft_array_on(vm, parts->indices, device);
    moved.values = weft_array_on(vm, parts->values, device);
    return moved;
}

weft_value weft_sparse_on(weft_vm *vm, const weft_sparse *parts, weft_device *device)
{
    weft_sparse moved = weft_sparse_moved(vm, parts, device);
    weft_value handle = weft_foreign_new(vm, &sparse_class, sizeof moved);
    weft_sparse *kept = (weft_sparse *)WEFT_AS(weft_foreign, handle)->extra;
    *kept = moved;
    /* A handle without data counts as released. */
    WEFT_AS(weft_foreign, handle)->data = kept;
    return handle;
}

WEFT_PRIMITIVE(keys_to_sparse, "%keys->sparse", "rows columns keys values", 4, 4,
               "Return the sparse matrix that has VALUES, a vector on a GPU, at the ascending\n"
               "row-major positions KEYS; #f if a key is out of place or a value is not finite.")
{
    weft_sparse parts = {.rows = weft_arg_between(vm, argv, 0, 0, INT32_MAX - 1),
                         .columns = weft_arg_between(vm, argv, 1, 0, INT32_MAX - 1)};
    const weft_view *keys = weft_arg_array(vm, argv, 2), *values = weft_arg_array(vm, argv, 3);
    weft_device *device = weft_view_device(values);
    if (keys->rank != 1 || keys->type != WEFT_S64)
        weft_raise_type(vm, argv, 2, "an s64 vector");
    if (values->rank != 1 || values->shape[0] != keys->shape[0] || weft_is_host(device) ||
        (values->type != WEFT_F32 && values->type != WEFT_F64))
        weft_raise_type(vm, argv, 3, "an f32 or f64 vector on a GPU, as long as the keys");
    if (keys->shape[0] >= INT32_MAX)
        return WEFT_FALSE;
    /* The kernel reads them from the start of their buffer. */
    weft_value places = keys->offset == 0 ? weft_array_contiguous(vm, argv[2], device)
                                          : weft_array_copy(vm, argv[2], device);
    parts.values = weft_array_copy(vm, argv[3], device);
    parts.indices = weft_array_new(vm, device, WEFT_S32, 1, keys->shape);
    parts.offsets = weft_array_new(vm, device, WEFT_S32, 1, (int64_t[]){parts.rows + 1});
    weft_csr csr = csr_of(&parts);
    bool is_valid = false;
    WEFT_RUN(vm, weft_csr_index(weft_current_stream(vm, device), &csr, &weft_array_of(places)->view,
                                &is_valid));
    weft_array_discard(vm, places, argv[2]);
    parts.longest_row = csr.longest_row;
    return is_valid ? weft_sparse_on(vm, &parts, device) : WEFT_FALSE;
}

WEFT_PRIMITIVE(
    transpose_by_library, "%sparse-transpose-by-library", "matrix", 1, 1,
    "Return the transpose of the sparse MATRIX; #f if it has no entries, or its device no\n"
    "library for this.")
{
    const weft_sparse *matrix = weft_arg_sparse(vm, argv, 0);
    weft_csr given = csr_of(matrix);
    weft_device *device = device_of(matrix);
    weft_call_function *function = NULL;
    if (given.values.shape[0] == 0 ||
        weft_library_find(device, WEFT_TOPIC_SPARSE, &function) != WEFT_RT_OK)
        return WEFT_FALSE;
    weft_sparse parts = {.rows = matrix->columns, .columns = matrix->rows};
    parts.offsets = weft_array_new(vm, device, WEFT_S32, 1, (int64_t[]){parts.rows + 1});
    parts.indices = weft_array_new(vm, device, WEFT_S32, 1, given.values.shape);
    parts.values = weft_array_new(vm, device, given.values.type, 1, given.values.shape);
    weft_csr csr = csr_of(&parts);
    WEFT_RUN(vm, weft_csr_transpose(weft_current_stream(vm, device), function, &given, &csr));
    parts.longest_row = csr.longest_row;
    return weft_sparse_on(vm, &parts, device);
}

WEFT_PRIMITIVE(is_sparse, "sparse-matrix?", "object", 1, 1,
               "Return whether OBJECT is a sparse matrix.")
{
    return weft_boolean(weft_is_foreign(argv[0], &sparse_class));
}

WEFT_PRIMITIVE(sparse_shape, "sparse-shape", "matrix", 1, 1,
               "Return the list of the numbers of rows and columns of the sparse MATRIX.")
{
    const weft_sparse *matrix = weft_arg_sparse(vm, argv, 0);
    return WEFT_LIST(vm, weft_fixnum(matrix->rows), weft_fixnum(matrix->columns));
}

WEFT_PRIMITIVE(sparse_count, "sparse-count", "matrix", 1, 1,
               "Return the number of elements that the sparse MATRIX stores.")
{
    return weft_fixnum(weft_sparse_values(weft_arg_sparse(vm, argv, 0))->shape[0]);
}

WEFT_PRIMITIVE(sparse_type, "sparse-type", "matrix", 1, 1,
               "Return the element type of the sparse MATRIX: f32 or f64.")
{
    return weft_dtype_value(vm, weft_sparse_values(weft_arg_sparse(vm, argv, 0))->type);
}

WEFT_PRIMITIVE(sparse_device, "sparse-device", "matrix", 1, 1,
               "Return the device that holds the sparse MATRIX.")
{
    return weft_device_value(vm, device_of(weft_arg_sparse(vm, argv, 0)));
}

WEFT_PRIMITIVE(sparse_to_device, "sparse->device", "matrix [device]", 1, 2,
               "Return the sparse MATRIX on DEVICE, which is the current one by default.")
{
    const weft_sparse *matrix = weft_arg_sparse(vm, argv, 0);
    weft_device *device = weft_device_option(vm, argc > 1 ? argv[1] : WEFT_UNBOUND);
    return device == device_of(matrix) ? argv[0] : weft_sparse_on(vm, matrix, device);
}

static weft_value expand(weft_vm *vm, const weft_sparse *matrix, weft_csr_form form)
{
    weft_csr csr = csr_of(matrix);
    int64_t shape[] = {csr.rows, csr.columns};
    if (form == WEFT_CSR_ROWS)
        shape[0] = csr.values.shape[0];
    else if (form == WEFT_CSR_DIAGONAL && csr.columns < csr.rows)
        shape[0] = csr.columns;
    weft_stream *stream = weft_current_stream(vm, device_of(matrix));
    weft_value result = weft_array_new_on(vm, device_of(matrix), stream,
                                          form == WEFT_CSR_ROWS ? WEFT_S32 : csr.values.type,
                                          form == WEFT_CSR_DENSE ? 2 : 1, shape);
    WEFT_RUN(vm, weft_csr_expand(stream, &csr, form, &weft_array_of(result)->view));
    WEFT_KEEP(matrix);
    return result;
}

WEFT_PRIMITIVE(sparse_to_triplets, "sparse->triplets", "matrix", 1, 1,
               "Return three vectors, row by row: the s32 row indices, the s32 column indices and\n"
               "the values of the elements that the sparse MATRIX stores.")
{
    const weft_sparse *matrix = weft_arg_sparse(vm, argv, 0);
    weft_device *device = device_of(matrix);
    return weft_values(vm, WEFT_VALUES_OF(expand(vm, matrix, WEFT_CSR_ROWS),
                                          weft_array_copy(vm, matrix->indices, device),
                                          weft_array_copy(vm, matrix->values, device)));
}

WEFT_PRIMITIVE(sparse_to_array, "sparse->array", "matrix", 1, 1,
               "Return the sparse MATRIX as a dense array on its device.")
{
    return weft_array_result(vm, expand(vm, weft_arg_sparse(vm, argv, 0), WEFT_CSR_DENSE));
}

WEFT_PRIMITIVE(sparse_diagonal, "sparse-diagonal", "matrix", 1, 1,
               "Return the diagonal of the sparse MATRIX as a dense vector on its device.")
{
    return weft_array_result(vm, expand(vm, weft_arg_sparse(vm, argv, 0), WEFT_CSR_DIAGONAL));
}

WEFT_PRIMITIVE(sparse_matmul, "sparse-matmul", "matrix x", 2, 2,
               "Return the dense product of the sparse MATRIX and X, a real vector or matrix.")
{
    const weft_sparse *matrix = weft_arg_sparse(vm, argv, 0);
    const weft_view *given = weft_arg_array(vm, argv, 1);
    weft_dtype type = weft_promote(weft_sparse_values(matrix)->type, given->type);
    if (given->rank < 1 || given->rank > 2 || (type != WEFT_F32 && type != WEFT_F64))
        weft_raise_type(vm, argv, 1, "a real array with one or two axes");
    if (given->shape[0] != matrix->columns)
        WEFT_RAISE(vm, "the array must have a row for each column of the matrix", argv[0], argv[1]);
    weft_device *device = weft_common_device(vm, WEFT_VALUES_OF(matrix->values, argv[1]));
    weft_sparse parts = *matrix;
    parts.values = weft_array_widen(vm, parts.values, type);
    parts = weft_sparse_moved(vm, &parts, device);
    weft_value x = weft_array_contiguous(vm, weft_array_widen(vm, argv[1], type), device);
    int64_t shape[] = {matrix->rows, given->rank == 2 ? given->shape[1] : 1};
    weft_stream *stream = weft_current_stream(vm, device);
    weft_value result = weft_array_new_on(vm, device, stream, type, given->rank, shape);
    weft_csr csr = csr_of(&parts);
    WEFT_RUN(vm, weft_csr_multiply(stream, &csr, &weft_array_of(x)->view,
                                   &weft_array_of(result)->view, shape[1]));
    WEFT_KEEP(&parts);
    WEFT_KEEP(x);
    return weft_array_result(vm, result);
}
