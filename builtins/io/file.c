/* file.c: primitives that take the path of a file. */
#include "src/port.h"

#include <unistd.h>

static weft_value open_file(weft_vm *vm, const weft_value *argv, unsigned mode)
{
    return weft_object(weft_port_open_file(vm, weft_arg_path(vm, argv, 0), mode));
}

WEFT_PRIMITIVE(open_input_file, "open-input-file", "path", 1, 1,
               "Return a port that reads the UTF-8 text at PATH. A byte-order mark is skipped.")
{
    return open_file(vm, argv, WEFT_PORT_INPUT | WEFT_PORT_TEXTUAL);
}

WEFT_PRIMITIVE(open_binary_input_file, "open-binary-input-file", "path", 1, 1,
               "Return a port that reads the bytes of the file at PATH.")
{
    return open_file(vm, argv, WEFT_PORT_INPUT | WEFT_PORT_BINARY);
}

WEFT_PRIMITIVE(open_output_file, "open-output-file", "path", 1, 1,
               "Create or empty the file at PATH, and return a port that writes text to it.")
{
    return open_file(vm, argv, WEFT_PORT_OUTPUT | WEFT_PORT_TEXTUAL);
}

WEFT_PRIMITIVE(open_binary_output_file, "open-binary-output-file", "path", 1, 1,
               "Create or empty the file at PATH, and return a port that writes bytes to it.")
{
    return open_file(vm, argv, WEFT_PORT_OUTPUT | WEFT_PORT_BINARY);
}

WEFT_PRIMITIVE(open_replacement_file, "open-replacement-file", "path ['binary flag]", 1, WEFT_MANY,
               "Return an output port whose content replaces the file at PATH at commit-port.\n"
               "If the port is closed or dropped before that, the file stays as it was.")
{
    static const char *const names[] = {"binary", NULL};
    const char *path = weft_arg_path(vm, argv, 0);
    weft_value binary;
    weft_arg_options(vm, argc, argv, 1, names, &binary);
    bool textual = binary == WEFT_UNBOUND || binary == WEFT_FALSE;
    return weft_object(
        weft_port_open_replacement(vm, path, textual ? WEFT_PORT_TEXTUAL : WEFT_PORT_BINARY));
}

WEFT_PRIMITIVE(commit_port, "commit-port", "port [durable?]", 1, 2,
               "Close PORT, from open-replacement-file, and put its content in place of the file.\n"
               "With DURABLE?, first wait until the content is on the disk.")
{
    weft_port *port = weft_arg_port(vm, argc, argv, 0, WEFT_PORT_OUTPUT);
    weft_port_commit(vm, port, argc > 1 && argv[1] != WEFT_FALSE);
    return WEFT_VOID;
}

WEFT_PRIMITIVE(replace_file, "%replace-file", "path bytevector", 2, 2,
               "Replace the file at PATH, all at once, with BYTEVECTOR.")
{
    weft_value bytes = weft_arg_bytevector(vm, argv, 1);
    weft_port *port = weft_port_open_replacement(vm, weft_arg_path(vm, argv, 0), WEFT_PORT_BINARY);
    weft_port_write(vm, port, weft_bytes(bytes), weft_length(bytes));
    weft_port_commit(vm, port, false);
    return WEFT_VOID;
}

WEFT_PRIMITIVE(file_exists, "file-exists?", "path", 1, 1,
               "Return whether there is a file or folder at PATH.")
{
    return weft_boolean(access(weft_arg_path(vm, argv, 0), F_OK) == 0);
}

WEFT_PRIMITIVE(delete_file, "delete-file", "path", 1, 1,
               "Delete the file at PATH. Raise a file error if that fails.")
{
    const char *path = weft_arg_path(vm, argv, 0);
    if (weft_port_pass_file_gate(vm, true) && unlink(path) != 0)
        weft_raise_errno(vm, argv[0]);
    return WEFT_VOID;
}
