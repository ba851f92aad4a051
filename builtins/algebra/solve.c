/* solve.c: linear systems, least squares, inverses and determinants.
 *
 * A matrix is factored, not its transpose: the pivots are then NumPy's, and do not depend on the
 * units of the unknowns. */
#include "builtins/algebra/task.h"
#include "src/number.h"

#include <math.h>

static const char singular_hint[] = "least-squares solves a system that has no single solution";

static double condition_limit(const weft_task *task)
{
    return 1 / weft_task_epsilon(task);
}

static weft_view columns_from(weft_view matrix, int64_t first)
{
    matrix.offset += first * matrix.strides[1];
    return weft_block(matrix, matrix.shape[0], matrix.shape[1] - first);
}

typedef struct attempt {
    weft_view matrix, right, solution;
    weft_factored system;
    double condition;
} attempt;

/* try_solving for a few columns on a GPU, where substitution is slow. Factoring the matrix with the
 * probes and the right side beside it does the forward half of that on the way. Gives its norm. */
static double solve_augmented(weft_task *task, weft_value array, attempt *self, weft_view *probes)
{
    int64_t order = self->matrix.shape[0], probe_count = weft_task_probe_count(task);
    weft_view whole = weft_task_matrix(task, order, order + probe_count + self->right.shape[1]);
    weft_view factors = weft_block(whole, order, order), sides = columns_from(whole, order);
    self->system = (weft_factored){factors, weft_task_pivots(task, order)};
    *probes = weft_task_probes(task, sides);
    self->solution = columns_from(sides, probe_count);
    weft_task_assign(task, self->solution, self->right);
    weft_task_assign(task, factors, self->matrix);
    double norm = weft_task_check(task, factors, array, false).norm;
    WEFT_TASK_RUN(task, &(weft_solver_call){.routine = WEFT_FACTOR_LU}, whole, self->system.pivots);
    weft_task_solve(task, &(weft_factored){.factors = factors}, false, sides);
    return norm;
}

/* Solve MATRIX, which stands for ARRAY, for RIGHT. A NaN in RIGHT reaches the solution. */
static attempt try_solving(weft_task *task, weft_value array, weft_view matrix, weft_view right)
{
    enum { FEW_COLUMNS = 64, LARGEST_ORDER = 46000 /* leaves room for them in 32 bits */ };
    attempt self = {.matrix = matrix, .right = right};
    int64_t order = matrix.shape[0];
    weft_view probes;
    double norm = 0;
    if (!weft_is_host(task->device) && right.shape[1] <= FEW_COLUMNS && order <= LARGEST_ORDER) {
        norm = solve_augmented(task, array, &self, &probes);
    } else if (order > FEW_COLUMNS && right.shape[1] > FEW_COLUMNS &&
               weft_view_count(&right) < INT32_MAX / 2) {
        /* One substitution serves the probes too. */
        int probe_count = weft_task_probe_count(task);
        weft_view sides = weft_task_matrix(task, order, probe_count + right.shape[1]);
        probes = weft_task_probes(task, sides);
        self.solution = columns_from(sides, probe_count);
        weft_task_assign(task, self.solution, right);
        norm = weft_task_factor(task, matrix, array, &self.system);
        weft_task_solve(task, &self.system, false, sides);
    } else {
        probes = weft_task_probes(task, weft_task_matrix(task, order, weft_task_probe_count(task)));
        self.solution = weft_task_copy(task, right);
        norm = weft_task_factor(task, matrix, array, &self.system);
        weft_task_solve(task, &self.system, false, probes);
        weft_task_solve(task, &self.system, false, self.solution);
    }
    self.condition = weft_task_condition(task, &self.system, probes, norm, condition_limit(task));
    return self;
}

/* Solve for RIGHT where MATRIX, which is ARRAY, has proved to have too large a CONDITION. That may
 * come from the units of its rows or columns alone. */
