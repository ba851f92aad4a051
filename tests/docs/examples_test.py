"""Run every example of the manual, and every example in a docstring.

A page is one session, in a scratch folder: its ```scheme blocks, and then its ```sh blocks.
docs/testing.md says how an example states its result. Arguments choose pages by a part of their
name. The C blocks are built in tests/embed/library_test.py.
"""

import os
import pathlib
import re
import shutil
import subprocess
import sys
import tempfile

import check
from support import mpi

ON_CPU = {"WEFT_DEVICE": "cpu"}
HAS_CUDA = re.search("^cuda:0", check.weft("--devices").stdout, re.M)
TUTORIAL = (check.ROOT / "docs/tutorial.md").read_text(encoding="utf-8")


def blocks(text, kind):
    return re.findall(rf"^ *```{kind}\n(.*?)^ *```", text, re.S | re.M)


def session_of(text, kinds):
    """The code, with blank lines for the rest, so that errors name the page's own lines."""
    lines, inside = [], False
    for line in text.splitlines():
        is_fence = line.strip().startswith("```")
        if is_fence:
            inside = line.strip()[3:] in kinds
        lines.append(line if inside and not is_fence else "")
    return "\n".join(lines)


def run_session(name, code, folder, env):
    if not code.strip():
        return
    if "(plot " in code and not shutil.which("gnuplot"):
        check.skip(f"the plots of {name} need gnuplot")
        code = "(define (plot . layers) #f) " + code
    result = check.weft(check.ROOT / "tests/support/examples.scm", name, input=code, cwd=folder, env=env)
    report = re.sub(r"FAIL \S*examples.scm:\d+: ", "", result.stdout) + result.stderr
    check.that(name, result.returncode == 0 and " 0 failed" in result.stdout, report)


def run_commands(name, text, folder):
    """The study.scm of a command is the tutorial's."""
    commands = "".join(blocks(text, "sh")).splitlines()
    if not commands:
        return
    pathlib.Path(folder, "docs").symlink_to(check.ROOT / "docs")
    pathlib.Path(folder, "study.scm").write_text(blocks(TUTORIAL, "scheme")[-1])
    path = os.path.dirname(check.WEFT) + os.pathsep + os.environ["PATH"]
    for command in commands:
        if "mpirun" in command and not mpi.is_present() or "study.scm" in command and not shutil.which("gnuplot"):
            check.skip(f"{command} needs MPI or gnuplot")
            continue
        result = subprocess.run(command, shell=True, cwd=folder, env=mpi.environment({**ON_CPU, "PATH": path}),
                                stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=200)
        check.that(f"{name}: {command}", result.returncode == 0, result.stderr)


def run_transcript(name, transcript):
    shown = re.findall(r"^\$\d+ = (.*\n)", transcript, re.M)
    typed = re.sub(r"^\$\d+ = .*\n|^weft> ", "", transcript, flags=re.M)
    check.equal(f"{name}: the REPL", "".join(shown), check.weft(input=typed).stdout)


def run(page, name):
    if sys.argv[1:] and not any(part in name for part in sys.argv[1:]):
        return
    text = page.read_text(encoding="utf-8")
    kinds = set(re.findall(r"^ *```(.+)", text, re.M))
    check.equal(f"{name} has blocks of known kinds", set(),
                kinds - {"scheme", "scheme cuda", "scheme script", "sh", "text", "c", "python"})
    with tempfile.TemporaryDirectory() as folder:
        run_session(name, session_of(text, ["scheme"]), folder, ON_CPU)
        run_commands(name, text, folder)
        for script in blocks(text, "scheme script"):
            result = check.weft("-", input=script, cwd=folder, env=ON_CPU)
            check.that(f"{name}: a script", result.returncode == 0, result.stdout + result.stderr)
        if "scheme cuda" in kinds and HAS_CUDA:
            run_session(name, session_of(text, ["scheme", "scheme cuda"]), folder, {"WEFT_DEVICE": "cuda:0"})
        elif "scheme cuda" in kinds:
            check.skip(f"an example of {name} needs CUDA")
    for block in blocks(text, "text"):
        if block.startswith("weft> "):
            run_transcript(name, block)


for page in [*check.ROOT.glob("README.md"), *sorted(check.ROOT.glob("docs/*.md"))]:
    run(page, str(page.relative_to(check.ROOT)))

with tempfile.TemporaryDirectory() as folder:
    generated = check.weft(check.ROOT / "docs/reference/generate.scm", folder)
    check.that("the reference is generated", generated.returncode == 0, generated.stderr)
    fresh, committed = ({page.name: page.read_bytes() for page in pathlib.Path(place).glob("*.md")}
                        for place in (folder, check.ROOT / "docs/reference"))
    check.equal("the pages that `make reference` would change", [],
                sorted(name for name in fresh.keys() | committed.keys() if fresh.get(name) != committed.get(name)))
    for page in sorted(pathlib.Path(folder).glob("*.md")):
        run(page, f"reference/{page.name}")

check.report()
