/* task.c: where dense algebra runs, and the temporaries that it runs on. */
#include "builtins/algebra/task.h"

#include <float.h>
#include <math.h>

/* From this many multiply-adds, a GPU repays the transfers and its own start. */
#define LARGE_WORK 4e9

static bool has_cusolver(weft_device *device)
{
    weft_call_function *function = NULL;
    return weft_kind_of(device) == WEFT_DEVICE_CUDA &&
           weft_library_find(device, WEFT_TOPIC_SOLVER, &function) == WEFT_RT_OK;
}

static bool has_room(weft_device *device, double elements)
{
    /* The decompositions with the most workspace need about this many copies. */
    enum { COPIES = 12 };
    size_t free_bytes = 0, total_bytes = 0;
    return weft_memory_available(device, &free_bytes, &total_bytes) == WEFT_RT_OK &&
           elements * sizeof(double) * COPIES < (double)free_bytes;
}

static weft_device *choose_device(const weft_task *task, const weft_view *matrix, int64_t elements,
                                  weft_crossover order)
{
    weft_device *host = weft_device_cpu();
    if (elements <= (int64_t)order * order)
        return host;
    if (task->home != host)
        return has_cusolver(task->home) ? task->home : host;
    if ((double)elements * fmin((double)matrix->shape[0], (double)matrix->shape[1]) < LARGE_WORK)
        return host;
    weft_device *current = weft_current_device(task->vm);
    return has_cusolver(current) && has_room(current, (double)elements) ? current : host;
}

static weft_view temporary(weft_task *task, weft_dtype type, int64_t rows, int64_t columns)
{
    if ((double)rows * (double)columns > INT32_MAX)
        WEFT_RAISE(task->vm, "a matrix may have at most 2147483647 elements",
                   WEFT_LIST(task->vm, weft_fixnum(rows), weft_fixnum(columns)));
    weft_value array = weft_array_new_on(task->vm, task->device, task->stream, type, 2,
                                         (int64_t[]){columns, rows});
    if (task->array_count == WEFT_TASK_MAX_ARRAYS)
        WEFT_RAISE(task->vm, "too many temporary matrices");
    task->arrays[task->array_count++] = array;
    return weft_transposed(weft_array_of(array)->view);
}

void weft_task_move(weft_task *task, weft_device *device)
{
    task->device = device;
    task->stream = weft_current_stream(task->vm, device);
    WEFT_RUN(task->vm, weft_library_find(device, WEFT_TOPIC_SOLVER, &task->solver));
    task->info = temporary(task, WEFT_S32, 1, 1);
    task->has_run = false;
}

void weft_task_begin(weft_task *task, weft_vm *vm, const weft_value *argv, int count,
                     weft_crossover order)
{
    const weft_view *matrix = weft_arg_array(vm, argv, 0);
    if (matrix->rank != 2)
        weft_raise_type(vm, argv, 0, "a matrix, an array with two axes");
    weft_dtype type = matrix->type;
    int64_t elements = 0;
    for (int i = 0; i < count; i++) {
        const weft_view *view = weft_arg_array(vm, argv, i);
        if (weft_dtype_is_complex(view->type))
            weft_raise_type(vm, argv, i, "a real array");
        for (int axis = 0; axis < view->rank; axis++)
            if (view->shape[axis] > INT32_MAX)
                WEFT_RAISE(vm, "an extent may be at most 2147483647", argv[i]);
        type = weft_promote(type, view->type);
        elements = weft_view_count(view) > elements ? weft_view_count(view) : elements;
    }
    if (elements > INT32_MAX)
        WEFT_RAISE(vm, "a matrix may have at most 2147483647 elements", argv[0]);
    task->vm = vm;
    task->array_count = 0;
    task->type = type == WEFT_F32 ? WEFT_F32 : WEFT_F64;
    task->home = weft_common_device(vm, count, argv);
    weft_task_move(task, choose_device(task, matrix, elements, order));
}

void weft_task_begin_square(weft_task *task, weft_vm *vm, const weft_value *argv, int count,
                            weft_crossover order)
{
    const weft_view *matrix = weft_arg_array(vm, argv, 0);
    if (matrix->rank != 2 || matrix->shape[0] != matrix->shape[1])
        weft_raise_type(vm, argv, 0, "a square matrix");
    weft_task_begin(task, vm, argv, count, order);
}

weft_value weft_task_end(weft_task *task, weft_value result)
{
    for (int i = 0; i < task->array_count; i++)
        weft_array_free(task->vm, task->arrays[i]);
    return weft_is_array(result) ? weft_array_result(task->vm, result) : result;
}

