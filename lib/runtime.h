/* runtime.h: devices, buffers, streams, kernels and matrix products.
 *
 * The compute runtime is plain C and knows no Lisp and no collector.
 *
 * Ordering. A function that takes a stream only enqueues work. Each buffer
 * remembers which byte ranges are being read and written on which streams, and
 * the runtime inserts the waits that make the program behave as if it ran in
 * order. Call weft_buffer_wait before touching host memory directly.
 *
 * Lifetime. Handles are reference-counted; whoever receives one through an
 * `out` parameter owns one reference. Releasing a handle while work on it is in
 * flight is safe. Releasing NULL does nothing. Devices live as long as the
 * process.
 *
 * Errors. A failed call leaves its `out` parameters alone, and weft_rt_error
 * says why. Nothing here exits, aborts or prints.
 *
 * Threads. Any function may be called on any thread. After fork, the child can
 * use the CPU; a GPU that the parent opened reports WEFT_RT_UNAVAILABLE. */
#ifndef WEFT_LIB_RUNTIME_H
#define WEFT_LIB_RUNTIME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct weft_device weft_device;
typedef struct weft_buffer weft_buffer;
typedef struct weft_stream weft_stream;
typedef struct weft_event weft_event;
typedef struct weft_kernel weft_kernel;

/* ---- Errors ---- */

typedef enum weft_rt_status {
    WEFT_RT_OK = 0,
    WEFT_RT_BAD_ARGUMENT,
    /* The pools are already trimmed. Drop references (collect garbage) and
     * repeat the call. */
    WEFT_RT_OUT_OF_MEMORY,
    WEFT_RT_FAULT,         /* a kernel reported a fault; the device still works */
    WEFT_RT_COMPILE_ERROR, /* the text includes the build log */
    WEFT_RT_UNAVAILABLE,   /* no such device, plugin, library or compiler */
    WEFT_RT_UNSUPPORTED,   /* this device cannot do that */
    WEFT_RT_INTERRUPTED,   /* a wait was cut short; the work goes on */
    WEFT_RT_DEVICE_ERROR,  /* the text includes the driver's name for it */
} weft_rt_status;

/* The text of this thread's latest failure, valid until its next one. */
const char *weft_rt_error(void);

/* Set this thread's error text and return STATUS. The arguments may include
 * weft_rt_error(). */
