/* library.c: finding a library by name: loaded already, built in, in a file, or from the host. */
#include "src/library.h"

#include "src/equal.h"
#include "src/expand/syntax.h"
#include "src/image/image.h"
#include "src/port.h"
#include "src/reader.h"
#include "src/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

weft_value weft_library_name(weft_vm *vm, const char *text)
{
    weft_list_builder name = {WEFT_NIL, WEFT_NIL};
    while (*(text += strspn(text, " "))) {
        size_t bytes = strcspn(text, " ");
        bool numeral = strspn(text, "0123456789") == bytes && bytes < 18;
        weft_list_append(vm, &name,
                         numeral ? weft_fixnum(strtoll(text, NULL, 10))
                                 : weft_intern_bytes(vm, text, bytes, false));
        text += bytes;
    }
    return name.head;
}

/* NULL for what can be no part of a library's name. */
static const char *part_text(weft_vm *vm, weft_value part)
{
    if (weft_has_type(part, WEFT_SYMBOL))
        return weft_symbol_name(part);
    return weft_is_fixnum(part) && weft_fixnum_value(part) >= 0
               ? weft_format(vm, "%" PRId64, weft_fixnum_value(part))
               : NULL;
}

const char *weft_library_text(weft_vm *vm, weft_value name, char separator)
{
    if (weft_list_length(name) < 1)
        return NULL;
    size_t bytes = 0;
    for (weft_value rest = name; rest != WEFT_NIL; rest = weft_cdr(rest)) {
        const char *word = part_text(vm, weft_car(rest));
        if (!word)
            return NULL;
        bytes += strlen(word) + 1;
    }
    char *text = weft_allocate_bytes(vm, bytes), *end = text;
    for (; name != WEFT_NIL; name = weft_cdr(name)) {
        end = stpcpy(end, part_text(vm, weft_car(name)));
        if (weft_cdr(name) != WEFT_NIL)
            *end++ = separator;
    }
    return text;
}

static bool is_among(weft_vm *vm, weft_value name, weft_value names)
{
    for (; weft_is_pair(names); names = weft_cdr(names))
        if (weft_equal(vm, weft_car(names), name))
            return true;
    return false;
}

static weft_value name_hash(weft_value name)
{
    uint64_t hash = 0;
    for (ptrdiff_t count = weft_list_length(name); count > 0; count--, name = weft_cdr(name))
        hash = (hash + weft_car(name)) * 0x9e3779b97f4a7c15U;
    return weft_fixnum((int64_t)(hash >> 32));
}

/* The libraries whose names have the hash of NAME. */
static weft_value namesakes(const weft_vm *vm, weft_value name)
{
    weft_value libraries = weft_table_get(&vm->libraries, name_hash(name));
    return libraries == WEFT_UNBOUND ? WEFT_NIL : libraries;
}

weft_environment *weft_library_registered(weft_vm *vm, weft_value name)
{
    for (weft_value rest = namesakes(vm, name); rest != WEFT_NIL; rest = weft_cdr(rest))
        if (weft_equal(vm, WEFT_AS(weft_environment, weft_car(rest))->name, name))
            return WEFT_AS(weft_environment, weft_car(rest));
    return NULL;
}

/* Let NAME mean what the list REPLACEMENT holds: one library, or none. */
static void replace(weft_vm *vm, weft_value name, weft_value replacement)
{
    for (weft_value rest = namesakes(vm, name); rest != WEFT_NIL; rest = weft_cdr(rest))
        if (!weft_equal(vm, WEFT_AS(weft_environment, weft_car(rest))->name, name))
            replacement = weft_cons(vm, weft_car(rest), replacement);
    weft_table_put(vm, &vm->libraries, name_hash(name), replacement);
    vm->autoloaded = (weft_table){0};
}

void weft_library_register(weft_vm *vm, weft_environment *library)
{
    replace(vm, library->name, WEFT_LIST(vm, weft_object(library)));
}

