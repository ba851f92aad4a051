;;; dynamic-wind, parameters, exceptions and exit.
;;;
;;; The VM keeps three lists, which a continuation restores: the winds, the handlers and the
;;; parameters' bindings.

(define (check-procedure who object)
  (unless (procedure? object)
    (error (string-append who ": not a procedure") object)))

;;; Winds

(define-record-type wind
  (make-wind before after handlers parameters depth)
  #f
  (before wind-before)
  (after wind-after)
  (handlers wind-handlers)
  (parameters wind-parameters)
  (depth wind-depth))

(define (depth winds)
  (if (null? winds) 0 (wind-depth (car winds))))

;; Returns the winds outside the new one.
(define (%push-wind! before after)
  (let ((outer (%winds)))
    (%winds (cons (make-wind before after (%handlers) (%parameters) (+ (depth outer) 1)) outer))))

;; The expander does the same in line when all three are written as lambdas.
(define (dynamic-wind before thunk after)
  "Call THUNK, calling BEFORE each time that control enters it and AFTER each time that it leaves."
  (check-procedure "dynamic-wind" thunk)
  (check-procedure "dynamic-wind" after)
  (before)
  (let* ((outer (%push-wind! before after))
         (results (thunk)))
    (%winds outer)
    (after)
    results))

(define (run-wind-thunk wind thunk)
  (%handlers (wind-handlers wind))
  (%parameters (wind-parameters wind))
  (thunk))

(define (wind-to! target)
  (let ((here (%winds)))
    (cond ((eq? here target))
          ((< (depth here) (depth target))
           (wind-to! (cdr target))
           (run-wind-thunk (car target) (wind-before (car target)))
           (%winds target))
          (else
           (%winds (cdr here))
           (run-wind-thunk (car here) (wind-after (car here)))
           (wind-to! target)))))

(define (rewind continuation results)
  (wind-to! (%continuation-winds continuation))
  (%reinstate continuation results))

(define (exit . status)
  "End the program after running the outstanding dynamic-wind thunks. STATUS is an integer, or #f
for failure; the default is success."
  (wind-to! (%barrier-winds))
  (%leave-exited (or (null? status) (car status))))

;;; Parameters

(define (make-parameter value . converter)
  "Return a parameter object that holds VALUE. CONVERTER, if given, applies to each of its values.
Calling it on a new value sets its innermost binding."
  (if (null? converter)
      (%make-parameter value #f)
      (%make-parameter ((car converter) value) (car converter))))

(define (%converted parameter value)
  (let ((converter (%parameter-converter parameter)))
    (if converter (converter value) value)))

;; What calling PARAMETER on VALUE does.
(define (%set-parameter! value parameter)
  (%store-parameter! parameter (%converted parameter value)))

;; Dropping a hidden binding keeps the list short when a recursion binds PARAMETER at each level.
(define (without-binding parameter bindings limit)
  (cond ((or (null? bindings) (= limit 0)) bindings)
        ((eq? (caar bindings) parameter) (cdr bindings))
        (else (let ((rest (without-binding parameter (cdr bindings) (- limit 1))))
                (if (eq? rest (cdr bindings)) bindings (cons (car bindings) rest))))))

(define (%parameterize bindings thunk)
  (let convert ((rest bindings) (inner (%parameters)))
    (if (pair? rest)
        (let* ((parameter (caar rest))
               (binding (cons parameter (%converted parameter (cdar rest)))))
          (convert (cdr rest) (cons binding (without-binding parameter inner 32))))
        (let* ((outer (%parameters inner))
               (results (thunk)))
          (%parameters outer)
          results))))

(define-syntax parameterize
  "(parameterize ((parameter value) ...) body ...)
Evaluate BODY with each PARAMETER giving its VALUE."
  (syntax-rules ()
    ((_ ((parameter value) ...) . body)
     (%parameterize (list (cons parameter value) ...) (lambda () . body)))))

;;; Exceptions

(define (with-exception-handler handler thunk)
  "Call THUNK, with HANDLER called on whatever is raised inside it."
  (check-procedure "with-exception-handler" handler)
  (let* ((outer (%handlers (cons handler (%handlers))))
         (results (thunk)))
    (%handlers outer)
    results))

;; Calls the innermost handler, and leaves the outer ones in force.
(define (%call-handler object)
  (let ((handlers (%handlers)))
    (when (null? handlers)
      (%note-uncaught object)
      (wind-to! (%barrier-winds))
      (%leave-raised object))
    (%handlers (cdr handlers))
    ((car handlers) object)))

(define (raise object)
  "Call the current exception handler on OBJECT. It is an error if the handler returns."
  (let ((handlers (%handlers)))
    (%call-handler object)
    (%handlers (cdr handlers))
    (if (error-object? object)
        (apply %error-at (%error-position object) "an exception handler returned from the error"
               (error-object-message object) (error-object-irritants object))
        (error "an exception handler returned from raise" object))))

(define (raise-continuable object)
  "Call the current exception handler on OBJECT, and return what it returns."
  (let* ((handlers (%handlers))
         (results (%call-handler object)))
    (%handlers handlers)
    results))

;; CHOOSE tests a raised object in the guard's own dynamic environment, and gives a clause as a thunk,
;; or #f. It runs above the raise, so no stack is copied in order to raise again from there. That is a
;; tail call, so passing any number of guards takes no stack.
(define (%guard thunk choose)
  (call-with-current-continuation
   (lambda (leave)
     (let ((outer (%handlers)) (parameters (%parameters)))
       (define (handler object)
         (let ((raise-winds (%winds)) (raise-parameters (%parameters)))
           (move-to! (%continuation-winds leave) outer parameters)
           (let ((clause (choose object)))
             (if clause
                 (%call-in leave clause)
                 (begin (move-to! raise-winds outer raise-parameters)
                        (%call-handler object))))))
       (%handlers (cons handler outer))
       (let ((results (thunk)))
         (%handlers outer)
         results)))))

(define (move-to! winds handlers parameters)
  (wind-to! winds)
  (%handlers handlers)
  (%parameters parameters))

(define-syntax guard
  "(guard (variable clause ...) body ...)
Evaluate BODY. If it raises, bind VARIABLE to the object and choose a clause as cond does. With no
true clause, the object is raised again."
  (syntax-rules ()
    ((_ (variable clause ...) . body)
     (%guard (lambda () . body) (lambda (variable) (guard-clauses clause ...))))))

(define-syntax guard-clauses
  (syntax-rules (else =>)
    ((_) #f)
    ((_ (else form . forms)) (lambda () (begin form . forms)))
    ((_ (else . forms) clause . clauses) (syntax-error "guard: a clause follows else" clause))
    ((_ (test => receiver) . clauses)
     (let ((value test))
       (if value (lambda () (receiver value)) (guard-clauses . clauses))))
    ((_ (test) . clauses) (guard-clauses (test => values) . clauses))
    ((_ (test . forms) . clauses) (if test (lambda () (begin . forms)) (guard-clauses . clauses)))
    ((_ clause . clauses) (syntax-error "guard: expected (test form ...), not" clause))))

(%set-hooks! raise rewind exit)
