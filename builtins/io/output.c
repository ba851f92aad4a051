/* output.c: primitives that write to ports. */
#include "src/printer.h"
#include "src/text.h"

#include <errno.h>

enum { TEXT = WEFT_PORT_OUTPUT | WEFT_PORT_TEXTUAL, BYTES = WEFT_PORT_OUTPUT | WEFT_PORT_BINARY };

static weft_value print(weft_vm *vm, int argc, const weft_value *argv, weft_print_style style)
{
    weft_port *port = weft_arg_port(vm, argc, argv, 1, TEXT);
    weft_print(vm, port, argv[0], style);
    return weft_port_settle(vm, port);
}

WEFT_PRIMITIVE(display, "display", "object [port]", 1, 2,
               "Write OBJECT for people to read: strings, characters and symbols appear bare.")
{
    return print(vm, argc, argv, WEFT_PRINT_DISPLAY);
}

WEFT_PRIMITIVE(write, "write", "object [port]", 1, 2,
               "Write OBJECT so that `read' gives it back. Only cycles get datum labels.")
{
    return print(vm, argc, argv, WEFT_PRINT_WRITE);
}

WEFT_PRIMITIVE(write_shared, "write-shared", "object [port]", 1, 2,
               "Like `write', with a datum label on every pair or vector that occurs twice.")
{
    return print(vm, argc, argv, WEFT_PRINT_SHARED);
}

WEFT_PRIMITIVE(write_simple, "write-simple", "object [port]", 1, 2,
               "Like `write', with no datum labels. On circular data it never ends.")
{
    return print(vm, argc, argv, WEFT_PRINT_SIMPLE);
}

WEFT_PRIMITIVE(newline, "newline", "[port]", 0, 1, "Write a line feed to PORT.")
{
    weft_port *port = weft_arg_port(vm, argc, argv, 0, TEXT);
    weft_port_write_byte(vm, port, '\n');
    return weft_port_settle(vm, port);
}

WEFT_PRIMITIVE(fresh_line, "fresh-line", "[port]", 0, 1,
               "Write a line feed to PORT unless it is at the start of a line.")
{
    weft_port *port = weft_arg_port(vm, argc, argv, 0, TEXT);
    if (!weft_port_at_line_start(port))
        weft_port_write_byte(vm, port, '\n');
    return weft_port_settle(vm, port);
}

static __attribute__((noinline)) weft_value write_char_slowly(weft_vm *vm, int argc,
                                                              const weft_value *argv)
{
    uint32_t code_point = weft_arg_char(vm, argv, 0);
    weft_port *port = weft_arg_port(vm, argc, argv, 1, TEXT);
    weft_port_write_char(vm, port, code_point);
    return weft_port_settle(vm, port);
}

WEFT_PRIMITIVE(write_char, "write-char", "char [port]", 1, 2, "Write CHAR to PORT, as UTF-8.")
{
    if (argc == 2 && weft_is_char(argv[0]) && weft_char_value(argv[0]) < 0x80 &&
        weft_is_open_port(argv[1], TEXT)) {
        const weft_port *port = WEFT_AS(weft_port, argv[1]);
        weft_channel *channel = port->channel;
        if (WEFT_LIKELY(channel->at != channel->end && !(port->mode & WEFT_PORT_EAGER))) {
            *channel->at++ = (uint8_t)weft_char_value(argv[0]);
            return WEFT_VOID;
        }
    }
    return write_char_slowly(vm, argc, argv);
}

WEFT_PRIMITIVE(write_string, "write-string", "string [port [start [end]]]", 1, 4,
               "Write the characters of STRING to PORT, as UTF-8.")
{
    weft_value string = weft_arg_string(vm, argv, 0);
    weft_port *port = weft_arg_port(vm, argc, argv, 1, TEXT);
    weft_port_write_string(vm, port, string, weft_arg_span(vm, argc, argv, 2, weft_length(string)));
    return weft_port_settle(vm, port);
}

WEFT_PRIMITIVE(write_u8, "write-u8", "byte [port]", 1, 2, "Write BYTE to PORT.")
{
    uint8_t byte = (uint8_t)weft_arg_between(vm, argv, 0, 0, UINT8_MAX);
    weft_port *port = weft_arg_port(vm, argc, argv, 1, BYTES);
    weft_port_write_byte(vm, port, byte);
    return weft_port_settle(vm, port);
}

WEFT_PRIMITIVE(write_bytevector, "write-bytevector", "bytevector [port [start [end]]]", 1, 4,
               "Write the bytes of BYTEVECTOR to PORT.")
{
    weft_value bytes = weft_arg_bytevector(vm, argv, 0);
    weft_port *port = weft_arg_port(vm, argc, argv, 1, BYTES);
    weft_span span = weft_arg_span(vm, argc, argv, 2, weft_length(bytes));
    weft_port_write(vm, port, (uint8_t *)weft_bytes(bytes) + span.start, span.end - span.start);
    return weft_port_settle(vm, port);
}

WEFT_PRIMITIVE(flush_output_port, "flush-output-port", "[port]", 0, 1,
               "Hand what PORT has buffered to the operating system.")
{
    weft_port *port = weft_arg_port(vm, argc, argv, 0, WEFT_PORT_OUTPUT);
    weft_port_flush(vm, port);
    const weft_port_device *device = port->channel->device;
    int error = device && device->flush ? device->flush(port->channel->data) : 0;
    if (error) {
        errno = error;
        weft_raise_errno(vm, port->name);
    }
    return WEFT_VOID;
}

WEFT_PRIMITIVE(write_briefly, "%write-briefly", "object limit", 2, 2,
               "Return OBJECT as `write' shows it, cut after about LIMIT bytes.")
{
    size_t limit = (size_t)weft_arg_between(vm, argv, 1, 1, 1 << 24);
    return weft_string_from_c(vm, weft_write_briefly(vm, argv[0], limit));
}

WEFT_PRIMITIVE(write_start, "%write-start", "object limit", 2, 2,
               "Like %write-briefly, with datum labels and nothing abridged before the cut.")
{
    size_t limit = (size_t)weft_arg_between(vm, argv, 1, 1, 1 << 24);
    return weft_string_from_c(vm, weft_write_start(vm, argv[0], limit));
}

WEFT_PRIMITIVE(error_summary, "%error-summary", "raised", 1, 1,
               "Return the message and irritants of RAISED as one line.")
{
    return weft_string_from_c(vm, weft_error_summary(vm, argv[0]));
}
