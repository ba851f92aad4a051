"""(weft sparse) against SciPy. The largest products reach cuSPARSE on CUDA."""

import check
import numpy as np
import scipy.sparse
import scipy.sparse.linalg
from support.oracle import Batch, close

random = np.random.default_rng(13)
batch = Batch("(weft sparse)")


def sparse(matrix):
    """An expression for MATRIX, which keeps the order and the repeats of its entries."""
    matrix = matrix.tocoo()
    parts = (matrix.row, matrix.col.astype(np.int64), matrix.data)
    rows, columns = matrix.shape
    return f"(triplets->sparse '({rows} {columns}) {' '.join(map(batch.array, parts))})"


def scattered(rows, columns, count, dtype):
    places = [random.integers(max(extent, 1), size=count) for extent in (rows, columns)]
    values = random.normal(size=count).astype(dtype)
    return scipy.sparse.coo_matrix((values, places), shape=(rows, columns))


def expect(name, expression, expected, roundings=20):
    batch.case(
        name, expression, lambda x: x.dtype == expected.dtype and close(x, expected, roundings)
    )


for dtype in [np.float64, np.float32]:
    for rows, columns, count in [
        (0, 0, 0),
        (0, 3, 0),
        (3, 0, 0),
        (4, 5, 0),
        (9, 7, 30),
        (3, 400, 900),
    ]:
        a = scattered(rows, columns, count, dtype)
        name, given, dense = f"{dtype.__name__} {rows} by {columns}", sparse(a), a.toarray()
        expect(f"dense {name}", f"(sparse->array {given})", dense)
        expect(f"transpose {name}", f"(sparse->array (sparse-transpose {given}))", dense.T)
        expect(f"diagonal {name}", f"(sparse-diagonal {given})", np.diag(dense))
        expect(
            f"from dense {name}",
            f"(sparse->array (array->sparse {batch.array(dense, 'column-major')}))",
            dense,
            0,
        )
        summed = a.tocsr().tocoo()
        batch.case(
            f"triplets {name}",
            f"(sparse->triplets {given})",
            lambda i, j, v, e=summed: (
                np.array_equal(i, e.row) and np.array_equal(j, e.col) and close(v, e.data, 20)
            ),
        )
        for shape, layout in [
            ((), "dense"),
            ((), "strided"),
            ((0,), "dense"),
            ((11,), "column-major"),
        ]:
            x = random.normal(size=(columns, *shape)).astype(dtype)
            expect(
                f"product {name} {shape}",
                f"(sparse-matmul {given} {batch.array(x, layout)})",
                dense @ x,
            )
    a = scattered(5000, 4000, 280000, dtype)
    given = sparse(a)
    for shape in [(), (9,)]:
        x = random.normal(size=(4001, *shape)).astype(dtype)
        product = f"(sparse-matmul {given} (array-slice {batch.array(x)} 0 1 4001))"
        expect(f"large product {dtype.__name__} {shape}", product, a @ x[1:])

# Most rows are empty, and a few are very long.
for count in [1, 3000, 50000]:
    a = scattered(33000, 30000, count, np.float64)
    a.row = np.int32(32999 * (a.row / 33000) ** 30)
    given = sparse(a)
    for shape in [(), (2,), (7,), (13,)][: 1 + count]:
        x = random.normal(size=(30000, *shape))
        product = f"(sparse-matmul {given} {batch.array(x)})"
        expect(f"skewed product {count} {shape}", product, a @ x, 200)
    expect(f"skewed diagonal {count}", f"(sparse-diagonal {given})", a.diagonal())
    batch.case(
        f"skewed transpose {count}",
        f"(sparse->triplets (sparse-transpose {given}))",
        lambda i, j, v, e=a.T.tocsr().tocoo(): (
            np.array_equal(i, e.row) and np.array_equal(j, e.col) and close(v, e.data, 20)
        ),
    )

# From 32768 elements, a GPU builds the matrix itself.
a, wider = scattered(300, 250, 40000, np.float64), scattered(300, 900, 40000, np.float64)
for name, matrix in [
    ("triplets", sparse(a)),
    ("dense", f"(array->sparse {batch.array(a.toarray())})"),
]:
    expect(f"many {name}", f"(sparse->array {matrix})", a.toarray())
    batch.case(
        f"many {name} counted", f"(sparse-count {matrix})", lambda n, a=a: n[0] == a.tocsr().nnz
    )
