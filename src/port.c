/* port.c: the life of ports, and the movement of their bytes to and from devices. */
#include "src/port.h"

#include "src/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BUFFER_BYTES = 1 << 16,
    FIRST_MEMORY_BYTES = 112,
    STANDARD_PORTS = 3,
    SIGNAL_CHECK_MILLISECONDS = 100
};

typedef struct weft_ports {
    weft_port *standard[STANDARD_PORTS];
    weft_value parameters[STANDARD_PORTS];
    weft_standard_opener *open_standard; /* or NULL */
    weft_file_gate *file_gate;           /* or NULL */
    weft_channel *outputs;
    int lost_failure; /* from closing a dropped port */
    char lost_name[256];
} weft_ports;

/* Wait for DESCRIPTOR, which someone else has made non-blocking. */
static bool wait_if_busy(int descriptor, short events)
{
    return errno == EAGAIN && poll(&(struct pollfd){descriptor, events, 0}, 1, -1) >= 0;
}

static ptrdiff_t file_read(void *data, void *bytes, size_t count)
{
    int descriptor = ((weft_replacement *)data)->descriptor;
    ptrdiff_t result;
    do
        result = read(descriptor, bytes, count);
    while (result < 0 && wait_if_busy(descriptor, POLLIN));
    return result;
}

static ptrdiff_t file_write(void *data, const void *bytes, size_t count)
{
    int descriptor = ((weft_replacement *)data)->descriptor;
    ptrdiff_t result;
    do
        result = write(descriptor, bytes, count);
    while (result < 0 && wait_if_busy(descriptor, POLLOUT));
    return result;
}

static int file_close(void *data)
{
    weft_replacement *file = data;
    if (file->descriptor >= 0 && !file->target)
        return weft_replacement_commit(file, false);
    weft_replacement_abort(file);
    return 0;
}

static const weft_port_device file_device = {file_read, file_write, file_close, NULL};
static const weft_port_device standard_device = {file_read, file_write, NULL, NULL};

/* Write from *FROM to END, advancing *FROM. 0, or an errno value. */
static int send_bytes(weft_channel *channel, uint8_t **from, const uint8_t *end)
{
    static const char erase_line[] = "\033[K";
    if (channel->erases_line && *from < end) {
        channel->erases_line = false;
        (void)channel->device->write(channel->data, erase_line, strlen(erase_line));
    }
    while (*from < end) {
        errno = 0;
        ptrdiff_t count = channel->device->write(channel->data, *from, (size_t)(end - *from));
        if (count <= 0)
            return errno ? errno : EIO;
        *from += count;
        channel->column = (*from)[-1] != '\n';
        /* A signal cuts a write short without an error. */
        if (*from < end)
            return EINTR;
    }
    return 0;
}

/* Empty the buffer, whether or not its bytes can be written. VM, if given, may interrupt. */
static int drain(weft_vm *vm, weft_channel *channel)
{
    int error;
    while ((error = send_bytes(channel, &channel->done, channel->at)) == EINTR)
        if (vm)
            weft_vm_poll(vm);
    channel->at = channel->done = channel->start;
    if (error)
        channel->failure = error;
    return error;
}

static int disconnect(weft_channel *channel)
{
    int error = 0;
    if (channel->link) {
        error = channel->file.target ? 0 : drain(NULL, channel);
        *channel->link = channel->next;
        if (channel->next)
            channel->next->link = channel->link;
    }
    int close_error = channel->device->close ? channel->device->close(channel->data) : 0;
    channel->device = NULL;
    return error ? error : close_error;
}

static void destroy_channel(void *data)
{
    weft_channel *channel = data;
    int error = channel->device ? disconnect(channel) : 0;
    if (error) {
        weft_ports *ports = channel->ports;
        ports->lost_failure = error;
        (void)snprintf(ports->lost_name, sizeof ports->lost_name, "%s", channel->name);
    }
    free(channel->start);
    free(channel);
}

static const weft_foreign_class channel_class = {.name = "channel", .destroy = destroy_channel};

static void close_ports(weft_vm *vm, void *state)
{
    (void)vm;
    for (weft_channel *channel = ((weft_ports *)state)->outputs; channel; channel = channel->next)
        if (!channel->file.target)
            (void)drain(NULL, channel);
}

static const weft_module ports_module = {.state_bytes = sizeof(weft_ports), .close = close_ports};

