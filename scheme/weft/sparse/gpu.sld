;;; (weft sparse gpu): building a sparse matrix from large arrays on the GPU that holds them.
;;;
;;; The procedures return #f for other input, bad input included: the host then builds the matrix
;;; or says what is wrong. An entry's key is its row-major position.
(define-library (weft sparse gpu)
  (export triplets->sparse-on-gpu array->sparse-on-gpu sparse-transpose-on-gpu)
  (import (scheme base) (weft array) (weft kernel) (weft options)
          (only (weft primitives) %keys->sparse %sparse-transpose-by-library sparse->device
                sparse->triplets sparse-matrix? sparse-count sparse-device sparse-shape))
  (begin
    ;; Below this size, a round trip to the host takes less time than the kernels' launches.
    (define smallest 32768)

    (define (gpu? device)
      (not (eq? (device-kind device) 'cpu)))

    (define (on-gpu? array rank types)
      (and (array? array) (= (array-rank array) rank) (memq (array-type array) types)
           (positive? (array-size array)) (gpu? (array-device array))))

    (define (small-shape? shape)
      (and (list? shape) (= (length shape) 2)
           (let ((fits? (lambda (extent) (and (exact-integer? extent) (< 0 extent 2147483647)))))
             (and (fits? (car shape)) (fits? (cadr shape))))))

    ;; BUILD returns the keys and the values.
    (define (assemble who shape given default-device options build)
      (let-options who options ((type (array-type given)) (where device default-device))
        (and (small-shape? shape) (>= (+ (car shape) (array-size given)) smallest)
             (eq? type (array-type given))
             (let*-values (((keys elements) (build))
                           ((matrix) (%keys->sparse (car shape) (cadr shape) keys elements)))
               (array-free! keys elements)
               (and matrix (sparse->device matrix where))))))

    ;; An index outside the matrix gives a key that %keys->sparse refuses.
    (define (keys-of rows columns height width)
      (array-map (lambda (row column)
                   (if (and (< -1 row height) (< -1 column width))
                       (+ (* (->s64 row) width) column)
                       -1))
                 rows columns 'type 's64))

    ;; The sums are compensated, as in Kahan's method, because the device may have no f64.
    (define (sum-repeats keys elements)
      (let* ((count (array-size keys))
             (order (array-argsort keys))
             (sorted (array-take keys order))
             (first? (lambda (i)
                       (or (= i 0) (not (= (array-ref sorted i) (array-ref sorted (- i 1)))))))
             (starts (array-nonzero (array-tabulate first? (list count)
                                                    'type 'bool 'device (array-device keys)))))
        (array-map (lambda (start)
                     (define (element i) (array-ref elements (array-ref order i)))
                     (let ((key (array-ref sorted start)) (first (element start)))
                       (let next ((i (+ start 1)) (sum first) (excess (- first first)))
                         (if (and (< i count) (= (array-ref sorted i) key))
                             (let* ((term (- (element i) excess)) (total (+ sum term)))
                               (next (+ i 1) total (- (- total sum) term)))
                             (values key sum)))))
                   starts)))

    (define (triplets->sparse-on-gpu shape rows columns elements options)
      (define (indices? array)
        (and (on-gpu? array 1 '(s32 s64)) (= (array-size array) (array-size elements))))
      (and (on-gpu? elements 1 '(f32 f64)) (indices? rows) (indices? columns)
           (assemble 'triplets->sparse shape elements (current-device) options
                     (lambda ()
                       (sum-repeats (keys-of rows columns (car shape) (cadr shape)) elements)))))

    (define (array->sparse-on-gpu array options)
      (and (on-gpu? array 2 '(f32 f64))
           (assemble 'array->sparse (array-shape array) array (array-device array) options
                     (lambda ()
                       (let* ((packed (if (array-contiguous? array) array (array-copy array)))
                              (flat (array-reshape packed -1))
                              (keys (array-nonzero flat)))
                         (values keys (array-take flat keys)))))))

    (define (sparse-transpose-on-gpu matrix)
      (and (sparse-matrix? matrix) (gpu? (sparse-device matrix)) (positive? (sparse-count matrix))
           (>= (apply + (sparse-count matrix) (sparse-shape matrix)) smallest)
           (or (%sparse-transpose-by-library matrix)
               (let-values (((rows columns elements) (sparse->triplets matrix)))
                 (triplets->sparse-on-gpu (reverse (sparse-shape matrix)) columns rows elements
                                          (list 'device (sparse-device matrix)))))))))