expect("many transposed", f"(sparse->array (sparse-transpose {sparse(wider)}))", wider.toarray().T)
for name, wrong, part in [
    ("col", 250, "is outside"),
    ("row", -1, "is outside"),
    ("data", np.nan, "a NaN"),
]:
    parts = {
        each: getattr(a, each).astype(np.int64 if each == "col" else getattr(a, each).dtype)
        for each in ["row", "col", "data"]
    }
    parts[name][777] = wrong
    batch.error(
        f"one bad {name}",
        f"(triplets->sparse '(300 250) {' '.join(map(batch.array, parts.values()))})",
        part,
    )
places = batch.array(np.arange(100000))
batch.error(
    "of many NaNs, the first is named",
    f"(triplets->sparse '(100000 100000) {places} {places}"
    f" {batch.array(np.r_[np.ones(7), np.full(99993, np.nan)])})",
    'column" 7 7)',
)

a = scattered(6, 6, 12, np.float32)
x = random.normal(size=6)
expect("types promote", f"(sparse-matmul {sparse(a)} {batch.array(x)})", a.tocsr() @ x, 1e9)
expect(
    "a host vector is uploaded", f"(sparse-matmul {sparse(a)} {batch.array(x, 'host')})", a @ x, 1e9
)
expect(
    "a host matrix is uploaded",
    f"(sparse-matmul (sparse->device {sparse(a)} 'cpu) {batch.array(x)})",
    a @ x,
    1e9,
)
expect(
    "lists and vectors",
    "(sparse->array (triplets->sparse '(2 2) '(0 1 0) #(1 0 1) '(1 1/2 2) 'type 'f32))",
    np.float32([[0, 3], [0.5, 0]]),
)
expect(
    "indices may be whole floats, as list->array and read-csv give them",
    "(sparse->array (triplets->sparse '(2 2) (list->array '(1 0)) (list->array '(1 1)) '(3 4)))",
    np.float64([[0, 4], [0, 3]]),
)
batch.case(
    "changing the triplets later changes nothing",
    "(let* ((i (list->array '(1) 'type 's32)) (m (triplets->sparse '(2 2) i i '(5))))"
    "  (array-set! i 0 99) (let-values (((r c v) (sparse->triplets m))) (array-free! c) (array-free! v))"
    "  (values (sparse-matmul m (list->array '(1 2))) (sparse-count m)))",
    lambda y, count: close(y, [0, 10], 0) and count[0] == 1,
)
for name, arguments, part in [
    ("row too large", "'(2 3) '(0 2) '(0 0) '(1 1)", "row index of entry 1, 2, is outside"),
    ("negative column", "'(2 3) '(0) '(-1) '(1)", "column index of entry 0, -1, is outside"),
    ("index that wraps", "'(2 3) '(4294967296) '(0) '(1)", "is outside the matrix"),
    ("NaN", "'(2 3) '(1) '(2) '(+nan.0)", 'holds a NaN at this row and column" 1 2'),
    ("NaN in a sum", "'(2 3) '(1 1) '(2 2) '(+nan.0 1)", "holds a NaN"),
    ("infinity", "'(2 3) '(1) '(2) '(-inf.0)", "holds an infinity"),
    ("overflow", "'(2 3) '(1) '(2) '(1e39) 'type 'f32", "not finite in its type"),
    ("lengths", "'(2 3) '(0) '(0 1) '(1)", "differ in length"),
    ("fractional index", "'(2 3) (list->array '(0.5)) '(0) '(1)", "0.5, is not a whole number"),
    ("NaN index", "'(2 3) '(0) '(+nan.0) '(1)", "not a whole number"),
    ("complex value", "'(2 3) '(0) '(0) '(+i)", "triplets->sparse: indices and values must be"),
    ("shape", "'(2) '() '() '()", "two extents"),
    ("huge shape", "'(2 3000000000) '() '() '()", "fewer than 2147483647"),
    ("type", "'(2 2) '() '() '() 'type 's32", "f32 or f64"),
]:
    batch.error(name, f"(triplets->sparse {arguments})", part)
