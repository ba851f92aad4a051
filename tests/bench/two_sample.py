#!/usr/bin/env python3
"""Two-sample tests, power studies, distances and random data beside SciPy and PyTorch.

Usage: tests/bench/two_sample.py [--device NAME] [--weft-only] [PATTERN]

The device is CUDA if there is one. PATTERN is a regular expression for the rows to run; on a GPU
the row `workload` is all of docs/examples/power.scm. Any other row is a call of a procedure in
two_sample.scm, and its figure is the median time of one test or call. The ratio is the fastest
peer's time over weft's. A peer called "inexact" takes distances from inner products, which fails for
offset data and near-duplicates.
"""

import argparse
import concurrent.futures
import os
import pathlib
import re
import statistics
import sys
import tempfile
import time

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parent.parent))

import check
import numpy as np
from support import two_sample_peers
from sweep.summary import summary

STATISTICS = """energy mmd aslan-zech baringhaus-franz biswas-ghosh nearest-neighbour-1
nearest-neighbour-5 kolmogorov-smirnov kuiper cramer-von-mises anderson-darling
friedman-rafsky""".split()
METRICS = "euclidean squared manhattan chebyshev cosine".split()


def test_rows(gpu):
    large, many = (10000, 100000) if gpu else (3000, 20000)
    rows = [("study", 2000 if gpu else 10, 1000, 10), ("study", 2000 if gpu else 200, 200, 5)]
    rows += [("alone", 1000, 10), ("alone", 200, 5)]
    shapes = [(1000, 1000, dimensions, 999) for dimensions in (1, 3, 100, 1000)]
    shapes += [(10, 5000, 3, 999), (5, 5, 3, 999), (large, large, 1, 999), (large, large, 10, 999)]
    shapes += [(1000, 1000, 10, 99), (100, 100, 10, many)]
    rows += [("test", "energy", *shape, "f64") for shape in shapes]
    rows += [("test", "energy", 1000, 1000, 10, 999, form) for form in ("strided", "f32", "s32", "ties")]
    rows += [("test", name, 1000, 1000, 3, 999, "f64") for name in STATISTICS[1:]]
    for name in "mmd", "nearest-neighbour-5", "kolmogorov-smirnov", "friedman-rafsky":
        rows += [("test", name, 20, 20, 3, 999, "f64"), ("test", name, 1000, 1000, 3, 999, "ties")]
        rows += [("test", name, 500, 500, 100, 99, "f64")]
    for name in "kolmogorov-smirnov", "anderson-darling", "nearest-neighbour-5":
        rows += [("test", name, large, large, 1, 999, "f64")]
    return rows