static _Noreturn void raise_failure(weft_vm *vm, const weft_port *port, int error)
{
    if (error == EPIPE && (port->mode & WEFT_PORT_PIPE_EXIT))
        weft_vm_resume(vm, WEFT_EXITED, weft_fixnum(128 + SIGPIPE));
    errno = error;
    weft_raise_errno(vm, port->name);
}

static weft_port *port_new(weft_vm *vm, unsigned mode)
{
    weft_port *port = weft_allocate(vm, sizeof *port + sizeof(weft_channel));
    *port = (weft_port){weft_header(WEFT_PORT, 0), (weft_channel *)(port + 1),
                        mode | WEFT_PORT_OPEN, WEFT_FALSE, WEFT_FALSE};
    port->channel->file.descriptor = -1;
    return port;
}

weft_port *weft_port_open_bytes(weft_vm *vm, const void *bytes, size_t count, unsigned mode)
{
    weft_port *port = port_new(vm, mode | WEFT_PORT_INPUT);
    weft_channel *channel = port->channel;
    channel->start = channel->at = channel->done = (uint8_t *)bytes;
    channel->end = channel->start + count;
    return port;
}

weft_port *weft_port_open_memory(weft_vm *vm, unsigned mode)
{
    weft_port *port = port_new(vm, mode | WEFT_PORT_OUTPUT);
    weft_channel *channel = port->channel;
    channel->start = channel->at = weft_allocate_bytes(vm, FIRST_MEMORY_BYTES);
    channel->end = channel->start + FIRST_MEMORY_BYTES;
    return port;
}

weft_port *weft_port_open_device(weft_vm *vm, const char *name, unsigned mode,
                                 const weft_port_device *device, void *data)
{
    weft_ports *ports = weft_module_state(vm, &ports_module);
    weft_port *port = port_new(vm, mode);
    port->name = weft_string_from_c(vm, name);
    port->handle = weft_foreign_new(vm, &channel_class, 0);
    size_t name_bytes = strlen(name) + 1;
    weft_channel *channel = malloc(sizeof *channel + name_bytes);
    if (!channel)
        weft_throw(vm, vm->out_of_memory);
    *channel = (weft_channel){.skips_bom = !(mode & WEFT_PORT_BINARY),
                              .device = device,
                              .data = data,
                              .file.descriptor = -1,
                              .ports = ports};
    memcpy(channel->name, name, name_bytes);
    if (mode & WEFT_PORT_OUTPUT) {
        channel->link = &ports->outputs;
        channel->next = ports->outputs;
        if (channel->next)
            channel->next->link = &channel->next;
        ports->outputs = channel;
    }
    port->channel = channel;
    weft_foreign_attach(vm, port->handle, channel, mode & WEFT_PORT_STANDARD ? 0 : BUFFER_BYTES);
    return port;
}

/* Free the channel and leave the empty one that follows the port. 0, or an errno value. */
static int shut(weft_vm *vm, weft_port *port)
{
    port->mode &= ~WEFT_PORT_OPEN;
    if (!port->channel->device)
        return 0;
    int error = disconnect(port->channel);
    port->channel = (weft_channel *)(port + 1);
    weft_foreign_release(vm, port->handle);
    return error;
}

static int open_descriptor(weft_replacement *file, const char *path, unsigned mode, bool replace)
{
    if (replace)
        return weft_replacement_open(file, path);
    int flags = mode & WEFT_PORT_INPUT ? O_RDONLY : O_WRONLY | O_CREAT | O_TRUNC;
    file->descriptor = open(path, flags | O_CLOEXEC, 0666);
    if (file->descriptor < 0)
        return errno;
    struct stat status;
    return fstat(file->descriptor, &status) == 0 && S_ISDIR(status.st_mode) ? EISDIR : 0;
}

void weft_port_set_file_gate(weft_vm *vm, weft_file_gate *gate)
{
    ((weft_ports *)weft_module_state(vm, &ports_module))->file_gate = gate;
}

bool weft_port_pass_file_gate(weft_vm *vm, bool changes)
{
    const weft_ports *ports = weft_module_state(vm, &ports_module);
    return !ports->file_gate || ports->file_gate(vm, changes);
}

