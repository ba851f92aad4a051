;;; (weft kernel gpu-maps): the body of a map's kernel on a GPU.
(define-library (weft kernel gpu-maps)
  (export packed-map general-map packet-bytes)
  (import (scheme base) (srfi 1) (weft kernel types) (weft kernel request) (weft kernel program)
          (weft kernel render) (weft kernel text) (weft kernel gpu-text))
  (begin
    (define packet-bytes 16) ; as in builtins/kernel/gpu.c

    (define (packed-map program)
      (let* ((operands (program-operands program))
             (outputs (program-outputs program))
             (width (quotient packet-bytes (apply max 1 (map element-bytes (append operands outputs))))))
        (define (packets name elements)
          (each elements
                (lambda (element k)
                  (substitute "struct ALIGNED($0) $1$2_packet { $3 at[$4]; } $1$2;"
                              (* width (element-bytes element)) name k (part-type element)
                              (* width (length (element-parts element)))))))
        (list (substitute "const offset packet = (offset)BLOCK(0) * THREADS + THREAD, first = packet * $0;" width)
              (substitute "if (first + $0 <= (offset)g.count) {" width)
              (packets "x" operands)
              (packets "y" outputs)
              (repeat (length operands)
                      (lambda (k) (substitute "x$0 = ((GLOBAL const struct x$0_packet *)in$0)[packet];" k)))
              (unrolled width (call-function program "element" (places "x$0.at" operands "u")
                                             (places "&y$0.at" outputs "u")))
              (repeat (length outputs)
                      (lambda (k) (substitute "((GLOBAL struct y$0_packet *)out$0)[packet] = y$0;" k)))
              "} else {"
              "#pragma unroll 1"
              "for (offset i = first; i < (offset)g.count; i++) {"
              (declare "y$0" outputs 1)
              (call-function program "element" (places "in$0" operands "i") (places "&y$0" outputs "0"))
              (copy (places "out$0" outputs "i") (places "y$0" outputs "0"))
              "}"
              "}")))

    (define (strided-coordinates width rank)
      (list (substitute "const offset flat = ((offset)BLOCK(0) * $0 + u) * THREADS + THREAD;" width)
            "inside[u] = flat < (offset)g.count;"
            (coordinates "inside[u] ? flat : 0" (iota rank))))

    ;; A warp covers 4 rows by 8 columns, so that both directions use whole memory sectors.
    (define (tiled-coordinates width rank)
      (let ((row (- rank 2)) (column (- rank 1)))
        (list "offset row, column;"
              "{"
              (coordinates "BLOCK(0)" (iota rank))
              (substitute "row = c$0 * 32 + THREAD / 8, column = (c$1 * $2 + u) * 8 + THREAD % 8;"
                          row column width)
              "}"
              "inside[u] = row < (offset)g.length && column < (offset)g.chunk;"
              (and (> rank 2)
                   (list "offset outer = BLOCK(0);"
                         (substitute "split(&outer, AXIS($0));" column)
                         (substitute "split(&outer, AXIS($0));" row)
                         (coordinates "outer" (iota row))))
              (substitute "const offset c$0 = inside[u] ? row : 0, c$1 = inside[u] ? column : 0;"
                          row column))))

    (define (general-map program layout)
      (let* ((tiled? (eq? (layout-form layout) 'tiled))
             (width (program-width program))
             (outputs (program-outputs program))
             (compute (call-element program (places "&y$0" outputs "u")))
             (store (copy (places "out$0" outputs (lambda (k) (substitute "to$0[u]" k)))
                          (places "y$0" outputs "u"))))
        (list (substitute "bool inside[$0];" width)
              (declare-elements program width)
              (declare "y$0" outputs width)
              (repeat (length outputs) (lambda (k) (substitute "offset to$0[$1];" k width)))
              (unrolled width
                        ((if tiled? tiled-coordinates strided-coordinates) width (layout-rank layout))
                        (load-elements program layout #f)
                        (repeat (length outputs)
                                (lambda (k)
                                  (substitute "to$0[u] = $1;" k
                                              (offset-of (+ (length (program-operands program)) k)
                                                         (iota (layout-rank layout)))))))
              ;; Computing a spare element is cheaper than a branch, if nobody can tell.
              (if (and (program-pure? program) (> width 1))
                  (list (unrolled width compute) (unrolled width "if (inside[u]) {" store "}"))
                  (unrolled width "if (inside[u]) {" compute store "}")))))))