def distance_rows(gpu):
    side, wide, tall = (10000, 2000, 10**6) if gpu else (2000, 400, 2 * 10**5)
    shapes = [(side, side, 3), (wide, wide, 1000), (tall, 4, 3)]
    rows = [("distances", metric, *shape, "f64") for metric in METRICS for shape in shapes]
    shapes = [(2 * side, 2 * side, 10), (side, side, 64), (side, side, 1), (4, tall, 3), (1, tall // 10, 30)]
    shapes += [(2 * side, "self", 10), (side, "self", 64), (20, 20, 100000), (10, 10, 3)]
    rows += [("distances", "euclidean", *shape, form) for shape in shapes for form in ("f32", "f64")]
    rows += [("distances", "euclidean", side, side, 10, form) for form in ("strided", "s32")]
    shapes = [(5, 2 * side, 2 * side, 3), (1, side, side, 10), (5, wide, wide, 1000), (100, side, side, 10)]
    shapes += [(5, 4, tall, 3), (5, tall, 100, 3), (3, 20, 20, 3)]
    return rows + [("neighbours", *shape) for shape in shapes]


def generator_rows(gpu):
    rows = []
    for count in 1000, 10**7 if gpu else 10**6:
        for name, *rest in [("exponential",), ("gamma", 3), ("gamma", 0.3), ("beta", 2, 5), ("t", 5)]:
            rows.append(("draws", f"random-{name}", count, *rest))
        rows += [("draws", "random-binomial", count, trials, 0.3) for trials in (10, 1000)]
        rows += [("draws", "random-poisson", count, mean) for mean in (4, 1000)]
        matrix = "correlation", 10
        for name, *rest in [
            ("multivariate-normal", matrix), ("multivariate-t", matrix, 5), ("gaussian-copula", matrix),
            ("clayton-copula", 10, 2), ("frank-copula", 10, 4),
        ]:  # fmt: skip
            rows.append(("draws", f"random-{name}", count // 10, *rest))
        rows.append(("mixture", count // 10))
    rows.append(("draws", "random-multivariate-normal", 2000, ("correlation", 300)))
    return rows + [("new-covariances", 1000, 10), ("new-covariances", 1000, 300)]


def lone_rows(gpu):
    """No peer has these in a batched form."""
    variants = [("statistics", name) for name in [*STATISTICS[1:], "all"]]
    variants += [("detail", True), ("precision", "f64"), ("method", "pooled")]
    return [("study", 400 if gpu else 20 if "pooled" in options else 4, 1000, 10, *options) for options in variants]


def time_workload(device):
    start = time.perf_counter()
    process = check.weft("--device", device, check.ROOT / "docs/examples/power.scm", timeout=1200)
    if process.returncode:
        sys.exit(process.stderr)
    print(f"docs/examples/power.scm, 300,000 tests: {time.perf_counter() - start:.1f} s of wall time")


def as_scheme(item, head=False):
    if item is True:
        return "#t"
    if isinstance(item, tuple):
        return f"({' '.join(as_scheme(part, k == 0) for k, part in enumerate(item))})"
    return f"'{item}" if isinstance(item, str) and not head and "random-" not in item else str(item)


def weft_figures(device, pool_path, rows):
    script = pathlib.Path(__file__).with_suffix(".scm")
    process = check.weft("--device", device, script, pool_path, *map(as_scheme, rows), timeout=1200)
    if process.returncode:
        sys.exit(process.stdout + process.stderr)
    return [tuple(map(float, line.split())) for line in process.stdout.splitlines()]


def compile_kernels(device, pool_path, rows, meanwhile):
    """Fill the kernel cache on all cores, so that the timed process spends its time measuring."""
    cores = min(os.cpu_count(), 14, len(rows))
    with concurrent.futures.ThreadPoolExecutor(cores) as pool:
        jobs = [pool.submit(weft_figures, device, pool_path, rows[k::cores]) for k in range(cores)]
        result = meanwhile()
        for job in jobs:
            job.result()
    return result


def median_seconds(peer, function, enough_seconds):
    times = []
    while len(times) < (401 if sum(times) < enough_seconds else 3 if sum(times) < 0.2 else 1):
        start = time.perf_counter()
        function()
        peer.wait()
        times.append(time.perf_counter() - start)
    return statistics.median_low(times)


def peer_figures(peer, gpu, row):
    """Return the seconds, the name and the checked number of the peer's fastest way."""
    kind, *arguments = row
    batch = (50 if arguments[1] >= 1000 else 200,) if gpu and kind == "study" else ()
    if kind == "study":
        ways = peer.alone(*arguments[1:], batch)
    else:
        ways = getattr(peer, kind.replace("-", "_"))(*arguments)
    figures = []
    for name, function in ways.items():
        result = function()
        digest = float(result.mean()) if kind in ("test", "distances", "neighbours") else np.nan
        del result
        peer.wait()
        seconds = median_seconds(peer, function, 0.1 if kind in ("study", "alone") else 0.015)
        figures.append((seconds / np.prod(batch), name, digest))
    return min(figures)


def has_one_answer(row):
    """The peers take the median with the diagonal, leave a tree's count raw, and break ties among
    neighbours."""
    return not {"mmd", "friedman-rafsky"} & set(row) and not ("ties" in row and "nearest-neighbour-5" in row)


def compare(peer, gpu, rows):
    """Print the ranked table, and return whether weft and the peer agree."""
    table = []
    for row, (seconds, digest) in rows:
        theirs, name, expected = peer_figures(peer, gpu, row)
        wrong = has_one_answer(row) and abs(digest - expected) > 2e-3 * abs(expected) + 1e-12
        table.append((theirs / seconds, as_scheme(row), seconds, theirs, name, wrong))
    for ratio, call, seconds, theirs, name, wrong in sorted(table):
        print(f"{call:66}{1e3 * seconds:10.4g} ms {1e3 * theirs:10.4g} {ratio:7.2f}x  {name}{' DIFFERS' * wrong}")
    print(summary([line[0] for line in table]))
    return not any(line[-1] for line in table)


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--device", default="cuda" if "cuda:" in check.weft("--devices").stdout else "cpu")
    parser.add_argument("--weft-only", action="store_true")
    parser.add_argument("pattern", nargs="?", default="")
    options = parser.parse_args()
    gpu = options.device != "cpu"
    rows = test_rows(gpu) + distance_rows(gpu) + generator_rows(gpu) + lone_rows(gpu)
    rows = [row for row in rows if re.search(options.pattern, as_scheme(row))]
    pool = np.random.default_rng(1).standard_normal(4_100_000)

    def make_peer():
        kind = two_sample_peers.PyTorch if gpu else two_sample_peers.SciPy
        return None if options.weft_only else kind(pool)

    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        np.save(file.name, pool)
        peer = compile_kernels(options.device, file.name, rows, make_peer) if gpu and rows else make_peer()
        ours = weft_figures(options.device, file.name, rows)
    compared = []
    for row, figures in zip(rows, ours):
        if options.weft_only or row in lone_rows(gpu):
            print(f"{as_scheme(row):66}{1e3 * figures[0]:10.4g} ms", flush=True)
        else:
            compared.append((row, figures))
    if gpu and re.search(options.pattern, "workload"):
        time_workload(options.device)
    sys.exit(bool(compared) and not compare(peer, gpu, compared))


if __name__ == "__main__":
    main()
