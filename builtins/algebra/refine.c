/* refine.c: improving the solution of a system by iterative refinement. */
#include "builtins/algebra/task.h"

#include <math.h>

static void copy_magnitudes(weft_task *task, weft_view to, weft_view from)
{
    double *elements = weft_task_read(task, from);
    int64_t count = weft_view_count(&from);
    for (int64_t i = 0; i < count; i++)
        elements[i] = fabs(elements[i]);
    weft_task_write(task, to, elements, count);
}

/* It goes on for as long as it lessens the residuals that rounding does not explain. */
void weft_task_refine(weft_task *task, const weft_factored *system, weft_view matrix,
                      weft_view right, weft_view solution)
{
    enum { MOST_STEPS = 48 }; /* each gains up to a precision, and these span the type's range */
    int64_t order = matrix.shape[0], count = weft_view_count(&right);
    double rounding = 4 * sqrt((double)order) * weft_task_epsilon(task), last_worst = INFINITY;
    const double *wanted = weft_task_read(task, right);
    weft_view magnitudes = weft_task_matrix(task, order, order);
    weft_view work = weft_task_matrix(task, order, right.shape[1]);
    copy_magnitudes(task, magnitudes, matrix);
    for (int step = 0; step < MOST_STEPS; step++) {
        copy_magnitudes(task, work, solution);
        weft_task_multiply(task, work, magnitudes, work);
        const double *sizes = weft_task_read(task, work);
        weft_task_multiply(task, work, matrix, solution);
        double *residuals = weft_task_read(task, work), worst = 0;
        for (int64_t i = 0; i < count; i++) {
            residuals[i] = wanted[i] - residuals[i];
            /* Solving for these would only spread new errors. */
            if (!(fabs(residuals[i]) > rounding * sizes[i]))
                residuals[i] = 0;
            worst = fmax(worst, fabs(residuals[i]));
        }
        if (worst == 0 || worst > last_worst / 2)
            return;
        last_worst = worst;
        weft_task_write(task, work, residuals, count);
        weft_task_solve(task, system, false, work);
        double *sums = weft_task_read(task, work);
        const double *earlier = weft_task_read(task, solution);
        for (int64_t i = 0; i < count; i++)
            sums[i] += earlier[i];
        weft_task_write(task, solution, sums, count);
    }
}