static weft_view solve_balanced(weft_task *task, weft_value array, weft_view matrix,
                                weft_view right, double condition)
{
    attempt best = {.condition = isnan(condition) ? INFINITY : condition};
    weft_scales scales, of_right, of_solution, unknowns = {NULL, NULL};
    for (weft_balancing way = 0;
         way < WEFT_BALANCING_COUNT && best.condition > sqrt(condition_limit(task)); way++) {
        if (!weft_task_find_scales(task, matrix, way, &scales))
            continue;
        weft_task_scale_sides(task, right, scales, &of_right, &of_solution);
        attempt next = try_solving(task, array, weft_task_scaled(task, matrix, scales),
                                   weft_task_scaled(task, right, of_right));
        if (next.condition < best.condition) {
            best = next;
            unknowns = of_solution;
        }
    }
    if (!isfinite(best.condition))
        WEFT_RAISE_HINT(task->vm, singular_hint, "the matrix is singular", array);
    if (best.condition >= condition_limit(task))
        WEFT_RAISE_HINT(task->vm,
                        task->type == WEFT_F32 ? "try f64, or least-squares" : singular_hint,
                        "the matrix is singular to working precision", array,
                        weft_intern(task->vm, "condition"), weft_flonum(task->vm, best.condition));
    weft_task_refine(task, &best.system, best.matrix, best.right, best.solution);
    return weft_task_scaled(task, best.solution, unknowns);
}

/* The rank of argument 2, which must have a row for each row of argument 1. */
static int right_side_rank(weft_vm *vm, const weft_value *argv)
{
    const weft_view *matrix = weft_arg_array(vm, argv, 0), *right = weft_arg_array(vm, argv, 1);
    if (right->rank != 1 && right->rank != 2)
        weft_raise_type(vm, argv, 1, "an array with one or two axes");
    if (right->shape[0] != matrix->shape[0])
        WEFT_RAISE(vm, "the matrix and the right side differ in their number of rows", argv[0],
                   argv[1]);
    return right->rank;
}

/* A copy of ARRAY at the top of a matrix with ROWS rows. */
static weft_view load_right_side(weft_task *task, weft_value array, int64_t rows)
{
    weft_view given = weft_task_operand(task, array);
    weft_view copy = rows > given.shape[0] ? weft_task_zeros(task, rows, given.shape[1])
                                           : weft_task_matrix(task, rows, given.shape[1]);
    weft_task_assign(task, weft_block(copy, given.shape[0], given.shape[1]), given);
    weft_task_check(task, copy, array, false);
    return copy;
}

WEFT_PRIMITIVE(linear_solve, "linear-solve", "a b", 2, 2,
               "Return the X for which A X = B. A is a square matrix; B is a vector or a matrix.\n"
               "It is an error if A is singular to working precision.\n"
               "(linear-solve (list->array '((2 0) (0 4))) (list->array '(2 2))) has 1.0 and 0.5")
{
    weft_task task;
    weft_task_begin_square(&task, vm, argv, 2, WEFT_FOR_SYSTEMS);
    int rank = right_side_rank(vm, argv);
    weft_view matrix = weft_task_operand(&task, argv[0]), right = weft_task_operand(&task, argv[1]);
    attempt first = try_solving(&task, argv[0], matrix, right);
    weft_view solution = first.condition < condition_limit(&task)
                             ? first.solution
                             : solve_balanced(&task, argv[0], matrix, right, first.condition);
    if (!isfinite(weft_task_summarize(&task, solution).largest)) {
        weft_task_check(&task, weft_task_copy(&task, right), argv[1], false);
        weft_task_check_result(&task, solution);
    }
    return weft_task_end(&task, weft_task_result(&task, solution, rank));
}

static weft_view identity_of(weft_task *task, int64_t order)
{
    weft_view identity = weft_task_zeros(task, order, order);
    weft_task_fill(task, weft_diagonal(identity), 1);
    return identity;
}

