/* device.c: finding, choosing and opening devices. */
#include "lib/cpu/cpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_PROPERTIES 160

#define KIND_ENTRY(kind, name, loads_slowly) [kind] = {name, loads_slowly},
#define KIND_WORD(kind, name, loads_slowly) " " name ","
static const struct {
    const char *name;
    bool loads_slowly;
} kinds[] = {WEFT_BACKENDS(KIND_ENTRY)};

typedef struct family {
    atomic_bool searched;
    const weft_backend *backend;
    int count;
    weft_device *devices;
    const char *problem; /* why there are none, if that is known */
    bool broken;         /* a driver is installed, but fails */
} family;

static family families[WEFT_DEVICE_KIND_COUNT];
static pthread_mutex_t searching = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t started = PTHREAD_ONCE_INIT;
static weft_device cpu;
static size_t default_limit = SIZE_MAX; /* under the ledger */
static const char *bad_setting;

/* ---- Forking ---- */

/* The child has no worker threads and no GPU, so their work has to be done first.
 * A host's own stream may be gone, or be waiting for the host. */
void weft_finish_before_fork(void)
{
    for (weft_device *device = &cpu; device; device = device->next)
        for (weft_stream *stream = device->streams; stream; stream = stream->next)
            if (stream->kind != WEFT_STREAM_WRAPPED)
                weft_point_finish(weft_stream_end(stream));
}

static void before_fork(void)
{
    weft_finish_before_fork();
    pthread_mutex_lock(&weft_kernel_lock);
    pthread_mutex_lock(&weft_fault_lock);
    pthread_mutex_lock(&weft_ledger);
}

static void after_fork_in_parent(void)
{
    pthread_mutex_unlock(&weft_ledger);
    pthread_mutex_unlock(&weft_fault_lock);
    pthread_mutex_unlock(&weft_kernel_lock);
}

static void after_fork_in_child(void)
{
    after_fork_in_parent();
    weft_trace_after_fork();
    pthread_mutex_init(&cpu.lock, NULL);
    weft_cpu_after_fork();
    for (weft_stream *stream = cpu.streams; stream; stream = stream->next) {
        pthread_mutex_init(&stream->submit, NULL);
        pthread_mutex_init(&stream->marks_lock, NULL);
        weft_cpu_queue_after_fork(stream->native);
    }
    for (weft_device *device = cpu.next; device; device = device->next) {
        device->lost_status = WEFT_RT_UNAVAILABLE;
        device->lost = "its driver does not survive fork; start a new process instead";
    }
}

/* ---- Finding ---- */

static void device_init(weft_device *device, weft_device_kind kind, int index,
                        const weft_backend *backend)
{
    device->backend = backend;
    device->info.kind = kind;
    device->info.traits = backend->traits;
    device->info.index = index;
    if (kind == WEFT_DEVICE_CPU)
        (void)snprintf(device->info.name, sizeof device->info.name, "cpu");
    else
        (void)snprintf(device->info.name, sizeof device->info.name, "%s:%d", kinds[kind].name,
                       index);
    pthread_mutex_init(&device->lock, NULL);
    device->pool.limit = default_limit;
}

