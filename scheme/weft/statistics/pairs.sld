;;; (weft statistics pairs): sums of a weight over the pairs within x, across, and within y.
;;;
;;; They come exactly from an f64 product, or as a screen from a much faster product of integers.
;;; The screen rounds each weight up or down at random, without bias, and sums the results exactly.
;;; Its errors are then independent whatever the data, and Hoeffding's inequality bounds them.
(define-library (weft statistics pairs)
  (export exact-pair-sums levelled-pair-sums screened-pair-sums worth-screening? always-screen
          most-direct-splits pair-range reach-range)
  (import (scheme base) (scheme inexact) (only (srfi 151) bitwise-xor arithmetic-shift)
          (only (srfi 1) cons*) (weft array core) (weft array lines) (weft array mapping)
          (weft statistics labels) (weft kernel) (weft statistics scratch) (weft statistics tiles)
          (weft statistics batch) (weft statistics products))
  (begin
    (define (triangle-tiles batch weight)
      "Return (r rows columns), which gives (WEIGHT r i j squared) for j < i, and 0 elsewhere."
      (let ((tiles (squared-tiles batch)) (total (batch-total batch)))
        (lambda (r rows columns)
          (tile-map (lambda (i j squared)
                      (let ((value (weight r i j squared)) (end (->s32 (if (< i total) i 0))))
                        (if (< (->s32 j) end) value 0)))
                    rows columns (tiles r rows columns)))))

    ;; A row's part of the sums within x, across, and within y.
    (define (row-terms x? over-x total)
      (let ((over-y (- total over-x)))
        (values (if x? over-x 0.0) (if x? over-y over-x) (if x? 0.0 over-y))))

    (define (sums-by-product batch encoding weight)
      "Return the three sums, as arrays [r split]."
      (apply values (reduce-products batch encoding #t (triangle-tiles batch weight)
                                     row-terms add-triples '(0.0 0.0 0.0))))

    (define most-direct-splits 15)

    (define (partial-rows batch entries slots)
      "Return [r slot part i]: part of row i's sum over x for the split in each of SLOTS, then over all."
      (let* ((labels (batch-labels batch))
             (last (- (batch-splits batch) 1))
             (shape (point-shape batch))
             (words (divide-up (batch-total batch) 32))
             (threads (min (expt 2 19) (quotient (batch-budget batch) 128)))
             (parts (clamp (quotient threads (apply * shape)) 1 words))
             (partials (scratch-array (list (car shape) (+ slots 1) parts (cadr shape)) 'f64
                                      (batch-device batch))))
        (define (add-word! sums r i word)
          (let ((bits (map (lambda (slot) (array-ref labels r word (min slot last)))
                           (iota-constant slots))))
            (define (add! j value)
              (for-each (lambda (slot bits)
                          (let ((sum (vector-ref sums slot)))
                            (vector-set! sums slot (if (has-bit? bits j) (+ sum value) sum))))
                        (iota-constant (+ (kernel-constant slots) 1)) (append bits '(-1))))
            (do ((j (* 32 word) (+ j 4))) ((>= j (* 32 (+ word 1))))
              (for-each add! (spaced j 1 4) (car (entries r (list i) (spaced j 1 4)))))))
        (parallel-for (list (car shape) parts (cadr shape))
                      (lambda (r part i)
                        (let ((sums (make-vector (+ (kernel-constant slots) 1) (->f64 0))))
                          (do ((word part (+ word parts)))
                              ((>= word (min words (+ (quotient i 32) 1))))
                            (add-word! sums r i word))
                          (do ((slot 0 (+ slot 1))) ((>= slot (vector-length sums)))
                            (array-set! partials r slot part i (vector-ref sums slot))))))
        partials))

    (define (sums-directly batch weight)
      "The same. For a few splits, a GPU sums weights faster than it could store them."
      (let* ((labels (batch-labels batch))
             (splits (batch-splits batch))
             (slots (if (<= splits 2) 2 most-direct-splits))
             (partials (partial-rows batch (triangle-tiles batch weight) slots)))
        (reduce-axis '(2 3) (cons* (batch-replicates batch) splits (cddr (array-shape partials)))
                     add-triples '(0.0 0.0 0.0)
                     (lambda (r split part i)
                       (row-terms (in-x? labels r i split) (array-ref partials r split part i)
                                  (array-ref partials r slots part i))))))

    (define (exact-pair-sums batch weight)
      "Return (r split), which gives the sums of (WEIGHT r i j squared) over unordered pairs in a kernel."
      (let-values (((xx xy yy)
                    (if (or (batch-on-cpu? batch) (> (batch-splits batch) most-direct-splits))
                        (sums-by-product batch 'f64 weight)
                        (sums-directly batch weight))))
        (lambda (r split)
          (values (array-ref xx r split) (array-ref xy r split) (array-ref yy r split)))))

    (define (restore-level batch sums level)
      "Return SUMS as they would be with (LEVEL r) added to every weight."
      (let ((n (inexact (batch-n batch))) (m (inexact (batch-m batch))))
        (lambda (r split)
          (let-values (((xx xy yy) (sums r split)))
            (values (+ xx (* 0.5 n (- n 1) (level r))) (+ xy (* n m (level r)))
                    (+ yy (* 0.5 m (- m 1) (level r))))))))

    ;; Equal weights that are not 0 would round differently for each split, and break their tie.
    (define (levelled-pair-sums batch function)
      "Like exact-pair-sums for (FUNCTION r squared), and the same for every split if that is constant."
      (let* ((squared (squared-distance batch))
             (last (- (batch-total batch) 1))
             (levels (tabulate (batch-replicates batch)
                               (lambda (r)
                                 (let ((first (function r (squared r 0 1))))
                                   (if (= first (function r (squared r 0 last))) first 0.0))))))
        (define (level r) (array-ref levels r))
        (define (weight r i j squared) (- (function r squared) (level r)))
        (restore-level batch (exact-pair-sums batch weight) level)))

    ;; Ranges of weights, as (r) for a kernel, which gives two values in either order.

    (define (pair-range batch function)
      "Return the range of (FUNCTION r squared) over all pairs."
      (let ((ring (pair-ring batch))
            (steps (ring-length batch))
            (shape (point-shape batch)))
        (let*-values (((lows highs)
                       (tabulate shape
                                 (lambda (r i)
                                   (let next ((step 0) (low (->f64 +inf.0)) (high (->f64 -inf.0)))
                                     (if (>= step steps)
                                         (values low high)
                                         (let ((value (function r (ring r i step))))
                                           (next (+ step 1) (min low value) (max high value))))))
                                 (* steps (+ 4 (distance-work batch)))))
                      ((low high)
                       (reduce-axis 1 shape join-ranges '(+inf.0 -inf.0)
                                    (lambda (r i)
                                      (values (array-ref lows r i) (array-ref highs r i))))))
          (lambda (r) (values (array-ref low r) (array-ref high r))))))

    (define (reach-range batch function)
      "The same, without a pass over the pairs, for a monotonic FUNCTION. No two points are further
apart than twice the furthest is from the first."
      (let* ((squared (squared-distance batch))
             (reach (reduce-axis 1 (point-shape batch) max 0.0
                                 (lambda (r i) (squared r 0 i))))
             (twice (expt 2.0 (batch-power batch))))
        (lambda (r) (values (function r (->f64 0)) (function r (* twice (array-ref reach r)))))))

    ;; The screen

    ;; Rounding up may add one.
    (define (screen-levels batch)
      (- (largest-entry (integer-encoding batch #t) (batch-total batch)) 1))

    ;; Tests set this, to screen small samples.
    (define always-screen (make-parameter #f))

    (define (worth-screening? batch)
      (or (always-screen)
          (and (>= (batch-splits batch) 128)
               (>= (screen-levels batch) 32)
               (>= (* (batch-replicates batch) (square (batch-total batch)) (batch-splits batch))
                   (if (batch-on-cpu? batch) 5e7 2e9)))))

    (define (dither i j)
      "Return 16 bits that look random."
      (define (times word factor) (->u32 (* (->u32 word) factor)))
      (define (stir word factor) (times (bitwise-xor word (arithmetic-shift word -15)) factor))
      (->s32 (arithmetic-shift
              (stir (stir (->u32 (+ (times i #x9e3779b1) (times j #x7feb352d))) #x85ebca6b)
                    #xc2b2ae35)
              -16)))

    (define (integer-scales batch range)
      "Return arrays of the middle of RANGE, the weight of one step, and 2^16 over that."
      (let ((levels (screen-levels batch)))
        (tabulate (batch-replicates batch)
                  (lambda (r)
                    (let*-values (((a b) (range r))
                                  ((reach) (+ (* 0.5 (abs (- a b))) (* 1e-9 (+ (abs a) (abs b)))))
                                  ((step) (max (/ reach levels) 1e-290)))
                      (values (* 0.5 (+ a b)) step (/ 65536.0 step)))))))

    (define (screened-pair-sums batch function range)
      "Like exact-pair-sums, for the weight (FUNCTION r squared) within RANGE. The second value is
(r norm), a bound on the error of a combination of the pairs' weights. Its coefficients have that
Euclidean NORM, and their magnitudes add up to at most 4."
      (let*-values (((middles steps scales) (integer-scales batch range))
                    ((xx xy yy)
                     (sums-by-product
                      batch (integer-encoding batch #t)
                      (lambda (r i j squared)
                        (let ((centred (- (function r squared) (array-ref middles r))))
                          (arithmetic-shift (+ (->s32 (* centred (array-ref scales r))) (dither i j))
                                            -16))))))
        (define (unscaled r split)
          (define (at sums) (* (array-ref sums r split) (array-ref steps r)))
          (values (at xx) (at xy) (at yy)))
        (values (restore-level batch unscaled (lambda (r) (array-ref middles r)))
                ;; The first term fails with a chance of 2 exp(-2 * 4.6^2), which is below 1e-18.
                ;; The second covers the fixed point of the weight and of the dither.
                (lambda (r norm) (* (array-ref steps r) (+ (* 4.6 norm) (/ 8.0 65536)))))))))
