;;; (weft statistics catalogue): the statistics by name, and those that users define.
(define-library (weft statistics catalogue)
  (export statistic-names find-statistic distance-statistic sample-statistic
          statistic-name statistic-family statistic-least-points statistic-values min-p)
  (import (scheme base) (scheme inexact) (only (srfi 1) find) (weft options) (weft array core)
          (weft array lines) (weft array mapping) (weft kernel) (weft statistics scratch)
          (weft statistics tiles) (weft statistics labels) (weft statistics batch)
          (weft statistics products) (weft statistics pairs) (weft statistics median)
          (weft statistics graphs) (weft statistics ordered))
  (begin
    ;; FAMILY says what it needs of the points: `one-pass' or `many-passes' over their distances, or
    ;; only their `coordinates', or the split `samples'. (EVALUATE batch screen?) gives the array
    ;; [r split] of values, and a margin: #f if they are exact, else (r value), which bounds a
    ;; value's error in a kernel.
    (define-record-type statistic
      (make-statistic name family least-points evaluate)
      statistic?
      (name statistic-name)
      (family statistic-family)
      (least-points statistic-least-points)
      (evaluate statistic-evaluate))

    (define (statistic-values statistic batch screen?) ((statistic-evaluate statistic) batch screen?))

    (define (exact-statistic name family least-points evaluate)
      (make-statistic name family least-points (lambda (batch screen?) (values (evaluate batch) #f))))

    ;; Sums over pairs. A potential takes a batch and gives (r squared), the weight of a pair, and a
    ;; thunk for its range. Statistics with one potential share their sums.

    (define (distance-potential batch)
      (let* ((distance (distance-power batch 1)) (weight (lambda (r squared) (distance squared))))
        (values weight (lambda () (reach-range batch weight)))))

    ;; A rate saves a root and a division, but the square of a tiny width is out of range.
    (define (gaussian-exponent batch widths)
      (if (or (batch-careful? batch) (> (batch-exponent batch) 1))
          (let ((distance (distance-power batch 1)))
            (lambda (r squared) (* -0.5 (square (/ (distance squared) (array-ref widths r))))))
          (let ((rates (tabulate (array-shape widths) (lambda (r) (/ -0.5 (square (array-ref widths r))))))
                (power (distance-power batch 2)))
            (lambda (r squared) (* (array-ref rates r) (power squared))))))

    ;; E ignores constants, and 1 - exp keeps the digits of small distances.
    (define (gaussian-potential batch)
      (let* ((widths (remember-for-points batch 'median (lambda () (median-distance batch))))
             (exponent-of (gaussian-exponent batch widths))
             (weight (lambda (r squared) (- (expm1 (exponent-of r squared))))))
        (values weight (lambda () (reach-range batch weight)))))

    (define (log-potential batch)
      (let ((factor (/ (batch-exponent batch) (batch-power batch))))
        (define (nonzero r squared) (if (zero? squared) 1.0 squared))
        (define (weight r squared) (* factor (log (nonzero r squared))))
        (values weight
                (lambda ()
                  (let ((range (pair-range batch nonzero)))
                    (lambda (r)
                      (let-values (((a b) (range r))) (values (weight r a) (weight r b)))))))))

    ;; The built-in weights are 0 for points that coincide, so their sums need no levelling.
    (define (sum-exactly batch potential weight)
      (if (memq potential (list distance-potential gaussian-potential log-potential))
          (exact-pair-sums batch (lambda (r i j squared) (weight r squared)))
          (levelled-pair-sums batch weight)))

    (define (pair-sums batch potential screen?)
      "Return the potential's weight, its sums, and the bound of screened-pair-sums or #f."
      (remember-for-labels
       batch potential
       (lambda ()
         (let-values (((weight range) (potential batch)))
           (cond ((and (eq? potential distance-potential) (= (batch-exponent batch) 1) (in-order? batch))
                  (values weight (ordered-distance-sums batch) #f))
                 ((and screen? (worth-screening? batch))
                  (let-values (((sums bound) (screened-pair-sums batch weight (range))))
                    (values weight sums bound)))
                 (else (values weight (sum-exactly batch potential weight) #f)))))))

    (define (pair-statistic name family potential combine margin)
      "(COMBINE sxx sxy syy n m) takes sums over ordered pairs, the diagonal included. MARGIN is #f, or
(bound value n m), which bounds a value's error. BOUND takes a norm; see screened-pair-sums."
      (make-statistic
       name family 0
       (lambda (batch screen?)
         (let-values (((weight sums bound) (pair-sums batch potential (and margin screen?)))
                      ((n m) (values (inexact (batch-n batch)) (inexact (batch-m batch)))))
           (values (tabulate (value-shape batch)
                             (lambda (r split)
                               (let-values (((xx xy yy) (sums r split)) ((self) (weight r (->f64 0))))
                                 (->f64 (combine (+ xx xx (* n self)) xy (+ yy yy (* m self)) n m)))))
                   (and bound
                        (lambda (r value) (margin (lambda (norm) (bound r norm)) value n m))))))))

    (define (discrepancy name family potential factor)
      "Return the statistic (FACTOR n m) times E of the potential."
      (pair-statistic name family potential
                      (lambda (sxx sxy syy n m)
                        (* (factor n m) (- (/ (* 2 sxy) (* n m)) (/ sxx (* n n)) (/ syy (* m m)))))
                      (lambda (bound value n m)
                        (* (factor n m) (bound (* (sqrt 2.0) (+ (/ 1 n) (/ 1 m))))))))

    (define (harmonic n m) (/ (* n m) (+ n m)))

    ;; Equal distances must give exactly 0 for every split, or rounding would break their tie.
    (define (biswas-ghosh sxx sxy syy n m)
      (let ((across (/ sxy (* n m))))
        (define (term sum size)
          (let ((gap (- (/ sum (* size (- size 1))) across)))
            (if (< (abs gap) (* 1e-13 across)) 0.0 (square gap))))
        (+ (term sxx n) (term syy m))))

    (define (biswas-ghosh-margin bound value n m)
      (let* ((fewer (min n m))
             (gap-error (bound (sqrt (+ (/ 2 (* fewer (- fewer 1))) (/ 1 (* n m)))))))
        (* 2 gap-error (+ (sqrt (* 2 value)) gap-error))))

    ;; Differences of distribution functions. nm times a difference is an integer, so ties are exact.

    (define (dominance-tiles batch)
      (let ((below (coordinate-tiles batch (lambda (flag a b) (if (<= b a) flag 0))
                                     (lambda () (->s32 1))))
            (total (batch-total batch)))
        (lambda (r rows columns)
          (tile-map (lambda (i j flag) (if (and (< i total) (< j total)) flag 0))
                    rows columns (below r rows columns)))))

    (define (difference-summaries batch)
      "Return arrays [r split] of the greatest, the least, the sum of squares and the weighted sum."
      (let ((total (batch-total batch)) (n (batch-n batch)) (zeros '(0.0 0.0 0.0 0.0)))
        (define (terms count in-x in-all)
          (let* ((gap (if (> count 0) (- (* in-x total) (* in-all n)) 0.0))
                 (squares (* count (square gap))))
            ;; The gap is 0 wherever the weight has no meaning.
            (values gap gap squares (* squares (/ 1.0 (max 1.0 (* in-all (- total in-all))))))))
        (define (join a b c d e f g h) (values (if (> a e) a e) (if (< b f) b f) (+ c g) (+ d h)))
        (if (in-order? batch)
            (reduce-distinct-points batch terms join zeros)
            (reduce-products batch (integer-encoding batch #f) #f (dominance-tiles batch)
                             (lambda (x? in-x in-all) (terms 1 in-x in-all)) join zeros))))

    (define (difference-statistic name combine)
      (exact-statistic
       name 'coordinates 0
       (lambda (batch)
         (let ((summaries
                (remember-for-labels batch 'differences (lambda () (difference-summaries batch))))
               (product (inexact (* (batch-n batch) (batch-m batch))))
               (total (inexact (batch-total batch))))
           (tabulate (value-shape batch)
                     (lambda (r split)
                       (apply combine product total
                              (map (lambda (summary) (array-ref summary r split)) summaries))))))))

    (define (neighbour-statistic name k)
      (exact-statistic name 'many-passes (+ k 1) (lambda (batch) (neighbour-values batch k))))

    (define built-in
      (list (discrepancy 'energy 'one-pass distance-potential harmonic)
            (discrepancy 'mmd 'many-passes gaussian-potential (lambda (n m) 1.0))
            (discrepancy 'aslan-zech 'many-passes log-potential (lambda (n m) 0.5))
            (discrepancy 'baringhaus-franz 'one-pass distance-potential
                         (lambda (n m) (* 0.5 (harmonic n m))))
            (pair-statistic 'biswas-ghosh 'one-pass distance-potential biswas-ghosh
                            biswas-ghosh-margin)
            (neighbour-statistic 'nearest-neighbour-1 1)
            (neighbour-statistic 'nearest-neighbour-5 5)
            (difference-statistic 'kolmogorov-smirnov
                                  (lambda (nm total high low squares weighted)
                                    (/ (max high (abs low)) nm)))
            (difference-statistic 'kuiper
                                  (lambda (nm total high low squares weighted) (/ (- high low) nm)))
            (difference-statistic 'cramer-von-mises
                                  (lambda (nm total high low squares weighted)
                                    (/ squares (* nm total total))))
            (difference-statistic 'anderson-darling
                                  (lambda (nm total high low squares weighted) (/ weighted nm)))
            (exact-statistic 'friedman-rafsky 'many-passes 0 friedman-rafsky-values)))

    ;; It is made from the others, in (weft statistics p-values).
    (define min-p (make-statistic 'min-p 'coordinates 0 #f))

    (define (statistic-names)
      "Return the names of the built-in statistics, without min-p.
(length (statistic-names)) => 12"
      (map statistic-name built-in))

    (define (find-statistic who item)
      (cond ((statistic? item) item)
            ((find (lambda (statistic) (eq? item (statistic-name statistic))) (cons min-p built-in)))
            (else (complain who
                            (string-append
                             "unknown statistic (the statistics are "
                             (apply string-append
                                    (map (lambda (name) (string-append (symbol->string name) ", "))
                                         (statistic-names)))
                             "min-p, and those from distance-statistic and sample-statistic)")
                            item))))

    ;; The user's own

    (define (check-definition who name . procedures)
      (unless (symbol? name) (complain who "the name must be a symbol" name))
      (for-each (lambda (item) (unless (procedure? item) (complain who "not a procedure" item)))
                procedures))

    (define (distance-statistic name function . options)
      "(distance-statistic name f ['combine g]) returns a statistic made of the sums of (F distance) over
the ordered pairs within x, across, and within y. It is 2 Sxy/nm - Sxx/nn - Syy/mm, or else
(G Sxx Sxy Syy n m). F and G become part of the kernels. Large means different."
      (define (potential batch)
        (let* ((distance (distance-power batch 1))
               (weight (lambda (r squared) (->f64 (function (distance squared))))))
          (values weight (lambda () (pair-range batch weight)))))
      (let-options 'distance-statistic options ((combine #f))
        (check-definition 'distance-statistic name function (or combine function))
        (if combine
            (pair-statistic name 'one-pass potential combine #f)
            (discrepancy name 'many-passes potential (lambda (n m) 1.0)))))

    (define (split-orders batch r first count)
      "Return [split position]: the points of x and then those of y, for COUNT splits from FIRST."
      (let* ((labels (batch-labels batch))
             (total (batch-total batch))
             (n (batch-n batch))
             (orders (scratch-array (list count total) 's32 (batch-device batch))))
        (parallel-for count
                      (lambda (k)
                        (let next ((point 0) (in-x 0))
                          (when (< point total)
                            (let ((x? (in-x? labels r point (+ first k))))
                              (array-set! orders k (if x? in-x (+ n (- point in-x))) point)
                              (next (+ point 1) (if x? (+ in-x 1) in-x))))))
                      'work (* 8 total))
        orders))

    (define (call-on-splits name procedure batch)
      (let ((points (batch-points batch))
            (total (batch-total batch))
            (splits (batch-splits batch))
            (results (make-array (value-shape batch) 'device (device 'cpu))))
        (define (value-for r orders k)
          (let* ((pooled (array-tabulate (lambda (i c) (array-ref points r c (array-ref orders k i)))
                                         (list total (batch-dimensions batch))))
                 (value (procedure (array-slice pooled 0 0 (batch-n batch))
                                   (array-slice pooled 0 (batch-n batch) total))))
            (if (real? value) value (complain name "a statistic must return a real number" value))))
        (do ((r 0 (+ r 1))) ((= r (batch-replicates batch)))
          (do ((first 0 (+ first 256))) ((>= first splits))
            (let ((orders (split-orders batch r first (min 256 (- splits first)))))
              (do ((k 0 (+ k 1))) ((= k (array-extent orders 0)))
                (array-set! results r (+ first k) (value-for r orders k)))
              (array-free! orders))))
        (placed results (batch-device batch))))

    (define (sample-statistic name procedure)
      "Return the statistic (PROCEDURE x y), which is called with two f64 matrices for each permutation
and returns a real number. Large means different."
      (check-definition 'sample-statistic name procedure)
      (exact-statistic name 'samples 0 (lambda (batch) (call-on-splits name procedure batch))))))
