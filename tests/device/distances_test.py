"""pairwise-distances and nearest-neighbours against SciPy."""

import os

import check
import numpy as np
from scipy.spatial.distance import cdist
from support import oracle

random = np.random.default_rng(1)
batch = oracle.Batch()
# PoCL takes a second or two to compile the kernels of each case.
THOROUGH = not os.environ.get("WEFT_DEVICE", "").startswith("opencl")
METRICS = {
    "euclidean": "euclidean",
    "squared": "sqeuclidean",
    "manhattan": "cityblock",
    "chebyshev": "chebyshev",
    "cosine": "cosine",
}
CANBERRA = """(lambda (a b)
  (do ((k 0 (+ k 1))
       (sum 0.0 (let ((u (vector-ref a k)) (v (vector-ref b k)))
                  (+ sum (/ (abs (- u v)) (+ (abs u) (abs v)))))))
      ((= k (vector-length a)) sum)))"""


def distances(name, operands, expected, options="", dtype=np.float64, tolerance=1e-12):
    """Each element must be close, so a zero must be exact."""
    batch.case(
        name,
        f"(pairwise-distances {' '.join(operands)} {options})",
        lambda d: (d.dtype, d.shape) == (dtype, expected.shape)
        and np.allclose(d, expected, tolerance, 0),
    )


x, y = random.standard_normal((37, 5)), random.standard_normal((21, 5))
both = batch.array(x), batch.array(y)
for ours, theirs in METRICS.items():
    distances(ours, both, cdist(x, y, theirs), f"'metric '{ours}")
distances("a procedure", both, cdist(x, y, "canberra"), f"'metric {CANBERRA}")
distances("layouts", [batch.array(x, "column-major"), batch.array(y, "host")], cdist(x, y))
distances("no rows", [batch.array(x[:0]), both[1]], np.zeros((0, 21)))
distances("no columns", [both[1], batch.array(x[:0])], np.zeros((21, 0)))
counts = random.integers(0, 256, (9, 5), np.uint8)
distances("bytes do not wrap", [batch.array(counts)], cdist(counts, counts))

for name, z in ("offset", x + 1e8), ("near-duplicates", np.vstack([x, x + 1e-11])):
    distances(name, [batch.array(z)], cdist(z, z))
angles = np.array([0, 1e-9, 3e-9])
rays = np.stack([np.cos(angles), np.sin(angles)], 1) * [[1e200], [1], [1e-200]]
expected = (angles[:, None] - angles) ** 2 / 2
distances("small angles", [batch.array(rays)], expected, "'metric 'cosine", tolerance=1e-9)

# Squares of these gaps are out of the type's range.
EXTREMES = [(np.float64, [0, 3e-310, 1e-170, 1, 1e200]), (np.float32, [0, 1e-25, 1, 1e30])]
for dtype, steps in EXTREMES * THOROUGH:
    line = np.array(steps, dtype)[:, None]
    gaps = 5 * abs(line - line.T)
    distances("extremes", [batch.array(line * dtype([3, 4]))], gaps, "", dtype, 8 * np.finfo(dtype).eps)

# Shapes for tiles that overhang both edges, for long sums, and for few columns.
SHAPES = [(523, None, 40, np.float32, 1e-6), (3, 5, 300, np.float64, 1e-12)]
SHAPES += THOROUGH * [
    (1003, 1001, 7, np.float32, 1e-6),
    (1003, 777, 40, np.float64, 1e-12),
    (300, 3, 5, np.float64, 1e-12),
]
for rows, columns, dimensions, dtype, tolerance in SHAPES:
    samples = [random.standard_normal((n, dimensions)).astype(dtype) for n in (rows, columns) if n]
    expected = cdist(samples[0], samples[-1])
    distances(f"{rows} x {columns}", [*map(batch.array, samples)], expected, "", dtype, tolerance)


def neighbours(name, points, k, others=None, metric="euclidean"):
    table = cdist(points, points if others is None else others, METRICS[metric])
    if others is None:
        np.fill_diagonal(table, np.inf)
    order = np.argsort(table, kind="stable")[:, :k]
    second = "" if others is None else batch.array(others)
    batch.case(
        name,
        f"(nearest-neighbours {batch.array(points)} {k} {second} 'metric '{metric})",
        lambda indices, lengths: np.array_equal(indices, order)
        and np.allclose(lengths, np.take_along_axis(table, order, 1), 1e-12, 0),
    )


grid = 1.0 * random.integers(0, 3, (50, 5))
neighbours("neighbours", x + 1e8, 3)
neighbours("neighbours in another sample", x, 3, y, "manhattan")
neighbours("ties and duplicates", grid, 3)
neighbours("all the others", grid, 49)
lattice = 1.0 * random.integers(0, 40, (1101, 2))
neighbours("slabs", lattice, 3)
if THOROUGH:
    neighbours("slabs of another sample", random.uniform(-9, 49, (300, 2)).round(), 3, lattice)
    neighbours("many of very many", lattice[:9], 40, np.tile(lattice, (4, 1)))
    batch.case(
        "neighbours at extreme distances",
        "(nearest-neighbours '(0 3e-200 1e-200 1e200) 1)",
        lambda indices, lengths: indices.ravel().tolist() == [2, 2, 0, 0]
        and np.allclose(lengths.ravel(), [1e-200, 2e-200, 1e-200, 1e200], 1e-15, 0),
    )

bad = x.copy()
bad[4, 3] = np.nan
for name, expression, part in [
    ("NaN", f"(pairwise-distances {both[0]} {batch.array(bad)})", "y has NaN at row 4, column 3"),
    ("NaN in neighbours", f"(nearest-neighbours {batch.array(bad)} 3)", "x has NaN at row 4"),
    ("dimensions", f"(pairwise-distances {both[0]} '(1 2))", "different dimensions"),
    ("metric", f"(pairwise-distances {both[0]} 'metric 'l2)", "unknown metric"),
    ("overflow", "(pairwise-distances '(0 1e200) 'metric 'squared)", "would overflow f64"),
    ("underflow", "(pairwise-distances '((1 0) (1 1e-170)) 'metric 'squared)", "would underflow"),
    ("sums that overflow", "(nearest-neighbours '(1e308 -1e308) 1 'metric 'manhattan)", "overflow"),
    ("zero row", "(pairwise-distances '((1 2) (0 0)) 'metric 'cosine)", "all zeros"),
    ("too many neighbours", f"(nearest-neighbours {both[0]} 37)", "too few points"),
]:
    batch.error(name, expression, part)
batch.run()
check.report()
