"""Times every array operation on shapes, views and types that nobody tuned for, and ranks the ratios.

Usage: python3 tests/bench/shapes.py [cpu] [gpu] [--only REGEX] [--sizes N,N] [--no-peers] ...
The peer is NumPy on the CPU, and the faster of PyTorch and CuPy on a GPU, where OpenCL is a second
column. A figure is the median wall time of a call in a batch that ends synchronised. A ratio above
1 means that weft is faster. Results are compared with NumPy's or CuPy's through a weighted sum.
"""

import argparse
import concurrent.futures
import functools
import json
import math
import multiprocessing
import os
import pathlib
import re
import statistics
import subprocess
import sys
import tempfile
import types

import numpy

from sweep.cases import CASES, OPERANDS
from sweep.summary import summary
from sweep.timing import seconds_per_call

WEFT = pathlib.Path(os.environ.get("WEFT_BUILD", pathlib.Path(__file__).resolve().parents[2] / "build")) / "weft"
SIZES = {"cpu": [1003, 100003, 4000037], "gpu": [1003, 300007, 30000001]}
SECONDS_FOR_A_BATCH = {"cpu": 0.004, "gpu": 0.0004}
BATCHES = 5
OUTCLASSED = set()  # (case, peer) so slow at one size that the larger ones are not worth the wait

HARNESS = """
(import (only (srfi 132) list-sort) (only (srfi 1) iota) (srfi 151))
(define (noise count salt)
  (array-tabulate
   (lambda (i)
     (let* ((a (bitwise-and (* (+ i salt) 2654435761) #xffffffff))
            (b (bitwise-and (* (bitwise-xor a (arithmetic-shift a -15)) 1103515245) #xffffffff)))
       (/ (arithmetic-shift (bitwise-xor b (arithmetic-shift b -13)) -8) 16777216.0)))
   count))
(define (first count array) (array-slice array 0 0 count))
(define (shaped array . shape) (array-reshape (first (apply * shape) array) shape))
(define (digest result)
  (let* ((flat (array-reshape (if (array? result) (array-copy result) (list->array (list result))) -1))
         (reals (array-cast (if (memq (array-type flat) '(c64 c128)) (array-abs flat) flat) 'f64)))
    (array-map-reduce (lambda (x weight) (* x (- weight 0.5))) + 0 reals (noise (array-size flat) 99))))
(define (batch thunk calls)
  (let ((start (current-jiffy)))
    (do ((k 0 (+ k 1))) ((= k calls)) (thunk))
    (synchronize)
    (/ (- (current-jiffy) start) 1.0 calls (jiffies-per-second))))
(define (median-time thunk)
  (let ((calls (exact (ceiling (/ batch-seconds (max 1e-7 (batch thunk 1)))))))
    (let ((calls (exact (ceiling (/ batch-seconds (batch thunk calls))))))
      (list-ref (list-sort < (map (lambda (_) (batch thunk calls)) (make-list batches)))
                (quotient batches 2)))))
(define (bytes-held) (let ((bytes (device-memory))) (+ (cdr (assq 'in-use bytes)) (cdr (assq 'pooled bytes)))))
;; As the peers' are, a figure is taken once the pool has stopped growing.
(define (steady-time thunk)
  (let again ((held (bytes-held)) (tries 3))
    (let* ((seconds (median-time thunk)) (now (bytes-held)))
      (if (and (> now (+ held 4e6)) (> tries 0)) (again now (- tries 1)) seconds))))
(define (measure thunk)
  (guard (problem (#t (write (error-object-message problem) (current-error-port)) (display "nan nan")))
    (let ((sum (digest (thunk))))
      (display (if (zero? batches) 0 (steady-time thunk)))
      (display " ")
      (display (if (finite? sum) sum "nan"))))
  (newline))
"""


def operands_of(texts):
    """The operands that TEXTS name and those that they are made from, in order of definition."""
    words = set(re.findall(r"\w+", " ".join(texts)))
    for name, ours, theirs in reversed(OPERANDS):
        if name in words:
            words.update(re.findall(r"\w+", ours + " " + theirs))
    return [operand for operand in OPERANDS if operand[0] in words]


def time_weft(cases, size, device, batch_seconds, batches):
    """(seconds, digest) for each case."""
    program = f"(define n {size}) (define batch-seconds {batch_seconds}) (define batches {batches})" + HARNESS
    program += "".join(f"(define {name} {text})\n" for name, text, _ in operands_of(case[1] for case in cases))
    program += "".join(f"(measure (lambda () {case[1]}))\n" for case in cases)
    with tempfile.NamedTemporaryFile("w", suffix=".scm") as script:
        script.write(program)
        script.flush()
        output = subprocess.run([WEFT, "--device", device, script.name], text=True, stdout=subprocess.PIPE).stdout
    figures = [tuple(map(float, line.split())) for line in output.splitlines()]
    return figures + [(math.nan, math.nan)] * (len(cases) - len(figures))


