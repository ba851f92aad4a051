/* matmul_test.c: products of random views, in every place, against sums in long double. */
#include "tests/runtime/support.h"

#include <complex.h>
#include <float.h>
#include <math.h>

typedef long double complex exact;

typedef struct matrices {
    weft_view view;
    size_t bytes;
    void *host; /* a copy of the whole buffer */
} matrices;

static bool is_single(weft_dtype type)
{
    return type == WEFT_F32 || type == WEFT_C64;
}

static exact element_at(const matrices *item, int64_t index, int64_t row, int64_t column)
{
    const weft_view *view = &item->view;
    int64_t at = view->offset + index * view->strides[0] + row * view->strides[1] +
                 column * view->strides[2];
    switch (view->type) {
    case WEFT_F32: return ((float *)item->host)[at];
    case WEFT_F64: return ((double *)item->host)[at];
    case WEFT_C64: return ((float complex *)item->host)[at];
    default: return ((double complex *)item->host)[at];
    }
}

static double random_real(uint64_t *state)
{
    return (double)(int64_t)check_random(state) * 0x1p-63;
}

/* A result starts as NaN, which shows any element that is read or not written. */
static matrices new_matrices(uint64_t *state, weft_device *device, weft_view shape, bool plain,
                             bool result)
{
    matrices made = {.view = shape};
    if (plain)
        MUST(weft_view_init(&made.view, shape.type, 3, shape.shape, &made.bytes));
    else
        made.bytes = (size_t)random_layout(state, &made.view) * weft_dtype_size(shape.type);
    made.host = malloc(made.bytes + 1);
    for (size_t i = 0; i < made.bytes / (is_single(shape.type) ? 4 : 8); i++) {
        double value = result ? NAN : random_real(state);
        if (is_single(shape.type))
            ((float *)made.host)[i] = (float)value;
        else
            ((double *)made.host)[i] = value;
    }
    MUST(weft_buffer_new(device, NULL, made.bytes, &made.view.buffer));
    MUST(weft_buffer_write(NULL, made.view.buffer, 0, made.host, made.bytes));
    return made;
}

static void free_matrices(matrices all[3])
{
    for (int i = 0; i < 3; i++) {
        weft_buffer_release(all[i].view.buffer);
        free(all[i].host);
    }
}

static exact exact_element(const matrices all[3], int64_t index, int64_t row, int64_t column,
                           long double *magnitude)
{
    exact sum = 0;
    *magnitude = 0;
    for (int64_t l = 0; l < all[1].view.shape[2]; l++) {
        exact x = element_at(&all[1], index, row, l), y = element_at(&all[2], index, l, column);
        exact term = cimagl(x) == 0 && cimagl(y) == 0 ? creall(x) * creall(y) : x * y;
        sum += term;
        *magnitude += fabsl(creall(term)) + fabsl(cimagl(term));
    }
    return sum;
}

/* ALL is c, a and b. Every element must be written; a sample is recomputed. */
static bool product_is_right(uint64_t *state, matrices all[3])
{
    MUST(weft_buffer_read(all[0].view.buffer, 0, all[0].host, all[0].bytes));
    const int64_t *shape = all[0].view.shape;
    int64_t count = weft_view_count(&all[0].view);
    double epsilon = is_single(all[0].view.type) ? FLT_EPSILON : DBL_EPSILON;
    for (int64_t i = 0; i < count; i++) {
        int64_t index = i / (shape[1] * shape[2]), row = i / shape[2] % shape[1];
        exact actual = element_at(&all[0], index, row, i % shape[2]);
        long double magnitude = 0;
        if (isnan(creall(actual)))
            return false;
        if (random_below(state, count / 300 + 1) == 0) {
            exact expected = exact_element(all, index, row, i % shape[2], &magnitude);
            if (cabsl(actual - expected) > 8 * epsilon * magnitude)
                return false;
        }
    }
    return true;
}

typedef struct trial {
    weft_dtype type;
    int64_t batch, m, n, k;
    int places; /* bits 0, 1 and 2 put c, a and b on the device */
    bool plain;
    size_t room; /* device memory for the product's own use; 0 for all */
} trial;

static void make_operands(uint64_t *state, weft_device *device, trial test, matrices all[3])
{
    int64_t sizes[3][2] = {{test.m, test.n}, {test.m, test.k}, {test.k, test.n}};
    for (int i = 0; i < 3; i++) {
        weft_view shape = {
            .type = test.type, .rank = 3, .shape = {test.batch, sizes[i][0], sizes[i][1]}};
        all[i] = new_matrices(state, test.places >> i & 1 ? device : weft_device_cpu(), shape,
                              test.plain, i == 0);
    }
}

