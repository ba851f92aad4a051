;;; SRFI 1: deletion, and lists as sets.
;;;
;;; Long lists that are compared as a primitive hash table does go through one, in linear time.

(define (delete object items . same?)
  "Return ITEMS without the elements that are the same as OBJECT, by equal? or the optional SAME?."
  (let ((same? (optional 'delete same? equal?)))
    (reverse (fold-one (item kept 'delete items '()) (if (same? object item) kept (cons item kept))))))

(define (delete! object items . same?)
  "Like delete, but relink the pairs of ITEMS."
  (let ((same? (optional 'delete! same? equal?)))
    (remove! (lambda (item) (same? object item)) (check-list 'delete! items))))

(define (alist-delete key entries . same?)
  "Return ENTRIES without the pairs whose car is the same as KEY, by equal? or the optional SAME?."
  (let ((same? (optional 'alist-delete same? equal?)))
    (remove (lambda (entry) (same? key (car entry))) (check-list 'alist-delete entries))))

(define (compares? same? items)
  (cond ((eq? same? char=?) (every char? items))
        ((eq? same? string=?) (every string? items))
        (else #t)))

;; A table that holds ITEMS, in which to look for PROBES. It is #f if SAME? has none, if SIZE elements
;; are too few to gain by one, or if SAME? would refuse an element, which it is left to report.
(define (table-of same? size items probes)
  (let ((kind (and (> size 16) (table-kind same?))))
    (and kind
         (compares? same? items)
         (compares? same? probes)
         (let ((table (%make-hash-table kind #f)))
           (for-each (lambda (item) (%hash-table-set! table item #t)) items)
           table))))

;; A predicate for membership in SET, to be used on the elements of PROBES.
(define (membership same? set probes)
  (let ((table (table-of same? (min (length set) (length probes)) set probes)))
    (if table
        (lambda (item) (%hash-table-ref table item #f))
        (lambda (item) (member item set same?)))))

;; SET with each of ITEMS that it lacks put in front.
(define (adjoin same? set items)
  (let ((table (table-of same? (length items) set items)))
    (fold (lambda (item set)
            (cond ((if table
                       (%hash-table-ref table item #f)
                       (any (lambda (old) (same? old item)) set))
                   set)
                  (else (when table (%hash-table-set! table item #t))
                        (cons item set))))
          set
          items)))

(define (delete-duplicates items . same?)
  "Return ITEMS with only the first of the elements that are the same, by equal? or SAME?."
  (reverse (adjoin (optional 'delete-duplicates same? equal?)
                   '()
                   (check-list 'delete-duplicates items))))

(define (subset? same? left right)
  (or (eq? left right) (and (every (membership same? right left) left) #t)))

(define (flip same?)
  (if (table-kind same?) same? (lambda (a b) (same? b a))))

(define (lset<= same? . sets)
  "Return whether each of SETS is a subset of the next, comparing elements by SAME?."
  (chain? (lambda (left right) (subset? same? left right)) sets))

(define (lset= same? . sets)
  "Return whether SETS all have the same elements, comparing them by SAME?."
  (chain? (lambda (left right) (and (subset? same? left right) (subset? (flip same?) right left)))
          sets))

(define (lset-adjoin same? set . items)
  "Return SET with those of ITEMS that it lacks put in front."
  (adjoin same? set items))

(define (lset-union same? . sets)
  "Return the elements that are in any of SETS, comparing them by SAME?."
  (reduce (lambda (set union)
            (cond ((null? union) set)
                  ((eq? set union) union)
                  (else (adjoin same? union set))))
          '()
          sets))

(define (lset-intersection same? set . others)
  "Return the elements of SET that are in all of OTHERS, comparing them by SAME?."
  (fold (lambda (other kept) (filter (membership same? other kept) kept)) set others))

(define (lset-difference same? set . others)
  "Return the elements of SET that are in none of OTHERS, comparing them by SAME?."
  (fold (lambda (other kept) (remove (membership same? other kept) kept)) set others))

(define (lset-xor same? . sets)
  "Return the elements that are in an odd number of SETS, comparing them by SAME?."
  (reduce (lambda (set result)
            (append-reverse (lset-difference same? result set) (lset-difference same? set result)))
          '()
          sets))

(define (lset-diff+intersection same? set . others)
  "Return two lists: of the elements of SET that are in none of OTHERS, and of the rest."
  (let ((shared? (membership same? (concatenate others) set)))
    (partition (lambda (item) (not (shared? item))) set)))

(define delete-duplicates! "Like delete-duplicates, but ITEMS may be changed." delete-duplicates)
(define alist-delete! "Like alist-delete, but ENTRIES may be changed." alist-delete)
(define lset-union! "Like lset-union, but SETS may be changed." lset-union)
(define lset-intersection! "Like lset-intersection, but SET may be changed." lset-intersection)
(define lset-difference! "Like lset-difference, but SET may be changed." lset-difference)
(define lset-xor! "Like lset-xor, but SETS may be changed." lset-xor)
(define lset-diff+intersection!
  "Like lset-diff+intersection, but SET may be changed."
  lset-diff+intersection)
