;;; (weft statistics products): a matrix over the pairs of points, times the labels of every split.
;;;
;;; The matrix is never whole. A panel of its rows is filled, multiplied by the labels as zeros and
;;; ones, and reduced. A last column of ones gives each row's total. The encodings are:
;;;   f64         real entries
;;;   f32         integers small enough for every sum to be exact
;;;   s32         integers on the CPU, whose product takes the labels as bits
;;;   bytes       integers that fit a byte, for tensor cores
;;;   byte-pairs  15-bit integers as two bytes, whose labels are 1 and -128
;;; With bytes, a word holds four columns that are 32 apart, so that a warp reads adjacent points.
(define-library (weft statistics products)
  (export reduce-products integer-encoding largest-entry)
  (import (scheme base) (only (srfi 151) bitwise-and bitwise-ior arithmetic-shift)
          (weft array core) (weft array lines) (weft array mapping) (weft kernel)
          (only (weft primitives) %byte-matmul! %bit-matmul!) (weft statistics scratch)
          (weft statistics tiles) (weft statistics labels) (weft statistics batch))
  (begin
    (define (packed? encoding) (memq encoding '(bytes byte-pairs)))
    (define (word-type encoding) (case encoding ((bytes) 's32) ((byte-pairs) 's64) (else encoding)))
    (define (word-columns encoding) (if (packed? encoding) 4 1))
    (define (entry-bytes encoding)
      (quotient (element-bytes (word-type encoding)) (word-columns encoding)))

    (define (integer-encoding batch wide?)
      "Return the fastest exact encoding for entries of 15 bits if WIDE?, or else of 7."
      (cond ((byte-products? (batch-device batch)) (if wide? 'byte-pairs 'bytes))
            ((batch-on-cpu? batch) 's32)
            (else 'f32)))

    (define (largest-entry encoding total)
      "Return the largest magnitude of integers that ENCODING holds and sums exactly over TOTAL points."
      (min (* 127 128)
           (quotient (if (eq? encoding 'f32) (expt 2 24) (- (expt 2 31) 1)) (+ total 128))))

    ;; Words

    (define (columns-of-word encoding word)
      (if (packed? encoding)
          (spaced (+ (* 128 (arithmetic-shift word -5)) (bitwise-and word 31)) 32 4)
          (list word)))

    (define (pack-bytes items)
      "Return a word of the first four ITEMS."
      (apply bitwise-ior
             (map (lambda (item shift)
                    (->u32 (arithmetic-shift (->u32 (bitwise-and item 255)) shift)))
                  items '(0 8 16 24))))

    (define (join-halves low high)
      (->s64 (bitwise-ior (->u64 low) (arithmetic-shift (->u64 high) 32))))

    (define (entry-word encoding entries)
      (case encoding
        ((bytes) (->s32 (pack-bytes entries)))
        ((byte-pairs)
         (join-halves (pack-bytes (map (lambda (entry) (bitwise-and entry 127)) entries))
                      (pack-bytes (map (lambda (entry) (- (arithmetic-shift entry -7))) entries))))
        (else (number-cast (car entries) encoding))))

    (define (labels-word encoding flags)
      (if (eq? encoding 'byte-pairs)
          (let ((ones (pack-bytes flags))) (join-halves ones (arithmetic-shift ones 7)))
          (entry-word encoding flags)))

    ;; Operands

    (define (product-width encoding splits) (round-up (+ splits 1) (if (packed? encoding) 16 4)))

    ;; A thread makes four words of one block of 128 points, which share their labels.
    (define (pack-labels labels encoding)
      "Return the words [r split word]."
      (let* ((count (array-extent labels 2))
             (shape (list (array-extent labels 0) (product-width encoding count)))
             (words (scratch-array (append shape (list (* 8 (array-extent labels 1))))
                                   (word-type encoding) (array-device labels))))
        (parallel-for
         (append shape (list (quotient (array-extent labels 1) 4) 8))
         (lambda (r split block first)
           (let ((bits (map (lambda (word)
                              (let ((own (array-ref labels r word (min split (- count 1)))))
                                (if (< split count) own -1)))
                            (spaced (* 4 block) 1 4))))
             (for-each (lambda (lane)
                         (array-set! words r split (+ (* 32 block) lane)
                                     (labels-word encoding
                                                  (map (lambda (word) (->s32 (has-bit? word lane))) bits))))
                       (spaced first 8 4)))))
        words))

    (define (spread-labels labels type)
      "Return the numbers [r point split]."
      (let* ((count (array-extent labels 2))
             (width (product-width type count))
             (matrix (scratch-array (list (array-extent labels 0)
                                          (* 32 (array-extent labels 1)) width)
                                    type (array-device labels))))
        (array-tabulate! (array-slice matrix 2 0 count)
                         (lambda (r point split) (number-cast (in-x? labels r point split) type)))
        (array-fill! (array-slice matrix 2 count width) 1)
        matrix))

    (define (expand-labels labels encoding)
      "Return the right operand of the product, or #f if that is LABELS itself."
      (cond ((packed? encoding) (pack-labels labels encoding))
            ((eq? encoding 's32) #f)
            (else (spread-labels labels encoding))))

    (define (fill-panel! panel top batch encoding entries)
      (define (words-of line)
        (if (null? line)
            '()
            (cons (entry-word encoding line)
                  (words-of (if (packed? encoding) (cddr (cddr line)) (cdr line))))))
      (fill-by-tiles! panel (distance-work batch)
                      (lambda (r rows words)
                        (map words-of
                             (entries r (map (lambda (row) (+ top row)) rows)
                                      (apply append
                                             (map (lambda (word) (columns-of-word encoding word))
                                                  words)))))))

    (define (multiply! product panel labels expanded encoding)
      (let ((words (array-extent panel 2)))
        (cond ((packed? encoding) (%byte-matmul! product panel (array-slice expanded 2 0 words)))
              ((eq? encoding 's32) (%bit-matmul! product panel labels))
              (else (array-matmul! product panel (array-slice expanded 1 0 words)
                                   'precision 'native)))))

    ;; Results

    (define (reduce-panel product top labels terms operator identity)
      (let ((count (array-extent labels 2)))
        (define (band-terms r band split)
          (let ((word (label-word labels r (+ top (* 8 band)) split)))
            (define (row-terms row)
              (listing (terms (has-bit? word row) (->f64 (array-ref product r row split))
                              (->f64 (array-ref product r row count)))))
            (let next ((rows (spaced (+ (* 8 band) 1) 1 7)) (results (row-terms (* 8 band))))
              (if (null? rows)
                  (apply values results)
                  (next (cdr rows)
                        (listing (apply operator (append results (row-terms (car rows))))))))))
        (listing (reduce-axis 1 (list (array-extent product 0)
                                      (quotient (array-extent product 1) 8) count)
                              operator identity band-terms))))

    (define (accumulate! totals parts operator)
      (parallel-for (array-shape (car totals))
                    (lambda (r split)
                      (define (at array) (array-ref array r split))
                      (for-each (lambda (total value) (array-set! total r split value))
                                totals
                                (listing (apply operator (map at (append totals parts)))))))
      (for-each array-free! parts)
      totals)

    ;; More panels waste less of a triangle, but on a GPU each must be worth its launches.
    (define (panel-height batch encoding triangle? width)
      (let* ((size (batch-size batch))
             (unit (if (packed? encoding) 128 32))
             (work (* (batch-replicates batch) size size (+ width 200) (entry-bytes encoding)))
             (wanted (cond ((batch-on-cpu? batch) (clamp (divide-up size (if triangle? 8 1)) 96 256))
                           (triangle? (divide-up size (clamp (quotient work 16000000000) 1 8)))
                           (else size)))
             (row-bytes (* (batch-replicates batch) (+ (* size (entry-bytes encoding)) (* 8 width)))))
        (max unit (min (round-up wanted unit)
                       (round-down (quotient (batch-budget batch) row-bytes) unit)))))

    (define (leading-part space . shape)
      (array-reshape (array-slice space 0 0 (apply * shape)) shape))

    (define (reduce-chunk batch encoding triangle? entries expanded labels terms operator identity)
      (let* ((replicates (batch-replicates batch))
             (size (batch-size batch))
             (rows (round-up (batch-total batch) 32))
             (width (product-width encoding (array-extent labels 2)))
             (height (min size (panel-height batch encoding triangle? width)))
             (panels (scratch-array (* replicates height (quotient size (word-columns encoding)))
                                    (word-type encoding) (batch-device batch)))
             (products (scratch-array (* replicates height width)
                                      (if (packed? encoding) 's32 encoding)
                                      (batch-device batch))))
        (define (reduce-from top)
          (let* ((columns (if triangle? (min size (+ top height)) size))
                 (height (min height (- rows top)))
                 (panel (leading-part panels replicates height
                                      (quotient columns (word-columns encoding))))
                 (product (leading-part products replicates height width)))
            (fill-panel! panel top batch encoding entries)
            (multiply! product panel labels expanded encoding)
            (reduce-panel product top labels terms operator identity)))
        (do ((top height (+ top height))
             (totals (reduce-from 0) (accumulate! totals (reduce-from top) operator)))
            ((>= top rows) (array-free! panels) (array-free! products) totals))))

    (define (reduce-products batch encoding triangle? entries terms operator identity)
      "Return an array [r split] for each item of the list IDENTITY. (ENTRIES r rows columns) gives a
tile of the matrix, which is zero above the diagonal if TRIANGLE?. (TERMS in-x? sum-over-x total)
gives a row's values, and OPERATOR joins those of two rows."
      (let* ((labels (batch-labels batch))
             (splits (batch-splits batch))
             (split-bytes (* (batch-replicates batch) (entry-bytes encoding)
                             (+ 256 (if (eq? encoding 's32) 0 (batch-size batch)))))
             (chunk (max 15 (- (round-down (quotient (batch-budget batch) split-bytes) 16) 1))))
        (define (reduce-splits labels expanded)
          (reduce-chunk batch encoding triangle? entries expanded labels terms operator identity))
        (if (<= splits chunk)
            (reduce-splits labels (remember-for-labels batch encoding
                                                       (lambda () (expand-labels labels encoding))))
            (let ((results (map (lambda (item)
                                  (scratch-array (list (batch-replicates batch) splits) 'f64
                                                 (batch-device batch)))
                                identity)))
              (do ((first 0 (+ first chunk))) ((>= first splits) results)
                (with-scope
                 (lambda ()
                   (define (in-chunk array axis)
                     (array-slice array axis first (min splits (+ first chunk))))
                   (for-each (lambda (result part) (array-copy! (in-chunk result 1) part))
                             results
                             (reduce-splits (in-chunk labels 2)
                                            (expand-labels (in-chunk labels 2) encoding))))))))))))
