/* pool.c: allocation, and the reuse of released buffers.
 *
 * A driver allocation costs as much as twenty launches, and freeing stalls
 * every stream, so released buffers wait here with their claims. The stream
 * that last used one can take it at once. Memory goes back to the system only
 * after its work has finished. */
#include "lib/cpu/cpu.h"

#include <stdlib.h>
#include <unistd.h>

#define SLAB_BYTES (2 * WEFT_MIB)
#define LARGE_SLAB_BYTES (32 * WEFT_MIB)
#define PINNED_SLAB_BYTES (256 * WEFT_KIB)
#define CANDIDATES 8

enum { IN_CLASS, IN_POOL };

/* One allocation, cut up for small buffers. */
struct weft_slab {
    char *memory;
    size_t bytes, used;
    int pieces; /* one more while it is the open slab */
    weft_device *pinned_for;
};

/* ---- Sizes ---- */

/* For tools that look for overruns: each buffer is an allocation of just the bytes asked for. */
static bool sizes_are_exact(void)
{
#ifdef __SANITIZE_ADDRESS__
    return true;
#else
    static atomic_int known; /* 1 for no and 2 for yes */
    if (!known) {
        const char *setting = getenv("WEFT_EXACT_BUFFERS");
        known = 1 + (setting && *setting && *setting != '0');
    }
    return known == 2;
#endif
}

/* Eight classes for each doubling. */
static unsigned size_class(size_t capacity)
{
    unsigned top = 63 - (unsigned)__builtin_clzl(capacity | 8);
    return top * 8 + (unsigned)(capacity >> (top - 3) & 7);
}

static size_t capacity_for(size_t bytes, const weft_device *device, bool small_pinned)
{
    if (sizes_are_exact() && !small_pinned)
        return bytes > 0 ? bytes : 1;
    size_t least = weft_device_is_host(device) && !small_pinned ? 64 : 256;
    if (bytes <= least)
        return least;
    size_t step = (size_t)1 << (60 - __builtin_clzl(bytes));
    step = step < least ? least : step > 2 * WEFT_MIB ? 2 * WEFT_MIB : step;
    return (bytes + step - 1) & ~(step - 1);
}

static bool fits(const weft_buffer *buffer, size_t capacity)
{
    return buffer->capacity == capacity || (buffer->capacity > capacity && !sizes_are_exact());
}

/* ---- Lists. These run with the ledger held. ---- */

static void list_add(weft_buffer_list *list, int which, weft_buffer *buffer)
{
    buffer->links[which] = (weft_buffer_links){NULL, list->newest};
    *(list->newest ? &list->newest->links[which].newer : &list->oldest) = buffer;
    list->newest = buffer;
    list->count++;
}

static void list_remove(weft_buffer_list *list, int which, weft_buffer *buffer)
{
    weft_buffer_links links = buffer->links[which];
    *(links.newer ? &links.newer->links[which].older : &list->newest) = links.older;
    *(links.older ? &links.older->links[which].newer : &list->oldest) = links.newer;
    list->count--;
}

static weft_buffer_list *class_of(weft_buffer *buffer)
{
    bool small_pinned = buffer->slab && buffer->slab->pinned_for;
    return &buffer->device->pool.classes[small_pinned][size_class(buffer->capacity)];
}

static weft_buffer *withdraw(weft_buffer *buffer)
{
    weft_pool *pool = &buffer->device->pool;
    list_remove(class_of(buffer), IN_CLASS, buffer);
    list_remove(&pool->all, IN_POOL, buffer);
    pool->pooled -= buffer->capacity;
    return buffer;
}

/* Prefer a buffer that STREAM can use with no wait. Failing that, grow a little,
 * so that the stages of a pipeline overlap, and then take the one that has been
 * busy for longest, so that a producer that runs ahead is held back. */
static weft_buffer *choose(weft_buffer_list *list, size_t capacity, const weft_stream *stream,
                           bool may_grow)
{
    weft_buffer *buffer = list->newest;
    for (int i = 0; buffer && i < CANDIDATES; i++, buffer = buffer->links[IN_CLASS].older)
        if (fits(buffer, capacity) && weft_claims_settled(buffer, stream, false))
            return buffer;
    buffer = list->oldest;
    while (buffer && !fits(buffer, capacity))
        buffer = buffer->links[IN_CLASS].newer;
    if (!buffer || weft_claims_settled(buffer, stream, true))
        return buffer;
    return may_grow && (list->count < 4 || list->count * capacity < 16 * WEFT_MIB) ? NULL : buffer;
}

