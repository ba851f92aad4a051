"""Times what shapes.py leaves out, on the CPU beside NumPy: views, single elements, conversions,
printing, short programs of several operations, and the first call of a kernel that is not prebuilt.

Usage: python3 tests/bench/elements.py [--only REGEX] [--sizes N,N]
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import types

import shapes
from sweep.cases import OPERANDS

OPERANDS += [
    ("items", "(array->list x_f64)", "x_f64.tolist()"), ("integers_list", "(array->list x_s64)", "x_s64.tolist()"),
    ("nested", "(array->list m_f64)", "m_f64.tolist()"), ("pairs", "(array->list tall)", "tall.tolist()"),
    ("packed", "(array->vector x_f64)", "x_f64.tobytes()"),
    ("text_of", "(lambda (a) (let ((port (open-output-string))) (write a port) (get-output-string port)))", "repr"),
    ("relax", "(lambda (u) (do ((k 0 (+ k 1)) (u u (array+ (array* u 0.5) (array* y 0.25)))) ((= k 10) u)))",
     "lambda u, y=y: [u := u * 0.5 + y * 0.25 for _ in range(10)][-1]"),
    ("state", "x", "[x]"), ("slot", "(vector x)", "[x]"), ("x_twin", "(array-copy x)", "x.copy()"),
]

CASES = [
    ("slice", "(array-slice x 0 1 n 2)", "x[1::2]"),
    ("row", "(array-at m 0 1)", "m[1]"),
    ("transpose", "(array-transpose m)", "m.T"),
    ("reshape", "(array-reshape m -1)", "m.reshape(-1)"),
    ("broadcast", "(array-broadcast row (list 3 side))", "np.broadcast_to(row, (3, side))"),
    ("reinterpret", "(array-reinterpret x 's32)", "x.view('i4')"),
    ("shape", "(car (array-shape m))", "m.shape[0]"),
    ("type", "(eq? (array-type m) 'f32)", "m.dtype == 'f4'"),
    ("read each", "(do ((i 0 (+ i 1)) (sum 0.0 (+ sum (array-ref x_f64 i)))) ((= i n) sum))", "sum(map(x_f64.item, range(n)))"),
    ("read a column", "(do ((i 0 (+ i 1)) (sum 0 (+ sum (array-ref m_u8 i 1)))) ((= i side) sum))",
     "sum(m_u8.item(i, 1) for i in range(side))"),
    ("write each", "(do ((i 0 (+ i 1))) ((= i n) out) (array-set! out i 1.5))",
     "([out.__setitem__(i, 1.5) for i in range(n)], out)[1]"),
    ("list to array", "(list->array items)", "np.array(items)"),
    ("integer list to array", "(list->array integers_list 'type 's64)", "np.array(integers_list, 'i8')"),
    ("nested list to array", "(list->array nested)", "np.array(nested)"),
    ("list of pairs to array", "(list->array pairs)", "np.array(pairs)"),
    ("array to list", "(car (array->list x_f64))", "x_f64.tolist()[0]"),
    ("array to nested list", "(caar (array->list mt))", "mt.tolist()[0][0]"),
    ("vector to array", "(vector->array packed)", "np.frombuffer(packed).copy()"),
    ("array to vector", "(begin (array->vector x_f64) 0)", "x_f64.tobytes() and 0"),
    ("view to vector", "(begin (array->vector mt) 0)", "mt.tobytes() and 0"),
    ("equal", "(equal? x x_twin)", "np.array_equal(x, x_twin)"),
    ("print a vector", "(string? (text_of x))", "bool(text_of(x))"),
    ("print a matrix", "(string? (text_of m_f64))", "bool(text_of(m_f64))"),
    ("make", "(make-array (list side side) 'type 'f32 'fill 1.5)", "np.full((side, side), 1.5, 'f4')"),
    ("multiply and add", "(array+ (array* x y) x)", "x * y + x"),
    ("ten steps", "(relax x)", "relax(x)"),
    ("a step of a global", "(begin (set! state (array+ (array* state 0.0) y)) (array-ref state 0))",
     "state.append(state.pop() * 0.0 + y) or state[0][0]"),
    ("a step through a vector", "(begin (vector-set! slot 0 (array+ (array* (vector-ref slot 0) 0.0) y)) 0)",
     "slot.append(slot.pop() * 0.0 + y) or 0"),
    ("standardise", "(array/ (array- m (array-mean m 'axis 0)) (array-deviation x))", "(m - m.mean(0)) / x.std()"),
]

FIRST_CALLS = ["(array-map (lambda (a) (+ (* a a) (sin a))) x)", "(array-map-reduce (lambda (a) (* a a a)) + 0 x)"]


def first_calls():
    print(f"\n{'first call, milliseconds':52}{'compiled':>10}{'cached':>10}")
    for call in FIRST_CALLS:
        program = f"""(define x (make-array 1000 'fill 0.5)) (define start (current-jiffy)) {call}
                      (display (/ (- (current-jiffy) start) 0.001 (jiffies-per-second)))"""
        with tempfile.TemporaryDirectory() as cache:
            times = [float(subprocess.check_output([shapes.WEFT, "--device", "cpu", "-e", program],
                                                   env={**os.environ, "XDG_CACHE_HOME": cache})) for _ in range(2)]
        print(f"{call:52}{times[0]:10.1f}{times[1]:10.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the rows' names")
    parser.add_argument("--sizes", type=lambda text: [int(size) for size in text.split(",")], default=[19, 1003, 100003])
    options = parser.parse_args()
    cases = [case for case in CASES if re.search(options.only, case[0])]
    # Long enough for the heap and the pool to have touched their pages.
    settings = types.SimpleNamespace(batch=0.01, no_peers=False, peers=None)
    rows = [row for size in options.sizes for row in shapes.measure(cases, size, "cpu", ["cpu"], settings, {})]
    if re.search(options.only, "first call"):
        first_calls()
    shapes.report(rows, ["cpu"])
    sys.exit(any(row.wrong for row in rows))


main()
