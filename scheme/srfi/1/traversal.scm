;;; SRFI 1: folding, mapping, filtering and searching. Several lists are walked in step, to the end
;;; of the shortest.

;; (fold-one (item result who items seed) expression): the last value of EXPRESSION.
(define-syntax fold-one
  (syntax-rules ()
    ((_ (item result who items seed) expression)
     (walk-list next (item who items) ((result seed)) result
       (next expression)))))

;; (fold-two (a b result who left right seed) expression): the same for two lists.
(define-syntax fold-two
  (syntax-rules ()
    ((_ (a b result who left right seed) expression)
     (let ((one left) (two right))
       (check-two-lists who one two)
       (let loop ((one one) (two two) (result seed))
         (if (and (pair? one) (pair? two))
             (loop (cdr one) (cdr two) (let ((a (car one)) (b (car two))) expression))
             result))))))

;; (fold-pairs (pair result who items seed) expression): the same for the pairs of one list. Each
;; cdr is taken first, so EXPRESSION may change it.
(define-syntax fold-pairs
  (syntax-rules ()
    ((_ (pair result who items seed) expression)
     (let loop ((pair (check-list who items)) (result seed))
       (if (pair? pair)
           (let ((next (cdr pair))) (loop next expression))
           result)))))

;; Fold over the successive tails of LISTS. Their cdrs are taken first, so STEP may change them.
(define (fold-tails who step seed lists)
  (let loop ((tails (check-lists who lists)) (result seed))
    (if (all-pairs? tails)
        (let ((next (cdrs tails)))
          (loop next (step tails result)))
        result)))

(define (apply-before procedure arguments final)
  (if (and (pair? (cdr arguments)) (null? (cddr arguments)))
      (procedure (car arguments) (cadr arguments) final)
      (apply procedure (append arguments (list final)))))