static void check_product(uint64_t *state, weft_device *device, trial test)
{
    matrices all[3];
    make_operands(state, device, test, all);
    if (random_below(state, 4) == 0)
        all[1 + random_below(state, 2)].view.strides[0] = 0;
    weft_stream *stream = NULL;
    MUST(weft_stream_default(device, &stream));
    weft_memory_stats stats;
    weft_memory_statistics(device, &stats);
    if (test.room)
        weft_memory_set_limit(device, stats.in_use + test.room);
    bool ran =
        OK(weft_matmul(stream, &all[0].view, &all[1].view, &all[2].view, WEFT_PRECISION_DEFAULT));
    weft_memory_set_limit(device, SIZE_MAX);
    if (!ran || !CHECK(product_is_right(state, all)))
        printf("  %s %s, %lld of %lld x %lld x %lld, places %d, room %zu\n",
               weft_device_describe(device)->name, weft_dtype_name(test.type),
               (long long)test.batch, (long long)test.m, (long long)test.n, (long long)test.k,
               test.places, test.room);
    free_matrices(all);
}

static void check_by_own_transpose(uint64_t *state, weft_device *device, weft_dtype type,
                                   bool plain)
{
    matrices all[3];
    make_operands(state, device, (trial){type, 1, 300, 300, 70, 7, plain, 0}, all);
    matrices shared[3] = {all[0], all[1], all[1]};
    for (int axis = 1; axis < 3; axis++) {
        shared[2].view.shape[axis] = all[1].view.shape[3 - axis];
        shared[2].view.strides[axis] = all[1].view.strides[3 - axis];
    }
    OK(weft_matmul(NULL, &shared[0].view, &shared[1].view, &shared[2].view,
                   WEFT_PRECISION_DEFAULT));
    CHECK(product_is_right(state, shared));
    free_matrices(all);
}

static int64_t random_length(uint64_t *state)
{
    int64_t kind = random_below(state, 30);
    return kind == 0 ? 0 : kind < 6 ? 1 : 1 + random_below(state, kind < 15 ? 6 : 70);
}

static void check_in_place(weft_device *device)
{
    float values[] = {1, 2, 3, 4};
    weft_view square;
    MUST(weft_view_new(device, NULL, WEFT_F32, 2, (int64_t[]){2, 2}, &square));
    MUST(weft_buffer_write(NULL, square.buffer, 0, values, sizeof values));
    OK(weft_matmul(NULL, &square, &square, &square, WEFT_PRECISION_DEFAULT));
    weft_matrix whole = {square.buffer, 0, 2, 0, false};
    weft_gemm_args args = {WEFT_F32, 2, 2, 2, 1, 1, 2, whole, whole, whole, WEFT_PRECISION_DEFAULT};
    FAILS(WEFT_RT_BAD_ARGUMENT, weft_gemm(NULL, &args), "overlaps");
    args.k = 0;
    OK(weft_gemm(NULL, &args));
    MUST(weft_buffer_read(square.buffer, 0, values, sizeof values));
    CHECK(values[0] == 14 && values[1] == 20 && values[2] == 30 && values[3] == 44);
    args.m = 3;
    FAILS(WEFT_RT_BAD_ARGUMENT, weft_gemm(NULL, &args), "outside its buffer");
    weft_view row = square;
    row.shape[0] = 1;
    FAILS(WEFT_RT_BAD_ARGUMENT, weft_matmul(NULL, &square, &square, &row, WEFT_PRECISION_DEFAULT),
          "(2 2) by (1 2)");
    weft_buffer_release(square.buffer);
}

static void check_narrow(weft_device *device, weft_dtype type)
{
    weft_view ones = new_vector(device, WEFT_S32, 1024),
              result = new_vector(device, WEFT_S32, 16 * 32);
    MUST(weft_fill(NULL, &ones, &(uint32_t){type == WEFT_S8 ? 0xfefefefe : 0xc000c000})); /* -2 */
    weft_gemm_args args = {.type = type,
                           .m = 16,
                           .n = 32,
                           .k = 64,
                           .batch = 1,
                           .alpha = 1,
                           .a = {ones.buffer, 0, 64, 0, false},
                           .b = {ones.buffer, 0, 64, 0, true},
                           .c = {result.buffer, 0, 32, 0, false}};
    union {
        int32_t s32;
        float f32;
    } last = {0};
    if (weft_gemm_supports(device, type)) {
        OK(weft_gemm(NULL, &args));
        MUST(weft_buffer_read(result.buffer, (16 * 32 - 1) * sizeof last, &last, sizeof last));
        CHECK(type == WEFT_S8 ? last.s32 == 256 : last.f32 == 256);
    } else {
        FAILS(WEFT_RT_UNSUPPORTED, weft_gemm(NULL, &args), weft_dtype_name(type));
    }
    weft_buffer_release(ones.buffer);
    weft_buffer_release(result.buffer);
}

