;;; (weft statistics labels): the splits of a pooled sample into x and y.
;;;
;;; Labels are an s32 array [replicate word split] with a bit for each point, set if it is in x.
;;; Split 0 is the observed one, in which x comes first.
(define-library (weft statistics labels)
  (export split-count make-labels label-word in-x? has-bit?)
  (import (scheme base)
          (only (srfi 151) bitwise-and bitwise-ior bitwise-xor arithmetic-shift bit-count)
          (weft array core) (weft array lines) (weft array mapping) (weft kernel)
          (only (weft random) philox) (weft statistics scratch))
  (begin
    (define (single-bit position) (->s32 (arithmetic-shift (->s32 1) (bitwise-and position 31))))
    (define (has-bit? word position) (not (zero? (bitwise-and word (single-bit position)))))
    (define (label-word labels r point split) (array-ref labels r (arithmetic-shift point -5) split))
    (define (in-x? labels r point split) (has-bit? (label-word labels r point split) point))

    (define (points-below count word)
      (->s32 (- (arithmetic-shift (->s64 1) (clamp (- count (* 32 word)) 0 32)) 1)))

    (define (distinct-splits n m limit)
      "Return how many ways there are to split n + m points, or #f if that is more than LIMIT."
      (let next ((k 0) (ways 1))
        (cond ((> ways limit) #f)
              ((= k (min n m)) ways)
              (else (next (+ k 1) (quotient (* ways (- (+ n m) k)) (+ k 1)))))))

    (define (split-count n m permutations)
      "Return the number of splits, the observed one included, that stand for PERMUTATIONS."
      (or (distinct-splits n m permutations) (+ permutations 1)))

    ;; Split s is the combination of rank s. WAYS counts those that agree on the earlier points.
    (define (enumerate! labels n m)
      (let ((splits (array-extent labels 2)) (total (+ n m)))
        (array-fill! labels 0)
        (parallel-for
         (list (array-extent labels 0) splits)
         (lambda (r split)
           (let next ((point 0) (wanted n) (ways splits) (rank split))
             (when (and (> wanted 0) (< point total))
               (let ((with (quotient (* ways wanted) (- total point))))
                 (cond ((< rank with)
                        (array-set! labels r (arithmetic-shift point -5) split
                                    (bitwise-ior (label-word labels r point split)
                                                 (single-bit point)))
                        (next (+ point 1) (- wanted 1) with rank))
                       (else (next (+ point 1) wanted (- ways with) (- rank with))))))))
         'work (* 40 total))))

    ;; A random split starts as independent bits with a chance near n / N, and then random points
    ;; change sides until x has n. Neither step favours any point, so every split is equally likely,
    ;; at a small part of the cost of a shuffle.

    (define (biased-word chance random-words)
      "Return a word whose bits are set with CHANCE in 256, from eight uniform RANDOM-WORDS."
      (let next ((words random-words) (digits chance) (word (->u32 0)))
        (if (null? words)
            (->s32 word)
            (next (cdr words) (arithmetic-shift digits -1)
                  (if (odd? digits) (bitwise-ior word (car words)) (bitwise-and word (car words)))))))

    (define (draw-bits! labels n m random-words)
      (let* ((total (+ n m)) (chance (min 255 (round (/ (* 256 n) total)))))
        (array-tabulate! labels
                         (lambda (r word split)
                           (let ((bits (biased-word chance (append (random-words r split word 0)
                                                                   (random-words r split word 1)))))
                             (if (= split 0)
                                 (points-below n word)
                                 (bitwise-and bits (points-below total word))))))))

    (define (balance! labels n m random-words)
      (let* ((total (+ n m))
             (words (array-extent labels 1))
             ;; Most blocks then move nothing, and a GPU looks at several while it waits for one.
             (sparse? (and (not (on-cpu? labels)) (< (* 32 (min n m)) total)))
             (mask (do ((mask 1 (+ (* 2 mask) 1))) ((>= mask (- total 1)) mask))))
        (parallel-for
         (list (array-extent labels 0) (array-extent labels 2))
         (lambda (r split)
           (define (index-of point) (min (arithmetic-shift point -5) (- words 1)))
           (define (word-of point) (array-ref labels r (index-of point) split))
           (define (points-of block)
             (map (lambda (bits) (bitwise-and (->s64 bits) mask)) (random-words r split block 2)))
           (define (moves? point word excess)
             (and (< point total) (if (has-bit? word point) (> excess 0) (< excess 0))))
           ;; The words of a block's points are loaded together, and then kept up to date.
           (define (try points contents excess)
             (if (null? points)
                 excess
                 (let* ((point (car points))
                        (move? (moves? point (car contents) excess))
                        (word (if move?
                                  (bitwise-xor (car contents) (single-bit point))
                                  (car contents))))
                   (when move? (array-set! labels r (index-of point) split word))
                   (try (cdr points)
                        (map (lambda (other old) (if (= (index-of other) (index-of point)) word old))
                             (cdr points) (cdr contents))
                        (cond ((not move?) excess) ((> excess 0) (- excess 1))
                              (else (+ excess 1)))))))
           (define (skip-idle block excess)
             (define (moves block)
               (apply + (map (lambda (point) (->s32 (moves? point (word-of point) excess)))
                             (points-of block))))
             (do ((k 7 (- k 1)) (first (+ block 8) (if (> (moves (+ block k)) 0) (+ block k) first)))
                 ((< k 0) first)))
           (let next ((block 0)
                      (excess (do ((word 0 (+ word 1))
                                   (count (- n)
                                          (+ count (bit-count (->u32 (array-ref labels r word split))))))
                                  ((>= word words) count))))
             (unless (= excess 0)
               (let* ((block (if sparse? (skip-idle block excess) block)) (points (points-of block)))
                 (next (+ block 1) (try points (map word-of points) excess))))))
         'work (+ 1000 (* 2 total)))))

    (define (make-labels place replicates size n m permutations key first)
      "Return labels for SIZE points, n + m of them real. They depend only on the 64-bit KEY and
on the replicate's number, which counts from FIRST."
      (let ((labels (scratch-array (list replicates (quotient size 32) (split-count n m permutations))
                                   's32 place)))
        (define (random-words r split block purpose)
          (listing (philox key (arithmetic-shift key -32) block split (+ first r) purpose)))
        (cond ((distinct-splits n m permutations) (enumerate! labels n m))
              (else (draw-bits! labels n m random-words)
                    (when (> permutations 0) (balance! labels n m random-words))))
        labels))))
