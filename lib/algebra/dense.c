/* dense.c: the passes over a matrix that LAPACK and cuSOLVER leave to their callers. */
#include "lib/algebra/algebra.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

enum {
    TILE = 32,
    BAND = 128,
    SEGMENT = 8192,         /* stands in for a column when no norm is wanted */
    GRAIN_ELEMENTS = 65536, /* worth a thread */
};

/* Magnitudes are compared by their bits, in which NaN is the largest. */
enum { LARGEST, NORM, ASYMMETRY, RESULT_COUNT };

typedef struct pass {
    void *data;
    int64_t rows, count; /* the last column may be short */
    bool is_double, below;
    const weft_view *source; /* of a copy */
    _Atomic uint64_t results[RESULT_COUNT];
} pass;

static void raise_to(_Atomic uint64_t *result, double value)
{
    uint64_t bits, seen = *result;
    value = fabs(value);
    memcpy(&bits, &value, sizeof bits);
    while (bits > seen && !atomic_compare_exchange_weak(result, &seen, bits)) {
    }
}

static int64_t smaller(int64_t left, int64_t right)
{
    return left < right ? left : right;
}

/* Compilers do not vectorize a floating-point maximum, so the vectors are spelled out. There are
 * two of each, so that one need not wait for the other. */
#define DEFINE_PASSES(real, magnitude, pattern)                                                    \
    static void measure_##real(void *context, int64_t begin, int64_t end)                          \
    {                                                                                              \
        enum { LANES = 16 / sizeof(real), STEP = 2 * LANES };                                      \
        typedef real lanes __attribute__((vector_size(16)));                                       \
        typedef int64_t bits __attribute__((vector_size(16)));                                     \
        pass *self = context;                                                                      \
        const bits sign = (bits)(-(lanes){0});                                                     \
        lanes largest[2] = {0};                                                                    \
        real norm = 0, most = 0;                                                                   \
        for (int64_t column = begin; column < end; column++) {                                     \
            const real *data = (const real *)self->data + column * self->rows;                     \
            int64_t length = smaller(self->rows, self->count - column * self->rows), i = 0;        \
            lanes sums[2] = {0};                                                                   \
            for (; i + STEP <= length; i += STEP) {                                                \
                for (int64_t way = 0; way < 2; way++) {                                            \
                    bits size;                                                                     \
                    memcpy(&size, data + i + way * LANES, sizeof size);                            \
                    size &= ~sign;                                                                 \
                    sums[way] += (lanes)size;                                                      \
                    bits is_larger = (bits)((lanes)size > largest[way]);                           \
                    largest[way] =                                                                 \
                        (lanes)((size & is_larger) | ((bits)largest[way] & ~is_larger));           \
                }                                                                                  \
            }                                                                                      \
            real sum = 0;                                                                          \
            for (int lane = 0; lane < LANES; lane++)                                               \
                sum += (sums[0] + sums[1])[lane];                                                  \
            for (; i < length; i++) {                                                              \
                sum += magnitude(data[i]);                                                         \
                most = magnitude(data[i]) > most ? magnitude(data[i]) : most;                      \
            }                                                                                      \
            norm = sum > norm || isnan(sum) ? sum : norm;                                          \
        }                                                                                          \
        for (int lane = 0; lane < STEP; lane++)                                                    \
            raise_to(&self->results[LARGEST], largest[lane / LANES][lane % LANES]);                \
        raise_to(&self->results[LARGEST], isnan(norm) ? norm : most);                              \
        raise_to(&self->results[NORM], norm);                                                      \
    }                                                                                              \
                                                                                                   \
    /* Columns BEGIN to END, of which there are few enough for their mirror images to stay cached. \
     */                                                                                            \
    static void copy_strip_##real(pass *self, int64_t begin, int64_t end)                          \
    {                                                                                              \
        const real *from = weft_view_address(self->source);                                        \
        int64_t order = self->rows, down = self->source->strides[0],                               \
                across = self->source->strides[1];                                                 \
        union {                                                                                    \
            real value;                                                                            \
            pattern bits;                                                                          \
        } largest = {0}, gap = {0}, size;                                                          \
        for (int64_t top = self->below ? begin : 0; top < (self->below ? order : end);             \
             top += BAND) {                                                                        \
            for (int64_t column = begin; column < end; column++) {                                 \
                __typeof__(real) *restrict to = (real *)self->data + column * order;               \
                int64_t last = smaller(top + BAND, self->below ? order : column + 1);              \
                for (int64_t row = self->below && column > top ? column : top; row < last;         \
                     row++) {                                                                      \
                    real mirror = from[column * down + row * across];                              \
                    to[row] = from[row * down + column * across];                                  \
                    size.value = magnitude(to[row]);                                               \
                    largest.bits = size.bits > largest.bits ? size.bits : largest.bits;            \
                    size.value = magnitude(to[row] - mirror);                                      \
                    gap.bits = size.bits > gap.bits ? size.bits : gap.bits;                        \
                }                                                                                  \
            }                                                                                      \
        }                                                                                          \
        raise_to(&self->results[LARGEST], largest.value);                                          \
        raise_to(&self->results[ASYMMETRY], gap.value);                                            \
    }
