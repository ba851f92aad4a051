;;; (weft random): counter-based random numbers, for arrays and for use inside kernels.
;;;
;;; Block number i of a draw is Philox4x32-10 of the counter (i, stream) under the key `seed'. No
;;; state passes between elements, so every device gives the same bits.
(define-library (weft random)
  (export random-uniform random-normal random-integers
          current-draw-source make-draw-source random-key
          philox random-block bits->f32 bits->f64 uniforms->normals)
  (import (scheme base) (scheme inexact) (weft options) (weft array core) (weft array lines)
          (weft kernel) (weft kernel launch) (weft random ahead)
          (only (weft primitives) arithmetic-shift bitwise-xor make-u64vector
                %philox-words %random-seed! %random-integer))
  (begin
    (define (high-word x) (->u32 (arithmetic-shift (->u64 x) -32)))

    (define (philox key-0 key-1 counter-0 counter-1 counter-2 counter-3)
      "Return the four 32-bit words of Philox4x32-10 for a key of two words and a counter of four."
      (let next ((round 0) (k0 (->u32 key-0)) (k1 (->u32 key-1))
                 (c0 (->u32 counter-0)) (c1 (->u32 counter-1))
                 (c2 (->u32 counter-2)) (c3 (->u32 counter-3)))
        (if (= round 10)
            (values c0 c1 c2 c3)
            (let ((p (* (->u64 c0) #xd2511f53)) (q (* (->u64 c2) #xcd9e8d57)))
              (next (+ round 1) (->u32 (+ k0 #x9e3779b9)) (->u32 (+ k1 #xbb67ae85))
                    (bitwise-xor (high-word q) c1 k0) (->u32 q)
                    (bitwise-xor (high-word p) c3 k1) (->u32 p))))))

    (define (random-block seed stream index)
      "Return the four 32-bit words of block INDEX in STREAM under SEED, all 64-bit integers."
      (philox seed (high-word seed) index (high-word index) stream (high-word stream)))

    (define (bits->f32 word)
      "Return an f32 in [0, 1) made from the top 24 bits of the 32-bit WORD."
      (* (->f32 (->s32 (arithmetic-shift word -8))) 5.9604644775390625e-8))

    (define (bits->f64 high low)
      "Return an f64 in [0, 1) made from 53 bits of the 32-bit words HIGH and LOW."
      (* (+ (* (->f64 (->s32 (arithmetic-shift high -5))) 67108864.0)
            (->f64 (->s32 (arithmetic-shift low -6))))
         1.1102230246251565e-16))

    (define (box-muller positive turn)
      (let ((radius (sqrt (* -2.0 (log positive)))) (angle (* 6.283185307179586 (- turn 0.5))))
        (values (* radius (cos angle)) (* radius (sin angle)))))

    (define (uniforms->normals u v)
      "Return two independent standard normals made from the independent uniforms U and V in [0, 1)."
      (box-muller (- 1.0 u) v))

    ;; Keys

    (define-record-type draw-source
      (new-draw-source seed draws)
      draw-source?
      (seed source-seed set-source-seed!)
      (draws source-draws set-source-draws!))

    (define (checked-seed who seed)
      (unless (and (exact-integer? seed)
                   (<= #x-8000000000000000 seed #xffffffffffffffff))
        (complain who "a seed must be an exact integer of at most 64 bits" seed))
      (->s64 seed))

    ;; Streams from 0 up belong to draws, so hashing in this one repeats none of their blocks.
    (define hashing-stream -1)

    (define (make-draw-source seed . keys)
      "Return a source for current-draw-source. Its draws depend only on the exact integers SEED and
KEYS, and on their order. Sources that differ in any key are independent."
      (let next ((seed (checked-seed 'make-draw-source seed)) (keys keys))
        (if (null? keys)
            (new-draw-source seed 0)
            (let-values (((a b c d) (random-block seed hashing-stream
                                                  (checked-seed 'make-draw-source (car keys)))))
              (next (->s64 (+ a (* b #x100000000))) (cdr keys))))))

    (define current-draw-source
      "A parameter: the source, from make-draw-source, that keys the draws that have no seed."
      (make-parameter (new-draw-source #f 0)
                      (lambda (source)
                        (unless (draw-source? source)
                          (error "current-draw-source: not a source from make-draw-source" source))
                        source)))

    (define (entropy)
      (let ((state (make-u64vector 4)))
        (%random-seed! state)
        (->s64 (%random-integer #x10000000000000000 state))))

    (define (key-for who seed)
      (if seed
          (values (checked-seed who seed) 0)
          (let ((source (current-draw-source)))
            (unless (source-seed source) (set-source-seed! source (entropy)))
            (set-source-draws! source (+ (source-draws source) 1))
            (values (source-seed source) (source-draws source)))))

    (define (random-key seed)
      "Return the seed and the stream for one draw. If SEED is #f they are the next of
current-draw-source, which starts out seeded by the operating system."
      (key-for 'random-key seed))

    ;; Arrays

    (define (element-count who shape)
      (let next ((extents (if (list? shape) shape (list shape))) (count 1))
        (cond ((null? extents) count)
              ((and (exact-integer? (car extents)) (>= (car extents) 0))
               (next (cdr extents) (* count (car extents))))
              (else (complain who "a shape must be a list of extents that are not negative" shape)))))

    ;; The CPU makes its blocks beforehand, few enough at a time to stay in its caches.
    (define blocks-at-once 131072)

    (define (store-block! store! convert index . words)
      (call-with-values (lambda () (apply convert words))
        (lambda items
          (let next ((at (* index (length items))) (items items))
            (unless (null? items)
              (store! at (car items))
              (next (+ at 1) (cdr items)))))))

    ;; Blocks of one element come in fours, which on a GPU share their round keys and a store.
    (define (draw-now who blocks per-block type place seed stream convert)
      (let ((result (uninitialised-array (* blocks per-block) type place)) (fours? (= per-block 1)))
        (define (fill-block result index a b c d)
          (store-block! (lambda (at item) (array-set! result at item)) convert index a b c d))
        (let next ((first 0))
          (let* ((size (min blocks-at-once (- blocks first)))
                 (words (and (on-cpu? result) (%philox-words seed stream first size))))
            (cond (words
                   (launch-map who
                               (lambda (k)
                                 (define (word row) (->u32 (array-ref words row k)))
                                 (fill-block result (+ first k) (word 0) (word 1) (word 2) (word 3)))
                               '() size '() #f #f #f)
                   (array-free! words)
                   (when (< (+ first size) blocks) (next (+ first size))))
                  (else
                   (launch-map who
                               (lambda (thread)
                                 (define (fill index)
                                   (let-values (((a b c d) (random-block seed stream index)))
                                     (fill-block result index a b c d)))
                                 (if fours?
                                     (for-each (lambda (k) (fill (+ (* 4 thread) k))) '(0 1 2 3))
                                     (fill thread)))
                               '() (if fours? (quotient blocks 4) blocks) '() #f #f #f)))))
        result))

    ;; CONVERT takes a block's four words, and returns PER-BLOCK elements. SETTINGS lists what it captures.
    (define (draw who shape type place seed settings per-block convert)
      (let*-values (((count) (element-count who shape))
                    ((blocks) (if (= per-block 1) (* 4 (divide-up count 4)) (divide-up count per-block)))
                    ((seed stream) (key-for who seed)))
        (define (fill-rows! rows)
          (launch-map who
                      (lambda (row index)
                        (let-values (((a b c d) (random-block (+ seed row) stream index)))
                          (store-block! (lambda (at item) (array-set! rows row at item))
                                        convert index a b c d)))
                      '() (list (array-extent rows 0) blocks) '() #f #f #f))
        (let* ((result (or (drawn-ahead (cons who settings) seed stream (* blocks per-block) type place
                                        fill-rows!)
                           (draw-now who blocks per-block type place seed stream convert)))
               (flat (if (= count (array-size result)) result (array-slice result 0 0 count))))
          (if (and (list? shape) (not (= (length shape) 1))) (array-reshape flat shape) flat))))

    (define (single? who type)
      (unless (memq type '(f32 f64)) (complain who "the type must be f32 or f64" type))
      (eq? type 'f32))

    (define (checked-real who name value)
      (unless (and (real? value) (finite? value))
        (complain who (string-append name " must be a finite real") value))
      (inexact value))

    (define (random-uniform shape . options)
      "(random-uniform shape ['low 0] ['high 1] ['type t] ['seed s] ['device d]) returns an f64 or f32
array of numbers drawn uniformly from LOW up to, but not including, HIGH."
      (let-options 'random-uniform options
          ((low 0) (high 1) (type 'f64) (seed #f) (place device (current-device)))
        (let* ((low (checked-real 'random-uniform "low" low))
               (high (checked-real 'random-uniform "high" high))
               (width (- high low)))
          ;; Rounding can carry the last few values up to HIGH.
          (define (scale u) (let ((x (+ low (* width u)))) (if (< x high) x low)))
          (unless (and (>= width 0) (finite? width))
            (complain 'random-uniform "high must be at or above low, at a finite distance" low high))
          (if (single? 'random-uniform type)
              (draw 'random-uniform shape type place seed (list low high) 4
                    (lambda (a b c d)
                      (values (scale (bits->f32 a)) (scale (bits->f32 b))
                              (scale (bits->f32 c)) (scale (bits->f32 d)))))
              (draw 'random-uniform shape type place seed (list low high) 2
                    (lambda (a b c d) (values (scale (bits->f64 a b)) (scale (bits->f64 c d)))))))))

    ;; Near 0 an f32 can tell all 32 bits apart, which lets the tails reach 6.7 deviations.
    (define (single-normals a b)
      (box-muller (* (+ (->f32 a) 0.5) 2.3283064365386963e-10) (bits->f32 b)))

    (define (random-normal shape . options)
      "(random-normal shape ['mean 0] ['deviation 1] ['type t] ['seed s] ['device d]) returns an f64 or
f32 array of normally distributed numbers."
      (let-options 'random-normal options
          ((mean 0) (deviation 1) (type 'f64) (seed #f) (place device (current-device)))
        (let ((mean (checked-real 'random-normal "the mean" mean))
              (deviation (checked-real 'random-normal "the deviation" deviation)))
          (define (scale z) (+ mean (* deviation z)))
          (when (negative? deviation)
            (complain 'random-normal "the deviation must not be negative" deviation))
          (if (single? 'random-normal type)
              (draw 'random-normal shape type place seed (list mean deviation) 4
                    (lambda (a b c d)
                      (let-values (((w x) (single-normals a b)) ((y z) (single-normals c d)))
                        (values (scale w) (scale x) (scale y) (scale z)))))
              (draw 'random-normal shape type place seed (list mean deviation) 2
                    (lambda (a b c d)
                      (let-values (((x y) (uniforms->normals (bits->f64 a b) (bits->f64 c d))))
                        (values (scale x) (scale y)))))))))

    (define (integer-range type)
      (case type
        ((s64) (values #x-8000000000000000 #x8000000000000000))
        ((s32) (values #x-80000000 #x80000000))
        ((u8) (values 0 256))
        (else (complain 'random-integers "the type must be s64, s32 or u8" type))))

    ;; The top 64 bits of a 96-bit fraction times a span: its bias is below 2^-32 of any chance.
    (define (scale-bits a b c span wide?)
      (let* ((low (->u64 (->u32 span))) (high (->u64 (if wide? (high-word span) 0)))
             (bottom (+ (* (->u64 c) high) (->u64 (high-word (* (->u64 c) low)))))
             (third (+ (* (->u64 b) low) (->u64 (->u32 bottom))))
             (middle (+ (* (->u64 b) high) (->u64 (high-word bottom)) (->u64 (high-word third))))
             (second (+ (* (->u64 a) low) (->u64 (->u32 middle)))))
        (+ (* (->u64 a) high) (->u64 (high-word middle)) (->u64 (high-word second)))))

    (define (random-integers shape high . options)
      "(random-integers shape high ['low 0] ['type t] ['seed s] ['device d]) returns an s64, s32 or u8
array of integers drawn uniformly from LOW up to, but not including, HIGH."
      (let-options 'random-integers options
          ((low 0) (type 's64) (seed #f) (place device (current-device)))
        (let-values (((least limit) (integer-range type)))
          (unless (and (exact-integer? low) (exact-integer? high) (<= least low (- high 1) (- limit 1))
                       (<= (- high low) #xffffffffffffffff))
            (complain 'random-integers "low must be below high, and both fit the type" low high)))
        (let ((span (->s64 (- high low))) (wide? (> (- high low) #xffffffff)))
          (draw 'random-integers shape type place seed (list low high) 1
                (lambda (a b c d) (->s64 (+ (->u64 low) (scale-bits a b c span wide?))))))))))
