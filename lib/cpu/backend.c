/* backend.c: the CPU back end's table, and its kernel launches. */
#include "lib/cpu/cpu.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif

#define DEFAULT_GRAIN 32768
/* Launches of up to about a millisecond are not worth a hand-over to a thread. */
#define BRIEF_GRAINS 64

/* The number after LABEL at the start of a line of the file, or 0. */
static size_t read_number(const char *path, const char *label)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    size_t number = 0;
    for (char line[256]; number == 0 && fgets(line, sizeof line, file);)
        if (strncmp(line, label, strlen(label)) == 0)
            number = strtoull(line + strlen(label), NULL, 10);
    (void)fclose(file);
    return number;
}

static void name_processor(char *model, size_t capacity)
{
    unsigned brand[13] = {0};
#if defined(__x86_64__)
    for (unsigned i = 0, *part = brand; i < 3; i++, part += 4)
        __get_cpuid(0x80000002 + i, part, part + 1, part + 2, part + 3);
#endif
    const char *text = (const char *)brand + strspn((const char *)brand, " ");
    size_t length = strlen(text);
    while (length > 0 && text[length - 1] == ' ')
        length--;
    (void)snprintf(model, capacity, "%.*s", length ? (int)length : 3, length ? text : "CPU");
}

static weft_rt_status describe(int index, weft_device_info *info)
{
    (void)index;
    name_processor(info->model, sizeof info->model);
    info->has_f64 = true;
    info->f64_slowdown = 2;
    info->compute_units = weft_cpu_thread_count();
    info->max_block_size = 1;
    info->memory_bytes = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)getpagesize();
    size_t container = read_number("/sys/fs/cgroup/memory.max", "");
    if (container > 0 && container < info->memory_bytes)
        info->memory_bytes = container;
    return WEFT_RT_OK;
}

static weft_rt_status allocate(void *device, size_t bytes, void **memory)
{
    (void)device;
    return weft_host_allocate(bytes, memory);
}

static void free_memory(void *device, void *memory, size_t bytes)
{
    (void)device;
    weft_host_free(memory, bytes);
}

static weft_rt_status memory_free_bytes(void *device, size_t *bytes)
{
    (void)device;
    size_t kibibytes = read_number("/proc/meminfo", "MemAvailable:");
    if (kibibytes > 0)
        *bytes = kibibytes * WEFT_KIB;
    return WEFT_RT_OK;
}

static weft_rt_status stream_query(void *device, void *stream, bool *done)
{
    (void)device;
    *done = weft_cpu_queue_is_idle(stream);
    return WEFT_RT_OK;
}

typedef struct kernel_task {
    weft_cpu_kernel *function;
    int64_t count, grain;
    int parameter_count;
    uint16_t offsets[WEFT_MAX_ARGUMENTS + 2];
    alignas(16) char values[WEFT_MAX_ARGUMENT_BYTES + 16 * (WEFT_MAX_ARGUMENTS + 4)];
} kernel_task;

typedef struct kernel_call {
    weft_cpu_kernel *function;
    void *arguments[WEFT_MAX_ARGUMENTS + 2];
} kernel_call;

static void run_range(void *context, int64_t begin, int64_t end)
{
    const kernel_call *call = context;
    call->function(call->arguments, begin, end);
}

static void run_kernel(void *payload)
{
    kernel_task *task = payload;
    kernel_call call;
    call.function = task->function;
    for (int i = 0; i < task->parameter_count; i++)
        call.arguments[i] = task->values + task->offsets[i];
    weft_parallel_for(task->count, task->grain, run_range, &call);
}

static int64_t grain_of(const weft_launch *launch)
{
    return launch->grain > 0 ? launch->grain : DEFAULT_GRAIN;
}

static bool is_brief(const weft_launch *launch)
{
    return launch->count / BRIEF_GRAINS <= grain_of(launch);
}

bool weft_kernel_run_at_once(weft_stream *stream, const weft_kernel *kernel,
                             const weft_launch *launch, void *const *values, int value_count,
                             const weft_view *const *views, int view_count)
{
    if (launch->fault_sites || weft_tracing || !is_brief(launch) ||
        value_count + view_count > WEFT_MAX_ARGUMENTS || !weft_cpu_runs_at_once(stream->native))
        return false;
    kernel_call call;
    char *addresses[WEFT_MAX_ARGUMENTS];
    call.function = (weft_cpu_kernel *)kernel->function;
    for (int i = 0; i < value_count; i++)
        call.arguments[i] = values[i];
    for (int i = 0; i < view_count; i++) {
        addresses[i] = weft_view_at_hand(views[i]);
        if (!addresses[i])
            return false;
        call.arguments[value_count + i] = &addresses[i];
    }
    weft_parallel_for(launch->count, grain_of(launch), run_range, &call);
    return true;
}

static weft_rt_status launch(void *device, void *stream, void *function,
                             const weft_launch_args *args)
{
    (void)device;
    kernel_task task;
    task.function = (weft_cpu_kernel *)function;
    task.count = args->geometry->count;
    task.grain = grain_of(args->geometry);
    task.parameter_count = args->parameter_count;
    size_t used = 0;
    for (int i = 0; i < args->parameter_count; i++) {
        const weft_parameter *parameter = &args->parameters[i];
        task.offsets[i] = (uint16_t)used;
        if (parameter->is_memory) {
            uintptr_t address = (uintptr_t)parameter->data + parameter->bytes;
            memcpy(task.values + used, &address, sizeof address);
        } else if (parameter->bytes == 8) {
            memcpy(task.values + used, parameter->data, 8);
        } else {
            memcpy(task.values + used, parameter->data, parameter->bytes);
        }
        used += parameter->is_memory ? 16 : weft_round_up(parameter->bytes, 16);
    }
    return weft_cpu_submit(stream, run_kernel, &task, offsetof(kernel_task, values) + used,
                           is_brief(args->geometry));
}

/* The portable runtime calls strided.c for copies and fills, and orders CPU
 * streams with tasks of its own. */
const weft_backend weft_cpu_backend = {
    .traits = {.has_addresses = true, .dlpack_type = 1, .unit_name = "threads"},
    .describe = describe,
    .allocate = allocate,
    .free = free_memory,
    .memory_free_bytes = memory_free_bytes,
    .stream_new = weft_cpu_stream_new,
    .stream_query = stream_query,
    .event_record = weft_cpu_event_record,
    .event_query = weft_cpu_event_query,
    .event_elapsed = weft_cpu_event_elapsed,
    .event_free = weft_cpu_event_free,
    .compiler_identity = weft_cpu_compiler_identity,
    .compile = weft_cpu_compile,
    .load = weft_cpu_load,
    .launch = launch,
    .gemm = weft_cpu_gemm,
};
