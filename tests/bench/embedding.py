#!/usr/bin/env python3
"""Time the crossings between C and a script in weft, Guile 3 and Lua 5.4.

Usage: tests/bench/embedding.py [ROW ...]
Each host is tests/bench/embedding.c, compiled for one language. A figure is CPU time, the median of
five runs that take turns. Guile runs compiled code, with its JIT.
"""

import os
import pathlib
import statistics
import subprocess
import sys
import tempfile
from sweep.summary import summary

ROOT = pathlib.Path(__file__).resolve().parents[2]
BUILD = pathlib.Path(os.environ.get("WEFT_BUILD", ROOT / "build")).resolve()
RUNS = 5
ROWS = {
    "call": ("C to script, errors caught", "ns"),
    "unprotected": ("C to script, errors not caught", "ns"),
    "callback": ("script to C, with the loop", "ns"),
    "error": ("C to script, which raises an error", "ns"),
    "eval": ("a line of source text, evaluated", "ns"),
    "wide": ("C to script, twelve arguments", "ns"),
    "string": ("a string, there and back", "ns"),
    "items": ("a vector of 100 doubles, there and back", "ns"),
    "hold": ("a value held and dropped", "ns"),
    "object": ("an object with a destructor", "ns"),
    "lookup": ("a variable read by name", "ns"),
    "define": ("a variable set by name", "ns"),
    "threads": ("an allocation, with interpreters on two threads", "ns"),
    "first": ("first interpreter, with its base library", "us"),
    "bare": ("the same, beside Guile without (scheme base)", "us"),
    "further": ("further interpreter, opened and closed", "us"),
}
SAME_IN_WEFT = {"unprotected": "call", "bare": "first"}


def flags_of(package):
    found = subprocess.run(["pkg-config", "--cflags", "--libs", package], capture_output=True,
                           text=True)
    return found.stdout.split() if found.returncode == 0 else None


def build(scratch):
    weft = ["-idirafter", ROOT / "src", f"-L{BUILD}", "-lweft", f"-Wl,-rpath,{BUILD}"]
    hosts = {}
    for name, flags in dict(weft=weft, Guile=flags_of("guile-3.0"), Lua=flags_of("lua5.4")).items():
        if flags is None:
            print(f"{name} is left out: its headers are not installed")
            continue
        hosts[name] = pathlib.Path(scratch, name)
        subprocess.run(["cc", "-O2", f"-DHOST_{name.upper()}", ROOT / "tests/bench/embedding.c",
                        *flags, "-pthread", "-o", hosts[name]], check=True)
    return hosts


def measure(hosts, rows):
    samples = {name: {} for name in hosts}
    for _ in range(RUNS):
        for name, program in hosts.items():
            output = subprocess.run([program, *rows], stdout=subprocess.PIPE, text=True, check=True).stdout
            for row, seconds in map(str.split, output.splitlines()):
                samples[name].setdefault(row, []).append(float(seconds))
    return {name: {row: statistics.median(times) for row, times in rows.items()}
            for name, rows in samples.items()}


def main():
    rows = sys.argv[1:] or list(ROWS)
    with tempfile.TemporaryDirectory() as scratch:
        times = measure(build(scratch), [*rows, *(SAME_IN_WEFT.get(row, row) for row in rows)])
    peers = [name for name in times if name != "weft"]
    lines = []
    for row in rows:
        title, unit = ROWS[row]
        own = times["weft"][SAME_IN_WEFT.get(row, row)]
        theirs = [times[peer].get(row) for peer in peers]
        scale = {"ns": 1e9, "us": 1e6}[unit]
        lines.append((min(filter(None, theirs), default=own) / own,
                      f"{title + ', ' + unit:52}"
                      + "".join(f"{cell * scale:12.1f}" if cell else f"{'':12}" for cell in [own, *theirs])
                      + "".join(f"{cell / own:12.2f}" if cell else f"{'':12}" for cell in theirs)))
    print(f"{'':52}" + "".join(f"{name:>12}" for name in [*times, *(f"{p}/weft" for p in peers)]))
    print(*(line for _, line in sorted(lines)), sep="\n")
    print(f"Against the faster peer, {summary([ratio for ratio, _ in lines])}")


if __name__ == "__main__":
    main()
