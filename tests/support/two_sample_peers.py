"""What tests/bench/two_sample.py times weft against: SciPy on the CPU, and PyTorch on a GPU.

A peer's methods are named after weft's side in two_sample.scm, and take the same arguments. Each
returns a dictionary of the ways to do that work, as procedures that give the result.
"""

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

DIFFERENCES = "kolmogorov-smirnov", "kuiper", "cramer-von-mises", "anderson-darling"


class Peer:
    """The statistics as matrix products, for an array library `xp` with NumPy's names."""

    def points(self, first, n, dimensions, form):
        x = self.pool[first * dimensions : (first + n) * dimensions].reshape(n, dimensions)
        if form in ("ties", "s32"):
            x = self.xp.floor(x)
        if form == "strided":
            return self.dense(x.T).T
        return self.cast(x, {"f32": "float32", "s32": "int32"}.get(form, "float64"))

    def sums(self, weights, labels):
        over_x = labels @ weights
        xx, with_x = (over_x * labels).sum(-1), over_x.sum(-1)
        return xx, with_x - xx, weights.sum() - 2 * with_x + xx

    def differences(self, name, z, labels, n, m):
        xp, total = self.xp, n + m
        signs = labels * (1 / n + 1 / m) - 1 / m
        if z.shape[1] == 1:
            ordered = z[xp.argsort(z[:, 0]), 0]
            ends = xp.searchsorted(ordered, ordered, side="right")
            gaps, below = xp.cumsum(signs[:, xp.argsort(z[:, 0])], 1), ends / total
            if name == "energy":
                return 2 * n * m / total * (gaps[:, :-1] ** 2 @ xp.diff(ordered))
            gaps = gaps[:, ends - 1]
        else:
            flags = z[:, None, 0] <= z[None, :, 0]
            for k in range(1, z.shape[1]):
                flags &= z[:, None, k] <= z[None, :, k]
            flags = self.like(flags, z)
            gaps, below = signs @ flags, flags.mean(0)
        if name == "kolmogorov-smirnov":
            return xp.amax(abs(gaps), 1)
        if name == "kuiper":
            return xp.amax(gaps, 1).clip(0, None) - xp.amin(gaps, 1).clip(None, 0)
        weights = 1 if name == "cramer-von-mises" else 1 / (below * (1 - below)).clip(1e-9, None)
        return n * m / total**2 * (gaps**2 * weights).sum(1)

    def values(self, name, z, labels, n, m):
        xp = self.xp
        if name in DIFFERENCES or (name == "energy" and z.shape[1] == 1):
            return self.differences(name, z, labels, n, m)
        if name.startswith("nearest"):
            near = labels[:, self.nearest(z, int(name[-1]) + 1)[:, 1:]]
            return (near.sum(2) * labels).sum(1) / n + ((1 - near).sum(2) * (1 - labels)).sum(1) / m
        distances = self.gram(z, z)
        distances.reshape(-1)[:: n + m + 1] = 0
        if name == "friedman-rafsky":
            starts, ends = minimum_spanning_tree(self.host(distances)).nonzero()
            return -abs(labels[:, starts] - labels[:, ends]).sum(1)
        if name == "biswas-ghosh":
            xx, xy, yy = self.sums(distances, labels)
            return (xx / n / (n - 1) - xy / n / m) ** 2 + (yy / m / (m - 1) - xy / n / m) ** 2
        factor = {"mmd": -1, "aslan-zech": 0.5, "energy": n * m / (n + m)}.get(name, n * m / (n + m) / 2)
        if name == "mmd":
            distances = xp.exp(-0.5 * (distances / xp.median(distances)) ** 2)
        elif name == "aslan-zech":
            distances = xp.log(distances + (distances == 0))
        signs = labels * (1 / n + 1 / m) - 1 / m
        return -factor * ((signs @ distances) * signs).sum(-1)

    def test(self, name, n, m, dimensions, permutations, form):
        x, y = self.points(0, n, dimensions, form), self.points(n, m, dimensions, form)

        def run(type_name):
            z = self.cast(self.xp.concatenate([x, y]), type_name)
            values = self.values(name, z, self.like(self.labels((permutations + 1,), n, m), z), n, m)
            float((values >= values[0]).sum())
            return values[0]

        return {"f64": lambda: run("float64")} | ({"f32": lambda: run("float32")} if form == "f32" else {})

    def energy_tests(self, batch, n, dimensions, type_name):
        z = self.normal((*batch, 2 * n, dimensions), type_name)
        z[..., n:, :] += 0.05
        signs = self.like(self.labels((*batch, 1001), n, n), z)
        signs -= 0.5
        values = ((signs @ self.gram(z, z)) * signs).sum(-1)
        return self.host((values <= values[..., :1]).sum(-1))

    def alone(self, n, dimensions, batch=()):
        return {
            name: lambda name=name: self.energy_tests(batch, n, dimensions, name)
            for name in ("float64", "float32")
        }

    def distances(self, metric, n, m, dimensions, form):
        x = self.points(0, n, dimensions, form)
        y = x if m == "self" else self.points(n, m, dimensions, form)
        if form == "s32":
            return {"cast": lambda: self.gram(self.cast(x, "float64"), self.cast(y, "float64"))}
        ways = self.exact_distances(metric, x, y)
        if metric == "euclidean":
            ways["inexact"] = lambda: self.gram(x, y)
        if metric == "squared":
            ways["inexact"] = lambda: (x * x).sum(1)[:, None] + (y * y).sum(1) + x @ (-2 * y).T
        if metric == "cosine":

            def unit(z):
                return z / self.xp.sqrt((z * z).sum(1))[:, None]

            ways["inexact"] = lambda: 1 - unit(x) @ unit(y).T
        return ways

    def correlation(self, size):
        steps = self.like(self.array(np.arange(size)), self.pool)
        return 0.5 ** abs(steps - steps[:, None])

    def correlated(self, count, matrix):
        return self.normal((count, len(matrix)), "float64") @ self.xp.linalg.cholesky(matrix).T

    def new_covariances(self, count, size):
        matrix = self.correlation(size)
        return {"Cholesky": lambda: self.correlated(count, matrix * 2)}

    def mixture(self, count):
        def run():
            choices = self.xp.searchsorted(limits, self.uniform((count,)))
            result = self.full((count, 10), 0.0)
            for mean in range(3):
                chosen = choices == mean
                result[chosen] = self.normal((int(chosen.sum()), 10), "float64") + mean
            return result

        limits = self.array(np.array([1 / 6, 1 / 2]))
        return {"masks": run}

    def draws(self, generator, count, *arguments):
        xp, name = self.xp, generator.removeprefix("random-")
        matrix = arguments and isinstance(arguments[0], tuple) and self.correlation(arguments[0][1])

        def frailty_copula(dimensions, theta):
            shape = count, dimensions
            exponentials = -xp.log(self.uniform(shape))
            if name == "clayton-copula":
                return (1 + exponentials / self.gamma((count, 1), 1 / theta)) ** (-1 / theta)
            ratio = xp.log(-xp.expm1(-theta * self.uniform((count, 1))))
            frailty = xp.floor(1 + xp.log(self.uniform((count, 1))) / ratio)
            return xp.log1p(np.expm1(-theta) * xp.exp(-exponentials / frailty)) / -theta

        rows = {
            "multivariate-normal": lambda size: self.correlated(count, matrix),
            "multivariate-t": lambda size, degrees: self.correlated(count, matrix)
            / xp.sqrt(self.gamma((count, 1), degrees / 2) * (2 / degrees)),
            "gaussian-copula": lambda size: self.normal_chance(self.correlated(count, matrix)),
            "clayton-copula": frailty_copula,
            "frank-copula": frailty_copula,
        }
        if name in rows:
            return {name: lambda: rows[name](*arguments)}
        return {name: lambda: getattr(self, name)((count,), *arguments)}


