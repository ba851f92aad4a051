"""(weft linalg) against NumPy and SciPy. Matrices over 208 by 208 reach cuSOLVER on CUDA."""

import itertools

import check
import numpy as np
import scipy.linalg
from support.oracle import Batch, close

random = np.random.default_rng(7)
batch = Batch("(weft linalg)")
layouts = itertools.cycle(["dense", "strided", "column-major", "dense", "strided"])


def given(values):
    return batch.array(values, next(layouts))


def wide(values):
    return values.astype(np.float64)


def conditioned(rows, columns, condition, dtype):
    """A random matrix whose singular values fall evenly, in logarithm, from 1 to 1/CONDITION."""
    inner = min(rows, columns)
    left = np.linalg.qr(random.normal(size=(rows, max(inner, 1))))[0][:, :inner]
    right = np.linalg.qr(random.normal(size=(columns, max(inner, 1))))[0][:, :inner]
    return ((left * np.geomspace(1, 1 / condition, inner)) @ right.T).astype(dtype)


def orthonormal(columns):
    gram = (wide(columns).T @ wide(columns)).astype(columns.dtype)
    return close(gram, np.eye(columns.shape[1]), 300)


def rebuilds(a, *factors):
    product = wide(factors[0])
    for factor in factors[1:]:
        product = product @ factor
    return all(f.dtype == a.dtype for f in factors) and close(product.astype(a.dtype), a, 1000)


def square_cases(order, condition, dtype):
    name = f"{dtype.__name__} order {order} condition {condition:g}"
    a = conditioned(order, order, condition, dtype)
    slack = 200 * condition
    for shape in [(order,), (order, 3), (order, 70), (order, 0)]:
        b = random.normal(size=shape).astype(dtype)
        x = np.linalg.solve(wide(a), wide(b)) if b.size else b
        batch.case(
            f"solve {name} {shape}",
            f"(linear-solve {given(a)} {given(b)})",
            lambda got, x=x: got.dtype == dtype and close(got, x, slack),
        )
    inverse = np.linalg.inv(wide(a))
    batch.case(
        f"inverse {name}", f"(matrix-inverse {given(a)})", lambda x: close(x, inverse, slack)
    )
    sign, logarithm = np.linalg.slogdet(wide(a))
    bound = 10 * slack * np.finfo(dtype).eps
    batch.case(
        f"determinant {name}",
        f"(let ((a {given(a)})) (let-values (((s l) (log-determinant a))) (values s l (determinant a))))",
        lambda s, l, d: (
            s[0] == sign
            and abs(l[0] - logarithm) <= bound
            and np.isclose(d[0], sign * np.exp(logarithm), rtol=2 * bound, atol=1e-300)
        ),
    )


def symmetric_cases(order, condition, dtype):
    name = f"{dtype.__name__} order {order} condition {condition:g}"
    root = conditioned(order, order, condition**0.5, np.float64)
    a = (root @ root.T).astype(dtype)
    lower = np.linalg.cholesky(wide(a))
    batch.case(
        f"cholesky {name}",
        f"(cholesky {given(a)})",
        lambda l: (
            rebuilds(a, l, l.T) and not np.triu(l, 1).any() and close(l, lower, 50 * condition)
        ),
    )
    shifted = a - np.eye(order, dtype=dtype) / 3
    values = np.linalg.eigvalsh(wide(shifted))
    batch.case(
        f"eigenvectors {name}",
        f"(symmetric-eigen {given(shifted)})",
        lambda w, v: close(w, values, 300) and orthonormal(v) and rebuilds(shifted, v * w, v.T),
    )
    batch.case(
        f"eigenvalues {name}",
        f"(symmetric-eigenvalues {given(shifted)})",
        lambda w: close(w, values, 300),
    )


def is_lu(a, p, l, u):
    inner = min(a.shape)
    return (
        l.shape == (a.shape[0], inner)
        and np.array_equal(p @ p.T, np.eye(a.shape[0]))
        and np.array_equal(np.triu(l), np.eye(*l.shape))
        and np.abs(l).max(initial=0) <= 1
        and not np.tril(u, -1).any()
        and rebuilds(a, p, l, u)
    )


