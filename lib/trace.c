/* trace.c: a timeline of operations in the Trace Event format.
 *
 * Each operation is put between two timed events. When enough are finished they
 * are written out, so a long run holds a bounded number of events. A device is a
 * process of the timeline and a stream is a thread. */
#include "lib/internal.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>

#define FLUSH_COUNT 2048

typedef struct span {
    weft_point point;
    const char *name, *source;
    size_t bytes;
    int64_t enqueued_nanoseconds;
    void *start, *end;
    struct span *next;
} span;

/* A finished event of a device, and when it happened. */
typedef struct anchor {
    weft_device *device;
    void *event;
    double nanoseconds;
    struct anchor *next;
} anchor;

atomic_bool weft_tracing;
static _Thread_local const char *source_label;

static struct {
    pthread_mutex_t lock;
    FILE *file;
    const char *path;
    int64_t origin_nanoseconds;
    span *first, *last;
    size_t count, flush_at;
    anchor *anchors;
} trace = {.lock = PTHREAD_MUTEX_INITIALIZER};

bool weft_trace_is_on(void)
{
    return weft_tracing;
}

void weft_trace_set_source(const char *label)
{
    source_label = label ? weft_rt_intern(label) : NULL;
}

/* ---- Writing. These run with the lock held. ---- */

static void write_string(const char *text)
{
    (void)fputc('"', trace.file);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at < ' ' || *at == '"' || *at == '\\')
            (void)fprintf(trace.file, "\\u%04x", *at);
        else
            (void)fputc(*at, trace.file);
    }
    (void)fputc('"', trace.file);
}

/* Written from integers, which no locale changes. */
static void write_microseconds(const char *key, double nanoseconds)
{
    int64_t whole = nanoseconds > 0 ? (int64_t)nanoseconds : 0;
    (void)fprintf(trace.file, ",\"%s\":%" PRId64 ".%03d", key, whole / 1000, (int)(whole % 1000));
}

static int process_number(const weft_device *device)
{
    return (int)device->info.kind * 100 + device->info.index + 1;
}

static void write_names(const weft_device *device)
{
    static const char *const role_names[WEFT_STREAM_ROLE_COUNT] = {
        [WEFT_STREAM_DEFAULT] = "default stream",
        [WEFT_STREAM_SERVICE] = "reads",
        [WEFT_STREAM_CLOCK] = "clock",
        [WEFT_STREAM_UPLOAD] = "matmul upload",
        [WEFT_STREAM_ARRANGE] = "matmul arrange",
        [WEFT_STREAM_DOWNLOAD] = "matmul download",
        [WEFT_STREAM_COMPUTE] = "matmul compute",
        [WEFT_STREAM_COMPUTE_OTHER] = "matmul compute"};
    int process = process_number(device);
    (void)fprintf(trace.file,
                  ",\n{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%d,"
                  "\"args\":{\"name\":\"%s\"}}",
                  process, device->info.name);
    for (const weft_stream *stream = device->streams; stream; stream = stream->next) {
        const char *name = "stream";
        for (int role = 0; role < WEFT_STREAM_ROLE_COUNT; role++)
            if (device->roles[role] == stream && role_names[role])
                name = role_names[role];
        (void)fprintf(trace.file,
                      ",\n{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":%d,\"tid\":%d,"
                      "\"args\":{\"name\":\"%s\"}}",
                      process, stream->number + 1, name);
    }
}

static void write_span(const span *item, double start, double duration)
{
    const weft_stream *stream = item->point.stream;
    (void)fprintf(trace.file, ",\n{\"ph\":\"X\",\"pid\":%d,\"tid\":%d,\"name\":",
                  process_number(stream->device), stream->number + 1);
    write_string(item->name);
    write_microseconds("ts", start - (double)trace.origin_nanoseconds);
    write_microseconds("dur", duration);
    (void)fprintf(trace.file, ",\"args\":{\"bytes\":%zu", item->bytes);
    write_microseconds("enqueued", (double)(item->enqueued_nanoseconds - trace.origin_nanoseconds));
    if (item->source) {
        (void)fputs(",\"source\":", trace.file);
        write_string(item->source);
    }
    (void)fputs("}}", trace.file);
}

static void free_timer(const weft_device *device, void *event)
{
    if (event && !device->lost)
        device->backend->event_free(device->native, event, true);
}

static anchor *find_anchor(const weft_device *device)
{
    anchor *found = trace.anchors;
    while (found && found->device != device)
        found = found->next;
    return found;
}

static bool measure(const weft_device *device, void *start, void *end, double *nanoseconds)
{
    double milliseconds = 0;
    bool measured = !device->lost && device->backend->event_elapsed(device->native, start, end,
                                                                    &milliseconds) == WEFT_RT_OK;
    *nanoseconds = milliseconds * 1e6;
    return measured;
}

static void finish_span(span *item)
{
    weft_device *device = item->point.stream->device;
    anchor *base = find_anchor(device);
    double offset = 0, duration = 0;
    if (base && measure(device, base->event, item->start, &offset) &&
        measure(device, item->start, item->end, &duration)) {
        write_span(item, base->nanoseconds + offset, duration);
        /* CUDA measures in single precision, so distances are kept short. */
        if (offset > 1e9) {
            void *old = base->event;
            base->event = item->start;
            base->nanoseconds += offset;
            item->start = old;
        }
    }
    free_timer(device, item->start);
    free_timer(device, item->end);
    free(item);
}

