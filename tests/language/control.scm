;;; Deep recursion, continuations, dynamic-wind, parameters and exceptions.
(import (scheme base) (scheme eval) (srfi 64) (only (weft core) collect-garbage))

(define (trace-of body)
  (let ((seen '()))
    (body (lambda (item) (lambda ignored (set! seen (cons item seen)))))
    (reverse seen)))

(test-begin "control")

;;; Depth

(define (count-down n) (if (= n 0) 0 (+ 1 (count-down (- n 1)))))
(test-equal "recursion a million deep" 1000000 (count-down 1000000))
(test-equal "recursion past the largest array" 5000000 (count-down 5000000))
(test-equal "a million arguments" 1000000 (apply + (make-list 1000000 1)))
(test-equal "a million for a rest parameter" 1000000 (apply (lambda items (length items)) (make-list 1000000 1)))

;;; Continuations

(test-equal "re-entry sees assignments" '(3 2 1 0)
  (let ((count 0) (seen '()) (again #f))
    (let ((value (call/cc (lambda (k) (set! again k) 0))))
      (set! seen (cons value seen))
      (set! count (+ count 1))
      (if (< count 4) (again count) seen))))
(test-equal "re-entry from the depths" '(200002 200001 200000)
  (let ((again #f) (seen '()))
    (define (descend n) (if (= n 0) (call/cc (lambda (k) (set! again k) 0)) (+ 1 (descend (- n 1)))))
    (let ((value (descend 200000)))
      (set! seen (cons value seen))
      (if (< (length seen) 3) (again (length seen)) seen))))
(test-equal "a coroutine" 49995000
  (let ((resume #f) (return #f))
    (define (produce)
      (do ((i 0 (+ i 1))) ((= i 10000) (return #f)) (call/cc (lambda (k) (set! resume k) (return i)))))
    (let sum ((total 0))
      (let ((item (call/cc (lambda (k) (set! return k) (if resume (resume #f) (produce))))))
        (if item (sum (+ total item)) total)))))
(test-equal '(1 2) (call-with-values (lambda () (call/cc (lambda (k) (k 1 2)))) list))

(define top #f)
(define visits 0)
(set! visits (+ (call/cc (lambda (k) (set! top k) 1)) visits))
(when (< visits 3) (top 1))
(test-equal "a later top-level form re-enters an earlier one" 3 visits)

;;; Winds and parameters

(test-equal '(in-a in-b out-b out-a in-a in-b out-b out-a)
  (trace-of (lambda (note)
              (let ((again #f))
                (dynamic-wind (note 'in-a)
                              (lambda () (dynamic-wind (note 'in-b) (lambda () (call/cc (lambda (k) (set! again k)))) (note 'out-b)))
                              (note 'out-a))
                (when again (let ((k again)) (set! again #f) (k #f)))))))

(test-equal "thunks that are written in place" '((1 2) (in body out in out))
  (let ((seen '()) (again #f))
    (define (note! item) (set! seen (cons item seen)))
    (let-values ((results (dynamic-wind (lambda () (note! 'in))
                                        (lambda () (note! 'body) (call/cc (lambda (k) (set! again k))) (values 1 2))
                                        (lambda () (note! 'out)))))
      (if (< (length seen) 4) (again #f) (list results (reverse seen))))))
(test-equal "a loop's call from inside a wind is no jump" '(0 1 2)
  (let ((seen '()))
    (let loop ((n 2))
      (when (>= n 0) (dynamic-wind (lambda () #f) (lambda () (loop (- n 1))) (lambda () (set! seen (cons n seen))))))
    (reverse seen)))

(define width (make-parameter 1 (lambda (n) (* n 10))))
(test-equal '(20 10) (list (parameterize ((width 2)) (width)) (width)))
(test-equal "an escape restores parameters" 10
  (begin (call/cc (lambda (k) (parameterize ((width 2)) (k 0)))) (width)))
(test-equal "an after thunk has its own parameters" 20
  (let ((seen #f))
    (call/cc (lambda (k)
               (parameterize ((width 2))
                 (dynamic-wind values (lambda () (parameterize ((width 3)) (k 0))) (lambda () (set! seen (width)))))))
    seen))
(test-error "not a parameter" (parameterize ((car 1)) 1))

(test-equal "a call sets the innermost binding" '(50 10)
  (list (parameterize ((width 2)) (width 5) (width)) (width)))
(test-error "or its new value" (width 1 2))
(test-equal "a recursion that binds one parameter does not hide another" '(1000000 . outer)
  (let ((level (make-parameter 0)) (other (make-parameter #f)))
    (parameterize ((other 'outer))
      (let descend ()
        (if (and (other) (< (level) 1000000))
            (parameterize ((level (+ (level) 1))) (descend))
            (cons (level) (other)))))))

;;; Exceptions

(test-equal "a value comes back through a guard" 12
  (with-exception-handler (lambda (x) (+ x 1))
    (lambda () (guard (e (#f #f)) (+ (raise-continuable 1) (raise-continuable 9))))))

(test-equal 43 (with-exception-handler (lambda (x) (+ x 1)) (lambda () (+ 1 (raise-continuable 41)))))
(test-error "handler returned" (with-exception-handler values (lambda () (raise 'x))))
(test-equal "a handler runs under the outer one" '(outer inner)
  (guard (e (#t (list 'outer e))) (with-exception-handler (lambda (e) (raise 'inner)) (lambda () (car 1)))))
(test-equal "guard raises again where the object came from" '(in out in out caught)
  (trace-of (lambda (note)
              (guard (e (#t ((note 'caught))))
                (guard (e ((string? e) e)) (dynamic-wind (note 'in) (lambda () (raise 1)) (note 'out)))))))
(test-equal '("bad" (1 2)) (guard (e (#t (list (error-object-message e) (error-object-irritants e)))) (error "bad" 1 2)))
(test-equal "an escape from a macro's transformer" '(escaped after)
  (let ((globals (environment '(scheme base))) (after #f))
    (list (call/cc (lambda (k)
                     (eval `(let-syntax ((m (er-macro-transformer (lambda (f r c) (,k 'escaped))))) (m)) globals)))
          'after)))

(test-equal "a guard's tests see its own parameters, and the next handler those of the raise" '(10 20)
  (let ((seen #f))
    (with-exception-handler (lambda (e) (list seen (width)))
      (lambda () (guard (e ((begin (set! seen (width)) #f))) (parameterize ((width 2)) (raise-continuable 1)))))))
(test-equal "they run outside the winds" '(in out test clause)
  (trace-of (lambda (note)
              (guard (e (((note 'test)) ((note 'clause)))) (dynamic-wind (note 'in) (lambda () (raise 1)) (note 'out))))))
(test-equal "an error in a test goes to the next guard" 'second
  (guard (e (#t e)) (guard (e ((raise 'second) 1)) (raise 'first))))
(test-equal "each kind of clause" '(42 (b . 23) (1 2))
  (map (lambda (raised)
         (call-with-values (lambda () (guard (e ((assq 'a e) => cdr) ((assq 'b e)) (else (values 1 2))) (raise raised)))
           (lambda all (if (null? (cdr all)) (car all) all))))
       '(((a . 42)) ((b . 23)) ())))
(test-error "a clause follows else" (eval '(guard (e (else 1) (#t 2)) 3) (environment '(scheme base))))

(test-equal "a loop's call from a procedure or an operator is no jump" '((2 1 0) (1 . 0) 3)
  (list (let loop ((n 2)) (if (< n 0) '() (let ((inner (lambda () (loop (- n 1))))) (cons n (inner)))))
        (let loop ((n 1)) (if (= n 0) cons ((if (= n 1) (loop 0) list) n 0)))
        (let outer ((n 0))
          (let inner ((m 0))
            (cond ((= n 2) 0) ((= m 1) (outer (+ n 1))) (else (+ n 1 (inner 1))))))))

;;; Argument lists in machine code

(define (gathered first . rest) (cons first rest))
(define forwarders
  (list (lambda (procedure items) (apply procedure items))
        (lambda (procedure items) (apply procedure 'a items))
        (lambda (procedure items) (car (list (apply procedure 'a 1.5 'c items))))))

(for-each (lambda (forward leading)
            (do ((i 0 (+ i 1))) ((= i 1000)) (forward gathered '(1 2)))
            (do ((count 1 (* count 3))) ((> count 1000000))
              (let ((items (make-list count count)))
                (test-assert "any number of arguments" (equal? (append leading items) (forward gathered items)))))
            (test-equal "no arguments from the list" leading (forward list '()))
            (test-assert "a rest list is new" (let ((items (list 1))) (not (eq? items (forward (lambda all all) items)))))
            (test-equal "an improper list" '((1 2 . 3)) (guard (e (#t (error-object-irritants e))) (forward list '(1 2 . 3))))
            (test-error "a circular list" "list" (forward list '#0=(1 2 . #0#)))
            (test-error "no procedure" "procedure" (forward 5 '(1))))
          forwarders '(() (a) (a 1.5 c)))
(test-error "too few for a rest list" "gathered" ((car forwarders) gathered '()))

;;; Globals that machine code has taken for constants

(define globals (environment '(scheme base)))
(eval '(begin (define step 1)
              (define (bump x) (+ x step))
              (define (total) (do ((i 0 (+ i 1)) (sum 0 (bump sum))) ((= i 5000) sum))))
      globals)
(test-equal 5000 (eval '(total) globals))
(test-equal "after a redefinition" -5000 (eval '(begin (define (bump x) (- x step)) (total)) globals))
(test-equal "after an assignment" -2500.0 (eval '(begin (set! step 0.5) (total)) globals))
(test-equal "after each of many redefinitions" (* 5000 15 29)
  (do ((k 0 (+ k 1)) (sum 0 (+ sum (eval `(begin (define (bump x) (+ x ,k)) (total)) globals)))) ((= k 30) sum)))
(test-equal "assigned from inside the running loop" 9000
  (eval '(begin (define size 1)
                (define (grow!) (set! size 5))
                (do ((i 0 (+ i 1)) (sum 0 (+ sum size))) ((= i 5000) sum) (when (= i 4000) (grow!))))
        globals))

;;; Space

(test-assert "a variable that will not be read again keeps nothing alive"
  (let* ((before (collect-garbage))
         (large (vector-map (lambda (ignored) (make-vector 10000)) (make-vector 400)))
         (size (vector-length large)))
    (< (- (collect-garbage) before) (* size 10000))))
(test-assert "symbols that a program makes are collected"
  (let ((before (collect-garbage)))
    (do ((i 0 (+ i 1))) ((= i 3000)) (string->symbol (string-append (make-string 5000 #\x) (number->string i))))
    (< (- (collect-garbage) before) 5000000)))
(test-assert "short ones too, and those that are kept stay themselves"
  (let ((before (collect-garbage)) (name (lambda (i) (string-append "symbol-" (number->string i)))))
    (do ((i 0 (+ i 1))
         (kept '() (let ((symbol (string->symbol (name i))))
                     (if (zero? (modulo i 997)) (cons (cons i symbol) kept) kept))))
        ((= i 300000)
         (and (< (- (collect-garbage) before) 12000000)
              (equal? (map cdr kept) (map (lambda (entry) (string->symbol (name (car entry)))) kept))))
      (when (zero? (modulo i 50000)) (collect-garbage)))))

(test-end "control")
