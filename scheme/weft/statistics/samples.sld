;;; (weft statistics samples): checking the user's samples and counts.
(define-library (weft statistics samples)
  (export as-sample call-generator call-null-generator check-dimensions check-finite check-magnitude
          spread checked-count)
  (import (scheme base) (scheme inexact) (weft array core) (weft array lines) (weft array mapping)
          (weft kernel))
  (begin
    (define (checked-count who name value least)
      (unless (and (exact-integer? value) (<= least value #x3fffffff))
        (complain who (string-append name " must be an exact integer from " (number->string least)
                                     " to 1073741823")
                  value))
      value)

    (define (as-sample who name value)
      "Return VALUE, an array, list or vector, as a matrix with a point in each row."
      (let ((array (cond ((pair? value) (list->array value))
                         ((vector? value) (list->array (vector->list value)))
                         (else value))))
        (unless (and (array? array) (<= 1 (array-rank array) 2))
          (complain who (string-append name " must be a matrix with a point in each row, or a vector")
                    value))
        (when (memq (array-type array) '(c64 c128))
          (complain who (string-append name " must be real; give each part its own column") array))
        (cond ((= (array-rank array) 1) (array-reshape array (list (array-size array) 1)))
              ((zero? (array-extent array 1))
               (complain who (string-append name " has no columns") array))
              (else array))))

    (define (call-generator who generator . arguments)
      (call-with-values (lambda () (apply generator arguments))
        (lambda results
          (unless (and (pair? results) (pair? (cdr results)) (null? (cddr results)))
            (complain who "a generator must return two samples, as in (values x y)" results))
          (values (as-sample who "x" (car results)) (as-sample who "y" (cadr results))))))

    (define (call-null-generator who generator x y . arguments)
      (let-values (((null-x null-y) (apply call-generator who generator x y arguments)))
        (unless (= (array-extent null-x 1) (array-extent x 1))
          (complain who "the null generator's points and the data have different dimensions"
                    (array-extent null-x 1) (array-extent x 1)))
        (values null-x null-y)))

    (define (check-dimensions who x y)
      (unless (= (array-extent x 1) (array-extent y 1))
        (complain who "x and y have different dimensions; each row is a point"
                  (array-extent x 1) (array-extent y 1))))

    (define (check-finite who name sample)
      "Raise an error that names the first NaN or infinity in the matrix SAMPLE, if it has one."
      (let* ((size (array-size sample))
             (columns (array-extent sample 1))
             (type (if (eq? (array-type sample) 'f32) 'f32 'f64))
             (first (array-tabulate-reduce
                     (lambda (i k)
                       (if (finite? (number-cast (array-ref sample i k) type))
                           size
                           (+ (* i columns) k)))
                     min size (array-shape sample))))
        (when (< first size)
          (let-values (((row column) (floor/ first columns)))
            (let ((value (array-ref sample row column)))
              (complain who (string-append name " has " (if (nan? value) "NaN" "an infinity")
                                           " at row " (number->string row) ", column "
                                           (number->string column) " (counting from 0)")
                        value))))))

    (define (spread x y)
      "Return the most that a coordinate differs from the first point's."
      (let ((origin (if (zero? (array-extent x 0)) y x)))
        (define (largest sample)
          (array-tabulate-reduce (lambda (i k) (abs (- (->f64 (array-ref sample i k))
                                                       (->f64 (array-ref origin 0 k)))))
                                 max 0.0 (array-shape sample)))
        (max (largest x) (largest y))))

    (define (check-magnitude who spread power type)
      "Refuse data whose distances to the POWER are out of TYPE's range, given their SPREAD."
      (let-values (((least greatest) (if (eq? type 'f32) (values 1e-24 1e34) (values 1e-260 1e260))))
        (unless (or (zero? spread) (<= (if (= power 1) 0 least) (expt spread power) greatest))
          (complain who (string-append (if (= power 1) "distances" "powers of the distances")
                                       (if (> spread 1) " would overflow " " would underflow ")
                                       (symbol->string type)
                                       "; rescale the data, whose coordinates differ by about")
                    spread))))))
