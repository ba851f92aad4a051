/* printer.c: data to text.
 *
 * Every walk keeps its stack in the heap once it is deep, so nesting is bounded by memory alone. */
#include "src/printer.h"

#include "src/code.h"
#include "src/number/decimal.h"
#include "src/syntax_names.h"
#include "src/text.h"

#include <stdio.h>
#include <unictype.h>
#include <unistr.h>

/* What the table of labels holds for a container, until it gets its number. */
#define BEING_VISITED WEFT_NIL
#define VISITED WEFT_FALSE
#define NEEDS_LABEL WEFT_TRUE

/* A container, and which of its parts comes next. */
typedef struct step {
    weft_value container;
    size_t index;
    size_t depth; /* these two serve has_cycle */
    weft_value ancestor;
} step;

typedef struct printer {
    weft_vm *vm;
    weft_port *port;
    bool display;
    size_t limit; /* 0, or the size of PORT at which to give up */
    bool brief;
    weft_table labels;
    int64_t label_count;
    unsigned ticks;
    step *stack;
    size_t depth;
    size_t capacity;
} printer;

static inline void push(printer *p, step next)
{
    if (WEFT_UNLIKELY(p->depth == p->capacity)) {
        p->capacity *= 2;
        step *larger = weft_allocate(p->vm, p->capacity * sizeof *larger);
        p->stack = memcpy(larger, p->stack, p->depth * sizeof *larger);
    }
    p->stack[p->depth++] = next;
}

/* Shared structure can make the text endless in practice. */
static inline void tick(printer *p)
{
    if (WEFT_UNLIKELY(++p->ticks % 65536 == 0) && !p->limit)
        weft_vm_poll(p->vm);
}

/* The values that are printed inside VALUE. */
static inline size_t parts_of(weft_value value, const weft_value **parts)
{
    *parts = NULL;
    if (weft_is_pair(value)) {
        *parts = &weft_car(value);
        return 2;
    }
    if (!weft_is_object(value))
        return 0;
    if (weft_is_record(value)) {
        const weft_record *record = WEFT_AS(weft_record, value);
        *parts = record->fields;
        return weft_length(weft_object(record->type));
    }
    switch (weft_type_of(value)) {
    case WEFT_VECTOR:
    case WEFT_VALUES: *parts = weft_items(value); return weft_length(value);
    case WEFT_ERROR_OBJECT: {
        const weft_error *error = WEFT_AS(weft_error, value);
        *parts = &error->message;
        return error->irritants == WEFT_NIL ? 1 : 2;
    }
    default: return 0;
    }
}

static inline bool has_parts(weft_value value)
{
    const weft_value *parts;
    return parts_of(value, &parts) > 0;
}

/* A walk that never ends repeats its path, so comparing each container with its ancestor at the
 * last power-of-two depth finds a cycle without a table (Brent's method). */
static bool has_cycle(printer *p, weft_value root)
{
    push(p, (step){root, 0, 1, root});
    while (p->depth > 0) {
        tick(p);
        step *top = &p->stack[p->depth - 1];
        const weft_value *parts;
        size_t count = parts_of(top->container, &parts);
        step next = {parts[top->index++], 0, top->depth + 1, top->ancestor};
        p->depth -= top->index == count;
        if (!has_parts(next.container))
            continue;
        if (next.container == next.ancestor) {
            p->depth = 0;
            return true;
        }
        if ((next.depth & (next.depth - 1)) == 0)
            next.ancestor = next.container;
        push(p, next);
    }
    return false;
}

/* Mark the containers that are inside themselves or, with SHARED, that occur twice. */
static void find_labels(printer *p, weft_value root, bool shared)
{
    weft_table_put(p->vm, &p->labels, root, BEING_VISITED);
    push(p, (step){.container = root});
    /* The walk goes in the order of the text, where each container takes at least a byte. */
    while (p->depth > 0 && !(p->limit && p->labels.count > p->limit)) {
        tick(p);
        step *top = &p->stack[p->depth - 1];
        const weft_value *parts;
        if (top->index >= parts_of(top->container, &parts)) {
            if (weft_table_get(&p->labels, top->container) == BEING_VISITED)
                weft_table_put(p->vm, &p->labels, top->container, VISITED);
            p->depth--;
            continue;
        }
        weft_value part = parts[top->index++];
        if (!has_parts(part))
            continue;
        weft_value state = weft_table_get(&p->labels, part);
        if (state == WEFT_UNBOUND) {
            weft_table_put(p->vm, &p->labels, part, BEING_VISITED);
            push(p, (step){.container = part});
        } else if (shared || state == BEING_VISITED) {
            weft_table_put(p->vm, &p->labels, part, NEEDS_LABEL);
        }
    }
    p->depth = 0;
}

