/* fault.c: carrying a kernel's fault to whoever reads its results.
 *
 * Whether a launch faulted is known only when it has finished, and by then its
 * outputs may have fed other work. So each launch that can fault gets a taint,
 * a node in a graph that follows the data, and a buffer points to the taint of
 * its contents. Taints are settled in bulk, oldest first, when someone reads or
 * when too many are pending. Data that no such launch has touched has none. */
#include "lib/internal.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SLOT_COUNT 1024
#define MAX_PENDING 2048
#define NO_SLOT (-1)

struct weft_taint {
    int references;
    bool settled, wanted, reported;
    weft_point point; /* the work in question; no stream if this only joins two */
    int32_t slot;
    const char *sites;
    weft_label label;
    weft_taint *inputs[2];
    weft_taint *culprit; /* once settled: who failed, perhaps itself, or NULL */
    char *message;       /* of a culprit */
    weft_taint *older, *newer;
};

#define TABLE_BYTES (SLOT_COUNT * sizeof(weft_fault_record))

/* Kernels get memory on the device: across the link, a million threads that all
 * fault would take a second to say so. */
typedef struct weft_fault_table {
    weft_fault_record *records; /* on the host */
    void *memory;               /* what kernels get: on the CPU, the same */
    int32_t free_slots[SLOT_COUNT];
    int free_count;
} weft_fault_table;

typedef struct taint_list {
    weft_taint *oldest, *newest;
    atomic_int count;
} taint_list;

pthread_mutex_t weft_fault_lock = PTHREAD_MUTEX_INITIALIZER;
static taint_list pending, unreported; /* each holds a reference */

static void list_add(taint_list *list, weft_taint *taint)
{
    taint->references++;
    taint->older = list->newest;
    taint->newer = NULL;
    *(list->newest ? &list->newest->newer : &list->oldest) = taint;
    list->newest = taint;
    list->count++;
}

/* The list's reference passes to the caller. */
static void list_remove(taint_list *list, weft_taint *taint)
{
    *(taint->older ? &taint->older->newer : &list->oldest) = taint->newer;
    *(taint->newer ? &taint->newer->older : &list->newest) = taint->older;
    list->count--;
}

static weft_taint *retain(weft_taint *taint)
{
    if (taint)
        taint->references++;
    return taint;
}

/* Only a settled taint can lose its last reference, and it has no inputs. */
static void release(weft_taint *taint)
{
    while (taint && --taint->references == 0) {
        weft_taint *culprit = taint->culprit == taint ? NULL : taint->culprit;
        free(taint->message);
        free(taint);
        taint = culprit;
    }
}

/* ---- The table on the device ---- */

/* Move records to or from the device, outside the ordering of operations. */
static weft_rt_status transfer(weft_device *device, int32_t first, int32_t count, bool to_device)
{
    weft_fault_table *table = device->fault_table;
    if (table->memory == table->records)
        return WEFT_RT_OK;
    size_t offset = (size_t)first * sizeof(weft_fault_record);
    size_t bytes = (size_t)count * sizeof(weft_fault_record);
    weft_copy_end host = {table->records, offset, bytes, true};
    weft_copy_end remote = {table->memory, offset, bytes, false};
    weft_copy_args copy = {to_device ? remote : host, to_device ? host : remote, bytes, 1, NULL};
    weft_stream *stream = device->roles[WEFT_STREAM_FAULTS];
    WEFT_RT_TRY(device->backend->copy(device->native, stream->native, &copy));
    stream->submitted++;
    weft_point_finish(weft_stream_end(stream));
    return weft_device_ready(device);
}

static weft_rt_status copy_table_to_device(weft_device *device)
{
    weft_fault_table *table = device->fault_table;
    weft_stream *stream = NULL;
    WEFT_RT_TRY(weft_stream_for(device, WEFT_STREAM_FAULTS, &stream));
    WEFT_RT_TRY(device->backend->allocate(device->native, TABLE_BYTES, &table->memory));
    weft_rt_status status = transfer(device, 0, SLOT_COUNT, true);
    if (status != WEFT_RT_OK)
        device->backend->free(device->native, table->memory, TABLE_BYTES);
    return status;
}

