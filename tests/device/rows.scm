;;; Sorts, sums and scans along rows on both sides of each GPU kernel's limits, against the host's.
(import (scheme base) (scheme inexact) (srfi 64) (weft array))

(define (agrees? operation array) (equal? (operation array) (operation (array->host array))))

(define (few-values shape type)
  (array->device (array-cast (random-integers shape 200 'seed 1 'device 'cpu) type)))

(test-begin "rows")

(for-each (lambda (shape)
            (let ((keys (array-slice (few-values shape 'f32) 0 1 #f)))
              (test-assert "a sort of a slice is stable" (agrees? array-argsort keys))))
          '((2 1) (300 2) (600 9) (200 10) (77 33) (9 500) (3 2304) (3 2305) (3 4609) (2 20001)))

(for-each (lambda (shape)
            (let ((bytes (few-values shape 'u8)))
              (test-assert "a sum takes each element once"
                (agrees? (lambda (array) (array-sum array 'axis 1)) bytes))))
          '((1500 1) (1500 8) (70 9) (70 33) (3 255) (3 9001)))

(for-each (lambda (shape)
            (let ((bytes (few-values shape 'u8)))
              (test-assert "so does a scan"
                (agrees? (lambda (array) (array-cumulative-sum array 'axis 1)) bytes))))
          '((300 13) (70 33) (9 257) (3 2047) (2 2049) (2 300 3)))

(define (repeated items times type)
  (let ((row (list->array items 'type type 'device 'cpu)))
    (array->device (array-reshape (array-broadcast row (list times (length items))) -1))))

(let ((far (repeated '(4e15 4000000000000001 4000000000000001) 35001 'f64)))
  (test-approximate "a variance is accurate beside a mean that rounds" 2/9 (array-variance far) 1e-13)
  (array-set! far 5 +inf.0)
  (test-assert "and NaN beside an infinity" (nan? (array-variance far))))

;; An f32 cannot hold the distance from 0.1 to the first element.
(let ((skewed (repeated '(0 0.1) 100000 'f32)))
  (array-set! skewed 0 44.0)
  (test-approximate "and accurate after an outlier"
    (array-variance (array-cast (array->host skewed) 'f64)) (array-variance skewed) 4e-9))

(test-equal "a variance beyond f32 is infinite" +inf.0 (array-variance (repeated '(3e38 -3e38 0) 9 'f32)))

(test-end "rows")
