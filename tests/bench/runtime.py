"""Times matrix products, transfers and pipelines of untuned shapes, and ranks them by the best peer.

Usage: runtime.py [--device D] [--only REGEX] [--no-peers]
The peers are PyTorch and CuPy on a GPU, and NumPy on the CPU. Times are microseconds a call. A ratio
above 1 means that weft is faster. The last element of each result is checked against the peer's.
"""

import argparse
import collections
import math
import os
import pathlib
import re
import subprocess
import tempfile
import threading
import time

import numpy as np
from sweep.summary import summary

HERE = pathlib.Path(__file__).resolve().parent
WEFT = os.environ.get("WEFT", str(HERE.parent.parent / "build" / "weft"))
# On the CPU, the first milliseconds go to touching fresh pages.
SECONDS_FOR_A_BATCH = 0.002 if os.path.exists("/dev/nvidiactl") else 0.015
TYPES = {"f32": "f4", "f64": "f8", "c64": "c8", "c128": "c16", "s32": "i4", "s64": "i8", "u8": "u1"}
POOL = np.random.default_rng(1).uniform(0, 4, 100003).astype("f4")

# An operand's view is "T" (transposed), "S" (every other column), "C" (half of the columns) or "".
Operand = collections.namedtuple("Operand", "shape type on_host view", defaults=("",))
# The operands are a and b. A row whose result is on the host waits for each call.
Row = collections.namedtuple("Row", "name operands ours theirs waits")


def label(operand):
    return "x".join(map(str, operand.shape)) + operand.view


def product(a, b, type="f32", views=("", ""), on_host=False):
    operands = [Operand(shape, type, on_host, view) for shape, view in zip((a, b), views)]
    name = f"{'host ' * on_host}product {label(operands[0])} by {label(operands[1])} {type}"
    return Row(name, operands, "(array-matmul a b)", "down(up(a) @ up(b))" if on_host else "a @ b", on_host)


