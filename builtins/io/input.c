/* input.c: primitives that read from ports. */
#include "src/reader.h"

enum { TEXT = WEFT_PORT_INPUT | WEFT_PORT_TEXTUAL, BYTES = WEFT_PORT_INPUT | WEFT_PORT_BINARY };

/* read-bytevector trusts a count up to this; beyond it, memory grows with what really arrives. */
enum { TRUSTED_BYTES = 1 << 20 };

WEFT_PRIMITIVE(eof_object, "eof-object", "", 0, 0,
               "Return the object that stands for the end of the input.")
{
    return WEFT_EOF;
}

WEFT_PRIMITIVE(is_eof_object, "eof-object?", "object", 1, 1,
               "Return whether OBJECT stands for the end of the input.")
{
    return weft_boolean(argv[0] == WEFT_EOF);
}

WEFT_PRIMITIVE(read, "read", "[port]", 0, 1,
               "Return the next datum written in PORT, or the eof object.\n"
               "(read (open-input-string \"#(1 2) 3\")) => #(1 2)")
{
    return weft_read(vm, weft_arg_port(vm, argc, argv, 0, TEXT), NULL);
}

static __attribute__((noinline)) weft_value next_char_slowly(weft_vm *vm, int argc,
                                                             const weft_value *argv, bool consume)
{
    weft_port *port = weft_arg_port(vm, argc, argv, 0, TEXT);
    size_t bytes;
    int32_t code_point = weft_port_peek_char(vm, port, 0, &bytes);
    if (code_point < 0)
        return consume ? weft_port_take_end(port) : WEFT_EOF;
    if (consume)
        port->channel->at += bytes;
    return weft_char((uint32_t)code_point);
}

static inline weft_value next_char(weft_vm *vm, int argc, const weft_value *argv, bool consume)
{
    if (argc == 1 && weft_is_open_port(argv[0], TEXT)) {
        weft_channel *channel = WEFT_AS(weft_port, argv[0])->channel;
        uint8_t *at = channel->at;
        if (WEFT_LIKELY(at != channel->end && *at < 0x80)) {
            channel->at = at + consume;
            return weft_char(*at);
        }
    }
    return next_char_slowly(vm, argc, argv, consume);
}

WEFT_PRIMITIVE(read_char, "read-char", "[port]", 0, 1,
               "Return the next character of PORT, or the eof object.")
{
    return next_char(vm, argc, argv, true);
}

WEFT_PRIMITIVE(peek_char, "peek-char", "[port]", 0, 1,
               "Return what read-char would, and leave it to be read.")
{
    return next_char(vm, argc, argv, false);
}

WEFT_PRIMITIVE(read_line, "read-line", "[port]", 0, 1,
               "Return the next line of PORT without its LF, CR or CRLF, or the eof object.\n"
               "(read-line (open-input-string \"one\\r\\ntwo\")) => \"one\"")
{
    return weft_port_read_line(vm, weft_arg_port(vm, argc, argv, 0, TEXT));
}

WEFT_PRIMITIVE(read_string, "read-string", "count [port]", 1, 2,
               "Return the next COUNT characters of PORT, fewer if it ends, or the eof object.")
{
    size_t count = weft_arg_size(vm, argv, 0);
    weft_port *port = weft_arg_port(vm, argc, argv, 1, TEXT);
    if (count > 0 && weft_port_peek(vm, port, 0) < 0)
        return weft_port_take_end(port);
    size_t offset = 0;
    for (int byte; count > 0 && (byte = weft_port_peek(vm, port, offset)) >= 0; count--) {
        size_t bytes = 1;
        if (byte >= 0x80)
            weft_port_peek_char(vm, port, offset, &bytes);
        offset += bytes;
    }
    return weft_port_take_string(vm, port, offset);
}

WEFT_PRIMITIVE(is_char_ready, "char-ready?", "[port]", 0, 1,
               "Return whether input, or its end, is waiting on the textual PORT.")
{
    return weft_boolean(weft_port_ready(vm, weft_arg_port(vm, argc, argv, 0, TEXT)));
}

WEFT_PRIMITIVE(is_u8_ready, "u8-ready?", "[port]", 0, 1,
               "Return whether input, or its end, is waiting on the binary PORT.")
{
    return weft_boolean(weft_port_ready(vm, weft_arg_port(vm, argc, argv, 0, BYTES)));
}

WEFT_PRIMITIVE(read_u8, "read-u8", "[port]", 0, 1,
               "Return the next byte of PORT, or the eof object.")
{
    weft_port *port = weft_arg_port(vm, argc, argv, 0, BYTES);
    if (weft_port_peek(vm, port, 0) < 0)
        return weft_port_take_end(port);
    return weft_fixnum(*port->channel->at++);
}

WEFT_PRIMITIVE(peek_u8, "peek-u8", "[port]", 0, 1,
               "Return what read-u8 would, and leave it to be read.")
{
    int byte = weft_port_peek(vm, weft_arg_port(vm, argc, argv, 0, BYTES), 0);
    return byte < 0 ? WEFT_EOF : weft_fixnum(byte);
}

static weft_value resize(weft_vm *vm, weft_value bytes, size_t kept, size_t length)
{
    weft_value copy = weft_numeric_vector_new(vm, WEFT_BYTEVECTOR, length);
    memcpy(weft_bytes(copy), weft_bytes(bytes), kept);
    return copy;
}

WEFT_PRIMITIVE(read_bytevector, "read-bytevector", "count [port]", 1, 2,
               "Return the next COUNT bytes of PORT, fewer if it ends, or the eof object.")
{
    size_t count = weft_arg_size(vm, argv, 0);
    weft_port *port = weft_arg_port(vm, argc, argv, 1, BYTES);
    size_t room = count < TRUSTED_BYTES ? count : TRUSTED_BYTES;
    weft_value bytes = weft_numeric_vector_new(vm, WEFT_BYTEVECTOR, room);
    for (size_t total = 0;; bytes = resize(vm, bytes, total, room)) {
        total += weft_port_read(vm, port, (uint8_t *)weft_bytes(bytes) + total, room - total);
        if (total == count)
            return bytes;
        if (total < room)
            return total ? resize(vm, bytes, total, total) : weft_port_take_end(port);
        room = count / 4 < room ? count : 4 * room;
    }
}

WEFT_PRIMITIVE(read_bytevector_into, "read-bytevector!", "bytevector [port [start [end]]]", 1, 4,
               "Fill BYTEVECTOR from PORT. Return the number of bytes read, or the eof object.")
{
    weft_value bytes = weft_arg_bytevector(vm, argv, 0);
    weft_port *port = weft_arg_port(vm, argc, argv, 1, BYTES);
    weft_span span = weft_arg_span(vm, argc, argv, 2, weft_length(bytes));
    size_t wanted = span.end - span.start;
    size_t count = weft_port_read(vm, port, (uint8_t *)weft_bytes(bytes) + span.start, wanted);
    return count == 0 && wanted > 0 ? weft_port_take_end(port) : weft_fixnum((int64_t)count);
}