/* Invert MATRIX, which is ARRAY, and give its condition number, or a bound under the limit. */
static double try_inverting(weft_task *task, weft_value array, weft_view matrix, weft_view *inverse)
{
    weft_factored system;
    double norm = weft_task_factor(task, matrix, array, &system);
    /* The inverse of the transpose is the wanted one in row-major order. */
    weft_view transpose = identity_of(task, matrix.shape[0]);
    weft_solver_call call = {
        .routine = WEFT_INVERT_LU, .k = (int)matrix.shape[0], .transposed = true};
    WEFT_TASK_RUN(task, &call, system.factors, system.pivots, transpose);
    *inverse = weft_transposed(transpose);
    /* The transpose's norm needs no copy, but may fall short by a factor of the order. */
    double bound = norm * weft_task_summarize(task, transpose).norm * (double)matrix.shape[0];
    if (bound < condition_limit(task))
        return bound;
    return norm * weft_task_summarize(task, weft_task_copy(task, *inverse)).norm;
}

WEFT_PRIMITIVE(matrix_inverse, "matrix-inverse", "a", 1, 1,
               "Return the inverse of the square matrix A. It is an error if A is singular to\n"
               "working precision. To solve a system, linear-solve is quicker and more accurate.")
{
    weft_task task;
    weft_task_begin_square(&task, vm, argv, 1, WEFT_FOR_FACTORS);
    weft_view inverse, matrix = weft_task_operand(&task, argv[0]);
    double condition = try_inverting(&task, argv[0], matrix, &inverse);
    if (!(condition < condition_limit(&task))) {
        inverse =
            solve_balanced(&task, argv[0], matrix, identity_of(&task, matrix.shape[0]), condition);
        weft_task_check_result(&task, inverse);
    }
    return weft_task_end(&task, weft_task_result(&task, inverse, 2));
}

/* FRACTION times two to the EXPONENT, which no number of factors can overflow. */
typedef struct wide_number {
    double fraction;
    int64_t exponent;
} wide_number;

static wide_number determinant_of(weft_vm *vm, const weft_value *argv)
{
    weft_task task;
    weft_task_begin_square(&task, vm, argv, 1, WEFT_FOR_FACTORS);
    weft_view matrix = weft_task_operand(&task, argv[0]);
    weft_factored system;
    weft_task_factor(&task, matrix, argv[0], &system);
    const double *diagonal = weft_task_read(&task, weft_diagonal(system.factors));
    for (int64_t i = 0; i < matrix.shape[0]; i++) {
        if (!isfinite(diagonal[i])) {
            system = weft_task_factor_slowly(&task, matrix);
            diagonal = weft_task_read(&task, weft_diagonal(system.factors));
        }
    }
    const int32_t *pivots = weft_task_read_pivots(&task, system.pivots);
    wide_number product = {1, 0};
    for (int64_t i = 0; i < system.pivots.shape[0] && product.fraction != 0; i++) {
        int factor_exponent = 0, carry = 0;
        double factor = frexp(pivots[i] == i + 1 ? diagonal[i] : -diagonal[i], &factor_exponent);
        product.fraction = frexp(product.fraction * factor, &carry);
        product.exponent += factor_exponent + carry;
    }
    weft_task_end(&task, WEFT_VOID);
    return product.fraction == 0 ? (wide_number){0, 0} : product;
}

WEFT_PRIMITIVE(
    determinant, "determinant", "a", 1, 1,
    "Return the determinant of the square matrix A. That of a large matrix may round to\n"
    "zero or an infinity: see log-determinant.\n"
    "(determinant (list->array '((0 2) (4 0)))) => -8.0")
{
    wide_number product = determinant_of(vm, argv);
    return weft_flonum(vm, scalbln(product.fraction, product.exponent));
}

