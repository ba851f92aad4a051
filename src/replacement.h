/* replacement.h: replacing a file all at once, or not at all.
 *
 * The new content goes to a temporary file beside the old one, which is renamed on commit. A
 * symbolic link keeps pointing at its file, and the file keeps its permissions. What is not a
 * regular file with a name (/dev/stdout, a pipe) is written directly.
 *
 * Nothing here raises or knows the collector. Code that may raise uses weft_port_open_replacement.
 */
#ifndef WEFT_REPLACEMENT_H
#define WEFT_REPLACEMENT_H

#include <stdbool.h>

typedef struct weft_replacement {
    int descriptor;  /* write here */
    char *target;    /* NULL when writing directly */
    char *temporary; /* NULL while the new file has no name */
} weft_replacement;

/* 0, or an errno value. */
int weft_replacement_open(weft_replacement *replacement, const char *path);

/* Either call ends the replacement, also on failure; a further abort does nothing. DURABLE waits
 * for the disk, so that even a power cut leaves the old content or the new. 0, or an errno value.
 */
int weft_replacement_commit(weft_replacement *replacement, bool durable);
void weft_replacement_abort(weft_replacement *replacement);

#endif
