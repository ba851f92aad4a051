/* balance.c: scaling the rows and columns of a matrix to like size.
 *
 * Partial pivoting goes wrong when rows are in very different units, and the condition number then
 * says little. Such matrices are rare, so this work is done on the host. */
#include "builtins/algebra/task.h"

#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>

/* For each row or column of the column-major ELEMENTS, the exponent of its largest finite magnitude
 * after the other direction has been scaled by EARLIER, which may be NULL. */
static int *exponents_of(weft_vm *vm, const double *elements, const int64_t shape[2], bool of_rows,
                         const int *earlier)
{
    int64_t count = shape[!of_rows];
    int *exponents = weft_allocate_bytes(vm, (count + 1) * sizeof *exponents);
    for (int64_t i = 0; i < count; i++)
        exponents[i] = INT_MIN;
    for (int64_t column = 0; column < shape[1]; column++) {
        for (int64_t row = 0; row < shape[0]; row++, elements++) {
            if (*elements == 0 || !isfinite(*elements))
                continue;
            int exponent = ilogb(*elements) - (earlier ? earlier[of_rows ? column : row] : 0);
            int *largest = &exponents[of_rows ? row : column];
            *largest = exponent > *largest ? exponent : *largest;
        }
    }
    for (int64_t i = 0; i < count; i++)
        exponents[i] = exponents[i] == INT_MIN ? 0 : exponents[i];
    return exponents;
}

/* Whether the EXPONENTS are far from each other, or near enough to the end of a type's range for
 * sums and reciprocals to overflow. */
static bool are_uneven(const int *exponents, int64_t count)
{
    enum { EVEN_SPREAD = 4, SAFE_EXPONENT = 90 };
    for (int64_t i = 0; i < count; i++)
        if (abs(exponents[i] - exponents[0]) > EVEN_SPREAD || abs(exponents[i]) > SAFE_EXPONENT)
            return true;
    return false;
}

/* A graph with a node for each row and then each column, and a link for each element that is not
 * zero. */
typedef struct graph {
    struct link {
        int32_t row, column;
    } * links;
    int64_t link_count, node_count;
    double *degrees, *exponent_sums;
} graph;

static double *zeros(weft_vm *vm, int64_t count)
{
    size_t bytes = (count + 1) * sizeof(double);
    return memset(weft_allocate_bytes(vm, bytes), 0, bytes);
}

static graph graph_of(weft_vm *vm, const double *elements, int32_t order)
{
    graph self = {.node_count = 2 * (int64_t)order};
    self.links = weft_allocate_bytes(vm, ((size_t)order * order + 1) * sizeof *self.links);
    self.degrees = zeros(vm, self.node_count);
    self.exponent_sums = zeros(vm, self.node_count);
    for (int32_t column = order; column < self.node_count; column++) {
        for (int32_t row = 0; row < order; row++, elements++) {
            if (*elements == 0)
                continue;
            double exponent = log2(fabs(*elements));
            self.links[self.link_count++] = (struct link){row, column};
            self.degrees[row]++;
            self.degrees[column]++;
            self.exponent_sums[row] += exponent;
            self.exponent_sums[column] += exponent;
        }
    }
    return self;
}

/* Store the product of the normal equations' matrix and VECTOR, and give its product with VECTOR.
 */
static double apply_graph(const graph *self, const double *vector, double *image)
{
    double form = 0;
    memset(image, 0, self->node_count * sizeof *image);
    for (const struct link *link = self->links; link < self->links + self->link_count; link++) {
        double sum = vector[link->row] + vector[link->column];
        image[link->row] += sum;
        image[link->column] += sum;
        form += sum * sum;
    }
    return form;
}

/* The exponents of the rows and columns whose sums fit those of the elements in least squares
 * (Curtis and Reid's scaling), by conjugate gradients. */