static weft_rt_status create_table(weft_device *device)
{
    _Static_assert(TABLE_BYTES <= WEFT_PAGED_BYTES, "the table fits the least pinned block");
    weft_fault_table *table = calloc(1, sizeof *table);
    if (!table)
        return weft_rt_no_host_memory();
    for (; table->free_count < SLOT_COUNT; table->free_count++)
        table->free_slots[table->free_count] = SLOT_COUNT - 1 - table->free_count;
    /* Blocks of this size are fresh pages, and so are zero. */
    weft_rt_status status =
        device->backend->pin ? weft_host_allocate_pinned(device, WEFT_PAGED_BYTES, &table->memory)
                             : weft_host_allocate(WEFT_PAGED_BYTES, &table->memory);
    table->records = table->memory;
    device->fault_table = table;
    if (status == WEFT_RT_OK && !weft_device_is_host(device)) {
        status = copy_table_to_device(device);
        if (status != WEFT_RT_OK && device->backend->pin)
            weft_host_unpin(device, table->records, WEFT_PAGED_BYTES);
        if (status != WEFT_RT_OK)
            weft_host_free(table->records, WEFT_PAGED_BYTES);
    }
    if (status != WEFT_RT_OK) {
        device->fault_table = NULL;
        free(table);
    }
    return status;
}

void *weft_fault_table_memory(const weft_device *device)
{
    return device->fault_table->memory;
}

/* ---- Settling. These run with the lock held. ---- */

/* Write the first line of TEXT, with the COUNT VALUES in the places of its "~a". */
static void fill_in(FILE *out, const char *text, const int64_t *values, size_t count)
{
    for (size_t next = 0; text && *text && *text != '\n'; text++) {
        if (text[0] == '~' && text[1] == 'a' && next < count) {
            (void)fprintf(out, "%" PRId64, values[next++]);
            text++;
        } else {
            (void)fputc(*text, out);
        }
    }
}

/* TAINT's label, and the line of its sites that RECORD names. */
static char *describe(const weft_taint *taint, const weft_fault_record *record)
{
    const char *sites = taint->sites;
    for (int32_t site = 1; site < record->site && sites; site++) {
        sites = strchr(sites, '\n');
        sites += sites != NULL;
    }
    if (!sites || !*sites || record->site < 0)
        sites = record->site == WEFT_FAULT_STOPPED
                    ? "the kernel that was computing the array was interrupted"
                    : "a kernel reported a fault";
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return NULL;
    fill_in(out, taint->label.text, taint->label.values, WEFT_COUNT_OF(taint->label.values));
    fill_in(out, sites, record->values, WEFT_COUNT_OF(record->values));
    (void)fclose(out);
    return text;
}

static bool work_has_ended(const weft_taint *taint)
{
    return !taint->point.stream || weft_point_passed(taint->point) ||
           taint->point.stream->device->lost;
}

static bool inputs_are_settled(const weft_taint *taint)
{
    return (!taint->inputs[0] || taint->inputs[0]->settled) &&
           (!taint->inputs[1] || taint->inputs[1]->settled);
}

static void read_verdict(weft_taint *taint)
{
    weft_device *device = taint->point.stream->device;
    if (device->lost && (taint->slot != NO_SLOT || !weft_point_passed(taint->point))) {
        if (!taint->culprit) {
            (void)weft_device_ready(device);
            taint->message = strdup(weft_rt_error());
            taint->culprit = taint;
            taint->reported = true;
        }
        return;
    }
    if (taint->slot == NO_SLOT)
        return;
    weft_fault_table *table = device->fault_table;
    weft_fault_record *record = &table->records[taint->slot];
    if (record->site != 0) {
        /* A fault on poisoned input is only a consequence of the first one. */
        if (!taint->culprit) {
            taint->message = describe(taint, record);
            taint->culprit = taint;
            taint->reported = record->site == WEFT_FAULT_STOPPED;
            if (!taint->reported)
                list_add(&unreported, taint);
        }
        *record = (weft_fault_record){0};
        if (transfer(device, taint->slot, 1, true) != WEFT_RT_OK)
            weft_device_lose(device, WEFT_RT_DEVICE_ERROR);
    }
    table->free_slots[table->free_count++] = taint->slot;
}

/* Its work has ended, its record is on the host, and its inputs are settled. */
static void settle(weft_taint *taint)
{
    list_remove(&pending, taint);
    for (int i = 0; i < 2; i++) {
        if (taint->inputs[i] && !taint->culprit)
            taint->culprit = retain(taint->inputs[i]->culprit);
        release(taint->inputs[i]);
        taint->inputs[i] = NULL;
    }
    if (taint->point.stream)
        read_verdict(taint);
    taint->settled = true;
    release(taint);
}

static void fetch_wanted_records(weft_device *device)
{
    int32_t first = SLOT_COUNT, last = NO_SLOT;
    for (const weft_taint *taint = pending.oldest; taint; taint = taint->newer) {
        if (taint->wanted && taint->slot != NO_SLOT && taint->point.stream->device == device) {
            first = taint->slot < first ? taint->slot : first;
            last = taint->slot > last ? taint->slot : last;
        }
    }
    if (last != NO_SLOT && !device->lost &&
        transfer(device, first, last - first + 1, false) != WEFT_RT_OK)
        weft_device_lose(device, WEFT_RT_DEVICE_ERROR);
}

