/* port.c: primitives that make, close and ask about ports. */
#include "src/port.h"
#include "src/text.h"

static bool has_mode(weft_value value, unsigned mode)
{
    return weft_has_type(value, WEFT_PORT) && (WEFT_AS(weft_port, value)->mode & mode) == mode;
}

/* A port of that MODE, open or not. */
static weft_port *arg_any_port(weft_vm *vm, const weft_value *argv, unsigned mode,
                               const char *expected)
{
    if (!has_mode(argv[0], mode))
        weft_raise_type(vm, argv, 0, expected);
    return WEFT_AS(weft_port, argv[0]);
}

static weft_port *arg_memory_port(weft_vm *vm, const weft_value *argv, unsigned mode,
                                  const char *expected)
{
    weft_port *port = arg_any_port(vm, argv, mode | WEFT_PORT_OUTPUT, expected);
    if (port->handle != WEFT_FALSE)
        weft_raise_type(vm, argv, 0, expected);
    return port;
}

WEFT_PRIMITIVE(is_port, "port?", "object", 1, 1, "Return whether OBJECT is a port.")
{
    return weft_boolean(has_mode(argv[0], 0));
}

WEFT_PRIMITIVE(is_input_port, "input-port?", "object", 1, 1,
               "Return whether OBJECT is an input port.")
{
    return weft_boolean(has_mode(argv[0], WEFT_PORT_INPUT));
}

WEFT_PRIMITIVE(is_output_port, "output-port?", "object", 1, 1,
               "Return whether OBJECT is an output port.")
{
    return weft_boolean(has_mode(argv[0], WEFT_PORT_OUTPUT));
}

WEFT_PRIMITIVE(is_textual_port, "textual-port?", "object", 1, 1,
               "Return whether OBJECT is a port for characters.")
{
    return weft_boolean(has_mode(argv[0], WEFT_PORT_TEXTUAL));
}

WEFT_PRIMITIVE(is_binary_port, "binary-port?", "object", 1, 1,
               "Return whether OBJECT is a port for bytes. The standard ports take both bytes\n"
               "and characters.")
{
    return weft_boolean(has_mode(argv[0], WEFT_PORT_BINARY));
}

WEFT_PRIMITIVE(is_input_port_open, "input-port-open?", "port", 1, 1,
               "Return whether PORT is open for input.")
{
    arg_any_port(vm, argv, 0, "a port");
    return weft_boolean(has_mode(argv[0], WEFT_PORT_INPUT | WEFT_PORT_OPEN));
}

WEFT_PRIMITIVE(is_output_port_open, "output-port-open?", "port", 1, 1,
               "Return whether PORT is open for output.")
{
    arg_any_port(vm, argv, 0, "a port");
    return weft_boolean(has_mode(argv[0], WEFT_PORT_OUTPUT | WEFT_PORT_OPEN));
}

WEFT_PRIMITIVE(close_port, "close-port", "port", 1, 1,
               "Flush and close PORT. Closing it again does nothing.")
{
    weft_port_close(vm, arg_any_port(vm, argv, 0, "a port"));
    return WEFT_VOID;
}

WEFT_PRIMITIVE(close_input_port, "close-input-port", "port", 1, 1, "Close the input port PORT.")
{
    weft_port_close(vm, arg_any_port(vm, argv, WEFT_PORT_INPUT, "an input port"));
    return WEFT_VOID;
}

WEFT_PRIMITIVE(close_output_port, "close-output-port", "port", 1, 1,
               "Flush and close the output port PORT.")
{
    weft_port_close(vm, arg_any_port(vm, argv, WEFT_PORT_OUTPUT, "an output port"));
    return WEFT_VOID;
}

WEFT_PRIMITIVE(open_input_string, "open-input-string", "string", 1, 1,
               "Return a port that reads the characters of STRING.\n"
               "(read (open-input-string \"(a b) c\")) => (a b)")
{
    size_t bytes;
    const char *text = weft_string_to_utf8(vm, weft_arg_string(vm, argv, 0), &bytes);
    return weft_object(weft_port_open_bytes(vm, text, bytes, WEFT_PORT_TEXTUAL));
}

WEFT_PRIMITIVE(open_input_bytevector, "open-input-bytevector", "bytevector", 1, 1,
               "Return a port that reads the bytes of BYTEVECTOR.")
{
    size_t count = weft_length(weft_arg_bytevector(vm, argv, 0));
    return weft_object(weft_port_open_bytes(vm, weft_bytes(argv[0]), count, WEFT_PORT_BINARY));
}

WEFT_PRIMITIVE(open_output_string, "open-output-string", "", 0, 0,
               "Return a port that collects characters for get-output-string.")
{
    return weft_object(weft_port_open_memory(vm, WEFT_PORT_TEXTUAL));
}

WEFT_PRIMITIVE(open_output_bytevector, "open-output-bytevector", "", 0, 0,
               "Return a port that collects bytes for get-output-bytevector.")
{
    return weft_object(weft_port_open_memory(vm, WEFT_PORT_BINARY));
}

WEFT_PRIMITIVE(get_output_string, "get-output-string", "port", 1, 1,
               "Return all that has been written to PORT, which open-output-string made.")
{
    weft_port *port = arg_memory_port(vm, argv, WEFT_PORT_TEXTUAL, "a string output port");
    return weft_string_from_utf8(vm, (const char *)port->channel->start, weft_port_size(port));
}

WEFT_PRIMITIVE(get_output_bytevector, "get-output-bytevector", "port", 1, 1,
               "Return all that has been written to PORT, which open-output-bytevector made.")
{
    weft_port *port = arg_memory_port(vm, argv, WEFT_PORT_BINARY, "a bytevector output port");
    weft_value bytes = weft_numeric_vector_unfilled(vm, WEFT_BYTEVECTOR, weft_port_size(port));
    memcpy(weft_bytes(bytes), port->channel->start, weft_port_size(port));
    return bytes;
}

WEFT_PRIMITIVE(port_parameter, "%port-parameter", "descriptor", 1, 1,
               "Return the parameter for the current input, output or error port: 0, 1 or 2.")
{
    return weft_port_parameter(
        vm, (weft_standard_port)weft_arg_between(vm, argv, 0, WEFT_STDIN, WEFT_STDERR));
}
