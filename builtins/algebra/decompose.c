/* decompose.c: the LU, Cholesky, QR, symmetric eigenvalue and singular value decompositions. */
#include "builtins/algebra/task.h"

#include <math.h>

static int64_t shorter_extent(weft_view matrix)
{
    return matrix.shape[matrix.shape[1] < matrix.shape[0]];
}

static bool full_option(weft_vm *vm, int argc, const weft_value *argv)
{
    weft_value full;
    weft_arg_options(vm, argc, argv, 1, (const char *[]){"full", NULL}, &full);
    if (full != WEFT_UNBOUND && !weft_is_boolean(full))
        WEFT_RAISE(vm, "full must be #t or #f", full);
    return full == WEFT_TRUE;
}

/* A row-major copy of the upper or lower triangle of MATRIX. */
static weft_view triangle_of(weft_task *task, weft_view matrix, bool upper)
{
    weft_view transpose = weft_task_copy(task, weft_transposed(matrix));
    WEFT_RUN(task->vm, weft_matrix_clear_triangle(task->stream, &transpose, !upper));
    return weft_transposed(transpose);
}

/* The row-major P for which A = P L U, where LAPACK has swapped A's ORDER rows as PIVOTS says. */
static weft_view permutation_of(weft_task *task, weft_view pivots, int64_t order)
{
    weft_view matrix = weft_transposed(weft_task_zeros(task, order, order));
    const int32_t *swaps = weft_task_read_pivots(task, pivots);
    int32_t *rows = weft_allocate_bytes(task->vm, (order + 1) * sizeof *rows);
    for (int32_t i = 0; i < order; i++)
        rows[i] = i;
    for (int64_t i = 0; i < pivots.shape[0]; i++) {
        int32_t row = rows[i];
        rows[i] = rows[swaps[i] - 1];
        rows[swaps[i] - 1] = row;
    }
    weft_view places = weft_task_pivots(task, order);
    WEFT_RUN(task->vm,
             weft_buffer_write(task->stream, places.buffer, 0, rows, order * sizeof *rows));
    WEFT_RUN(task->vm, weft_matrix_mark_rows(task->stream, &matrix, &places));
    return matrix;
}

WEFT_PRIMITIVE(lu, "lu", "a", 1, 1,
               "Return three values P, L and U for which A = P L U: a permutation matrix, a lower\n"
               "triangular one with ones on its diagonal, and an upper triangular one.")
{
    weft_task task;
    weft_task_begin(&task, vm, argv, 1, WEFT_FOR_FACTORS);
    weft_view matrix = weft_task_operand(&task, argv[0]);
    weft_factored system;
    weft_task_factor(&task, matrix, argv[0], &system);
    if (!isfinite(weft_task_summarize(&task, system.factors).largest))
        system = weft_task_factor_slowly(&task, matrix);
    weft_view factors = system.factors, pivots = system.pivots;
    int64_t rows = factors.shape[0], inner = shorter_extent(factors);
    weft_view lower = triangle_of(&task, weft_block(factors, rows, inner), false);
    weft_task_fill(&task, weft_diagonal(lower), 1);
    weft_view upper = triangle_of(&task, weft_block(factors, inner, factors.shape[1]), true);
    weft_value results[] = {weft_task_result(&task, permutation_of(&task, pivots, rows), 2),
                            weft_task_result(&task, lower, 2), weft_task_result(&task, upper, 2)};
    return weft_task_end(&task, weft_values(vm, WEFT_COUNT(results), results));
}

/* Whether each element of MATRIX is within FLOOR of its mirror image, or close to it for their own
 * size or that of their two diagonal elements. A large element elsewhere then hides nothing. */
