/* root.c: the square root of a covariance matrix, which may be singular.
 *
 * It is Cholesky's method with pivoting, on the correlations. Without pivoting, a nearly singular
 * matrix magnifies its rounding until it looks indefinite. Rounding chooses among equal pivots, so
 * the order of this arithmetic is part of what a seed gives, and a library's routine will not do.
 */
#include "builtins/array/array.h"

#include <math.h>

/* On the scale of correlations. It admits a singular matrix that was rounded to f32. */
#define TOLERANCE 1e-5
#define LEAST_VARIANCE 1e-13

static void standardise(double *table, double *deviations, int64_t size)
{
    for (int64_t i = 0; i < size; i++)
        deviations[i] = sqrt(fabs(table[i * size + i]));
    for (int64_t i = 0; i < size; i++)
        for (int64_t j = 0; j < size; j++)
            if (table[i * size + j] != 0)
                table[i * size + j] = table[i * size + j] / deviations[i] / deviations[j];
}

/* The unrolling lets the compiler use vectors. */
static void subtract_multiple(double *restrict row, const double *restrict other, double factor,
                              int64_t size)
{
    int64_t j = 0;
    for (; j + 4 <= size; j += 4)
        for (int k = 0; k < 4; k++)
            row[j + k] -= factor * other[j + k];
    for (; j < size; j++)
        row[j] -= factor * other[j];
}

/* Take the coordinate with the most variance out of REST, and into one ROW of the root. */
static void eliminate(double *rest, double *row, int64_t size)
{
    int64_t pivot = 0;
    for (int64_t i = 1; i < size; i++)
        if (rest[i * size + i] > rest[pivot * size + pivot])
            pivot = i;
    double variance = rest[pivot * size + pivot];
    for (int64_t i = 0; i < size; i++) {
        /* Rounding must not take more variance from a coordinate than it has left. */
        double most = variance > LEAST_VARIANCE ? sqrt(fmax(0, rest[i * size + i])) : 0;
        row[i] = most > 0 ? fmax(-most, fmin(rest[i * size + pivot] / sqrt(variance), most)) : 0;
    }
    for (int64_t i = 0; i < size; i++)
        if (row[i] != 0)
            subtract_multiple(rest + i * size, row, row[i], size);
}

WEFT_PRIMITIVE(covariance_root, "%covariance-root!", "table", 1, 1,
               "Return U with U' U = TABLE, a contiguous f64 host matrix that is overwritten. Or\n"
               "return not-finite, indefinite, or the (row . column) where it is not symmetric.")
{
    const weft_view *view = weft_arg_output(vm, argv, 0);
    if (view->rank != 2 || view->type != WEFT_F64 || view->shape[0] != view->shape[1] ||
        !weft_view_is_contiguous(view) || !weft_is_host(weft_view_device(view)))
        weft_raise_type(vm, argv, 0, "a square f64 matrix on the host");
    int64_t size = view->shape[0];
    double *root = NULL, *deviations = NULL;
    weft_value result = weft_array_new_host(vm, WEFT_F64, 2, view->shape, (void **)&root);
    weft_value scratch = weft_array_new_host(vm, WEFT_F64, 1, view->shape, (void **)&deviations);
    double *rest = weft_host_data(vm, view, WEFT_UPDATE);
    for (int64_t k = 0; k < size * size; k++)
        if (!isfinite(rest[k]))
            return weft_intern(vm, "not-finite");
    standardise(rest, deviations, size);
    for (int64_t i = 0; i < size; i++)
        for (int64_t j = i + 1; j < size; j++)
            if (fabs(rest[i * size + j] - rest[j * size + i]) > TOLERANCE)
                return weft_cons(vm, weft_fixnum(i), weft_fixnum(j));
    for (double *row = root; row < root + size * size; row += size) {
        weft_vm_poll(vm);
        eliminate(rest, row, size);
        for (int64_t j = 0; j < size; j++)
            row[j] *= deviations[j];
    }
    weft_array_free(vm, scratch);
    for (int64_t k = 0; k < size * size; k++)
        if (!(fabs(rest[k]) <= TOLERANCE))
            return weft_intern(vm, "indefinite");
    return result;
}
