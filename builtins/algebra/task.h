/* task.h: one call of a dense-algebra procedure, with its temporary matrices.
 *
 * A task works on copies, so no input is ever overwritten. If it raises, the collector frees them.
 * LAPACK wants column-major storage, and a row-major array is the column-major storage of its
 * transpose, so procedures work on the transpose wherever that saves rearranging. */
#ifndef WEFT_BUILTINS_ALGEBRA_TASK_H
#define WEFT_BUILTINS_ALGEBRA_TASK_H

#include "builtins/array/array.h"
#include "lib/algebra/algebra.h"

enum { WEFT_TASK_MAX_ARRAYS = 64 };

typedef struct weft_task {
    weft_vm *vm;
    weft_device *home;   /* where the results go */
    weft_device *device; /* where the work is done: the host or a CUDA device */
    weft_stream *stream;
    weft_call_function *solver;
    weft_dtype type;
    weft_view info;
    bool has_run; /* whether INFO has been set */
    weft_value arrays[WEFT_TASK_MAX_ARRAYS];
    int array_count;
} weft_task;

/* Up to the elements of a square of this order, LAPACK and two transfers take less time than
 * cuSOLVER's launches. */
typedef enum weft_crossover {
    WEFT_FOR_FACTORS = 128,
    WEFT_FOR_SPECTRA = 160,
    WEFT_FOR_SYSTEMS = 208,
} weft_crossover;

/* Check that the first COUNT arguments are real arrays, the first of them a matrix, and choose the
 * type and the device. */
void weft_task_begin(weft_task *task, weft_vm *vm, const weft_value *argv, int count,
                     weft_crossover order);
/* The same, for a square matrix. */
void weft_task_begin_square(weft_task *task, weft_vm *vm, const weft_value *argv, int count,
                            weft_crossover order);
/* Do the rest of the work on DEVICE. */
void weft_task_move(weft_task *task, weft_device *device);
/* Free the temporaries and return RESULT. */
weft_value weft_task_end(weft_task *task, weft_value result);

/* The machine epsilon of the task's type. */
double weft_task_epsilon(const weft_task *task);

/* Views are matrices: a vector is one column. */
weft_view weft_transposed(weft_view matrix);
weft_view weft_block(weft_view matrix, int64_t rows, int64_t columns); /* the top left */
weft_view weft_diagonal(weft_view matrix);

/* A column-major temporary with leftover contents. */
weft_view weft_task_matrix(weft_task *task, int64_t rows, int64_t columns);
weft_view weft_task_zeros(weft_task *task, int64_t rows, int64_t columns);
weft_view weft_task_pivots(weft_task *task, int64_t count);
void weft_task_assign(weft_task *task, weft_view to, weft_view from);
void weft_task_fill(weft_task *task, weft_view to, double value);
void weft_task_multiply(weft_task *task, weft_view to, weft_view left, weft_view right);
/* A column-major copy. */
weft_view weft_task_copy(weft_task *task, weft_view matrix);
/* ARRAY as a matrix of the task's type, on any device and with any strides. Do not write to it. */
weft_view weft_task_operand(weft_task *task, weft_value array);

/* Refuse ARRAY, of which COPY is a column-major copy, if it holds a NaN or an infinity. */
weft_matrix_summary weft_task_check(weft_task *task, weft_view copy, weft_value array,
                                    bool with_asymmetry);
weft_matrix_summary weft_task_summarize(weft_task *task, weft_view matrix); /* column-major */
/* Whether orthogonal transformations could overflow on elements up to LARGEST. */
bool weft_task_may_overflow(const weft_task *task, double largest);
/* Refuse a column-major result that has overflowed. */
void weft_task_check_result(weft_task *task, weft_view result);

/* Run CALL on A and up to three more operands; its type, m and n are filled in here. It does
 * nothing if A is empty. */
void weft_task_run(weft_task *task, weft_solver_call *call, weft_view a, int count,
                   const weft_view *operands);
