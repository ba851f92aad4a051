/* opencl.h: what the files of the OpenCL back end share.
 *
 * Memory is a cl_mem, a stream is an in-order cl_command_queue and an event is a cl_event. The
 * back end asks for nothing newer than OpenCL 1.2. */
#ifndef WEFT_LIB_OPENCL_H
#define WEFT_LIB_OPENCL_H

#define CL_TARGET_OPENCL_VERSION 120

#include "lib/backend.h"

#include <CL/cl.h>
#include <stdatomic.h>

enum { WEFT_OPENCL_STAGING_BUFFERS = 128 }; /* more than the runtime asks for */

typedef struct weft_opencl_device {
    cl_platform_id platform;
    cl_device_id id;
    weft_device_info info;
    /* Set by `open'. */
    cl_context context;
    cl_command_queue placement_queue; /* commits and maps new memory */
    atomic_size_t allocated_bytes;
    /* Never released; their handles are kept so that leak checkers see them in use. */
    cl_mem staging_buffers[WEFT_OPENCL_STAGING_BUFFERS];
    atomic_uint staging_count;
    atomic_bool has_routine[WEFT_DTYPE_COUNT][2]; /* CLBlast's gemm, and its batched one */
} weft_opencl_device;

extern const weft_services *weft_opencl_services;

const char *weft_opencl_code_name(cl_int code);
/* WEFT_RT_OK for CL_SUCCESS; otherwise a failure that names CALL and CODE. */
weft_rt_status weft_opencl_status(cl_int code, const char *call);

/* Call an OpenCL function that returns its error code. */
#define WEFT_OPENCL_CALL(function, ...) weft_opencl_status(function(__VA_ARGS__), #function)

/* device.c */
weft_rt_status weft_opencl_discover(int *count);
weft_rt_status weft_opencl_describe(int index, weft_device_info *info);
weft_rt_status weft_opencl_properties(int index, weft_property *out, size_t capacity,
                                      size_t *count);
weft_rt_status weft_opencl_open(int index, void **device);
weft_rt_status weft_opencl_compiler_identity(void *device, char *text, size_t capacity);

/* queue.c */
weft_rt_status weft_opencl_stream_new(void *device, void **stream);
weft_rt_status weft_opencl_stream_make_timed(void *device, void **stream);
weft_rt_status weft_opencl_event_record(void *device, void *stream, bool timed, void **event);
weft_rt_status weft_opencl_event_query(void *device, void *event, bool *done);
weft_rt_status weft_opencl_event_elapsed(void *device, void *start, void *end,
                                         double *milliseconds);
void weft_opencl_event_free(void *device, void *event, bool timed);
weft_rt_status weft_opencl_stream_wait(void *device, void *stream, void *event);

/* kernel.c */
weft_rt_status weft_opencl_compile(void *device, const char *source, const char *options,
                                   void **binary, size_t *bytes);
weft_rt_status weft_opencl_load(void *device, const void *binary, size_t bytes, const char *entry,
                                void **function);
weft_rt_status weft_opencl_launch(void *device, void *stream, void *function,
                                  const weft_launch_args *args);

/* blas.c */
weft_rt_status weft_opencl_gemm(void *device, void *stream, const weft_gemm_args *args, void *a,
                                void *b, void *c);

/* What precedes every program. Line numbers in a build log stay those of the caller's text. */
#define WEFT_OPENCL_PRELUDE                                                                        \
    "#pragma OPENCL FP_CONTRACT OFF\n"                                                             \
    "#ifdef cl_khr_fp64\n"                                                                         \
    "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"                                              \
    "#endif\n"                                                                                     \
    "#line 1\n"

#endif
