/* port.h: buffered input and output. Every port moves bytes; a textual one holds UTF-8.
 *
 * Functions that take the interpreter may raise. Those that read or write expect a port that is
 * open in that direction, as weft_arg_port gives. */
#ifndef WEFT_PORT_H
#define WEFT_PORT_H

#include "src/primitive.h"
#include "src/replacement.h"

enum {
    WEFT_PORT_INPUT = 1,
    WEFT_PORT_OUTPUT = 2,
    WEFT_PORT_TEXTUAL = 4,
    WEFT_PORT_BINARY = 8,
    WEFT_PORT_OPEN = 16,
    WEFT_PORT_EAGER = 32,      /* flush after every output procedure */
    WEFT_PORT_FOLD_CASE = 64,  /* #!fold-case has been read */
    WEFT_PORT_STANDARD = 128,  /* on descriptor 0, 1 or 2 */
    WEFT_PORT_PIPE_EXIT = 256, /* when the reader has gone, `exit' instead of raising */
    WEFT_PORT_BY_LINE = 512,   /* though eager, wait for the end of a line */
};

/* Where a port's bytes come from or go. READ and WRITE are like the system calls: a count, 0 at the
 * end of input, or -1 with errno. CLOSE is optional and gives 0 or an errno value. None of them may
 * raise or call into the interpreter. */
typedef struct weft_port_device {
    ptrdiff_t (*read)(void *data, void *bytes, size_t count);
    ptrdiff_t (*write)(void *data, const void *bytes, size_t count);
    int (*close)(void *data);
    int (*flush)(void *data); /* optional, like CLOSE: flush-output-port has been called */
} weft_port_device;

/* A port's buffer. With a device it is not collected memory, so that a destructor can flush it. */
typedef struct weft_channel {
    uint8_t *at;    /* the next byte to read or write */
    uint8_t *end;   /* of the bytes to read, or of the room to write */
    uint8_t *start; /* of the buffer */
    uint8_t *done;  /* input before it is in LINE and COLUMN; output before it has been written */
    size_t capacity;
    size_t line; /* both from 0; output keeps only whether COLUMN is 0 */
    size_t column;
    uint8_t last_done; /* of input: the byte before DONE, which may have left the buffer */
    bool at_end;       /* the device has reported an end that the program has not yet seen */
    bool skips_bom;    /* nothing has been read yet from this text */
    bool skips_feed;   /* a line has ended at a CR, the last byte that had come; an LF may follow */
    bool erases_line;  /* the terminal's line has text that is to go before the next write */
    int failure;       /* the errno value of a write that lost data */
    const weft_port_device *device; /* NULL in memory */
    void *data;
    weft_replacement file; /* its descriptor is -1 unless this is a file */
    struct weft_ports *ports;
    struct weft_channel *next, **link; /* in the list of output channels */
    char name[];
} weft_channel;

typedef struct weft_port {
    uint64_t header;
    weft_channel *channel;
    unsigned mode;     /* WEFT_PORT_ bits */
    weft_value name;   /* a string, or #f in memory */
    weft_value handle; /* the foreign object that owns a channel with a device, or #f */
} weft_port;

/* Opening. MODE is a direction with WEFT_PORT_TEXTUAL, WEFT_PORT_BINARY or both. weft_object(port)
 * is the Scheme value. The collector closes a port that is dropped. */

/* BYTES are not copied, and must last as long as the port: collected memory does. */
weft_port *weft_port_open_bytes(weft_vm *vm, const void *bytes, size_t count, unsigned mode);
/* Output that accumulates. */
weft_port *weft_port_open_memory(weft_vm *vm, unsigned mode);
/* DEVICE must outlive the port. If this raises, DATA is still the caller's. */
weft_port *weft_port_open_device(weft_vm *vm, const char *name, unsigned mode,
                                 const weft_port_device *device, void *data);
weft_port *weft_port_open_file(weft_vm *vm, const char *path, unsigned mode);
/* Output that replaces PATH at weft_port_commit. Closed or dropped before, it changes nothing. */
weft_port *weft_port_open_replacement(weft_vm *vm, const char *path, unsigned mode);

/* Flush, close, and put the file in place; see weft_replacement_commit. Any other port is closed.
 */
void weft_port_commit(weft_vm *vm, weft_port *port, bool durable);
void weft_port_close(weft_vm *vm, weft_port *port);

/* -1 unless PORT is an open file. Flush before writing to it directly. */
static inline int weft_port_descriptor(const weft_port *port)
{
    return port->channel->file.descriptor;
}

/* For processes that run one program together. GATE is called whenever the program names a file,
 * and again with CHANGES before one is written or deleted. False means that another process makes
 * the change, and this one only pretends to. */
typedef bool weft_file_gate(weft_vm *vm, bool changes);
void weft_port_set_file_gate(weft_vm *vm, weft_file_gate *gate);
bool weft_port_pass_file_gate(weft_vm *vm, bool changes);

/* The current ports */

typedef enum weft_standard_port { WEFT_STDIN, WEFT_STDOUT, WEFT_STDERR } weft_standard_port;

/* current-input-port and its kin. To redirect one, use weft_parameter_set. */
weft_value weft_port_parameter(weft_vm *vm, weft_standard_port which);
/* The port on that descriptor, whatever the current one is. */
weft_port *weft_port_standard(weft_vm *vm, weft_standard_port which);
const char *weft_standard_port_name(weft_standard_port which);

