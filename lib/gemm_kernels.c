/* gemm_kernels.c: weft's own matrix products on a GPU.
 *
 * They serve integers, devices without a library, and shapes for which the library is slow or not
 * worth loading. Where a result has too few elements to fill the device, the inner dimension is cut
 * into pieces, which run as a batch and are then added up. */
#include "lib/internal.h"

#include <stdio.h>

/* Matches `product` in the kernel text. Steps are to the next row, column and matrix. */
typedef struct steps {
    int64_t offset, down, along, next;
} steps;

typedef struct product {
    int64_t m, n, k, batch;
    int64_t last_k; /* of the batch's last product */
    int64_t lanes;  /* threads that share an element in `dots`, or a column in `columns` */
    steps a, b, c;
} product;

/* clang-format off */
#define PRODUCT_TEXT WEFT_KERNEL_TEXT(                                                             \
    typedef struct { long offset, down, along, next; } steps;                                      \
    typedef struct { long m, n, k, batch, last_k, lanes; steps a, b, c; } product;                 \
                                                                                                   \
    FUNCTION void put(GLOBAL element *to, wide total, long k, scale alpha, scale beta)             \
    {                                                                                              \
        wide result = ZERO;                                                                        \
        if (k > 0)                                                                                 \
            ADD_SCALED(result, alpha, total);                                                      \
        if (beta != 0)                                                                             \
            ADD_SCALED(result, beta, (*to));                                                       \
        *to = result;                                                                              \
    }                                                                                              \
                                                                                                   \
    FUNCTION long quotient(long x, long y)                                                         \
    {                                                                                              \
        return (x | y) >> 32 ? x / y : (unsigned)x / (unsigned)y;                                  \
    })

/* A thread makes SIDE by SIDE elements of its block's tile. The next slice is fetched into registers
 * during the arithmetic on this one. Each slice has a sum of its own, which rounds less than one
 * long sum. */
static const char tiles_text[] = PRODUCT_TEXT WEFT_KERNEL_TEXT(
    enum { TILE = 16 * SIDE, DEPTH = 64 / SIDE };

    FUNCTION int outer_of(long k_step, int i)
    {
        return k_step == 1 ? (THREAD + 256 * i) / DEPTH : THREAD % TILE;
    }

    FUNCTION int inner_of(long k_step, int i)
    {
        return k_step == 1 ? THREAD % DEPTH : (THREAD + 256 * i) / TILE;
    }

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

    KERNEL void gemm_tiles(GLOBAL element *c, GLOBAL const element *a, GLOBAL const element *b,
                           product p, scale alpha, scale beta)
    {
        SHARED __align__(16) element a_slice[DEPTH][TILE + SIDE];
        SHARED __align__(16) element b_slice[DEPTH][TILE + SIDE];
        long down = (p.m + TILE - 1) / TILE, across = (p.n + TILE - 1) / TILE;
        int x = THREAD % 16 * SIDE, y = THREAD / 16 * SIDE;
        for (long tile = BLOCK; tile < down * across * p.batch; tile += BLOCKS) {
            long index = tile / (down * across), k = index == p.batch - 1 ? p.last_k : p.k;
            long top = tile / across % down * TILE, left = tile % across * TILE;
            long a_at = p.a.offset + index * p.a.next + top * p.a.down;
            long b_at = p.b.offset + index * p.b.next + left * p.b.along;
            element a_held[4], b_held[4], total[SIDE * SIDE] = {ZERO};
            fetch(a_held, a + a_at, p.a.down, p.a.along, p.m - top, k);
            fetch(b_held, b + b_at, p.b.along, p.b.down, p.n - left, k);
            for (long next = DEPTH; next < k + DEPTH; next += DEPTH) {
                UNROLL for (int i = 0; i < 4; i++) {
                    a_slice[inner_of(p.a.along, i)][outer_of(p.a.along, i)] = a_held[i];
                    b_slice[inner_of(p.b.down, i)][outer_of(p.b.down, i)] = b_held[i];
                }
                BARRIER();
                fetch(a_held, a + a_at + next * p.a.along, p.a.down, p.a.along, p.m - top, k - next);
                fetch(b_held, b + b_at + next * p.b.down, p.b.along, p.b.down, p.n - left, k - next);
                element sum[SIDE * SIDE] = {ZERO};
                UNROLL for (int l = 0; l < DEPTH; l++)
                    UNROLL for (int i = 0; i < SIDE * SIDE; i++)
                        MULTIPLY_ADD(sum[i], a_slice[l][y + i / SIDE], b_slice[l][x + i % SIDE]);
                UNROLL for (int i = 0; i < SIDE * SIDE; i++)
                    ADD_SCALED(total[i], 1, sum[i]);
                BARRIER();
            }
            UNROLL for (int i = 0; i < SIDE * SIDE; i++) {
                long row = top + y + i / SIDE, column = left + x + i % SIDE;
                if (row < p.m && column < p.n)
                    put(c + p.c.offset + index * p.c.next + row * p.c.down + column * p.c.along,
                        total[i], k, alpha, beta);
            }
        }
    });

