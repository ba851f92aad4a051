;;; (weft statistics tiles): the parts of kernels that compare points.
;;;
;;; A tile is a list with a list for each of some rows, which has a value for each of some columns.
;;; The lists are gone once a kernel is compiled. A GPU thread takes a tile of several points each
;;; way, so that it loads each coordinate once and uses it often.
(define-library (weft statistics tiles)
  (export spaced make-tile tile-map fold-pair fold-tile add-square most-unrolled dimension-count
          extremity careful-distance keep-nearest search-nearest!)
  (import (scheme base) (scheme inexact) (weft array core) (weft array mapping) (weft kernel)
          (weft statistics scratch))
  (begin
    (define (spaced first step count) (map (lambda (k) (+ first (* k step))) (iota-constant count)))

    (define (make-tile procedure rows columns)
      (map (lambda (i) (map (lambda (j) (procedure i j)) columns)) rows))

    (define (tile-map procedure rows columns tile)
      (map (lambda (i line) (map (lambda (j value) (procedure i j value)) columns line)) rows tile))

    (define (fold-many step start dimensions left right rows columns)
      (let ((states (make-vector (* (length rows) (length columns)) start))
            (slots (make-tile + (spaced 0 (length columns) (length rows))
                              (iota-constant (length columns)))))
        (do ((k 0 (+ k 1))) ((>= k dimensions))
          (tile-map (lambda (a b slot) (vector-set! states slot (step (vector-ref states slot) a b)))
                    (map (lambda (i) (left i k)) rows) (map (lambda (j) (right j k)) columns) slots))
        (tile-map (lambda (i j slot) (vector-ref states slot)) rows columns slots)))

    (define (fold-pair step start dimensions left right i j)
      "Fold (STEP state (LEFT i k) (RIGHT j k)) over k from START."
      (do ((k 0 (+ k 1)) (state start (step state (left i k) (right j k)))) ((>= k dimensions) state)))

    (define (fold-tile step start dimensions left right rows columns)
      "Return the tile of fold-pair for each row and column."
      (if (= (length rows) (length columns) 1)
          (list (list (fold-pair step start dimensions left right (car rows) (car columns))))
          (fold-many step start dimensions left right rows columns)))

    ;; Differences lose nothing to an offset or to near-duplicates, as inner products would.
    (define (add-square sum a b) (let ((gap (- a b))) (fma gap gap sum)))

    ;; Among other values, squares of differences keep their digits and have finite sums. In f64
    ;; that holds after min-max scaling too.
    (define (extremity value type)
      "Return a positive number if VALUE is tiny, huge or NaN, and otherwise 0."
      (let* ((size (abs value)) (huge (if (<= size (if (eq? type 'f32) 1e12 1e60)) 0.0 1.0)))
        (if (< size (if (eq? type 'f32) 1e-11 1e-60)) size huge)))

    (define (careful-distance type dimensions left right i j)
      "Return the Euclidean distance between points that may be extreme. See fold-pair."
      (define (fold step) (fold-pair step (number-cast 0 type) dimensions left right i j))
      (let ((sum (fold add-square)))
        (if (< (if (eq? type 'f32) 1e-28 1e-280) sum +inf.0)
            (sqrt sum)
            (fold (lambda (length a b) (hypot length (- a b)))))))

    (define most-unrolled 32)

    (define (dimension-count dimensions pairs)
      "Return a thunk that gives DIMENSIONS in a kernel, as a constant if PAIRS repay compiling."
      (if (and (<= dimensions most-unrolled) (>= pairs 500000))
          (lambda () (kernel-constant dimensions))
          (lambda () dimensions)))

    ;; Every slot is visited, so that the vectors can live in registers.
    (define (insert-last! distances indices distance index)
      (define (order-pair! items slot swap?)
        (let ((a (vector-ref items (- slot 1))) (b (vector-ref items slot)))
          (vector-set! items (- slot 1) (if swap? b a))
          (vector-set! items slot (if swap? a b))))
      (define (before? slot)
        (let ((other (vector-ref distances slot)))
          (or (< distance other) (and (= distance other) (< index (vector-ref indices slot))))))
      (let ((last (- (vector-length distances) 1)))
        (when (before? last)
          (vector-set! distances last distance)
          (vector-set! indices last index)
          (do ((slot last (- slot 1))) ((<= slot 0))
            (let ((swap? (before? (- slot 1))))
              (order-pair! distances slot swap?)
              (order-pair! indices slot swap?))))))

    (define (keep-nearest count type search store!)
      "In a kernel, call (SEARCH offer! worst), and then (STORE! slot distance index) with the COUNT
least that it gave to (offer! distance index). (worst) is the last of those so far. Ties go to the
lower index. A slot that is left over holds infinity and 0."
      (let* ((count (kernel-constant count))
             (least (make-vector count (number-cast +inf.0 type)))
             (nearest (make-vector count (->s32 0))))
        (search (lambda (distance index) (insert-last! least nearest distance (->s32 index)))
                (lambda () (vector-ref least (- count 1))))
        (do ((slot 0 (+ slot 1))) ((>= slot count))
          (store! slot (vector-ref least slot) (vector-ref nearest slot)))))

    (define (search-nearest! distances indices candidates skip-self? work distance)
      "Fill DISTANCES[r i slot] and INDICES with the least (DISTANCE r i j) for j below CANDIDATES."
      (let ((count (array-extent distances 2)) (type (array-type distances)))
        (parallel-for
         (list (array-extent distances 0) (array-extent distances 1))
         (lambda (r i)
           (keep-nearest count type
                         (lambda (offer! worst)
                           (do ((j 0 (+ j 1))) ((>= j candidates))
                             (let ((value (distance r i j)))
                               (when (and (< value (worst)) (not (and skip-self? (= i j))))
                                 (offer! value j)))))
                         (lambda (slot value j)
                           (array-set! distances r i slot value)
                           (array-set! indices r i slot j))))
         'work (* candidates work))))))
