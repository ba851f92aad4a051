;;; (srfi 69): hash tables.
;;;
;;; A table on eq?, eqv?, equal? or string=? is a primitive one, which keeps its keys in the order
;;; of their insertion. Any other maps hash codes to association lists in a primitive table.
(define-library (srfi 69)
  (export make-hash-table hash-table? alist->hash-table
          hash-table-equivalence-function hash-table-hash-function
          hash-table-ref hash-table-ref/default hash-table-set! hash-table-delete!
          hash-table-exists? hash-table-update! hash-table-update!/default
          hash-table-size hash-table-keys hash-table-values hash-table-walk hash-table-fold
          hash-table->alist hash-table-copy hash-table-merge!
          hash string-hash string-ci-hash hash-by-identity)
  (import (weft core) (weft primitives) (weft base arguments) (weft base sequences))
  (begin
    ;; PROCEDURES is a pair of the equivalence and the hash function, as in a primitive table.
    (define-record-type hash-table
      (custom-table procedures code-of buckets size)
      custom?
      (procedures custom-procedures)
      (code-of custom-code-of)
      (buckets custom-buckets)
      (size custom-size set-custom-size!))

    (define absent (list 'absent))

    (define (string-ci-hash text . bound)
      "Return an integer from 0 to below BOUND that is the same for string-ci=? strings."
      (apply string-hash (string-foldcase text) bound))

    (define (number-hash number . bound)
      (apply hash (if (finite? number) (exact number) (real-part number)) bound))

    (define (default-hash same?)
      (cond ((eq? same? eq?) hash-by-identity)
            ((eq? same? string=?) string-hash)
            ((eq? same? string-ci=?) string-ci-hash)
            ((eq? same? =) number-hash)
            ((eq? same? char-ci=?) (lambda (char . bound) (apply hash (char-foldcase char) bound)))
            (else hash)))

    (define (make-hash-table . options)
      "(make-hash-table [same? [hash]])
Return an empty table whose keys are compared by SAME?, or else by equal?.
HASH takes a key, and a bound if it has a parameter for one, and returns an exact integer."
      (let* ((same? (if (pair? options) (car options) equal?))
             (code-of (if (and (pair? options) (pair? (cdr options)))
                          (cadr options)
                          (default-hash same?)))
             (kind (table-kind same?)))
        (unless (procedure? same?) (reject 'make-hash-table "an equivalence procedure" same?))
        (unless (procedure? code-of) (reject 'make-hash-table "a hash procedure" code-of))
        (if kind
            (%make-hash-table kind (cons same? code-of))
            (custom-table (cons same? code-of)
                          (if (%takes-two-arguments? code-of)
                              (lambda (key) (code-of key 4294967291))
                              code-of)
                          (%make-hash-table 1 #f)
                          0))))

    (define (hash-table? object)
      "Return whether OBJECT is a hash table."
      (or (%hash-table? object) (custom? object)))

    (define (check-table who table)
      (if (hash-table? table) table (reject who "a hash table" table)))

    (define (procedures-of who table)
      (if (custom? (check-table who table)) (custom-procedures table) (%hash-table-owner table)))

    (define (hash-table-equivalence-function table)
      "Return the procedure that compares the keys of TABLE."
      (car (procedures-of 'hash-table-equivalence-function table)))

    (define (hash-table-hash-function table)
      "Return the hash function of TABLE."
      (cdr (procedures-of 'hash-table-hash-function table)))

    (define (alist->hash-table entries . options)
      "Return a table of the association list ENTRIES, where the first of equal keys counts.
OPTIONS are those of make-hash-table."
      (let ((table (apply make-hash-table options)))
        (for-each (lambda (entry)
                    (unless (pair? entry) (reject 'alist->hash-table "a list of pairs" entries))
                    (unless (hash-table-exists? table (car entry))
                      (hash-table-set! table (car entry) (cdr entry))))
                  (check-list 'alist->hash-table entries))
        table))

    ;;; Tables with the user's procedures

    (define (bucket-at table code)
      (%hash-table-ref (custom-buckets table) code '()))

    (define (entry-in table bucket key)
      (let ((same? (car (custom-procedures table))))
        (let loop ((rest bucket))
          (and (pair? rest)
               (if (same? key (caar rest)) (car rest) (loop (cdr rest)))))))

    (define (custom-entry table key)
      (entry-in table (bucket-at table ((custom-code-of table) key)) key))

    (define (custom-ref table key default)
      (let ((entry (custom-entry table key)))
        (if entry (cdr entry) default)))

    (define (replace-bucket! table code bucket growth)
      (if (null? bucket)
          (%hash-table-delete! (custom-buckets table) code)
          (%hash-table-update! (custom-buckets table) code bucket))
      (set-custom-size! table (+ (custom-size table) growth)))

    (define (custom-set! table key value)
      (let* ((code ((custom-code-of table) key))
             (bucket (bucket-at table code))
             (entry (entry-in table bucket key)))
        (if entry
            (set-cdr! entry value)
            (replace-bucket! table code (cons (cons key value) bucket) 1))))

    ;; A removed entry is marked, for an update that may still hold it.
    (define (custom-delete! table key)
      (define (without entry bucket)
        (if (eq? (car bucket) entry)
            (cdr bucket)
            (cons (car bucket) (without entry (cdr bucket)))))
      (let* ((code ((custom-code-of table) key))
             (bucket (bucket-at table code))
             (entry (entry-in table bucket key)))
        (when entry
          (replace-bucket! table code (without entry bucket) -1)
          (set-cdr! entry absent))))

    (define (custom->vector table)
      (let ((flat '()))
        (hash-table-walk (custom-buckets table)
                         (lambda (code bucket)
                           (for-each (lambda (entry)
                                       (set! flat (cons (cdr entry) (cons (car entry) flat))))
                                     bucket)))
        (list->vector (reverse flat))))

    ;;; Single keys

    (define-syntax lookup
      (syntax-rules ()
        ((_ table key default)
         (if (custom? table) (custom-ref table key default) (%hash-table-ref table key default)))))

    ;; FALLBACK is evaluated only if KEY has no value.
    (define-syntax update!
      (syntax-rules ()
        ((_ table key change fallback)
         (if (custom? table)
             (let* ((entry (custom-entry table key))
                    (value (change (if entry (cdr entry) fallback))))
               (if (and entry (not (eq? (cdr entry) absent)))
                   (set-cdr! entry value)
                   (custom-set! table key value)))
             (let ((old (%hash-table-ref table key absent)))
               (%hash-table-update! table key (change (if (eq? old absent) fallback old))))))))

    (define (missing who key options)
      (let ((fail (optional who options #f)))
        (if fail (fail) (error (string-append (symbol->string who) ": key not found") key))))

    (define (hash-table-ref table key . fail)
      "Return the value of KEY in TABLE. If it has none, call the thunk FAIL or raise an error."
      (let ((value (lookup table key absent)))
        (if (eq? value absent) (missing 'hash-table-ref key fail) value)))

    (define (hash-table-ref/default table key default)
      "Return the value of KEY in TABLE, or DEFAULT if it has none."
      (lookup table key default))

    (define (hash-table-exists? table key)
      "Return whether KEY has a value in TABLE."
      (not (eq? (lookup table key absent) absent)))

    (define (hash-table-set! table key value)
      "Give KEY the VALUE in TABLE."
      (if (custom? table) (custom-set! table key value) (%hash-table-set! table key value)))

    (define (hash-table-delete! table key)
      "Remove KEY from TABLE, if it is there."
      (if (custom? table) (custom-delete! table key) (%hash-table-delete! table key)))

    (define (hash-table-update! table key change . fail)
      "Give KEY the result of CHANGE on its value in TABLE.
If it has none, CHANGE gets the result of the thunk FAIL, or an error is raised."
      (update! table key change (missing 'hash-table-update! key fail)))

    (define (hash-table-update!/default table key change default)
      "Give KEY the result of CHANGE on its value in TABLE, or on DEFAULT if it has none."
      (update! table key change default))

    ;;; Whole tables. A walk sees the table as it was at the start, so it may change the table.

    (define (flatten who table)
      (if (custom? (check-table who table)) (custom->vector table) (%hash-table->vector table)))

    (define (fold-entries who table kons knil)
      (let ((flat (flatten who table)))
        (let loop ((i 0) (result knil))
          (if (< i (vector-length flat))
              (loop (+ i 2) (kons (vector-ref flat i) (vector-ref flat (+ i 1)) result))
              result))))

    (define (map-entries who table procedure)
      (let ((flat (flatten who table)))
        (let loop ((i (- (vector-length flat) 2)) (result '()))
          (if (< i 0)
              result
              (loop (- i 2)
                    (cons (procedure (vector-ref flat i) (vector-ref flat (+ i 1))) result))))))

    (define (hash-table-size table)
      "Return the number of keys in TABLE."
      (if (custom? table) (custom-size table) (%hash-table-size table)))

    (define (hash-table-keys table)
      "Return a list of the keys of TABLE."
      (map-entries 'hash-table-keys table (lambda (key value) key)))

    (define (hash-table-values table)
      "Return a list of the values of TABLE, in the order of hash-table-keys."
      (map-entries 'hash-table-values table (lambda (key value) value)))

    (define (hash-table->alist table)
      "Return an association list of the keys and values of TABLE."
      (map-entries 'hash-table->alist table cons))

    (define (hash-table-walk table procedure)
      "Call PROCEDURE on each key of TABLE and its value."
      (fold-entries 'hash-table-walk table
                    (lambda (key value result) (procedure key value) result)
                    (if #f #f)))

    (define (hash-table-fold table kons knil)
      "Call KONS on each key of TABLE, its value and the result so far, which starts as KNIL."
      (fold-entries 'hash-table-fold table kons knil))

    (define (hash-table-merge! table other)
      "Give TABLE every key of the table OTHER with its value there, and return TABLE."
      (fold-entries 'hash-table-merge! other
                    (lambda (key value table) (hash-table-set! table key value) table)
                    (check-table 'hash-table-merge! table)))

    (define (hash-table-copy table . mutable?)
      "Return a new table with the procedures, keys and values of TABLE."
      (if (custom? table)
          (hash-table-merge! (make-hash-table (hash-table-equivalence-function table)
                                              (hash-table-hash-function table))
                             table)
          (%hash-table-copy table)))))
