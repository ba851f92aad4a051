/* plugin.h: what the files of the CUDA plugin share.
 *
 * The plugin links against no NVIDIA library. It uses the driver API, loaded
 * when devices are first counted; NVRTC is loaded by the first compilation and
 * cuBLAS by the first product that needs it. */
#ifndef WEFT_LIB_CUDA_PLUGIN_H
#define WEFT_LIB_CUDA_PLUGIN_H

#include "lib/backend.h"

#include <cuda.h>
#include <pthread.h>

#define WEFT_CUDA_SPARE_EVENTS 512
#define WEFT_CUDA_WORKSPACES 16

typedef struct weft_cuda_device {
    CUcontext context; /* the primary one, which a host's runtime API shares */
    int architecture;  /* 90 for compute capability 9.0 */

    pthread_mutex_t events_lock;
    CUevent spare_events[2][WEFT_CUDA_SPARE_EVENTS]; /* untimed, timed */
    int spare_count[2];

    pthread_mutex_t blas_lock;
    void *blas;
    bool blas_has_stream;
    CUstream blas_stream;
    struct {
        CUstream stream;
        void *memory;
    } workspaces[WEFT_CUDA_WORKSPACES];
    int workspace_count;
} weft_cuda_device;

/* A table of a library's functions is declared and filled from one list. The
 * headers rename many to versioned symbols, so names are expanded first. */
#define WEFT_CUDA_STRING(name) #name
#define WEFT_CUDA_EXPANDED(name) WEFT_CUDA_STRING(name)
#define WEFT_CUDA_FIELD(name) __typeof__(name) *(name);
#define WEFT_CUDA_NAME(name) WEFT_CUDA_EXPANDED(name),

/* NAMES ends with NULL, and TABLE has a function pointer for each. */
weft_rt_status weft_cuda_bind(void *library, const char *const *names, void *table);

/* clang-format off */
#define WEFT_CUDA_DRIVER(X)                                                                        \
    X(cuInit) X(cuGetErrorName) X(cuGetErrorString) X(cuDeviceGetCount) X(cuDeviceGet)             \
    X(cuDeviceGetName) X(cuDeviceGetAttribute) X(cuDeviceTotalMem) X(cuDeviceGetUuid)              \
    X(cuDevicePrimaryCtxRetain) X(cuCtxGetCurrent) X(cuCtxSetCurrent)                              \
    X(cuCtxGetStreamPriorityRange) X(cuMemAlloc) X(cuMemFree) X(cuMemGetInfo)                      \
    X(cuMemHostRegister) X(cuMemHostUnregister) X(cuStreamCreateWithPriority) X(cuStreamQuery)     \
    X(cuStreamWaitEvent) X(cuEventCreate) X(cuEventRecord) X(cuEventQuery) X(cuEventElapsedTime)   \
    X(cuEventDestroy) X(cuMemcpyAsync) X(cuMemcpy2DAsync) X(cuMemsetD8Async) X(cuMemsetD32Async)   \
    X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuFuncSetAttribute)             \
    X(cuLaunchKernelEx)
/* clang-format on */

extern struct weft_cuda_driver {
    WEFT_CUDA_DRIVER(WEFT_CUDA_FIELD)
} weft_cuda;

extern const weft_services *weft_cuda_services;
extern void *weft_cuda_driver_library;

/* Turn RESULT into a status. DOING completes "cannot ...". */
weft_rt_status weft_cuda_check(CUresult result, const char *doing);
weft_rt_status weft_cuda_enter(void *device, void **saved);
void weft_cuda_leave(void *device, void *saved);

/* Evaluate CALL with DEVICE's context current, and give a status. */
#define WEFT_CUDA_CALL(device, doing, call)                                                        \
    ({                                                                                             \
        void *saved_ = NULL;                                                                       \
        weft_rt_status status_ = weft_cuda_enter(device, &saved_);                                 \
        if (status_ == WEFT_RT_OK) {                                                               \
            status_ = weft_cuda_check(call, doing);                                                \
            weft_cuda_leave(device, saved_);                                                       \
        }                                                                                          \
        status_;                                                                                   \
    })

/* devices.c */
weft_rt_status weft_cuda_discover(int *count);
weft_rt_status weft_cuda_describe(int index, weft_device_info *info);
weft_rt_status weft_cuda_properties(int index, weft_property *out, size_t capacity, size_t *count);
weft_rt_status weft_cuda_open(int index, void **device);

/* compiler.c */
weft_rt_status weft_cuda_compiler_identity(void *device, char *text, size_t capacity);
weft_rt_status weft_cuda_compile(void *device, const char *source, const char *options,
                                 void **binary, size_t *bytes);
weft_rt_status weft_cuda_load(void *device, const void *binary, size_t bytes, const char *entry,
                              void **function);
int weft_cuda_parameters(void *device, void *function, size_t *sizes);

/* blas.c */
weft_rt_status weft_cuda_gemm(void *device, void *stream, const weft_gemm_args *args, void *a,
                              void *b, void *c);

#endif