double weft_task_epsilon(const weft_task *task)
{
    return task->type == WEFT_F32 ? FLT_EPSILON : DBL_EPSILON;
}

weft_view weft_transposed(weft_view matrix)
{
    return weft_view_transposed(&matrix);
}

weft_view weft_block(weft_view matrix, int64_t rows, int64_t columns)
{
    matrix.shape[0] = rows;
    matrix.shape[1] = columns;
    return matrix;
}

weft_view weft_diagonal(weft_view matrix)
{
    matrix.strides[0] += matrix.strides[1];
    return weft_block(matrix, matrix.shape[matrix.shape[1] < matrix.shape[0]], 1);
}

weft_view weft_task_matrix(weft_task *task, int64_t rows, int64_t columns)
{
    return temporary(task, task->type, rows, columns);
}

weft_view weft_task_zeros(weft_task *task, int64_t rows, int64_t columns)
{
    weft_view matrix = weft_task_matrix(task, rows, columns);
    weft_task_fill(task, weft_transposed(matrix), 0);
    return matrix;
}

weft_view weft_task_pivots(weft_task *task, int64_t count)
{
    return temporary(task, WEFT_S32, count, 1);
}

void weft_task_assign(weft_task *task, weft_view to, weft_view from)
{
    /* The runtime's quick paths are for row-major destinations. */
    if (to.strides[0] < to.strides[1]) {
        to = weft_transposed(to);
        from = weft_transposed(from);
    }
    WEFT_RUN(task->vm, weft_copy(weft_chosen_stream(task->vm), &to, &from));
}

void weft_task_fill(weft_task *task, weft_view to, double value)
{
    weft_element element =
        to.type == WEFT_F32 ? (weft_element){.f32 = (float)value} : (weft_element){.f64 = value};
    WEFT_RUN(task->vm, weft_fill(task->stream, &to, &element));
}

void weft_task_multiply(weft_task *task, weft_view to, weft_view left, weft_view right)
{
    WEFT_RUN(task->vm, weft_matmul(task->stream, &to, &left, &right, WEFT_PRECISION_NATIVE));
}

weft_view weft_task_copy(weft_task *task, weft_view matrix)
{
    weft_view copy = weft_task_matrix(task, matrix.shape[0], matrix.shape[1]);
    weft_task_assign(task, copy, matrix);
    return copy;
}

weft_view weft_task_operand(weft_task *task, weft_value array)
{
    weft_value widened = weft_array_widen(task->vm, array, task->type);
    if (widened != array)
        task->arrays[task->array_count++] = widened;
    weft_view view = *weft_array_view(task->vm, widened);
    if (view.rank == 1) {
        view.rank = 2;
        view.shape[1] = view.strides[1] = 1;
    }
    return view;
}

weft_matrix_summary weft_task_check(weft_task *task, weft_view copy, weft_value array,
                                    bool with_asymmetry)
{
    weft_matrix_summary summary;
    WEFT_RUN(task->vm, weft_matrix_summarize(task->stream, &copy, with_asymmetry, &summary));
    if (!isfinite(summary.largest))
        WEFT_RAISE(task->vm,
                   isnan(summary.largest) ? "the input holds a NaN" : "the input holds an infinity",
                   array);
    return summary;
}

weft_matrix_summary weft_task_summarize(weft_task *task, weft_view matrix)
{
    weft_matrix_summary summary;
    WEFT_RUN(task->vm, weft_matrix_summarize(task->stream, &matrix, false, &summary));
    return summary;
}

bool weft_task_may_overflow(const weft_task *task, double largest)
{
    /* Even a sum of the squares of all elements is then in range. */
    return largest * largest * INT32_MAX > (task->type == WEFT_F32 ? FLT_MAX : DBL_MAX);
}

void weft_task_check_result(weft_task *task, weft_view result)
{
    if (!isfinite(weft_task_summarize(task, result).largest))
        WEFT_RAISE_HINT(task->vm, "scale the input", "the result overflows its type",
                        weft_dtype_value(task->vm, task->type));
}