static weft_port *open_path(weft_vm *vm, const char *path, unsigned mode, bool replace)
{
    if (mode & WEFT_PORT_OUTPUT && !weft_port_pass_file_gate(vm, true))
        path = "/dev/null";
    weft_port *port = weft_port_open_device(vm, path, mode, &file_device, NULL);
    weft_replacement *file = port->channel->data = &port->channel->file;
    bool collected = false;
    for (;;) {
        int error = open_descriptor(file, path, mode, replace);
        if (!error)
            return port;
        if (error == EINTR) {
            weft_vm_poll(vm);
        } else if ((error == EMFILE || error == ENFILE) && !collected) {
            weft_collect(vm);
            collected = true;
        } else {
            (void)shut(vm, port);
            raise_failure(vm, port, error);
        }
    }
}

weft_port *weft_port_open_file(weft_vm *vm, const char *path, unsigned mode)
{
    return open_path(vm, path, mode, false);
}

weft_port *weft_port_open_replacement(weft_vm *vm, const char *path, unsigned mode)
{
    weft_port *port = open_path(vm, path, mode | WEFT_PORT_OUTPUT, true);
    /* PATH may be /dev/stdout, where earlier output belongs first. */
    if (!port->channel->file.target)
        weft_port_flush(vm, weft_port_standard(vm, WEFT_STDOUT));
    return port;
}

void weft_port_close(weft_vm *vm, weft_port *port)
{
    int error = shut(vm, port);
    if (error)
        raise_failure(vm, port, error);
}

void weft_port_commit(weft_vm *vm, weft_port *port, bool durable)
{
    weft_channel *channel = port->channel;
    int error = 0;
    if (channel->file.target) {
        (void)drain(vm, channel);
        error = channel->failure;
        if (!error)
            error = weft_replacement_commit(&channel->file, durable);
    }
    weft_port_close(vm, port);
    if (error)
        raise_failure(vm, port, error);
}

const char *weft_standard_port_name(weft_standard_port which)
{
    static const char *const names[] = {"standard input", "standard output", "standard error"};
    return names[which];
}

static weft_port *open_on_descriptor(weft_vm *vm, weft_standard_port which)
{
    static const unsigned modes[] = {WEFT_PORT_INPUT, WEFT_PORT_OUTPUT,
                                     WEFT_PORT_OUTPUT | WEFT_PORT_EAGER};
    unsigned mode = modes[which] | WEFT_PORT_TEXTUAL | WEFT_PORT_BINARY | WEFT_PORT_STANDARD;
    weft_port *port =
        weft_port_open_device(vm, weft_standard_port_name(which), mode, &standard_device, NULL);
    port->channel->file.descriptor = (int)which;
    port->channel->data = &port->channel->file;
    return port;
}

weft_port *weft_port_standard(weft_vm *vm, weft_standard_port which)
{
    weft_ports *ports = weft_module_state(vm, &ports_module);
    if (!ports->standard[which])
        ports->standard[which] = (ports->open_standard ?: open_on_descriptor)(vm, which);
    return ports->standard[which];
}

void weft_port_set_standard_opener(weft_vm *vm, weft_standard_opener *open)
{
    ((weft_ports *)weft_module_state(vm, &ports_module))->open_standard = open;
}

void weft_port_replace_standard(weft_vm *vm, weft_standard_port which, weft_port *port)
{
    ((weft_ports *)weft_module_state(vm, &ports_module))->standard[which] = port;
    weft_parameter_set(vm, weft_port_parameter(vm, which), weft_object(port));
}

void weft_port_restore_output(weft_vm *vm, weft_standard_port which)
{
    const unsigned needed = WEFT_PORT_OPEN | WEFT_PORT_OUTPUT | WEFT_PORT_TEXTUAL;
    weft_ports *ports = weft_module_state(vm, &ports_module);
    if (!(weft_port_standard(vm, which)->mode & WEFT_PORT_OPEN))
        ports->standard[which] = NULL;
    weft_value current = weft_parameter_value(vm, weft_port_parameter(vm, which));
    if (!weft_has_type(current, WEFT_PORT) ||
        (WEFT_AS(weft_port, current)->mode & needed) != needed)
        weft_port_replace_standard(vm, which, weft_port_standard(vm, which));
}

weft_value weft_port_parameter(weft_vm *vm, weft_standard_port which)
{
    weft_ports *ports = weft_module_state(vm, &ports_module);
    if (!ports->parameters[which])
        ports->parameters[which] =
            weft_parameter_new(vm, weft_object(weft_port_standard(vm, which)), WEFT_FALSE);
    return ports->parameters[which];
}

