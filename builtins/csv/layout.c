/* layout.c: telling a table's titles, header and row names from its data.
 *
 * Invariant: a row that may be data is never passed over. In doubt it is read as data, where it
 * fails with its line and text, or the file is refused at once with the option that settles it. */
#include "builtins/csv/csv.h"
#include "src/text.h"

#include <math.h>

typedef struct survey {
    weft_vm *vm;
    weft_csv_layout *layout;
    weft_csv_sample sample;
    const weft_csv_options *options;
    int64_t first_line;
    bool wants_header;          /* the options say or imply that there is one */
    size_t width;               /* of the data, without the columns at its end that are empty */
    size_t first_data;          /* a row of the sample */
    const weft_csv_row *header; /* or NULL */
    size_t unnamed;             /* 1 if the header has no cell above the first column */
} survey;

static const char one_or_two_hint[] =
    "give 'decimal #\\, for decimal commas, or 'delimiter for two columns";

void weft_csv_refuse(weft_vm *vm, const weft_csv_layout *layout, int64_t line, const char *problem,
                     const char *hint, weft_value text)
{
    const char *message = weft_format(
        vm, "%s, line %ld%s", weft_string_to_utf8(vm, layout->source, NULL), line + 1, problem);
    weft_raise_with(vm, "file", hint, message, text != WEFT_UNBOUND, &text);
}

static weft_value string_of(weft_vm *vm, weft_csv_text text)
{
    return weft_string_from_utf8(vm, text.start ?: "", weft_csv_length(text));
}

static _Noreturn void refuse_row(const survey *s, const weft_csv_row *row, const char *problem,
                                 const char *hint)
{
    weft_csv_refuse(s->vm, s->layout, s->first_line + row->line,
                    weft_format(s->vm, ": %s; it starts with", problem), hint,
                    string_of(s->vm, row->cells[0].text));
}

/* Kinds of row */

/* Like 5%, $3 or a spreadsheet's #DIV/0!. */
static bool is_spoilt_number(weft_csv_cell cell)
{
    weft_csv_text text = cell.text;
    return cell.kind == WEFT_CSV_ABSENT ||
           (cell.kind == WEFT_CSV_WORDS && (strchr("0123456789+-$<>", *text.start) ||
                                            (*text.start == '#' && strchr("!?#", text.end[-1]))));
}

static bool is_spoilt_data(const weft_csv_row *row)
{
    for (size_t k = 0; k < row->width; k++)
        if (!is_spoilt_number(row->cells[k]))
            return false;
    return row->width == row->count;
}

static bool is_text(weft_csv_cell cell, const char *text)
{
    return weft_csv_length(cell.text) == strlen(text) &&
           memcmp(cell.text.start, text, strlen(text)) == 0;
}

/* A label and then only NA. In another case that may be a name, such as sodium's. */
static bool is_labelled_gap(const weft_csv_row *row)
{
    for (size_t k = 1; k < row->width; k++)
        if (!is_text(row->cells[k], "NA"))
            return false;
    return row->width > 1;
}

static bool is_words(const weft_csv_row *row)
{
    return row->words && !row->numbers && !is_spoilt_data(row) && !is_labelled_gap(row);
}

static bool is_comment(const weft_csv_row *row)
{
    return weft_csv_starts_comment(row->cells[0].text);
}

static bool is_whole(weft_csv_cell cell)
{
    return weft_csv_parse_integer(cell.text, &(int64_t){0});
}

static bool is_units(const weft_csv_row *row)
{
    for (size_t k = 0; k < row->width; k++)
        if (row->cells[k].kind != WEFT_CSV_EMPTY && !strchr("([", *row->cells[k].text.start))
            return false;
    for (size_t k = 0; k < row->width; k++)
        if (weft_csv_length(row->cells[k].text) > 1 &&
            strchr("0123456789", row->cells[k].text.start[1]))
            return false;
    return true;
}

/* Whether the cells from FIRST on count up evenly, like 0 1 2 or 1990 2000 2010. */
static bool counts_up(const weft_csv_row *row, size_t first)
{
    int64_t previous = 0, step = 0, value;
    for (size_t k = first; k < row->width; k++, previous = value) {
        if (!weft_csv_parse_integer(row->cells[k].text, &value) || value < 0)
            return false;
        if (k == first + 1)
            step = value - previous;
        if (k > first && (step <= 0 || value - previous != step))
            return false;
    }
    size_t count = row->width - first;
    return count >= 3 || (count >= 1 && previous == (int64_t)count - 1 && step <= 1);
}

