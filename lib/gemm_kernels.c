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
    int64_t lanes;  /* threads that share an element, in `dots` */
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

/* For thin shapes, where tiles would be mostly padding. Some lanes share SIDE elements of a column,
 * spread evenly down it. Neighbouring threads read neighbouring memory of A: they are lanes if its
 * rows are contiguous, and otherwise have different elements. A thread loads STEPS steps before it
 * uses any, to keep enough memory traffic in flight. */
static const char dots_text[] = PRODUCT_TEXT WEFT_KERNEL_TEXT(
    enum { STEPS = SIDE == 1 ? 8 : SIDE == 4 ? 4 : 1 };

    FUNCTION long quotient(long x, long y)
    {
        return (x | y) >> 32 ? x / y : (unsigned)x / (unsigned)y;
    }

    FUNCTION void add_steps(wide *sum, GLOBAL const element *a, GLOBAL const element *b,
                            long row_step, long a_step, long b_step, int rows, int count)
    {
        element zero = ZERO, x[STEPS][SIDE], y[STEPS];
        UNROLL for (int l = 0; l < STEPS; l++) {
            y[l] = l < count ? b[l * b_step] : zero;
            UNROLL for (int i = 0; i < SIDE; i++)
                x[l][i] = l < count && i < rows ? a[l * a_step + i * row_step] : zero;
        }
        UNROLL for (int i = 0; i < STEPS * SIDE; i++)
            MULTIPLY_ADD(sum[i % SIDE], x[i / SIDE][i % SIDE], y[i / SIDE]);
    }

    KERNEL void gemm_dots(GLOBAL element *c, GLOBAL const element *a, GLOBAL const element *b,
                          product p, scale alpha, scale beta)
    {
        SHARED wide parts[HAS_LANES ? SIDE * 256 : 1];
        int lanes = HAS_LANES ? p.lanes : 1, groups = 256 / lanes, apart = p.a.along == 1 ? 1 : groups;
        int lane = THREAD / apart % lanes, group = apart == 1 ? THREAD / lanes : THREAD % groups;
        long height = (p.m + SIDE - 1) / SIDE, count = p.batch * height * p.n;
        for (long first = BLOCK * groups; first < count; first += BLOCKS * groups) {
            long line = quotient(first + group, p.n), column = first + group - line * p.n;
            long index = p.batch > 1 ? quotient(line, height) : 0, row = line - index * height;
            int k = index == p.batch - 1 ? p.last_k : p.k;
            int rows = first + group >= count ? 0
                       : row + (SIDE - 1) * height < p.m ? SIDE : quotient(p.m - row - 1, height) + 1;
            GLOBAL const element *x = a + p.a.offset + index * p.a.next + row * p.a.down + lane * p.a.along;
            GLOBAL const element *y = b + p.b.offset + index * p.b.next + column * p.b.along + lane * p.b.down;
            wide sum[SIDE] = {ZERO};
            _Pragma("unroll 1") for (int left = rows ? (k - lane + lanes - 1) / lanes : 0; left > 0; left -= STEPS) {
                add_steps(sum, x, y, height * p.a.down, lanes * p.a.along, lanes * p.b.down, rows, left);
                x += STEPS * lanes * p.a.along;
                y += STEPS * lanes * p.b.down;
            }
            for (int reach = lanes / 2; reach > 0; reach /= 2) {
                UNROLL for (int i = 0; i < SIDE; i++)
                    if (lane >= reach && lane < 2 * reach)
                        parts[i * 256 + THREAD] = sum[i];
                BARRIER();
                UNROLL for (int i = 0; i < SIDE; i++)
                    if (lane < reach)
                        ADD_SCALED(sum[i], 1, parts[i * 256 + THREAD + reach * apart]);
            }
            if (lanes > 1)
                BARRIER();
            GLOBAL element *to = c + p.c.offset + index * p.c.next + row * p.c.down + column * p.c.along;
            UNROLL for (int i = 0; i < SIDE; i++)
                if (lane == 0 && i < rows)
                    put(to + i * height * p.c.down, sum[i], k, alpha, beta);
        }
    });

