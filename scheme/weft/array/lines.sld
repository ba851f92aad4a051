;;; (weft array lines): seeing any array as lines along one axis.
(define-library (weft array lines)
  (export complain checked-array checked-axis flatten as-lines on-cpu? divide-up
          (rename %uninitialised-array uninitialised-array))
  (import (scheme base) (weft array core)
          (only (weft primitives) %keep-temporaries %on-host? %uninitialised-array))
  (begin
    (define (complain who message . irritants)
      (%keep-temporaries)
      (apply error (string-append (symbol->string who) ": " message) irritants))

    (define (checked-array who value)
      (if (array? value) value (complain who "not an array" value)))

    (define (checked-axis who rank axis)
      "Return AXIS counted from the first of RANK axes."
      (unless (and (exact-integer? axis) (<= (- rank) axis (- rank 1)))
        (complain who (string-append "axis out of range for rank " (number->string rank)) axis))
      (modulo axis rank))

    (define (flatten array)
      (if (= (array-rank array) 1) array (array-reshape array (array-size array))))

    (define (as-lines array axis)
      "Return ARRAY with three axes: those before AXIS, AXIS, and those after it."
      (let next ((extents (array-shape array)) (axis axis) (before 1))
        (if (zero? axis)
            (array-reshape array (list before (car extents) (apply * (cdr extents))))
            (next (cdr extents) (- axis 1) (* before (car extents))))))

    (define (on-cpu? array) (%on-host? array))
    (define (divide-up count size) (quotient (+ count size -1) size))))
