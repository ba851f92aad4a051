"""CSV, .npy and .npz files and plots beside the fastest peer that is installed, and a study on two MPI ranks.

Usage: files.py [PART ...], from csv, large, shapes, writing, npy, kinds, npz, plots and mpi. With no argument it
runs them all; large needs 1 GB of disk. The peers are NumPy, pandas, polars, pyarrow and matplotlib.
"""

import importlib
import os
import pathlib
import sys
import tempfile
import time

import numpy

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parent.parent))
import check
from support import mpi
from sweep.summary import summary

REPEATS = 3
RESULTS = []
ONE_THREAD = {"WEFT_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
TIMER = """(define (best repeats trims? thunk)
  (do ((k 0 (+ k 1))
       (least +inf.0 (let* ((start (current-jiffy)) (result (thunk)) (end (current-jiffy)))
                       (when (array? result) (array-free! result) (when trims? (device-trim! (device 'cpu))))
                       (min least (/ (- end start) 1e9)))))
      ((= k repeats) least)))"""
STUDY = """(define (study replicates)
  (power-study (lambda () (values (random-normal '(300 10)) (random-normal '(300 10) 'mean 0.05)))
               'replicates replicates 'permutations 999 'seed 1))
(study 20)
(define start (current-jiffy))
(study 2000)
(display (/ (- (current-jiffy) start) 1e9))"""


def installed(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


pandas, polars, arrow, arrow_csv = map(installed, ("pandas", "polars", "pyarrow", "pyarrow.csv"))


def best(function, repeats=REPEATS):
    def once():
        start = time.perf_counter()
        function()
        return time.perf_counter() - start

    return min(once() for _ in range(repeats))


def weft(*expressions, **environment):
    options = [part for text in expressions[:-1] for part in ("-e", text)]
    result = check.weft("--device", "cpu", *options, "-p", expressions[-1], env=environment)
    assert result.returncode == 0, result.stderr
    return result.stdout


def weft_seconds(expression, *setup, repeats=REPEATS, trims=True, **environment):
    """With TRIMS, each result has fresh memory, as malloc gives NumPy for anything over 32 MiB."""
    return float(weft(TIMER, *setup, f"(best {repeats} {'#t' if trims else '#f'} (lambda () {expression}))", **environment))


def weft_peak_bytes(expression):
    status = "(call-with-input-file \"/proc/self/status\" (lambda (port) (read-string 4000 port)))"
    return 1024 * int(weft(expression, status).split("VmHWM:")[1].split()[1])


def row(name, seconds, peers):
    ratios = "".join(f"  {peer} {1000 * value:.3f} ({value / seconds:4.1f}x)" for peer, value in peers.items())
    print(f"{name:34} weft {1000 * seconds:8.3f} ms{ratios}", flush=True)
    if peers:
        peer = min(peers, key=peers.get)
        RESULTS.append((peers[peer] / seconds, name, peer))


def make_csv(path, megabytes, columns, form, scale=1):
    block = numpy.random.default_rng(1).normal(size=(200000 // columns, columns)) * scale
    numpy.savetxt(path, block, fmt=form, delimiter=",")
    text = path.read_bytes()
    copies = round(megabytes * 1e6 / len(text))
    with path.open("wb") as file:
        file.write(",".join(f"v{k}" for k in range(columns)).encode() + b"\n")
        for _ in range(copies):
            file.write(text)
    return copies * block.size * 8


def table_readers(path, columns=None):
    """Each gives a matrix, as read-csv does."""
    readers = {}
    if pandas:
        readers["pandas"] = lambda: pandas.read_csv(path, usecols=columns).to_numpy()
    if polars:
        readers["polars"] = lambda: polars.read_csv(path, columns=columns).to_numpy()
    if arrow:
        options = arrow_csv.ConvertOptions(include_columns=columns)
        readers["pyarrow"] = lambda: numpy.stack([each.to_numpy() for each in arrow_csv.read_csv(path, convert_options=options).columns])
    return readers


def reading_peers(path, repeats=REPEATS):
    readers = {"loadtxt": lambda: numpy.loadtxt(path, delimiter=",", skiprows=1)} | table_readers(path)
    return {peer: best(read, repeats) for peer, read in readers.items()}


def report_memory(path, result_bytes):
    extra = weft_peak_bytes(f'(read-csv "{path}")') - weft_peak_bytes("(make-array 1)")
    print(f"  peak memory {extra / 1e6:.0f} MB for a result of {result_bytes / 1e6:.0f} MB ({extra / result_bytes:.2f}x)")


def time_csv(folder):
    path = folder / "table.csv"
    for name, *shape in [("17 digits x 10", 10, "%.17g"), ("6 decimals x 10", 10, "%.6f"), ("integers x 100", 100, "%d", 100), ("4 decimals x 1", 1, "%.4f")]:
        result_bytes = make_csv(path, 100, *shape)
        call = f'(read-csv "{path}")'
        row(f"read 100 MB, {name}", weft_seconds(call), reading_peers(path, 2))
        print(f"  on one thread {weft_seconds(call, WEFT_THREADS='1'):.3f} s")
        report_memory(path, result_bytes)
    numpy.savetxt(path, numpy.random.default_rng(1).normal(size=(150, 4)), fmt="%.2f", delimiter=",", header="a,b,c,d", comments="")
    row("read 150 x 4", weft_seconds(f'(read-csv "{path}")', repeats=50), reading_peers(path, 50))


def time_shapes(folder):
    path, result = folder / "table.csv", folder / "table.npy"
    generator = numpy.random.default_rng(1)

    def cells(form, count):
        return ",".join(form % number for number in generator.normal(size=count) * 100)

    def sparse(missing):
        return ",".join(missing if generator.random() < 0.8 else cells("%.3f", 1) for _ in range(19)) + ",1.5"

    for name, width, line, options, columns in [
        ("5,000 columns", 5000, lambda: cells("%.3f", 5000), "", None),
        ("one digit", 1, lambda: str(generator.integers(10)), "", None),
        ("quoted numbers", 10, lambda: cells('"%.4f"', 10), "", None),
        ("30 digits", 5, lambda: cells("%.30f", 5), "", None),
        ("mostly empty", 20, lambda: sparse(""), "'missing +nan.0", None),
        ("a code for missing", 10, lambda: cells("%.4f", 10), "'missing 0 'missing-text '(\"-999\")", None),
        ("2 of 50 columns", 50, lambda: cells("%.4f", 50), "'columns '(v3 v40)", ["v3", "v40"]),
        ("mostly text", 6, lambda: f'patient {cells("%d", 1)},2024-05-03,"Smith, ""Jo""",Ünïcode,some longer remark,{cells("%.2f", 1)}', "'columns 'numeric", ["v5"]),
        ("text over lines", 2, lambda: f'"a note\nover two lines",{cells("%.2f", 1)}', "'columns 'numeric", ["v1"]),
    ]:
        block = "".join(line() + "\n" for _ in range(1 + 10000 // width))
        path.write_text(",".join(f"v{k}" for k in range(width)) + "\n" + block * (20000000 // len(block)), encoding="utf-8")
        call, readers = f'(read-csv "{path}" {options})', table_readers(path, columns)
        if name == "text over lines":
            readers.pop("pyarrow", None)  # it needs to be told
        if pandas:
            weft(f'(write-npy {call} "{result}")')
            assert numpy.allclose(numpy.load(result), readers["pandas"](), equal_nan=True), name
        row(f"read 20 MB, {name}", weft_seconds(call), {peer: best(read, 2) for peer, read in readers.items() if peer != "pandas" or not polars})
    path.write_text("a,b\n1,2\n3,4\n")
    row("read 2 x 2", weft_seconds(f'(read-csv "{path}")', repeats=50), reading_peers(path, 50))


def time_writing(folder):
    path, source = folder / "table.csv", folder / "table.npy"
    generator = numpy.random.default_rng(1)

    def peers(columns, repeats=2):
        writers = {"pandas": lambda frame=pandas.DataFrame(columns): frame.to_csv(path, index=False)} if pandas and not polars else {}
        if polars:
            writers["polars"] = lambda frame=polars.DataFrame(columns): frame.write_csv(path)
        if arrow:
            writers["pyarrow"] = lambda table=arrow.table(columns): arrow_csv.write_csv(table, path)
        return {peer: best(write, repeats) for peer, write in writers.items()}

    for name, values in {
        "10^6 doubles": generator.normal(size=(100000, 10)),
        "5,000 columns": generator.normal(size=(200, 5000)),
        "short decimals": generator.normal(size=(1000000, 1)).round(2),
        "f32": generator.normal(size=(100000, 10)).astype("f4"),
        "integers": generator.integers(-9999, 9999, (100000, 10)),
        "2 x 2": numpy.eye(2),
    }.items():
        numpy.save(source, values)
        repeats = 50 if values.size < 100 else 2
        row(f"write {name}", weft_seconds(f'(write-csv x "{path}")', f'(define x (read-npy "{source}"))', repeats=repeats + 1),
            peers({f"v{k}": column for k, column in enumerate(values.T)}, repeats))
    for count, width in (100000, 4), (1000, 400):
        rows = f"""(define x (list-tabulate {count} (lambda (i) (list-tabulate {width} (lambda (k)
                     (cons (string->symbol (string-append "v" (number->string k))) (if (odd? k) (/ i 8.) "some text")))))))"""
        row(f"write {count} rows of {width} keys", weft_seconds(f'(write-csv x "{path}")', "(import (srfi 1))", rows),
            peers({f"v{k}": numpy.arange(count) / 8 if k % 2 else ["some text"] * count for k in range(width)}))


def time_large(folder):
    path = folder / "table.csv"
    seconds = []
    for megabytes in (100, 1000):
        result_bytes = make_csv(path, megabytes, 10, "%.17g")
        seconds.append(weft_seconds(f'(read-csv "{path}")'))
        row(f"read {megabytes} MB", seconds[-1], {})
        report_memory(path, result_bytes)
    print(f"  ten times the size takes {seconds[1] / seconds[0]:.1f} times as long")


def time_npy(folder):
    path = folder / "array.npy"
    values = numpy.ones(1 << 25)
    numpy.save(path, values)

    def plain_read():
        with path.open("rb", buffering=0) as file:
            file.readinto(numpy.empty(path.stat().st_size, "u1"))

    row("read-npy 256 MiB", weft_seconds(f'(read-npy "{path}")'), {"read(2)": best(plain_read), "numpy.load": best(lambda: numpy.load(path))})
    row("write-npy 256 MiB", weft_seconds(f'(write-npy x "{path}")', f'(define x (read-npy "{path}"))'),
        {"write(2)": best(lambda: path.write_bytes(values.data)), "numpy.save": best(lambda: numpy.save(path, values))})


def time_kinds(folder):
    """NumPy, too, ends with a row-major array of the type that weft gives."""
    path, copy = folder / "array.npy", folder / "copy.npy"
    values = numpy.random.default_rng(1).integers(0, 100, (2000, 2000))
    widened = {"i1": "i4", "i2": "i4", "u2": "i4", "u4": "i8", "u8": "i8", "f2": "f4"}
    kinds = {kind: values.astype(kind) for kind in ("?", "u1", *widened, "f4", "c16", ">f8", ">i2", ">c8")}
    kinds |= {"Fortran order": numpy.asfortranarray(values), "Fortran order, 3 columns": numpy.asfortranarray(values.reshape(-1, 4)[:, :3]), "tiny": values[0, :3]}
    for name, array in kinds.items():
        numpy.save(path, array)
        kind, repeats = widened.get(array.dtype.str[1:], array.dtype.str[1:]), 200 if name == "tiny" else REPEATS
        row(f"read-npy {name}", weft_seconds(f'(read-npy "{path}")', repeats=repeats, trims=name == "c16"), {"NumPy": best(lambda: numpy.ascontiguousarray(numpy.load(path), kind), repeats)})
    numpy.save(path, values)
    for name, view, array in [("transposed", "(array-transpose x)", values.T), ("every other column", "(array-slice x 1 0 2000 2)", values[:, ::2]),
                              ("tiny", "(array-slice (array-at x 0 0) 0 0 3)", values[0, :3])]:
        repeats = 200 if name == "tiny" else REPEATS
        row(f"write-npy {name}", weft_seconds(f'(write-npy y "{copy}")', f'(define x (read-npy "{path}")) (define y {view})', repeats=repeats),
            {"NumPy": best(lambda: numpy.save(copy, numpy.ascontiguousarray(array)), repeats)})


def time_npz(folder):
    path, copy = folder / "arrays.npz", folder / "copy.npz"
    generator = numpy.random.default_rng(1)
    for name, arrays, save, option in [
        ("32 MB", {"x": generator.normal(size=4000000)}, numpy.savez, ""),
        ("4 MB, compressed", {key: generator.integers(0, 1000, 125000) for key in "abcd"}, numpy.savez_compressed, "'compress #t"),
        ("2,000 arrays", {f"a{k}": generator.normal(size=10) for k in range(2000)}, numpy.savez, ""),
        ("2,000 arrays, compressed", {f"a{k}": generator.normal(size=10) for k in range(2000)}, numpy.savez_compressed, "'compress #t"),
    ]:
        peers = {"NumPy": best(lambda: save(path, **arrays), 2)}
        row(f"write-npz {name}", weft_seconds(f'(write-npz x "{copy}" {option})', f'(define x (read-npz "{path}"))', repeats=2), peers)
        row(f"read-npz {name}", weft_seconds(f'(read-npz "{path}")'), {"NumPy": best(lambda: dict(numpy.load(path)))})


def time_plots(folder):
    figures = installed("matplotlib.figure")
    x, y = numpy.random.default_rng(1).normal(size=(2, 1000000))
    setup = "(define x (random-normal 1000000)) (define y (random-normal 1000000)) (define t (array-range 1000000)) (define walk (array-cumulative-sum x))"

    def draw(path, layer):
        figure = figures.Figure((8, 5), 100)
        layer(figure.add_subplot())
        figure.savefig(path)

    for name, ending, layer, peer in [
        ("a line of 10^6", "png", "(lines t walk)", lambda axes: axes.plot(x.cumsum())),
        ("a line of 10^6", "svg", "(lines t walk)", lambda axes: axes.plot(x.cumsum())),
        ("10^6 points", "png", "(scatter x y)", lambda axes: axes.plot(x, y, ".", markersize=2, alpha=0.25)),
        ("a histogram of 10^6", "png", "(histogram x)", lambda axes: axes.hist(x, 50)),
        ("a heat map of 10^6", "png", "(heat-map (array-reshape x '(1000 1000)))", lambda axes: axes.imshow(x.reshape(1000, 1000))),
        ("a line of 10", "png", "(lines (array-range 10) (array-range 10))", lambda axes: axes.plot(range(10))),
    ]:
        path = folder / f"plot.{ending}"
        row(f"plot {name}, {ending}", weft_seconds(f'(plot {layer} \'file "{path}")', setup, repeats=2),
            {"matplotlib": best(lambda: draw(path, peer), 2)} if figures else {})


def time_mpi(folder):
    if not mpi.is_present():
        return print("mpirun or the mpi plugin is missing")
    script = folder / "study.scm"
    script.write_text(STUDY)
    one, two = (
        min(float(mpi.run(ranks, "--device", "cpu", script, env=ONE_THREAD).stdout) for _ in range(2))
        for ranks in (1, 2)
    )
    row("power study, 2 ranks of 1 thread", two, {"1 rank": one})


PARTS = {"csv": time_csv, "large": time_large, "shapes": time_shapes, "writing": time_writing, "npy": time_npy,
         "kinds": time_kinds, "npz": time_npz, "plots": time_plots, "mpi": time_mpi}
print(f"{len(os.sched_getaffinity(0))} cores")
with tempfile.TemporaryDirectory() as scratch:
    for part in sys.argv[1:] or PARTS:
        PARTS[part](pathlib.Path(scratch))
print("\nagainst the fastest peer")
for ratio, name, peer in sorted(RESULTS):
    print(f"{name:40}{ratio:7.2f}x {peer}")
if RESULTS:
    print(summary([ratio for ratio, *_ in RESULTS]))
