/* cell.c: the text of one cell into an element. */
#include "builtins/csv/csv.h"
#include "src/number/plain.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>

enum { LONGEST_RESPELLED = 400 };

#define NO_BREAK_SPACE "\xc2\xa0"
#define MINUS_SIGN "\xe2\x88\x92"

static bool starts_with(weft_csv_text text, const char *prefix)
{
    return weft_csv_length(text) >= strlen(prefix) &&
           memcmp(text.start, prefix, strlen(prefix)) == 0;
}

/* WORD is in lower case, and TEXT in any. */
static bool is_word(weft_csv_text text, const char *word)
{
    size_t length = weft_csv_length(text);
    return (length == 0 || (*text.start | 0x20) == (*word | 0x20)) &&
           weft_text_starts_word(text.start, length, word) && !word[length];
}

weft_csv_text weft_csv_trim(weft_csv_text text)
{
    for (;;) {
        if (starts_with(text, " "))
            text.start++;
        else if (starts_with(text, NO_BREAK_SPACE))
            text.start += 2;
        else if (text.start < text.end && text.end[-1] == ' ')
            text.end--;
        else if (weft_csv_length(text) >= 2 && memcmp(text.end - 2, NO_BREAK_SPACE, 2) == 0)
            text.end -= 2;
        else
            return text;
    }
}

bool weft_csv_labels_total(weft_csv_text text)
{
    static const char *const labels[] = {
        "total", "totals", "subtotal",       "grand total", "sum",          "mean",  "average",
        "summe", "gesamt", "gesamtergebnis", "mittelwert",  "durchschnitt", "somme", "moyenne"};
    if (text.start == text.end || !strchr("tsgmad ", *text.start | 0x20))
        return false;
    text = weft_csv_trim(text);
    if (text.start == text.end || weft_csv_length(text) > strlen("gesamtergebnis:"))
        return false;
    text.end -= text.end[-1] == ':';
    for (size_t i = 0; i < WEFT_COUNT(labels); i++)
        if (is_word(text, labels[i]))
            return true;
    return false;
}

static const char *after_sign(weft_csv_text text)
{
    return text.start + (text.start < text.end && (*text.start == '-' || *text.start == '+'));
}

bool weft_csv_parse_integer(weft_csv_text text, int64_t *out)
{
    const char *at = after_sign(text);
    if (at == text.end)
        return false;
    int64_t sign = *text.start == '-' ? -1 : 1, value = 0;
    for (; at < text.end; at++)
        if (!weft_csv_is_digit(*at) || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, sign * (*at - '0'), &value))
            return false;
    *out = value;
    return true;
}

bool weft_csv_may_group_thousands(weft_csv_text text)
{
    const char *first = after_sign(text);
    if (text.end - first < 5 || text.end - first > 7 || *first == '0')
        return false;
    const char *mark = text.end - 4;
    for (const char *at = first; at < text.end; at++)
        if (at == mark ? *at != '.' && *at != ',' : !weft_csv_is_digit(*at))
            return false;
    return true;
}

/* Rounding to a double first is harmless, unless that lands halfway between two floats. */
static float nearest_float(weft_csv_text text, double number)
{
    float rounded = (float)number;
    double mirror = number + (number - (double)rounded);
    char copy[LONGEST_RESPELLED];
    if (WEFT_LIKELY(mirror != (double)(float)mirror || number == (double)rounded) ||
        weft_csv_length(text) >= sizeof copy)
        return rounded;
    *(char *)mempcpy(copy, text.start, weft_csv_length(text)) = 0;
    for (char *comma = copy; (comma = strchr(comma, ','));)
        *comma = '.';
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return rounded;
    char *end;
    float exact = strtof_l(copy, &end, plain);
    freelocale(plain);
    return *end ? rounded : exact;
}

static weft_csv_verdict store_integer(weft_dtype type, weft_csv_text text, double number,
                                      weft_element *element)
{
    int64_t value;
    if (fabs(number) < 0x1p53 && number == (double)(int64_t)number)
        value = (int64_t)number;
    else if (!weft_csv_parse_integer(text, &value))
        return WEFT_CSV_DOES_NOT_FIT;
    if (type == WEFT_S64) {
        element->s64 = value;
        return WEFT_CSV_NUMBER;
    }
    int64_t kept =
        type == WEFT_S32 ? (element->s32 = (int32_t)value) : (element->u8 = (uint8_t)value);
    return kept == value && (type != WEFT_BOOL || value <= 1) ? WEFT_CSV_NUMBER
                                                              : WEFT_CSV_DOES_NOT_FIT;
}

