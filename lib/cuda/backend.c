/* backend.c: the CUDA back end's table: memory, streams, events, copies and launches. */
#include "lib/cuda/plugin.h"

#include <dlfcn.h>
#include <string.h>

const weft_services *weft_cuda_services;

weft_rt_status weft_cuda_bind(void *library, const char *const *names, void *table)
{
    for (size_t i = 0; names[i]; i++) {
        void *function = dlsym(library, names[i]);
        if (!function)
            return weft_cuda_services->fail(WEFT_RT_UNAVAILABLE,
                                            "the CUDA installation is too old: %s", dlerror());
        memcpy((char *)table + i * sizeof function, &function, sizeof function);
    }
    return WEFT_RT_OK;
}

weft_rt_status weft_cuda_check(CUresult result, const char *doing)
{
    if (result == CUDA_SUCCESS)
        return WEFT_RT_OK;
    const char *name = NULL, *meaning = NULL;
    weft_cuda.cuGetErrorName(result, &name);
    weft_cuda.cuGetErrorString(result, &meaning);
    weft_rt_status status = WEFT_RT_DEVICE_ERROR;
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        status = WEFT_RT_OUT_OF_MEMORY;
    else if (result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES)
        status = WEFT_RT_BAD_ARGUMENT;
    return weft_cuda_services->fail(status, "cannot %s: %s (%s)", doing,
                                    name ? name : "CUDA_ERROR_UNKNOWN",
                                    meaning ? meaning : "no description");
}

weft_rt_status weft_cuda_enter(void *device, void **saved)
{
    CUcontext own = ((weft_cuda_device *)device)->context, current = NULL;
    CUresult result = weft_cuda.cuCtxGetCurrent(&current);
    if (result == CUDA_SUCCESS && current != own)
        result = weft_cuda.cuCtxSetCurrent(own);
    *saved = current;
    return weft_cuda_check(result, "select the CUDA context");
}

void weft_cuda_leave(void *device, void *saved)
{
    if (saved != ((weft_cuda_device *)device)->context)
        weft_cuda.cuCtxSetCurrent(saved);
}

/* ---- Memory ---- */

static CUdeviceptr address_of(const void *memory, size_t offset_bytes)
{
    return (CUdeviceptr)(uintptr_t)memory + offset_bytes;
}

static weft_rt_status allocate(void *device, size_t bytes, void **memory)
{
    CUdeviceptr address = 0;
    WEFT_RT_TRY(WEFT_CUDA_CALL(device, "allocate", weft_cuda.cuMemAlloc(&address, bytes)));
    *memory = (void *)(uintptr_t)address;
    return WEFT_RT_OK;
}

/* Releasing leaves the error text alone: it often runs on the way out of a failure. */
static CUresult quietly(CUresult result)
{
    (void)result;
    return CUDA_SUCCESS;
}

static void free_memory(void *device, void *memory, size_t bytes)
{
    (void)bytes;
    (void)WEFT_CUDA_CALL(device, "free", quietly(weft_cuda.cuMemFree(address_of(memory, 0))));
}

static weft_rt_status memory_free_bytes(void *device, size_t *bytes)
{
    size_t total = 0;
    return WEFT_CUDA_CALL(device, "measure free memory", weft_cuda.cuMemGetInfo(bytes, &total));
}

static weft_rt_status pin(void *device, void *address, size_t bytes)
{
    unsigned flags = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
    return WEFT_CUDA_CALL(device, "page-lock host memory",
                          weft_cuda.cuMemHostRegister(address, bytes, flags));
}

static void unpin(void *device, void *address)
{
    (void)WEFT_CUDA_CALL(device, "unlock", quietly(weft_cuda.cuMemHostUnregister(address)));
}

/* ---- Streams and events ---- */

static CUresult create_stream(void **stream, bool urgent)
{
    int least = 0, greatest = 0;
    if (urgent)
        weft_cuda.cuCtxGetStreamPriorityRange(&least, &greatest);
    return weft_cuda.cuStreamCreateWithPriority((CUstream *)stream, CU_STREAM_NON_BLOCKING,
                                                greatest);
}

static weft_rt_status stream_new(void *device, void **stream)
{
    return WEFT_CUDA_CALL(device, "make a stream", create_stream(stream, false));
}

