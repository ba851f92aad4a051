/* stream.c: streams, the current stream, and the events that mark points in them. */
#include "builtins/array/device.h"

#include "src/code.h"

typedef struct stream_state {
    weft_value parameter;
    weft_value default_stream; /* stands for the default stream of whichever device is used */
} stream_state;

static void *data_of(weft_value handle)
{
    return WEFT_AS(weft_foreign, handle)->data;
}

static void destroy_stream(void *stream)
{
    weft_stream_release(stream);
}

static const char *describe_stream(weft_vm *vm, weft_value handle, bool brief)
{
    (void)brief;
    weft_stream *stream = data_of(handle);
    return weft_format(vm, "#<stream %s>",
                       stream ? weft_device_describe(weft_stream_device(stream))->name
                              : "destroyed");
}

static void destroy_event(void *event)
{
    weft_event_release(event);
}

static const weft_foreign_class stream_class = {
    .name = "stream", .destroy = destroy_stream, .describe = describe_stream};
static const weft_foreign_class default_stream_class = {.name = "stream default"};
static const weft_foreign_class event_class = {.name = "event", .destroy = destroy_event};

/* A stream holds a thread or a driver queue. Counting it as memory bounds how many wait for the
 * collector. */
enum { STREAM_WEIGHT_BYTES = 256 << 10, EVENT_WEIGHT_BYTES = 1 << 10 };

static void open_streams(weft_vm *vm, void *opened)
{
    stream_state *state = opened;
    state->default_stream = weft_foreign_new(vm, &default_stream_class, 0);
    weft_value converter = weft_primitive_procedure(vm, weft_find_primitive("%current-stream"));
    state->parameter = weft_parameter_new(vm, state->default_stream, converter);
}

static stream_state *streams(weft_vm *vm)
{
    static const weft_module module = {.state_bytes = sizeof(stream_state), .open = open_streams};
    return weft_module_state(vm, &module);
}

bool weft_is_stream(weft_value value)
{
    return weft_is_foreign(value, &stream_class) || weft_is_foreign(value, &default_stream_class);
}

weft_value weft_stream_value(weft_vm *vm, weft_stream *stream)
{
    weft_value handle = weft_foreign_new(vm, &stream_class, 0);
    weft_stream_retain(stream);
    weft_foreign_attach(vm, handle, stream, 0);
    return handle;
}

weft_value weft_make_stream(weft_vm *vm, weft_device *device)
{
    weft_value handle = weft_foreign_new(vm, &stream_class, 0);
    weft_stream *stream = NULL;
    WEFT_RUN(vm, weft_stream_new(device, &stream));
    weft_foreign_attach(vm, handle, stream, STREAM_WEIGHT_BYTES);
    return handle;
}

/* NULL for the default stream. */
static weft_stream *to_stream(weft_vm *vm, weft_value value)
{
    if (weft_is_foreign(value, &default_stream_class) || value == weft_fixnum(0))
        return NULL;
    if (!weft_is_foreign(value, &stream_class))
        WEFT_RAISE_HINT(vm, "make one with (make-stream), or write 0 for the default stream",
                        "not a stream", value);
    if (!data_of(value))
        WEFT_RAISE(vm, "the stream has been destroyed (cudaErrorInvalidResourceHandle)", value);
    return data_of(value);
}

static weft_stream *default_stream(weft_vm *vm, weft_device *device)
{
    weft_stream *stream = NULL;
    if (WEFT_UNLIKELY(weft_stream_default(device, &stream) != WEFT_RT_OK))
        WEFT_RUN(vm, weft_stream_default(device, &stream));
    return stream;
}

weft_stream *weft_arg_stream(weft_vm *vm, const weft_value *argv, int index)
{
    weft_stream *stream = to_stream(vm, argv[index]);
    return stream ? stream : default_stream(vm, weft_current_device(vm));
}

weft_stream *weft_arg_optional_stream(weft_vm *vm, int argc, const weft_value *argv, int index)
{
    return index < argc ? weft_arg_stream(vm, argv, index)
                        : weft_current_stream(vm, weft_current_device(vm));
}

