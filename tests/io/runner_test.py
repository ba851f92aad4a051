"""tests/run itself, on a copy beside small test programs that go wrong in every way."""

import pathlib
import shutil
import signal
import subprocess
import sys
import tempfile

import check

SUMMARY = 'print("2 passed, 0 failed, 1 skipped", flush=True)\n'
GROUP = '(test-begin "g") (test-assert {}) (test-end)'
PROGRAMS = {
    "a/good_test.py": (SUMMARY, "2 passed, 0 failed, 1 skipped"),
    "a/crash_test.py": (SUMMARY + "import os; os.kill(os.getpid(), 9)", "2 passed, 1 failed"),
    "a/status_test.py": (SUMMARY + "exit(1)", "2 passed, 1 failed"),
    "a/silent_test.py": ("", "0 passed, 1 failed"),
    "a/hang_test.py": ("import time; time.sleep(100)", "0 passed, 1 failed"),
    "a/signal_test.py": (
        "import signal\nassert signal.getsignal(signal.SIGINT) != signal.SIG_IGN\n" + SUMMARY,
        "2 passed, 0 failed",
    ),
    "a/unbuilt_test.c": ("", "0 passed, 1 failed"),
    "a/groups.scm": ("(import (srfi 64))" + GROUP.format("#f") + GROUP.format(1), "1 passed, 1 f"),
    "device/each_test.py": (
        "import os; print(len(os.environ['WEFT_DEVICE']), 'passed, 0 failed, 0 skipped')",
        "3 passed, 0 failed",
    ),
}

signal.signal(signal.SIGINT, signal.SIG_IGN)  # as in a background job
with tempfile.TemporaryDirectory() as root:
    for name, (source, total) in PROGRAMS.items():
        path = pathlib.Path(root, "tests", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
        runner = shutil.copy(check.ROOT / "tests/run", f"{root}/tests")
        options = ["--build", check.BUILD, "--device", "x", "--device", "yz"]
        options += ["--timeout", "0.2"] if "hang" in name else []
        result = subprocess.run(
            [sys.executable, runner, name, *options], capture_output=True, text=True
        )
        check.that(name, result.stdout.splitlines()[-1].startswith(total), result)
        check.equal(f"the status for {name}", int("0 failed" not in total), result.returncode)
check.report()