/* A holds the products of the batch's pieces. Eight threads share each element. */
static const char pieces_text[] = PRODUCT_TEXT WEFT_KERNEL_TEXT(
    KERNEL void gemm_pieces(GLOBAL element *c, GLOBAL const element *a, GLOBAL const element *b,
                            product p, scale alpha, scale beta)
    {
        SHARED wide parts[256];
        long at = BLOCK * 32 + THREAD % 32, count = p.m * p.n;
        wide sum = ZERO;
        _Pragma("unroll 8") for (long piece = THREAD / 32; at < count && piece < p.batch; piece += 8)
            ADD_SCALED(sum, 1, a[piece * count + at]);
        parts[THREAD] = sum;
        BARRIER();
        if (THREAD < 32 && at < count) {
            for (int i = 32; i < 256; i += 32)
                ADD_SCALED(sum, 1, parts[THREAD + i]);
            put(c + p.c.offset + at / p.n * p.c.down + at % p.n * p.c.along, sum, 1, alpha, beta);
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

/* Dots and pieces are summed in `wide`. */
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

static const char *const arithmetic[WEFT_DTYPE_COUNT] = {
    [WEFT_F64] = REAL("double", "double"), [WEFT_F32] = REAL("float", "float"),
    [WEFT_S64] = INTEGER("long", "+"),     [WEFT_S32] = INTEGER("int", "+"),
    [WEFT_U8] = INTEGER("char", "+"),      [WEFT_BOOL] = INTEGER("char", "|"),
    [WEFT_C64] = COMPLEX("float"),         [WEFT_C128] = COMPLEX("double")};

typedef enum method {
    SMALL_TILES,
    LARGE_TILES,
    TENSOR_TILES,
    SHORT_DOTS,
    TALL_DOTS,
    SHARED_DOTS,
    SINGLE_DOTS,
    PIECES
} method;

static const struct {
    const char *entry, *text;
    int tile; /* the side of a block's part of the result, or 0 */
    int side; /* SIDE and HAS_LANES in the text */
    bool has_lanes;
} methods[WEFT_GEMM_METHODS] = {[SMALL_TILES] = {"gemm_tiles", tiles_text, 32, 2, false},
                                [LARGE_TILES] = {"gemm_tiles", tiles_text, 64, 4, false},
                                [TENSOR_TILES] = {"gemm_tensor", tensor_text, 32, 0, false},
                                [SHORT_DOTS] = {"gemm_dots", dots_text, 0, 4, false},
                                [TALL_DOTS] = {"gemm_dots", dots_text, 0, 16, false},
                                [SHARED_DOTS] = {"gemm_dots", dots_text, 0, 4, true},
                                [SINGLE_DOTS] = {"gemm_dots", dots_text, 0, 1, true},
                                [PIECES] = {"gemm_pieces", pieces_text, 0, 0, false}};

static int64_t block_count(method chosen, const product *shape)
{
    int tile = methods[chosen].tile;
    if (chosen == PIECES)
        return weft_divide_up(shape->m * shape->n, 32);
    if (tile > 0)
        return shape->batch * weft_divide_up(shape->m, tile) * weft_divide_up(shape->n, tile);
    return weft_divide_up(shape->batch * weft_divide_up(shape->m, methods[chosen].side) * shape->n,
                          WEFT_OWN_BLOCK / shape->lanes);
}

/* USES are of c, a and b. ARGS gives the type and the scales. */
static weft_rt_status launch(weft_stream *stream, method chosen, const product *shape,
                             const weft_use uses[3], const weft_gemm_args *args)
{
    int which = WEFT_OWN_GEMM + (int)chosen * WEFT_DTYPE_COUNT + (int)args->type;
    weft_kernel *kernel = stream->device->own_kernels[which];
    if (!kernel) {
        bool widens = args->type == WEFT_F32 && weft_device_has_fast_f64(stream->device);
        char definitions[512];
        (void)snprintf(definitions, sizeof definitions, "%s#define SIDE %d\n#define HAS_LANES %d",
                       widens ? REAL("float", "double") : arithmetic[args->type],
                       methods[chosen].side, methods[chosen].has_lanes);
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
    product cut = *whole, sum = *whole;
    cut.k = depth;
    cut.batch = sum.batch = weft_divide_up(whole->k, depth);
    cut.last_k = whole->k - (cut.batch - 1) * depth;
    cut.a.next = depth * cut.a.along;
    cut.b.next = depth * cut.b.down;
    cut.c = (steps){0, cut.n, 1, cut.m * cut.n};
    size_t bytes = (size_t)(cut.batch * cut.c.next) * weft_dtype_size(args->type);
    weft_buffer *pieces = NULL;
    if (weft_buffer_new(stream->device, stream, bytes, &pieces) != WEFT_RT_OK)
        return launch(stream, chosen, whole, uses, args);
    weft_use written = {pieces, 0, bytes, WEFT_WRITE}, read = {pieces, 0, bytes, WEFT_READ};
    weft_rt_status status = launch(stream, chosen, &cut, (weft_use[]){written, uses[1], uses[2]},
                                   &(weft_gemm_args){.type = args->type, .alpha = 1});
    if (status == WEFT_RT_OK)
        status = launch(stream, PIECES, &sum, (weft_use[]){uses[0], read, read}, args);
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

/* More lanes while the device has idle threads, or while A's rows are long. A lane keeps a few
 * steps, and strided lanes leave neighbouring threads a whole cache line. */
static void add_lanes(method chosen, product *shape, int64_t wanted_blocks)
{
    int64_t groups = weft_divide_up(shape->m, methods[chosen].side) * shape->n * shape->batch;
    int64_t neighbours = shape->a.along == 1 ? 1 : weft_min64(groups, 32);
    int64_t most = weft_min64(shape->k / 4, WEFT_OWN_BLOCK / neighbours);
    while (2 * shape->lanes <= most && (block_count(chosen, shape) < wanted_blocks ||
                                        (shape->a.along == 1 && shape->lanes < 32)))
        shape->lanes *= 2;
}

/* This may transpose the product, and so exchange the USES of a and b. */
static method choose_dots(product *shape, weft_use uses[3], int64_t wanted_blocks)
{
    if (shape->n > shape->m && (shape->m == 1 || shape->k > 16)) {
        *shape =
            (product){shape->n, shape->m,          shape->k,          shape->batch,     shape->k,
                      1,        flipped(shape->b), flipped(shape->a), flipped(shape->c)};
        weft_use a = uses[1];
        uses[1] = uses[2];
        uses[2] = a;
    }
    if (shape->k <= 16)
        return shape->m >= 64 && block_count(TALL_DOTS, shape) >= wanted_blocks ? TALL_DOTS
                                                                                : SHORT_DOTS;
    method chosen = shape->m == 1 ? SINGLE_DOTS : SHARED_DOTS;
    add_lanes(chosen, shape, wanted_blocks);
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
    product shape = {args->m,
                     args->n,
                     args->k,
                     args->batch,
                     args->k,
                     1,
                     steps_of(&args->a),
                     steps_of(&args->b),
                     steps_of(&args->c)};
    int64_t wanted_blocks = 4 * (int64_t)stream->device->info.compute_units;
    method chosen = weft_gemm_is_thin(args) && args->k <= INT32_MAX / 2
                        ? choose_dots(&shape, uses, wanted_blocks)
                        : choose_tiles(stream->device, &shape, args->type);
    /* A second launch costs about as much as this many steps. */
    int64_t least = weft_max64(256, 16 * shape.lanes);
    int64_t depth = weft_divide_up(shape.k, wanted_blocks / block_count(chosen, &shape) ?: 1);
    depth = (int64_t)weft_round_up((size_t)weft_max64(depth, least), 32);
    if (shape.batch == 1 && shape.k > 2 * depth)
        return launch_in_pieces(stream, chosen, &shape, depth, uses, args);
    return launch(stream, chosen, &shape, uses, args);
}