/* For an inner dimension of at most 4. A thread holds a column of B, and goes down the result's. */
static const char columns_text[] = PRODUCT_TEXT WEFT_KERNEL_TEXT(
    KERNEL void gemm_columns(GLOBAL element *__restrict__ c, GLOBAL const element *__restrict__ a,
                             GLOBAL const element *__restrict__ b, product p, scale alpha, scale beta)
    {
        for (long at = BLOCK * 256 + THREAD; at < p.batch * p.lanes * p.n; at += BLOCKS * 256) {
            long index = p.batch > 1 ? quotient(at, p.lanes * p.n) : 0, rest = at - index * p.lanes * p.n;
            long outer = quotient(rest, p.c.along == 1 ? p.n : p.lanes);
            long row = p.c.along == 1 ? outer : rest - outer * p.lanes;
            long column = p.c.along == 1 ? rest - outer * p.n : outer;
            GLOBAL const element *x = a + p.a.offset + index * p.a.next + row * p.a.down;
            GLOBAL element *to = c + p.c.offset + index * p.c.next + row * p.c.down + column * p.c.along;
            element zero = ZERO, y[SIDE];
            UNROLL for (int l = 0; l < SIDE; l++)
                y[l] = b[p.b.offset + index * p.b.next + column * p.b.along + l * p.b.down];
            for (; row < p.m; row += 4 * p.lanes) {
                wide sum[4] = {ZERO};
                UNROLL for (int i = 0; i < 4; i++, x += p.lanes * p.a.down)
                    UNROLL for (int l = 0; l < SIDE; l++) {
                        element factor = row + i * p.lanes < p.m ? x[l * p.a.along] : zero;
                        MULTIPLY_ADD(sum[i], factor, y[l]);
                    }
                UNROLL for (int i = 0; i < 4; i++, to += p.lanes * p.c.down)
                    if (row + i * p.lanes < p.m)
                        put(to, sum[i], SIDE, alpha, beta);
            }
        }
    });

/* For other thin shapes. Some lanes share SIDE elements of a column, spread evenly down it.
 * Neighbouring threads read neighbouring memory of A: they are lanes if its rows are contiguous, and
 * otherwise have different elements. With ONLY_SUMS, B counts as ones. */
