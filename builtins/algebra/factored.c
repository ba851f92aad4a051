/* factored.c: factoring a matrix, solving with its factors, and estimating its condition number.
 *
 * Rounding seldom leaves a singular matrix with a pivot of exactly zero, so pivots alone would let
 * garbage through. One step of Hager's method costs at most two solves on any device. It is a lower
 * bound that is tight when one direction dominates the inverse, as it does close to singularity. */
#include "builtins/algebra/task.h"

#include <math.h>

double weft_task_factor(weft_task *task, weft_view matrix, weft_value array, weft_factored *system)
{
    system->factors = weft_task_copy(task, matrix);
    system->pivots = weft_task_pivots(task, weft_diagonal(matrix).shape[0]);
    double norm = weft_task_check(task, system->factors, array, false).norm;
    WEFT_TASK_RUN(task, &(weft_solver_call){.routine = WEFT_FACTOR_LU}, system->factors,
                  system->pivots);
    return norm;
}

weft_factored weft_task_factor_slowly(weft_task *task, weft_view matrix)
{
    weft_factored system;
    weft_task_move(task, weft_device_cpu());
    system.factors = weft_task_copy(task, matrix);
    system.pivots = weft_task_pivots(task, weft_diagonal(matrix).shape[0]);
    WEFT_TASK_RUN(task, &(weft_solver_call){.routine = WEFT_FACTOR_LU_SLOWLY}, system.factors,
                  system.pivots);
    weft_task_check_result(task, system.factors);
    return system;
}

void weft_task_solve(weft_task *task, const weft_factored *system, bool transposed, weft_view right)
{
    weft_solver_call call = {.k = (int)right.shape[1], .transposed = transposed};
    if (system->pivots.buffer) {
        call.routine = WEFT_SOLVE_LU;
        WEFT_TASK_RUN(task, &call, system->factors, system->pivots, right);
    } else {
        call.routine = WEFT_SOLVE_TRIANGLE;
        WEFT_TASK_RUN(task, &call, system->factors, right);
    }
}

/* On a GPU, solving for more columns costs little, and makes the second solve rare. */
int weft_task_probe_count(const weft_task *task)
{
    return weft_is_host(task->device) ? 1 : 3;
}

weft_view weft_task_probes(weft_task *task, weft_view room)
{
    weft_view probes = weft_block(room, room.shape[0], weft_task_probe_count(task));
    int64_t count = weft_view_count(&probes);
    /* Irregular values, which no simple null vector is orthogonal to. */
    double *values = weft_allocate_bytes(task->vm, (count + 1) * sizeof *values);
    uint32_t state = 1;
    for (int64_t i = 0; i < count; i++) {
        state = state * 1664525 + 1013904223;
        values[i] = (int32_t)state / 0x1p31;
    }
    weft_task_write(task, probes, values, count);
    return probes;
}

/* The 1-norm of the longest of COUNT vectors of ORDER elements, which is left in *LONGEST. */
static double longest_of(double *vectors, int64_t order, int64_t count, double **longest)
{
    double most = -1;
    for (int64_t k = 0; k < count; k++, vectors += order) {
        double length = 0;
        for (int64_t i = 0; i < order; i++)
            length += fabs(vectors[i]);
        if (!(length <= most)) {
            most = isnan(length) ? INFINITY : length;
            *longest = vectors;
        }
    }
    return most;
}

double weft_task_condition(weft_task *task, const weft_factored *system, weft_view solved,
                           double norm, double limit)
{
    int64_t order = system->factors.shape[1], count = solved.shape[1];
    double *signs = weft_task_read(task, weft_block(solved, order, count));
    double length = longest_of(signs, order, count, &signs);
    if (isinf(length))
        return INFINITY;
    /* The chance that one probe falls short of the inverse's norm by some factor is at most that
     * factor, so all of them do by this one at most once in a million. */
    if (norm * length < pow(1e-6, 1.0 / (double)count) * limit)
        return 0;
    for (int64_t i = 0; i < order; i++)
        signs[i] = copysign(1, signs[i]);
    weft_view column = weft_block(solved, solved.shape[0], 1);
    weft_task_write(task, column, signs, order);
    weft_task_solve(task, system, true, column);
    double *largest = weft_task_read(task, weft_block(column, order, 1));
    return norm * longest_of(largest, 1, order, &largest);
}