DEFINE_PASSES(float, fabsf, uint32_t)
DEFINE_PASSES(double, fabs, uint64_t)

static int64_t grain_for(int64_t rows)
{
    return GRAIN_ELEMENTS / rows + TILE;
}

static weft_gpu_kernel summarize_kernel = {
    .entry = "summarize",
    .source =
        "typedef unsigned long long bits;\n"
        "__device__ void raise_to(bits *result, double value) {\n"
        "    bits mine = __double_as_longlong(value) & 0x7fffffffffffffffLL;\n"
        "    for (int gap = 16; gap > 0; gap /= 2)\n"
        "        mine = max(mine, __shfl_xor_sync(~0u, mine, gap));\n"
        "    if (THREAD % 32 == 0 && mine > *(volatile bits *)result) atomicMax(result, mine);\n"
        "}\n"
        "KERNEL void summarize(const real *a, s64 rows, s64 count, int compare, bits *out) {\n"
        "    int lane = THREAD % 32, warp = THREAD / 32, warps = THREADS / 32;\n"
        "    double largest = 0, norm = 0, gap = 0;\n"
        "    for (s64 top = (BLOCK * warps + warp) * rows; top < count;\n"
        "         top += BLOCKS * warps * rows) {\n"
        "        double sum = 0;\n"
        "        s64 end = min(top + rows, count);\n"
        "#pragma unroll 8\n"
        "        for (s64 i = top + lane; i < end; i += 32) {\n"
        "            double size = fabs((double)a[i]);\n"
        "            sum += size;\n"
        "            largest = fmax(largest, size);\n"
        "        }\n"
        "        for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);\n"
        "        if (sum != sum || sum > norm) norm = sum;\n"
        "    }\n"
        "    raise_to(out, norm != norm ? norm : largest);\n"
        "    raise_to(out + 1, norm);\n"
        "    SHARED real tile[32][33];\n"
        "    s64 tiles = compare ? (rows + 31) / 32 : 0;\n"
        "    for (s64 t = BLOCK; t < tiles * tiles; t += BLOCKS) {\n"
        "        s64 i = t / tiles * 32, j = t % tiles * 32;\n"
        "        if (i > j) continue;\n"
        "        for (int k = warp; k < 32; k += warps)\n"
        "            if (i + k < rows && j + lane < rows)\n"
        "                tile[k][lane] = a[(i + k) * rows + j + lane];\n"
        "        BARRIER();\n"
        "        for (int k = warp; k < 32; k += warps)\n"
        "            if (j + k < rows && i + lane < rows)\n"
        "                gap = fmax(gap, fabs((double)(a[(j + k) * rows + i + lane] -\n"
        "                                              tile[lane][k])));\n"
        "        BARRIER();\n"
        "    }\n"
        "    raise_to(out + 2, gap);\n"
        "}\n"};

static weft_rt_status summarize_on_gpu(weft_stream *stream, const weft_view *matrix, pass *self,
                                       int32_t compare)
{
    weft_argument arguments[] = {weft_argument_view(matrix, WEFT_READ),
                                 WEFT_ARGUMENT_VALUE(self->rows),
                                 WEFT_ARGUMENT_VALUE(self->count),
                                 WEFT_ARGUMENT_VALUE(compare),
                                 {.value = NULL}};
    int64_t warps = self->count / self->rows + 1;
    return weft_gpu_kernel_ask(stream, &summarize_kernel, matrix->type, warps * 32, arguments,
                               sizeof arguments / sizeof *arguments, (void *)self->results,
                               sizeof self->results);
}

static pass pass_over(const weft_view *matrix)
{
    return (pass){.data = weft_view_address(matrix),
                  .rows = matrix->shape[0],
                  .count = weft_view_count(matrix),
                  .is_double = matrix->type == WEFT_F64};
}

static weft_matrix_summary summary_of(const pass *self)
{
    double results[RESULT_COUNT];
    memcpy(results, (const void *)self->results, sizeof results);
    return (weft_matrix_summary){results[LARGEST], results[NORM], results[ASYMMETRY]};
}

