;;; (weft kernel gpu-text): the pieces of text that the GPU's maps, reductions and scans share.
;;;
;;; A thread takes a batch of elements, numbered by u. It issues all their loads before it computes
;;; anything, so that they are in flight together.
(define-library (weft kernel gpu-text)
  (export part-type unrolled places copy declare coordinates offset-of load-indices load-elements
          declare-elements call-element accumulators partials combining copying)
  (import (scheme base) (srfi 1) (weft kernel types) (weft kernel request) (weft kernel program)
          (weft kernel render) (weft kernel text))
  (begin
    (define (part-type element) (c-type (element-part-type element)))

    (define (unrolled count . body)
      (list "#pragma unroll" (substitute "for (s32 u = 0; u < $0; u++) {" count) body "}"))

    (define (for-parts elements make)
      "Call MAKE with each element's number, its number of parts, and each part's number."
      (concatenate (each elements
                         (lambda (element k)
                           (let ((count (length (element-parts element))))
                             (repeat count (lambda (part) (make k count part))))))))

    ;; The parts of element INDEX in each of the variables that the template NAME numbers.
    (define (places name elements index)
      (for-parts elements
                 (lambda (k count part)
                   (substitute (if (= count 1) "$0[$1]" "$0[2 * (s64)($1) + $2]")
                               (substitute name k) (if (string? index) index (index k)) part))))

    (define (copy to from) (map (lambda (to from) (substitute "$0 = $1;" to from)) to from))

    (define (declare name elements count)
      (each elements (lambda (element k)
                       (substitute "$0 $1[$2];" (part-type element) (substitute name k)
                                   (* count (length (element-parts element)))))))

    ;; Coordinates. cD is the coordinate on axis D of the geometry.

    (define (coordinates flat axes)
      (list (substitute "offset c$0 = $1;" (car axes) flat)
            (map (lambda (axis)
                   (substitute "const offset c$1 = split(&c$0, AXIS($1));" (car axes) axis))
                 (reverse (cdr axes)))))

    (define (offset-of operand axes)
      (join " + " (map (lambda (axis)
                         (substitute "c$0 * (offset)g.axes[$0].stride[$1]" axis operand))
                       axes)))

    (define (index-values program layout position)
      (if (eq? (layout-step layout) 'position)
          (list position)
          (repeat (program-index-count program)
                  (lambda (k)
                    (substitute "c$0" (list-index (lambda (axis) (eqv? axis k))
                                                  (layout-axes layout)))))))

    (define (load-indices program layout position)
      (each (index-values program layout position)
            (lambda (value k) (substitute "i$0[u] = $1;" k value))))

    (define (load-elements program layout position)
      (let ((operands (program-operands program)) (axes (iota (layout-rank layout))))
        (list (copy (places "x$0" operands "u")
                    (places "in$0" operands (lambda (k) (offset-of k axes))))
              (load-indices program layout position))))

    (define (declare-elements program count)
      (list (declare "x$0" (program-operands program) count)
            (repeat (program-index-count program)
                    (lambda (k) (substitute "offset i$0[$1];" k count)))))

    (define (call-element program results)
      (call-function program "element" (places "x$0" (program-operands program) "u")
                     (repeat (program-index-count program) (lambda (k) (substitute "i$0[u]" k)))
                     results))

    ;; Accumulators. A template names each of them, with $0 for its number.

    (define (accumulators template program)
      (repeat (length (program-accumulators program)) (lambda (k) (substitute template k))))

    (define (partials program split)
      (each (program-accumulators program)
            (lambda (type k)
              (substitute "((GLOBAL $0 *)(partials + $1 * g.partials))[$2 * g.count + output]"
                          (c-type type) k split))))

    (define (combining program a b result)
      (call-function program "combine" (accumulators a program) (accumulators b program)
                     (accumulators (string-append "&" result) program)))

    (define (copying program to from) (copy (accumulators to program) (accumulators from program)))))
