;;; (weft statistics median): the exact median of the pooled distances, without holding them all.
;;;
;;; Floyd and Rivest's selection: two quantiles of a random sample enclose the wanted ranks, and the
;;; search goes on among the values between them. The margins are nine standard deviations, which
;;; fail with a chance below 1e-18, so the host never has to look.
(define-library (weft statistics median)
  (export median-distance)
  (import (scheme base) (scheme inexact) (only (srfi 151) arithmetic-shift) (weft array core)
          (weft array lines) (weft array mapping) (only (weft array sort) array-sort)
          (only (weft array scan) array-cumulative-sum) (weft kernel) (only (weft random) philox)
          (weft statistics scratch) (weft statistics batch))
  (begin
    (define most-sorted 8192)

    ;; Values (SOURCE r row column), each costing WORK. Infinities are padding.
    (define-record-type grid
      (make-grid source replicates rows columns work)
      grid?
      (source grid-source)
      (replicates grid-replicates)
      (rows grid-rows)
      (columns grid-columns)
      (work grid-work))

    (define (grid-count grid) (* (grid-rows grid) (grid-columns grid)))
    (define (whole-number real) (exact (ceiling real)))

    (define (select-by-sorting grid ranks)
      (let* ((all (tabulate (list (grid-replicates grid) (grid-rows grid) (grid-columns grid))
                            (grid-source grid)))
             (sorted (temporary (array-sort (array-reshape all (list (grid-replicates grid) -1))))))
        (tabulate (array-shape ranks) (lambda (r k) (array-ref sorted r (array-ref ranks r k))))))

    (define (sorted-sample grid size)
      (let ((source (grid-source grid)) (rows (grid-rows grid)) (columns (grid-columns grid)))
        (define (below limit word) (min (- limit 1) (arithmetic-shift (* (->s64 word) limit) -32)))
        (temporary
         (array-sort (tabulate (list (grid-replicates grid) size)
                               (lambda (r k)
                                 (let-values (((a b c d) (philox 0 0 k rows columns 0)))
                                   (source r (below rows a) (below columns b)))))))))

    (define (choose-pivots grid ranks size reach)
      (let ((sample (sorted-sample grid size)) (share (inexact (/ size (grid-count grid)))))
        (tabulate (grid-replicates grid)
                  (lambda (r)
                    (define (pivot k beyond) (if (< -1 k size) (array-ref sample r k) beyond))
                    (let ((centre (->s64 (* share (->f64 (array-ref ranks r 0))))))
                      (values (pivot (- centre reach) -inf.0) (pivot (+ centre reach) +inf.0)))))))

    (define (narrowed grid budget)
      "Return the GRID's values in more rows of fewer, since a GPU gives each row one thread."
      (let* ((rows (grid-rows grid))
             (columns (grid-columns grid))
             (source (grid-source grid))
             ;; Each row takes three counts, at each of several levels.
             (threads (min 131072 (quotient budget 1024)))
             (pieces (clamp (quotient threads (* (grid-replicates grid) rows)) 1 (divide-up columns 8)))
             (width (divide-up columns pieces)))
        (make-grid (lambda (r row step)
                     (let* ((piece (quotient (->s32 row) (->s32 (max rows 1))))
                            (column (+ (* piece width) step))
                            (value (source r (clamp (- row (* piece rows)) 0 (- rows 1))
                                           (clamp column 0 (- columns 1)))))
                       (if (< column columns) value +inf.0)))
                   (grid-replicates grid) (* pieces rows) width (grid-work grid))))

    (define (gather-between! buffer grid lows highs)
      "Copy the values strictly between the pivots to BUFFER. Return how many are at most the low one."
      (let ((source (grid-source grid))
            (columns (grid-columns grid))
            (shape (list (grid-replicates grid) (grid-rows grid)))
            (work (* (grid-columns grid) (+ 4 (grid-work grid))))
            (last (- (array-extent buffer 1) 1)))
        (define (between? r value)
          (let ((above? (> value (array-ref lows r))) (below? (< value (array-ref highs r))))
            (and above? below?)))
        (let*-values (((lesser inside)
                       (tabulate shape
                                 (lambda (r row)
                                   (let next ((column 0) (lesser 0) (inside 0))
                                     (if (>= column columns)
                                         (values lesser inside)
                                         (let ((value (source r row column)))
                                           (next (+ column 1)
                                                 (+ lesser (->s64 (<= value (array-ref lows r))))
                                                 (+ inside (->s64 (between? r value))))))))
                                 work))
                      ((ends) (temporary (array-cumulative-sum inside 'axis 1))))
          (parallel-for shape
                        (lambda (r row)
                          (let next ((column 0)
                                     (at (- (array-ref ends r row) (array-ref inside r row))))
                            (when (< column columns)
                              (let* ((value (source r row column)) (kept? (between? r value)))
                                (when kept? (array-set! buffer r (clamp at 0 last) value))
                                (next (+ column 1) (+ at (->s64 kept?)))))))
                        'work work)
          (reduce-axis 1 shape + 0 (lambda (r row) (array-ref lesser r row))))))

    (define (select-by-narrowing grid ranks)
      (let* ((count (grid-count grid))
             (replicates (grid-replicates grid))
             (size (max 4096 (whole-number (expt count 2/3))))
             (reach (+ 2 (whole-number (* 4.5 (sqrt size)))))
             (side
              (whole-number (sqrt (* count (/ (+ (* 2 reach) (* 9 (sqrt (* 2 reach))) 40) size)))))
             (last (- (square side) 1))
             (buffer (scratch-array (list replicates (square side)) 'f64 (array-device ranks))))
        (array-fill! buffer +inf.0)
        (let*-values (((lows highs) (choose-pivots grid ranks size reach))
                      ((lesser) (gather-between! buffer
                                                 (if (on-cpu? buffer)
                                                     grid
                                                     (narrowed grid (memory-budget (array-device buffer))))
                                                 lows highs)))
          (define (rank-inside r k) (- (array-ref ranks r k) (array-ref lesser r)))
          (let ((found (select (make-grid (lambda (r row column)
                                            (array-ref buffer r (+ (* row side) column)))
                                          replicates side side 1)
                               (tabulate (array-shape ranks)
                                         (lambda (r k) (clamp (rank-inside r k) 0 last))))))
            (array-free! buffer)
            (tabulate (array-shape ranks)
                      (lambda (r k)
                        (if (< (rank-inside r k) 0)
                            (array-ref lows r)
                            (min (array-ref found r k) (array-ref highs r)))))))))

    (define (select grid ranks)
      "Return the values of GRID at RANKS[r k], which count from 0 and differ by at most one."
      ((if (<= (grid-count grid) most-sorted) select-by-sorting select-by-narrowing) grid ranks))

    (define (median-distance batch)
      "Return the array of each replicate's median distance over all pairs, or 1 if that is 0."
      (let* ((total (batch-total batch))
             (pairs (quotient (* total (- total 1)) 2))
             (replicates (batch-replicates batch))
             (ring (pair-ring batch))
             (steps (ring-length batch))
             (distance (distance-power batch 1))
             (ranks (scratch-array (list replicates 2) 's64 (batch-device batch))))
        (define (each-pair-once r i step)
          (let ((squared (ring r i step)))
            (if (and (= (* 2 (+ step 1)) total) (>= i steps)) +inf.0 squared)))
        (array-tabulate! ranks (lambda (r k) (quotient (+ pairs k -1) 2)))
        (let ((middle (select (make-grid each-pair-once replicates total steps (distance-work batch))
                              ranks)))
          (tabulate replicates
                    (lambda (r)
                      (let ((median (* 0.5 (+ (distance (array-ref middle r 0))
                                              (distance (array-ref middle r 1))))))
                        (if (zero? median) 1.0 median)))))))))
