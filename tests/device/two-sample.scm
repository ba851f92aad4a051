;;; two-sample-test and power-study: ties, options, users' statistics and bad input.
(import (scheme base) (scheme inexact) (srfi 1) (srfi 27) (srfi 64) (weft array) (weft statistics)
        (only (weft random ahead) current-lookahead) (support two-sample))

(test-begin "two-sample tests")

(define x (random-normal '(40 3) 'seed 1))
(define y (random-normal '(50 3) 'seed 2 'mean 0.3))
(define (test . options) (apply two-sample-test x y 'seed 5 options))
(define (only name rows) (field name (car rows)))

(test-equal "a row's fields" '(statistic value p-value) (map car (car (test))))
(test-equal "a seed repeats" (test) (test))
(test-assert "seeds differ"
  (pair? (cdr (delete-duplicates (map (lambda (seed) (two-sample-test x y 'seed seed)) (iota 6))))))
(test-equal "statistics share their permutations"
  (test 'statistics 'baringhaus-franz) (cdr (test 'statistics '(energy baringhaus-franz))))
(test-equal "host samples run on the current device"
  (test) (two-sample-test (array->host x) (array->host y) 'seed 5))
(test-equal "the least p-value is 1 / (B + 1)"
  0.01 (only 'p-value (two-sample-test x (array+ y 9) 'permutations 99)))

(let* ((decay (lambda (d) (/ -1 (+ d 0.3))))
       (formula (lambda (xx xy yy n m) (- (/ (* 2 xy) n m) (/ xx n n) (/ yy m m))))
       (statistics (list 'all 'min-p (distance-statistic 'own decay)
                         (distance-statistic 'combined decay 'combine formula))))
  (for-each (lambda (n m seed)
              (test-equal "coincident points have p = 1" (make-list 15 1.0)
                (column 'p-value (two-sample-test (make-array (list n 3) 'fill 0.1)
                                                  (make-array (list m 3) 'fill 0.1)
                                                  'statistics statistics 'seed seed))))
            '(30 20 3 7) '(30 45 7 3) '(1 2 1 3)))

(test-equal "20 splits are enumerated" 0.1
  (only 'p-value (two-sample-test '(1 2 3) #(7 8 9) 'permutations 20)))

;; Users' statistics

(let ((energy (test)) (own (test 'statistics (distance-statistic 'own (lambda (d) (+ d 7))))))
  (test-equal "a user's name" 'own (only 'statistic own))
  (test-assert "a function of the distance"
    (close? (only 'value energy) (* (/ (* 40 50) 90) (only 'value own)) 1e-9))
  (test-equal "its p-value" (only 'p-value energy) (only 'p-value own)))

(let ((mean-across (distance-statistic 'across values
                                       'combine (lambda (xx xy yy n m) (/ xy (* n m))))))
  (test-assert "the user's formula"
    (close? (array-mean (pairwise-distances x y))
            (only 'value (test 'statistics mean-across)) 1e-12)))

(let* ((gap (sample-statistic 'gap (lambda (x y)
                                     (- (* 2 (array-mean (pairwise-distances x y)))
                                        (array-mean (pairwise-distances x))
                                        (array-mean (pairwise-distances y))))))
       (p-values (column 'p-value (test 'statistics (list 'energy gap) 'permutations 300))))
  (test-equal "a procedure of the samples sees the same permutations" (first p-values)
    (second p-values)))

(test-error "a statistic that fails" "not finite" (test 'statistics (distance-statistic 'bad log)))
(test-error "a statistic that is no number" "must return a real"
  (test 'statistics (sample-statistic 'bad (lambda (x y) "big"))))

;; A null generator

(let ((constant (lambda (shift) (lambda (x y) (values x (array+ y shift))))))
  (test-equal "larger null values" 1.0
    (only 'p-value (test 'null-generator (constant 5) 'permutations 9)))
  (test-equal "smaller null values" 0.1
    (only 'p-value (two-sample-test x (array+ y 5) 'null-generator (constant -5) 'permutations 9))))

;; Bad input

(define (with-element sample row column value)
  (let ((copy (array-copy sample))) (array-set! copy row column value) copy))

(test-error "NaN" "y has NaN at row 7, column 2"
  (two-sample-test x (with-element y 7 2 +nan.0) 'statistics 'all))
(test-error "infinity" "x has an infinity at row 0, column 1"
  (two-sample-test (with-element x 0 1 -inf.0) y))
(test-error "huge" "would overflow" (two-sample-test (array* x 1e200) y))
(test-error "tiny" "would underflow" (two-sample-test (array* x 1e-200) (array* y 1e-200)))
(test-error "tiny beside a constant" "would underflow"
  (two-sample-test '((1 1e-200) (1 2e-200)) '((1 3e-200) (1 4e-200))))
(test-error "tiny once the exponent is applied" "would underflow"
  (two-sample-test (array* x 1e-100) (array* y 1e-100) 'exponent 4))
(test-equal "a huge constant changes nothing" (two-sample-test '(1 2) '(3 5))
  (two-sample-test '((1e300 1) (1e300 2)) '((1e300 3) (1e300 5))))
(test-error "the null generator's dimensions" "null generator's points"
  (test 'null-generator (lambda (x y) (values '(1 2) '(3 4)))))
(test-error "dimensions" "different dimensions" (two-sample-test x (array-slice y 1 0 2)))
(test-error "one point" "too few points" (two-sample-test '(1) '(2 3 4)))
(test-error "no points" "too few points" (two-sample-test (array-slice x 0 0 0) y))
(test-error "few neighbours" "nearest-neighbour-5 needs 6"
  (two-sample-test '(1 2) '(3 4 5) 'statistics 'nearest-neighbour-5))
(test-error "unknown statistic" "unknown statistic (the statistics are energy, mmd"
  (test 'statistics '(enrgy)))
(test-error "min-p alone" "at least one statistic" (test 'statistics '(min-p)))
(test-error "repeated statistic" "same name" (test 'statistics '(all energy)))
(test-error "no permutations" "permutations must be" (test 'permutations 0))
(test-error "exponent" "exponent must be" (test 'exponent 0))
(test-error "three axes" "must be a matrix" (two-sample-test (make-array '(2 2 2)) y))
(test-error "complex" "must be real" (two-sample-test (make-array '(4 3) 'type 'c128) y))

;; Power studies

(define (shifted shift) (values (random-normal '(40 3)) (random-normal '(50 3) 'mean shift)))
(define (study generator . options)
  (apply power-study generator 'replicates 20 'permutations 39 'seed 1 options))

(let ((rows (study shifted 'parameters '(0 3) 'statistics '(energy mmd) 'levels '(0.01 0.05))))
  (test-equal "a study's fields" '(statistic parameter level power standard-error)
    (map car (car rows)))
  (test-equal "its parameters" '(0 0 0 0 3 3 3 3) (column 'parameter rows))
  (test-equal "its statistics" '(energy energy mmd mmd) (take (column 'statistic rows) 4))
  (test-equal "its powers: 39 permutations cannot reach 0.01" '(0.0 1.0 0.0 1.0)
    (drop (column 'power rows) 4)))

(let* ((row (car (study shifted 'parameters '(0.3))))
       (p-values (column 'p-value (study shifted 'parameters '(0.3) 'detail #t)))
       (power (/ (count (lambda (p) (<= p 0.05)) p-values) 20.0)))
  (test-assert "the case is not trivial" (< 0 power 1))
  (test-equal "power counts the replicates' p-values" power (field 'power row))
  (test-approximate "the standard error" (sqrt (/ (* power (- 1 power)) 20))
                    (field 'standard-error row) 1e-15))

(let ((random-size (lambda () (values (random-normal (list (+ 40 (random-integer 2)) 3))
                                      (random-normal '(50 3)))))
      (null (lambda (x y) (values (random-normal (array-shape x)) y))))
  (for-each (lambda (options)
              (let ((run (lambda (size)
                           (column 'p-value (apply study random-size 'detail #t 'batch-size size
                                                   'statistics '(energy friedman-rafsky min-p)
                                                   options)))))
                (test-equal "batches change nothing" (run 1) (run 7))))
            `(() (method pooled) (null-generator ,null))))

(let ((state (random-source-state-ref default-random-source)))
  (test-assert "permutations are fresh in each replicate"
    (pair? (cdr (delete-duplicates
                 (column 'p-value (study (lambda () (values x (array- y 0.3))) 'detail #t))))))
  (test-equal "the default random source is put back" state
    (random-source-state-ref default-random-source)))

(let ((buffer (make-array '(40 3))))
  (test-equal "a generator may reuse its arrays"
    (study shifted 'parameters '(0.3) 'detail #t)
    (study (lambda (shift)
             (let-values (((x y) (shifted shift))) (array-copy! buffer x) (values buffer y)))
           'parameters '(0.3) 'detail #t)))

;; A GPU makes the draws of later replicates early.
(let* ((draws '())
       (draw (lambda (k)
               (list (random-normal '(5 3) 'mean (quotient k 7)) (random-gamma 9 2)
                     (if (< k 12) (random-uniform 7 'type 'f32) (random-integers 7 100)))))
       (run (lambda (lookahead?)
              (set! draws '())
              (study (lambda ()
                       (let ((arrays (parameterize ((current-lookahead
                                                     (and lookahead? (current-lookahead))))
                                       (draw (length draws)))))
                         (set! draws (cons (map array->list arrays) draws))
                         (for-each array-free! arrays)
                         (values x y))))
              draws)))
  (test-equal "drawing ahead changes nothing" (run #f) (run #t)))

(test-error "bad generated data" "y in replicate 0 of parameter +nan.0 has NaN at row 3, column 1"
  (study (lambda (value) (values x (with-element y 3 1 value))) 'parameters '(0 +nan.0)))
(test-error "one sample" "must return two samples" (study (lambda () x)))
(test-error "levels" "between 0 and 1" (study shifted 'levels '(5)))
(test-error "a pool too small for the level" "too few replicates"
  (study shifted 'parameters '(0) 'method 'pooled 'levels '(0.05 0.01)))
(test-error "method" "fresh or pooled" (study shifted 'method 'quick))
(test-error "parameters" "at least one value" (study shifted 'parameters '()))

(test-end "two-sample tests")
