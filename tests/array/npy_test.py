""".npy and .npz files against NumPy: every version, order and type, damaged files, failed writes."""

import io
import os
import pathlib
import resource
import signal
import struct
import tempfile
import zipfile

import check
import numpy as np

WIDENED = {"i1": "i4", "i2": "i4", "u2": "i4", "u4": "i8", "u8": "i8", "f2": "f4"}
KEPT = ["f8", "f4", "i8", "i4", "u1", "?", "c8", "c16"]
rng = np.random.default_rng(9)
os.chdir(tempfile.mkdtemp())


def saved(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def by_hand(header, data=b""):
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode() + data


def outcomes(expressions):
    """One line for each expression: ok, or its error's message."""
    pathlib.Path("run.scm").write_text("".join(
        f'(display (guard (e ((error-object? e) (error-object-message e))) {text} "ok")) (newline)\n'
        for text in expressions))
    result = check.weft("run.scm")
    check.equal("the interpreter survives", (0, ""), (result.returncode, result.stderr))
    return result.stdout.splitlines()


def sample(code, shape):
    values = rng.integers(0, 256, (*shape, np.dtype(code).itemsize), dtype="u1").view(code).reshape(shape)
    return values.view("u1") > 99 if code == "?" else values >> np.uint64(1) if code == "u8" else values


def test_round_trips():
    files = []
    for code in KEPT + list(WIDENED):
        for shape in ((), (0, 3), (5,), (7, 3), (5, 2, 3)):
            array = np.asarray(sample(code, shape))
            variant = array.astype(array.dtype.newbyteorder(rng.choice(["<", ">"])), order=rng.choice(["C", "F"]))
            with np.errstate(invalid="ignore"):
                files.append((saved(variant, (int(rng.integers(1, 4)), 0)), array.astype(WIDENED.get(code, code))))
    halves = np.arange(65536, dtype="u2").view("f2")
    large = rng.standard_normal((1100, 600))
    files += [(saved(halves), halves.astype("f4")), (saved(large), large), (saved(large.T), large.T)]
    pair = np.array([1.5, -2])
    for header in ("{u'shape':(2L,),u'fortran_order':False,u'descr':u'<f8'}",
                   '{ "descr": "=f8", "fortran_order": True, "shape": ( 2 , ) }\n'):
        files.append((by_hand(header, pair.tobytes()), pair))
    files.append((saved(pair) + b"more", pair))

    texts = []
    for i, (content, expected) in enumerate(files):
        pathlib.Path(f"{i}.npy").write_bytes(content)
        rows = 2 + len(expected) // 3 if expected.ndim else 0
        streamed = f'(pipeline-run (npy-chunks "{i}.npy" {rows}) values (npy-sink "{i}s.npy"))'
        texts.append(f'(write-npy (array->device (read-npy "{i}.npy")) "{i}w.npy") {streamed if rows else ""}')
    check.equal("all are read", ["ok"] * len(files), outcomes(texts))
    for i, (content, expected) in enumerate(files):
        for name in [f"{i}w.npy"] + [f"{i}s.npy"] * bool(expected.ndim and expected.size):
            actual = np.load(name)
            check.that(f"{name} from {content[10:80]}", actual.dtype == expected.dtype
                       and np.array_equal(actual, expected, equal_nan=True))
    check.that("the bytes are NumPy's", pathlib.Path(f"{len(files) - 5}w.npy").read_bytes() == saved(large))
    piped = check.weft("-e", '(write-npy (read-npy "/dev/stdin") "/dev/stdout")', input=saved(large.T), encoding=None)
    check.that("pipes", piped.stdout == saved(large.T.copy()), piped.stderr)


def test_refusals():
    good = saved(np.arange(6.0))
    shaped = "{'descr': '<f8', 'fortran_order': False, 'shape': %s}"
    bad = [(b"", "empty"), (b"1,2\n3,4\n", "not a .npy file"), (b"PK\3\4....", "zip archive"),
           (good[:4], "truncated"), (good[:40], "truncated"), (good[:-1], "truncated: it has 175 of 176 bytes"),
           (good[:6] + b"\x09" + good[7:], "version 9.0"),
           (saved(np.array([{}], dtype=object)), "pickled"), (saved(np.array(["a"])), "'<U1'"),
           (saved(np.zeros(1, "M8[s]")), "'<M8[s]'"), (saved(np.zeros(1, "f4,f4")), "structured"),
           (saved(np.array([2**63], "u8")), "too large"), (saved(np.zeros((1,) * 9)), "more than 8 axes"),
           (by_hand(shaped % "(-1,)"), "damaged"), (by_hand(shaped % "(1000000000000,)"), "truncated"),
           (by_hand(shaped % "(4294967296, 4294967296)"), "absurd"), (by_hand("{'descr': '<f8'}"), "damaged")]
    for i, (content, _) in enumerate(bad):
        pathlib.Path(f"bad{i}.npy").write_bytes(content)
    names = [f"bad{i}.npy" for i in range(len(bad))] + ["absent.npy", "."]
    parts = [part for _, part in bad] + ["No such file", "directory"]
    for line, part in zip(outcomes(f'(read-npy "{name}")' for name in names), parts, strict=True):
        check.that(part, line.startswith("read-npy: ") and part in line, line)


def mutated(content):
    content = bytearray(content)
    for _ in range(rng.integers(1, 4)):
        at = rng.integers(len(content))
        content[at : at + rng.integers(2)] = bytes(rng.choice(list(b"0199(),'\"{}:-L \0\xff"), rng.integers(3)).tolist())
    return bytes(content[: rng.choice([len(content)] * 3 + [rng.integers(len(content))])])


def test_mutations():
    """A changed file is refused, or gives what NumPy gives."""
    seeds = [saved(sample(code, (3, 2)).T) for code in ("f4", "i2", "c16", "?")]
    count = int(os.environ.get("WEFT_FUZZ_CASES", 400))
    for i in range(count):
        pathlib.Path(f"f{i}.npy").write_bytes(mutated(seeds[i % len(seeds)]))
    lines = outcomes(f'(write-npy (read-npy "f{i}.npy") "g{i}.npy")' for i in range(count))
    wrong = []
    for i, line in enumerate(lines):
        try:
            expected = np.load(f"f{i}.npy") if line == "ok" else None
        except Exception:
            continue
        if expected is not None and not np.array_equal(np.load(f"g{i}.npy"), expected + 0 != 0 if expected.dtype == bool else expected, equal_nan=True):
            wrong.append(i)
    check.equal("no file is misread", [], wrong)
    check.that("some are read and some refused", 0 < lines.count("ok") < count)


def limit_file_size():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50000, 50000))


