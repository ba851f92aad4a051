/* stream.c: streams, and knowing how far each has got.
 *
 * A mark is a driver event that stands after some ticket. Marks are recorded
 * on demand, so a run of operations on one stream makes none. */
#include "lib/cpu/cpu.h"

#include <sched.h>
#include <stdlib.h>
#include <time.h>

/* ---- Marks. These run with marks_lock held. ---- */

static unsigned mark_index(const weft_stream *stream, unsigned age)
{
    return (stream->first_mark + age) % WEFT_MARK_COUNT;
}

static void drop_oldest_mark(weft_stream *stream)
{
    weft_device *device = stream->device;
    device->backend->event_free(device->native, stream->marks[stream->first_mark].event, false);
    stream->first_mark = mark_index(stream, 1);
    stream->mark_count--;
}

static void advance(weft_stream *stream, uint64_t ticket)
{
    uint64_t completed = stream->completed;
    while (completed < ticket &&
           !atomic_compare_exchange_weak(&stream->completed, &completed, ticket))
        continue;
    while (stream->mark_count > 0 && stream->marks[stream->first_mark].ticket <= ticket)
        drop_oldest_mark(stream);
}

static bool is_marked(const weft_stream *stream, uint64_t ticket)
{
    return stream->mark_count > 0 &&
           stream->marks[mark_index(stream, stream->mark_count - 1)].ticket >= ticket;
}

static weft_rt_status query_mark(weft_stream *stream, unsigned index, bool *done)
{
    weft_device *device = stream->device;
    WEFT_RT_TRY(device->backend->event_query(device->native, stream->marks[index].event, done));
    if (*done)
        advance(stream, stream->marks[index].ticket);
    return WEFT_RT_OK;
}

static void add_mark(weft_stream *stream, uint64_t ticket, void *event)
{
    /* A later mark can stand in for a dropped one. */
    if (stream->mark_count == WEFT_MARK_COUNT)
        drop_oldest_mark(stream);
    unsigned last = mark_index(stream, stream->mark_count++);
    stream->marks[last].ticket = ticket;
    stream->marks[last].event = event;
}

/* Give the first mark at or after TICKET, recording one if there is none. */
static weft_rt_status find_mark(weft_stream *stream, uint64_t ticket, unsigned *index)
{
    if (!is_marked(stream, ticket)) {
        weft_device *device = stream->device;
        uint64_t end = stream->submitted;
        void *event = NULL;
        WEFT_RT_TRY(device->backend->event_record(device->native, stream->native, false, &event));
        add_mark(stream, end, event);
    }
    unsigned age = stream->mark_count - 1;
    while (age > 0 && stream->marks[mark_index(stream, age - 1)].ticket >= ticket)
        age--;
    *index = mark_index(stream, age);
    return WEFT_RT_OK;
}

static weft_rt_status query(weft_stream *stream, uint64_t ticket, bool *done)
{
    weft_device *device = stream->device;
    if (device->backend->stream_query && stream->kind != WEFT_STREAM_WRAPPED &&
        stream->submitted == ticket && !is_marked(stream, ticket)) {
        WEFT_RT_TRY(device->backend->stream_query(device->native, stream->native, done));
        if (*done)
            advance(stream, ticket);
        return WEFT_RT_OK;
    }
    unsigned index = 0;
    WEFT_RT_TRY(find_mark(stream, ticket, &index));
    return query_mark(stream, index, done);
}

/* ---- Points ---- */

/* Record a mark for POINT, and make WAITER, if there is one, wait for it. */
static weft_rt_status mark_for(weft_point point, weft_stream *waiter)
{
    weft_stream *stream = point.stream;
    weft_device *device = stream->device;
    if (weft_point_passed(point))
        return WEFT_RT_OK;
    WEFT_RT_TRY(weft_device_ready(device));
    weft_rt_status status = WEFT_RT_OK;
    pthread_mutex_lock(&stream->marks_lock);
    if (!weft_point_passed(point)) {
        unsigned index = 0;
        status = find_mark(stream, point.ticket, &index);
        if (status == WEFT_RT_OK && waiter)
            status = device->backend->stream_wait(device->native, waiter->native,
                                                  stream->marks[index].event);
    }
    pthread_mutex_unlock(&stream->marks_lock);
    return status;
}