def is_qr(a, full, q, r):
    inner = a.shape[0] if full else min(a.shape)
    return q.shape[1] == inner and orthonormal(q) and not np.tril(r, -1).any() and rebuilds(a, q, r)


def singular_values(a):
    return np.linalg.svd(wide(a), compute_uv=False) if a.size else np.zeros(0)


def is_svd(a, full, u, s, vt):
    inner = min(a.shape)
    return (
        (u.shape[1], vt.shape[0]) == (a.shape if full else (inner, inner))
        and close(s, singular_values(a), 300)
        and orthonormal(u)
        and orthonormal(vt.T)
        and rebuilds(a, u[:, :inner] * s, vt[:inner])
    )


def decomposition_cases(name, a):
    batch.case(f"lu {name}", f"(lu {given(a)})", lambda *got: is_lu(a, *got))
    for full, option in [(False, ""), (True, "'full #t")]:
        for procedure, judge in [("qr", is_qr), ("svd", is_svd)]:
            batch.case(
                f"{procedure} {name} {option}",
                f"({procedure} {given(a)} {option})",
                lambda *got, full=full, judge=judge: judge(a, full, *got),
            )
    batch.case(
        f"singular values {name}",
        f"(singular-values {given(a)})",
        lambda s: close(s, singular_values(a), 300),
    )


def least_squares_cases(name, a, condition):
    for shape in [a.shape[:1], (a.shape[0], 2)]:
        b = random.normal(size=shape).astype(a.dtype)
        cutoff = np.finfo(a.dtype).eps * max(a.shape)
        x = np.linalg.lstsq(wide(a), wide(b), rcond=cutoff)[0]
        batch.case(
            f"least squares {name} {shape}",
            f"(least-squares {given(a)} {given(b)})",
            lambda got, x=x: got.dtype == a.dtype and close(got, x, 300 * condition),
        )


for dtype, hard in [(np.float64, 1e10), (np.float32, 1e3)]:
    for order, condition in [(0, 1), (1, 1), (6, 10), (30, hard), (210, 10), (213, hard)]:
        square_cases(order, condition, dtype)
        symmetric_cases(order, condition, dtype)
    for rows, columns, condition in [
        (0, 0, 1),
        (0, 3, 1),
        (3, 0, 1),
        (1, 1, 1),
        (4, 1, 1),
        (1, 4, 1),
        (9, 5, 10),
        (5, 9, hard),
        (209, 209, 10),
        (290, 151, hard),
        (151, 290, 10),
    ]:
        name = f"{dtype.__name__} {rows} by {columns}"
        a = conditioned(rows, columns, condition, dtype)
        decomposition_cases(name, a)
        least_squares_cases(name, a, condition)
    for rows, columns in [(8, 6), (220, 200), (200, 220)]:
        name = f"{dtype.__name__} {rows} by {columns} of rank 3"
        a = (random.integers(-3, 4, (rows, 3)) @ random.integers(-3, 4, (3, columns))).astype(dtype)
        decomposition_cases(name, a)
        least_squares_cases(name, a, 10)
    tiny = np.eye(210, dtype=dtype)
    tiny[5:7, 5] = np.finfo(dtype).tiny / 64
    decomposition_cases(f"{dtype.__name__} with a subnormal pivot", tiny)
    batch.case(
        f"{dtype.__name__} determinant with a subnormal pivot",
        f"(determinant {given(tiny)})",
        lambda d, pivot=tiny[5, 5]: d[0] == pivot,
    )
    decomposition_cases(f"{dtype.__name__} zeros", np.zeros((210, 209), dtype))
    # cuSOLVER's quicker methods give up on these.
    least_squares_cases(f"{dtype.__name__} ones", np.ones((230, 230), dtype), 100)
    steep = np.triu(random.normal(size=(320, 170)))
    steep[:, 5] *= np.finfo(dtype).tiny / 300
    steep = steep.astype(dtype)
    batch.case(
        f"singular values of a steep triangle, {dtype.__name__}",
        f"(singular-values {given(steep)})",
        lambda s, a=steep: close(s, singular_values(a), 300),
    )
    # The reflections of these are made from subnormal columns.
    faint = random.normal(size=(210, 150))
    faint[:, 0] *= np.finfo(dtype).tiny / 300
    for name, a in [("ones", np.ones((210, 150), dtype)), ("a faint column", faint.astype(dtype))]:
        batch.case(
            f"qr of {name}, {dtype.__name__}",
            f"(qr {given(a)})",
            lambda q, r, a=a: is_qr(a, False, q, r),
        )

