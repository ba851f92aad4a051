/* internal.h: the runtime's own structures, shared by its files.
 *
 * Every operation on a stream gets the next ticket of that stream, so "this
 * work is done" is one comparison with the stream's `completed`. Driver events
 * are made only when someone has to wait.
 *
 * Locks, outermost first: a stream's `submit`, the faults, the
 * ledger, a stream's `marks_lock`. */
#ifndef WEFT_LIB_INTERNAL_H
#define WEFT_LIB_INTERNAL_H

#include "lib/backend.h"

#include <pthread.h>
#include <stdatomic.h>

#define WEFT_KIB ((size_t)1 << 10)
#define WEFT_MIB ((size_t)1 << 20)
#define WEFT_ERROR_BYTES 8192
#define WEFT_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline int64_t weft_min64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t weft_max64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t weft_divide_up(int64_t a, int64_t b)
{
    return a / b + (a % b != 0);
}

static inline size_t weft_round_up(size_t a, size_t multiple)
{
    return (a + multiple - 1) / multiple * multiple;
}

/* ---- support.c ---- */

static inline weft_rt_status weft_rt_no_host_memory(void)
{
    weft_rt_fail(WEFT_RT_OUT_OF_MEMORY, "out of host memory");
    return WEFT_RT_OUT_OF_MEMORY;
}

/* Whether this thread's interrupt check asks for a wait to end. */
bool weft_rt_interrupted(void);
int64_t weft_rt_nanoseconds(void);
uint64_t weft_rt_hash(const void *data, size_t bytes, uint64_t seed);
/* Read a byte count such as 512M from the environment; unset leaves *BYTES. */
weft_rt_status weft_rt_size_setting(const char *variable, size_t *bytes);
/* Start a thread that takes no signals. With THREAD NULL it is detached. */
bool weft_rt_thread_start(pthread_t *thread, size_t stack_bytes, void *(*run)(void *),
                          void *context);
weft_rt_status weft_rt_guarded(weft_rt_status (*function)(void *context), void *context);
/* The contents, with a 0 after them, in memory from malloc; NULL on failure. */
char *weft_rt_read_file(const char *path, size_t *bytes);
bool weft_rt_write_all(int descriptor, const void *data, size_t bytes);

/* ---- plugin.c ---- */

weft_rt_status weft_library_open(const char *const *names, void **library);
/* Look for FOLDER/SUFFIXNAME in each of the colon-separated FOLDERS, which may be
 * NULL. PATH has PATH_MAX bytes. */
bool weft_file_find(const char *folders, const char *suffix, const char *name, char *path);

/* ---- stream.c ---- */

/* The moment when STREAM has finished operation number TICKET. */
typedef struct weft_point {
    weft_stream *stream;
    uint64_t ticket;
} weft_point;

typedef enum weft_stream_kind {
    WEFT_STREAM_PLAIN,
    WEFT_STREAM_URGENT,
    WEFT_STREAM_WRAPPED,
} weft_stream_kind;

/* See weft_stream_label. */
typedef struct weft_label {
    const char *text;
    int64_t values[2];
} weft_label;

#define WEFT_MARK_COUNT 256
#define WEFT_AWAITED_COUNT 8

/* Never freed, only reused with its tickets running on, so a weft_point needs
 * no reference. */
struct weft_stream {
    weft_device *device;
    void *native;
    weft_stream_kind kind;
    bool is_timed;
    int number;
    atomic_int references;
    weft_stream *_Atomic next; /* of the device's streams */

    pthread_mutex_t submit; /* held for the whole of an operation */
    _Atomic uint64_t submitted, completed;
    _Atomic uint64_t unstaged; /* where its downloads end on the device's unstaging stream */
    weft_point awaited[WEFT_AWAITED_COUNT]; /* recent waits, not to be repeated */
    weft_label label;

    pthread_mutex_t marks_lock;
    struct {
        uint64_t ticket;
        void *event;
    } marks[WEFT_MARK_COUNT]; /* a ring, oldest first */
    unsigned first_mark, mark_count;
};

static inline bool weft_point_passed(weft_point point)
{
    return atomic_load_explicit(&point.stream->completed, memory_order_acquire) >= point.ticket;
}

