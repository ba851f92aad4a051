"""The generators of (weft statistics) against SciPy's distributions and the copulas' formulas."""

import check
import numpy as np
from scipy import stats
from support import oracle

COUNT = 40000
batch = oracle.Batch("(weft statistics)")


def follows(values, distribution):
    return stats.kstest(values.ravel(), distribution.cdf).pvalue > 1e-4


def follows_counts(values, distribution):
    points, counts = np.unique(values, return_counts=True)
    gap = np.abs(np.cumsum(counts) / len(values) - distribution.cdf(points)).max()
    spread = abs(values.var() - distribution.var()) <= 0.05 * distribution.var()
    return (points == points.round()).all() and gap < 2.2 / np.sqrt(len(values)) and spread


def case(name, arguments, judge):
    call = f"({name} {COUNT} {arguments} 'seed {len(batch.cases)})"
    batch.case(call, call, judge)


for name, arguments, distribution in [
    ("exponential", "'rate 4", stats.expon(scale=0.25)),
    *[("gamma", f"{a} 'scale 2", stats.gamma(a, scale=2)) for a in (0.05, 0.7, 1, 6.5, 1e9)],
    *[("beta", f"{a} {b}", stats.beta(a, b)) for a, b in ((0.5, 0.5), (2, 5), (300, 0.8))],
    *[("t", f"{degrees}", stats.t(degrees)) for degrees in (0.5, 1, 5, 1e6)],
]:
    case(f"random-{name}", arguments, lambda values, law=distribution: follows(values, law))

for name, arguments, distribution in [
    *[("poisson", f"{mean}", stats.poisson(mean)) for mean in (0, 0.3, 9.9, 10, 75, 1e9)],
    *[
        ("binomial", f"{n} {p}", stats.binom(n, p))
        for n, p in ((1, 0.5), (30, 0.2), (20, 0.5), (500, 0.93), (10**9, 0.3), (7, 1), (7, 0))
    ],
]:
    case(f"random-{name}", arguments, lambda values, law=distribution: follows_counts(values, law))

covariance = np.array([[4, 1.2, -1], [1.2, 1, 0], [-1, 0, 2]])
matrix = batch.array(covariance)


def lengths(rows):
    return np.einsum("ij,jk,ik->i", rows, np.linalg.inv(covariance), rows)


