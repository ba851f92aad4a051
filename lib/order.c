/* order.c: keeping asynchronous work in program order.
 *
 * Each operation leaves a claim on the ranges that it uses. A later operation,
 * or the host, waits for the unfinished claims that overlap its own ranges when
 * one of the two writes. Claims on its own stream need no wait. */
#include "lib/cpu/cpu.h"

#include <stdlib.h>
#include <string.h>

#define MAX_WAITS 16
/* With this many claims on a buffer, old ones are merged. */
#define CLAIMS_BEFORE_MERGING 16

pthread_mutex_t weft_ledger = PTHREAD_MUTEX_INITIALIZER;

/* ---- Claims. These run with the ledger held. ---- */

static int claim_count(const weft_buffer *buffer)
{
    return atomic_load_explicit(&buffer->claim_count, memory_order_acquire);
}

static void set_claim_count(weft_buffer *buffer, int count)
{
    atomic_store_explicit(&buffer->claim_count, count, memory_order_release);
}

static bool conflicts(const weft_claim *claim, const weft_use *use)
{
    if (claim->first_byte >= use->end_byte || use->first_byte >= claim->end_byte ||
        weft_point_passed(claim->point))
        return false;
    /* A lost device does nothing more, but what it should have written is missing. */
    if (claim->point.stream->device->lost)
        return claim->writes && (use->access & WEFT_READ);
    return claim->writes || (use->access & WEFT_WRITE);
}

bool weft_claims_settled(weft_buffer *buffer, const weft_stream *ignored, bool ask)
{
    int count = claim_count(buffer), kept = 0;
    bool settled = true;
    for (int i = 0; i < count; i++) {
        weft_point point = buffer->claims[i].point;
        bool passed = weft_point_passed(point) || point.stream->device->lost;
        if (!passed && ask && point.stream != ignored)
            passed = weft_point_has_ended(point);
        if (passed)
            continue;
        settled &= point.stream == ignored;
        buffer->claims[kept++] = buffer->claims[i];
    }
    set_claim_count(buffer, kept);
    return settled;
}

/* Join the two oldest claims that share a stream. The result orders at least
 * what they did. */
static bool merge_two_claims(weft_buffer *buffer)
{
    int count = claim_count(buffer);
    for (int later = 1; later < count; later++) {
        for (int earlier = 0; earlier < later; earlier++) {
            weft_claim *a = &buffer->claims[earlier], *b = &buffer->claims[later];
            if (a->point.stream != b->point.stream || a->writes != b->writes)
                continue;
            a->point = b->point;
            a->first_byte = a->first_byte < b->first_byte ? a->first_byte : b->first_byte;
            a->end_byte = a->end_byte > b->end_byte ? a->end_byte : b->end_byte;
            memmove(b, b + 1, (size_t)(count - later - 1) * sizeof *b);
            set_claim_count(buffer, count - 1);
            return true;
        }
    }
    return false;
}

static bool make_room_for_claim(weft_buffer *buffer)
{
    int count = claim_count(buffer);
    if (count < buffer->claim_capacity ||
        (count >= CLAIMS_BEFORE_MERGING && merge_two_claims(buffer)))
        return true;
    int capacity = count < CLAIMS_BEFORE_MERGING ? CLAIMS_BEFORE_MERGING : 2 * count;
    weft_claim *claims = malloc((size_t)capacity * sizeof *claims);
    if (!claims)
        return false;
    memcpy(claims, buffer->claims, (size_t)count * sizeof *claims);
    if (buffer->claims != buffer->inline_claims)
        free(buffer->claims);
    buffer->claims = claims;
    buffer->claim_capacity = capacity;
    return true;
}

/* Whether whoever has to wait for OLD will be made to wait for NEW, which
 * comes after it. */
static bool supersedes(const weft_claim *new, const weft_claim *old)
{
    return new->first_byte <= old->first_byte &&new->end_byte >= old->end_byte &&
           (new->writes || (!old->writes && old->point.stream == new->point.stream));
}

/* With POINT passed, this only drops the claims that it makes obsolete. */
static bool add_claim(const weft_use *use, weft_point point)
{
    weft_buffer *buffer = use->buffer;
    weft_claim claim = {point, use->first_byte, use->end_byte, use->access & WEFT_WRITE};
    int count = claim_count(buffer), kept = 0;
    for (int i = 0; i < count; i++)
        if (!weft_point_passed(buffer->claims[i].point) && !supersedes(&claim, &buffer->claims[i]))
            buffer->claims[kept++] = buffer->claims[i];
    if (claim.first_byte == claim.end_byte || weft_point_passed(point)) {
        set_claim_count(buffer, kept);
        return true;
    }
    /* The count must not pass through 0, which is read without the ledger. */
    if (kept > 0)
        set_claim_count(buffer, kept);
    if (kept > 0 && !make_room_for_claim(buffer))
        return false;
    kept = kept > 0 ? claim_count(buffer) : 0;
    buffer->claims[kept] = claim;
    set_claim_count(buffer, kept + 1);
    return true;
}

