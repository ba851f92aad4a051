"""The REPL, driven through a pseudo-terminal."""

import fcntl
import os
import pathlib
import re
import select
import struct
import subprocess
import tempfile
import termios
import time

import check

PROMPT = "weft> "
UP, CTRL_A, CTRL_C, CTRL_D, CTRL_Z = "\x1b[A", "\x01", "\x03", "\x04", "\x1a"
ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z@]|\r|\x07")
home = tempfile.TemporaryDirectory()


class Terminal:
    def __init__(self):
        self.master, slave = os.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 80, 0, 0))
        environment = dict(os.environ, HOME=home.name, TERM="xterm", LC_ALL="C.UTF-8")
        environment.update(INPUTRC="/dev/null", WEFT_DEVICE="cpu")
        environment.pop("WEFT_HISTORY", None)
        self.process = subprocess.Popen(
            [check.WEFT], stdin=slave, stdout=slave, stderr=slave, env=environment, cwd=home.name,
            start_new_session=True, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(slave)
        self.banner = self.until("\n" + PROMPT)

    def until(self, ending):
        """What is shown up to ENDING, without escape sequences."""
        raw, text = b"", ""
        deadline = time.monotonic() + 20
        while not text.endswith(ending) and time.monotonic() < deadline:
            if select.select([self.master], [], [], 1)[0]:
                raw += os.read(self.master, 65536)
                text = ESCAPES.sub("", raw.decode(errors="replace"))
        if not text.endswith(ending):
            check.that(f"{ending!r} appears", False, repr(text))
            self.process.kill()
            check.report()
        return text

    def type(self, keys, ending="\n" + PROMPT):
        os.write(self.master, keys.encode())
        return self.until(ending)

    def shows(self, name, keys, *parts):
        text = self.type(keys)
        for part in parts:
            check.contains(name, text, part)
        return text

    def leave(self, keys):
        os.write(self.master, keys.encode())
        return self.process.wait(60)


repl = Terminal()
check.contains("banner", repl.banner, ",help")
repl.shows("a result", "(+ 1 2)\r", "\n$1 = 3\n")
repl.shows("an earlier result", "(values (* $1 2) 'λ)\r", "$2 = 6\n$3 = λ\n")
check.that("a definition shows nothing", "$" not in repl.type("(define answer-to-it 42)\r"))
repl.shows("the prompt starts a line", '(display "x")\r', "\nx\n" + PROMPT)
repl.shows("an error", "(car 5)\r", "repl:1:1: car")
repl.shows("a stray parenthesis", ")\r", "closes nothing")
repl.shows("a misspelling", "answer-to-ti\r", "answer-to-it")

repl.type("(define (twice x)\r", "\n" + " " * 8)
repl.type('"Double X."\r', "\n" + " " * 8)
repl.type("(* 2 x))\r")
repl.shows("several lines", "(twice 4)\r", " = 8\n")
repl.shows("quoted parentheses", '(list #\\( ")" \'|(| #| ( |#) ; (\r', ' = (#\\( ")" |(|)\n')
repl.type("(list 1\r", "\n" + " " * 12)
repl.shows("editing an earlier line", "2)" + UP + CTRL_A + "'" + "\r", " = (list 1 2)\n")
repl.shows("history", UP + "\r", " = (list 1 2)\n")
repl.shows("completion", "answer-t\t\r", " = 42\n")
check.contains("choices", repl.type("(string-co\t", PROMPT + "(string-copy"), "string-copy!")
repl.type(CTRL_C)
pathlib.Path(home.name, "some-file.txt").touch()
repl.shows("file names", '"some-f\t\r', ' = "some-file.txt"\n')

pasted = repl.type("\x1b[200~(define a 1)\n(+ a\n\t99)\n\x1b[201~", "99)\n")
check.that("a paste waits for Enter", "$" not in pasted)
repl.shows("and then runs", "\r", " = 100\n")
repl.type('(list 1 2 3 4 5 (list ")"', '")"')
blink = repl.type(")", "\b" * 10)
check.equal("the cursor visits the matching parenthesis", 10, blink.count("\b"))
repl.type(")\r")

repl.shows("a line typed ahead is there for the program", "(string-length (read-line))\rahead\r", " = 5\n")
repl.shows("with its Enter as a line feed", "(read-string 2)\ra\r", ' = "a\\n"\n')
repl.type(CTRL_Z, PROMPT)
repl.shows("also after Ctrl-Z", "(read-string 2)\rb\r", ' = "b\\n"\n')
repl.type("(oops", "(oops")
repl.type(CTRL_C)
repl.shows("Ctrl-C drops the input", "7\r", " = 7\n")
for work in "(do () (#f))", "(read-line)", "(let loop () (loop))", "(do () (#f))":
    repl.type(f'(begin (display "go") (newline) {work})\r', "\ngo\n")
    repl.shows("Ctrl-C stops an evaluation", CTRL_C, "interrupt")
repl.type('(do () (#f) (guard (e (#t #f)) (display "go") (newline) (do () (#f))))\r', "\ngo\n")
repl.type(CTRL_C, "go\n")
repl.shows("a guard catches the first Ctrl-C but not the second", CTRL_C, "interrupt")
for harm in "(close-port (current-output-port))", "(close-port (current-error-port))", "(current-output-port 5)":
    repl.shows("the ports come back", f"(begin {harm} (car 'lost))\r", "must be a pair: lost")
    repl.shows("for results too", f"(begin {harm} (* 6 7))\r", " = 42\n")
repl.shows("a procedure sees a later definition of one of weft's names",
           "(define (uses) (list (determinant) (time 1) (device))) (define (determinant) 1)"
           " (define (time x) 2) (define (device) 3) (uses)\r", " = (1 2 3)\n")
repl.shows("and keeps the definitions", "(twice answer-to-it)\r", " = 84\n")
repl.shows("endless recursion", "(let f () (+ 1 (f)))\r", "stack")
repl.shows("a cycle", "(let ((x (list 1))) (set-cdr! x x) x)\r", " = #0=(1 . #0#)\n")
repl.shows("so is one that shares too much to write", "(do ((i 0 (+ i 1)) (x '(1) (cons x x))) ((= i 60) x))\r", "cut")
repl.shows("a short cycle is not", "(let ((x (list 1 2))) (set-cdr! (cdr x) x) x)\r", "= #0=(1 2 . #0#)")
repl.shows("a paste without brackets", '(length (list\r\t"é)\r" #| (\r|# #\\(\r' + " 0 ; (\r" * 300 + "))\r", "(length (list", "= 302")
check.that("a long result is cut", len(repl.shows("long", "(make-list 99999 0)\r", "cut")) < 11000)
repl.shows("rows", "(make-list 3 (make-list 20 0))\r", "0)\n (0 0")

repl.shows(",help", ",help\r", ",apropos TEXT", ",profile EXPR")
repl.shows(",help NAME", ",help read-line\r", "(read-line [port])", "next line")
repl.shows(",help of one's own", ",h twice\r", "(twice x)", "Double X.")
repl.shows(",help of a SRFI", ",help list-sort\r", "from (srfi 132)")
repl.shows(",help of nothing", ",help no-such-thing\r", "not defined")
repl.shows(",help LIBRARY", ",help (scheme write)\r", "data to text", "write-shared")
repl.shows(",apropos", ",apro\tjiff\r", "current-jiffy", "jiffies-per-second")
repl.shows(",libraries", ",libraries\r", "(srfi 64)")
repl.shows(",expand", ",expand (when a 1)\r", "(if a 1")
repl.shows(",time", ",time (twice 21)\r", "s", " = 42\n")
repl.type("(define (spin n) (when (< (current-jiffy) n) (spin n)))\r")
repl.shows(",profile", ",profile (spin (+ (current-jiffy) 200000000))\r", "%", "  spin ")
repl.shows("a missing argument", ",time\r", "Usage: ,time EXPR")
repl.shows("an unknown command", ",what 1\r", "no command ,what")
repl.type(",forget\r")
repl.shows(",forget", "(list $2)\r", "$1 = (#f)\n")
repl.type("(list 'kept\r", "\n" + " " * 12)
repl.type("'whole)\r")
check.equal("Ctrl-D", 0, repl.leave(CTRL_D))
check.that("the terminal is restored", termios.tcgetattr(repl.master)[3] & termios.ICANON)

repl = Terminal()
repl.shows("history outlives the process", UP + "\r", "$1 = (kept whole)\n")
check.equal("it is private", 0o600, os.stat(f"{home.name}/.weft_history").st_mode & 0o777)
check.equal("exit", 3, repl.leave("(exit 3)\r"))
check.report()
