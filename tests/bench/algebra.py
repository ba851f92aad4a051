#!/usr/bin/env python3
"""Dense algebra, Fourier transforms and sparse matrices beside SciPy and CuPy, and OpenCL's map
and reduce kernels beside CUDA's.

Usage: tests/bench/algebra.py [--only cpu|cuda|opencl ...] [--seconds S] [PART-OF-NAME ...]
A figure is the best time per call over batches of calls, on operands that are already on the
device, with the result complete. The ratio is the peer's time over weft's, and the worst comes
first. A row is marked WRONG if a sample of its last result does not have the peer's magnitude.
"""

import argparse
import concurrent.futures
import dataclasses
import functools
import inspect
import itertools
import os
import pathlib
import sys
import tempfile
import types

import numpy as np
import scipy.fft
import scipy.io
import scipy.linalg
import scipy.sparse
import scipy.sparse.linalg

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parent.parent))
import check
from sweep.summary import summary
from sweep.timing import seconds_per_call

random = np.random.default_rng(1)

# The same procedures as checksum and best_time.
TIMER = """
(define (checksum . results)
  (let ((last (car (reverse results))))
    (cond ((sparse-matrix? last) (call-with-values (lambda () (sparse->triplets last)) checksum))
          ((array? last)
           (let ((step (+ 1 (quotient (array-size last) 10007))))
             (array-map-reduce (lambda (x) (magnitude x)) + 0
                               (array-slice (array-reshape last -1) 0 #f #f step))))
          (else (magnitude last)))))
(define (seconds-for count thunk)
  (let ((start (current-jiffy)))
    (do ((i 0 (+ i 1))) ((= i count)) (thunk))
    (synchronize)
    (/ (max 1 (- (current-jiffy) start)) (* 1.0 count (jiffies-per-second)))))
(define (best-time thunk)
  (let* ((sum (call-with-values thunk checksum))
         (first (seconds-for 1 thunk))
         (count (exact (ceiling (/ budget 5 first)))))
    (do ((round (if (> first budget) 4 0) (+ round 1))
         (best first (min best (seconds-for count thunk))))
        ((= round 4) (write (list best sum)) (newline) (flush-output-port)))))
"""


