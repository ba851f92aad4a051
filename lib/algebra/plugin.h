/* plugin.h: the calls that the plugins for dense algebra, Fourier transforms and sparse products
 * answer.
 *
 * Each routine runs inside weft_stream_call. Sizes are never zero. */
#ifndef WEFT_LIB_ALGEBRA_PLUGIN_H
#define WEFT_LIB_ALGEBRA_PLUGIN_H

#include "lib/backend.h"

enum { WEFT_MAX_OPERANDS = 6 };

/* The first member of every call. */
typedef struct weft_library_call {
    int device_index;
    void *operands[WEFT_MAX_OPERANDS]; /* the address of each one's first element */
    /* Scratch memory on the device. A routine that needs more changes nothing, sets NEEDED_BYTES
     * and succeeds; it is then called again. */
    void *workspace;
    size_t workspace_bytes, needed_bytes;
} weft_library_call;

static inline bool weft_call_lacks_workspace(weft_library_call *call, size_t bytes)
{
    call->needed_bytes = bytes;
    return bytes > call->workspace_bytes;
}

/* ---- Dense algebra ----
 *
 * Matrices are column-major without gaps. Operand 0 is an s32 that gets LAPACK's `info', and
 * operand 1 is A, which is m by n. The comments give the LAPACK routine and the other operands. */

typedef enum weft_solver_routine {
    WEFT_FACTOR_LU,        /* getrf: s32 pivots */
    WEFT_FACTOR_LU_SLOWLY, /* getrf2: s32 pivots. LAPACK only */
    WEFT_SOLVE_LU,         /* getrs: s32 pivots, B (n by k) */
    WEFT_INVERT_LU,        /* getrs for the transpose: s32 pivots, B, which is the identity */
    WEFT_FACTOR_CHOLESKY,  /* potrf */
    WEFT_FACTOR_QR,        /* geqrf: tau */
    WEFT_FORM_Q,           /* orgqr with k reflectors: tau */
    WEFT_APPLY_Q,          /* ormqr: tau, B (m by k) */
    WEFT_SOLVE_TRIANGLE,   /* trsm with the upper n by n triangle: B (the first n rows of m by k) */
    WEFT_SOLVE_EIGEN,      /* syevd: values */
    WEFT_FACTOR_SVD,       /* gesdd or gesvd, m >= n: values, U, the transpose of V */
    WEFT_FACTOR_POLAR_SVD, /* gesvdp, m >= n: values, U, V. cuSOLVER only */
    WEFT_SOLVE_BY_SVD,     /* gelsd: values, B (max(m, n) by k). LAPACK only */
} weft_solver_routine;

typedef struct weft_solver_call {
    weft_library_call base;
    weft_solver_routine routine;
    weft_dtype type; /* f32 or f64 */
    int m, n, k;
    bool transposed; /* solve with, or apply, the transpose */
    bool upper;      /* the triangle that potrf uses */
    bool vectors;    /* eigenvectors or singular vectors are wanted */
    bool full;       /* U is m by m */
    double cutoff;   /* gelsd: smaller singular values, relative to the largest, count as zero */
    double perturbation; /* gesvdp's shift of a nearly singular matrix; infinite if it gave up */
} weft_solver_call;

/* ---- Fourier transforms ---- */

typedef enum weft_fft_kind {
    WEFT_FFT_COMPLEX,
    WEFT_FFT_REAL_TO_HALF, /* the last axis of the output has n / 2 + 1 elements */
    WEFT_FFT_HALF_TO_REAL, /* may overwrite its input, except on the host in one dimension */
    WEFT_FFT_REAL_TO_FULL, /* host only */
} weft_fft_kind;

/* Operands: input, output. The last DIMENSIONS axes are transformed. On the host both have any
 * strides. On a GPU SCALE is not applied, and on CUDA both have a weft_fft_layout. On OpenCL the
 * transform is complex, in place and row-major. A GPU may decline with WEFT_RT_UNSUPPORTED. */
typedef struct weft_fft_call {
    weft_library_call base;
    weft_fft_kind kind;
    bool inverse;
    int dimensions;
    double scale;
    weft_view input, output;
} weft_fft_call;

/* Transforms that start DISTANCE elements apart, each row-major with STRIDE between elements. */
typedef struct weft_fft_layout {
    long long stride, distance;
} weft_fft_layout;

/* The one stride of VIEW's axes from FIRST up to END, taken as a row-major whole: OTHERWISE if they
 * hold one element, and 0 if no positive stride describes them. */
static inline long long weft_joint_stride(const weft_view *view, int first, int end,
                                          long long otherwise)
{
    int64_t count = 1, stride = otherwise;
    for (int axis = end - 1; axis >= first; count *= view->shape[axis--]) {
        if (view->shape[axis] > 1 && count == 1)
            stride = view->strides[axis];
        if (view->shape[axis] > 1 && (stride < 1 || view->strides[axis] != count * stride))
            return 0;
    }
    return stride;
}

/* A member is 0 if VIEW has no such layout. */
static inline weft_fft_layout weft_fft_layout_of(const weft_view *view, int dimensions)
{
    int first = view->rank - dimensions;
    long long stride = weft_joint_stride(view, first, view->rank, 1), span = stride;
    for (int axis = first; axis < view->rank; axis++)
        span *= view->shape[axis];
    return (weft_fft_layout){stride, weft_joint_stride(view, 0, first, span)};
}

/* ---- Sparse products ---- */

/* Y = A X. Operands: A's s32 row offsets, its s32 columns and its values, then X and Y, which are
 * row-major without gaps and have WIDTH columns. With a WIDTH of 0, the three parts of A's
 * transpose take the place of X and Y. */
typedef struct weft_sparse_call {
    weft_library_call base;
    weft_dtype type; /* f32 or f64 */
    int64_t rows, columns, count, width;
} weft_sparse_call;

/* ---- The table of a plugin ---- */

typedef enum weft_algebra_topic {
    WEFT_TOPIC_SOLVER,
    WEFT_TOPIC_FFT,
    WEFT_TOPIC_SPARSE,
    WEFT_TOPIC_COUNT,
} weft_algebra_topic;

typedef struct weft_algebra_plugin {
    /* Load the library for TOPIC, and give the function that answers its calls. */
    weft_rt_status (*load)(weft_algebra_topic topic, weft_call_function **function);
} weft_algebra_plugin;

/* Defines weft_plugin_open, for a plugin that keeps the services in VARIABLE. */
#define WEFT_ALGEBRA_PLUGIN(variable, load_function)                                               \
    weft_rt_status weft_plugin_open(const weft_services *given, const void **table)                \
    {                                                                                              \
        static const weft_algebra_plugin plugin = {load_function};                                 \
        if (given->version != WEFT_PLUGIN_VERSION)                                                 \
            return given->fail(WEFT_RT_UNAVAILABLE, "the plugin is from another release");         \
        (variable) = given;                                                                        \
        *table = &plugin;                                                                          \
        return WEFT_RT_OK;                                                                         \
    }

#endif
