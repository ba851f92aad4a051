;;; (weft statistics scratch): temporary arrays that are given back together.
;;;
;;; A study makes gigabytes of them a second. Freeing each batch's at once keeps the next batch in
;;; the same memory, without waiting for the collector.
(define-library (weft statistics scratch)
  (export make-scope current-scope close-scope! with-scope temporary placed scratch-array tabulate
          reduce-axis add-pairs add-triples join-ranges memory-budget room-for? round-up round-down
          clamp first-failing listing iota-constant)
  (import (scheme base) (weft array core) (weft array lines) (weft kernel) (weft kernel launch)
          (only (weft primitives) %memory-room arithmetic-shift))
  (begin
    (define (make-scope) (list 'scope))
    (define current-scope (make-parameter #f))

    (define (close-scope! scope)
      (for-each array-free! (cdr scope))
      (set-cdr! scope '()))

    (define (with-scope thunk)
      "Return THUNK's values, and free the temporaries that it made."
      (let ((scope (make-scope)))
        (let-values ((results (parameterize ((current-scope scope)) (thunk))))
          (close-scope! scope)
          (apply values results))))

    (define (temporary array)
      (let ((scope (current-scope)))
        (set-cdr! scope (cons array (cdr scope)))
        array))

    (define (placed array place)
      (if (eq? (array-device array) place) array (temporary (array->device array place))))

    (define (temporaries . arrays) (apply values (map temporary arrays)))

    (define (scratch-array shape type place) (temporary (uninitialised-array shape type place)))

    (define (tabulate shape procedure . work)
      "array-tabulate into temporaries. WORK is as for parallel-for."
      (call-with-values
          (lambda ()
            (launch-map 'array-tabulate procedure '() shape #f #f #f (and (pair? work) (car work))))
        temporaries))

    (define (reduce-axis axis shape operator identity procedure)
      "array-tabulate-reduce into temporaries, for an OPERATOR that commutes."
      (call-with-values
          (lambda ()
            (launch-reduction 'array-tabulate-reduce procedure '() shape #f #f operator identity #f
                              axis #f #t #f))
        temporaries))

    (define (add-pairs a b c d) (values (+ a c) (+ b d)))
    (define (add-triples a b c d e f) (values (+ a d) (+ b e) (+ c f)))
    (define (join-ranges a b c d) (values (min a c) (max b d)))

    (define (memory-budget place)
      "Return the bytes that one large temporary may take on PLACE. A few are alive at a time."
      (min (quotient (%memory-room place) 6) (expt 2 31)))

    (define (room-for? bytes place) (<= (* 2 bytes) (%memory-room place)))

    (define (round-up count unit) (* unit (divide-up count unit)))
    (define (round-down count unit) (* unit (quotient count unit)))

    ;; In a kernel this also proves an index to be in range, so that no check is left in the loop.
    (define (clamp value least greatest) (max least (min value greatest)))

    (define (first-failing end test?)
      "Return the first count below END that fails TEST?, as all later ones do, or else END."
      (let bisect ((low 0) (high end))
        (let ((middle (arithmetic-shift (+ low high) -1)))
          (cond ((>= low high) low)
                ((test? middle) (bisect (+ middle 1) high))
                (else (bisect low middle))))))

    (define-syntax listing
      (syntax-rules ()
        ((_ expression) (call-with-values (lambda () expression) list))))

    (define (iota-constant count)
      "In a kernel, return the list of the constants from 0 below the captured COUNT."
      (let next ((k (kernel-constant count)) (later '()))
        (if (= k 0) later (next (- k 1) (cons (- k 1) later)))))))
