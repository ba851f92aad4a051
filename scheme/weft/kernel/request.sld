;;; (weft kernel request): a call that needs the compiler or the VM, and the layout it runs with.
(define-library (weft kernel request)
  (export make-request request-who request-kind request-procedure request-operands request-shape
          request-indices request-type request-output request-operator request-identity
          request-finisher request-axes request-keep-axes? request-commutative?
          make-layout layout-form layout-kept layout-axes layout-rank layout-wide? layout-aliased?
          layout-aligned? layout-watched? layout-step)
  (import (scheme base))
  (begin
    ;; KIND is map or reduce. SHAPE is the whole index space, after broadcasting. INDICES says what
    ;; follows the operands in a call of PROCEDURE: #f, `axes' for an index on each axis, or
    ;; `position' for the count along the reduced axes. TYPE is #f if it is to be inferred, and
    ;; () if there is no result. AXES lists the reduced axes, or is #f if the result is a number.
    (define-record-type request
      (make-request who kind procedure operands shape indices type output operator identity
                    finisher axes keep-axes? commutative?)
      request?
      (who request-who)
      (kind request-kind)
      (procedure request-procedure)
      (operands request-operands)
      (shape request-shape)
      (indices request-indices)
      (type request-type)
      (output request-output)
      (operator request-operator)
      (identity request-identity)
      (finisher request-finisher)
      (axes request-axes)
      (keep-axes? request-keep-axes?)
      (commutative? request-commutative?))

    ;; What a kernel's text depends on besides its program; see builtins/kernel/kernel.h.
    (define-record-type layout
      (make-layout form kept axes wide? aliased? aligned? watched? step)
      layout?
      (form layout-form)
      (kept layout-kept)
      (axes layout-axes)
      (wide? layout-wide?)
      (aliased? layout-aliased?)
      (aligned? layout-aligned?)
      (watched? layout-watched?)
      (step layout-step))

    (define (layout-rank layout) (length (layout-axes layout)))))
