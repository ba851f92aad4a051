;;; (weft kernel render): a program's functions as text, in any dialect.
(define-library (weft kernel render)
  (export current-dialect c-type render-preamble render-plain-preamble render-full-preamble
          render-functions array-declaration call-function element-parts polls? faults?)
  (import (scheme base) (scheme inexact) (srfi 1) (only (weft kernel) ->f32)
          (weft kernel types) (weft kernel code) (weft kernel program) (weft kernel dialects)
          (weft kernel text))
  (begin
    (define current-dialect (make-parameter #f))

    (define (polls? program)
      (and (dialect-ref (current-dialect) 'polls?) (program-uses? program '(poll))))

    (define (faults? program)
      (or (pair? (program-sites program))
          (and (dialect-ref (current-dialect) 'poll-faults?) (polls? program))))

    (define (concrete type)
      (if (eq? type 'real) (dialect-ref (current-dialect) 'real) (representation type)))

    (define (c-type type)
      "Return the name of the C type that holds a scalar of TYPE in memory."
      (if (eq? type 'bool) "u8" (symbol->string (concrete type))))

    (define (value-type type) (if (eq? type 'bool) "bool" (c-type type)))

    ;; $T is the type, $U the unsigned type in which it wraps, $B its bits, $F a function's suffix.
    (define (fill type template . words)
      (let ((type (concrete type)))
        (apply substitute template
               (lambda (letter)
                 (case letter
                   ((#\T) (value-type type))
                   ((#\U) (if (= (type-bits type) 64) "u64" "u32"))
                   ((#\B) (type-bits type))
                   (else (if (eq? type 'f32) (dialect-ref (current-dialect) 'f32-suffix) ""))))
               words)))

    (define (float-text value type)
      (let ((value (if (eq? type 'f32) (->f32 value) (inexact value))))
        (cond ((nan? value) (fill type "($T)NAN"))
              ((infinite? value) (fill type (if (> value 0) "($T)INFINITY" "(-($T)INFINITY)")))
              (else (substitute (if (or (< value 0) (eqv? value -0.0)) "($0$1)" "$0$1")
                                value (if (eq? type 'f32) "f" ""))))))

    (define (operand scalar)
      (let ((type (concrete (scalar-type scalar))) (value (scalar-value scalar)))
        (cond ((not (constant? scalar)) (variable-name (scalar-variable scalar)))
              ((boolean? value) (if value "1" "0"))
              ((float-type? type) (float-text value type))
              ((and (<= 0 value #x7fffffff) (not (memq type '(u32 u64)))) (number->string value))
              ((negative? value) (fill type "(-($T)$0 - 1)" (- -1 value)))
              (else (fill type "($T)$0u" value)))))

    ;; Signed overflow is undefined in C, so integers are added as unsigned ones. Dividing the
    ;; least integer by -1 would trap.
    (define (integer-template operation signed?)
      (case operation
        ((add) "($T)(($U)$0 + ($U)$1)")
        ((subtract) "($T)(($U)$0 - ($U)$1)")
        ((multiply) "($T)(($U)$0 * ($U)$1)")
        ((negate) "($T)(0 - ($U)$0)")
        ((quotient) (if signed? "$1 == -1 ? ($T)(0 - ($U)$0) : $0 / $1" "$0 / $1"))
        ((remainder) (if signed? "$1 == -1 ? 0 : $0 % $1" "$0 % $1"))
        ((modulo) (if signed?
                      "$1 == -1 ? 0 : $0 % $1 + ($0 % $1 != 0 && ($0 % $1 ^ $1) < 0 ? $1 : 0)"
                      "$0 % $1"))
        ((min) "$0 < $1 ? $0 : $1")
        ((max) "$0 > $1 ? $0 : $1")
        ((complement) "($T)~$0")
        ((shift-left) "($T)(($U)$0 << $1)")
        ((shift-right) "$0 >> $1")
        ((shift) "$1 >= $B ? 0 : $1 >= 0 ? ($T)(($U)$0 << ($1 & ($B - 1))) : $1 > -$B ? ($T)$0 >> (-$1 & ($B - 1)) : ($T)$0 >> ($B - 1) >> 1")
        ((popcount) "POPCOUNT($0)")
        (else (common-template operation))))

    (define (dialect-template key usual) (or (dialect-ref (current-dialect) key) usual))

    (define (float-template operation)
      (case operation
        ((add) "$0 + $1") ((subtract) "$0 - $1") ((multiply) "$0 * $1") ((divide) "$0 / $1")
        ((negate) "-$0")
        ((min) (dialect-template 'float-min "($0 < $1) | ($0 != $0) ? $0 : $1"))
        ((max) (dialect-template 'float-max "($0 > $1) | ($0 != $0) ? $0 : $1"))
        (else (common-template operation))))

    (define (common-template operation)
      (case operation
        ((and) "$0 & $1") ((or) "$0 | $1") ((xor) "$0 ^ $1") ((not) "!$0")
        ((less) "$0 < $1") ((at-most) "$0 <= $1") ((equal) "$0 == $1")
        ((select) "$0 ? $1 : $2") ((convert) "($T)$0") ((read) "$0")
        (else (error "kernel: no text for an operation" operation))))

    (define (saturation type source)
      (define (limit number) (operand (constant (scalar-type source) (inexact number))))
      (fill type (or (dialect-ref (or (dialect-ref (current-dialect) 'saturations) '()) (concrete type))
                     "$0 >= $1 ? $2 : $0 > $3 ? ($T)$0 : $0 == $0 ? $4 : 0")
            (operand source)
            (limit (+ (type-greatest type) 1)) (operand (constant type (type-greatest type)))
            (limit (type-least type)) (operand (constant type (type-least type)))))

    (define (word? scalar)
      "Return whether the u64 SCALAR is known to fit 32 bits."
      (if (constant? scalar)
          (<= (scalar-value scalar) #xffffffff)
          (form-case (or (definition-of scalar) '(none))
            ((convert source) (eq? (scalar-type source) 'u32))
            (else #f))))

    (define (expression type operation operands)
      (let ((words (map operand operands)))
        (cond ((assq operation math-functions) (fill type "$0$F($1)" operation (commas words)))
              ((and (eq? operation 'multiply) (eq? type 'u64) (every word? operands)
                    (dialect-ref (current-dialect) 'product-of-words))
               => (lambda (template) (apply fill type template words)))
              ((eq? operation 'saturate) (saturation type (car operands)))
              ((and (eq? operation 'convert) (eq? type 'bool)) (substitute "$0 != 0" (car words)))
              (else (apply fill type
                           (cond ((float-type? type) (float-template operation))
                                 ((eq? type 'bool) (common-template operation))
                                 (else (integer-template operation (not (unsigned-type? type)))))
                           words)))))

    (define (wave statement)
      (and (eq? (car statement) 'set) (memq (third statement) '(sin cos)) (third statement)))

    (define (other-wave statement later)
      "Return the one of LATER that takes the cosine of STATEMENT's angle, or the sine, or #f."
      (and (wave statement)
           (find (lambda (other)
                   (and (wave other) (not (eq? (wave other) (wave statement)))
                        (eq? (variable-type (second other)) (variable-type (second statement)))
                        (string=? (operand (fourth other)) (operand (fourth statement)))))
                 later)))

    (define (sine-and-cosine template one other)
      (if (eq? (wave one) 'sin)
          (fill (variable-type (second one)) template (operand (fourth one))
                (variable-name (second one)) (variable-name (second other)))
          (sine-and-cosine template other one)))

    (define (render-statements statements sites)
      (define (assignment variable text) (string-append (variable-name variable) " = " text ";"))
      (define (element memory offset) (substitute "$0[$1]" (memory-name memory) (operand offset)))
      (define (report site operands)
        (list (substitute "report_fault(faults, slot, $0, $1);"
                          (+ 1 (list-index (lambda (each) (eq? each site)) sites))
                          (commas (map operand operands) (make-list (- 3 (length operands)) "0")))
              "return;"))
      ;; Near the ends of the integers a counter may wrap past its limit.
      (define (far turns low high)
        (substitute "(((u64)$2 - (u64)$1 > $0) | ((u64)$1 + (1ull << 61) > 1ull << 62)) && "
                    turns (operand low) (operand high)))
      (define (render-jump label moves)
        (list (each moves (lambda (move k)
                            (substitute "const $0 next$1 = $2;" (value-type (variable-type (car move)))
                                        k (operand (cadr move)))))
              (each moves (lambda (move k) (assignment (car move) (substitute "next$0" k))))
              (substitute "goto loop$0;" label)))
      (define (render-block statements)
        (let ((template (dialect-ref (current-dialect) 'sine-and-cosine)))
          (let next ((statements statements) (texts '()))
            (cond ((null? statements) (reverse texts))
                  ((and template (other-wave (car statements) (cdr statements)))
                   => (lambda (other)
                        (next (remove (lambda (each) (eq? each other)) (cdr statements))
                              (cons (sine-and-cosine template (car statements) other) texts))))
                  (else (next (cdr statements) (cons (render (car statements)) texts)))))))
      (define (render statement)
        (form-case statement
          ((set variable operation . operands)
           (assignment variable (expression (variable-type variable) operation operands)))
          ((assign variable value) (assignment variable (operand value)))
          ((if test yes no)
           (list (substitute "if ($0) {" (operand test)) (render-block yes)
                 (and (pair? no) "} else {") (render-block no) "}"))
          ((loop label entries body)
           (list (map (lambda (entry) (assignment (car entry) (operand (cadr entry)))) entries)
                 (substitute "loop$0: {" label) (render-block body) "}"))
          ((jump label moves) (list "{" (render-jump label moves) "}"))
          ((poll label . span)
           (and (dialect-ref (current-dialect) 'polls?)
                (substitute (dialect-ref (current-dialect) 'poll) (if (pair? span) (apply far span) ""))))
          ((load variable memory offset) (assignment variable (element memory offset)))
          ((store memory offset value) (substitute "$0 = $1;" (element memory offset) (operand value)))
          ((atomic-add variable memory offset value)
           (assignment variable (fill (memory-type memory) "atomic_add_$T(&$0, $1)"
                                      (element memory offset) (operand value))))
          ((fill memory value)
           (substitute "for (s32 k = 0; k < $0; k++) $1[k] = $2;" (memory-length memory)
                       (memory-name memory) (operand value)))
          ((check site index extent)
           (list (substitute "if ((u64)$0 >= (u64)$1) {" (operand index) (operand extent))
                 (report site (list index extent)) "}"))
          ((check-nonzero site divisor)
           (list (substitute "if ($0 == 0) {" (operand divisor)) (report site '()) "}"))
          ((fault site . operands) (report site operands))
          (else (error "kernel: no text for a statement" (car statement)))))
      (render-block statements))

    ;; Everything is declared at the top, where no jump crosses it.
    (define (declarations statements)
      (define (adjoin item items) (if (memq item items) items (cons item items)))
      (let ((variables '()) (joined '()) (vectors '()))
        (fold-statements
         (lambda (statement ignored)
           (case (car statement)
             ((set load atomic-add) (set! variables (cons (cadr statement) variables)))
             ((assign) (set! joined (adjoin (cadr statement) joined)))
             ((loop) (set! variables (append (map car (third statement)) variables)))
             ((fill) (set! vectors (adjoin (cadr statement) vectors)))))
         #f statements)
        (let ((all (reverse (append joined variables))))
          (list (map (lambda (type)
                       (substitute "$0 $1;" (value-type type)
                                   (commas (map variable-name
                                                (filter (lambda (v) (eq? (variable-type v) type))
                                                        all)))))
                     (delete-duplicates (map variable-type all) eq?))
                (map (lambda (memory)
                       (substitute "$0 $1[$2];" (c-type (memory-type memory)) (memory-name memory)
                                   (memory-length memory)))
                     vectors)))))

    (define (array-declaration memory aliased?)
      (substitute "GLOBAL $0$1 *$2$3" (if (memory-written? memory) "" "const ")
                  (c-type (memory-type memory)) (if aliased? "" "RESTRICT ") (memory-name memory)))

    (define (element-parts element)
      "Return the scalar type of each part of an ELEMENT."
      (make-list (if (complex-element? element) 2 1) (element-part-type element)))

    (define (result-types program function)
      (if (or (eq? (program-kind program) 'map) (string=? (function-name function) "finish"))
          (append-map element-parts (program-outputs program))
          (program-accumulators program)))

    (define (call-function program name . arguments)
      (substitute "$0($1);" name
                  (commas "p" (map memory-name (program-arrays program))
                          (and (faults? program) "faults, slot")
                          (and (polls? program) "stops, seen") arguments)))

    (define (render-function program function aliased?)
      (let ((sites (program-sites program)) (statements (function-statements function)))
        (list ""
              (substitute
               "FUNCTION void $0($1) {" (function-name function)
               (commas "const struct parameters *p"
                       (map (lambda (memory) (array-declaration memory aliased?))
                            (program-arrays program))
                       (and (faults? program) "GLOBAL struct fault *faults, s32 slot")
                       (and (polls? program) "const volatile u32 *stops, u32 seen")
                       (map (lambda (variable)
                              (substitute "$0 $1" (c-type (variable-type variable))
                                          (variable-name variable)))
                            (function-parameters function))
                       (each (result-types program function)
                             (lambda (type k) (substitute "$0 *result$1" (c-type type) k)))))
              (declarations statements)
              (and (polls? program) (dialect-ref (current-dialect) 'poll-state))
              (render-statements statements sites)
              (each (function-results function)
                    (lambda (result k) (substitute "*result$0 = $1;" k (operand result))))
              "}")))

    ;; Each parameter has eight bytes, and there is at least one.
    (define (render-functions program aliased?)
      (list ""
            "struct parameters {"
            (map (lambda (field)
                   (fill (cdr field) (if (eq? (concrete (cdr field)) 'f32) "$T $0, $0_padding;" "$T $0;")
                         (car field)))
                 (program-fields program))
            (and (null? (program-fields program)) "s64 unused;")
            "};"
            (map (lambda (function) (render-function program function aliased?))
                 (program-functions program))))

    ;; The preamble. FEATURES lists operations, the types that are added atomically, and `fault'.

    (define (math-declarations name count since)
      (map (lambda (type)
             (fill type "$0 $T $1$F($2);"
                   (if since (substitute "SINCE_$0" since) "__attribute__((const))")
                   name (commas (make-list count (c-type type)))))
           '(f32 f64)))

    (define (atomic-helper type)
      (let ((dialect (current-dialect)))
        (list (and (= (type-bits type) 64) (dialect-helper dialect 'atomic-64))
              (map (lambda (line) (fill type line))
                   (dialect-helper dialect (if (float-type? type) 'atomic-float 'atomic-integer))))))

    (define (fault-helper)
      (list "struct fault { s32 site, unused; s64 values[3]; };"
            "FUNCTION void report_fault(GLOBAL struct fault *faults, s32 slot, s32 site, s64 a, s64 b, s64 c) {"
            (substitute "if ($0(&faults[slot].site, 0, site) == 0) {"
                        (dialect-ref (current-dialect) 'claim-fault))
            "faults[slot].values[0] = a;"
            "faults[slot].values[1] = b;"
            "faults[slot].values[2] = c;"
            "}"
            "}"))

    (define (preamble features)
      (let* ((dialect (current-dialect))
             (math (filter (lambda (entry) (memq (car entry) features)) math-functions)))
        (list "typedef unsigned char u8;"
              "typedef int s32;"
              "typedef unsigned int u32;"
              (substitute "typedef $0 s64;" (dialect-ref dialect 'integer-64))
              (substitute "typedef unsigned $0 u64;" (dialect-ref dialect 'integer-64))
              "typedef float f32;"
              (and (eq? (dialect-ref dialect 'real) 'f64) "typedef double f64;")
              (dialect-ref dialect 'preamble)
              (and (pair? math) (dialect-ref dialect 'declares-math?)
                   (list (dialect-helper dialect 'math)
                         (map (lambda (entry) (apply math-declarations entry)) math)))
              (map (lambda (feature)
                     (case feature
                       ((fault) (fault-helper))
                       ((s32 s64 f32 f64) (atomic-helper feature))
                       (else (dialect-helper dialect feature))))
                   features))))

    (define (render-preamble program)
      (preamble
       (fold-program (lambda (statement features)
                       (let ((feature (case (car statement)
                                        ((set) (third statement))
                                        ((atomic-add) (memory-type (third statement)))
                                        (else #f))))
                         (if (or (not feature) (memq feature features))
                             features
                             (cons feature features))))
                     (if (faults? program) '(fault) '()) program)))

    (define (render-plain-preamble) (preamble '()))

    (define (render-full-preamble)
      "Return a preamble that serves any program."
      (preamble (append (map car math-functions) '(popcount saturate fault s32 s64 f32 f64))))))