def products(large, on_host):
    """LARGE is the side of the largest square."""
    long, side = large * large // 4, large // 4

    def each(a, b, types=("f32",), views=("", "")):
        return [product(a, b, type, views, on_host) for type in types]

    real = ("f32", "f64")
    rows = each((large, large), (large,), real) + each((long, 3), (3, 3), real)
    rows += each((side // 2, 100000), (100000, side // 2)) + each((16, 100000), (100000, 16), real)
    rows += each((large, 1), (1, large)) + each((long // 16, 64), (64, 64), real)
    rows += each((64, 64), (64, long // 16)) + each((long // 16, 4, 4), (long // 16, 4, 4), real)
    rows += each((side // 4, 200, 200), (side // 4, 200, 200), real)
    rows += each((side, side), (side, side), ("c64", "c128", "s32", "s64", "u8"))
    for view in ("T", ""), ("", "T"), ("S", "C"):
        rows += each((side, side), (side, side), views=view)
    for n in (300, 500, 777, 1500) if on_host else (4, 33, 128, 300, 400, 512, 777, 1500, large - 1):
        rows += each((n, n), (n, n), real)
    if not on_host:
        rows += each((large,), (large, large), real) + each((long,), (long,), real)
        rows += each((300, 300), (300,)) + each((1000, 3), (3, 3)) + each((3, 3), (3, long))
        rows += each((10, long // 4), (long // 4, 10), real, ("T", "")) + each((large, large), (large, 8), real)
        rows += each((side * 8, 32, 32), (side * 8, 32, 32), real) + each((long // 4, 3, 3), (long // 4, 3, 1))
        rows += each((8, 8), (8, 8), ("c64", "s32")) + each((64, 2000), (2000, 64), real)
    return rows


def transfers():
    rows = []
    for shape, type, view in [((n,), "f32", "") for n in (1, 1000, 30001, 100001, 1000001, 10000001)] + [
            ((1000001,), "u8", ""), ((300, 300), "f32", "T"), ((3000, 3000), "f32", "T"), ((300, 300), "f32", "S"),
            ((3000, 3000), "f64", "S"), ((3000, 3000), "f32", "C"), ((1000000, 3), "f32", "C"),
            ((1000000, 3), "f32", "T"), ((3, 1000000), "f32", "T"), ((3000, 3000), "u8", "T")]:
        host, device = Operand(shape, type, True, view), Operand(shape, type, False, view)
        rows.append(Row(f"upload {label(host)} {type}", [host], "(array->device a)", "up(a)", True))
        rows.append(Row(f"download {label(host)} {type}", [device], "(array->host a)", "down(a)", True))
    return rows


def pipelines(large):
    rows = []
    for total, width, step in (200, 8, 1), (20000, 7, 333), (large * 25, 101, 1001), (large * 2, 2000, large):
        x, name = Operand((total, width), "f32", True), f"{total}x{width} in chunks of {step}"
        chunks, starts = f"(array-chunks a {step})", f"for i in range(0, {total}, {step})"
        rows.append(Row(f"pipeline {name}", [x, x],
                        f"(begin (pipeline-run {chunks} (lambda (x) (array* x 2)) (array-sink b)) b)",
                        f"[put(b[i:i + {step}], up(a[i:i + {step}]) * 2) {starts}] and b", True))
        rows.append(Row(f"fold {name}", [x],
                        f"(array->host (pipeline-fold {chunks} (lambda (x s) (array+ s (array-sum x 'axis 0))) 0))",
                        f"down(sum(up(a[i:i + {step}]).sum(0) {starts}))", True))
    return rows


def cuda_names():
    rows = []
    for n in 256, 4000000:
        host, device = Operand((n,), "f32", True), Operand((n,), "f32", False)
        rows.append(Row(f"cudaMemcpy to the host {n}", [host, device],
                        f"(begin (cudaMemcpy a b {4 * n} 'cudaMemcpyDefault) a)", "put(a, b) or a", True))
        rows.append(Row(f"vector-add {n}", [device, device], f"(begin (vector-add a a b {n}) b)",
                        "module.add(a, a, out=b)", False))
    return rows


def stored_shape(operand):
    if operand.view == "T":
        return operand.shape[::-1]
    return (*operand.shape[:-1], operand.shape[-1] * (2 if operand.view else 1))


def time_weft(rows, device):
    """Yield the microseconds and the last element for each row."""
    def request(row):
        operands = " ".join(f"(({' '.join(map(str, stored_shape(each)))}) {each.type} {each.view or '-'} "
                            f"{'cpu' if each.on_host else device})" for each in row.operands)
        return f"(({operands}) {row.ours} {'#t' if row.waits else '#f'})"

    with tempfile.NamedTemporaryFile(suffix=".npy") as pool:
        np.save(pool.name, POOL)
        command = [WEFT, "--device", device, HERE / "runtime.scm", pool.name, str(SECONDS_FOR_A_BATCH)]
        with subprocess.Popen(command + [request(row) for row in rows], stdout=subprocess.PIPE, text=True) as weft:
            yield from (tuple(map(float, line.split())) for line in weft.stdout)
        assert weft.returncode == 0


def peers(is_gpu):
    """For each peer, the names that the rows' expressions use."""
    if not is_gpu:
        same = np.asarray
        return {"NumPy": dict(module=np, host=same, up=same, down=same, put=np.copyto, wait=lambda: None)}
    import cupy
    import torch

    def put(to, source):
        source.get(out=to)

    def torch_put(to, source):
        to.copy_(source)

    return {"PyTorch": dict(module=torch, host=torch.from_numpy, up=torch.Tensor.cuda, down=torch.Tensor.cpu,
                            put=torch_put, wait=torch.cuda.synchronize),
            "CuPy": dict(module=cupy, host=np.asarray, up=cupy.asarray, down=cupy.asnumpy, put=put,
                         wait=cupy.cuda.Device().synchronize)}


def view_of(array, view):
    return array.T if view == "T" else array[..., ::2] if view == "S" else \
        array[..., :array.shape[-1] // 2] if view == "C" else array


def time_peer(row, stored, names):
    scope = dict(names)
    for name, operand, array in zip("ab", row.operands, stored):
        array = names["host"](array)
        scope[name] = view_of(array if operand.on_host else names["up"](array), operand.view)
    call, wait = eval(f"lambda: {row.theirs}", scope), names["wait"]

    def seconds(count):
        start = time.perf_counter()
        for _ in range(count):
            call()
            if row.waits:
                wait()
        wait()
        return (time.perf_counter() - start) / count

    result = call()
    last = complex(result[(-1,) * result.ndim].item()).real
    del result  # so that the next call finds its memory in the pool
    once = seconds(1)
    if once < SECONDS_FOR_A_BATCH:
        once = sorted(seconds(math.ceil(SECONDS_FOR_A_BATCH / once)) for _ in range(3))[1]
    return 1e6 * once, last


def values(type, shape, made={}):
    """Fresh pages cost more than most rows do, so the operands of a type share their memory."""
    size = math.prod(shape)
    if len(made.get(type, ())) < size:
        made[type] = np.resize(POOL.astype(TYPES[type]), size)
    return made[type][:size].reshape(shape)


def best_peer(row, libraries, our_last):
    stored = [values(each.type, stored_shape(each)) for each in row.operands]
    # Other rows write to an operand, and NumPy would take a matrix by its own transpose for symmetric.
    if len(stored) == 2 and ("product" not in row.name or "NumPy" in libraries):
        stored = [each.copy() for each in stored]
    times = []
    for name, names in libraries.items():
        if name == "PyTorch" and "product" in row.name and stored[0].dtype.kind in "iu":
            continue  # It has no integer product on a GPU.
        microseconds, last = time_peer(row, stored, names)
        assert math.isclose(last, our_last, rel_tol=2e-3), (row.name, name, last, our_last)
        times.append((microseconds, name))
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    parser.add_argument("--only", default="")
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    device = options.device or subprocess.check_output([WEFT, "-e", "(display (device-name))"], text=True)
    is_gpu = device != "cpu"
    large = 4000 if is_gpu else 1000
    rows = products(large, False) + (products(large, True) + transfers() if is_gpu else [])
    rows = {row.name: row for row in rows + pipelines(large) + cuda_names() if re.search(options.only, row.name)}
    # Importing takes as long as weft's rows, and touches no GPU.
    importing = threading.Thread(target=lambda: [__import__(name) for name in ("torch", "cupy")])
    if is_gpu and not options.no_peers:
        importing.start()
    ours = []
    for row, (microseconds, last) in zip(rows.values(), time_weft(rows.values(), device), strict=True):
        ours.append((row, microseconds, last))
        if options.no_peers:
            print(f"{row.name:58}{microseconds:11.1f}", flush=True)
    if options.no_peers:
        return
    if is_gpu:
        importing.join()
    libraries = peers(is_gpu)
    results = [(row.name, microseconds, *best_peer(row, libraries, last)) for row, microseconds, last in ours]
    print(f"{device:58}{'weft':>11}{'peer':>11}{'ratio':>8}")
    for name, mine, theirs, peer in sorted(results, key=lambda result: result[2] / result[1]):
        print(f"{name:58}{mine:11.1f}{theirs:11.1f}{theirs / mine:8.2f}  {peer}")
    print(summary([theirs / mine for _, mine, theirs, _ in results]))


main()