static bool is_symmetric(weft_task *task, weft_view matrix, weft_matrix_summary summary,
                         double floor)
{
    /* Generous enough for the rounding in a computed covariance or inverse. */
    double tolerance = sqrt(weft_task_epsilon(task)), least = INFINITY;
    if (summary.asymmetry <= floor || summary.asymmetry > tolerance * summary.largest)
        return summary.asymmetry <= floor;
    int64_t order = matrix.shape[0];
    double *roots = weft_task_read(task, weft_diagonal(matrix));
    for (int64_t i = 0; i < order; i++) {
        least = fmin(least, fabs(roots[i]));
        roots[i] = sqrt(fabs(roots[i]));
    }
    if (summary.asymmetry <= tolerance * least)
        return true;
    const double *elements = weft_task_read(task, matrix);
    for (int64_t i = 0; i < order; i++) {
        for (int64_t j = 0; j < i; j++) {
            double element = elements[i * order + j], gap = fabs(element - elements[j * order + i]);
            if (gap > floor && gap > tolerance * roots[i] * roots[j] &&
                gap > tolerance * fabs(element))
                return false;
        }
    }
    return true;
}

/* A copy of the symmetric ARRAY, of which the UPPER or lower triangle will be used; on the host the
 * other is zero. The result is sensitive to no less than ROUNDINGS of the largest element. */
static weft_view copy_symmetric(weft_task *task, weft_value array, bool upper, double roundings)
{
    weft_view given = weft_transposed(weft_task_operand(task, array)), copy;
    weft_matrix_summary summary;
    if (weft_is_host(task->device)) {
        if (!weft_is_host(weft_view_device(&given)))
            given = weft_task_copy(task, given);
        copy = weft_task_matrix(task, given.shape[0], given.shape[1]);
        WEFT_RUN(task->vm, weft_matrix_copy_half(&copy, &given, upper, &summary));
        if (!isfinite(summary.asymmetry))
            weft_task_check(task, weft_task_copy(task, given), array, false);
    } else {
        copy = weft_task_copy(task, given);
        summary = weft_task_check(task, copy, array, true);
    }
    if (!is_symmetric(task, given, summary, roundings * weft_task_epsilon(task) * summary.largest))
        WEFT_RAISE_HINT(task->vm, "its symmetric part is (array/ (array+ a (array-transpose a)) 2)",
                        "the matrix is not symmetric", array);
    return copy;
}

/* The order of a leading block that is not positive definite, or 0. OpenBLAS takes a pivot that has
 * overflowed into a NaN for a positive one, and every later pivot is then a NaN too. */
static int64_t failed_order(weft_task *task, weft_view factor)
{
    int64_t order = factor.shape[0], info = weft_task_info(task);
    if (info > 0 || order == 0)
        return info;
    weft_view last = weft_block(factor, 1, 1);
    last.offset += order * order - 1;
    return isnan(*weft_task_read(task, last)) ? order : 0;
}

WEFT_PRIMITIVE(cholesky, "cholesky", "a", 1, 1,
               "Return the lower triangular L for which A = L L'. It is an error unless A is\n"
               "symmetric and positive definite.")
{
    weft_task task;
    weft_task_begin_square(&task, vm, argv, 1, WEFT_FOR_FACTORS);
    /* The upper factor is L in row-major order, but cuSOLVER is far quicker with the lower. */
    weft_solver_call call = {.routine = WEFT_FACTOR_CHOLESKY, .upper = weft_is_host(task.device)};
    weft_view factor = copy_symmetric(&task, argv[0], call.upper, 0);
    WEFT_TASK_RUN(&task, &call, factor);
    if (!weft_is_host(task.device))
        WEFT_RUN(vm, weft_matrix_clear_triangle(task.stream, &factor, call.upper));
    weft_value result = weft_task_result(&task, call.upper ? weft_transposed(factor) : factor, 2);
    int64_t order = failed_order(&task, factor);
    if (order > 0)
        WEFT_RAISE_HINT(
            vm, weft_format(vm, "its leading %ld by %ld block already is not", order, order),
            "the matrix is not positive definite", argv[0]);
    return weft_task_end(&task, result);
}

