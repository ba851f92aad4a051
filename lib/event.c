/* event.c: the events that users record, wait for and time. */
#include "lib/internal.h"

#include <stdlib.h>

struct weft_event {
    pthread_mutex_t lock;
    weft_point point;    /* its stream is NULL until it is recorded */
    weft_point unstaged; /* the host's part of earlier downloads, if there is any */
    void *timer;
};

weft_rt_status weft_event_new(weft_event **out)
{
    weft_event *event = calloc(1, sizeof *event);
    if (!event)
        return weft_rt_no_host_memory();
    pthread_mutex_init(&event->lock, NULL);
    *out = event;
    return WEFT_RT_OK;
}

static void free_timer(weft_event *event)
{
    weft_device *device = event->point.stream ? event->point.stream->device : NULL;
    if (device && !device->lost)
        device->backend->event_free(device->native, event->timer, true);
}

void weft_event_release(weft_event *event)
{
    if (!event)
        return;
    free_timer(event);
    pthread_mutex_destroy(&event->lock);
    free(event);
}

weft_rt_status weft_event_record(weft_event *event, weft_stream *stream)
{
    weft_device *device = stream->device;
    weft_operation operation = {.stream = stream};
    WEFT_RT_TRY(weft_operation_begin(&operation));
    weft_point point = {stream, stream->submitted + 1};
    void *timer = NULL;
    WEFT_RT_TRY(weft_operation_end(&operation, weft_stream_record_timer(stream, &timer)));
    pthread_mutex_lock(&event->lock);
    free_timer(event);
    event->point = point;
    event->unstaged = (weft_point){device->roles[WEFT_STREAM_UNSTAGE], stream->unstaged};
    event->timer = timer;
    pthread_mutex_unlock(&event->lock);
    return weft_point_mark(point);
}

/* Give the points that EVENT stands for, and how many there are. */
static int points_of(weft_event *event, weft_point points[2])
{
    pthread_mutex_lock(&event->lock);
    points[0] = event->point;
    points[1] = event->unstaged;
    pthread_mutex_unlock(&event->lock);
    return points[1].stream ? 2 : points[0].stream != NULL;
}

weft_rt_status weft_event_query(weft_event *event, bool *done)
{
    weft_point points[2];
    int count = points_of(event, points);
    *done = true;
    for (int i = 0; i < count && *done; i++)
        WEFT_RT_TRY(weft_point_poll(points[i], done));
    return WEFT_RT_OK;
}

weft_rt_status weft_event_synchronize(weft_event *event)
{
    weft_point points[2];
    int count = points_of(event, points);
    for (int i = 0; i < count; i++)
        WEFT_RT_TRY(weft_point_wait(points[i]));
    return WEFT_RT_OK;
}

static weft_rt_status elapsed(weft_event *start, weft_event *end, double *milliseconds)
{
    if (!start->point.stream || !end->point.stream)
        return weft_rt_fail(WEFT_RT_BAD_ARGUMENT, "the %s event has not been recorded",
                            start->point.stream ? "second" : "first");
    weft_device *device = start->point.stream->device;
    if (device != end->point.stream->device)
        return weft_rt_fail(WEFT_RT_BAD_ARGUMENT, "the events are on different devices: %s and %s",
                            device->info.name, end->point.stream->device->info.name);
    WEFT_RT_TRY(weft_device_ready(device));
    WEFT_RT_TRY(weft_point_wait(start->point));
    WEFT_RT_TRY(weft_point_wait(end->point));
    return device->backend->event_elapsed(device->native, start->timer, end->timer, milliseconds);
}

weft_rt_status weft_event_elapsed(weft_event *start, weft_event *end, double *milliseconds)
{
    weft_event *first = (uintptr_t)start < (uintptr_t)end ? start : end;
    weft_event *second = first == start ? end : start;
    pthread_mutex_lock(&first->lock);
    if (second != first)
        pthread_mutex_lock(&second->lock);
    weft_rt_status status = elapsed(start, end, milliseconds);
    if (second != first)
        pthread_mutex_unlock(&second->lock);
    pthread_mutex_unlock(&first->lock);
    return status;
}

/* Host memory that is being unstaged is ordered by its own claims. */
weft_rt_status weft_stream_wait_event(weft_stream *stream, weft_event *event)
{
    weft_point points[2];
    if (points_of(event, points) == 0)
        return WEFT_RT_OK;
    weft_operation operation = {.stream = stream};
    WEFT_RT_TRY(weft_operation_begin(&operation));
    return weft_operation_end(&operation, weft_stream_await(stream, points[0]));
}