static weft_rt_status urgent_stream_new(void *device, void **stream)
{
    return WEFT_CUDA_CALL(device, "make a stream", create_stream(stream, true));
}

static CUresult readiness(CUresult result, bool *done)
{
    *done = result == CUDA_SUCCESS;
    return result == CUDA_ERROR_NOT_READY ? CUDA_SUCCESS : result;
}

static weft_rt_status stream_query(void *device, void *stream, bool *done)
{
    return WEFT_CUDA_CALL(device, "finish its work",
                          readiness(weft_cuda.cuStreamQuery(stream), done));
}

static weft_rt_status event_query(void *device, void *event, bool *done)
{
    return WEFT_CUDA_CALL(device, "finish its work",
                          readiness(weft_cuda.cuEventQuery(event), done));
}

/* Recording an event again does not disturb those who already wait for it. */
static void event_free(void *device, void *event, bool timed)
{
    weft_cuda_device *gpu = device;
    pthread_mutex_lock(&gpu->events_lock);
    bool kept = gpu->spare_count[timed] < WEFT_CUDA_SPARE_EVENTS;
    if (kept)
        gpu->spare_events[timed][gpu->spare_count[timed]++] = event;
    pthread_mutex_unlock(&gpu->events_lock);
    if (!kept)
        (void)WEFT_CUDA_CALL(device, "free an event", quietly(weft_cuda.cuEventDestroy(event)));
}

static weft_rt_status event_record(void *device, void *stream, bool timed, void **event)
{
    weft_cuda_device *gpu = device;
    pthread_mutex_lock(&gpu->events_lock);
    CUevent made =
        gpu->spare_count[timed] > 0 ? gpu->spare_events[timed][--gpu->spare_count[timed]] : NULL;
    pthread_mutex_unlock(&gpu->events_lock);
    unsigned flags = timed ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING;
    if (!made)
        WEFT_RT_TRY(WEFT_CUDA_CALL(device, "make an event", weft_cuda.cuEventCreate(&made, flags)));
    weft_rt_status status =
        WEFT_CUDA_CALL(device, "record an event", weft_cuda.cuEventRecord(made, stream));
    if (status == WEFT_RT_OK)
        *event = made;
    else
        event_free(device, made, timed);
    return status;
}

static weft_rt_status event_elapsed(void *device, void *start, void *end, double *milliseconds)
{
    float elapsed = 0;
    WEFT_RT_TRY(
        WEFT_CUDA_CALL(device, "time events", weft_cuda.cuEventElapsedTime(&elapsed, start, end)));
    *milliseconds = elapsed;
    return WEFT_RT_OK;
}

static weft_rt_status stream_wait(void *device, void *stream, void *event)
{
    return WEFT_CUDA_CALL(device, "order streams", weft_cuda.cuStreamWaitEvent(stream, event, 0));
}

/* ---- Work ---- */

static weft_rt_status copy(void *device, void *stream, const weft_copy_args *args)
{
    CUdeviceptr to = address_of(args->to.memory, args->to.offset_bytes);
    CUdeviceptr from = address_of(args->from.memory, args->from.offset_bytes);
    if (args->rows == 1)
        return WEFT_CUDA_CALL(device, "copy",
                              weft_cuda.cuMemcpyAsync(to, from, args->row_bytes, stream));
    CUDA_MEMCPY2D rectangle = {
        .srcMemoryType = args->from.on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
        .srcHost = (void *)(uintptr_t)from,
        .srcDevice = from,
        .srcPitch = args->from.pitch_bytes,
        .dstMemoryType = args->to.on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
        .dstHost = (void *)(uintptr_t)to,
        .dstDevice = to,
        .dstPitch = args->to.pitch_bytes,
        .WidthInBytes = args->row_bytes,
        .Height = args->rows};
    return WEFT_CUDA_CALL(device, "copy", weft_cuda.cuMemcpy2DAsync(&rectangle, stream));
}

static weft_rt_status fill(void *device, void *stream, void *memory, size_t offset_bytes,
                           size_t bytes, const void *pattern, size_t pattern_bytes)
{
    CUdeviceptr to = address_of(memory, offset_bytes);
    const unsigned char *first = pattern;
    if (pattern_bytes == 1)
        return WEFT_CUDA_CALL(device, "fill", weft_cuda.cuMemsetD8Async(to, *first, bytes, stream));
    unsigned word;
    memcpy(&word, first, sizeof word);
    if (memcmp(first, first + sizeof word, pattern_bytes - sizeof word) != 0)
        return WEFT_RT_UNSUPPORTED;
    return WEFT_CUDA_CALL(device, "fill",
                          weft_cuda.cuMemsetD32Async(to, word, bytes / sizeof word, stream));
}

