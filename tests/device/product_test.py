"""Each element of an f32 product keeps its digits, whatever the scales of the other rows and
columns, and a NaN or an infinity reaches just the elements that it should."""

import check
import numpy as np
from support.oracle import Batch

random = np.random.default_rng(17)
batch = Batch()


def amid_nans(matrix):
    """An expression for a view of MATRIX, of which every neighbour is a NaN."""
    rows, columns = matrix.shape
    framed = batch.array(np.pad(matrix, 1, constant_values=np.nan))
    return f"(array-slice (array-slice {framed} 0 1 {rows + 1}) 1 1 {columns + 1})"


def is_product(a, b, got):
    with np.errstate(invalid="ignore"):
        exact = a.astype(float) @ b.astype(float)
        bound = 8 * np.finfo(np.float32).eps * (abs(a).astype(float) @ abs(b).astype(float))
        finite = np.isfinite(exact)
        return (abs(got - exact) <= bound)[finite].all() and np.array_equal(
            got[~finite], exact[~finite], equal_nan=True
        )


# Either side of the widths of vectors, panels and tiles, and long enough to be cut into pieces.
for m, k, n in [
    (3, 16, 17),
    (7, 257, 9),
    (300, 4, 33),
    (1, 1100, 70),
    (70, 300, 4),
    (3, 40001, 3),
    (33, 31, 65),
    (13, 5000, 31),
]:
    a = np.float32(random.normal(size=(m, k)) * 10 ** random.uniform(-15, 15, (m, 1)))
    b = np.float32(random.normal(size=(k, n)) * 10 ** random.uniform(-15, 15, n))
    b[k - 1, n - 1], b[0, 0] = np.inf, np.nan
    if m > 1:
        a[m - 1, k - 1], b[k - 1, 1] = -np.inf, 0
    batch.case(
        f"{m} by {k} by {n}",
        f"(array-matmul {amid_nans(a)} {amid_nans(b)})",
        lambda got, a=a, b=b: is_product(a, b, got),
    )
batch.case(
    "the host sums a tiny product in f64",
    f"(array-matmul {batch.array(np.float32([[1e8, 1, -1e8]] * 2), 'host')}"
    f" {batch.array(np.ones((3, 4), np.float32), 'host')})",
    lambda got: np.array_equal(got, np.ones((2, 4))),
    on_device=False,
)
batch.run()
check.report()
