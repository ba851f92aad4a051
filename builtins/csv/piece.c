/* piece.c: rows of data into elements, up to the first fault. */
#include "builtins/csv/csv.h"
#include "src/text.h"

#include <stdlib.h>

static size_t row_bytes(const weft_csv_piece *piece)
{
    return piece->table->layout.columns * piece->table->layout.spelling.element_bytes;
}

static void note_fault(weft_csv_piece *piece, weft_csv_verdict fault, size_t column,
                       weft_csv_text text)
{
    if (piece->fault != WEFT_CSV_NUMBER)
        return;
    size_t bytes = weft_csv_length(text);
    piece->fault = fault;
    piece->fault_column = column;
    piece->fault_bytes = bytes < sizeof piece->fault_text ? bytes : sizeof piece->fault_text;
    memcpy(piece->fault_text, text.start, piece->fault_bytes);
}

static inline void put(weft_csv_piece *piece, ptrdiff_t place, const weft_element *element)
{
    weft_csv_put(piece->next_row, place, piece->table->layout.spelling.element_bytes, element);
}

/* Any other row without text is an empty row, and not one of missing values. */
static bool is_lone_empty_cell(const weft_csv_piece *piece)
{
    return piece->table->layout.width == 1 &&
           (*piece->scan.at == '"' ||
            (piece->scan.blank_line_is_cell && weft_csv_is_blank_line(piece->scan.at)));
}

static void take_other(weft_csv_piece *piece, size_t column, ptrdiff_t place, weft_csv_text text,
                       weft_csv_verdict verdict)
{
    bool is_empty = weft_csv_length(weft_csv_trim(text)) == 0;
    piece->has_content |= !is_empty || is_lone_empty_cell(piece);
    piece->is_comment |= column == 0 && *piece->scan.at == '#' && weft_csv_starts_comment(text);
    if (column == 0 && !piece->table->keeps_totals && weft_csv_labels_total(text)) {
        piece->is_comment |= piece->table->skips_totals;
        note_fault(piece, WEFT_CSV_TOTAL, column, text);
    }
    if (place == WEFT_CSV_UNSEEN && weft_csv_convert(&piece->table->layout.spelling, text,
                                                     &(weft_element){0}) == WEFT_CSV_NUMBER)
        note_fault(piece, WEFT_CSV_LATE_NUMBER, column, text);
    if (place < 0 && (place != WEFT_CSV_BLANK || is_empty))
        return;
    if (verdict != WEFT_CSV_MISSING || piece->table->gap == WEFT_CSV_REFUSE_GAP)
        note_fault(piece, verdict, column, text);
    else if (piece->table->gap == WEFT_CSV_FILL_GAP)
        put(piece, place, &piece->table->filling);
    else
        piece->has_gap = true;
}

static void take_cell(weft_csv_scan *scan, weft_csv_text text)
{
    weft_csv_piece *piece = (weft_csv_piece *)scan;
    const weft_csv_layout *layout = &piece->table->layout;
    size_t column = piece->cells++;
    ptrdiff_t place = column < layout->width ? layout->places[column] : WEFT_CSV_BLANK;
    weft_element element;
    weft_csv_verdict verdict =
        place < 0 ? WEFT_CSV_OUTSIDE : weft_csv_convert(&layout->spelling, text, &element);
    if (WEFT_LIKELY(verdict == WEFT_CSV_NUMBER)) {
        piece->has_content = true;
        put(piece, place, &element);
    } else {
        take_other(piece, column, place, text, verdict);
    }
}

static inline bool make_room(weft_csv_piece *piece)
{
    size_t used = piece->rows * row_bytes(piece), needed = used + row_bytes(piece) + 1;
    if (needed > piece->capacity) {
        char *values = realloc(piece->values, 2 * needed);
        piece->lacks_memory = !values;
        if (!values)
            return false;
        piece->values = values;
        piece->capacity = 2 * needed;
    }
    piece->next_row = piece->values + used;
    return true;
}

static void start_record(weft_csv_piece *piece)
{
    piece->cells = 0;
    piece->has_content = piece->has_gap = piece->is_comment = false;
    piece->fault = WEFT_CSV_NUMBER;
}

static bool take_record(weft_csv_scan *scan)
{
    weft_csv_piece *piece = (weft_csv_piece *)scan;
    bool is_sound = piece->fault == WEFT_CSV_NUMBER && piece->cells >= piece->table->layout.width;
    /* A sound row that starts like a comment has that as its label. */
    if (!is_sound && piece->has_content && !piece->is_comment)
        return false;
    piece->rows += is_sound && piece->has_content && !piece->has_gap;
    start_record(piece);
    return make_room(piece);
}