static inline weft_point weft_stream_end(weft_stream *stream)
{
    return (weft_point){stream, stream->submitted};
}

/* Make sure that an event stands at POINT or after it. */
weft_rt_status weft_point_mark(weft_point point);
/* Keep EVENT, which stands at POINT, the end of its stream. */
void weft_point_adopt_mark(weft_point point, void *event);
weft_rt_status weft_point_poll(weft_point point, bool *passed);
weft_rt_status weft_point_wait(weft_point point);
/* For callers that cannot fail: a poll, and a wait with no interruption. Work on
 * a lost device has ended. */
bool weft_point_has_ended(weft_point point);
void weft_point_finish(weft_point point);
/* Order STREAM, whose `submit` is held, after POINT. */
weft_rt_status weft_stream_await(weft_stream *stream, weft_point point);
/* Record a timed event on STREAM, whose `submit` is held unless it takes no work. */
weft_rt_status weft_stream_record_timer(weft_stream *stream, void **event);
/* STREAM if it is on DEVICE, else DEVICE's default stream. */
weft_rt_status weft_stream_choose(weft_stream *stream, weft_device *device, weft_stream **out);

typedef enum weft_stream_role {
    WEFT_STREAM_DEFAULT,
    WEFT_STREAM_SERVICE, /* short copies that wait for nothing */
    WEFT_STREAM_FAULTS,  /* reads and resets fault records */
    WEFT_STREAM_CLOCK,   /* stays idle, for the trace to read the time */
    WEFT_STREAM_UNSTAGE, /* a CPU stream that empties this GPU's staging */
    WEFT_STREAM_UPLOAD,
    WEFT_STREAM_ARRANGE,
    WEFT_STREAM_DOWNLOAD,
    WEFT_STREAM_COMPUTE,
    WEFT_STREAM_COMPUTE_OTHER,
    WEFT_STREAM_ROLE_COUNT,
} weft_stream_role;

/* One of the streams that a device keeps for the runtime itself. Borrowed. */
weft_rt_status weft_stream_for(weft_device *device, weft_stream_role role, weft_stream **out);

/* ---- buffer.c, pool.c, host_memory.c ---- */

/* Work that may still be using a range of a buffer. */
typedef struct weft_claim {
    weft_point point;
    size_t first_byte, end_byte;
    bool writes;
} weft_claim;

typedef struct weft_taint weft_taint;
typedef struct weft_slab weft_slab;

typedef struct weft_buffer_links {
    weft_buffer *newer, *older;
} weft_buffer_links;

#define WEFT_INLINE_CLAIMS 2

struct weft_buffer {
    weft_device *device;
    void *data;
    size_t bytes;
    size_t capacity; /* 0 if the memory is wrapped */
    atomic_int references;
    weft_device *_Atomic pinned_for;
    atomic_bool pin_refused;
    weft_taint *_Atomic taint; /* see fault.c */

    /* Under the ledger. Claims stay with a buffer in the pool, and so order the
     * next owner's work after the last one's. */
    atomic_int claim_count;
    int claim_capacity;
    weft_claim *claims;
    weft_claim inline_claims[WEFT_INLINE_CLAIMS];
    weft_buffer_links links[2]; /* in its size class, and in the whole pool */

    weft_slab *slab;
    void (*release)(void *context);
    void *release_context;
};

typedef struct weft_buffer_list {
    weft_buffer *newest, *oldest;
    size_t count;
} weft_buffer_list;

#define WEFT_SIZE_CLASSES 512

typedef struct weft_pool {
    /* Small pinned buffers, which only the CPU has, are kept apart. */
    weft_buffer_list classes[2][WEFT_SIZE_CLASSES];
    weft_slab *open_slab[2];
    weft_buffer_list all;
    size_t in_use, pooled, peak, limit;
} weft_pool;

/* Guards every buffer's claims and every pool. */
extern pthread_mutex_t weft_ledger;

/* Host buffers from this size up own whole pages, and so can be pinned. */
#define WEFT_PAGED_BYTES (128 * WEFT_KIB)