static inline void put(printer *p, const char *text)
{
    weft_port_write_text(p->vm, p->port, text);
}

static inline void put_byte(printer *p, int byte)
{
    weft_port_write_byte(p->vm, p->port, (uint8_t)byte);
}

static inline bool is_full(const printer *p)
{
    return p->limit && weft_port_size(p->port) > p->limit;
}

static void put_digits(printer *p, uint64_t magnitude, unsigned radix)
{
    char buffer[WEFT_WORD_TEXT_BYTES], *end = buffer + sizeof buffer;
    const char *digits = weft_word_before(end, false, magnitude, radix);
    weft_port_write(p->vm, p->port, digits, (size_t)(end - digits));
}

static void put_integer(printer *p, int64_t number)
{
    if (number < 0)
        put_byte(p, '-');
    put_digits(p, number < 0 ? -(uint64_t)number : (uint64_t)number, 10);
}

static void put_double(printer *p, double number)
{
    char text[WEFT_DOUBLE_TEXT_BYTES];
    weft_port_write(p->vm, p->port, text, weft_double_to_text(number, text));
}

static bool is_visible(uint32_t code_point)
{
    if (code_point < 0x80)
        return code_point > ' ' && code_point != 0x7f;
    return !uc_is_general_category_withtable(code_point, UC_CATEGORY_MASK_C | UC_CATEGORY_MASK_Z);
}

static void put_escaped(printer *p, uint32_t code_point, uint32_t quote)
{
    const char *meanings = WEFT_ESCAPE_MEANINGS;
    const char *meaning;
    if (code_point == ' ' || is_visible(code_point)) {
        if (code_point == quote || code_point == '\\')
            put_byte(p, '\\');
        weft_port_write_char(p->vm, p->port, code_point);
    } else if (code_point > 0 && code_point < ' ' &&
               (meaning = strchr(meanings, (int)code_point))) {
        put_byte(p, '\\');
        put_byte(p, WEFT_ESCAPE_LETTERS[meaning - meanings]);
    } else {
        put(p, "\\x");
        put_digits(p, code_point, 16);
        put_byte(p, ';');
    }
}

static void print_char(printer *p, uint32_t code_point)
{
    if (!p->display)
        put(p, "#\\");
    if (p->display || is_visible(code_point)) {
        weft_port_write_char(p->vm, p->port, code_point);
        return;
    }
    for (size_t i = 0; i < WEFT_COUNT(weft_char_names); i++) {
        if (weft_char_names[i].code_point == code_point) {
            put(p, weft_char_names[i].name);
            return;
        }
    }
    put_byte(p, 'x');
    put_digits(p, code_point, 16);
}

static void print_string(printer *p, weft_value string)
{
    if (p->display) {
        weft_port_write_string(p->vm, p->port, string, (weft_span){0, weft_length(string)});
        return;
    }
    put_byte(p, '"');
    for (size_t i = 0; i < weft_length(string) && !is_full(p); i++)
        put_escaped(p, weft_string_char(string, i), '"');
    put_byte(p, '"');
}

/* Whether this or another R7RS reader could take a name that starts like a number for one. */
static bool looks_numeric(const char *name)
{
    bool has_sign = name[0] == '+' || name[0] == '-';
    const char *rest = name + has_sign;
    if (rest[0] == '.')
        return !rest[1] || (rest[1] >= '0' && rest[1] <= '9');
    if (rest[0] >= '0' && rest[0] <= '9')
        return true;
    char lower[5] = {0};
    for (size_t i = 0; i < 4 && rest[i]; i++)
        lower[i] = (char)(rest[i] | 0x20);
    return !strcmp(lower, "i") || !strcmp(lower, "inf.") || !strcmp(lower, "nan.");
}

