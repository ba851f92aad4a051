;;; (weft kernel gpu-loops): the kernel around a program's functions, for CUDA and OpenCL.
;;;
;;; builtins/kernel/gpu.c chooses the layout and fills in the geometry.
(define-library (weft kernel gpu-loops)
  (export render-gpu-loops)
  (import (scheme base) (weft kernel types) (weft kernel request) (weft kernel program)
          (weft kernel code) (weft kernel dialects) (weft kernel render) (weft kernel text)
          (weft kernel gpu-text) (weft kernel gpu-maps) (weft kernel gpu-reductions)
          (weft kernel gpu-scans))
  (begin
    (define (geometry program layout)
      (list ""
            (if (layout-wide? layout) "typedef s64 offset;" "typedef s32 offset;")
            (if (eq? (layout-form layout) 'packed)
                "struct geometry { s64 count; };"
                (axes-geometry program layout))))

    ;; Narrow offsets are divided by multiplying with a reciprocal that the host prepares.
    (define (axes-geometry program layout)
      (list "struct geometry {"
            "s64 count, length, chunk, total, partials, lane_bits, across, stage;"
            (substitute "struct { s64 extent, reciprocal, shift, stride[$0]; } axes[$1];"
                        (max 1 (+ (length (program-operands program))
                                  (if (eq? (program-kind program) 'map)
                                      (length (program-outputs program))
                                      0)))
                        (layout-rank layout))
            "};"
            "#define AXIS(d) (offset)g.axes[d].extent, (u32)g.axes[d].reciprocal, (u32)g.axes[d].shift"
            "FUNCTION offset split(offset *flat, offset extent, u32 reciprocal, u32 shift) {"
            "const offset whole = *flat;"
            (if (layout-wide? layout)
                "*flat = whole / extent;"
                "*flat = (MULTIPLY_HIGH((u32)whole, reciprocal) + (u32)whole) >> shift;")
            "return whole - *flat * extent;"
            "}"))

    ;; (declaration . name) for each buffer.
    (define (buffers program layout)
      (define (named template name elements)
        (each elements (lambda (element k)
                         (let ((name (substitute name k)))
                           (cons (substitute template (part-type element) name) name)))))
      (append (map (lambda (memory)
                     (cons (array-declaration memory (layout-aliased? layout)) (memory-name memory)))
                   (program-arrays program))
              (named "GLOBAL const $0 *$1" "in$0" (program-operands program))
              (named "GLOBAL $0 *$1" "out$0" (program-outputs program))
              (if (eq? (program-kind program) 'reduce) (named "GLOBAL $0 *$1" "partials" '(s64)) '())))

    ;; With these, the compiler joins the loads and stores of neighbouring elements and parts.
    (define (alignments program)
      (define (promise name bytes) (substitute "ASSUME_ALIGNED($0, $1);" name bytes))
      (define (of-complex name elements)
        (each elements (lambda (element k)
                         (and (complex-element? element)
                              (promise (substitute name k) (element-bytes element))))))
      (list (map (lambda (memory) (promise (memory-name memory) packet-bytes)) (program-arrays program))
            (of-complex "in$0" (program-operands program))
            (of-complex "out$0" (program-outputs program))))

    (define (render-gpu-loops program layout entry)
      (let ((buffers (buffers program layout))
            (offsets? (dialect-ref (current-dialect) 'separate-offsets?)))
        (list (geometry program layout)
              (and (eq? (layout-form layout) 'chained) chain-helpers)
              ""
              (substitute "KERNEL $0($1) {" entry
                          (commas "const struct geometry g" "const struct parameters given"
                                  (map (lambda (buffer)
                                         (list (car buffer)
                                               (and offsets? (substitute "s64 $0_offset" (cdr buffer)))))
                                       buffers)
                                  (and (polls? program) "const volatile u32 *stops, u32 seen")
                                  (and (faults? program) "GLOBAL struct fault *faults, s32 slot")))
              "AWAIT_EARLIER_WORK();"
              "const struct parameters *const p = &given;"
              (and offsets? (map (lambda (buffer) (substitute "$0 += $0_offset;" (cdr buffer))) buffers))
              (and (layout-aligned? layout) (alignments program))
              (case (layout-form layout)
                ((scan) (scan program layout))
                ((chained) (chained-scan program layout))
                ((short) (short-reduction program layout))
                ((packed) (packed-map program))
                (else ((if (eq? (program-kind program) 'reduce) reduction general-map) program layout)))
              "}")))))
