/* backend.h: what a plugin gives the runtime, and what it gets.
 *
 * A plugin is a shared object that exports weft_plugin_open and imports no weft
 * symbol. The plugins of WEFT_BACKENDS return a weft_backend; any other
 * returns a table that only its caller knows.
 *
 * A back end is thin. The portable runtime checks arguments, skips empty work,
 * pools memory, orders streams, keeps memory alive until its work is done,
 * stages and packs strided copies, caches binaries and traces. */
#ifndef WEFT_LIB_BACKEND_H
#define WEFT_LIB_BACKEND_H

#include "lib/runtime.h"

#define WEFT_PLUGIN_VERSION 2

/* The runtime's functions, under their names in runtime.h. */
typedef struct weft_services {
    int version; /* a plugin refuses any but its own WEFT_PLUGIN_VERSION */
    weft_rt_status (*fail)(weft_rt_status status, const char *format, ...)
        __attribute__((format(printf, 2, 3)));
    /* dlopen the first that loads of NAMES, which ends with NULL, keeping the
     * host's signal handlers. CUDA's usual folders are searched too. */
    weft_rt_status (*library_open)(const char *const *names, void **library);
    /* Find the file NAME in those folders without loading it. PATH has PATH_MAX bytes. */
    bool (*library_find)(const char *name, char *path);
    /* The host's OpenBLAS, which includes LAPACK, for dlsym. */
    weft_rt_status (*blas_library)(void **library);
    /* CHANGE is 1 before a call of it and -1 after. Small calls then run on one thread. */
    void (*blas_count_call)(bool is_small, int change);
    /* Run FUNCTION on a thread with an ample stack, then put back any signal
     * handlers that it changed. The runtime does this around a back end's
     * discover, open, compile and load. */
    weft_rt_status (*guarded)(weft_rt_status (*function)(void *context), void *context);
    __typeof__(weft_rt_error) *error;
    __typeof__(weft_parallel_for) *parallel_for;
    __typeof__(weft_dtype_size) *dtype_size;
} weft_services;

/* Called once. SERVICES and *TABLE live as long as the process. */
__attribute__((visibility("default"))) weft_rt_status
weft_plugin_open(const weft_services *services, const void **table);

/* One end of a copy. MEMORY is a host address or comes from `allocate`. */
typedef struct weft_copy_end {
    void *memory;
    size_t offset_bytes;
    size_t pitch_bytes; /* between rows: at least row_bytes, and under 2 GiB if rows > 1 */
    bool on_host;
} weft_copy_end;

/* The ends never overlap, and at most one is on the host. */
typedef struct weft_copy_args {
    weft_copy_end to, from;
    size_t row_bytes, rows;
    /* If not NULL, the end of the copy will be waited for. A back end may store an untimed event
     * for it here, if that is quicker than one from event_record. */
    void **event;
} weft_copy_args;

typedef struct weft_parameter {
    bool is_memory;
    void *data;   /* the memory, or the address of the value */
    size_t bytes; /* the offset into the memory, or the size of the value */
} weft_parameter;

/* Nothing here outlives the call: a back end copies what it needs. */
typedef struct weft_launch_args {
    const weft_launch *geometry; /* ignore its arguments and fault_sites */
    const weft_parameter *parameters;
    int parameter_count;
} weft_launch_args;

/* DEVICE is what `open` gave; streams, events, memory and functions are the
 * back end's own handles. Entries that take a stream only enqueue, in order,
 * and the work must start without a further call (flush an OpenCL queue when an
 * event is recorded). Entries are called from any thread; those that enqueue
 * work are never called at once for one stream, but event_record may be. On
 * failure an entry returns services->fail(...). Optional entries may be NULL. */
