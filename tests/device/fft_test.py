"""(weft fft) against NumPy."""

import itertools

import check
import numpy as np
from support.oracle import Batch, close

random = np.random.default_rng(11)
batch = Batch("(weft fft)")
layouts = itertools.cycle(["dense", "strided", "dense", "column-major", "dense"])
ORACLES = {
    "fft": np.fft.fftn,
    "inverse-fft": np.fft.ifftn,
    "real-fft": np.fft.rfftn,
    "inverse-real-fft": np.fft.irfftn,
}


def listed(items):
    return "'(" + " ".join(map(str, items)) + ")"


def signal(shape, dtype):
    values = random.normal(size=shape)
    is_complex = np.issubdtype(dtype, np.complexfloating)
    return (values + 1j * random.normal(size=shape) if is_complex else values).astype(dtype)


def compare(procedure, a, axes=(-1,), shape=None, norm="backward", layout=None):
    is_single = a.dtype in (np.float32, np.complex64)
    types = (np.float32, np.float64) if procedure == "inverse-real-fft" else (np.complex64, complex)
    expected = ORACLES[procedure](a.astype(np.result_type(a, np.float64)), shape, axes, norm)
    options = f"'axes {listed(axes)} 'norm '{norm}" + (f" 'shape {listed(shape)}" if shape else "")
    batch.case(
        f"{procedure} {a.dtype} {a.shape} {options}",
        f"({procedure} {batch.array(a, layout or next(layouts))} {options})",
        lambda got: got.dtype == types[not is_single] and close(got, expected, 20),
    )


def compare_all(shape, axes, real, complex_, **options):
    for procedure in ["fft", "inverse-fft"]:
        compare(procedure, signal(shape, complex_), axes, **options)
        compare(procedure, signal(shape, real), axes, **options)
    compare("real-fft", signal(shape, real), axes, **options)
    # A random half spectrum belongs to no real signal, so this also checks what is dropped.
    lengths = [shape[axis] for axis in axes]
    half = list(shape)
    half[axes[-1]] = lengths[-1] // 2 + 1
    compare("inverse-real-fft", signal(half, complex_), axes, shape=lengths, **options)


DOUBLE, SINGLE = (np.float64, np.complex128), (np.float32, np.complex64)
for types in [DOUBLE, SINGLE]:
    # On CUDA, up to 1024 points with small factors take one kernel, and the rest cuFFT.
    for length in [1, 2, 12, 97, 961, 1024]:
        compare_all((length,), (-1,), *types)
    compare_all((6, 10), (0, 1), *types, norm="ortho")
    compare_all((2, 4, 5, 6), (1, 2, 3), *types, norm="forward")
    # Long enough for the host to fold it into a matrix.
    compare_all((18000,), (0,), *types, layout="dense")
# From 32768 elements, OpenCL uses VkFFT.
compare_all((3, 20, 35, 32), (1, 2, 3), *SINGLE)
compare_all((700, 97), (1,), *DOUBLE, norm="ortho")
compare_all((2, 16384), (1,), *DOUBLE, layout="strided")
compare_all((16875,), (0,), *SINGLE)
compare_all((70, 300), (0, 1), *SINGLE)
compare_all((5, 3, 7), (0,), *DOUBLE)
compare_all((5, 4, 7), (2, 0), *DOUBLE)
compare_all((129, 6, 4), (2, 1), *DOUBLE)
compare_all((37, 1, 2), (0, 1, 2), *SINGLE)
compare_all((3, 1, 5), (0, 1, 2), *DOUBLE)
# cuFFT takes these as they lie, without a copy.
compare_all((75, 131), (0,), *SINGLE, layout="dense")
compare_all((12, 10, 129), (0, 1), *DOUBLE, layout="dense", norm="ortho")
compare_all((131, 30), (1,), *SINGLE, layout="column-major")
compare_all((200, 1), (1,), *DOUBLE)
compare_all((0, 8), (1,), *DOUBLE)
compare_all((16411,), (0,), *DOUBLE)
for procedure in ORACLES:
    compare(procedure, signal((5, 8), np.float64), (0, 1), shape=(9, 3))
    compare(procedure, signal((5, 8), np.float32), (0, 1), shape=(2, 20))
    compare(procedure, random.integers(-9, 9, (3, 6)))

