;;; prebuild.scm: writes the C text of the common CPU kernels, for the plugin `kernels'.
;;;
;;; Usage: weft --device cpu prebuild.scm DIRECTORY. It calls each operation on small arrays while
;;; the compiler hands over its texts. A file whose text is unchanged is left alone.
(import (scheme base) (scheme file) (scheme inexact) (scheme process-context) (srfi 1) (srfi 132)
        (weft array) (only (weft kernel) tanh) (weft kernel compiler) (weft kernel text)
        (only (weft primitives) %kernel-key))

(define floats '(f64 f32))
(define integers '(s64 s32))
(define common (append floats integers))
(define all (append common '(u8 bool)))

(define (ones type . shape) (make-array shape 'type type 'fill 1))

(define (with-types types . uses)
  (for-each (lambda (type) (for-each (lambda (use) (use (ones type 2))) uses)) types))

(define (with-operands types operations numbers either-side?)
  (for-each (lambda (operation)
              (with-types types
                          (lambda (a)
                            (operation a a)
                            (for-each (lambda (number)
                                        (operation a number)
                                        (when either-side? (operation number a)))
                                      numbers))))
            operations))

(define (arithmetic)
  (with-operands common (list array+ array- array* array/) '(1 1.0) #t)
  (with-operands '(u8 c64 c128) (list array+ array- array* array/) '() #f)
  (with-operands common (list array-minimum array-maximum) '(1 1.0) #f)
  (with-operands common (list array-expt) '(1 -1 1.0 2 3 2.0 0.5) #f)
  (for-each (lambda (operation)
              (with-types '(f32 s64 s32)
                          (lambda (a) (operation a (ones 'f64 2)))
                          (lambda (a) (operation (ones 'f64 2) a))))
            (list array+ array- array* array/)))

(define (comparisons)
  (with-operands common (list array= array/= array< array<= array> array>=) '(1 1.0) #f)
  (with-operands '(bool) (list array-and array-or) '() #f)
  (with-types '(bool) array-not)
  (with-operands common (list (lambda (a b) (array-where (ones 'bool 2) a b))) '(1 1.0) #f))

(define (functions)
  (with-types common array- array-abs array-sqrt array-exp array-log)
  (for-each (lambda (function) (with-types floats (lambda (a) (array-map function a))))
            (list sin cos tanh floor round))
  (for-each (lambda (type) (with-types all (lambda (a) (array-cast a type)))) all))

(define (summaries)
  (with-types all array-sum array-mean
              (lambda (a) (array-min a 'axis 0)) (lambda (a) (array-max a 'axis 0)))
  (with-types common array-product array-variance array-deviation)
  (with-types '(c64 c128) array-sum)
  (for-each (lambda (operation) (operation (ones 'bool 2) 'axis 0))
            (list array-any array-all array-count)))

(define (positions)
  (for-each (lambda (operation)
              (with-types common
                          (lambda (a) (operation a 'keep-axes #t))
                          (lambda (a) (operation (ones (array-type a) 2 8) 'axis 0))))
            (list array-argmin array-argmax)))

(define (selection)
  (with-types (cons 'bool common) array-cumulative-sum
              (lambda (a) (array-cumulative-sum (ones (array-type a) 33 1000) 'axis 0)))
  (with-types floats array-cumulative-product)
  (with-types all
              (lambda (a) (array-take a (ones 's32 1)))
              (lambda (a) (array-take (array-slice (ones (array-type a) 4) 0 0 4 2) '(0 1)))
              (lambda (a) (array-take a '((0))))
              (lambda (a) (array-take (ones (array-type a) 2 2) '((0))))
              (lambda (a) (array-take (ones (array-type a) 2 2) '((0)) 'axis 1)))
  (for-each (lambda (type) (array-range 2 'type type) (array-range 0 4 2 'type type))
            (cons #f common))
  (for-each (lambda (type)
              (array-range 2.0 'type type)
              (array-linspace 0 1 2 'type type)
              (random-uniform 2 'type type)
              (random-normal 2 'type type))
            floats)
  (random-integers 2 2)
  (random-integers 2 (expt 2 32)))

(define (collect thunk seen)
  "Return (key entry body) for each kernel that THUNK needs, but not those in SEEN, sorted by key."
  (let ((found '()))
    (parameterize ((source-collector
                    (lambda (entry body)
                      (let ((key (%kernel-key body)))
                        (unless (or (assoc key found) (assoc key seen))
                          (set! found (cons (list key entry body) found)))))))
      (thunk))
    (list-sort (lambda (a b) (string<? (car a) (car b))) found)))

(define (group-text name kernels)
  (define (renamed key entry body)
    (let ((names (list "parameters" "element" "combine" "finish" "block" entry)))
      (list (map (lambda (name) (substitute "#define $0 $0_$1\n" name key)) names)
            body
            (map (lambda (name) (substitute "#undef $0\n" name)) names))))
  (join "" (common-preamble)
        (map (lambda (kernel) (apply renamed kernel)) kernels)
        (substitute "\nconst struct { const char *key; void *function; } weft_prebuilt_$0[] = {\n" name)
        (map (lambda (kernel) (substitute "    {\"$0\", $1_$0},\n" (car kernel) (cadr kernel))) kernels)
        (substitute "};\nconst __SIZE_TYPE__ weft_prebuilt_$0_count = $1;\n" name (length kernels))))

(define (update-file path text)
  (unless (and (file-exists? path)
               (equal? text (call-with-input-file path
                              (lambda (port) (read-string (+ (string-length text) 1) port)))))
    (call-with-output-file path (lambda (port) (write-string text port)))))

(fold (lambda (name thunk seen)
        (let ((kernels (collect thunk seen)))
          (update-file (substitute "$0/$1.c" (cadr (command-line)) name) (group-text name kernels))
          (append kernels seen)))
      '()
      '(arithmetic comparisons functions summaries positions selection)
      (list arithmetic comparisons functions summaries positions selection))
