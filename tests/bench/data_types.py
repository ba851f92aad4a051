"""Lists, vectors, strings, tables, numbers, the reader and the printer, beside Guile 3 and Python.

Usage: data_types.py [--growth] [PART-OF-NAME ...]. The ratio is to the faster peer, and weft and Guile
must agree on every result. With --growth there is no peer: weft runs each row at a tenth of its size too.
"""

import collections
import functools
import heapq
import itertools
import os
import pathlib
import random
import statistics
import subprocess
import sys
import tempfile
import time

HERE = pathlib.Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))
from check import WEFT
from sweep.summary import summary

# Guile uses its own core procedures, which are quicker than its R7RS wrappers. It has no SRFI 132, 133,
# 151 or 158, so their nearest kin stand in.
PRELUDES = {
    "weft": """(import (scheme base) (scheme char) (scheme complex) (scheme cxr) (scheme inexact) (scheme process-context)
                       (scheme read) (scheme time) (scheme write) (srfi 1) (srfi 4) (srfi 48) (srfi 69) (srfi 132)
                       (srfi 133) (srfi 151) (srfi 158))""",
    "guile": """(use-modules ((scheme base) #:select (exact inexact bytevector-append bytevector-copy bytevector-copy!
                                                      read-string read-line write-u8 read-u8 open-input-bytevector
                                                      open-output-bytevector get-output-bytevector))
                             (scheme time) ((scheme write) #:select (write-shared)) (srfi srfi-1) (srfi srfi-4)
                             ((rnrs bytevectors) #:hide (bytevector-copy bytevector-copy!))
                             ((srfi srfi-43) #:prefix v:) ((srfi srfi-60) #:hide (bit-count))
                             ((srfi srfi-69) #:select (hash-table-update!/default)) ((ice-9 format) #:prefix full:))
                (define (list-sort less? items) (sort items less?)) (define vector-sort list-sort)
                (define (make-hash-table . same) ((@ (guile) make-hash-table)))
                (define hash-table-set! hash-set!) (define hash-table-ref/default hash-ref)
                (define hash-table-delete! hash-remove!)
                (define (hash-table-update!/default table key change default)
                  (let ((entry (hash-create-handle! table key default))) (set-cdr! entry (change (cdr entry)))))
                (define (hash-table-fold table kons knil) (hash-fold kons knil table))""",
}

Row = collections.namedtuple("Row", "name size bindings expression guile python")
ROWS = []


def row(name, size, bindings, expression, guile="", python=None):
    """BINDINGS may use n, the SIZE. GUILE replaces the expression, or is None if Guile cannot do it.
    PYTHON takes the size, and returns what is to be timed."""
    ROWS.append(Row(name, size, bindings, expression, expression if guile == "" else guile, python))


def integers(size):
    return [int(random.random() * 1e9) for _ in range(size)]


def letters(first, size):
    return random.randbytes(size).decode("latin-1").translate([first + byte % 17 for byte in range(256)])


def words(first, size):
    text = letters(first, 10 * size)
    return [text[10 * k : 10 * k + 3 + byte % 8] for k, byte in enumerate(random.randbytes(size))]


def addresses(size):
    text = letters(97, 8 * size)
    return ["/home/user/results/" + text[8 * k : 8 * k + 8] for k in range(size)]


def on(make, work, times=1):
    return lambda size: functools.partial(lambda data: [work(data) and None for _ in range(times)], make(size))


def drain(items):
    collections.deque(items, 0)


def filled_and_read(keys):
    table = {}
    for key in keys:
        table[key] = 1
    return sum(map(table.get, keys))


