/* library.h: top-level environments, libraries, and evaluation in them. */
#ifndef WEFT_LIBRARY_H
#define WEFT_LIBRARY_H

#include "src/code.h"

/* One level of bindings. The outermost holds an environment's own cells and macros. */
typedef struct weft_scope {
    struct weft_scope *parent;
    struct weft_environment *environment;
    weft_table bindings; /* identifier -> variable, cell or macro */
} weft_scope;

typedef struct weft_environment {
    uint64_t header;
    weft_value name; /* of a library, or #f */
    weft_scope scope;
    weft_value open;    /* the built-in and growing libraries that it imports whole, newest first */
    weft_value needs;   /* all those that it imports from */
    weft_table exports; /* symbol -> cell or macro */
    weft_value steps;   /* of a built-in library: the thunks that ran its body, newest first */
    /* Where the image has the bindings and exports that have not been asked for yet, or 0. */
    uint32_t image_bindings, image_exports;
    bool builtin;
    bool grows;   /* the host may yet add exports */
    bool trusted; /* it comes from weft or from the library path, so vm->importable is not for it */
    bool autoloads; /* unknown names are looked for in R7RS and the (weft ...) libraries */
} weft_environment;

weft_environment *weft_environment_new(weft_vm *vm);
weft_environment *weft_arg_environment(weft_vm *vm, const weft_value *argv, int index);

/* The cell or macro that IDENTIFIER names in ENVIRONMENT, or WEFT_UNBOUND. */
weft_value weft_environment_find(weft_vm *vm, weft_environment *environment, weft_value identifier);

/* ENVIRONMENT's own cell for IDENTIFIER, which shadows an import and starts with its value. */
weft_cell *weft_environment_cell(weft_vm *vm, weft_environment *environment, weft_value identifier);

/* The symbols that mean something in ENVIRONMENT, those that it would autoload included. */
weft_value weft_environment_names(weft_vm *vm, weft_environment *environment);

/* A cell that no name refers to. */
weft_cell *weft_cell_new(weft_vm *vm, weft_environment *home, weft_value name);

/* The hint for an undefined CELL: a missing import or a similar name. May be NULL. */
const char *weft_unbound_hint(weft_vm *vm, const weft_cell *cell);
/* The same, but NULL unless what it proposes is a macro. */
const char *weft_macro_hint(weft_vm *vm, const weft_cell *cell);
/* Proposes the one of NAMES, a list of symbols, that SYMBOL may be a slip for. May be NULL. */
const char *weft_spelling_hint(weft_vm *vm, weft_value symbol, weft_value names);
/* The local variable in SCOPE that SYMBOL may be a slip for, or NULL. */
const weft_symbol *weft_similar_local(weft_value symbol, const weft_scope *scope);
/* The built-in library that NAME may be a slip for, as "scheme base", or NULL. */
const char *weft_similar_library(weft_vm *vm, weft_value name);

/* Make LIBRARY importable under its name, in the place of any other. */
void weft_library_register(weft_vm *vm, weft_environment *library);
/* The library called NAME if it has been loaded or defined; else NULL. */
weft_environment *weft_library_registered(weft_vm *vm, weft_value name);
void weft_library_forget(weft_vm *vm, weft_value name);
bool weft_library_is_builtin(weft_vm *vm, weft_value name);
/* The first file on the library path for NAME with the EXTENSION "sld" or "so"; else NULL. */
const char *weft_library_file(weft_vm *vm, weft_value name, const char *extension);
/* The cell or macro that LIBRARY exports as SYMBOL, or WEFT_UNBOUND. */
weft_value weft_library_export(weft_vm *vm, weft_environment *library, weft_value symbol);
/* All the symbols that it exports. */
weft_value weft_library_exports(weft_vm *vm, weft_environment *library);
/* "scheme eval" as the list (scheme eval). */
weft_value weft_library_name(weft_vm *vm, const char *text);
/* NAME's parts with SEPARATOR between them; NULL when it is no library's name. */
const char *weft_library_text(weft_vm *vm, weft_value name, char separator);
/* Set vm->importable. */
void weft_library_limit(weft_vm *vm, weft_value importable);
/* Whether vm->importable lets user code have the library NAME. */
bool weft_library_allowed(weft_vm *vm, weft_value name);

/* Whether user code may define the library NAME. Under limits it may not stand in for one that
 * trusted code could import. */
bool weft_library_definable(weft_vm *vm, weft_value name);

typedef enum weft_origin { WEFT_FROM_PROGRAM, WEFT_FROM_PATH, WEFT_FROM_WEFT } weft_origin;

/* Evaluate a define-library form. */
weft_environment *weft_library_define(weft_vm *vm, weft_value form, weft_origin origin);
/* The library called NAME, a list; it is loaded if need be. */
weft_environment *weft_library_load(weft_vm *vm, weft_value name);
/* The same, but NULL when there is none. */
weft_environment *weft_library_search(weft_vm *vm, weft_value name);
/* The error for a library that is not there. */
_Noreturn void weft_raise_no_library(weft_vm *vm, weft_value name, weft_position position);
bool weft_library_exists(weft_vm *vm, weft_value name);
/* (weft core). */
weft_environment *weft_core_library(weft_vm *vm);
/* The value of an export; NAME is the library's name without parentheses, as "scheme eval". */
weft_value weft_library_value(weft_vm *vm, const char *name, const char *export);

void weft_import(weft_vm *vm, weft_environment *environment, weft_value import_set,
                 weft_position position);

/* A thunk that evaluates FORM. Imports, libraries and macros in it take effect now. */
weft_value weft_compile(weft_vm *vm, weft_value form, weft_environment *environment);
/* The same for the car of PAIR, which holds its position. */
weft_value weft_compile_car(weft_vm *vm, weft_value pair, weft_environment *environment);

/* Before the FORMS of a file run one by one: let its definitions shadow imports from the start,
 * so that a procedure may call one that is defined further down. */
void weft_declare_definitions(weft_vm *vm, weft_value forms, weft_environment *environment);

/* What `features' returns. */
weft_value weft_features(weft_vm *vm);

#endif