class SciPy(Peer):
    xp = np
    full = staticmethod(np.full)
    array = host = staticmethod(np.asarray)
    dense = staticmethod(np.ascontiguousarray)

    def __init__(self, pool):
        from scipy import spatial, special

        self.pool, self.spatial, self.normal_chance = pool, spatial, special.ndtr
        random = self.random = np.random.default_rng()
        self.uniform, self.exponential = random.random, random.standard_exponential
        self.normal = lambda shape, type_name: random.standard_normal(shape, type_name)
        for name in "standard_gamma", "standard_t", "beta", "binomial", "poisson":
            draw = getattr(random, name)
            setattr(self, name.removeprefix("standard_"), lambda shape, *rest, draw=draw: draw(*rest, shape))

    def cast(self, x, type_name):
        return x.astype(type_name, copy=False)

    def like(self, x, other):
        return self.cast(x, other.dtype)

    def wait(self):
        pass

    def labels(self, shape, n, m):
        labels = np.tile(np.repeat([1.0, 0.0], [n, m]), (*shape, 1))
        self.random.permuted(labels[..., 1:, :], axis=-1, out=labels[..., 1:, :])
        return labels

    def gram(self, x, y):
        squares = x @ (-2 * y.T)
        squares += (y * y).sum(1)
        squares += (x * x).sum(1)[:, None]
        return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)

    def nearest(self, z, k):
        return self.spatial.KDTree(z).query(z, k, workers=-1)[1]

    def exact_distances(self, metric, x, y):
        name = {"squared": "sqeuclidean", "manhattan": "cityblock"}.get(metric, metric)
        return {"cdist": lambda: self.spatial.distance.cdist(x, y, name)}

    def neighbours(self, k, n, m, dimensions):
        x, y = self.points(0, n, dimensions, "f64"), self.points(n, m, dimensions, "f64")
        if dimensions < 10:
            return {"KDTree": lambda: self.spatial.KDTree(y).query(x, k, workers=-1)[0]}
        return {"inexact": lambda: np.sort(np.partition(self.gram(x, y), k - 1)[:, :k])}


