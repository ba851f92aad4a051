;;; (weft statistics packed): large matrices of distances, a tile for each thread.
;;;
;;; The points are first copied in groups, a coordinate at a time, so that the inner loop reads two
;;; runs of memory at constant offsets. A CPU makes vectors of a tile's adjacent columns. On a GPU a
;;; warp interleaves 4 by 8 tiles, and so writes whole sectors both in rows and in columns.
(define-library (weft statistics packed)
  (export fill-from-packs! least-packed)
  (import (scheme base) (weft array core) (weft array lines) (weft array mapping) (weft kernel)
          (weft statistics scratch) (weft statistics tiles))
  (begin
    (define least-packed 32)

    ;; A group has EACH points for each of its LANES. The last group overlaps the one before it.
    (define (group-start group lanes each count)
      (let ((size (* (kernel-constant lanes) (kernel-constant each))))
        (min (* group size) (- count size))))

    (define (points-of group lane lanes each count)
      (spaced (+ (group-start group lanes each count) lane) (kernel-constant lanes) each))

    (define (pack coordinate members count dimensions depth lanes each type place)
      "Return a copy of (COORDINATE r i k), and (r group slot turn) for a kernel, which reads a list of
DEPTH coordinates from it. A lane's slots are adjacent, so that one miss of the cache brings them all.
Coordinates past the last are 0, which adds nothing to any distance."
      (let* ((groups (divide-up count (* lanes each)))
             (padded (round-up dimensions depth))
             (copy (scratch-array (list members groups (* padded lanes each)) type place)))
        (array-tabulate! (array-reshape copy (list members groups padded (* lanes each)))
                         (lambda (r group k slot)
                           (let*-values (((lane own) (truncate/ slot (kernel-constant each)))
                                         ((i) (+ (group-start group lanes each count) lane
                                                 (* (kernel-constant lanes) own))))
                             (if (< k dimensions)
                                 (coordinate r (clamp i 0 (- count 1)) (min k (- dimensions 1)))
                                 0))))
        (values copy
                (lambda (r group slot turn)
                  (map (lambda (k)
                         (array-ref copy r group
                                    (+ (* k (kernel-constant lanes) (kernel-constant each)) slot)))
                       (spaced (* turn (kernel-constant depth)) 1 depth))))))

    (define (fold-pairs step state as bs)
      (if (null? as) state (fold-pairs step (step state (car as) (car bs)) (cdr as) (cdr bs))))

    (define (fill-from-packs! output left right dimensions type step finish symmetric?)
      "Fill OUTPUT[r i j] with FINISH of the fold of (STEP state (LEFT r i k) (RIGHT r j k)) from a zero
of TYPE. It has at least least-packed rows and columns."
      (let*-values (((cpu?) (on-cpu? output))
                    ((place) (array-device output))
                    ((members rows columns) (apply values (array-shape output)))
                    ((height width depth down across)
                     (if cpu?
                         (values 4 (quotient 64 (element-bytes type)) 1 1 1)
                         ;; Values that are stored twice hold their registers for longer.
                         (values (if symmetric? 4 8) 4 2 4 8)))
                    ((left-copy in-left) (pack left members rows dimensions depth down height type place))
                    ((right-copy in-right)
                     (pack right members columns dimensions depth across width type place))
                    ((bands groups) (values (array-extent left-copy 1) (array-extent right-copy 1)))
                    ((turns) (divide-up dimensions depth)))
        (define (slots-of lane each) (spaced (* lane (kernel-constant each)) 1 each))
        (define (tile-at r band group row column)
          (map (lambda (line) (map finish line))
               (fold-tile (lambda (state as bs) (fold-pairs step state as bs)) (number-cast 0 type) turns
                          (lambda (slot turn) (in-left r band slot turn))
                          (lambda (slot turn) (in-right r group slot turn))
                          (slots-of row height) (slots-of column width))))
        (define (fill-tile! r band group row column)
          (unless (and symmetric? (>= (group-start group across width columns)
                                      (+ (group-start band down height rows) (* down height))))
            (let ((tile (tile-at r band group row column))
                  (is (points-of band row down height rows))
                  (js (points-of group column across width columns)))
              (tile-map (lambda (i j value) (array-set! output r i j value)) is js tile)
              (when symmetric?
                (tile-map (lambda (i j value) (array-set! output r j i value)) is js tile)))))
        (if cpu?
            ;; Eight bands stay in the cache while the groups of columns go by.
            (parallel-for (list members (divide-up bands 8) groups 8)
                          (lambda (r block group k)
                            (let ((band (+ (* 8 block) k)))
                              (when (< band bands) (fill-tile! r (min band (- bands 1)) group 0 0))))
                          'work (* height width (+ 8 dimensions)))
            (parallel-for (list members bands groups down across) fill-tile!))
        (array-free! left-copy)
        (array-free! right-copy)
        output))))
