"""Kernels as a whole process sees them: without a C compiler, at exit, and on other devices."""

import pathlib
import signal
import subprocess
import tempfile
import time

import check

folder = pathlib.Path(tempfile.mkdtemp())


def run(program, device="cpu", **environment):
    script = folder / "script.scm"
    script.write_text(program)
    return check.weft("--device", device, script, env=environment)


def status_after_interrupt(ending):
    program = ("(define (spin n) (array-map (lambda (x) (do ((x x (+ x 1))) ((< x 0) x)))"
               " (make-array (abs n) 'fill n))) (spin -1) (newline) (flush-output-port)" + ending)
    with subprocess.Popen([check.WEFT, "--device", "cpu", "-e", program], stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as child:
        child.stdout.readline()
        time.sleep(0.05)
        child.send_signal(signal.SIGINT)
        return child.wait()


for ending in ("(spin 1)", "(spin 1000000)", "(spin 1000000) (synchronize)"):
    check.equal(f"Ctrl-C ends {ending}", -signal.SIGINT, status_after_interrupt(ending))

# A compiler that only notes that it was started.
spy = folder / "spy"
spy.write_text(f"#!/bin/sh\necho >> {folder}/started\nexit 1\n")
spy.chmod(0o755)
named = run("""
(for-each (lambda (type)
            (let* ((v (array-range 90000 'type type)) (m (array-reshape v '(300 300))))
              (array* 2 (array- (array+ m (array-transpose m)) 1.5))
              (array-select v (array< v 7)) (array-take m '(1 2)) (array-cumulative-sum v)
              (array-sum m 'axis 0) (array-argmax v) (array-variance m 'axis 1) (array-sqrt m)))
          '(f64 f32 s64 s32))
(random-normal '(9 9)) (synchronize)""", WEFT_CC=str(spy), XDG_CACHE_HOME=str(folder / "empty"))
if "avx2" in pathlib.Path("/proc/cpuinfo").read_text():
    check.equal("named operations need no C compiler", (0, "", False),
                (named.returncode, named.stderr, (folder / "started").exists()))
else:
    check.skip("the prebuilt kernels need AVX2")

absent = run("""
(define r (array-map (lambda (x) (* x x 50)) (list->array '(1 2) 'type 'u8)))
(write (list (array-type r) (array->list r) (array-map-reduce (lambda (x) (+ x 1)) max 0 r)))
(array-map (lambda (x) (* x x)) r)""",
             WEFT_CC=str(folder / "none"), XDG_CACHE_HOME=str(folder / "empty"))
check.equal("without a compiler the VM runs a kernel, with its types", "(u8 (50 200) 201)", absent.stdout)
check.contains("and refuses what they cannot hold", absent.stderr, "u8 cannot hold")

unread = run("(define a (make-array 2))\n(parallel-for 3\n  (lambda (i) (array-set! a i 1)))")
check.equal("a fault that nothing reads fails the process", 70, unread.returncode)
check.contains("with its line", unread.stderr, "script.scm:3:15: array-set!: index 2 is out of range")

threads = {run("(write (array-sum (array-exp (random-normal 700000 'seed 1))))", WEFT_THREADS=count).stdout
           for count in ("1", "3")}
check.that("a sum is the same with any number of threads", len(threads) == 1 and "" not in threads, threads)

gpu = next((name for name in ("cuda", "opencl") if run("(make-array 1)", name).returncode == 0), None)
for body, message in [
        ("(string-length (number->string x))", "3:20: array-map: cannot run on"),
        ("(let f ((n x)) (if (< n 1) 0 (+ 1 (f (- n 1)))))", "recursive calls must be in tail position: f"),
        ("(let f ((n x) (l '())) (if (< n 1) 0 (f (- n 1) (cons n l))))", "must be a loop over numbers"),
        ("(set! a x)", "cannot set! a variable defined outside it: a"),
        ("(vector-set! v 0 x)", "a vector made outside the kernel"),
        ("(if (> x 0) x #f)", "a choice between"),
        ("(missing x)", "unbound variable: missing"),
        ("(array-ref a 0 0)", "not the array's rank")]:
    if gpu:
        refused = run(f"(define a (make-array 2)) (define v (vector 1))\n(array-map (lambda (x)\n    {body}) a)", gpu)
        check.contains(body, refused.stderr, message)
        check.that(body + " has a line", "script.scm:" in refused.stderr.split("\n")[0], refused.stderr)
    else:
        check.skip("refusals need a GPU or OpenCL")
check.report()