typedef struct weft_backend {
    weft_device_traits traits;
    const char *absence; /* what it means when `discover` finds nothing */

    /* With no driver, succeed with *COUNT 0. Fail if one is there but broken. */
    weft_rt_status (*discover)(int *count);
    /* Fill in all but kind, traits, index and name, without creating a context. */
    weft_rt_status (*describe)(int index, weft_device_info *info);
    /* Optional, called once: properties beyond the four that all devices have. */
    weft_rt_status (*properties)(int index, weft_property *out, size_t capacity, size_t *count);
    weft_rt_status (*open)(int index, void **device);

    /* BYTES is never 0. Exhaustion is WEFT_RT_OUT_OF_MEMORY. Memory is freed
     * only when no work uses it. */
    weft_rt_status (*allocate)(void *device, size_t bytes, void **memory);
    void (*free)(void *device, void *memory, size_t bytes);
    /* Optional. */
    weft_rt_status (*memory_free_bytes)(void *device, size_t *bytes);
    /* Optional: page-lock whole pages, so that every device of this back end can
     * address them. */
    weft_rt_status (*pin)(void *device, void *address, size_t bytes);
    void (*unpin)(void *device, void *address);
    /* Without `pin`: page-locked host memory that is never freed. Every transfer
     * goes through it. */
    weft_rt_status (*allocate_staging)(void *device, size_t bytes, void **address);

    /* Streams are reused, never freed. */
    weft_rt_status (*stream_new)(void *device, void **stream);
    /* Optional: a stream whose kernels go ahead of those queued on others. */
    weft_rt_status (*urgent_stream_new)(void *device, void **stream);
    /* Optional, for streams that are quicker while they cannot be timed: replace STREAM by one that
     * can, and whose work follows the old one's. */
    weft_rt_status (*stream_make_timed)(void *device, void **stream);
    /* Optional: let a host's own native stream be used as a stream handle. */
    bool wraps_streams;
    /* Optional: whether the stream is idle, if that is quicker than an event. */
    weft_rt_status (*stream_query)(void *device, void *stream, bool *done);

    /* Mark the present end of STREAM with a new event. Only timed events are
     * given to event_elapsed, and only when both are done. An event may be freed
     * while it is pending or a stream waits for it. */
    weft_rt_status (*event_record)(void *device, void *stream, bool timed, void **event);
    weft_rt_status (*event_query)(void *device, void *event, bool *done);
    weft_rt_status (*event_elapsed)(void *device, void *start, void *end, double *milliseconds);
    void (*event_free)(void *device, void *event, bool timed);
    /* EVENT is from the same device. */
    weft_rt_status (*stream_wait)(void *device, void *stream, void *event);

    weft_rt_status (*copy)(void *device, void *stream, const weft_copy_args *args);
    /* Repeat a pattern of 1, 4, 8 or 16 bytes; offset and size are multiples of
     * that. WEFT_RT_UNSUPPORTED selects a portable kernel. */
    weft_rt_status (*fill)(void *device, void *stream, void *memory, size_t offset_bytes,
                           size_t bytes, const void *pattern, size_t pattern_bytes);

    /* Write what decides a binary besides source and options: the compiler's
     * version, its fixed options and the target. Avoid loading the compiler. */
    weft_rt_status (*compiler_identity)(void *device, char *text, size_t capacity);
    /* Give a binary in memory from malloc. On WEFT_RT_COMPILE_ERROR the error
     * text has the build log. OPTIONS is never NULL. */
    weft_rt_status (*compile)(void *device, const char *source, const char *options, void **binary,
                              size_t *bytes);
    /* Functions are never unloaded. A missing entry is WEFT_RT_COMPILE_ERROR. */
    weft_rt_status (*load)(void *device, const void *binary, size_t bytes, const char *entry,
                           void **function);
    /* Optional: see weft_kernel_parameters. */
    int (*parameters)(void *device, void *function, size_t *sizes);
    /* One function may be launched from several threads at once. */
    weft_rt_status (*launch)(void *device, void *stream, void *function,
                             const weft_launch_args *args);

    /* Optional: NULL or WEFT_RT_UNAVAILABLE selects a portable kernel. m, n, k
     * and batch are at least 1. A, B and C are the memory of the three buffers. */
    weft_rt_status (*gemm)(void *device, void *stream, const weft_gemm_args *args, void *a, void *b,
                           void *c);
    bool has_narrow_gemm; /* s8 and f16 */

    /* Optional: make the device current on this thread around a library call,
     * then put back what was there. */
    weft_rt_status (*enter)(void *device, void **saved);
    void (*leave)(void *device, void *saved);
} weft_backend;

#endif
