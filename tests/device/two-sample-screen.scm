;;; The low-precision products must give the p-values of f64, and their errors must keep their bound.
(import (scheme base) (scheme inexact) (srfi 1) (srfi 64) (weft array) (weft statistics)
        (only (weft statistics batch) byte-products) (only (weft statistics pairs) always-screen)
        (only (weft statistics catalogue) statistic-values)
        (weft statistics design) (weft statistics engine)
        (support two-sample))

(test-begin "screened products")

(define cpu? (eq? (device-kind (current-device)) 'cpu))
(define statistics
  (if (eq? (device-kind (current-device)) 'opencl)
      '(energy biswas-ghosh)
      (list 'energy 'biswas-ghosh 'mmd 'aslan-zech (distance-statistic 'wave sin))))

(define (normal rows seed) (random-normal (list rows 3) 'seed seed))
(define (with-outlier sample) (array-set! sample 0 0 1e5) sample)

;; The outlier leaves the other distances less than one step apart. Counts make most of them equal.
(define datasets
  `(("normal" ,(normal 150 1) ,(normal 141 2))
    ("unequal" ,(normal 5 3) ,(normal 200 4))
    ("outlier" ,(with-outlier (normal 90 5)) ,(normal 60 6))
    ("counts" ,(random-integers '(70 3) 2 'seed 7) ,(random-integers '(70 3) 2 'seed 8))
    ("coincident" ,(make-array '(20 3) 'fill 0.1) ,(make-array '(30 3) 'fill 0.1))))

(define (tables x y screen?)
  "Return each statistic's values for every split, with the margins of their errors or #f."
  (let ((design (make-design 'test statistics #f 1 'default #f (current-device))) (results #f))
    (define (evaluate statistic batch)
      (let-values (((table margin) (statistic-values statistic batch screen?)))
        (cons (array->list (array-at table 0 0))
              (and margin (array->list (array-map (lambda (v) (margin 0 v)) (array-at table 0 0)))))))
    (for-each-batch design 0 1 300 1 (lambda (number) (values x y)) (lambda (number) "")
                    (lambda (batch)
                      (set! results (map (lambda (statistic) (evaluate statistic batch))
                                         (design-statistics design)))
                      (lambda () #f)))
    results))

(define (check-dataset label x y)
  (let ((exact (two-sample-test x y 'statistics statistics 'permutations 300 'seed 9 'precision 'f64))
        (screened (two-sample-test x y 'statistics statistics 'permutations 300 'seed 9)))
    (test-equal (string-append label ": p-values") (column 'p-value exact) (column 'p-value screened))
    (test-assert (string-append label ": values")
      (every (lambda (a b) (close? a b 1e-10)) (column 'value exact) (column 'value screened))))
  (for-each (lambda (exact screened)
              (test-assert (string-append label ": errors within their margins")
                (every (lambda (a b margin) (<= (abs (- a b)) margin))
                       (car exact) (car screened) (cdr screened))))
            (tables x y #f) (tables x y #t)))

(define (check-study)
  (define (study . options)
    (apply power-study
           (lambda (shift) (values (random-t '(40 3) 1) (random-normal '(40 3) 'mean shift)))
           'parameters '(0 1) 'statistics '(energy biswas-ghosh) 'replicates 30 'permutations 199
           'seed 1 options))
  (let ((levels '(0.01 0.05 0.1 0.3 0.5)))
    (test-equal "a study's decisions" (study 'levels levels 'precision 'f64) (study 'levels levels)))
  (test-equal "a study's p-values"
    (column 'p-value (study 'detail #t 'precision 'f64)) (column 'p-value (study 'detail #t))))

(for-each (lambda (bytes?)
            (parameterize ((always-screen #t) (byte-products bytes?))
              (for-each (lambda (dataset) (apply check-dataset dataset)) datasets)
              (check-study)))
          (if cpu? '(#f #t) '(#f)))

(when cpu?
  (let ((test (lambda ()
                (two-sample-test (normal 150 1) (normal 141 2)
                                 'statistics '(kuiper anderson-darling) 'seed 1))))
    (test-equal "distribution functions from bytes" (test)
      (parameterize ((byte-products #t)) (test)))))

(test-end "screened products")
