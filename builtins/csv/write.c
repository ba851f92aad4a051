/* write.c: arrays and rows of association lists as CSV. */
#include "builtins/array/array.h"
#include "src/equal.h"
#include "src/number.h"
#include "src/number/decimal.h"
#include "src/port.h"
#include "src/printer.h"
#include "src/text.h"

#include <csv.h>
#include <math.h>

enum { BLOCK_CELLS = 4096, BLOCKS = 64, CELL_BYTES = WEFT_DOUBLE_TEXT_BYTES + 1 };

/* Numbers */

/* R, pandas and NumPy all read these spellings. */
static char *format_real(char *out, double number, bool is_single)
{
    if (!isfinite(number))
        return stpcpy(out, isnan(number) ? "NaN" : number < 0 ? "-Inf" : "Inf");
    return out +
           (is_single ? weft_float_to_text((float)number, out) : weft_double_to_text(number, out));
}

static char *format_element(char *out, weft_dtype type, const void *data, int64_t index)
{
    switch (type) {
    case WEFT_F64: return format_real(out, ((const double *)data)[index], false);
    case WEFT_F32: return format_real(out, ((const float *)data)[index], true);
    case WEFT_S64: return weft_integer_after(out, ((const int64_t *)data)[index]);
    case WEFT_S32: return weft_integer_after(out, ((const int32_t *)data)[index]);
    default: return weft_integer_after(out, ((const uint8_t *)data)[index]);
    }
}

/* Other cells */

/* A spreadsheet runs a cell that starts with one of these, even in quotes, and takes an apostrophe
 * to mean text. */
static bool starts_formula(const char *text, size_t bytes)
{
    static const bool signs[256] = {
        ['='] = 1, ['+'] = 1, ['-'] = 1, ['@'] = 1, ['\t'] = 1, ['\r'] = 1, ['\n'] = 1};
    size_t at = 0;
    while (at < bytes && text[at] == ' ')
        at++;
    return at < bytes && signs[(uint8_t)text[at]];
}

/* Semicolons and tabs too, since some spreadsheets split at them. */
static bool needs_quotes(const char *text, size_t bytes)
{
    static const bool special[256] = {
        [0] = 1, [','] = 1, [';'] = 1, ['\t'] = 1, ['"'] = 1, ['\r'] = 1, ['\n'] = 1, ['#'] = 1};
    bool found = bytes == 0 || *text == ' ' || text[bytes - 1] == ' ';
    for (size_t i = 0; i < bytes; i++)
        found |= special[(uint8_t)text[i]];
    return found;
}

static void write_text(weft_vm *vm, weft_port *port, const char *text, size_t bytes)
{
    if (starts_formula(text, bytes)) {
        char *marked = weft_allocate_bytes(vm, bytes + 1);
        *marked = '\'';
        memcpy(marked + 1, text, bytes++);
        text = marked;
    }
    if (!needs_quotes(text, bytes)) {
        weft_port_write(vm, port, text, bytes);
        return;
    }
    size_t room = 2 * bytes + 2;
    char *quoted = weft_allocate_bytes(vm, room);
    weft_port_write(vm, port, quoted, csv_write(quoted, room, text, bytes));
}

/* Straight into the port's buffer if it has room. */
static void write_number(weft_vm *vm, weft_port *port, weft_value number)
{
    weft_channel *channel = port->channel;
    char spare[CELL_BYTES];
    char *out = channel->end - channel->at > CELL_BYTES ? (char *)channel->at : spare;
    char *end = weft_is_fixnum(number) ? weft_integer_after(out, weft_fixnum_value(number))
                                       : format_real(out, weft_real_to_double(vm, number), false);
    if (out == spare)
        weft_port_write(vm, port, spare, (size_t)(end - spare));
    else
        channel->at = (uint8_t *)end;
}

