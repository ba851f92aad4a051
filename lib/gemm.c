/* gemm.c: one matrix product on one device. */
#include "lib/internal.h"

#include <inttypes.h>

/* Up to this many multiply-adds, a GPU has finished the portable kernel about as
 * soon as it would the library's, and a program of such products never pays for
 * loading the library. */
#define SMALL_PRODUCT (1 << 27)

/* Matches `product` in the kernel text. Steps are to the next row, column and matrix. */
typedef struct product {
    int64_t m, n, k, batch;
    struct {
        int64_t offset, down, along, next;
    } a, b, c;
} product;

#define REAL_ARITHMETIC(real)                                                                      \
    "typedef " real " real; typedef real element;\n"                                               \
    "#define ZERO 0\n#define MULTIPLY_ADD(s, x, y) s = fma(x, y, s)\n"                             \
    "#define ADD_SCALED(s, f, x) s += f * x\n"
#define COMPLEX_ARITHMETIC(real)                                                                   \
    "typedef " real " real; typedef struct { real re, im; } element;\n"                            \
    "#define ZERO {0, 0}\n#define MULTIPLY_ADD(s, x, y) "                                          \
    "(s.re += x.re * y.re - x.im * y.im, s.im += x.re * y.im + x.im * y.re)\n"                     \
    "#define ADD_SCALED(s, f, x) (s.re += f * x.re, s.im += f * x.im)\n"

#define PRODUCT_TEXT                                                                               \
    "typedef struct { long offset, down, along, next; } matrix;"                                   \
    "typedef struct { long m, n, k, batch; matrix a, b, c; } product;"

/* A block makes a 32 by 32 tile, and a thread 2 by 2 of it. The next slice is
 * fetched into registers during the arithmetic on this one. Each slice has a sum
 * of its own, which rounds less than one long sum. */
/* clang-format off */
static const char gemm_text[] = PRODUCT_TEXT WEFT_KERNEL_TEXT(
    FUNCTION int outer_of(long k_step, int i) { return k_step == 1 ? THREAD / 32 + 8 * i : THREAD % 32; }
    FUNCTION int inner_of(long k_step, int i) { return k_step == 1 ? THREAD % 32 : THREAD / 32 + 8 * i; }

    FUNCTION void fetch(element *held, GLOBAL const element *from, long outer_step, long k_step,
                        long outer_left, long k_left)
    {
        element zero = ZERO;
        UNROLL for (int i = 0; i < 4; i++) {
            int outer = outer_of(k_step, i), inner = inner_of(k_step, i);
            held[i] = zero;
            if (outer < outer_left && inner < k_left)
                held[i] = from[outer * outer_step + inner * k_step];
        }
    }

    KERNEL void small_gemm(GLOBAL element *c, GLOBAL const element *a, GLOBAL const element *b,
                           product p, real alpha, real beta)
    {
        SHARED __align__(16) element a_slice[32][34];
        SHARED __align__(16) element b_slice[32][34];
        long down = (p.m + 31) / 32, across = (p.n + 31) / 32;
        int x = THREAD % 16 * 2, y = THREAD / 16 * 2;
        for (long tile = BLOCK; tile < down * across * p.batch; tile += BLOCKS) {
            long index = tile / (down * across);
            long top = tile / across % down * 32, left = tile % across * 32;
            long a_at = p.a.offset + index * p.a.next + top * p.a.down;
            long b_at = p.b.offset + index * p.b.next + left * p.b.along;
            element a_held[4], b_held[4], total[4] = {ZERO, ZERO, ZERO, ZERO};
            fetch(a_held, a + a_at, p.a.down, p.a.along, p.m - top, p.k);
            fetch(b_held, b + b_at, p.b.along, p.b.down, p.n - left, p.k);
            for (long next = 32; next < p.k + 32; next += 32) {
                UNROLL for (int i = 0; i < 4; i++) {
                    a_slice[inner_of(p.a.along, i)][outer_of(p.a.along, i)] = a_held[i];
                    b_slice[inner_of(p.b.down, i)][outer_of(p.b.down, i)] = b_held[i];
                }
                BARRIER();
                fetch(a_held, a + a_at + next * p.a.along, p.a.down, p.a.along, p.m - top, p.k - next);
                fetch(b_held, b + b_at + next * p.b.down, p.b.along, p.b.down, p.n - left, p.k - next);
                element sum[4] = {ZERO, ZERO, ZERO, ZERO};
                UNROLL for (int l = 0; l < 32; l++)
                    UNROLL for (int i = 0; i < 4; i++)
                        MULTIPLY_ADD(sum[i], a_slice[l][y + i / 2], b_slice[l][x + i % 2]);
                UNROLL for (int i = 0; i < 4; i++)
                    ADD_SCALED(total[i], 1, sum[i]);
                BARRIER();
            }
            UNROLL for (int i = 0; i < 4; i++) {
                long row = top + y + i / 2, column = left + x + i % 2;
                if (row < p.m && column < p.n) {
                    long at = p.c.offset + index * p.c.next + row * p.c.down + column;
                    element result = ZERO;
                    if (p.k > 0)
                        ADD_SCALED(result, alpha, total[i]);
                    if (beta != 0)
                        ADD_SCALED(result, beta, c[at]);
                    c[at] = result;
                }
            }
        }
    });

