/* report.c: errors as people read them. */
#include "src/backtrace.h"
#include "src/library.h"
#include "src/printer.h"
#include "src/text.h"

enum { IRRITANT_BYTES = 300, IRRITANT_LIMIT = 20 };

/* The error object that describes RAISED, or NULL. */
static const weft_error *error_for(weft_vm *vm, weft_value raised)
{
    if (weft_has_type(raised, WEFT_ERROR_OBJECT))
        return WEFT_AS(weft_error, raised);
    if (vm->uncaught == WEFT_FALSE)
        return NULL;
    const weft_error *noted = WEFT_AS(weft_error, vm->uncaught);
    return weft_car(noted->irritants) == raised ? noted : NULL;
}

weft_position weft_error_position(weft_vm *vm, weft_value raised)
{
    const weft_error *error = error_for(vm, raised);
    return error ? error->position : WEFT_NO_POSITION;
}

const char *weft_error_hint(weft_vm *vm, const weft_error *error)
{
    if (weft_has_type(error->hint, WEFT_CELL))
        return weft_unbound_hint(vm, WEFT_AS(weft_cell, error->hint));
    return error->hint == WEFT_FALSE ? NULL : weft_string_to_utf8(vm, error->hint, NULL);
}

const char *weft_error_summary(weft_vm *vm, weft_value raised)
{
    if (!weft_has_type(raised, WEFT_ERROR_OBJECT))
        return weft_format(vm, "uncaught exception: %s",
                           weft_write_briefly(vm, raised, IRRITANT_BYTES));
    const weft_error *error = WEFT_AS(weft_error, raised);
    const char *text = weft_has_type(error->message, WEFT_STRING)
                           ? weft_string_to_utf8(vm, error->message, NULL)
                           : weft_write_briefly(vm, error->message, IRRITANT_BYTES);
    size_t length = strlen(text);
    char last = (char)(length ? text[length - 1] : ' ');
    const char *separator = last == ' ' ? "" : last == ':' ? " " : ": ";
    weft_value rest = error->irritants;
    for (int count = 0; weft_is_pair(rest); rest = weft_cdr(rest), count++) {
        if (count == IRRITANT_LIMIT)
            return weft_format(vm, "%s ...", text);
        text = weft_format(vm, "%s%s%s", text, count ? " " : separator,
                           weft_write_briefly(vm, weft_car(rest), IRRITANT_BYTES));
    }
    return text;
}

static const char *describe_site(weft_vm *vm, const weft_instruction *site)
{
    const weft_code *code = weft_code_at(site);
    const char *place = weft_position_text(vm, weft_site_position(site));
    if (code->name == WEFT_FALSE)
        return *place ? weft_format(vm, "at %s", place) : "in evaluated code";
    const char *name = weft_symbol_name(code->name);
    return *place && !code->builtin ? weft_format(vm, "in %s at %s", name, place)
                                    : weft_format(vm, "in %s", name);
}

/* Of weft's own procedures, only those that the user's code called by name are of interest. */
static bool is_shown(const weft_backtrace *trace, size_t index)
{
    const weft_code *code = weft_code_at(trace->sites[index]);
    return !code->builtin ||
           (index + 1 < trace->count && !weft_code_at(trace->sites[index + 1])->builtin &&
            weft_code_is_public(code));
}

const char *weft_error_backtrace(weft_vm *vm, weft_value raised)
{
    const weft_error *error = error_for(vm, raised);
    if (!error || !error->backtrace)
        return "";
    const weft_backtrace *trace = error->backtrace;
    const char *text = "";
    for (size_t i = 0; i < trace->count;) {
        if (!is_shown(trace, i)) {
            i++;
            continue;
        }
        const weft_instruction *site = trace->sites[i];
        int count = 0;
        for (; i < trace->count && (trace->sites[i] == site || !is_shown(trace, i)); i++)
            count += trace->sites[i] == site ? trace->repeats[i] + 1 : 0;
        const char *more = trace->cut && i == trace->count ? " or more" : "";
        const char *times = count > 1 ? weft_format(vm, " (%d times%s)", count, more) : "";
        text = weft_format(vm, "%s  %s%s\n", text, describe_site(vm, site), times);
    }
    return trace->cut ? weft_format(vm, "%s  ...\n", text) : text;
}

const char *weft_error_report(weft_vm *vm, weft_value raised)
{
    const weft_error *error = error_for(vm, raised);
    const char *place = weft_position_text(vm, weft_error_position(vm, raised));
    const char *hint = error ? weft_error_hint(vm, error) : NULL;
    hint = hint ? weft_format(vm, "  hint: %s\n", hint) : "";
    return weft_format(vm, "%s: %s\n%s%s", *place ? place : "error", weft_error_summary(vm, raised),
                       hint, weft_error_backtrace(vm, raised));
}
