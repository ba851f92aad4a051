/* repl.c: what the REPL, which is (weft base repl), needs of the terminal and the process.
 *
 * These procedures are its arguments, and not primitives, because libweft does not have them. */
#include "src/cli/repl.h"

#include "src/cli/editor.h"
#include "src/cli/signals.h"
#include "src/library.h"
#include "src/port.h"
#include "src/text.h"

#include <stdio.h>
#include <unistd.h>

static weft_value edit(weft_vm *vm, int argc, weft_value *argv)
{
    (void)argc;
    weft_port *output = weft_port_standard(vm, WEFT_STDOUT);
    weft_port_flush(vm, output);
    (void)weft_signals_take_interrupt();
    weft_value input = weft_editor_read(vm, weft_arg_text(vm, argv, 0), argv[1]);
    if (input == WEFT_EOF)
        (void)!write(STDOUT_FILENO, "\n", 1);
    return input;
}

static weft_value columns(weft_vm *vm, int argc, weft_value *argv)
{
    (void)vm;
    (void)argc;
    (void)argv;
    return weft_fixnum(weft_editor_columns());
}

static weft_value sample(weft_vm *vm, int argc, weft_value *argv)
{
    (void)vm;
    (void)argc;
    weft_signals_sample(argv[0] != WEFT_FALSE);
    return WEFT_VOID;
}

static weft_value restore(weft_vm *vm, int argc, weft_value *argv)
{
    (void)argc;
    (void)argv;
    weft_port_restore_output(vm, WEFT_STDOUT);
    weft_port_restore_output(vm, WEFT_STDERR);
    return WEFT_VOID;
}

static bool open_editor(void)
{
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return false;
    const char *problem = weft_editor_open();
    if (problem)
        (void)fprintf(stderr, "weft: no prompts or line editing without readline: %s\n", problem);
    return !problem;
}

void weft_repl_run(weft_vm *vm)
{
    static const weft_primitive services[] = {
        {edit, 2, 2, "edit", "prompt list-names", "", false},
        {columns, 0, 0, "columns", "", "", false},
        {sample, 1, 1, "sample", "on?", "", false},
        {restore, 0, 0, "restore", "", "", false},
    };
    bool editing = open_editor();
    if (editing)
        weft_signals_spare();
    weft_value run = weft_library_value(vm, "weft base repl", "run-repl");
    weft_vm_apply(vm, run,
                  WEFT_VALUES_OF(weft_string_from_c(vm, WEFT_VERSION),
                                 editing ? weft_primitive_procedure(vm, &services[0]) : WEFT_FALSE,
                                 weft_primitive_procedure(vm, &services[1]),
                                 weft_primitive_procedure(vm, &services[2]),
                                 weft_primitive_procedure(vm, &services[3])));
}
