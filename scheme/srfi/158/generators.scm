;;; SRFI 158: making generators, from data and from other generators.

(define eof (eof-object))

;; Bind ITEM to the next item of SOURCE and evaluate BODY, or return the end-of-file object.
(define-syntax with-next
  (syntax-rules ()
    ((_ (item source) body ...)
     (let ((item (source)))
       (if (eof-object? item) item (begin body ...))))))

(define (list->generator items)
  "Return a generator of the elements of the list ITEMS."
  (let ((rest items))
    (lambda ()
      (if (more? 'list->generator rest items)
          (let ((item (car rest)))
            (set! rest (cdr rest))
            item)
          eof))))

(define (generator . items)
  "Return a generator of the ITEMS."
  (list->generator items))

(define (circular-generator item . others)
  "Return a generator that repeats its arguments for ever."
  (list->generator (apply circular-list item others)))

;; Each number is computed from START, so that inexact steps do not pile up errors.
(define (progression start step done?)
  (let ((start (if (exact? step) start (inexact start))) (i 0))
    (lambda ()
      (let ((number (if (= i 0) start (+ start (* i step)))))
        (cond ((done? i number) eof)
              (else (set! i (+ i 1))
                    number))))))

(define (make-iota-generator count . options)
  "Return a generator of COUNT numbers. The optional arguments are the first, 0, and the step, 1."
  (let-optionals 'make-iota-generator options ((start 0) (step 1))
    (progression start step (lambda (i number) (>= i count)))))

(define (make-range-generator start . options)
  "Return a generator of numbers from START. The optional arguments are a bound that they stay
below, and the step, 1."
  (let-optionals 'make-range-generator options ((end #f) (step 1))
    (progression start step (lambda (i number) (and end (>= number end))))))

(define (make-coroutine-generator procedure)
  "Return a generator of what PROCEDURE gives to its argument, a procedure that suspends it."
  ;; The car of each is where that side goes on.
  (define consumer (list #f))
  (define producer
    (list (lambda (ignored)
            (procedure yield)
            (set-car! producer (lambda (ignored) eof))
            ((car consumer) eof))))
  (define (yield item) (%suspend! producer (car consumer) item))
  (lambda () (%suspend! consumer (car producer) (if #f #f))))

(define (make-for-each-generator for-each collection)
  "Return a generator of the items that (FOR-EACH procedure COLLECTION) visits."
  (make-coroutine-generator (lambda (yield) (for-each yield collection))))

(define (indexed ref items first stop step)
  (let ((i first))
    (lambda ()
      (if (= i stop)
          eof
          (let ((item (ref items i)))
            (set! i (+ i step))
            item)))))

(define (vector->generator items . range)
  "Return a generator of the elements of the vector ITEMS, from an optional start to an end."
  (let-range 'vector->generator range (start end (check-vector 'vector->generator items))
    (indexed vector-ref items start end 1)))

(define (reverse-vector->generator items . range)
  "Return a generator of the elements of ITEMS from an optional start to an end, last first."
  (let-range 'reverse-vector->generator range
             (start end (check-vector 'reverse-vector->generator items))
    (indexed vector-ref items (- end 1) (- start 1) -1)))

(define (string->generator text . range)
  "Return a generator of the characters of TEXT, from an optional start to an end."
  (let-range 'string->generator range (start end (string-length text))
    (indexed string-ref text start end 1)))

(define (bytevector->generator bytes . range)
  "Return a generator of the elements of BYTES, from an optional start to an end."
  (let-range 'bytevector->generator range (start end (bytevector-length bytes))
    (indexed bytevector-u8-ref bytes start end 1)))

;; SOURCE, which is not called again once it has ended.
(define (until-end source)
  (lambda ()
    (let ((item (source)))
      (when (eof-object? item) (set! source eof-object))
      item)))

(define (make-unfold-generator stop? mapper successor seed)
  "Return a generator of MAPPER's results on SEED and its successors, until STOP? holds of one."
  (until-end (lambda ()
               (if (stop? seed)
                   eof
                   (let ((item (mapper seed)))
                     (set! seed (successor seed))
                     item)))))

;;; Operations. None takes an item from its source before one is asked of it.

(define (gappend . sources)
  "Return a generator of the items of each of SOURCES in turn."
  (lambda ()
    (let loop ()
      (cond ((null? sources) eof)
            ((null? (cdr sources)) ((car sources)))
            (else (let ((item ((car sources))))
                    (cond ((eof-object? item)
                           (set! sources (cdr sources))
                           (loop))
                          (else item))))))))

(define (gcons* first . others)
  "Return a generator of all the arguments but the last, and then of the last one's items."
  (let ((arguments (cons first others)))
    (gappend (list->generator (drop-right arguments 1)) (last arguments))))

(define (gflatten source)
  "Return a generator of the elements of each list that SOURCE yields."
  (let ((rest '()))
    (lambda ()
      (let loop ()
        (if (more? 'gflatten rest rest)
            (let ((item (car rest)))
              (set! rest (cdr rest))
              item)
            (with-next (items source)
              (set! rest items)
              (loop)))))))

(define (ggroup source k . padding)
  "Return a generator of lists of K items of SOURCE. The last is short, or filled with PADDING."
  (check-count 'ggroup k)
  (lambda ()
    (let ((group (generator->list source k)))
      (cond ((null? group) eof)
            ((null? padding) group)
            (else (append group (make-list (- k (length group)) (car padding))))))))

(define (merge-two less? left right)
  (let* ((wanted (list 'wanted)) (a wanted) (b wanted))
    (lambda ()
      (when (eq? a wanted) (set! a (left)))
      (when (eq? b wanted) (set! b (right)))
      (cond ((and (eof-object? a) (eof-object? b)) eof)
            ((or (eof-object? a) (and (not (eof-object? b)) (less? b a)))
             (let ((item b)) (set! b wanted) item))
            (else (let ((item a)) (set! a wanted) item))))))

(define (gmerge less? source . others)
  "Return a generator of the items of the sorted generators in the order of LESS?."
  (define (pair-up sources)
    (if (or (null? sources) (null? (cdr sources)))
        sources
        (cons (merge-two less? (car sources) (cadr sources)) (pair-up (cddr sources)))))
  (do ((sources (cons source others) (pair-up sources)))
      ((null? (cdr sources)) (car sources))))

;; A generator of lists with an item of each of SOURCES.
(define (zipped sources)
  (lambda ()
    (let loop ((rest sources) (items '()))
      (if (null? rest)
          (reverse items)
          (with-next (item (car rest))
            (loop (cdr rest) (cons item items)))))))

(define (gmap procedure source . others)
  "Return a generator of PROCEDURE's results on the items of SOURCE, and of OTHERS in step."
  (cond ((null? others) (lambda () (with-next (item source) (procedure item))))
        ((null? (cdr others))
         (lambda () (with-next (a source) (with-next (b (car others)) (procedure a b)))))
        (else (gmap (lambda (items) (apply procedure items)) (zipped (cons source others))))))

(define (gcombine procedure seed source . others)
  "Like gmap, but PROCEDURE takes the SEED last, and returns an item and the next seed."
  (gmap (lambda (items)
          (let-values (((item next) (apply procedure (append items (list seed)))))
            (set! seed next)
            item))
        (zipped (cons source others))))

(define (gfilter wanted? source)
  "Return a generator of the items of SOURCE that satisfy WANTED?."
  (lambda ()
    (let loop ()
      (with-next (item source)
        (if (wanted? item) item (loop))))))

(define (gremove unwanted? source)
  "Return a generator of the items of SOURCE that do not satisfy UNWANTED?."
  (gfilter (lambda (item) (not (unwanted? item))) source))

(define (gstate-filter procedure seed source)
  "Like gfilter, but PROCEDURE takes an item and the SEED, and returns a boolean and the next seed."
  (gfilter (lambda (item)
             (let-values (((wanted? next) (procedure item seed)))
               (set! seed next)
               wanted?))
           source))

(define (gtake source k . padding)
  "Return a generator of the first K items of SOURCE. PADDING stands for any that are missing."
  (let ((left (check-count 'gtake k)) (filler (optional 'gtake padding eof)))
    (lambda ()
      (cond ((= left 0) eof)
            (else (set! left (- left 1))
                  (let ((item (source)))
                    (if (eof-object? item) filler item)))))))

(define (gdrop source k)
  "Return a generator of the items of SOURCE after its first K."
  (let ((left (check-count 'gdrop k)))
    (gdrop-while (lambda (item) (set! left (- left 1)) (>= left 0)) source)))

(define (gtake-while wanted? source)
  "Return a generator of the leading items of SOURCE that satisfy WANTED?."
  (until-end (lambda () (with-next (item source) (if (wanted? item) item eof)))))

(define (gdrop-while unwanted? source)
  "Return a generator of the items of SOURCE after the leading ones that satisfy UNWANTED?."
  (let ((started? #f))
    (gfilter (lambda (item)
               (unless started? (set! started? (not (unwanted? item))))
               started?)
             source)))

(define (gdelete object source . same?)
  "Return a generator of the items of SOURCE that differ from OBJECT, by equal? or SAME?."
  (let ((same? (optional 'gdelete same? equal?)))
    (gremove (lambda (item) (same? object item)) source)))

(define (gdelete-neighbor-dups source . same?)
  "Return a generator of the first of each run of like items of SOURCE, by equal? or SAME?."
  (let ((same? (optional 'gdelete-neighbor-dups same? equal?)))
    (gstate-filter (lambda (item kept)
                     (if (and (not (eof-object? kept)) (same? kept item))
                         (values #f kept)
                         (values #t item)))
                   eof
                   source)))

(define (gindex source indices)
  "Return a generator of the items of SOURCE at the increasing indices that INDICES yields."
  (let ((position 0))
    (until-end
     (lambda ()
       (with-next (index indices)
         (when (< (check-count 'gindex index) position)
           (reject 'gindex "increasing indices" index))
         (let loop ()
           (with-next (item source)
             (set! position (+ position 1))
             (if (> position index) item (loop)))))))))

(define (gselect source truths)
  "Return a generator of the items of SOURCE for which TRUTHS, in step, yields a true value."
  (lambda ()
    (let loop ()
      (with-next (item source)
        (with-next (wanted? truths)
          (if wanted? item (loop)))))))
