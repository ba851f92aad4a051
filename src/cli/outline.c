/* outline.c: the nesting of Scheme text that is still being typed. */
#include "src/cli/outline.h"

#include <string.h>

static const char delimiters[] = " \t\n()[]\";|";

int weft_outline_column(const char *text, int offset, int margin)
{
    int column = 0;
    for (; offset > 0 && text[offset - 1] != '\n'; offset--)
        column += (text[offset - 1] & 0xc0) != 0x80;
    return offset == 0 ? margin + column : column;
}

static bool takes_body(const char *name, size_t length)
{
    static const char *const prefixes[] = {"define", "let", "call-with", "with-", "test-group"};
    static const char *const names[] = {"lambda",  "case-lambda",  "when",         "unless",
                                        "do",      "case",         "begin",        "guard",
                                        "receive", "dynamic-wind", "parameterize", "syntax-rules"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strlen(names[i]) == length && strncmp(name, names[i], length) == 0)
            return true;
    return false;
}

/* A body goes two columns in, and an argument under the first one. */
static int indentation_in(const char *text, int length, int open, int margin)
{
    int column = weft_outline_column(text, open, margin);
    int end = open + 1;
    while (end < length && !strchr(delimiters, text[end]))
        end++;
    if (end == open + 1 || (open > 0 && strchr("'#", text[open - 1])))
        return column + 1;
    if (takes_body(text + open + 1, (size_t)(end - open - 1)))
        return column + 2;
    while (end < length && text[end] == ' ')
        end++;
    bool has_argument = end < length && text[end] != '\n' && text[end] != ';';
    return has_argument ? weft_outline_column(text, end, margin) : column + 1;
}

void weft_outline_extend(weft_outline *outline, const char *text, int length)
{
    outline->closed = -1;
    for (int i = outline->length; i < length; i++) {
        char byte = text[i];
        int next = i + 1 < length ? text[i + 1] : 0;
        if (outline->in_remark) {
            outline->in_remark = byte != '\n';
        } else if (outline->quote) {
            i += byte == '\\';
            if (byte == outline->quote)
                outline->quote = 0;
        } else if (byte == '#' && next == '|') {
            outline->comments++;
            i++;
        } else if (outline->comments) {
            bool closes = byte == '|' && next == '#';
            outline->comments -= closes;
            i += closes;
        } else if (byte == ';') {
            outline->in_remark = true;
        } else if (!strchr(" \t\n", byte)) {
            bool starts_word = i == 0 || outline->needs_datum || strchr(delimiters, text[i - 1]);
            outline->needs_datum =
                (starts_word && strchr("'`", byte)) || (byte == '#' && next == ';');
            if (byte == '#' && (next == '\\' || next == ';')) {
                i += next == '\\' ? 2 : 1;
            } else if (byte == '"' || byte == '|') {
                outline->quote = byte;
            } else if (byte == '(' || byte == '[') {
                if (outline->depth++ < WEFT_OUTLINE_DEEPEST)
                    outline->opens[outline->depth - 1] = i;
            } else if ((byte == ')' || byte == ']') && outline->depth > 0) {
                if (--outline->depth < WEFT_OUTLINE_DEEPEST && i == length - 1)
                    outline->closed = outline->opens[outline->depth];
            }
        }
    }
    outline->length = length;
}

int weft_outline_indentation(const weft_outline *outline, const char *text, int margin)
{
    if (outline->depth == 0 || outline->depth > WEFT_OUTLINE_DEEPEST)
        return margin;
    return indentation_in(text, outline->length, outline->opens[outline->depth - 1], margin);
}