WEFT_PRIMITIVE(
    qr, "qr", "a option ...", 1, WEFT_MANY,
    "Return two values Q and R for which A = Q R. Q has orthonormal columns, as many as\n"
    "the shorter extent of A, and R is upper triangular. With 'full #t, Q is square.")
{
    bool full = full_option(vm, argc, argv);
    weft_task task;
    weft_task_begin(&task, vm, argv, 1, WEFT_FOR_FACTORS);
    weft_view a = weft_task_operand(&task, argv[0]);
    int64_t rows = a.shape[0], columns = a.shape[1], reflectors = shorter_extent(a);
    int64_t inner = full ? rows : reflectors;
    /* Q replaces the reflectors, and may be wider than they are. */
    weft_view storage = inner > columns ? weft_task_zeros(&task, rows, inner)
                                        : weft_task_matrix(&task, rows, columns);
    weft_view factors = weft_block(storage, rows, columns), q = weft_block(storage, rows, inner);
    weft_task_assign(&task, factors, a);
    double largest = weft_task_check(&task, factors, argv[0], false).largest;
    weft_view tau = weft_task_matrix(&task, reflectors, 1);
    WEFT_TASK_RUN(&task, &(weft_solver_call){.routine = WEFT_FACTOR_QR}, factors, tau);
    if (weft_task_may_overflow(&task, largest))
        weft_task_check_result(&task, factors);
    weft_view r = triangle_of(&task, weft_block(factors, inner, columns), true);
    if (reflectors == 0)
        weft_task_fill(&task, weft_diagonal(q), 1);
    WEFT_TASK_RUN(&task, (&(weft_solver_call){.routine = WEFT_FORM_Q, .k = (int)reflectors}), q,
                  tau);
    weft_value results[] = {weft_task_result(&task, q, 2), weft_task_result(&task, r, 2)};
    return weft_task_end(&task, weft_values(vm, WEFT_COUNT(results), results));
}

static weft_value solve_eigenproblem(weft_vm *vm, const weft_value *argv, bool vectors)
{
    weft_task task;
    weft_task_begin_square(&task, vm, argv, 1, WEFT_FOR_SPECTRA);
    weft_view matrix, values;
    for (;;) {
        matrix = copy_symmetric(&task, argv[0], false, 16);
        values = weft_task_matrix(&task, matrix.shape[0], 1);
        weft_solver_call call = {.routine = WEFT_SOLVE_EIGEN, .vectors = vectors};
        WEFT_TASK_RUN(&task, &call, matrix, values);
        if (weft_is_host(task.device) || weft_task_info(&task) == 0)
            break;
        /* cuSOLVER fails on some matrices of low rank. */
        weft_task_move(&task, weft_device_cpu());
    }
    weft_task_check_convergence(&task, argv[0]);
    weft_task_check_result(&task, values);
    weft_value result = weft_task_result(&task, values, 1);
    if (vectors)
        result = weft_values(vm, WEFT_VALUES_OF(result, weft_task_result(&task, matrix, 2)));
    return weft_task_end(&task, result);
}

WEFT_PRIMITIVE(symmetric_eigen, "symmetric-eigen", "a", 1, 1,
               "Return two values: the eigenvalues of the symmetric matrix A in ascending order,\n"
               "and a matrix whose columns are their orthonormal eigenvectors.")
{
    return solve_eigenproblem(vm, argv, true);
}

WEFT_PRIMITIVE(symmetric_eigenvalues, "symmetric-eigenvalues", "a", 1, 1,
               "Return the eigenvalues of the symmetric matrix A in ascending order.")
{
    return solve_eigenproblem(vm, argv, false);
}

/* The decomposition of a matrix that is at least as tall as it is wide. */
typedef struct singular_factors {
    weft_view given, work, values, left, right_transposed;
    double largest;
} singular_factors;

static void begin_svd(weft_task *task, weft_vm *vm, const weft_value *argv, singular_factors *svd)
{
    weft_task_begin(task, vm, argv, 1, WEFT_FOR_SPECTRA);
    weft_view a = weft_task_operand(task, argv[0]);
    svd->given = a.shape[0] > a.shape[1] ? a : weft_transposed(a);
    svd->work = weft_task_copy(task, svd->given);
    svd->largest = weft_task_check(task, svd->work, argv[0], false).largest;
    svd->values = weft_task_matrix(task, svd->work.shape[1], 1);
}

