"""Plots: what is drawn, that labels stay text, and that a failure leaves the file alone."""

import os
import pathlib
import select
import shutil
import struct
import subprocess
import tempfile
import time
import xml.etree.ElementTree

import numpy

import check

FOLDER = pathlib.Path(tempfile.mkdtemp())
LINE = "(lines '(1 2) '(3 4))"


def run(program, **options):
    return check.weft("--device", "cpu", "-e", program, cwd=FOLDER, **options)


def texts(name):
    root = xml.etree.ElementTree.parse(FOLDER / name).getroot()
    return ["".join(node.itertext()).strip() for node in root.iter("{http://www.w3.org/2000/svg}text")]


# A stand-in that never ends holds a pipe open for as long as it lives.
(FOLDER / "slow").mkdir()
(FOLDER / "slow/gnuplot").write_text(f"#!/bin/sh\nexec {shutil.which('sleep')} 30 >alive\n")
(FOLDER / "slow/gnuplot").chmod(0o755)
os.mkfifo(FOLDER / "alive")
with subprocess.Popen([check.WEFT, "--device", "cpu", "-e", f"(plot {LINE})"], cwd=FOLDER, env={**os.environ, "PATH": str(FOLDER / "slow")}) as process:
    with open(FOLDER / "alive") as alive:
        # weft ties the two together just after the start, and then sleeps until gnuplot ends.
        for _ in range(1000):
            if ") S " in pathlib.Path(f"/proc/{process.pid}/stat").read_text():
                break
            time.sleep(0.005)
        process.kill()
        check.that("gnuplot ends when weft is killed", select.select([alive], [], [], 10)[0])

check.contains("no gnuplot", run(f"(plot {LINE})", env={"PATH": str(FOLDER)}).stderr, "install gnuplot")
for program, message in [
    ("(lines '(1 2) '(1))", "differ in length"),
    ("(scatter '(1 a) '(1 2))", "reals"),
    ("(histogram '(1 +inf.0))", "infinity"),
    ("(heat-map '(1 2))", "two axes"),
    ("(power-curves '(((statistic . energy))))", "row of power-study"),
    (f"(plot {LINE} 'file \"a.jpg\")", ".png or .svg"),
    (f"(plot {LINE} 'x-range '(\"0\" 1))", "range"),
]:
    check.contains(program, run(program).stderr, message)
if not shutil.which("gnuplot"):
    check.skip("drawing needs gnuplot")
    check.report()

LABEL = "a_b^2 {c} 'q' \"d\" `touch ran` @x $1 <b>&amp; &#65; 100%s \\n \\101 é 日本 #; !"
literal = '"' + LABEL.replace("\\", "\\\\").replace('"', '\\"') + '"'
result = run(f"""
(define text {literal})
(plot (lines '(1 2) '(3 4) 'error '(1 1) 'label text) 'title text 'x-label text 'y-label text 'size '(1600 500) 'file "it's `a`.svg")
(plot (heat-map '((1 2)) 'rows (list text) 'columns '("5%d é" b) 'label text) 'size '(1600 500) 'file "map.svg")
(define (rows . parameters)
  (map (lambda (p) `((statistic . energy) (parameter . ,p) (level . 0.05) (power . 0.5) (standard-error . 0.1))) parameters))
(plot (power-curves (rows 'normal '(t 3))) 'file "power.svg")
(plot (power-curves (rows #f)) 'file "one.png" 'size '(640 400))
(plot (scatter '(1) '(1)) (histogram '(2 2)) 'file "point.png")
(plot (heat-map (make-array '(60 60))) 'file "flat.png")""")
check.equal("plots are drawn", (0, ""), (result.returncode, result.stderr))
check.equal("labels stay text", 4, texts("it's `a`.svg").count(LABEL))
check.that("ticks stay text, and are cut", {LABEL, LABEL[:45] + "...", "5%d é"} <= set(texts("map.svg")), texts("map.svg"))
check.that("nothing is run", not (FOLDER / "ran").exists())
check.that("power curves", {"energy", "normal", "(t 3)", "power"} <= set(texts("power.svg")), texts("power.svg"))
check.equal("a PNG of that size", (b"PNG", 640, 400), struct.unpack(">x3s12xII", (FOLDER / "one.png").read_bytes()[:24]))