def numpy_names(np):
    def noise(count, salt):
        a = (np.arange(count) + salt) * 2654435761 & 0xffffffff
        b = (a ^ a >> 15) * 1103515245 & 0xffffffff
        return ((b ^ b >> 13) >> 8) / 16777216.0

    def scatter_add(counts, places):
        np.add.at(counts, places, 1)
        return counts

    generator = np.random.default_rng(1)
    return dict(np=np, math=math, noise=noise, shaped=lambda a, *shape: a[:math.prod(shape)].reshape(shape),
                dense=lambda a: a.copy(order="C"), cast=lambda a, kind: a.astype(kind), permute=np.transpose,
                sort=np.sort, argsort=lambda a, axis: np.argsort(a, axis, kind="stable"), take=np.take,
                var=np.var, std=np.std, scatter_add=scatter_add, fill=lambda a, value: (a.fill(value), a)[1],
                assign=lambda to, source: (np.copyto(to, source), to)[1], zeros=np.zeros, arange=np.arange,
                linspace=np.linspace, uniform=generator.random, normal=generator.standard_normal,
                integers=lambda count, high, kind: generator.integers(0, high, count, kind))


def torch_names():
    import torch

    kinds = {"f4": torch.float32, "f8": torch.float64, "i4": torch.int32, "i8": torch.int64, "u1": torch.uint8,
             "c16": torch.complex128}

    def making(function):
        return lambda count, kind: function(count, dtype=kinds[kind], device="cuda")

    return dict(np=torch, dense=lambda a: a.clone(memory_format=torch.contiguous_format),
                cast=lambda a, kind: a.to(kinds[kind]), permute=torch.permute,
                sort=lambda a, axis: torch.sort(a, axis).values,
                argsort=lambda a, axis: torch.argsort(a, dim=axis, stable=True),
                take=lambda a, places, axis: torch.index_select(a, axis, places),
                var=lambda a, axis=None: torch.var(a, axis, correction=0),
                std=lambda a, axis=None: torch.std(a, axis, correction=0),
                scatter_add=lambda counts, places: counts.index_add_(0, places, counts.new_ones(1).expand(len(places))),
                fill=torch.Tensor.fill_, assign=torch.Tensor.copy_, zeros=making(torch.zeros),
                arange=lambda count: torch.arange(count, device="cuda"),
                linspace=lambda *ends: torch.linspace(*ends, dtype=torch.float64, device="cuda"),
                uniform=making(torch.rand), normal=making(torch.randn),
                integers=lambda count, high, kind: torch.randint(high, (count,), dtype=kinds[kind], device="cuda"))


def with_operands(np, cases, size):
    names = dict(numpy_names(np), n=size)
    for name, _, text in operands_of(case[2] for case in cases):
        names[name] = eval(text, names)
    return names


def for_torch(names):
    """PyTorch has no negative strides, so it lacks those operands."""
    import cupy
    import torch

    arrays = {name: value for name, value in names.items() if isinstance(value, cupy.ndarray)}
    return {**{name: value for name, value in names.items() if name not in arrays}, **torch_names(),
            **{name: torch.from_dlpack(value) for name, value in arrays.items() if min(value.strides) >= 0}}


def median_time(function, wait, batch_seconds):
    batch = functools.partial(seconds_per_call, function, wait)
    once = batch(1)
    if once > 10 * batch_seconds:
        return min(once, batch(1))
    calls = math.ceil(batch_seconds / batch(math.ceil(batch_seconds / once)))
    return statistics.median(batch(calls) for _ in range(BATCHES))


def digest(result, names):
    """The weighted sum, and how far another may be from it."""
    flat = names["np"].asarray(result).ravel()
    reals = (abs(flat) if flat.dtype.kind == "c" else flat).astype("f8")
    weights = names["noise"](reals.size, 99) - 0.5
    return float((reals * weights).sum()), 1e-3 * float(((reals * weights) ** 2).sum()) ** 0.5


def time_peers(cases, size, section, batch_seconds):
    """(name of the fastest, its seconds, digest, tolerance) for each case."""
    if section == "cpu":
        reference, wait = with_operands(numpy, cases, size), lambda: None
        peers = {"numpy": reference}
    else:
        import cupy

        reference, wait = with_operands(cupy, cases, size), cupy.cuda.runtime.deviceSynchronize
        peers = {"torch": for_torch(reference), "cupy": reference}
    for case, _, text in cases:
        times, result = [], math.nan
        for peer, names in peers.items():
            if (case, peer) in OUTCLASSED:
                continue
            function = eval("lambda: " + text, names)
            try:
                result = function()
            except Exception as problem:
                if names is reference:
                    print(f"{peer} cannot run {case}: {problem}", file=sys.stderr)
                continue
            wait()
            times.append((median_time(function, wait, batch_seconds), peer))
        OUTCLASSED.update((case, peer) for seconds, peer in times if seconds > 5 * min(times)[0])
        yield (*reversed(min(times, default=(math.nan, ""))), *digest(result, reference))


