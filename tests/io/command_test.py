"""The weft command as a process: options, scripts, statuses, signals and failing output."""

import json
import os
import pathlib
import resource
import select
import signal
import subprocess
import tempfile
import time

import check
from check import weft

scratch = tempfile.TemporaryDirectory()
os.chdir(scratch.name)


def save(name, content):
    path = pathlib.Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def gives(name, result, status, output=None, message=None):
    check.that(
        name,
        result.returncode == status
        and output in (None, result.stdout)
        and (message in result.stderr if message else not result.stderr),
        result,
    )


def start(*arguments):
    pipe = subprocess.PIPE
    return subprocess.Popen([check.WEFT, *arguments], stdin=pipe, stdout=pipe, stderr=pipe)


def limited(kind, value):
    return lambda: resource.setrlimit(kind, (value, value))


def library(folder, value):
    save(f"{folder}/my/value.sld", f"""(define-library (my value) (export value)
           (import (scheme base)) (begin (define value '{value})))""")


def options():
    check.contains("--help", weft("--help").stdout, "Usage: weft")
    check.that("--version", weft("--version").stdout.startswith("weft 0."))
    gives("unknown option", weft("--nope"), 64, "", "unknown option: --nope")
    gives("missing value", weft("-e"), 64, "", "needs a value: -e")
    gives("-e", weft("-e", "(define x 1) (display x)", "-e", "(display (+ x 1)) 5"), 0, "12")
    gives("-p", weft("-p", '(values 1 "a")'), 0, '1\n"a"\n')
    gives("-e arguments", weft("-p", "(command-line)", "a", "-b"), 0, '("weft" "a" "-b")\n')
    gives("-i", weft("-i", "-e", "(define x 7)", input="x"), 0, "7\n")
    gives("bad size", weft("--heap-limit", "12X", "-e", "1"), 64, "", "12X")
    hog = "(let loop ((all '())) (loop (cons (make-vector 1000) all)))"
    gives("--heap-limit", weft("--heap-limit", "32M", "-e", hog), 70, "", "memory")
    gives("WEFT_HEAP_LIMIT", weft("-e", hog, env={"WEFT_HEAP_LIMIT": "32m"}), 70, "", "memory")


def devices():
    check.that("--devices", weft("--devices").stdout.startswith("cpu "))
    on_cpu = "(eq? (current-device) (device 'cpu))"
    result = weft("--device", "cpu", "-p", on_cpu, env={"WEFT_DEVICE": "cuda:99"})
    gives("--device wins", result, 0, "#t\n")
    gives("no such device", weft("--device", "cuda:99", "-e", "(display 1)"), 70, "", "cuda:99")
    work = "(let ((a (make-array '(300 300)))) (array-matmul a a))"
    gives("--trace", weft("--device", "cpu", "--trace", "trace.json", "-e", work), 0, "")
    check.that("the trace is JSON", len(json.loads(pathlib.Path("trace.json").read_text())) > 0)
    fault = """(define a (make-array '(4)))
               (define b (array-tabulate (lambda (i) (array-ref a (+ i 1))) '(2000000)))"""
    gives("a fault that nothing reads", weft(save("fault.scm", fault)), 70, "", "fault.scm:2")


