;;; (weft statistics covariance): square roots of covariance matrices, kept from draw to draw.
(define-library (weft statistics covariance)
  (export covariance-factor)
  (import (scheme base) (scheme inexact) (only (srfi 1) every iota take) (weft array core)
          (weft array lines) (weft array mapping) (only (weft primitives) %covariance-root!))
  (begin
    (define (finite-real? value) (and (real? value) (finite? value)))

    (define (refuse-matrix who matrix)
      (complain who "the matrix must be square, with finite real elements" matrix))

    (define (host-table who matrix)
      "Return a new f64 matrix on the host."
      (cond ((not (array? matrix))
             (unless (and (pair? matrix) (list? matrix)
                          (every (lambda (row)
                                   (and (list? row) (= (length row) (length matrix)) (every real? row)))
                                 matrix))
               (refuse-matrix who matrix))
             (list->array matrix 'type 'f64 'device (device 'cpu)))
            ((and (= (array-rank matrix) 2) (apply = (array-shape matrix)) (positive? (array-size matrix))
                  (not (memq (array-type matrix) '(bool c64 c128))))
             (array-map values (array->host matrix) 'type 'f64))
            (else (refuse-matrix who matrix))))

    (define (cholesky who matrix correlations?)
      (let ((table (host-table who matrix)))
        (when (and correlations?
                   (not (every (lambda (i) (< (abs (- (array-ref table i i) 1)) 1e-6))
                               (iota (array-extent table 0)))))
          (complain who "a correlation matrix must have ones on its diagonal" matrix))
        (let ((root (%covariance-root! table)))
          (cond ((array? root) root)
                ((pair? root)
                 (complain who "the matrix is not symmetric at this row and column" (car root) (cdr root)))
                ((eq? root 'indefinite) (complain who "the matrix is not positive semi-definite" matrix))
                (else (refuse-matrix who matrix))))))

    (define (mean-list who mean size)
      (let ((items (cond ((real? mean) (make-list size mean))
                         ((array? mean) (array->list mean))
                         (else mean))))
        (unless (and (list? items) (= (length items) size) (every finite-real? items))
          (complain who "the mean must be a finite real, or have one for each dimension" mean size))
        (map inexact items)))

    (define (on-host value) (if (array? value) (array->host value) value))

    (define (snapshot value)
      "Return what is equal? to VALUE, and does not change when that does."
      (cond ((array? value) (array-copy value))
            ((pair? value) (map snapshot value))
            (else value)))

    ;; A study asks for the same few in every replicate.
    (define recent '())
    (define most-recent 8)

    (define (covariance-factor who matrix mean correlations?)
      "Return U with U' U = MATRIX, and the vector of MEAN, on the current device."
      (define (make-entry key)
        (let* ((factor (array->device (cholesky who matrix correlations?) (current-device)))
               (centres (list->array (mean-list who mean (array-extent factor 0))))
               (entry (list (snapshot key) factor centres)))
          (set! recent (cons entry (take recent (min (length recent) (- most-recent 1)))))
          entry))
      (let ((key (list (current-device) correlations? (on-host mean) (on-host matrix))))
        (apply values (cdr (or (assoc key recent) (make-entry key))))))))
