"""Whole programs: libraries on disk, error reports, and running out of stack and heap."""

import pathlib
import tempfile

import check

folder = pathlib.Path(tempfile.mkdtemp())
BASE = "(import (scheme base) (scheme write))\n"


def write(name, text):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def run(text, *options, **more):
    write("main.scm", text)
    return check.weft(*options, "main.scm", cwd=folder, **more)


def prints(name, expected, text, *options, **more):
    result = run(text, *options, **more)
    check.equal(name, (expected, ""), (result.stdout, result.stderr))


def fails(name, text, first_line, *parts):
    result = run(text)
    check.equal(name + ": status", 70, result.returncode)
    check.that(name, result.stderr.startswith(first_line), result.stderr)
    for part in parts:
        check.contains(name, result.stderr, part)


write("shapes/area.sld", """(define-library (shapes area)
  (export area (rename inner-twice twice) checked count)
  (import (scheme base))
  (include "area.scm"))""")
write("shapes/area.scm", """(define count 0)
(define (area r) (set! count (+ count 1))
  (* 3 r r))
(define (helper x) (* 2 x))
(define-syntax inner-twice (syntax-rules () ((_ x) (helper x))))
(define-syntax checked (syntax-rules () ((_ x) (car x))))""")
write("more/extra/1.sld", "(define-library (extra 1) (export one) (import (scheme base)) (begin (define one 1)))")
write("loop/a.sld", "(define-library (loop a) (import (loop b)))")
write("loop/b.sld", "(define-library (loop b) (import (loop a)))")
write("loaded.scm", "(define (from-file x)\n  (vector-ref x (limit)))")

prints("a library beside the script", "(12 10 1)",
       BASE + "(import (shapes area)) (define (helper x) 'mine) (write (let ((a (area 2))) (list a (twice 5) count)))")
prints("import sets nest", "(3 4)",
       "(import (scheme write) (only (scheme base) list) (prefix (rename (except (shapes area) count) (area twice) (twice area)) s:))"
       "(write (list (s:twice 1) (s:area 2)))")
prints("-I", "1", BASE + "(import (extra 1)) (write one)", "-I", "more")
prints("WEFT_PATH", "1", BASE + "(import (extra 1)) (write one)", env={"WEFT_PATH": "nowhere:more"})
prints("cond-expand", "(yes no)", BASE + """(write (list (cond-expand ((and weft srfi-1 (library (shapes area))) 'yes) (else 'no))
                   (cond-expand ((or chibi (library (not there))) 'yes) (else 'no))))""")
prints("a library in the program", "7", """(define-library (here) (export seven) (import (scheme base)) (begin (define seven 7)))
(import (scheme write) (here)) (write seven)""")
prints("of whole libraries too, the later import wins", "(mine 4 1 mine)", """
(define-library (here) (export square) (import (only (scheme base) define quote)) (begin (define (square x) 'mine)))
(define-library (here 1) (export (rename one abs)) (import (scheme base)) (begin (define (one x) 1)))
(import (scheme base) (scheme write) (here)) (define a (square 2))
(import (scheme base)) (define b (square 2))
(import (here 1) (here)) (write (list a b (abs -5) (square 2)))""")
prints("a later definition shadows an import in earlier procedures", "(mine 4)",
       "(define old square) (define (f) (square 2)) (define (square x) 'mine) (write (list (f) (old 2)))")
prints("a script's definition shadows an imported macro too, but its own only from there on", "(procedure own)", """
(define-library (here) (export m) (import (scheme base)) (begin (define-syntax m (syntax-rules () ((_) 'macro)))))
(define-syntax n (syntax-rules () ((_) 'own)))
(import (here)) (define (f) (list (m) (n))) (define (m) 'procedure) (define (n) 'procedure) (write (f))""")
prints("a program may define a name of weft's", "3", "(define (f) (time 1)) (define (time x) (+ x 2)) (write (f))")
prints("and so may a record type, begin and define-values", "(1 2 3)",
       "(define (f) (list (array-shape (make-array 1)) (determinant) (fft)))"
       "(define-record-type array (make-array shape) array? (shape array-shape))"
       "(begin (define (determinant) 2)) (define-values (fft) (lambda () 3)) (write (f))")
prints("the SRFIs that R7RS took in", "2",
       "(import (scheme base) (scheme write) (srfi 6) (srfi 9) (srfi 11) (srfi 16) (srfi 23) (srfi 34) (srfi 39) (srfi 98))"
       "(write ((case-lambda ((x) x)) 2))")