batch.error("dense NaN", f"(array->sparse {batch.array([[0, np.nan]])})", "holds a NaN")
batch.error(
    "product shape", f"(sparse-matmul {sparse(a)} {batch.array(x[1:])})", "row for each column"
)
batch.error("complex vector", f"(sparse-matmul {sparse(a)} {batch.array(x * 1j)})", "a real array")
batch.error("dense matrix", f"(sparse-matmul {batch.array(x)} {batch.array(x)})", "a sparse matrix")

line = scipy.sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(9, 9))
laplacian = scipy.sparse.kronsum(line, line).tocsr()
matrix = sparse(laplacian)
b = random.normal(size=81)
solution = scipy.sparse.linalg.spsolve(laplacian, b)
given = batch.array(b, "strided")
for name, operator in [
    ("sparse", matrix),
    ("dense", batch.array(laplacian.toarray())),
    ("procedure", f"(let ((m {matrix})) (lambda (v) (sparse-matmul m v)))"),
]:
    expect(
        f"conjugate gradients, {name}", f"(conjugate-gradient {operator} {given})", solution, 1e9
    )
expect("tolerance", f"(conjugate-gradient {matrix} {given} 'tolerance 1e-14)", solution, 1e3)
expect(
    "f32",
    f"(conjugate-gradient {sparse(laplacian.astype(np.float32))} {batch.array(np.float32(b))})",
    np.float32(solution),
    1e4,
)
expect(
    "an f32 right side does not limit an f64 solution",
    f"(conjugate-gradient {matrix} {batch.array(np.float32(b))} 'tolerance 1e-14)",
    scipy.sparse.linalg.spsolve(laplacian, np.float32(b).astype(float)),
    1e3,
)
for scale in [1e200, 1e-200, 0]:
    expect(
        f"b times {scale}",
        f"(conjugate-gradient {matrix} {batch.array(b * scale)})",
        solution * scale,
        1e9,
    )
expect(
    "empty system",
    f"(conjugate-gradient {sparse(scattered(0, 0, 0, float))} {batch.array(b[:0])})",
    b[:0],
)
expect(
    "a right guess needs no step",
    f"(conjugate-gradient {matrix} {given} 'initial {batch.array(solution)} 'iterations 0)",
    solution,
)
expect("a procedure may return its argument", f"(conjugate-gradient values {given})", b)
units = scipy.sparse.diags(np.geomspace(1, 1e3, 81))
hard = (units @ laplacian @ units).tocsr()
batch.error(
    "too few steps",
    f"(conjugate-gradient {sparse(hard)} {given} 'iterations 70)",
    "did not converge",
)
expect(
    "a preconditioner makes them enough",
    f"(conjugate-gradient {sparse(hard)} {given} 'iterations 70"
    f"  'preconditioner {sparse(scipy.sparse.diags(1 / hard.diagonal()))})",
    scipy.sparse.linalg.spsolve(hard, b),
    1e10,
)
for name, arguments, part in [
    (
        "indefinite",
        f"{sparse(laplacian - 4 * scipy.sparse.eye(81))} {given}",
        "matrix is not positive definite",
    ),
    ("singular", f"{sparse(0 * laplacian)} {given}", "matrix is not positive definite"),
    (
        "bad preconditioner",
        f"{matrix} {given} 'preconditioner {sparse(-laplacian)}",
        "preconditioner is not",
    ),
    ("unreachable tolerance", f"{matrix} {given} 'tolerance 1e-19", "did not converge"),
    ("NaN in b", f"{matrix} {batch.array(np.r_[b[1:], np.nan])}", "b holds a NaN"),
    ("NaN in a", f"{batch.array(np.full((81, 81), np.nan))} {given}", "holds a NaN"),
    ("NaN in a, b zero", f"{batch.array([[np.nan]])} {batch.array([0.0])}", "holds a NaN"),
    (
        "asymmetric",
        f"{sparse(laplacian + 5 * scipy.sparse.diags([1.0, -1.0], [1, -1], (81, 81)))} {given}",
        "matrix is not symmetric",
    ),
    ("complex product", f"(lambda (v) {batch.array(b * 1j)}) {given}", "must return a real vector"),
    ("sizes", f"{matrix} {batch.array(x)}", "a row for each element"),
    ("wrong product", f"(lambda (v) 1) {given}", "must return a real vector"),
]:
    batch.error(name, f"(conjugate-gradient {arguments})", part)
batch.run()
check.report()
