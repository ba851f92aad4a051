;;; Special forms, macros and their hygiene.
(import (scheme base) (scheme case-lambda) (scheme eval) (scheme lazy) (scheme read) (srfi 64)
        (only (weft core) identifier?))

(define (run form) (eval form (environment '(scheme base))))
(define (run-text text) (run (read (open-input-string text))))

(test-begin "syntax")

;;; Bodies

(test-equal "a procedure may use a later definition" 3
  (let () (define (f) (+ (g) x)) (define x 1) (define (g) 2) (f)))
(test-equal "a procedure that a value needs may use a later one" 5
  (let () (define (f) (lambda () (g))) (define h (f)) (define (g) 5) (h)))
(test-equal "definitions and expressions run in order" '(c b a)
  (let ((seen '()))
    (define (note! item) (set! seen (cons item seen)))
    (define a (note! 'a))
    (note! 'b)
    (define c (note! 'c))
    seen))
(test-equal "an inner procedure can be assigned" 2
  (let () (define (f) 1) (define (g) (f)) (set! f (lambda () 2)) (g)))
(test-error "a use before the definition" "before its definition"
  (let () (define a b) (define b 1) a))
(test-equal "mutual recursion, as jumps and as closures" '(#t #f)
  (list (letrec ((e (lambda (n) (if (= n 0) #t (o (- n 1))))) (o (lambda (n) (if (= n 0) #f (e (- n 1))))))
          (e 1000))
        (letrec ((e (lambda (n) (if (= n 0) #t (o (- n 1))))) (o (lambda (n) (if (= n 0) #f (e (- n 1))))))
          (car (map o '(1000))))))
(test-equal "each turn of a loop has its own variable" '(12 11 10)
  (let loop ((i 0) (thunks '()))
    (if (< i 3)
        (loop (+ i 1) (cons (lambda () (set! i (+ i 10)) i) thunks))
        (map (lambda (thunk) (thunk)) thunks))))
(test-equal "a loop's variables change together" '(2 1)
  (do ((a 1 b) (b 2 a) (i 0 (+ i 1))) ((= i 1001) (list a b))))
(test-equal '(1 2 (3 4)) (let () (define-values (a b . c) (values 1 2 3 4)) (list a b c)))
(test-equal "let-values binds in parallel" '(2 1 (3))
  (let ((a 1) (b 2)) (let-values (((a) b) ((b . c) (values a 3))) (list a b c))))
(test-error "expected 2 values but received 1" (let-values (((a b) 1)) a))
(test-equal '(one (many 2)) (let ((f (case-lambda ((x) 'one) ((x . rest) (cons 'many rest))))) (list (f 1) (f 1 2))))

(test-equal "a body with many procedures" 5000
  (let ((name (lambda (n) (string->symbol (number->string n)))))
    (run `(let () ,@(do ((n 0 (+ n 1)) (all '() (cons `(define (,(name n) x) (,(name (+ n 1)) (+ x 1))) all)))
                        ((= n 5000) all))
            (define (,(name 5000) x) x)
            (,(name 0) 0)))))

;;; Hygiene

(define-syntax swap! (syntax-rules () ((_ a b) (let ((old a)) (set! a b) (set! b old)))))
(test-equal '(2 1) (let ((old 1) (new 2)) (swap! old new) (list old new)))
(test-equal "a macro keeps its own meanings" 'yes (let ((if list) (else #f)) (cond (#f 'no) (#t 'yes))))
(test-equal "a bound else is no keyword" 'second (let ((else #f)) (cond (else 'first) (#t 'second))))

(define-syntax define-counter
  (syntax-rules () ((_ next) (begin (define (next) (step!)) (define count 0) (define (step!) (set! count (+ count 1)) count)))))
(define-counter next-a)
(define-counter next-b)
(test-equal "inserted top-level names are distinct" '(2 1) (begin (next-a) (let ((a (next-a))) (list a (next-b)))))

(define-syntax spread (syntax-rules () ((_ (key item ...) ...) '((key item) ... ...))))
(test-equal '((a 1) (a 2) (b 3)) (spread (a 1 2) (b 3) (c)))
(define-syntax with-all (syntax-rules () ((_ (a ...) (b ...)) '((a b ...) ...))))
(test-equal '((1 x y) (2 x y)) (with-all (1 2) (x y)))
(define-syntax each-with-all (syntax-rules () ((_ (a b) ...) '((a a ... b ...) ...))))
(test-equal '((1 1 2 x y) (2 1 2 x y)) (each-with-all (1 x) (2 y)))
(define-syntax ends (syntax-rules ::: () ((_ #(first middle ::: last) . tail) '(first last tail ...))))
(test-equal '(1 4 (5) ...) (ends #(1 2 3 4) 5))

(define (doubled-forms forms) (append forms forms))
(define-syntax twice
  (er-macro-transformer (lambda (form rename compare) (cons (rename 'begin) (doubled-forms (cdr form))))))
(test-equal 2 (let ((n 0) (begin list)) (twice (set! n (+ n 1))) n))
(define-syntax else?
  (er-macro-transformer
   (lambda (form rename compare) (and (identifier? (cadr form)) (compare (cadr form) (rename 'else))))))
(test-equal '(#t #f #f) (list (else? else) (let ((else 1)) (else? else)) (else? 5)))

(test-equal "a bound ... is no ellipsis" '(2 1 3)
  (let ((... 3)) (let-syntax ((m (syntax-rules () ((_ a b) (list b a ...))))) (m 1 2))))
(test-equal "let* binds a name again" '(1 2) (let* ((x 1) (f (lambda () x)) (x 2)) (list (f) x)))

;;; Quotation

(define (numbers count) (do ((n count (- n 1)) (all '() (cons (- n 1) all))) ((= n 0) all)))
(for-each
 (lambda (count)
   (let ((template (map (lambda (n)
                          (case (modulo n 3)
                            ((0) n)
                            ((1) (list 'unquote `(+ 0 ,n)))
                            (else (list 'unquote-splicing `(list ,n)))))
                        (numbers count))))
     (test-assert "a long template" (equal? (append (numbers count) 'end) (run (list 'quasiquote (append template 'end)))))))
 '(0 1 2 63 64 65 66 128 129 100000))
(test-error "a circular template" "circular" (run-text "`#0=(a . #0#)"))

(test-equal '(1 2 3 #(4 5) . 6) (let ((x '(2 3))) `(1 ,@x #(4 ,(+ 2 3)) . ,(+ 3 3))))
(test-equal '`(a ,(b 3)) ``(a ,(b ,(+ 1 2))))
(test-assert "a circular constant keeps its cycle"
  (let ((x (run-text "'#0=(a . #0#)"))) (eq? x (cdr x))))

(test-equal "a return in a symbol is kept" (string->symbol "a\r") (run-text "'|a\r|"))

;;; Records and promises

(define-record-type node (node value) node? (value node-value) (next node-next set-node-next!))
(test-equal '(1 #f #t #f) (let ((n (node 1))) (list (node-value n) (node-next n) (node? n) (node? (vector n 1)))))
(test-error "node-value: argument 1 must be a record of type node" (node-value 5))
(test-error "wrong number of arguments" (node))
(test-equal "a chain of promises" 'done
  (let () (define (count n) (if (= n 0) (delay 'done) (delay-force (count (- n 1))))) (force (count 300000))))

;;; Mistakes

(for-each (lambda (mistake) (test-error (cadr mistake) (cadr mistake) (run (car mistake))))
          '(((if) "expected (if test")
            ((let ((x)) x) "a binding must be")
            ((lambda (x x) x) "bound twice")
            ((lambda (1) 1) "only an identifier")
            ((let () (define a 1) (define a 2) a) "bound twice")
            ((+ 1 (define x 2)) "not allowed where an expression")
            ((set! car 1) "imported")
            ((car . 1) "proper list")
            (() "must be quoted")
            (when "cannot be used as a variable")
            ((when) "when: no syntax rule matches")
            ((cond (else 1) (#t 2)) "follows else")
            ((define-syntax m (syntax-rules () ((_ ... x) 1))) "misplaced ellipsis")
            ((let-syntax ((m (syntax-rules () ((_ x ...) x)))) (m 1)) "needs an ellipsis")
            ((letrec-syntax ((m (syntax-rules () ((_) (m))))) (m)) "does not end")
            ((letrec-syntax ((m (syntax-rules () ((_) (list (m)))))) (m)) "too deeply")
            ((let ((x 1)) (let-syntax ((m (er-macro-transformer (lambda (f r c) x)))) (m))) "local variable")
            ((define-record-type p (make-p z) p? (x p-x)) "one of the fields")))
(test-error "circular code" "proper list" (run-text "#0=(list . #0#)"))
(test-error "code inside itself" "too deeply" (run-text "#0=(list #0#)"))
(test-error "more than 65000" (run (cons 'list (make-list 70000 1))))
(test-equal "a long call" 60000 (length (run (cons 'list (make-list 60000 1)))))

;; A procedure that is called in tail position only some of the time is not a loop.
(test-equal "local procedures as loops and as closures" '(3 6 done)
  (let ()
    (define (next x) (+ x 1))
    (define two (next 1))
    (define (finish x) (list (next two) x 'done))
    (let loop ((i 0) (sum 0))
      (if (= i 4) (finish sum) (loop (next i) (+ sum i))))))

(test-equal "let-values binds each shape of parameters, all at once" '(1 2 (3 4) (outer 6) outer)
  (let ((a 'outer))
    (let-values (((a b . c) (values 1 2 3 4)) (d (values a 6)) (() (values)) ((e) a))
      (list a b c d e))))

;;; Ellipses of unequal lengths

(define (zipped left right)
  (run `(let-syntax ((zip (syntax-rules () ((_ (a ...) (b ...)) '((a b) ...))))) (zip ,left ,right))))
(test-equal '((1 3) (2 4)) (zipped '(1 2) '(3 4)))
(test-equal '() (zipped '() '()))
(for-each (lambda (left right) (test-error "unequal lengths" "forms match its variable" (zipped left right)))
          '((1) (1 2) () (1)) '((2 3) (3) (1) ()))
(test-equal "a variable of an outer ellipsis may stand in an empty inner one" '(() ((3 2)))
  (let-syntax ((m (syntax-rules () ((_ (k v ...) ...) '(((v k) ...) ...))))) (m (1) (2 3))))

(test-end "syntax")
