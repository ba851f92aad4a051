/* editor.c: the REPL's line editor, on GNU readline.
 *
 * An expression of several lines is one readline buffer, so all of it can be edited and it is one
 * entry of the history. Readline is loaded here, because linking it would slow every script's
 * start. Nothing that readline calls may raise. */
#include "src/cli/editor.h"

#include "src/cli/outline.h"
#include "src/cli/signals.h"
#include "src/heap.h"
#include "src/text.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <readline/history.h>
#include <readline/readline.h>

// clang-format off
#define READLINE_SYMBOLS(X)                                                                        \
    X(add_history) X(append_history) X(history_base) X(history_comment_char) X(history_get)        \
    X(history_length) X(history_write_timestamps) X(read_history) X(rl_add_defun)                  \
    X(rl_attempted_completion_function) X(rl_attempted_completion_over) X(rl_bind_keyseq)          \
    X(rl_callback_handler_install) X(rl_callback_handler_remove) X(rl_callback_read_char)          \
    X(rl_callback_sigcleanup) X(rl_change_environment) X(rl_check_signals)                         \
    X(rl_complete_internal) X(rl_completer_word_break_characters)                                  \
    X(rl_completion_append_character) X(rl_completion_matches) X(rl_completion_mode) X(rl_crlf)    \
    X(rl_delete_text) X(rl_end) X(rl_execute_next) X(rl_forced_update_display)                     \
    X(rl_free_line_state) X(rl_get_next_history) X(rl_get_previous_history) X(rl_insert_text)      \
    X(rl_last_func) X(rl_line_buffer) X(rl_newline) X(rl_persistent_signal_handlers) X(rl_point)   \
    X(rl_prep_term_function) X(rl_prep_terminal) X(rl_read_key) X(rl_readline_name)                \
    X(rl_redisplay) X(rl_variable_bind) X(stifle_history) X(using_history) X(write_history)
// clang-format on

static struct {
#define X(name) __typeof__(name) *(name);
    READLINE_SYMBOLS(X)
#undef X
} library;

/* The function or variable of readline's that is called NAME. */
#define RL(name) (*library.name)

#define TEXT_OF(token) #token
#define READLINE_FILE(major) "libreadline.so." TEXT_OF(major)

enum { KEPT_ENTRIES = 2000, BLINK_MILLISECONDS = 400, SIGNAL_CHECK_MILLISECONDS = 100 };

static struct {
    char history_path[4096]; /* empty for none */
    int margin;              /* the width of the prompt */
    weft_vm *vm;
    weft_value list_names; /* the caller of weft_editor_read keeps it alive */
    weft_value names;      /* its result, which `complete' keeps alive */
    int preparations;      /* of the terminal: one for the prompt, and one after each signal */
    char *line;
    bool finished;
} editor;

static bool input_waits(int milliseconds)
{
    return poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, milliseconds) > 0;
}

static weft_outline outline_to(int offset)
{
    weft_outline outline = {0};
    weft_outline_extend(&outline, RL(rl_line_buffer), offset);
    return outline;
}

static int line_start(int offset)
{
    while (offset > 0 && RL(rl_line_buffer)[offset - 1] != '\n')
        offset--;
    return offset;
}

static int line_end(int offset)
{
    return offset + (int)strcspn(RL(rl_line_buffer) + offset, "\n");
}

static int text_start(int start)
{
    return start + (int)strspn(RL(rl_line_buffer) + start, " \t");
}

static void indent_line(void)
{
    int start = line_start(RL(rl_point));
    weft_outline outline = outline_to(start);
    if (start == 0 || outline.quote)
        return;
    int indentation = weft_outline_indentation(&outline, RL(rl_line_buffer), editor.margin);
    RL(rl_delete_text)(start, text_start(start));
    RL(rl_point) = start;
    for (int i = 0; i < indentation; i++)
        RL(rl_insert_text)(" ");
}

static int break_line(int count, int key)
{
    (void)count;
    (void)key;
    RL(rl_insert_text)("\n");
    /* Text that arrives all at once is being pasted, with an indentation of its own. */
    if (!input_waits(0))
        indent_line();
    return 0;
}

/* Insert the text that is waiting, and return whether it has reached the end of a line. */
static bool take_pasted_line(void)
{
    while (input_waits(0)) {
        int key = RL(rl_read_key)();
        if (key == '\r' || key == '\n')
            return true;
        if ((key < ' ' && key != '\t') || key == RUBOUT) {
            RL(rl_execute_next)(key);
            break;
        }
        RL(rl_insert_text)((char[]){(char)key, 0});
    }
    return false;
}

/* Readline lays out the whole buffer after every command, so all that is pasted is part of this
 * one.
 */