weft_rt_status weft_rt_fail(weft_rt_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Return from the calling function if CALL fails. */
#define WEFT_RT_TRY(call)                                                                          \
    do {                                                                                           \
        weft_rt_status try_status_ = (call);                                                       \
        if (try_status_ != WEFT_RT_OK)                                                             \
            return try_status_;                                                                    \
    } while (0)

/* Long waits on this thread call CHECK about once a millisecond, and end with
 * WEFT_RT_INTERRUPTED when it returns true. NULL removes it. */
void weft_rt_set_interrupt(bool (*check)(void *context), void *context);

/* Wait for all work on every open device, run outstanding release callbacks,
 * and report the first kernel fault not reported yet. Call it before exit. It
 * opens nothing, and is free if the runtime was never used. */
weft_rt_status weft_rt_synchronize(void);

/* ---- Element types and views ---- */

typedef enum weft_dtype {
    WEFT_F64,
    WEFT_F32,
    WEFT_S64,
    WEFT_S32,
    WEFT_U8,
    WEFT_BOOL, /* one byte, 0 or 1 */
    WEFT_C64,
    WEFT_C128,
    WEFT_DTYPE_COUNT,
    /* Operands of weft_gemm only; no view has these types. */
    WEFT_S8 = WEFT_DTYPE_COUNT,
    WEFT_F16,
} weft_dtype;

size_t weft_dtype_size(weft_dtype type);
const char *weft_dtype_name(weft_dtype type); /* "f64", "bool", ... */
bool weft_dtype_parse(const char *name, weft_dtype *out);

#define WEFT_MAX_RANK 8

/* A window on a buffer. Element (i, j, ...) is at element number
 * offset + i * strides[0] + j * strides[1] + ... of the buffer. Strides may be
 * negative, or zero to broadcast. A view holds no reference. */
typedef struct weft_view {
    weft_buffer *buffer;
    int64_t offset; /* in elements */
    weft_dtype type;
    int rank;
    int64_t shape[WEFT_MAX_RANK];
    int64_t strides[WEFT_MAX_RANK]; /* in elements */
} weft_view;

/* Make VIEW row-major with no buffer yet, and give its size. Refuses a bad
 * rank, a negative extent and a size that overflows. */
weft_rt_status weft_view_init(weft_view *view, weft_dtype type, int rank, const int64_t *shape,
                              size_t *bytes);
/* weft_view_init and weft_buffer_new together. Release view->buffer. */
weft_rt_status weft_view_new(weft_device *device, weft_stream *stream, weft_dtype type, int rank,
                             const int64_t *shape, weft_view *view);
/* Refuse a view that reaches outside its buffer. */
weft_rt_status weft_view_check(const weft_view *view);
int64_t weft_view_count(const weft_view *view);
bool weft_view_is_contiguous(const weft_view *view); /* row-major, no gaps */
/* The bytes [*first, *end) of its buffer that VIEW spans. */
void weft_view_span(const weft_view *view, size_t *first, size_t *end);
/* Whether the spans share memory, also through two wrappers of one address. */
bool weft_view_overlaps(const weft_view *a, const weft_view *b);

/* ---- Devices ---- */

/* The back ends, with the GPUs' in order of preference. Each has a name, which is also its
 * plugin's, and says whether its drivers are too slow to load on the chance of finding a GPU. */
#define WEFT_BACKENDS(X)                                                                           \
    X(WEFT_DEVICE_CPU, "cpu", false)                                                               \
    X(WEFT_DEVICE_CUDA, "cuda", false)                                                             \
    X(WEFT_DEVICE_OPENCL, "opencl", true)

#define WEFT_KIND_OF(kind, name, loads_slowly) kind,
typedef enum weft_device_kind {
    WEFT_BACKENDS(WEFT_KIND_OF) WEFT_DEVICE_KIND_COUNT
} weft_device_kind;

/* How one back end differs from another. Ask these, not the kind. */
typedef struct weft_device_traits {
    /* Memory is an address, which can be offset, cut up and shared. Otherwise it is a handle. */
    bool has_addresses;
    bool reaches_host;           /* kernels can use the memory of weft_buffer_new_pinned */
    bool blocks_may_wait;        /* for earlier blocks of their launch, which are sure to run */
    bool block_size_is_compiled; /* the driver may compile a kernel anew for each */
    int dlpack_type;             /* the DLDeviceType of its addresses */
    const char *unit_name;       /* of its compute units, in the plural */
    /* On a GPU, the opening of kernel text that is written once for all of them. It defines KERNEL,
     * FUNCTION, GLOBAL, SHARED, BARRIER(), UNROLL, THREAD, BLOCK and BLOCKS, and provides s64,
     * atomicCAS, atomicMax and __align__. */
    const char *dialect;
} weft_device_traits;

/* The CPU device is the host: its buffers are ordinary memory. Loads nothing. */
weft_device *weft_device_cpu(void);

/* Loads that kind's plugin. 0 without the plugin or a driver. */
int weft_device_count(weft_device_kind kind);

/* A device's context is created by its first buffer, stream or kernel. */
weft_rt_status weft_device_get(weft_device_kind kind, int index, weft_device **out);

/* NAME is "cpu", "cuda", "cuda:1", "opencl", ... Never falls back. Plain
 * "opencl" is the first OpenCL GPU if there is one, else opencl:0. */
weft_rt_status weft_device_parse(const char *name, weft_device **out);

/* The device named by WEFT_DEVICE; otherwise the first that opens of the CUDA
 * devices, the OpenCL GPUs and the CPU. If an installed driver fails on the
 * way, the first such call sets *WARNING to a line for the user; otherwise it
 * is set to NULL. WARNING may be NULL. */
weft_rt_status weft_device_default(weft_device **out, const char **warning);

/* For one of several processes on a machine, before it uses a device: a GPU that
 * is not named by its index is number TURN, counted round, and the process uses
 * one in CORE_SHARERS of its cores. */
void weft_rt_share_machine(int turn, int core_sharers);

typedef struct weft_device_info {
    weft_device_kind kind;
    weft_device_traits traits;
    int index;
    char name[24];   /* "cpu", "cuda:0" */
    char model[256]; /* "NVIDIA H100 80GB HBM3" */
    bool is_gpu;
    bool has_f64;
    int f64_slowdown;    /* f32 speed over f64 speed; 0 if unknown */
    int compute_units;   /* multiprocessors, or threads on the CPU */
    int max_block_size;  /* threads in a block; 1 on the CPU */
    size_t shared_bytes; /* the most shared memory that a block can ask for */
    size_t memory_bytes;
} weft_device_info;

const weft_device_info *weft_device_describe(const weft_device *device);

/* Text if `text` is not NULL, else `count` integers (1, or 3 for maxGridSize). */
typedef struct weft_property {
    const char *key;
    const char *text;
    int count;
    int64_t values[3];
} weft_property;

/* Keys are the field names of cudaDeviceProp. Every device has at least name,
 * totalGlobalMem, multiProcessorCount and maxThreadsPerBlock. The array lives
 * as long as the process. */
weft_rt_status weft_device_properties(weft_device *device, const weft_property **out,
                                      size_t *count);

/* Wait for all of DEVICE's streams, and report a fault not reported yet. */
weft_rt_status weft_device_synchronize(weft_device *device);

/* ---- Memory ---- */

typedef struct weft_memory_stats {
    size_t in_use; /* bytes of live buffers, as asked for; not wrapped ones */
    size_t pooled; /* released, and kept for reuse */
    size_t peak;   /* the largest in_use so far */
    size_t pinned; /* page-locked host bytes, process-wide */
    size_t limit;  /* SIZE_MAX if there is none */
} weft_memory_stats;

/* Cheap: calls no driver. */
void weft_memory_statistics(weft_device *device, weft_memory_stats *out);
/* What the driver or the system reports, plus the pool, capped by the limit. */
weft_rt_status weft_memory_available(weft_device *device, size_t *free_bytes, size_t *total_bytes);
/* Cap in_use. It starts as WEFT_MEMORY_LIMIT. A NULL DEVICE sets the limit of
 * every device, those not found yet included. SIZE_MAX lifts it. */
void weft_memory_set_limit(weft_device *device, size_t bytes);
/* Give pooled memory back, waiting for work that still uses it. */
void weft_memory_trim(weft_device *device);
/* Whether weft_buffer_new would find BYTES in the pool. When it would not, a
 * collection may be cheaper than growing. */
bool weft_memory_is_pooled(weft_device *device, size_t bytes);

/* ---- Buffers ---- */

typedef enum weft_access {
    WEFT_READ = 1,
    WEFT_WRITE = 2,  /* every byte of the range is replaced */
    WEFT_UPDATE = 3, /* read and written, or written in part */
} weft_access;

/* Allocate BYTES (0 is fine), aligned to at least 64. The contents are left
 * over from earlier use: fill them before a user can look. STREAM is where the
 * buffer is first used, so that memory still busy there is reused at once. It
 * may be NULL, and host memory is then ready to write without a wait. */
weft_rt_status weft_buffer_new(weft_device *device, weft_stream *stream, size_t bytes,
                               weft_buffer **out);

/* A CPU buffer, ready to write, that is page-locked for GPU. A CUDA kernel can
 * take it as an argument, which is the quickest way to return a small result.
 * If GPU cannot lock pages (the CPU, say) the memory is ordinary. */
weft_rt_status weft_buffer_new_pinned(weft_device *gpu, size_t bytes, weft_buffer **out);

/* Page-lock whole pages for good, so that kernels of a GPU that reaches the host can use them. */
weft_rt_status weft_device_reach(weft_device *gpu, void *pages, size_t bytes);

/* Wrap memory that belongs to someone else: a host address, a CUDA address or
 * a cl_mem. RELEASE, which may be NULL, runs once the last reference is gone
 * and all work on the buffer is done, inside some later runtime call on any
 * thread. It does not run if wrapping fails. */
weft_rt_status weft_buffer_wrap(weft_device *device, void *memory, size_t bytes,
                                void (*release)(void *context), void *context, weft_buffer **out);

void weft_buffer_retain(weft_buffer *buffer);
void weft_buffer_release(weft_buffer *buffer);
weft_device *weft_buffer_device(const weft_buffer *buffer);
size_t weft_buffer_size(const weft_buffer *buffer);
bool weft_buffer_is_pinned(const weft_buffer *buffer);
/* The host address, CUDA address or cl_mem. It never changes. */
void *weft_buffer_data(const weft_buffer *buffer);

/* Wait until the host may read or write that range. Unless ACCESS is
 * WEFT_WRITE, a buffer poisoned by a kernel fault gives WEFT_RT_FAULT. It costs
 * a few nanoseconds when nothing is in flight. */
weft_rt_status weft_buffer_wait(weft_buffer *buffer, size_t offset_bytes, size_t bytes,
                                weft_access access);
weft_rt_status weft_view_wait(const weft_view *view, weft_access access);
/* The address of VIEW's first element if it is on the host and needs no wait; otherwise NULL. */
char *weft_view_at_hand(const weft_view *view);

/* Copy between a buffer on any device and plain memory, which is free again on
 * return. Reading waits for just what produces the range, and is the quick way
 * to fetch a small result. STREAM may be NULL. */
weft_rt_status weft_buffer_read(weft_buffer *buffer, size_t offset_bytes, void *to, size_t bytes);
weft_rt_status weft_buffer_write(weft_stream *stream, weft_buffer *buffer, size_t offset_bytes,
                                 const void *from, size_t bytes);

/* ---- Streams and events ---- */

/* The device's default stream. It is borrowed: no release is needed. */
weft_rt_status weft_stream_default(weft_device *device, weft_stream **out);
weft_rt_status weft_stream_new(weft_device *device, weft_stream **out);
/* Enqueue on a host's own CUstream (NULL is CUDA's legacy default stream). It
 * must stay valid until the last release, which waits for it. */
weft_rt_status weft_stream_wrap(weft_device *device, void *native, weft_stream **out);
void weft_stream_retain(weft_stream *stream);
void weft_stream_release(weft_stream *stream); /* its work still finishes */
weft_device *weft_stream_device(const weft_stream *stream);
void *weft_stream_native(weft_stream *stream); /* CUstream, cl_command_queue */
/* Have a fault in the stream's following kernels open with TEXT, in which each "~a" stands for the
 * next of the two numbers. TEXT is a literal, or NULL for no label. */
void weft_stream_label(weft_stream *stream, const char *text, int64_t first, int64_t second);
/* Wait for the stream's work, and report a fault on it not reported yet. */
weft_rt_status weft_stream_synchronize(weft_stream *stream);
weft_rt_status weft_stream_query(weft_stream *stream, bool *done);

/* Order STREAM as if it accessed VIEW now, without enqueueing anything: it
 * waits for conflicting work, and later conflicting work waits for all that is
 * on it so far. This is the hand-over of DLPack, in either direction. */
weft_rt_status weft_stream_touch(weft_stream *stream, const weft_view *view, weft_access access);

/* An event marks a point in a stream. One never recorded counts as done. */
weft_rt_status weft_event_new(weft_event **out);
void weft_event_release(weft_event *event);
weft_rt_status weft_event_record(weft_event *event, weft_stream *stream); /* may be repeated */
weft_rt_status weft_event_query(weft_event *event, bool *done);
weft_rt_status weft_event_synchronize(weft_event *event);
/* Waits for both, which must have been recorded on one device. */
weft_rt_status weft_event_elapsed(weft_event *start, weft_event *end, double *milliseconds);
weft_rt_status weft_stream_wait_event(weft_stream *stream, weft_event *event);

/* ---- Copies ----
 *
 * Between any two devices. The work goes on STREAM if that is on the device
 * which does the copying (the GPU, if one end is a GPU); otherwise, or if it is
 * NULL, on that device's default stream. Overlapping ends give the result of
 * reading first. Large host buffers are page-locked on their first transfer;
 * other host memory goes through pinned staging. */

weft_rt_status weft_copy_bytes(weft_stream *stream, weft_buffer *to, size_t to_offset_bytes,
                               weft_buffer *from, size_t from_offset_bytes, size_t bytes);
/* The views have one type and one shape, and any strides. */
weft_rt_status weft_copy(weft_stream *stream, const weft_view *to, const weft_view *from);
/* Copy PARTS end to end along AXIS of TO, a slice along that axis of a row-major view on STREAM's
 * device. It is one launch, for parts that weft_can_join accepts. */
#define WEFT_MOST_JOINED 16
weft_rt_status weft_join(weft_stream *stream, const weft_view *to, int axis,
                         const weft_view *const *parts, int count);
bool weft_can_join(const weft_view *to, const weft_view *part);
/* TO's type is the wider. The views are contiguous, apart, and on STREAM's device, a GPU. */
weft_rt_status weft_widen(weft_stream *stream, const weft_view *to, const weft_view *from);
weft_rt_status weft_fill_bytes(weft_stream *stream, weft_buffer *to, size_t offset_bytes,
                               size_t bytes, uint8_t byte);
/* ELEMENT points to one value of the view's type. */
weft_rt_status weft_fill(weft_stream *stream, const weft_view *to, const void *element);

/* ---- Kernels ----
 *
 * On CUDA an entry is an `extern "C" __global__` function, on OpenCL a
 * `__kernel` function, and on the CPU a C function of this type. ARGUMENTS[i]
 * points to the value of parameter i, as for cuLaunchKernel: a buffer is
 * `*(float **)arguments[0]`, a number `*(int64_t *)arguments[1]`. It is called
 * on disjoint ranges that cover [0, count), perhaps on several threads. */
typedef void weft_cpu_kernel(void *const *arguments, int64_t begin, int64_t end);

/* Compile SOURCE, or find it in the memory or disk cache. OPTIONS is NULL or
 * extra compiler options, separated by spaces. Multiply-add contraction is off
 * unless OPTIONS turns it on; write fma() to get one. CPU text is compiled by
 * the system's C compiler with -O3 -march=native -fwrapv -fno-math-errno
 * -fno-trapping-math -fopenmp-simd, and linked with libm and libmvec; with no
 * compiler the status is WEFT_RT_UNAVAILABLE. Kernels are borrowed, and live as
 * long as the process. Keep the handle: a lookup hashes the text. */
weft_rt_status weft_kernel_compile(weft_device *device, const char *source, const char *entry,
                                   const char *options, weft_kernel **out);

/* CPU kernels compiled at build time. TABLE is sorted by strcmp on the keys and
 * lives as long as the process. Registering takes constant time, so it can run
 * in a constructor. Finding gives NULL for an unknown key. */
typedef struct weft_prebuilt_kernel {
    const char *key;
    weft_cpu_kernel *function;
} weft_prebuilt_kernel;
weft_rt_status weft_kernel_register(const weft_prebuilt_kernel *table, size_t count);
weft_kernel *weft_kernel_find(const char *key);

/* Make a kernel of a host's own weft_cpu_kernel, CUfunction or cl_kernel. */
weft_rt_status weft_kernel_wrap(weft_device *device, void *native, const char *name,
                                weft_kernel **out);
weft_device *weft_kernel_device(const weft_kernel *kernel);
/* The size in bytes of each parameter, for checking a user's arguments. *COUNT
 * is -1 if the device cannot tell. SIZES has room for WEFT_MAX_ARGUMENTS. */
void weft_kernel_parameters(const weft_kernel *kernel, size_t *sizes, int *count);

/* A range of a buffer, and what an operation does to it. */
typedef struct weft_use {
    weft_buffer *buffer;
    size_t first_byte, end_byte;
    weft_access access;
} weft_use;

/* WEFT_WRITE becomes WEFT_UPDATE if VIEW has gaps. */
weft_use weft_view_use(const weft_view *view, weft_access access);

#define WEFT_MAX_ARGUMENTS 128
#define WEFT_MAX_ARGUMENT_BYTES 4000

/* One kernel parameter: a pointer if use.buffer is set, else a value. */
typedef struct weft_argument {
    weft_use use;
    /* The kernel gets the buffer's address plus this. Where memory has no
     * addresses, pass 0, and the offset as a value. */
    size_t offset_bytes;
    const void *value; /* copied by the launch */
    size_t value_bytes;
} weft_argument;

/* A pointer to VIEW's first element. */
weft_argument weft_argument_view(const weft_view *view, weft_access access);
#define WEFT_ARGUMENT_VALUE(variable)                                                              \
    ((weft_argument){.value = &(variable), .value_bytes = sizeof(variable)})

/* A kernel that can fault is launched with `fault_sites`, and gets two more
 * parameters after its own: `weft_fault_record *table, int32_t slot`. To report
 * a fault it changes table[slot].site from 0 to a site number, counted from 1,
 * with an atomic compare-and-swap; the winner stores the values. The launch's
 * outputs, and all that is computed from them, are then poisoned until they are
 * wholly overwritten. */
typedef struct weft_fault_record {
    int32_t site;
    int32_t unused;
    int64_t values[3];
} weft_fault_record;

/* The site of a launch that gave up on request. It poisons the outputs, but is no
 * news to whoever synchronizes. */
#define WEFT_FAULT_STOPPED INT32_MIN

typedef struct weft_launch {
    const weft_argument *arguments; /* buffers are on the kernel's device */
    int argument_count;
    /* GPU: blocks, and threads in a block. Give all three; an empty grid is
     * skipped. */
    uint32_t grid[3], block[3];
    size_t shared_bytes;
    /* CUDA from 9.0: every thread begins with `griddepcontrol.wait`. The driver
     * then leaves the waiting to it, which makes the launch cheaper. */
    bool awaits_earlier_work;
    /* CPU: the index range, and the fewest indices worth a thread: some 20
     * microseconds of work (0 means 32768). Ranges start at multiples of grain.
     * Up to 64 grains on an idle stream are done before the launch returns. */
    int64_t count, grain;
    /* NULL, or one line of error text for each site, in which each "~a" stands
     * for the next value. The text must never be freed: see weft_rt_intern. */
    const char *fault_sites;
} weft_launch;

/* STREAM is on the kernel's device, or NULL for its default stream. */
weft_rt_status weft_kernel_launch(weft_stream *stream, weft_kernel *kernel,
                                  const weft_launch *launch);
/* For a CPU kernel whose arguments are the VALUES and then the checked VIEWS: if the launch is
 * brief and has nothing to wait for or to record, call it here, and say so. */
bool weft_kernel_run_at_once(weft_stream *stream, const weft_kernel *kernel,
                             const weft_launch *launch, void *const *values, int value_count,
                             const weft_view *const *views, int view_count);

/* The one copy of TEXT that lives as long as the process; NULL without memory. */
const char *weft_rt_intern(const char *text);

/* Fixed kernels on COUNT f32 values, on any device: c = a + b, and data *= 2.
 * Each view is a contiguous f32 one on any device. The work runs on STREAM;
 * operands that are elsewhere are copied there and back. */
weft_rt_status weft_vector_add(weft_stream *stream, const weft_view *a, const weft_view *b,
                               const weft_view *c, int64_t count);
weft_rt_status weft_vector_double(weft_stream *stream, const weft_view *data, int64_t count);

/* Run BODY on ranges that cover [0, count), on all cores, and return when all
 * are done. Ranges start at multiples of GRAIN. Nested calls run serially. */
void weft_parallel_for(int64_t count, int64_t grain,
                       void (*body)(void *context, int64_t begin, int64_t end), void *context);

/* ---- Matrix products ---- */

/* A row-major matrix, or a batch of them. Distances are in elements. */
typedef struct weft_matrix {
    weft_buffer *buffer;
    int64_t offset;
    int64_t leading;      /* between stored rows */
    int64_t batch_stride; /* between matrices; 0 repeats an operand */
    bool transposed;      /* stored as its transpose; never for c */
} weft_matrix;

typedef enum weft_precision {
    WEFT_PRECISION_DEFAULT, /* no less accurate than the type's BLAS routine */
    WEFT_PRECISION_NATIVE,  /* exactly that routine */
    WEFT_PRECISION_TF32,    /* f32 inputs may be rounded to 10 bits */
} weft_precision;

/* c = alpha * a * b + beta * c, where a is m by k and b is k by n. With beta 0,
 * c is not read. */
typedef struct weft_gemm_args {
    /* Of a and b: any type of a view, and c is the same. Integers wrap, and need an
     * alpha of 1 and a beta of 0 or 1. On devices that support them, also s8 (c is s32; k, offsets
     * and leading dimensions are multiples of 16, and it is fast only with b transposed and a not)
     * and f16 (c is f32). */
    weft_dtype type;
    int64_t m, n, k;
    int64_t batch; /* 1 for a single product */
    double alpha, beta;
    weft_matrix a, b, c;
    weft_precision precision;
} weft_gemm_args;

bool weft_gemm_supports(weft_device *device, weft_dtype type);
/* All three are on STREAM's device (NULL: c's default stream), and c overlaps
 * neither operand. */
weft_rt_status weft_gemm(weft_stream *stream, const weft_gemm_args *args);

/* c = a * b on views of one type, with any strides, on any
 * devices; c may overlap an operand. All have rank 2, or rank 3 with the batch
 * first (give an operand stride 0 to repeat it). The product runs on the GPU
 * that holds a view. If all are on the host, it streams through STREAM's device
 * in overlapped tiles when that is a GPU and the product is large enough to
 * gain, whether or not it fits there. STREAM may be NULL. */
weft_rt_status weft_matmul(weft_stream *stream, const weft_view *c, const weft_view *a,
                           const weft_view *b, weft_precision precision);

/* ---- Plugins and library calls ---- */

/* Search DIRECTORY first. After it come WEFT_PLUGIN_PATH, and plugins/,
 * weft/plugins/ and ../lib/weft/plugins/ beside the file that holds this code. */
weft_rt_status weft_plugin_set_directory(const char *directory);

/* Load NAME.so once, and give the table that its weft_plugin_open returned
 * (see backend.h). WEFT_RT_UNAVAILABLE if it or a library it needs is absent. */
weft_rt_status weft_plugin_load(const char *name, const void **table);

/* Run FUNCTION now, on this thread, as one operation of STREAM that makes the
 * given uses of buffers. On a GPU the device's context is current, and FUNCTION
 * enqueues on NATIVE_STREAM. On the CPU all conflicting work has finished, and
 * FUNCTION does the work itself. It gets addresses from weft_buffer_data, and
 * must not enqueue on STREAM through this header. NAME is a literal, for the
 * trace. */
typedef weft_rt_status weft_call_function(void *context, void *native_stream);
weft_rt_status weft_stream_call(weft_stream *stream, const char *name, const weft_use *uses,
                                int use_count, weft_call_function *function, void *context);

/* ---- Tracing ---- */

/* Record every operation, with device times, until weft_trace_stop waits for
 * the devices and writes PATH as JSON that Perfetto opens. */
weft_rt_status weft_trace_start(const char *path);
weft_rt_status weft_trace_stop(void);
bool weft_trace_is_on(void);
/* Label this thread's following operations, as in "fit.scm:14". It is copied. */
void weft_trace_set_source(const char *label);

/* ---- Testing ---- */

/* Make the CPU back end hostile, reproducibly from SEED: every operation goes
 * to its stream's thread and is delayed by up to MAX_DELAY_MICROSECONDS, and
 * one allocation or operation in FAIL_ONE_IN (0: none) is refused. All zeros
 * turn it off. WEFT_INJECT=seed,delay,one-in does the same. */
void weft_rt_inject(uint64_t seed, unsigned max_delay_microseconds, unsigned fail_one_in);

#endif