weft_buffer *weft_buffer_create(weft_device *device);
void weft_buffer_destroy(weft_buffer *buffer);
weft_rt_status weft_buffer_check_range(const weft_buffer *buffer, size_t offset, size_t bytes);
/* Run the release callbacks of wrapped buffers whose work is done. */
void weft_buffer_reap(void);
/* PIN_FOR is NULL, or the GPU for which a small host buffer is to be pinned. */
weft_rt_status weft_pool_take(weft_device *device, weft_stream *stream, size_t bytes,
                              weft_device *pin_for, weft_buffer **out);
void weft_pool_give(weft_buffer *buffer);

weft_rt_status weft_host_allocate(size_t bytes, void **memory);
void weft_host_free(void *memory, size_t bytes);
/* BYTES is at least WEFT_PAGED_BYTES. */
weft_rt_status weft_host_allocate_pinned(weft_device *gpu, size_t bytes, void **memory);
void weft_host_unpin(weft_device *gpu, void *memory, size_t bytes);
weft_rt_status weft_buffer_pin(weft_buffer *buffer, weft_device *gpu);
/* Pin BUFFER if it can be and the budget allows. */
weft_rt_status weft_buffer_try_pin(weft_buffer *buffer, weft_device *gpu);
bool weft_buffer_is_pinned_for(const weft_buffer *buffer, const weft_device *gpu);
size_t weft_host_pinned_bytes(void);

/* ---- device.c ---- */

#define WEFT_GEMM_METHODS 10

/* The runtime's own kernels that a device has loaded. */
enum {
    WEFT_OWN_JOIN, /* + one of four sizes of element */
    WEFT_OWN_ADD = WEFT_OWN_JOIN + 4,
    WEFT_OWN_WIDEN,
    WEFT_OWN_NARROW,
    WEFT_OWN_GATHER,                                       /* + element type */
    WEFT_OWN_ARRANGE = WEFT_OWN_GATHER + WEFT_DTYPE_COUNT, /* + element type */
    WEFT_OWN_GEMM = WEFT_OWN_ARRANGE + WEFT_DTYPE_COUNT,   /* + method and type */
    WEFT_OWN_FILL = WEFT_OWN_GEMM + WEFT_GEMM_METHODS * (WEFT_DTYPE_COUNT + 1), /* + element type */
    WEFT_OWN_CONVERT = WEFT_OWN_FILL + WEFT_DTYPE_COUNT, /* + pair of types */
    WEFT_OWN_COUNT = WEFT_OWN_CONVERT + WEFT_DTYPE_COUNT * WEFT_DTYPE_COUNT,
};

#define WEFT_RING_SLOTS 16

/* See staging.c. */
typedef struct weft_staging_ring {
    struct {
        atomic_bool taken;
        weft_buffer *buffer;
    } slots[WEFT_RING_SLOTS];
    atomic_uint latest;
} weft_staging_ring;

struct weft_device {
    weft_device_info info;
    const weft_backend *backend;
    void *native;
    atomic_bool open;
    const char *_Atomic lost; /* why it can do no more work, or NULL */
    weft_rt_status lost_status;
    atomic_bool loss_unreported; /* it was noticed where no error could be returned */
    weft_device *_Atomic next;

    pthread_mutex_t lock; /* opening, and making streams */
    weft_stream *_Atomic streams;
    weft_stream *_Atomic roles[WEFT_STREAM_ROLE_COUNT];
    atomic_int user_streams;
    weft_property *properties;
    size_t property_count;

    weft_pool pool;
    weft_staging_ring staging[2][2]; /* small or large pieces; up or down */
    struct weft_fault_table *fault_table;
    weft_kernel *_Atomic own_kernels[WEFT_OWN_COUNT];
};

static inline bool weft_device_is_host(const weft_device *device)
{
    return device->info.kind == WEFT_DEVICE_CPU;
}

/* Whether DEVICE has Hopper's tensor cores, which make f64 products as fast as f32 ones. */
static inline bool weft_device_has_fast_f64(const weft_device *device)
{
    return device->info.kind == WEFT_DEVICE_CUDA && device->info.f64_slowdown == 1;
}