run("(plot (scatter '(1700000001 1700000005) '(1 2)) 'file \"times.svg\")")
check.that("ticks of large numbers differ", "1700000003" in texts("times.svg"), texts("times.svg"))
wide = run("(plot (lines '(1 2) '(3 4) 'label (make-string 60 #\\w)))").stdout
check.that("a long label leaves room for the plot", "-" * 60 in wide and "w" * 60 in wide, wide)

# A stand-in shows the numbers that gnuplot gets.
(FOLDER / "bin").mkdir()
(FOLDER / "bin/gnuplot").write_text(f"#!/bin/sh\nexec {shutil.which('cat')} /dev/fd/3\n")
(FOLDER / "bin/gnuplot").chmod(0o755)


def drawn(layers, width, name="numbers.png"):
    result = run(f'(plot {layers} \'file "{name}")', env={"PATH": str(FOLDER / "bin")})
    check.equal(layers, "", result.stderr)
    return numpy.fromfile(FOLDER / name).reshape(-1, width)


bins = drawn("(histogram '(0 1 1 2 +nan.0 4) 'bins 2) (histogram '(1 1 3 3) 'bins 2 'density #t)", 3)
check.equal("bins", [[1, 3, 2], [3, 2, 2], [1, 0.25, 2], [3, 0.25, 2]], bins.tolist())

x, y = numpy.arange(100000.0), numpy.random.default_rng(1).normal(size=100000)
y[[20000, 50001, 70000]] = 99, numpy.nan, -99
numpy.save(FOLDER / "y.npy", y)
DATA = '(array-range 100000) (read-npy "y.npy")'
line = drawn(f"(lines {DATA})", 2)
places = line[:, 0].astype(int)
check.that("a long line is thinned, in order", len(line) < 7000 and numpy.all(numpy.diff(places) > 0) and numpy.array_equal(line[:, 1], y[places], equal_nan=True))
check.that("its ends, spikes and gaps stay", {0, 20000, 50000, 50001, 50002, 70000, 99999} <= set(places))
check.that("a range shows every point in it", set(range(499, 902)) <= set(drawn(f"(lines {DATA}) 'x-range '(500 900)", 2)[:, 0]))
check.that("so does the start of a logarithmic axis", set(range(1, 50)) <= set(drawn(f"(lines {DATA}) 'x-log #t", 2)[:, 0]))
points = drawn(f"(scatter {DATA})", 3)
check.that("many points are merged, and outliers stay", len(points) < 10000 and {99, -99} <= set(points[:, 1]))
check.equal("merged points are darker", (0xC0, 0), (points[points[:, 1] == 99, 2][0] // 2**24, points[:, 2].min() // 2**24))
check.that("a range shows each of them", set(range(500, 901)) <= set(drawn(f"(scatter {DATA}) 'x-range '(500 900)", 3)[:, 0]))
check.equal("a vector picture has every point", 200000, len(drawn(f"(lines {DATA}) (scatter {DATA})", 2, "numbers.svg")))
check.contains("merged points have a legend", run(f"(plot (scatter {DATA} 'label \"many\"))").stdout, "many")
check.equal("and are drawn in colour", "", run(f"(plot (scatter {DATA}) 'file \"many.png\")").stderr)

picture = run("(plot (heat-map '((0 0) (0 9))) 'size '(30 12))").stdout.splitlines()
check.that("a heat map as text", picture[0].endswith(".") and picture[-3].endswith("@"), "\n".join(picture))
(FOLDER / "kept.png").write_text("old")
check.contains("gnuplot's message", run("(plot (lines '(1 2) '(+nan.0 +nan.0)) 'file \"kept.png\")").stderr, "undefined")
check.equal("the file is kept", "old", (FOLDER / "kept.png").read_text())
check.contains("a missing folder", run(f"(plot {LINE} 'file \"none/a.svg\")").stderr, "plot: No such file")
check.contains("no font", run(f"(plot {LINE} 'title \"\\x10fff0;\" 'file \"a.png\")").stderr, "no installed font")
check.report()