WEFT_PRIMITIVE(log_determinant, "log-determinant", "a", 1, 1,
               "Return two values: the sign of the determinant of A (-1.0, 0.0 or 1.0) and the\n"
               "natural logarithm of its magnitude.")
{
    wide_number product = determinant_of(vm, argv);
    double sign = (product.fraction > 0) - (product.fraction < 0);
    double logarithm = log(2 * fabs(product.fraction)) + (double)(product.exponent - 1) * M_LN2;
    return weft_values(vm, WEFT_VALUES_OF(weft_flonum(vm, sign), weft_flonum(vm, logarithm)));
}

/* The shortest solution of a square system that is short of rank. Both views are overwritten. */
/* Gives the solution, on the host. SQUARE comes from ARRAY, and neither operand changes. */
static weft_view solve_by_svd_on_host(weft_task *task, weft_value array, weft_view square,
                                      weft_view right, double cutoff)
{
    weft_device *device = task->device;
    weft_task_move(task, weft_device_cpu());
    weft_view work = weft_task_copy(task, square), solution = weft_task_copy(task, right);
    weft_solver_call call = {
        .routine = WEFT_SOLVE_BY_SVD, .k = (int)right.shape[1], .cutoff = cutoff};
    WEFT_TASK_RUN(task, &call, work, weft_task_matrix(task, square.shape[0], 1), solution);
    weft_task_check_convergence(task, array);
    weft_task_move(task, device);
    return solution;
}

/* cuSOLVER has no gelsd, and its eigensolver is several times quicker than its SVD. The symmetric
 * H = (0 A; A' 0) has A's singular values, with both signs, for eigenvalues, and its pseudoinverse
 * takes (B; 0) to (0; X). False, with RIGHT untouched, if the eigensolver does not converge. */
static bool solve_by_eigenvectors(weft_task *task, weft_view square, weft_view right, double cutoff)
{
    int64_t order = square.shape[0], twice = 2 * order, count = twice * right.shape[1];
    weft_view vectors = weft_task_zeros(task, twice, twice);
    weft_view values = weft_task_matrix(task, twice, 1), lower = weft_block(vectors, order, twice);
    lower.offset += order;
    weft_task_assign(task, weft_block(lower, order, order), weft_transposed(square));
    weft_solver_call call = {.routine = WEFT_SOLVE_EIGEN, .vectors = true};
    WEFT_TASK_RUN(task, &call, vectors, values);
    if (weft_task_info(task) > 0)
        return false;
    weft_view weights = weft_task_matrix(task, twice, right.shape[1]);
    weft_task_multiply(task, weights, weft_transposed(weft_block(vectors, order, twice)), right);
    const double *ascending = weft_task_read(task, values);
    double *scaled = weft_task_read(task, weights), least = cutoff * ascending[twice - 1];
    for (int64_t i = 0; i < count; i++) {
        double value = ascending[i % twice], opposite = ascending[twice - 1 - i % twice];
        scaled[i] = fabs(value) > least && fabs(opposite) > least ? scaled[i] / value : 0;
    }
    weft_task_write(task, weights, scaled, count);
    weft_task_multiply(task, right, lower, weights);
    return true;
}

/* Replace the top of RIGHT by the shortest least-squares solution for the triangle R of a QR
 * factorization of ARRAY, or for its transpose. */