static const char dots_text[] = PRODUCT_TEXT WEFT_KERNEL_TEXT(
    KERNEL void gemm_dots(GLOBAL element *c, GLOBAL const element *a, GLOBAL const element *b,
                          product p, scale alpha, scale beta)
    {
        SHARED wide parts[SIDE][256];
        int lanes = p.lanes, groups = 256 / lanes, apart = p.a.along == 1 ? 1 : groups;
        int lane = THREAD / apart % lanes, group = apart == 1 ? THREAD / lanes : THREAD % groups;
        long height = (p.m + SIDE - 1) / SIDE, count = p.batch * height * p.n;
        for (long first = BLOCK * groups; first < count; first += BLOCKS * groups) {
            long line = quotient(first + group, p.n), column = first + group - line * p.n;
            long index = p.batch > 1 ? quotient(line, height) : 0, row = line - index * height;
            int k = first + group >= count ? -1 : index == p.batch - 1 ? p.last_k : p.k;
            GLOBAL const element *x = a + p.a.offset + index * p.a.next + row * p.a.down + lane * p.a.along;
            GLOBAL const element *y = b + p.b.offset + index * p.b.next + column * p.b.along + lane * p.b.down;
            wide sum[SIDE] = {ZERO};
            /* Rows past the last repeat the first, so that no load has to wait for a test. */
            long places[SIDE];
            UNROLL for (int i = 0; i < SIDE; i++)
                places[i] = row + i * height < p.m ? i * height * p.a.down : 0;
            UNROLL_STEPS for (int left = (k - lane + lanes - 1) / lanes; left > 0; left--) {
                UNROLL for (int i = 0; i < SIDE; i++) {
                    if (ONLY_SUMS)
                        ADD_SCALED(sum[i], 1, x[places[i]]);
                    else
                        MULTIPLY_ADD(sum[i], x[places[i]], (*y));
                }
                x += lanes * p.a.along;
                y += lanes * p.b.down;
            }
            for (int reach = lanes / 2; reach > 0; reach /= 2) {
                UNROLL for (int i = 0; i < SIDE; i++)
                    if (lane >= reach && lane < 2 * reach)
                        parts[i][THREAD] = sum[i];
                BARRIER();
                UNROLL for (int i = 0; i < SIDE; i++)
                    if (lane < reach)
                        ADD_SCALED(sum[i], 1, parts[i][THREAD + reach * apart]);
            }
            BARRIER();
            GLOBAL element *to = c + p.c.offset + index * p.c.next + row * p.c.down + column * p.c.along;
            UNROLL for (int i = 0; i < SIDE; i++)
                if (lane == 0 && k >= 0 && row + i * height < p.m)
                    put(to + i * height * p.c.down, sum[i], k, alpha, beta);
        }
    });

/* Tiles of 32 by 32 on f64 tensor cores, for f32 too. Each of the eight warps takes every
 * eighth group of four steps of the inner dimension, straight from memory, for the
 * whole tile; so the loop has no barrier, and the warps add up at the end. */
static const char tensor_text[] = PRODUCT_TEXT WEFT_KERNEL_TEXT(
    FUNCTION void fetch(element *held, const element *from, long line_step, int lines_left)
    {
        UNROLL for (int i = 0; i < 4; i++)
            held[i] = 8 * i < lines_left ? from[8 * i * line_step] : 0;
    }

    extern "C" __global__ __launch_bounds__(256, 2)
    void gemm_tensor(element *c, const element *__restrict__ a, const element *__restrict__ b,
                    product p, element alpha, element beta)
    {
        SHARED __align__(16) double parts[8][16][34];
        long down = (p.m + 31) / 32, across = (p.n + 31) / 32;
        int warp = THREAD / 32, line = THREAD % 32 / 4, step = THREAD % 4;
        for (long tile = BLOCK; tile < down * across * p.batch; tile += BLOCKS) {
            long index = tile / (down * across), rest = tile - index * down * across;
            long k = index == p.batch - 1 ? p.last_k : p.k;
            long top = rest / across * 32, left = rest % across * 32;
            int first = 4 * warp + step, rows = min(p.m - top, 32L) - line, columns = min(p.n - left, 32L) - line;
            const element *a_at = a + p.a.offset + index * p.a.next + (top + line) * p.a.down + first * p.a.along;
            const element *b_at = b + p.b.offset + index * p.b.next + (left + line) * p.b.along + first * p.b.down;
            double sum[4][4][2] = {};
            element a_held[4], b_held[4];
            fetch(a_held, a_at, p.a.down, first < k ? rows : 0);
            fetch(b_held, b_at, p.b.along, first < k ? columns : 0);
            for (long steps_left = k - 4 * warp; steps_left > 0; steps_left -= 32) {
                double x[4], y[4];
                UNROLL for (int i = 0; i < 4; i++) {
                    x[i] = a_held[i];
                    y[i] = b_held[i];
                }
                fetch(a_held, a_at += 32 * p.a.along, p.a.down, 32 + step < steps_left ? rows : 0);
                fetch(b_held, b_at += 32 * p.b.down, p.b.along, 32 + step < steps_left ? columns : 0);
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
                        total = k > 0 ? alpha * total : 0;
                        *out = beta != 0 ? total + (double)beta * *out : total;
                    }
                }
                BARRIER();
            }
        }
    });