/* For a host: have OPEN make the standard ports when they are first used, or put PORT in the place
 * of one, and make it current. */
typedef weft_port *weft_standard_opener(weft_vm *vm, weft_standard_port which);
void weft_port_set_standard_opener(weft_vm *vm, weft_standard_opener *open);
void weft_port_replace_standard(weft_vm *vm, weft_standard_port which, weft_port *port);
/* Open the standard port WHICH again if it is closed, and make it current if the current one
 * cannot take text. */
void weft_port_restore_output(weft_vm *vm, weft_standard_port which);

/* Flush every output port. Raises if output was lost, now or when a dropped port was closed. */
void weft_ports_flush(weft_vm *vm);

static inline bool weft_is_open_port(weft_value value, unsigned mode)
{
    mode |= WEFT_PORT_OPEN;
    return weft_has_type(value, WEFT_PORT) && (WEFT_AS(weft_port, value)->mode & mode) == mode;
}

weft_port *weft_arg_port_slowly(weft_vm *vm, int argc, const weft_value *argv, int index,
                                unsigned mode);

/* An open port with every bit of MODE; the current one when there is no argument at INDEX. */
static inline weft_port *weft_arg_port(weft_vm *vm, int argc, const weft_value *argv, int index,
                                       unsigned mode)
{
    if (index < argc && weft_is_open_port(argv[index], mode))
        return WEFT_AS(weft_port, argv[index]);
    return weft_arg_port_slowly(vm, argc, argv, index, mode | WEFT_PORT_OPEN);
}

/* Input */

/* Read until at least COUNT bytes are buffered from channel->at on; false if the input ends first.
 * The buffer may move. */
bool weft_port_fill(weft_vm *vm, weft_port *port, size_t count);

/* The byte at OFFSET from the next one, or -1 past the end. */
static inline int weft_port_peek(weft_vm *vm, weft_port *port, size_t offset)
{
    weft_channel *channel = port->channel;
    if (WEFT_LIKELY((size_t)(channel->end - channel->at) > offset) ||
        weft_port_fill(vm, port, offset + 1))
        return channel->at[offset];
    return -1;
}

/* The eof object. Once it has been given out, a terminal can be read again. */
static inline weft_value weft_port_take_end(weft_port *port)
{
    port->channel->at_end = false;
    return WEFT_EOF;
}

/* The character that starts at byte OFFSET, or -1 past the end. Bad UTF-8 is skipped, and raises.
 */
int32_t weft_port_peek_char(weft_vm *vm, weft_port *port, size_t offset, size_t *bytes);
/* Consume BYTES buffered bytes, as a string. */
weft_value weft_port_take_string(weft_vm *vm, weft_port *port, size_t bytes);
/* A string without its LF, CR or CRLF, or the eof object. It does not wait for the LF of a CRLF. */
weft_value weft_port_read_line(weft_vm *vm, weft_port *port);
/* Fewer than COUNT only at the end of the input. */
size_t weft_port_read(weft_vm *vm, weft_port *port, void *bytes, size_t count);
/* Whether a byte, or the end, can be read without waiting. */
bool weft_port_ready(weft_vm *vm, weft_port *port);
/* Bring channel->line and channel->column up to the next byte. */
void weft_port_locate(weft_port *port);

/* Output */

void weft_port_write_slowly(weft_vm *vm, weft_port *port, const void *bytes, size_t count);

static inline void weft_port_write(weft_vm *vm, weft_port *port, const void *bytes, size_t count)
{
    weft_channel *channel = port->channel;
    if (WEFT_LIKELY(count < (size_t)(channel->end - channel->at))) {
        memcpy(channel->at, bytes, count);
        channel->at += count;
    } else {
        weft_port_write_slowly(vm, port, bytes, count);
    }
}

static inline void weft_port_write_byte(weft_vm *vm, weft_port *port, uint8_t byte)
{
    weft_port_write(vm, port, &byte, 1);
}

static inline void weft_port_write_text(weft_vm *vm, weft_port *port, const char *text)
{
    weft_port_write(vm, port, text, strlen(text));
}

void weft_port_write_char(weft_vm *vm, weft_port *port, uint32_t code_point);
void weft_port_write_string(weft_vm *vm, weft_port *port, weft_value string, weft_span span);
void weft_port_flush(weft_vm *vm, weft_port *port);

/* Whether the last byte written, if any, was a newline. */
bool weft_port_at_line_start(const weft_port *port);

/* Every primitive that writes ends with this, so that a terminal shows the text at once. */
static inline weft_value weft_port_settle(weft_vm *vm, weft_port *port)
{
    if (WEFT_UNLIKELY(port->mode & WEFT_PORT_EAGER) &&
        (!(port->mode & WEFT_PORT_BY_LINE) || weft_port_at_line_start(port)))
        weft_port_flush(vm, port);
    return WEFT_VOID;
}

/* How many bytes a port in memory has accumulated. They start at channel->start. */
static inline size_t weft_port_size(const weft_port *port)
{
    return (size_t)(port->channel->at - port->channel->start);
}

/* What a port in memory has accumulated, with a final zero byte. Writing more invalidates it. */
const char *weft_port_text(weft_vm *vm, weft_port *port);

#endif