static void write_cell(weft_vm *vm, weft_port *port, weft_value value)
{
    if (weft_has_type(value, WEFT_STRING)) {
        size_t bytes;
        const char *text = weft_string_utf8_view(vm, value, &bytes);
        write_text(vm, port, text, bytes);
    } else if (weft_is_exact_integer(value) && !weft_is_fixnum(value)) {
        weft_port_write_text(vm, port, weft_number_to_text(vm, value, 10));
    } else if (weft_is_real(value)) {
        write_number(vm, port, value);
    } else if (weft_is_boolean(value)) {
        weft_port_write_text(vm, port, value == WEFT_TRUE ? "TRUE" : "FALSE");
    } else if (weft_has_type(value, WEFT_SYMBOL)) {
        write_text(vm, port, weft_symbol_name(value), weft_length(value));
    } else {
        weft_port *text = weft_port_open_memory(vm, WEFT_PORT_OUTPUT | WEFT_PORT_TEXTUAL);
        weft_print(vm, text, value, WEFT_PRINT_DISPLAY);
        size_t bytes = weft_port_size(text);
        write_text(vm, port, weft_port_text(vm, text), bytes);
    }
}

static void write_header(weft_vm *vm, weft_port *port, weft_value names)
{
    for (; weft_is_pair(names); names = weft_cdr(names)) {
        write_cell(vm, port, weft_car(names));
        weft_port_write_byte(vm, port, weft_cdr(names) == WEFT_NIL ? '\n' : ',');
    }
}

/* Arrays */

typedef struct formatting {
    weft_dtype type;
    const void *data;
    int64_t columns, first, count; /* the elements from FIRST to below COUNT are left to write */
    char *text;
    size_t bytes[BLOCKS];
} formatting;

static void format_blocks(void *context, int64_t begin, int64_t end)
{
    formatting *job = context;
    for (int64_t block = begin; block < end; block++) {
        char *start = job->text + block * BLOCK_CELLS * CELL_BYTES, *out = start;
        int64_t index = job->first + block * BLOCK_CELLS, column = index % job->columns;
        for (int64_t stop = index + BLOCK_CELLS; index < stop && index < job->count; index++) {
            out = format_element(out, job->type, job->data, index);
            column = column + 1 == job->columns ? 0 : column + 1;
            *out++ = column ? ',' : '\n';
        }
        job->bytes[block] = (size_t)(out - start);
    }
}

static int64_t column_count(const weft_view *view)
{
    return view->rank == 2 ? view->shape[1] : 1;
}

static void write_array(weft_vm *vm, weft_port *port, weft_value array)
{
    weft_value host = weft_array_contiguous(vm, array, weft_device_cpu());
    const weft_view *view = weft_array_view(vm, host);
    formatting job = {.type = view->type,
                      .data = weft_host_data(vm, view, WEFT_READ),
                      .columns = column_count(view),
                      .count = weft_view_count(view)};
    int64_t batch = job.count < BLOCKS * BLOCK_CELLS ? job.count : BLOCKS * BLOCK_CELLS;
    job.text = weft_allocate_bytes(vm, (size_t)(batch + 1) * CELL_BYTES);
    for (; job.first < job.count; job.first += batch) {
        int64_t blocks = (batch + BLOCK_CELLS - 1) / BLOCK_CELLS;
        weft_parallel_for(blocks, 1, format_blocks, &job);
        for (int64_t block = 0; block < blocks; block++)
            weft_port_write(vm, port, job.text + block * BLOCK_CELLS * CELL_BYTES,
                            job.bytes[block]);
        weft_vm_poll(vm);
    }
    weft_array_discard(vm, host, array);
}

static void check_array(weft_vm *vm, weft_value array, weft_value header)
{
    const weft_view *view = weft_array_view(vm, array);
    if (view->rank > 2 || weft_dtype_is_complex(view->type))
        WEFT_RAISE_HINT(vm, "write-npy takes any array",
                        "the array must be real, with one or two axes", array);
    if (weft_is_pair(header) && weft_list_length(header) != column_count(view))
        WEFT_RAISE(vm, "the header must have a name for each column", header, array);
}

/* Rows */

/* The entry for KEY in ENTRIES, or #f. Rows mostly have their keys in one order, so it is looked
 * for first at *NEXT, a tail of ENTRIES that is then moved on. */