def checksum(result):
    last = result[-1] if isinstance(result, tuple) else result
    last = last.data if hasattr(last, "nnz") else last
    flat = np.ravel(last.get() if hasattr(last, "get") else last)
    return float(abs(flat[:: flat.size // 10007 + 1]).sum(dtype=float))


def best_time(function, synchronize, budget):
    seconds_for = functools.partial(seconds_per_call, function, synchronize)
    total = checksum(function())
    first = seconds_for(1)
    count = int(np.ceil(budget / 5 / first))
    return min([first] + [seconds_for(count) for _ in range(0 if first > budget else 4)]), total


@dataclasses.dataclass
class Case:
    """EXPRESSION calls its operands a and b. PEER takes the peer's modules, then the operands."""

    name: str
    expression: str
    peer: object
    operands: tuple


@dataclasses.dataclass
class Layout:
    """An operand that is a view of BASE, or that stays on the host."""

    base: np.ndarray
    form: str
    view: object = None


def transposed(array):
    return Layout(array.T.copy(), "(array-transpose (array->device {}))", lambda a: a.T)


def strided(array):
    form = "(array-slice (array->device {}) -1 #f #f 2)"
    return Layout(np.repeat(array, 2, axis=-1), form, lambda a: a[..., ::2])


def on_host(array):
    return Layout(array, "{}")


DENSE_PEERS = {
    "linear-solve": lambda p, a, b: p.linalg.solve(a, b),
    "least-squares": lambda p, a, b: p.lstsq(a, b)[0],
    "matrix-inverse": lambda p, a: p.linalg.inv(a),
    "log-determinant": lambda p, a: float(p.slogdet(a)[1]),
    "lu": lambda p, a: p.lu(a),
    "cholesky": lambda p, a: p.cholesky(a),
    "qr": lambda p, a: p.qr(a),
    "symmetric-eigen": lambda p, a: p.linalg.eigh(a),
    "symmetric-eigenvalues": lambda p, a: p.linalg.eigvalsh(a),
    "svd": lambda p, a: p.linalg.svd(a, full_matrices=False),
    "singular-values": lambda p, a: p.linalg.svd(a, compute_uv=False),
}


def normal(shape, dtype=np.float64):
    return random.standard_normal(shape, dtype=dtype)


def size_of(array):
    return "x".join(map(str, array.shape))


def dense_case(title, a, *others, layout=None):
    name, right = title.split()[0], "".join(f" by {b.shape[1]}" for b in others if b.ndim > 1)
    return Case(
        f"{title} {size_of(a)}{right} {a.dtype}" + (f" {layout.__name__}" if layout else ""),
        f"({name} {'a b' if others else 'a'})",
        DENSE_PEERS[name],
        (layout(a) if layout else a, *others),
    )


def square_cases(order, dtype=np.float64, names="", layout=None):
    a = normal((order, order), dtype) + np.eye(order, dtype=dtype) * order**0.5 * 2
    positive, tall = a @ a.T, normal((2 * order, (order + 1) // 2), dtype)
    long = normal(2 * order, dtype)
    for title, *operands in [
        ("linear-solve", a, normal(order, dtype)),
        ("least-squares", tall, long),
        ("least-squares deficient", np.tile(tall[:, ::2], 2), long),
        *[(name, a) for name in ["matrix-inverse", "log-determinant", "lu", "qr", "svd"]],
        *[(name, positive) for name in ["cholesky", "symmetric-eigen", "symmetric-eigenvalues"]],
        ("singular-values", a),
    ]:
        if not names or title in names.split():
            yield dense_case(title, *operands, layout=layout)


def oblong_cases(rows, columns, dtype=np.float64):
    a = normal((rows, columns), dtype)
    yield dense_case("least-squares", a, normal(rows, dtype))
    for name in ["qr", "svd", "singular-values"] + ["lu"] * (rows < columns):
        yield dense_case(name, a)


FOURIER_PEERS = {
    "fft": "fft",
    "inverse-fft": "ifft",
    "real-fft": "rfft",
    "inverse-real-fft": "irfft",
    "fft of reals": "fft",
}


def fft_cases(shape, axes, dtype, names=("fft", "real-fft"), layout=None):
    real = random.random(size=shape, dtype=dtype)
    signal = real + 1j * real[::-1]
    for name in names:
        operand = real if name in ["real-fft", "fft of reals"] else signal
        if name == "inverse-real-fft":
            operand = signal.take(range(shape[axes[-1]] // 2 + 1), axes[-1])
        peer = FOURIER_PEERS[name] + "n" * (len(axes) > 1)
        options = {"axes": axes} if len(axes) > 1 else {"axis": axes[0]}
        yield Case(
            f"{name} {size_of(real)} along {','.join(map(str, axes))} {real.dtype}"
            + (f" {layout.__name__}" if layout else ""),
            f"({name.split()[0]} a 'axes '({' '.join(map(str, axes))}))",
            lambda p, a, peer=peer, options=options: getattr(p.fft, peer)(a, **options),
            (layout(operand) if layout else operand,),
        )


def product_case(name, matrix, *width):
    return Case(
        f"sparse-matmul {name} {matrix.nnz}{''.join(f' by {w}' for w in width)} {matrix.dtype}",
        "(sparse-matmul a b)",
        lambda p, a, b: a @ b,
        (matrix, random.random((matrix.shape[1], *width), dtype=matrix.dtype)),
    )


def pattern_cases(name, size, rows, columns, widths=(), dtype=np.float64):
    values = random.random(len(rows), dtype=dtype)
    matrix = scipy.sparse.csr_matrix((values, (rows, columns)), (size, size))
    yield product_case(name, matrix)
    yield from (product_case(name, matrix, width) for width in widths)
    yield Case(
        f"triplets->sparse {name} {len(rows)}",
        f"(triplets->sparse '({size} {size}) a b c)",
        lambda p, a, b, c: p.coo((c, (a, b)), shape=(size, size)).tocsr(),
        (np.int32(rows), np.int32(columns), values),
    )
    for operation, peer in [
        ("sparse-transpose", lambda p, a: a.T.tocsr()),
        ("sparse-diagonal", lambda p, a: a.diagonal()),
        ("sparse->triplets", lambda p, a: a.tocoo(copy=True)),
    ]:
        yield Case(f"{operation} {name} {matrix.nnz}", f"({operation} a)", peer, (matrix,))


def sparse_cases(side):
    line = scipy.sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(side, side))
    grid, size = scipy.sparse.kronsum(line, line).tocsr(), side * side
    yield product_case("grid", grid)
    yield product_case("grid", grid, 16)
    places = random.integers(size // 4, size=(2, 4 * size))
    yield from pattern_cases("scattered", size // 4, *places)
    yield Case(
        f"conjugate-gradient {size}",
        "(conjugate-gradient a b 'tolerance 1e-8)",
        lambda p, a, b: p.cg(
            a,
            b,
            atol=0,
            **{"rtol" if "rtol" in inspect.signature(p.cg).parameters else "tol": 1e-8},
        )[0],
        ((grid + scipy.sparse.eye(size) / 20).tocsr(), random.random(size)),
    )
    dense = np.maximum(normal((2 * side, side)) - 1.5, 0)
    name = size_of(dense)
    yield Case(f"array->sparse {name}", "(array->sparse a)", lambda p, a: p.csr(a), (dense,))
    matrix = scipy.sparse.csr_matrix(dense)
    yield Case(f"sparse->array {name}", "(sparse->array a)", lambda p, a: a.toarray(), (matrix,))


def uneven_sparse_cases(size):
    columns = random.integers(size, size=2 * size)
    skewed = np.int64(size * random.random(2 * size) ** 12)
    yield from pattern_cases("skewed", size, skewed, columns, [3])
    few = size // 20
    yield from pattern_cases("empty rows", size, columns[-few:], columns[:few], [], np.float32)
    yield from pattern_cases("one row", size, np.full(size, 7), columns[:size])
    block = scipy.sparse.csr_matrix(np.maximum(normal((size // 50,) * 2) - 2, 0))
    yield product_case("dense", block, 500)


def small_cases():
    for order in [2, 3, 17]:
        yield from square_cases(order, names="linear-solve matrix-inverse symmetric-eigen svd")
    yield from square_cases(8)
    yield from square_cases(50, np.float32)
    yield from fft_cases((256,), (0,), np.float64, FOURIER_PEERS)
    yield from fft_cases((30, 30), (0, 1), np.float32, FOURIER_PEERS)
    for length in [1, 3, 97, 4096]:
        yield from fft_cases((length,), (0,), np.float64)
    yield from sparse_cases(12)


def larger_dense_cases(on_gpu):
    yield from square_cases(2048 if on_gpu else 1000)
    yield from square_cases(1500 if on_gpu else 700, np.float32)
    for order in [129, 200, 500]:
        yield from square_cases(order)
    for layout in [transposed, strided] + [on_host] * on_gpu:
        yield from square_cases(600, np.float32, "linear-solve cholesky qr", layout)
    for shape in [(100000, 5), (5, 100000), (3000, 5), (5000, 100, np.float32)]:
        yield from oblong_cases(*shape)
    for order, sides in [(5, 100000), (100, 100), (500, 40), (500, 2000)]:
        yield dense_case("linear-solve", normal((order, order)), normal((order, sides)))
    yield dense_case("least-squares", normal((2000, 50)), normal((2000, 300)))


def larger_fft_cases(on_gpu):
    many = 10 if on_gpu else 1
    yield from fft_cases((1 << (23 if on_gpu else 20),), (0,), np.float64, FOURIER_PEERS)
    yield from fft_cases((10007 if on_gpu else 1009, 1000), (1,), np.float32, FOURIER_PEERS)
    yield from fft_cases((2000 if on_gpu else 1000,) * 2, (0, 1), np.float64, FOURIER_PEERS)
    yield from fft_cases((256 if on_gpu else 128,) * 3, (0, 1, 2), np.float32, FOURIER_PEERS)
    for shape, axes in [
        ((100003,), (0,)),
        ((100 * many, 1009), (1,)),
        ((100000 * many, 3), (1,)),
        ((30000 * many, 16), (1,)),
        ((100000 * many, 1), (1,)),
        ((3, 100000 * many), (1,)),
        ((100000 * many, 3), (0,)),
        ((512, 500 * many), (0,)),
        ((10 * many, 200, 150), (1,)),
        ((1000 * many, 16, 16), (1, 2)),
        ((100 * many, 500, 3), (0, 1)),
        ((31, 37, 41), (0, 1, 2)),
    ]:
        yield from fft_cases(shape, axes, np.float32)
    for layout in [transposed, strided]:
        yield from fft_cases((500 * many, 512), (1,), np.float64, layout=layout)


def larger_cases(on_gpu):
    yield from larger_dense_cases(on_gpu)
    yield from larger_fft_cases(on_gpu)
    yield from sparse_cases(1000 if on_gpu else 500)
    yield from uneven_sparse_cases(100000)


def write_script(cases, folder, budget):
    saved, entries = {}, {}

    def reading(array):
        if id(array) not in saved:
            saved[id(array)] = (folder / f"{len(saved)}.npy", array)
            np.save(*saved[id(array)])
        return f'(read-npy "{saved[id(array)][0]}")'

    def loading(operand):
        if isinstance(operand, str):
            return operand
        if isinstance(operand, Layout):
            return operand.form.format(reading(operand.base))
        if scipy.sparse.issparse(operand):
            found = entries.setdefault(id(operand), operand.tocoo())
            parts = " ".join(map(reading, (found.row, found.col, found.data)))
            return f"(triplets->sparse '({operand.shape[0]} {operand.shape[1]}) {parts})"
        return f"(array->device {reading(operand)})"

    script = folder / "bench.scm"
    script.write_text(
        "(import (scheme base) (scheme complex) (scheme inexact) (scheme time) (scheme write)\n"
        "        (weft array) (weft fft) (weft linalg) (weft sparse))\n"
        f"(define budget {budget}){TIMER}"
        + "".join(
            f"(let ({' '.join(f'({n} {loading(o)})' for n, o in zip('abc', case.operands))})"
            f" (best-time (lambda () {case.expression})))\n"
            for case in cases
        )
    )
    return script


def weft_times(script, device):
    process = check.weft("--device", device, script, timeout=None)
    print(process.stderr, end="")
    return [tuple(map(float, line[1:-1].split())) for line in process.stdout.splitlines()]


def scipy_modules():
    return types.SimpleNamespace(
        linalg=scipy.linalg,
        lu=scipy.linalg.lu,
        cholesky=lambda a: scipy.linalg.cholesky(a).T,
        qr=lambda a: scipy.linalg.qr(a, mode="economic"),
        lstsq=lambda a, b: scipy.linalg.lstsq(a, b, np.finfo(a.dtype).eps * max(a.shape)),
        slogdet=np.linalg.slogdet,
        fft=scipy.fft,
        cg=scipy.sparse.linalg.cg,
        coo=scipy.sparse.coo_matrix,
        csr=scipy.sparse.csr_matrix,
        upload=lambda operand: operand,
        synchronize=lambda: None,
    )


def cupy_modules():
    import cupy
    import cupyx.scipy.linalg
    import cupyx.scipy.sparse.linalg

    # These take seconds to compile for each size, and the routines here only reduce a few flags.
    cupy._core._accelerator.set_reduction_accelerators([])
    sparse = cupyx.scipy.sparse
    return types.SimpleNamespace(
        linalg=cupy.linalg,
        lu=cupyx.scipy.linalg.lu,
        lstsq=cupy.linalg.lstsq,
        qr=cupy.linalg.qr,
        cholesky=cupy.linalg.cholesky,
        slogdet=cupy.linalg.slogdet,
        fft=cupy.fft,
        cg=sparse.linalg.cg,
        coo=sparse.coo_matrix,
        csr=sparse.csr_matrix,
        upload=lambda a: sparse.csr_matrix(a) if scipy.sparse.issparse(a) else cupy.asarray(a),
        synchronize=cupy.cuda.runtime.deviceSynchronize,
    )


def peer_call(case, modules):
    def placed(operand):
        if not isinstance(operand, Layout):
            return modules.upload(operand)
        return operand.view(modules.upload(operand.base)) if operand.view else operand.base

    operands = [placed(operand) for operand in case.operands]
    if "on_host" in case.name:
        return lambda: case.peer(modules, modules.upload(operands[0]), *operands[1:])
    return lambda: case.peer(modules, *operands)


def peer_times(cases, modules, budget):
    for case in cases:
        yield best_time(peer_call(case, modules), modules.synchronize, budget)


def print_table(titles, cases, ours, theirs):
    rows = [(peer[0] / our[0], c.name, our, peer) for c, our, peer in zip(cases, ours, theirs)]
    print(f"\n{'':60}{titles[0] + ' ms':>12}{titles[1] + ' ms':>12}{'ratio':>8}")
    for ratio, name, (our, our_sum), (their, their_sum) in sorted(rows):
        mark = "" if np.isclose(our_sum, their_sum, rtol=0.01) else " WRONG"
        print(f"{name:60}{our * 1e3:12.4f}{their * 1e3:12.4f}{ratio:7.2f}x{mark}")
    print(f"Of {len(cases)} cases, {summary([row[0] for row in rows])}", flush=True)


def market_case(folder):
    path = folder / "matrix.mtx"
    places = random.integers(100000, size=(2, 300000))
    scipy.io.mmwrite(path, scipy.sparse.coo_matrix((random.random(300000), places)))
    return Case(
        "read-matrix-market 300000",
        f'(read-matrix-market "{path}")',
        lambda p: scipy.io.mmread(path).tocsr(),
        (),
    )


def kernel_cases():
    fused = "(lambda (x y z) (+ (* (sqrt (+ (* x x) (* y y))) (exp (- (* z z)))) (/ x 2)))"
    for size in [1 << 26, 3000001, 1024]:
        for dtype in ["f32", "f64"]:
            operands = tuple(f"(random-uniform '({size}) 'type '{dtype} 'seed {seed})" for seed in range(3))
            for name, expression in [
                ("add", "(array-map! c + a b)"),
                ("fused map", f"(array-map! c {fused} a b c)"),
                ("to the host and back", "(begin (array-copy! c (array->host a)) c)"),
                ("sum", "(array-sum a)"),
                ("dot", "(array-map-reduce * + 0 a b)"),
            ]:
                yield Case(f"{name} {size} {dtype}", expression, None, operands)


def main(folder):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--only", action="append", choices=["cpu", "cuda", "opencl"])
    parser.add_argument("--seconds", type=float, help="for each figure: 0.1, or 0.01 on a GPU")
    options = parser.parse_args()
    tables = options.only or ["cpu", "cuda", "opencl"]
    budget, gpu_budget = options.seconds or 0.1, options.seconds or 0.01
    devices = check.weft("--devices").stdout

    def chosen(cases):
        return (c for c in cases if not options.parts or any(p in c.name for p in options.parts))

    if "cpu" in tables:
        cases = list(chosen([*small_cases(), *larger_cases(False), market_case(folder)]))
        ours = weft_times(write_script(cases, folder, budget), "cpu")
        print_table(("weft", "SciPy"), cases, ours, peer_times(cases, scipy_modules(), budget))
    if "cuda" in tables and "cuda:" in devices:
        modules, cases = cupy_modules(), []
        # CuPy compiles kernels on first use, so it does while the operands are made and saved.
        with concurrent.futures.ThreadPoolExecutor(12) as pool:
            for case in chosen(itertools.chain(small_cases(), larger_cases(True))):
                cases.append(case)
                pool.submit(peer_call(case, modules))
            script = write_script(cases, folder, gpu_budget)
        ours = weft_times(script, "cuda")
        print_table(("weft", "CuPy"), cases, ours, peer_times(cases, modules, gpu_budget))
    if "opencl" in tables and "cuda:" in devices:
        # Containers often have NVIDIA's driver without the file that names it to the loader.
        os.environ["OCL_ICD_VENDORS"] = "libnvidia-opencl.so.1"
        cases = list(chosen(kernel_cases()))
        script = write_script(cases, folder, gpu_budget)
        times = [weft_times(script, device) for device in ["opencl", "cuda"]]
        print_table(("OpenCL", "CUDA"), cases, *times)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(pathlib.Path(scratch))