weft_stream *weft_chosen_stream(weft_vm *vm)
{
    return to_stream(vm, weft_parameter_value(vm, streams(vm)->parameter));
}

weft_stream *weft_current_stream(weft_vm *vm, weft_device *device)
{
    weft_stream *stream = weft_chosen_stream(vm);
    return stream && weft_stream_device(stream) == device ? stream : default_stream(vm, device);
}

weft_value weft_set_current_stream(weft_vm *vm, weft_stream *stream)
{
    stream_state *state = streams(vm);
    weft_value handle = stream ? weft_stream_value(vm, stream) : state->default_stream;
    weft_parameter_set(vm, state->parameter, handle);
    return handle;
}

static weft_value new_event(weft_vm *vm)
{
    weft_value handle = weft_foreign_new(vm, &event_class, 0);
    weft_event *event = NULL;
    WEFT_RUN(vm, weft_event_new(&event));
    weft_foreign_attach(vm, handle, event, EVENT_WEIGHT_BYTES);
    return handle;
}

static weft_event *arg_event(weft_vm *vm, const weft_value *argv, int index)
{
    if (!weft_is_foreign(argv[index], &event_class))
        weft_raise_type(vm, argv, index, "an event");
    if (!data_of(argv[index]))
        WEFT_RAISE(vm, "the event has been destroyed (cudaErrorInvalidResourceHandle)",
                   argv[index]);
    return data_of(argv[index]);
}

WEFT_PRIMITIVE(stream_parameter, "%stream-parameter", "", 0, 0,
               "Return the parameter current-stream.")
{
    return streams(vm)->parameter;
}

WEFT_PRIMITIVE(check_stream, "%current-stream", "stream", 1, 1,
               "Return STREAM as a value for current-stream.")
{
    return to_stream(vm, argv[0]) ? argv[0] : streams(vm)->default_stream;
}

WEFT_PRIMITIVE(make_stream, "make-stream", "[device]", 0, 1,
               "Return a new stream on DEVICE. Work on different streams may overlap, and work\n"
               "that shares an array is put in order. Use it by parameterizing current-stream.")
{
    return weft_make_stream(vm, weft_arg_device(vm, argc, argv, 0));
}

WEFT_PRIMITIVE(is_stream, "stream?", "object", 1, 1, "Return whether OBJECT is a stream.")
{
    return weft_boolean(weft_is_stream(argv[0]));
}

static weft_value wait_for(weft_vm *vm, weft_stream *stream)
{
    WEFT_RUN(vm, stream ? weft_stream_synchronize(stream) : weft_rt_synchronize());
    /* The wait may have ended because Ctrl-C stopped a kernel. */
    weft_vm_poll(vm);
    return WEFT_VOID;
}

WEFT_PRIMITIVE(synchronize, "synchronize", "[stream]", 0, 1,
               "Wait for the work on STREAM, or for all work on every device. A kernel's fault\n"
               "that has not been reported yet is raised here.")
{
    return wait_for(vm, argc > 0 ? weft_arg_stream(vm, argv, 0) : NULL);
}

WEFT_PRIMITIVE(synchronize_lane, "%synchronize", "stream", 1, 1,
               "Wait for STREAM, and raise a fault in the name of the procedure that waits.")
{
    return wait_for(vm, weft_arg_stream(vm, argv, 0));
}

WEFT_PRIMITIVE(enter_stage, "%enter-stage!", "stream stage chunk", 3, 3,
               "Have faults in STREAM's following kernels name a pipeline's STAGE and CHUNK.")
{
    weft_stream_label(weft_arg_stream(vm, argv, 0),
                      "stage ~a, chunk ~a: ", (int64_t)weft_arg_index(vm, argv, 1, INT32_MAX),
                      (int64_t)weft_arg_index(vm, argv, 2, INT64_MAX));
    return WEFT_VOID;
}

/* The operations below have two names: this file's and CUDA's. */

