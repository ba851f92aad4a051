;;; (weft statistics slabs): nearest neighbours in few dimensions, without looking at most points.
;;;
;;; The candidates are sorted by their first coordinate and cut into slabs. Each slab is sorted by
;;; the next coordinate and cut again, and so on. A search goes outwards from the query at each
;;; level, until a slab is further away than the last of the neighbours so far.
(define-library (weft statistics slabs)
  (export worth-slabs? search-slabs!)
  (import (scheme base) (scheme inexact) (weft array core)
          (weft array lines) (weft array mapping) (only (weft array sort) array-argsort)
          (weft kernel) (weft statistics scratch) (weft statistics tiles))
  (begin
    (define most-levels 4)
    (define points-in-a-cell 8)

    (define (worth-slabs? points queries candidates dimensions)
      "POINTS is any array on the device. Each level keeps keys, ranks and an order."
      (and (>= queries 256)
           (>= candidates (* (if (on-cpu? points) 8 256) (expt 2 (min dimensions 30))))
           (room-for? (* candidates (+ (* 8 dimensions) (* 24 (min dimensions most-levels))))
                      (array-device points))))

    (define (original number count) (if (< number count) number (- number count)))

    (define (cut coordinate count fan levels leaf place)
      "Return the order of the COUNT points, and for each level the array of every slab's least
and greatest coordinate. Numbers from COUNT up fill the last places, as copies of the first points."
      (let ((padded (* leaf (expt fan levels))))
        (let next ((level 0) (limits '())
                   (order (array-tabulate! (scratch-array padded 's32 place) (lambda (p) p))))
          (if (= level levels)
              (values order (reverse limits))
              (let* ((size (quotient padded (expt fan level)))
                     (child (quotient size fan))
                     (shape (list (expt fan level) size))
                     (keys (tabulate shape
                                     (lambda (slab p)
                                       (coordinate (original (array-ref order (+ (* slab size) p)) count)
                                                   level))))
                     (ranks (temporary (array-argsort keys)))
                     (ends (tabulate (list (expt fan level) fan 2)
                                     (lambda (slab k end)
                                       (array-ref keys slab
                                                  (array-ref ranks slab
                                                             (+ (* k child) (* end (- child 1)))))))))
                (next (+ level 1) (cons (array-reshape ends '(-1 2)) limits)
                      (array-reshape (tabulate shape
                                               (lambda (slab p)
                                                 (array-ref order (+ (* slab size)
                                                                     (array-ref ranks slab p)))))
                                     padded)))))))

    (define (visit-near limits level slab bound fan query step worst visit-leaf)
      "Visit the leaves under SLAB that may be no further than (WORST). BOUND is the fold of STEP over
the gaps to it so far, which rounds as a distance does, and so never exceeds one."
      (if (null? limits)
          (visit-leaf slab)
          (let* ((own (car limits)) (value (query level)) (first (* slab fan))
                 (start (+ first (first-failing (- fan 1)
                                                (lambda (k) (< (array-ref own (+ first k) 1) value))))))
            (let next ((child start) (direction 1))
              (let ((near? (and (<= first child (+ first fan -1))
                                (let ((bound (step bound value (clamp value (array-ref own child 0)
                                                                      (array-ref own child 1)))))
                                  (and (<= bound (worst))
                                       (begin (visit-near (cdr limits) (+ level 1) child bound fan query
                                                          step worst visit-leaf)
                                              #t))))))
                (cond (near? (next (+ child direction) direction))
                      ((= direction 1) (next (- start 1) -1))))))))

    (define (search-slabs! distances indices left right count dimensions step self?)
      "Fill DISTANCES[i slot] and INDICES with the nearest of COUNT points (RIGHT j k) to each (LEFT i k),
by the fold of STEP."
      (let*-values (((type) (array-type distances))
                    ((levels) (min dimensions most-levels))
                    ((fan) (max 1 (exact (round (expt (/ count points-in-a-cell) (/ 1.0 levels))))))
                    ((leaf) (divide-up count (expt fan levels)))
                    ((order limits) (cut right count fan levels leaf (array-device distances)))
                    ((sorted) (tabulate (list (array-size order) dimensions)
                                        (lambda (p k) (right (original (array-ref order p) count) k))))
                    ((steps) (dimension-count dimensions (* (array-extent distances 0) count)))
                    ((wanted) (array-extent distances 1)))
        (parallel-for
         (array-extent distances 0)
         (lambda (i)
           (keep-nearest
            wanted type
            (lambda (offer! worst)
              (visit-near limits 0 0 (number-cast 0 type) fan (lambda (k) (left i k)) step worst
                          (lambda (cell)
                            (do ((p (* cell leaf) (+ p 1))) ((>= p (* (+ cell 1) leaf)))
                              (let ((value (fold-pair step (number-cast 0 type) (steps) left
                                                      (lambda (p k) (array-ref sorted p k)) i p)))
                                (when (<= value (worst))
                                  (let ((j (array-ref order p)))
                                    (when (and (< j count) (not (and self? (= i j))))
                                      (offer! value j)))))))))
            (lambda (slot value j)
              (array-set! distances i slot value)
              (array-set! indices i slot j))))
         'work (* 500 dimensions))))))
