/* queue.c: OpenCL's queues and events. */
#include "lib/opencl/opencl.h"

#define FAIL weft_opencl_services->fail

static weft_rt_status create(const weft_opencl_device *self, cl_command_queue_properties properties,
                             void **stream)
{
    cl_int code = CL_SUCCESS;
    *stream = clCreateCommandQueue(self->context, self->id, properties, &code);
    return weft_opencl_status(code, "clCreateCommandQueue");
}

weft_rt_status weft_opencl_stream_new(void *device, void **stream)
{
    return create(device, 0, stream);
}

/* Recording times adds some microseconds to each wait, and cannot be turned on for a queue that
 * exists. */
weft_rt_status weft_opencl_stream_make_timed(void *device, void **stream)
{
    void *end = NULL, *timed = NULL;
    WEFT_RT_TRY(weft_opencl_event_record(device, *stream, false, &end));
    weft_rt_status status = create(device, CL_QUEUE_PROFILING_ENABLE, &timed);
    if (status == WEFT_RT_OK)
        status = weft_opencl_stream_wait(device, timed, end);
    weft_opencl_event_free(device, end, false);
    void *unused = status == WEFT_RT_OK ? *stream : timed;
    if (unused)
        (void)clReleaseCommandQueue(unused);
    if (status == WEFT_RT_OK)
        *stream = timed;
    return status;
}

weft_rt_status weft_opencl_event_record(void *device, void *stream, bool timed, void **event)
{
    (void)device, (void)timed;
    cl_event marker = NULL;
    WEFT_RT_TRY(WEFT_OPENCL_CALL(clEnqueueMarkerWithWaitList, stream, 0, NULL, &marker));
    weft_rt_status status = WEFT_OPENCL_CALL(clFlush, stream);
    if (status != WEFT_RT_OK) {
        (void)clReleaseEvent(marker);
        return status;
    }
    *event = marker;
    return WEFT_RT_OK;
}

weft_rt_status weft_opencl_event_query(void *device, void *event, bool *done)
{
    (void)device;
    cl_int state = CL_QUEUED;
    WEFT_RT_TRY(WEFT_OPENCL_CALL(clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS,
                                 sizeof state, &state, NULL));
    if (state < 0) {
        return FAIL(WEFT_RT_DEVICE_ERROR, "work on an OpenCL queue failed: %s (%d)",
                    weft_opencl_code_name(state), state);
    }
    *done = state == CL_COMPLETE;
    return WEFT_RT_OK;
}

static weft_rt_status end_time(cl_event event, cl_ulong *nanoseconds)
{
    return WEFT_OPENCL_CALL(clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_END,
                            sizeof *nanoseconds, nanoseconds, NULL);
}

weft_rt_status weft_opencl_event_elapsed(void *device, void *start, void *end, double *milliseconds)
{
    (void)device;
    cl_ulong from = 0, to = 0;
    WEFT_RT_TRY(end_time(start, &from));
    WEFT_RT_TRY(end_time(end, &to));
    *milliseconds = (double)(int64_t)(to - from) * 1e-6;
    return WEFT_RT_OK;
}

void weft_opencl_event_free(void *device, void *event, bool timed)
{
    (void)device, (void)timed;
    (void)clReleaseEvent(event);
}

weft_rt_status weft_opencl_stream_wait(void *device, void *stream, void *event)
{
    (void)device;
    cl_event awaited = event;
    return WEFT_OPENCL_CALL(clEnqueueBarrierWithWaitList, stream, 1, &awaited, NULL);
}
