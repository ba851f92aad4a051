/* csv.h: the parts of the reader of delimited text.
 *
 * The text that they see has whole lines, each of which ends in a line feed. */
#ifndef WEFT_BUILTINS_CSV_CSV_H
#define WEFT_BUILTINS_CSV_CSV_H

#include "builtins/array/array.h"

/* So many bytes after the last line can be read. */
enum { WEFT_CSV_SLACK_BYTES = 8 };

typedef struct weft_csv_text {
    const char *start, *end;
} weft_csv_text;

/* Records (records.c) */

typedef enum weft_csv_ending {
    WEFT_CSV_DONE,
    WEFT_CSV_STOPPED,
    WEFT_CSV_IN_QUOTES, /* the text ends within a record */
    WEFT_CSV_BAD_QUOTES,
    WEFT_CSV_NO_MEMORY,
} weft_csv_ending;

/* CELL gets each cell without its quotes and outer spaces; the text lasts only for the call. RECORD
 * follows the cells of each record that has any, and returns whether to go on. */
typedef struct weft_csv_scan {
    void (*cell)(struct weft_csv_scan *scan, weft_csv_text text);
    bool (*record)(struct weft_csv_scan *scan);
    /* Optional: take any records from AT on that need no cutting, and move AT and LINES past them.
     */
    void (*plain_records)(struct weft_csv_scan *scan);
    char delimiter; /* a space stands for any run of spaces */
    bool blank_line_is_cell;
    /* Where the current record starts, or, at the end, what has not been taken. */
    const char *at;
    int64_t lines; /* before AT */
    weft_csv_ending ending;
} weft_csv_scan;

/* Runs on any thread. The callbacks must not raise. */
void weft_csv_run_scan(weft_csv_scan *scan, const char *start, const char *end);
void weft_csv_tabs_to_spaces(char *start, const char *end);
bool weft_csv_is_blank_line(const char *line);
/* The start of the blank lines with which TEXT ends. */
const char *weft_csv_last_blank_lines(weft_csv_text text);

/* Cells (cell.c) */

typedef enum weft_csv_verdict {
    WEFT_CSV_NUMBER,
    WEFT_CSV_MISSING,
    WEFT_CSV_NOT_NUMBER,
    WEFT_CSV_AMBIGUOUS, /* its mark may separate decimals or thousands */
    WEFT_CSV_OTHER_MARK,
    WEFT_CSV_DOES_NOT_FIT,
    WEFT_CSV_TOTAL,   /* it labels a row that sums up the others */
    WEFT_CSV_OUTSIDE, /* the table has no column there */
    WEFT_CSV_LATE_NUMBER,
} weft_csv_verdict;

typedef struct weft_csv_spelling {
    weft_dtype type;
    size_t element_bytes;
    char decimal;    /* a point, a comma, or 0 while the file has shown neither */
    char usual_mark; /* the one that 1.234 and 1,234 are taken to have without other evidence */
    bool nan_is_missing;
    size_t missing_count;
    weft_csv_text *missing_texts; /* besides the usual ones */
    double *missing_numbers;      /* the value of each of those, or NaN */
} weft_csv_spelling;

/* Store the value of TEXT, if it has one. */
weft_csv_verdict weft_csv_convert(const weft_csv_spelling *spelling, weft_csv_text text,
                                  weft_element *element);
/* The same for the NUMBER that TEXT has been found to spell. */
weft_csv_verdict weft_csv_store(const weft_csv_spelling *spelling, weft_csv_text text,
                                double number, weft_element *element);
/* Whether TEXT looks like 12,345 or 12.345. */
bool weft_csv_may_group_thousands(weft_csv_text text);
/* Whether TEXT is digits after an optional sign, with a value that fits. */
bool weft_csv_parse_integer(weft_csv_text text, int64_t *out);
/* Whether TEXT is a word such as Total. */
bool weft_csv_labels_total(weft_csv_text text);
weft_csv_text weft_csv_trim(weft_csv_text text);

static inline bool weft_csv_is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static inline char weft_csv_expected_mark(const weft_csv_spelling *spelling)
{
    return (char)(spelling->decimal ?: spelling->usual_mark);
}

static inline void weft_csv_put(char *row, ptrdiff_t place, size_t bytes,
                                const weft_element *element)
{
    if (bytes == sizeof element->f64)
        ((int64_t *)row)[place] = element->s64;
    else if (bytes == sizeof element->f32)
        ((int32_t *)row)[place] = element->s32;
    else
        ((uint8_t *)row)[place] = element->u8;
}

static inline size_t weft_csv_length(weft_csv_text text)
{
    return (size_t)(text.end - text.start);
}

/* A record whose first cell this is: "# note", but not "#N/A", "#1" or "####". */
static inline bool weft_csv_starts_comment(weft_csv_text text)
{
    const char *at = text.start;
    while (at < text.end && *at == '#')
        at++;
    return at > text.start && (at < text.end ? *at == ' ' : at == text.start + 1);
}

/* The first records of a file (sample.c) */

typedef enum weft_csv_kind {
    WEFT_CSV_EMPTY,
    WEFT_CSV_ABSENT,
    WEFT_CSV_NUMERIC,
    WEFT_CSV_WORDS
} weft_csv_kind;