void weft_ports_flush(weft_vm *vm)
{
    weft_ports *ports = weft_module_state(vm, &ports_module);
    if (ports->standard[WEFT_STDOUT])
        weft_port_flush(vm, ports->standard[WEFT_STDOUT]);
    int error = ports->lost_failure;
    const char *name = ports->lost_name;
    ports->lost_failure = 0;
    for (weft_channel *channel = ports->outputs; channel && !error; channel = channel->next) {
        error = channel->file.target ? 0 : drain(vm, channel);
        name = channel->name;
    }
    if (error) {
        weft_value path = weft_string_from_c(vm, name);
        errno = error;
        weft_raise_errno(vm, path);
    }
}

weft_port *weft_arg_port_slowly(weft_vm *vm, int argc, const weft_value *argv, int index,
                                unsigned mode)
{
    weft_standard_port which = mode & WEFT_PORT_INPUT ? WEFT_STDIN : WEFT_STDOUT;
    weft_value value =
        index < argc ? argv[index] : weft_parameter_value(vm, weft_port_parameter(vm, which));
    unsigned missing = mode;
    if (weft_has_type(value, WEFT_PORT))
        missing &= ~WEFT_AS(weft_port, value)->mode;
    if (!missing)
        return WEFT_AS(weft_port, value);
    if (missing == WEFT_PORT_OPEN && weft_has_type(value, WEFT_PORT))
        WEFT_RAISE(vm, "the port is closed", value);
    const char *kind = mode & WEFT_PORT_TEXTUAL  ? "a textual"
                       : mode & WEFT_PORT_BINARY ? "a binary"
                                                 : "an";
    const char *expected =
        weft_format(vm, "%s %s port", kind, which == WEFT_STDIN ? "input" : "output");
    if (index < argc)
        weft_raise_type(vm, argv, index, expected);
    WEFT_RAISE(vm, weft_format(vm, "the current port must be %s", expected), value);
}

/* Keep prompts before input, and messages in order with the output. */
static void flush_standard_output(weft_vm *vm, const weft_port *port)
{
    weft_port *output = port->channel->ports->standard[WEFT_STDOUT];
    if ((port->mode & WEFT_PORT_STANDARD) && output && output != port)
        weft_port_flush(vm, output);
}

static bool input_arrives(const weft_channel *channel, int milliseconds)
{
    int ready = poll(&(struct pollfd){channel->file.descriptor, POLLIN, 0}, 1, milliseconds);
    return ready > 0 || (ready < 0 && errno != EINTR);
}

/* A signal may come just before a wait, or go to another thread, so no wait is endless. */
static size_t receive(weft_vm *vm, weft_port *port, uint8_t *bytes, size_t room)
{
    weft_channel *channel = port->channel;
    flush_standard_output(vm, port);
    for (;;) {
        weft_vm_poll(vm);
        if (channel->file.descriptor >= 0 && !input_arrives(channel, SIGNAL_CHECK_MILLISECONDS))
            continue;
        errno = 0;
        ptrdiff_t count = channel->device->read(channel->data, bytes, room);
        if (count >= 0) {
            channel->at_end = count == 0;
            return (size_t)count;
        }
        if (errno != EINTR)
            raise_failure(vm, port, errno ? errno : EIO);
    }
}

/* Move the unread bytes to the front of a buffer that has room after them. */
static void make_room_to_read(weft_vm *vm, weft_port *port)
{
    weft_channel *channel = port->channel;
    if (port->mode & WEFT_PORT_TEXTUAL)
        weft_port_locate(port);
    size_t unread = (size_t)(channel->end - channel->at);
    if (unread == channel->capacity) {
        size_t capacity = unread ? 2 * unread : BUFFER_BYTES;
        /* The heap's limit must also stop an endless line. */
        if (unread)
            (void)weft_allocate_bytes(vm, capacity);
        uint8_t *larger = realloc(channel->start, capacity);
        if (!larger)
            weft_throw(vm, vm->out_of_memory);
        channel->start = larger;
        channel->capacity = capacity;
    } else if (channel->at != channel->start) {
        memmove(channel->start, channel->at, unread);
    }
    channel->at = channel->done = channel->start;
    channel->end = channel->start + unread;
}

/* False while too few bytes have come to tell. */
static bool skip_bom(weft_channel *channel)
{
    static const uint8_t bom[] = {0xef, 0xbb, 0xbf};
    size_t unread = (size_t)(channel->end - channel->at);
    if (memcmp(channel->at, bom, unread < sizeof bom ? unread : sizeof bom) != 0)
        return true;
    if (unread < sizeof bom)
        return channel->at_end;
    channel->done = channel->at += sizeof bom;
    return true;
}