static int accept_if_complete(int count, int key)
{
    weft_outline outline = outline_to(RL(rl_end));
    while (!weft_outline_is_complete(&outline)) {
        bool at_end = RL(rl_point) == RL(rl_end);
        break_line(count, key);
        if (!at_end || !take_pasted_line())
            return 0;
        weft_outline_extend(&outline, RL(rl_line_buffer), RL(rl_end));
    }
    RL(rl_redisplay)();
    return RL(rl_newline)(count, key);
}

static int close_parenthesis(int count, int key)
{
    /* rl_insert would also take the next key, which then no longer cuts the blink short. */
    for (int i = 0; i < count; i++)
        RL(rl_insert_text)(key == ')' ? ")" : "]");
    int point = RL(rl_point);
    int open = input_waits(0) ? -1 : outline_to(point).closed;
    if (open >= 0) {
        RL(rl_point) = open;
        RL(rl_redisplay)();
        (void)input_waits(BLINK_MILLISECONDS);
        RL(rl_point) = point;
    }
    return 0;
}

/* Keep the column while moving to the line that begins at START. */
static int move_to_line(int start)
{
    const char *text = RL(rl_line_buffer);
    int column = weft_outline_column(text, RL(rl_point), editor.margin);
    int point = start;
    for (int end = line_end(start); point < end; point++)
        if ((text[point] & 0xc0) != 0x80 &&
            weft_outline_column(text, point, editor.margin) >= column)
            break;
    RL(rl_point) = point;
    return 0;
}

static int line_up(int count, int key)
{
    /* Pressed repeatedly, it passes over whole entries; any other key stops in the current one. */
    static bool browsing;
    int start = line_start(RL(rl_point));
    browsing = start == 0 || (browsing && RL(rl_last_func) == line_up);
    if (!browsing)
        return move_to_line(line_start(start - 1));
    return RL(rl_get_previous_history)(count, key);
}

static int line_down(int count, int key)
{
    int end = line_end(RL(rl_point));
    return end < RL(rl_end) ? move_to_line(end + 1) : RL(rl_get_next_history)(count, key);
}

static int indent_or_complete(int count, int key)
{
    (void)count;
    (void)key;
    if (RL(rl_point) > text_start(line_start(RL(rl_point))))
        return RL(rl_complete_internal)(RL(rl_completion_mode)(indent_or_complete));
    if (input_waits(0))
        RL(rl_insert_text)("\t");
    else
        indent_line();
    return 0;
}

static char *next_name(const char *prefix, int index)
{
    static weft_value rest;
    if (index == 0)
        rest = editor.names;
    while (weft_is_pair(rest)) {
        weft_value symbol = weft_car(rest);
        rest = weft_cdr(rest);
        /* Commands are among the names, with their commas. */
        if (weft_has_type(symbol, WEFT_SYMBOL) && (*prefix || *weft_symbol_name(symbol) != ',') &&
            strncmp(weft_symbol_name(symbol), prefix, strlen(prefix)) == 0)
            return strdup(weft_symbol_name(symbol));
    }
    return NULL;
}

/* In a string, readline goes on to complete the name of a file. */
static char **complete(const char *prefix, int start, int end)
{
    (void)end;
    bool in_string = outline_to(start).quote;
    RL(rl_attempted_completion_over) = !in_string;
    RL(rl_completion_append_character) = RL(rl_line_buffer)[0] == ',' && start == 0 ? ' ' : '\0';
    weft_value names;
    if (in_string || weft_vm_call(editor.vm, editor.list_names, 0, NULL, &names) != WEFT_RETURNED)
        return NULL;
    editor.names = names;
    return RL(rl_completion_matches)(prefix, next_name);
}