/* The data */

static size_t find_clean_row(const survey *s)
{
    const weft_csv_sample *sample = &s->sample;
    bool *is_numeric = weft_allocate_bytes(s->vm, sample->usual_count);
    for (size_t k = 0; k < sample->usual_count; k++)
        is_numeric[k] = weft_csv_is_numeric_column(sample->rows, sample->count, k);
    for (size_t i = 0; i < sample->count; i++) {
        const weft_csv_row *row = &sample->rows[i];
        bool is_clean = row->numbers && row->count == sample->usual_count && !is_comment(row);
        for (size_t k = 0; is_clean && k < row->count; k++)
            is_clean = !is_numeric[k] || row->cells[k].kind != WEFT_CSV_WORDS;
        if (is_clean)
            return i;
    }
    return sample->count;
}

static size_t data_width(const survey *s, size_t first)
{
    size_t width = 0;
    for (const weft_csv_row *row = s->sample.rows + first; row < s->sample.rows + s->sample.count;
         row++)
        if (row->count == s->sample.usual_count && row->width > width)
            width = row->width;
    return width;
}

static size_t count_kind(const survey *s, size_t first, size_t column, weft_csv_kind kind)
{
    size_t count = 0;
    for (size_t i = first; i < s->sample.count; i++)
        count += weft_csv_cell_at(&s->sample.rows[i], column).kind == kind;
    return count;
}

/* In a single column, where a first 0 is less telling, all must be. */
static bool is_mostly_fractions(const survey *s, size_t first)
{
    size_t whole = 0, numbers = 0;
    for (const weft_csv_row *row = s->sample.rows + first; row < s->sample.rows + s->sample.count;
         row++) {
        numbers += row->numbers;
        for (size_t k = 0; k < row->width; k++)
            whole += is_whole(row->cells[k]);
    }
    return 4 * whole < numbers && (s->width > 1 || whole == 0);
}

static int64_t row_number(const survey *s, size_t index)
{
    int64_t number = -1;
    (void)weft_csv_parse_integer(s->sample.rows[index].cells[0].text, &number);
    return number;
}

/* pandas numbers its rows from 0, and R from 1, in quotes unless told otherwise. */
static bool has_row_labels(const survey *s, size_t first)
{
    for (size_t i = first; i < s->sample.count; i++) {
        const weft_csv_row *row = &s->sample.rows[i];
        if (!row->starts_quoted && row->cells[0].kind != WEFT_CSV_WORDS &&
            row_number(s, i) != (int64_t)(i - first) + (row_number(s, first) != 0))
            return false;
    }
    return first < s->sample.count;
}

/* As after sorting or filtering: the first cells are different whole numbers. */
static bool may_have_row_labels(const survey *s, size_t first)
{
    for (size_t i = first; i < s->sample.count; i++)
        for (size_t k = first; k <= i; k++)
            if (k == i ? row_number(s, i) < 0 : row_number(s, k) == row_number(s, i))
                return false;
    return true;
}

/* R without a header: "1", "2" and so on, before numbers that have no quotes. */
static bool has_quoted_row_numbers(const survey *s)
{
    for (size_t i = s->first_data; i < s->sample.count; i++) {
        const weft_csv_row *row = &s->sample.rows[i];
        if (!row->starts_quoted || row->quotes >= 2 * row->count ||
            row_number(s, i) != (int64_t)(i - s->first_data + 1))
            return false;
    }
    return s->first_data < s->sample.count;
}

/* The header */

/* ROW without the mark that NumPy puts before a header. */
static const weft_csv_row *uncommented(const survey *s, const weft_csv_row *row)
{
    if (!is_comment(row))
        return row;
    weft_csv_row *bare = memcpy(weft_allocate(s->vm, sizeof *row), row, sizeof *row);
    size_t bytes = row->count * sizeof *row->cells;
    bare->cells = memcpy(weft_allocate(s->vm, bytes), row->cells, bytes);
    bare->cells[0].text =
        weft_csv_trim((weft_csv_text){row->cells[0].text.start + 1, row->cells[0].text.end});
    if (weft_csv_length(bare->cells[0].text) == 0 && s->sample.delimiter == ' ' &&
        bare->width > 1) {
        bare->cells++;
        bare->count--;
        bare->width--;
    }
    return bare;
}

