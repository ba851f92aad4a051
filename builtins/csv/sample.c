/* sample.c: the first records of a file, cut by the delimiter that suits them best. */
#include "builtins/csv/csv.h"

#include <math.h>

enum { ENOUGH_DATA_ROWS = 100, MOST_ROWS = 2000, FEWEST_ROWS = 4, ENOUGH_BYTES = 1 << 18 };

/* The callbacks cannot allocate, so the text is scanned twice: to measure, and then to keep. */
typedef struct collector {
    weft_csv_scan scan;
    weft_csv_spelling spelling;
    const char *start;
    weft_csv_row row, *rows;
    weft_csv_cell *cells;
    char *bytes;
    size_t row_count, data_rows, cell_count, byte_count;
    int64_t next_line;
} collector;

static weft_csv_cell classify(const weft_csv_spelling *spelling, weft_csv_text text)
{
    weft_element element = {.f64 = NAN};
    weft_csv_verdict verdict = weft_csv_convert(spelling, text, &element);
    weft_csv_kind kind = text.start == text.end           ? WEFT_CSV_EMPTY
                         : verdict == WEFT_CSV_MISSING    ? WEFT_CSV_ABSENT
                         : verdict == WEFT_CSV_NOT_NUMBER ? WEFT_CSV_WORDS
                                                          : WEFT_CSV_NUMERIC;
    return (weft_csv_cell){text, kind, element.f64};
}

static void collect_cell(weft_csv_scan *scan, weft_csv_text text)
{
    collector *sample = (collector *)scan;
    text = weft_csv_trim(text);
    weft_csv_cell cell = classify(&sample->spelling, text);
    weft_csv_kind kind = cell.kind;
    if (sample->cells) {
        char *copy = memcpy(sample->bytes + sample->byte_count, text.start, weft_csv_length(text));
        cell.text = (weft_csv_text){copy, copy + weft_csv_length(text)};
        sample->cells[sample->cell_count] = cell;
    }
    sample->byte_count += weft_csv_length(text);
    sample->cell_count++;
    sample->row.count++;
    sample->row.width = kind == WEFT_CSV_EMPTY ? sample->row.width : sample->row.count;
    sample->row.numbers += kind == WEFT_CSV_NUMERIC;
    sample->row.words += kind == WEFT_CSV_WORDS;
}

static bool collect_record(weft_csv_scan *scan)
{
    collector *sample = (collector *)scan;
    weft_csv_row row = sample->row;
    sample->row = (weft_csv_row){0};
    row.offset = (size_t)(scan->at - sample->start);
    if (sample->row_count == MOST_ROWS || sample->data_rows == ENOUGH_DATA_ROWS ||
        (sample->row_count >= FEWEST_ROWS && row.offset > ENOUGH_BYTES))
        return false;
    if (row.width == 0)
        return true;
    if (sample->rows) {
        row.cells = sample->cells + sample->cell_count - row.count;
        row.line = scan->lines;
        row.follows_gap = row.line > sample->next_line;
        row.starts_quoted = *scan->at == '"';
        row.is_indented = *scan->at == ' ';
        for (const char *at = scan->at; *at != '\n'; at++) {
            row.quotes += *at == '"';
            row.is_spaced |= *at == scan->delimiter && at[1] == ' ';
        }
        sample->rows[sample->row_count] = row;
    }
    sample->next_line = scan->lines + 1;
    sample->row_count++;
    sample->data_rows += row.numbers > 0;
    return true;
}

/* Of two counts that are as common, the later: titles come first. */
static size_t usual_count(const weft_csv_sample *sample, bool among_numbers)
{
    size_t best = 0, most = 0;
    for (size_t i = 0; i < sample->count; i++) {
        const weft_csv_row *row = &sample->rows[i];
        if ((among_numbers && !row->numbers) || row->count == best)
            continue;
        size_t same = 0;
        for (size_t k = 0; k < sample->count; k++)
            same +=
                sample->rows[k].count == row->count && (!among_numbers || sample->rows[k].numbers);
        if (same >= most) {
            best = row->count;
            most = same;
        }
    }
    return best;
}

