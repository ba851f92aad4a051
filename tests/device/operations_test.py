"""The array operations against NumPy, on seeded random shapes, views and types.

Usage: operations_test.py [ROUNDS [SEED [MAKER ...]]]. Devices that compile slowly get fewer rounds by default.
"""

import itertools
import os
import pathlib
import sys
import tempfile

import check
import numpy as np

TYPES = dict(f64="f8", f32="f4", s64="i8", s32="i4", u8="u1", bool="?", c64="c8", c128="c16")
REALS = ["f64", "f32", "s64", "s32", "u8", "bool"]
DEFAULT_ROUNDS = {"cpu": 12, "opencl": 1}.get(os.environ.get("WEFT_DEVICE", "cpu").split(":")[0], 6)
rounds = int(sys.argv[1]) if len(sys.argv) > 1 else DEFAULT_ROUNDS
rng = np.random.default_rng(int(sys.argv[2]) if len(sys.argv) > 2 else 7)
folder = pathlib.Path(tempfile.mkdtemp())
files = itertools.count()
np.seterr(all="ignore")


def listed(numbers):
    return "'(" + " ".join(map(str, numbers)) + ")"


def pick(choices):
    return choices[rng.integers(len(choices))]


def border():
    """An extent at or beside a threshold: those are powers of two, times 1, 3 or 9."""
    return int(pick([1, 1, 3, 9]) * 2 ** rng.integers(1, 14) + rng.integers(-1, 2))


def random_shape(least_rank=0, empty=True):
    """Extents on both sides of the drivers' thresholds, with up to 400,000 elements."""
    if rng.random() < 0.2:
        return [pick([1, 2, 3, 4, 5, 7]) for _ in range(rng.integers(3, 7))]
    while True:
        shape = [pick([1, 2, 3, 5, 8, 17, 33, 64, 300, 1025, 9000, 70001] + [0] * empty)
                 if rng.random() < 0.6 else border() for _ in range(rng.integers(least_rank, 5))]
        if np.prod([max(extent, 1) for extent in shape]) <= 400000:
            return shape


def stored(value):
    path = folder / f"in{next(files)}.npy"
    np.save(path, value)
    return f'(array->device (read-npy "{path}"))'


def operand(shape, kind, nans=False, writable=False):
    """A permuted, stepped, shifted and broadcast view of small integers, whose sums are exact: its
    text and its value. With NANS some are not finite."""
    plain = rng.random() < 0.4
    order = np.arange(len(shape)) if plain else rng.permutation(len(shape))
    steps = [1 if plain else pick([1, 1, 1, 2, -1]) for _ in shape]
    margins = [pick([0, 0, 0, 1, 3]) if len(shape) < 4 else 0 for _ in shape]
    distinct = [extent if plain or writable or rng.random() < 0.85 else 1 for extent in shape]
    whole = [distinct[axis] * abs(steps[axis]) + margins[axis] for axis in order]
    value = rng.integers(-9, 10, whole) * (rng.random(whole) < 0.8)
    if kind[0] == "c":
        value = value + 1j * rng.integers(-9, 10, whole)
    value = np.array(value).astype(TYPES[kind])
    if nans and kind[0] == "f":
        for special in [np.nan, np.inf, -np.inf]:
            value[rng.random(whole) < pick([0, 1.5]) / max(value.size, 1)] = special
    text = f"(array-transpose {stored(value)} {listed(np.argsort(order))})"
    value = value.transpose(np.argsort(order))
    for axis, (margin, step) in enumerate(zip(margins, steps)):
        text = f"(array-slice (array-slice {text} {axis} {margin} #f) {axis} #f #f {step})"
        before = (slice(None),) * axis
        value = value[before + (slice(margin, None),)][before + (slice(None, None, step),)]
    if distinct != shape:
        return f"(array-broadcast {text} {listed(shape)})", np.broadcast_to(value, shape)
    return text, value


def broadcastable(shape):
    return [1 if rng.random() < 0.2 else extent for extent in shape[pick([0, 0, 1]):]]


