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
static const char *find_closing_quote(const char *at, const char *end, int64_t *lines)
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

/* The end of a cell that is not read, such as one of R's row names, or NULL. */
static inline const char *skip_cell(const weft_csv_piece *piece, const char *at, bool is_first,
                                    int64_t *lines)
{
    char delimiter = piece->table->layout.delimiter;
    bool is_quoted = *at == '"';
    weft_csv_text text = {at + is_quoted, is_quoted ? find_closing_quote(at + 1, piece->end, lines)
                                                    : find_special(at, delimiter)};
    if (!text.end || (delimiter == ' ' && text.end == at) ||
        (is_first && weft_csv_labels_total(text)))
        return NULL;
    return text.end + is_quoted;
}

/* What is known of the record so far. */
typedef struct findings {
    bool has_number, has_gap;
} findings;

static inline bool take_gap(const weft_csv_piece *piece, ptrdiff_t place, findings *found)
{
    const weft_csv_table *table = piece->table;
    weft_csv_put(piece->next_row, place, table->layout.spelling.element_bytes, &table->filling);
    found->has_gap = true;
    return table->gap != WEFT_CSV_REFUSE_GAP;
}

/* The end of the cell at START, whose value goes to PLACE in the row, or NULL. */
static inline const char *take_value(const weft_csv_piece *piece, const char *start, char mark,
                                     ptrdiff_t place, findings *found)
{
    const weft_csv_spelling *spelling = &piece->table->layout.spelling;
    double number;
    const char *end = take_number(start, mark, &number);
    if (!end) {
        end = start + (start[0] == 'N' && start[1] == 'A' ? 2 : 0);
        bool is_cell = end > start || piece->table->layout.delimiter != ' ';
        return is_cell && take_gap(piece, place, found) ? end : NULL;
    }
    found->has_number = true;
    if (WEFT_LIKELY(spelling->type == WEFT_F64 && !spelling->missing_count)) {
        ((double *)piece->next_row)[place] = number;
        return end;
    }
    weft_element element;
    weft_csv_verdict verdict =
        weft_csv_store(spelling, (weft_csv_text){start, end}, number, &element);
    if (verdict != WEFT_CSV_NUMBER)
        return verdict == WEFT_CSV_MISSING && take_gap(piece, place, found) ? end : NULL;
    weft_csv_put(piece->next_row, place, spelling->element_bytes, &element);
    return end;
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

bool weft_csv_take_plain_record(weft_csv_piece *piece)
{
    const weft_csv_layout *layout = &piece->table->layout;
    const char delimiter = layout->delimiter, mark = weft_csv_expected_mark(&layout->spelling);
    const ptrdiff_t *places = layout->places, *last = places + layout->width - 1;
    const char *at = piece->scan.at;
    int64_t lines = 1;
    findings found = {0};
    for (const ptrdiff_t *place = places;; place++) {
        at = skip_spaces(at);
        if (*place >= 0) {
            bool is_quoted = *at == '"';
            at = take_value(piece, at + is_quoted, mark, *place, &found);
            if (!at || (is_quoted && *at++ != '"'))
                return false;
        } else if (*place == WEFT_CSV_IGNORED) {
            at = skip_cell(piece, at, place == places, &lines);
            if (!at)
                return false;
        } else if (delimiter == ' ') {
            return false;
        }
        if (place == last)
            break;
        if (*at++ != delimiter)
            return false;
    }
    while (*at == delimiter || *at == '\r' || *at == ' ')
        at++;
    if (*at != '\n' || !found.has_number)
        return false;
    piece->rows += !found.has_gap || piece->table->gap == WEFT_CSV_FILL_GAP;
    piece->scan.at = at + 1;
    piece->scan.lines += lines;
    return true;
}
