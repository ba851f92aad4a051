;;; (weft kernel rule): how the compiler's own translation of a procedure is written.
(define-library (weft kernel rule)
  (export rule rule-procedure apply-rule rule-memo call-procedure)
  (import (scheme base) (weft kernel code) (weft kernel inputs))
  (begin
    (define-record-type translation
      (make-rule procedure formals translate)
      rule?
      (procedure rule-procedure)
      (formals rule-formals)
      (translate rule-translate))

    ;; (rule (procedure . formals) body ...): BODY emits the call's code and gives its value.
    (define-syntax rule
      (syntax-rules ()
        ((_ (procedure . formals) body ...)
         (make-rule procedure 'formals (lambda formals body ...)))))

    (define current-call (make-parameter #f))

    (define (matches? formals arguments)
      (cond ((symbol? formals))
            ((null? formals) (null? arguments))
            (else (and (pair? arguments) (matches? (cdr formals) (cdr arguments))))))

    (define (apply-rule rule arguments memo call)
      (unless (matches? (rule-formals rule) arguments)
        (refuse "wrong number of arguments" (rule-procedure rule) (length arguments)))
      (parameterize ((current-call (cons memo call)))
        (apply (rule-translate rule) arguments)))

    (define (rule-memo) (car (current-call)))

    (define (call-value callee . arguments)
      ((cdr (current-call)) callee arguments))

    (define (call-procedure procedure . arguments)
      "Inline one of weft's own procedures."
      (apply call-value (lift-literal procedure) arguments))))
