;;; (weft statistics distances): the matrix of distances between two samples.
(define-library (weft statistics distances)
  (export pairwise-distances fill-distances! split-second)
  (import (scheme base) (weft options) (weft array core) (weft array lines) (weft array mapping)
          (weft kernel) (weft statistics scratch) (weft statistics tiles) (weft statistics packed)
          (weft statistics metrics))
  (begin
    (define (fill-by-tiles! output comparison left right finish)
      (let ((sample (comparison-left comparison)))
        (fill-from-packs! (array-reshape output (cons 1 (array-shape output)))
                          (lambda (r i k) (left i k)) (lambda (r j k) (right j k))
                          (array-extent sample 1) (comparison-working-type comparison)
                          (comparison-step comparison) finish
                          (and (eq? sample (comparison-right comparison))
                               (> (array-extent sample 1) 16)))))

    (define (fill-by-reduction! output comparison left right finish)
      (let ((step (comparison-step comparison)) (type (comparison-working-type comparison)))
        (array-map! output (lambda (value) (finish value))
                    (reduce-axis 2 (list (array-extent output 0) (array-extent output 1)
                                         (array-extent (comparison-left comparison) 1))
                                 (comparison-join comparison) 0
                                 (lambda (i j k) (step (number-cast 0 type) (left i k) (right j k)))))))

    (define (fill-by-pairs! output comparison left right finish)
      (let ((measure (pair-measure comparison left right))
            (columns (array-extent output 1))
            (work (+ 8 (array-extent (comparison-left comparison) 1))))
        (define (fill! i j) (array-set! output i j (finish (measure i j))))
        ;; The CPU's driver makes a call for each row of the index space.
        (if (and (on-cpu? output) (< 0 columns 16))
            (parallel-for (array-extent output 0)
                          (lambda (i) (do ((j 0 (+ j 1))) ((>= j columns)) (fill! i j)))
                          'work (* columns work))
            (parallel-for (array-shape output) fill! 'work work))))

    (define (fill-distances! output comparison finish)
      "Fill the contiguous OUTPUT with FINISH of the comparison's unfinished distances."
      (let* ((type (comparison-working-type comparison))
             (left (coordinates (comparison-left comparison) type))
             (right (coordinates (comparison-right comparison) type))
             (cpu? (on-cpu? output))
             (fold? (comparison-step comparison))
             (dimensions (array-extent (comparison-left comparison) 1))
             (narrower (min (array-extent output 0) (array-extent output 1))))
        (cond ((and fold? (>= narrower least-packed)
                    (if cpu?
                        (> dimensions most-unrolled)
                        (>= (array-size output) (if (> dimensions most-unrolled) 250000 1000000))))
               (fill-by-tiles! output comparison left right finish))
              ((and fold? (> dimensions most-unrolled))
               (fill-by-reduction! output comparison left right finish))
              ((and (>= narrower 16) (>= (* (array-size output) dimensions) (if cpu? 4000 1000000)))
               (fill-by-pairs! output comparison left
                               (transposed-coordinates (comparison-right comparison) type) finish))
              (else (fill-by-pairs! output comparison left right finish)))))

    (define (split-second arguments)
      "Return the second sample in ARGUMENTS or #f, and the options."
      (if (or (null? arguments) (symbol? (car arguments)))
          (values #f arguments)
          (values (car arguments) (cdr arguments))))

    (define (all-distances comparison)
      (let* ((left (comparison-left comparison))
             (result (uninitialised-array (list (array-extent left 0)
                                                (array-extent (comparison-right comparison) 0))
                                          (comparison-type comparison) (array-device left))))
        (fill-distances! result comparison (comparison-finish comparison))
        result))

    (define (pairwise-distances x . rest)
      "(pairwise-distances x [y] ['metric m]) returns the matrix of distances from the rows of X to
those of Y, by default X. M is euclidean (the default), squared, manhattan, chebyshev, cosine, or a
procedure of two vectors. The result is f32 for f32 points, and otherwise f64.
(array->list (pairwise-distances (list->array '((0 0) (3 4))))) => ((0.0 5.0) (5.0 0.0))"
      (let-values (((y options) (split-second rest)))
        (let-options 'pairwise-distances options ((metric 'euclidean))
          (with-comparison 'pairwise-distances x y metric all-distances))))))
