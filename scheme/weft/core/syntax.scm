;;; The derived conditionals, loops and binding forms.

(define-syntax when
  "(when test form ...)
Evaluate the FORMs if TEST is true."
  (syntax-rules ()
    ((_ test form . forms) (if test (begin form . forms)))))

(define-syntax unless
  "(unless test form ...)
Evaluate the FORMs if TEST is false."
  (syntax-rules ()
    ((_ test form . forms) (if (not test) (begin form . forms)))))

(define-syntax cond
  "(cond (test form ...) ... [(else form ...)])
Evaluate the clause of the first true TEST. (test => procedure) passes the test's value on."
  (syntax-rules (else =>)
    ((_) (begin))
    ((_ (else form . forms)) (begin form . forms))
    ((_ (else . forms) clause . clauses) (syntax-error "cond: a clause follows else" clause))
    ((_ (test => receiver) . clauses)
     (let ((value test))
       (if value (receiver value) (cond . clauses))))
    ((_ (test)) test)
    ((_ (test) . clauses) (or test (cond . clauses)))
    ((_ (test . forms) . clauses) (if test (begin . forms) (cond . clauses)))))

(define-syntax case
  "(case key ((datum ...) form ...) ... [(else form ...)])
Evaluate the clause with a DATUM that is eqv? to KEY. With => a clause passes KEY on."
  (syntax-rules ()
    ((_ key . clauses)
     (let ((value key))
       (case-clauses value . clauses)))))

(define-syntax case-clauses
  (syntax-rules (else =>)
    ((_ key) (begin))
    ((_ key (else => receiver)) (receiver key))
    ((_ key (else form . forms)) (begin form . forms))
    ((_ key ((datum ...) => receiver) . clauses)
     (if (or (eqv? key 'datum) ...) (receiver key) (case-clauses key . clauses)))
    ((_ key ((datum ...) . forms) . clauses)
     (if (or (eqv? key 'datum) ...) (begin . forms) (case-clauses key . clauses)))
    ((_ key clause . clauses) (syntax-error "case: expected ((datum ...) form ...), not" clause))))

(define-syntax do
  "(do ((variable first [step]) ...) (test result ...) form ...)
Repeat the FORMs, stepping each VARIABLE, until TEST is true."
  (syntax-rules ()
    ((_ ((variable first . step) ...) (test . results) form ...)
     (let loop ((variable first) ...)
       (if test
           (begin . results)
           (begin form ... (loop (do-step variable . step) ...)))))))

(define-syntax do-step
  (syntax-rules ()
    ((_ variable) variable)
    ((_ variable step) step)
    ((_ variable . steps) (syntax-error "do: more than one step for" variable))))

;;; Multiple values

(define (call-with-values producer consumer)
  "Call CONSUMER on the values that the thunk PRODUCER returns."
  (%apply-values consumer (producer)))

(define-syntax let*-values
  "(let*-values ((parameters expression) ...) body ...)
Like let-values, but each EXPRESSION sees the variables before it."
  (syntax-rules ()
    ((_ () . body) (let () . body))
    ((_ ((parameters expression) . bindings) . body)
     (call-with-values (lambda () expression)
       (lambda parameters (let*-values bindings . body))))))

(define-syntax let-values
  "(let-values ((parameters expression) ...) body ...)
Evaluate BODY with the values of each EXPRESSION bound to its PARAMETERS."
  (syntax-rules ()
    ((_ (binding) . body) (let*-values (binding) . body))
    ((_ (binding ...) . body) (bind-to-temporaries (binding ...) () body))))

;; Steps through the bindings, giving each variable a temporary.
(define-syntax bind-to-temporaries
  (syntax-rules ()
    ((_ () renames body) (let renames . body))
    ((_ (((variable ... . tail) expression) . rest) renames body)
     (with-temporaries (variable ...) () (add-temporary-binding (variable ...) tail expression rest renames body)))))

(define-syntax add-temporary-binding
  (syntax-rules ()
    ((_ (temporary ...) (variable ...) () expression rest renames body)
     (call-with-values (lambda () expression)
       (lambda (temporary ...) (bind-to-temporaries rest ((variable temporary) ... . renames) body))))
    ((_ (temporary ...) (variable ...) tail expression rest renames body)
     (call-with-values (lambda () expression)
       (lambda (temporary ... . more)
         (bind-to-temporaries rest ((variable temporary) ... (tail more) . renames) body))))))

;; Continues as (next temporaries argument ...), with a new name for each of the variables.
(define-syntax with-temporaries
  (syntax-rules ()
    ((_ () made (next . arguments)) (next made . arguments))
    ((_ (variable . rest) made continuation) (with-temporaries rest (temporary . made) continuation))))

(define-syntax define-values
  "(define-values parameters expression)
Define the PARAMETERS as the values of EXPRESSION."
  (syntax-rules ()
    ((_ (variable ...) expression) (define-each (variable ...) (variable ...) expression))
    ((_ (variable ... . rest) expression)
     (define-each (variable ... rest) (variable ... . rest) expression))))

(define-syntax define-each
  (syntax-rules ()
    ((_ (variable ...) parameters expression)
     (begin
       (define remaining
         (call-with-values (lambda () expression) (lambda parameters (list variable ...))))
       (define variable (let ((first (car remaining))) (set! remaining (cdr remaining)) first))
       ...))))
