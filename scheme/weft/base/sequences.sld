;;; (weft base sequences): the procedures of R7RS that call a procedure on each element.
;;;
;;; The mapping procedures build their results without mutation, so a continuation captured inside
;;; one may return again without changing an earlier result.
(define-library (weft base sequences)
  (export map for-each member assoc vector-map vector-for-each string-map string-for-each)
  (import (weft core) (weft primitives) (weft base arguments))
  (begin
    (define (map procedure items . others)
      "Return a list of PROCEDURE's results on the elements of ITEMS, and of OTHERS in step.
It stops at the end of the shortest list.
(map + '(1 2) '(10 20)) => (11 22)"
      (cond ((null? others) (map-one procedure items 10000 items))
            ((null? (cdr others))
             (check-two-lists 'map items (car others))
             (map-two procedure items (car others)))
            (else
             (let loop ((lists (check-lists 'map (cons items others))))
               (if (all-pairs? lists)
                   (let ((result (apply procedure (cars lists))))
                     (cons result (loop (cdrs lists))))
                   '())))))

    ;; Recursion makes the least garbage. Past DEPTH elements, a loop spares the stack.
    (define (map-one procedure rest depth items)
      (cond ((not (more? 'map rest items)) '())
            ((eq? depth 0)
             (walk-list next (item 'map rest) ((results '())) (reverse results)
               (next (cons (procedure item) results))))
            (else (let ((result (procedure (car rest))))
                    (cons result (map-one procedure (cdr rest) (- depth 1) items))))))

    (define (map-two procedure left right)
      (if (and (pair? left) (pair? right))
          (let ((result (procedure (car left) (car right))))
            (cons result (map-two procedure (cdr left) (cdr right))))
          '()))

    (define (for-each procedure items . others)
      "Call PROCEDURE on each element of ITEMS in order, and on those of OTHERS in step.
It stops at the end of the shortest list."
      (cond ((null? others)
             (walk-list next (item 'for-each items) () (if #f #f)
               (procedure item)
               (next)))
            ((null? (cdr others))
             (check-two-lists 'for-each items (car others))
             (let loop ((left items) (right (car others)))
               (when (and (pair? left) (pair? right))
                 (procedure (car left) (car right))
                 (loop (cdr left) (cdr right)))))
            (else
             (let loop ((lists (check-lists 'for-each (cons items others))))
               (when (all-pairs? lists)
                 (apply procedure (cars lists))
                 (loop (cdrs lists)))))))

    (define (member object items . same?)
      "Return the first tail of ITEMS whose car is the same as OBJECT, or #f.
The optional SAME? replaces equal?."
      (if (null? same?)
          (%member object items)
          (let ((same? (optional 'member same? #f)))
            (check-list 'member items)
            (let loop ((rest items))
              (and (pair? rest)
                   (if (same? object (car rest)) rest (loop (cdr rest))))))))

    (define (assoc key entries . same?)
      "Return the first pair in ENTRIES whose car is the same as KEY, or #f.
The optional SAME? replaces equal?."
      (if (null? same?)
          (%assoc key entries)
          (let ((same? (optional 'assoc same? #f)))
            (check-list 'assoc entries)
            (let loop ((rest entries))
              (cond ((not (pair? rest)) #f)
                    ((not (pair? (car rest))) (reject 'assoc "a list of pairs" entries))
                    ((same? key (caar rest)) (car rest))
                    (else (loop (cdr rest))))))))

    ;; (tabulate (i count) expression): a vector of the values of EXPRESSION. FILLED counts those
    ;; stored so far. A return for an earlier index is a continuation that has been entered again,
    ;; and goes on in a copy.
    (define-syntax tabulate
      (syntax-rules ()
        ((_ (i count) expression)
         (let fill ((results (make-vector count)) (filled (list 0)) (i 0))
           (if (< i count)
               (let ((result expression))
                 (if (eq? (car filled) i)
                     (begin (vector-set! results i result)
                            (set-car! filled (+ i 1))
                            (fill results filled (+ i 1)))
                     (let ((copy (vector-copy results)))
                       (vector-set! copy i result)
                       (fill copy (list (+ i 1)) (+ i 1)))))
               results)))))

    (define-syntax strings-in-step
      (syntax-rules ()
        ((_ bindings (who text others) body)
         (in-step bindings (who "a string" string? string-length string-ref text others) body))))

    (define (vector-map procedure items . others)
      "Return a vector of PROCEDURE's results on the elements of ITEMS, and of OTHERS in step.
It stops at the end of the shortest vector."
      (vectors-in-step (size call) ('vector-map items others)
        (tabulate (i size) (call procedure i))))

    (define (vector-for-each procedure items . others)
      "Call PROCEDURE on each element of the vector ITEMS in order, and on those of OTHERS in step."
      (vectors-in-step (size call) ('vector-for-each items others)
        (do ((i 0 (+ i 1))) ((= i size)) (call procedure i))))

    (define (string-map procedure text . others)
      "Return a string of PROCEDURE's results on the characters of TEXT, and of OTHERS in step."
      (vector->string
       (strings-in-step (size call) ('string-map text others)
         (tabulate (i size)
           (let ((result (call procedure i)))
             (if (char? result)
                 result
                 (error "string-map: the procedure must return a character" result)))))))

    (define (string-for-each procedure text . others)
      "Call PROCEDURE on each character of TEXT in order, and on those of OTHERS in step."
      (strings-in-step (size call) ('string-for-each text others)
        (do ((i 0 (+ i 1))) ((= i size)) (call procedure i))))))