static void settle_ended(void)
{
    /* Decide first: work that ends after its table is fetched must stay pending. */
    for (weft_taint *taint = pending.oldest; taint; taint = taint->newer)
        taint->wanted = work_has_ended(taint);
    for (weft_device *device = weft_device_cpu()->next; device; device = device->next)
        if (device->fault_table)
            fetch_wanted_records(device);
    for (weft_taint *taint = pending.oldest, *newer = NULL; taint; taint = newer) {
        newer = taint->newer;
        if (taint->wanted && inputs_are_settled(taint))
            settle(taint);
    }
}

static weft_rt_status wait_unlocked(weft_point point)
{
    pthread_mutex_unlock(&weft_fault_lock);
    weft_rt_status status = weft_point_wait(point);
    pthread_mutex_lock(&weft_fault_lock);
    return point.stream->device->lost ? WEFT_RT_OK : status;
}

/* The newest work that TARGET depends on and that is not known to have ended. */
static const weft_taint *find_running_ancestor(weft_taint *target)
{
    for (weft_taint *taint = target; taint; taint = taint->older)
        taint->wanted = taint == target;
    for (weft_taint *taint = target; taint; taint = taint->older) {
        if (!taint->wanted)
            continue;
        if (!work_has_ended(taint))
            return taint;
        for (int i = 0; i < 2; i++)
            if (taint->inputs[i])
                taint->inputs[i]->wanted = true;
    }
    return NULL;
}

/* Wait for what TARGET depends on, and settle it. The caller has a reference. */
static weft_rt_status settle_through(weft_taint *target)
{
    while (!target->settled) {
        const weft_taint *running = find_running_ancestor(target);
        if (running)
            WEFT_RT_TRY(wait_unlocked(running->point));
        else
            settle_ended();
    }
    return WEFT_RT_OK;
}

/* Make room by settling up to the middle of what is pending, which leaves the
 * devices the newer half to get on with. */
static weft_rt_status settle_older_half(void)
{
    weft_taint *middle = pending.oldest;
    for (int i = pending.count / 2; i > 0; i--)
        middle = middle->newer;
    retain(middle);
    weft_rt_status status = settle_through(middle);
    release(middle);
    return status;
}

/* ---- Launching ---- */

static weft_rt_status reserve(weft_device *device, int32_t *slot)
{
    if (!device->fault_table)
        WEFT_RT_TRY(create_table(device));
    weft_fault_table *table = device->fault_table;
    while (table->free_count == 0 && pending.count > 0)
        WEFT_RT_TRY(settle_older_half());
    if (table->free_count == 0) {
        WEFT_RT_TRY(weft_device_ready(device));
        return weft_rt_fail(WEFT_RT_DEVICE_ERROR, "too many threads are launching kernels");
    }
    *slot = table->free_slots[--table->free_count];
    return WEFT_RT_OK;
}

weft_rt_status weft_fault_reserve(weft_device *device, int32_t *slot)
{
    pthread_mutex_lock(&weft_fault_lock);
    weft_rt_status status = reserve(device, slot);
    pthread_mutex_unlock(&weft_fault_lock);
    return status;
}

void weft_fault_unreserve(weft_device *device, int32_t slot)
{
    pthread_mutex_lock(&weft_fault_lock);
    device->fault_table->free_slots[device->fault_table->free_count++] = slot;
    pthread_mutex_unlock(&weft_fault_lock);
}

/* These return a taint that `pending` or a buffer keeps alive, and set *FAILED
 * if there is no memory for one. */
static weft_taint *derive(weft_taint *a, weft_taint *b, weft_point point, bool *failed)
{
    weft_taint *taint = malloc(sizeof *taint);
    if (!taint) {
        *failed = true;
        return a;
    }
    *taint = (weft_taint){.point = point, .slot = NO_SLOT, .inputs = {retain(a), retain(b)}};
    list_add(&pending, taint);
    return taint;
}

static bool is_clean(const weft_taint *taint)
{
    return !taint || (taint->settled && !taint->culprit);
}

static weft_taint *join(weft_taint *a, weft_taint *b, bool *failed)
{
    if (is_clean(a))
        return is_clean(b) ? NULL : b;
    if (is_clean(b) || a == b || a->settled || a->inputs[0] == b || a->inputs[1] == b)
        return a;
    if (b->inputs[0] == a || b->inputs[1] == a)
        return b;
    return derive(a, b, (weft_point){0}, failed);
}

static void set_taint(weft_buffer *buffer, weft_taint *taint)
{
    release(atomic_exchange(&buffer->taint, retain(taint)));
}

