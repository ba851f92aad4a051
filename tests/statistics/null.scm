;;; Under the null, every split is equally likely and tests reject at their level.
(import (scheme base) (scheme inexact) (srfi 1) (srfi 27) (srfi 64) (srfi 69) (srfi 151) (weft array)
        (weft statistics) (only (weft statistics scratch) with-scope)
        (only (weft statistics labels) make-labels) (support two-sample))

(test-begin "the null")

(define (random-splits n m replicates permutations)
  "Return the splits, without the observed ones, as integers with a bit for each point."
  (with-scope
   (lambda ()
     (append-map (lambda (words)
                   (cdr (apply map (lambda parts
                                     (fold-right (lambda (word rest) (+ (modulo word (expt 2 32))
                                                                        (* rest (expt 2 32))))
                                                 0 parts))
                               words)))
                 (array->list (make-labels (current-device) replicates 128 n m permutations 7 0))))))

(define (check-uniform n m ways)
  (let ((counts (make-hash-table)) (splits (random-splits n m 50 (- ways 1))))
    (for-each (lambda (split)
                (hash-table-update!/default counts split (lambda (k) (+ k 1)) 0))
              splits)
    (test-assert "x has n of the points"
      (every (lambda (split) (and (= (bit-count split) n) (< split (expt 2 (+ n m))))) splits))
    (test-equal "every split occurs" ways (hash-table-size counts))
    (let ((expected (/ (length splits) ways)))
      (test-approximate "equally often, by chi-square" (- ways 1)
                        (apply + (map (lambda (k) (/ (square (- k expected)) expected))
                                      (hash-table-values counts)))
                        (* 4 (sqrt (* 2 ways)))))))

(check-uniform 5 5 252)
(check-uniform 2 33 595)
(check-uniform 31 2 528)
(check-uniform 3 8 165)

(let ((splits (random-splits 4 33 1 66045)))
  (test-equal "enumeration gives every other split once" 66044
    (hash-table-size (alist->hash-table (map list splits)))))

(define replicates 2000)
(define levels '(0.05 0.2))
(define continuous
  '(energy mmd aslan-zech baringhaus-franz biswas-ghosh cramer-von-mises anderson-darling))

(define (check-rates label sample sharp . options)
  (for-each (lambda (row)
              (let* ((level (field 'level row))
                     (name (string-append label " " (symbol->string (field 'statistic row))))
                     (margin (* 3.7 (max (field 'standard-error row)
                                         (sqrt (/ (* level (- 1 level)) replicates))))))
                (test-assert (string-append name " rejects no more")
                  (<= (field 'power row) (+ level margin)))
                (when (memq (field 'statistic row) sharp)
                  (test-assert (string-append name " rejects no less")
                    (>= (field 'power row) (- level margin))))))
            (apply power-study
                   (lambda () (values (sample '(25 2)) (sample '(35 2)))) 'statistics '(all min-p)
                   'replicates replicates 'permutations 99 'levels levels 'seed 1 options)))

(check-rates "normal" random-normal continuous)
(check-rates "counts" (lambda (shape) (random-poisson shape 0.7)) '())
(check-rates "pooled" random-normal continuous 'method 'pooled)
(check-rates "null generator" random-normal continuous
             'null-generator (lambda (x y) (values (random-normal '(25 2)) (random-normal '(35 2)))))

;; One dataset in ten is 1e30 times the others, and must not make their values count as equal.
(let ((x (random-normal '(40 3) 'seed 1)) (y (random-normal '(50 3) 'seed 2)))
  (define (wild-samples shift)
    (values (array* (random-normal '(40 3)) (if (zero? (random-integer 10)) 1e30 1))
            (random-normal '(50 3) 'mean shift)))
  (define (only name rows) (cdr (assq name (car rows))))
  (test-assert "heavy tails under a null generator"
    (< (only 'p-value (two-sample-test x (array+ y 5) 'seed 1 'permutations 99
                                       'null-generator (lambda (x y) (wild-samples 0))))
       0.25))
  (test-assert "heavy tails in a pool"
    (> (only 'power (power-study (lambda () (wild-samples 5)) 'method 'pooled 'replicates 99
                                 'levels '(0.25) 'seed 1))
       0.95)))

;; Four datasets in five hold the same points twice, so their energy is 0 but for rounding.
(let ()
  (define (shuffled x) (array-take x (array-argsort (random-uniform 10))))
  (define (mostly-equal . ignored)
    (let ((x (random-normal '(10 2))))
      (values x (if (zero? (random-integer 5)) (random-normal '(10 2)) (shuffled x)))))
  (test-equal "rounding breaks no tie at 0 in a pool" '()
    (filter (lambda (row) (and (< (field 'value row) 1e-9) (< (field 'p-value row) 1)))
            (power-study mostly-equal 'null-generator mostly-equal 'replicates 99 'seed 1 'detail #t)))
  (do ((seed 1 (+ seed 1))) ((> seed 5))
    (let ((x (random-normal '(10 2) 'seed seed)))
      (test-equal "nor under a null generator" 1.0
        (field 'p-value (car (two-sample-test x (array-take x (list->array '(3 1 4 0 5 9 2 6 8 7) 'type 's32))
                                              'seed seed 'permutations 99
                                              'null-generator mostly-equal)))))))

(test-end "the null")
