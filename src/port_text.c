/* port_text.c: characters and lines on top of a port's bytes. */
#include "src/port.h"

#include "src/text.h"

#include <unistr.h>

enum { PIECE_BYTES = 256 };

/* Sixteen bytes that the compiler handles at once. */
typedef uint8_t byte_lanes __attribute__((vector_size(16), aligned(1)));

/* CRLF counts once, at its CR. Of vectors it gives -1 in each lane where a line ends. */
#define ENDS_LINE(before, byte) (((byte) == '\r') | (((byte) == '\n') & ((before) != '\r')))

/* The byte before FROM is read too. */
static size_t count_line_ends(const uint8_t *from, const uint8_t *end)
{
    size_t count = 0;
    while (end - from >= PIECE_BYTES) {
        byte_lanes sums = {0};
        for (int i = 0; i < PIECE_BYTES / 16; i++, from += 16)
            sums -=
                (byte_lanes)ENDS_LINE(*(const byte_lanes *)(from - 1), *(const byte_lanes *)from);
        for (int i = 0; i < 16; i++)
            count += sums[i];
    }
    for (; from < end; from++)
        count += ENDS_LINE(from[-1], *from);
    return count;
}

void weft_port_locate(weft_port *port)
{
    weft_channel *channel = port->channel;
    const uint8_t *from = channel->at;
    if (from == channel->done)
        return;
    size_t columns = 0;
    for (; from > channel->done && from[-1] != '\n' && from[-1] != '\r'; from--)
        columns += (from[-1] & 0xc0) != 0x80;
    channel->column = from > channel->done ? columns : channel->column + columns;
    channel->line +=
        ENDS_LINE(channel->last_done, *channel->done) + count_line_ends(channel->done + 1, from);
    channel->last_done = channel->at[-1];
    channel->done = channel->at;
}

/* The byte at OFFSET is bad. It is consumed, so that a handler that reads on makes progress. */
static _Noreturn void raise_encoding(weft_vm *vm, weft_port *port, size_t offset)
{
    weft_channel *channel = port->channel;
    channel->at += offset;
    weft_port_locate(port);
    const char *message = weft_format(vm, "the text is not UTF-8 (byte #x%02x in line %zu)",
                                      *channel->at++, channel->line + 1);
    weft_raise_with(vm, "read", "save the file as UTF-8, or open it as a binary file", message,
                    port->name != WEFT_FALSE, &port->name);
}

int32_t weft_port_peek_char(weft_vm *vm, weft_port *port, size_t offset, size_t *bytes)
{
    int first = weft_port_peek(vm, port, offset);
    *bytes = first >= 0;
    if (first < 0x80)
        return first;
    const weft_channel *channel = port->channel;
    for (;;) {
        ucs4_t code_point;
        size_t unread = (size_t)(channel->end - channel->at);
        int length = u8_mbtoucr(&code_point, channel->at + offset, unread - offset);
        if (length > 0) {
            *bytes = (size_t)length;
            return (int32_t)code_point;
        }
        bool incomplete = length == -2;
        if (!incomplete || !weft_port_fill(vm, port, unread + 1))
            raise_encoding(vm, port, offset);
    }
}

weft_value weft_port_take_string(weft_vm *vm, weft_port *port, size_t bytes)
{
    weft_channel *channel = port->channel;
    const char *text = bytes ? (const char *)channel->at : "";
    weft_value string = weft_string_from_valid_utf8(vm, text, bytes);
    if (string == WEFT_FALSE)
        raise_encoding(vm, port, (size_t)(u8_check(channel->at, bytes) - channel->at));
    channel->at += bytes;
    return string;
}

/* The offset of the first line ending, or of the end of the input. */
static size_t line_bytes(weft_vm *vm, weft_port *port)
{
    const weft_channel *channel = port->channel;
    size_t offset = 0;
    while (weft_port_peek(vm, port, offset) >= 0) {
        const uint8_t *from = channel->at + offset;
        size_t count = (size_t)(channel->end - from);
        count = count < PIECE_BYTES ? count : PIECE_BYTES;
        const uint8_t *feed = memchr(from, '\n', count);
        const uint8_t *carriage = memchr(from, '\r', feed ? (size_t)(feed - from) : count);
        if (carriage || feed)
            return (size_t)((carriage ? carriage : feed) - channel->at);
        offset += count;
    }
    return offset;
}

weft_value weft_port_read_line(weft_vm *vm, weft_port *port)
{
    if (weft_port_peek(vm, port, 0) < 0)
        return weft_port_take_end(port);
    weft_value line = weft_port_take_string(vm, port, line_bytes(vm, port));
    weft_channel *channel = port->channel;
    if (channel->at != channel->end && *channel->at++ == '\r') {
        channel->skips_feed = channel->at == channel->end;
        channel->at += !channel->skips_feed && *channel->at == '\n';
    }
    return line;
}

void weft_port_write_char(weft_vm *vm, weft_port *port, uint32_t code_point)
{
    if (code_point < 0x80) {
        weft_port_write_byte(vm, port, (uint8_t)code_point);
        return;
    }
    uint8_t bytes[WEFT_LONGEST_CHAR_BYTES];
    weft_port_write(vm, port, bytes, (size_t)(weft_char_encode(bytes, code_point) - bytes));
}

void weft_port_write_string(weft_vm *vm, weft_port *port, weft_value string, weft_span span)
{
    if (span.start == span.end)
        return;
    const uint8_t *narrow = weft_string_characters(string);
    if (!weft_string_is_wide(string) && weft_is_ascii(narrow + span.start, span.end - span.start)) {
        weft_port_write(vm, port, narrow + span.start, span.end - span.start);
        return;
    }
    for (size_t start = span.start; start < span.end; start += PIECE_BYTES) {
        uint8_t piece[PIECE_BYTES * WEFT_LONGEST_CHAR_BYTES];
        size_t end = span.end - start < PIECE_BYTES ? span.end : start + PIECE_BYTES;
        weft_port_write(vm, port, piece,
                        (size_t)(weft_string_encode(piece, string, start, end) - piece));
    }
}
