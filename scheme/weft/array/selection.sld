;;; (weft array selection): picking elements by index or mask, joining arrays, and ranges.
(define-library (weft array selection)
  (export array-take array-select array-nonzero array-concatenate array-stack array-range
          array-linspace)
  (import (scheme base) (scheme inexact) (weft options) (weft array core) (weft array lines)
          (weft array mapping) (weft array scan) (weft kernel) (weft kernel launch)
          (only (weft primitives) %concatenate %dense-take %host-select %kept %new-result
                arithmetic-shift bit-count bitwise-and bitwise-ior))
  (begin
    (define (splice items position replacement removed)
      "Return ITEMS with REMOVED of them at POSITION replaced by the list REPLACEMENT."
      (if (zero? position)
          (append replacement (list-tail items removed))
          (cons (car items) (splice (cdr items) (- position 1) replacement removed))))

    (define (take-along array indices axis)
      (or (%dense-take array indices axis) (take-by-kernel (%kept array) (%kept indices) axis)))

    (define (take-by-kernel array indices axis)
      (let ((flat (flatten indices)) (extent (array-extent array axis)))
        (define (index k)
          (let ((index (->s64 (array-ref flat k))))
            (if (< -1 index extent)
                index
                (error "array-take: an index is negative, or not below the extent" index extent))))
        (define (from-lines lines outer inner)
          (if (= inner 1)
              (let ((rows (array-at lines 2 0)))
                (array-tabulate (lambda (i k) (array-ref rows i (index k)))
                                (list outer (array-size flat))))
              (array-tabulate (lambda (i k j) (array-ref lines i (index k) j))
                              (list outer (array-size flat) inner))))
        (if (= 1 (array-rank array) (array-rank indices))
            (array-tabulate (lambda (k) (array-ref array (index k))) (array-size flat))
            (let ((lines (as-lines array axis)))
              (array-reshape (from-lines lines (array-extent lines 0) (array-extent lines 2))
                             (splice (array-shape array) axis (array-shape indices) 1))))))

    (define (array-take array indices . options)
      "(array-take array indices ['axis k]) returns the slices of ARRAY at INDICES along AXIS, by
default 0. INDICES is a list or an integer array, whose axes take the place of that axis.
(array->list (array-take (list->array '(10 20 30)) '(2 0 2))) => (30.0 10.0 30.0)"
      (let-options 'array-take options ((axis 0))
        (let* ((rank (array-rank (checked-array 'array-take array)))
               (indices (if (list? indices)
                            (list->array indices 'type 's64 'device (array-device array))
                            (checked-array 'array-take indices))))
          (unless (memq (array-type indices) '(s64 s32 u8))
            (complain 'array-take "the indices must be integers; use array-select for a mask" indices))
          (values (take-along array indices (checked-axis 'array-take rank axis))))))

    (define (compact mask source type)
      "Return the elements of SOURCE, or their positions if it is #f, where the bool MASK is true."
      (cond ((on-cpu? mask) (%host-select mask source))
            ((zero? (array-size mask)) (uninitialised-array 0 type (array-device mask)))
            (else (%new-result (compact-on-gpu (flatten (%kept mask))
                                               (and source (flatten (%kept source))) type)))))

    ;; The mask is packed into words, whose counts are summed. An element's place is then its word's
    ;; end less the bits from its own up. A thread takes four, so that their loads overlap.
    (define (compact-on-gpu mask source type)
      (define (pack-bits first count)
        (do ((bit 0 (+ bit 1))
             (bits (->u32 0) (bitwise-ior bits (arithmetic-shift (->u32 (array-ref mask (+ first bit))) bit))))
            ((>= bit count) (values bits (bit-count bits)))))
      ;; The loads of a whole word are unrolled, and then joined.
      (define (pack word)
        (let ((size (array-extent mask 0)))
          (if (< word (quotient size 32))
              (pack-bits (* 32 word) 32)
              (pack-bits (* 32 (quotient size 32)) (- size (* 32 (quotient size 32)))))))
      (let*-values (((size) (array-size mask))
                    ((words counts) (array-tabulate pack (divide-up size 32) 'type 's32))
                    ((ends) (array-cumulative-sum counts))
                    ((result) (uninitialised-array (array-ref ends (- (array-size ends) 1)) type
                                                   (array-device mask)))
                    ((quarter) (* 32 (divide-up size 128))))
        (define (fetch k)
          (let* ((held (min k (- size 1)))
                 (word (arithmetic-shift held -5))
                 (bits (arithmetic-shift (->u32 (array-ref words word)) (- (bitwise-and k 31)))))
            (list (and (< k size) (odd? bits))
                  (- (array-ref ends word) (bit-count bits))
                  (if source (array-ref source held) k))))
        (define (store! chosen? place element) (when chosen? (array-set! result place element)))
        (parallel-for (list quarter)
                      (lambda (k)
                        (for-each (lambda (fetched) (apply store! fetched))
                                  (map (lambda (part) (fetch (+ k (* part quarter)))) '(0 1 2 3)))))
        (array-free! words counts ends)
        result))

    (define (array-nonzero array)
      "Return the row-major positions of the elements of ARRAY that are true or not zero.
(array->list (array-nonzero (list->array '(0 5 0 7)))) => (1 3)"
      (compact (if (eq? (array-type (checked-array 'array-nonzero array)) 'bool)
                   array
                   (array-map values array 'type 'bool))
               #f 's64))

    (define (array-select array mask . options)
      "(array-select array mask ['axis k]) returns what is in ARRAY where the bool array MASK is true.
A MASK of ARRAY's shape picks elements. A MASK with one axis picks slices along AXIS, by default 0."
      (let-options 'array-select options ((axis #f))
        (let ((shape (array-shape (checked-array 'array-select array))))
          (unless (and (array? mask) (eq? (array-type mask) 'bool))
            (complain 'array-select "the mask must be a bool array; use array-take for indices" mask))
          (let ((mask (if (on-cpu? array) mask (array->device mask (array-device array)))))
            (if (and (not axis) (equal? (array-shape mask) shape))
                (compact mask array (array-type array))
                (let ((axis (checked-axis 'array-select (length shape) (or axis 0))))
                  (unless (equal? (array-shape mask) (list (list-ref shape axis)))
                    (complain 'array-select "the mask fits neither the array nor its axis"
                              (array-shape mask) shape))
                  (take-along array (array-nonzero mask) axis)))))))

    (define (checked-arrays who arrays)
      (unless (and (pair? arrays) (list? arrays))
        (complain who "the first argument must be a list of at least one array" arrays))
      (for-each (lambda (array) (checked-array who array)) arrays)
      arrays)

    (define (array-concatenate arrays . options)
      "(array-concatenate arrays ['axis k]) joins the list ARRAYS end to end along AXIS, by default 0."
      (let-options 'array-concatenate options ((axis 0))
        (%concatenate arrays axis)))

    (define (array-stack arrays . options)
      "(array-stack arrays ['axis k]) joins ARRAYS, of one shape, along a new AXIS, by default 0."
      (let-options 'array-stack options ((axis 0))
        (let* ((shape (array-shape (car (checked-arrays 'array-stack arrays))))
               (axis (checked-axis 'array-stack (+ (length shape) 1) axis)))
          (%concatenate (map (lambda (array)
                               (unless (equal? (array-shape array) shape)
                                 (complain 'array-stack "the shapes differ" shape (array-shape array)))
                               (array-reshape array (splice shape axis '(1) 0)))
                             arrays)
                        axis))))

    (define (checked-real who value)
      (if (and (real? value) (finite? value)) value (complain who "not a finite real" value)))

    (define (array-range first . rest)
      "(array-range [start] end [step] ['type t] ['device d]) returns START, START + STEP, ... up to but
not including END. The type is s64 if the numbers are exact integers, and otherwise f64.
(array->list (array-range 1 10 3)) => (1 4 7)"
      (define (number-first? items) (and (pair? items) (not (symbol? (car items)))))
      (values (cond ((not (number-first? rest)) (range 0 first 1 rest))
                    ((not (number-first? (cdr rest))) (range first (car rest) 1 (cdr rest)))
                    (else (range first (car rest) (cadr rest) (cddr rest))))))

    (define (range start end step options)
      (let-options 'array-range options ((type #f) (place device #f))
        (checked-real 'array-range start)
        (checked-real 'array-range end)
        (when (zero? (checked-real 'array-range step))
          (complain 'array-range "the step must not be zero" step))
        (let* ((whole? (and (exact-integer? start) (exact-integer? end) (exact-integer? step)))
               (count (max 0 (if whole?
                                 (- (floor-quotient (- start end) step))
                                 (exact (ceiling (/ (- end start) step))))))
               (start (if whole? start (inexact start)))
               (step (if whole? step (inexact step))))
          (when (and (memq type '(u8 s32 s64)) (positive? count))
            (check-held (truncate start) type)
            (check-held (truncate (+ start (* (- count 1) step))) type))
          (launch-map 'array-range
                      (if (eqv? step 1) (lambda (i) (+ start i)) (lambda (i) (+ start (* i step))))
                      '() count type place #f #f))))

    (define (check-held number type)
      (unless (= number (number-cast number type))
        (complain 'array-range "the type cannot hold the value" type number)))

    (define (array-linspace start end count . options)
      "(array-linspace start end count ['type t] ['device d]) returns COUNT evenly spaced numbers from
START to END, both included.
(array->list (array-linspace 0 1 3)) => (0.0 0.5 1.0)"
      (let-options 'array-linspace options ((type 'f64) (place device #f))
        (unless (and (exact-integer? count) (>= count 0))
          (complain 'array-linspace "the count must be an exact integer that is not negative" count))
        (let* ((start (inexact (checked-real 'array-linspace start)))
               (end (inexact (checked-real 'array-linspace end)))
               (last (max 1 (- count 1)))
               (step (/ (- end start) last)))
          (array-tabulate (lambda (i) (if (= i last) end (+ start (* i step)))) count
                          'type type 'device place))))))
