/* inclusion.c: cond-expand and include. */
#include "src/expand/syntax.h"
#include "src/image/image.h"
#include "src/reader.h"
#include "src/text.h"

#include <unistd.h>

weft_value weft_features(weft_vm *vm)
{
    static const char *const fixed[] = {
        "r7rs",
        "weft",
        ("weft-" WEFT_VERSION),
        "exact-closed",
        "exact-complex",
        "ieee-float",
        "full-unicode",
        "ratios",
        "posix",
        "unix",
        "gnu-linux",
        "lp64",
        __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? "little-endian" : "big-endian",
#ifdef __x86_64__
        "x86-64",
#elif defined __aarch64__
        "aarch64",
#endif
    };
    weft_list_builder features = {WEFT_NIL, WEFT_NIL};
    for (size_t i = 0; i < WEFT_COUNT(fixed); i++)
        weft_list_append(vm, &features, weft_intern(vm, fixed[i]));
    for (size_t i = 0; weft_image_library_name(i); i++)
        if (!strncmp(weft_image_library_name(i), "srfi ", 5) &&
            !strchr(weft_image_library_name(i) + 5, ' '))
            weft_list_append(
                vm, &features,
                weft_intern(vm, weft_format(vm, "srfi-%s", weft_image_library_name(i) + 5)));
    return features.head;
}

static bool is_met(weft_expander *expander, weft_value requirement)
{
    weft_vm *vm = expander->vm;
    weft_c_stack_check(vm);
    if (weft_is_identifier(requirement)) {
        for (weft_value rest = weft_features(vm); rest != WEFT_NIL; rest = weft_cdr(rest))
            if (weft_car(rest) == weft_identifier_symbol(requirement))
                return true;
        return weft_is_named(requirement, "else");
    }
    ptrdiff_t length = weft_list_length(requirement);
    weft_value head = length > 0 ? weft_car(requirement) : WEFT_FALSE;
    if (length == 2 && weft_is_named(head, "not"))
        return !is_met(expander, weft_cadr(requirement));
    if (length == 2 && weft_is_named(head, "library"))
        return weft_library_exists(vm, weft_strip_aliases(vm, weft_cadr(requirement)));
    bool any = weft_is_named(head, "or");
    if (!any && !weft_is_named(head, "and"))
        weft_syntax_error(expander, "cond-expand: not a feature requirement", requirement);
    for (weft_value rest = weft_cdr(requirement); rest != WEFT_NIL; rest = weft_cdr(rest))
        if (is_met(expander, weft_car(rest)) == any)
            return any;
    return !any;
}

weft_value weft_select_clause(weft_expander *expander, weft_value form)
{
    for (weft_value rest = weft_cdr(form); rest != WEFT_NIL; rest = weft_cdr(rest)) {
        if (weft_list_length(weft_car(rest)) < 1)
            weft_malformed(expander, "cond-expand", form);
        if (is_met(expander, weft_car(weft_car(rest))))
            return weft_cdr(weft_car(rest));
    }
    return WEFT_NIL;
}

static const char *path_beside(weft_vm *vm, const char *name, const char *including)
{
    const char *slash = including && name[0] != '/' ? strrchr(including, '/') : NULL;
    if (!slash)
        return name;
    const char *beside = weft_format(vm, "%.*s/%s", (int)(slash - including), including, name);
    return access(beside, F_OK) == 0 || access(name, F_OK) != 0 ? beside : name;
}

weft_value weft_read_included(weft_expander *expander, weft_value form, bool fold_case)
{
    weft_vm *vm = expander->vm;
    if (!expander->environment->trusted && !weft_has_right(vm, WEFT_RIGHT_FILES))
        weft_syntax_error(expander, "include: this interpreter may not read files", form);
    weft_value forms = WEFT_NIL, *end = &forms;
    for (weft_value rest = weft_cdr(form); rest != WEFT_NIL; rest = weft_cdr(rest)) {
        size_t bytes = 0;
        const char *name = weft_has_type(weft_car(rest), WEFT_STRING)
                               ? weft_string_to_utf8(vm, weft_car(rest), &bytes)
                               : NULL;
        if (!name || strlen(name) != bytes)
            weft_malformed(expander, "include", form);
        const char *path = path_beside(vm, name, weft_position_path(vm, expander->position));
        if (access(path, R_OK) != 0)
            weft_raise_at(vm, "file", expander->position, "include: cannot read the file",
                          WEFT_LIST(vm, weft_string_from_c(vm, path)));
        for (*end = weft_read_source_file(vm, path, fold_case); *end != WEFT_NIL;)
            end = &weft_cdr(*end);
    }
    return forms;
}
