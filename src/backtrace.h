/* backtrace.h: the calls that were active when an error was made. */
#ifndef WEFT_BACKTRACE_H
#define WEFT_BACKTRACE_H

#include "src/code.h"

#define WEFT_BACKTRACE_SITES 24

typedef struct weft_backtrace {
    uint8_t count;
    bool cut;                              /* there were more */
    uint8_t repeats[WEFT_BACKTRACE_SITES]; /* further calls from the same site */
    const weft_instruction *sites[WEFT_BACKTRACE_SITES];
} weft_backtrace;

weft_position weft_site_position(const weft_instruction *site);
/* Whether CODE is built in, under a name that a public library exports. */
bool weft_code_is_public(const weft_code *code);

#endif
