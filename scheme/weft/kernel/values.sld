;;; (weft kernel values): what an expression stands for while a procedure is specialised.
;;;
;;; Only scalars exist when the kernel runs. Complex numbers, multiple values, lists, symbols and
;;; procedures are taken apart beforehand. A number's shape is a type, or (complex . type).
(define-library (weft kernel values)
  (export make-complex complex-value? complex-imaginary numeric? truth
          make-tuple value->list list->value
          make-table table? table-items choice? for-either when-true
          make-opaque opaque? unspecified expect describe
          shape-of shape-beside shape-type complex-shape? map-shape promote-shapes join-shapes coerce
          element-shape leaves map-leaves new-value assign! branch)
  (import (scheme base) (srfi 1) (weft kernel types) (weft kernel code) (weft kernel weak))
  (begin
    (define-record-type complex-value
      (make-complex real imaginary)
      complex-value?
      (real complex-real)
      (imaginary complex-imaginary))

    (define-record-type tuple (make-tuple items) tuple? (items tuple-items))

    ;; A short vector of the running program, which a kernel may read.
    (define-record-type table (make-table items) table? (items table-items))

    ;; One of two values that no variable can hold both of, such as a number and #f, or two symbols.
    (define-record-type choice
      (make-choice test consequent alternative)
      choice?
      (test choice-test)
      (consequent choice-consequent)
      (alternative choice-alternative))

    ;; A value that a kernel may pass around, but not use.
    (define-record-type opaque (make-opaque description) opaque? (description opaque-description))

    (define unspecified (make-opaque "an unspecified value"))

    (define (numeric? value) (or (scalar? value) (complex-value? value)))
    (define (value->list value) (if (tuple? value) (tuple-items value) (list value)))
    (define (list->value items) (if (= (length items) 1) (car items) (make-tuple items)))

    (define (describe value)
      (cond ((opaque? value) (opaque-description value))
            ((choice? value)
             (string-append "a choice between " (describe (choice-consequent value)) " and "
                            (describe (choice-alternative value))))
            ((table? value) "a vector made outside the kernel")
            ((complex-value? value) "a complex number")
            ((scalar? value)
             (cond ((eq? (scalar-type value) 'bool) "a boolean")
                   ((float-type? (scalar-type value)) "an inexact number")
                   (else "an integer")))
            ((tuple? value) "multiple values")
            ((symbol? value) "a symbol")
            ((string? value) "a string")
            ((list? value) "a list")
            ((pair? value) (let ((end (cdr (last-pair value))))
                             (if (opaque? end) (describe end) "a pair")))
            (else "a procedure, array or vector")))

    (define (expect acceptable? wanted value)
      (if (acceptable? value)
          value
          (refuse (string-append "a kernel needs " wanted " here, not " (describe value)))))

    (define (truth value)
      "Return the boolean scalar for VALUE as a test."
      (cond ((choice? value) (for-either value (lambda (value side) (truth value))))
            ((and (scalar? value) (eq? (scalar-type value) 'bool)) value)
            (else (expect (lambda (value) (not (opaque? value))) "a boolean" value)
                  (constant 'bool #t))))

    (define (for-either choice use)
      "Return what USE gives for the value that CHOICE has, and the symbol for its side."
      (branch (choice-test choice)
              (lambda () (use (choice-consequent choice) 'consequent))
              (lambda () (use (choice-alternative choice) 'alternative))))

    (define (when-true value)
      "Return what VALUE is, given that it is not #f."
      (define (false? value) (and (constant? value) (not (scalar-value value))))
      (if (choice? value)
          (let ((a (when-true (choice-consequent value))) (b (when-true (choice-alternative value))))
            (cond ((false? a) b)
                  ((false? b) a)
                  (else (branch (choice-test value) (lambda () a) (lambda () b)))))
          value))

    ;; Shapes

    (define (shape-of value)
      (if (scalar? (expect numeric? "a number or a boolean" value))
          (scalar-type value)
          (cons 'complex (scalar-type (complex-real value)))))

    (define (shape-beside value other)
      (if (scalar? value) (type-beside value other) (shape-of value)))

    (define (complex-shape? shape) (pair? shape))
    (define (shape-type shape) (if (pair? shape) (cdr shape) shape))

    (define (map-shape change shape)
      (if (pair? shape) (cons 'complex (change (cdr shape))) (change shape)))

    (define (element-shape element)
      (if (complex-element? element) (cons 'complex (element-part-type element)) element))

    (define (promote-shapes a b)
      (let ((type (promote (shape-type a) (shape-type b))))
        (if (or (pair? a) (pair? b)) (cons 'complex type) type)))

    (define (join-shapes a b)
      "Return the shape of a variable that holds either, or #f for a boolean beside a number."
      (and (eq? (eq? a 'bool) (eq? b 'bool)) (promote-shapes a b)))

    (define (coerce value shape)
      (let ((type (shape-type shape)))
        (cond ((not (complex-value? (expect numeric? "a number or a boolean" value)))
               (if (pair? shape)
                   (make-complex (convert value type) (constant type 0.0))
                   (convert value type)))
              ((pair? shape) (map-leaves (lambda (part) (convert part type)) value))
              ((eq? type 'bool)
               (let ((parts (map-leaves (lambda (part) (convert part type)) value)))
                 (operate 'or 'bool (complex-real parts) (complex-imaginary parts))))
              (else (refuse "a complex number does not fit the type; take its real-part" type)))))

    (define (leaves value)
      (if (scalar? value) (list value) (list (complex-real value) (complex-imaginary value))))

    (define (map-leaves change value)
      (if (scalar? value)
          (change value)
          (let ((real (change (complex-real value))))
            (make-complex real (change (complex-imaginary value))))))

    (define (new-value shape)
      (let ((first (new-scalar (shape-type shape) #f)))
        (if (pair? shape) (make-complex first (new-scalar (cdr shape) #f)) first)))

    (define (assign! place value)
      (for-each (lambda (to from) (emit! `(assign ,(scalar-variable to) ,from)))
                (leaves place) (leaves (coerce value (shape-of place)))))

    ;; Conditionals

    (define (merge test a b merge-numbers)
      (cond ((eq? a b) a)
            ((and (numeric? a) (numeric? b)
                  (join-shapes (shape-beside a (shape-of b)) (shape-beside b (shape-of a))))
             => (lambda (shape) (merge-numbers a b shape)))
            ((and (tuple? a) (tuple? b) (= (length (tuple-items a)) (length (tuple-items b))))
             (make-tuple (map-in-order (lambda (a b) (merge test a b merge-numbers))
                                       (tuple-items a) (tuple-items b))))
            ((and (pair? a) (pair? b))
             (let ((head (merge test (car a) (car b) merge-numbers)))
               (cons head (merge test (cdr a) (cdr b) merge-numbers))))
            ((or (opaque? a) (opaque? b) (tuple? a) (tuple? b))
             (make-opaque (describe (make-choice test a b))))
            (else (make-choice test a b))))

    (define (select-scalar test a b)
      (define (known? scalar value) (and (constant? scalar) (eq? (scalar-value scalar) value)))
      (cond ((or (known? b #f) (eq? b test)) (operate 'and 'bool test a))
            ((or (known? a #t) (eq? a test)) (operate 'or 'bool test b))
            ;; gcc does not vectorise a choice between two booleans.
            ((eq? (scalar-type a) 'bool)
             (let ((when-true (operate 'and 'bool test a)))
               (operate 'or 'bool when-true (operate 'and 'bool (operate 'not 'bool test) b))))
            (else (operate 'select (scalar-type a) test a b))))

    (define (select test a b shape)
      (let* ((a (coerce a shape)) (b (coerce b shape))
             (parts (map-in-order (lambda (a b) (select-scalar test a b)) (leaves a) (leaves b))))
        (if (complex-shape? shape) (apply make-complex parts) (car parts))))

    ;; Computing both sides of a cheap choice keeps loops vectorisable and warps together.
    (define (cheap? statements)
      (and (every (lambda (statement) (eq? (car statement) 'set)) statements)
           (let ((costs (map (lambda (statement) (operation-cost (third statement))) statements)))
             (and (< (fold max 0 costs) 16) (< (fold + 0 costs) 24)))))

    (define (branch test consequent alternative)
      "Return the value of the thunk that the boolean scalar TEST chooses."
      (if (constant? test)
          (if (scalar-value test) (consequent) (alternative))
          (let* ((yes (new-block)) (no (new-block))
                 (a (capture-block yes consequent))
                 (b (capture-block no alternative))
                 (both (append (block-statements yes) (block-statements no))))
            (define (through-variable a b shape)
              (let ((result (new-value shape)))
                (emit-in yes (lambda () (assign! result a)))
                (emit-in no (lambda () (assign! result b)))
                result))
            (if (and a b (cheap? both))
                (begin (for-each emit! both)
                       (merge test (car a) (car b) (lambda (a b shape) (select test a b shape))))
                (let ((result (if (and a b)
                                  (list (merge test (car a) (car b) through-variable))
                                  (or a b))))
                  (emit! `(if ,test ,(block-statements yes) ,(block-statements no)))
                  (if result (car result) (diverge)))))))))