/* Whether ROW, which is one name short, heads row names. Above a first column that merely counts,
 * words that could be a phrase may as well be a title. */
static bool lacks_name_for_labels(const survey *s, const weft_csv_row *row, size_t first_data)
{
    if (s->options->row_names == WEFT_TRUE)
        return true;
    if (!has_row_labels(s, first_data))
        return false;
    const weft_csv_row *data = &s->sample.rows[first_data];
    bool is_phrase = !row->starts_quoted && (row->count == 1 || s->sample.delimiter == ' ' ||
                                             (row->is_spaced && !data->is_spaced));
    bool has_blank_corner = row->is_indented && !data->is_indented;
    return !is_phrase || has_blank_corner || s->wants_header || data->starts_quoted ||
           data->cells[0].kind == WEFT_CSV_WORDS;
}

/* How good a header ROW makes: 0 for none. A title has few names, and group names repeat. */
static size_t count_names(const survey *s, const weft_csv_row *row, size_t first_data)
{
    bool lacks_corner = row->width + 1 == s->width && row->count < s->sample.usual_count &&
                        lacks_name_for_labels(s, row, first_data);
    if (!lacks_corner && (row->count < s->width || row->width > s->sample.usual_count))
        return 0;
    size_t names = 1 + lacks_corner;
    for (size_t k = 1; k < row->width; k++) {
        weft_csv_text name = row->cells[k].text, before = row->cells[k - 1].text;
        names +=
            name.start < name.end && (weft_csv_length(name) != weft_csv_length(before) ||
                                      memcmp(name.start, before.start, weft_csv_length(name)) != 0);
    }
    /* One with a cell for each column beats one without. */
    return 2 * names - lacks_corner;
}

static void take_header(survey *s, size_t index, size_t first_data)
{
    s->header = uncommented(s, &s->sample.rows[index]);
    s->unnamed = s->header->width + 1 == s->width && s->header->count < s->sample.usual_count;
    s->first_data = first_data;
}

/* The best of the last run of rows before the row CLEAN that has any header in it. */
static void find_worded_header(survey *s, size_t clean)
{
    size_t best = 0;
    for (size_t i = clean; i-- > 0;) {
        const weft_csv_row *row = &s->sample.rows[i];
        size_t names = is_words(row) ? count_names(s, uncommented(s, row), clean) : 0;
        if (names > best || (names && names == best && !is_comment(row))) {
            best = names;
            take_header(s, i, i + 1);
        }
        if (best && row->follows_gap && clean < s->sample.count)
            return;
    }
}

/* One name above "1,5" or "12 345" may head one column or be the title of two. */
static bool may_be_one_column(const survey *s, size_t first)
{
    if (s->width != 2 || !strchr(", ", s->sample.delimiter))
        return false;
    for (const weft_csv_row *row = s->sample.rows + first; row < s->sample.rows + s->sample.count;
         row++) {
        weft_csv_cell second = weft_csv_cell_at(row, 1);
        size_t digits = 0;
        while (digits < weft_csv_length(second.text) &&
               strchr("0123456789", second.text.start[digits]))
            digits++;
        bool continues = s->sample.delimiter == ',' ? digits && is_whole(second) : digits == 3;
        if (row->starts_quoted || !is_whole(row->cells[0]) || (row->count > 1 && !continues))
            return false;
    }
    return true;
}

/* Two whole numbers are not written "2,05" or "-0,5", and do not stand beside a lone "3". */
static bool shows_split_numbers(const survey *s)
{
    for (size_t i = s->first_data; i < s->sample.count; i++) {
        const weft_csv_row *row = &s->sample.rows[i];
        weft_csv_text text = weft_csv_cell_at(row, 1).text;
        if (row->count == 1 || is_text(row->cells[0], "-0") ||
            (weft_csv_length(text) > 1 && *text.start == '0'))
            return true;
    }
    return false;
}