static void solve_triangle(weft_task *task, weft_value array, const weft_factored *system,
                           bool transposed, weft_view right, double cutoff)
{
    /* The estimate can fall short, and the 1-norm can understate the ratio of singular values. */
    enum { MARGIN = 10, LARGEST_DOUBLED = 13000 };
    int64_t order = system->factors.shape[1];
    weft_view triangle = weft_task_copy(task, weft_block(system->factors, order, order));
    WEFT_RUN(task->vm, weft_matrix_clear_triangle(task->stream, &triangle, true));
    double limit = 1 / (MARGIN * fmax(cutoff, weft_task_epsilon(task)));
    double norm = weft_task_summarize(task, triangle).norm;
    weft_factored alone = {.factors = triangle};
    weft_view probes =
        weft_task_probes(task, weft_task_matrix(task, order, weft_task_probe_count(task)));
    weft_task_solve(task, &alone, false, probes);
    if (weft_task_condition(task, &alone, probes, norm, limit) < limit) {
        weft_task_solve(task, system, transposed, right);
        return;
    }
    weft_task_check_result(task, triangle);
    /* With many right sides or a huge order, twice as many rows would be too many for cuSOLVER. */
    bool suits_gpu = !weft_is_host(task->device) && order <= LARGEST_DOUBLED &&
                     weft_view_count(&right) <= INT32_MAX / 2;
    weft_view square = transposed ? weft_transposed(triangle) : triangle;
    weft_view top = weft_block(right, order, right.shape[1]), solution = weft_task_copy(task, top);
    if (!suits_gpu || !solve_by_eigenvectors(task, square, solution, cutoff))
        solution = solve_by_svd_on_host(task, array, square, top, cutoff);
    weft_task_assign(task, top, solution);
}

/* A QR factorization of A, or of its transpose, leaves a square problem. */
static weft_view solve_by_qr(weft_task *task, const weft_value *argv, double cutoff)
{
    weft_view a = weft_task_operand(task, argv[0]);
    bool is_tall = a.shape[0] >= a.shape[1];
    weft_factored system = {.factors = weft_task_copy(task, is_tall ? a : weft_transposed(a))};
    weft_task_check(task, system.factors, argv[0], false);
    weft_view solution = load_right_side(task, argv[1], system.factors.shape[0]);
    if (weft_view_count(&a) == 0)
        return solution;
    weft_view tau = weft_task_matrix(task, system.factors.shape[1], 1);
    WEFT_TASK_RUN(task, &(weft_solver_call){.routine = WEFT_FACTOR_QR}, system.factors, tau);
    weft_solver_call apply = {
        .routine = WEFT_APPLY_Q, .k = (int)solution.shape[1], .transposed = is_tall};
    if (is_tall)
        WEFT_TASK_RUN(task, &apply, system.factors, tau, solution);
    solve_triangle(task, argv[0], &system, !is_tall, solution, cutoff);
    if (!is_tall)
        WEFT_TASK_RUN(task, &apply, system.factors, tau, solution);
    return solution;
}

WEFT_PRIMITIVE(least_squares, "least-squares", "a b option ...", 2, WEFT_MANY,
               "Return the shortest X that minimizes the length of A X - B. B is a vector or a\n"
               "matrix. Singular values of A under 'cutoff times the largest count as zero; the\n"
               "default is the type's epsilon times the larger extent of A, as in NumPy.")
{
    weft_value option;
    weft_arg_options(vm, argc, argv, 2, (const char *[]){"cutoff", NULL}, &option);
    weft_task task;
    weft_task_begin(&task, vm, argv, 2, WEFT_FOR_SYSTEMS);
    int rank = right_side_rank(vm, argv);
    const int64_t *shape = weft_arg_array(vm, argv, 0)->shape;
    double cutoff = weft_task_epsilon(&task) * fmax((double)shape[0], (double)shape[1]);
    /* With millions of f32 rows that rule would discard everything. */
    cutoff = fmin(cutoff, 1e-3);
    if (option != WEFT_UNBOUND) {
        cutoff = weft_is_real(option) ? weft_real_to_double(vm, option) : NAN;
        if (!(cutoff >= 0 && cutoff < 1))
            WEFT_RAISE(vm, "cutoff must be at least 0 and less than 1", option);
    }
    weft_view solution = solve_by_qr(&task, argv, cutoff);
    weft_task_check_result(&task, solution);
    solution = weft_block(solution, shape[1], solution.shape[1]);
    return weft_task_end(&task, weft_task_result(&task, solution, rank));
}
