;;; (weft array sort): stable sorting along an axis, with NaNs last.
;;;
;;; The CPU sorts in C. A GPU merges, or for long rows of narrow keys sorts by radix.
(define-library (weft array sort)
  (export array-sort array-argsort)
  (import (scheme base) (scheme lazy) (weft options) (weft array core) (weft array lines)
          (only (weft primitives) %kept %library-value %new-result %sort-rows))
  (begin
    (define merge-passes (delay (%library-value '(weft kernel merge) 'merge-passes)))
    (define merge-sort (delay (%library-value '(weft kernel merge) 'merge-sort)))
    (define radix-sort (delay (%library-value '(weft kernel radix) 'radix-sort)))

    ;; For each byte of the key, the radix sort costs about a pass of merging, and more to start.
    (define (gpu-sorter rows)
      (force (if (> ((force merge-passes) (array-extent rows 1))
                    (* (element-bytes (array-type rows)) (if (< (array-size rows) 2000000) 4 1)))
                 radix-sort
                 merge-sort)))

    (define (sort-on-gpu array positions?)
      (if (zero? (array-size array))
          (uninitialised-array (array-shape array) (if positions? 's64 (array-type array))
                               (array-device array))
          (let* ((dense (if (array-contiguous? array) array (array-copy array)))
                 (rows (array-reshape dense (list -1 (array-extent array -1))))
                 (sorted ((gpu-sorter rows) rows positions?)))
            (unless (eq? dense array) (array-free! dense))
            (array-reshape sorted (array-shape array)))))

    (define (sort-rows array positions?)
      (if (on-cpu? array)
          (%sort-rows array positions?)
          (%new-result (sort-on-gpu (%kept array) positions?))))

    (define (sort-along who array options positions?)
      (let-options who options ((axis -1))
        (let* ((rank (array-rank (checked-array who array)))
               (axis (checked-axis who rank axis)))
          (when (memq (array-type array) '(c64 c128))
            (complain who "complex numbers have no order; sort their parts or magnitudes" array))
          (if (= axis (- rank 1))
              (sort-rows array positions?)
              (let ((swap (let next ((k 0))
                            (cond ((= k (- rank 1)) (list axis))
                                  (else (cons (if (= k axis) (- rank 1) k) (next (+ k 1))))))))
                (array-copy (array-transpose (sort-rows (array-transpose array swap) positions?)
                                             swap)))))))

    (define (array-sort array . options)
      "(array-sort array ['axis k]) returns ARRAY sorted along AXIS, by default the last. NaNs come last.
(array->list (array-sort (list->array '(3 1 2)))) => (1.0 2.0 3.0)"
      (sort-along 'array-sort array options #f))

    (define (array-argsort array . options)
      "Return the s64 positions that sort ARRAY as array-sort does. Equal elements keep their order.
(array->list (array-argsort (list->array '(3 1 2 1)))) => (1 3 2 0)"
      (sort-along 'array-argsort array options #t))))