static double *fit_exponents(weft_vm *vm, const graph *self)
{
    int64_t count = self->node_count;
    double *fit = zeros(vm, count), *direction = zeros(vm, count), *image = zeros(vm, count);
    double *residual = self->exponent_sums, last_weight = INFINITY;
    for (int64_t step = 0; step < 4 * count; step++) {
        double weight = 0;
        for (int64_t i = 0; i < count; i++)
            weight += residual[i] * residual[i] / fmax(self->degrees[i], 1);
        /* Along a chain of links, small residuals add up. */
        if (weight < 1e-3 / (double)(count * count))
            break;
        for (int64_t i = 0; i < count; i++)
            direction[i] =
                residual[i] / fmax(self->degrees[i], 1) + weight / last_weight * direction[i];
        double length = weight / apply_graph(self, direction, image);
        for (int64_t i = 0; i < count; i++) {
            fit[i] += length * direction[i];
            residual[i] -= length * image[i];
        }
        last_weight = weight;
    }
    return fit;
}

/* The fitted exponents of the columns; NULL if they span so much of the type's range that a
 * solution might not survive being scaled to match. */
static int *fitted_columns(weft_task *task, const double *elements, int64_t order)
{
    graph links = graph_of(task->vm, elements, (int32_t)order);
    const double *fit = fit_exponents(task->vm, &links);
    int *exponents = weft_allocate_bytes(task->vm, (order + 1) * sizeof *exponents);
    for (int64_t i = 0; i < 2 * order; i++)
        if (!(fabs(fit[i]) < 0.75 * (task->type == WEFT_F32 ? FLT_MAX_EXP : DBL_MAX_EXP)))
            return NULL;
    for (int64_t i = 0; i < order; i++)
        exponents[i] = (int)lround(fit[order + i]);
    return exponents;
}

bool weft_task_find_scales(weft_task *task, weft_view matrix, weft_balancing way,
                           weft_scales *scales)
{
    int64_t order = matrix.shape[0];
    const double *elements = weft_task_read(task, matrix);
    const int *start = NULL;
    if (way == WEFT_BALANCE_MEANS_FIRST) {
        start = fitted_columns(task, elements, order);
        if (!start)
            return false;
    }
    bool rows_first = way != WEFT_BALANCE_COLUMNS_FIRST;
    int *first = exponents_of(task->vm, elements, matrix.shape, rows_first, start);
    int *second = exponents_of(task->vm, elements, matrix.shape, !rows_first, first);
    *scales = rows_first ? (weft_scales){first, second} : (weft_scales){second, first};
    return are_uneven(first, order) || are_uneven(second, order);
}

void weft_task_scale_sides(weft_task *task, weft_view right, weft_scales of_matrix,
                           weft_scales *of_right, weft_scales *of_solution)
{
    /* One precision of room is for the condition number, and one for sums. */
    int top =
        task->type == WEFT_F32 ? FLT_MAX_EXP - 2 * FLT_MANT_DIG : DBL_MAX_EXP - 2 * DBL_MANT_DIG;
    int *columns =
        exponents_of(task->vm, weft_task_read(task, right), right.shape, false, of_matrix.rows);
    int *opposites = weft_allocate_bytes(task->vm, (right.shape[1] + 1) * sizeof *opposites);
    for (int64_t i = 0; i < right.shape[1]; i++) {
        columns[i] -= top;
        opposites[i] = -columns[i];
    }
    *of_right = (weft_scales){of_matrix.rows, columns};
    *of_solution = (weft_scales){of_matrix.columns, opposites};
}

weft_view weft_task_scaled(weft_task *task, weft_view matrix, weft_scales scales)
{
    double *elements = weft_task_read(task, matrix), *at = elements;
    for (int64_t column = 0; column < matrix.shape[1]; column++)
        for (int64_t row = 0; row < matrix.shape[0]; row++, at++)
            *at = ldexp(*at, -scales.rows[row] - scales.columns[column]);
    weft_view copy = weft_task_matrix(task, matrix.shape[0], matrix.shape[1]);
    weft_task_write(task, copy, elements, at - elements);
    return copy;
}