typedef struct weft_csv_cell {
    weft_csv_text text;
    weft_csv_kind kind;
    double number; /* of a numeric one, unless the type is bool */
} weft_csv_cell;

typedef struct weft_csv_row {
    weft_csv_cell *cells;
    size_t count;
    size_t width; /* without the empty cells at its end */
    size_t numbers, words;
    size_t quotes; /* in its first line */
    size_t offset; /* in the text */
    int64_t line;  /* from 0 */
    bool follows_gap, starts_quoted, is_indented;
    bool is_spaced; /* a space follows a delimiter, as in a sentence */
} weft_csv_row;

/* Empty rows are left out. */
typedef struct weft_csv_sample {
    weft_csv_row *rows;
    size_t count;
    size_t usual_count; /* of cells, among the rows with numbers */
    char delimiter;
    size_t end_offset;
    int64_t end_line;
} weft_csv_sample;

/* With a DELIMITER of 0, it is the one that makes the most of TEXT into numbers. */
weft_csv_sample weft_csv_take_sample(weft_vm *vm, weft_csv_text text, char delimiter,
                                     const weft_csv_spelling *spelling);

static inline weft_csv_cell weft_csv_cell_at(const weft_csv_row *row, size_t column)
{
    return column < row->count ? row->cells[column] : (weft_csv_cell){.kind = WEFT_CSV_EMPTY};
}

/* The shape of the table (layout.c, columns.c) */

/* The values of the options, or WEFT_UNBOUND. */
typedef struct weft_csv_options {
    weft_value columns, type, missing, missing_text, header, row_names, skip, delimiter, decimal,
        totals;
} weft_csv_options;

/* What becomes of a column of the file that has no place in the result. */
enum {
    WEFT_CSV_IGNORED = -1,
    WEFT_CSV_BLANK = -2,  /* it must stay empty */
    WEFT_CSV_UNSEEN = -3, /* left out for want of any value so far; it must not turn out numeric */
};

typedef struct weft_csv_layout {
    weft_value source; /* for messages */
    weft_csv_spelling spelling;
    char delimiter;
    bool blank_line_is_cell;
    size_t data_offset;
    int64_t data_line;
    size_t width;      /* the cells that a row must have; any more must be empty */
    weft_value *names; /* for each of them a string, which may be empty; NULL without a header */
    ptrdiff_t *places; /* for each of them its column in the result */
    size_t columns;    /* of the result */
} weft_csv_layout;

/* Fill in LAYOUT, which has its source and spelling, from the start of the file. */
void weft_csv_find_layout(weft_vm *vm, weft_csv_layout *layout, weft_csv_text text,
                          int64_t first_line, char delimiter, const weft_csv_options *options);

/* Whether most of the cells that the COUNT ROWS have in COLUMN are numbers. */
bool weft_csv_is_numeric_column(const weft_csv_row *rows, size_t count, size_t column);
/* Keep just the columns that CHOICE, the option, names. ROWS are the first COUNT with data. */
void weft_csv_choose_columns(weft_vm *vm, weft_csv_layout *layout, weft_value choice,
                             const weft_csv_row *rows, size_t count);
/* A list of the names of the result's columns, or #f. */
weft_value weft_csv_names(weft_vm *vm, const weft_csv_layout *layout);

/* A file error: "read-csv: x.csv, line 3PROBLEM". LINE counts from 0. */
_Noreturn void weft_csv_refuse(weft_vm *vm, const weft_csv_layout *layout, int64_t line,
                               const char *problem, const char *hint, weft_value text);

/* The rows of data (plain.c, piece.c) */

typedef enum weft_csv_gap {
    WEFT_CSV_REFUSE_GAP,
    WEFT_CSV_FILL_GAP,
    WEFT_CSV_SKIP_GAP
} weft_csv_gap;

typedef struct weft_csv_table {
    weft_csv_layout layout;
    weft_csv_gap gap; /* what a missing value does */
    weft_element filling;
    bool keeps_totals, skips_totals;
} weft_csv_table;

/* Some lines, and the numbers in them up to the first fault. */
typedef struct weft_csv_piece {
    weft_csv_scan scan;
    const weft_csv_table *table;
    char *start, *end;
    char *values; /* from malloc */
    size_t rows, capacity;
    bool lacks_memory;
    /* The current record. */
    char *next_row;
    size_t cells;
    bool has_content, has_gap, is_comment;
    weft_csv_verdict fault;
    size_t fault_column, fault_bytes;
    char fault_text[60];
    char apart[64]; /* keeps the next piece, which another thread has, off this cache line */
} weft_csv_piece;

bool weft_csv_has_short_cut(const weft_csv_layout *layout);
/* Take records up to one that is unusual. False if the piece's capacity ran out first. */
bool weft_csv_take_plain_records(weft_csv_piece *piece, size_t row_bytes);

/* Runs on any thread. */
void weft_csv_parse_piece(weft_csv_piece *piece);
/* Raise the error that ended PIECE, whose first line is LINE. */
_Noreturn void weft_csv_raise_fault(weft_vm *vm, const weft_csv_piece *piece, int64_t line);

#endif
