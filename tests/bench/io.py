#!/usr/bin/env python3
"""Time input, output, start-up and the REPL in weft and in Guile 3, on the same R7RS programs.

Usage: tests/bench/io.py [NAME...]
A figure is the best of three runs, in CPU seconds of the whole process. Guile's compilation is
done beforehand.
"""

import fcntl
import os
import pathlib
import random
import select
import shutil
import struct
import subprocess
import sys
import tempfile
import termios

ROOT = pathlib.Path(__file__).resolve().parents[2]
WEFT = os.environ.get("WEFT", ROOT / "build/weft")

PRELUDE = """
(import (scheme base) (scheme file) (scheme read) (scheme write))
(define (copy open-input open-output name read write)
  (let ((in (open-input name)) (out (open-output "out")))
    (let loop ((count 0))
      (let ((item (read in)))
        (if (eof-object? item)
            (begin (close-port in) (close-port out) (display count))
            (begin (write item out) (loop (+ count 1))))))))
(define (copy-text name read write) (copy open-input-file open-output-file name read write))
(define (discard item port) #f)
(define (times count thunk) (do ((i 0 (+ i 1))) ((= i count)) (thunk i)))
"""

PROGRAMS = {
    "copy characters": '(copy-text "ascii" read-char write-char)',
    "copy Greek characters": '(copy-text "greek" read-char write-char)',
    "copy lines": '(copy-text "ascii" read-line write-string)',
    "copy Greek lines": '(copy-text "greek" read-line write-string)',
    "copy bytes": '(copy open-binary-input-file open-binary-output-file "ascii" read-u8 write-u8)',
    "current ports": """(with-input-from-file "ascii" (lambda ()
        (with-output-to-file "out" (lambda ()
        (let loop () (let ((c (read-char))) (unless (eof-object? c) (write-char c) (loop))))))))""",
    "read data": '(copy-text "data" read discard)',
    "write data": """(let ((datum (call-with-input-file "data" read)))
        (call-with-output-file "out" (lambda (port)
          (times 300 (lambda (i) (write datum port))))))""",
    "display numbers": """(call-with-output-file "out" (lambda (port) (times 500000 (lambda (i)
        (display i port) (display " " port) (display (/ i 7.0) port) (newline port)))))""",
    "string ports": """(times 300000 (lambda (i) (let ((port (open-output-string)))
        (write (list i 'name "text") port)
        (read (open-input-string (get-output-string port))))))""",
    "small files": '(times 30000 (lambda (i) (call-with-input-file "data" read-char)))',
}


FORM = "(length '(\r" + '  (item 1 "some text")\r' * 2000 + "))"
KEYS = {"REPL, a pasted form": FORM, "REPL, a huge result": "(make-list 100000 1.5)"}


def make_inputs():
    generator = random.Random(1)

    def words(letters):
        return ["".join(generator.choices(letters, k=generator.randint(1, 9))) for _ in range(2000)]

    def datum(depth):
        if depth > 0 and generator.random() < 0.8:
            return "(" + " ".join(datum(depth - 1) for _ in range(4)) + ")\n"
        word = generator.choice(latin)
        return generator.choice([word, word, f'"{word}"', str(generator.randint(0, 99999)), "2.5"])

    latin = words("abcdefghijklmnopqrstuvwxyz")
    greek = words("αβγδεζηθικλμνξοπρστυφχψω")
    for name, vocabulary in ("ascii", latin), ("greek", greek):
        lines = "".join(" ".join(generator.choices(vocabulary, k=10)) + "\n" for _ in range(10000))
        pathlib.Path(name).write_text(lines * 30, encoding="utf-8")
    pathlib.Path("data").write_text(("(" + " ".join(datum(4) for _ in range(30)) + ")\n") * 200)


def measure(command):
    """CPU seconds and output."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command} failed")
    return usage.ru_utime + usage.ru_stime, output


def type_at(command, keys):
    """CPU seconds of a session on a terminal."""
    master, slave = os.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 80, 0, 0))
    process = subprocess.Popen(command, stdin=slave, stdout=slave, stderr=slave, env={**os.environ, "TERM": "xterm", "HOME": "."})
    os.close(slave)
    os.set_blocking(master, False)
    shown, rest = b"", (keys + "\r(exit)\r").encode()
    try:
        while True:
            readable, writable, _ = select.select([master], [master] if rest and b"> " in shown else [], [])
            if readable:
                shown = (shown + os.read(master, 65536))[:4096]
            elif writable:
                rest = rest[os.write(master, rest[:1024]):]
    except OSError:  # the other end has closed
        os.close(master)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command} failed")
    return usage.ru_utime + usage.ru_stime


def show(name, ours, theirs):
    print(f"{name:24}{ours:10.4f}{theirs:10.4f}{theirs / ours:9.1f}x", flush=True)


def compare(name, source, runs):
    script = pathlib.Path(name.replace(" ", "-") + ".scm")
    script.write_text(source, encoding="utf-8")
    guile = ["guile", "--r7rs", script]
    measure(guile)
    ours, our_output = min(measure([WEFT, script]) for _ in range(runs))
    theirs, their_output = min(measure(guile) for _ in range(runs))
    if our_output != their_output:
        sys.exit(f"{name}: weft printed {our_output}, and Guile {their_output}")
    show(name, ours, theirs)


def main():
    if not shutil.which("guile"):
        sys.exit("this benchmark needs guile")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ.update(XDG_CACHE_HOME=scratch, LC_ALL="C.UTF-8")
        make_inputs()
        print(f"{'':24}{'weft':>10}{'Guile':>10}{'ratio':>10}")
        compare("start-up", "(import (scheme base) (scheme write)) (display 1)", 20)
        for name, program in PROGRAMS.items():
            if not sys.argv[1:] or any(part in name for part in sys.argv[1:]):
                compare(name, PRELUDE + program, 3)
        for name, keys in KEYS.items():
            if not sys.argv[1:] or any(part in name for part in sys.argv[1:]):
                show(name, *(min(type_at(command, keys) for _ in range(3)) for command in ([WEFT], ["guile", "-q"])))


if __name__ == "__main__":
    main()