/* Without a header, pass over the rows before CLEAN that cannot be data. */
static void pass_titles(survey *s, size_t clean)
{
    for (s->first_data = 0; s->first_data < clean; s->first_data++) {
        const weft_csv_row *row = &s->sample.rows[s->first_data];
        bool is_like_data =
            row->count == s->sample.usual_count || row->cells[0].kind != WEFT_CSV_WORDS;
        if (is_like_data && !is_words(row) && !is_comment(row))
            break;
    }
    if (s->first_data == 0 || s->first_data == s->sample.count)
        return;
    const weft_csv_row *above = &s->sample.rows[s->first_data - 1];
    if (is_comment(above) || above[1].follows_gap)
        return;
    if (above->count + 1 == s->width && is_words(above) &&
        (above->count > 1 || strchr(" \t", s->sample.delimiter)
             ? may_have_row_labels(s, s->first_data)
             : has_row_labels(s, s->first_data)))
        refuse_row(s, above,
                   "this row may be a title, or a header with no name for a column of row names",
                   weft_format(s->vm, "give 'row-names #t, or 'skip %ld for a title",
                               s->first_line + above->line + 1));
    if (above->width > 1 && s->sample.delimiter != ' ')
        refuse_row(
            s, above,
            weft_format(s->vm, "this row has %zu cells, and those below have %zu", above->width,
                        s->width),
            weft_format(
                s->vm,
                "if it is a title, give 'skip %ld; a decimal comma needs quotes or semicolons",
                s->first_line + above->line + 1));
}

/* R puts names in quotes, and numbers only for a decimal comma. */
static bool alone_is_quoted(const survey *s, size_t index)
{
    const weft_csv_row *row = &s->sample.rows[index];
    for (size_t k = 0; k < row->count; k++)
        if (memchr(row->cells[k].text.start, ',', weft_csv_length(row->cells[k].text)))
            return false;
    for (size_t i = index; i < s->sample.count; i++)
        if ((s->sample.rows[i].quotes == 2 * s->sample.rows[i].count) != (i == index))
            return false;
    return row->numbers > 0;
}

/* pandas calls columns 0, 1, 2 and so on. Rows that all count up are a table of data. */
static bool may_be_numbered_header(const survey *s, size_t index)
{
    const weft_csv_row *row = &s->sample.rows[index];
    size_t first = row->cells[0].kind == WEFT_CSV_WORDS;
    if (!counts_up(row, first))
        return false;
    return is_mostly_fractions(s, index + 1) ||
           (row->width > 2 && row_number(s, index) == 0 && is_text(row->cells[1], "1") &&
            !counts_up(row + 1, 0));
}

/* Like "Sample 1" and "Sample 12". */
static bool is_same_but_for_digits(weft_csv_text left, weft_csv_text right)
{
    for (;; left.start++, right.start++) {
        while (left.start < left.end && weft_csv_is_digit(*left.start))
            left.start++;
        while (right.start < right.end && weft_csv_is_digit(*right.start))
            right.start++;
        if (left.start == left.end || right.start == right.end || *left.start != *right.start)
            return left.start == left.end && right.start == right.end;
    }
}

static bool shares_a_label(const survey *s, size_t index)
{
    const weft_csv_row *row = &s->sample.rows[index];
    for (size_t k = 0; k < row->width; k++)
        for (size_t i = index + 1; row->cells[k].kind == WEFT_CSV_WORDS && i < s->sample.count; i++)
            if (is_same_but_for_digits(row->cells[k].text,
                                       weft_csv_cell_at(&s->sample.rows[i], k).text))
                return true;
    return false;
}

/* Like "dose,0.1,0.5" or "country,2019": a name that is unlike the labels below it, and numbers in
 * order or a whole one above fractions. */
static bool may_name_levels(const survey *s, size_t index)
{
    const weft_csv_row *row = &s->sample.rows[index];
    if (!row->words || !row->numbers || row->words + row->numbers < row->width ||
        shares_a_label(s, index))
        return false;
    size_t rises = 0, falls = 0, whole = 0;
    double previous = NAN;
    for (const weft_csv_cell *cell = row->cells; cell < row->cells + row->width; cell++) {
        if (cell->kind != WEFT_CSV_NUMERIC)
            continue;
        rises += cell->number > previous;
        falls += cell->number < previous;
        whole += is_whole(*cell);
        previous = cell->number;
    }
    if (row->numbers == 1)
        return whole && is_mostly_fractions(s, index + 1);
    return rises + 1 == row->numbers || (falls + 1 == row->numbers && falls > 1);
}

