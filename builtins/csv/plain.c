/* plain.c: the short cut for a record that has nothing unusual in it.
 *
 * Finding a number's end is part of converting it, so such a record needs no cutting into cells.
 * Any other is left untouched for libcsv, which alone decides what is an error. */
#include "builtins/csv/csv.h"
#include "src/number/decimal.h"

#include <endian.h>
#include <math.h>

enum { WORD_DIGITS = 19, MOST_DIGITS = 300, MOST_EXPONENT_DIGITS = 3 };

static const uint64_t powers_of_ten[] = {1,      10,      100,      1000,     10000,
                                         100000, 1000000, 10000000, 100000000};

#define EACH_BYTE(byte) ((byte)*UINT64_C(0x0101010101010101))

static inline const char *take_digits(const char *at, uint64_t *value)
{
    for (unsigned digit; (digit = (unsigned)(*at - '0')) <= 9; at++)
        *value = *value * 10 + digit;
    return at;
}

/* Eight at a time, which reads up to WEFT_CSV_SLACK_BYTES beyond the line. */
static inline const char *take_many_digits(const char *at, uint64_t *value)
{
    for (unsigned count = 8; count == 8; at += count) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        word = le64toh(word) ^ EACH_BYTE('0');
        uint64_t others = ((word + EACH_BYTE(0x76)) | word) & EACH_BYTE(0x80);
        count = others ? (unsigned)__builtin_ctzll(others) / 8 : 8;
        if (count == 0)
            break;
        word <<= 8 * (8 - count);
        word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
        word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
        *value = *value * powers_of_ten[count] + (uint32_t)(word * 10000 + (word >> 32));
    }
    return at;
}

/* A quotient of two exact doubles is rounded correctly. */
static inline bool scale(uint64_t digits, int64_t exponent, double *out)
{
    if (digits >> 53 || (uint64_t)-exponent >= WEFT_COUNT(powers_of_ten))
        return weft_decimal_to_double(digits, exponent, out);
    *out = (double)(int64_t)digits / (double)(int64_t)powers_of_ten[-exponent];
    return true;
}

/* The end of the number at AT, or NULL. */
static inline const char *take_number(const char *at, char mark, double *number)
{
    uint64_t is_negative = *at == '-', digits = 0;
    const char *start = at + is_negative;
    at = take_digits(start, &digits);
    int64_t count = at - start, exponent = 0;
    if (count == 0)
        return NULL;
    if (*at == mark) {
        const char *first = at + 1;
        at = take_many_digits(first, &digits);
        if (at == first)
            return NULL;
        exponent = first - at;
        count -= exponent;
    }
    const char *end = at;
    if ((*at | 0x20) == 'e') {
        uint64_t power = 0;
        bool is_small = at[1] == '-';
        const char *first = at + 1 + (is_small || at[1] == '+');
        at = take_digits(first, &power);
        if (at == first || at - first > MOST_EXPONENT_DIGITS)
            return NULL;
        exponent += is_small ? -(int64_t)power : (int64_t)power;
    }
    double magnitude;
    if (WEFT_UNLIKELY(count > WORD_DIGITS || !scale(digits, exponent, &magnitude))) {
        if (count > MOST_DIGITS)
            return NULL;
        magnitude = weft_numeral_to_double(start, end, exponent);
    }
    /* Signs are random, so a branch would be mispredicted. */
    uint64_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    bits |= is_negative << 63;
    memcpy(number, &bits, sizeof bits);
    return magnitude < INFINITY ? at : NULL;
}

static inline const char *skip_spaces(const char *at)
{
    while (*at == ' ')
        at++;
    return at;
}

/* The first byte from AT on that is STOP, a quote or a control character. Only the lowest bit of
 * each mask is exact, which is the one that counts. */
static inline const char *find_special(const char *at, char stop)
{
    for (;; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        word = le64toh(word);
        uint64_t found = ((word ^ EACH_BYTE((uint64_t)stop)) - EACH_BYTE(1)) |
                         ((word ^ EACH_BYTE('"')) - EACH_BYTE(1)) | (word - EACH_BYTE(' '));
        found &= ~word & EACH_BYTE(0x80);
        if (found)
            return at + __builtin_ctzll(found) / 8;
    }
}

/* The closing quote of the text at AT, or NULL if it is not before END. */
static inline const char *find_closing_quote(const char *at, const char *end, int64_t *lines)
{
    for (; at < end; at++) {
        at = find_special(at, '"');
        if (*at == '"' && at[1] != '"')
            return at;
        *lines += *at == '\n';
        at += *at == '"';
    }
    return NULL;
}

/* A copy of what every record needs, which stores to the row cannot change, and so stays in
 * registers. */
typedef struct rules {
    const weft_csv_table *table;
    const ptrdiff_t *places, *last_place;
    const char *end;
    char delimiter, mark;
    bool takes_any_double;
} rules;

