"""The evaluator beside Guile 3: the workloads of scheme.scm, large programs, and the REPL on a terminal.

Usage: scheme.py [PART-OF-NAME ...]. A figure is the best of three runs, or of as many as start within
0.3 s, and the two implementations must agree on every result. Guile compiles the workloads and has its JIT. It interprets the programs,
which its compiler would take minutes over. A program is timed as a whole process, less an empty one,
and weft also runs it once at ten times the size."""

import os
import pathlib
import select
import subprocess
import sys
import tempfile
import time

HERE = pathlib.Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))
from check import WEFT
from sweep.summary import summary

# Guile uses its own core procedures and sorts, which are quicker than its R7RS wrappers.
PRELUDES = {
    "weft": """(import (scheme base) (scheme case-lambda) (scheme char) (scheme complex) (scheme eval)
                       (scheme inexact) (scheme lazy) (scheme process-context) (scheme repl) (scheme time)
                       (scheme write) (srfi 1) (srfi 4) (srfi 69) (srfi 132))
               (define sort-list list-sort) (define sort-vector vector-sort)""",
    "guile": """(use-modules ((scheme base) #:select (exact inexact guard raise raise-continuable let-values))
                             (scheme time) ((srfi srfi-1) #:select (fold)) (srfi srfi-4) (srfi srfi-9)
                             (srfi srfi-69))
                (define (sort-list less? items) (sort items less?)) (define sort-vector sort-list)""",
}

# Guile's own REPL compiles each form, which is far slower.
GUILE_LOOP = """(use-modules (srfi srfi-9) (srfi srfi-11))
                (do ((form (read) (read))) ((eof-object? form)) (eval form (current-module)))"""


def each(count, text):
    """TEXT for each i below COUNT, with h as the one before."""
    return "\n".join(text.format(i=i, h=max(i - 1, 0)) for i in range(count))


COUNT_OPERANDS = "(define-syntax count (syntax-rules () ((_) 0) ((_ x . rest) (+ 1 (count . rest)))))"