static weft_rt_status propagate(const weft_operation *operation, weft_point point)
{
    const weft_use *uses = operation->uses, *end = uses + operation->use_count;
    bool failed = false;
    weft_taint *taint = NULL;
    for (const weft_use *use = uses; use < end; use++) {
        if (is_clean(use->buffer->taint))
            set_taint(use->buffer, NULL);
        else if (use->access & WEFT_READ)
            taint = join(taint, use->buffer->taint, &failed);
    }
    if (operation->gpu_input.stream)
        taint = derive(taint, NULL, operation->gpu_input, &failed);
    if (operation->fault_sites)
        taint = derive(taint, NULL, point, &failed);
    retain(taint);
    if (operation->fault_sites && !failed) {
        taint->slot = operation->fault_slot;
        taint->sites = operation->fault_sites;
        taint->label = point.stream->label;
        if (weft_device_is_host(point.stream->device) && weft_point_passed(point) &&
            inputs_are_settled(taint))
            settle(taint);
    }
    for (const weft_use *use = uses; use < end; use++) {
        weft_taint *kept = weft_use_replaces_buffer(use) ? NULL : use->buffer->taint;
        if (use->access & WEFT_WRITE)
            set_taint(use->buffer, join(kept, taint, &failed));
    }
    release(taint);
    /* The work is enqueued, so an interruption here only postpones the tidying. */
    if (pending.count > MAX_PENDING)
        (void)settle_older_half();
    return failed ? weft_rt_fail(WEFT_RT_DEVICE_ERROR, "no host memory to track kernel faults")
                  : WEFT_RT_OK;
}

weft_rt_status weft_fault_propagate(const weft_operation *operation, weft_point point)
{
    bool needed = operation->fault_sites || operation->gpu_input.stream;
    for (int i = 0; i < operation->use_count && !needed; i++)
        needed = operation->uses[i].buffer->taint != NULL;
    if (!needed)
        return WEFT_RT_OK;
    pthread_mutex_lock(&weft_fault_lock);
    weft_rt_status status = propagate(operation, point);
    pthread_mutex_unlock(&weft_fault_lock);
    return status;
}

/* ---- Reporting ---- */

static weft_rt_status raise_fault(weft_taint *culprit)
{
    weft_rt_fail(WEFT_RT_FAULT, "%s", culprit->message ? culprit->message : "a kernel failed");
    if (!culprit->reported) {
        culprit->reported = true;
        list_remove(&unreported, culprit);
        release(culprit);
    }
    return WEFT_RT_FAULT;
}

weft_rt_status weft_fault_check(weft_buffer *buffer)
{
    if (!buffer->taint)
        return WEFT_RT_OK;
    pthread_mutex_lock(&weft_fault_lock);
    weft_taint *taint = retain(buffer->taint);
    weft_rt_status status = taint ? settle_through(taint) : WEFT_RT_OK;
    if (taint && taint->culprit)
        status = raise_fault(taint->culprit);
    if (is_clean(buffer->taint))
        set_taint(buffer, NULL);
    release(taint); /* NOLINT(clang-analyzer-unix.Malloc): it holds a reference of its own */
    pthread_mutex_unlock(&weft_fault_lock);
    return status;
}

void weft_fault_clear(weft_buffer *buffer)
{
    if (!buffer->taint)
        return;
    pthread_mutex_lock(&weft_fault_lock);
    set_taint(buffer, NULL);
    pthread_mutex_unlock(&weft_fault_lock);
}

static bool ran_on(const weft_taint *taint, const weft_device *device, const weft_stream *stream)
{
    const weft_stream *own = taint->point.stream;
    return own && (!device || own->device == device) && (!stream || own == stream);
}

static weft_rt_status report(const weft_device *device, const weft_stream *stream)
{
    /* Finished work may depend on work elsewhere that no one has seen finish. */
    for (weft_taint *taint = pending.newest; taint;) {
        if (!ran_on(taint, device, stream) || !work_has_ended(taint)) {
            taint = taint->older;
            continue;
        }
        retain(taint);
        weft_rt_status status = settle_through(taint);
        release(taint);
        WEFT_RT_TRY(status);
        taint = pending.newest;
    }
    for (weft_taint *culprit = unreported.oldest; culprit; culprit = culprit->newer)
        if (ran_on(culprit, device, stream))
            return raise_fault(culprit);
    return WEFT_RT_OK;
}

weft_rt_status weft_fault_report(const weft_device *device, const weft_stream *stream)
{
    if (pending.count == 0 && unreported.count == 0)
        return WEFT_RT_OK;
    pthread_mutex_lock(&weft_fault_lock);
    weft_rt_status status = report(device, stream);
    pthread_mutex_unlock(&weft_fault_lock);
    return status;
}