/* ---- Memory from the system ---- */

static void free_memory(weft_device *device, void *memory, size_t bytes, weft_device *pinned_for)
{
    if (pinned_for)
        weft_host_unpin(pinned_for, memory, bytes);
    if (!device->lost)
        device->backend->free(device->native, memory, bytes);
}

static void release_slab(weft_device *device, weft_slab *slab)
{
    if (!slab)
        return;
    pthread_mutex_lock(&weft_ledger);
    bool empty = --slab->pieces == 0;
    pthread_mutex_unlock(&weft_ledger);
    if (empty) {
        free_memory(device, slab->memory, slab->bytes, slab->pinned_for);
        free(slab);
    }
}

static void discard(weft_buffer *buffer)
{
    weft_claims_finish(buffer);
    if (buffer->slab && buffer->pinned_for != buffer->slab->pinned_for)
        weft_host_unpin(buffer->pinned_for, buffer->data, buffer->capacity);
    if (buffer->slab)
        release_slab(buffer->device, buffer->slab);
    else
        free_memory(buffer->device, buffer->data, buffer->capacity, buffer->pinned_for);
    weft_buffer_destroy(buffer);
}

/* Free the buffers that have waited longest, until at most KEEP bytes wait. */
static void shrink(weft_device *device, size_t keep)
{
    weft_pool *pool = &device->pool;
    for (;;) {
        pthread_mutex_lock(&weft_ledger);
        weft_buffer *oldest = pool->pooled > keep ? withdraw(pool->all.oldest) : NULL;
        pthread_mutex_unlock(&weft_ledger);
        if (!oldest)
            return;
        discard(oldest);
    }
}

void weft_memory_trim(weft_device *device)
{
    shrink(device, 0);
    for (int pinned = 0; pinned < 2; pinned++) {
        pthread_mutex_lock(&weft_ledger);
        weft_slab *slab = device->pool.open_slab[pinned];
        device->pool.open_slab[pinned] = NULL;
        pthread_mutex_unlock(&weft_ledger);
        release_slab(device, slab);
    }
}

static bool cut_from_open_slab(weft_buffer *buffer, bool pinned)
{
    pthread_mutex_lock(&weft_ledger);
    weft_slab *slab = buffer->device->pool.open_slab[pinned];
    /* These may be page-locked by themselves. */
    if (slab && buffer->capacity >= WEFT_PAGED_BYTES && weft_device_is_host(buffer->device))
        slab->used = weft_round_up(slab->used, (size_t)getpagesize());
    if (slab && slab->used + buffer->capacity <= slab->bytes) {
        buffer->slab = slab;
        buffer->data = slab->memory + slab->used;
        buffer->pinned_for = slab->pinned_for;
        slab->used += buffer->capacity;
        slab->pieces++;
    }
    pthread_mutex_unlock(&weft_ledger);
    return buffer->slab != NULL;
}

static weft_rt_status open_new_slab(weft_device *device, size_t bytes, weft_device *pin_for)
{
    weft_slab *slab = malloc(sizeof *slab);
    if (!slab)
        return weft_rt_no_host_memory();
    void *memory = NULL;
    weft_rt_status status = pin_for ? weft_host_allocate_pinned(pin_for, bytes, &memory)
                                    : device->backend->allocate(device->native, bytes, &memory);
    if (status != WEFT_RT_OK) {
        free(slab);
        return status;
    }
    *slab = (weft_slab){memory, bytes, 0, 1, pin_for};
    pthread_mutex_lock(&weft_ledger);
    weft_slab *closed = device->pool.open_slab[pin_for != NULL];
    device->pool.open_slab[pin_for != NULL] = slab;
    pthread_mutex_unlock(&weft_ledger);
    release_slab(device, closed);
    return WEFT_RT_OK;
}

