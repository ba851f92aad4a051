;;; (weft statistics metrics): two samples that are ready to be compared under a metric.
(define-library (weft statistics metrics)
  (export with-comparison comparison-left comparison-right comparison-type comparison-working-type
          comparison-step comparison-join comparison-finish comparison-band coordinates
          transposed-coordinates pair-measure)
  (import (scheme base) (scheme inexact) (only (srfi 1) fold) (weft array core) (weft array lines)
          (weft array mapping) (weft kernel) (weft kernel launch) (weft statistics scratch)
          (weft statistics samples) (weft statistics tiles))
  (begin
    (define (identity value) value)
    (define (add-gap sum a b) (+ sum (abs (- a b))))
    (define (larger a b) (if (> a b) a b))
    (define (widest-gap widest a b) (larger (abs (- a b)) widest))

    ;; Name, step over the coordinates, what joins two such folds, and an increasing function of the
    ;; result. On unit vectors 1 - cos is half the squared distance, and that form does not cancel
    ;; for small angles.
    (define metrics
      `((euclidean ,add-square ,+ ,sqrt) (squared ,add-square ,+ ,identity)
        (manhattan ,add-gap ,+ ,identity) (chebyshev ,widest-gap ,larger ,identity)
        (cosine ,add-square ,+ ,(lambda (sum) (* 0.5 sum)))))

    ;; LEFT and RIGHT have a point in each row. A metric that is no fold has a WHOLE instead of a
    ;; STEP: it takes what careful-distance does.
    (define-record-type comparison
      (make-comparison left right type working-type whole step join finish)
      comparison?
      (left comparison-left)
      (right comparison-right)
      (type comparison-type)
      (working-type comparison-working-type)
      (whole comparison-whole)
      (step comparison-step)
      (join comparison-join)
      (finish comparison-finish))

    (define (comparison-band comparison top end)
      "Return the comparison of the left rows from TOP below END."
      (make-comparison (array-slice (comparison-left comparison) 0 top end)
                       (comparison-right comparison) (comparison-type comparison)
                       (comparison-working-type comparison) (comparison-whole comparison)
                       (comparison-step comparison) (comparison-join comparison)
                       (comparison-finish comparison)))

    ;; Each of these returns a procedure for use in kernels.

    (define (coordinates sample type) (lambda (i k) (number-cast (array-ref sample i k) type)))

    (define (transposed-coordinates sample type)
      "Like coordinates, from a copy in which adjacent points are adjacent."
      (let ((copy (temporary (array-copy (array-transpose sample)))))
        (lambda (i k) (number-cast (array-ref copy k i) type))))

    (define (pair-measure comparison left right)
      "(i j) gives the distance before its finish, from the coordinates (LEFT i k) and (RIGHT j k)."
      (let* ((whole (comparison-whole comparison))
             (step (comparison-step comparison))
             (type (comparison-working-type comparison))
             (sample (comparison-left comparison))
             (count (dimension-count (array-extent sample 1)
                                     (* (array-extent sample 0)
                                        (array-extent (comparison-right comparison) 0)))))
        (if whole
            (lambda (i j) (whole type (array-extent sample 1) left right i j))
            (lambda (i j) (fold-pair step (number-cast 0 type) (count) left right i j)))))

    (define (user-metric metric)
      (lambda (type dimensions left right i j)
        (define (point coordinate i)
          (let ((items (make-vector (kernel-constant dimensions) (number-cast 0 type))))
            (do ((k 0 (+ k 1))) ((>= k (vector-length items)) items)
              (vector-set! items k (coordinate i k)))))
        (number-cast (metric (point left i) (point right j)) type)))

    ;; Preparing

    (define (unit-rows sample)
      "A row that has no direction, or is not finite, becomes NaN."
      (define (over-rows procedure operator . operands)
        (temporary (apply array-map-reduce procedure operator 0.0
                          (append operands '(axis 1 keep-axes #t)))))
      (define (scaled value largest) (/ (->f64 value) largest))
      (let* ((largest (over-rows (lambda (value) (abs (->f64 value))) max sample))
             (squares (over-rows (lambda (value largest) (square (scaled value largest)))
                                 + sample largest)))
        (temporary (array-map (lambda (value largest sum) (/ (scaled value largest) (sqrt sum)))
                              sample largest squares))))

    (define (check-directions who name sample)
      (let* ((shape (array-shape sample))
             (largest (reduce-axis 1 shape max 0.0 (lambda (i k) (abs (->f64 (array-ref sample i k))))))
             (row (array-tabulate-reduce (lambda (i) (if (zero? (array-ref largest i)) i (car shape)))
                                         min (car shape) (car shape))))
        (when (< row (car shape))
          (complain who (string-append "a row of " name " is all zeros, and has no cosine distance")
                    row))))

    (define (check-samples who x y metric type)
      (check-finite who "x" x)
      (check-finite who "y" y)
      (case metric
        ((cosine) (check-directions who "x" x) (check-directions who "y" y))
        ((squared) (check-magnitude who (spread x y) 2 type))
        ((euclidean manhattan chebyshev) (check-magnitude who (spread x y) 1 type))))

    (define (start-extremes-test samples type)
      "Enqueue a search of the SAMPLES for extreme elements, and return a thunk for its answer."
      (define (search sample found)
        (define (element value)
          (let ((own (extremity (number-cast value type) type)))
            (if found (+ own (array-ref found)) own)))
        (if (and (positive? (array-size sample)) (memq (array-type sample) '(f32 f64)))
            (temporary (launch-reduction 'array-map-reduce element (list sample) #f #f #f larger 0 #f
                                         '(0 1) #f #t #f))
            found))
      (let ((found (fold search #f samples)))
        (lambda () (and found (positive? (array-ref found))))))

    (define (with-comparison who x y metric procedure)
      "Return the values of (PROCEDURE comparison), which are new arrays. Y is #f to compare X with itself.
The data are checked while the device works, and extreme ones may need a second call."
      (let* ((x (as-sample who "x" x))
             (y (if y (as-sample who "y" y) x))
             (place (array-device (if (on-cpu? x) y x)))
             (type (if (eq? (promote-types (array-type x) (array-type y)) 'f32) 'f32 'f64))
             ;; Unit vectors rounded to f32 would lose small angles.
             (working-type (if (eq? metric 'cosine) 'f64 type)))
        (define (ready sample)
          (if (eq? metric 'cosine) (unit-rows (placed sample place)) (placed sample place)))
        (check-dimensions who x y)
        (unless (or (procedure? metric) (assq metric metrics))
          (complain who (string-append "unknown metric (the metrics are euclidean, squared, "
                                       "manhattan, chebyshev, cosine or a procedure)")
                    metric))
        (with-scope
         (lambda ()
           (let* ((left (ready x))
                  (right (if (eq? x y) left (ready y)))
                  (extremes? (start-extremes-test (if (eq? x y) (list left) (list left right))
                                                  working-type)))
             (define (run . parts) (procedure (apply make-comparison left right type working-type parts)))
             (define (run-whole whole) (run whole #f #f identity))
             (define (check) (and (extremes?) (begin (check-samples who x y metric type) #t)))
             (if (procedure? metric)
                 (begin (check) (run-whole (user-metric metric)))
                 (let-values ((results (apply run #f (cdr (assq metric metrics)))))
                   (cond ((and (check) (eq? metric 'euclidean))
                          (for-each array-free! results)
                          (run-whole careful-distance))
                         (else (apply values results))))))))))))