def warm_cupy(cases, sizes):
    import cupy

    for size in sizes:
        names = with_operands(cupy, cases, size)
        for _, _, text in cases:
            digest(eval(text, names), names)


def warm(cases, sizes, devices, with_peers):
    """Fill the compilers' disk caches from several processes at once."""
    count = min(len(cases), len(os.sched_getaffinity(0)), 8)
    shares = [cases[k::count] for k in range(count)]
    with concurrent.futures.ProcessPoolExecutor(2 * count, multiprocessing.get_context("spawn")) as pool:
        jobs = [pool.submit(warm_cupy, share, sizes[:2]) for share in shares if with_peers]
        jobs += [pool.submit(time_weft, share, size, device, 0, 0)
                 for size in sizes[:2] for device in devices for share in shares]
        concurrent.futures.wait(jobs)


def measure(cases, size, section, devices, options, known):
    seconds = options.batch or SECONDS_FOR_A_BATCH[section]
    ours = [time_weft(cases, size, device, seconds, BATCHES) for device in devices]
    missing = [] if options.no_peers else [case for case in cases if f"{section} {size} {case[0]}" not in known]
    if missing:
        for case, figures in zip(missing, time_peers(missing, size, section, seconds)):
            known[f"{section} {size} {case[0]}"] = figures
        if options.peers:
            options.peers.write_text(json.dumps(known))
    for (name, _, _), *own in zip(cases, *ours):
        peer, theirs, expected, tolerance = known.get(f"{section} {size} {name}", ("", math.nan, math.nan, 0))
        compared = peer and not name.startswith("random")
        wrong = any(math.isnan(sum) or compared and abs(sum - expected) > tolerance for _, sum in own)
        yield types.SimpleNamespace(name=name, size=size, times=[figure for figure, _ in own], peer=peer,
                                    theirs=theirs, ratio=theirs / own[0][0], wrong=wrong)


def report(rows, devices):
    print(f"\n{'microseconds':36}{'elements':>9}" + "".join(f"{name:>10}" for name in [*devices, "peer"]) + "         ratio")
    for row in sorted(rows, key=lambda row: 0 if math.isnan(row.ratio) else row.ratio):
        print(f"{row.name:36}{row.size:9}" + "".join(f"{t * 1e6:10.2f}" for t in [*row.times, row.theirs])
              + f" {row.peer:6}{row.ratio:7.2f}" + " WRONG" * row.wrong)
    summarise(rows, devices)


def summarise(rows, devices):
    for column, device in enumerate(devices):
        ratios = [row.theirs / row.times[column] for row in rows if row.theirs / row.times[column] > 0]
        if ratios:
            print(f"{device}: {summary(ratios)}", flush=True)


def is_present(device):
    return subprocess.run([WEFT, "--device", device, "-e", "(make-array 1)"], capture_output=True).returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=["cpu", "gpu"])
    parser.add_argument("--only", default="", help="a regular expression for the rows' names")
    parser.add_argument("--sizes", type=lambda text: [int(size) for size in text.split(",")])
    parser.add_argument("--devices", type=lambda text: text.split(","), help="in place of cpu, or of cuda,opencl")
    parser.add_argument("--batch", type=float, help="the seconds of one batch of calls")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--peers", type=pathlib.Path, help="a file that keeps the peers' figures between runs")
    parser.add_argument("--warm", choices=["only", "no"], help="whether the GPU's kernels are compiled beforehand")
    options = parser.parse_args()
    cases = [case for case in CASES if re.search(options.only, case[0])]
    known = json.loads(options.peers.read_text()) if options.peers and options.peers.exists() else {}
    wrong = False
    for section in options.sections:
        if section == "gpu" and not is_present("cuda"):
            continue
        devices = options.devices or (["cpu"] if section == "cpu" else ["cuda"] + ["opencl"] * is_present("opencl"))
        sizes = options.sizes or SIZES[section]
        if section == "gpu" and options.warm != "no":
            warm(cases, sizes, devices, not options.no_peers)
        if options.warm != "only":
            rows = []
            for size in sizes:
                rows += measure(cases, size, section, devices, options, known)
                report(rows[-len(cases):], devices)
            print("\nAll sizes")
            summarise(rows, devices)
            wrong |= any(row.wrong for row in rows)
    sys.exit(wrong)


if __name__ == "__main__":
    main()