case(
    "random-multivariate-normal",
    f"{matrix} 'mean '(1 2 3)",
    lambda rows: np.allclose(np.cov(rows.T), covariance, atol=0.1)
    and follows(lengths(rows - [1, 2, 3]), stats.chi2(3)),
)
case("random-multivariate-t", f"{matrix} 4", lambda rows: follows(lengths(rows) / 3, stats.f(3, 4)))
case(
    "random-multivariate-normal",
    "'((1 2) (2 4))",
    lambda rows: np.allclose(2 * rows[:, 0], rows[:, 1]) and follows(rows[:, 0], stats.norm()),
)
case(
    "random-mixture",
    "'(1 0 3) (map (lambda (k) (lambda (n) (random-uniform (list n 2) 'low k 'high (+ k 1)))) '(0 1 2))",
    lambda rows: (rows[:, 0] // 1 == rows[:, 1] // 1).all()
    and np.allclose(np.bincount(rows[:, 0].astype(int)) / COUNT, [0.25, 0, 0.75], atol=0.01),
)


def has_copula(rows, formula):
    points = np.random.default_rng(1).uniform(0.05, 0.95, (30, rows.shape[1]))
    gaps = [(rows <= point).all(1).mean() - formula(point) for point in points]
    return np.abs(gaps).max() < 0.01 and all(follows(column, stats.uniform()) for column in rows.T)


def clayton(theta):
    return lambda u: max((u**-theta).sum() - len(u) + 1, 0) ** (-1 / theta)


def frank(theta):
    def formula(u):
        return -np.log1p(np.expm1(-theta * u).prod() / np.expm1(-theta) ** (len(u) - 1)) / theta

    return formula


normal = stats.multivariate_normal(cov=[[1, -0.6], [-0.6, 1]])
for name, arguments, formula in [
    ("gaussian", "'((1 -0.6) (-0.6 1))", lambda u: normal.cdf(stats.norm.ppf(u))),
    *[("clayton", f"{d} {t}", clayton(t)) for d, t in ((3, 2), (2, 0.1), (2, 100), (2, -0.5))],
    *[("frank", f"{d} {t}", frank(t)) for d, t in ((3, 4), (2, 0.5), (2, 25), (2, -6))],
    ("frank", "2 700", np.min),
    ("clayton", "3 0", np.prod),
]:
    case(f"random-{name}-copula", arguments, lambda rows, c=formula: has_copula(rows, c))

batch.case(
    "a seed repeats, and draws without one differ",
    "(values (random-t '(4 2) 3 'seed 1) (random-t '(4 2) 3 'seed 1) (random-t 8 3) (random-t 8 3))",
    lambda a, b, c, d: a.shape == (4, 2) and (a == b).all() and (c != d).all(),
)
batch.case("f32", "(random-exponential 5 'type 'f32)", lambda values: values.dtype == np.float32)

for call in "clayton-copula 15000000 2 2", "frank-copula 15000000 2 0":
    batch.case(
        f"{call} stays inside (0, 1) in f32",
        f"""(let ((u (random-{call} 'type 'f32 'seed 2)))
              (list->array (list (array-min u) (array-max u))))""",
        lambda ends: 0 < ends[0] and ends[1] < 1,
    )

grid = np.linspace(0, 1, 30)
for name, matrix in [
    ("a smooth process", np.exp(-((grid[:, None] - grid) ** 2) / 0.1)),
    ("singular in f32", np.cov(np.random.default_rng(1).standard_normal((8, 4))).astype("f4")),
    ("extreme variances", np.diag([1e-200, 1e200])),
]:
    batch.case(
        name,
        f"(random-multivariate-normal {COUNT} {batch.array(matrix)} 'seed 1)",
        lambda rows, c=matrix, s=np.sqrt(np.diag(matrix)): np.allclose(
            np.cov((rows / s).T), c / np.outer(s, s), 0, 0.03
        ),
    )

for expression, part in [
    ("(random-gamma 3 0)", "alpha must be a positive real"),
    ("(random-t '(-1) 3)", "a shape must be"),
    ("(random-poisson 3 +nan.0)", "the mean must be"),
    ("(random-binomial 3 2.5 0.5)", "the trials must be"),
    ("(random-binomial 3 2 1.5)", "the chance must be"),
    ("(random-beta 3 1 1 'type 's32)", "f32 or f64"),
    ("(random-multivariate-normal 3 '((1 2) (2 1)))", "not positive semi-definite"),
    ("(random-multivariate-normal 3 '((1 0.5) (0 1)))", "not symmetric"),
    ("(random-multivariate-normal 3 '((1 0)))", "must be square"),
    ("(random-multivariate-normal 3 '((1)) 'mean '(1 2))", "one for each dimension"),
    ("(random-gaussian-copula 3 '((2)))", "ones on its diagonal"),
    ("(random-clayton-copula 3 3 -0.2)", "theta must be"),
    ("(random-mixture 3 '(1) (list (lambda (n) (random-normal 2))))", "the rows asked for"),
]:
    batch.error(expression, expression, part)
batch.case(
    "a mixture of booleans and reals",
    """(random-mixture 99 '(1 1)
         (list (lambda (rows) (array-map positive? (random-normal rows)))
               (lambda (rows) (random-uniform rows 'low 2 'high 3))) 'seed 1)""",
    lambda x: x.dtype == np.float64 and set(np.floor(x)) == {0, 1, 2},
)
batch.run()
check.report()
