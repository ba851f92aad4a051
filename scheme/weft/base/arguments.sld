;;; (weft base arguments): argument handling shared by the libraries on lists and vectors.
;;; WHO is the symbol that names the procedure in an error.
(define-library (weft base arguments)
  (export reject optional let-optionals let-range check-range check-list check-lists check-two-lists
          check-count check-vector more? walk-list in-step vectors-in-step all-pairs? cars cdrs table-kind)
  (import (weft core) (weft primitives))
  (begin
    (define (reject who expected value)
      "Raise the error that WHO needs EXPECTED, a noun with its article, and was given VALUE."
      (error (string-append (symbol->string who) ": expected " expected) value))

    (define (optional who rest default)
      "Return the only element of REST, a list of optional arguments, or DEFAULT if it is empty."
      (cond ((null? rest) default)
            ((null? (cdr rest)) (car rest))
            (else (reject who "fewer arguments" (cdr rest)))))

    (define-syntax let-optionals
      "(let-optionals who rest ((name default) ...) body ...)
Bind each NAME in turn to the next of REST, or to DEFAULT once there is none."
      (syntax-rules ()
        ((_ who rest () body ...)
         (if (null? rest) (let () body ...) (reject who "fewer arguments" rest)))
        ((_ who rest ((name default) binding ...) body ...)
         (let ((name (if (null? rest) default (car rest)))
               (others (if (null? rest) rest (cdr rest))))
           (let-optionals who others (binding ...) body ...)))))

    (define (check-range who start end size)
      "Raise an error unless START and END are indices in order, from 0 to SIZE."
      (unless (and (exact-integer? start) (exact-integer? end) (<= 0 start) (<= start end)
                   (<= end size))
        (reject who
                (string-append "a start and an end in order, from 0 to " (number->string size))
                (list start end))))

    (define-syntax let-range
      "(let-range who rest (start end size) body ...)
Bind START and END to the optional arguments in REST, which are indices from 0 to SIZE."
      (syntax-rules ()
        ((_ who rest (start end size) body ...)
         (let ((limit size))
           (let-optionals who rest ((start 0) (end limit))
             (check-range who start end limit)
             (let () body ...))))))

    (define (check-vector who items)
      "Return the length of ITEMS, which must be a vector."
      (if (vector? items) (vector-length items) (reject who "a vector" items)))

    (define-syntax more?
      "(more? who rest items)
Whether the variable REST, a tail of ITEMS, has an element. Raise an error if it is not a list."
      (syntax-rules ()
        ((_ who rest items)
         (cond ((pair? rest) #t)
               ((null? rest) #f)
               (else (reject who "a proper list" items))))))

    (define (check-list who items)
      "Return ITEMS, which must be a proper list."
      (if (list? items) items (reject who "a proper list" items)))

    (define (check-lists who lists)
      "Return LISTS. Each must be proper or circular, and at least one proper."
      (let loop ((rest lists) (ends? #f))
        (cond ((null? rest) (if ends? lists (reject who "a list that is not circular" (car lists))))
              ((list? (car rest)) (loop (cdr rest) #t))
              ((circular-list? (car rest)) (loop (cdr rest) ends?))
              (else (reject who "a proper list" (car rest))))))

    (define (check-two-lists who left right)
      "Like check-lists on a list of LEFT and RIGHT."
      (unless (and (list? left) (list? right))
        (check-lists who (list left right))))

    (define (check-count who count)
      "Return COUNT, which must be an exact integer that is not negative."
      (if (and (exact-integer? count) (>= count 0))
          count
          (reject who "an exact integer that is not negative" count)))

    (define-syntax walk-list
      "(walk-list next (item who items) ((variable initial) ...) result body ...)
Evaluate BODY with ITEM bound to each element of the proper list ITEMS, and then RESULT.
BODY goes on by (next value ...), with a new value for each VARIABLE."
      (syntax-rules ()
        ((_ next (item who items) ((variable initial) ...) result body ...)
         ;; Only a list that proves long is searched for a cycle.
         (let ((all items))
           (let loop ((rest all) (patience 10000) (variable initial) ...)
             (cond ((more? who rest all)
                    (when (eq? patience 0) (check-list who all))
                    (let ((item (car rest)))
                      (let-syntax ((next (syntax-rules ()
                                           ((_ value (... ...))
                                            (loop (cdr rest) (- patience 1) value (... ...))))))
                        body ...)))
                   (else result)))))))

    (define (shortest who expected valid? size sequences)
      "Return the least SIZE of SEQUENCES, which must each be VALID?."
      (let loop ((rest sequences) (least #f))
        (cond ((null? rest) least)
              ((valid? (car rest))
               (let ((count (size (car rest))))
                 (loop (cdr rest) (if (and least (< least count)) least count))))
              (else (reject who expected (car rest))))))

    (define (elements-at ref sequences i)
      (if (null? sequences) '() (cons (ref (car sequences) i) (elements-at ref (cdr sequences) i))))

    (define-syntax in-step
      "(in-step (size call) (who expected valid? length ref items others) body)
Evaluate BODY with SIZE bound to the least LENGTH of ITEMS and the list OTHERS. In it, (CALL procedure i
leading ...) calls PROCEDURE on the leading arguments and the elements at index I."
      (syntax-rules ()
        ((_ (size call) (who expected valid? length ref items others) body)
         (let ((size (if (and (null? others) (valid? items))
                         (length items)
                         (shortest who expected valid? length (cons items others)))))
           (let-syntax ((call (syntax-rules ()
                                ((_ procedure i leading (... ...))
                                 (cond ((null? others) (procedure leading (... ...) (ref items i)))
                                       ((null? (cdr others))
                                        (procedure leading (... ...) (ref items i) (ref (car others) i)))
                                       (else (apply procedure leading (... ...) (ref items i)
                                                    (elements-at ref others i))))))))
             body)))))

    (define-syntax vectors-in-step
      "(vectors-in-step (size call) (who items others) body): in-step, for vectors."
      (syntax-rules ()
        ((_ bindings (who items others) body)
         (in-step bindings (who "a vector" vector? vector-length vector-ref items others) body))))

    (define (table-kind same?)
      "Return the kind of primitive hash table that compares keys as SAME? does, or #f."
      (cond ((or (eq? same? eq?) (eq? same? char=?)) 0)
            ((eq? same? eqv?) 1)
            ((eq? same? equal?) 2)
            ((eq? same? string=?) 3)
            (else #f)))

    (define (all-pairs? lists)
      "Return whether every one of LISTS has an element."
      (or (null? lists) (and (pair? (car lists)) (all-pairs? (cdr lists)))))

    (define (cars lists)
      "Return the first element of each of LISTS."
      (if (null? lists) '() (cons (caar lists) (cars (cdr lists)))))

    (define (cdrs lists)
      "Return the rest of each of LISTS."
      (if (null? lists) '() (cons (cdar lists) (cdrs (cdr lists)))))))
