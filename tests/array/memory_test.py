"""Memory that looks after itself: garbage, limits, constant use in pipelines, Ctrl-C, faults."""

import os
import signal
import subprocess
import tempfile

import check
import numpy as np
from support.installing import is_sanitized

MIB = 1 << 20
os.chdir(tempfile.mkdtemp())


def printed(text, **env):
    result = check.weft("-e", text, env=env)
    check.equal(text, "", result.stderr)
    return result.stdout


PEAK = "(display (cdr (assq 'peak (device-memory 'cpu))))"
GARBAGE = "(do ((i 0 (+ i 1))) ((= i %d)) (cudaMalloc %d))"
peak = printed(GARBAGE % (500, 2 * MIB) + PEAK, WEFT_DEVICE="cpu")
check.that("garbage is collected with no limit", int(peak) < 500 * MIB, peak)

check.equal("live data near the limit leaves room for garbage", "#t", printed(
    f"(define live (cudaMalloc {32 * MIB}))" + GARBAGE % (200, MIB) + "(display (array? live))",
    WEFT_MEMORY_LIMIT="40M"))

message = printed(
    f"""(define live (cudaMalloc {3 * MIB}))
        (display (guard (e (#t (error-object-message e))) (cudaMalloc {2 * MIB})))
        (cudaFree live)
        (display (array-size (cudaMalloc {4 * MIB - 9})))""", WEFT_MEMORY_LIMIT="4M")
for what, number in (("asked for", 2 * MIB), ("in use", 3 * MIB), ("allowed", 4 * MIB), ("free later", 4 * MIB - 9)):
    check.contains(f"over the limit: the bytes {what}", message, str(number))


def blamed(use):
    message = printed(f"""(define wide (array-broadcast (make-array 1) '(400000)))
                          (define (gamma n) (random-gamma n 2))
                          (define (call f x) (list (f x)))
                          (display (guard (e (#t (error-object-message e))) (list {use})))""",
                      WEFT_MEMORY_LIMIT="1M", WEFT_DEVICE="cpu")
    check.contains(use, message, ": out of memory on cpu")
    return message.split(":")[0]


# These end in a tail call, so no frame has their name.
for name, arguments in ("random-normal", "400000"), ("random-gamma", "400000 2"), ("array-sort", "wide"):
    check.equal("the error names what was called", name, blamed(f"({name} {arguments})"))
check.equal("but not what only passed the call on", "array+", blamed("(call-with-values (lambda () (values wide 1)) array+)"))
check.that("nor what has returned", blamed("(begin (call gamma 1) (call random-normal 400000))") != "random-gamma")

# Two results do not fit. A sanitizer's frames keep more than the optimiser's do.
for make in ("(cudaMalloc 900000)", "(array-copy wide)", "(array+ wide 1)",
             "(let ((a (make-array 100000))) (array-fill! a 1) (array-sum a))"):
    if is_sanitized():
        check.skip("a sanitizer keeps stale values")
        continue
    check.equal(f"a loop forgets its last {make}", "done", printed(f"""
        (define wide (array-broadcast (make-array 1 'type 'u8) '(900000)))
        (define (turn) {make})
        (do ((i 0 (+ i 1))) ((= i 300) (display 'done)) (turn))""", WEFT_MEMORY_LIMIT="1500000"))

# Each of these saves the stack while the array is on it. The depth keeps part of that copy alive.
for use in ("(guard (e (#t #f)) 1)", "(call/cc values)", "(array-map (lambda (v) (* v v 3)) a)"):
    check.equal(f"a dropped array does not outlive {use}", "0", printed(f"""
        (define (deep n thunk) (if (= n 0) (thunk) (+ 1 (deep (- n 1) thunk))))
        (define (work) (let ((a (make-array 1000))) {use} (array-size a)))
        (begin (deep 20 (lambda () (work) (display (device-memory-in-use)) 0)) (values))"""))

x = np.arange(10 * MIB, dtype="f4").reshape(-1, 1024)
np.save("in.npy", x)
printed('(pipeline-run (npy-chunks "in.npy" 64) array-copy (npy-sink "out.npy"))', WEFT_MEMORY_LIMIT="6M")
check.that("a file larger than memory", np.array_equal(np.load("out.npy"), x))
printed('(pipeline-run (npy-chunks "in.npy" 128) array-copy (npy-sink "out.npy") (quote depth) 64)',
        WEFT_MEMORY_LIMIT="6M")
check.that("a depth that memory cannot afford", np.array_equal(np.load("out.npy"), x))

endless = """(define chunk (make-array '(4 4) 'device 'cpu))
             (define started #f)
             (define (source)
               (unless started (set! started #t) (display "go\\n") (flush-output-port))
               chunk)
             (pipeline-run source (lambda (a) (array-matmul a a)) (npy-sink "out.npy"))"""
with subprocess.Popen([check.WEFT, "-e", endless], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    try:
        check.that("Ctrl-C ends a pipeline", process.wait(60) != 0)
    finally:
        process.kill()
check.that("and leaves its output file", np.array_equal(np.load("out.npy"), x))
check.equal("and nothing else", ["in.npy", "out.npy"], sorted(os.listdir()))

for test, faults in (("array_model", "1,100,0"), ("array_model", "2,50,40"), ("pipeline", "3,100,0"),
                     ("cuda_names", "4,100,0"), ("edges", "5,500,0")):
    result = check.weft("-I", check.ROOT / "tests", check.ROOT / "tests" / "device" / f"{test}.scm",
                        env={"WEFT_DEVICE": "cpu", "WEFT_INJECT": faults, "TMPDIR": os.getcwd()})
    check.that(f"{test} with WEFT_INJECT={faults}", result.returncode == 0, result.stdout + result.stderr)
check.report()
