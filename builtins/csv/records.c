/* records.c: lines of text into records and cells, by libcsv. */
#include "builtins/csv/csv.h"

#include <csv.h>

enum { OPTIONS = CSV_REPALL_NL | CSV_EMPTY_IS_NULL, GROWTH_BYTES = 1 << 16 };

static const char empty_cell[] = "\"\"\n";

typedef struct progress {
    weft_csv_scan *scan;
    bool has_cells, ended, stopped;
} progress;

static void take_cell(void *bytes, size_t count, void *context)
{
    progress *state = context;
    const char *text = bytes ?: "";
    if (!bytes && state->scan->delimiter == ' ')
        return;
    state->has_cells = true;
    state->scan->cell(state->scan, (weft_csv_text){text, text + count});
}

static void end_record(int terminator, void *context)
{
    (void)terminator;
    progress *state = context;
    state->ended = true;
    if (state->has_cells)
        state->stopped = !state->scan->record(state->scan);
    state->has_cells = false;
}

bool weft_csv_is_blank_line(const char *line)
{
    return line[strspn(line, " \r")] == '\n';
}

/* A line at a time, since libcsv does not say where a record starts. */
static weft_csv_ending feed_lines(struct csv_parser *parser, weft_csv_scan *scan, const char *end)
{
    progress state = {.scan = scan};
    int64_t lines = 0;
    for (const char *line = scan->at; line < end;) {
        if (scan->plain_records && line == scan->at) {
            scan->plain_records(scan);
            lines = scan->lines;
            line = scan->at;
            if (line == end)
                break;
        }
        size_t bytes = (size_t)((const char *)rawmemchr(line, '\n') + 1 - line);
        state.ended = false;
        weft_csv_text text = {line, line + bytes};
        if (scan->blank_line_is_cell && line == scan->at && weft_csv_is_blank_line(line))
            text = (weft_csv_text){empty_cell, empty_cell + strlen(empty_cell)};
        if (csv_parse(parser, text.start, weft_csv_length(text), take_cell, end_record, &state) !=
            weft_csv_length(text))
            return csv_error(parser) == CSV_EPARSE ? WEFT_CSV_BAD_QUOTES : WEFT_CSV_NO_MEMORY;
        if (state.stopped)
            return WEFT_CSV_STOPPED;
        line += bytes;
        lines++;
        /* A stray quote, as in 5" nails, is harmless unless it runs on and swallows rows. */
        if (WEFT_UNLIKELY(!state.ended || lines > scan->lines + 1))
            (void)csv_set_opts(parser, state.ended ? OPTIONS : OPTIONS | CSV_STRICT);
        if (state.ended) {
            scan->at = line;
            scan->lines = lines;
        }
    }
    return scan->at == end ? WEFT_CSV_DONE : WEFT_CSV_IN_QUOTES;
}

void weft_csv_run_scan(weft_csv_scan *scan, const char *start, const char *end)
{
    struct csv_parser parser;
    (void)csv_init(&parser, OPTIONS);
    csv_set_delim(&parser, (unsigned char)scan->delimiter);
    csv_set_blk_size(&parser, GROWTH_BYTES);
    scan->at = start;
    scan->lines = 0;
    scan->ending = feed_lines(&parser, scan, end);
    csv_free(&parser);
}

const char *weft_csv_last_blank_lines(weft_csv_text text)
{
    const char *at = text.end;
    while (at > text.start && (at[-1] == '\n' || at[-1] == '\r' || at[-1] == ' '))
        at--;
    return at == text.start ? at : (const char *)rawmemchr(at, '\n') + 1;
}

void weft_csv_tabs_to_spaces(char *start, const char *end)
{
    for (char *tab = start; (tab = memchr(tab, '\t', (size_t)(end - tab)));)
        *tab = ' ';
}