void weft_task_run(weft_task *task, weft_solver_call *call, weft_view a, int count,
                   const weft_view *operands)
{
    static const char *const names[] = {
        [WEFT_FACTOR_LU] = "getrf",         [WEFT_SOLVE_LU] = "getrs",
        [WEFT_INVERT_LU] = "getrs",         [WEFT_FACTOR_CHOLESKY] = "potrf",
        [WEFT_FACTOR_QR] = "geqrf",         [WEFT_FORM_Q] = "orgqr",
        [WEFT_APPLY_Q] = "ormqr",           [WEFT_SOLVE_TRIANGLE] = "trsm",
        [WEFT_SOLVE_EIGEN] = "syevd",       [WEFT_FACTOR_SVD] = "gesvd",
        [WEFT_FACTOR_POLAR_SVD] = "gesvdp", [WEFT_SOLVE_BY_SVD] = "gelsd",
        [WEFT_FACTOR_LU_SLOWLY] = "getrf2"};
    weft_operand list[WEFT_MAX_OPERANDS + 1] = {{&task->info, WEFT_WRITE}, {&a, WEFT_UPDATE}};
    for (int i = 0; i < count; i++)
        list[2 + i] = (weft_operand){&operands[i], WEFT_UPDATE};
    for (int i = 1; i < 2 + count; i++)
        if (weft_view_count(list[i].view) == 0)
            return;
    call->type = task->type;
    call->m = (int)a.shape[0];
    call->n = (int)a.shape[1];
    WEFT_RUN(task->vm,
             weft_library_run(task->stream, names[call->routine], task->solver, &call->base, list));
    task->has_run = true;
}

int weft_task_info(weft_task *task)
{
    int32_t info = 0;
    if (task->has_run)
        WEFT_RUN(task->vm, weft_buffer_read(task->info.buffer, 0, &info, sizeof info));
    if (info < 0)
        WEFT_RAISE(task->vm, "the library refused its argument number", weft_fixnum(-info));
    return info;
}

void weft_task_check_convergence(weft_task *task, weft_value array)
{
    if (weft_task_info(task) > 0)
        WEFT_RAISE(task->vm, "the decomposition did not converge", array);
}

/* The contents of MATRIX in column-major order, at the start of room for as many doubles. */
static void *download(weft_task *task, weft_view matrix)
{
    weft_view transpose = weft_transposed(matrix);
    if (!weft_view_is_contiguous(&transpose))
        matrix = weft_task_copy(task, matrix);
    size_t count = weft_view_count(&matrix), size = weft_dtype_size(matrix.type);
    void *data = weft_allocate_bytes(task->vm, (count + 1) * sizeof(double));
    if (count > 0)
        WEFT_RUN(task->vm,
                 weft_buffer_read(matrix.buffer, matrix.offset * size, data, count * size));
    return data;
}

double *weft_task_read(weft_task *task, weft_view matrix)
{
    double *values = download(task, matrix);
    if (task->type == WEFT_F32)
        for (int64_t i = weft_view_count(&matrix) - 1; i >= 0; i--)
            values[i] = ((const float *)values)[i];
    return values;
}

int32_t *weft_task_read_pivots(weft_task *task, weft_view pivots)
{
    return download(task, pivots);
}

void weft_task_write(weft_task *task, weft_view column, const double *values, int64_t count)
{
    const void *data = values;
    if (task->type == WEFT_F32) {
        float *singles = weft_allocate_bytes(task->vm, (count + 1) * sizeof *singles);
        for (int64_t i = 0; i < count; i++)
            singles[i] = (float)values[i];
        data = singles;
    }
    size_t size = weft_dtype_size(task->type);
    WEFT_RUN(task->vm, weft_buffer_write(task->stream, column.buffer, column.offset * size, data,
                                         count * size));
}

/* The temporary that MATRIX is the whole of, in row-major order, or #f. */
static weft_value take_temporary(weft_task *task, const weft_view *matrix)
{
    if (weft_view_device(matrix) != task->home || !weft_view_is_contiguous(matrix))
        return WEFT_FALSE;
    for (int i = 0; i < task->array_count; i++) {
        weft_value array = task->arrays[i];
        const weft_view *whole = &weft_array_of(array)->view;
        if (whole->buffer == matrix->buffer && weft_view_count(whole) == weft_view_count(matrix)) {
            task->arrays[i] = task->arrays[--task->array_count];
            return array;
        }
    }
    return WEFT_FALSE;
}

weft_value weft_task_result(weft_task *task, weft_view matrix, int rank)
{
    weft_value result = take_temporary(task, &matrix);
    if (result == WEFT_FALSE) {
        result = weft_array_new(task->vm, task->home, task->type, 2, matrix.shape);
        weft_task_assign(task, weft_array_of(result)->view, matrix);
    }
    /* Nothing else has seen the array yet, so it can take its shape in place. */
    weft_view *view = &weft_array_of(result)->view;
    view->rank = rank;
    view->shape[0] = matrix.shape[0];
    view->shape[1] = view->strides[0] = matrix.shape[1];
    view->strides[1] = 1;
    return result;
}