weft_rt_status weft_point_mark(weft_point point)
{
    return mark_for(point, NULL);
}

void weft_point_adopt_mark(weft_point point, void *event)
{
    pthread_mutex_lock(&point.stream->marks_lock);
    add_mark(point.stream, point.ticket, event);
    pthread_mutex_unlock(&point.stream->marks_lock);
}

weft_rt_status weft_point_poll(weft_point point, bool *passed)
{
    *passed = weft_point_passed(point);
    if (*passed)
        return WEFT_RT_OK;
    weft_stream *stream = point.stream;
    WEFT_RT_TRY(weft_device_ready(stream->device));
    pthread_mutex_lock(&stream->marks_lock);
    *passed = weft_point_passed(point);
    weft_rt_status status = *passed ? WEFT_RT_OK : query(stream, point.ticket, passed);
    pthread_mutex_unlock(&stream->marks_lock);
    if (status != WEFT_RT_DEVICE_ERROR)
        return status;
    weft_device_lose(stream->device, status);
    return weft_device_ready(stream->device);
}

/* A GPU is watched closely at first, as its driver would do; a sleep costs at
 * least 50 microseconds. Other devices need the cores for their work. */
static void pause_for(const weft_device *device, int64_t waited_nanoseconds)
{
    int64_t spin = device->info.is_gpu ? 30000000 : 20000;
    if (waited_nanoseconds > spin)
        nanosleep(&(struct timespec){0, weft_min64(waited_nanoseconds / 128, 1000000)}, NULL);
    else if (waited_nanoseconds > 50000 || !device->info.is_gpu)
        sched_yield();
}

static weft_rt_status wait_for(weft_point point, bool interruptible)
{
    if (weft_point_passed(point))
        return WEFT_RT_OK;
    const weft_device *device = point.stream->device;
    int64_t start = weft_rt_nanoseconds(), next_check = 1000000;
    for (;;) {
        uint64_t progress = weft_cpu_progress();
        bool passed = false;
        WEFT_RT_TRY(weft_point_poll(point, &passed));
        if (passed)
            return WEFT_RT_OK;
        int64_t waited = weft_rt_nanoseconds() - start;
        if (interruptible && waited >= next_check) {
            if (weft_rt_interrupted())
                return weft_rt_fail(WEFT_RT_INTERRUPTED, "interrupted while waiting for %s",
                                    device->info.name);
            next_check = waited + 1000000;
        }
        if (weft_device_is_host(device))
            weft_cpu_await_progress(progress);
        else
            pause_for(device, waited);
    }
}

weft_rt_status weft_point_wait(weft_point point)
{
    return wait_for(point, true);
}

static bool noticed_loss(weft_device *device)
{
    if (device->lost)
        device->loss_unreported = true;
    return device->lost != NULL;
}

bool weft_point_has_ended(weft_point point)
{
    weft_device *device = point.stream->device;
    bool passed = device->lost != NULL;
    if (!passed && weft_point_poll(point, &passed) != WEFT_RT_OK)
        return noticed_loss(device);
    return passed;
}

void weft_point_finish(weft_point point)
{
    weft_device *device = point.stream->device;
    while (!device->lost && wait_for(point, false) != WEFT_RT_OK && !noticed_loss(device))
        sched_yield();
}

static void finish_point_task(void *point)
{
    weft_point_finish(*(weft_point *)point);
}

static weft_rt_status enqueue_wait(weft_stream *stream, weft_point point)
{
    if (!weft_device_is_host(stream->device))
        return point.stream->device == stream->device ? mark_for(point, stream)
                                                      : weft_point_wait(point);
    /* A CPU stream that stays idle can run small work on the caller. */
    bool passed = false;
    WEFT_RT_TRY(weft_point_poll(point, &passed));
    if (passed)
        return WEFT_RT_OK;
    WEFT_RT_TRY(weft_point_mark(point));
    return weft_cpu_submit(stream->native, finish_point_task, &point, sizeof point, false);
}

