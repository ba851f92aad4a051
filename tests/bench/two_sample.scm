;;; weft's side of two_sample.py. The first argument is a .npy file of normal numbers, from which the
;;; peers take their data too. Each other one is a call of a procedure below, and gets a line with the
;;; median seconds for one unit of its work and a number that the peers should match.
(define pool (array->device (read-npy (cadr (command-line))) (current-device)))

(define (seconds thunk)
  (let ((start (current-jiffy)))
    (thunk)
    (synchronize)
    (/ (inexact (- (current-jiffy) start)) (jiffies-per-second))))

(define enough-seconds (make-parameter 0.015))

(define (median-seconds thunk)
  (let next ((times (list (seconds thunk))))
    (if (< (length times)
           (let ((sum (apply + times))) (cond ((< sum (enough-seconds)) 401) ((< sum 0.2) 3) (else 1))))
        (next (cons (seconds thunk) times))
        (array-ref (array-sort (list->array times 'device 'cpu)) (quotient (- (length times) 1) 2)))))

(define (points first n dimensions form)
  (let ((x (array-reshape (array-slice pool 0 (* first dimensions) (* (+ first n) dimensions))
                          (list n dimensions))))
    (case form
      ((f64) x)
      ((f32) (array-map values x 'type 'f32))
      ((ties) (array-map floor x))
      ((s32) (array-map floor x 'type 's32))
      ((strided) (array-transpose (array-copy (array-transpose x)))))))

(define (fresh n dimensions)
  (values (random-normal (list n dimensions)) (random-normal (list n dimensions) 'mean 0.05)))

(define (measure thunk summarise)
  (let ((summary (summarise (thunk))))
    (list (median-seconds thunk) summary)))

(define (unchecked result) +nan.0)

(define (study replicates n dimensions . options)
  (let ((figures (measure (lambda ()
                            (apply power-study (lambda () (fresh n dimensions))
                                   'replicates replicates 'permutations 1000 options))
                          unchecked)))
    (cons (/ (car figures) replicates) (cdr figures))))

(define (alone n dimensions)
  (parameterize ((enough-seconds 0.1))
    (measure (lambda ()
               (let-values (((x y) (fresh n dimensions))) (two-sample-test x y 'permutations 1000)))
             unchecked)))

(define (test statistic n m dimensions permutations form)
  (let ((x (points 0 n dimensions form)) (y (points n m dimensions form)))
    (measure (lambda () (two-sample-test x y 'statistics statistic 'permutations permutations))
             (lambda (rows) (cdr (assq 'value (car rows)))))))

(define (arrays make summarise)
  (let* ((first (make)) (summary (summarise first)))
    (array-free! first)
    (list (median-seconds (lambda () (array-free! (make)))) summary)))

(define (distances metric n m dimensions form)
  (let* ((x (points 0 n dimensions form)) (y (if (eq? m 'self) x (points n m dimensions form))))
    (arrays (lambda () (pairwise-distances x y 'metric metric)) array-mean)))

(define (neighbours k n m dimensions)
  (let ((x (points 0 n dimensions 'f64)) (y (points n m dimensions 'f64)))
    (arrays (lambda () (let-values (((positions distances) (nearest-neighbours x k y))) distances))
            array-mean)))

(define (correlation size) (array-tabulate (lambda (i j) (expt 0.5 (abs (- i j)))) (list size size)))

(define (draws generator . arguments) (arrays (lambda () (apply generator arguments)) unchecked))

(define (new-covariances count size)
  (let ((matrix (correlation size)) (scale 1))
    (draws (lambda ()
             (set! scale (+ scale 1))
             (random-multivariate-normal count (array* matrix scale))))))

(define (mixture count)
  (draws random-mixture count '(1 2 3)
         (map (lambda (mean) (lambda (rows) (random-normal (list rows 10) 'mean mean))) '(0 1 2))))

(for-each (lambda (call)
            (for-each (lambda (figure) (display (if (nan? figure) "nan" figure)) (display " "))
                      (eval (read (open-input-string call)) (interaction-environment)))
            (newline)
            (flush-output-port))
          (cddr (command-line)))