void weft_library_forget(weft_vm *vm, weft_value name)
{
    replace(vm, name, WEFT_NIL);
}

void weft_library_limit(weft_vm *vm, weft_value importable)
{
    vm->importable = importable;
    vm->autoloaded = (weft_table){0};
    /* Those defined so far had the wider rights, so they too have to be in the list. */
    size_t cursor = 0;
    for (const weft_table_entry *entry;
         importable != WEFT_TRUE && (entry = weft_table_next(&vm->libraries, &cursor));)
        for (weft_value rest = entry->value; rest != WEFT_NIL; rest = weft_cdr(rest))
            WEFT_AS(weft_environment, weft_car(rest))->trusted = true;
}

bool weft_library_is_builtin(weft_vm *vm, weft_value name)
{
    const char *text = weft_library_text(vm, name, ' ');
    for (size_t i = 0; weft_image_library_name(i); i++)
        if (!strcmp(weft_image_library_name(i), text))
            return true;
    return !strcmp(text, "weft primitives");
}

bool weft_library_allowed(weft_vm *vm, weft_value name)
{
    if (vm->importable == WEFT_TRUE || is_among(vm, name, vm->importable))
        return true;
    const weft_environment *library = weft_library_registered(vm, name);
    return library && !library->builtin && !library->trusted;
}

static const struct {
    const char *library; /* that grants it */
    const char *refusal;
} rights[] = {
    [WEFT_RIGHT_FILES] = {"scheme file", "this interpreter may not use files"},
    [WEFT_RIGHT_PROCESS] = {"scheme process-context", "this interpreter may not use processes"},
    [WEFT_RIGHT_NATIVE_CODE] = {"weft primitives", "this interpreter may not run native code"},
};

bool weft_has_right(weft_vm *vm, weft_right right)
{
    return vm->importable == WEFT_TRUE ||
           is_among(vm, weft_library_name(vm, rights[right].library), vm->importable);
}

void weft_require(weft_vm *vm, weft_right right)
{
    if (!weft_has_right(vm, right))
        WEFT_RAISE_HINT(
            vm, weft_format(vm, "the host has not allowed the library (%s)", rights[right].library),
            rights[right].refusal);
}

const char *weft_arg_path(weft_vm *vm, const weft_value *argv, int index)
{
    weft_require(vm, WEFT_RIGHT_FILES);
    (void)weft_port_pass_file_gate(vm, false);
    return weft_arg_text(vm, argv, index);
}

const char *weft_library_file(weft_vm *vm, weft_value name, const char *extension)
{
    const char *relative = weft_library_text(vm, name, '/');
    for (weft_value rest = vm->library_path; relative && weft_is_pair(rest);
         rest = weft_cdr(rest)) {
        const char *directory = weft_string_to_utf8(vm, weft_car(rest), NULL);
        const char *path = strcmp(directory, ".")
                               ? weft_format(vm, "%s/%s.%s", directory, relative, extension)
                               : weft_format(vm, "%s.%s", relative, extension);
        if (access(path, F_OK) == 0)
            return path;
    }
    return NULL;
}

bool weft_library_definable(weft_vm *vm, weft_value name)
{
    if (vm->importable == WEFT_TRUE)
        return true;
    const weft_environment *library = weft_library_registered(vm, name);
    if (library)
        return !library->builtin && !library->trusted;
    if (weft_library_is_builtin(vm, name))
        return false;
    const char *text = weft_library_text(vm, name, ' ');
    /* Such a name would let the answer tell of files outside the library path. */
    if (strchr(text, '/') || strstr(text, ".."))
        return false;
    return !is_among(vm, name, vm->importable) && !weft_library_file(vm, name, "sld");
}

