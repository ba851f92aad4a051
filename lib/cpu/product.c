/* product.c: weft's own matrix products on the CPU, for integers, thin shapes and want of BLAS. */
#include "lib/cpu/cpu.h"

#include <complex.h>

/* Twelve sums, two vectors of B and a factor fill AVX2's registers. */
enum { MOST_VECTORS = 2, ROWS = 6, DEPTH = 256 };
/* A task's part of A or of the result stays in the cache while the panels pass. */
enum { TASK_ELEMENTS = 32768, TASK_COLUMNS = 512 };
/* Multiply-adds that are worth a thread. */
#define GRAIN_PRODUCT 500000.0

/* Steps are in elements. */
typedef struct operand {
    void *start;
    int64_t down, along;
} operand;

/* A block of one product of the batch. */
typedef struct task {
    operand a, b, c;
    int64_t m, n, k;
    double alpha, beta;
} task;

typedef void routine(const task *work);

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 12")

/* NOLINTBEGIN(bugprone-macro-parentheses): two arguments are types */
#define DEFINE_PLAIN_PRODUCT(name, element, wide)                                                  \
    static void name(const task *work)                                                             \
    {                                                                                              \
        const element *a = work->a.start, *b = work->b.start;                                      \
        for (int64_t i = 0; i < work->m; i++) {                                                    \
            for (int64_t j = 0; j < work->n; j++) {                                                \
                wide sum = 0;                                                                      \
                for (int64_t l = 0; l < work->k; l++)                                              \
                    sum += (wide)a[i * work->a.down + l * work->a.along] *                         \
                           b[l * work->b.down + j * work->b.along];                                \
                element *out = (element *)work->c.start + i * work->c.down + j;                    \
                sum *= work->alpha;                                                                \
                *out = (element)(work->beta == 0 ? sum : sum + work->beta * *out);                 \
            }                                                                                      \
        }                                                                                          \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_PLAIN_PRODUCT(multiply_tiny_f32, float, double)
DEFINE_PLAIN_PRODUCT(multiply_c64, float complex, double complex)
DEFINE_PLAIN_PRODUCT(multiply_c128, double complex, double complex)

#define VECTOR_BYTES 16
#define TARGET
#define AT_WIDTH(name) name##_plain
#include "lib/cpu/routines.h"

#ifdef __x86_64__
#define VECTOR_BYTES 32
#define TARGET __attribute__((target("avx2,fma")))
#define AT_WIDTH(name) name##_avx2
#include "lib/cpu/routines.h"

#define VECTOR_BYTES 64
#define TARGET __attribute__((target("fma,avx512f,avx512bw,avx512dq")))
#define AT_WIDTH(name) name##_avx512
#include "lib/cpu/routines.h"
#endif

/* The widest that the processor has, unless a row of ROW_BYTES would leave them half empty. */
static routine *const *routines_for(int64_t row_bytes)
{
#ifdef __x86_64__
    if (row_bytes > 32 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq"))
        return routines_avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return routines_avx2;
#endif
    (void)row_bytes;
    return routines_plain;
}

bool weft_cpu_product_is_tiny(const weft_gemm_args *args)
{
    return (double)args->m * (double)args->n * (double)args->k <= 128;
}

typedef struct division {
    const weft_cpu_product *product;
    int64_t rows, columns; /* of a task */
} division;

static operand operand_at(char *memory, const weft_matrix *matrix, int64_t size, int64_t index,
                          int64_t row, int64_t column)
{
    int64_t down = weft_matrix_down(matrix), along = weft_matrix_along(matrix);
    int64_t at = matrix->offset + index * matrix->batch_stride + row * down + column * along;
    return (operand){memory + at * size, down, along};
}

static void run_tasks(void *context, int64_t begin, int64_t end)
{
    const division *plan = context;
    const weft_cpu_product *product = plan->product;
    const weft_gemm_args *args = &product->args;
    int64_t size = (int64_t)weft_dtype_size(args->type);
    routine *multiply = args->type == WEFT_F32 && weft_cpu_product_is_tiny(args)
                            ? multiply_tiny_f32
                            : routines_for(args->n * size)[args->type];
    int64_t across = weft_divide_up(args->n, plan->columns);
    int64_t down = weft_divide_up(args->m, plan->rows);
    int64_t index = begin / across / down, top = begin / across % down * plan->rows;
    int64_t left = begin % across * plan->columns;
    for (int64_t at = begin; at < end; at++) {
        multiply(&(task){operand_at(product->a, &args->a, size, index, top, 0),
                         operand_at(product->b, &args->b, size, index, 0, left),
                         operand_at(product->c, &args->c, size, index, top, left),
                         weft_min64(plan->rows, args->m - top),
                         weft_min64(plan->columns, args->n - left), args->k,
                         args->k > 0 ? args->alpha : 0, args->beta});
        left = left + plan->columns < args->n ? left + plan->columns : 0;
        if (left == 0)
            top = top + plan->rows < args->m ? top + plan->rows : 0;
        index += left == 0 && top == 0;
    }
}

void weft_cpu_multiply(const weft_cpu_product *product)
{
    const weft_gemm_args *args = &product->args;
    int64_t columns = weft_min64(args->n, TASK_COLUMNS);
    int64_t line = weft_max64(weft_min64(args->k, DEPTH), columns);
    int64_t blocks = args->batch * weft_divide_up(args->n, columns);
    int64_t bands = weft_divide_up(args->m, TASK_ELEMENTS / line);
    if ((double)args->m * (double)columns * (double)args->k >= 2 * GRAIN_PRODUCT) {
        size_t shares = (size_t)weft_divide_up(weft_cpu_thread_count(), blocks);
        bands = (int64_t)weft_round_up((size_t)bands, shares);
    }
    int64_t rows = weft_divide_up(args->m, bands * ROWS) * ROWS;
    /* Padding and fixed costs make a thin task dearer than its multiply-adds. */
    double each = (double)(rows + ROWS) * (double)(columns + 8) * (double)(args->k + 8);
    weft_parallel_for(blocks * weft_divide_up(args->m, rows), (int64_t)(GRAIN_PRODUCT / each),
                      run_tasks, &(division){product, rows, columns});
}

int weft_cpu_thin_side(void)
{
    return routines_for(0) == routines_plain ? 4 : 320;
}