static bool needs_bars(const uint8_t *name, size_t bytes)
{
    if (bytes == 0 || name[0] == '#' ||
        (weft_may_start_number(name[0]) && looks_numeric((const char *)name)))
        return true;
    for (size_t i = 0; i < bytes;) {
        ucs4_t code_point = name[i];
        if (code_point >= 'a' && code_point <= 'z') {
            i++;
            continue;
        }
        i += (size_t)u8_mbtouc(&code_point, name + i, bytes - i);
        if (!is_visible(code_point) || (code_point & ~7U) == 0x2018 ||
            (code_point < 0x80 && strchr("()[]{}\"';`,|\\", (int)code_point)))
            return true;
    }
    return false;
}

static void print_symbol(printer *p, weft_value symbol)
{
    const uint8_t *name = (const uint8_t *)weft_symbol_name(symbol);
    size_t bytes = weft_length(symbol);
    if (p->limit && bytes > p->limit + 4)
        bytes = p->limit + 4;
    if (p->display || !needs_bars(name, bytes)) {
        weft_port_write(p->vm, p->port, name, bytes);
        return;
    }
    put_byte(p, '|');
    for (size_t i = 0; i < bytes;) {
        ucs4_t code_point;
        i += (size_t)u8_mbtouc(&code_point, name + i, bytes - i);
        put_escaped(p, code_point, '|');
    }
    put_byte(p, '|');
}

static void print_element(printer *p, weft_value vector, size_t i)
{
    const void *elements = weft_bytes(vector);
    char text[WEFT_DOUBLE_TEXT_BYTES];
    switch (weft_type_of(vector)) {
    case WEFT_BYTEVECTOR: put_integer(p, ((const uint8_t *)elements)[i]); break;
    case WEFT_S8VECTOR: put_integer(p, ((const int8_t *)elements)[i]); break;
    case WEFT_U16VECTOR: put_integer(p, ((const uint16_t *)elements)[i]); break;
    case WEFT_S16VECTOR: put_integer(p, ((const int16_t *)elements)[i]); break;
    case WEFT_U32VECTOR: put_integer(p, ((const uint32_t *)elements)[i]); break;
    case WEFT_S32VECTOR: put_integer(p, ((const int32_t *)elements)[i]); break;
    case WEFT_U64VECTOR: put_digits(p, ((const uint64_t *)elements)[i], 10); break;
    case WEFT_S64VECTOR: put_integer(p, ((const int64_t *)elements)[i]); break;
    case WEFT_F64VECTOR: put_double(p, ((const double *)elements)[i]); break;
    default:
        weft_port_write(p->vm, p->port, text,
                        weft_float_to_text(((const float *)elements)[i], text));
    }
}

static void print_numeric_vector(printer *p, weft_value vector)
{
    put_byte(p, '#');
    put(p, weft_numeric_tag(weft_type_of(vector)));
    put_byte(p, '(');
    for (size_t i = 0; i < weft_length(vector) && !is_full(p); i++) {
        tick(p);
        if (i > 0)
            put_byte(p, ' ');
        print_element(p, vector, i);
    }
    put_byte(p, ')');
}

/* NAME may be NULL. */
static void print_opaque(printer *p, const char *kind, const char *name)
{
    put(p, "#<");
    put(p, kind);
    if (name) {
        put_byte(p, ' ');
        put(p, name);
    }
    put_byte(p, '>');
}

/* Without the angle brackets that such names have by convention. */
static const char *record_type_name(printer *p, const weft_record_type *type)
{
    const char *name = weft_symbol_name(type->name);
    size_t bytes = strlen(name);
    bool bracketed = bytes > 2 && name[0] == '<' && name[bytes - 1] == '>';
    return bracketed ? weft_format(p->vm, "%.*s", (int)bytes - 2, name + 1) : name;
}

static void print_port(printer *p, const weft_port *port)
{
    print_opaque(p, port->mode & WEFT_PORT_INPUT ? "input-port" : "output-port",
                 port->name != WEFT_FALSE         ? weft_string_to_utf8(p->vm, port->name, NULL)
                 : port->mode & WEFT_PORT_TEXTUAL ? "string"
                                                  : "bytevector");
}