/* The same on f64 tensor cores, for f32 too. Each of the eight warps takes every
 * eighth group of four steps of the inner dimension, straight from memory, for the
 * whole tile; so the loop has no barrier, and the warps add up at the end. Lines
 * past the edge repeat the last one, and their results are dropped. */
static const char tensor_text[] = PRODUCT_TEXT WEFT_KERNEL_TEXT(
    extern "C" __global__ __launch_bounds__(256, 2)
    void small_gemm(element *c, const element *__restrict__ a, const element *__restrict__ b,
                    product p, element alpha, element beta)
    {
        SHARED __align__(16) double parts[8][16][34];
        long down = (p.m + 31) / 32, across = (p.n + 31) / 32;
        int warp = THREAD / 32, line = THREAD % 32 / 4, step = THREAD % 4;
        for (long tile = BLOCK; tile < down * across * p.batch; tile += BLOCKS) {
            long index = tile / (down * across), rest = tile - index * down * across;
            long top = rest / across * 32, left = rest % across * 32;
            const element *a_at[4], *b_at[4];
            UNROLL for (int i = 0; i < 4; i++) {
                a_at[i] = a + p.a.offset + index * p.a.next + min(top + 8 * i + line, p.m - 1) * p.a.down;
                b_at[i] = b + p.b.offset + index * p.b.next + min(left + 8 * i + line, p.n - 1) * p.b.along;
            }
            double sum[4][4][2] = {};
            for (long first = 4 * warp; first < p.k; first += 32) {
                long l = first + step;
                double x[4], y[4];
                UNROLL for (int i = 0; i < 4; i++) {
                    x[i] = l < p.k ? a_at[i][l * p.a.along] : 0;
                    y[i] = l < p.k ? b_at[i][l * p.b.down] : 0;
                }
                UNROLL for (int i = 0; i < 4; i += 2)
                    UNROLL for (int j = 0; j < 4; j++)
                        asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64"
                                     "{%0,%1,%2,%3},{%4,%5},{%6},{%0,%1,%2,%3};"
                                     : "+d"(sum[i][j][0]), "+d"(sum[i][j][1]),
                                       "+d"(sum[i + 1][j][0]), "+d"(sum[i + 1][j][1])
                                     : "d"(x[i]), "d"(x[i + 1]), "d"(y[j]));
            }
            UNROLL for (int half = 0; half < 2; half++) {
                UNROLL for (int i = 0; i < 16; i++)
                    parts[warp][i / 8 * 8 + line][i / 2 % 4 * 8 + 2 * step + i % 2] =
                        sum[2 * half + i / 8][i / 2 % 4][i % 2];
                BARRIER();
                UNROLL for (int y = warp; y < 16; y += 8) {
                    long row = top + 16 * half + y, column = left + THREAD % 32;
                    double total = 0;
                    UNROLL for (int i = 0; i < 8; i++)
                        total += parts[i][y][THREAD % 32];
                    if (row < p.m && column < p.n) {
                        element *out = c + p.c.offset + index * p.c.next + row * p.c.down + column;
                        total = p.k > 0 ? alpha * total : 0;
                        *out = beta != 0 ? total + (double)beta * *out : total;
                    }
                }
                BARRIER();
            }
        }
    });