#define WEFT_TASK_RUN(task, call, a, ...)                                                          \
    weft_task_run(task, call, a,                                                                   \
                  sizeof((weft_view[]){{0}, ##__VA_ARGS__}) / sizeof(weft_view) - 1,               \
                  (weft_view[]){{0}, ##__VA_ARGS__} + 1)
/* LAPACK's `info' from the latest routine on a matrix that is not empty. It waits. */
int weft_task_info(weft_task *task);
/* Refuse ARRAY if the latest routine, an iterative one, gave up on it. */
void weft_task_check_convergence(weft_task *task, weft_value array);

/* The elements of MATRIX in column-major order, in collected memory. */
double *weft_task_read(weft_task *task, weft_view matrix);
int32_t *weft_task_read_pivots(weft_task *task, weft_view pivots);
/* Fill the first COUNT elements of the temporary COLUMN. */
void weft_task_write(weft_task *task, weft_view column, const double *values, int64_t count);

/* MATRIX as a row-major array on the operands' device. With RANK 1 it has one column. */
weft_value weft_task_result(weft_task *task, weft_view matrix, int rank);

/* factored.c */

/* A factored square matrix: LU factors if PIVOTS has a buffer, else the upper triangle of FACTORS.
 */
typedef struct weft_factored {
    weft_view factors, pivots;
} weft_factored;

/* Replace the columns of RIGHT by the solutions of the system, or of its transpose. */
void weft_task_solve(weft_task *task, const weft_factored *system, bool transposed,
                     weft_view right);

/* Factor MATRIX, which is ARRAY or its transpose. Gives its norm; weft_task_info tells of a zero
 * pivot. */
double weft_task_factor(weft_task *task, weft_view matrix, weft_value array, weft_factored *system);
/* Factor MATRIX again, because its factors were not finite. OpenBLAS and cuSOLVER multiply by a
 * pivot's reciprocal, which overflows for the subnormal pivots that a low rank can produce. */
weft_factored weft_task_factor_slowly(weft_task *task, weft_view matrix);

/* Fill the first columns of the temporary ROOM with that many irregular vectors, and give them. */
int weft_task_probe_count(const weft_task *task);
weft_view weft_task_probes(weft_task *task, weft_view room);
/* An estimate of the condition number, in the 1-norm, of a matrix whose norm is NORM; 0 if it is
 * far under LIMIT, and no finite number after a zero pivot. SOLVED holds the system's solutions for
 * the probes, and is overwritten. */
double weft_task_condition(weft_task *task, const weft_factored *system, weft_view solved,
                           double norm, double limit);

/* balance.c */

/* Powers of two: element (i, j) is divided by two to the ROWS[i] + COLUMNS[j]. */
typedef struct weft_scales {
    const int *rows, *columns;
} weft_scales;

/* The means of the exponents give the same matrix whatever its units were, also where most of it is
 * zero. The largest magnitudes are not misled by elements that are only noise. */
typedef enum weft_balancing {
    WEFT_BALANCE_MEANS_FIRST,
    WEFT_BALANCE_ROWS_FIRST,
    WEFT_BALANCE_COLUMNS_FIRST,
    WEFT_BALANCING_COUNT,
} weft_balancing;

/* The scales that bring the largest magnitude in each row and each column of the square MATRIX to
 * about 1. Gives whether that can change how it is factored. */
bool weft_task_find_scales(weft_task *task, weft_view matrix, weft_balancing way,
                           weft_scales *scales);
/* The scales for RIGHT, and those that then restore the solution. They put each column near the top
 * of the type's range, since an element that underflowed could be a large one once restored. */
void weft_task_scale_sides(weft_task *task, weft_view right, weft_scales of_matrix,
                           weft_scales *of_right, weft_scales *of_solution);
/* A copy of MATRIX divided by SCALES. */
weft_view weft_task_scaled(weft_task *task, weft_view matrix, weft_scales scales);

/* refine.c */

/* Improve the SOLUTION of MATRIX, whose factors are SYSTEM, for RIGHT. Scaling may have left the
 * unknowns of very different sizes, and the small ones then inherit the errors of the large. */
void weft_task_refine(weft_task *task, const weft_factored *system, weft_view matrix,
                      weft_view right, weft_view solution);

#endif