weft_rt_status weft_matrix_summarize(weft_stream *stream, const weft_view *matrix,
                                     bool with_asymmetry, weft_matrix_summary *summary)
{
    pass self = pass_over(matrix);
    if (matrix->shape[0] != matrix->shape[1])
        self.rows = SEGMENT;
    if (self.count > 0 && weft_kind_of(weft_stream_device(stream)) != WEFT_DEVICE_CPU) {
        WEFT_RT_TRY(summarize_on_gpu(stream, matrix, &self, with_asymmetry));
    } else if (self.count > 0) {
        WEFT_RT_TRY(weft_view_wait(matrix, WEFT_READ));
        int64_t columns = (self.count + self.rows - 1) / self.rows;
        weft_parallel_for(columns, grain_for(self.rows),
                          self.is_double ? measure_double : measure_float, &self);
    }
    *summary = summary_of(&self);
    return WEFT_RT_OK;
}

static void clear_columns(void *context, int64_t begin, int64_t end)
{
    const pass *self = context;
    int64_t size = self->is_double ? sizeof(double) : sizeof(float);
    for (int64_t column = begin; column < end; column++) {
        int64_t first = self->below ? smaller(column + 1, self->rows) : 0;
        int64_t last = self->below ? self->rows : smaller(column, self->rows);
        memset((char *)self->data + (column * self->rows + first) * size, 0, (last - first) * size);
    }
}

static void copy_strips(void *context, int64_t begin, int64_t end)
{
    pass *self = context;
    for (int64_t left = begin; left < end; left += TILE)
        (self->is_double ? copy_strip_double : copy_strip_float)(self, left,
                                                                 smaller(left + TILE, end));
    pass rest = {self->data, self->rows, .is_double = self->is_double, .below = !self->below};
    clear_columns(&rest, begin, end);
}

weft_rt_status weft_matrix_copy_half(const weft_view *to, const weft_view *from, bool upper,
                                     weft_matrix_summary *summary)
{
    pass self = pass_over(to);
    self.source = from;
    self.below = !upper;
    WEFT_RT_TRY(weft_view_wait(from, WEFT_READ));
    WEFT_RT_TRY(weft_view_wait(to, WEFT_WRITE));
    weft_parallel_for(self.rows, grain_for(self.rows + 1), copy_strips, &self);
    *summary = summary_of(&self);
    return WEFT_RT_OK;
}

static weft_gpu_kernel clear_kernel = {
    .entry = "clear_triangle",
    .source = "KERNEL void clear_triangle(real *a, int rows, s64 count, int below) {\n"
              "    EACH(i, count) {\n"
              "        int column = (int)i / rows, row = (int)i % rows;\n"
              "        if (below ? row > column : row < column) a[i] = 0;\n"
              "    }\n"
              "}\n"};

weft_rt_status weft_matrix_clear_triangle(weft_stream *stream, const weft_view *matrix, bool below)
{
    pass self = pass_over(matrix);
    self.below = below;
    if (self.count == 0)
        return WEFT_RT_OK;
    if (weft_kind_of(weft_stream_device(stream)) == WEFT_DEVICE_CPU) {
        WEFT_RT_TRY(weft_view_wait(matrix, WEFT_UPDATE));
        weft_parallel_for(matrix->shape[1], grain_for(self.rows), clear_columns, &self);
        return WEFT_RT_OK;
    }
    int32_t rows = (int32_t)self.rows, which = below;
    weft_argument arguments[] = {weft_argument_view(matrix, WEFT_UPDATE), WEFT_ARGUMENT_VALUE(rows),
                                 WEFT_ARGUMENT_VALUE(self.count), WEFT_ARGUMENT_VALUE(which)};
    return weft_gpu_kernel_launch(stream, &clear_kernel, matrix->type, self.count,
                                  &WEFT_LAUNCH_OF(arguments));
}

static weft_gpu_kernel mark_kernel = {
    .entry = "mark_rows",
    .source = "KERNEL void mark_rows(real *a, const int *rows, s64 order) {\n"
              "    EACH(j, order) a[rows[j] * order + j] = 1;\n"
              "}\n"};

weft_rt_status weft_matrix_mark_rows(weft_stream *stream, const weft_view *matrix,
                                     const weft_view *rows)
{
    int64_t order = matrix->shape[0];
    if (weft_kind_of(weft_stream_device(stream)) != WEFT_DEVICE_CPU) {
        weft_argument arguments[] = {weft_argument_view(matrix, WEFT_UPDATE),
                                     weft_argument_view(rows, WEFT_READ),
                                     WEFT_ARGUMENT_VALUE(order)};
        return weft_gpu_kernel_launch(stream, &mark_kernel, matrix->type, order,
                                      &WEFT_LAUNCH_OF(arguments));
    }
    WEFT_RT_TRY(weft_view_wait(matrix, WEFT_UPDATE));
    WEFT_RT_TRY(weft_view_wait(rows, WEFT_READ));
    const int32_t *places = weft_view_address(rows);
    void *data = weft_view_address(matrix);
    for (int64_t column = 0; column < order; column++) {
        if (matrix->type == WEFT_F64)
            ((double *)data)[places[column] * order + column] = 1;
        else
            ((float *)data)[places[column] * order + column] = 1;
    }
    return WEFT_RT_OK;
}