/* clang-format on */

static bool is_narrow(weft_dtype type)
{
    return type == WEFT_S8 || type == WEFT_F16;
}

static weft_dtype result_type(weft_dtype type)
{
    return type == WEFT_S8 ? WEFT_S32 : type == WEFT_F16 ? WEFT_F32 : type;
}

bool weft_gemm_supports(weft_device *device, weft_dtype type)
{
    if (is_narrow(type))
        return device->backend->has_narrow_gemm;
    return type == WEFT_F32 || type == WEFT_C64 ||
           (device->info.has_f64 && (type == WEFT_F64 || type == WEFT_C128));
}

static int64_t tile_count(const weft_gemm_args *args)
{
    return weft_divide_up(args->m, 32) * weft_divide_up(args->n, 32) * args->batch;
}

static weft_rt_status portable_gemm(weft_stream *stream, const weft_gemm_args *args,
                                    const weft_use uses[3])
{
    weft_dtype type = args->type;
    const char *arithmetic = type == WEFT_F32   ? REAL_ARITHMETIC("float")
                             : type == WEFT_F64 ? REAL_ARITHMETIC("double")
                             : type == WEFT_C64 ? COMPLEX_ARITHMETIC("float")
                                                : COMPLEX_ARITHMETIC("double");
    bool tensor =
        (type == WEFT_F32 || type == WEFT_F64) && weft_device_has_fast_f64(stream->device);
    weft_kernel *kernel = NULL;
    WEFT_RT_TRY(weft_own_kernel(stream->device, WEFT_OWN_GEMM + (int)type, "small_gemm", arithmetic,
                                tensor ? tensor_text : gemm_text, &kernel));
    product shape = {.m = args->m, .n = args->n, .k = args->k, .batch = args->batch};
    const weft_matrix *matrices[] = {&args->a, &args->b, &args->c};
    __typeof__(shape.a) *steps[] = {&shape.a, &shape.b, &shape.c};
    for (int i = 0; i < 3; i++) {
        const weft_matrix *matrix = matrices[i];
        *steps[i] =
            (__typeof__(shape.a)){matrix->offset, matrix->transposed ? 1 : matrix->leading,
                                  matrix->transposed ? matrix->leading : 1, matrix->batch_stride};
    }
    float alpha = (float)args->alpha, beta = (float)args->beta;
    bool single = type == WEFT_F32 || type == WEFT_C64;
    weft_argument arguments[] = {
        {.use = uses[0]},
        {.use = uses[1]},
        {.use = uses[2]},
        WEFT_ARGUMENT_VALUE(shape),
        single ? WEFT_ARGUMENT_VALUE(alpha) : WEFT_ARGUMENT_VALUE(args->alpha),
        single ? WEFT_ARGUMENT_VALUE(beta) : WEFT_ARGUMENT_VALUE(args->beta),
    };
    return weft_own_launch(stream, kernel, tile_count(args), arguments, 6);
}

static bool prefers_portable(const weft_device *device, const weft_gemm_args *args)
{
    if (weft_device_is_host(device) || is_narrow(args->type))
        return false;
    if (!device->backend->gemm || args->k == 0)
        return true;
    bool real = args->type == WEFT_F32 || args->type == WEFT_F64;
    return device->info.kind == WEFT_DEVICE_CUDA && real &&
           args->precision != WEFT_PRECISION_NATIVE && args->k <= 512 &&
           tile_count(args) <= SMALL_PRODUCT / 1024 / weft_max64(args->k, 32);
}

