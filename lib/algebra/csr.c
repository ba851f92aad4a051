/* csr.c: the product of compressed sparse rows with a dense matrix. */
#include "lib/algebra/algebra.h"

enum { GRAIN_PRODUCTS = 32768 /* worth a thread */ };

/* Threads share out steps, of which each row and each entry is one, so that rows of very different
 * lengths keep them equally busy. This is the first row that starts at STEP or later. */
static int64_t row_at(const weft_sparse_call *call, int64_t step)
{
    const int32_t *offsets = call->base.operands[0];
    int64_t low = 0, high = call->rows;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (offsets[middle] + middle < step)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* A strip is LANES columns of one row of the product, which stay in registers. */
#define DEFINE_ROWS(real)                                                                          \
    static inline __attribute__((always_inline)) void multiply_strip_##real(                       \
        const weft_sparse_call *call, int64_t row, int64_t column, int lanes)                      \
    {                                                                                              \
        const int32_t *offsets = call->base.operands[0], *indices = call->base.operands[1];        \
        const real *values = call->base.operands[2], *x = call->base.operands[3];                  \
        real sums[8] = {0};                                                                        \
        for (int64_t i = offsets[row]; i < offsets[row + 1]; i++) {                                \
            const real *from = x + indices[i] * call->width + column;                              \
            _Pragma("GCC unroll 8") for (int k = 0; k < lanes; k++) sums[k] +=                     \
                values[i] * from[k];                                                               \
        }                                                                                          \
        _Pragma("GCC unroll 8") for (int k = 0; k < lanes; k++)(                                   \
            (real *)call->base.operands[4])[row * call->width + column + k] = sums[k];             \
    }                                                                                              \
                                                                                                   \
    static void multiply_rows_##real(void *context, int64_t begin, int64_t end)                    \
    {                                                                                              \
        const weft_sparse_call call = *(const weft_sparse_call *)context;                          \
        for (int64_t row = row_at(context, begin), last = row_at(context, end); row < last;        \
             row++) {                                                                              \
            int64_t column = 0;                                                                    \
            for (; column + 8 <= call.width; column += 8)                                          \
                multiply_strip_##real(&call, row, column, 8);                                      \
            if (call.width & 4)                                                                    \
                multiply_strip_##real(&call, row, column, 4);                                      \
            switch (call.width & 3) {                                                              \
            case 1: multiply_strip_##real(&call, row, call.width - 1, 1); break;                   \
            case 2: multiply_strip_##real(&call, row, call.width - 2, 2); break;                   \
            case 3: multiply_strip_##real(&call, row, call.width - 3, 3); break;                   \
            default: break;                                                                        \
            }                                                                                      \
        }                                                                                          \
    }                                                                                              \
                                                                                                   \
    static void multiply_vector_##real(void *context, int64_t begin, int64_t end)                  \
    {                                                                                              \
        const weft_sparse_call *call = context;                                                    \
        const int32_t *offsets = call->base.operands[0], *indices = call->base.operands[1];        \
        const real *values = call->base.operands[2], *x = call->base.operands[3];                  \
        __typeof__(real) *restrict y = call->base.operands[4];                                     \
        int64_t row = row_at(call, begin), last_row = row_at(call, end);                           \
        for (int64_t i = offsets[row]; row < last_row; row++) {                                    \
            real sum = 0;                                                                          \
            int64_t last = offsets[row + 1];                                                       \
            /* In a long row, each addition would wait for the one before. */                      \
            for (; __builtin_expect(i + 32 <= last, 0); i += 4)                                    \
                sum += (values[i] * x[indices[i]] + values[i + 1] * x[indices[i + 1]]) +           \
                       (values[i + 2] * x[indices[i + 2]] + values[i + 3] * x[indices[i + 3]]);    \
            for (; i < last; i++)                                                                  \
                sum += values[i] * x[indices[i]];                                                  \
            y[row] = sum;                                                                          \
        }                                                                                          \
    }
DEFINE_ROWS(float)
DEFINE_ROWS(double)

static weft_rt_status multiply_on_host(void *context, void *native_stream)
{
    static void (*const bodies[2][2])(void *, int64_t,
                                      int64_t) = {{multiply_rows_float, multiply_vector_float},
                                                  {multiply_rows_double, multiply_vector_double}};
    (void)native_stream;
    const weft_sparse_call *call = context;
    weft_parallel_for(call->rows + call->count, GRAIN_PRODUCTS / call->width,
                      bodies[call->type == WEFT_F64][call->width == 1], context);
    return WEFT_RT_OK;
}