#define SHARED_PRIMITIVE(id, name, cuda_name, parameters, minimum, maximum, documentation)         \
    static weft_function id;                                                                       \
    WEFT_PRIMITIVE(id, name, parameters, minimum, maximum, documentation)                          \
    {                                                                                              \
        return id(vm, argc, argv);                                                                 \
    }                                                                                              \
    WEFT_PRIMITIVE(cuda_##id, cuda_name, parameters, minimum, maximum, documentation)              \
    {                                                                                              \
        return id(vm, argc, argv);                                                                 \
    }                                                                                              \
    static weft_value id(weft_vm *vm, int argc __attribute__((unused)),                            \
                         weft_value *argv __attribute__((unused)))

SHARED_PRIMITIVE(is_stream_done, "stream-done?", "cudaStreamQuery", "stream", 1, 1,
                 "Return whether all the work on STREAM has finished, without waiting.")
{
    weft_stream *stream = weft_arg_stream(vm, argv, 0);
    bool done = false;
    WEFT_RUN(vm, weft_stream_query(stream, &done));
    return weft_boolean(done);
}

SHARED_PRIMITIVE(stream_wait_event, "stream-wait-event!", "cudaStreamWaitEvent", "stream event", 2,
                 2, "Make later work on STREAM wait for EVENT. The caller does not wait.")
{
    weft_stream *stream = weft_arg_stream(vm, argv, 0);
    weft_event *event = arg_event(vm, argv, 1);
    WEFT_RUN(vm, weft_stream_wait_event(stream, event));
    return WEFT_VOID;
}

SHARED_PRIMITIVE(make_event, "make-event", "cudaEventCreate", "", 0, 0,
                 "Return a new event. One that has never been recorded counts as done.")
{
    return new_event(vm);
}

WEFT_PRIMITIVE(is_event, "event?", "object", 1, 1, "Return whether OBJECT is an event.")
{
    return weft_boolean(weft_is_foreign(argv[0], &event_class));
}

SHARED_PRIMITIVE(event_record, "event-record!", "cudaEventRecord", "event [stream]", 1, 2,
                 "Make EVENT mark the end of the work now on STREAM, or on the current stream.")
{
    weft_event *event = arg_event(vm, argv, 0);
    weft_stream *stream = weft_arg_optional_stream(vm, argc, argv, 1);
    WEFT_RUN(vm, weft_event_record(event, stream));
    return WEFT_VOID;
}

SHARED_PRIMITIVE(is_event_done, "event-done?", "cudaEventQuery", "event", 1, 1,
                 "Return whether the work before EVENT has finished, without waiting.")
{
    weft_event *event = arg_event(vm, argv, 0);
    bool done = false;
    WEFT_RUN(vm, weft_event_query(event, &done));
    return weft_boolean(done);
}

SHARED_PRIMITIVE(event_synchronize, "event-synchronize", "cudaEventSynchronize", "event", 1, 1,
                 "Wait for the work before EVENT.")
{
    weft_event *event = arg_event(vm, argv, 0);
    WEFT_RUN(vm, weft_event_synchronize(event));
    return WEFT_VOID;
}

SHARED_PRIMITIVE(
    event_elapsed, "event-elapsed", "cudaEventElapsedTime", "start end", 2, 2,
    "Wait for two events recorded on one device. Return the milliseconds between them.")
{
    weft_event *start = arg_event(vm, argv, 0);
    weft_event *end = arg_event(vm, argv, 1);
    double milliseconds = 0;
    WEFT_RUN(vm, weft_event_elapsed(start, end, &milliseconds));
    return weft_flonum(vm, milliseconds);
}

WEFT_PRIMITIVE(destroy_event, "cudaEventDestroy", "event", 1, 1,
               "Release EVENT now. The collector does so otherwise. Doing it again does nothing.")
{
    if (!weft_is_foreign(argv[0], &event_class))
        weft_raise_type(vm, argv, 0, "an event");
    weft_foreign_release(vm, argv[0]);
    return WEFT_VOID;
}

WEFT_PRIMITIVE(destroy_stream, "cudaStreamDestroy", "stream", 1, 1,
               "Release STREAM now. The collector does so otherwise. Its work still finishes.\n"
               "Doing it again does nothing.")
{
    if (!weft_is_foreign(argv[0], &stream_class))
        WEFT_RAISE(vm, "not a stream that the program made (cudaErrorInvalidResourceHandle)",
                   argv[0]);
    weft_foreign_release(vm, argv[0]);
    return WEFT_VOID;
}
