;;; (weft kernel gpu-reductions): the body of a reduction's kernel on a GPU.
;;;
;;; A group of lanes shares each output. Its elements are dealt out to them in turn if the operator
;;; commutes, and otherwise in runs. A second stage joins the splits, if any.
(define-library (weft kernel gpu-reductions)
  (export reduction short-reduction)
  (import (scheme base) (srfi 1) (weft kernel request) (weft kernel program)
          (weft kernel render) (weft kernel text) (weft kernel gpu-text))
  (begin
    (define outputs-for-a-thread 4) ; as in builtins/kernel/gpu.c

    (define (absorb program from)
      (list "if (started) {"
            (call-function program "combine" (accumulators "sum$0" program) from
                           (accumulators "&sum$0" program))
            "} else {"
            (copy (accumulators "sum$0" program) from)
            "}"
            "started = 1;"))

    (define (deal-elements program)
      (if (program-commutative? program)
          '("const offset first = begin + lane, pace = lanes, end = begin + size;"
            "const offset active = size < lanes ? size : lanes;")
          '("const offset run = size > 0 ? (size + lanes - 1) >> g.lane_bits : 1;"
            "const offset first = begin + lane * run, pace = 1;"
            "const offset end = first + run < begin + size ? first + run : begin + size;"
            "const offset active = (size + run - 1) / run;")))

    (define (reduced-coordinates layout)
      (coordinates "position" (iota (- (layout-rank layout) (layout-kept layout)) (layout-kept layout))))

    (define (load-batch program layout width position)
      (unrolled width (substitute "const offset position = $0;" position)
                (reduced-coordinates layout)
                (load-elements program layout "position")))

    ;; Along a single axis, stepping a pointer costs less than finding each offset.
    (define (load-whole-batch program layout width)
      (let ((operands (program-operands program)) (axis (layout-kept layout)))
        (if (= (layout-rank layout) (+ axis 1))
            (list (substitute "offset c$0 = next;" axis)
                  (each operands
                        (lambda (element k)
                          (substitute "GLOBAL const $0 *at$1 = &$2;" (part-type element) k
                                      (car (places (substitute "in$0" k) (list element)
                                                   (offset-of k (iota (+ axis 1))))))))
                  (unrolled width
                            (copy (places "x$0" operands "u") (places "at$0" operands "0"))
                            (load-indices program layout (substitute "c$0" axis))
                            (substitute "c$0 += pace;" axis)
                            (each operands
                                  (lambda (element k)
                                    (substitute "at$0 += (s64)pace * g.axes[$1].stride[$0] * $2;" k axis
                                                (length (element-parts element)))))))
            (load-batch program layout width "next + u * pace"))))

    ;; A tree has shorter chains than a running total, and folds what all its leaves have in common.
    (define (join-batch program width)
      (let next ((distance 1))
        (if (= distance width)
            '()
            (let ((left (substitute "y$0[u * $1]" "$0" (* 2 distance)))
                  (right (substitute "y$0[u * $1 + $2]" "$0" (* 2 distance) distance)))
              (cons (unrolled (quotient width (* 2 distance)) (combining program left right left))
                    (next (* 2 distance)))))))

    (define (first-stage program layout)
      (let* ((width (program-width program))
             (last-width (min width 8))
             (compute (call-element program (accumulators "&y$0[u]" program))))
        (list (coordinates "output" (iota (layout-kept layout)))
              (declare-elements program width)
              (declare "y$0" (program-accumulators program) width)
              "offset next = first;"
              "#pragma unroll 1"
              (substitute "for (; next + pace * $0 < end; next += pace * $1) {" (- width 1) width)
              (load-whole-batch program layout width)
              (unrolled width compute)
              (join-batch program width)
              (absorb program (accumulators "y$0[0]" program))
              "}"
              (and (> width 1)
                   (list "#pragma unroll 1"
                         (substitute "for (; next < end; next += pace * $0) {" last-width)
                         (load-batch program layout last-width "next + u * pace < end ? next + u * pace : next")
                         (unrolled last-width "if (next + u * pace >= end) break;" compute
                                   (absorb program (accumulators "y$0[u]" program)))
                         "}")))))

    (define (join-lanes program)
      (list "for (s32 distance = 1; distance < lanes; distance *= 2) {"
            "if ((lane & (2 * distance - 1)) == distance) {"
            (copy (accumulators "exchange$0[THREAD]" program) (accumulators "sum$0" program))
            "}"
            "BARRIER_AMONG((g.across ? 256 : 2 * distance));"
            "if (inside && (lane & (2 * distance - 1)) == 0 && lane + distance < active) {"
            "const s32 other = THREAD + (g.across ? distance << member_bits : distance);"
            (combining program "sum$0" "exchange$0[other]" "sum$0")
            "}"
            "}"))

    (define (finish-output program sums)
      (let ((outputs (program-outputs program)))
        (list (declare "z$0" outputs 1)
              (call-function program "finish" "g.total" (accumulators sums program)
                             (places "&z$0" outputs "0"))
              (copy (places "out$0" outputs "output") (places "z$0" outputs "0")))))

    (define (reduction program layout)
      (let ((types (program-accumulators program)))
        (list (each types (lambda (type k) (substitute "SHARED $0 exchange$1[256];" (c-type type) k)))
              "const s32 lane_bits = (s32)g.lane_bits, member_bits = 8 - lane_bits, lanes = 1 << lane_bits;"
              "const s32 lane = g.across ? THREAD >> member_bits : THREAD & (lanes - 1);"
              "const s32 member = g.across ? THREAD & ((1 << member_bits) - 1) : THREAD >> lane_bits;"
              "const offset output = ((offset)BLOCK(0) << member_bits) + member;"
              "const offset begin = (offset)BLOCK(1) * (offset)g.chunk, left = (offset)g.length - begin;"
              "const offset size = left < (offset)g.chunk ? left : (offset)g.chunk;"
              "const bool inside = output < (offset)g.count;"
              (deal-elements program)
              "bool started = 0;"
              (each types (lambda (type k) (substitute "$0 sum$1 = 0;" (c-type type) k)))
              "if (inside && g.stage == 0) {"
              (first-stage program layout)
              "} else if (inside) {"
              "#pragma unroll 4"
              "for (offset next = first; next < end; next += pace) {"
              (absorb program (partials program "next"))
              "}"
              "}"
              (join-lanes program)
              "if (inside && lane == 0 && g.chunk < g.length) {"
              (copy (partials program "(s64)BLOCK(1)") (accumulators "sum$0" program))
              "} else if (inside && lane == 0) {"
              (finish-output program "sum$0")
              "}")))

    ;; Where an output has few elements, a thread takes several outputs and shares none.
    (define (short-reduction program layout)
      (let ((types (program-accumulators program)))
        (define (each-output . body)
          (unrolled outputs-for-a-thread "const offset output = first + u * 256;" body))
        (list (substitute "const offset first = (offset)BLOCK(0) * $0 * 256 + THREAD;" outputs-for-a-thread)
              (each types (lambda (type k)
                            (substitute "$0 y$1, sum$1[$2] = {0};" (c-type type) k outputs-for-a-thread)))
              "#pragma unroll 1"
              "for (offset position = 0; position < (offset)g.length; position++) {"
              (reduced-coordinates layout)
              (declare-elements program outputs-for-a-thread)
              (each-output (coordinates "output < (offset)g.count ? output : 0" (iota (layout-kept layout)))
                           (load-elements program layout "position"))
              (each-output (if (program-pure? program) "{" "if (output < (offset)g.count) {")
                           (call-element program (accumulators "&y$0" program))
                           "if (position > 0) {" (combining program "sum$0[u]" "y$0" "y$0") "}"
                           (copying program "sum$0[u]" "y$0")
                           "}")
              "}"
              (each-output "if (output < (offset)g.count) {" (finish-output program "sum$0[u]") "}"))))))
