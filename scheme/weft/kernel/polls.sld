;;; (weft kernel polls): the pass that keeps tests for an interrupt out of short counted loops.
;;;
;;; A test in a loop stops the C compiler from vectorising it. In an innermost loop that counts up
;;; or down to a fixed limit, the test is made conditional on the distance. That does not change in
;;; the loop, so the compiler makes a copy without it.
(define-library (weft kernel polls)
  (export thin-polls may-not-end?)
  (import (scheme base) (srfi 1) (weft kernel code) (weft kernel bounds))
  (begin
    ;; A loop that may take more turns than the first tests on entry, and than the second on each.
    (define most-unnoticed-turns 4096)
    (define most-unbroken-turns (expt 2 26))

    (define (definition-of scalar)
      (or (and (scalar-variable scalar) (pure-definition (scalar-variable scalar))) '(none)))

    (define (constant-step counter moves)
      "Return the number that a jump with MOVES adds to COUNTER, or #f."
      (define (amount base step)
        (and (eq? (scalar-variable base) counter) (constant? step)
             (<= 1 (abs (scalar-value step)) 65536) (scalar-value step)))
      (let ((move (assq counter moves)))
        (and move
             (form-case (definition-of (cadr move))
               ((add a b) (or (amount a b) (amount b a)))
               ((subtract a b) (and (amount a b) (- (amount a b))))
               (else #f)))))

    (define (limit-of counter step test goes-on?)
      "Return what COUNTER is sure to stop at, if the loop goes on while TEST is GOES-ON?."
      (define (counter? scalar) (eq? (scalar-variable scalar) counter))
      (define (ordered below above)
        (cond ((counter? below) (and (positive? step) above))
              ((counter? above) (and (negative? step) below))
              (else #f)))
      (define (while-less a b) (if goes-on? (ordered a b) (ordered b a)))
      (form-case (definition-of test)
        ((not a) (limit-of counter step a (not goes-on?)))
        ((equal a b) (and (not goes-on?) (= (abs step) 1) (or (ordered a b) (ordered b a))))
        ((less a b) (while-less a b))
        ((at-most a b) (while-less a b))
        (else #f)))

    (define (counted-span entries jumps test goes-on?)
      "Return the lower and the upper end of a counter that ends the loop, or #f."
      (any (lambda (entry)
             (let* ((counter (car entry))
                    (steps (map (lambda (moves) (constant-step counter moves)) jumps))
                    (step (car steps))
                    (limit (and step (eq? (variable-type counter) 's64)
                                (every (lambda (other) (eqv? other step)) steps)
                                (limit-of counter step test goes-on?))))
               (and limit (invariant? limit (caar entries) 4)
                    (if (positive? step) (list (cadr entry) limit) (list limit (cadr entry))))))
           entries))

    (define (has-loop? statements)
      (fold-statements (lambda (statement found?) (or found? (eq? (car statement) 'loop)))
                       #f statements))

    (define (replace-polls label poll statements)
      (map (lambda (statement)
             (form-case statement
               ((if test yes no)
                `(if ,test ,(replace-polls label poll yes) ,(replace-polls label poll no)))
               ((poll own . span) (if (eqv? own label) poll statement))
               (else statement)))
           statements))

    (define (brief? low high)
      (and (constant? low) (constant? high)
           (<= 0 (- (scalar-value high) (scalar-value low)) most-unnoticed-turns)))

    (define (thin-loop label entries body)
      "Return the statements that take the place of a loop."
      (define (jumps? statements) (pair? (jumps-to label statements)))
      (define (span-at before after test yes no)
        (let* ((goes-on? (jumps? yes)) (again (if goes-on? yes no)) (done (if goes-on? no yes)))
          (and (not (any jumps? (list done after))) (not (any has-loop? (list before again)))
               (counted-span entries (jumps-to label again) test goes-on?))))
      (let*-values (((before rest) (break (lambda (statement) (jumps? (list statement))) body))
                    ((span) (and (pair? rest) (eq? (caar rest) 'if) (polls-in? label rest)
                                 (apply span-at before (cdr rest) (cdar rest)))))
        (if span
            `(,@(if (apply brief? span) '() `((poll ,label)))
              (loop ,label ,entries
                    ,(replace-polls label `(poll ,label ,most-unbroken-turns ,@span) body)))
            `((loop ,label ,entries ,body)))))

    (define (polls-in? label statements)
      (fold-statements (lambda (statement found?) (or found? (equal? statement `(poll ,label))))
                       #f statements))

    (define (counted? label entries body)
      "Return whether every jump to LABEL is under a test that holds a counter to a limit."
      (define jumps (jumps-to label body))
      (define (limits? test goes-on?)
        (define (either-limits? a b) (or (limits? a goes-on?) (limits? b goes-on?)))
        (form-case (definition-of test)
          ((and a b) (and goes-on? (either-limits? a b)))
          ((or a b) (and (not goes-on?) (either-limits? a b)))
          ((not a) (limits? a (not goes-on?)))
          (else (counted-span entries jumps test goes-on?))))
      (let held? ((statements body))
        (every (lambda (statement)
                 (form-case statement
                   ((jump own moves) (not (eqv? own label)))
                   ((if test yes no)
                    (or (null? jumps)
                        (and (or (limits? test #t) (held? yes)) (or (limits? test #f) (held? no)))))
                   ((loop own entries inner) (held? inner))
                   (else #t)))
               statements)))

    (define (may-not-end? statement)
      "Return whether STATEMENT is a loop of the user's that has no counter to end it."
      (form-case statement
        ((loop label entries body) (and (polls-in? label body) (not (counted? label entries body))))
        (else #f)))

    (define (thin-polls statements)
      "Return STATEMENTS with the polls of counted loops made conditional."
      (append-map (lambda (statement)
                    (form-case statement
                      ((if test yes no) `((if ,test ,(thin-polls yes) ,(thin-polls no))))
                      ((loop label entries body) (thin-loop label entries (thin-polls body)))
                      (else (list statement))))
                  statements))))