/* The size of slab for BUFFER, or 0 for none. On the host a slab is a huge page, which saves a
 * program that goes through many buffers most of its page faults and TLB misses. On a GPU it saves
 * calls to the driver. A program gets large slabs only once they are a small part of what it uses.
 */
static size_t slab_bytes_for(const weft_buffer *buffer)
{
    weft_device *device = buffer->device;
    if (sizes_are_exact() || !device->info.traits.has_addresses)
        return 0;
    pthread_mutex_lock(&weft_ledger);
    size_t peak = device->pool.peak;
    pthread_mutex_unlock(&weft_ledger);
    if (weft_device_is_host(device))
        return peak >= SLAB_BYTES && buffer->capacity <= SLAB_BYTES / 2 ? SLAB_BYTES : 0;
    if (buffer->capacity <= SLAB_BYTES / 8)
        return SLAB_BYTES;
    return peak >= 2 * LARGE_SLAB_BYTES && buffer->capacity <= LARGE_SLAB_BYTES / 8
               ? LARGE_SLAB_BYTES
               : 0;
}

static weft_rt_status find_memory(weft_buffer *buffer, weft_device *pin_for)
{
    weft_device *device = buffer->device;
    size_t slab_bytes = pin_for ? PINNED_SLAB_BYTES : slab_bytes_for(buffer);
    weft_rt_status status = slab_bytes ? WEFT_RT_OK : WEFT_RT_OUT_OF_MEMORY;
    while (status == WEFT_RT_OK && !cut_from_open_slab(buffer, pin_for != NULL))
        status = open_new_slab(device, slab_bytes, pin_for);
    /* A device with no room for a slab may have it for the buffer. */
    if (status == WEFT_RT_OUT_OF_MEMORY && !pin_for)
        return device->backend->allocate(device->native, buffer->capacity, &buffer->data);
    return status;
}

static weft_rt_status allocate(weft_device *device, size_t capacity, weft_device *pin_for,
                               weft_buffer **out)
{
    weft_buffer *buffer = weft_buffer_create(device);
    if (!buffer)
        return weft_rt_no_host_memory();
    buffer->capacity = capacity;
    weft_rt_status status = find_memory(buffer, pin_for);
    if (status == WEFT_RT_OUT_OF_MEMORY) {
        weft_memory_trim(device);
        status = find_memory(buffer, pin_for);
    }
    if (status == WEFT_RT_OK)
        *out = buffer;
    else
        weft_buffer_destroy(buffer);
    return status;
}

/* ---- Taking and giving ---- */

/* The system would promise the host more than it has, and kill it later. */
static size_t allowed_bytes(const weft_device *device)
{
    size_t limit = device->pool.limit;
    return limit < device->info.memory_bytes ? limit : device->info.memory_bytes;
}

static size_t room_left(const weft_device *device)
{
    size_t allowed = allowed_bytes(device), in_use = device->pool.in_use;
    return allowed > in_use ? allowed - in_use : 0;
}

/* How much may stay pooled when the pool has nothing that fits. The program has
 * shown that it can want `peak` again. Others need the host's memory too. */
static size_t worth_keeping(const weft_device *device)
{
    size_t keep = device->pool.peak > 1024 * WEFT_MIB ? device->pool.peak : 1024 * WEFT_MIB;
    size_t room = room_left(device);
    if (weft_device_is_host(device))
        room /= 2;
    else if (keep < device->info.memory_bytes / 16) /* each stream may want its own buffers */
        keep = device->info.memory_bytes / 16;
    return keep < room ? keep : room;
}

/* The ledger is held. */
static weft_rt_status out_of_memory(const weft_device *device, size_t bytes, const char *detail)
{
    return weft_rt_fail(WEFT_RT_OUT_OF_MEMORY,
                        "out of memory on %s: %zu bytes asked for, %zu in use, %zu allowed%s%s",
                        device->info.name, bytes, device->pool.in_use, allowed_bytes(device),
                        *detail ? "; " : "", detail);
}

static void count_peak(weft_pool *pool)
{
    if (pool->peak < pool->in_use)
        pool->peak = pool->in_use;
}

