;;; (srfi 151): bitwise operations on exact integers, seen in two's complement.
;;;
;;; Bit 0 is the least significant. A field is the bits from START to before END.
(define-library (srfi 151)
  (export bitwise-not bitwise-and bitwise-ior bitwise-xor bitwise-eqv bitwise-nand bitwise-nor
          bitwise-andc1 bitwise-andc2 bitwise-orc1 bitwise-orc2
          arithmetic-shift bit-count integer-length bitwise-if
          bit-set? copy-bit bit-swap any-bit-set? every-bit-set? first-set-bit
          bit-field bit-field-any? bit-field-every? bit-field-clear bit-field-set
          bit-field-replace bit-field-replace-same bit-field-rotate bit-field-reverse
          bits->list list->bits bits->vector vector->bits bits
          bitwise-fold bitwise-for-each bitwise-unfold make-bitwise-generator)
  (import (scheme base) (weft base arguments)
          (only (weft primitives) bitwise-not bitwise-and bitwise-ior bitwise-xor arithmetic-shift
                bit-count integer-length bit-set? first-set-bit))
  (begin
    (define (bitwise-eqv . integers)
      "Return the bits that are clear in an even number of the INTEGERS."
      (let ((parity (apply bitwise-xor integers)))
        (if (even? (length integers)) (bitwise-not parity) parity)))

    (define (bitwise-nand i j)
      "Return the bits that are clear in I or in J."
      (bitwise-not (bitwise-and i j)))

    (define (bitwise-nor i j)
      "Return the bits that are clear in both I and J."
      (bitwise-not (bitwise-ior i j)))

    (define (bitwise-andc1 i j)
      "Return the bits that are clear in I and set in J."
      (bitwise-and (bitwise-not i) j))

    (define (bitwise-andc2 i j)
      "Return the bits that are set in I and clear in J."
      (bitwise-andc1 j i))

    (define (bitwise-orc1 i j)
      "Return the bits that are clear in I or set in J."
      (bitwise-ior (bitwise-not i) j))

    (define (bitwise-orc2 i j)
      "Return the bits that are set in I or clear in J."
      (bitwise-orc1 j i))

    (define (bitwise-if mask i j)
      "Return the bits of I where MASK has ones, and those of J elsewhere."
      (bitwise-xor j (bitwise-and mask (bitwise-xor i j))))

    ;;; Single bits

    (define (copy-bit index i set?)
      "Return I with bit INDEX set if SET? is true, and clear otherwise."
      (if (eq? (not set?) (not (bit-set? index i)))
          i
          (bitwise-xor i (arithmetic-shift 1 index))))

    (define (bit-swap index1 index2 i)
      "Return I with the bits at INDEX1 and INDEX2 exchanged."
      (copy-bit index1 (copy-bit index2 i (bit-set? index1 i)) (bit-set? index2 i)))

    (define (any-bit-set? mask i)
      "Return whether any bit of MASK is set in I."
      (not (= 0 (bitwise-and mask i))))

    (define (every-bit-set? mask i)
      "Return whether every bit of MASK is set in I."
      (= mask (bitwise-and mask i)))

    ;;; Fields

    (define (field-mask who start end)
      (unless (<= (check-count who start) (check-count who end))
        (reject who "a start that is at most the end" (list start end)))
      (- (arithmetic-shift 1 end) (arithmetic-shift 1 start)))

    (define (bit-field i start end)
      "Return the field of I, shifted down to bit 0."
      (arithmetic-shift (bitwise-and i (field-mask 'bit-field start end)) (- start)))

    (define (bit-field-any? i start end)
      "Return whether any bit in the field of I is set."
      (any-bit-set? (field-mask 'bit-field-any? start end) i))

    (define (bit-field-every? i start end)
      "Return whether every bit in the field of I is set."
      (every-bit-set? (field-mask 'bit-field-every? start end) i))

    (define (bit-field-clear i start end)
      "Return I with the bits of the field clear."
      (bitwise-andc1 (field-mask 'bit-field-clear start end) i))

    (define (bit-field-set i start end)
      "Return I with the bits of the field set."
      (bitwise-ior (field-mask 'bit-field-set start end) i))

    (define (bit-field-replace i source start end)
      "Return I with the field replaced by the lowest bits of SOURCE."
      (bitwise-if (field-mask 'bit-field-replace start end) (arithmetic-shift source start) i))

    (define (bit-field-replace-same i source start end)
      "Return I with the field replaced by the same field of SOURCE."
      (bitwise-if (field-mask 'bit-field-replace-same start end) source i))

    (define (bit-field-rotate i count start end)
      "Return I with the field rotated by COUNT bits toward the high end."
      (let* ((field (bit-field i start end))
             (width (- end start))
             (count (if (= width 0) 0 (modulo count width))))
        (bit-field-replace i
                           (bitwise-ior (arithmetic-shift field count)
                                        (arithmetic-shift field (- count width)))
                           start end)))

    (define (reversed-bits field width)
      (define (exchanged bits mask shift)
        (bitwise-ior (arithmetic-shift (bitwise-and bits mask) shift)
                     (bitwise-and (arithmetic-shift bits (- shift)) mask)))
      (if (<= width 32)
          (let* ((bytes (exchanged (exchanged field #xffff 16) #xff00ff 8))
                 (pairs (exchanged (exchanged bytes #xf0f0f0f 4) #x33333333 2)))
            (arithmetic-shift (exchanged pairs #x55555555 1) (- width 32)))
          (let ((low (quotient width 2)))
            (bitwise-ior (arithmetic-shift (reversed-bits (bit-field field 0 low) low) (- width low))
                         (reversed-bits (arithmetic-shift field (- low)) (- width low))))))

    (define (bit-field-reverse i start end)
      "Return I with the bits of the field in the opposite order."
      (let ((field (bit-field i start end)))
        (bit-field-replace i (reversed-bits field (- end start)) start end)))

    ;;; Bits as booleans

    (define (bits->list i . count)
      "Return a list of booleans for the bits of I from bit 0 on: COUNT of them, or as many as I has."
      (do ((index (check-count 'bits->list (optional 'bits->list count (integer-length i)))
                  (- index 1))
           (result '() (cons (bit-set? (- index 1) i) result)))
          ((= index 0) result)))

    (define (bits->vector i . count)
      "Like bits->list, but return a vector."
      (list->vector (apply bits->list i count)))

    (define (vector->bits booleans)
      "Return the integer whose bits from bit 0 on are the vector BOOLEANS."
      ;; Joining halves keeps long vectors from taking quadratic time.
      (let join ((start 0) (end (check-vector 'vector->bits booleans)))
        (case (- end start)
          ((0) 0)
          ((1) (if (vector-ref booleans start) 1 0))
          (else (let ((middle (quotient (+ start end) 2)))
                  (bitwise-ior (join start middle)
                               (arithmetic-shift (join middle end) (- middle start))))))))

    (define (list->bits booleans)
      "Return the integer whose bits from bit 0 on are the list BOOLEANS."
      (vector->bits (list->vector (check-list 'list->bits booleans))))

    (define (bits . booleans)
      "Return the integer whose bits from bit 0 on are the BOOLEANS."
      (list->bits booleans))

    (define (bitwise-fold kons knil i)
      "Call KONS on each bit of I, as a boolean, and the result so far, which starts as KNIL."
      (let ((count (integer-length i)))
        (do ((index 0 (+ index 1)) (result knil (kons (bit-set? index i) result)))
            ((= index count) result))))

    (define (bitwise-for-each procedure i)
      "Call PROCEDURE on each bit of I, as a boolean, from bit 0 on."
      (for-each procedure (bits->list i)))

    (define (bitwise-unfold stop? mapper successor seed)
      "Return the integer whose bits are MAPPER's results on SEED and its successors, until STOP?."
      (let loop ((seed seed) (booleans '()))
        (if (stop? seed)
            (list->bits (reverse booleans))
            (let ((bit (mapper seed)))
              (loop (successor seed) (cons bit booleans))))))

    (define (make-bitwise-generator i)
      "Return an endless generator of the bits of I, as booleans, from bit 0 on."
      (let ((index -1))
        (lambda ()
          (set! index (+ index 1))
          (bit-set? index i))))))
