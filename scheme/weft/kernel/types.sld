;;; (weft kernel types): the types of a kernel's scalars, and their promotion.
;;;
;;; Beside bool, u8, s32, u32, s64, u64, f32 and f64 there are three weak types:
;;;   integer  a literal or captured integer, which takes the type of whatever it meets
;;;   index    an index, extent or counter: an s64 among integers, and weak among floats
;;;   real     a literal or captured real, which takes the type of any float that it meets
;;; A complex number is two scalars, so it has no type here.
(define-library (weft kernel types)
  (export float-type? integer-type? unsigned-type? promote float-type-for
          representation type-bits type-least type-greatest wrap-integer
          complex-element? element-part-type element-type-for element-bytes)
  (import (scheme base) (only (weft array core) element-bytes))
  (begin
    (define (float-type? type) (and (memq type '(f32 f64 real)) #t))
    (define (integer-type? type) (not (or (float-type? type) (eq? type 'bool))))
    (define (unsigned-type? type) (and (memq type '(u8 u32 u64)) #t))
    (define (weak-type? type) (and (memq type '(integer index real)) #t))

    (define (promote a b)
      "Return the type of arithmetic on types A and B, as in NumPy 2."
      (define (beside type) (cond ((eq? a type) b) ((eq? b type) a) (else #f)))
      (cond ((eq? a b) a)
            ((beside 'f64) 'f64)
            ((beside 'f32) => (lambda (other) (if (memq other '(s32 u32 s64 u64)) 'f64 'f32)))
            ((beside 'real) => (lambda (other) (if (weak-type? other) 'real 'f64)))
            ((beside 'integer) => (lambda (other) (if (eq? other 'bool) 's64 other)))
            ((beside 'u64) 'u64)
            ((beside 'index) 's64)
            ((beside 'bool))
            ((beside 'u8))
            (else 's64)))

    (define (float-type-for type)
      "Return the type that a real function gives for an argument of TYPE."
      (cond ((float-type? type) type)
            ((weak-type? type) 'real)
            (else 'f64)))

    ;; `real' stays: it is f32 on a device without f64.
    (define (representation type)
      (if (memq type '(integer index)) 's64 type))

    (define (type-bits type)
      (case type ((bool u8) 8) ((s32 u32 f32) 32) (else 64)))

    (define (type-least type)
      (if (unsigned-type? type) 0 (- (expt 2 (- (type-bits type) 1)))))

    (define (type-greatest type)
      (+ (type-least type) (expt 2 (type-bits type)) -1))

    (define (wrap-integer number type)
      (let ((least (type-least type)))
        (+ least (modulo (- number least) (expt 2 (type-bits type))))))

    ;; Element types are those of arrays.

    (define (complex-element? element) (and (memq element '(c64 c128)) #t))

    (define (element-part-type element)
      (case element ((c64) 'f32) ((c128) 'f64) (else element)))

    (define (element-type-for type complex?)
      (cond (complex? (if (eq? type 'f32) 'c64 'c128))
            ((eq? type 'real) 'f64)
            ((memq type '(integer index u32 u64)) 's64)
            (else type)))))
