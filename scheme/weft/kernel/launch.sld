;;; (weft kernel launch): the two ways to run a procedure over an index space.
;;;
;;; A repeated call stays in C. One that finds no kernel gives back a list, and only then is the
;;; compiler loaded. These are macros so that errors name the procedure that uses them. The
;;; arguments are described in (weft kernel request).
(define-library (weft kernel launch)
  (export launch-map launch-reduction compiler-procedure)
  (import (scheme base)
          (only (weft primitives) %keep-temporaries %kernel-map %kernel-reduce %library-value))
  (begin
    (define (compiler-procedure name) (%library-value '(weft kernel compiler) name))

    ;; The primitives give several results as a vector. The handler gives a list of results if it
    ;; has run the call itself.
    (define-syntax launching
      (syntax-rules ()
        ((_ primitive handler who (variable value) ...)
         (let ((variable value) ...)
           (let retry ()
             (let ((result (primitive variable ...)))
               (cond ((pair? result)
                      (%keep-temporaries)
                      (let ((results ((compiler-procedure 'handler) result who variable ...)))
                        (if results (apply values results) (retry))))
                     ((vector? result) (apply values (vector->list result)))
                     (else result))))))))

    (define-syntax launch-map
      (syntax-rules ()
        ((_ who procedure operands shape type device output work)
         (launching %kernel-map handle-map-miss who
                    (a procedure) (b operands) (c shape) (d type) (e device) (f output) (g work)))))

    (define-syntax launch-reduction
      (syntax-rules ()
        ((_ who procedure operands shape type device operator identity finisher
            axis keep-axes? commutative? position?)
         (launching %kernel-reduce handle-reduction-miss who
                    (a procedure) (b operands) (c shape) (d type) (e device) (f operator)
                    (g identity) (h finisher) (i axis) (j keep-axes?) (k commutative?)
                    (l position?)))))))
