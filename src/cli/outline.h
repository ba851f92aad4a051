/* outline.h: the nesting of Scheme text that is still being typed, which the reader would reject.
 */
#ifndef WEFT_CLI_OUTLINE_H
#define WEFT_CLI_OUTLINE_H

#include <stdbool.h>

/* Lists nested deeper are counted, but neither matched nor indented. */
enum { WEFT_OUTLINE_DEEPEST = 256 };

/* The state at the end of a text. */
typedef struct weft_outline {
    int length;       /* of the text */
    int depth;        /* of open parentheses */
    int comments;     /* the same for the #| kind */
    char quote;       /* that of an open string or symbol, or 0 */
    bool in_remark;   /* after a semicolon */
    bool needs_datum; /* after ' and its kin */
    int closed;       /* where the list that the last byte closes opens, or -1 */
    int opens[WEFT_OUTLINE_DEEPEST];
} weft_outline;

/* OUTLINE is all zeros, or that of the start of TEXT up to the end of a line. */
void weft_outline_extend(weft_outline *outline, const char *text, int length);

/* The column for a line that starts after TEXT, whose first line starts in column MARGIN. */
int weft_outline_indentation(const weft_outline *outline, const char *text, int margin);

static inline bool weft_outline_is_complete(const weft_outline *outline)
{
    return !outline->depth && !outline->quote && !outline->comments && !outline->needs_datum;
}

/* How many characters precede OFFSET in its line, MARGIN included in the first. */
int weft_outline_column(const char *text, int offset, int margin);

#endif