static void take_plain_records(weft_csv_scan *scan)
{
    weft_csv_piece *piece = (weft_csv_piece *)scan;
    for (bool done = false; !done;) {
        done = weft_csv_take_plain_records(piece, row_bytes(piece));
        if (!make_room(piece)) {
            scan->at = piece->end;
            return;
        }
    }
}

void weft_csv_parse_piece(weft_csv_piece *piece)
{
    const weft_csv_layout *layout = &piece->table->layout;
    piece->scan = (weft_csv_scan){.cell = take_cell,
                                  .record = take_record,
                                  .delimiter = layout->delimiter,
                                  .blank_line_is_cell = layout->blank_line_is_cell,
                                  .at = piece->start};
    if (weft_csv_has_short_cut(layout))
        piece->scan.plain_records = take_plain_records;
    piece->rows = 0;
    start_record(piece);
    if (layout->delimiter == ' ')
        weft_csv_tabs_to_spaces(piece->start, piece->end);
    if (make_room(piece))
        weft_csv_run_scan(&piece->scan, piece->start, piece->end);
    if (piece->lacks_memory)
        piece->scan.ending = WEFT_CSV_NO_MEMORY;
}

static const char *hint_for_words(const weft_csv_piece *piece, int64_t line)
{
    if (line != piece->table->layout.data_line)
        return "correct the cell, or list its text in 'missing-text";
    return "to leave out columns of text, give 'columns with a list or the symbol numeric; 'header "
           "gives the number of header rows, and 'skip that of the lines before them";
}

void weft_csv_raise_fault(weft_vm *vm, const weft_csv_piece *piece, int64_t line)
{
    const weft_csv_layout *layout = &piece->table->layout;
    line += piece->scan.lines;
    if (piece->scan.ending == WEFT_CSV_NO_MEMORY)
        weft_raise_with(vm, "memory", NULL, "out of memory", 1, &layout->source);
    if (piece->scan.ending != WEFT_CSV_STOPPED)
        weft_csv_refuse(vm, layout, line, ": a quote is not closed", NULL, WEFT_UNBOUND);
    if (piece->fault == WEFT_CSV_NUMBER)
        weft_csv_refuse(
            vm, layout, line,
            weft_format(vm, ", column %zu: the row ends here, but the table has %zu columns",
                        piece->cells + 1, layout->width),
            NULL, weft_string_from_utf8(vm, piece->scan.at, strcspn(piece->scan.at, "\r\n")));
    static const char *const texts[][2] = {
        [WEFT_CSV_MISSING] =
            {"missing value",
             "give 'missing with a number to put there, such as +nan.0, or with the symbol skip to leave out the row"},
        [WEFT_CSV_NOT_NUMBER] = {"not a number", NULL},
        [WEFT_CSV_AMBIGUOUS] =
            {"the mark may set off decimals or thousands",
             "give 'decimal #\\. or 'decimal #\\, or save the numbers without thousands separators"},
        [WEFT_CSV_OTHER_MARK] = {"the other numbers have another decimal mark",
                                 "save the numbers without thousands separators"},
        [WEFT_CSV_DOES_NOT_FIT] = {"the element type cannot hold the value", "give another 'type"},
        [WEFT_CSV_TOTAL] = {"this row may sum up the others",
                            "give 'totals with the symbol skip or keep"},
        [WEFT_CSV_LATE_NUMBER] = {"a number in a column that has none in the first rows",
                                  "give 'columns with a list"},
        [WEFT_CSV_OUTSIDE] = {"a cell lies outside the table's columns",
                              "a decimal comma needs quotes, or semicolons between the cells"}};
    size_t column = piece->fault_column;
    bool is_named = layout->names && column < layout->width && weft_length(layout->names[column]);
    const char *name =
        is_named ? weft_format(vm, " (%.60s)", weft_string_to_utf8(vm, layout->names[column], NULL))
                 : "";
    weft_csv_refuse(vm, layout, line,
                    weft_format(vm, ", column %zu%s: %s", column + 1, name, texts[piece->fault][0]),
                    texts[piece->fault][1] ?: hint_for_words(piece, line),
                    weft_string_from_utf8(vm, piece->fault_text, piece->fault_bytes));
}