/* ---- Finding what to wait for ---- */

/* The latest conflicting point of each stream. */
typedef struct wait_list {
    weft_point points[MAX_WAITS];
    int count;
    bool overflowed;
    weft_point gpu_input;
} wait_list;

static void add_wait(wait_list *waits, weft_point point)
{
    int at = 0;
    while (at < waits->count && waits->points[at].stream != point.stream)
        at++;
    if (at == MAX_WAITS)
        waits->overflowed = true;
    else if (at == waits->count)
        waits->points[waits->count++] = point;
    else if (waits->points[at].ticket < point.ticket)
        waits->points[at] = point;
}

static bool any_claimed(const weft_use *uses, int count)
{
    for (int i = 0; i < count; i++)
        if (claim_count(uses[i].buffer) > 0)
            return true;
    return false;
}

static void collect_waits(const weft_use *uses, int use_count, const weft_stream *own,
                          wait_list *waits)
{
    waits->count = 0;
    waits->overflowed = false;
    waits->gpu_input.stream = NULL;
    if (!any_claimed(uses, use_count))
        return;
    pthread_mutex_lock(&weft_ledger);
    for (const weft_use *use = uses; use < uses + use_count; use++) {
        weft_buffer *buffer = use->buffer;
        int count = claim_count(buffer), finished = 0;
        for (const weft_claim *claim = buffer->claims; claim < buffer->claims + count; claim++) {
            finished += weft_point_passed(claim->point);
            if (claim->point.stream == own || !conflicts(claim, use))
                continue;
            add_wait(waits, claim->point);
            if (claim->writes && !weft_device_is_host(claim->point.stream->device))
                waits->gpu_input = claim->point;
        }
        if (finished == count)
            set_claim_count(buffer, 0);
    }
    pthread_mutex_unlock(&weft_ledger);
}

static weft_rt_status wait_on_host(const wait_list *waits)
{
    for (int i = 0; i < waits->count; i++)
        WEFT_RT_TRY(weft_point_wait(waits->points[i]));
    return WEFT_RT_OK;
}

static weft_rt_status wait_for_uses(const weft_use *uses, int count)
{
    wait_list waits;
    do {
        collect_waits(uses, count, NULL, &waits);
        WEFT_RT_TRY(wait_on_host(&waits));
    } while (waits.overflowed);
    return WEFT_RT_OK;
}

weft_rt_status weft_claims_wait(const weft_use *use)
{
    return wait_for_uses(use, 1);
}

weft_stream *weft_claims_latest_writer(const weft_use *use)
{
    wait_list waits;
    collect_waits(use, 1, NULL, &waits);
    bool is_latest = waits.count == 1 && waits.points[0].stream->kind != WEFT_STREAM_WRAPPED &&
                     waits.points[0].ticket == waits.points[0].stream->submitted;
    return is_latest ? waits.points[0].stream : NULL;
}

void weft_claims_finish(weft_buffer *buffer)
{
    for (int i = 0; i < claim_count(buffer); i++)
        weft_point_finish(buffer->claims[i].point);
    set_claim_count(buffer, 0);
}

/* ---- Operations ---- */

/* Whether OPERATION may take so long that someone waiting for earlier work
 * should not have to wait for it too. An event costs about a microsecond. */
static bool is_long(const weft_operation *operation)
{
    const weft_stream *stream = operation->stream;
    size_t bytes = 0;
    for (int i = 0; i < operation->use_count; i++)
        bytes += operation->uses[i].end_byte - operation->uses[i].first_byte;
    bool alone =
        stream->device->user_streams == 0 && stream == stream->device->roles[WEFT_STREAM_DEFAULT];
    return bytes >= (alone ? 16 * WEFT_MIB : 64 * WEFT_KIB);
}

static weft_rt_status order_after_conflicts(weft_operation *operation)
{
    weft_stream *stream = operation->stream;
    wait_list waits;
    collect_waits(operation->uses, operation->use_count, stream, &waits);
    if (waits.count > 0 || weft_device_is_host(stream->device) || is_long(operation))
        WEFT_RT_TRY(weft_point_mark(weft_stream_end(stream)));
    if (waits.overflowed)
        return wait_for_uses(operation->uses, operation->use_count);
    for (int i = 0; i < waits.count; i++)
        WEFT_RT_TRY(weft_stream_await(stream, waits.points[i]));
    if (weft_device_is_host(stream->device))
        operation->gpu_input = waits.gpu_input;
    return WEFT_RT_OK;
}