hilbert = scipy.linalg.hilbert(10)
batch.case(
    "the Hilbert matrix of order 10 is still solved",
    f"(matrix-inverse {given(hilbert)})",
    lambda x: close(x, scipy.linalg.invhilbert(10), 1e13),
)
batch.case(
    "pivots are SciPy's",
    f"(lu {given(hilbert[::-1, :4])})",
    lambda *got: all(close(*pair, 1e5) for pair in zip(got, scipy.linalg.lu(hilbert[::-1, :4]))),
)
batch.case(
    "integers become f64",
    f"(linear-solve {given(np.array([[2, 1], [1, 3]]))} {given(np.float32([3, 5]))})",
    lambda x: x.dtype == np.float64 and close(x, [0.8, 1.4], 4),
)
batch.case(
    "a host operand joins the other one",
    f"(linear-solve {batch.array(2 * np.eye(210), 'host')} {given(np.ones(210))})",
    lambda x: close(x, np.full(210, 0.5), 0),
)
batch.case(
    "a determinant survives partial products that overflow",
    f"(determinant {given(np.diag([1e200, 1e200, 1e-200, -1e-200]))})",
    lambda d: close(d, [-1], 8),
)
batch.case(
    "a singular matrix has determinant zero",
    f"(let ((a {given(np.ones((210, 210)))})) (values (determinant a) (call-with-values (lambda () (log-determinant a)) +)))",
    lambda d, total: d[0] == 0 and total[0] == -np.inf,
)
batch.case(
    "cutoff drops small singular values",
    f"(least-squares {given(np.diag([1, 1e-4]))} {given(np.ones(2))} 'cutoff 1e-3)",
    lambda x: close(x, [1, 0], 4),
)

for order in [5, 210]:
    good = conditioned(order, order, 10, np.float64)
    ones = given(np.ones(order))
    units = np.geomspace(1e-15, 1e15, order)
    for name, scaled, b, x in [
        ("rows", units[:, None] * good, units, np.linalg.solve(good, np.ones(order))),
        ("columns", good * units, np.ones(order), np.linalg.solve(good, np.ones(order)) / units),
    ]:
        batch.case(
            f"{name} in very different units are not singular, order {order}",
            f"(linear-solve {given(scaled)} {given(b)})",
            lambda got, x=x: np.allclose(got / x, 1, rtol=1e-7),
        )
    for dtype in [np.float64, np.float32]:
        for trial in range(3):
            factors = random.normal(size=(2, order, order - 1))
            deficient = (factors[0] @ factors[1].T).astype(dtype)
            batch.error(
                f"rounding does not hide a singular matrix, {dtype.__name__} {order}",
                f"(linear-solve {given(deficient)} {given(np.ones(order, dtype))})",
                "the matrix is singular",
            )
        batch.error(
            f"nor from inversion, {order}", f"(matrix-inverse {given(deficient)})", "is singular"
        )
    batch.error("zero pivot", f"(matrix-inverse {given(np.ones((order, order)))})", "is singular")
    indefinite = np.diag(np.r_[np.ones(order - 1), -1])
    batch.error("indefinite", f"(cholesky {given(indefinite)})", "not positive definite")
    lopsided = np.eye(order)
    lopsided[order - 1, 1] = 0.01
    for procedure in ["cholesky", "symmetric-eigen", "symmetric-eigenvalues"]:
        batch.error(f"{procedure} asymmetric", f"({procedure} {given(lopsided)})", "not symmetric")
    for value, words in [(np.nan, "holds a NaN"), (-np.inf, "holds an infinity")]:
        bad = np.eye(order)
        bad[order - 1, order - 2] = value
        for procedure in (
            "matrix-inverse determinant log-determinant lu cholesky qr symmetric-eigen "
            "symmetric-eigenvalues svd singular-values"
        ).split():
            batch.error(
                f"{procedure} {value}",
                f"({procedure} {given(bad)})",
                f"{procedure}: the input {words}",
            )
        for procedure in ["cholesky", "symmetric-eigen"]:
            batch.error(f"{procedure} {value} above", f"({procedure} {given(bad.T)})", words)
        for procedure in ["linear-solve", "least-squares"]:
            batch.error(f"{procedure} {value} in a", f"({procedure} {given(bad)} {ones})", words)
            batch.error(
                f"{procedure} {value} in b", f"({procedure} {given(good)} {given(bad[-1])})", words
            )
    for procedure in ["qr", "singular-values"]:
        huge = given(np.full((order, order), 1e308))
        batch.error(f"{procedure} overflows", f"({procedure} {huge})", "overflows")
    batch.error(
        "an overflowing solution",
        f"(linear-solve {given(good * 1e-200)} {given(np.full(order, 1e200))})",
        "overflows",
    )