/* LANES neighbouring threads share each element of Y. */
static weft_gpu_kernel product_kernel = {
    .entry = "sparse_product",
    .source = "KERNEL void sparse_product(GLOBAL const int *offsets, GLOBAL const int *indices,\n"
              "    GLOBAL const real *values, GLOBAL const real *x, s64 x_offset,\n"
              "    GLOBAL real *y, s64 count, s64 width, int lanes) {\n"
              "    SHARED real parts[THREADS];\n"
              "    int lane = THREAD & (lanes - 1), groups = THREADS / lanes;\n"
              "    for (s64 first = BLOCK * groups; first < count; first += BLOCKS * groups) {\n"
              "        s64 item = first + THREAD / lanes;\n"
              "        real sum = 0;\n"
              "        if (item < count) {\n"
              "            s64 row = width == 1 ? item : item / width, end = offsets[row + 1];\n"
              "            GLOBAL const real *column = x + x_offset + (item - row * width);\n"
              "            for (s64 i = (s64)offsets[row] + lane; i < end; i += lanes)\n"
              "                sum += values[i] * column[indices[i] * width];\n"
              "        }\n"
              "        parts[THREAD] = sum;\n"
              "        BARRIER();\n"
              "        if (lane == 0 && item < count) {\n"
              "            for (int k = 1; k < lanes; k++) sum += parts[THREAD + k];\n"
              "            y[item] = sum;\n"
              "        }\n"
              "        BARRIER();\n"
              "    }\n"
              "}\n"};

static weft_rt_status multiply_by_kernel(weft_stream *stream, const weft_csr *a, const weft_view *x,
                                         const weft_view *y, int64_t width)
{
    enum { BUSY_THREADS = 1 << 16 };
    int64_t count = a->rows * width, per_row = a->values.shape[0] / a->rows;
    int32_t lanes = 1;
    while (lanes < 32 && (int64_t)lanes * 4 * width <= per_row)
        lanes *= 2;
    /* More lanes shorten the longest row's work, until starting them takes longer than it does. */
    while (lanes < WEFT_ALGEBRA_THREADS &&
           a->longest_row / lanes > 8 + count * lanes / BUSY_THREADS)
        lanes *= 2;
    weft_argument arguments[] = {weft_argument_buffer(&a->offsets, WEFT_READ),
                                 weft_argument_buffer(&a->indices, WEFT_READ),
                                 weft_argument_buffer(&a->values, WEFT_READ),
                                 weft_argument_buffer(x, WEFT_READ),
                                 WEFT_ARGUMENT_VALUE(x->offset),
                                 weft_argument_buffer(y, WEFT_WRITE),
                                 WEFT_ARGUMENT_VALUE(count),
                                 WEFT_ARGUMENT_VALUE(width),
                                 WEFT_ARGUMENT_VALUE(lanes)};
    return weft_gpu_kernel_launch(stream, &product_kernel, y->type, count * lanes,
                                  &WEFT_LAUNCH_OF(arguments));
}

/* cuSPARSE takes several launches, and is slower on short rows, but shares out long ones better. */
static bool suits_cusparse(const weft_csr *a, int64_t width)
{
    enum { SHORT_ROW = 24, LONG_ROW = 1024, MANY_PRODUCTS = 1 << 18 };
    return a->longest_row >
           ((double)a->values.shape[0] * (double)width < MANY_PRODUCTS ? LONG_ROW : SHORT_ROW);
}

weft_rt_status weft_csr_multiply(weft_stream *stream, const weft_csr *a, const weft_view *x,
                                 const weft_view *y, int64_t width)
{
    weft_sparse_call call = {.type = y->type,
                             .rows = a->rows,
                             .columns = a->columns,
                             .count = a->values.shape[0],
                             .width = width};
    if (call.count == 0 || width == 0)
        return weft_fill(stream, y, &(double){0});
    weft_device *device = weft_stream_device(stream);
    weft_call_function *function = multiply_on_host;
    if (weft_kind_of(device) != WEFT_DEVICE_CPU &&
        (!suits_cusparse(a, width) ||
         weft_library_find(device, WEFT_TOPIC_SPARSE, &function) != WEFT_RT_OK))
        return multiply_by_kernel(stream, a, x, y, width);
    weft_operand operands[] = {{&a->offsets, WEFT_READ}, {&a->indices, WEFT_READ},
                               {&a->values, WEFT_READ},  {x, WEFT_READ},
                               {y, WEFT_WRITE},          {0}};
    return weft_library_run(stream, "sparse product", function, &call.base, operands);
}