/* clang-format on */

/* Thin products are summed in `wide`. */
#define REAL(type, wide)                                                                           \
    "typedef " type " scale, element; typedef " wide " wide;\n#define ZERO 0\n"                    \
    "#define MULTIPLY_ADD(s, x, y) s = fma((wide)x, (wide)y, s)\n#define ADD_SCALED(s, f, x) s += (wide)f * x\n"
#define COMPLEX(type)                                                                              \
    "typedef " type                                                                                \
    " scale; typedef struct { scale re, im; } element, wide;\n#define ZERO {0, 0}\n"               \
    "#define MULTIPLY_ADD(s, x, y) (s.re = fma(x.re, y.re, fma(-x.im, y.im, s.re)), "              \
    "s.im = fma(x.re, y.im, fma(x.im, y.re, s.im)))\n"                                             \
    "#define ADD_SCALED(s, f, x) (s.re += f * x.re, s.im += f * x.im)\n"
#define INTEGER(type, plus)                                                                        \
    "typedef float scale; typedef unsigned " type " element, wide;\n#define ZERO 0\n"              \
    "#define MULTIPLY_ADD(s, x, y) s " plus "= x * y\n#define ADD_SCALED(s, f, x) s " plus "= x\n"

static const char *const arithmetic[WEFT_DTYPE_COUNT + 1] = {[WEFT_F64] = REAL("double", "double"),
                                                             [WEFT_F32] = REAL("float", "float"),
                                                             [WEFT_S64] = INTEGER("long", "+"),
                                                             [WEFT_S32] = INTEGER("int", "+"),
                                                             [WEFT_U8] = INTEGER("char", "+"),
                                                             [WEFT_BOOL] = INTEGER("char", "|"),
                                                             [WEFT_C64] = COMPLEX("float"),
                                                             [WEFT_C128] = COMPLEX("double"),
                                                             [WEFT_DTYPE_COUNT] =
                                                                 REAL("float", "double")};

typedef enum method {
    SMALL_TILES,
    LARGE_TILES,
    TENSOR_TILES,
    DOTS,
    SINGLE_DOTS,
    SUMS,
    COLUMNS, /* + the inner dimension - 1 */
} method;

static const struct {
    const char *entry, *text;
    int tile; /* the side of a block's part of the result, or 0 */
    int side; /* SIDE in the text */
} methods[WEFT_GEMM_METHODS] = {[SMALL_TILES] = {"gemm_tiles", tiles_text, 32, 2},
                                [LARGE_TILES] = {"gemm_tiles", tiles_text, 64, 4},
                                [TENSOR_TILES] = {"gemm_tensor", tensor_text, 32, 0},
                                [DOTS] = {"gemm_dots", dots_text, 0, 4},
                                [SINGLE_DOTS] = {"gemm_dots", dots_text, 0, 1},
                                [SUMS] = {"gemm_dots", dots_text, 0, 1},
                                [COLUMNS] = {"gemm_columns", columns_text, 0, 1},
                                [COLUMNS + 1] = {"gemm_columns", columns_text, 0, 2},
                                [COLUMNS + 2] = {"gemm_columns", columns_text, 0, 3},
                                [COLUMNS + 3] = {"gemm_columns", columns_text, 0, 4}};

/* Enough to keep every compute unit busy. */
static int64_t wanted_blocks(const weft_stream *stream)
{
    return 4 * (int64_t)stream->device->info.compute_units;
}

static int64_t block_count(method chosen, const product *shape)
{
    int tile = methods[chosen].tile;
    if (tile > 0)
        return shape->batch * weft_divide_up(shape->m, tile) * weft_divide_up(shape->n, tile);
    int64_t groups = chosen >= COLUMNS ? 1 : weft_divide_up(shape->m, methods[chosen].side);
    return weft_divide_up(shape->batch * groups * shape->n * shape->lanes, WEFT_OWN_BLOCK);
}