static void print_foreign(printer *p, weft_value handle)
{
    const weft_foreign_class *class = WEFT_AS(weft_foreign, handle)->class;
    if (class->describe)
        put(p, class->describe(p->vm, handle, p->brief));
    else
        print_opaque(p, class->name, NULL);
}

static void print_object(printer *p, weft_value value)
{
    switch (weft_type_of(value)) {
    case WEFT_SYMBOL: print_symbol(p, value); break;
    case WEFT_STRING: print_string(p, value); break;
    case WEFT_BYTEVECTOR ... WEFT_F64VECTOR: print_numeric_vector(p, value); break;
    case WEFT_PORT: print_port(p, WEFT_AS(weft_port, value)); break;
    case WEFT_FOREIGN: print_foreign(p, value); break;
    case WEFT_RECORD_TYPE:
        print_opaque(p, "record-type", record_type_name(p, WEFT_AS(weft_record_type, value)));
        break;
    case WEFT_CELL:
        print_opaque(p, "variable", weft_symbol_name(WEFT_AS(weft_cell, value)->name));
        break;
    case WEFT_HASH_TABLE: print_opaque(p, "hash-table", NULL); break;
    case WEFT_ENVIRONMENT: print_opaque(p, "environment", NULL); break;
    case WEFT_MACRO: print_opaque(p, "syntax", NULL); break;
    case WEFT_ALIAS: print_opaque(p, "identifier", NULL); break;
    default: print_opaque(p, "internal", NULL); break;
    }
}

/* Converting a huge number to decimal takes long, even if few digits are then shown. */
static bool is_huge(weft_value number)
{
    enum { MOST_LIMBS = 4096 };
    bool has_two_parts = weft_has_type(number, WEFT_RATIO) || weft_has_type(number, WEFT_COMPLEX);
    if (has_two_parts)
        return is_huge(weft_items(number)[0]) || is_huge(weft_items(number)[1]);
    return weft_has_type(number, WEFT_BIGNUM) && weft_length(number) > MOST_LIMBS;
}

static void print_atom(printer *p, weft_value value)
{
    if (weft_is_fixnum(value))
        put_integer(p, weft_fixnum_value(value));
    else if (weft_is_flonum(value))
        put_double(p, weft_flonum_value(value));
    else if (p->brief && is_huge(value))
        print_opaque(p, "huge number", NULL);
    else if (weft_is_number(value))
        put(p, weft_number_to_text(p->vm, value, 10));
    else if (weft_is_object(value))
        print_object(p, value);
    else if (weft_is_char(value))
        print_char(p, weft_char_value(value));
    else if (weft_is_procedure(value))
        print_opaque(p, "procedure", weft_procedure_name(value));
    else if (weft_is_boolean(value))
        put(p, value == WEFT_TRUE ? "#t" : "#f");
    else if (value == WEFT_NIL)
        put(p, "()");
    else
        put(p, value == WEFT_EOF ? "#<eof>" : "#<unspecified>");
}

static inline weft_value label_of(const printer *p, weft_value value)
{
    weft_value label = p->labels.count ? weft_table_get(&p->labels, value) : VISITED;
    return label == WEFT_UNBOUND || label == BEING_VISITED ? VISITED : label;
}

/* True if VALUE has been printed before, so that its label is all there is to print. */
static bool print_label(printer *p, weft_value value)
{
    weft_value label = label_of(p, value);
    if (label == VISITED)
        return false;
    bool known = label != NEEDS_LABEL;
    if (!known) {
        label = weft_fixnum(p->label_count++);
        weft_table_put(p->vm, &p->labels, value, label);
    }
    put_byte(p, '#');
    put_integer(p, weft_fixnum_value(label));
    put_byte(p, known ? '#' : '=');
    return known;
}