def scripts():
    script = save("a b/s.scm", f"#!{check.WEFT}\n(write (command-line))")
    script.chmod(0o755)
    result = subprocess.run([script, "-e", "λ"], capture_output=True, encoding="utf-8")
    gives("#!", result, 0, '("a b/s.scm" "-e" "λ")')
    gives("standard input", weft("-", "x", input="(write (command-line))"), 0, '("-" "x")')
    gives("missing script", weft("none.scm"), 70, "", "weft: none.scm: No such file")
    gives("empty script", weft(save("s.scm", "")), 0, "")
    windows = b'\xef\xbb\xbf; caf\xe9\r\n(write "a\r\nb")\r\n(car 0)\r\n'
    gives("BOM and CRLF", weft(save("s.scm", windows)), 70, '"a\\nb"', "s.scm:4:1: car")
    for ending in "\r", "\r\n", "\n":
        # Some line's end straddles the edge of the port's buffer, and of each piece that is counted at once.
        lines = [";"] * 70000 + ['"a', 'b"', " (car 0)"]
        gives(f"lines that end in {ending!r}", weft(save("s.scm", ending.join(lines).encode())), 70, "", "s.scm:70003:2: car")
    gives("UTF-16", weft(save("s.scm", "(display 1)".encode("utf-16"))), 70, "", "UTF-8")
    unbalanced = "(display 1)\n(define (f x)\n  (+ x 1)\n\n(define (g) 2)\n"
    result = weft(save("s.scm", unbalanced))
    gives("unbalanced", result, 70, "", "s.scm:2:1: this parenthesis is never closed")
    check.contains("where it may be missing", result.stderr, "before line 5")
    for argument, status in ("", 0), ("#t", 0), ("#f", 1), ("3", 3):
        gives(f"exit {argument}", weft("-e", f'(display "x") (exit {argument})'), status, "x")
    wind = '(dynamic-wind list (lambda () ({} 2)) (lambda () (display "out")))'
    gives("exit unwinds", weft("-e", wind.format("exit")), 2, "out")
    gives("emergency-exit does not", weft("-e", wind.format("emergency-exit")), 2, "")
    gives("raise", weft("-e", "(raise 'oh)"), 70, "", "oh")
    failing = '(import (scheme base) (srfi 64)) (test-begin "t") (test-assert #f) (test-end)'
    gives("a failed test", weft(save("s.scm", failing)), 1)
    mixed = '(display "a") (display "b" (current-error-port)) (display "c\n") (car 0)'
    check.that("order", weft("-e", mixed, stderr=subprocess.STDOUT).stdout.startswith("abc\n-e:"))


def libraries():
    script = save("app/main.scm", "(import (scheme write) (my value)) (display value)")
    path = {"WEFT_PATH": "none::shared"}
    library("shared", "path")
    gives("WEFT_PATH", weft(script, env=path), 0, "path")
    library("app", "beside")
    gives("beside the script", weft(script, env=path), 0, "beside")
    os.symlink(script, "link")
    gives("beside a linked script", weft("link"), 0, "beside")
    library("chosen", "option")
    gives("-I", weft("-I", "chosen", script, env=path), 0, "option")


def output():
    with open("/dev/full", "w") as full:
        gives("full output", weft("-e", "(display 1)", stdout=full), 70, None, "No space left")
    unclosed = '(display "kept" (open-output-file "{}"))'
    gives("unclosed", weft("-e", unclosed.format("out") + "(exit)"), 0, "")
    check.equal("is flushed", "kept", pathlib.Path("out").read_text())
    gives("unclosed and full", weft("-e", unclosed.format("/dev/full")), 70, "", "No space left")
    closed = weft("-e", unclosed.format("out") + "(display 1)", preexec_fn=lambda: os.close(1))
    gives("closed output", closed, 70, "", "standard output")
    check.equal("stays out of files", "kept", pathlib.Path("out").read_text())

    process = start("-e", '(do () (#f) (guard (e (#t #f)) (display "y\n")))')
    process.stdout.read(10)
    process.stdout.close()
    check.equal("a closed pipe is quiet", (141, b""), (process.wait(60), process.stderr.read()))

    many = """(do ((i 0 (+ i 1))) ((= i 600) (display "done"))
                (open-input-file "out")
                (write i (open-output-file (string-append "n" (number->string i)))))"""
    few_descriptors = limited(resource.RLIMIT_NOFILE, 24)
    gives("dropped ports", weft("-e", many, preexec_fn=few_descriptors), 0, "done")
    check.that("are flushed", all(pathlib.Path(f"n{i}").read_text() == str(i) for i in range(600)))