/* More lanes while the device has idle threads, or while A's rows are long. A lane keeps a few
 * steps, and strided lanes leave neighbouring threads a whole cache line. */
static void add_lanes(const weft_stream *stream, method chosen, product *shape)
{
    int64_t groups = weft_divide_up(shape->m, methods[chosen].side) * shape->n * shape->batch;
    int64_t neighbours = shape->a.along == 1 ? 1 : weft_min64(groups, 32);
    int64_t most = weft_min64(shape->k / 4, WEFT_OWN_BLOCK / neighbours);
    while (2 * shape->lanes <= most && (block_count(chosen, shape) < wanted_blocks(stream) ||
                                        (shape->a.along == 1 && shape->lanes < 32)))
        shape->lanes *= 2;
}

/* USES are of c, a and b. ARGS gives the type, the scales and the whole inner dimension. */
static weft_rt_status launch(weft_stream *stream, method chosen, const product *shape,
                             const weft_use uses[3], const weft_gemm_args *args)
{
    /* Converting costs a long thin product a third of its speed. */
    bool widens = args->type == WEFT_F32 && weft_device_has_fast_f64(stream->device) &&
                  methods[chosen].tile == 0 && args->k <= 512;
    int variant = widens ? WEFT_DTYPE_COUNT : (int)args->type;
    int which = WEFT_OWN_GEMM + (int)chosen * (WEFT_DTYPE_COUNT + 1) + variant;
    weft_kernel *kernel = stream->device->own_kernels[which];
    if (!kernel) {
        char definitions[512];
        (void)snprintf(definitions, sizeof definitions,
                       "%s#define SIDE %d\n#define ONLY_SUMS %d\n"
                       "#define UNROLL_STEPS _Pragma(\"unroll %d\")",
                       arithmetic[variant], methods[chosen].side, chosen == SUMS,
                       methods[chosen].side == 1 ? 8 : 4);
        WEFT_RT_TRY(weft_own_kernel(stream->device, which, methods[chosen].entry, definitions,
                                    methods[chosen].text, &kernel));
    }
    float alpha = (float)args->alpha, beta = (float)args->beta;
    bool is_double = args->type == WEFT_F64 || args->type == WEFT_C128;
    weft_argument arguments[] = {
        {.use = uses[0]},
        {.use = uses[1]},
        {.use = uses[2]},
        WEFT_ARGUMENT_VALUE(*shape),
        is_double ? WEFT_ARGUMENT_VALUE(args->alpha) : WEFT_ARGUMENT_VALUE(alpha),
        is_double ? WEFT_ARGUMENT_VALUE(args->beta) : WEFT_ARGUMENT_VALUE(beta),
    };
    return weft_own_launch(stream, kernel, block_count(chosen, shape), arguments, 6);
}

static weft_rt_status launch_in_pieces(weft_stream *stream, method chosen, const product *whole,
                                       int64_t depth, const weft_use uses[3],
                                       const weft_gemm_args *args)
{
    product cut = *whole;
    cut.k = depth;
    cut.batch = weft_divide_up(whole->k, depth);
    cut.last_k = whole->k - (cut.batch - 1) * depth;
    cut.a.next = depth * cut.a.along;
    cut.b.next = depth * cut.b.down;
    cut.c = (steps){0, cut.n, 1, cut.m * cut.n};
    /* Each row of the result is a product of the batch. */
    product sum = {.m = cut.n,
                   .n = 1,
                   .k = cut.batch,
                   .batch = cut.m,
                   .last_k = cut.batch,
                   .lanes = 1,
                   .a = {0, 1, cut.c.next, cut.n},
                   .c = {whole->c.offset, whole->c.along, 0, whole->c.down}};
    add_lanes(stream, SUMS, &sum);
    size_t bytes = (size_t)(cut.batch * cut.c.next) * weft_dtype_size(args->type);
    weft_buffer *pieces = NULL;
    if (weft_buffer_new(stream->device, stream, bytes, &pieces) != WEFT_RT_OK)
        return launch(stream, chosen, whole, uses, args);
    weft_use written = {pieces, 0, bytes, WEFT_WRITE}, read = {pieces, 0, bytes, WEFT_READ};
    weft_rt_status status = launch(stream, chosen, &cut, (weft_use[]){written, uses[1], uses[2]},
                                   &(weft_gemm_args){.type = args->type, .k = args->k, .alpha = 1});
    if (status == WEFT_RT_OK)
        status = launch(stream, SUMS, &sum, (weft_use[]){uses[0], read, read}, args);
    weft_buffer_release(pieces);
    return status;
}

