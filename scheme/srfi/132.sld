;;; (srfi 132): sorting, merging and selection. Every sort is stable.
;;;
;;; LESS? says whether its first argument must come before its second. A sort works on a copy, so
;;; an error in LESS? leaves the argument as it was.
(define-library (srfi 132)
  (export list-sorted? vector-sorted?
          list-sort (rename list-sort list-stable-sort)
          list-sort! (rename list-sort! list-stable-sort!)
          vector-sort (rename vector-sort vector-stable-sort)
          vector-sort! (rename vector-sort! vector-stable-sort!)
          list-merge list-merge! vector-merge vector-merge!
          list-delete-neighbor-dups list-delete-neighbor-dups!
          vector-delete-neighbor-dups vector-delete-neighbor-dups!
          vector-find-median vector-find-median! vector-select! vector-separate!)
  (import (scheme base) (weft base arguments) (only (srfi 133) vector-reverse! vector-swap!)
          (only (weft primitives) %radix-sort!))
  (begin
    (define (check-order who less?)
      (unless (procedure? less?) (reject who "a procedure as the first argument" less?)))

    (define (list-sorted? less? items)
      "Return whether no element of the list ITEMS is LESS? than the one before it."
      (or (null? (check-list 'list-sorted? items))
          (let loop ((previous (car items)) (rest (cdr items)))
            (or (null? rest)
                (and (not (less? (car rest) previous)) (loop (car rest) (cdr rest)))))))

    (define (vector-sorted? less? items . range)
      "Return whether no element of the vector ITEMS, within RANGE, is LESS? than the one before."
      (let-range 'vector-sorted? range (start end (check-vector 'vector-sorted? items))
        (let loop ((i (+ start 1)))
          (or (>= i end)
              (and (not (less? (vector-ref items i) (vector-ref items (- i 1))))
                   (loop (+ i 1)))))))

    ;;; Merge sort

    ;; Neither range is empty.
    (define (merge-ranges! less? to at left start1 end1 right start2 end2)
      (let loop ((k at)
                 (i start1) (a (vector-ref left start1))
                 (j start2) (b (vector-ref right start2)))
        (if (less? b a)
            (let ((j (+ j 1)))
              (vector-set! to k b)
              (if (< j end2)
                  (loop (+ k 1) i a j (vector-ref right j))
                  (vector-copy! to (+ k 1) left i end1)))
            (let ((i (+ i 1)))
              (vector-set! to k a)
              (if (< i end1)
                  (loop (+ k 1) i (vector-ref left i) j b)
                  (vector-copy! to (+ k 1) right j end2))))))

    (define (insertion-sort! less? items start end)
      (do ((next (+ start 1) (+ next 1))) ((>= next end))
        (let ((item (vector-ref items next)))
          (let loop ((i next))
            (if (and (> i start) (less? item (vector-ref items (- i 1))))
                (begin (vector-set! items i (vector-ref items (- i 1)))
                       (loop (- i 1)))
                (vector-set! items i item))))))

    ;; TO and FROM start with the same elements, and exchange roles at each level.
    (define (merge-sort! less? to from start end)
      (if (<= (- end start) 8)
          (insertion-sort! less? to start end)
          (let ((middle (quotient (+ start end) 2)))
            (merge-sort! less? from to start middle)
            (merge-sort! less? from to middle end)
            (if (less? (vector-ref from middle) (vector-ref from (- middle 1)))
                (merge-ranges! less? to start from start middle from middle end)
                (vector-copy! to start from start end)))))

    ;; Whether each of ITEMS is LESS? than the one before it or, without FALLS?, none is.
    (define (monotonic? less? items falls?)
      (let loop ((i 1))
        (or (>= i (vector-length items))
            (and (if (less? (vector-ref items i) (vector-ref items (- i 1))) falls? (not falls?))
                 (loop (+ i 1))))))

    ;; Sort the vector ITEMS and return it.
    (define (sorted! less? items)
      (let ((long? (> (vector-length items) 32)))
        (cond ((and long? (monotonic? less? items #f)))
              ((and long? (monotonic? less? items #t)) (vector-reverse! items))
              ((%radix-sort! items less?))
              (else (merge-sort! less? items (vector-copy items) 0 (vector-length items))))
        items))

    (define (sorted-list who less? items)
      (check-order who less?)
      (sorted! less? (list->vector (check-list who items))))

    (define (list-sort less? items)
      "Return a new list of the elements of ITEMS in order.
(list-sort < '(3 1 2)) => (1 2 3)"
      (vector->list (sorted-list 'list-sort less? items)))

    (define (list-sort! less? items)
      "Put the elements of the list ITEMS in order and return it."
      (let ((sorted (sorted-list 'list-sort! less? items)))
        (do ((rest items (cdr rest)) (i 0 (+ i 1))) ((null? rest) items)
          (set-car! rest (vector-ref sorted i)))))

    (define (vector-sort less? items . range)
      "Return a new vector of the elements of ITEMS in order. RANGE is an optional start and end."
      (check-order 'vector-sort less?)
      (let-range 'vector-sort range (start end (check-vector 'vector-sort items))
        (sorted! less? (vector-copy items start end))))

    (define (vector-sort! less? items . range)
      "Put the elements of the vector ITEMS in order. RANGE is an optional start and end."
      (check-order 'vector-sort! less?)
      (let-range 'vector-sort! range (start end (check-vector 'vector-sort! items))
        (vector-copy! items start (sorted! less? (vector-copy items start end)))))

    ;;; Merging

    (define (list-merge! less? left right)
      "Return the elements of the sorted lists LEFT and RIGHT in order, relinking their pairs."
      (let ((front (list #f)))
        (let loop ((last front)
                   (left (check-list 'list-merge! left))
                   (right (check-list 'list-merge! right)))
          (cond ((null? left) (set-cdr! last right))
                ((null? right) (set-cdr! last left))
                ((less? (car right) (car left))
                 (set-cdr! last right)
                 (loop right left (cdr right)))
                (else (set-cdr! last left)
                      (loop left (cdr left) right))))
        (cdr front)))

    (define (list-merge less? left right)
      "Return a list of the elements of the sorted lists LEFT and RIGHT in order."
      (list-merge! less?
                   (list-copy (check-list 'list-merge left))
                   (list-copy (check-list 'list-merge right))))

    ;; TARGET takes the number of elements and returns the vector that they go to.
    (define (merge-vectors who less? target at left right ranges)
      (let ((size1 (check-vector who left)) (size2 (check-vector who right)))
        (let-optionals who ranges ((start1 0) (end1 size1) (start2 0) (end2 size2))
          (check-range who start1 end1 size1)
          (check-range who start2 end2 size2)
          (let ((to (target (+ (- end1 start1) (- end2 start2)))))
            (cond ((= start1 end1) (vector-copy! to at right start2 end2))
                  ((= start2 end2) (vector-copy! to at left start1 end1))
                  (else (merge-ranges! less? to at left start1 end1 right start2 end2)))
            to))))

    (define (vector-merge less? left right . ranges)
      "Return a new vector of the elements of the sorted vectors LEFT and RIGHT in order.
RANGES are an optional start and end for each."
      (merge-vectors 'vector-merge less? make-vector 0 left right ranges))

    (define (vector-merge! less? to left right . options)
      "Like vector-merge, but store the elements in TO. OPTIONS are an index in TO, then the ranges."
      (let ((at (if (pair? options) (check-count 'vector-merge! (car options)) 0)))
        (merge-vectors 'vector-merge! less?
                       (lambda (count)
                         (check-range 'vector-merge! at (+ at count)
                                      (check-vector 'vector-merge! to))
                         to)
                       at left right (if (pair? options) (cdr options) '()))
        (if #f #f)))

    ;;; Neighbours

    (define (list-delete-neighbor-dups! same? items)
      "Like list-delete-neighbor-dups, but relink the pairs of ITEMS."
      (let loop ((kept (check-list 'list-delete-neighbor-dups! items)))
        (cond ((or (null? kept) (null? (cdr kept))) items)
              ((same? (car kept) (cadr kept))
               (set-cdr! kept (cddr kept))
               (loop kept))
              (else (loop (cdr kept))))))

    (define (list-delete-neighbor-dups same? items)
      "Return a list of the first of each run of elements of ITEMS that are the SAME?."
      (list-delete-neighbor-dups! same? (list-copy (check-list 'list-delete-neighbor-dups items))))

    (define (vector-delete-neighbor-dups! same? items . range)
      "Pack the first of each run of SAME? elements to the start of RANGE. Return where they end."
      (let-range 'vector-delete-neighbor-dups! range
                 (start end (check-vector 'vector-delete-neighbor-dups! items))
        (let loop ((i start) (at start))
          (cond ((= i end) at)
                ((and (> at start) (same? (vector-ref items (- at 1)) (vector-ref items i)))
                 (loop (+ i 1) at))
                (else (vector-set! items at (vector-ref items i))
                      (loop (+ i 1) (+ at 1)))))))

    (define (vector-delete-neighbor-dups same? items . range)
      "Return a vector of the first of each run of elements of ITEMS that are the SAME?."
      (let-range 'vector-delete-neighbor-dups range
                 (start end (check-vector 'vector-delete-neighbor-dups items))
        (let ((copy (vector-copy items start end)))
          (vector-copy copy 0 (vector-delete-neighbor-dups! same? copy)))))

    ;;; Selection

    ;; Quickselect with a three-way split. After too many poor pivots it sorts what is left.
    (define (select! less? items wanted start end)
      (let narrow ((start start) (end end) (budget (* 8 (- end start))))
        (if (or (< (- end start) 8) (< budget 0))
            (vector-sort! less? items start end)
            (let ((pivot (vector-ref items (+ start (modulo (* budget 40503) (- end start)))))
                  (budget (- budget (- end start))))
              (let split ((below start) (i start) (above end))
                (cond ((= i above)
                       (cond ((< wanted below) (narrow start below budget))
                             ((>= wanted above) (narrow above end budget))))
                      ((less? (vector-ref items i) pivot)
                       (vector-swap! items below i)
                       (split (+ below 1) (+ i 1) above))
                      ((less? pivot (vector-ref items i))
                       (vector-swap! items i (- above 1))
                       (split below i (- above 1)))
                      (else (split below (+ i 1) above)))))))
      (vector-ref items wanted))

    (define (vector-select! less? items k . range)
      "Return the element of ITEMS that would have index K in sorted RANGE. ITEMS is reordered."
      (let-range 'vector-select! range (start end (check-vector 'vector-select! items))
        (unless (< (check-count 'vector-select! k) (- end start))
          (reject 'vector-select! "an index below the number of elements" k))
        (select! less? items (+ start k) start end)))

    (define (vector-separate! less? items k . range)
      "Move the K smallest elements of ITEMS within RANGE to its start, in no particular order."
      (let-range 'vector-separate! range (start end (check-vector 'vector-separate! items))
        (unless (<= (check-count 'vector-separate! k) (- end start))
          (reject 'vector-separate! "a count that is at most the number of elements" k))
        (when (< 0 k (- end start))
          (select! less? items (+ start k) start end))
        (if #f #f)))

    ;; NTH returns the element that has a given index in sorted order.
    (define (median who size nth default options)
      (let ((mean (optional who options (lambda (a b) (/ (+ a b) 2))))
            (middle (quotient size 2)))
        (cond ((= size 0) default)
              ((odd? size) (nth middle))
              (else (mean (nth (- middle 1)) (nth middle))))))

    (define (vector-find-median less? items default . mean)
      "Return the middle element of ITEMS in sorted order, or DEFAULT if it is empty.
Two middle elements are averaged, or given to the optional procedure MEAN."
      (let* ((size (check-vector 'vector-find-median items))
             (copy (vector-copy items)))
        (median 'vector-find-median size (lambda (k) (select! less? copy k 0 size)) default mean)))

    (define (vector-find-median! less? items default . mean)
      "Like vector-find-median, but leave ITEMS sorted."
      (let ((size (check-vector 'vector-find-median! items)))
        (vector-sort! less? items)
        (median 'vector-find-median! size (lambda (k) (vector-ref items k)) default mean)))))
