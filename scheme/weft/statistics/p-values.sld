;;; (weft statistics p-values): from the values of every split to p-values.
;;;
;;; Values are an array [r split], with the observed one in split 0.
(define-library (weft statistics p-values)
  (export start-tally start-test count-at-least min-p-values check-value largest-magnitudes
          typical-magnitudes)
  (import (scheme base) (scheme inexact) (only (srfi 1) any filter-map iota first second third fourth)
          (weft array core) (weft array lines)
          (weft array mapping) (only (weft array sort) array-sort) (weft kernel)
          (weft statistics scratch) (weft statistics batch) (weft statistics catalogue)
          (only (weft statistics pairs) most-direct-splits))
  (begin
    ;; Values closer than this, relative to a yardstick, are tied.
    (define tie-tolerance 1e-9)

    ;; The yardstick for the splits of one dataset, which all round alike.
    (define (largest-magnitudes table)
      (reduce-axis 1 (array-shape table) max 0.0 (lambda (r split) (abs (array-ref table r split)))))

    ;; That for values of different datasets. With heavy tails the largest would tie all the others, so
    ;; it is the median. But where most values are 0, the median is a rounding error. Such errors repeat,
    ;; and lie far below the least of the true values, which then serves.
    (define (typical-magnitudes table)
      (let*-values (((sorted) (temporary (array-sort (temporary (array-map abs table)))))
                    ((middle) (quotient (array-extent table 1) 2))
                    ((repeats past-gaps)
                     (reduce-axis 1 (array-shape sorted) (lambda (a b c d) (values (max a c) (max b d)))
                                  '(0.0 0.0)
                                  (lambda (r k)
                                    (let ((value (array-ref sorted r k))
                                          (below (array-ref sorted r (max 0 (- k 1)))))
                                      (values (if (and (<= 1 k middle) (= value below)) 1.0 0.0)
                                              (if (< below (* tie-tolerance value)) value 0.0)))))))
        (tabulate (array-extent table 0)
                  (lambda (r)
                    (max (array-ref sorted r middle) (* (array-ref repeats r) (array-ref past-gaps r)))))))

    (define (tie-bar value yardstick) (- value (* tie-tolerance (max (abs value) yardstick))))

    (define (check-value who statistic value)
      (unless (finite? value)
        (complain who "a statistic is not finite, for the data or for a permutation"
                  (statistic-name statistic) value))
      value)

    (define (doubtful? margin r value observed largest)
      "Whether errors within MARGIN could move VALUE across the observed one."
      (<= (abs (- value observed))
          (+ (margin r value) (margin r observed) (* 2 tie-tolerance largest))))

    ;; A read is a trip to the device, so all that a test needs comes back in one array.
    (define (start-reading place count . fields)
      "Enqueue the (FIELD r) of COUNT replicates, and return a thunk for the list of each one's list."
      (let ((table (scratch-array (list count (length fields)) 'f64 place)))
        (parallel-for count
                      (lambda (r)
                        (for-each (lambda (k field) (array-set! table r k (field r)))
                                  (iota-constant (length fields)) fields)))
        (lambda () (array->list table))))

    (define (each-of array) (lambda (r) (array-ref array r)))

    (define (start-tally who statistic table yardsticks-of)
      "Enqueue the counting for exact values. Return a thunk for each replicate's (value . p-value)."
      (let* ((yardsticks (yardsticks-of table))
             (counts (reduce-axis 1 (array-shape table) + 0
                                  (lambda (r split)
                                    (->s32 (>= (array-ref table r split)
                                               (tie-bar (array-ref table r 0) (array-ref yardsticks r)))))))
             (read (start-reading (array-device table) (array-extent table 0) (each-of yardsticks)
                                  (lambda (r) (array-ref table r 0)) (each-of counts))))
        (lambda ()
          (map (lambda (row)
                 (check-value who statistic (car row))
                 (cons (cadr row) (/ (list-ref row 2) (array-extent table 1))))
               (read)))))

    ;; SURE counts the permuted values that surely reach the observed one, and UNSURE those in doubt.
    ;; SPLITS[r k] lists as many of those as fit, from column 1 on, in no order.
    (define-record-type screening
      (make-screening largest sure unsure splits)
      screening?
      (largest screening-largest)
      (sure screening-sure)
      (unsure screening-unsure)
      (splits screening-splits))

    (define (sort-out table margin width)
      (let*-values (((splits) (scratch-array (list (array-extent table 0) width) 's32 (array-device table)))
                    ;; The counters start at zero without a launch of their own.
                    ((largest sure unsure)
                     (reduce-axis 1 (array-shape table) (lambda (a b c d e f) (values (max a d) b c))
                                  '(0.0 0 0)
                                  (lambda (r split)
                                    (values (abs (array-ref table r split)) (->s32 0) (->s32 0))))))
        (parallel-for (array-shape table)
                      (lambda (r split)
                        (let ((value (array-ref table r split)) (observed (array-ref table r 0)))
                          (cond ((= split 0) #f)
                                ((doubtful? margin r value observed (array-ref largest r))
                                 (let ((k (+ 1 (->s64 (array-atomic-add! unsure r 1)))))
                                   (when (< k width) (array-set! splits r (clamp k 0 (- width 1)) split))))
                                ((> value observed) (array-atomic-add! sure r 1))))))
        (make-screening largest sure unsure splits)))

    (define (start-settling who statistic batch table margin screening chosen)
      "Like start-tally, for the replicates in the array CHOSEN, or all if that is #f. It computes their
observed and doubtful values exactly."
      (let* ((labels (batch-labels batch))
             (splits (screening-splits screening))
             (sure (screening-sure screening))
             (unsure (screening-unsure screening))
             (largest (screening-largest screening))
             (width (array-extent splits 1))
             (last (- (batch-replicates batch) 1))
             (count (if chosen (array-size chosen) (batch-replicates batch))))
        (define (replicate c) (if chosen (clamp (->s64 (array-ref chosen c)) 0 last) c))
        (define (chosen-word c word k)
          (let ((r (replicate c)))
            (array-ref labels r word
                       (clamp (if (<= 1 k (array-ref unsure r)) (->s64 (array-ref splits r k)) 0)
                              0 (- (array-extent labels 2) 1)))))
        (let*-values (((words) (tabulate (list count (array-extent labels 1) width) chosen-word))
                      ((exact-values no-margin)
                       (statistic-values statistic (batch-subset batch chosen words) #f)))
          (define (reaching c)
            (let* ((r (replicate c)) (bar (tie-bar (array-ref exact-values c 0) (array-ref largest r))))
              (do ((k 0 (+ k 1))
                   (count (->s64 (array-ref sure r))
                          (+ count (->s64 (and (<= k (array-ref unsure r))
                                               (>= (array-ref exact-values c k) bar))))))
                  ((>= k width) count))))
          (let ((read (start-reading (batch-device batch) count
                                     (lambda (c) (array-ref largest (replicate c)))
                                     (lambda (c) (array-ref exact-values c 0)) reaching
                                     (lambda (c) (array-ref unsure (replicate c))))))
            (lambda ()
              (let* ((rows (read)) (most (exact (apply max (map fourth rows)))))
                (for-each (lambda (row) (check-value who statistic (first row))) rows)
                (if (< most width)
                    (map (lambda (row) (cons (second row) (/ (third row) (batch-splits batch)))) rows)
                    ((start-settling who statistic batch table margin
                                     (sort-out table margin (+ most 1)) chosen)))))))))

    (define (start-deciding who statistic batch table margin screening levels)
      (define (least-p row) (/ (+ 1 (third row)) (batch-splits batch)))
      (define (greatest-p row) (/ (+ 1 (third row) (fourth row)) (batch-splits batch)))
      (define (undecided? row)
        (any (lambda (level) (and (<= (least-p row) level) (> (greatest-p row) level))) levels))
      (define (settle rows)
        (let ((positions (filter-map (lambda (row r) (and (undecided? row) r)) rows (iota (length rows)))))
          (if (null? positions)
              '()
              (map cons positions
                   ((start-settling who statistic batch table margin screening
                                    (temporary (list->array positions 'type 's32
                                                            'device (batch-device batch)))))))))
      (let ((read (start-reading (batch-device batch) (batch-replicates batch)
                                 (each-of (screening-largest screening))
                                 (lambda (r) (array-ref table r 0)) (each-of (screening-sure screening))
                                 (each-of (screening-unsure screening)))))
        (lambda ()
          (let ((rows (read)))
            (for-each (lambda (row) (check-value who statistic (first row))) rows)
            (let ((settled (settle rows)))
              (map (lambda (row r)
                     (cond ((assv r settled) => cdr) (else (cons (second row) (greatest-p row)))))
                   rows (iota (length rows))))))))

    (define (start-test who statistic batch table margin levels)
      "Like start-tally, for values within MARGIN. If LEVELS is a list, a p-value is only made exact
enough to fall on the right side of each, and the values stay approximate."
      (if margin
          (let ((screening (sort-out table margin most-direct-splits)))
            (if levels
                (start-deciding who statistic batch table margin screening levels)
                (start-settling who statistic batch table margin screening #f)))
          (start-tally who statistic table largest-magnitudes)))

    (define (count-at-least reference table yardsticks-of)
      "Return, for each value in TABLE, how many in that row of REFERENCE reach it."
      (let ((sorted (temporary (array-sort reference)))
            (yardsticks (yardsticks-of reference))
            (count (array-extent reference 1)))
        (tabulate (array-shape table)
                  (lambda (r split)
                    (let ((bar (tie-bar (array-ref table r split) (array-ref yardsticks r))))
                      (->f64 (- count (first-failing count (lambda (k) (< (array-ref sorted r k) bar)))))))
                  100)))

    (define (min-p-values counts splits)
      "Return minus the least p-value, so that large means different, from a list of arrays of COUNTS."
      (let next ((least (car counts)) (others (cdr counts)))
        (if (null? others)
            (temporary (array-map (lambda (count) (- (/ count splits))) least))
            (next (temporary (array-map min least (car others))) (cdr others)))))))