/* Rows and columns of wildly different scales, a cancelling column, NaN and infinity. */
static void spoil(uint64_t *state, matrices all[3], int64_t n)
{
    float *a = all[1].host, *b = all[2].host;
    for (int64_t i = 0; i < n; i++) {
        int row_scale = (int)random_below(state, 60) - 30,
            column_scale = (int)random_below(state, 60) - 30;
        for (int64_t l = 0; l < n; l++) {
            a[i * n + l] = ldexpf(a[i * n + l], row_scale + (i % 2 ? (int)(l % 40) - 20 : 0));
            b[l * n + i] = ldexpf(b[l * n + i], column_scale - (i % 3 ? (int)(l % 40) - 20 : 0));
        }
    }
    for (int64_t l = 0; l < n; l++) {
        a[2 * n + l] = 1 + a[2 * n + l] * 0x1p-40F;
        b[l * n + 2] = (l % 2 ? 1e6F : -1e6F) + (float)(l % 7);
    }
    a[5] = NAN;
    a[n + 7] = INFINITY;
    b[7 * n + 4] = 0;
    for (int i = 1; i < 3; i++)
        MUST(weft_buffer_write(NULL, all[i].view.buffer, 0, all[i].host, all[i].bytes));
}

/* Where the default is another method than the library's own routine, no element
 * is further off than that routine leaves it. */
static void check_accuracy(uint64_t *state, weft_device *device, int64_t n, int places)
{
    matrices all[3];
    make_operands(state, device, (trial){WEFT_F32, 1, n, n, n, places, true, 0}, all);
    spoil(state, all, n);
    weft_stream *stream = NULL;
    MUST(weft_stream_default(device, &stream));
    float *native = malloc(all[0].bytes), *chosen = all[0].host;
    MUST(weft_matmul(stream, &all[0].view, &all[1].view, &all[2].view, WEFT_PRECISION_NATIVE));
    MUST(weft_buffer_read(all[0].view.buffer, 0, native, all[0].bytes));
    MUST(weft_matmul(stream, &all[0].view, &all[1].view, &all[2].view, WEFT_PRECISION_DEFAULT));
    MUST(weft_buffer_read(all[0].view.buffer, 0, chosen, all[0].bytes));
    int worse = 0;
    for (int64_t i = 0; i < 2000; i++) {
        int64_t at = i < 64 ? i / 8 * n + i % 8 : random_below(state, n * n);
        long double magnitude = 0,
                    truth = creall(exact_element(all, 0, at / n, at % n, &magnitude));
        if (isfinite(truth))
            worse +=
                !(fabsl(chosen[at] - truth) <= fabsl(native[at] - truth) + magnitude * 0x1p-45L);
        else
            worse += isnan(truth) ? !isnan(chosen[at]) : chosen[at] != truth;
    }
    CHECK_EQUAL(0, worse);
    free(native);
    free_matrices(all);
}

static uint64_t integer_at(const matrices *item, int64_t index, int64_t row, int64_t column)
{
    const weft_view *view = &item->view;
    int64_t at = view->offset + index * view->strides[0] + row * view->strides[1] +
                 column * view->strides[2];
    uint64_t value = 0;
    size_t size = weft_dtype_size(view->type);
    memcpy(&value, (char *)item->host + (size_t)at * size, size);
    return value;
}

/* Integers of every magnitude wrap, and sparse booleans give both answers. */
static void check_integers(uint64_t *state, weft_device *device, trial test)
{
    matrices all[3];
    make_operands(state, device, test, all);
    for (int i = 0; i < 3; i++) {
        for (size_t at = 0; at < all[i].bytes; at++)
            ((uint8_t *)all[i].host)[at] =
                test.type != WEFT_BOOL
                    ? (uint8_t)check_random(state)
                    : random_below(state, 2 + (int64_t)sqrt((double)test.k)) == 0;
        MUST(weft_buffer_write(NULL, all[i].view.buffer, 0, all[i].host, all[i].bytes));
    }
    OK(weft_matmul(NULL, &all[0].view, &all[1].view, &all[2].view, WEFT_PRECISION_DEFAULT));
    MUST(weft_buffer_read(all[0].view.buffer, 0, all[0].host, all[0].bytes));
    int wrong = 0;
    for (int64_t at = 0; at < test.batch * test.m * test.n; at += 1 + at / 64) {
        int64_t index = at / (test.m * test.n), row = at / test.n % test.m, column = at % test.n;
        uint64_t sum = 0;
        for (int64_t l = 0; l < test.k; l++)
            sum += integer_at(&all[1], index, row, l) * integer_at(&all[2], index, l, column);
        sum = test.type == WEFT_BOOL ? sum > 0 : sum;
        sum &= UINT64_MAX >> (64 - 8 * weft_dtype_size(test.type));
        wrong += integer_at(&all[0], index, row, column) != sum;
    }
    CHECK_EQUAL(0, wrong);
    free_matrices(all);
}

