/* library.c: finding and calling the plugins and kernels of lib/algebra. */
#include "lib/algebra/algebra.h"

#include <stdio.h>
#include <stdlib.h>

static bool has_avx2(void)
{
#ifdef __x86_64__
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
    return false;
#endif
}

static const char *plugin_name(weft_device_kind kind, weft_algebra_topic topic)
{
    if (kind == WEFT_DEVICE_CUDA)
        return "cuda_algebra";
    if (kind == WEFT_DEVICE_CPU && topic == WEFT_TOPIC_SOLVER)
        return "lapack";
    if (kind == WEFT_DEVICE_CPU && topic == WEFT_TOPIC_FFT)
        return has_avx2() ? "pocketfft_avx2" : "pocketfft";
    return kind == WEFT_DEVICE_OPENCL && topic == WEFT_TOPIC_FFT ? "vkfft" : NULL;
}

static weft_rt_status load(const char *name, weft_algebra_topic topic,
                           weft_call_function **function)
{
    const void *table = NULL;
    WEFT_RT_TRY(weft_plugin_load(name, &table));
    return ((const weft_algebra_plugin *)table)->load(topic, function);
}

weft_rt_status weft_library_find(weft_device *device, weft_algebra_topic topic,
                                 weft_call_function **function)
{
    static weft_call_function *_Atomic found[WEFT_DEVICE_KIND_COUNT][WEFT_TOPIC_COUNT];
    static _Atomic bool is_absent[WEFT_DEVICE_KIND_COUNT][WEFT_TOPIC_COUNT];
    weft_device_kind kind = weft_kind_of(device);
    *function = found[kind][topic];
    if (*function)
        return WEFT_RT_OK;
    const char *name = plugin_name(kind, topic);
    if (!name || is_absent[kind][topic])
        return weft_rt_fail(WEFT_RT_UNAVAILABLE, "no library does this on the device");
    weft_rt_status status = load(name, topic, function);
    if (status == WEFT_RT_OK)
        found[kind][topic] = *function;
    /* A GPU falls back on the host, so it would search again at every call. The host's failure is
     * shown, and searching again keeps its reason. */
    else if (status == WEFT_RT_UNAVAILABLE && kind != WEFT_DEVICE_CPU)
        is_absent[kind][topic] = true;
    return status;
}

weft_rt_status weft_library_run(weft_stream *stream, const char *name, weft_call_function *function,
                                weft_library_call *call, const weft_operand *operands)
{
    weft_device *device = weft_stream_device(stream);
    const weft_device_info *info = weft_device_describe(device);
    weft_use uses[WEFT_MAX_OPERANDS + 1];
    *call = (weft_library_call){.device_index = info->index};
    int count = 0;
    for (; operands[count].view; count++) {
        uses[count] = weft_view_use(operands[count].view, operands[count].access);
        call->operands[count] = weft_view_address(operands[count].view);
    }

    /* On the host the routine is done when it returns, so a small workspace can be on the stack. */
    _Alignas(64) char small[16384];
    if (info->kind == WEFT_DEVICE_CPU) {
        call->workspace = small;
        call->workspace_bytes = sizeof small;
    }
    weft_rt_status status = weft_stream_call(stream, name, uses, count, function, call);
    call->workspace = NULL;
    if (status != WEFT_RT_OK || call->needed_bytes <= call->workspace_bytes)
        return status;

    weft_buffer *workspace = NULL;
    WEFT_RT_TRY(weft_buffer_new(device, stream, call->needed_bytes, &workspace));
    call->workspace = weft_buffer_data(workspace);
    call->workspace_bytes = call->needed_bytes;
    uses[count] = (weft_use){workspace, 0, call->workspace_bytes, WEFT_WRITE};
    status = weft_stream_call(stream, name, uses, count + 1, function, call);
    weft_buffer_release(workspace);
    return status;
}

#define EACH_SOURCE                                                                                \
    "#define EACH(i, n) for (s64 i = BLOCK * THREADS + THREAD; i < n; i += BLOCKS * THREADS)\n"

static weft_rt_status compile(weft_device *device, weft_gpu_kernel *kernel, bool is_double,
                              weft_kernel **out)
{
    const weft_device_info *info = weft_device_describe(device);
    weft_kernel *_Atomic uncached = NULL;
    weft_kernel *_Atomic *slot = info->index < WEFT_ALGEBRA_CACHED_DEVICES
                                     ? &kernel->compiled[info->kind][info->index][is_double]
                                     : &uncached;
    *out = *slot;
    if (*out)
        return WEFT_RT_OK;
    char *source = NULL;
    if (asprintf(&source, "%s#define THREADS %d\ntypedef %s real;\n" EACH_SOURCE "%s",
                 info->traits.dialect, WEFT_ALGEBRA_THREADS, is_double ? "double" : "float",
                 kernel->source) < 0)
        return weft_rt_fail(WEFT_RT_OUT_OF_MEMORY, "no memory for a kernel's source");
    weft_rt_status status = weft_kernel_compile(device, source, kernel->entry, NULL, out);
    free(source);
    if (status == WEFT_RT_OK)
        *slot = *out;
    return status;
}

weft_rt_status weft_gpu_kernel_launch(weft_stream *stream, weft_gpu_kernel *kernel, weft_dtype type,
                                      int64_t threads, weft_launch *launch)
{
    enum { MAX_BLOCKS = 65535 };
    weft_kernel *compiled = NULL;
    WEFT_RT_TRY(compile(weft_stream_device(stream), kernel, type == WEFT_F64 || type == WEFT_C128,
                        &compiled));
    if (launch->block[0] == 0)
        launch->block[0] = WEFT_ALGEBRA_THREADS;
    int64_t blocks = (threads + launch->block[0] - 1) / launch->block[0];
    launch->grid[0] = blocks < MAX_BLOCKS ? (uint32_t)blocks : MAX_BLOCKS;
    launch->grid[1] = launch->grid[2] = launch->block[1] = launch->block[2] = 1;
    return weft_kernel_launch(stream, compiled, launch);
}

weft_rt_status weft_gpu_kernel_ask(weft_stream *stream, weft_gpu_kernel *kernel, weft_dtype type,
                                   int64_t threads, weft_argument *arguments, int argument_count,
                                   void *answer, size_t answer_bytes)
{
    weft_buffer *buffer = NULL;
    WEFT_RT_TRY(weft_buffer_new(weft_stream_device(stream), stream, answer_bytes, &buffer));
    arguments[argument_count - 1] = (weft_argument){.use = {buffer, 0, answer_bytes, WEFT_UPDATE}};
    weft_launch launch = {.arguments = arguments, .argument_count = argument_count};
    weft_rt_status status = weft_fill_bytes(stream, buffer, 0, answer_bytes, 0);
    if (status == WEFT_RT_OK)
        status = weft_gpu_kernel_launch(stream, kernel, type, threads, &launch);
    if (status == WEFT_RT_OK)
        status = weft_buffer_read(buffer, 0, answer, answer_bytes);
    weft_buffer_release(buffer);
    return status;
}