/* Open DEVICE if need be; fail if it is lost. */
weft_rt_status weft_device_ready(weft_device *device);
/* Give up on DEVICE, for the reason in weft_rt_error. */
void weft_device_lose(weft_device *device, weft_rt_status status);

/* ---- order.c ---- */

/* The caller fills in the fields down to is_copy, and between begin and end calls
 * the back end. */
typedef struct weft_operation {
    weft_stream *stream;
    const char *name; /* NULL keeps it out of the trace */
    const weft_use *uses;
    int use_count;
    const char *fault_sites;
    bool is_copy;

    bool submitted_part; /* set after begin, if a failure may leave work enqueued */
    void *end_event;     /* set after begin, if the back end gave one */
    int32_t fault_slot;
    weft_point gpu_input; /* GPU work whose result a CPU operation reads */
    void *trace_start;
} weft_operation;

weft_rt_status weft_operation_begin(weft_operation *operation);
/* STATUS is the back end's, and is returned. */
weft_rt_status weft_operation_end(weft_operation *operation, weft_rt_status status);
/* Refuse a use that is out of range, or of memory that DEVICE cannot address. */
weft_rt_status weft_use_check(const weft_use *use, const weft_device *device);
/* Drop finished claims and say whether none is left. With ASK, ask the devices.
 * Claims on IGNORED, which may be NULL, do not count. The ledger is held. */
bool weft_claims_settled(weft_buffer *buffer, const weft_stream *ignored, bool ask);
/* Wait for every claim on a buffer that no one else can reach. */
void weft_claims_finish(weft_buffer *buffer);
/* Wait for the work that conflicts with USE, whatever its faults. */
weft_rt_status weft_claims_wait(const weft_use *use);
/* The stream whose latest operation is all that USE has to wait for, or NULL. */
weft_stream *weft_claims_latest_writer(const weft_use *use);

static inline bool weft_use_replaces_buffer(const weft_use *use)
{
    return use->access == WEFT_WRITE && use->first_byte == 0 && use->end_byte >= use->buffer->bytes;
}

/* ---- fault.c ---- */

extern pthread_mutex_t weft_fault_lock;
weft_rt_status weft_fault_reserve(weft_device *device, int32_t *slot);
void weft_fault_unreserve(weft_device *device, int32_t slot);
void *weft_fault_table_memory(const weft_device *device);
/* Pass suspicion from a submitted operation's inputs to its outputs. */
weft_rt_status weft_fault_propagate(const weft_operation *operation, weft_point point);
weft_rt_status weft_fault_check(weft_buffer *buffer);
void weft_fault_clear(weft_buffer *buffer);
/* Report a finished, unreported fault. NULL matches any device or stream. */
weft_rt_status weft_fault_report(const weft_device *device, const weft_stream *stream);

/* ---- copy.c, staging.c ---- */

/* Give two views of one shape the fewest axes, with LEAD's strides positive and
 * falling. The rank is at least 1 afterwards. */
void weft_views_simplify(weft_view *lead, weft_view *other);
weft_view weft_view_slice(const weft_view *view, int axis, int64_t start, int64_t count);
weft_view weft_view_of_bytes(weft_buffer *buffer, size_t offset, size_t bytes);
/* The matrix VIEW, transposed. */
weft_view weft_view_flip(const weft_view *view);
/* A new contiguous view like VIEW on STREAM's device. Release its buffer. */
weft_rt_status weft_view_new_like(weft_stream *stream, const weft_view *view, weft_view *out);
/* weft_view_check, and that no axis repeats an element. */
weft_rt_status weft_view_check_writable(const weft_view *view);
/* One operation: on the CPU any two simplified views, and on a GPU two rectangles
 * that its back end can address. */
weft_rt_status weft_copy_direct(weft_stream *stream, const weft_view *to, const weft_view *from);
weft_rt_status weft_stage(weft_stream *stream, const weft_view *to, const weft_view *from);

/* ---- kernel.c, cache.c, own_kernels.c, copy_kernels.c ---- */

struct weft_kernel {
    weft_device *device;
    void *function;
    const char *name;
    uint64_t hash;
    weft_kernel *next;
    char key[];
};

