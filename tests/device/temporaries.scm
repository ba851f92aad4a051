;;; An array that dies in a register is freed at the next allocation, and no other array is.
(import (scheme base) (scheme case-lambda) (scheme eval) (scheme lazy) (scheme repl)
        (srfi 1) (srfi 64) (weft array))

(define size 8192)
(define x (make-array size 'fill 1))
(define (is-frugal?) (< (cdr (assq 'peak (device-memory))) (* 24 8 size)))
(define (fresh) (array+ x 1))
;; Each result takes the memory of whatever has just been freed.
(define (churn) (do ((i 0 (+ i 1))) ((= i 3)) (array* x 0)))
(define (total array) (churn) (/ (array-sum array) size))

(test-begin "temporaries")

;; Left to the collector, 300 turns take at least 64 arrays. A first call compiles, and keeps its own.
(define-syntax test-frees
  (syntax-rules ()
    ((_ (variable) next)
     (let ((run (lambda (turns)
                  (do ((i 0 (+ i 1)) (variable x next)) ((= i turns) (array-size variable))))))
       (run 2)
       (device-memory-in-use)
       (run 300)
       (test-assert (list 'next) (is-frugal?))))))

(define (step a) (array+ (array* a 0.5) x))
(define (steps a count) (if (zero? count) a (steps (step a) (- count 1))))
(define (iterate f a) (do ((i 0 (+ i 1)) (a a (f a))) ((= i 3) (array-size a))))
(define either (case-lambda ((a) (array- a)) ((a b) (array- a b))))

(test-group "loops keep a few arrays"
  (test-frees (a) (begin (array+ x x) a))
  (test-frees (a) (array+ (array* a 0.5) (array* x x) (array- x)))
  (test-frees (a) (steps a 2))
  (test-frees (a) (begin (iterate step x) a))
  (test-frees (a) (either (either a) (fresh)))
  (test-frees (a) (array-map + (fresh) (fresh) (fresh) 'type 'f64))
  (test-frees (a) (array-map! (fresh) + a (fresh)))
  (test-frees (a) (let ((b (fresh))) (array-tabulate (lambda (i) (array-ref b i)) size)))
  (test-frees (a) (array/ a (array-sum (array-abs a) 'axis 0)))
  (test-frees (a) (array- a (array-mean a) (array-max (fresh))))
  (test-frees (a) (array-reshape (array-copy (array-transpose (array-reshape a '(64 128)))) size))
  (test-frees (a) (array/ (array- a (array-mean a)) (+ 1 (array-deviation (fresh)))))
  (test-frees (a) (array-concatenate (list (array-slice a 0 1 size) (make-array 1)))))

(when (eq? (current-device) (device 'cpu))
  (test-frees (a) (array-take (array-sort (fresh)) (array-argsort a)))
  (test-frees (a) (array-select (fresh) (array> a 0))))

(define state x)
(define previous x)

(test-group "and so do loops that assign variables"
  (test-frees (a) (begin (set! state (step state)) a))
  (test-frees (a) (begin (set! previous state) (set! state (array- state previous)) a))
  (let ((local x))
    (do ((i 0 (+ i 1))) ((= i 300)) (set! local (step local)))
    (test-assert "a local" (is-frugal?))))

(define kept #f)
(define (keep! a) (set! kept a))
(define shown #f)
(define (show) shown)
(define filed #f)
(define folder (vector #f))
(define (file!) (vector-set! folder 0 filed))
(define renewed #f)
(define (renew!) (set! renewed (fresh)) #f)
(define (nest a count) (if (zero? count) a (list (nest a (- count 1)))))
(define (behind a count) (if (zero? count) (list a) (cons 0 (behind a (- count 1)))))
(define (deep count thunk) (if (zero? count) (thunk) (values (deep (- count 1) thunk))))
(define-record-type crate (make-crate content) crate? (content crate-content))

;; Often enough to reach machine code.
(define-syntax test-keeps
  (syntax-rules ()
    ((_ expression)
     (test-assert (list 'expression)
       (do ((i 0 (+ i 1)) (whole? #t (and whole? (= 2 (total expression))))) ((= i 220) whole?))))))

(test-group "whatever can still be reached is kept"
  (test-keeps (begin (keep! (fresh)) (churn) kept))
  (test-keeps (begin (set! shown (fresh)) (let ((a (show))) (set! shown #f) (churn) a)))
  (test-keeps (begin (set! filed (fresh)) (file!) (set! filed #f) (churn) (vector-ref folder 0)))
  (test-keeps (let ((a x)) (set! a (fresh)) (let ((b a)) (set! a (array- x)) (churn) b)))
  (test-keeps (let* ((a x) (v (vector (lambda () (vector-set! folder 0 a)))))
                (set! a (fresh)) ((vector-ref v 0)) (set! a x) (churn) (vector-ref folder 0)))
  (test-keeps (let ((a (fresh))) (array-take a '((0))) (churn) a))
  (test-keeps (let ((v (vector (fresh)))) (churn) (vector-ref v 0)))
  (test-keeps (let ((c (make-crate (fresh)))) (churn) (crate-content c)))
  (test-keeps (let ((p (list 0))) (set-car! p (fresh)) (churn) (car p)))
  (test-keeps (let ((p (list (fresh)))) (set-cdr! p (list (car p))) (set-car! p 0) (churn) (cadr p)))
  (test-keeps (let ((p (cons 0 (fresh)))) (churn) (cdr p)))
  (test-keeps (let ((p (nest (fresh) 2))) (churn) (caar p)))
  (test-keeps (let ((p (behind (fresh) 3))) (churn) (car (cdr (cddr p)))))
  (test-keeps (let ((p (behind (fresh) 9))) (churn) (last p)))
  (test-keeps (let ((p ((lambda all all) 0 0 0 0 0 0 0 (fresh)))) (churn) (last p)))
  (test-keeps (let ((p (let ((a (fresh))) (delay a)))) (churn) (force p)))
  (test-keeps (let-values (((a b) (values (fresh) 0))) (churn) a))
  (test-keeps (let ((view (array-slice (fresh) 0 #f #f -1))) (churn) view))
  (test-keeps (let ((same (array->device (fresh)))) (churn) same))
  (test-keeps (let ((output (array-map! (fresh) + x x))) (churn) output))
  (test-keeps (let ((a (fresh))) (deep 40 churn) a))
  (test-keeps (deep 40 fresh))
  (test-keeps (guard (e (#t (churn) (car (error-object-irritants e)))) (error "lost" (fresh))))
  (test-keeps (guard (e (#t (churn) (last (error-object-irritants e)))) (array-ref (fresh) -1))))

(test-equal "a continuation may come back for it" '(2. 2. 2.)
  (let ((again #f) (totals '()))
    (let* ((a (fresh)) (ignored (call/cc (lambda (k) (set! again k)))))
      (set! totals (cons (total a) totals)))
    (churn)
    (if (< (length totals) 3) (again #f) totals)))

(test-equal "or for a variable that was set to it later" 2.
  (let ((again #f))
    (define (visit)
      (let ((a #f))
        (call/cc (lambda (k) (set! again k)))
        (cond (a (vector-set! folder 0 a) (set! a #f) (churn) (total (vector-ref folder 0)))
              (else (set! a (fresh)) #f))))
    (or (visit) (begin (churn) (again #f)))))

(test-equal "or after another branch has shown that variable to a closure" 2.
  (let* ((a x) (k (call/cc values)))
    (cond ((not k)
           (set! a (fresh)) ((vector-ref folder 0)) (set! a x) (churn) (total (vector-ref folder 0)))
          (else (vector-set! folder 0 (lambda () (vector-set! folder 0 a))) (k #f)))))

(test-equal "a caller may read what its callee put in a global" 2.
  (begin (deep 2 renew!) (let ((a renewed)) (renew!) (renew!) (array-ref a 0))))

(define (run . forms) (last (map-in-order (lambda (form) (eval form (interaction-environment))) forms)))

(run '(import (scheme base) (scheme eval) (scheme repl) (weft array))
     '(define x (make-array 8192 'fill 1))
     '(define kept x)
     '(define (churn) (array* x 0) (array* x 0))
     '(define (pass a) #f)
     '(define (between thunk) (let ((a (array+ x 1))) (thunk) (pass a)) (churn) (array-ref kept 0)))

(test-equal "a procedure may be redefined to keep it" '(1. 1. 2. 2.)
  (run '(list (between churn)
              (between (lambda () (eval '(churn) (interaction-environment))))
              (between (lambda () (eval '(define (pass a) (set! kept a)) (interaction-environment))))
              (between churn))))

(test-equal "a global may get a new reader" 2.
  (run '(define held x)
       '(let ((leak (begin (set! held (array+ x 1)) (eval '(vector held) (interaction-environment)))))
          (set! held x)
          (churn)
          (array-ref (vector-ref leak 0) 0))))

(test-equal "also after the code that sets it has run" 2.
  (run '(define latest x)
       '(define (visit show)
          (set! latest (array+ x 1))
          (let ((leak (show))) (set! latest x) (churn) (array-ref (vector-ref leak 0) 0)))
       '(visit (lambda () (vector (array+ x 1))))
       '(visit (lambda () (vector latest)))))

(test-equal "a call from C may allocate" 2.
  (run '(import (only (weft core) er-macro-transformer))
       '(define-syntax churning (er-macro-transformer (lambda (form rename compare) (churn) 0)))
       '(let ((a (array+ x 1))) (eval '(churning) (interaction-environment)) (array-ref a 0))))

(test-end "temporaries")
