/* algebra.h: calling the field's libraries on views, and the small kernels that go with them. */
#ifndef WEFT_LIB_ALGEBRA_H
#define WEFT_LIB_ALGEBRA_H

#include "lib/algebra/plugin.h"

static inline weft_device_kind weft_kind_of(const weft_device *device)
{
    return weft_device_describe(device)->kind;
}

/* The address of the first element of VIEW, which is on the host or on CUDA. */
static inline void *weft_view_address(const weft_view *view)
{
    return (char *)weft_buffer_data(view->buffer) +
           view->offset * (int64_t)weft_dtype_size(view->type);
}

/* A pointer to VIEW's whole buffer, as OpenCL needs it. The kernel adds the offset itself. */
static inline weft_argument weft_argument_buffer(const weft_view *view, weft_access access)
{
    return (weft_argument){.use = weft_view_use(view, access)};
}

/* ---- library.c ---- */

/* Load what answers TOPIC's calls on DEVICE. WEFT_RT_UNAVAILABLE if there is nothing. */
weft_rt_status weft_library_find(weft_device *device, weft_algebra_topic topic,
                                 weft_call_function **function);

typedef struct weft_operand {
    const weft_view *view; /* NULL ends a list */
    weft_access access;
} weft_operand;

/* Fill in CALL's base and run FUNCTION on STREAM, with the workspace that it asks for. NAME is a
 * literal, for the trace. */
weft_rt_status weft_library_run(weft_stream *stream, const char *name, weft_call_function *function,
                                weft_library_call *call, const weft_operand *operands);

/* A kernel for CUDA and OpenCL alike, written with KERNEL, GLOBAL, SHARED, BARRIER(), THREAD,
 * BLOCK, BLOCKS and EACH(i, count), which loops over the grid, and the types `real' and `s64'.
 * Blocks have THREADS threads. */
enum { WEFT_ALGEBRA_THREADS = 256, WEFT_ALGEBRA_CACHED_DEVICES = 16 };
typedef struct weft_gpu_kernel {
    const char *entry;
    const char *source;
    weft_kernel *_Atomic compiled[WEFT_DEVICE_KIND_COUNT][WEFT_ALGEBRA_CACHED_DEVICES][2];
} weft_gpu_kernel;

/* Launch KERNEL, with `real' as TYPE, on enough blocks for THREADS threads, or on fewer: kernels
 * loop over the grid. LAUNCH gives the arguments and fault sites, and may give another block size.
 */
weft_rt_status weft_gpu_kernel_launch(weft_stream *stream, weft_gpu_kernel *kernel, weft_dtype type,
                                      int64_t threads, weft_launch *launch);

/* Launch KERNEL as above and wait for its ANSWER. The last of ARGUMENTS is filled in here with a
 * pointer to ANSWER_BYTES of zeros. */
weft_rt_status weft_gpu_kernel_ask(weft_stream *stream, weft_gpu_kernel *kernel, weft_dtype type,
                                   int64_t threads, weft_argument *arguments, int argument_count,
                                   void *answer, size_t answer_bytes);

#define WEFT_LAUNCH_OF(list)                                                                       \
    ((weft_launch){.arguments = (list), .argument_count = sizeof(list) / sizeof((list)[0])})

/* ---- dense.c ----
 *
 * These take f32 or f64 matrices that are column-major without gaps, on the host or on CUDA. */

typedef struct weft_matrix_summary {
    double largest;   /* magnitude; NaN if there is one */
    double norm;      /* the largest sum of magnitudes in a column, if the matrix is square */
    double asymmetry; /* the largest difference from the transpose, if asked for */
} weft_matrix_summary;

/* Waits for the result. WITH_ASYMMETRY is for a GPU. */
weft_rt_status weft_matrix_summarize(weft_stream *stream, const weft_view *matrix,
                                     bool with_asymmetry, weft_matrix_summary *summary);

/* Copy the UPPER or lower triangle of the square FROM, which has any strides, set the rest of TO to
 * zero, and give the largest element copied and the asymmetry, which is not finite unless all
 * elements are. Both are on the host. */
weft_rt_status weft_matrix_copy_half(const weft_view *to, const weft_view *from, bool upper,
                                     weft_matrix_summary *summary);

/* Set the elements strictly below the diagonal to zero, or those strictly above it. */
weft_rt_status weft_matrix_clear_triangle(weft_stream *stream, const weft_view *matrix, bool below);

/* Store 1 in column j of the square, row-major MATRIX at the row that the s32 ROWS gives for j. */
weft_rt_status weft_matrix_mark_rows(weft_stream *stream, const weft_view *matrix,
                                     const weft_view *rows);

/* ---- spectrum.c ---- */

/* Whether BATCH transforms of these LENGTHS need no library on DEVICE: FUNCTION is then NULL. */
bool weft_spectrum_is_small(const weft_device *device, const int64_t *lengths, int dimensions,
                            int64_t batch);

/* Run CALL, whose views have any strides, on STREAM's device, and scale its output. The input is
 * never changed, and real input may be given for a complex transform. With CHECK_FINITE, refuse a
 * NaN or an infinity: at once on the host, and as a kernel fault on a GPU. */
weft_rt_status weft_spectrum_compute(weft_stream *stream, weft_call_function *function,
                                     weft_fft_call call, bool check_finite);

/* ---- csr.c and entries.c ---- */

/* Compressed sparse rows. Within a row, columns ascend and none repeats. */
typedef struct weft_csr {
    int64_t rows, columns, longest_row;
    weft_view offsets, indices; /* s32 */
    weft_view values;           /* f32 or f64 */
} weft_csr;

/* On a GPU, fill in A's offsets, indices and longest row from the s64 KEYS, the row-major positions
 * of its values. It waits to tell whether they ascend and lie within A, and the values are finite.
 */
weft_rt_status weft_csr_index(weft_stream *stream, weft_csr *a, const weft_view *keys,
                              bool *is_valid);

/* Fill in the TRANSPOSE of A, which has entries, by a GPU library's FUNCTION. It waits. */
weft_rt_status weft_csr_transpose(weft_stream *stream, weft_call_function *function,
                                  const weft_csr *a, weft_csr *transpose);

typedef enum weft_csr_form {
    WEFT_CSR_ROWS, /* the s32 row of each entry */
    WEFT_CSR_DIAGONAL,
    WEFT_CSR_DENSE,
} weft_csr_form;

/* Fill TO, which is row-major and starts its buffer, with that FORM of A. */
weft_rt_status weft_csr_expand(weft_stream *stream, const weft_csr *a, weft_csr_form form,
                               const weft_view *to);

/* Y = A X, on STREAM's device. X and Y are row-major without gaps, and have WIDTH columns. */
weft_rt_status weft_csr_multiply(weft_stream *stream, const weft_csr *a, const weft_view *x,
                                 const weft_view *y, int64_t width);

#endif
