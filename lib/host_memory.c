/* host_memory.c: host memory that a GPU can reach at the speed of the link.
 *
 * Large blocks own whole pages, huge ones where the system has them, so each can
 * be page-locked by itself. A block stays locked while it waits in the pool. */
#include "lib/internal.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE (2 * WEFT_MIB)
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

static pthread_mutex_t pinning = PTHREAD_MUTEX_INITIALIZER;
static atomic_size_t pinned_bytes;

static size_t mapped_bytes(size_t bytes)
{
    return weft_round_up(bytes, bytes >= HUGE_PAGE ? HUGE_PAGE : (size_t)getpagesize());
}

static void *map_pages(size_t bytes)
{
    size_t slack = bytes >= HUGE_PAGE ? HUGE_PAGE : 0;
    char *start =
        mmap(NULL, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    if (slack == 0)
        return start;
    size_t before = -(uintptr_t)start % HUGE_PAGE;
    if (before > 0)
        munmap(start, before);
    munmap(start + before + bytes, slack - before);
    madvise(start + before, bytes, MADV_HUGEPAGE);
    return start + before;
}

weft_rt_status weft_host_allocate(size_t bytes, void **memory)
{
    void *block = NULL;
    if (bytes >= WEFT_PAGED_BYTES)
        block = map_pages(mapped_bytes(bytes));
    else if (posix_memalign(&block, 64, bytes) != 0)
        block = NULL;
    if (!block)
        return weft_rt_no_host_memory();
    *memory = block;
    return WEFT_RT_OK;
}

void weft_host_free(void *memory, size_t bytes)
{
    if (bytes < WEFT_PAGED_BYTES)
        free(memory);
    else
        munmap(memory, mapped_bytes(bytes));
}

static void populate(void *memory, int64_t begin, int64_t end)
{
    madvise((char *)memory + begin, (size_t)(end - begin), MADV_POPULATE_WRITE);
}

static weft_rt_status pin(weft_device *gpu, void *memory, size_t bytes)
{
    WEFT_RT_TRY(weft_device_ready(gpu));
    bytes = mapped_bytes(bytes);
    /* The driver would fault in untouched pages on one core. */
    weft_parallel_for((int64_t)bytes, HUGE_PAGE, populate, memory);
    WEFT_RT_TRY(gpu->backend->pin(gpu->native, memory, bytes));
    pinned_bytes += bytes;
    return WEFT_RT_OK;
}

weft_rt_status weft_device_reach(weft_device *gpu, void *pages, size_t bytes)
{
    WEFT_RT_TRY(weft_device_ready(gpu));
    return gpu->backend->pin(gpu->native, pages, bytes);
}

void weft_host_unpin(weft_device *gpu, void *memory, size_t bytes)
{
    if (!gpu->lost)
        gpu->backend->unpin(gpu->native, memory);
    pinned_bytes -= mapped_bytes(bytes);
}

weft_rt_status weft_host_allocate_pinned(weft_device *gpu, size_t bytes, void **memory)
{
    WEFT_RT_TRY(weft_host_allocate(bytes, memory));
    weft_rt_status status = pin(gpu, *memory, bytes);
    if (status != WEFT_RT_OK)
        weft_host_free(*memory, bytes);
    return status;
}

weft_rt_status weft_buffer_pin(weft_buffer *buffer, weft_device *gpu)
{
    weft_rt_status status = WEFT_RT_OK;
    pthread_mutex_lock(&pinning);
    if (!buffer->pinned_for) {
        status = pin(gpu, buffer->data, buffer->capacity);
        if (status == WEFT_RT_OK)
            buffer->pinned_for = gpu;
    }
    pthread_mutex_unlock(&pinning);
    return status;
}

weft_rt_status weft_buffer_try_pin(weft_buffer *buffer, weft_device *gpu)
{
    if (buffer->pinned_for || buffer->capacity < WEFT_PAGED_BYTES || buffer->pin_refused)
        return WEFT_RT_OK;
    weft_device *cpu = weft_device_cpu();
    size_t budget = cpu->info.memory_bytes / 2;
    WEFT_RT_TRY(weft_rt_size_setting("WEFT_PIN_LIMIT", &budget));
    if (buffer->capacity > budget)
        return WEFT_RT_OK;
    if (pinned_bytes > budget - buffer->capacity)
        weft_memory_trim(cpu);
    /* Asking again for each chunk of a large array would cost more than staging. */
    if (pinned_bytes > budget - buffer->capacity || weft_buffer_pin(buffer, gpu) != WEFT_RT_OK)
        buffer->pin_refused = true;
    return WEFT_RT_OK;
}

bool weft_buffer_is_pinned_for(const weft_buffer *buffer, const weft_device *gpu)
{
    const weft_device *pinned_for = buffer->pinned_for;
    return pinned_for && pinned_for->backend == gpu->backend;
}

size_t weft_host_pinned_bytes(void)
{
    return pinned_bytes;
}