# A size, and the text of that size, which displays one result. Those named repl- go to standard input.
PROGRAMS = {
    "source-definitions": (10000, lambda n: each(n, "(define (f{i} x) (if (< x 0) (f{h} x) (+ x {i})))")
                           + "(display (f7 1))"),
    "source-expressions": (10000, lambda n: "(define x 0)" + each(n, "(set! x (+ x {i}))") + "(display x)"),
    "source-one-body": (3000, lambda n: "(define (f v0)" + each(n, "(define (g{i} x) (+ x v0 {i}))")
                        + "(g7 1)) (display (f 1))"),
    "source-body-of-values": (2000, lambda n: "(define (f w0)" + each(n, "(define v{i} (+ w0 {i}))")
                              + "v7) (display (f 1))"),
    "source-nested-lets": (500, lambda n: "(define v0 1) (display" + each(n, "(let ((v{i} (+ v{h} 1)))") + " v7"
                           + ")" * (n + 1)),
    "source-nested-lambdas": (500, lambda n: "(define (call f) (f 1)) (display"
                              + each(n, "(call (lambda (v{i})") + " v7" + "))" * n + ")"),
    "source-nested-loops": (300, lambda n: "(display" + each(n, "(let loop ((i 0)) (if (< i 1) (loop (+ i 1))")
                            + " 7" + "))" * n + ")"),
    "source-cond": (1000, lambda n: "(define (f x) (cond" + each(n, "((= x {i}) (list x {i}))") + ")) (display (f 7))"),
    "source-case": (1000, lambda n: "(define (f x) (case x" + each(n, "((a{i} {i}) (list x {i}))")
                    + ")) (display (f 7))"),
    "source-let*": (2000, lambda n: "(define v0 1) (display (let* (" + each(n, "(v{i} (+ v{h} 1))") + ") v7))"),
    "source-quoted": (50000, lambda n: "(display (length '(" + each(n, '(key{i} "text" {i} 1.5)') + ")))"),
    "source-quasiquoted": (2000, lambda n: "(define x 1) (display (length `(" + each(n, "(k{i} ,x ,@(list {i}))")
                           + ")))"),
    "source-records": (300, lambda n: each(n, "(define-record-type t{i} (make{i} a b) is{i}? (a a{i}) (b b{i} b{i}!))")
                       + "(display (a7 (make7 1 2)))"),
    "source-record-fields": (200, lambda n: "(define-record-type t (make" + each(n, " f{i}") + ") t?"
                             + each(n, "(f{i} get{i} set{i}!)") + ") (display (t? 1))"),
    "source-values": (100, lambda n: "(display (let-values (((" + each(n, " a{i}") + ") (apply values (make-list "
                      + f"{n} 1))) ((b) 2)) (+ a7 b)))"),
    "source-libraries": (300, lambda n: each(n, "(define-library (many l{i}) (export x{i}) (import (scheme base))"
                                                " (begin (define x{i} {i})))")
                         + each(n, "(import (many l{i}))") + each(n, "(define y{i} (+ x{i} 1))") + "(display y7)"),
    "source-exports": (3000, lambda n: "(define-library (big) (import (scheme base)) (export" + each(n, " x{i}")
                       + ") (begin" + each(n, "(define x{i} {i})") + ")) (import (prefix (big) b:)) (display b:x7)"),
    "source-hot-procedures": (1000, lambda n: each(n, "(define (f{i} n) (if (= n 0) {i} (f{i} (- n 1)))) (f{i} 1000)")
                              + "(display (f7 1))"),
    "macro-uses": (2000, lambda n: each(n, "(define (f{i} x) (do ((i 0 (+ i 1))) ((= i x) (case x ((1 2) {i})"
                                           " (else (cond ((assv x '()) => cdr) (else x))))) (when (odd? i) i)))")
                   + "(display (f7 1))"),
    "macro-definitions": (2000, lambda n: each(n, "(define-syntax m{i} (syntax-rules () ((_ (a b) ...) (+ (* a b) ... {i}))))"
                                                  "(m{i} (1 2) (3 4))") + "(display (m7))"),
    "macro-recursion": (500, lambda n: COUNT_OPERANDS + "(display (count" + each(n, " {i}") + "))"),
    "macro-ellipsis": (3000, lambda n: "(define-syntax table (syntax-rules () ((_ (k v ...) ...) (list '(k (v v) ...) ...))))"
                       "(display (length (table" + each(n, "(k{i} 1 2 3)") + ")))"),
    "repl-expressions": (3000, lambda n: "(define x 0)" + each(n, "(set! x (+ x {i}))") + "(display x)"),
    "repl-redefinitions": (500, lambda n: "(define (run n) (if (= n 0) 0 (+ (f n) (run (- n 1)))))(define x 0)"
                           + each(n, "(define (f n) (+ n {i})) (define (g{i}) (run 300)) (set! x (g{i}))") + "(display x)"),
}

# What is pasted at the first prompt, and the last result. Guile's REPL is set up to be at its quickest.
PASTES = {
    "terminal-start": ("(+ 555000 1)\n", b"555001"),
    "terminal-forms": (each(500, "(define (f{i} x) (+ x {i}))") + "\n(f7 555000)\n", b"555007"),
    "terminal-long-form": ("(+ 555000\n" + each(999, "(* 1 1)") + ")\n", b"555999"),
}
GUILE_SETTINGS = """(use-modules (ice-9 readline) (system repl common))
                    (readline-set! bounce-parens 0) (activate-readline) (repl-default-option-set! 'interp #t)"""