prints("a dead register does not keep a stream", "done", """(define (from n) (delay (cons n (from (+ n 1)))))
(define (walk s n) (if (= n 0) 'done (walk (cdr (force s)) (- n 1))))
(write (walk (from 0) 1000000))""", "--heap-limit", "32M")
prints("what a macro defines for itself is collected", "",
       "(do ((i 0 (+ i 1))) ((= i 40000)) (eval '(define-record-type p (make a) p? (a p-a))))", "--heap-limit", "16M")
prints("the interpreter alone", "832040", "(define (f n) (if (< n 2) n (+ (f (- n 1)) (f (- n 2))))) (write (f 30))",
       env={"WEFT_NATIVE_HEAT": "0"})

fails("a primitive", BASE + "(define (f x)\n  (+ 1 (car x)))\n(write (f 5))",
      "main.scm:3:8: car: argument 1 must be a pair: 5", "in f at main.scm:3:8", "at main.scm:4:8")
fails("in machine code, inlined", BASE + "(define (f x)\n  (car x))\n(do ((i 0 (+ i 1))) (#f)\n  (f (if (< i 9999) '(1) i)))",
      "main.scm:3:3: car: argument 1 must be a pair: 9999", "at main.scm:5:3")
fails("through a macro", BASE + "(import (shapes area))\n\n  (checked 1)", "main.scm:4:3: car:")
fails("inside a macro's operand", BASE + "(cond (#f 1)\n      (else\n        missing))", "main.scm:4:9: unbound variable: missing")
fails("in a library", BASE + "(import (shapes area))\n(write (area 'r))", "shapes/area.scm:3:3: *:", "at main.scm:3:8")
fails("in a loaded file", BASE + '(import (scheme load)) (define (limit) 5) (load "loaded.scm")\n(write (from-file #(1)))',
      "loaded.scm:2:3: vector-ref: argument 2 is out of range: 5", "from 0 to 0", "at main.scm:3:8")
fails("a tail call into a library", BASE + "(define (f x)\n  (vector-map car x))\n(write (f 1))", "main.scm:3:3: vector-map")
fails("the number of arguments", BASE + "(define (f a b) a)\n(define (g)\n  (f 1))\n(g)",
      "main.scm:4:3: f: wrong number of arguments: 1 given", "(f a b)")
fails("a raised object", BASE + "(define (f)\n  (raise 'oops))\n(f)", "main.scm:3:3: uncaught exception: oops")
fails("not a procedure", BASE + "(5 1)", "main.scm:2:1: not a procedure: 5")
fails("a misspelling", BASE + "(lenght '())", "main.scm:2:2: unbound variable: lenght", "did you mean length?")
fails("a missing import", BASE + "(sqrt 2)", "main.scm:2:2: unbound variable: sqrt", "(import (scheme inexact))")
fails("a macro that is not imported", BASE + "(define f (case-lambda ((x) x)))",
      "main.scm:2:12: unbound variable: case-lambda", "(import (scheme case-lambda))")
fails("the same, with an operand that is no expression", BASE + "(define f (case-lambda (() 1)))",
      "main.scm:2:12: unbound variable: case-lambda", "(import (scheme case-lambda))")
fails("a misspelled macro", BASE + "(defin (f x) x)", "main.scm:2:2: unbound variable: defin", "did you mean define?")
fails("a misspelled local", BASE + "(define (f items) (length itmes)) (f 1)", "main.scm:2:27:", "did you mean items?")
fails("a use before the definition", BASE + "(f)\n(define (f) 1)", "main.scm:2:2:", "has not run yet")
fails("a misspelled library", "(import (scheme wirte))", "main.scm:1:9:", "did you mean (scheme write)?")
fails("a misspelled export", "(import (only (scheme base) lenght))", "main.scm:1:9:", "did you mean length?")
fails("a bad record type", BASE + "(define (f)\n  (define-record-type p (make z) p?) 1)", "main.scm:3:3: define-record-type:")
fails("in a transformer", BASE + "(define-syntax m (er-macro-transformer (lambda (f r c)\n  (error \"bad\"))))\n(m)",
      "main.scm:4:1: bad", "at main.scm:3:3")
fails("a handler that returns", BASE + "(with-exception-handler list (lambda ()\n  (car 1)))", "main.scm:3:3: an exception handler returned")
fails("recursion through a library", BASE + "(define (f n)\n  (+ 1 (guard (e (#f 1)) (if (= n 0) (car n) (f (- n 1))))))\n(f 2)",
      "main.scm:3:38: car", "in f at main.scm:3:8 (3 times)\n  at main.scm:4:1\n")
