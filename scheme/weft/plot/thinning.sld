;;; (weft plot thinning): fewer points that make the same picture.
;;;
;;; gnuplot takes some 10 µs for a point, and a picture has no room for a million. POINTS is a matrix
;;; with a row for each x and y. An axis is a list of its range or #f, whether it is logarithmic, and
;;; the number of cells that it has room for.
(define-library (weft plot thinning)
  (export thinned-line merged-points)
  (import (scheme base) (scheme cxr) (scheme inexact) (srfi 4)
          (only (weft array) array->vector array-at array-reshape vector->array))
  (begin
    (define (scaled axis value)
      (cond ((not (cadr axis)) (inexact value))
            ((> value 0) (log (inexact value)))
            (else +nan.0)))

    (define (column points k) (array->vector (array-at points 1 k)))

    ;; Where each of COORDINATES lies on AXIS, or NaN if it has no place there.
    (define (places-on axis coordinates)
      (let ((places (make-f64vector (f64vector-length coordinates))))
        (do ((i 0 (+ i 1))) ((= i (f64vector-length places)) places)
          (let ((place (scaled axis (f64vector-ref coordinates i))))
            (f64vector-set! places i (if (< -inf.0 place +inf.0) place +nan.0))))))

    ;; A predicate on the indices of PLACES. An end that the axis cannot show excludes nothing.
    (define (within axis places)
      (let* ((ends (map (lambda (end) (if end (scaled axis end) +nan.0)) (or (car axis) '(#f #f))))
             (ends (if (apply > ends) (reverse ends) ends))
             (low (car ends))
             (high (cadr ends)))
        (lambda (i)
          (let ((place (f64vector-ref places i)))
            (and (= place place) (not (< place low)) (not (> place high)))))))

    ;; A procedure from an index of PLACES to its cell, or to #f. The places that are SHOWN? span the
    ;; cells from 1 on, which are therefore no wider than the axis makes them. The rest fall at the ends.
    (define (cell-finder axis places shown?)
      (let scan ((i 0) (low +inf.0) (high -inf.0))
        (cond ((= i (f64vector-length places))
               (let* ((cells (caddr axis)) (half-width (- (/ high 2) (/ low 2))))
                 (lambda (i)
                   (let ((place (f64vector-ref places i)))
                     (cond ((< place low) 0)
                           ((> place high) (+ cells 2))
                           ((not (= place place)) #f)
                           ((= half-width 0) 1)
                           (else (+ 1 (exact (floor (* cells (/ (- (/ place 2) (/ low 2)) half-width)))))))))))
              ((shown? i) (let ((place (f64vector-ref places i)))
                            (scan (+ i 1) (if (< place low) place low) (if (> place high) place high))))
              (else (scan (+ i 1) low high)))))

    (define (matrix numbers width)
      (array-reshape (vector->array (list->f64vector numbers) 'device 'cpu) (list -1 width)))

    (define (thinned-line points x-axis y-axis)
      "Return the first, lowest, highest and last of each run of POINTS that stays in one column of cells."
      (let* ((xs (column points 0)) (ys (column points 1)) (count (f64vector-length xs))
             (heights (places-on y-axis ys))
             (places (places-on x-axis xs))
             (cell-at (cell-finder x-axis places (within x-axis places))))
        (define (height i) (f64vector-ref heights i))
        (define (cell-of i) (and (= (height i) (height i)) (cell-at i)))
        (define (add indices kept)
          (cond ((null? indices) kept)
                ((and (pair? (cdr indices)) (= (car indices) (cadr indices))) (add (cdr indices) kept))
                (else (add (cdr indices)
                           (cons (f64vector-ref ys (car indices)) (cons (f64vector-ref xs (car indices)) kept))))))
        (let runs ((first 0) (kept '()))
          (if (= first count)
              (matrix (reverse kept) 2)
              (let ((cell (cell-of first)))
                (let extend ((i (+ first 1)) (low first) (high first))
                  (if (and (< i count) (eqv? (cell-of i) cell))
                      (extend (+ i 1) (if (< (height i) (height low)) i low) (if (> (height i) (height high)) i high))
                      (runs i (add (list first (min low high) (max low high) (- i 1)) kept)))))))))

    (define (merged-points points x-axis y-axis shade)
      "Return a row for each cell that has any of POINTS: the first of them, and SHADE of their number."
      (let* ((xs (column points 0)) (ys (column points 1))
             (x-places (places-on x-axis xs)) (y-places (places-on y-axis ys))
             (within-x? (within x-axis x-places)) (within-y? (within y-axis y-places))
             (shown? (lambda (i) (and (within-x? i) (within-y? i))))
             (column-of (cell-finder x-axis x-places shown?)) (row-of (cell-finder y-axis y-places shown?))
             (width (+ (caddr x-axis) 3))
             (counts (make-u32vector (* width (+ (caddr y-axis) 3)) 0)))
        (define (cell-of i)
          (let ((x (column-of i)) (y (row-of i))) (and x y (+ x (* y width)))))
        (do ((i 0 (+ i 1))
             (firsts '() (let ((cell (cell-of i)))
                           (when cell (u32vector-set! counts cell (+ (u32vector-ref counts cell) 1)))
                           (if (and cell (= (u32vector-ref counts cell) 1)) (cons i firsts) firsts))))
            ((= i (f64vector-length xs))
             (do ((rest firsts (cdr rest))
                  (rows (if (null? firsts) (list +nan.0 +nan.0 0) '()) ; gnuplot then says that nothing is defined
                        (let ((i (car rest)))
                          (cons (f64vector-ref xs i)
                                (cons (f64vector-ref ys i) (cons (shade (u32vector-ref counts (cell-of i))) rows))))))
                 ((null? rest) (matrix rows 3)))))))))