class PyTorch(Peer):
    def __init__(self, pool):
        import torch

        self.xp, self.pool = torch, torch.from_numpy(pool).cuda()
        self.wait, self.gram, self.normal_chance = torch.cuda.synchronize, torch.cdist, torch.special.ndtr
        self.dense = torch.Tensor.contiguous

    def array(self, x):
        return self.xp.from_numpy(x).cuda()

    def host(self, x):
        return x.cpu().numpy()

    def cast(self, x, type_name):
        return x.to(getattr(self.xp, type_name))

    def like(self, x, other):
        return x.to(other.dtype)

    def full(self, shape, value):
        return self.pool.new_full(shape, value)

    def uniform(self, shape):
        return self.pool.new_empty(shape).uniform_()

    def normal(self, shape, type_name):
        return self.xp.randn(shape, device="cuda", dtype=getattr(self.xp, type_name))

    def exponential(self, shape):
        return self.pool.new_empty(shape).exponential_()

    def gamma(self, shape, alpha):
        return self.xp._standard_gamma(self.full(shape, alpha))

    def beta(self, shape, alpha, beta):
        x = self.gamma(shape, alpha)
        return x / (x + self.gamma(shape, beta))

    def t(self, shape, degrees):
        return self.normal(shape, "float64") * (self.gamma(shape, degrees / 2) * (2 / degrees)).rsqrt()

    def binomial(self, shape, trials, p):
        return self.xp.binomial(self.full(shape, trials), self.full(shape, p))

    def poisson(self, shape, mean):
        return self.xp.poisson(self.full(shape, mean))

    def labels(self, shape, n, m):
        ranks = self.xp.rand(*shape, n + m, device="cuda").argsort(-1)
        ranks[..., 0, :] = self.xp.arange(n + m, device="cuda")
        return ranks < n

    def nearest(self, z, k):
        return self.gram(z, z).topk(k, largest=False)[1]

    def exact_distances(self, metric, x, y):
        power = {"manhattan": 1, "chebyshev": np.inf}.get(metric)
        return {"cdist": lambda: self.xp.cdist(x, y, power)} if power else {}

    def neighbours(self, k, n, m, dimensions):
        x, y = self.points(0, n, dimensions, "f64"), self.points(n, m, dimensions, "f64")
        return {"inexact": lambda: self.gram(x, y).topk(k, largest=False)[0]}
