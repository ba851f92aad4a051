;;; SRFI 1: making lists, taking them apart and joining them.

(define (xcons rest item)
  "Return a pair of ITEM and REST: cons with its arguments exchanged."
  (cons item rest))

(define (cons* item . others)
  "Return a list of the arguments, with the last as its tail.
(cons* 1 2 '(3 4)) => (1 2 3 4)"
  (let loop ((item item) (others others))
    (if (null? others) item (cons item (loop (car others) (cdr others))))))

(define (list-tabulate n procedure)
  "Return a list of PROCEDURE's results on the integers from 0 to below N."
  (let loop ((i (- (check-count 'list-tabulate n) 1)) (result '()))
    (if (< i 0) result (loop (- i 1) (cons (procedure i) result)))))

(define (circular-list . items)
  "Return a list that repeats ITEMS for ever."
  (let ((ring (list-copy items)))
    (when (pair? ring) (set-cdr! (last-pair ring) ring))
    ring))

(define (iota count . options)
  "Return a list of COUNT numbers. The optional arguments are the first, 0, and the step, 1.
(iota 3 1 10) => (1 11 21)"
  (let-optionals 'iota options ((start 0) (step 1))
    (let loop ((i (- (check-count 'iota count) 1)) (result '()))
      (if (< i 0) result (loop (- i 1) (cons (+ start (* i step)) result))))))

(define (proper-list? object)
  "Return whether OBJECT is a chain of pairs that ends in the empty list."
  (list? object))

(define (dotted-list? object)
  "Return whether the cdrs of OBJECT end in something other than the empty list."
  (not (or (list? object) (circular-list? object))))

(define (not-pair? object)
  "Return whether OBJECT is anything but a pair."
  (not (pair? object)))

(define (null-list? items)
  "Return whether ITEMS, which must be a list, is empty."
  (not (more? 'null-list? items items)))

;; Whether RELATED? holds between each of ITEMS and the next.
(define (chain? related? items)
  (or (null? items)
      (null? (cdr items))
      (and (related? (car items) (cadr items)) (chain? related? (cdr items)))))

(define (list= same? . lists)
  "Return whether LISTS have one length, and SAME? holds between their elements in step."
  (chain? (lambda (left right)
            (and (= (length left) (length right))
                 (let loop ((left left) (right right))
                   (or (null? left) (and (same? (car left) (car right)) (loop (cdr left) (cdr right)))))))
          lists))

(define (check-finite who items)
  (if (circular-list? items) (reject who "a list that is not circular" items) items))

(define (too-short who count items)
  (reject who (string-append "a list of length " (number->string count) " or more") items))

(define (tail-after who items count)
  (check-count who count)
  (let loop ((rest items) (left count))
    (cond ((= left 0) rest)
          ((pair? rest) (loop (cdr rest) (- left 1)))
          (else (too-short who count items)))))

(define (head-of who items count)
  (check-count who count)
  (let ((front (list #f)))
    (let loop ((rest items) (left count) (last front))
      (cond ((= left 0) (cdr front))
            ((pair? rest)
             (let ((pair (cons (car rest) '())))
               (set-cdr! last pair)
               (loop (cdr rest) (- left 1) pair)))
            (else (too-short who count items))))))

(define-syntax define-ordinal
  (syntax-rules ()
    ((_ name index documentation)
     (define (name items)
       documentation
       (let loop ((rest items) (left index))
         (cond ((not (pair? rest)) (too-short 'name (+ index 1) items))
               ((= left 0) (car rest))
               (else (loop (cdr rest) (- left 1)))))))))

(define-ordinal first 0 "Return the first element of ITEMS.")
(define-ordinal second 1 "Return the second element of ITEMS.")
(define-ordinal third 2 "Return the third element of ITEMS.")
(define-ordinal fourth 3 "Return the fourth element of ITEMS.")
(define-ordinal fifth 4 "Return the fifth element of ITEMS.")
(define-ordinal sixth 5 "Return the sixth element of ITEMS.")
(define-ordinal seventh 6 "Return the seventh element of ITEMS.")
(define-ordinal eighth 7 "Return the eighth element of ITEMS.")
(define-ordinal ninth 8 "Return the ninth element of ITEMS.")
(define-ordinal tenth 9 "Return the tenth element of ITEMS.")

(define (car+cdr pair)
  "Return two values: the car and the cdr of PAIR."
  (values (car pair) (cdr pair)))

(define (take items count)
  "Return a new list of the first COUNT elements of ITEMS."
  (head-of 'take items count))

(define (drop items count)
  "Return ITEMS without its first COUNT elements."
  (tail-after 'drop items count))

(define (take-right items count)
  "Return the tail of ITEMS that has its last COUNT elements."
  (let loop ((rest items) (lead (tail-after 'take-right (check-finite 'take-right items) count)))
    (if (pair? lead) (loop (cdr rest) (cdr lead)) rest)))

;; How many elements ITEMS has before its last COUNT.
(define (length-before who items count)
  (let loop ((lead (tail-after who (check-finite who items) count)) (kept 0))
    (if (pair? lead) (loop (cdr lead) (+ kept 1)) kept)))

(define (drop-right items count)
  "Return a new list of all but the last COUNT elements of ITEMS."
  (head-of 'drop-right items (length-before 'drop-right items count)))

(define (take! items count)
  "Return ITEMS, cut off after COUNT elements."
  (tail-after 'take! items count)
  (cond ((= count 0) '())
        (else (set-cdr! (list-tail items (- count 1)) '())
              items)))

(define (drop-right! items count)
  "Return ITEMS with its last COUNT elements cut off."
  (take! items (length-before 'drop-right! items count)))

(define (split-at items count)
  "Return two values: a list of the first COUNT elements of ITEMS, and the rest."
  (values (head-of 'split-at items count) (tail-after 'split-at items count)))

(define (split-at! items count)
  "Return two values: ITEMS cut off after COUNT elements, and the rest."
  (let ((rest (tail-after 'split-at! items count)))
    (values (take! items count) rest)))

(define (final-pair who items)
  (unless (pair? items) (too-short who 1 items))
  ;; A cycle comes back to MARK, which moves at each power of two.
  (let loop ((pair items) (mark items) (left 1) (stride 2))
    (let ((next (cdr pair)))
      (cond ((not (pair? next)) pair)
            ((eq? next mark) (check-finite who items))
            ((= left 0) (loop next next stride (* 2 stride)))
            (else (loop next mark (- left 1) stride))))))

(define (last items)
  "Return the last element of ITEMS."
  (car (final-pair 'last items)))

(define (last-pair items)
  "Return the last pair of ITEMS."
  (final-pair 'last-pair items))

(define (length+ items)
  "Return the length of ITEMS, or #f if it is circular."
  (and (not (circular-list? items)) (length items)))

(define (concatenate lists)
  "Return the elements of each of LISTS in turn. The last list is shared, not copied."
  (reduce append '() (reverse (check-list 'concatenate lists))))

(define (concatenate! lists)
  "Return the elements of each of LISTS in turn, linking the lists' own pairs."
  (reduce (lambda (items rest)
            (cond ((null? items) rest)
                  (else (set-cdr! (final-pair 'append! items) rest)
                        items)))
          '()
          (reverse (check-list 'concatenate! lists))))

(define (append! . lists)
  "Return the elements of each of LISTS in turn, linking the lists' own pairs."
  (concatenate! lists))

(define (append-reverse items tail)
  "Return the elements of ITEMS, last first, followed by TAIL."
  (fold cons tail (check-list 'append-reverse items)))

(define (relink-reversed items tail)
  (if (pair? items)
      (let ((rest (cdr items)))
        (set-cdr! items tail)
        (relink-reversed rest items))
      tail))

(define (append-reverse! items tail)
  "Return the elements of ITEMS, last first, followed by TAIL, reusing the pairs of ITEMS."
  (relink-reversed (check-list 'append-reverse! items) tail))

(define (reverse! items)
  "Return the elements of ITEMS, last first, reusing its pairs."
  (relink-reversed (check-list 'reverse! items) '()))

(define (zip items . others)
  "Return a list of lists: the first elements of the arguments, their second, and so on."
  (apply map list items others))

(define (unzip1 lists)
  "Return a list of the first element of each of LISTS."
  (map first lists))

(define (unzip2 lists)
  "Return two lists: of the first and of the second element of each of LISTS."
  (values (map first lists) (map second lists)))

(define (unzip3 lists)
  "Return three lists: of the first, second and third element of each of LISTS."
  (values (map first lists) (map second lists) (map third lists)))

(define (unzip4 lists)
  "Return four lists: of the first to the fourth element of each of LISTS."
  (values (map first lists) (map second lists) (map third lists) (map fourth lists)))

(define (unzip5 lists)
  "Return five lists: of the first to the fifth element of each of LISTS."
  (values (map first lists) (map second lists) (map third lists) (map fourth lists)
          (map fifth lists)))

(define (alist-cons key value entries)
  "Return the association list ENTRIES with a pair of KEY and VALUE in front."
  (cons (cons key value) entries))

(define (alist-copy entries)
  "Return a copy of the association list ENTRIES, with new pairs for its associations too."
  (map (lambda (entry) (if (pair? entry) (cons (car entry) (cdr entry)) entry))
       (check-list 'alist-copy entries)))