def promoted(*values):
    """NumPy 2's rule, also under NumPy 1, which looks at the values of 0-d arrays."""
    dtype = np.result_type(*(value.dtype for value in values))
    return [value.astype(dtype) for value in values]


def binary():
    name, function, kinds = pick([
        ("array+", np.add, list(TYPES)), ("array*", np.multiply, list(TYPES)),
        ("array-", np.subtract, REALS[:-1]), ("array-maximum", np.maximum, REALS),
        ("array<", np.less, REALS), ("array=", np.equal, list(TYPES))])
    shape, kind = random_shape(), pick(kinds)
    a, x = operand(broadcastable(shape), kind, True)
    b, y = operand(broadcastable(shape), kind if rng.random() < 0.7 else pick(kinds), True)
    return f"({name} {a} {b})", function(*promoted(x, y))


def in_place():
    shape, kind = random_shape(), pick(["f64", "s32"])
    (a, x), (b, y) = operand(shape, kind, writable=True), operand(broadcastable(shape), kind)
    return f"(let ((a {a})) (array-map! a + a {b}) a)", x + y


def copy():
    shape, kind = random_shape(), pick(list(TYPES))
    (a, _), (b, y) = operand(shape, kind, writable=True), operand(shape, kind)
    return f"(let ((a {a})) (array-copy! a {b}) a)", y


def overlap():
    """Writing to an array from a mirror image of itself."""
    shape = random_shape(1)
    a, x = operand(shape, pick(["f32", "s64"]), writable=True)
    axis = int(rng.integers(len(shape)))
    call, value = pick([("array-copy! a", np.flip(x, axis)), ("array-map! a + a", x + np.flip(x, axis))])
    return f"(let ((a {a})) ({call} (array-slice a {axis} #f #f -1)) a)", value


def cast():
    a, x = operand(random_shape(), pick(REALS))
    kind = pick([kind for kind in TYPES if kind != "u8" or x.dtype.kind != "f"])
    return f"(array-cast {a} '{kind})", x.astype(TYPES[kind])


def axis_option(rank, several=True):
    if rank == 0 or rng.random() < 0.25:
        return None, ""
    if several and rng.random() < 0.3:
        axes = tuple(rng.permutation(rank)[: rng.integers(rank + 1)])
        return axes, f"'axis {listed(axes)}"
    axis = int(rng.integers(-rank, rank))
    return axis, f"'axis {axis}"


def reduction(name, function, kinds, empty, several=True):
    shape = random_shape(empty=empty)
    a, x = operand(shape, pick(kinds), True)
    axis, option = axis_option(len(shape), several)
    if axis is None and rng.random() < 0.6:
        expected = np.asarray(function(x))
        kind = next(kind for kind, dtype in TYPES.items() if dtype == expected.dtype)
        return f"(make-array '() 'type '{kind} 'fill ({name} {a}))", expected
    keep = axis is None or rng.random() < 0.2
    return f"({name} {a} {option} 'keep-axes {'#t' if keep else '#f'})", function(x, axis=axis, keepdims=keep)


def total():
    def signed_sum(x, **options):
        return np.sum(x, dtype="i8" if x.dtype.kind in "ub" else None, **options)
    return reduction("array-sum", signed_sum, list(TYPES), True)


def extremum():
    return reduction(*pick([("array-min", np.min), ("array-max", np.max)]), REALS, False)


def position():
    return reduction(*pick([("array-argmin", np.argmin), ("array-argmax", np.argmax)]), REALS, False, False)


def late_position():
    """The best element is rare, so that the first of them may be anywhere."""
    shape, kind = random_shape(1, False), pick(REALS[:-1])
    x, axis = rng.integers(1, 100, shape).astype(TYPES[kind]), int(rng.integers(len(shape)))
    for best in [0, 100]:
        x[rng.random(shape) < 2 / pick([x.size, shape[axis]])] = best
    name, function = pick([("array-argmin", np.argmin), ("array-argmax", np.argmax)])
    if rng.random() < 0.5:
        return f"(make-array '() 'type 's64 'fill ({name} {stored(x)}))", function(x)
    return f"({name} {stored(x)} 'axis {axis})", function(x, axis)


