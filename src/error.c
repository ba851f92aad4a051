/* error.c: making error objects, with the place and the calls that led to them. */
#include "src/error.h"

#include "src/backtrace.h"
#include "src/image/image.h"
#include "src/stack.h"
#include "src/text.h"

#include <errno.h>

/* Calls that are looked at for one error, so that raising stays cheap in deep recursion. */
enum { WALK_LIMIT = 200 };

/* Visits the active instructions, innermost first. */
typedef struct site_walk {
    weft_stack_walk stack;
    const weft_instruction *waiting; /* to be visited next */
    const weft_instruction *last;    /* visited */
    bool showed_tail;                /* the VM's note is of one call only */
    int steps;
} site_walk;

static site_walk start_walk(const weft_vm *vm)
{
    site_walk walk = {.stack = {vm->frame, vm->segments}};
    if (!vm->frame)
        return walk;
    if ((uintptr_t)vm->site != vm->frame[-1] && vm->site != &weft_stack_bottom)
        walk.waiting = vm->site;
    return walk;
}

/* Finding a site's code is most of the cost of a step, so it is done only on demand. */
static bool is_in_builtin(const site_walk *walk)
{
    return walk->last && weft_code_at(walk->last)->builtin;
}

static inline const weft_instruction *next_site(const weft_vm *vm, site_walk *walk)
{
    const weft_instruction *site = walk->waiting;
    walk->waiting = NULL;
    if (!site && walk->stack.frame && walk->steps++ < WALK_LIMIT) {
        bool at_bottom = walk->stack.frame[-1] == (uintptr_t)&weft_stack_bottom;
        site = weft_stack_next(&walk->stack);
        /* A tail call into a library left no frame for the user's line, but it left a note. */
        bool noted =
            vm->tail_return == site || (at_bottom && vm->tail_return == &weft_stack_bottom);
        if (noted && vm->tail_site && !walk->showed_tail && is_in_builtin(walk)) {
            walk->showed_tail = true;
            walk->waiting = site;
            site = vm->tail_site;
        }
    }
    if (site)
        walk->last = site;
    return site;
}

weft_position weft_site_position(const weft_instruction *site)
{
    const weft_code *code = weft_code_at(site);
    return code->positions ? code->positions[site - code->instructions] : code->position;
}

weft_position weft_current_position(weft_vm *vm)
{
    site_walk walk = start_walk(vm);
    for (const weft_instruction *site; (site = next_site(vm, &walk));)
        if (!is_in_builtin(&walk) && weft_site_position(site) != WEFT_NO_POSITION)
            return weft_site_position(site);
    return WEFT_NO_POSITION;
}

static weft_backtrace *record_backtrace(weft_vm *vm)
{
    weft_backtrace *trace = weft_allocate(vm, sizeof *trace);
    site_walk walk = start_walk(vm);
    for (const weft_instruction *site; (site = next_site(vm, &walk));) {
        if (trace->count > 0 && trace->sites[trace->count - 1] == site) {
            trace->repeats[trace->count - 1]++;
            continue;
        }
        if (trace->count == WEFT_BACKTRACE_SITES) {
            trace->cut = true;
            break;
        }
        trace->sites[trace->count++] = site;
    }
    trace->cut |= walk.steps > WALK_LIMIT;
    return trace;
}

weft_error *weft_error_of(weft_vm *vm, weft_value message, weft_value irritants)
{
    weft_error *error = weft_allocate(vm, sizeof *error);
    *error = (weft_error){.header = WEFT_ERROR_OBJECT,
                          .message = message,
                          .irritants = irritants,
                          .kind = WEFT_FALSE,
                          .hint = WEFT_FALSE,
                          .position = weft_current_position(vm),
                          .backtrace = record_backtrace(vm)};
    return error;
}

bool weft_code_is_public(const weft_code *code)
{
    if (!code->builtin || code->name == WEFT_FALSE)
        return false;
    const char *name = weft_symbol_name(code->name);
    weft_image_export export;
    return name[0] != '%' && weft_image_export_at(weft_image_find_export(name), &export) &&
           !strcmp(export.name, name);
}

/* The public procedure that SITE calls through a global variable, or NULL. The variable is loaded
 * after the arguments, which tells it from the last branch of a computed operator. A tail call does
 * not count, since the VM's note may be of one that has returned. */
static const weft_code *public_callee(const weft_instruction *site)
{
    if (site->operation != WEFT_OP_CALL || site->c == 0 || site[-1].operation != WEFT_OP_GLOBAL ||
        site[-1].a != site->b)
        return NULL;
    weft_value callee = ((const weft_cell *)site[-1].k)->value;
    const weft_code *code = weft_is_procedure(callee) ? weft_closure_of(callee)->code : NULL;
    return code && weft_code_is_public(code) ? code : NULL;
}

/* A primitive whose name starts with % works for some procedure that the user knows better. */
static const char *culprit(weft_vm *vm)
{
    const weft_primitive *primitive = weft_running_primitive(vm);
    if (!primitive || primitive->name[0] != '%')
        return primitive ? primitive->name : NULL;
    const weft_code *outermost = NULL;
    site_walk walk = start_walk(vm);
    const weft_instruction *site;
    while ((site = next_site(vm, &walk)) && is_in_builtin(&walk)) {
        const weft_code *caller = weft_code_at(site);
        if (caller->name != WEFT_FALSE && weft_symbol_name(caller->name)[0] != '%')
            outermost = caller;
    }
    /* The procedure that the user called has no frame if it has made a tail call. */
    if (site && !(outermost && weft_code_is_public(outermost)))
        outermost = public_callee(site) ?: outermost;
    return outermost ? weft_symbol_name(outermost->name) : primitive->name + 1;
}

weft_error *weft_error_new(weft_vm *vm, const char *message, weft_value irritants)
{
    const char *who = culprit(vm);
    if (who)
        message = weft_format(vm, "%s: %s", who, message);
    return weft_error_of(vm, weft_string_from_c(vm, message), irritants);
}

void weft_raise_with(weft_vm *vm, const char *kind, const char *hint, const char *message,
                     size_t count, const weft_value *irritants)
{
    weft_error *error = weft_error_new(vm, message, weft_list_of(vm, count, irritants));
    if (kind)
        error->kind = weft_intern(vm, kind);
    if (hint)
        error->hint = weft_string_from_c(vm, hint);
    weft_throw(vm, weft_object(error));
}

void weft_raise_errno(weft_vm *vm, weft_value path)
{
    char buffer[128];
    weft_raise_with(vm, "file", NULL, strerror_r(errno, buffer, sizeof buffer), 1, &path);
}

void weft_raise_hint_at(weft_vm *vm, const char *kind, weft_position position, const char *hint,
                        const char *message, weft_value irritants)
{
    weft_error *error = weft_error_of(vm, weft_string_from_c(vm, message), irritants);
    if (kind)
        error->kind = weft_intern(vm, kind);
    if (hint)
        error->hint = weft_string_from_c(vm, hint);
    if (position != WEFT_NO_POSITION)
        error->position = position;
    weft_throw(vm, weft_object(error));
}

void weft_raise_at(weft_vm *vm, const char *kind, weft_position position, const char *message,
                   weft_value irritants)
{
    weft_raise_hint_at(vm, kind, position, NULL, message, irritants);
}

void weft_note_uncaught(weft_vm *vm, weft_value raised)
{
    vm->uncaught = weft_object(
        weft_error_of(vm, weft_string_from_c(vm, "uncaught exception"), WEFT_LIST(vm, raised)));
}
