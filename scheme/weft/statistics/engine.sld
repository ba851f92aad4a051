;;; (weft statistics engine): turning a stream of datasets into checked batches.
(define-library (weft statistics engine)
  (export for-each-batch careful-distances)
  (import (scheme base) (scheme inexact) (only (srfi 1) any) (weft random ahead) (weft array core)
          (weft array lines) (weft array mapping) (weft kernel) (weft statistics scratch)
          (weft statistics samples) (weft statistics labels)
          (only (weft statistics tiles) extremity most-unrolled) (weft statistics batch)
          (weft statistics catalogue) (weft statistics design))
  (begin
    (define (check-shapes design x y)
      (let ((who (design-who design)) (n (array-extent x 0)) (m (array-extent y 0)))
        (check-dimensions who x y)
        (when (< (min n m) 2) (complain who "too few points: x and y need two each" n m))
        (for-each (lambda (statistic)
                    (let ((least (statistic-least-points statistic)))
                      (when (< (+ n m) least)
                        (complain who
                                  (string-append "too few points: "
                                                 (symbol->string (statistic-name statistic))
                                                 " needs " (number->string least) " in all")
                                  (+ n m)))))
                  (design-statistics design))))

    (define (host? design) (eq? (design-device design) (device 'cpu)))

    (define (needs? design family)
      (any (lambda (statistic) (eq? (statistic-family statistic) family)) (design-statistics design)))

    ;; A GPU computes a distance in few dimensions faster than it reads one. In many dimensions, the
    ;; CPU's compiler makes vectors only of the kernel that does nothing else.
    (define (store-distances? design size dimensions)
      (and (<= (* 8 size size) (design-budget design))
           (if (needs? design 'many-passes)
               (or (host? design) (> dimensions 16))
               (and (needs? design 'one-pass) (> dimensions most-unrolled)))))

    ;; The CPU does best with what stays in its cache, and a GPU with long launches.
    (define (batch-capacity design size dimensions splits)
      (let ((bytes (* size (+ (* 8 dimensions) (* 8 splits) 256
                              (if (store-distances? design size dimensions) (* 8 size) size)))))
        (clamp (quotient (min (design-budget design) (if (host? design) (expt 2 26) (expt 2 31)))
                         bytes)
               1 (or (design-batch-limit design) 256))))

    (define (load-points! points r x y)
      (let ((n (array-extent x 0)) (m (array-extent y 0)))
        (parallel-for (list (array-extent points 1) (array-extent points 2))
                      (lambda (k i)
                        (array-set! points r k i
                                    (cond ((< i n) (->f64 (array-ref x i k)))
                                          ((< (- i n) m) (->f64 (array-ref y (max 0 (- i n)) k)))
                                          (else 0.0)))))))

    (define (scale-points points total)
      "Return POINTS with each coordinate moved to [0, 1], or to 0 if it is constant."
      (let-values (((lows highs)
                    (reduce-axis 2 (list (array-extent points 0) (array-extent points 1) total)
                                 join-ranges '(+inf.0 -inf.0)
                                 (lambda (r k i)
                                   (let ((value (array-ref points r k i))) (values value value))))))
        (tabulate (array-shape points)
                  (lambda (r k i)
                    ;; Halves cannot overflow when they are subtracted.
                    (let* ((low (* 0.5 (array-ref lows r k)))
                           (width (- (* 0.5 (array-ref highs r k)) low)))
                      (if (and (< i total) (> width 0))
                          (/ (- (* 0.5 (array-ref points r k i)) low) width)
                          0.0))))))

    (define (check-points design points n m describe)
      (let ((who (design-who design))
            (spreads (reduce-axis '(1 2) (list (array-extent points 0) (array-extent points 1) (+ n m))
                                  max 0.0
                                  (lambda (r k i)
                                    (abs (- (array-ref points r k i) (array-ref points r k 0)))))))
        (do ((r 0 (+ r 1)) (spreads (array->list spreads) (cdr spreads))) ((null? spreads))
          (unless (finite? (car spreads))
            (let ((pooled (array-transpose (array-at points 0 r))))
              (check-finite who (string-append "x" (describe r)) (array-slice pooled 0 0 n))
              (check-finite who (string-append "y" (describe r)) (array-slice pooled 0 n (+ n m)))))
          (unless (design-scale? design)
            (check-magnitude who (car spreads) (* 2 (max 1 (design-exponent design))) 'f64)))))

    ;; Without them, values are those that a checkpoint from 0.1.0 holds.
    (define careful-distances (make-parameter #t))

    (define (start-check design points n m describe)
      "Enqueue the check of the raw POINTS. Return a thunk that raises if they are bad, and otherwise
says whether they need careful distances."
      ;; The last of the padding is a zero that no other kernel reads, so it can serve as a flag.
      (let ((last (- (array-extent points 2) 1)))
        (parallel-for (list (array-extent points 0) (array-extent points 1) (+ n m))
                      (lambda (r k i)
                        (when (positive? (extremity (array-ref points r k i) 'f64))
                          (array-set! points 0 0 last 1.0))))
        (lambda ()
          (let ((extreme? (positive? (array-ref points 0 0 last))))
            (when (or extreme? (> (design-exponent design) 1)) (check-points design points n m describe))
            (and extreme? (careful-distances))))))

    (define (start-batch design points n m permutations key first describe start)
      (let* ((place (design-device design))
             (size (padded-size (+ n m) place))
             (check (start-check design points n m (lambda (r) (describe (+ first r)))))
             (used (if (design-scale? design) (scale-points points (+ n m)) points))
             (labels (make-labels place (array-extent points 0) size n m permutations key first)))
        (define (start-with careful?)
          (start (make-batch used n m (design-exponent design) labels key first (design-budget design)
                             (store-distances? design size (array-extent points 1)) careful?)))
        ;; A user's procedure must not meet bad data, and it makes the host wait in any case.
        (if (needs? design 'samples)
            (start-with (check))
            (let ((finish (start-with #f)))
              (lambda () (if (check) ((start-with #t)) (finish)))))))

    (define (gather design first end permutations produce x y)
      "Pool X and Y, dataset FIRST, with the next of the same shape. Return the points, and the two
samples of the dataset that ended the run by differing, or else #f."
      (check-shapes design x y)
      (let* ((x-shape (array-shape x))
             (y-shape (array-shape y))
             (size (padded-size (+ (car x-shape) (car y-shape)) (design-device design)))
             (most (batch-capacity design size (cadr x-shape)
                                   (split-count (car x-shape) (car y-shape) permutations)))
             (capacity (divide-up (- end first) (divide-up (- end first) most)))
             ;; The extra keeps a point's coordinates in different sets of the cache.
             (points (scratch-array (list capacity (cadr x-shape) (+ size 16))
                                    'f64 (design-device design))))
        (let next ((count 0) (x x) (y y))
          (cond ((and (equal? (array-shape x) x-shape) (equal? (array-shape y) y-shape))
                 (load-points! points count x y)
                 (if (= (+ count 1) capacity)
                     (values points #f #f)
                     (let-values (((x y) (produce (+ first count 1))))
                       (next (+ count 1) x y))))
                (else (values (array-slice points 0 0 count) x y))))))

    ;; Batches take turns on two streams, so that a GPU has one to work on while the host makes or
    ;; reads the other. Streams are kept, as each gets a workspace for its products.
    (define stream-pairs '())

    (define (two-streams place)
      (cond ((assq place stream-pairs) => cdr)
            (else (let ((streams (list (make-stream place) (make-stream place))))
                    (set! stream-pairs (cons (cons place streams) stream-pairs))
                    streams))))

    (define (for-each-batch design first end permutations key produce describe start)
      "Run the datasets (PRODUCE number) from FIRST below END. (START batch) enqueues a batch's work,
and returns a thunk that reads the results. (DESCRIBE number) names a dataset in errors."
      ;; On the CPU a draw costs its arithmetic, and not its launch.
      (define lookahead
        (and (not (host? design)) (> (- end first) 2)
             (make-lookahead (min (design-budget design) (expt 2 28)))))
      (let next ((first first) (x #f) (y #f) (finish-previous (lambda () #f))
                 (streams (if (or (host? design) (= (- end first) 1))
                              (list (current-stream) (current-stream))
                              (two-streams (design-device design)))))
        (if (= first end)
            (finish-previous)
            (let ((scope (make-scope)))
              (define (in-turn thunk)
                (parameterize ((current-scope scope) (current-stream (car streams))
                               (current-lookahead lookahead))
                  (thunk)))
              (let*-values (((x y) (if x (values x y) (in-turn (lambda () (produce first)))))
                            ((points next-x next-y)
                             (in-turn (lambda () (gather design first end permutations produce x y))))
                            ;; A batch of one may need all the memory that there is.
                            ((overlap?) (and (not (eq? (car streams) (cadr streams)))
                                             (> (array-extent points 0) 1))))
                (unless overlap? (finish-previous))
                (let ((finish (in-turn (lambda ()
                                         (start-batch design points (array-extent x 0) (array-extent y 0)
                                                      permutations key first describe start)))))
                  (when overlap? (finish-previous))
                  (next (+ first (array-extent points 0)) next-x next-y
                        (lambda () (in-turn finish) (close-scope! scope))
                        (reverse streams))))))))))
