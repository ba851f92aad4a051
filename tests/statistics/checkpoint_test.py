"""A power study that is killed and resumed, and checkpoints that must be refused."""

import pathlib
import random
import shutil
import signal
import subprocess
import tempfile
import time

import check

random.seed(1)
scratch = tempfile.TemporaryDirectory()
folder = pathlib.Path(scratch.name)
path = folder / "study.checkpoint"
HALF_DONE = check.ROOT / "tests/statistics/data/version-1.checkpoint"


def study(before="#f", shift="shift", **changes):
    """BEFORE runs in the generator, where CALLS counts its calls."""
    options = {"parameters": "'(0 0.5)", "statistics": "'(energy kuiper)", "replicates": 20}
    options |= {"permutations": 39, "levels": "'(0.1 0.3 0.5 0.7)", "seed": 1, "batch-size": 2}
    options |= {"checkpoint": f'"{path}"', **changes}
    return f"""(let ((calls 0))
      (power-study (lambda (shift)
                     (set! calls (+ calls 1))
                     {before}
                     (values (random-normal '(12 2)) (random-normal '(15 2) 'mean {shift})))
                   {" ".join(f"'{name} {value}" for name, value in options.items())}))"""


def run(expression):
    return check.weft("-p", expression)


def stop_after(calls):
    return f'(when (> calls {calls}) (error "stopped"))'


unbroken = run(study(checkpoint="#f")).stdout
check.contains("the study runs", unbroken, "(power . 0.")
check.equal("a checkpoint changes no row", unbroken, run(study()).stdout)
check.equal("a finished study only draws its signature", unbroken, run(study(stop_after(2))).stdout)

for method in "'fresh", "'pooled":
    path.unlink()
    attempts = [run(study(stop_after(12), method=method)) for _ in range(7)]
    check.contains("the first attempt stops", attempts[0].stderr, "stopped")
    expected = run(study(checkpoint="#f", method=method)).stdout
    check.equal(f"short attempts add up, {method}", expected, attempts[-1].stdout)

path.unlink()
run(study(stop_after(12), seed="#f"))
shutil.copy(path, folder / "copy")
first = run(study(seed="#f")).stdout
check.contains("without a seed", first, "power")
check.equal("the file keeps it", first, run(study(seed="#f", checkpoint=f'"{folder}/copy"')).stdout)

# A slow generator, so that a save falls within the run. Kills come before and after it. It never gets
# through the second parameter, so that no kill is too late.
SLOW = """(let ((end (+ (current-second) (if (and (> shift 0) (> calls 2)) +inf.0 0.06))))
            (do () ((> (current-second) end))))"""
path.unlink()
for delay in 0.01, random.uniform(0.1, 0.3), 1.7:
    process = subprocess.Popen([check.WEFT, "-e", study(SLOW)], stdin=subprocess.DEVNULL)
    time.sleep(delay)
    process.kill()
    check.equal("the study is killed", -signal.SIGKILL, process.wait())
check.equal("and resumes", unbroken, run(study()).stdout)

shutil.copy(HALF_DONE, path)
check.equal("version 1 resumes", unbroken, run(study(stop_after(26))).stdout)

# These were finished by 0.1.0. The generator would stop if any replicate were run again.
STORED = """(let ((calls 0))
  (power-study (lambda ()
                 (set! calls (+ calls 1))
                 (when (> calls {}) (error "stopped"))
                 {})
               'statistics '{} 'replicates 6 'permutations 19 'seed 1 'detail #t 'checkpoint "{}"))"""
TINY = "(values (random-gamma '(9 1) 0.002) (random-gamma '(9 1) 0.003))"
EQUAL = "(let ((x (random-t '(70 1) 3))) (values x x))"
for name, generator, statistics in ("tiny", TINY, "(aslan-zech)"), ("equal", EQUAL, "(energy kuiper)"):
    shutil.copy(HALF_DONE.with_name(f"version-1-{name}.checkpoint"), path)
    resumed = run(STORED.format(4, generator, statistics, path))
    check.contains(f"version 1 with {name} data opens", resumed.stdout, "(replicate . 5)")
    check.equal("only lost digits get a notice", name == "tiny", "1e-154" in resumed.stderr)

# Huge distances must not hide a change in a statistic of another scale.
HEAVY = "(values (random-t '(50 1) 0.05) (array+ (random-t '(50 1) 0.05) {}))"
path.unlink()
run(STORED.format(99, HEAVY.format(0), "(kuiper)", path))
shifted = run(STORED.format(99, HEAVY.format(1e6), "(kuiper)", path))
check.contains("another study with heavy tails", shifted.stderr, "gave other values")

path.write_bytes(b"")
check.equal("an empty file starts afresh", unbroken, run(study()).stdout)

whole = path.read_bytes()
for changes, part in [
    ({"seed": 2}, "another 'seed"),
    ({"replicates": 21}, "another 'replicates"),
    ({"permutations": 40}, "another 'permutations"),
    ({"statistics": "'(energy mmd)"}, "another 'statistics"),
    ({"parameters": "'(0 0.6)"}, "another 'parameters"),
    ({"levels": "'(0.05)"}, "another 'levels"),
    ({"scale": "#t"}, "another 'scale"),
    ({"method": "'pooled"}, "another 'method"),
    ({"shift": "(* 1.001 shift)"}, "whose generator or statistics gave other values"),
]:
    check.contains(f"another study: {changes}", run(study(**changes)).stderr, part)
check.equal("a refused file is left alone", whole, path.read_bytes())

for content, part in [
    (whole.replace(b"checkpoint 1", b"checkpoint 2"), "format version"),
    (b"x,y\n1,2\n", "not a power study's checkpoint"),
]:
    path.write_bytes(content)
    check.contains(part, run(study()).stderr, part)
    check.equal("it is left alone", content, path.read_bytes())
missing = run(study(stop_after(2), checkpoint=f'"{folder}/absent/file"'))
check.contains("an unwritable path fails before the work", missing.stderr, "absent/file")

damaged = [whole[:end] for end in range(1, len(whole), 7)] + [whole + b"\0"]
for position in range(len(whole)):
    changed = bytes([whole[position] ^ random.randrange(1, 256)])
    damaged.append(whole[:position] + changed + whole[position + 1 :])
for number, content in enumerate(damaged):
    (folder / str(number)).write_bytes(content)
name = f'(string-append "{folder}/" (number->string k))'
fuzz = check.weft(
    "-e",
    f"""(do ((k 0 (+ k 1))) ((= k {len(damaged)}))
          (display (guard (problem (#t (error-object-message problem))) {study(checkpoint=name)}))
          (newline))""",
)
refused = fuzz.stdout.count("delete it or name another checkpoint")
check.equal("every damaged file is refused", len(damaged), refused)
check.report()