static void flush(bool wait)
{
    span **link = &trace.first;
    trace.last = NULL;
    while (*link) {
        span *item = *link;
        if (wait)
            weft_point_finish(item->point);
        if (weft_point_has_ended(item->point)) {
            *link = item->next;
            trace.count--;
            finish_span(item);
        } else {
            trace.last = item;
            link = &item->next;
        }
    }
    trace.flush_at = trace.count + FLUSH_COUNT;
}

/* ---- Recording ---- */

/* Tie DEVICE's clock to the host's with an event on a stream that is idle. */
static void add_anchor(weft_device *device)
{
    const weft_backend *backend = device->backend;
    weft_stream *clock = NULL;
    anchor *added = calloc(1, sizeof *added);
    if (!added || weft_stream_for(device, WEFT_STREAM_CLOCK, &clock) != WEFT_RT_OK ||
        weft_stream_record_timer(clock, &added->event) != WEFT_RT_OK) {
        free(added);
        return;
    }
    for (bool done = false;
         !done && backend->event_query(device->native, added->event, &done) == WEFT_RT_OK;)
        continue;
    added->device = device;
    added->nanoseconds = (double)weft_rt_nanoseconds();
    added->next = trace.anchors;
    trace.anchors = added;
}

static void *record_timer(weft_stream *stream)
{
    void *event = NULL;
    (void)weft_stream_record_timer(stream, &event);
    return event;
}

void weft_trace_begin(weft_operation *operation)
{
    pthread_mutex_lock(&trace.lock);
    if (trace.file && !find_anchor(operation->stream->device))
        add_anchor(operation->stream->device);
    if (trace.file && trace.count >= trace.flush_at)
        flush(false);
    pthread_mutex_unlock(&trace.lock);
    operation->trace_start = record_timer(operation->stream);
}

void *weft_trace_end(const weft_operation *operation)
{
    return record_timer(operation->stream);
}

void weft_trace_keep(const weft_operation *operation, void *end, weft_point point, bool succeeded)
{
    span *item = end && succeeded ? malloc(sizeof *item) : NULL;
    pthread_mutex_lock(&trace.lock);
    if (item && trace.file) {
        *item = (span){.point = point,
                       .name = operation->name,
                       .source = source_label,
                       .enqueued_nanoseconds = weft_rt_nanoseconds(),
                       .start = operation->trace_start,
                       .end = end};
        /* A transfer counts once, and its ends may have gaps: take the smaller. */
        for (int i = 0; i < operation->use_count; i++) {
            size_t bytes = operation->uses[i].end_byte - operation->uses[i].first_byte;
            if (i == 0 || (operation->is_copy && bytes < item->bytes))
                item->bytes = bytes;
            else if (!operation->is_copy)
                item->bytes += bytes;
        }
        *(trace.last ? &trace.last->next : &trace.first) = item;
        trace.last = item;
        trace.count++;
    } else {
        free_timer(point.stream->device, operation->trace_start);
        free_timer(point.stream->device, end);
        free(item);
    }
    pthread_mutex_unlock(&trace.lock);
}

static weft_rt_status start(const char *path)
{
    if (trace.file)
        return weft_rt_fail(WEFT_RT_BAD_ARGUMENT, "a trace is already going to %s", trace.path);
    trace.path = weft_rt_intern(path);
    trace.file = trace.path ? fopen(path, "we") : NULL;
    if (!trace.file)
        return weft_rt_fail(WEFT_RT_BAD_ARGUMENT, "cannot write the trace to %s: %m", path);
    trace.origin_nanoseconds = weft_rt_nanoseconds();
    trace.flush_at = FLUSH_COUNT;
    (void)fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
                "{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":0,\"args\":{\"name\":\"weft\"}}",
                trace.file);
    weft_tracing = true;
    return WEFT_RT_OK;
}

static weft_rt_status stop(void)
{
    if (!weft_tracing)
        return WEFT_RT_OK;
    weft_tracing = false;
    flush(true);
    for (anchor *next = NULL; trace.anchors; trace.anchors = next) {
        next = trace.anchors->next;
        write_names(trace.anchors->device);
        free_timer(trace.anchors->device, trace.anchors->event);
        free(trace.anchors);
    }
    (void)fputs("\n]}\n", trace.file);
    bool failed = ferror(trace.file);
    failed |= fclose(trace.file) != 0;
    trace.file = NULL;
    return failed
               ? weft_rt_fail(WEFT_RT_DEVICE_ERROR, "cannot write the trace to %s: %m", trace.path)
               : WEFT_RT_OK;
}

weft_rt_status weft_trace_start(const char *path)
{
    pthread_mutex_lock(&trace.lock);
    weft_rt_status status = start(path);
    pthread_mutex_unlock(&trace.lock);
    return status;
}

weft_rt_status weft_trace_stop(void)
{
    pthread_mutex_lock(&trace.lock);
    weft_rt_status status = stop();
    pthread_mutex_unlock(&trace.lock);
    return status;
}

void weft_trace_after_fork(void)
{
    /* Otherwise the child would write the parent's buffered text again at exit. */
    if (trace.file)
        __fpurge(trace.file);
    weft_tracing = false;
    memset(&trace, 0, sizeof trace);
    pthread_mutex_init(&trace.lock, NULL);
}