static weft_csv_sample cut(weft_vm *vm, weft_csv_text text, char delimiter,
                           const weft_csv_spelling *spelling)
{
    collector fresh = {
        .scan = {.cell = collect_cell, .record = collect_record, .delimiter = delimiter},
        .spelling = *spelling,
        .start = text.start};
    if (spelling->type != WEFT_BOOL)
        fresh.spelling.type = WEFT_F64;
    fresh.spelling.decimal = 0;
    fresh.spelling.usual_mark = '.';
    fresh.spelling.nan_is_missing = false;
    collector sizes = fresh, kept = fresh;
    weft_csv_run_scan(&sizes.scan, text.start, text.end);
    kept.rows = weft_allocate(vm, (sizes.row_count + 1) * sizeof *kept.rows);
    kept.cells = weft_allocate(vm, (sizes.cell_count + 1) * sizeof *kept.cells);
    kept.bytes = weft_allocate_bytes(vm, sizes.byte_count + 1);
    /* A first scan that was cut short has measured too little. */
    if (sizes.scan.ending != WEFT_CSV_NO_MEMORY)
        weft_csv_run_scan(&kept.scan, text.start, text.end);
    weft_csv_sample sample = {.rows = kept.rows, .count = kept.row_count, .delimiter = delimiter};
    sample.usual_count = usual_count(&sample, true) ?: usual_count(&sample, false);
    sample.end_offset = kept.scan.at ? (size_t)(kept.scan.at - text.start) : 0;
    sample.end_line = kept.scan.lines;
    return sample;
}

/* The bytes that have become numbers in rows of the usual width. A header of that width counts for
 * much, since decimal commas do not occur in it. */
static size_t merit(const weft_csv_sample *sample)
{
    size_t bytes = 0, weight = 0;
    for (size_t i = 0; i < sample->count && sample->usual_count > 1; i++) {
        const weft_csv_row *row = &sample->rows[i];
        if (row->count != sample->usual_count)
            continue;
        weight = weight ?: row->numbers ? 1 : 4;
        bytes++;
        for (size_t k = 0; k < row->count; k++)
            if (row->cells[k].kind == WEFT_CSV_NUMERIC)
                bytes += weft_csv_length(row->cells[k].text);
    }
    return bytes * weight;
}

static bool is_all_numbers(const weft_csv_sample *sample)
{
    size_t pure = 0, mixed = 0;
    for (size_t i = 0; i < sample->count; i++) {
        pure += sample->rows[i].numbers && !sample->rows[i].words;
        mixed += sample->rows[i].numbers && sample->rows[i].words;
    }
    return pure > mixed;
}

static bool has_numbers_apart(const weft_csv_sample *sample)
{
    for (size_t i = 0; i < sample->count; i++)
        if (sample->rows[i].numbers && sample->rows[i].count == sample->usual_count)
            return sample->usual_count > 1;
    return false;
}

static weft_csv_sample cut_at_spaces(weft_vm *vm, weft_csv_text text,
                                     const weft_csv_spelling *spelling)
{
    size_t bytes = weft_csv_length(text);
    if (!memchr(text.start, '\t', bytes))
        return cut(vm, text, ' ', spelling);
    char *copy = memcpy(weft_allocate_bytes(vm, bytes), text.start, bytes);
    weft_csv_tabs_to_spaces(copy, copy + bytes);
    return cut(vm, (weft_csv_text){copy, copy + bytes}, ' ', spelling);
}

weft_csv_sample weft_csv_take_sample(weft_vm *vm, weft_csv_text text, char delimiter,
                                     const weft_csv_spelling *spelling)
{
    if (delimiter)
        return delimiter == ' ' ? cut_at_spaces(vm, text, spelling)
                                : cut(vm, text, delimiter, spelling);
    bool commas_are_decimal =
        spelling->decimal == ',' && !memchr(text.start, '"', weft_csv_length(text));
    weft_csv_sample best = cut(vm, text, commas_are_decimal ? ';' : ',', spelling);
    /* With the line at which it stopped, perhaps for the quotes of another delimiter. */
    const char *stop =
        memchr(text.start + best.end_offset, '\n', weft_csv_length(text) - best.end_offset);
    size_t seen = best.end_offset && stop ? (size_t)(stop - text.start) : weft_csv_length(text);
    for (const char *other = "\t;|"; *other; other++) {
        if (!memchr(text.start, *other, seen))
            continue;
        weft_csv_sample sample = cut(vm, text, *other, spelling);
        if (merit(&sample) > merit(&best))
            best = sample;
    }
    if (!memchr(text.start, ' ', seen))
        return best;
    /* Spaces also occur within cells, as in "Sample 1,25", so they have more to prove. */
    weft_csv_sample spaced = cut_at_spaces(vm, text, spelling);
    bool is_credible =
        is_all_numbers(&spaced) || (has_numbers_apart(&spaced) && !has_numbers_apart(&best));
    return is_credible && merit(&spaced) > merit(&best) ? spaced : best;
}
