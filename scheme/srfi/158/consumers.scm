;;; SRFI 158: consuming generators, and accumulators.

(define (generator-fold kons knil source . others)
  "Call KONS on each item of SOURCE, those of OTHERS in step, and the result so far, from KNIL on."
  (if (null? others)
      (let loop ((result knil))
        (let ((item (source)))
          (if (eof-object? item) result (loop (kons item result)))))
      (generator-fold (lambda (items result) (apply kons (append items (list result))))
                      knil
                      (zipped (cons source others)))))

(define (limited who source limit)
  (let ((limit (optional who limit #f)))
    (if limit (gtake source (check-count who limit)) source)))

;; A list of PROCEDURE's results on the items of SOURCE. It changes no pair, so a continuation that is
;; entered again leaves an earlier result alone.
(define (gather procedure source)
  (let loop ((results '()))
    (let ((item (source)))
      (if (eof-object? item) (reverse results) (loop (cons (procedure item) results))))))

(define (items-of who source limit)
  (gather (lambda (item) item) (limited who source limit)))

(define (generator->reverse-list source . k)
  "Return a list of the items of SOURCE, or of its first K, last first."
  (generator-fold cons '() (limited 'generator->reverse-list source k)))

(define (generator->list source . k)
  "Return a list of the items of SOURCE, or of its first K."
  (items-of 'generator->list source k))

(define (generator->vector source . k)
  "Return a vector of the items of SOURCE, or of its first K."
  (list->vector (items-of 'generator->vector source k)))

(define (generator->string source . k)
  "Return a string of the characters that SOURCE yields, or of its first K."
  (list->string (items-of 'generator->string source k)))

(define (generator->vector! items at source)
  "Store the items of SOURCE in the vector ITEMS from index AT until it is full. Return how many."
  (let ((size (check-vector 'generator->vector! items)))
    (check-range 'generator->vector! at size size)
    (generator-fold (lambda (item count) (vector-set! items (+ at count) item) (+ count 1))
                    0
                    (gtake source (- size at)))))

(define (generator-for-each procedure source . others)
  "Call PROCEDURE on each item of SOURCE, and on those of OTHERS in step."
  (if (null? others)
      (generator-fold (lambda (item result) (procedure item) result) (if #f #f) source)
      (generator-for-each (lambda (items) (apply procedure items)) (zipped (cons source others)))))

(define (generator-map->list procedure source . others)
  "Return a list of PROCEDURE's results on the items of SOURCE, and of OTHERS in step."
  (if (null? others)
      (gather procedure source)
      (gather (lambda (items) (apply procedure items)) (zipped (cons source others)))))

(define (generator-any test source)
  "Return the first true result of TEST on an item of SOURCE, or #f."
  (let ((item (source)))
    (and (not (eof-object? item))
         (or (test item) (generator-any test source)))))

(define (generator-find wanted? source)
  "Return the first item of SOURCE that satisfies WANTED?, or #f."
  (let ((item ((gfilter wanted? source))))
    (and (not (eof-object? item)) item)))

(define (generator-every test source)
  "Return #f if TEST does on an item of SOURCE, or else its last result."
  (let loop ((result #t))
    (and result
         (let ((item (source)))
           (if (eof-object? item) result (loop (test item)))))))

(define (generator-count wanted? source)
  "Return how many items of SOURCE satisfy WANTED?."
  (generator-fold (lambda (item count) (if (wanted? item) (+ count 1) count)) 0 source))

(define (generator-unfold source unfold . arguments)
  "Return the collection that UNFOLD, a procedure like SRFI 1's, makes of the items of SOURCE."
  (apply unfold eof-object? (lambda (item) item) (lambda (item) (source)) (source) arguments))

;;; Accumulators

(define (make-accumulator kons knil finish)
  "Return an accumulator that folds KONS over its items from KNIL on, and gives FINISH the result."
  (let ((state knil))
    (lambda (item)
      (if (eof-object? item) (finish state) (set! state (kons item state))))))

(define (collector convert)
  (make-accumulator cons '() (lambda (items) (convert (reverse items)))))

(define (filler store! items at)
  (make-accumulator (lambda (item i) (store! items i item) (+ i 1)) at (lambda (i) items)))

(define (count-accumulator)
  "Return an accumulator whose result is the number of its items."
  (make-accumulator (lambda (item count) (+ count 1)) 0 values))

(define (list-accumulator)
  "Return an accumulator whose result is a list of its items."
  (collector values))

(define (reverse-list-accumulator)
  "Return an accumulator whose result is a list of its items, last first."
  (make-accumulator cons '() values))

(define (vector-accumulator)
  "Return an accumulator whose result is a vector of its items."
  (collector list->vector))

(define (reverse-vector-accumulator)
  "Return an accumulator whose result is a vector of its items, last first."
  (make-accumulator cons '() list->vector))

(define (vector-accumulator! items at)
  "Return an accumulator that stores its items in the vector ITEMS from index AT on."
  (filler vector-set! items at))

(define (string-accumulator)
  "Return an accumulator whose result is a string of its characters."
  (collector list->string))

(define (bytevector-accumulator)
  "Return an accumulator whose result is a bytevector of its bytes."
  (collector list->u8vector))

(define (bytevector-accumulator! bytes at)
  "Return an accumulator that stores its bytes in the bytevector BYTES from index AT on."
  (filler bytevector-u8-set! bytes at))

(define (sum-accumulator)
  "Return an accumulator whose result is the sum of its numbers."
  (make-accumulator + 0 values))

(define (product-accumulator)
  "Return an accumulator whose result is the product of its numbers."
  (make-accumulator * 1 values))
