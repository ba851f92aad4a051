"""Statistics and exact p-values against the definitions, written plainly in NumPy."""

import itertools

import check
import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import squareform
from support import oracle

random = np.random.default_rng(1)


def neighbour_weights(distances, k):
    others = distances + np.diag(np.full(len(distances), np.inf))
    limit = np.sort(others)[:, k - 1 : k]
    tied = np.abs(others - limit) <= 1e-9 * limit
    closer = (others < limit) & ~tied
    return closer + tied * ((k - closer.sum(1)) / tied.sum(1))[:, None]


def statistics(z, x, exponent, with_tree):
    """Each statistic's values. X has a row of zeros and ones for each split."""
    y, total = 1 - x, len(z)
    n, m = x[0].sum(), y[0].sum()
    plain = np.hypot.reduce(z[:, None] - z, axis=2, initial=0)
    d = plain**exponent

    def sums(f):
        return ((x @ f) * x).sum(1), ((x @ f) * y).sum(1), ((y @ f) * y).sum(1)

    def e(f):
        xx, xy, yy = sums(f)
        return 2 * xy / (n * m) - xx / n**2 - yy / m**2

    def neighbours(k):
        xx, _, yy = sums(neighbour_weights(plain, k))
        return xx / n + yy / m

    sigma = np.median(squareform(d)) or 1
    xx, xy, yy = sums(d)
    below = (z[:, None] <= z[None]).all(2)
    delta, h = x @ below / n - y @ below / m, below.mean(0)
    values = {
        "energy": n * m / total * e(d),
        "mmd": -e(np.exp(-np.minimum(d / sigma, 99) ** 2 / 2)),
        "aslan-zech": e(np.log(np.where(d > 0, d, 1))) / 2,
        "biswas-ghosh": (xx / n / (n - 1) - xy / n / m) ** 2 + (yy / m / (m - 1) - xy / n / m) ** 2,
        "nearest-neighbour-1": neighbours(1),
        "nearest-neighbour-5": neighbours(5),
        "kolmogorov-smirnov": np.abs(delta).max(1),
        "kuiper": delta.max(1).clip(0) - delta.min(1).clip(None, 0),
        "cramer-von-mises": n * m / total**2 * (delta**2).sum(1),
        "anderson-darling": n * m / total**2 * (delta[:, h < 1] ** 2 / (h * (1 - h))[h < 1]).sum(1),
    }
    if with_tree:
        tree = minimum_spanning_tree(csr_matrix(plain)).toarray() > 0
        tree = 1.0 * (tree | tree.T)
        t, c = 2 * n * m, (tree.sum(0) * (tree.sum(0) - 1)).sum() / 2
        spread = (c - total + 2) * (total * (total - 1) - 2 * t + 2) / ((total - 2) * (total - 3))
        variance = t / (total * (total - 1)) * ((t - total) / total + spread)
        values["friedman-rafsky"] = (t / total - sums(tree)[1]) / np.sqrt(variance)
    return values


def every_split(n, m):
    chosen = itertools.combinations(range(n + m), n)
    return np.array([np.isin(np.arange(n + m), points) for points in chosen], float)


def p_values(values):
    return (values[None] >= values[:, None] - 1e-9 * np.abs(values).max()).mean(1)


batch = oracle.Batch("(weft statistics)")


def case(name, z, n, exponent=1, scale=False, with_tree=True):
    m, enumerate_all = len(z) - n, len(z) < 40
    width = np.ptp(z, axis=0)
    used = (z - z.min(0)) / np.where(width > 0, width, 1) if scale else z.astype(float)
    splits = every_split(n, m) if enumerate_all else 1.0 * (np.arange(n + m) < n)[None]
    values = statistics(used, splits, exponent, with_tree)
    expected = {key: (each[0], p_values(each)[0]) for key, each in values.items()}
    if enumerate_all:
        least = np.min([p_values(each) for each in values.values()], axis=0)
        expected["min-p"] = least[0], (least <= least[0]).mean()
    columns = slice(None) if enumerate_all else 0
    batch.case(
        name,
        f"""(list->array (map (lambda (row) (map cdr (cdr row)))
              (two-sample-test {batch.array(z[:n])} {batch.array(z[n:], "strided")}
                'statistics '({" ".join(expected)}) 'permutations {len(splits)}
                'exponent {exponent} 'scale {"#t" if scale else "#f"})))""",
        lambda actual: np.allclose(
            actual[:, columns], np.array(list(expected.values()))[:, columns], 1e-9, 1e-13
        ),
    )


for number in range(12):
    n, m, dimensions = *random.integers(3, 7, 2), random.integers(1, 5)
    case(f"small {number}", random.standard_normal((n + m, dimensions)), n)
    case(f"tied {number}", random.integers(0, 3, (n + m, dimensions)) * 0.1, n, with_tree=False)
case("two against many", random.standard_normal((37, 2)), 2)
case("many against two", random.standard_normal((37, 2)), 35)
case("equal distances", np.eye(9) * 0.3, 4, with_tree=False)
case("exponent", random.standard_normal((11, 3)), 5, exponent=0.5)
case("scaling", random.standard_normal((11, 3)) * [1e200, 0, 1], 5, scale=True)
# These take the median by selection. Equal distances may be its pivots.
for total in 129, 130, 257, 700:
    case(f"{total} points", random.standard_normal((total, 2)), total // 3)
    case(f"{total} tied points", 1.0 * random.integers(0, 4, (total, 2)), 50, with_tree=False)
case("mostly one point", 1.0 * (random.random((300, 1)) < 0.1), 100, with_tree=False)
case("a chain", np.cumsum(1.03 ** np.arange(300))[random.permutation(300), None], 100)
case("forty dimensions", random.standard_normal((150, 40)), 70)
case("a tied line", 1.0 * random.integers(0, 40, (200, 1)), 70, with_tree=False)
tiny = random.standard_normal((11, 2)) * 1e-200
tiny[3] = 1
case("squares that underflow", tiny, 5, with_tree=False)
batch.run()
check.report()