class Bench:
    def __init__(self, folder):
        self.folder = pathlib.Path(folder)
        self.environment = {"XDG_CACHE_HOME": folder, **os.environ}
        self.rows = []

    def run(self, command, source=os.devnull):
        """The last line of output, the seconds and the peak memory in bytes."""
        with open(source) as text, tempfile.TemporaryFile("w+") as output:
            start = time.perf_counter()
            child = subprocess.Popen(command, stdin=text, stdout=output, stderr=subprocess.DEVNULL, env=self.environment)
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - start
            output.seek(0)
            printed = output.read()
        if status:
            sys.exit(f"{command} failed")
        return printed, seconds, 1024 * usage.ru_maxrss

    def repeat(self, command, source=os.devnull, count=3):
        runs = [self.run(command, source)]
        while len(runs) < count and sum(seconds for _, seconds, _ in runs) < 0.3:
            runs.append(self.run(command, source))
        return runs

    def script(self, name, text):
        path = self.folder / name
        path.write_text(text)
        return path

    def workloads(self, wanted):
        text = (HERE / "scheme.scm").read_text()
        commands = [[program, self.script(f"{name}.scm", PRELUDES[name] + text)]
                    for name, program in (("weft", WEFT), ("guile", "guile"))]
        for name in filter(wanted, self.run(commands[0])[0].split()):
            runs = [[run[0].split() for run in self.repeat([*command, name])] for command in commands]
            if len({result for some in runs for result, _ in some}) != 1:
                sys.exit(f"{name}: the results differ: {runs}")
            self.rows.append((name, *(min(float(seconds) for _, seconds in some) for some in runs), ""))

    def program(self, implementation, piped, text, count=3):
        command = [WEFT] if implementation == "weft" else ["guile", "-c", GUILE_LOOP]
        piped = piped or implementation == "guile"
        path = self.script("program.scm", text)
        runs = self.repeat(command, path, count) if piped else self.repeat([*command, path], count=count)
        return runs[0][0].split()[-1:], min(run[1] for run in runs), min(run[2] for run in runs)

    def programs(self, wanted):
        for name in filter(wanted, PROGRAMS):
            size, make = PROGRAMS[name]
            piped = name.startswith("repl-")
            _, our_start, _ = self.program("weft", piped, "(display (cond (#t 1)))")
            _, their_start, _ = self.program("guile", piped, "(display 1)")
            result, ours, _ = self.program("weft", piped, make(size))
            expected, theirs, _ = self.program("guile", piped, make(size))
            if result != expected:
                sys.exit(f"{name}: the results differ: {result} and {expected}")
            _, larger, peak = self.program("weft", piped, make(10 * size), count=1)
            ours = max(ours - our_start, 1e-4)
            self.rows.append((name, ours, theirs - their_start,
                              f"{1000 * (larger - our_start):10.1f}{peak / 1e6:8.0f}"))

    def paste(self, program, text, result):
        """The seconds from the start of PROGRAM until it shows RESULT."""
        terminal, inner = os.openpty()
        os.set_blocking(terminal, False)
        settings = {"HOME": str(self.folder), "TERM": "xterm", "INPUTRC": os.devnull, "WEFT_HISTORY": "history"}
        start, shown = time.perf_counter(), b""
        child = subprocess.Popen([program], stdin=inner, stdout=inner, stderr=inner, cwd=self.folder,
                                 env={**self.environment, **settings}, start_new_session=True)
        try:
            while result not in shown[-8192:]:
                readable, writable, _ = select.select([terminal], [terminal] * bool(text and b"> " in shown), [], 10)
                if not readable and not writable:
                    sys.exit(f"{program} does not show {result}")
                if writable:
                    text = text[os.write(terminal, text):]
                if readable:
                    shown += os.read(terminal, 4096)
            return time.perf_counter() - start
        finally:
            child.kill()
            child.wait()
            os.close(terminal)
            os.close(inner)

    def terminals(self, wanted):
        self.script(".guile", GUILE_SETTINGS)
        for name in filter(wanted, PASTES):
            text, result = PASTES[name]
            self.rows.append((name, *(min(self.paste(program, text.encode(), result) for _ in range(3))
                                      for program in (os.path.abspath(WEFT), "guile")), ""))

    def report(self):
        print(f"{'':26}{'weft ms':>10}{'Guile ms':>10}{'ratio':>8}{'10x: ms':>10}{'MB':>8}")
        for name, ours, theirs, larger in sorted(self.rows, key=lambda row: row[2] / row[1]):
            print(f"{name:26}{1000 * ours:10.1f}{1000 * theirs:10.1f}{theirs / ours:7.1f}x{larger}")
        print(summary([theirs / ours for _, ours, theirs, _ in self.rows]))


def is_wanted(name):
    return not sys.argv[1:] or any(part in name for part in sys.argv[1:])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(scratch)
        bench.workloads(is_wanted)
        bench.programs(is_wanted)
        bench.terminals(is_wanted)
        bench.report()