static void check_svd(weft_task *task, const singular_factors *svd, weft_value array)
{
    weft_task_check_convergence(task, array);
    if (weft_task_may_overflow(task, svd->largest))
        weft_task_check_result(task, svd->values);
}

/* cuSOLVER's polar method is many times quicker than its classical one, but perturbs a matrix that
 * is close to singular, and does not scale its input. Gives whether its answer is as good. */
static bool try_polar_svd(weft_task *task, singular_factors *svd, weft_solver_call call)
{
    enum { FEWEST_COLUMNS = 48 };
    if (weft_is_host(task->device) || (!call.vectors && svd->work.shape[1] < FEWEST_COLUMNS) ||
        svd->largest < 1e-8 || svd->largest > 1e8)
        return false;
    /* It may use room for the vectors even if they are not wanted. */
    if (!call.vectors) {
        svd->left = weft_task_matrix(task, svd->work.shape[0], svd->work.shape[1]);
        svd->right_transposed = weft_task_matrix(task, svd->work.shape[1], svd->work.shape[1]);
    }
    call.routine = WEFT_FACTOR_POLAR_SVD;
    WEFT_TASK_RUN(task, &call, svd->work, svd->values, svd->left, svd->right_transposed);
    if (call.perturbation == 0 && weft_task_info(task) == 0) {
        svd->right_transposed = weft_transposed(svd->right_transposed);
        return true;
    }
    weft_task_assign(task, svd->work, svd->given);
    return false;
}

WEFT_PRIMITIVE(svd, "svd", "a option ...", 1, WEFT_MANY,
               "Return three values U, S and VT for which A = U diag(S) VT. S holds the singular\n"
               "values in descending order; the columns of U and the rows of VT are orthonormal,\n"
               "and there are as many as the shorter extent of A. With 'full #t both are square.")
{
    bool full = full_option(vm, argc, argv);
    weft_task task;
    singular_factors svd;
    begin_svd(&task, vm, argv, &svd);
    int64_t rows = svd.work.shape[0], columns = svd.work.shape[1];
    svd.left = weft_task_zeros(&task, rows, full ? rows : columns);
    svd.right_transposed = weft_task_matrix(&task, columns, columns);
    weft_solver_call call = {.routine = WEFT_FACTOR_SVD, .vectors = true, .full = full};
    if (columns == 0)
        weft_task_fill(&task, weft_diagonal(svd.left), 1);
    else if (!try_polar_svd(&task, &svd, call))
        WEFT_TASK_RUN(&task, &call, svd.work, svd.values, svd.left, svd.right_transposed);
    check_svd(&task, &svd, argv[0]);

    bool is_tall = weft_arg_array(vm, argv, 0)->shape[0] > weft_arg_array(vm, argv, 0)->shape[1];
    weft_view u = is_tall ? svd.left : weft_transposed(svd.right_transposed);
    weft_view vt = is_tall ? svd.right_transposed : weft_transposed(svd.left);
    weft_value results[] = {weft_task_result(&task, u, 2), weft_task_result(&task, svd.values, 1),
                            weft_task_result(&task, vt, 2)};
    return weft_task_end(&task, weft_values(vm, WEFT_COUNT(results), results));
}

WEFT_PRIMITIVE(singular_values, "singular-values", "a", 1, 1,
               "Return the singular values of the matrix A in descending order.")
{
    weft_task task;
    singular_factors svd;
    begin_svd(&task, vm, argv, &svd);
    weft_solver_call call = {.routine = WEFT_FACTOR_SVD};
    if (!try_polar_svd(&task, &svd, call))
        WEFT_TASK_RUN(&task, &call, svd.work, svd.values);
    check_svd(&task, &svd, argv[0]);
    return weft_task_end(&task, weft_task_result(&task, svd.values, 1));
}