static CUresult launch_function(const weft_cuda_device *gpu, CUfunction function, CUstream stream,
                                const weft_launch *geometry, void **arguments)
{
    const uint32_t *grid = geometry->grid, *block = geometry->block;
    unsigned shared = (unsigned)geometry->shared_bytes;
    CUlaunchAttribute early = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                               .value.programmaticStreamSerializationAllowed = 1};
    CUlaunchConfig launch = {grid[0],  grid[1],
                             grid[2],  block[0],
                             block[1], block[2],
                             shared,   stream,
                             &early,   geometry->awaits_earlier_work && gpu->architecture >= 90};
    for (bool raised = false;; raised = true) {
        CUresult result = weft_cuda.cuLaunchKernelEx(&launch, function, arguments, NULL);
        /* Past 48 KiB with its static part, a function's limit has to be raised first. */
        if (result != CUDA_ERROR_INVALID_VALUE || shared == 0 || raised)
            return result;
        weft_cuda.cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                     (int)shared);
    }
}

static weft_rt_status launch(void *device, void *stream, void *function,
                             const weft_launch_args *args)
{
    CUdeviceptr addresses[WEFT_MAX_ARGUMENTS + 2];
    void *arguments[WEFT_MAX_ARGUMENTS + 2];
    for (int i = 0; i < args->parameter_count; i++) {
        const weft_parameter *parameter = &args->parameters[i];
        addresses[i] = address_of(parameter->data, parameter->bytes);
        arguments[i] = parameter->is_memory ? &addresses[i] : parameter->data;
    }
    return WEFT_CUDA_CALL(device, "launch the kernel",
                          launch_function(device, function, stream, args->geometry, arguments));
}

static const char dialect[] = "#define KERNEL extern \"C\" __global__\n"
                              "#define FUNCTION static __device__ __forceinline__\n"
                              "#define GLOBAL\n"
                              "#define SHARED __shared__\n"
                              "#define BARRIER() __syncthreads()\n"
                              "#define UNROLL _Pragma(\"unroll\")\n"
                              "#define THREAD ((int)threadIdx.x)\n"
                              "#define BLOCK ((s64)blockIdx.x)\n"
                              "#define BLOCKS ((s64)gridDim.x)\n"
                              "typedef long long s64;\n";

static const weft_backend backend = {
    .traits = {.has_addresses = true,
               .reaches_host = true,
               .blocks_may_wait = true,
               .dlpack_type = 2,
               .unit_name = "multiprocessors",
               .dialect = dialect},
    .absence = "no NVIDIA driver is installed, or it sees no GPU",
    .discover = weft_cuda_discover,
    .describe = weft_cuda_describe,
    .properties = weft_cuda_properties,
    .open = weft_cuda_open,
    .allocate = allocate,
    .free = free_memory,
    .memory_free_bytes = memory_free_bytes,
    .pin = pin,
    .unpin = unpin,
    .stream_new = stream_new,
    .urgent_stream_new = urgent_stream_new,
    .wraps_streams = true,
    .stream_query = stream_query,
    .event_record = event_record,
    .event_query = event_query,
    .event_elapsed = event_elapsed,
    .event_free = event_free,
    .stream_wait = stream_wait,
    .copy = copy,
    .fill = fill,
    .compiler_identity = weft_cuda_compiler_identity,
    .compile = weft_cuda_compile,
    .load = weft_cuda_load,
    .parameters = weft_cuda_parameters,
    .launch = launch,
    .gemm = weft_cuda_gemm,
    .has_narrow_gemm = true,
    .enter = weft_cuda_enter,
    .leave = weft_cuda_leave,
};

weft_rt_status weft_plugin_open(const weft_services *services, const void **table)
{
    if (services->version != WEFT_PLUGIN_VERSION)
        return services->fail(WEFT_RT_UNAVAILABLE, "the cuda plugin is from another release");
    weft_cuda_services = services;
    *table = &backend;
    return WEFT_RT_OK;
}
