/* buffer.c: buffer handles, and the host's access to their contents. */
#include "lib/internal.h"

#include <stdlib.h>
#include <string.h>

/* Wrapped buffers with no references but work in flight. Under the ledger. */
static weft_buffer *_Atomic lingering;

weft_buffer *weft_buffer_create(weft_device *device)
{
    weft_buffer *buffer = calloc(1, sizeof *buffer);
    if (buffer) {
        buffer->device = device;
        buffer->references = 1;
        buffer->claims = buffer->inline_claims;
        buffer->claim_capacity = WEFT_INLINE_CLAIMS;
    }
    return buffer;
}

void weft_buffer_destroy(weft_buffer *buffer)
{
    if (buffer->release)
        buffer->release(buffer->release_context);
    if (buffer->claims != buffer->inline_claims)
        free(buffer->claims);
    free(buffer);
}

void weft_buffer_reap(void)
{
    if (!lingering)
        return;
    weft_buffer *finished = NULL, *busy = NULL;
    pthread_mutex_lock(&weft_ledger);
    for (weft_buffer *buffer = lingering, *next = NULL; buffer; buffer = next) {
        next = buffer->links[0].older;
        weft_buffer **list = weft_claims_settled(buffer, NULL, true) ? &finished : &busy;
        buffer->links[0].older = *list;
        *list = buffer;
    }
    lingering = busy;
    pthread_mutex_unlock(&weft_ledger);
    for (weft_buffer *next = NULL; finished; finished = next) {
        next = finished->links[0].older;
        weft_buffer_destroy(finished);
    }
}

weft_rt_status weft_buffer_new(weft_device *device, weft_stream *stream, size_t bytes,
                               weft_buffer **out)
{
    weft_buffer_reap();
    return weft_pool_take(device, stream, bytes, NULL, out);
}

weft_rt_status weft_buffer_new_pinned(weft_device *gpu, size_t bytes, weft_buffer **out)
{
    weft_device *cpu = weft_device_cpu();
    if (!gpu->backend->pin)
        return weft_buffer_new(cpu, NULL, bytes, out);
    WEFT_RT_TRY(weft_device_ready(gpu));
    if (bytes < WEFT_PAGED_BYTES)
        return weft_pool_take(cpu, NULL, bytes, gpu, out);
    weft_buffer *buffer = NULL;
    WEFT_RT_TRY(weft_buffer_new(cpu, NULL, bytes, &buffer));
    weft_rt_status status = weft_buffer_pin(buffer, gpu);
    if (status == WEFT_RT_OK)
        *out = buffer;
    else
        weft_buffer_release(buffer);
    return status;
}

weft_rt_status weft_buffer_wrap(weft_device *device, void *memory, size_t bytes,
                                void (*release)(void *context), void *context, weft_buffer **out)
{
    if ((!memory && bytes > 0) || bytes > INT64_MAX)
        return weft_rt_fail(WEFT_RT_BAD_ARGUMENT, "cannot wrap %zu bytes at %p", bytes, memory);
    WEFT_RT_TRY(weft_device_ready(device));
    weft_buffer *buffer = weft_buffer_create(device);
    if (!buffer)
        return weft_rt_no_host_memory();
    buffer->data = memory;
    buffer->bytes = bytes;
    buffer->release = release;
    buffer->release_context = context;
    *out = buffer;
    return WEFT_RT_OK;
}

void weft_buffer_retain(weft_buffer *buffer)
{
    atomic_fetch_add_explicit(&buffer->references, 1, memory_order_relaxed);
}

void weft_buffer_release(weft_buffer *buffer)
{
    if (!buffer || --buffer->references > 0)
        return;
    weft_fault_clear(buffer);
    if (buffer->capacity > 0) {
        weft_pool_give(buffer);
    } else if (buffer->claim_count == 0 || !buffer->release) {
        weft_buffer_destroy(buffer);
    } else {
        pthread_mutex_lock(&weft_ledger);
        buffer->links[0].older = lingering;
        lingering = buffer;
        pthread_mutex_unlock(&weft_ledger);
        weft_buffer_reap();
    }
}

weft_device *weft_buffer_device(const weft_buffer *buffer)
{
    return buffer->device;
}

size_t weft_buffer_size(const weft_buffer *buffer)
{
    return buffer->bytes;
}

bool weft_buffer_is_pinned(const weft_buffer *buffer)
{
    return buffer->pinned_for != NULL;
}

void *weft_buffer_data(const weft_buffer *buffer)
{
    return buffer->data;
}

