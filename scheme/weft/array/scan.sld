;;; (weft array scan): running totals.
;;;
;;; A long line is cut into chunks. The totals of the chunks are scanned first, by the same method,
;;; and then each chunk on its own. Rounding errors so grow with the chunk, not with the line. A GPU
;;; has a kernel of its own for rows, in (weft kernel gpu-scans).
(define-library (weft array scan)
  (export array-scan array-cumulative-sum array-cumulative-product)
  (import (scheme base) (weft options) (weft array core) (weft array lines) (weft kernel)
          (weft kernel launch))
  (begin
    ;; Neighbouring GPU threads, and the lines that cross a CPU's cache lines, must stay close.
    (define (chunk-length lines)
      (let ((count (array-extent lines 1)))
        (cond ((<= count 32) count)
              ((not (on-cpu? lines)) (if (<= count 128) count 8))
              ((<= (array-size lines) 32768) count)
              ((= (array-extent lines 2) 1) (min count 16384))
              (else 8))))

    (define (chunk-totals who operator lines chunk count type)
      (let ((whole (array-reshape (array-slice lines 1 0 (* count chunk))
                                  (list (array-extent lines 0) count chunk (array-extent lines 2)))))
        (launch-reduction who (lambda (x) (number-cast x type)) (list whole) #f type #f operator
                          'none #f 2 #f #f #f)))

    (define (scan-rows who operator identity rows type)
      (launch-reduction who (lambda (x) (number-cast x type)) (list rows) #f type #f operator identity
                        #f 2 'scan #f #f))

    ;; Chunks take two launches for each level, and read narrow lines poorly. Turning them into rows
    ;; takes one more pass.
    (define (scan-lines who operator identity lines type)
      (let ((count (array-extent lines 1)) (inner (array-extent lines 2)))
        (define (turned array) (array-transpose array '(0 2 1)))
        (cond ((or (on-cpu? lines) (<= count 12)) (scan-chunks who operator identity lines type))
              ((= inner 1) (turned (scan-rows who operator identity (turned lines) type)))
              ((and (> count 128) (or (<= inner 4) (< (array-size lines) 2000000)))
               (let* ((rows (scan-rows who operator identity (turned lines) type))
                      (result (array-copy (turned rows))))
                 (array-free! rows)
                 result))
              (else (scan-chunks who operator identity lines type)))))

    (define (scan-chunks who operator identity lines type)
      (let* ((count (array-extent lines 1))
             (chunk (chunk-length lines))
             (chunks (divide-up count chunk))
             (unrolled? (and (<= count 4) (not (on-cpu? lines)))) ; so that its loads overlap
             (carries (and (> chunks 1)
                           (scan-lines who operator identity
                                       (chunk-totals who operator lines chunk (- chunks 1) type)
                                       type)))
             (result (uninitialised-array (array-shape lines) type (array-device lines))))
        (define (scan-chunk outer piece inner)
          (define (element k) (number-cast (array-ref lines outer k inner) type))
          (let* ((start (if unrolled? 0 (* piece chunk)))
                 (end (if unrolled? (kernel-constant count) (min count (+ start chunk))))
                 (carried? (and carries (> piece 0)))
                 (first (if carried? (element start) (number-cast (operator identity (element start)) type)))
                 (carry (if carried? (array-ref carries outer (- piece 1) inner) first)))
            (define (total sum) (if carried? (number-cast (operator carry sum) type) sum))
            (array-set! result outer start inner (total first))
            (let next ((k (+ start 1)) (sum first))
              (when (< k end)
                (let ((sum (operator sum (element k))))
                  (array-set! result outer k inner (total sum))
                  (next (+ k 1) sum))))))
        (launch-map who scan-chunk '() (list (array-extent lines 0) chunks (array-extent lines 2))
                    '() #f #f (* 8 chunk))
        result))

    ;; A reduction with no outputs runs nothing, but has the type.
    (define (total-type who operator identity lines)
      (array-type (launch-reduction who values (list (array-slice lines 0 0 0)) #f #f #f
                                    operator identity #f 1 #f #f #f)))

    (define (sum-type who operator identity lines)
      (if (memq (array-type lines) '(bool u8 s32)) 's64 (array-type lines)))

    (define (scan who operator identity find-type array options)
      (let-options who options ((axis #f) (type #f))
        (unless (or (number? identity) (boolean? identity))
          (complain who "the identity must be a number or a boolean" identity))
        (let* ((array (if axis (checked-array who array) (flatten (checked-array who array))))
               (lines (as-lines array (if axis (checked-axis who (array-rank array) axis) 0)))
               (type (or type (find-type who operator identity lines))))
          (if (zero? (array-size array))
              (make-array (array-shape array) 'type type 'device (array-device array))
              (array-reshape (scan-lines who operator identity lines type) (array-shape array))))))

    (define (array-scan operator identity array . options)
      "(array-scan operator identity array ['axis k] ['type t]) returns the running totals of the
associative OPERATOR, each including its own element. With no AXIS the result is flat.
(array->list (array-scan max 0 (list->array '(1 3 2 5) 'type 's32))) => (1 3 3 5)"
      (values (scan 'array-scan operator identity total-type array options)))

    (define (array-cumulative-sum array . options)
      "Return the running sums of ARRAY, with the options of array-scan."
      (values (scan 'array-cumulative-sum + 0 sum-type array options)))

    (define (array-cumulative-product array . options)
      "Return the running products of ARRAY, with the options of array-scan."
      (values (scan 'array-cumulative-product * 1 sum-type array options)))))