extern pthread_mutex_t weft_kernel_lock;
/* Wait, for a bounded time, until no other process or thread is building KEY. Processes that start
 * together then compile a kernel once; PoCL makes a damaged binary when two build one text. */
int weft_cache_claim(const char *key);
void weft_cache_release(int claim);
/* A binary in memory from malloc, or NULL. */
void *weft_cache_read(const char *key, size_t *bytes);
void weft_cache_write(const char *key, const void *binary, size_t bytes);

#define WEFT_OWN_BLOCK 256
/* Compile TEXT once for DEVICE, after its dialect and DEFINITIONS.
 * WHICH is its place in own_kernels. */
weft_rt_status weft_own_kernel(weft_device *device, int which, const char *entry,
                               const char *definitions, const char *text, weft_kernel **out);
/* Launch BLOCKS blocks, or as many as a grid holds: each kernel loops. */
weft_rt_status weft_own_launch(weft_stream *stream, weft_kernel *kernel, int64_t blocks,
                               const weft_argument *arguments, int argument_count);
/* For a kernel that does not loop: memory ends long before the grid does. */
weft_rt_status weft_own_launch_all(weft_stream *stream, weft_kernel *kernel, int64_t blocks,
                                   const weft_argument *arguments, int argument_count);
/* Kernel text written as C tokens. */
#define WEFT_KERNEL_TEXT(...) #__VA_ARGS__

/* These take simplified views on STREAM's GPU. */
weft_rt_status weft_own_gather(weft_stream *stream, const weft_view *to, const weft_view *from);
weft_rt_status weft_own_fill(weft_stream *stream, const weft_view *to, const void *element);
/* Copy a matrix into one with adjacent columns, perhaps between f32 and f64. */
weft_rt_status weft_own_arrange(weft_stream *stream, const weft_view *to, const weft_view *from);

/* ---- gemm.c, gemm_kernels.c, matmul.c, tiled.c ---- */

/* The distances to the next row and the next column. */
static inline int64_t weft_matrix_down(const weft_matrix *matrix)
{
    return matrix->transposed ? 1 : matrix->leading;
}

static inline int64_t weft_matrix_along(const weft_matrix *matrix)
{
    return matrix->transposed ? matrix->leading : 1;
}

/* A checked product that is not empty, on a GPU. USES are of c, a and b. */
weft_rt_status weft_own_gemm(weft_stream *stream, const weft_gemm_args *args,
                             const weft_use uses[3]);
/* Whether it is bound by memory, and would leave a library's tiles mostly empty. */
bool weft_gemm_is_thin(const weft_gemm_args *args);

/* Describe VIEW as BLAS would, if it can. */
bool weft_view_as_matrix(const weft_view *view, weft_matrix *out);
/* c = a * b + beta * c as one call on STREAM, with copies of whatever its device
 * cannot use in place. Unless BETA is 0, c is a row-major matrix on that device. */
weft_rt_status weft_matmul_at_once(weft_stream *stream, const weft_view *c, const weft_view *a,
                                   const weft_view *b, double beta, weft_precision precision);
/* Round figures for planning: PCIe 5, and one multiply-add at GPU's full speed. */
#define WEFT_LINK_BYTES_PER_SECOND 50e9
double weft_matmul_step_seconds(const weft_device *gpu, weft_dtype type);
/* Whether GPU is faster at this f32 product by way of f64. */
bool weft_matmul_widens(const weft_device *gpu, int64_t m, int64_t n, int64_t k, weft_dtype type,
                        weft_precision precision);
/* One product of non-empty matrices, anywhere, through STREAM's device. */
weft_rt_status weft_matmul_tiled(weft_stream *stream, const weft_view *c, const weft_view *a,
                                 const weft_view *b, weft_precision precision);

/* ---- trace.c ---- */

extern atomic_bool weft_tracing;
void weft_trace_begin(weft_operation *operation);
/* The event after the operation's work, to be given to weft_trace_keep once the
 * operation has its ticket. */
void *weft_trace_end(const weft_operation *operation);
void weft_trace_keep(const weft_operation *operation, void *end, weft_point point, bool succeeded);
void weft_trace_after_fork(void);
void weft_finish_before_fork(void);

#endif