weft_csv_verdict weft_csv_store(const weft_csv_spelling *spelling, weft_csv_text text,
                                double number, weft_element *element)
{
    if (WEFT_UNLIKELY(!isfinite(number))) {
        if (isnan(number) && spelling->nan_is_missing)
            return WEFT_CSV_MISSING;
        if (text.start < text.end && weft_csv_is_digit(text.end[-1]))
            return WEFT_CSV_DOES_NOT_FIT;
    }
    for (size_t i = 0; i < spelling->missing_count; i++)
        if (number == spelling->missing_numbers[i])
            return WEFT_CSV_MISSING;
    if (spelling->type == WEFT_F64) {
        element->f64 = number;
        return WEFT_CSV_NUMBER;
    }
    if (spelling->type != WEFT_F32)
        return store_integer(spelling->type, text, number, element);
    element->f32 = nearest_float(text, number);
    return isinf(element->f32) && !isinf(number) ? WEFT_CSV_DOES_NOT_FIT : WEFT_CSV_NUMBER;
}

static bool is_listed_as_missing(const weft_csv_spelling *spelling, weft_csv_text text)
{
    for (size_t i = 0; i < spelling->missing_count; i++) {
        weft_csv_text listed = spelling->missing_texts[i];
        if (weft_csv_length(listed) == weft_csv_length(text) &&
            memcmp(listed.start, text.start, weft_csv_length(text)) == 0)
            return true;
    }
    return false;
}

static weft_csv_verdict convert_word(const weft_csv_spelling *spelling, weft_csv_text text,
                                     weft_element *element)
{
    static const char *const absent[] = {"", "na", "n/a", "#n/a", "<na>", "null", "none"};
    for (size_t i = 0; i < WEFT_COUNT(absent); i++)
        if (is_word(text, absent[i]))
            return WEFT_CSV_MISSING;
    if (spelling->type != WEFT_BOOL || !(is_word(text, "true") || is_word(text, "false")))
        return WEFT_CSV_NOT_NUMBER;
    element->u8 = is_word(text, "true");
    return WEFT_CSV_NUMBER;
}

static weft_csv_verdict convert_respelled(const weft_csv_spelling *spelling, weft_csv_text text,
                                          weft_element *element)
{
    char plain[LONGEST_RESPELLED], *out = plain, mark = 0;
    const char *at = text.start;
    if (weft_csv_length(text) > sizeof plain)
        return WEFT_CSV_NOT_NUMBER;
    if (starts_with(text, MINUS_SIGN)) {
        *out++ = '-';
        at += strlen(MINUS_SIGN);
    }
    for (; at < text.end; at++) {
        bool is_comma = *at == ',' && at > text.start && weft_csv_is_digit(at[-1]) &&
                        at + 1 < text.end && weft_csv_is_digit(at[1]);
        if (is_comma || *at == '.')
            mark = *at;
        *out++ = (char)(is_comma ? '.' : *at);
    }
    double number;
    weft_csv_text respelled = {plain, out};
    if (!weft_text_to_double(plain, out, &number))
        return convert_word(spelling, text, element);
    if (mark && spelling->decimal && mark != spelling->decimal)
        return WEFT_CSV_OTHER_MARK;
    if (!spelling->decimal && mark != spelling->usual_mark &&
        weft_csv_may_group_thousands(respelled))
        return WEFT_CSV_AMBIGUOUS;
    return weft_csv_store(spelling, respelled, number, element);
}

weft_csv_verdict weft_csv_convert(const weft_csv_spelling *spelling, weft_csv_text text,
                                  weft_element *element)
{
    if (WEFT_UNLIKELY(spelling->missing_count) &&
        is_listed_as_missing(spelling, weft_csv_trim(text)))
        return WEFT_CSV_MISSING;
    double number;
    bool takes_points = weft_csv_expected_mark(spelling) == '.';
    if (WEFT_LIKELY(takes_points && weft_text_to_double(text.start, text.end, &number)))
        return weft_csv_store(spelling, text, number, element);
    return convert_respelled(spelling, weft_csv_trim(text), element);
}