weft_rt_status weft_operation_begin(weft_operation *operation)
{
    weft_stream *stream = operation->stream;
    WEFT_RT_TRY(weft_device_ready(stream->device));
    if (operation->fault_sites)
        WEFT_RT_TRY(weft_fault_reserve(stream->device, &operation->fault_slot));
    pthread_mutex_lock(&stream->submit);
    weft_rt_status status = order_after_conflicts(operation);
    if (status != WEFT_RT_OK)
        return weft_operation_end(operation, status);
    if (weft_tracing && operation->name)
        weft_trace_begin(operation);
    return WEFT_RT_OK;
}

static bool claim_uses(const weft_operation *operation, weft_point point)
{
    if (weft_point_passed(point) && !any_claimed(operation->uses, operation->use_count))
        return true;
    bool claimed = true;
    pthread_mutex_lock(&weft_ledger);
    for (int i = 0; i < operation->use_count; i++)
        claimed &= add_claim(&operation->uses[i], point);
    pthread_mutex_unlock(&weft_ledger);
    return claimed;
}

/* A failed operation leaves no claims, so any work that it did enqueue has to finish. */
static void abandon(weft_operation *operation, weft_point point)
{
    if (operation->submitted_part)
        weft_point_finish(point);
    if (operation->fault_sites)
        weft_fault_unreserve(point.stream->device, operation->fault_slot);
}

weft_rt_status weft_operation_end(weft_operation *operation, weft_rt_status status)
{
    weft_stream *stream = operation->stream;
    void *trace_end = operation->trace_start ? weft_trace_end(operation) : NULL;
    weft_point point = {stream, stream->submitted + 1};
    atomic_store_explicit(&stream->submitted, point.ticket, memory_order_release);
    if (weft_device_is_host(stream->device) && weft_cpu_queue_is_idle(stream->native))
        atomic_store_explicit(&stream->completed, point.ticket, memory_order_release);
    if (operation->end_event)
        weft_point_adopt_mark(point, operation->end_event);
    if (operation->trace_start)
        weft_trace_keep(operation, trace_end, point, status == WEFT_RT_OK);
    if (status != WEFT_RT_OK) {
        abandon(operation, point);
    } else {
        /* Work that has finished needs no claim. */
        if (!claim_uses(operation, point))
            weft_point_finish(point);
        status = weft_fault_propagate(operation, point);
    }
    pthread_mutex_unlock(&stream->submit);
    return status;
}

weft_rt_status weft_stream_touch(weft_stream *stream, const weft_view *view, weft_access access)
{
    WEFT_RT_TRY(weft_view_check(view));
    weft_use use = weft_view_use(view, access == WEFT_READ ? WEFT_READ : WEFT_UPDATE);
    weft_operation operation = {.stream = stream, .uses = &use, .use_count = 1};
    WEFT_RT_TRY(weft_operation_begin(&operation));
    WEFT_RT_TRY(weft_operation_end(&operation, WEFT_RT_OK));
    return stream->kind == WEFT_STREAM_WRAPPED ? weft_point_mark(weft_stream_end(stream))
                                               : WEFT_RT_OK;
}

weft_rt_status weft_use_check(const weft_use *use, const weft_device *device)
{
    const weft_buffer *buffer = use->buffer;
    if (buffer->device != device && !weft_buffer_is_pinned_for(buffer, device))
        return weft_rt_fail(WEFT_RT_BAD_ARGUMENT, "work on %s cannot use memory on %s",
                            device->info.name, buffer->device->info.name);
    return weft_buffer_check_range(buffer, use->first_byte, use->end_byte - use->first_byte);
}

static weft_rt_status call_library(weft_stream *stream, weft_call_function *function, void *context)
{
    const weft_device *device = stream->device;
    void *saved = NULL;
    if (device->backend->enter)
        WEFT_RT_TRY(device->backend->enter(device->native, &saved));
    weft_rt_status status = function(context, stream->native);
    if (device->backend->enter)
        device->backend->leave(device->native, saved);
    return status;
}

weft_rt_status weft_stream_call(weft_stream *stream, const char *name, const weft_use *uses,
                                int use_count, weft_call_function *function, void *context)
{
    for (int i = 0; i < use_count; i++)
        WEFT_RT_TRY(weft_use_check(&uses[i], stream->device));
    bool on_host = weft_device_is_host(stream->device);
    if (on_host) {
        WEFT_RT_TRY(weft_point_wait(weft_stream_end(stream)));
        WEFT_RT_TRY(wait_for_uses(uses, use_count));
    }
    weft_operation operation = {
        .stream = stream, .name = name, .uses = uses, .use_count = use_count};
    WEFT_RT_TRY(weft_operation_begin(&operation));
    operation.submitted_part = !on_host;
    return weft_operation_end(&operation, call_library(stream, function, context));
}
