/* backend.c: the OpenCL back end's table, with its memory and copies. */
#include "lib/opencl/opencl.h"

const weft_services *weft_opencl_services;

#define FAIL weft_opencl_services->fail

const char *weft_opencl_code_name(cl_int code)
{
#define NAME(name)                                                                                 \
    case name: return #name
    switch (code) {
        NAME(CL_DEVICE_NOT_AVAILABLE);
        NAME(CL_COMPILER_NOT_AVAILABLE);
        NAME(CL_MEM_OBJECT_ALLOCATION_FAILURE);
        NAME(CL_OUT_OF_RESOURCES);
        NAME(CL_OUT_OF_HOST_MEMORY);
        NAME(CL_PROFILING_INFO_NOT_AVAILABLE);
        NAME(CL_BUILD_PROGRAM_FAILURE);
        NAME(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
        NAME(CL_INVALID_VALUE);
        NAME(CL_INVALID_PLATFORM);
        NAME(CL_INVALID_DEVICE);
        NAME(CL_INVALID_CONTEXT);
        NAME(CL_INVALID_COMMAND_QUEUE);
        NAME(CL_INVALID_MEM_OBJECT);
        NAME(CL_INVALID_BINARY);
        NAME(CL_INVALID_KERNEL);
        NAME(CL_INVALID_ARG_VALUE);
        NAME(CL_INVALID_ARG_SIZE);
        NAME(CL_INVALID_KERNEL_ARGS);
        NAME(CL_INVALID_WORK_GROUP_SIZE);
        NAME(CL_INVALID_WORK_ITEM_SIZE);
        NAME(CL_INVALID_GLOBAL_WORK_SIZE);
        NAME(CL_INVALID_OPERATION);
        NAME(CL_INVALID_BUFFER_SIZE);
    default: return "OpenCL error";
    }
}

weft_rt_status weft_opencl_status(cl_int code, const char *call)
{
    if (code == CL_SUCCESS)
        return WEFT_RT_OK;
    weft_rt_status status = WEFT_RT_DEVICE_ERROR;
    if (code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY ||
        code == CL_INVALID_BUFFER_SIZE)
        status = WEFT_RT_OUT_OF_MEMORY;
    else if (code == CL_INVALID_WORK_GROUP_SIZE || code == CL_INVALID_WORK_ITEM_SIZE)
        status = WEFT_RT_BAD_ARGUMENT;
    return FAIL(status, "%s: %s (%d)", call, weft_opencl_code_name(code), code);
}

/* Drivers commit memory at its first use, where running out would not be recoverable. */
static weft_rt_status commit(const weft_opencl_device *self, cl_mem memory)
{
    WEFT_RT_TRY(WEFT_OPENCL_CALL(clEnqueueMigrateMemObjects, self->placement_queue, 1, &memory,
                                 CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, NULL, NULL));
    return WEFT_OPENCL_CALL(clFinish, self->placement_queue);
}

static weft_rt_status memory_free_bytes(void *device, size_t *bytes)
{
    const weft_opencl_device *self = device;
    size_t allocated = self->allocated_bytes;
    *bytes = allocated < self->info.memory_bytes ? self->info.memory_bytes - allocated : 0;
    return WEFT_RT_OK;
}

static weft_rt_status allocate(void *device, size_t bytes, void **memory)
{
    weft_opencl_device *self = device;
    size_t available = 0;
    (void)memory_free_bytes(device, &available);
    if (bytes > available)
        return FAIL(WEFT_RT_OUT_OF_MEMORY, "the device has %zu bytes left", available);
    cl_int code = CL_SUCCESS;
    cl_mem created = clCreateBuffer(self->context, CL_MEM_READ_WRITE, bytes, NULL, &code);
    WEFT_RT_TRY(weft_opencl_status(code, "clCreateBuffer"));
    weft_rt_status status = commit(self, created);
    if (status != WEFT_RT_OK) {
        (void)clReleaseMemObject(created);
        return status;
    }
    self->allocated_bytes += bytes;
    *memory = created;
    return WEFT_RT_OK;
}

static void free_memory(void *device, void *memory, size_t bytes)
{
    weft_opencl_device *self = device;
    (void)clReleaseMemObject(memory);
    self->allocated_bytes -= bytes;
}

/* OpenCL cannot lock a program's own pages, but drivers do lock a mapped buffer of this kind. */
static weft_rt_status allocate_staging(void *device, size_t bytes, void **address)
{
    weft_opencl_device *self = device;
    cl_int code = CL_SUCCESS;
    cl_mem created = clCreateBuffer(self->context, CL_MEM_ALLOC_HOST_PTR, bytes, NULL, &code);
    WEFT_RT_TRY(weft_opencl_status(code, "clCreateBuffer"));
    *address = clEnqueueMapBuffer(self->placement_queue, created, CL_TRUE,
                                  CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0, NULL, NULL, &code);
    if (code == CL_SUCCESS)
        self->staging_buffers[self->staging_count++ % WEFT_OPENCL_STAGING_BUFFERS] = created;
    else
        (void)clReleaseMemObject(created);
    return weft_opencl_status(code, "clEnqueueMapBuffer");
}

static void *host_address(const weft_copy_end *end)
{
    return (char *)end->memory + end->offset_bytes;
}

static weft_rt_status copy_row(cl_command_queue queue, const weft_copy_args *args)
{
    const weft_copy_end *to = &args->to, *from = &args->from;
    if (to->on_host)
        return WEFT_OPENCL_CALL(clEnqueueReadBuffer, queue, from->memory, CL_FALSE,
                                from->offset_bytes, args->row_bytes, host_address(to), 0, NULL,
                                (cl_event *)args->event);
    if (from->on_host)
        return WEFT_OPENCL_CALL(clEnqueueWriteBuffer, queue, to->memory, CL_FALSE, to->offset_bytes,
                                args->row_bytes, host_address(from), 0, NULL,
                                (cl_event *)args->event);
    return WEFT_OPENCL_CALL(clEnqueueCopyBuffer, queue, from->memory, to->memory,
                            from->offset_bytes, to->offset_bytes, args->row_bytes, 0, NULL,
                            (cl_event *)args->event);
}

static weft_rt_status copy_rows(cl_command_queue queue, const weft_copy_args *args)
{
    const weft_copy_end *to = &args->to, *from = &args->from;
    const size_t region[3] = {args->row_bytes, args->rows, 1}, start[3] = {0};
    const size_t to_origin[3] = {to->offset_bytes}, from_origin[3] = {from->offset_bytes};
    if (to->on_host)
        return WEFT_OPENCL_CALL(clEnqueueReadBufferRect, queue, from->memory, CL_FALSE, from_origin,
                                start, region, from->pitch_bytes, 0, to->pitch_bytes, 0,
                                host_address(to), 0, NULL, (cl_event *)args->event);
    if (from->on_host)
        return WEFT_OPENCL_CALL(clEnqueueWriteBufferRect, queue, to->memory, CL_FALSE, to_origin,
                                start, region, to->pitch_bytes, 0, from->pitch_bytes, 0,
                                host_address(from), 0, NULL, (cl_event *)args->event);
    return WEFT_OPENCL_CALL(clEnqueueCopyBufferRect, queue, from->memory, to->memory, from_origin,
                            to_origin, region, from->pitch_bytes, 0, to->pitch_bytes, 0, 0, NULL,
                            (cl_event *)args->event);
}

static weft_rt_status copy(void *device, void *stream, const weft_copy_args *args)
{
    (void)device;
    if (args->rows == 1 || args->to.memory != args->from.memory ||
        args->to.pitch_bytes == args->from.pitch_bytes) {
        WEFT_RT_TRY((args->rows == 1 ? copy_row : copy_rows)(stream, args));
        return args->event ? WEFT_OPENCL_CALL(clFlush, stream) : WEFT_RT_OK;
    }
    /* OpenCL refuses two pitches within one buffer. */
    weft_copy_args row = *args;
    for (size_t i = 0; i < args->rows; i++) {
        WEFT_RT_TRY(copy_row(stream, &row));
        row.to.offset_bytes += row.to.pitch_bytes;
        row.from.offset_bytes += row.from.pitch_bytes;
    }
    return WEFT_RT_OK;
}

static weft_rt_status fill(void *device, void *stream, void *memory, size_t offset_bytes,
                           size_t bytes, const void *pattern, size_t pattern_bytes)
{
    (void)device;
    /* NVIDIA's fill hangs from 2 GiB on, and is slower than the runtime's kernel, which is then
     * used. */
    if (offset_bytes + bytes > INT32_MAX || (pattern_bytes > 1 && bytes >= (size_t)32 << 20))
        return WEFT_RT_UNSUPPORTED;
    return WEFT_OPENCL_CALL(clEnqueueFillBuffer, stream, memory, pattern, pattern_bytes,
                            offset_bytes, bytes, 0, NULL, NULL);
}

static const char dialect[] = "#define KERNEL __kernel\n"
                              "#define FUNCTION static inline\n"
                              "#define GLOBAL __global\n"
                              "#define SHARED __local\n"
                              "#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)\n"
                              "#define UNROLL\n"
                              "#define THREAD ((int)get_local_id(0))\n"
                              "#define BLOCK ((s64)get_group_id(0))\n"
                              "#define BLOCKS ((s64)get_num_groups(0))\n"
                              "#define atomicCAS atomic_cmpxchg\n"
                              "#define atomicMax atomic_max\n"
                              "#define __align__(bytes) __attribute__((aligned(bytes)))\n"
                              "typedef long s64;\n";

static const weft_backend backend = {
    .traits = {.block_size_is_compiled = true, .unit_name = "compute units", .dialect = dialect},
    .absence = "no OpenCL platform is installed, or none has a device",
    .discover = weft_opencl_discover,
    .describe = weft_opencl_describe,
    .properties = weft_opencl_properties,
    .open = weft_opencl_open,
    .allocate = allocate,
    .free = free_memory,
    .memory_free_bytes = memory_free_bytes,
    .allocate_staging = allocate_staging,
    .stream_new = weft_opencl_stream_new,
    .stream_make_timed = weft_opencl_stream_make_timed,
    .event_record = weft_opencl_event_record,
    .event_query = weft_opencl_event_query,
    .event_elapsed = weft_opencl_event_elapsed,
    .event_free = weft_opencl_event_free,
    .stream_wait = weft_opencl_stream_wait,
    .copy = copy,
    .fill = fill,
    .compiler_identity = weft_opencl_compiler_identity,
    .compile = weft_opencl_compile,
    .load = weft_opencl_load,
    .launch = weft_opencl_launch,
    .gemm = weft_opencl_gemm,
};

weft_rt_status weft_plugin_open(const weft_services *services, const void **table)
{
    if (services->version != WEFT_PLUGIN_VERSION)
        return services->fail(WEFT_RT_UNAVAILABLE, "the OpenCL plugin is from another release");
    weft_opencl_services = services;
    *table = &backend;
    return WEFT_RT_OK;
}
