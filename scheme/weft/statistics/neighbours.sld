;;; (weft statistics neighbours): the nearest points of one sample to each point of another.
(define-library (weft statistics neighbours)
  (export nearest-neighbours)
  (import (scheme base) (scheme inexact) (weft options) (weft array core) (weft array lines)
          (weft array mapping) (weft array sort) (weft kernel) (weft statistics scratch)
          (weft statistics samples) (weft statistics tiles) (weft statistics metrics)
          (weft statistics distances) (weft statistics slabs))
  (begin
    ;; Up to here a thread keeps its neighbours in registers.
    (define most-searched 32)

    (define (search! distances indices candidates self? work distance)
      (define (batch-of-one array) (array-reshape array (cons 1 (array-shape array))))
      (search-nearest! (batch-of-one distances) (batch-of-one indices) candidates self? work
                       (lambda (r i j) (distance i j))))

    (define (search-all! distances indices comparison self?)
      (let ((type (comparison-working-type comparison)) (right (comparison-right comparison)))
        (search! distances indices (array-extent right 0) self? (array-extent right 1)
                 (pair-measure comparison (coordinates (comparison-left comparison) type)
                               (coordinates right type)))))

    (define (search-near! distances indices comparison self?)
      (let ((type (comparison-working-type comparison)) (right (comparison-right comparison)))
        (search-slabs! distances indices (coordinates (comparison-left comparison) type)
                       (coordinates right type) (array-extent right 0) (array-extent right 1)
                       (comparison-step comparison) self?)))

    ;; The k least of a row lie in the k runs whose own least are the least.
    (define (least-positions table k)
      "Return [i slot]: the positions of the K least in each row of TABLE. Ties go to the earlier."
      (let* ((rows (array-extent table 0))
             (last (- (array-extent table 1) 1))
             (run (exact (floor (sqrt (/ (+ last 1) k))))))
        (define (entry i j)
          (let ((value (array-ref table i (clamp j 0 last)))) (if (> j last) +inf.0 value)))
        (cond ((and (<= k most-searched) (or (on-cpu? table) (< last 256)))
               (let ((positions (scratch-array (list rows k) 's64 (array-device table))))
                 (search! (scratch-array (list rows k) (array-type table) (array-device table))
                          positions (+ last 1) #f 2 (lambda (i j) (array-ref table i j)))
                 positions))
              ((< run 3) (array-slice (temporary (array-argsort table)) 1 0 k))
              (else
               (let* ((least (tabulate (list rows (divide-up (+ last 1) run))
                                       (lambda (i part)
                                         (do ((step 1 (+ step 1))
                                              (least (entry i (* part run))
                                                     (let ((value (entry i (+ (* part run) step))))
                                                       (if (< value least) value least))))
                                             ((>= step run) least)))
                                       run))
                      (parts (temporary (array-sort (least-positions least k)))))
                 (define (position i n)
                   (let ((part (quotient (->s32 n) (->s32 run))))
                     (+ (* run (- (array-ref parts i part) part)) n)))
                 (let ((chosen (least-positions (tabulate (list rows (* k run))
                                                          (lambda (i n) (entry i (position i n))))
                                                k)))
                   (tabulate (list rows k) (lambda (i slot) (position i (array-ref chosen i slot))))))))))

    (define (select-in-bands! distances indices comparison self?)
      (let* ((rows (array-extent distances 0))
             (columns (array-extent (comparison-right comparison) 0))
             (place (array-device distances))
             (bytes (min (memory-budget place) (expt 2 (if (on-cpu? distances) 26 31))))
             (band (max 1 (quotient bytes (* 32 columns))))
             (skipped (if self? 1 0)))
        (do ((top 0 (+ top band))) ((>= top rows))
          (with-scope
           (lambda ()
             (let* ((height (min band (- rows top)))
                    (all (scratch-array (list height columns) (array-type distances) place)))
               (fill-distances! all (comparison-band comparison top (+ top height)) values)
               (when self? (parallel-for height (lambda (i) (array-set! all i (+ top i) -inf.0))))
               ;; Only a sort has a place for the infinities and NaNs that a user's metric may give.
               (let ((order (if (comparison-step comparison)
                                (least-positions all (+ (array-extent distances 1) skipped))
                                (temporary (array-argsort all)))))
                 (parallel-for (list height (array-extent distances 1))
                               (lambda (i slot)
                                 (let ((j (clamp (array-ref order i (+ slot skipped)) 0 (- columns 1))))
                                   (array-set! indices (+ top i) slot j)
                                   (array-set! distances (+ top i) slot (array-ref all i j))))))))))))

    (define (choose-method comparison k)
      (let* ((left (comparison-left comparison))
             (cpu? (on-cpu? left))
             (queries (array-extent left 0))
             (dimensions (array-extent left 1))
             (candidates (array-extent (comparison-right comparison) 0)))
        (cond ((or (> k most-searched) (not (comparison-step comparison))) select-in-bands!)
              ((worth-slabs? left queries candidates dimensions) search-near!)
              ((if cpu?
                   (or (< queries 16) (< candidates 128) (<= dimensions 4))
                   (and (<= dimensions most-unrolled) (or (< candidates 256) (>= queries 100000))))
               search-all!)
              ;; Bands need a copy of the candidates, and some rows of distances.
              ((room-for? (* candidates (+ (* 8 dimensions) 32)) (array-device left)) select-in-bands!)
              (else search-all!))))

    (define (find-nearest comparison k self?)
      (let* ((left (comparison-left comparison))
             (others (- (array-extent (comparison-right comparison) 0) (if self? 1 0)))
             (shape (list (array-extent left 0) k))
             (finish (comparison-finish comparison)))
        (when (> k others)
          (complain 'nearest-neighbours "too few points: k is more than there are to choose from"
                    k (max others 0)))
        (let ((indices (uninitialised-array shape 's64 (array-device left)))
              (unfinished (scratch-array shape (comparison-working-type comparison) (array-device left))))
          ((choose-method comparison k) unfinished indices comparison self?)
          (values indices
                  (array-map (lambda (value) (finish value)) unfinished
                             'type (comparison-type comparison))))))

    (define (nearest-neighbours x k . rest)
      "(nearest-neighbours x k [y] ['metric m]) returns two matrices with a row for each row of X: the
positions of its K nearest rows in Y, nearest first, and their distances. Without Y they are the
other rows of X. Ties go to the earlier row. See pairwise-distances for the metrics."
      (let-values (((y options) (split-second rest)))
        (let-options 'nearest-neighbours options ((metric 'euclidean))
          (checked-count 'nearest-neighbours "k" k 1)
          (with-comparison 'nearest-neighbours x y metric
                           (lambda (comparison) (find-nearest comparison k (not y)))))))))