/* Add what one read of the device gives to the buffer. */
static void read_once(weft_vm *vm, weft_port *port)
{
    weft_channel *channel = port->channel;
    make_room_to_read(vm, port);
    size_t room = channel->capacity - (size_t)(channel->end - channel->start);
    channel->end += receive(vm, port, channel->end, room);
    if (channel->skips_bom && skip_bom(channel))
        channel->skips_bom = false;
    if (channel->skips_feed && channel->at != channel->end && *channel->at == '\n')
        channel->at++;
    channel->skips_feed = false;
}

bool weft_port_fill(weft_vm *vm, weft_port *port, size_t count)
{
    const weft_channel *channel = port->channel;
    while ((size_t)(channel->end - channel->at) < count || channel->skips_bom) {
        if (!channel->device || channel->at_end)
            return false;
        read_once(vm, port);
    }
    return true;
}

size_t weft_port_read(weft_vm *vm, weft_port *port, void *bytes, size_t count)
{
    weft_channel *channel = port->channel;
    uint8_t *to = bytes;
    size_t total = 0;
    while (total < count) {
        size_t wanted = count - total;
        if (channel->at == channel->end && wanted >= BUFFER_BYTES && channel->device &&
            !channel->at_end && !channel->skips_bom && !channel->skips_feed) {
            total += receive(vm, port, to + total, wanted);
            continue;
        }
        if (!weft_port_fill(vm, port, 1))
            break;
        size_t unread = (size_t)(channel->end - channel->at);
        size_t part = unread < wanted ? unread : wanted;
        memcpy(to + total, channel->at, part);
        channel->at += part;
        total += part;
    }
    return total;
}

bool weft_port_ready(weft_vm *vm, weft_port *port)
{
    const weft_channel *channel = port->channel;
    if (channel->file.descriptor < 0)
        return true;
    /* What has come may be only the LF to skip. */
    if (channel->skips_feed && input_arrives(channel, 0))
        read_once(vm, port);
    return channel->at != channel->end || channel->at_end || input_arrives(channel, 0);
}

void weft_port_flush(weft_vm *vm, weft_port *port)
{
    if (!port->channel->device || port->channel->at == port->channel->start)
        return;
    flush_standard_output(vm, port);
    int error = drain(vm, port->channel);
    if (error)
        raise_failure(vm, port, error);
}

static void grow_memory(weft_vm *vm, weft_port *port, size_t count)
{
    weft_channel *channel = port->channel;
    size_t used = weft_port_size(port);
    size_t capacity = 2 * used + count + 1;
    channel->start = memcpy(weft_allocate_bytes(vm, capacity), channel->start, used);
    channel->at = channel->start + used;
    channel->end = channel->start + capacity;
}

static void start_output(weft_vm *vm, weft_port *port)
{
    weft_channel *channel = port->channel;
    channel->start = channel->at = channel->done = malloc(BUFFER_BYTES);
    if (!channel->start)
        weft_throw(vm, vm->out_of_memory);
    channel->end = channel->start + BUFFER_BYTES;
    if (channel->file.descriptor >= 0 && isatty(channel->file.descriptor))
        port->mode |= WEFT_PORT_EAGER;
}

static void write_unbuffered(weft_vm *vm, weft_port *port, const uint8_t *bytes, size_t count)
{
    flush_standard_output(vm, port);
    uint8_t *from = (uint8_t *)bytes;
    int error;
    while ((error = send_bytes(port->channel, &from, bytes + count)) == EINTR)
        weft_vm_poll(vm);
    if (error) {
        port->channel->failure = error;
        raise_failure(vm, port, error);
    }
}

void weft_port_write_slowly(weft_vm *vm, weft_port *port, const void *bytes, size_t count)
{
    weft_channel *channel = port->channel;
    if (!channel->device)
        grow_memory(vm, port, count);
    else if (!channel->start)
        start_output(vm, port);
    else
        weft_port_flush(vm, port);
    if (count < (size_t)(channel->end - channel->at))
        channel->at = mempcpy(channel->at, bytes, count);
    else
        write_unbuffered(vm, port, bytes, count);
}

bool weft_port_at_line_start(const weft_port *port)
{
    const weft_channel *channel = port->channel;
    return channel->at == channel->start ? channel->column == 0 : channel->at[-1] == '\n';
}

const char *weft_port_text(weft_vm *vm, weft_port *port)
{
    weft_port_write_byte(vm, port, 0);
    port->channel->at--;
    return (const char *)port->channel->start;
}