/* Check MATRIX, whose SHAPE is batch, rows and columns, and give the range that it spans. */
static weft_rt_status use_matrix(const weft_stream *stream, const weft_matrix *matrix,
                                 weft_dtype type, const int64_t shape[3], weft_access access,
                                 weft_view *view, weft_use *use)
{
    int64_t rows = shape[matrix->transposed ? 2 : 1], columns = shape[matrix->transposed ? 1 : 2];
    if (matrix->leading < weft_max64(columns, 1))
        return weft_rt_fail(WEFT_RT_BAD_ARGUMENT,
                            "a leading dimension of %" PRId64 " is less than a row of %" PRId64,
                            matrix->leading, columns);
    *view = (weft_view){matrix->buffer,
                        matrix->offset,
                        type,
                        3,
                        {shape[0], rows, columns},
                        {matrix->batch_stride, matrix->leading, 1}};
    if (is_narrow(type)) {
        /* No view has such elements, so count their bytes. */
        int64_t size = (int64_t)weft_dtype_size(type);
        bool overflow = __builtin_mul_overflow(view->offset, size, &view->offset);
        overflow |= __builtin_mul_overflow(view->shape[2], size, &view->shape[2]);
        overflow |= __builtin_mul_overflow(view->strides[0], size, &view->strides[0]);
        overflow |= __builtin_mul_overflow(view->strides[1], size, &view->strides[1]);
        if (overflow)
            return weft_rt_fail(WEFT_RT_BAD_ARGUMENT, "a matrix is too large");
        view->type = WEFT_U8;
    }
    WEFT_RT_TRY(access == WEFT_READ ? weft_view_check(view) : weft_view_check_writable(view));
    *use = weft_view_use(view, access);
    return weft_use_check(use, stream->device);
}

static weft_rt_status check_product(const weft_stream *stream, const weft_gemm_args *args,
                                    weft_use uses[3])
{
    if (!weft_gemm_supports(stream->device, args->type) || (is_narrow(args->type) && args->k == 0))
        return weft_rt_fail(WEFT_RT_UNSUPPORTED, "%s cannot multiply these matrices of %s",
                            stream->device->info.name, weft_dtype_name(args->type));
    if (args->c.transposed)
        return weft_rt_fail(WEFT_RT_BAD_ARGUMENT, "the result of a product cannot be transposed");
    weft_view c, a, b;
    WEFT_RT_TRY(use_matrix(stream, &args->c, result_type(args->type),
                           (int64_t[]){args->batch, args->m, args->n},
                           args->beta == 0 ? WEFT_WRITE : WEFT_UPDATE, &c, &uses[0]));
    WEFT_RT_TRY(use_matrix(stream, &args->a, args->type, (int64_t[]){args->batch, args->m, args->k},
                           WEFT_READ, &a, &uses[1]));
    WEFT_RT_TRY(use_matrix(stream, &args->b, args->type, (int64_t[]){args->batch, args->k, args->n},
                           WEFT_READ, &b, &uses[2]));
    if (weft_view_overlaps(&c, &a) || weft_view_overlaps(&c, &b))
        return weft_rt_fail(WEFT_RT_BAD_ARGUMENT, "the result of a product overlaps an operand");
    return WEFT_RT_OK;
}

weft_rt_status weft_gemm(weft_stream *stream, const weft_gemm_args *args)
{
    if (!stream)
        WEFT_RT_TRY(weft_stream_default(args->c.buffer->device, &stream));
    weft_use uses[3];
    WEFT_RT_TRY(check_product(stream, args, uses));
    if (args->m == 0 || args->n == 0 || args->batch == 0)
        return WEFT_RT_OK;
    const weft_device *device = stream->device;
    if (prefers_portable(device, args))
        return portable_gemm(stream, args, uses);
    weft_operation operation = {.stream = stream, .name = "gemm", .uses = uses, .use_count = 3};
    WEFT_RT_TRY(weft_operation_begin(&operation));
    weft_rt_status status = weft_operation_end(
        &operation,
        device->backend->gemm(device->native, stream->native, args, args->a.buffer->data,
                              args->b.buffer->data, args->c.buffer->data));
    return status == WEFT_RT_UNAVAILABLE && !is_narrow(args->type)
               ? portable_gemm(stream, args, uses)
               : status;
}
