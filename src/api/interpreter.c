/* interpreter.c: opening and closing interpreters, evaluating text, and their variables. */
#include "src/api/host.h"
#include "src/collector.h"
#include "src/library.h"
#include "src/reader.h"
#include "src/text.h"

#include <signal.h>

const char *weft_version(void)
{
    return WEFT_VERSION;
}

/* The collector would abort on a signal that cannot have a handler. */
static bool can_handle(int number)
{
    return number != SIGKILL && number != SIGSTOP && sigaction(number, NULL, NULL) == 0;
}

bool weft_set_collector_signals(int suspend, int restart)
{
    return suspend != restart && can_handle(suspend) && can_handle(restart) &&
           weft_heap_choose_signals(suspend, restart);
}

void weft_leave_thread(void)
{
    weft_heap_leave_thread();
}

void weft_host_attach(weft_vm *vm)
{
    if (!vm->host)
        vm->host = weft_allocate(vm, sizeof(weft_host));
}

static weft_value prepare(weft_vm *vm, void *unused)
{
    (void)unused;
    weft_host_attach(vm);
    vm->find_library = weft_find_extension;
    weft_host_open_ports(vm);
    return WEFT_VOID;
}

weft_vm *weft_open(void)
{
    weft_host_note_close(NULL);
    weft_vm *vm = weft_vm_open();
    if (vm && weft_vm_protect(vm, prepare, NULL, &(weft_value){0}) != WEFT_RETURNED) {
        weft_vm_close(vm);
        return NULL;
    }
    return vm;
}

static weft_value check_idle(weft_vm *vm, void *unused)
{
    (void)unused;
    if (vm->barrier->outer)
        WEFT_RAISE(vm, "an interpreter cannot be closed while it is running");
    return WEFT_VOID;
}

static weft_value flush_ports(weft_vm *vm, void *unused)
{
    (void)unused;
    weft_ports_flush(vm);
    return WEFT_VOID;
}

weft_status weft_close(weft_vm *vm)
{
    if (!vm)
        return WEFT_OK;
    if (WEFT_HOST_DO(vm, check_idle, NULL) != WEFT_OK)
        return WEFT_ERROR;
    weft_status status = WEFT_HOST_DO(vm, flush_ports, NULL);
    weft_host_note_close(status == WEFT_OK ? NULL : weft_last_failure(vm)->message);
    void (*after_close)(void *data) = vm->host->after_close;
    void *data = vm->host->after_close_data;
    weft_vm_close(vm);
    if (after_close)
        after_close(data);
    return status;
}

static weft_value collect(weft_vm *vm, void *unused)
{
    (void)unused;
    vm->host->latest = WEFT_FALSE;
    weft_collect(vm);
    return WEFT_VOID;
}

weft_status weft_collect_garbage(weft_vm *vm)
{
    return WEFT_HOST_DO(vm, collect, NULL);
}

/* ---- Evaluating ---- */

typedef struct source_text {
    const char *text;
    size_t bytes;
    const char *name;
} source_text;

static weft_value run_forms(weft_vm *vm, weft_value forms)
{
    weft_value arguments[] = {forms, vm->interaction};
    return weft_vm_apply(vm, weft_library_value(vm, "weft core", "%run-forms"), 2, arguments);
}

static weft_value evaluate_text(weft_vm *vm, void *data)
{
    const source_text *source = data;
    weft_host_need(vm, source->text, "the source");
    return run_forms(vm,
                     weft_read_source(vm, source->text, source->bytes, source->name ?: "(text)"));
}

static weft_value evaluate_file(weft_vm *vm, void *path)
{
    weft_host_need(vm, path, "the path");
    return run_forms(vm, weft_read_source_file(vm, path, false));
}

weft_status weft_eval_named(weft_vm *vm, const char *source, size_t bytes, const char *name,
                            weft_value *result)
{
    return weft_host_run(vm, NULL, true, evaluate_text, &(source_text){source, bytes, name},
                         result);
}

weft_status weft_eval(weft_vm *vm, const char *source, weft_value *result)
{
    return weft_eval_named(vm, source, source ? strlen(source) : 0, NULL, result);
}