def test_failed_write(name, text):
    os.mkdir(name)
    pathlib.Path(name, "out").write_text("old")
    result = check.weft("--device", "cpu", "-e", f"(define a (make-array '(100 100))) {text}", cwd=name,
                        preexec_fn=limit_file_size)
    check.contains(f"{name} reports it", result.stderr, "File too large")
    check.equal(f"{name} leaves the old file", (["out"], "old"), (os.listdir(name), pathlib.Path(name, "out").read_text()))


def test_archives():
    arrays = {"x": sample("i4", (400, 30)), "größe": np.asfortranarray(sample("i8", (2, 3))), "none": np.zeros(0)}
    np.savez("plain.npz", **arrays)
    np.savez_compressed("small.npz", **arrays)
    content = pathlib.Path("plain.npz").read_bytes()
    pathlib.Path("cut.npz").write_bytes(content[:-30])
    pathlib.Path("flipped.npz").write_bytes(content[:999] + bytes([content[999] ^ 1]) + content[1000:])
    np.savez("pickle.npz", x=np.array([{}], dtype=object))
    with zipfile.ZipFile("text.zip", "w") as archive:
        archive.writestr("notes.txt", "hello")
    cases = [('(write-npz (read-npz "small.npz") "a.npz")', "ok"),
             ('(write-npz (read-npz "plain.npz") "b.npz" \'compress #t)', "ok"),
             ('(write-npy (read-npz "small.npz" \'x) "x.npy")', "ok"),
             ('(read-npz "plain.npz" "y")', "no array of that name"), ('(read-npz "cut.npz")', "not a whole"),
             ('(read-npz "flipped.npz")', "CRC"), ('(read-npz "pickle.npz")', "pickled"),
             ('(read-npz "text.zip")', "no .npy files"),
             ('(write-npz `((,(make-string 65532 #\\a) . ,(make-array 1))) "a.npz")', "could not be read back"),
             ('(write-npz `(("__MACOSX/x" . ,(make-array 1))) "a.npz")', "could not be read back"),
             ('(let ((name (make-string 65531 #\\a))) (write-npz `((,name . ,(make-array 1))) "long.npz") (read-npz "long.npz" name))', "ok"),
             ('(let ((a (make-array 1))) (write-npz `((x . ,a) (x . ,a)) "a.npz"))', "already exists")]
    for line, (text, part) in zip(outcomes(text for text, _ in cases), cases, strict=True):
        check.contains(text, line, part)
    for name in ("a.npz", "b.npz"):
        loaded = np.load(name)
        check.that(name, list(loaded) == list(arrays) and all(np.array_equal(loaded[k], arrays[k]) for k in arrays))
    check.that("one member", np.array_equal(np.load("x.npy"), arrays["x"]))
    test_failed_write("write-npz", '(write-npz `((a . ,a)) "out")')


test_round_trips()
test_refusals()
test_mutations()
test_failed_write("write-npy", '(write-npy a "out")')
test_failed_write("npy-sink", '(pipeline-run (array-chunks a 10) values (npy-sink "out"))')
check.contains("a full disk", check.weft("-e", '(write-npy (make-array 9) "/dev/full")').stderr, "No space left")
if "need libzip" not in check.weft("-e", '(read-npz "absent.npz")').stderr:
    test_archives()
else:
    check.skip(".npz needs libzip")
check.report()
