;;; (weft kernel program): the functions of one kernel, for every device and layout.
;;;
;;; A map has `element', from its operands and indices to its outputs. In a reduction `element'
;;; gives accumulators, `combine' joins two sets of them, and `finish' turns one into the outputs.
(define-library (weft kernel program)
  (export make-program program-kind program-operands program-index-count program-fields
          program-arrays program-functions program-outputs program-accumulators program-sites
          program-steps program-commutative? program-cost program-loops? program-endless? program-pure?
          program-width program-refusal program-uses? fold-program
          function-name function-parameters function-statements function-results)
  (import (scheme base) (srfi 1) (weft array core) (weft kernel request)
          (weft kernel types) (weft kernel code) (weft kernel values) (weft kernel inputs)
          (weft kernel memo) (weft kernel specialise) (weft kernel bounds) (weft kernel polls))
  (begin
    (define-record-type function
      (make-function name parameters statements results)
      function?
      (name function-name)
      (parameters function-parameters)
      (statements function-statements)
      (results function-results))

    ;; OPERANDS and OUTPUTS are element types, ACCUMULATORS scalar types. REFUSAL is #f, or
    ;; (position message irritant ...) for a procedure outside the subset.
    (define-record-type program
      (new-program kind operands index-count fields arrays steps functions outputs accumulators
                   commutative? refusal)
      program?
      (kind program-kind)
      (operands program-operands)
      (index-count program-index-count)
      (fields program-fields)
      (arrays program-arrays)
      (steps program-steps)
      (functions program-functions)
      (outputs program-outputs)
      (accumulators program-accumulators)
      (commutative? program-commutative?)
      (refusal program-refusal))

    (define (fold-program kons seed program)
      (fold (lambda (function seed) (fold-statements kons seed (function-statements function)))
            seed (program-functions program)))

    (define (program-uses? program tags)
      (fold-program (lambda (statement found?) (or found? (and (memq (car statement) tags) #t)))
                    #f program))

    (define (program-loops? program) (program-uses? program '(loop)))

    (define (program-endless? program)
      (fold-program (lambda (statement found?) (or found? (may-not-end? statement))) #f program))

    (define (program-pure? program)
      (and (null? (program-sites program)) (not (any memory-written? (program-arrays program)))))

    (define (program-sites program)
      (reverse (fold-program (lambda (statement sites)
                               (if (memq (car statement) '(check check-nonzero fault))
                                   (cons (cadr statement) sites)
                                   sites))
                             '() program)))

    (define (program-cost program)
      (fold-program (lambda (statement cost)
                      (+ cost (form-case statement
                                ((set variable operation . operands) (operation-cost operation))
                                ((atomic-add . fields) 32)
                                (else 1))))
                    (+ 1 (length (program-operands program))) program))

    (define (program-width program)
      "Return how many elements a GPU thread takes at once: enough to keep memory busy."
      (cond ((or (program-loops? program) (> (program-cost program) 128)) 1)
            ((eq? (program-kind program) 'map) 4)
            ((and (pair? (program-operands program)) (< (program-cost program) 32)
                  (every (lambda (element) (= (element-bytes element) 1)) (program-operands program)))
             32)
            (else 8)))

    ;; Parameters and results. In memory and between functions, a boolean is a u8.

    (define (stored-type type) (if (eq? type 'bool) 'u8 (representation type)))

    (define (named type name number definition)
      (make-scalar type
                   (make-variable (string-append name (number->string number)) (stored-type type)
                                  0 definition)
                   #f))

    (define (parameters name shapes)
      (map (lambda (shape k)
             (let ((first (named (shape-type shape) name k #f)))
               (if (complex-shape? shape)
                   (make-complex first (named (shape-type shape) (string-append name "i") k #f))
                   first)))
           shapes (iota (length shapes))))

    (define (receive-parameter value)
      (if (eq? (shape-of value) 'bool)
          (convert (make-scalar 'u8 (scalar-variable value) #f) 'bool)
          value))

    (define (build-function name inputs body)
      "BODY takes a list of values for INPUTS, and returns a list of numbers."
      (let* ((block (new-block))
             (results (capture-block block
                                     (lambda () (body (map-in-order receive-parameter inputs))))))
        (make-function name (map scalar-variable (append-map leaves inputs))
                       (block-statements block)
                       (if results (append-map leaves (car results)) '()))))

    (define (output-element value type)
      (let ((shape (shape-of value)))
        (or type (element-type-for (shape-type shape) (complex-shape? shape)))))

    (define (to-outputs items elements)
      (map-in-order (lambda (value element) (coerce value (element-shape element))) items elements))

    ;; Maps

    (define (lift-operands request first-register)
      "Return, for each operand, what stands for it, or #f for an array."
      (map-in-order (lambda (operand register)
                      (if (array? operand)
                          (begin (add-step! 'operand register (array-type operand)) #f)
                          (lift operand register)))
                    (request-operands request)
                    (iota (length (request-operands request)) first-register)))

    (define (operand-types request) (map array-type (filter array? (request-operands request))))

    (define (index-parameters request)
      (case (request-indices request)
        ((axes) (map (lambda (k) (named 'index "i" k (list 'axis k)))
                     (iota (length (request-shape request)))))
        ((position) (list (named 'index "i" 0 #f)))
        (else '())))

    (define (interleave lifted given)
      (cond ((null? lifted) given)
            ((car lifted) (cons (car lifted) (interleave (cdr lifted) given)))
            (else (cons (car given) (interleave (cdr lifted) (cdr given))))))

    (define (build-element request memo first-operand deliver)
      (let* ((lifted (lift-operands request first-operand))
             (procedure (lift (request-procedure request) 0)))
        (build-function
         "element"
         (append (parameters "x" (map element-shape (operand-types request)))
                 (index-parameters request))
         (lambda (given)
           (deliver (specialise-call procedure (interleave lifted given) memo 'element))))))

    (define (build-map request memo finish)
      (let* ((type (request-type request))
             (outputs (if (null? type) '() (list (or type 'f64))))
             (element (build-element
                       request memo 1
                       (lambda (value)
                         (let ((items (if (null? type) '() (value->list value))))
                           (when (and (request-output request) (not (= (length items) 1)))
                             (refuse "the procedure must return one value"))
                           (set! outputs (map (lambda (item) (output-element item type)) items))
                           (to-outputs items outputs))))))
        (finish (list element) outputs '() #f)))

    ;; Reductions

    (define (note-accumulators! memo items first?)
      (let* ((old (memo-ref memo 'shapes))
             (shapes (map shape-of items)))
        (when (and old (not (= (length old) (length shapes))))
          (refuse "the identity, the elements and the operator differ in their number of values"))
        (let ((new (if old (map promote-shapes old shapes) shapes)))
          (cond ((or (equal? old new) (memo-ref memo 'wide)))
                (first? (memo-set! memo 'shapes new))
                (else (revise! memo 'shapes new))))))

    (define (accumulator-shapes memo) (or (memo-ref memo 'wide) (memo-ref memo 'shapes)))

    (define (sole-operation function)
      "Return the commutative operation that FUNCTION applies to each pair of parameters, or #f."
      (let* ((given (function-parameters function)) (half (quotient (length given) 2)))
        (define (source scalar)
          (let* ((variable (scalar-variable scalar))
                 (definition (and variable (variable-definition variable))))
            (if (and definition (eq? (car definition) 'convert) (eq? (scalar-type scalar) 'bool))
                (source (cadr definition))
                variable)))
        (define (operation result a b)
          (let ((definition (and (scalar-variable result)
                                 (variable-definition (scalar-variable result)))))
            (and definition (memq (car definition) '(add multiply min max and or xor))
                 (lset= eq? (map source (cdr definition)) (list a b))
                 (car definition))))
        (let ((operations (map operation (function-results function)
                               (take given half) (drop given half))))
          (and (pair? operations) (every (lambda (each) (eq? each (car operations))) operations)
               (car operations)))))

    (define (grows? result depth)
      "Return whether RESULT may come from an addition or a multiplication."
      (and (not (constant? result))
           (positive? (variable-serial (scalar-variable result)))
           (form-case (or (and (positive? depth) (definition-of result)) '(add))
             ((select test . arms) (any (lambda (arm) (grows? arm (- depth 1))) arms))
             ((min . operands) (any (lambda (operand) (grows? operand (- depth 1))) operands))
             ((max . operands) (any (lambda (operand) (grows? operand (- depth 1))) operands))
             ((add . operands) #t)
             ((subtract . operands) #t)
             ((multiply . operands) #t)
             (else #f))))

    ;; As in NumPy, sums and products of narrow integers have 64 bits, and those that are asked for
    ;; as floats are floats throughout. An f32 sum is kept in double precision, and rounded once.
    (define (widen! memo combine operation asked)
      (unless (or (memo-ref memo 'wide) (null? (function-results combine)))
        (let* ((shapes (memo-ref memo 'shapes))
               (results (let next ((shapes shapes) (parts (function-results combine)))
                          (if (null? shapes)
                              '()
                              (cons (car parts)
                                    (next (cdr shapes) (drop parts (if (pair? (car shapes)) 2 1)))))))
               (natural (map (lambda (shape result)
                               (if (and (memq shape '(u8 s32)) (grows? result 8)) 's64 shape))
                             shapes results))
               (floats? (and (memq operation '(add multiply)) (memq asked '(f32 f64 c64 c128))))
               (wide (map (lambda (shape result)
                            (define sum? (eq? (car (or (definition-of result) '(none))) 'add))
                            (map-shape (lambda (type)
                                         (if (and (not (eq? type 'f64))
                                                  (or floats? (and sum? (eq? type 'f32))))
                                             'real
                                             type))
                                       shape))
                          natural results)))
          (unless (equal? wide shapes)
            (memo-set! memo 'shapes natural)
            (revise! memo 'wide wide)))))

    (define (build-reduction request memo finish)
      (let* ((operator (lift (request-operator request) 1))
             (identity (lift (request-identity request) 2))
             (finisher (lift (request-finisher request) 3))
             (initial (cond ((eq? identity 'none) #f) ((list? identity) identity)
                            (else (list identity))))
             (outputs (list (or (request-type request) 'f64))))
        (define (accumulate items first?)
          (note-accumulators! memo items first?)
          (map-in-order coerce items (accumulator-shapes memo)))
        (define (apply-operator items key)
          (accumulate (value->list (specialise-call operator items memo key)) #f))
        ;; The identity stays weak: that of `min' may lie beyond the elements' type.
        (define (total count items)
          (if initial
              (value->list
               (branch (operate 'equal 'bool count (constant 'index 0))
                       (lambda () (list->value (accumulate initial #f)))
                       (lambda () (list->value (apply-operator (append initial items) 'first)))))
              items))
        (define (conclude given)
          (let* ((items (total (car given) (cdr given)))
                 (results (if (request-finisher request)
                              (value->list (specialise-call finisher (append items (list (car given)))
                                                            memo 'finish))
                              items)))
            (set! outputs (map (lambda (value) (output-element value (request-type request)))
                               (if (request-finisher request)
                                   results
                                   (parameters "a" (memo-ref memo 'shapes)))))
            (to-outputs results outputs)))
        (when initial (note-accumulators! memo initial #t))
        (let* ((element (build-element request memo 4
                                       (lambda (value) (accumulate (value->list value) #t))))
               (shapes (or (accumulator-shapes memo) '(f64)))
               (combine (build-function "combine"
                                        (append (parameters "a" shapes) (parameters "b" shapes))
                                        (lambda (given) (apply-operator given 'combine))))
               (operation (sole-operation combine)))
          (widen! memo combine operation (request-type request))
          (let ((last (build-function "finish"
                                      (cons (named 'index "count" 0 #f) (parameters "a" shapes))
                                      conclude)))
            (finish (list element combine last) outputs
                    (map (lambda (part) (stored-type (scalar-type part)))
                         (append-map leaves (parameters "a" shapes)))
                    (and (or operation (request-commutative? request)) #t))))))

    ;; As in builtins/kernel/kernel.h.
    (define most-outputs 8)
    (define most-accumulators 16)

    (define (prune function shape)
      (make-function (function-name function) (function-parameters function)
                     (thin-polls (remove-proved-checks (function-statements function) shape))
                     (function-results function)))

    (define (make-program request)
      "Specialise REQUEST. Outside the subset, the program has a refusal and the guards so far."
      (let ((memo (new-memo)) (kind (request-kind request)))
        (until-stable
         (lambda ()
           (call/cc
            (lambda (return)
              (define inputs
                (make-inputs (+ (if (eq? kind 'reduce) 4 1) (length (request-operands request)))
                             known-procedure?))
              (define (finish functions outputs accumulators commutative? refusal)
                (new-program kind (operand-types request) (length (index-parameters request))
                             (inputs-fields inputs) (inputs-arrays inputs) (inputs-steps inputs)
                             functions outputs accumulators commutative? refusal))
              (define (give-up position message irritants)
                (return (finish '() '() '() #f (cons* position message irritants))))
              (parameterize ((current-inputs inputs)
                             (current-emitter (make-emitter give-up add-step!)))
                ((if (eq? kind 'reduce) build-reduction build-map)
                 request memo
                 (lambda (functions outputs accumulators commutative?)
                   (when (or (> (length outputs) most-outputs)
                             (> (length accumulators) most-accumulators))
                     (refuse "a kernel has at most 8 results, and a reduction joins at most 16 values"))
                   (finish (map-in-order (lambda (function)
                                           (prune function (request-shape request)))
                                         functions)
                           outputs accumulators commutative? #f))))))))))))