static void start(void)
{
    if (weft_rt_size_setting("WEFT_MEMORY_LIMIT", &default_limit) != WEFT_RT_OK)
        bad_setting = weft_rt_intern(weft_rt_error());
    weft_cpu_backend.describe(0, &cpu.info);
    device_init(&cpu, WEFT_DEVICE_CPU, 0, &weft_cpu_backend);
    families[WEFT_DEVICE_CPU] =
        (family){.searched = true, .backend = &weft_cpu_backend, .count = 1, .devices = &cpu};
    weft_cpu_inject_from_environment();
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

weft_device *weft_device_cpu(void)
{
    pthread_once(&started, start);
    return &cpu;
}

static weft_rt_status discover(void *context)
{
    family *found = context;
    int count = 0;
    WEFT_RT_TRY(found->backend->discover(&count));
    if (count == 0)
        return WEFT_RT_OK;
    found->devices = calloc((size_t)count, sizeof *found->devices);
    if (!found->devices)
        return weft_rt_no_host_memory();
    for (int index = 0; index < count; index++)
        WEFT_RT_TRY(found->backend->describe(index, &found->devices[index].info));
    found->count = count;
    return WEFT_RT_OK;
}

static void search(weft_device_kind kind)
{
    family *found = &families[kind];
    const void *table = NULL;
    weft_rt_status status = weft_plugin_load(kinds[kind].name, &table);
    if (status == WEFT_RT_OK) {
        found->backend = table;
        status = weft_rt_guarded(discover, found);
        found->broken = status != WEFT_RT_OK;
    }
    if (status != WEFT_RT_OK)
        found->problem = weft_rt_intern(weft_rt_error());
    pthread_mutex_lock(&weft_ledger);
    for (int index = 0; index < found->count; index++) {
        weft_device *device = &found->devices[index];
        device_init(device, kind, index, found->backend);
        device->next = cpu.next;
        cpu.next = device;
    }
    pthread_mutex_unlock(&weft_ledger);
    found->searched = true;
}

int weft_device_count(weft_device_kind kind)
{
    if ((unsigned)kind >= WEFT_DEVICE_KIND_COUNT)
        return 0;
    weft_device_cpu();
    if (!families[kind].searched) {
        pthread_mutex_lock(&searching);
        if (!families[kind].searched)
            search(kind);
        pthread_mutex_unlock(&searching);
    }
    return families[kind].count;
}

weft_rt_status weft_device_get(weft_device_kind kind, int index, weft_device **out)
{
    if ((unsigned)kind >= WEFT_DEVICE_KIND_COUNT)
        return weft_rt_fail(WEFT_RT_BAD_ARGUMENT, "unknown kind of device: %d", (int)kind);
    int count = weft_device_count(kind);
    const char *name = kinds[kind].name;
    if (count == 0)
        return weft_rt_fail(WEFT_RT_UNAVAILABLE, "no %s device: %s", name,
                            families[kind].problem ?: families[kind].backend->absence);
    if (index < 0 || index >= count)
        return weft_rt_fail(WEFT_RT_UNAVAILABLE, "no device %s:%d: the last is %s:%d", name, index,
                            name, count - 1);
    *out = &families[kind].devices[index];
    return WEFT_RT_OK;
}

static atomic_int gpu_turn;

void weft_rt_share_machine(int turn, int core_sharers)
{
    gpu_turn = turn;
    weft_cpu_share_cores(core_sharers);
}

/* The GPU that this process tries first. */
static int first_gpu_index(weft_device_kind kind)
{
    int count = weft_device_count(kind), gpus = 0;
    for (int index = 0; index < count; index++)
        gpus += families[kind].devices[index].info.is_gpu;
    for (int index = 0, seen = 0; index < count; index++)
        if (families[kind].devices[index].info.is_gpu && seen++ == gpu_turn % gpus)
            return index;
    return 0;
}

weft_rt_status weft_device_parse(const char *name, weft_device **out)
{
    for (weft_device_kind kind = 0; kind < WEFT_DEVICE_KIND_COUNT; kind++) {
        size_t length = strlen(kinds[kind].name);
        if (strncasecmp(name, kinds[kind].name, length) != 0)
            continue;
        const char *rest = name + length;
        if (*rest == 0)
            return weft_device_get(kind, first_gpu_index(kind), out);
        size_t digits = strspn(rest + 1, "0123456789");
        if (*rest == ':' && digits > 0 && digits < 9 && rest[1 + digits] == 0)
            return weft_device_get(kind, (int)strtol(rest + 1, NULL, 10), out);
    }
    return weft_rt_fail(WEFT_RT_BAD_ARGUMENT,
                        "unknown device: \"%s\"; use%s or a name and a number, as in cuda:1", name,
                        WEFT_BACKENDS(KIND_WORD));
}

/* Listing OpenCL platforms loads every driver, which can take longer than the
 * whole of a short program, so first see whether there is any GPU to find. */
static bool has_gpu_device_file(void)
{
    static const char *const paths[] = {"/dev/dri", "/dev/kfd",   "/dev/nvidiactl",
                                        "/dev/dxg", "/dev/mali0", "/dev/kgsl-3d0"};
    for (size_t i = 0; i < WEFT_COUNT_OF(paths); i++)
        if (access(paths[i], F_OK) == 0)
            return true;
    return false;
}

/* *PROBLEM is set to the first failure of an installed driver. */
static weft_device *first_working_device(const char **problem)
{
    for (weft_device_kind kind = WEFT_DEVICE_CPU + 1; kind < WEFT_DEVICE_KIND_COUNT; kind++) {
        if (kinds[kind].loads_slowly && !has_gpu_device_file())
            continue;
        int count = weft_device_count(kind);
        if (families[kind].broken && !*problem)
            *problem = families[kind].problem;
        for (int tried = 0; tried < count; tried++) {
            weft_device *device = &families[kind].devices[(first_gpu_index(kind) + tried) % count];
            if (!device->info.is_gpu)
                continue;
            if (weft_device_ready(device) == WEFT_RT_OK)
                return device;
            if (!*problem)
                *problem = weft_rt_intern(weft_rt_error());
        }
    }
    return &cpu;
}

weft_rt_status weft_device_default(weft_device **out, const char **warning)
{
    static atomic_bool warned;
    if (warning)
        *warning = NULL;
    const char *name = getenv("WEFT_DEVICE");
    if (name && *name)
        return weft_device_parse(name, out);
    const char *problem = NULL;
    *out = first_working_device(&problem);
    if (problem && warning && !atomic_exchange(&warned, true)) {
        char line[512];
        (void)snprintf(line, sizeof line, "%s; using %s", problem, (*out)->info.name);
        *warning = weft_rt_intern(line);
    }
    return WEFT_RT_OK;
}

/* ---- Opening ---- */

static weft_rt_status open_device(void *context)
{
    weft_device *device = context;
    return device->backend->open(device->info.index, &device->native);
}

weft_rt_status weft_device_ready(weft_device *device)
{
    const char *lost = device->lost;
    if (lost) {
        device->loss_unreported = false;
        return weft_rt_fail(device->lost_status, "%s cannot be used: %s", device->info.name, lost);
    }
    if (device->open)
        return WEFT_RT_OK;
    if (bad_setting)
        return weft_rt_fail(WEFT_RT_BAD_ARGUMENT, "%s", bad_setting);
    weft_rt_status status = WEFT_RT_OK;
    pthread_mutex_lock(&device->lock);
    if (!device->open && !weft_device_is_host(device))
        status = weft_rt_guarded(open_device, device);
    device->open = status == WEFT_RT_OK;
    pthread_mutex_unlock(&device->lock);
    if (status != WEFT_RT_OK)
        return weft_rt_fail(status, "cannot open %s: %s", device->info.name, weft_rt_error());
    return WEFT_RT_OK;
}

void weft_device_lose(weft_device *device, weft_rt_status status)
{
    static pthread_mutex_t losing = PTHREAD_MUTEX_INITIALIZER;
    char text[512];
    (void)snprintf(text, sizeof text, "%.400s; it stays off until the process restarts",
                   weft_rt_error());
    const char *reason = weft_rt_intern(text);
    pthread_mutex_lock(&losing);
    if (!device->lost) {
        device->lost_status = status;
        device->lost = reason ? reason : "its driver failed";
    }
    pthread_mutex_unlock(&losing);
}

/* ---- Looking ---- */

const weft_device_info *weft_device_describe(const weft_device *device)
{
    return &device->info;
}

static weft_rt_status collect_properties(weft_device *device)
{
    const weft_device_info *info = &device->info;
    weft_property *all = calloc(MAX_PROPERTIES, sizeof *all);
    if (!all)
        return weft_rt_no_host_memory();
    size_t common = 0, own = 0;
    all[common++] = (weft_property){.key = "name", .text = info->model};
    all[common++] = (weft_property){"totalGlobalMem", NULL, 1, {(int64_t)info->memory_bytes}};
    all[common++] = (weft_property){"multiProcessorCount", NULL, 1, {info->compute_units}};
    all[common++] = (weft_property){"maxThreadsPerBlock", NULL, 1, {info->max_block_size}};
    weft_rt_status status = WEFT_RT_OK;
    if (device->backend->properties && !device->lost)
        status =
            device->backend->properties(info->index, all + common, MAX_PROPERTIES - common, &own);
    if (status != WEFT_RT_OK) {
        free(all);
        return status;
    }
    device->properties = all;
    device->property_count = common + own;
    return WEFT_RT_OK;
}

weft_rt_status weft_device_properties(weft_device *device, const weft_property **out, size_t *count)
{
    pthread_mutex_lock(&device->lock);
    weft_rt_status status = device->properties ? WEFT_RT_OK : collect_properties(device);
    pthread_mutex_unlock(&device->lock);
    if (status == WEFT_RT_OK) {
        *out = device->properties;
        *count = device->property_count;
    }
    return status;
}

void weft_memory_set_limit(weft_device *device, size_t bytes)
{
    weft_device_cpu();
    pthread_mutex_lock(&weft_ledger);
    if (!device)
        default_limit = bytes;
    for (weft_device *each = &cpu; each; each = each->next)
        if (!device || each == device)
            each->pool.limit = bytes;
    pthread_mutex_unlock(&weft_ledger);
}

/* ---- Waiting ---- */

static weft_rt_status wait_for_streams(weft_device *device)
{
    for (weft_stream *stream = device->streams; stream; stream = stream->next)
        WEFT_RT_TRY(weft_point_wait(weft_stream_end(stream)));
    weft_stream *unstage = device->roles[WEFT_STREAM_UNSTAGE];
    return unstage ? weft_point_wait(weft_stream_end(unstage)) : WEFT_RT_OK;
}

weft_rt_status weft_device_synchronize(weft_device *device)
{
    WEFT_RT_TRY(wait_for_streams(device));
    weft_buffer_reap();
    return weft_fault_report(device, NULL);
}

weft_rt_status weft_rt_synchronize(void)
{
    if (!families[WEFT_DEVICE_CPU].searched)
        return WEFT_RT_OK;
    /* A loss is reported once, so that it does not keep the other devices from being used. */
    weft_rt_status status = WEFT_RT_OK;
    for (weft_device *device = &cpu; device && status == WEFT_RT_OK; device = device->next) {
        if (!device->lost)
            status = wait_for_streams(device);
        else if (device->loss_unreported)
            status = weft_device_ready(device);
    }
    weft_buffer_reap();
    return status == WEFT_RT_OK ? weft_fault_report(NULL, NULL) : status;
}
