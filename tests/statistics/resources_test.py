"""Results do not depend on the threads, the memory limit or a C compiler, and the example runs."""

import check
import numpy as np

ROWS = """(for-each (lambda (row) (for-each (lambda (field) (display (cdr field)) (newline)) (cdr row)))
                    {})"""
TEST = """(two-sample-test (random-normal '({0} 3) 'seed 1) (random-poisson '({0} 3) 1 'seed 2)
                           'statistics '{1} 'permutations {2} 'seed 3 'scale #t)"""
STUDY = """(power-study (lambda (shift) (values (random-t '(60 2) 3) (random-normal '(70 2) 'mean shift)))
                        'parameters '(0 0.3) 'statistics 'all 'replicates 9 'permutations 99
                        'detail #t 'seed 1)"""


def same(name, expression, **environment):
    plain, other = (check.weft("-e", ROWS.format(expression), env=env) for env in ({}, environment))
    numbers = [np.array(process.stdout.split(), float) for process in (plain, other)]
    check.that(
        name,
        0 < len(numbers[0]) == len(numbers[1]) and np.allclose(*numbers, 1e-10, 0),
        plain.stderr + other.stderr + str(numbers),
    )


same("one thread", STUDY, WEFT_THREADS="1")
same("five threads", STUDY, WEFT_THREADS="5")
same("delayed streams", STUDY, WEFT_INJECT="1,20,0")
same("a study in little memory", STUDY, WEFT_MEMORY_LIMIT="1M")
# The distances would take 32 MB, and the labels as numbers 5 MB.
NULL = TEST.replace("random-poisson '({0} 3) 1", "random-normal '({0} 3)")
same("tiles", NULL.format(1000, "all", 299), WEFT_MEMORY_LIMIT="6M")
same("tiles with ties and min-p", TEST.format(500, "(all min-p)", 299), WEFT_MEMORY_LIMIT="3M")
SUM = "`(((name) (sum . ,(array-sum {}))))"
NEAREST = """(let-values (((positions distances)
                           (nearest-neighbours (random-normal '(300 {0}) 'seed 1) 1
                                               (random-normal '({1} {0}) 'seed 2))))
               distances)"""
for name, array in [
    ("neighbours in a plane", NEAREST.format(2, 200000)),
    ("neighbours in space", NEAREST.format(20, 30000)),
    ("normal rows", "(random-multivariate-normal 200000 '((1 0.5) (0.5 1)) 'seed 1)"),
    ("a copula", "(random-clayton-copula 300000 2 2 'seed 1)"),
]:
    same(f"{name} in little memory", SUM.format(array), WEFT_MEMORY_LIMIT="8M")
same("no C compiler", NULL.format(6, "(all min-p)", 19), WEFT_CC="/absent", XDG_CACHE_HOME="/dev/null")

example = check.weft(check.ROOT / "docs/examples/power.scm", "--small")
curves = np.array([line.split()[3:] for line in example.stdout.splitlines()], float)
if check.that("the example has 30 curves", curves.shape == (30, 10), example.stderr):
    check.that("they start at the level", abs(curves[:, 0].mean() - 0.05) < 0.03, curves[:, 0])
    check.that("and rise", curves[:, -1].mean() > 0.6, curves[:, -1])
check.report()