(define (fold kons knil items . others)
  "Call KONS on each element of ITEMS and the result so far, which starts as KNIL.
With OTHERS, KONS gets an element of every list.
(fold cons '() '(1 2 3)) => (3 2 1)"
  (cond ((null? others) (fold-one (item result 'fold items knil) (kons item result)))
        ((null? (cdr others)) (fold-two (a b result 'fold items (car others) knil) (kons a b result)))
        (else (fold-tails 'fold
                          (lambda (tails result) (apply-before kons (cars tails) result))
                          knil
                          (cons items others)))))

(define (fold-right kons knil items . others)
  "Like fold, but start from the last element.
(fold-right cons '() '(1 2 3)) => (1 2 3)"
  (if (null? others)
      (fold kons knil (reverse (check-list 'fold-right items)))
      (fold (lambda (tails result) (apply-before kons (cars tails) result))
            knil
            (fold-tails 'fold-right cons '() (cons items others)))))

(define (pair-fold kons knil items . others)
  "Like fold, but give KONS each pair of the lists in place of its element."
  (if (null? others)
      (fold-pairs (pair result 'pair-fold items knil) (kons pair result))
      (fold-tails 'pair-fold
                  (lambda (tails result) (apply-before kons tails result))
                  knil
                  (cons items others))))

(define (pair-fold-right kons knil items . others)
  "Like fold-right, but give KONS each pair of the lists in place of its element."
  (fold (lambda (tails result) (apply-before kons tails result))
        knil
        (fold-tails 'pair-fold-right cons '() (cons items others))))

(define (reduce combine identity items)
  "Fold COMBINE over ITEMS, starting from its first element. Return IDENTITY if it is empty."
  (if (more? 'reduce items items)
      (fold-one (item result 'reduce (cdr items) (car items)) (combine item result))
      identity))

(define (reduce-right combine identity items)
  "Like reduce, but start from the last element."
  (reduce combine identity (reverse (check-list 'reduce-right items))))

(define (unfold stop? mapper successor seed . options)
  "Return a list of MAPPER's results on SEED and its successors, until STOP? holds of one.
An optional procedure makes the list's tail from the last seed."
  (let ((make-tail (optional 'unfold options (lambda (seed) '()))))
    (let loop ((seed seed) (head '()))
      (if (stop? seed)
          (append-reverse head (make-tail seed))
          (let ((item (mapper seed)))
            (loop (successor seed) (cons item head)))))))

(define (unfold-right stop? mapper successor seed . options)
  "Like unfold, but build the list from its end, onto an optional tail."
  (let loop ((seed seed) (result (optional 'unfold-right options '())))
    (if (stop? seed)
        result
        (let ((item (mapper seed)))
          (loop (successor seed) (cons item result))))))

(define (count wanted? items . others)
  "Return how many elements of ITEMS, with those of OTHERS in step, satisfy WANTED?."
  (cond ((null? others) (fold-one (item total 'count items 0) (if (wanted? item) (+ total 1) total)))
        ((null? (cdr others))
         (fold-two (a b total 'count items (car others) 0) (if (wanted? a b) (+ total 1) total)))
        (else (fold-tails 'count
                          (lambda (tails total) (if (apply wanted? (cars tails)) (+ total 1) total))
                          0
                          (cons items others)))))

(define (map-as who procedure items others)
  (apply map procedure (check-lists who (cons items others))))

(define (append-map procedure items . others)
  "Like map, but PROCEDURE returns lists, which are appended."
  (let ((lists (if (null? others)
                   (fold-one (item lists 'append-map items '()) (cons (procedure item) lists))
                   (reverse (map-as 'append-map procedure items others)))))
    (reduce append '() lists)))

(define (append-map! procedure items . others)
  "Like append-map, but link the pairs of the lists that PROCEDURE returns."
  (concatenate! (map-as 'append-map! procedure items others)))

(define (map! procedure items . others)
  "Like map, but store the results in ITEMS and return it."
  (if (null? others)
      (fold-pairs (pair result 'map! items #f) (set-car! pair (procedure (car pair))))
      (fold-tails 'map!
                  (lambda (tails result) (set-car! (car tails) (apply procedure (cars tails))))
                  #f
                  (cons items others)))
  items)

(define (pair-for-each procedure items . others)
  "Like for-each, but give PROCEDURE each pair of the lists in place of its element."
  (if (null? others)
      (fold-pairs (pair result 'pair-for-each items #f) (begin (procedure pair) #f))
      (fold-tails 'pair-for-each (lambda (tails result) (apply procedure tails) #f) #f (cons items others)))
  (if #f #f))

(define (filter-map procedure items . others)
  "Like map, but leave out the results that are #f."
  (if (null? others)
      (reverse (fold-one (item kept 'filter-map items '())
                 (let ((result (procedure item)))
                   (if result (cons result kept) kept))))
      (filter values (map-as 'filter-map procedure items others))))

(define (filter wanted? items)
  "Return a list of the elements of ITEMS that satisfy WANTED?, in order."
  (reverse (fold-one (item kept 'filter items '()) (if (wanted? item) (cons item kept) kept))))

(define (remove unwanted? items)
  "Return a list of the elements of ITEMS that do not satisfy UNWANTED?, in order."
  (reverse (fold-one (item kept 'remove items '()) (if (unwanted? item) kept (cons item kept)))))

(define (partition wanted? items)
  "Return two lists: of the elements of ITEMS that satisfy WANTED?, and of the others."
  (walk-list next (item 'partition items) ((in '()) (out '())) (values (reverse in) (reverse out))
    (if (wanted? item) (next (cons item in) out) (next in (cons item out)))))

(define (filter! wanted? items)
  "Like filter, but relink the pairs of ITEMS."
  (let ((front (cons #f (check-list 'filter! items))))
    (let loop ((kept front) (rest items))
      (cond ((not (pair? rest)) (cdr front))
            ((wanted? (car rest)) (loop rest (cdr rest)))
            (else (set-cdr! kept (cdr rest))
                  (loop kept (cdr rest)))))))

(define (remove! unwanted? items)
  "Like remove, but relink the pairs of ITEMS."
  (filter! (lambda (item) (not (unwanted? item))) items))

(define partition! "Like partition, but ITEMS may be changed." partition)

;;; Searching. A circular list is searched for ever if nothing in it is wanted.

(define-syntax search
  (syntax-rules ()
    ((_ (item who items) test)
     (let loop ((rest items))
       (if (and (more? who rest items) (not (let ((item (car rest))) test)))
           (loop (cdr rest))
           rest)))))

(define (find-tail wanted? items)
  "Return the first tail of ITEMS whose car satisfies WANTED?, or #f."
  (let ((rest (search (item 'find-tail items) (wanted? item))))
    (and (pair? rest) rest)))

(define (find wanted? items)
  "Return the first element of ITEMS that satisfies WANTED?, or #f."
  (let ((rest (search (item 'find items) (wanted? item))))
    (and (pair? rest) (car rest))))

(define (drop-while unwanted? items)
  "Return ITEMS without its leading elements that satisfy UNWANTED?."
  (search (item 'drop-while items) (not (unwanted? item))))

(define (split-while who wanted? items receiver)
  (let loop ((rest items) (count 0))
    (if (and (more? who rest items) (wanted? (car rest)))
        (loop (cdr rest) (+ count 1))
        (receiver (head-of who items count) rest))))

(define (take-while wanted? items)
  "Return a list of the leading elements of ITEMS that satisfy WANTED?."
  (split-while 'take-while wanted? items (lambda (head rest) head)))

(define (span wanted? items)
  "Return two values: a list of the leading elements of ITEMS that satisfy WANTED?, and the rest."
  (split-while 'span wanted? items values))

(define (break stop? items)
  "Return two values: a list of the elements of ITEMS before one satisfies STOP?, and the rest."
  (split-while 'break (lambda (item) (not (stop? item))) items values))

(define take-while! "Like take-while, but ITEMS may be changed." take-while)
(define span! "Like span, but ITEMS may be changed." span)
(define break! "Like break, but ITEMS may be changed." break)

(define (all-have-more? who tails)
  (or (null? tails)
      (let ((rest (car tails)))
        (and (more? who rest rest) (all-have-more? who (cdr tails))))))

;; CONNECTIVE is `or' or `and'. The call on the last elements is a tail call.
(define-syntax quantify
  (syntax-rules ()
    ((_ who connective test items others)
     (if (null? others)
         (if (more? who items items)
             (let loop ((item (car items)) (rest (cdr items)))
               (if (null? rest)
                   (test item)
                   (connective (test item)
                               (and (more? who rest items) (loop (car rest) (cdr rest))))))
             (connective))
         (if (all-have-more? who (cons items others))
             (let loop ((tails (cons items others)))
               (let ((next (cdrs tails)))
                 (if (all-have-more? who next)
                     (connective (apply test (cars tails)) (loop next))
                     (apply test (cars tails)))))
             (connective))))))

(define (any test items . others)
  "Return the first true result of TEST on the elements of ITEMS and OTHERS in step, or #f."
  (quantify 'any or test items others))

(define (every test items . others)
  "Return #f if TEST does on any elements of ITEMS and OTHERS in step, or else its last result."
  (quantify 'every and test items others))

(define (list-index wanted? items . others)
  "Return the first index where the elements of ITEMS and OTHERS satisfy WANTED?, or #f."
  (if (null? others)
      (let loop ((rest items) (i 0))
        (and (more? 'list-index rest items)
             (if (wanted? (car rest)) i (loop (cdr rest) (+ i 1)))))
      (let loop ((tails (cons items others)) (i 0))
        (and (all-have-more? 'list-index tails)
             (if (apply wanted? (cars tails)) i (loop (cdrs tails) (+ i 1)))))))