weft_rt_status weft_buffer_check_range(const weft_buffer *buffer, size_t offset, size_t bytes)
{
    if (offset <= buffer->bytes && bytes <= buffer->bytes - offset)
        return WEFT_RT_OK;
    return weft_rt_fail(WEFT_RT_BAD_ARGUMENT,
                        "%zu bytes at offset %zu reach past the end of a buffer of %zu bytes",
                        bytes, offset, buffer->bytes);
}

static weft_rt_status wait_for_use(const weft_use *use)
{
    weft_buffer *buffer = use->buffer;
    if (buffer->claim_count > 0)
        WEFT_RT_TRY(weft_claims_wait(use));
    if (!buffer->taint)
        return WEFT_RT_OK;
    if (weft_use_replaces_buffer(use))
        weft_fault_clear(buffer);
    return use->access == WEFT_WRITE ? WEFT_RT_OK : weft_fault_check(buffer);
}

weft_rt_status weft_buffer_wait(weft_buffer *buffer, size_t offset_bytes, size_t bytes,
                                weft_access access)
{
    WEFT_RT_TRY(weft_buffer_check_range(buffer, offset_bytes, bytes));
    return wait_for_use(&(weft_use){buffer, offset_bytes, offset_bytes + bytes, access});
}

weft_rt_status weft_view_wait(const weft_view *view, weft_access access)
{
    if (view->buffer->claim_count == 0 && !view->buffer->taint)
        return WEFT_RT_OK;
    weft_use use = weft_view_use(view, access);
    return wait_for_use(&use);
}

char *weft_view_at_hand(const weft_view *view)
{
    const weft_buffer *buffer = view->buffer;
    if (!weft_device_is_host(buffer->device) || buffer->claim_count > 0 || buffer->taint)
        return NULL;
    return (char *)buffer->data + view->offset * (int64_t)weft_dtype_size(view->type);
}

/* A handle on the stack, for memory that is free again when the call returns. */
static void borrow(weft_buffer *buffer, const void *memory, size_t bytes)
{
    *buffer = (weft_buffer){.device = weft_device_cpu(),
                            .data = (void *)memory,
                            .bytes = bytes,
                            .claims = buffer->inline_claims,
                            .claim_capacity = WEFT_INLINE_CLAIMS};
}

static void give_back(weft_buffer *buffer)
{
    weft_claims_finish(buffer);
    weft_fault_clear(buffer);
    if (buffer->claims != buffer->inline_claims)
        free(buffer->claims);
}

weft_rt_status weft_buffer_read(weft_buffer *buffer, size_t offset_bytes, void *to, size_t bytes)
{
    WEFT_RT_TRY(weft_buffer_check_range(buffer, offset_bytes, bytes));
    weft_use use = {buffer, offset_bytes, offset_bytes + bytes, WEFT_READ};
    if (weft_device_is_host(buffer->device) || bytes == 0) {
        WEFT_RT_TRY(wait_for_use(&use));
        if (bytes > 0)
            memcpy(to, (const char *)buffer->data + offset_bytes, bytes);
        return WEFT_RT_OK;
    }
    /* Queueing right behind the producer saves a round trip to the device. Behind
     * anything else, the copy would wait for work that it does not need. */
    weft_stream *stream = weft_claims_latest_writer(&use);
    if (!stream) {
        WEFT_RT_TRY(weft_claims_wait(&use));
        WEFT_RT_TRY(weft_stream_for(buffer->device, WEFT_STREAM_SERVICE, &stream));
    }
    weft_buffer plain;
    borrow(&plain, to, bytes);
    weft_rt_status status = weft_copy_bytes(stream, &plain, 0, buffer, offset_bytes, bytes);
    if (status == WEFT_RT_OK)
        status = weft_buffer_wait(&plain, 0, bytes, WEFT_READ);
    give_back(&plain);
    return status;
}

weft_rt_status weft_buffer_write(weft_stream *stream, weft_buffer *buffer, size_t offset_bytes,
                                 const void *from, size_t bytes)
{
    if (weft_device_is_host(buffer->device)) {
        WEFT_RT_TRY(weft_buffer_wait(buffer, offset_bytes, bytes, WEFT_WRITE));
        if (bytes > 0)
            memmove((char *)buffer->data + offset_bytes, from, bytes);
        return WEFT_RT_OK;
    }
    weft_buffer plain;
    borrow(&plain, from, bytes);
    weft_rt_status status = weft_copy_bytes(stream, buffer, offset_bytes, &plain, 0, bytes);
    give_back(&plain);
    return status;
}
