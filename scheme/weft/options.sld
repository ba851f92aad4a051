;;; (weft options): trailing symbol-value options, as in (make-array '(2 3) 'type 'f32).
(define-library (weft options)
  (export let-options)
  (import (scheme base) (only (weft primitives) %keep-temporaries))
  (begin
    (define (refuse who problem known irritant)
      (%keep-temporaries)
      (let ((names (map (lambda (name) (string-append " " (symbol->string name))) known)))
        (error (apply string-append (symbol->string who) ": " problem " (the options are"
                      (append names '(")")))
               irritant)))

    (define (check-options who options known)
      (let next ((rest options))
        (cond ((null? rest))
              ((not (memq (car rest) known)) (refuse who "unknown option" known (car rest)))
              ((null? (cdr rest)) (refuse who "option has no value" known (car rest)))
              ((not (eq? (find-option options (car rest)) rest))
               (refuse who "option given twice" known (car rest)))
              (else (next (cddr rest))))))

    (define (find-option options name)
      (cond ((null? options) #f)
            ((eq? (car options) name) options)
            (else (find-option (cddr options) name))))

    (define-syntax let-options
      "(let-options 'who options ((name default) ...) body ...)
Bind each NAME to its value in the list OPTIONS, or else to DEFAULT, which is evaluated only then and
sees the names before it. A clause (variable name default) binds VARIABLE instead."
      (syntax-rules ()
        ((_ who options (clause ...) body ...)
         (let ((given options))
           (unless (null? given)
             (check-options who given (list (option-name clause) ...)))
           (bind-options given (clause ...) body ...)))))

    (define-syntax option-name
      (syntax-rules ()
        ((_ (name default)) 'name)
        ((_ (variable name default)) 'name)))

    (define-syntax bind-options
      (syntax-rules ()
        ((_ given () body ...) (let () body ...))
        ((_ given ((name default) clause ...) body ...)
         (bind-options given ((name name default) clause ...) body ...))
        ((_ given ((variable name default) clause ...) body ...)
         (let ((variable (let ((found (find-option given 'name)))
                           (if found (cadr found) default))))
           (bind-options given (clause ...) body ...)))))))