weft_rt_status weft_stream_await(weft_stream *stream, weft_point point)
{
    weft_point *awaited = &stream->awaited[point.stream->number % WEFT_AWAITED_COUNT];
    if (point.stream == stream ||
        (awaited->stream == point.stream && awaited->ticket >= point.ticket))
        return WEFT_RT_OK;
    WEFT_RT_TRY(enqueue_wait(stream, point));
    *awaited = point;
    return WEFT_RT_OK;
}

/* This may replace the native stream, once. */
static weft_rt_status make_timed(weft_stream *stream)
{
    const weft_device *device = stream->device;
    if (stream->is_timed || !device->backend->stream_make_timed)
        return WEFT_RT_OK;
    pthread_mutex_lock(&stream->marks_lock);
    weft_rt_status status = device->backend->stream_make_timed(device->native, &stream->native);
    pthread_mutex_unlock(&stream->marks_lock);
    stream->is_timed = status == WEFT_RT_OK;
    return status;
}

weft_rt_status weft_stream_record_timer(weft_stream *stream, void **event)
{
    const weft_device *device = stream->device;
    WEFT_RT_TRY(make_timed(stream));
    return device->backend->event_record(device->native, stream->native, true, event);
}

/* ---- Making and releasing ---- */

/* A released stream with nothing left to do. The device's lock is held. */
static weft_stream *find_unused(weft_device *device, weft_stream_kind kind)
{
    for (weft_stream *stream = device->streams; stream; stream = stream->next)
        if (stream->references == 0 && stream->kind == kind &&
            weft_point_has_ended(weft_stream_end(stream)))
            return stream;
    return NULL;
}

static weft_rt_status create(weft_device *device, weft_stream_kind kind, weft_stream **out)
{
    static atomic_int count;
    weft_stream *stream = calloc(1, sizeof *stream);
    if (!stream)
        return weft_rt_no_host_memory();
    const weft_backend *backend = device->backend;
    weft_rt_status status = WEFT_RT_OK;
    if (kind == WEFT_STREAM_URGENT && backend->urgent_stream_new)
        status = backend->urgent_stream_new(device->native, &stream->native);
    else if (kind != WEFT_STREAM_WRAPPED)
        status = backend->stream_new(device->native, &stream->native);
    if (status != WEFT_RT_OK) {
        free(stream);
        return status;
    }
    stream->device = device;
    stream->kind = kind;
    stream->number = count++;
    pthread_mutex_init(&stream->submit, NULL);
    pthread_mutex_init(&stream->marks_lock, NULL);
    stream->next = device->streams;
    device->streams = stream;
    *out = stream;
    return WEFT_RT_OK;
}

static weft_rt_status obtain(weft_device *device, weft_stream_kind kind, void *native,
                             weft_stream **out)
{
    WEFT_RT_TRY(weft_device_ready(device));
    pthread_mutex_lock(&device->lock);
    weft_stream *stream = find_unused(device, kind);
    weft_rt_status status = stream ? WEFT_RT_OK : create(device, kind, &stream);
    if (status == WEFT_RT_OK && stream) {
        if (kind == WEFT_STREAM_WRAPPED) {
            stream->native = native;
            for (int i = 0; i < WEFT_AWAITED_COUNT; i++)
                stream->awaited[i].stream = NULL;
        }
        stream->label.text = NULL;
        stream->references = 1;
        device->user_streams++;
        *out = stream;
    }
    pthread_mutex_unlock(&device->lock);
    return status;
}

weft_rt_status weft_stream_new(weft_device *device, weft_stream **out)
{
    return obtain(device, WEFT_STREAM_PLAIN, NULL, out);
}

weft_rt_status weft_stream_wrap(weft_device *device, void *native, weft_stream **out)
{
    if (!device->backend->wraps_streams)
        return weft_rt_fail(WEFT_RT_UNSUPPORTED, "%s cannot use a host's stream",
                            device->info.name);
    return obtain(device, WEFT_STREAM_WRAPPED, native, out);
}

