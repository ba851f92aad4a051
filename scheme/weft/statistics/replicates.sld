;;; (weft statistics replicates): running any range of a power study's tasks.
;;;
;;; Task t is replicate t mod R at parameter t div R. It fills row t of the results, a host array
;;; [task statistic k], with the observed value and then its p-value. The pooled method has a value
;;; under the null there instead. A task depends only on the seed and its place in the study.
(define-library (weft statistics replicates)
  (export make-study study-design study-arguments study-replicates study-pooled? study-levels
          study-task-count study-columns run-tasks! study-signature signature-scales)
  (import (scheme base) (scheme write) (only (srfi 1) append-map iota) (weft array core)
          (only (weft port) with-output-to-string) (weft statistics batch)
          (weft random keyed) (weft statistics samples) (weft statistics catalogue)
          (weft statistics design) (weft statistics engine) (weft statistics outcomes))
  (begin
    ;; ARGUMENTS has the generator's list of arguments for each parameter. LEVELS is #f if the values
    ;; and p-values are wanted in full.
    (define-record-type study
      (make-study design generator arguments replicates permutations pooled? null-generator levels)
      study?
      (design study-design)
      (generator study-generator)
      (arguments study-arguments)
      (replicates study-replicates)
      (permutations study-permutations)
      (pooled? study-pooled?)
      (null-generator study-null-generator)
      (levels study-levels))

    (define (study-task-count study) (* (length (study-arguments study)) (study-replicates study)))

    (define (study-columns study)
      "Return the statistics that have results. A pooled min-p is made from the others at the end."
      ((if (study-pooled? study) design-measured design-statistics) (study-design study)))

    ;; One parameter of a study.
    (define-record-type cell
      (new-cell study arguments data-key split-key)
      cell?
      (study cell-study)
      (arguments cell-arguments)
      (data-key cell-data-key)
      (split-key cell-split-key))

    (define (make-cell study seed position)
      (new-cell study (list-ref (study-arguments study) position)
                (derive-key seed position 0) (derive-key seed position 1)))

    (define (cell-design cell) (study-design (cell-study cell)))

    (define (generate cell replicate)
      (with-draws (cell-data-key cell) replicate
                  (lambda ()
                    (apply call-generator 'power-study (study-generator (cell-study cell))
                           (cell-arguments cell)))))

    (define (generate-null cell x y)
      (apply call-null-generator 'power-study (study-null-generator (cell-study cell)) x y
             (cell-arguments cell)))

    (define (describe cell replicate)
      (with-output-to-string
       (lambda ()
         (display " in replicate ")
         (display replicate)
         (for-each (lambda (value) (display " of parameter ") (write value)) (cell-arguments cell)))))

    ;; The methods. Each runs replicates from FIRST below END. It calls (STORE! replicate statistic k
    ;; value), and (FINISHED replicate) once all before that one are stored.

    (define (batch-end batch) (+ (batch-first batch) (batch-replicates batch)))

    (define (run-permuted cell first end store! finished)
      (let* ((study (cell-study cell)) (design (cell-design cell)) (pooled? (study-pooled? study)))
        (for-each-batch
         design first end (if pooled? 1 (study-permutations study)) (cell-split-key cell)
         (lambda (replicate) (generate cell replicate))
         (lambda (replicate) (describe cell replicate))
         (lambda (batch)
           (let ((finish (if pooled?
                             (start-values design batch)
                             (start-tests design batch (study-levels study)))))
             (lambda ()
               (for-each-item (lambda (replicate column item)
                                (store! replicate column 0 (car item))
                                (store! replicate column 1 (if pooled? (cadr item) (cdr item))))
                              batch (finish))
               (finished (batch-end batch))))))))

    ;; Dataset 2r is replicate r, and the next is its draw from the null generator.
    (define (run-pooled-null cell first end store! finished)
      (let ((design (cell-design cell)) (latest '()))
        (for-each-batch
         design (* 2 first) (* 2 end) 0 (cell-split-key cell)
         (lambda (number)
           (if (even? number)
               (let-values ((samples (generate cell (quotient number 2))))
                 (set! latest samples)
                 (apply values samples))
               (with-draws (cell-split-key cell) number
                           (lambda () (apply generate-null cell latest)))))
         (lambda (number)
           (string-append (if (even? number) "" " from the null generator")
                          (describe cell (quotient number 2))))
         (lambda (batch)
           (let ((finish (start-values design batch)))
             (lambda ()
               (for-each-item (lambda (number column item)
                                (store! (quotient number 2) column (remainder number 2) (car item)))
                              batch (finish))
               (finished (quotient (batch-end batch) 2))))))))

    (define (run-simulated cell first end store! finished)
      (do ((replicate first (+ replicate 1))) ((= replicate end))
        (let*-values (((x y) (generate cell replicate))
                      ((outcomes) (simulated-test (cell-design cell) x y
                                                  (lambda () (generate-null cell x y))
                                                  (study-permutations (cell-study cell))
                                                  (derive-key (cell-split-key cell) replicate)
                                                  (lambda () (describe cell replicate)))))
          (for-each (lambda (column outcome)
                      (store! replicate column 0 (car outcome))
                      (store! replicate column 1 (cdr outcome)))
                    (iota (length outcomes)) outcomes))
        (finished (+ replicate 1))))

    (define (run-tasks! study seed results first end finished)
      "Fill the rows of RESULTS from FIRST below END. Call (FINISHED task) whenever those before it are."
      (let ((replicates (study-replicates study))
            (run (cond ((not (study-null-generator study)) run-permuted)
                       ((study-pooled? study) run-pooled-null)
                       (else run-simulated))))
        (when (< first end)
          (let* ((position (quotient first replicates))
                 (base (* position replicates))
                 (stop (min end (+ base replicates))))
            (run (make-cell study seed position) (- first base) (- stop base)
                 (lambda (replicate column k value)
                   (array-set! results (+ base replicate) column k value))
                 (lambda (replicate) (finished (+ base replicate))))
            (run-tasks! study seed results stop end finished)))))

    (define (probe-study study seed permutations summarise)
      "Return (SUMMARISE values) of each statistic's splits, for the first dataset at each parameter and
for one from the null generator."
      (let* ((design (study-design study))
             (probe (design-with design (cons (find-statistic 'power-study 'energy)
                                              (design-measured design)))))
        (define (measure cell x y)
          (map summarise
               (one-dataset probe x y permutations (cell-split-key cell) (describe cell 0)
                            (lambda (batch) (start-values probe batch)))))
        (append-map (lambda (position)
                      (let*-values (((cell) (make-cell study seed position))
                                    ((x y) (generate cell 0))
                                    ((observed) (measure cell x y)))
                        (if (study-null-generator study)
                            (let-values (((x y) (with-draws (cell-split-key cell) 1
                                                            (lambda () (generate-null cell x y)))))
                              (append observed (measure cell x y)))
                            observed)))
                    (iota (length (study-arguments study))))))

    (define (study-signature study seed)
      "Return a list of numbers that tells the study's procedures from others."
      (probe-study study seed 0 car))

    (define (signature-scales study seed)
      "Return the largest magnitude of each number of the signature, among a few permutations."
      (probe-study study seed 9 (lambda (items) (apply max (map abs items)))))))