static void find_numbered_header(survey *s, size_t clean)
{
    if (s->first_data == s->sample.count)
        return;
    const weft_csv_row *row = &s->sample.rows[s->first_data];
    size_t next = s->first_data + 1;
    bool has_more = next < s->sample.count;
    bool heads_index =
        has_more && row->cells[0].kind == WEFT_CSV_EMPTY &&
        (counts_up(row, 1) ||
         (next + 1 < s->sample.count && row_number(s, next) == 0 && has_row_labels(s, next))) &&
        count_kind(s, next, 0, WEFT_CSV_EMPTY) == 0;
    if (s->wants_header || heads_index || (has_more && alone_is_quoted(s, s->first_data)))
        take_header(s, s->first_data, next);
    else if (has_more && (may_be_numbered_header(s, s->first_data) ||
                          (s->first_data == clean && may_name_levels(s, clean))))
        refuse_row(s, row, "this row may be a header of numbers or the first row of data",
                   "give 'header #t or 'header #f");
}

static bool asks_by_name(weft_value columns)
{
    for (; weft_is_pair(columns); columns = weft_cdr(columns))
        if (!weft_is_fixnum(weft_car(columns)))
            return true;
    return false;
}

static void find_header(survey *s)
{
    const weft_csv_options *options = s->options;
    size_t clean = find_clean_row(s);
    s->width = data_width(s, clean < s->sample.count ? clean : 0);
    if (options->header == WEFT_FALSE)
        return;
    s->wants_header = options->header != WEFT_UNBOUND || asks_by_name(options->columns);
    for (size_t i = 0; i < clean && clean < s->sample.count; i++) {
        const weft_csv_row *row = &s->sample.rows[i];
        if (options->delimiter == WEFT_UNBOUND && row->count == 1 && is_words(row) &&
            !is_comment(row) && !row[1].follows_gap && row[1].numbers &&
            may_be_one_column(s, i + 1))
            refuse_row(
                s, row,
                "this row may head one column of numbers with a mark in them, or be the title of two columns",
                one_or_two_hint);
    }
    find_worded_header(s, clean);
    if (!s->header) {
        pass_titles(s, clean);
        find_numbered_header(s, clean);
    }
    if (weft_is_fixnum(options->header)) {
        size_t more = (size_t)weft_fixnum_value(options->header) - 1;
        s->first_data +=
            more < s->sample.count - s->first_data ? more : s->sample.count - s->first_data;
    } else if (s->header && s->first_data < clean && is_units(&s->sample.rows[s->first_data])) {
        s->first_data++;
    }
}

/* The columns */

static void name_columns(const survey *s)
{
    weft_csv_layout *layout = s->layout;
    layout->names = weft_allocate(s->vm, (layout->width + 1) * sizeof *layout->names);
    for (size_t k = 0; k < layout->width; k++)
        layout->names[k] =
            string_of(s->vm, k < s->unnamed ? (weft_csv_text){0}
                                            : weft_csv_cell_at(s->header, k - s->unnamed).text);
}

static bool is_nameless(const weft_csv_layout *layout, size_t column)
{
    return !layout->names || weft_length(layout->names[column]) == 0;
}

/* pandas calls an index this when it reads its own file back, and then "Unnamed: 0.1". */
static bool is_old_index(const survey *s, size_t column)
{
    const char *name = weft_string_to_utf8(s->vm, s->layout->names[column], NULL);
    return strncmp(name, "Unnamed: 0", strlen("Unnamed: 0")) == 0;
}

/* R and pandas leave the name out. */
static bool heads_row_names(const survey *s, size_t first)
{
    const weft_csv_layout *layout = s->layout;
    if (first + 1 >= layout->width)
        return false;
    if (!layout->names)
        return has_quoted_row_numbers(s);
    for (size_t k = first + 1; k < layout->width; k++)
        if (is_nameless(layout, k) && layout->places[k] != WEFT_CSV_BLANK)
            return false;
    return is_nameless(layout, first) || is_old_index(s, first);
}

static void place_columns(const survey *s, weft_value row_names)
{
    weft_csv_layout *layout = s->layout;
    size_t rows = s->sample.count - s->first_data, first = 0;
    layout->places = weft_allocate(s->vm, (layout->width + 1) * sizeof *layout->places);
    for (size_t k = 0; k < layout->width; k++) {
        bool is_margin = layout->names ? is_nameless(layout, k) : k == first;
        if (is_margin && rows && count_kind(s, s->first_data, k, WEFT_CSV_EMPTY) == rows) {
            layout->places[k] = WEFT_CSV_BLANK;
            first += k == first;
        }
    }
    if (row_names == WEFT_UNBOUND ? heads_row_names(s, first) : row_names != WEFT_FALSE)
        do
            layout->places[first++] = WEFT_CSV_IGNORED;
        while (layout->names && first < layout->width && is_old_index(s, first));
    for (size_t k = 0; k < layout->width; k++)
        if (layout->places[k] == 0)
            layout->places[k] = (ptrdiff_t)layout->columns++;
}