/* Print an atom, or open a container. */
static void begin(printer *p, weft_value value)
{
    if (print_label(p, value))
        return;
    if (weft_is_pair(value)) {
        put_byte(p, '(');
    } else if (weft_is_record(value)) {
        put(p, "#<");
        put(p, record_type_name(p, WEFT_AS(weft_record, value)->type));
    } else if (weft_has_type(value, WEFT_VECTOR)) {
        put(p, "#(");
    } else if (weft_has_type(value, WEFT_VALUES)) {
        put(p, "#<values");
    } else if (weft_has_type(value, WEFT_ERROR_OBJECT)) {
        put(p, "#<error");
    } else {
        print_atom(p, value);
        return;
    }
    push(p, (step){.container = value});
}

enum { LIST_AT_CAR, LIST_AT_CDR, LIST_AT_END };

static void continue_list(printer *p, step *top)
{
    weft_value rest = weft_cdr(top->container);
    if (top->index == LIST_AT_CAR) {
        top->index = LIST_AT_CDR;
        begin(p, weft_car(top->container));
    } else if (top->index == LIST_AT_END || rest == WEFT_NIL) {
        put_byte(p, ')');
        p->depth--;
    } else if (weft_is_pair(rest) && label_of(p, rest) == VISITED) {
        put_byte(p, ' ');
        top->container = rest;
        begin(p, weft_car(rest));
    } else {
        put(p, " . ");
        top->index = LIST_AT_END;
        begin(p, rest);
    }
}

static void continue_object(printer *p, step *top)
{
    const weft_value *parts;
    bool vector = weft_has_type(top->container, WEFT_VECTOR);
    if (top->index >= parts_of(top->container, &parts)) {
        put_byte(p, vector ? ')' : '>');
        p->depth--;
        return;
    }
    if (!vector || top->index > 0)
        put_byte(p, ' ');
    if (weft_is_record(top->container)) {
        weft_value fields = WEFT_AS(weft_record, top->container)->type->fields;
        put(p, weft_symbol_name(weft_items(fields)[top->index]));
        put(p, ": ");
    }
    begin(p, parts[top->index++]);
}

static void print(weft_vm *vm, weft_port *port, weft_value value, weft_print_style style,
                  size_t limit)
{
    step stack[32];
    printer p = {.vm = vm,
                 .port = port,
                 .display = style == WEFT_PRINT_DISPLAY,
                 .limit = limit,
                 .brief = limit && style == WEFT_PRINT_SIMPLE,
                 .stack = stack,
                 .capacity = WEFT_COUNT(stack)};
    bool shared = style == WEFT_PRINT_SHARED;
    if (style != WEFT_PRINT_SIMPLE && has_parts(value) && (shared || limit || has_cycle(&p, value)))
        find_labels(&p, value, shared);
    begin(&p, value);
    while (p.depth > 0 && !is_full(&p)) {
        tick(&p);
        step *top = &p.stack[p.depth - 1];
        if (weft_is_pair(top->container))
            continue_list(&p, top);
        else
            continue_object(&p, top);
    }
}

void weft_print(weft_vm *vm, weft_port *port, weft_value value, weft_print_style style)
{
    print(vm, port, value, style, 0);
}

const char *weft_print_to_text(weft_vm *vm, weft_value value, weft_print_style style)
{
    weft_port *port = weft_port_open_memory(vm, WEFT_PORT_TEXTUAL);
    print(vm, port, value, style, 0);
    return weft_port_text(vm, port);
}

static const char *print_start(weft_vm *vm, weft_value value, weft_print_style style, size_t limit)
{
    weft_port *port = weft_port_open_memory(vm, WEFT_PORT_TEXTUAL);
    print(vm, port, value, style, limit ? limit : 1);
    if (weft_port_size(port) > limit) {
        uint8_t *start = port->channel->start;
        while (limit > 0 && (start[limit] & 0xc0) == 0x80)
            limit--;
        port->channel->at = start + limit;
        weft_port_write_text(vm, port, "...");
    }
    return weft_port_text(vm, port);
}

const char *weft_write_briefly(weft_vm *vm, weft_value value, size_t limit)
{
    return print_start(vm, value, WEFT_PRINT_SIMPLE, limit);
}

const char *weft_write_start(weft_vm *vm, weft_value value, size_t limit)
{
    return print_start(vm, value, WEFT_PRINT_WRITE, limit);
}
