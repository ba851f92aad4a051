;;; (weft statistics test): one two-sample test.
(define-library (weft statistics test)
  (export two-sample-test choose-seed check-procedure)
  (import (scheme base) (weft options) (weft array core) (weft array lines) (weft kernel)
          (only (weft random) random-key) (weft statistics samples) (weft statistics catalogue)
          (weft random keyed) (weft statistics design) (weft statistics outcomes))
  (begin
    (define (choose-seed who seed)
      "Return SEED as a signed 64-bit integer, or one from the current source of draws if it is #f."
      (unless (or (not seed) (and (exact-integer? seed) (<= (- (expt 2 63)) seed (- (expt 2 64) 1))))
        (complain who "a seed must be an exact integer of at most 64 bits" seed))
      (let-values (((key stream) (random-key seed)))
        (->s64 (+ key (* stream #x9e3779b97f4a7c15)))))

    (define (check-procedure who name value)
      (unless (procedure? value) (complain who (string-append name " must be a procedure") value)))

    (define (two-sample-test x y . options)
      "Test whether the rows of X and of Y come from one distribution. Return a row for each statistic:
an association list of statistic, value and p-value. The options are 'statistics (a list, by default
(energy); see statistic-names), 'permutations (999), 'seed, 'scale (#t for min-max scaling),
'exponent (on the distance), 'null-generator and 'precision.
The p-value is exact when there are no more distinct splits than permutations."
      (let-options 'two-sample-test options
          ((statistics '(energy)) (permutations 999) (seed #f) (scale #f) (exponent 1)
           (null-generator #f) (precision 'default))
        (let* ((who 'two-sample-test)
               (x (as-sample who "x" x))
               (y (as-sample who "y" y))
               (place (cond ((not (on-cpu? x)) (array-device x))
                            ((not (on-cpu? y)) (array-device y))
                            (else (current-device))))
               (design (make-design who statistics scale exponent precision #f place))
               (key (choose-seed who seed)))
          (checked-count who "permutations" permutations 1)
          (when null-generator (check-procedure who "the null generator" null-generator))
          (map (lambda (statistic outcome)
                 `((statistic . ,(statistic-name statistic)) (value . ,(car outcome))
                   (p-value . ,(cdr outcome))))
               (design-statistics design)
               (if null-generator
                   (keeping-random-state
                    (lambda ()
                      (simulated-test design x y
                                      (lambda () (call-null-generator who null-generator x y))
                                      permutations (derive-key key 0) (lambda () ""))))
                   ;; Under the bare seed, labels would repeat the draws of an array with that seed.
                   (one-dataset design x y permutations (->s64 (+ key #x632be59bd9b4e019)) ""
                                (lambda (batch) (start-tests design batch #f))))))))))
