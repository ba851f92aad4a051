"""No primitive crashes or hangs on wrong types, wrong counts or extreme values.

Usage: primitives_test.py [CALLS-EACH [SEED [NAME ...]]]. A failure shows the call to repeat."""

import os
import pathlib
import select
import subprocess
import sys
import tempfile

HERE = pathlib.Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))
import check

PROGRAM = HERE / "support" / "call_primitives.scm"
CALLS = sys.argv[1] if len(sys.argv) > 1 else "80"
SEED = sys.argv[2] if len(sys.argv) > 2 else "1"
SILENT_SECONDS = 30

# These end the process on purpose, or change the evaluator's own state, which the search relies on.
# Each gets a process of its own, which may end with an error but not with a signal.
DISRUPTIVE = {
    "emergency-exit", "%leave-exited", "%leave-raised", "%reinstate", "%call-in", "%set-hooks!", "%handlers",
    "%winds", "%parameters", "%note-failed-test!", "%set-autoload!",
}


def exercise(names):
    """Return the exit status (None for a hang), the last line of the log and the error output."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as errors:
        limits = {"WEFT_HEAP_LIMIT": "64M", "WEFT_MEMORY_LIMIT": "64M", "WEFT_DEVICE": "cpu",
                  "WEFT_MPI": "0", "XDG_CACHE_HOME": folder}
        process = subprocess.Popen(
            [os.path.abspath(check.WEFT), PROGRAM, SEED, CALLS, *names], cwd=folder,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors,
            env={**os.environ, **limits})
        log, chunk = b"", None
        while chunk != b"" and select.select([process.stdout], [], [], SILENT_SECONDS)[0]:
            chunk = os.read(process.stdout.fileno(), 1 << 16)
            log = (log + chunk)[-8000:]
        if chunk != b"":
            process.kill()
        status = process.wait()
        errors.seek(0)
        last = (log.decode(errors="replace").splitlines() or [""])[-1]
        return status if chunk == b"" else None, last, errors.read(2000).decode(errors="replace")


def survives(names):
    """Check NAMES in one process, and go on after any that fails."""
    while names:
        status, last, errors = exercise(names)
        crashed = status is None or status < 0 or "Sanitizer" in errors or "runtime error" in errors
        ended = not crashed and (last == "done" or names[0] in DISRUPTIVE)
        name = last.strip("()").split(" ")[0]
        passed = len(names) if ended else names.index(name) if name in names else 0
        check.counts["passed"] += passed
        if not ended:
            check.that(last, False, "hangs" if status is None else f"status {status}: {errors}")
        names = names[passed + 1:]


listed = check.weft(PROGRAM).stdout.split()
check.that("the table of primitives is listed", "car" in listed)
chosen = sys.argv[3:] or sorted(listed)
survives([name for name in chosen if name not in DISRUPTIVE])
for disruptive in sorted(DISRUPTIVE.intersection(chosen)):
    survives([disruptive])
check.report()