/* BYTES are already counted as in use. */
static weft_rt_status grow(weft_device *device, size_t bytes, size_t capacity, size_t keep,
                           weft_device *pin_for, weft_buffer **out)
{
    shrink(device, keep);
    weft_rt_status status = allocate(device, capacity, pin_for, out);
    pthread_mutex_lock(&weft_ledger);
    if (status == WEFT_RT_OK)
        count_peak(&device->pool);
    else
        device->pool.in_use -= bytes;
    if (status == WEFT_RT_OUT_OF_MEMORY)
        out_of_memory(device, bytes, weft_rt_error());
    pthread_mutex_unlock(&weft_ledger);
    return status;
}

weft_rt_status weft_pool_take(weft_device *device, weft_stream *stream, size_t bytes,
                              weft_device *pin_for, weft_buffer **out)
{
    WEFT_RT_TRY(weft_device_ready(device));
    weft_pool *pool = &device->pool;
    bool on_host = weft_device_is_host(device);
    if (on_host)
        WEFT_RT_TRY(weft_cpu_inject_failure(WEFT_RT_OUT_OF_MEMORY));

    pthread_mutex_lock(&weft_ledger);
    size_t room = room_left(device);
    if (bytes > room) {
        weft_rt_status status = out_of_memory(device, bytes, "");
        pthread_mutex_unlock(&weft_ledger);
        return status;
    }
    size_t capacity = capacity_for(bytes, device, pin_for != NULL);
    weft_buffer *buffer = choose(&pool->classes[pin_for != NULL][size_class(capacity)], capacity,
                                 stream, pool->pooled + capacity <= room);
    pool->in_use += bytes;
    if (buffer) {
        withdraw(buffer);
        count_peak(pool);
    }
    size_t keep = worth_keeping(device);
    pthread_mutex_unlock(&weft_ledger);

    if (!buffer)
        WEFT_RT_TRY(grow(device, bytes, capacity, keep, pin_for, &buffer));
    else if (on_host && !stream)
        weft_claims_finish(buffer);
    buffer->bytes = bytes;
    atomic_store_explicit(&buffer->pin_refused, false, memory_order_relaxed);
    atomic_store_explicit(&buffer->references, 1, memory_order_relaxed);
    *out = buffer;
    return WEFT_RT_OK;
}

void weft_pool_give(weft_buffer *buffer)
{
    weft_pool *pool = &buffer->device->pool;
    pthread_mutex_lock(&weft_ledger);
    pool->in_use -= buffer->bytes;
    pool->pooled += buffer->capacity;
    list_add(class_of(buffer), IN_CLASS, buffer);
    list_add(&pool->all, IN_POOL, buffer);
    pthread_mutex_unlock(&weft_ledger);
}

/* ---- Statistics ---- */

bool weft_memory_is_pooled(weft_device *device, size_t bytes)
{
    if (bytes > device->info.memory_bytes)
        return false;
    size_t capacity = capacity_for(bytes, device, false);
    pthread_mutex_lock(&weft_ledger);
    const weft_buffer *buffer = device->pool.classes[0][size_class(capacity)].newest;
    while (buffer && !fits(buffer, capacity))
        buffer = buffer->links[IN_CLASS].older;
    pthread_mutex_unlock(&weft_ledger);
    return buffer != NULL;
}

void weft_memory_statistics(weft_device *device, weft_memory_stats *out)
{
    const weft_pool *pool = &device->pool;
    pthread_mutex_lock(&weft_ledger);
    *out = (weft_memory_stats){pool->in_use, pool->pooled, pool->peak, weft_host_pinned_bytes(),
                               pool->limit};
    pthread_mutex_unlock(&weft_ledger);
}

weft_rt_status weft_memory_available(weft_device *device, size_t *free_bytes, size_t *total_bytes)
{
    WEFT_RT_TRY(weft_device_ready(device));
    size_t reported = device->info.memory_bytes;
    if (device->backend->memory_free_bytes)
        WEFT_RT_TRY(device->backend->memory_free_bytes(device->native, &reported));
    pthread_mutex_lock(&weft_ledger);
    size_t room = room_left(device), reusable = reported + device->pool.pooled;
    *free_bytes = reusable < room ? reusable : room;
    *total_bytes = allowed_bytes(device);
    pthread_mutex_unlock(&weft_ledger);
    return WEFT_RT_OK;
}