for order, dtype, decades in [(5, float, 40), (12, np.float32, 8), (30, float, 40), (210, float, 40)]:
    gaps = np.subtract.outer(np.arange(order), np.arange(order))
    for name, kept in [
        ("banded", abs(gaps) < 2),
        ("bidiagonal", (gaps == 1) | (gaps == 0)),
        ("scattered", random.random((order, order)) < 3 / order),
    ]:
        plain = (random.uniform(-1, 1, gaps.shape) * kept + 4 * (gaps == 0))[random.permutation(order)]
        left, right = 10 ** random.uniform(-decades, decades, (2, order))
        scaled, x = (left[:, None] * plain * right).astype(dtype), random.uniform(1, 2, order)
        batch.case(
            f"a {name} matrix with rows and columns in any units, order {order}",
            f"(linear-solve {given(scaled)} {given((left * (plain @ x)).astype(dtype))})",
            lambda got, right=right, x=x: close((got * right).astype(got.dtype), x, 1e4),
        )

# Balancing this spans most of the type's range, which a small or a large right side must survive.
for dtype, order, sizes in [(np.float32, 150, [1e-30, 1e30]), (float, 210, [1e-300, 1e300])]:
    doubling = np.eye(order) - 2 * np.eye(order, k=-1)
    last = np.outer(np.arange(order) == order - 1, sizes)
    batch.case(
        f"balancing loses no right side, {dtype.__name__}",
        f"(linear-solve {given(doubling.astype(dtype))} {given(last.astype(dtype))})",
        lambda x, expected=last.astype(dtype): np.array_equal(x, expected),
    )
batch.error(
    "nor a NaN in one",
    f"(linear-solve {given(doubling)} {given(np.r_[np.ones(209), np.nan])})",
    "holds a NaN",
)

# Two dense rows are all but equal, so the inverse's columns sum to a hundred times what its rows do.
chain = np.eye(211) - np.eye(211, k=-1)
chain[:2] = (-1.0) ** np.arange(211)
chain[1, 1] += 100 * np.finfo(float).eps
for procedure, right in [("matrix-inverse", ""), ("linear-solve", given(np.ones(211)))]:
    batch.error(
        f"{procedure} measures a matrix and its inverse in one norm",
        f"({procedure} {given(chain)} {right})",
        "singular to working precision",
    )


def embedded(block, order):
    matrix = np.eye(order)
    matrix[: len(block), : len(block)] = block
    return matrix


