"""CSV files as people save them, and random ones against Python's own reading and writing."""

import csv
import io
import os
import pathlib
import random
import tempfile

import numpy

import check

FOLDER = pathlib.Path(tempfile.mkdtemp())
TABLE = [[1.5, -2.0, 30.25], [4.0, 5.5, 6.0], [0.125, 8.0, 9.75]]
BODY = "1.5,-2,30.25\n4,5.5,6\n0.125,8,9.75\n"
CLEAN = "a,b,c\n" + BODY
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
cases = []


def case(name, content, expected, options=""):
    """EXPECTED is the table, or a part of the error's message."""
    cases.append((name, content if isinstance(content, bytes) else content.encode(), expected, options))


def each_line(text, form):
    return "".join(form.format(line, k, k + 1) + "\n" for k, line in enumerate(text.splitlines()))


def quoted(text, delimiter=","):
    return "".join(",".join(f'"{cell}"' for cell in line.split(delimiter)) + "\n" for line in text.splitlines())


for name, content in {
    "clean": CLEAN,
    "no header": BODY,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "decimal commas, no header": GERMAN[6:],
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "decimal commas and spaces": GERMAN.replace(";", " "),
    "decimal commas in quotes": quoted(GERMAN, ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": each_line(CLEAN.replace(",", "  \t "), "  {} "),
    "spaces, names with spaces": "first name second third\n" + BODY.replace(",", " "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "tabs after commas": CLEAN.replace(",", ",\t"),
    "no-break spaces": CLEAN.replace(",", "\u00a0,"),
    "minus signs": CLEAN.replace("-", "\u2212"),
    "quotes": quoted(CLEAN),
    "byte-order mark": "\ufeff" + BODY,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN[:-1],
    "empty rows": "\n\n" + each_line(CLEAN, "{}\n,,\n  "),
    "title": "Trial 3, May\n\n" + CLEAN,
    "title touching": "Trial 3\n" + CLEAN,
    "title padded": "Trial,,\nRows,3,\n,,\n" + CLEAN,
    "title, no header": "Trial\n" + BODY,
    "group names": "size,size,mass\n" + CLEAN,
    "units": "a,b,c\n(cm),[m/s2],\n" + BODY,
    "sep line": "sep=;\n" + GERMAN,
    "savetxt": "# made today\n# a b c\n" + BODY.replace(",", " "),
    "comments": CLEAN.replace("4,", "# 7,7,7\n4,"),
    "R write.csv": '"","a","b","c"\n' + each_line(BODY, '"{2}",{0}'),
    "R write.table": '"a" "b" "c"\n' + each_line(BODY.replace(",", " "), '"{2}" {0}'),
    "R without quotes": "a\tb\tc\n" + each_line(BODY.replace(",", "\t"), "{2}\t{0}"),
    "pandas": ",a,b,c\n" + each_line(BODY, "{1},{0}"),
    "pandas without names": ",0,1,2\n" + each_line(BODY, "{1},{0}"),
    "pandas twice": "Unnamed: 0,a,b,c\n" + each_line(BODY, "{1},{0}"),
    "pandas thrice": ",Unnamed: 0.1,Unnamed: 0,a,b,c\n" + each_line(BODY, "{1},{1},{1},{0}"),
    "pandas with spaces": " a b c\n" + each_line(BODY.replace(",", " "), "{1} {0}"),
    "pandas without a corner": "a,b,c\n" + each_line(BODY, "{1},{0}"),
    "pandas, names that are numbers": ",0.1,0.5,2\n" + each_line(BODY, "{1},{0}"),
    "R, names that are numbers": '"10","25","70"\n' + BODY,
    "R, those and row names": '"10" "25" "70"\n' + each_line(BODY.replace(",", " "), '"{2}" {0}'),
    "R without a header": each_line(BODY, '"{2}",{0}'),
    "a last column without values": each_line(BODY, "{},"),
    "margins": each_line(CLEAN, ",{},,"),
    "delimiters after the data only": "a,b,c\n" + each_line(BODY, "{},"),
    "name over two lines": '"a\n(cm)",b,c\n' + BODY,
    "Latin-1": b"gr\xf6\xdfe,b,c\n" + BODY.encode(),
}.items():
    case(name, content, TABLE)

case("one column", "x\n1\n2.5\n", [[1], [2.5]])
case("one column of R", '"x"\n"1" 1.5\n"2" 3\n', [[1.5], [3]])
case("one column, blank lines around", "\nx\n1\n2\n\n \r\n", [[1], [2]])
case("one column, CR CR LF", "x\r\r\n1\r\r\n2\r\r\n3\r\r\n", [[1], [2], [3]])
case("one column, an empty cell", "x\r\n1\r\n\r\n3\r\n", "line 3, column 1 (x): missing value")
case("one column, the first cell empty", "x\n\n1\n3\n", "line 2, column 1 (x): missing value")
case("one column, the first cell in quotes", '"x\ny"\n""\n1\n', "line 3, column 1 (x\ny): missing value")
case("that with no header", '\n""\n1\n', "line 2, column 1: missing value")
case("one column, filled", "x\n\n1\n\n \n3\n4\n\n", [[-1], [1], [-1], [-1], [3], [4]], "'missing -1")
case("one column, gaps across windows", "1\n2\n" + "\n" * 2200000 + "3\n" + "\n" * 2200000, [[1], [2]] + [[0]] * 2200000 + [[3]], "'missing 0")
case("one column of pandas", "0\n1.5\n2.0\n", "'header #t")
case("whole numbers of pandas", "0,1,2\n5,9,2\n", "'header #t")
case("rows that count", "0,1,2\n3,4,5\n", [[0, 1, 2], [3, 4, 5]])
case("one column without a header", "1,5\n2,05\n", "'decimal")
case("one column, a negative zero", "1,5\n-0,25\n", "'decimal")
case("one column, some of it whole", "1,5\n3\n2,25\n", "'decimal")
case("two columns of whole numbers", "1,5\n2,25\n", [[1, 5], [2, 25]])
for header in "dose,0.1,0.5", "year,2019,2021":
    case(header, header + "\nfern,3,1\nmoss,2,4\n", "'header #t", "'columns 'numeric")
    case(header + " as told", header + "\nfern,3,1\nmoss,2,4\n", [[3, 1], [2, 4]], "'columns 'numeric 'header #t")
case("levels that fall", "dose;1;0,5;0,1\nfern;3;1;7\n", "'header #t", "'row-names #t")
case("one year", "country,2019\nPeru,3.5\nMali,2.5\n", "'header #t", "'columns '(1)")
case("labels, no header", "fern,3,1\nmoss,2,4\n", [[3, 1], [2, 4]], "'columns 'numeric")
case("labels that repeat, no header", "1,2,a\n4,3,b\n5,6,a\n", [[1, 2], [4, 3], [5, 6]], "'columns 'numeric")
case("numbered labels, no header", "p9,1,2\np10,4,3\n", [[1, 2], [4, 3]], "'columns 'numeric")
for title, body in ("My data", "1 2.5 7\n2 3.5 8\n"), ("Trial, May", "1,2.5,7\n2,3.5,8\n"), ("Trial", "1,2.5\n2,3.5\n"):
    table = [[float(cell) for cell in line.replace(",", " ").split()] for line in body.splitlines()]
    case(f"{title} above a count", f"{title}\n{body}", "may be a title")
    case(f"{title} as a header", f"{title}\n{body}", [row[1:] for row in table], "'row-names #t")
    case(f"{title} as a title", f"{title}\n{body}", table, "'skip 1")
    case(f"{title} set apart", f"{title}\n\n{body}", table)
    case(f"{title} as a comment", f"# {title}\n{body}", table)
case("a short header that is asked by name", "a b\n1 2.5 7\n2 3.5 8\n", [[7], [8]], "'columns '(b)")
case("filtered rows", "a b\n7 1.5 2\n3 4 5\n", "'row-names #t")
case("filtered rows, as told", "a b\n7 1.5 2\n3 4 5\n", [[1.5, 2], [4, 5]], "'row-names #t")
case("a label and NA", "p,NA,NA\nq,1,2\n", [[0, 0], [1, 2]], "'columns 'numeric 'missing 0")
case("sodium", "id,Na\nq,1\n", [[1]], "'columns '(Na)")
case("a late number", "a,b\n" + "1,NA\n" * 200 + "1,2\n", "line 202, column 2 (b): a number in", "'columns 'numeric")
case("late notes", "a,b\n" + "1,\n" * 200 + "1,odd\n", [[1]] * 201, "'columns 'numeric")
case("a code for missing, respelled", "a;b\n-999,0;1,5\n", [[0, 1.5]], "'missing 0 'missing-text '(\"-999\")")
case("German totals", "n;x\na;1,5\nSumme;1,5\n", "may sum up", "'columns '(x)")
case("a short row between spaces", "x n\n1 a\n2 b\n3 \n", "line 4, column 2: the row ends", "'columns '(x)")
case("one row", "1,2,3", [[1, 2, 3]])
case("whole numbers", "0,1\n2,3\n", [[0, 1], [2, 3]])
case("three decimals", "1.234;2.345\n", [[1.234, 2.345]])
case("three decimals after commas", "1,234;2\n", [[1.234, 2]])
case("header only", "a,b\n", numpy.zeros((0, 2)))
case("by name", "Sepal Length,x,id\n1,2,k\n", [[2, 1]], "'columns '(x \"sepal_length\")")
case("by a name that is a number", "id,2019\n7,5\n", [[5]], "'columns '(\"2019\")")
case("by number", ",a,b\n7,1,2\n", [[2]], "'columns '(1)")
case("a space in a label", "Sample 1,25\nSample 2,35\n", [[25], [35]], "'columns 'numeric")
case("labels like comments", "n,x\n#1,2\n# 2,3\n", [[2], [3]], "'columns '(x)")
case("inches", 'n,x\n5" nail,2\n6" nail,3\n', [[2], [3]], "'columns '(x)")
case("row names kept", ",a\n7,1\n", [[7, 1]], "'row-names #f")
case("row names named", "id,a\n7,1\n", [[1]], "'row-names #t")
case("header rows", "a,b\ncm,kg\n1,2\n", [[2]], "'header 2 'columns '(b)")
case("skip", "1\n2\n3,4\n", [[3, 4]], "'skip 2")
case("decimal given", "x\n1,5\n7\n", [[1.5], [7]], "'decimal #\\,")
case("delimiter given", "x\n1,5\n7,3\n", [[1, 5], [7, 3]], "'delimiter #\\,")
case("filled", "a,b\n1,\nNA,NaN\n-9,2\n", [[1, -1], [-1, -1], [-1, 2]], "'missing -1 'missing-text '(\"-9\")")
case("skipped", "a,b\nn/a,1\n2,3\n", [[2, 3]], "'missing 'skip")
case("s64", "9007199254740993,-9223372036854775808,1e3\n", [[2**53 + 1, -(2**63), 1000]], "'type 's64")
case("bool", "a,b\nTRUE,0\n", [[True, False]], "'type 'bool")
case("f32 rounds once", "1.00000005960464477539062500001\n7.038531e-26\n",
     numpy.array([[0x3F800001], [0x15AE43FD]], "u4").view("f4"), "'type 'f32")

TOTALS = "n,x\na,1\nb,2\nTotal,3\n"
case("totals", TOTALS, "line 4, column 1 (n): this row may sum up", "'columns '(x)")
case("totals skipped", TOTALS, [[1], [2]], "'columns '(x) 'totals 'skip")
case("totals kept", TOTALS, [[1], [2], [3]], "'columns '(x) 'totals 'keep")

case("empty", "", "no data")
case("empty cell", "a,b\n1,2\n3,\n", 'line 3, column 2 (b): missing value: ""')
case("empty cell alone", 'a\n1\n""\n', "line 3, column 1 (a): missing value")
case("NA in the first row", "NA,1\n2,3\n", 'line 1, column 1: missing value: "NA"')
case("text in the first row", "1,x\n2,3\n4,5\n", 'line 1, column 2: not a number: "x"')
case("text below the header", "a\nunknown\n2\n", 'line 2, column 1 (a): not a number: "unknown"')
case("a row of text", "a,b\nfailed,failed\n2,3\n", "line 2, column 1 (a): not a number")
case("a row of errors", "#DIV/0!,#DIV/0!\n2,3\n", "line 1, column 1: not a number")
case("a row of percentages", "5%,6%\n2,3\n", "line 1, column 1: not a number")
case("overflow marks", "a,b\n1,2\n####,3\n4,5\n", "line 3, column 1 (a): not a number")
case("short first row", "1,2\n3,4,5\n6,7,8\n", "line 1, column 3: the row ends here")
case("long row", CLEAN + "1,2,3,4\n", "line 5, column 4: a cell lies outside")
case("bare decimal commas", "a,b\n1,5,2,5\n3,5,4,5\n", "line 1: this row has 2 cells")
case("one column or two", "x\n1,5\n2,25\n", "'decimal")
case("thousands after spaces", "x\n1 234\n2 345\n", "one column")
case("thousands or decimals", 'a,b\n"1,234",5\n', "line 2, column 1 (a): the mark may")
case("German thousands", "a;b\n950;1.234\n", "line 2, column 2 (b): the mark may")
case("both marks", "a;b\n1,5;1.234\n", "another decimal mark")
case("years", "2019,2020,2021\n1.5,2.5,3.5\n", "'header #t")
case("open quote", 'a,b\n1,2\n3,"x\n5,6\n', "line 3: a quote is not closed")
case("runaway quote", 'a,b\n1,"x\n2,y\n3,"z"\n', "line 2: a quote is not closed", "'columns '(0)")
case("UTF-16", CLEAN.encode("utf-16"), "not UTF-8")
case("too large", "1e999\n", "cannot hold")
case("too large for u8", "256\n", "cannot hold", "'type 'u8")
case("a fraction for s32", "1.5\n", "cannot hold", "'type 's32")
case("unknown name", CLEAN, '("a" "b" "c")', "'columns '(d)")
case("repeated name", "a,a\n1,2\n", "several columns", "'columns '(a)")


def random_number(rng):
    value = rng.gauss(0, 1) * 10.0 ** rng.choice([0, 0, 0, 2, -4, 20, rng.randint(-320, 300)])
    return rng.choice(["%r", "%.3f", "%.18e", "%.25g", "%d", "%.22f", "%G"]) % value


def add_random_table(rng, rows):
    """Large ones cross pieces and windows, also within quotes."""
    delimiter, width = rng.choice(",;\t"), rng.randint(1, 6)
    numbers = [[random_number(rng) for _ in range(width)] for _ in range(rows)]
    notes = ["", "plain", 'a "b"', "1,2;3\n4,5;6\n" * 40]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=rng.choice(["\n", "\r\n"]))
    writer.writerow(["note", *(f"v{k}" for k in range(width))])
    mark = rng.choice(".,")
    writer.writerows([rng.choice(notes), *(cell.replace(".", mark) for cell in row)] for row in numbers)
    options = f"'columns '({' '.join(f'v{k}' for k in range(width))})"
    case(f"random {len(cases)}", text.getvalue(), [[float(cell) for cell in row] for row in numbers], options)
    line = text.getvalue().count("\n") + 1
    case(f"line of a late fault {len(cases)}", text.getvalue() + delimiter + "x\n", f"line {line}, column 2", options)


generator = random.Random(1)
for size in [30] * 20 + [25000]:
    add_random_table(generator, size)
case("rows that get shorter", "1.0000000000000000000\n" * 110000 + "2\n" * 900000, [[1]] * 110000 + [[2]] * 900000)
case("a cell longer than a window", 'a,b\n1,x\n2,"' + "y\n" * 1500000 + '"\n3,z\n', [[1], [2], [3]], "'columns '(a)")
case("a row longer than a window", ("1.25," * 500000 + "2\n") * 2, [[1.25] * 500000 + [2]] * 2)

program = """(import (only (weft primitives) %error-report) (scheme base) (scheme file) (scheme write) (weft array))
(define (attempt name . options)
  (guard (failure (#t (with-output-to-file (string-append name ".txt") (lambda () (display (%error-report failure))))))
    (write-npy (apply read-csv (string-append name ".csv") options) (string-append name ".npy"))))"""
for number, (name, content, expected, options) in enumerate(cases):
    (FOLDER / f"{number}.csv").write_bytes(content)
    program += f'(attempt "{number}" {options})\n'
result = check.weft("-", input=program, cwd=FOLDER, env={"WEFT_THREADS": "3"})
check.equal("the cases run", (0, ""), (result.returncode, result.stderr))
for number, (name, content, expected, options) in enumerate(cases):
    failure = FOLDER / f"{number}.txt"
    got = failure.read_text() if failure.exists() else numpy.load(FOLDER / f"{number}.npy")
    if isinstance(expected, str):
        check.contains(name, str(got), expected)
    else:
        check.that(name, numpy.array_equal(got, expected), got)


FUZZ = """(import (srfi 27) (only (srfi 1) list-tabulate))
(define parts #("1" "2.5" "-3" "1,5" "," "," ";" " " "\\t" "\\n" "\\n" "\\r" "\\"" "a" "#" "NA" "é" "e" "sum" "0"))
(define choices #(() () (header #t) (header 3) (columns numeric) (columns (a)) (columns (1)) (missing skip type f32)
                  (row-names #t) (skip 1) (delimiter #\\space) (decimal #\\,) (header #f missing 0 type u8)))
(define (pick from) (vector-ref from (random-integer (vector-length from))))
(do ((k 0 (+ k 1)) (read 0 (guard (failure ((error-object? failure) read))
                             (let ((text (apply string-append (list-tabulate (random-integer 25) (lambda (k) (pick parts))))))
                               (array->list (apply read-csv (open-input-string text) (pick choices)))
                               (+ read 1)))))
    ((= k 20000) (< 1000 read 19000)))"""
fuzzed = check.weft("-p", FUZZ)
check.equal("scraps give a table or an error", ("#t\n", ""), (fuzzed.stdout, fuzzed.stderr))

# With a comma in 'missing-text, every line goes through libcsv.
BOTH_WAYS = """(import (srfi 27) (only (srfi 1) list-tabulate))
(define (pick from) (vector-ref from (random-integer (vector-length from))))
(define odd #("" " " "\\t" "\\"" "\\"1\\"" "\\"\\"" "a" "sum" "#" "# " "-" "+" "." "," ";" "e" "E-" "e400" "\\r" "\\n" "000" "NA"))
(define (cell mark)
  (define (digits) (number->string (random-integer (expt 10 (pick #(1 1 3 8 12 21))))))
  (define (noise) (if (zero? (random-integer 18)) (pick odd) ""))
  (define quote-mark (pick #("" "" "" "\\"")))
  (string-append (noise) quote-mark (noise)
                 (if (zero? (random-integer 6))
                     (pick #("" "NA" "5" "a\\"\\"b" "a\\nb"))
                     (string-append (pick #("" "-")) (digits) (pick (vector "" mark)) (digits) (pick #("" "" "e-7" "E+21" "e-320"))))
                 (noise) quote-mark (noise)))
(define (outcome text options)
  (guard (failure ((error-object? failure) (error-object-message failure)))
    (array->list (apply read-csv (open-input-string text) options))))
(define (row delimiter a b c) (string-append a delimiter b delimiter c "\\n"))
(do ((k 0 (+ k 1))
     (differing '()
                (let* ((d (pick #("," ";" " " "\\t")))
                       (mark (if (string=? d ",") "." (pick #("." ","))))
                       (text (string-append (row d "a" "b" "c") (row d "1" "2" "3") (row d (cell mark) (cell mark) (cell mark))
                                            (pick (vector "" "" (row d "x" "x" "x")))))
                       (codes (pick #(() () ("5" "a"))))
                       (options (append (pick #(() (columns (b)) (columns (c a)))) (pick #(() (missing 7) (missing skip))) (pick #(() () (type f32) (type s64))))))
                  (if (equal? (outcome text (append options `(missing-text ,codes)))
                              (outcome text (append options `(missing-text ("?," ,@codes)))))
                      differing
                      (cons text differing)))))
    ((= k 10000) differing))"""
compared = check.weft("-p", BOTH_WAYS)
check.equal("the short cut agrees with libcsv", ("()\n", ""), (compared.stdout, compared.stderr))


def evaluate(expression, **options):
    return check.weft("-p", expression, cwd=FOLDER, **options)


bits = numpy.random.default_rng(1).integers(0, 2**64, (30000, 10), dtype="u8")
doubles = numpy.where(numpy.isnan(bits.view("f8")), 1, bits.view("f8"))
doubles[0, :6] = [numpy.nan, numpy.inf, -numpy.inf, -0.0, 5e-324, numpy.finfo("f8").max]
singles = numpy.where(numpy.isnan(bits[:2000].view("f4")), numpy.float32(1), bits[:2000].view("f4"))
for kind, values in [("f64", doubles), ("f32", singles), ("s64", bits[:100].view("i8")), ("u8", bits[:100].view("u1"))]:
    numpy.save(FOLDER / "in.npy", values)
    evaluate(f'(write-csv (read-npy "in.npy") "out.csv") (write-npy (read-csv "out.csv" \'type \'{kind}) "out.npy")')
    check.that(f"{kind} round trip", numpy.load(FOLDER / "out.npy").tobytes() == values.tobytes())
    if kind != "f32":
        theirs = numpy.loadtxt(FOLDER / "out.csv", delimiter=",", dtype=values.dtype)
        check.that(f"NumPy reads {kind}", numpy.array_equal(theirs, values, equal_nan=True))

lines = "".join(f"{k},{k / 8}\n" for k in range(400000))
chunked = evaluate("(pipeline-run (csv-chunks (current-input-port) 70001) values (npy-sink \"out.npy\"))", input=lines)
check.that("chunks of a pipe", numpy.array_equal(numpy.load(FOLDER / "out.npy"), numpy.arange(400000)[:, None] * [1, 1 / 8]), chunked.stderr)
check.equal("a whole pipe", "(400000 2)\n", evaluate('(array-shape (read-csv "/dev/stdin"))', input=lines).stdout)

written = evaluate(r"""(write-csv '(((=key . "=cmd|x") (b . -1)) ((b . #t) (=key . @a) (c . " +1")) ((c . "a\"b,\nc") (b . 1/2))))""")
check.equal(
    "text stays text",
    [["'=key", "b", "c"], ["'=cmd|x", "-1", "NA"], ["'@a", "TRUE", "' +1"], ["NA", "0.5", 'a"b,\nc']],
    list(csv.reader(io.StringIO(written.stdout))),
)
(FOLDER / "kept.csv").write_text("1\n")
check.contains("bad rows", evaluate("(write-csv '((1 2)) \"kept.csv\")").stderr, "association list")
check.equal("leave the file alone", "1\n", (FOLDER / "kept.csv").read_text())
if os.path.exists("/dev/full"):
    check.contains("a full disk", evaluate("(write-csv (make-array '(2 2)) \"/dev/full\")").stderr, "No space left")

(FOLDER / "x.csv").write_text("id,a,b\n" + "".join(f"p{k},{k},0.5\n" for k in range(3)))
(FOLDER / "y.csv").write_text("B;A\n" + "".join(f"0,5;{k + 10}\n" for k in range(3)))
example = check.weft(check.ROOT / "docs/examples/two-sample.scm", "x.csv", "y.csv", cwd=FOLDER)
# The mean distances are 10 across and 8/9 within, and 2 of the 20 splits are as extreme.
check.that("two-sample.scm", ["energy", "27.3333", "0.1"] in map(str.split, example.stdout.splitlines()), example)
check.contains("it names what it leaves out", example.stderr, "x.csv: not using the column id")
(FOLDER / "y.csv").write_text("u v\n10 0.5\n11 0.5\n12 0.5\n")
by_position = check.weft(check.ROOT / "docs/examples/two-sample.scm", "x.csv", "y.csv", cwd=FOLDER)
check.equal("other names match by position", example.stdout, by_position.stdout)
(FOLDER / "y.csv").write_text("u v\n10 0.5\nNA 7\n11 0.5\n12 0.5\n")
gapped = check.weft(check.ROOT / "docs/examples/two-sample.scm", "x.csv", "y.csv", cwd=FOLDER)
check.contains("a missing value names the way on", gapped.stderr, 'line 3, column 1 (u): missing value "NA"; --skip-missing')
gapped = check.weft(check.ROOT / "docs/examples/two-sample.scm", "--skip-missing", "x.csv", "y.csv", cwd=FOLDER)
check.that("and that leaves out its row", gapped.stdout == example.stdout and "using 3 of 4 rows" in gapped.stderr, gapped)
check.report()
