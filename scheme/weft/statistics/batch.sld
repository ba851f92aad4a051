;;; (weft statistics batch): pooled samples of one shape, with their splits.
;;;
;;; Every statistic works on a whole batch, so that a launch is shared by many replicates. POINTS is
;;; [replicate coordinate point], x before y. Kernels may run on to SIZE points; the extra are zeros.
(define-library (weft statistics batch)
  (export make-batch batch-points batch-n batch-m batch-size batch-exponent batch-labels batch-key
          batch-first batch-budget batch-total batch-replicates batch-dimensions batch-splits
          batch-careful? batch-power
          batch-device batch-on-cpu? batch-subset byte-products byte-products? padded-size
          point-shape value-shape remember-for-points remember-for-labels coordinate-tiles squared-tiles
          squared-distance scanned-distance pair-ring ring-length distance-work distance-power
          fill-by-tiles!)
  (import (scheme base) (scheme inexact) (weft array core) (weft array lines) (weft array mapping)
          (only (weft array selection) array-take) (weft kernel)
          (only (weft primitives) %byte-matmul?) (weft statistics scratch) (weft statistics tiles)
          (weft statistics packed))
  (begin
    ;; KEY and FIRST, the first replicate's number, key random draws. With STORED?, squared
    ;; distances are computed once and kept. With CAREFUL?, some coordinates are extreme, and what is
    ;; called a squared distance is the distance itself. The memos are boxes of association lists.
    (define-record-type batch
      (new-batch points n m exponent labels key first budget stored? careful? point-memo label-memo)
      batch?
      (points batch-points)
      (n batch-n)
      (m batch-m)
      (exponent batch-exponent)
      (labels batch-labels)
      (key batch-key)
      (first batch-first)
      (budget batch-budget)
      (stored? batch-stored?)
      (careful? batch-careful?)
      (point-memo batch-point-memo)
      (label-memo batch-label-memo))

    (define (make-memo) (list '()))

    (define (make-batch points n m exponent labels key first budget stored? careful?)
      (new-batch points n m exponent labels key first budget (and stored? (not careful?)) careful?
                 (make-memo) (make-memo)))

    (define (batch-power batch) (if (batch-careful? batch) 1 2))
    (define (batch-total batch) (+ (batch-n batch) (batch-m batch)))
    (define (batch-replicates batch) (array-extent (batch-points batch) 0))
    (define (batch-dimensions batch) (array-extent (batch-points batch) 1))
    (define (batch-size batch) (* 32 (array-extent (batch-labels batch) 1)))
    (define (batch-splits batch) (array-extent (batch-labels batch) 2))
    (define (batch-device batch) (array-device (batch-points batch)))
    (define (batch-on-cpu? batch) (on-cpu? (batch-points batch)))
    (define (point-shape batch) (list (batch-replicates batch) (batch-total batch)))
    (define (value-shape batch) (list (batch-replicates batch) (batch-splits batch)))

    ;; Tests set this, to take a GPU's path on the CPU.
    (define byte-products (make-parameter #f))
    (define (byte-products? place) (or (byte-products) (%byte-matmul? place)))
    (define (padded-size total place) (round-up total (if (byte-products? place) 128 32)))

    (define (batch-subset batch replicates labels)
      "Return the batch of the REPLICATES in an array of positions, or all for #f, with other LABELS."
      (let ((all? (not replicates)))
        (new-batch (if all?
                       (batch-points batch)
                       (temporary (array-take (batch-points batch) replicates)))
                   (batch-n batch) (batch-m batch) (batch-exponent batch) labels #f #f
                   (batch-budget batch) (batch-stored? batch) (batch-careful? batch)
                   (if all? (batch-point-memo batch) (make-memo)) (make-memo))))

    (define (remember memo key compute)
      (apply values
             (cond ((assq key (car memo)) => cdr)
                   (else (let ((results (call-with-values compute list)))
                           (set-car! memo (cons (cons key results) (car memo)))
                           results)))))

    (define (remember-for-points batch key compute) (remember (batch-point-memo batch) key compute))
    (define (remember-for-labels batch key compute) (remember (batch-label-memo batch) key compute))

    ;; Distances. Each of these returns a procedure for use in kernels.

    ;; With few coordinates, the CPU does best to run a vector across single pairs.
    (define (fill-by-tiles! matrices steps make-tile-for)
      "Fill MATRICES[r i j] from (MAKE-TILE-FOR r rows columns), which folds over STEPS coordinates."
      (let* ((cpu? (on-cpu? matrices))
             (single? (and cpu? (<= steps most-unrolled)))
             (height (if single? 1 4))
             (width (if (and cpu? (not single?)) 8 1)))
        (define (adjacent tile size) (spaced (* tile (kernel-constant size)) 1 size))
        (parallel-for (list (array-extent matrices 0) (quotient (array-extent matrices 1) height)
                            (quotient (array-extent matrices 2) width))
                      (lambda (r band lane)
                        (let ((rows (adjacent band height)) (columns (adjacent lane width)))
                          (tile-map (lambda (i j value) (array-set! matrices r i j value))
                                    rows columns (make-tile-for r rows columns))))
                      'work (* height width (+ 10 steps)))
        matrices))

    (define (coordinate-tiles batch step start)
      "(r rows columns) gives the tile that fold-tile makes of STEP and the thunk START."
      (let ((points (batch-points batch))
            (dimensions (batch-dimensions batch))
            (count (dimension-count (batch-dimensions batch)
                                    (* (batch-replicates batch) (square (batch-total batch))))))
        (lambda (r rows columns)
          (define (coordinate i k) (array-ref points r k i))
          ;; A tile of several rows has enough to do in one turn of the loop.
          (fold-tile step (start) (if (null? (cdr rows)) (count) dimensions)
                     coordinate coordinate rows columns))))

    (define (computed-tiles batch)
      (let ((points (batch-points batch)))
        (if (batch-careful? batch)
            (lambda (r rows columns)
              (define (coordinate i k) (array-ref points r k i))
              (make-tile (lambda (i j)
                           (careful-distance 'f64 (array-extent points 1) coordinate coordinate i j))
                         rows columns))
            (coordinate-tiles batch add-square (lambda () (->f64 0))))))

    (define (store-distances batch)
      (let* ((points (batch-points batch))
             (size (batch-size batch))
             (matrices (scratch-array (list (batch-replicates batch) size size) 'f64
                                      (batch-device batch))))
        (define (coordinate r i k) (array-ref points r k i))
        (if (> (batch-dimensions batch) 16)
            (fill-from-packs! matrices coordinate coordinate (batch-dimensions batch) 'f64 add-square
                              values #t)
            (fill-by-tiles! matrices (batch-dimensions batch) (computed-tiles batch)))))

    (define (squared-tiles batch)
      "(r rows columns) gives a tile of squared distances."
      (if (batch-stored? batch)
          (let ((matrix (remember-for-points batch 'distances (lambda () (store-distances batch)))))
            (lambda (r rows columns)
              (make-tile (lambda (i j) (array-ref matrix r i j)) rows columns)))
          (computed-tiles batch)))

    (define (distance-work batch) (if (batch-stored? batch) 2 (batch-dimensions batch)))

    (define (squared-distance batch)
      "(r i j) gives a squared distance."
      (let ((tiles (squared-tiles batch)))
        (lambda (r i j) (car (car (tiles r (list i) (list j)))))))

    (define (scanned-distance batch)
      "The same, for a thread that has its own i and loops over j."
      (let ((squared (squared-distance batch)))
        (if (batch-on-cpu? batch) squared (lambda (r i j) (squared r j i)))))

    (define (ring-length batch) (quotient (batch-total batch) 2))

    (define (pair-ring batch)
      "(r i step) gives the squared distance from point i to one of the ring-length that follow it
round a circle. That covers each pair once, or twice for opposite points."
      (let ((squared (squared-distance batch)) (total (batch-total batch)))
        (lambda (r i step)
          (let ((j (+ i step 1)))
            (squared r i (clamp (if (< j total) j (- j total)) 0 (- total 1)))))))

    (define (distance-power batch power)
      "(squared) gives the distance, with the batch's exponent, to the given POWER."
      (let ((exponent (/ (* power (batch-exponent batch)) (batch-power batch))))
        (cond ((= exponent 0.5) (lambda (squared) (sqrt squared)))
              ((= exponent 1) (lambda (squared) squared))
              (else (lambda (squared) (expt squared exponent))))))))