weft_rt_status weft_stream_for(weft_device *device, weft_stream_role role, weft_stream **out)
{
    weft_stream *stream = device->roles[role];
    if (!stream) {
        weft_device *home = role == WEFT_STREAM_UNSTAGE ? weft_device_cpu() : device;
        weft_stream *made = NULL;
        bool urgent = role == WEFT_STREAM_ARRANGE || role == WEFT_STREAM_DOWNLOAD;
        WEFT_RT_TRY(obtain(home, urgent ? WEFT_STREAM_URGENT : WEFT_STREAM_PLAIN, NULL, &made));
        if (atomic_compare_exchange_strong(&device->roles[role], &stream, made)) {
            home->user_streams--;
            stream = made;
        } else {
            weft_stream_release(made);
        }
    }
    *out = stream;
    return WEFT_RT_OK;
}

weft_rt_status weft_stream_default(weft_device *device, weft_stream **out)
{
    return weft_stream_for(device, WEFT_STREAM_DEFAULT, out);
}

weft_rt_status weft_stream_choose(weft_stream *stream, weft_device *device, weft_stream **out)
{
    if (!stream || stream->device != device)
        return weft_stream_default(device, out);
    *out = stream;
    return WEFT_RT_OK;
}

void weft_stream_retain(weft_stream *stream)
{
    stream->references++;
}

void weft_stream_release(weft_stream *stream)
{
    if (!stream)
        return;
    weft_point end = weft_stream_end(stream);
    if (--stream->references > 0)
        return;
    stream->device->user_streams--;
    /* The host may destroy its stream next, so no mark can be recorded later. */
    if (stream->kind == WEFT_STREAM_WRAPPED)
        weft_point_finish(end);
}

void weft_stream_label(weft_stream *stream, const char *text, int64_t first, int64_t second)
{
    pthread_mutex_lock(&stream->submit);
    stream->label = (weft_label){text, {first, second}};
    pthread_mutex_unlock(&stream->submit);
}

weft_device *weft_stream_device(const weft_stream *stream)
{
    return stream->device;
}

void *weft_stream_native(weft_stream *stream)
{
    /* A handle that the caller may keep must not be replaced later. */
    if (stream->device->backend->stream_make_timed) {
        pthread_mutex_lock(&stream->submit);
        (void)make_timed(stream);
        pthread_mutex_unlock(&stream->submit);
    }
    return stream->native;
}

/* ---- Waiting ---- */

/* A host's stream may hold work that has no ticket. */
static weft_rt_status true_end(weft_stream *stream, weft_point *end)
{
    if (stream->kind == WEFT_STREAM_WRAPPED) {
        weft_operation nothing = {.stream = stream};
        WEFT_RT_TRY(weft_operation_begin(&nothing));
        WEFT_RT_TRY(weft_operation_end(&nothing, WEFT_RT_OK));
    }
    *end = weft_stream_end(stream);
    return WEFT_RT_OK;
}

weft_rt_status weft_stream_synchronize(weft_stream *stream)
{
    weft_point end;
    WEFT_RT_TRY(true_end(stream, &end));
    WEFT_RT_TRY(weft_point_wait(end));
    weft_stream *unstage = stream->device->roles[WEFT_STREAM_UNSTAGE];
    if (unstage)
        WEFT_RT_TRY(weft_point_wait((weft_point){unstage, stream->unstaged}));
    weft_buffer_reap();
    return weft_fault_report(NULL, stream);
}

weft_rt_status weft_stream_query(weft_stream *stream, bool *done)
{
    weft_device *device = stream->device;
    WEFT_RT_TRY(weft_device_ready(device));
    if (stream->kind == WEFT_STREAM_WRAPPED && device->backend->stream_query)
        WEFT_RT_TRY(device->backend->stream_query(device->native, stream->native, done));
    else
        WEFT_RT_TRY(weft_point_poll(weft_stream_end(stream), done));
    weft_stream *unstage = device->roles[WEFT_STREAM_UNSTAGE];
    return *done && unstage ? weft_point_poll((weft_point){unstage, stream->unstaged}, done)
                            : WEFT_RT_OK;
}
