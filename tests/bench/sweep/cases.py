"""The operands and the cases of shapes.py: a name, weft's expression, and the peers'.

Every operand has about n elements, and n is odd. In a peer's text `np' is the peer, and the other
functions are those of shapes.py that hide the differences between peers.
"""

TYPES = {"f32": "f4", "f64": "f8", "s64": "i8", "s32": "i4", "u8": "u1", "c64": "c8", "c128": "c16"}


def typed(kind, salt):
    if kind[0] == "f":
        return f"(array-cast (noise n {salt}) '{kind})", f"cast(noise(n, {salt}), '{TYPES[kind]}')"
    if kind[0] == "c":
        return (f"(array-cast (array+ (noise n {salt}) (array* (noise n {salt + 7}) +i)) '{kind})",
                f"cast(noise(n, {salt}) + noise(n, {salt + 7}) * 1j, '{TYPES[kind]}')")
    top = 255 if kind == "u8" else 1000000
    return f"(array-cast (array* (noise n {salt}) {top}) '{kind})", f"cast(noise(n, {salt}) * {top}, '{TYPES[kind]}')"


def shaped(name, source, *extents):
    """An extent of -k stands for n over k."""
    return (name, f"(shaped {source} " + " ".join(f"(quotient n {-e})" if str(e)[0] == "-" else str(e) for e in extents) + ")",
            f"shaped({source}, " + ", ".join(f"n // {-e}" if str(e)[0] == "-" else str(e) for e in extents) + ")")


OPERANDS = [
    ("side", "(- (exact (floor (sqrt n))) 2)", "math.isqrt(n) - 2"),
    ("edge", "(exact (floor (expt n (/ 1.0 3))))", "int(n ** (1 / 3))"),
    ("x", *typed("f32", 1)), ("y", *typed("f32", 1000)), ("out", *typed("f32", 5)),
    *[(f"{name}_{kind}", *typed(kind, salt)) for kind in TYPES if kind != "f32" for name, salt in [("x", 1), ("y", 1000)]],
    ("mask", "(array> x 0.5)", "x > 0.5"), ("other_mask", "(array> y 0.5)", "y > 0.5"),
    ("rare", "(array> x 0.99)", "x > 0.99"), ("never", "(array> x 2)", "x > 2"),
    ("near_one", "(array+ 1 (array/ (array- x_f64 0.5) n))", "1 + (x_f64 - 0.5) / n"),
    ("places", "(array-cast (array* (noise n 3) n) 's64)", "cast(noise(n, 3) * n, 'i8')"),
    ("bins", "(array-cast (array* (noise n 3) 100) 's64)", "cast(noise(n, 3) * 100, 'i8')"),
    ("shifted", "(array-slice x 0 1 n)", "x[1:]"), ("cut", "(array-slice y 0 0 (- n 1))", "y[:-1]"),
    ("shifted_u8", "(array-slice x_u8 0 1 n)", "x_u8[1:]"), ("cut_u8", "(array-slice y_u8 0 0 (- n 1))", "y_u8[:-1]"),
    ("alternate", "(array-slice x 0 0 n 2)", "x[::2]"), ("reversed", "(array-slice x 0 #f #f -1)", "x[::-1]"),
    shaped("m", "x", "side", "side"), shaped("m_out", "out", "side", "side"), shaped("m_f64", "x_f64", "side", "side"),
    shaped("m_u8", "x_u8", "side", "side"), shaped("m_c128", "x_c128", "side", "side"),
    shaped("m_mask", "mask", "side", "side"), shaped("row", "y", "side"), shaped("column", "y", "side", 1),
    shaped("row_u8", "y_u8", "side"),
    ("mt", "(array-transpose m)", "m.T"),
    ("inner", "(array-slice (array-slice m 0 1 (- side 1)) 1 1 (- side 1))", "m[1:-1, 1:-1]"),
    shaped("tall", "x", -2, 2), shaped("wide", "x", 2, -2), shaped("single", "x", 1, -1), shaped("pair", "y", 2),
    shaped("tall_column", "y", -2, 1), shaped("tall33", "x", -33, 33), shaped("wide33", "x", 33, -33),
    shaped("rows500", "x", -500, 500), shaped("bricks", "x", -15, 3, 5), shaped("brick", "y", 3, 1),
    shaped("cube", "x", "edge", "edge", "edge"), shaped("high", "x", -720, 2, 3, 4, 5, 6),
    shaped("pixels", "x_u8", -3, 3), shaped("three", "y", 3),
    ("turned", "(array-transpose cube '(2 0 1))", "permute(cube, (2, 0, 1))"),
    ("shuffled", "(array-transpose high '(4 0 5 2 1 3))", "permute(high, (4, 0, 5, 2, 1, 3))"),
    ("lines", "(array-cast (array* (noise side 3) side) 's64)", "cast(noise(side, 3) * side, 'i8')"),
    ("tall_lines", "(array-cast (array* (noise (quotient n 2) 3) (quotient n 2)) 's64)", "cast(noise(n // 2, 3) * (n // 2), 'i8')"),
    ("row_mask", "(array> row 0.5)", "row > 0.5"),
    ("pieces", "(map (lambda (k) (array-at wide33 0 k)) (iota 33))", "None"),
]