def moment():
    name, function = pick([("array-mean", np.mean), ("array-variance", np.var), ("array-deviation", np.std)])

    def accurate(x, **options):
        result = np.asarray(function(x.astype(np.result_type(x.dtype, "f8")), **options))
        return result.astype(result.dtype.char.replace("d", "f").replace("D", "F")) if x.dtype.char in "fF" else result
    return reduction(name, accurate, list(TYPES), False)


def truth():
    return reduction(*pick([("array-any", np.any), ("array-all", np.all)]), ["bool"], True)


def ordered():
    """An operator that does not commute: the last element that is not zero."""
    shape = random_shape(1, False)
    a, x = operand(shape, "s32")
    axis = int(rng.integers(len(shape)))
    last = shape[axis] - 1 - np.argmax(np.flip(x, axis) != 0, axis, keepdims=True)
    return (f"(array-reduce (lambda (a b) (if (= b 0) a b)) 0 {a} 'axis {axis})",
            np.take_along_axis(x, last, axis).squeeze(axis))


def looping():
    """A GPU thread takes one element at a time of a procedure with a loop."""
    shape = random_shape(1)
    a, x = operand(shape, "s64")
    axis = int(rng.integers(len(shape)))
    triangle = "(lambda (x) (do ((k 0 (+ k 1)) (sum 0 (+ sum k))) ((>= k x) sum)))"
    return f"(array-map-reduce {triangle} + 0 {a} 'axis {axis})", (x * (x - 1) // 2 * (x > 0)).sum(axis)


def indexed():
    shape = random_shape(1)
    names = " ".join(f"i{k}" for k in range(len(shape)))
    procedure = f"(lambda ({names}) (+ {' '.join(f'(* {k + 2} i{k})' for k in range(len(shape)))}))"
    value = sum((k + 2) * index for k, index in enumerate(np.indices(shape)))
    axis, option = axis_option(len(shape))
    if axis is None:
        return f"(array-tabulate {procedure} {listed(shape)})", value
    return f"(array-tabulate-reduce {procedure} + 0 {listed(shape)} {option})", value.sum(axis)


def scan():
    shape = random_shape()
    a, x = operand(shape, pick(["f64", "f32", "s32", "bool"]))
    axis, option = axis_option(len(shape), False)
    return f"(array-cumulative-sum {a} {option})", np.cumsum(x, axis)


def sort():
    shape = random_shape(1)
    a, x = operand(shape, pick(REALS), True)
    if x.dtype.kind == "f" and rng.random() < 0.3:
        x = rng.choice([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-42, 1.0], shape).astype(x.dtype)
        a = stored(x)
    elif x.dtype.kind == "f" and rng.random() < 0.5:
        x = (rng.standard_normal(shape) * 10.0 ** rng.integers(-30, 30, shape)).astype(x.dtype)
        a = stored(x)
    axis = int(rng.integers(len(shape)))
    name, function = pick([("array-sort", np.sort), ("array-argsort", np.argsort)])
    return f"({name} {a} 'axis {axis})", function(x, axis, kind="stable")


def take():
    shape = random_shape(1, False)
    a, x = operand(shape, pick(list(TYPES)))
    axis = int(rng.integers(len(shape)))
    indices = rng.integers(0, shape[axis], pick([(), (0,), (7,), (2, 3)]))
    return f"(array-take {a} {stored(indices)} 'axis {axis})", np.take(x, indices, axis)


def select():
    shape = random_shape(1)
    a, x = operand(shape, pick(list(TYPES)))
    axis = int(rng.integers(len(shape)))
    if rng.random() < 0.3:
        m, mask = operand([shape[axis]], "bool")
        return f"(array-select {a} {m} 'axis {axis})", np.compress(mask, x, axis)
    m, mask = operand(shape, "bool")
    if rng.random() < 0.4:
        mask = rng.random(shape) < 0.01
        m = stored(mask)
    return (f"(array-select {a} {m})", x[mask]) if rng.random() < 0.7 else (f"(array-nonzero {m})", np.flatnonzero(mask))


def concatenate():
    shape = random_shape(1)
    axis = int(rng.integers(len(shape)))
    other = shape[:axis] + [pick([0, 1, 3])] + shape[axis + 1:]
    (a, x), (b, y) = operand(shape, pick(list(TYPES))), operand(other, pick(list(TYPES)))
    return f"(array-concatenate (list {a} {b}) 'axis {axis})", np.concatenate([x, y], axis)


def long_row():
    """Rows of many tiles, which have kernels of their own on a GPU."""
    shape = pick([[4097], [3, 40001], [2, 32768], [270001], [270001], [1100003]])
    name, function, kinds = pick([
        ("array-sort", lambda x: np.sort(x, kind="stable"), REALS),
        ("array-argsort", lambda x: np.argsort(x, kind="stable"), REALS),
        ("array-cumulative-sum", lambda x: np.cumsum(x, -1), ["f64", "f32", "s32", "bool", "c64", "c128"]),
        ("array-scan (lambda (a b) (if (= b 0) a b)) 0", lambda x: np.take_along_axis(
            x, np.maximum.accumulate(np.arange(shape[-1]) * (x != 0), -1), -1), ["s32", "u8"])])
    a, x = operand(shape, pick(kinds), True)
    if "sort" in name and x.dtype != bool and rng.random() < 0.7:
        x = np.frombuffer(rng.bytes(x.nbytes), x.dtype).reshape(shape)
        a = stored(x)
    return f"({name} {a} 'axis -1)", function(x)


def radix():
    """A GPU sorts wide keys by radix only from two million elements on."""
    shape, dtype = pick([(2000003,), (3, 700001)]), np.dtype(TYPES[pick(REALS[:4])])
    x = np.frombuffer(rng.bytes(int(np.prod(shape)) * dtype.itemsize), dtype).reshape(shape)
    x = np.where(rng.random(shape) < 0.1, rng.choice([0.0, -0.0, 1.0], shape).astype(dtype), x)
    name, function = pick([("array-sort", np.sort), ("array-argsort", np.argsort)])
    return f"({name} {stored(x)})", function(x, kind="stable")


makers = [binary, in_place, copy, overlap, cast, total, extremum, position, late_position,
          moment, truth, ordered, looping, indexed, scan, sort, take, select, concatenate, long_row, radix]
makers = [make for make in makers if make.__name__ in sys.argv[3:]] or makers
cases = [(make, *make()) for turn in range(rounds) for make in makers
         if make is not radix or turn == 0 or sys.argv[3:]]
program = "".join(
    f'(guard (e (#t (write (list {k} (error-object-message e))) (newline))) (write-npy {text} "{folder}/out{k}.npy"))\n'
    for k, (_, text, _) in enumerate(cases))
(folder / "cases.scm").write_text(program)
run = check.weft(folder / "cases.scm", timeout=900)
check.equal("every case runs", (0, "", ""), (run.returncode, run.stdout, run.stderr))
for k, (make, text, expected) in enumerate(cases):
    path, expected = folder / f"out{k}.npy", np.asarray(expected)
    actual = np.load(path) if path.exists() else np.empty(0, "S1")
    tolerance = 0 if make is not moment else 1e-5 if expected.dtype.char in "fF" else 1e-11
    check.that(
        text,
        (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        and (np.allclose(actual, expected, tolerance, tolerance, equal_nan=True) if expected.dtype.kind in "fc"
             else np.array_equal(actual, expected)),
        f"case {k}: expected {expected.dtype} {expected.shape} {expected.ravel()[:8]}, "
        f"got {actual.dtype} {actual.shape} {actual.ravel()[:8]}")
check.report()