typedef struct record {
    char *row;
    int64_t lines;
    bool has_number, has_gap;
} record;

/* The end of a cell that is not read, such as one of R's row names, or NULL. */
static inline const char *skip_cell(const rules *by, const char *at, bool is_first, record *current)
{
    bool is_quoted = *at == '"';
    weft_csv_text text = {at + is_quoted, is_quoted
                                              ? find_closing_quote(at + 1, by->end, &current->lines)
                                              : find_special(at, by->delimiter)};
    if (!text.end || (by->delimiter == ' ' && text.end == at) ||
        (is_first && weft_csv_labels_total(text)))
        return NULL;
    return text.end + is_quoted;
}

static inline bool take_gap(const weft_csv_table *table, ptrdiff_t place, record *current)
{
    weft_csv_put(current->row, place, table->layout.spelling.element_bytes, &table->filling);
    current->has_gap = true;
    return table->gap != WEFT_CSV_REFUSE_GAP;
}

/* The end of the cell at START, whose value goes to PLACE in the row, or NULL. */
static inline const char *take_value(const rules *by, const char *start, ptrdiff_t place,
                                     record *current)
{
    double number;
    const char *end = take_number(start, by->mark, &number);
    if (WEFT_UNLIKELY(!end)) {
        end = start + (start[0] == 'N' && start[1] == 'A' ? 2 : 0);
        bool is_cell = end > start || by->delimiter != ' ';
        return is_cell && take_gap(by->table, place, current) ? end : NULL;
    }
    current->has_number = true;
    if (WEFT_LIKELY(by->takes_any_double)) {
        ((double *)current->row)[place] = number;
        return end;
    }
    const weft_csv_spelling *spelling = &by->table->layout.spelling;
    weft_element element;
    weft_csv_verdict verdict =
        weft_csv_store(spelling, (weft_csv_text){start, end}, number, &element);
    if (verdict != WEFT_CSV_NUMBER)
        return verdict == WEFT_CSV_MISSING && take_gap(by->table, place, current) ? end : NULL;
    weft_csv_put(current->row, place, spelling->element_bytes, &element);
    return end;
}

/* The end of the record at AT, or NULL. */
static inline const char *take_record(const rules *by, const char *at, record *current)
{
    for (const ptrdiff_t *place = by->places;; place++) {
        at = skip_spaces(at);
        if (WEFT_LIKELY(*place >= 0)) {
            bool is_quoted = *at == '"';
            /* As a sum, this would make every number wait for the load of its first byte. */
            if (WEFT_UNLIKELY(is_quoted))
                at = skip_spaces(at + 1);
            at = take_value(by, at, *place, current);
            if (!at || (is_quoted && *at++ != '"'))
                return NULL;
        } else if (*place == WEFT_CSV_IGNORED) {
            at = skip_cell(by, at, place == by->places, current);
            if (!at)
                return NULL;
        } else if (by->delimiter == ' ') {
            return NULL;
        }
        if (place == by->last_place)
            break;
        if (*at++ != by->delimiter)
            return NULL;
    }
    for (; *at != '\n'; at++)
        if (*at != by->delimiter && *at != '\r' && *at != ' ')
            return NULL;
    return current->has_number ? at + 1 : NULL;
}

bool weft_csv_has_short_cut(const weft_csv_layout *layout)
{
    /* A text such as "-999,0" is not among the missing numbers. */
    for (size_t i = 0; i < layout->spelling.missing_count; i++) {
        weft_csv_text text = layout->spelling.missing_texts[i];
        if (memchr(text.start, ',', weft_csv_length(text)))
            return false;
    }
    return weft_csv_expected_mark(&layout->spelling) != layout->delimiter;
}

bool weft_csv_take_plain_records(weft_csv_piece *piece, size_t row_bytes)
{
    const weft_csv_layout *layout = &piece->table->layout;
    const rules by = {.table = piece->table,
                      .places = layout->places,
                      .last_place = layout->places + layout->width - 1,
                      .end = piece->end,
                      .delimiter = layout->delimiter,
                      .mark = weft_csv_expected_mark(&layout->spelling),
                      .takes_any_double =
                          layout->spelling.type == WEFT_F64 && !layout->spelling.missing_count};
    const char *at = piece->scan.at, *last_row = piece->values + piece->capacity - row_bytes;
    char *row = piece->next_row;
    size_t rows = piece->rows;
    int64_t lines = piece->scan.lines;
    while (at < by.end && row <= last_row) {
        record current = {.row = row, .lines = 1};
        const char *end = take_record(&by, at, &current);
        if (!end)
            break;
        at = end;
        lines += current.lines;
        if (!current.has_gap || by.table->gap == WEFT_CSV_FILL_GAP) {
            row += row_bytes;
            rows++;
        }
    }
    piece->scan.at = at;
    piece->scan.lines = lines;
    piece->rows = rows;
    return row <= last_row;
}