weft_status weft_eval_file(weft_vm *vm, const char *path, weft_value *result)
{
    return weft_host_run(vm, NULL, true, evaluate_file, (void *)path, result);
}

/* ---- Variables and libraries ---- */

weft_value weft_host_library_names(weft_vm *vm, const char *text)
{
    weft_value names = weft_read_source(vm, text, strlen(text), "(library names)");
    for (weft_value rest = names; rest != WEFT_NIL; rest = weft_cdr(rest))
        if (!weft_library_text(vm, weft_car(rest), ' '))
            weft_host_refuse(vm, "a library's name, such as (scheme base)", weft_car(rest));
    return names;
}

static weft_value library_name(weft_vm *vm, const char *text)
{
    weft_value names = weft_host_library_names(vm, text);
    if (weft_list_length(names) != 1)
        weft_host_refuse(vm, "the name of one library", weft_string_from_c(vm, text));
    return weft_car(names);
}

typedef struct variable {
    const char *library;
    const char *name;
    weft_value value;
} variable;

static weft_value look_up(weft_vm *vm, void *data)
{
    const variable *wanted = data;
    weft_host_need(vm, wanted->name, "the name");
    weft_value symbol = weft_intern_bytes(vm, wanted->name, strlen(wanted->name), true);
    weft_value binding =
        wanted->library
            ? weft_library_export(vm, weft_library_load(vm, library_name(vm, wanted->library)),
                                  symbol)
            : weft_environment_find(vm, WEFT_AS(weft_environment, vm->interaction), symbol);
    if (weft_has_type(binding, WEFT_MACRO))
        WEFT_RAISE(vm, "syntax has no value", symbol);
    if (binding == WEFT_UNBOUND || WEFT_AS(weft_cell, binding)->value == WEFT_UNBOUND)
        WEFT_RAISE(vm, "unbound variable", symbol);
    return weft_cell_get(vm, WEFT_AS(weft_cell, binding));
}

weft_value weft_lookup(weft_vm *vm, const char *library, const char *name)
{
    weft_value value;
    (void)weft_host_run(vm, __func__, true, look_up, &(variable){library, name, 0}, &value);
    return value;
}

/* The library of the host's that is called NAME, made if need be. */
static weft_environment *host_library(weft_vm *vm, weft_value name)
{
    weft_environment *library = weft_library_registered(vm, name);
    if (weft_library_is_builtin(vm, name))
        WEFT_RAISE(vm, "a built-in library cannot be changed", name);
    /* What a script has defined under this name is replaced, not added to. */
    if (!library || !library->trusted) {
        library = weft_environment_new(vm);
        library->name = name;
        weft_library_register(vm, library);
    }
    library->trusted = library->grows = true;
    return library;
}

static weft_value define(weft_vm *vm, void *data)
{
    const variable *wanted = data;
    weft_host_given(vm, wanted->value);
    weft_host_need(vm, wanted->name, "the name");
    weft_value symbol = weft_intern(vm, wanted->name);
    weft_environment *home = wanted->library ? host_library(vm, library_name(vm, wanted->library))
                                             : WEFT_AS(weft_environment, vm->interaction);
    weft_cell *cell = weft_environment_cell(vm, home, symbol);
    weft_cell_set(vm, cell, wanted->value);
    if (wanted->library)
        weft_table_put(vm, &home->exports, symbol, weft_object(cell));
    return WEFT_VOID;
}

weft_status weft_define(weft_vm *vm, const char *library, const char *name, weft_value value)
{
    return WEFT_HOST_DO(vm, define, (&(variable){library, name, value}));
}

static weft_value add_folder(weft_vm *vm, void *folder)
{
    weft_host_need(vm, folder, "the folder");
    weft_value *end = &vm->library_path;
    while (*end != WEFT_NIL)
        end = &weft_cdr(*end);
    *end = WEFT_LIST(vm, weft_string_from_c(vm, folder));
    return WEFT_VOID;
}

weft_status weft_add_library_folder(weft_vm *vm, const char *folder)
{
    return WEFT_HOST_DO(vm, add_folder, (void *)folder);
}