M = 10**6
LISTS = "(a (integers n)) (b (integers n))"
for name, expression in {
    "append": "(append a b)", "reverse": "(reverse a)", "length": "(length a)", "last": "(last a)",
    "map": "(map - a)", "map of two": "(map + a b)", "map of three": "(map + a b a)", "map!": "(map! abs a)",
    "for-each of three": "(begin (for-each + a b a) 1)", "filter": "(filter even? a)", "delete": "(delete 5 a)",
    "partition": "(both (lambda () (partition even? a)))", "fold of two": "(fold + 0 a b)",
    "fold-right": "(fold-right cons '() a)", "reduce": "(reduce max 0 a)", "count of two": "(count < a b)",
    "every of two": "(every + a b)", "list-index of two": "(list-index (lambda (x y) (< x 0)) a b)",
    "pair-fold": "(pair-fold (lambda (pair sum) (+ sum (car pair))) 0 a)", "list=": "(list= = a a a)",
    "append-map": "(append-map (lambda (x) (list x x)) a)", "filter-map": "(filter-map (lambda (x) (and (odd? x) x)) a)",
    "take": "(take a (- n 1))", "drop-right": "(drop-right a 1)", "take-while": "(take-while number? a)",
    "split-at": "(both (lambda () (split-at a (- n 1))))", "zip": "(zip a b)", "iota": "(iota n)",
    "unfold": "(unfold zero? - (lambda (k) (- k 1)) n)", "find": "(find negative? a)", "member with =": "(member -1 a =)",
    "list-copy": "(list-copy a)", "apply": "(apply + a)", "to a vector": "(list->vector a)",
}.items():
    row(f"list {name}, long", M // 4, LISTS, f"(times (i 4) {expression})")
    row(f"list {name}, short", M // 5, "(turns n) (n 6) " + LISTS, f"(times (i turns) {expression})")
row("list duplicates", 4000, "(a (integers n))", "(delete-duplicates a)", python=on(integers, lambda a: list(dict.fromkeys(a))))
row("list duplicates by string=?", 3000, "(a (words latin n))", "(delete-duplicates a string=?)",
    python=on(lambda n: words(97, n), lambda a: list(dict.fromkeys(a))))
row("list sets by =", 3000, LISTS, "(length (lset-union = a b))")

VECTORS = "(a (numbers n)) (b (numbers n))"
for name, expression, guile in [
    ("map", "(vector-map - a)", "(v:vector-map (lambda (i x) (- x)) a)"),
    ("map of two", "(vector-map + a b)", "(v:vector-map (lambda (i x y) (+ x y)) a b)"),
    ("fold of two", "(vector-fold + 0 a b)", "(v:vector-fold (lambda (i s x y) (+ s x y)) 0 a b)"),
    ("count", "(vector-count even? a)", "(v:vector-count (lambda (i x) (even? x)) a)"),
    ("=", "(vector= = a (vector-copy a))", "(v:vector= = a (vector-copy a))"),
    ("unfold with a seed", "(vector-unfold (lambda (i x) (values x (+ x 2))) n 0)", "(v:vector-unfold (lambda (i x) (values x (+ x 2))) n 0)"),
    ("index", "(vector-index negative? a)", "(v:vector-index negative? a)"),
    ("reverse", "(vector-reverse-copy a)", "(v:vector-reverse-copy a)"),
    ("append", "(vector-append a b)", "(v:vector-append a b)"),
    ("concatenate", "(vector-concatenate (list a b))", "(v:vector-concatenate (list a b))"),
    ("make", "(make-vector n 1)", ""), ("to a list", "(vector->list a)", ""),
]:
    row(f"vector {name}, long", M // 2, VECTORS, f"(times (i 5) {expression})", guile and f"(times (i 5) {guile})")
    row(f"vector {name}, short", M // 4, "(turns n) (n 6) " + VECTORS, f"(times (i turns) {expression})", guile and f"(times (i turns) {guile})")

row("sort sorted", M // 4, "(a (list->vector (iota n)))", "(vector-sort < a)", python=on(lambda n: list(range(n)), sorted))
row("sort reversed, own order", M // 4, "(a (list->vector (iota n n -1)))", "(vector-sort below? a)", python=on(lambda n: list(range(n, 0, -1)), sorted))
row("sort few values", M // 4, "(a (list->vector (listed n (lambda (i) (random-below 3)))))",
    "(vector-sort < a)", python=on(lambda n: [x % 3 for x in integers(n)], sorted))
row("sort mixed numbers", M // 20, "(a (append (integers n) (doubles n)))", "(list-sort < a)", python=on(lambda n: integers(n) + [x / 7919 for x in integers(n)], sorted))
row("sort paths", M // 20, "(a (addresses n))", "(list-sort string<? a)", python=on(addresses, sorted))
row("sort Greek", M // 20, "(a (words greek n))", "(list-sort string<? a)", python=on(lambda n: words(945, n), sorted))
row("sort short lists", M // 5, "(a (integers 6))", "(times (i n) (list-sort < a))", python=lambda n: on(integers, sorted, n)(6))
row("sort merge", M, "(a (iota n 0 2)) (b (iota n 1 2))", "(list-merge < a b)", "(merge a b <)")
row("sort median", M // 4, "(a (numbers (+ n 1)))", "(vector-find-median < a 0)", "(vector-ref (sort a <) (quotient n 2))", on(integers, statistics.median))

for name, expression, guile in [
    ("and, xor, shift", "(bitwise-xor (arithmetic-shift x -3) (bitwise-and x 255))", "(logxor (ash x -3) (logand x 255))"),
    ("count", "(bit-count x)", "(logcount x)"), ("length", "(integer-length x)", ""), ("test", "(bit-set? 9 x)", "(logbit? 9 x)"),
    ("field", "(bit-field x 3 17)", "(bit-extract x 3 17)"), ("copy", "(copy-bit 3 x #t)", ""), ("first", "(first-set-bit x)", ""),
    ("rotate", "(bit-field-rotate x 5 0 32)", "(rotate-bit-field x 5 0 32)"), ("reverse", "(bit-field-reverse x 0 32)", "(reverse-bit-field x 0 32)"),
]:
    row(f"bits {name}", M // 2, "(a (integers n))", f"(each (lambda (x) {expression}) a)", guile and f"(each (lambda (x) {guile}) a)")
    row(f"bits {name}, 100 limbs", M // 20, "(x (limbs 100))", f"(times (i n) {expression})", guile and f"(times (i n) {guile})")

RANGE = "(make-iota-generator n)"
for name, expression, python in [
    ("map and filter", f"(generator-fold + 0 (gmap - (gfilter even? {RANGE})))", lambda r: sum(-x for x in r if x % 2 == 0)),
    ("map of two", f"(generator-fold + 0 (gmap + {RANGE} {RANGE}))", lambda r: sum(map(int.__add__, r, r))),
    ("to a list", f"(generator->list {RANGE})", list),
    ("map to a list", f"(generator-map->list - {RANGE})", lambda r: [-x for x in r]),
    ("merge", f"(generator-count even? (gmerge < {RANGE} {RANGE} {RANGE}))", lambda r: drain(heapq.merge(r, r, r))),
    ("select", f"(generator-count even? (gselect {RANGE} (circular-generator #t #f)))", lambda r: drain(itertools.compress(r, itertools.cycle((1, 0))))),
    ("coroutine", "(generator-fold + 0 (make-coroutine-generator (lambda (yield) (times (i n) (yield i)))))", lambda r: sum(x for x in r)),
]:
    row(f"generator {name}", M, "", expression, None, on(range, python))

for script, first in ("latin", 97), ("accented", 224), ("greek", 945), ("chinese", 20000):
    text = functools.partial(letters, first)
    for name, times, expression, python in [
        ("index", 3, "(do ((k 0 (+ k 1)) (sum 0 (+ sum (char->integer (string-ref a k))))) ((= k n) sum))", None),
        ("set", 3, "(do ((k 1 (+ k 1))) ((= k n) 1) (string-set! b k (string-ref a (- k 1))))", None),
        ("for-each", 3, "(let ((sum 0)) (string-for-each (lambda (c) (when (char-alphabetic? c) (set! sum (+ sum 1)))) a) sum)", None),
        ("map", 2, "(string-map char-upcase a)", None),
        ("upcase", 5, "(string-upcase a)", lambda a: a.upper()),
        ("compare", 30, "(string<? a b)", lambda a: a < a[:-1]),
        ("copy", 50, "(string-copy a 1 n)", lambda a: a[1:]),
        ("to UTF-8", 20, "(bytevector-length (string->utf8 a))", str.encode),
        ("through a port", 5, "(read-line (open-input-string (text-of display a)))", None),
        ("write and read", 2, "(parsed (text-of write a))", None),
    ]:
        row(f"string {name}, {script}", M // 2, f"(a ({script} n)) (b (string-append a \"z\"))", f"(times (i {times}) {expression})",
            "(times (i 50) (string-append (substring a 1 n)))" if name == "copy" else "", python and on(text, python, times))
    row(f"string from UTF-8, {script}", M // 2, f"(a (string->utf8 ({script} n)))", "(times (i 20) (utf8->string a))",
        python=on(lambda n, text=text: text(n).encode(), bytes.decode, 20))
    row(f"string words by case, {script}", M // 10, f"(a (words {script} n))", '(each (lambda (w) (string-ci<? w (string-upcase w))) a)',
        python=on(functools.partial(words, first), lambda a: [w.casefold() < w.upper().casefold() for w in a]))
    row(f"table of strings, {script}", M // 10, f"(a (words {script} n))", "(filled-and-read (make-hash-table string=?) a)",
        python=on(functools.partial(words, first), filled_and_read))
row("string with sharp s, upcase", M, '(a (string-append "ß" (latin n)))', "(string-length (string-upcase a))", None,
    on(lambda n: "ß" + letters(97, n), str.upper))
row("string append in a loop", 8000, "", '(do ((i 0 (+ i 1)) (s "" (string-append s "word "))) ((= i n) s))')
row("string append of many", M // 5, "(a (words latin n))", "(times (i 5) (apply string-append a))", python=on(lambda n: words(97, n), "".join, 5))
row("string read-string", M, "(a (latin n))", "(times (i 10) (read-string n (open-input-string a)))")
row("symbols, new", M // 5, "(a (addresses n))", "(map string->symbol a)", python=on(addresses, lambda a: list(map(sys.intern, a))))
row("symbols, known", M // 2, "(a (words latin 1000)) (b (map string->symbol a))", "(times (i (quotient n 1000)) (each string->symbol a))")

for name, size, keys, python in [
    ("integers", M, "(integers n)", integers), ("a count", M, "(iota n)", lambda n: list(range(n))),
    ("multiples of 2^32", M // 2, "(iota n 0 4294967296)", lambda n: [k << 32 for k in range(n)]),
    ("doubles", M // 5, "(iota n 0. .5)", lambda n: [k / 2 for k in range(n)]),
    ("bignums", M // 2, "(iota n (expt 2 200) (expt 2 64))", lambda n: [(1 << 200) + (k << 64) for k in range(n)]),
    ("ratios", M // 5, "(iota n 1/7 1/3)", None),
    ("pairs", M // 5, "(listed n (lambda (i) (cons (quotient i 500) (modulo i 500))))", lambda n: [divmod(k, 500) for k in range(n)]),
    ("symbols", M // 10, "(map string->symbol (addresses n))", None),
    ("long vectors that differ last", 300, "(listed n (lambda (i) (let ((v (make-vector 2000 0))) (vector-set! v 1999 i) v)))",
     lambda n: [(0,) * 1999 + (k,) for k in range(n)]),
    ("deep lists that differ inside", 1000, "(listed n (lambda (i) (do ((k 0 (+ k 1)) (x i (list x))) ((= k 40) x))))", None),
]:
    row(f"table of {name}", size, f"(a {keys})", "(filled-and-read (make-hash-table equal?) a)", python=python and on(python, filled_and_read))
row("table churn", M, "(t (make-hash-table eqv?))", "(times (i n) (begin (hash-table-set! t i i) (hash-table-delete! t (- i 1000)) i))")
row("table, many small", M // 5, "(a (integers 6))", "(times (i n) (filled-and-read (make-hash-table) a))", python=lambda n: on(integers, filled_and_read, n)(6))
row("table fold", M // 2, "(t (counted (make-hash-table) (integers n)))", "(times (i 5) (hash-table-fold t (lambda (k v sum) (+ k sum)) 0))")

for size, turns in (2, M // 2), (30, M // 20), (1000, 200), (100000, 1):
    for name, share, expression in [
        ("add", 8 if size > 2 else 1, "(- (+ x y) x)"), ("multiply", 1, "(* x y)"), ("divide", 1, "(both (lambda () (floor/ z y)))"),
        ("root", 1, "(both (lambda () (exact-integer-sqrt x)))"), ("gcd", 0.1, "(gcd x y)"), ("ratio sum", 0.05, "(+ (/ x y) (/ y x))"),
        ("to text", 0.5, "(string-length (number->string x))"), ("from text", 0.2, "(string->number text)"),
        ("hexadecimal", 0.2, "(string->number (number->string x 16) 16)"),
    ]:
        limbs = size // 10 if size > 1000 and name in ("gcd", "ratio sum") else size
        if size > 1000 and name in ("from text", "hexadecimal"):
            limbs = size // 20  # Guile's time is quadratic
        text = "(text (number->string x))" if name == "from text" else "(z (+ (* x y) 5))" if name == "divide" else ""
        row(f"bignum {name}, {limbs} limbs", limbs, f"(x (limbs (max n 1))) (y (other-limbs (max n 1))) {text}",
            f"(times (i {max(1, int(turns * share))}) {expression})")
for radix in 2, 10, 16, 36:
    row(f"number text in radix {radix}", M // 4, "(a (map - (integers n)))", f"(each (lambda (x) (string->number (number->string x {radix}) {radix})) a)")
row("number text of long decimals", M // 10, '(a (map (lambda (x) (string-append (number->string x) "123456789012")) (doubles n)))', "(each string->number a)",
    python=on(lambda n: [f"{x / 7919}123456789012" for x in integers(n)], lambda a: list(map(float, a))))
for name, items, expression in [
    ("ratio to double", "(map (lambda (x) (/ x 7919)) (integers n))", "(inexact x)"), ("ratio order", "(map (lambda (x) (/ x 7919)) (integers n))", "(< x 22/7)"),
    ("double to ratio", "(doubles n)", "(exact x)"), ("integer division of doubles", "(map round (doubles n))", "(modulo x 7.)"),
    ("power", "(integers n)", "(expt x 3)"), ("root", "(integers n)", "(sqrt x)"), ("gcd", "(integers n)", "(gcd x 123456789)"),
    ("complex exp", "(doubles n)", "(exp (make-rectangular 1. x))"), ("complex quotient", "(doubles n)", "(/ 1.+2.i (make-rectangular x 1.))"),
    ("complex root", "(doubles n)", "(magnitude (sqrt (make-rectangular x 1.)))"), ("complex scaled", "(doubles n)", "(+ 1 (* x 1.+2.i))"),
]:
    row(f"number {name}", M // 2, f"(a {items})", f"(each (lambda (x) {expression}) a)")

for name, size, make in [("long", M, "(iota n)"), ("deep", 10000, "(nested n)"), ("wide", M // 2, "(list->vector (iota n 0.5))"), ("records", M // 25, "(records n)")]:
    turns = 100 if name == "deep" else 1
    row(f"equal? {name}", size, f"(a {make}) (b {make})", f"(times (i {10 * turns}) (equal? a b))")
    row(f"write {name}", size // 2, f"(a {make})", f"(times (i {1 + turns // 20}) (string-length (text-of write a)))")
    row(f"read {name}", size // 2, f"(a (text-of write {make}))", f"(times (i {1 + turns // 3}) (equal? (parsed a) 1))")
row("equal? shared", 22, "(a (doubled n)) (b (doubled n))", "(equal? a b)")
row("write-shared", M // 20, "(a (records n)) (b (append a a))", "(> (string-length (text-of write-shared b)) n)")
row("write circular", M // 50, "(a (ring n))", "(> (string-length (text-of write a)) n)")
row("read a bytevector", M // 4, "(a (string-append \"#u8\" (text-of write (make-list n 200))))", "(bytevector-length (parsed a))")

row("bytevector copy and append", M, "(a (make-bytevector n 1))", "(times (i 100) (bytevector-length (bytevector-append a (bytevector-copy a))))",
    python=on(bytearray, lambda a: a + a[:], 100))
row("bytevector, small", M, "(a (make-bytevector 16 1))", "(times (i n) (bytevector-length (bytevector-copy a)))")
row("bytevector ports", M, "", "(let ((port (open-output-bytevector))) (times (i n) (write-u8 7 port)) (set! port (open-input-bytevector (get-output-bytevector port))) (times (i n) (read-u8 port)))")
row("f64vector and lists", M, "(a (doubles n))", "(times (i 5) (f64vector->list (list->f64vector a)))")
row("u64vector", M, "(a (make-u64vector n 5))", "(times (i n) (begin (u64vector-set! a i (+ (u64vector-ref a i) i)) i))")
row("format", M // 10, "", '(times (i n) (format #f "row ~a of ~s: ~a~%" i "name" \'done))',
    '(times (i n) (simple-format #f "row ~a of ~s: ~a~%" i "name" \'done))', on(range, lambda r: ["row {} of {!r}: {}\n".format(i, "name", "done") for i in r]))
row("format fixed", M // 10, "(a (doubles n))", '(each (lambda (x) (format #f "~10,3F" x)) a)', '(each (lambda (x) (full:format #f "~10,3F" x)) a)',
    on(lambda n: [x / 7919 for x in integers(n)], lambda a: ["{:10.3f}".format(x) for x in a]))


class Implementation:
    """The rows as one program, which runs the row that its command line names."""

    def __init__(self, name, program, rows, folder):
        self.command = [program, pathlib.Path(folder) / f"{name}.scm"]
        self.environment = {**os.environ, "XDG_CACHE_HOME": folder, "LC_ALL": "C.UTF-8"}
        clauses = "".join(
            f'(cons "{each.name}" (lambda (n) (let* ({each.bindings}) (lambda () {expression}))))\n'
            for each in rows
            if (expression := each.guile if name == "guile" else each.expression)
        )
        text = f"{(HERE / 'data_types.scm').read_text()}(define rows (list {clauses})) (run (cdr (assoc (cadr (command-line)) rows)))"
        self.command[1].write_text(PRELUDES[name] + text, encoding="utf-8")

    def run(self, name, size):
        """The digest, the seconds and the peak of memory in MB."""
        with subprocess.Popen([*self.command, name, str(size)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=self.environment) as process:
            output, errors = process.stdout.read(), process.stderr.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            sys.exit(f"{name}: {self.command[0]} failed: {errors[-1000:]}")
        digest, seconds = output.split()
        return digest, float(seconds), usage.ru_maxrss / 1024


def python_seconds(each):
    work = each.python(each.size)
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare(rows, folder):
    weft, guile = Implementation("weft", WEFT, rows, folder), Implementation("guile", "guile", rows, folder)
    results = []
    for each in rows:
        digest, ours, _ = weft.run(each.name, each.size)
        peers = {"Python": python_seconds(each)} if each.python else {}
        if each.guile:
            their_digest, peers["Guile"], _ = guile.run(each.name, each.size)
            if digest != their_digest:
                sys.exit(f"{each.name}: the results differ")
        peer = min(peers, key=peers.get)
        results.append((peers[peer] / ours, each.name, ours, peer, peers[peer]))
    print(f"{'':44}{'weft ms':>10}{'peer ms':>10}")
    for ratio, name, ours, peer, theirs in sorted(results):
        print(f"{name:44}{1000 * ours:10.1f}{1000 * theirs:10.1f}{ratio:8.2f}x {peer}")
    print(summary([ratio for ratio, *_ in results]))


def growth(rows, folder):
    weft = Implementation("weft", WEFT, rows, folder)
    results = []
    for each in rows:
        (_, small, small_memory), (_, large, large_memory) = (weft.run(each.name, size) for size in (each.size // 10, each.size))
        results.append((large / small, each.name, large, small_memory, large_memory))
    for factor, name, large, small_memory, large_memory in sorted(results, reverse=True):
        print(f"{name:44}{1000 * large:10.1f} ms{factor:7.1f} times as long{small_memory:7.0f} MB to{large_memory:5.0f}")
    print(f"{len(results)} rows, geometric mean {statistics.geometric_mean(factor for factor, *_ in results):.1f} times as long at ten times the size")


if __name__ == "__main__":
    parts = [word for word in sys.argv[1:] if word != "--growth"]
    with tempfile.TemporaryDirectory() as scratch:
        (growth if "--growth" in sys.argv else compare)([each for each in ROWS if not parts or any(part in each.name for part in parts)], scratch)