a = signal((4, 6), np.float64)
for expression, expected in [
    ("(fft {})", np.fft.fft(a)),
    ("(fft {} 'axes 0 'shape 7)", np.fft.fft(a, 7, 0)),
    ("(fft {} 'shape '(4 6))", np.fft.fft2(a)),
    ("(inverse-real-fft (real-fft {}))", a),
    ("(fft (array-slice (array-reshape {} '(24)) 0 1 9))", np.fft.fft(a.ravel()[1:9])),
    ("(real-fft (array-slice (array-reshape {} '(24)) 0 1 9))", np.fft.rfft(a.ravel()[1:9])),
    ("(fft (array-slice {} 1 0 0) 'shape 3)", np.zeros((4, 3))),
    ("(fft-shift (array-slice {} 1 0 5))", np.fft.fftshift(a[:, :5])),
    ("(inverse-fft-shift (array-slice {} 1 0 5) 'axes 1)", np.fft.ifftshift(a[:, :5], 1)),
    ("(fft-frequencies 5 'spacing 0.1)", np.fft.fftfreq(5, 0.1)),
    ("(fft-frequencies 6)", np.fft.fftfreq(6)),
    ("(real-fft-frequencies 6 'spacing 2)", np.fft.rfftfreq(6, 2)),
]:
    batch.case(expression, expression.format(batch.array(a)), lambda x, e=expected: close(x, e, 20))
batch.case(
    "more lengths than the plan cache holds",
    f"(do ((a {batch.array(np.tile(a, (33, 1)))}) (n 2 (+ n 1))) ((= n 37) (fft a 'shape 2))"
    "  (fft a 'shape n))",
    lambda x: close(x, np.fft.fft(np.tile(a, (33, 1)), 2), 20),
)

for value in [np.nan, np.inf]:
    bad = a.copy()
    bad[3, 4] = value
    for procedure, values in itertools.product(ORACLES, [bad, np.r_[np.ones((200, 6)), bad]]):
        for given in [batch.array(values), f"{batch.array(values.T)} 'axes 0"]:
            batch.error(f"{procedure} {value}", f"({procedure} {given})", "a NaN or an infinity")
    batch.case(
        f"{value} passes on request",
        f"(inverse-fft {batch.array(bad)} 'check-finite #f)",
        lambda x: close(x[:3], np.fft.ifft(a[:3]), 20) and not np.isfinite(x[3]).any(),
    )
imaginary_nan = batch.array([1, complex(1, np.nan), 1])
batch.error("imaginary NaN", f"(inverse-real-fft {imaginary_nan})", "a NaN or an infinity")
given = batch.array(a)
batch.error("empty", f"(fft {batch.array(np.zeros(0))})", "must be a positive integer")
batch.error("zero length", f"(fft {given} 'shape 0)", "must be a positive integer")
batch.error("complex input", f"(real-fft {batch.array(a * 1j)})", "must be a real array")
batch.error("axis", f"(fft {given} 'axes 2)", "axis")
batch.error("axis twice", f"(fft {given} 'axes '(1 -1))", "given twice")
batch.error("four axes", f"(fft {given} 'axes '(0 1 2 3))", "one to three")
batch.error("lengths", f"(fft {given} 'axes '(0 1) 'shape 4)", "one length for each")
batch.error("norm", f"(fft {given} 'norm 'unit)", "backward, ortho or forward")
batch.error("frequencies", "(fft-frequencies 0)", "positive integer")
batch.error("whole frequencies", "(fft-frequencies 4 'type 's32)", "f32 or f64")
batch.error("shift axis", f"(fft-shift {given} 'axes 2)", "fft-shift: axis out of range")
batch.run()
check.report()