static steps steps_of(const weft_matrix *matrix)
{
    return (steps){matrix->offset, weft_matrix_down(matrix), weft_matrix_along(matrix),
                   matrix->batch_stride};
}

static steps flipped(steps matrix)
{
    return (steps){matrix.offset, matrix.along, matrix.down, matrix.next};
}

bool weft_gemm_is_thin(const weft_gemm_args *args)
{
    return weft_min64(args->m, args->n) <= 4 || args->k <= 4 ||
           (weft_max64(args->m, args->n) <= 12 && args->k <= 64);
}

/* Make the transpose of the result from those of the operands. */
static void transpose(product *shape, weft_use uses[3])
{
    product old = *shape;
    shape->m = old.n;
    shape->n = old.m;
    shape->a = flipped(old.b);
    shape->b = flipped(old.a);
    shape->c = flipped(old.c);
    weft_use a = uses[1];
    uses[1] = uses[2];
    uses[2] = a;
}

/* Threads go down columns, so a wide result may be transposed. */
static method choose_thin(const weft_stream *stream, product *shape, weft_use uses[3])
{
    bool is_short = shape->k >= 1 && shape->k <= 4;
    if (shape->n > shape->m &&
        (shape->m == 1 || shape->k > 16 || (is_short && shape->m < 16 && shape->n > 64)))
        transpose(shape, uses);
    if (is_short) {
        int64_t rows =
            shape->batch * shape->m * shape->n / (WEFT_OWN_BLOCK * wanted_blocks(stream));
        shape->lanes = weft_divide_up(shape->m, weft_min64(4 + rows / 4 * 4, 32));
        return COLUMNS + (int)shape->k - 1;
    }
    method chosen = shape->m == 1 ? SINGLE_DOTS : DOTS;
    if (shape->k > 16)
        add_lanes(stream, chosen, shape);
    return chosen;
}

static method choose_tiles(const weft_device *gpu, const product *shape, weft_dtype type)
{
    if ((type == WEFT_F32 || type == WEFT_F64) && weft_device_has_fast_f64(gpu))
        return TENSOR_TILES;
    bool fills = weft_min64(shape->m, shape->n) > 32 &&
                 block_count(LARGE_TILES, shape) >= gpu->info.compute_units;
    return fills && type != WEFT_C128 ? LARGE_TILES : SMALL_TILES;
}

weft_rt_status weft_own_gemm(weft_stream *stream, const weft_gemm_args *args,
                             const weft_use given[3])
{
    weft_use uses[3] = {given[0], given[1], given[2]};
    product shape = {.m = args->m,
                     .n = args->n,
                     .k = args->k,
                     .batch = args->batch,
                     .last_k = args->k,
                     .lanes = 1,
                     .a = steps_of(&args->a),
                     .b = steps_of(&args->b),
                     .c = steps_of(&args->c)};
    /* Tiny products take a launch's time whatever the kernel, so they all share one. */
    bool is_tiny = block_count(SMALL_TILES, &shape) < 256 && shape.k <= 256;
    method chosen = weft_gemm_is_thin(args) && !is_tiny && args->k <= INT32_MAX / 2
                        ? choose_thin(stream, &shape, uses)
                        : choose_tiles(stream->device, &shape, args->type);
    /* A second launch costs about as much as this many steps. */
    int64_t least = weft_max64(256, 16 * shape.lanes);
    int64_t depth =
        weft_divide_up(shape.k, wanted_blocks(stream) / block_count(chosen, &shape) ?: 1);
    depth = (int64_t)weft_round_up((size_t)weft_max64(depth, least), 32);
    if (shape.batch == 1 && shape.k > 2 * depth)
        return launch_in_pieces(stream, chosen, &shape, depth, uses, args);
    return launch(stream, chosen, &shape, uses, args);
}