static void load_history(void)
{
    const char *chosen = getenv("WEFT_HISTORY");
    const char *home = getenv("HOME");
    if (chosen || home)
        (void)snprintf(editor.history_path, sizeof editor.history_path, "%s%s",
                       chosen ? chosen : home, chosen ? "" : "/.weft_history");
    /* In the file, the time stamps mark where entries of several lines begin. */
    RL(history_comment_char) = '#';
    RL(history_write_timestamps) = 1;
    RL(using_history)();
    int descriptor = open(editor.history_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (descriptor >= 0)
        (void)close(descriptor);
    if (*editor.history_path && RL(read_history)(editor.history_path) == 0 &&
        RL(history_length) > 2 * KEPT_ENTRIES) {
        RL(stifle_history)(KEPT_ENTRIES);
        RL(write_history)(editor.history_path);
    }
}

static void remember(char *line)
{
    size_t length = strlen(line);
    while (length > 0 && line[length - 1] == '\n')
        line[--length] = '\0';
    const HIST_ENTRY *last = RL(history_get)(RL(history_base) + RL(history_length) - 1);
    if (strspn(line, " \t\n") == length || (last && strcmp(last->line, line) == 0))
        return;
    RL(add_history)(line);
    if (*editor.history_path)
        RL(append_history)(1, editor.history_path);
}

/* Readline calls this before it shows the prompt, and after Ctrl-Z. Left to itself it takes Enter
 * as a carriage return, which a line typed ahead for the program would keep. */
static void prepare_terminal(int eight_bit)
{
    editor.preparations++;
    RL(rl_prep_terminal)(eight_bit);
    struct termios modes;
    if (tcgetattr(STDIN_FILENO, &modes) == 0) {
        modes.c_iflag |= ICRNL;
        (void)tcsetattr(STDIN_FILENO, TCSANOW, &modes);
    }
}

/* Readline reads ~/.inputrc afterwards, so the user's own settings win. */
static void configure(void)
{
    static const struct {
        const char *name;
        rl_command_func_t *function;
        const char *keys[3];
    } commands[] = {
        {"weft-accept-if-complete", accept_if_complete, {"\r", "\n"}},
        {"weft-break-line", break_line, {"\033\r", "\033\n"}},
        {"weft-close-parenthesis", close_parenthesis, {")", "]"}},
        {"weft-indent-or-complete", indent_or_complete, {"\t"}},
        {"weft-line-up", line_up, {"\033[A", "\033OA"}},
        {"weft-line-down", line_down, {"\033[B", "\033OB"}},
    };
    RL(rl_readline_name) = "weft";
    RL(rl_change_environment) = 0;
    RL(rl_persistent_signal_handlers) = 1;
    RL(rl_prep_term_function) = prepare_terminal;
    RL(rl_attempted_completion_function) = complete;
    RL(rl_completer_word_break_characters) = " \t\n()[]\"'`;|@";
    RL(rl_variable_bind)("enable-bracketed-paste", "on");
    RL(rl_variable_bind)("show-all-if-ambiguous", "on");
    RL(rl_variable_bind)("revert-all-at-newline", "on");
    for (size_t i = 0; i < WEFT_COUNT(commands); i++) {
        RL(rl_add_defun)(commands[i].name, commands[i].function, -1);
        for (const char *const *keys = commands[i].keys; *keys; keys++)
            RL(rl_bind_keyseq)(*keys, commands[i].function);
    }
}

const char *weft_editor_open(void)
{
    void *handle = dlopen(READLINE_FILE(RL_VERSION_MAJOR), RTLD_NOW);
    if (!handle)
        return dlerror();
#define X(name)                                                                                    \
    library.name = dlsym(handle, #name);                                                           \
    if (!library.name)                                                                             \
        return dlerror();
    READLINE_SYMBOLS(X)
#undef X
    configure();
    load_history();
    return NULL;
}

static void finish(char *line)
{
    editor.line = line;
    editor.finished = true;
    RL(rl_callback_handler_remove)();
}

static void abandon(void)
{
    RL(rl_free_line_state)();
    RL(rl_callback_sigcleanup)();
    if (line_end(RL(rl_point)) < RL(rl_end)) {
        RL(rl_point) = RL(rl_end);
        RL(rl_redisplay)();
    }
    RL(rl_crlf)();
    RL(rl_callback_handler_remove)();
}

weft_value weft_editor_read(weft_vm *vm, const char *prompt, weft_value list_names)
{
    editor.margin = (int)strlen(prompt);
    editor.vm = vm;
    editor.list_names = list_names;
    editor.finished = false;
    editor.preparations = 0;
    RL(rl_callback_handler_install)(prompt, finish);
    while (!editor.finished) {
        /* A signal may come just before the wait, or go to another thread. */
        bool ready = input_waits(SIGNAL_CHECK_MILLISECONDS);
        RL(rl_check_signals)();
        if (weft_signals_take_interrupt()) {
            abandon();
            break;
        }
        /* Any call of readline's may have been the one that served Ctrl-Z. */
        if (editor.preparations > 1) {
            editor.preparations = 1;
            RL(rl_forced_update_display)();
        }
        if (ready)
            RL(rl_callback_read_char)();
    }
    (void)fflush(stdout);
    if (!editor.finished)
        return WEFT_FALSE;
    if (!editor.line)
        return WEFT_EOF;
    remember(editor.line);
    weft_value text = weft_string_from_c(vm, editor.line);
    free(editor.line);
    return text;
}

int weft_editor_columns(void)
{
    enum { USUAL_COLUMNS = 80 };
    struct winsize size;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col
                                                                       : USUAL_COLUMNS;
}