/* The first mark that cannot be grouping thousands decides. */
static char find_decimal_mark(const survey *s)
{
    bool has_points = false, has_short_integers = false;
    for (size_t i = s->first_data; i < s->sample.count; i++) {
        const weft_csv_row *row = &s->sample.rows[i];
        for (size_t k = 0; k < row->width && k < s->layout->width; k++) {
            weft_csv_text text = row->cells[k].text;
            if (s->layout->places[k] < 0 || row->cells[k].kind != WEFT_CSV_NUMERIC)
                continue;
            const char *mark = memchr(text.start, '.', weft_csv_length(text))
                                   ?: memchr(text.start, ',', weft_csv_length(text));
            if (mark && !weft_csv_may_group_thousands(text))
                return *mark;
            has_points |= mark && *mark == '.';
            has_short_integers |= !mark && weft_csv_length(text) <= 3;
        }
    }
    return has_points && !has_short_integers ? '.' : 0;
}

/* A spreadsheet saves the empty cell of a single column as a blank line. That does not go for a
 * file with one after every line, as CR CR LF makes. */
static void find_blank_cells(const survey *s, weft_csv_text text)
{
    weft_csv_layout *layout = s->layout;
    bool is_double_spaced = s->sample.count > 3;
    for (size_t i = 1; i < s->sample.count; i++)
        is_double_spaced &= s->sample.rows[i].follows_gap;
    layout->blank_line_is_cell = layout->width == 1 && !is_double_spaced;
    if (layout->width != 1 || (s->first_data > 0 && !s->header))
        return;
    /* The sample has passed over empty cells, so the data start right after the header. */
    const char *data = text.start + layout->data_offset, *at = text.start;
    const weft_csv_row *above = s->header ? &s->sample.rows[s->first_data - 1] : NULL;
    if (above) {
        bool in_quotes = false;
        for (at += above->offset; at < data && (*at != '\n' || in_quotes); at++)
            in_quotes ^= *at == '"' && above->starts_quoted;
        at += at < data;
    }
    while ((!above || is_comment(above)) && at < data && weft_csv_is_blank_line(at))
        at = (const char *)rawmemchr(at, '\n') + 1;
    for (layout->data_offset = (size_t)(at - text.start); at < data; at++)
        layout->data_line -= *at == '\n';
}

void weft_csv_find_layout(weft_vm *vm, weft_csv_layout *layout, weft_csv_text text,
                          int64_t first_line, char delimiter, const weft_csv_options *options)
{
    survey s = {.vm = vm,
                .layout = layout,
                .options = options,
                .first_line = first_line,
                .sample = weft_csv_take_sample(vm, text, delimiter, &layout->spelling)};
    if (s.sample.count == 0)
        weft_csv_refuse(vm, layout, first_line + s.sample.end_line,
                        s.sample.end_offset < weft_csv_length(text)
                            ? ": a quote is not closed"
                            : ": the file ends with no data in it",
                        NULL, WEFT_UNBOUND);
    find_header(&s);
    if (!s.header && options->delimiter == WEFT_UNBOUND && shows_split_numbers(&s) &&
        may_be_one_column(&s, s.first_data))
        refuse_row(&s, &s.sample.rows[s.first_data],
                   "this may be one column of numbers with a mark in them, or two columns",
                   one_or_two_hint);
    bool has_data = s.first_data < s.sample.count;
    layout->delimiter = s.sample.delimiter;
    layout->data_offset = has_data ? s.sample.rows[s.first_data].offset : s.sample.end_offset;
    layout->data_line =
        first_line + (has_data ? s.sample.rows[s.first_data].line : s.sample.end_line);
    layout->width = s.header && s.header->width > s.width ? s.header->width : s.width;
    if (s.header)
        name_columns(&s);
    find_blank_cells(&s, text);
    place_columns(&s, options->row_names);
    weft_csv_choose_columns(vm, layout, options->columns, s.sample.rows + s.first_data,
                            s.sample.count - s.first_data);
    if (layout->columns == 0)
        refuse_row(&s, s.sample.rows, "the table has no columns of data", NULL);
    layout->spelling.usual_mark = layout->delimiter == ';' ? ',' : '.';
    if (!layout->spelling.decimal)
        layout->spelling.decimal = find_decimal_mark(&s);
}