def replacement():
    def replace(path, text, **options):
        program = f'(call-with-replacement-file "{path}" (lambda (port) (display {text} port)))'
        return weft("-e", '(import (weft port)) (display "<")' + program, **options)

    old = save("kept/file", "old")
    old.chmod(0o640)
    os.symlink("file", "kept/link")
    small = limited(resource.RLIMIT_FSIZE, 1000)
    for size in 2000, 200000:
        result = replace(old, f"(make-string {size} #\\x)", preexec_fn=small)
        gives("a failed write", result, 70, "<", "File too large")
        check.equal("keeps the old file", "old", old.read_text())
    gives("through a link", replace("kept/link", '"new"'), 0, "<")
    check.equal("content and mode", ("new", 0o640), (old.read_text(), old.stat().st_mode & 0o777))
    check.that("the link stays", os.path.islink("kept/link"))
    check.equal("nothing is left over", ["file", "link"], sorted(os.listdir("kept")))
    gives("a pipe", replace("/dev/stdout", '"new"'), 0, "<new")
    with open(old, "a") as log:
        replace("/dev/stdout", '"er"', stdout=log)
    check.equal("redirected output", "new<er", old.read_text())
    with open(old) as nameless:
        old.unlink()
        replace(f"/dev/fd/{nameless.fileno()}", '"mine"', pass_fds=[nameless.fileno()])
        check.equal("a file without a name", ("mine", ["link"]), (nameless.read(), os.listdir("kept")))


def conversation():
    """Each piece of input is sent only when the one before has been answered."""
    say = "(define (say x) (write x) (newline) (flush-output-port))"

    def answers(program, *pieces):
        process = start("-e", say + program)
        replies = []
        for piece in pieces:
            os.write(process.stdin.fileno(), piece)
            answered = select.select([process.stdout], [], [], 20)[0]
            replies.append(os.read(process.stdout.fileno(), 4096).decode().strip() if answered else None)
        return replies + process.communicate(timeout=60)[0].decode().split()

    lines = "(do () (#f) (let ((line (read-line))) (if (string? line) (say line) (exit))))"
    check.equal("a line ends at its CR, and a late LF belongs to it", ['"a"', '"b"', '""', '"c"', '""'],
                answers(lines, b"a\r", b"\nb\r", b"\r", b"c\r", b"\n\n"))
    check.equal("for characters too", ['"a"', "#\\b"], answers("(say (read-line)) (say (read-char))", b"a\r", b"\nb"))
    block = "(say (read-line)) (say (bytevector-u8-ref (read-bytevector 70000) 0))"
    check.equal("and for a block of bytes", ['"a"', "98"], answers(block, b"a\r", b"\n" + b"b" * 70000))
    process = start("-e", say + '(say (read-line)) (do () ((file-exists? "sent"))) (say (char-ready?))')
    os.write(process.stdin.fileno(), b"a\r")
    select.select([process.stdout], [], [], 20)
    os.write(process.stdin.fileno(), b"\n")
    save("sent", "")
    check.equal("that LF is no waiting input", (0, b'"a"\n#f\n'), (process.wait(60), process.stdout.read()))


def interrupts():
    ready = '(display "r") (flush-output-port) (display "after") '
    for name, work in ("a loop", "(do () (#f))"), ("a read", "(read-line)"):
        process = start("-e", ready + work)
        process.stdout.read(1)
        time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        check.equal(f"Ctrl-C stops {name}", -signal.SIGINT, process.wait(60))
        check.contains("with a message", process.stderr.read(), b"interrupt")


def piped_repl():
    gives("no prompts", weft(input='(define x 2)\n(+ x\n 1)\n"s" (* $1 2)'), 0, '3\n"s"\n6\n')
    gives("goes on", weft(input="(car 0)\n) 9\n1\n(2"), 0, "1\n", "stdin:4:1: this par")
    gives("shares the input", weft(input="(read) hello\n"), 0, "hello\n")
    gives("exit", weft(input="(exit 4) 1"), 4, "")
    again = "(define k #f)\n(+ 1 (call/cc (lambda (c) (set! k c) 1)))\n(k 10)\n'end"
    gives("earlier continuations", weft(input=again), 0, "2\n11\nend\n")
    gives("a closed input", weft(input="(close-port (current-input-port)) 1"), 70, "", "closed")


for part in options, devices, scripts, libraries, output, replacement, conversation, interrupts, piped_repl:
    part()
check.report()
