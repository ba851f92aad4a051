;;; (weft statistics outcomes): the values and p-values of a design's statistics.
;;;
;;; A start- procedure enqueues a batch's work. Its thunk gives a list for each statistic, with an item
;;; for each replicate.
(define-library (weft statistics outcomes)
  (export start-tests start-values for-each-item one-dataset simulated-test)
  (import (scheme base) (weft random keyed) (weft array core) (weft statistics scratch)
          (weft statistics batch) (weft statistics catalogue) (weft statistics p-values)
          (weft statistics design) (weft statistics engine))
  (begin
    (define (start-min-p who tables yardsticks-of)
      (let* ((counts (map (lambda (table) (count-at-least table table yardsticks-of)) tables))
             (finish (start-tally who min-p (min-p-values counts (array-extent (car tables) 1))
                                  largest-magnitudes)))
        (lambda () (map (lambda (outcome) (cons (- (car outcome)) (cdr outcome))) (finish)))))

    (define (start-all design start table-of yardsticks-of)
      "START a test of each statistic but min-p, which is made from the TABLE-OF each other."
      (let ((finishers
             (map (lambda (statistic)
                    (if (eq? statistic min-p)
                        (start-min-p (design-who design) (map table-of (design-measured design))
                                     yardsticks-of)
                        (start statistic)))
                  (design-statistics design))))
        (lambda () (map (lambda (finish) (finish)) finishers))))

    (define (evaluate statistic batch screen?)
      (remember-for-labels batch statistic (lambda () (statistic-values statistic batch screen?))))

    (define (exact-table statistic batch)
      (let-values (((table margin) (evaluate statistic batch #f))) table))

    (define (start-tests design batch levels)
      "The items are (value . p-value). See start-test for LEVELS."
      (start-all design
                 (lambda (statistic)
                   (let-values (((table margin) (evaluate statistic batch (design-screen? design))))
                     (start-test (design-who design) statistic batch table margin levels)))
                 (lambda (statistic) (exact-table statistic batch))
                 largest-magnitudes))

    (define (start-values design batch)
      "The items are lists of every split's value, and min-p is left out."
      (define (read-table statistic table)
        (define (checked value) (check-value (design-who design) statistic value))
        (map (lambda (row) (map checked row)) (array->list table)))
      (let* ((statistics (design-measured design))
             (tables (map (lambda (statistic) (exact-table statistic batch)) statistics)))
        (lambda () (map read-table statistics tables))))

    (define (for-each-item procedure batch results)
      "Call (PROCEDURE number column item) for each dataset of BATCH, and each list in RESULTS."
      (do ((column 0 (+ column 1)) (results results (cdr results))) ((null? results))
        (do ((number (batch-first batch) (+ number 1)) (items (car results) (cdr items)))
            ((null? items))
          (procedure number column (car items)))))

    (define (one-dataset design x y permutations key description start)
      "Return each statistic's item for X and Y, from the thunk that (START batch) gives."
      (let ((items #f))
        (for-each-batch design 0 1 permutations key
                        (lambda (number) (values x y)) (lambda (number) description)
                        (lambda (batch)
                          (let ((finish (start batch))) (lambda () (set! items (map car (finish)))))))
        items))

    (define (observed-values design count key produce describe)
      "Return the host array [statistic number] for COUNT datasets. See for-each-batch."
      (let ((table (make-array (list (length (design-measured design)) count) 'device 'cpu)))
        (define (store! number column item) (array-set! table column number (car item)))
        (for-each-batch design 0 count 0 key produce describe
                        (lambda (batch)
                          (let ((finish (start-values design batch)))
                            (lambda () (for-each-item store! batch (finish))))))
        table))

    (define (simulated-test design x y simulate count key describe)
      "Return each statistic's (value . p-value) for X and Y among COUNT datasets from (SIMULATE)."
      (let ((table (observed-values
                    design (+ count 1) key
                    (lambda (number)
                      (if (zero? number) (values x y) (with-draws key number simulate)))
                    (lambda (number)
                      (string-append (if (zero? number) "" " from the null generator") (describe))))))
        (define (table-of statistic)
          (let ((column (measured-position design statistic)))
            (placed (array-slice table 0 column (+ column 1)) (design-device design))))
        (define (start statistic)
          (start-tally (design-who design) statistic (table-of statistic) typical-magnitudes))
        (with-scope (lambda () (map car ((start-all design start table-of typical-magnitudes)))))))))
