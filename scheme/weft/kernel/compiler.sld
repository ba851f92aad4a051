;;; (weft kernel compiler): what happens when a call finds no kernel.
;;;
;;; The passes run in this order: specialise (with the rules), bounds, polls, render with the loops
;;; for the device. The first three give a plan, which serves every device; the rest give one of its
;;; kernels.
(define-library (weft kernel compiler)
  (export handle-map-miss handle-reduction-miss kernel-text source-collector common-preamble)
  (import (scheme base) (srfi 1) (weft array core)
          (only (weft primitives) %kernel-plan! %kernel-install! %error-at)
          (weft kernel types) (weft kernel request) (weft kernel program) (weft kernel dialects)
          (weft kernel text) (weft kernel render) (weft kernel cpu-loops) (weft kernel gpu-loops)
          (weft kernel interpret))
  (begin
    ;; While the prebuilt kernels are gathered: a procedure that takes each entry's name and body.
    (define source-collector (make-parameter #f))

    (define (entry-name program)
      (if (eq? (program-kind program) 'reduce) "weft_reduce" "weft_map"))

    (define (render program layout kind f64?)
      "Return the preamble and the body of a kernel."
      (parameterize ((current-dialect ((if (layout-watched? layout) with-polls values)
                                       (find-dialect kind f64?))))
        (values (text->string (render-preamble program))
                (text->string (list (render-functions program (layout-aliased? layout))
                                    ((if (eq? kind 'cpu) render-cpu-loops render-gpu-loops)
                                     program layout (entry-name program)))))))

    (define (kernel-text program layout kind f64?)
      (call-with-values (lambda () (render program (apply make-layout layout) kind f64?))
        string-append))

    (define (common-preamble)
      (parameterize ((current-dialect (find-dialect 'cpu #t)))
        (text->string (render-full-preamble))))

    (define (plan! request key signature)
      (let ((program (make-program request)))
        (%kernel-plan! key signature program (program-steps program)
                       (and (not (program-refusal program)) (program-outputs program))
                       (map (lambda (type) (quotient (type-bits type) 8))
                            (program-accumulators program))
                       (program-sites program) (program-cost program) (program-width program)
                       (program-loops? program) (program-commutative? program)
                       (program-uses? program '(poll)) (program-endless? program))))

    (define (install! plan program device f64? code layout)
      "Compile a kernel for PLAN, and say whether that was possible."
      (let-values (((preamble body) (render program layout (device-kind device) f64?)))
        (if (source-collector)
            (begin ((source-collector) (entry-name program) body) #f)
            (%kernel-install! plan device code (entry-name program) preamble body))))

    (define (raise-refusal request device position message . irritants)
      (let ((text (string-append (symbol->string (request-who request)) ": cannot run on "
                                 (device-name device) ": " message)))
        (if position
            (apply %error-at position text irritants)
            (apply error text irritants))))

    (define (handle-miss miss request-for)
      "Supply what MISS asks for and return #f, or run the call in the VM and return a list of its
results. REQUEST-FOR takes the shape and the reduced axes that the miss reports."
      (apply
       (lambda (plan program device f64? shape axes key signature code layout)
         (let ((request (request-for shape axes)))
           (cond ((not plan) (plan! request key signature) #f)
                 ((program-refusal program)
                  (if (eq? (device-kind device) 'cpu)
                      (interpret request #f)
                      (apply raise-refusal request device (program-refusal program))))
                 ((and code (install! plan program device f64? code (apply make-layout layout))) #f)
                 (else (interpret request (program-outputs program))))))
       miss))

    (define (handle-map-miss miss who procedure operands indexed type device output work)
      (handle-miss miss
                   (lambda (shape axes)
                     (make-request who 'map procedure operands shape (and indexed 'axes)
                                   (if output (array-type output) type) output #f #f #f #f #f #f))))

    (define (handle-reduction-miss miss who procedure operands indexed type device operator identity
                                   finisher axis keep-axes? commutative? position?)
      (handle-miss miss
                   (lambda (shape axes)
                     (make-request who 'reduce procedure operands shape
                                   (cond (indexed 'axes) (position? 'position) (else #f))
                                   type #f operator identity finisher
                                   (and (or axis keep-axes?) axes) keep-axes? commutative?))))))