/* Thin, deep and wide products, each of which has a route of its own. */
static void check_shapes(uint64_t *state, weft_device *device, bool all_types)
{
    static const int64_t shapes[][4] = {{1, 1, 1, 30001}, {1, 700, 1, 300},  {1, 1, 90, 3001},
                                        {1, 3, 9000, 3},  {1, 9001, 3, 3},   {300, 3, 4, 5},
                                        {1, 3, 4, 5000},  {1, 40, 33, 1500}, {3, 2, 70, 600},
                                        {300, 1, 4, 3},   {40, 70, 65, 35},  {1, 601, 450, 1}};
    for (weft_dtype type = 0; type < WEFT_DTYPE_COUNT; type++) {
        bool is_integer = type >= WEFT_S64 && type <= WEFT_BOOL;
        if (!weft_gemm_supports(device, type) || !(all_types || type == WEFT_F32))
            continue;
        for (size_t i = 0; i < 2 * sizeof shapes / sizeof shapes[0]; i++) {
            const int64_t *shape = shapes[i / 2];
            trial test = {type, shape[0], shape[1], shape[2], shape[3], 7, i % 2, 0};
            (is_integer ? check_integers : check_product)(state, device, test);
        }
    }
}

static void test_device(weft_device *device)
{
    static const weft_dtype types[] = {WEFT_F32, WEFT_F64, WEFT_C64, WEFT_C128};
    const weft_device_info *info = weft_device_describe(device);
    /* An OpenCL driver for the CPU takes long to compile each type's kernels. */
    bool all_types = info->is_gpu || info->kind == WEFT_DEVICE_CPU;
    int type_step = info->has_f64 && all_types ? 1 : 2;
    uint64_t state = 5;
    for (int round = 0; round < 160; round++)
        check_product(&state, device,
                      (trial){types[round * type_step % 4], 1 + round % 3, random_length(&state),
                              random_length(&state), random_length(&state),
                              (int)random_below(&state, 8), round % 5 == 0, 0});
    for (int round = 0; round < 8; round++)
        check_by_own_transpose(&state, device, types[round % 2 * type_step], round < 2);
    check_shapes(&state, device, all_types);
    check_in_place(device);
    check_narrow(device, WEFT_S8);
    check_narrow(device, WEFT_F16);
    if (info->kind == WEFT_DEVICE_CPU)
        return;
    /* These do not fit, and are tiled; some are cut along the inner dimension. */
    for (int places = 1; places < 7; places++) {
        check_product(&state, device,
                      (trial){WEFT_F32, 1, 150, 170, 90, places, places % 2, 56000});
        check_product(&state, device,
                      (trial){WEFT_F32, 1, 40, 35, 900, places, places > 3, 100000});
    }
    /* These have a head, by rows and by columns of b. */
    for (int round = 0; round < 3; round++)
        check_product(&state, device,
                      (trial){WEFT_F32, 1, 8, 1100, 1000, 1 + round % 2, round == 0, 0});
    if (!info->is_gpu)
        return;
    for (int round = 0; round < 8; round++)
        check_product(&state, device,
                      (trial){types[round * type_step % 4], 1 + round / 7, 1100, 1300, 900,
                              round % 5, round % 3 == 0, round % 2 ? (size_t)12 << 20 : 0});
    check_product(&state, device, (trial){WEFT_F32, 1, 300, 200, 40000, 0, true, 0});
    check_product(&state, device, (trial){WEFT_F32, 1, 3100, 3300, 3073, 0, false, 300 << 20});
    for (int places = 0; places < 8; places++)
        check_product(&state, device, (trial){WEFT_F32, 1, 3073, 3100, 3200, places, false, 0});
    check_product(&state, device, (trial){WEFT_F32, 1, 200, 20000, 600, 1, true, 0});
    if (info->kind == WEFT_DEVICE_CUDA && info->f64_slowdown == 1) {
        check_accuracy(&state, device, 3200, 0);
        check_accuracy(&state, device, 3200, 7);
        check_accuracy(&state, device, 200, 7);
    }
}

int main(void)
{
    on_each_device(test_device);
    return check_report();
}