static weft_value define_each(weft_vm *vm, void *path)
{
    for (weft_value forms = weft_read_source_file(vm, path, false); forms != WEFT_NIL;
         forms = weft_cdr(forms)) {
        weft_value form = weft_car(forms);
        if (weft_is_pair(form) && weft_is_named(weft_car(form), "define-library"))
            weft_library_define(vm, form, vm->building ? WEFT_FROM_WEFT : WEFT_FROM_PATH);
        else
            weft_raise_at(vm, "syntax", weft_car_position(forms),
                          "a library's file may hold only define-library forms, not",
                          WEFT_LIST(vm, form));
    }
    return WEFT_VOID;
}

static weft_environment *load_file(weft_vm *vm, weft_value name, const char *path)
{
    weft_value outer = vm->loading, result;
    if (is_among(vm, name, outer))
        weft_raise_at(vm, "syntax", WEFT_NO_POSITION, "import: these libraries import each other",
                      weft_cons(vm, name, outer));
    vm->loading = weft_cons(vm, name, outer);
    weft_outcome outcome = weft_vm_protect(vm, define_each, (void *)path, &result);
    vm->loading = outer;
    weft_vm_resume(vm, outcome, result);
    if (!weft_library_registered(vm, name))
        weft_raise_at(vm, "syntax", WEFT_NO_POSITION,
                      weft_format(vm, "import: %s does not define the library", path),
                      WEFT_LIST(vm, name));
    return weft_library_registered(vm, name);
}

weft_environment *weft_library_search(weft_vm *vm, weft_value name)
{
    const char *text = weft_library_text(vm, name, ' ');
    if (!text)
        return NULL;
    weft_environment *library = weft_library_registered(vm, name) ?: weft_image_library(vm, text);
    if (library)
        return library;
    const char *path = weft_library_file(vm, name, "sld");
    if (path)
        return load_file(vm, name, path);
    return vm->find_library && vm->find_library(vm, name) ? weft_library_registered(vm, name)
                                                          : NULL;
}

bool weft_library_exists(weft_vm *vm, weft_value name)
{
    if (!weft_library_text(vm, name, ' ') || !weft_library_allowed(vm, name))
        return false;
    return weft_library_file(vm, name, "sld") || weft_library_search(vm, name);
}

void weft_raise_no_library(weft_vm *vm, weft_value name, weft_position position)
{
    const char *relative = weft_library_text(vm, name, '/');
    if (!relative)
        weft_raise_at(vm, "syntax", position, "import: not a library's name", WEFT_LIST(vm, name));
    const char *similar = weft_similar_library(vm, name);
    const char *hint = weft_format(
        vm, "%s%s.sld is looked for beside the script, in each -I folder and in WEFT_PATH",
        similar ? weft_format(vm, "did you mean (%s)? ", similar) : "", relative);
    weft_raise_hint_at(vm, "syntax", position, hint, "import: no such library",
                       WEFT_LIST(vm, name));
}

weft_environment *weft_library_load(weft_vm *vm, weft_value name)
{
    weft_environment *library = weft_library_search(vm, name);
    if (!library)
        weft_raise_no_library(vm, name, WEFT_NO_POSITION);
    return library;
}

static weft_environment *own_library(weft_vm *vm, const char *name)
{
    return weft_image_library(vm, name) ?: weft_library_load(vm, weft_library_name(vm, name));
}

weft_environment *weft_core_library(weft_vm *vm)
{
    return vm->core ?: (vm->core = own_library(vm, "weft core"));
}

weft_value weft_library_value(weft_vm *vm, const char *name, const char *export)
{
    weft_value symbol = weft_intern(vm, export);
    weft_environment *library =
        strcmp(name, "weft core") == 0 ? weft_core_library(vm) : own_library(vm, name);
    weft_value binding = weft_library_export(vm, library, symbol);
    if (!weft_has_type(binding, WEFT_CELL))
        WEFT_RAISE(vm, weft_format(vm, "(%s) exports no such variable", name), symbol);
    return weft_cell_get(vm, WEFT_AS(weft_cell, binding));
}