for order in [3, 210]:
    plain = embedded([[2e-20, 1, 1], [1, 1, 2], [1, 2, 1]], order)
    units, x = np.r_[1e20, np.ones(order - 1)], np.arange(1.0, order + 1)
    for name, left, right in [("row", units, units**0), ("column", units**0, units)]:
        scaled, inverse = left[:, None] * plain * right, np.linalg.inv(plain)
        batch.case(
            f"a huge {name} does not mislead the pivots, order {order}",
            f"(let ((a {given(scaled)}))"
            f" (values (linear-solve a {given(left * (plain @ x))}) (matrix-inverse a)))",
            lambda got, inverted, left=left, right=right, x=x, inverse=inverse: (
                close(got * right, x, 50) and close(right[:, None] * inverted * left, inverse, 50)
            ),
        )
    batch.case(
        f"nor those of a determinant, order {order}",
        f"(determinant {given(plain * units)})",
        lambda d: close(d, [2e20], 50),
    )
    hidden = embedded([[1e10, 0, 0], [0, 2, 1], [0, 0, 2]], order)
    for procedure in ["cholesky", "symmetric-eigen"]:
        batch.error(
            f"a large element hides no asymmetry from {procedure}, order {order}",
            f"({procedure} {given(hidden)})",
            "not symmetric",
        )
    rounded = embedded([[1e10, 1e3, 0], [1e3 + 1e-9, 2, 1e-17], [0, 0, 1e-3]], order)
    batch.case(
        f"rounding is no asymmetry, order {order}",
        f"(cholesky {given(rounded)})",
        lambda l, a=rounded: close(l, np.linalg.cholesky(a), 50),
    )
    batch.error(
        f"overflow hides no indefinite matrix, order {order}",
        f"(cholesky {given(embedded([[1e-300, 0, 1e300], [0, 1, 0], [1e300, 0, 1]], order))})",
        "not positive definite",
    )
    # Squares of these elements overflow or vanish.
    for dtype, scale in [(float, 1e250), (float, 1e-250), (np.float32, 1e25), (np.float32, 1e-25)]:
        name = f"order {order} times {scale}"
        a = conditioned(order, order, 10, np.float64)
        scaled, symmetric = (a * scale).astype(dtype), (a @ a.T * scale).astype(dtype)
        decomposition_cases(name, scaled)
        least_squares_cases(name, scaled, 10)
        batch.case(
            f"eigenvectors and Cholesky {name}",
            f"(let ((a {given(symmetric)}))"
            " (let-values (((w v) (symmetric-eigen a))) (values w v (cholesky a))))",
            lambda w, v, l, a=symmetric: rebuilds(a, v * w, v.T) and rebuilds(a, l, l.T),
        )
    for scale in [1e308, 1e-310]:
        a = embedded([[1, 1], [-1, 1]], order) * scale
        batch.case(
            f"a system at the end of the range, order {order} times {scale}",
            f"(linear-solve {given(a)} {given(np.full(order, scale))})",
            lambda x: close(x, np.r_[0, np.ones(len(x) - 1)], 4),
        )

square, oblong = given(np.eye(3)), given(np.ones((2, 3)))
batch.error("1 to 9", f"(matrix-inverse {given(np.arange(1, 10).reshape(3, 3) / 10)})", "singular")
batch.error("not square", f"(determinant {oblong})", "must be a square matrix")
batch.error("not a matrix", f"(qr {given(np.ones(3))})", "must be a matrix")
batch.error("not an array", "(svd '((1)))", "must be an array")
batch.error("complex", f"(lu {given(np.eye(2) * 1j)})", "must be a real array")
batch.error("rows differ", f"(linear-solve {square} {oblong})", "number of rows")
batch.error("rank of b", f"(least-squares {square} {given(np.ones((3, 1, 1)))})", "one or two axes")
batch.error("bad cutoff", f"(least-squares {square} {square} 'cutoff -1)", "cutoff must be")
batch.error("unknown option", f"(qr {square} 'mode 1)", "full")
batch.error(
    "too large", "(qr (array-broadcast (list->array '((1))) '(50000 50000)))", "at most 2147483647"
)
batch.run()
check.report()
