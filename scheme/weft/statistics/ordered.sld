;;; (weft statistics ordered): statistics in one dimension, from a walk along the sorted points.
;;;
;;; All that a split changes is how many of the points so far are in x. So it costs N steps, where a
;;; product costs N^2.
(define-library (weft statistics ordered)
  (export in-order? ordered-distance-sums reduce-distinct-points)
  (import (scheme base) (only (srfi 151) bitwise-and bitwise-ior arithmetic-shift)
          (weft array core) (weft array lines)
          (only (weft array scan) array-cumulative-sum) (only (weft array sort) array-argsort)
          (weft kernel) (weft statistics scratch) (weft statistics labels) (weft statistics batch))
  (begin
    (define (in-order? batch)
      (and (= (batch-dimensions batch) 1)
           (>= (batch-total batch) 128)
           (<= (* 16 (array-size (batch-labels batch))) (batch-budget batch))))

    (define (sort-points batch)
      "Return the order of the points, and (r position) for a coordinate. The last repeats for ever."
      (remember-for-points
       batch 'order
       (lambda ()
         (let* ((last (- (batch-total batch) 1))
                (line (array-slice (array-at (batch-points batch) 1 0) 1 0 (+ last 1)))
                (order (temporary (array-argsort line))))
           (define (point r position) (clamp (->s64 (array-ref order r (clamp position 0 last))) 0 last))
           (values point (lambda (r position) (array-ref line r (point r position))))))))

    (define (word-count batch) (divide-up (batch-total batch) 32))

    (define (sort-labels batch)
      "Return the labels in the points' order, and how many are set up to the end of each word."
      (let-values (((labels) (batch-labels batch)) ((point coordinate) (sort-points batch)))
        (let*-values (((points) (tabulate (list (batch-replicates batch) (* 32 (word-count batch))) point))
                      ((last) (- (batch-total batch) 1))
                      ((words counts)
                       (tabulate (list (batch-replicates batch) (word-count batch) (batch-splits batch))
                                 (lambda (r word split)
                                   (do ((bit 31 (- bit 1))
                                        (flags '()
                                               (let ((point (array-ref points r (+ (* 32 word) bit))))
                                                 (cons (->s32 (in-x? labels r (clamp point 0 last) split))
                                                       flags))))
                                       ((< bit 0) (values (join-bits flags) (apply + flags))))))))
          (values words (temporary (array-cumulative-sum counts 'axis 1 'type 's32))))))

    (define (join-bits flags)
      (if (null? flags) (->s32 0) (bitwise-ior (car flags) (arithmetic-shift (join-bits (cdr flags)) 1))))

    (define (reduce-in-order batch weight terms operator identity)
      "Return an array [r split] for each item of IDENTITY. (TERMS weight in-x in-all) gives the values at
one position, from its (WEIGHT r position) and the counts of points up to it. A weight of 0 must give
the IDENTITY."
      (let*-values (((words ends) (remember-for-labels batch 'order (lambda () (sort-labels batch))))
                    ((total) (batch-total batch))
                    ((weights) (tabulate (list (batch-replicates batch) (* 32 (word-count batch)))
                                         (lambda (r position)
                                           (if (< position total) (->f64 (weight r position)) 0.0)))))
        (define (word-terms r word split)
          (let ((bits (array-ref words r word split)))
            (let next ((bit 31) (in-x (array-ref ends r word split)) (results identity))
              (if (< bit 0)
                  (apply values results)
                  (let ((position (+ (* 32 word) bit)))
                    (next (- bit 1) (- in-x (bitwise-and (arithmetic-shift bits (- bit)) 1))
                          (listing
                           (apply operator
                                  (append results
                                          (listing (terms (array-ref weights r position) (->f64 in-x)
                                                          (->f64 (+ position 1)))))))))))))
        (listing (reduce-axis 1 (array-shape words) operator identity word-terms))))

    ;; A gap counts for each pair that has a point on either side of it.
    (define (ordered-distance-sums batch)
      "Like exact-pair-sums, for the distance."
      (let*-values (((point coordinate) (sort-points batch))
                    ((n m) (values (inexact (batch-n batch)) (inexact (batch-m batch))))
                    ((sums) (reduce-in-order
                             batch
                             (lambda (r position) (- (coordinate r (+ position 1)) (coordinate r position)))
                             (lambda (gap in-x in-all)
                               (let ((in-y (- in-all in-x)))
                                 (values (* gap in-x (- n in-x))
                                         (* gap (+ (* in-x (- m in-y)) (* in-y (- n in-x))))
                                         (* gap in-y (- m in-y)))))
                             add-triples '(0.0 0.0 0.0))))
        (lambda (r split) (apply values (map (lambda (sum) (array-ref sum r split)) sums)))))

    (define (reduce-distinct-points batch terms operator identity)
      "Like reduce-in-order. The weight is how many points have one value, at the last of them, or 0."
      (let-values (((point coordinate) (sort-points batch)) ((last) (- (batch-total batch) 1)))
        (define (multiplicity r position)
          (let ((value (coordinate r position)))
            (if (and (< position last) (= value (coordinate r (+ position 1))))
                0
                (- position -1 (first-failing position (lambda (k) (< (coordinate r k) value)))))))
        (reduce-in-order batch multiplicity terms operator identity)))))
