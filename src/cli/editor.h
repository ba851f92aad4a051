/* editor.h: the REPL's line editor, on GNU readline. There is one for the process. */
#ifndef WEFT_CLI_EDITOR_H
#define WEFT_CLI_EDITOR_H

#include "src/value.h"

/* Load readline and the history. NULL, or why that failed. */
const char *weft_editor_open(void);

/* Let the user edit until the input is whole expressions, and give it as a string; the eof object
 * for Ctrl-D, and #f for Ctrl-C. LIST_NAMES is a thunk that lists the symbols that Tab completes.
 */
weft_value weft_editor_read(weft_vm *vm, const char *prompt, weft_value list_names);

/* The terminal's width. */
int weft_editor_columns(void);

#endif