static inline weft_value find_entry(weft_vm *vm, weft_value entries, weft_value *next,
                                    weft_value key)
{
    if (*next != WEFT_NIL &&
        (weft_car(weft_car(*next)) == key || weft_equal(vm, weft_car(weft_car(*next)), key))) {
        weft_value entry = weft_car(*next);
        *next = weft_cdr(*next);
        return entry;
    }
    for (; entries != WEFT_NIL; entries = weft_cdr(entries))
        if (weft_equal(vm, weft_car(weft_car(entries)), key))
            return weft_car(entries);
    return WEFT_FALSE;
}

/* The keys of ROWS, in the order in which they first appear. */
static weft_value keys_of(weft_vm *vm, weft_value rows)
{
    weft_list_builder keys = {WEFT_NIL, WEFT_NIL}, seen = keys;
    if (weft_list_length(rows) < 0)
        WEFT_RAISE(vm, "argument 1 must be an array or a list of association lists", rows);
    for (; rows != WEFT_NIL; rows = weft_cdr(rows)) {
        weft_value row = weft_car(rows), next = seen.head;
        weft_walk walk = {0};
        for (weft_value rest = row; rest != WEFT_NIL; rest = weft_cdr(rest)) {
            if (!weft_is_pair(rest) || weft_walk_repeats(&walk, rest) ||
                !weft_is_pair(weft_car(rest)))
                WEFT_RAISE_HINT(vm, "for lists of numbers, use list->array",
                                "a row must be an association list", row);
            if (find_entry(vm, seen.head, &next, weft_car(weft_car(rest))) == WEFT_FALSE) {
                weft_list_append(vm, &seen, weft_car(rest));
                weft_list_append(vm, &keys, weft_car(weft_car(rest)));
            }
        }
    }
    return keys.head;
}

static void write_rows(weft_vm *vm, weft_port *port, weft_value rows, weft_value keys)
{
    for (; rows != WEFT_NIL; rows = weft_cdr(rows)) {
        weft_value next = weft_car(rows);
        for (weft_value key = keys; key != WEFT_NIL; key = weft_cdr(key)) {
            weft_value entry = find_entry(vm, weft_car(rows), &next, weft_car(key));
            if (entry == WEFT_FALSE)
                weft_port_write_text(vm, port, "NA");
            else
                write_cell(vm, port, weft_cdr(entry));
            weft_port_write_byte(vm, port, weft_cdr(key) == WEFT_NIL ? '\n' : ',');
        }
    }
}

WEFT_PRIMITIVE(
    write_csv, "write-csv", "rows-or-array [path-or-port] ['header names]", 1, WEFT_MANY,
    "Write an array of one or two axes, or a list of association lists, as CSV. Numbers read back\n"
    "exactly, and text cannot become a formula. A file is replaced all at once. The header of rows is\n"
    "their keys, or #f for none; an array has one only if NAMES is given.")
{
    static const char *const names[] = {"header", NULL};
    bool has_target = argc > 1 && !weft_has_type(argv[1], WEFT_SYMBOL),
         is_array = weft_is_array(argv[0]);
    weft_value header, keys = is_array ? WEFT_NIL : keys_of(vm, argv[0]);
    weft_arg_options(vm, argc, argv, 1 + has_target, names, &header);
    header = header == WEFT_UNBOUND ? keys : header;
    if (header != WEFT_FALSE && weft_list_length(header) < 0)
        WEFT_RAISE(vm, "the header must be a list of names, or #f", header);
    if (is_array)
        check_array(vm, argv[0], header);
    else if (header != WEFT_FALSE && keys != WEFT_NIL &&
             weft_list_length(header) != weft_list_length(keys))
        WEFT_RAISE(vm, "the header must have a name for each key", header, keys);
    bool to_file = has_target && weft_has_type(argv[1], WEFT_STRING);
    weft_port *port =
        to_file ? weft_port_open_replacement(vm, weft_arg_path(vm, argv, 1), WEFT_PORT_TEXTUAL)
                : weft_arg_port(vm, 1 + has_target, argv, 1, WEFT_PORT_OUTPUT);
    write_header(vm, port, header);
    if (is_array)
        write_array(vm, port, argv[0]);
    else
        write_rows(vm, port, argv[0], keys);
    if (!to_file)
        return weft_port_settle(vm, port);
    weft_port_commit(vm, port, false);
    return WEFT_VOID;
}