def along(title, ours, theirs, *operands):
    """A case for each operand, written `name' for all of it or `name axis'."""
    for operand in operands:
        name, *axes = operand.split()
        if not axes:
            yield f"{title} {name}", f"({ours} {name})", f"{theirs}({name}).item()"
        else:
            yield (f"{title} {name}, axis {' '.join(axes)}", f"({ours} {name} 'axis '({' '.join(axes)}))" if axes[1:]
                   else f"({ours} {name} 'axis {axes[0]})", f"{theirs}({name}, ({', '.join(axes)}))")


def binary(title, ours, theirs, *operands):
    for operand in operands:
        a, b = operand.split()
        yield f"{title} {a} {b}", f"({ours} {a} {b})", theirs.format(a, b)


def each(title, ours, theirs, *operands):
    for name in operands:
        yield f"{title} {name}", ours.format(name), theirs.format(name)


CASES = [
    *binary("add", "array+", "{} + {}", "x y", "x_f64 y_f64", "x_u8 y_u8", "x_s32 y_s32", "x_c64 y_c64", "x_u8 y",
            "shifted cut", "shifted_u8 cut_u8", "alternate alternate", "reversed y", "m row", "m column", "row column",
            "m_u8 row_u8", "m mt", "mt mt", "inner inner", "tall pair", "tall tall_column", "bricks brick",
            "turned cube", "shuffled 1", "pixels three"),
    ("add in place", "(array-map! out + x y)", "np.add(x, y, out=out)"),
    *binary("subtract", "array-", "{} - {}", "x_s64 y_s64"),
    *binary("multiply", "array*", "{} * {}", "x 2.5", "x_c128 y_c128"),
    *binary("divide", "array/", "{} / {}", "x 3.0", "x_f64 near_one", "x_c64 y_c64"),
    *binary("power", "array-expt", "{} ** {}", "x y", "x_f64 1.7", "x_s32 2"),
    *binary("maximum", "array-maximum", "np.maximum({}, {})", "x y"),
    *binary("less", "array<", "{} < {}", "x y", "x_f64 0.5", "x_u8 y_u8", "m column"),
    *binary("equal", "array=", "{} == {}", "x_s64 y_s64"),
    *binary("and", "array-and", "{} & {}", "mask other_mask"),
    *each("not", "(array-not {})", "~{}", "mask"),
    *each("abs", "(array-abs {})", "abs({})", "x", "x_c64"),
    *each("sqrt", "(array-sqrt {})", "np.sqrt({})", "x", "x_f64"),
    *each("exp", "(array-exp {})", "np.exp({})", "x", "x_f64", "x_c64"),
    *each("log", "(array-log {})", "np.log({})", "near_one"),
    ("where", "(array-where mask x y)", "np.where(mask, x, y)"),
    *[(f"cast {name} to {kind}", f"(array-cast {name} '{kind})", f"cast({name}, '{TYPES[kind]}')")
      for name, kind in [("x", "f64"), ("x_u8", "f32"), ("x_f64", "s32"), ("x_s64", "u8"), ("x", "c128")]],

    *each("copy", "(array-copy {})", "dense({})", "x", "shifted", "shifted_u8", "alternate", "reversed", "inner", "mt",
          "turned", "shuffled"),
    *each("copy transposed", "(array-copy (array-transpose {}))", "dense({}.T)", "m_f64", "m_u8", "m_c128", "tall",
          "wide", "tall33", "pixels"),
    ("copy a row into m", "(begin (array-copy! m_out row) m_out)", "assign(m_out, row)"),
    ("copy into a transpose", "(begin (array-copy! (array-transpose m_out) m) m_out)", "assign(m_out.T, m).T"),
    ("fill", "(begin (array-fill! out 1.5) out)", "fill(out, 1.5)"),
    ("fill alternate", "(let ((view (array-slice out 0 0 n 2))) (array-fill! view 2.5) view)", "fill(out[::2], 2.5)"),
    ("zeros", "(make-array n)", "zeros(n, 'f8')"),
    ("range", "(array-range n)", "arange(n)"),
    ("linspace", "(array-linspace 0 1 n)", "linspace(0, 1, n)"),
    *binary("concatenate", "(lambda both (array-concatenate both))", "np.concatenate([{}, {}])", "x y", "x_u8 y_u8"),
    *each("concatenate on axis 1", "(array-concatenate (list {0} {0}) 'axis 1)", "np.concatenate([{0}, {0}], 1)", "m", "tall"),
    ("concatenate 33 pieces", "(array-concatenate pieces)", "np.concatenate(list(wide33))"),
    ("stack on axis 1", "(array-stack (list x y) 'axis 1)", "np.stack([x, y], 1)"),

    *along("sum", "array-sum", "np.sum", "x", "x_f64", "x_u8", "x_s32", "x_c64", "shifted", "alternate", "inner", "mt",
           "m 0", "m 1", "m_f64 0", "m_f64 1", "m_u8 0", "m_u8 1", "tall 0", "tall 1", "wide 0", "wide 1", "single 0",
           "tall33 0", "tall33 1", "wide33 0", "rows500 1", "bricks 0", "bricks 1", "bricks 2", "bricks 0 2",
           "cube 1", "turned 1", "high 1 3 5", "shuffled 1"),
    *along("product", "array-product", "np.prod", "near_one"),
    *along("mean", "array-mean", "np.mean", "x", "m 0", "tall33 1"),
    *along("variance", "array-variance", "var", "x", "x_f64", "x_c64", "m 0", "m 1", "tall 0", "tall 1"),
    *along("deviation", "array-deviation", "std", "tall33 1"),
    *along("max", "array-max", "np.amax", "x", "x_u8", "x_s64", "m 0", "m 1", "tall 1"),
    *along("min", "array-min", "np.amin", "x_f64"),
    *along("argmax", "array-argmax", "np.argmax", "x", "x_u8", "m 0", "m 1", "tall 0", "tall33 1"),
    *along("argmin", "array-argmin", "np.argmin", "x_f64"),
    *along("any", "array-any", "np.any", "never", "m_mask 1"),
    *along("all", "array-all", "np.all", "m_mask 0"),
    ("count", "(array-count mask)", "int(np.count_nonzero(mask))"),

    *along("scan", "array-cumulative-sum", "np.cumsum", "x 0", "x_f64 0", "x_s32 0", "mask 0", "x_c64 0", "m 0", "m 1",
           "tall 0", "tall 1", "wide 0", "wide 1", "tall33 0", "tall33 1", "rows500 1", "cube 1"),
    *along("scan product", "array-cumulative-product", "np.cumprod", "near_one 0"),

    *along("sort", "array-sort", "sort", "x 0", "x_f64 0", "x_s32 0", "x_s64 0", "x_u8 0", "m 0", "m 1", "tall 0", "tall 1",
           "tall33 1", "wide33 1", "rows500 1"),
    *along("argsort", "array-argsort", "argsort", "x 0", "x_f64 0", "x_u8 0", "m 1", "tall33 1", "rows500 1"),

    *each("take", "(array-take {} places)", "take({}, places, 0)", "x", "x_u8", "x_c128"),
    ("take rows", "(array-take m lines)", "take(m, lines, 0)"),
    ("take columns", "(array-take m lines 'axis 1)", "take(m, lines, 1)"),
    ("take rows of tall", "(array-take tall tall_lines)", "take(tall, tall_lines, 0)"),
    *binary("select", "array-select", "{}[{}]", "x mask", "x rare", "x_u8 mask", "x_f64 mask", "mt m_mask", "m row_mask"),
    *each("nonzero", "(array-nonzero {})", "np.where({})[0]", "mask", "rare"),
    ("histogram by atomics", "(let ((counts (make-array 100 'type 's32))) (parallel-for (list n) (lambda (i) (array-atomic-add! counts (array-ref bins i) 1))) counts)",
     "scatter_add(zeros(100, 'i4'), bins)"),
    ("scatter by atomics", "(let ((counts (make-array n 'type 'f32))) (parallel-for (list n) (lambda (i) (array-atomic-add! counts (array-ref places i) 1))) counts)",
     "scatter_add(zeros(n, 'f4'), places)"),

    ("lambda, fused", "(array-map (lambda (a b) (* (sqrt (+ (* a a) (* b b))) (exp (- a)))) x y)", "np.sqrt(x * x + y * y) * np.exp(-x)"),
    ("lambda, dot product", "(array-map-reduce * + 0 x y)", "(x @ y).item()"),
    ("lambda, gather", "(array-map (lambda (k) (array-ref x k)) places)", "x[places]"),
    ("lambda, stencil", "(array-tabulate (lambda (i j) (+ (array-ref m i (+ j 1)) (array-ref m (+ i 2) (+ j 1)) (array-ref m (+ i 1) j) (array-ref m (+ i 1) (+ j 2)))) (list (- side 2) (- side 2)))",
     "m[:-2, 1:-1] + m[2:, 1:-1] + m[1:-1, :-2] + m[1:-1, 2:]"),
    ("lambda, loop over a row", "(array-tabulate (lambda (i) (do ((j 0 (+ j 1)) (sum (->f32 0) (+ sum (array-ref tall33 i j)))) ((= j (array-extent tall33 1)) sum))) (array-extent tall33 0))",
     "tall33.sum(1)"),
    ("lambda, integer division", "(array-map (lambda (k) (modulo k side)) x_s64)", "x_s64 % side"),

    *[(f"random uniform {kind}", f"(random-uniform n 'type '{kind})", f"uniform(n, '{TYPES[kind]}')") for kind in ["f32", "f64"]],
    *[(f"random normal {kind}", f"(random-normal n 'type '{kind})", f"normal(n, '{TYPES[kind]}')") for kind in ["f32", "f64"]],
    *[(f"random integers {kind}", f"(random-integers n 200 'type '{kind})", f"integers(n, 200, '{TYPES[kind]}')")
      for kind in ["s64", "s32", "u8"]],
]