fails("the top-level line", BASE + "(define (f x)\n  (car x))\n(f 1)", "main.scm:3:3: car", "at main.scm:4:1")
fails("code that is too deep", BASE + "(list " * 500000 + ")" * 500000, "main.scm:2:1: nested too deeply")
fails("a macro that grows for ever", BASE + "(define-syntax m (syntax-rules () ((_ x ...) (m x ... x ... 1))))\n(m)",
      "main.scm:3:1: macro expansion does not end: m")
result = run(BASE + "(guard (e (#f 1)) (map car '(1) '(2)))")
check.that("a backtrace has no private names", " in " not in result.stderr.replace("in map\n", ""), result.stderr)
for form in "(guard (e (#t (vector-map car e))) (raise 1))", "(call/cc (lambda (k) (vector-map car 1)))":
    result = run(BASE + f"(define (f) (+ 1 {form})) (+ 1 (f))")
    lines = result.stderr.splitlines()
    check.that("a backtrace has each call once", len(lines) == len(set(lines)) > 3, result.stderr)
fails("a missing library", "(import (scheme base)\n        (no such))", "main.scm:2:9: import: no such library: (no such)", "no/such.sld")
fails("a missing export", "(import (only (scheme base) sqrt))", "main.scm:1:9: import: the library does not export: sqrt")
fails("libraries that import each other", "(import (loop a))", "", "import each other")
fails("a circular irritant", "(define x (list 1)) (set-cdr! x x) (error \"bad\" x)", "main.scm:1:36: bad: ")

result = run(BASE + "(dynamic-wind list (lambda () (car 1)) (lambda () (write 'cleaned)))")
check.equal("an uncaught error unwinds", (70, "cleaned"), (result.returncode, result.stdout))

CATCH = "(write (guard (e (#t (string-copy (error-object-message e) 0 13))) {}))"
prints("endless recursion", '"stack overflo"' * 2 + "3",
       BASE + "(define (f) (+ 1 (f)))" + CATCH.format("(f)") * 2 + "(write (+ 1 2))")
prints("endless recursion past a guard at each level meets the stack's limit before the heap's", '"stack overflo"',
       BASE + "(define (f) (+ 1 (guard (x (#f 1)) (f))))" + CATCH.format("(f)"), "--heap-limit", "700M")
for call in "(f)", "(dynamic-wind list f list)":
    prints("endless recursion in a heap that is smaller than the stack's limit", '"out of memory"' * 2,
           BASE + f"(define (f) (+ 1 {call}))" + CATCH.format("(f)") * 2, "--heap-limit", "24M")
prints("garbage does not spread over all that the heap may have", "3000000", BASE + """
(define kept (make-list 2000000 0)) (define last #f)
(do ((i 0 (+ i 1))) ((= i 8000000)) (set! last (cons i kept)) (when (zero? (modulo i 200)) (set! kept last)))
(write (vector-length (make-vector 3000000)))""", "--heap-limit", "110M")
prints("an exhausted heap", '"out of memory"' * 3 + "1000000",
       BASE + CATCH.format("(let loop ((kept '())) (loop (cons 1 kept)))")
       + CATCH.format("(let loop ((kept '())) (loop (cons (make-string 1000) kept)))")
       + CATCH.format("(make-vector 1000000000000)") + "(write (length (make-list 1000000)))",
       "--heap-limit", "64M")
prints("a loop that walks a stream keeps none of it", "3000000", """
(define (from n) (delay (cons n (from (+ n 1)))))
(define (walk stream n) (if (= n 0) (car (force stream)) (walk (cdr (force stream)) (- n 1))))
(display (walk (from 0) 3000000))""", "--heap-limit", "32M")

for call in ("(apply next '())", "(call/cc (lambda (k) (next)))", "(call-with-values values next)",
             "(cond ((and #t 1) => (lambda (one) (case one ((1) (or #f (when #t (next))))))))"):
    prints(f"{call} is a tail call", "done", f"""
(define (step next) {call})
(display (let loop ((n 3000000)) (if (= n 0) 'done (step (lambda () (loop (- n 1)))))))""", "--heap-limit", "32M")

prints("the stack is given back after a deep recursion", "#t", """
(define (count-down n) (if (= n 0) 0 (+ 1 (count-down (- n 1)))))
(count-down 1000000)
(do ((i 0 (+ i 1))) ((= i 3000)) (map length (list (make-list 5000))))
(display (< (collect-garbage) 16000000))""")

check.report()
