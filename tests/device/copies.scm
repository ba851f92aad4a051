;;; Copies and fills of permuted, stepped and skinny views, against the same views on the host.
(import (scheme base) (srfi 64) (weft array))

(define (numbered shape type device)
  (array->device (array-cast (array-reshape (array-range (apply * shape) 'device 'cpu) shape) type) device))

(define (agrees? type shape use)
  (equal? (use (numbered shape type (current-device))) (use (numbered shape type 'cpu))))

(test-begin "copies")
(for-each
 (lambda (type)
   (for-each
    (lambda (shape order)
      (define (turned array) (array-transpose array order))
      (test-assert "a permuted copy" (agrees? type shape (lambda (a) (array-copy (turned a)))))
      (test-assert "a permuted and stepped copy"
        (agrees? type shape (lambda (a) (array-copy (array-slice (turned a) 0 #f #f -2)))))
      (test-assert "a copy into a permuted and stepped view"
        (agrees? type shape
                 (lambda (a)
                   (let ((view (turned (array-slice a -1 0 #f 2))))
                     (array-copy! view (numbered (array-shape view) type (array-device a)))
                     a)))))
    '((3001 2) (2 3001) (3 1500) (700 33) (33 700) (64 64) (131 97) (5 70 40) (3 37 2 65) (4 3 2 5 6 7))
    '((1 0) (1 0) (1 0) (1 0) (1 0) (1 0) (1 0) (2 0 1) (2 3 0 1) (4 0 5 2 1 3)))
   (for-each
    (lambda (axis)
      (test-assert "many parts are joined, of which some are empty or have gaps"
        (agrees? type '(20 30 3)
                 (lambda (a)
                   (define (part k)
                     (let ((view (array-slice a axis 0 (modulo k 4))))
                       (if (= k 5) view (array-copy view))))
                   (array-concatenate (append (map part '(1 2 3 4 5 6)) (make-list 17 a) (list (part 7)))
                                      'axis axis)))))
    '(0 1 2))
   (test-assert "a stepped fill"
     (agrees? type '(9 31 21) (lambda (a) (array-fill! (array-slice (array-slice a 2 1 #f 3) 1 2 30) 7) a))))
 (if (eq? (device-kind) 'opencl) '(f32) '(f32 c128 u8))) ; OpenCL compiles slowly
(test-end "copies")
