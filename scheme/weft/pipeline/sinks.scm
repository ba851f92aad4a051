;;; sinks.scm: where results go.

;; OPEN starts one run, and returns an outlet.
(define-record-type sink
  (sink-of open)
  sink?
  (open sink-open))

;; SEND gets each result as soon as it is enqueued, with its lane as the current stream, and must
;; not wait. What it returns goes to DELIVER, in order, once the lane has finished.
(define-record-type outlet
  (make-outlet send deliver finish abandon)
  outlet?
  (send outlet-send)
  (deliver outlet-deliver)
  (finish outlet-finish)
  (abandon outlet-abandon))

(define (nothing . ignored) #f)

(define (delivers? outlet)
  (not (eq? (outlet-deliver outlet) nothing)))

;; Always a copy: a stage may return an array that it overwrites for the next chunk.
(define (download result)
  (if (array? result) (array-copy result 'cpu) (begin (%keep-temporaries) result)))

(define (as-array result)
  (cond ((array? result) result)
        ((or (number? result) (boolean? result)) (list->array result 'device 'cpu))
        (else (error "pipeline-run: the stage must return an array for this sink" result))))

;; Control can leave a run and come back, as it does when a guard passes an error on.
(define (ending-once deliver finish abandon)
  (define open? #t)
  (define (check-open)
    (unless open?
      (error "pipeline-run: a sink was abandoned when control left the run, which cannot go on")))
  (make-outlet download
               (lambda (result) (check-open) (deliver result))
               (lambda () (check-open) (finish) (set! open? #f))
               (lambda () (when open? (set! open? #f) (abandon)))))

(define (make-sink open)
  "Return a sink that has something to do at the end. Each run calls OPEN, which returns three
procedures: one that takes each result as a host array, a thunk for a run that has completed, and a
thunk for one that is left by an error or an escape."
  (unless (procedure? open)
    (error "make-sink: argument 1 must be a procedure" open))
  (sink-of (lambda ()
             (let-values (((deliver finish abandon) (open)))
               (ending-once deliver finish abandon)))))

(define (open-sink sink)
  (cond ((sink? sink) ((sink-open sink)))
        ((procedure? sink) (make-outlet download sink nothing nothing))
        (else (error "pipeline-run: a sink must be a procedure, an array-sink or an npy-sink" sink))))

;; Open SINKS, call PROCEDURE on their outlets, and finish them. If control leaves before that,
;; abandon those that have been opened and not finished.
(define (call-with-outlets sinks procedure)
  (let open ((rest sinks) (opened '()))
    (if (null? rest)
        (let ((outlets (reverse opened)))
          (procedure outlets)
          (for-each (lambda (outlet) ((outlet-finish outlet))) outlets))
        (let ((outlet (open-sink (car rest))))
          (dynamic-wind nothing
                        (lambda () (open (cdr rest) (cons outlet opened)))
                        (outlet-abandon outlet))))))

;; Enqueue a copy of RESULT into OUT from row START on, and return the row after it.
(define (place! out start result)
  (let* ((row-shape (cdr (array-shape out)))
         (shape (array-shape result))
         (rows (cond ((equal? shape row-shape) 1)
                     ((and (pair? shape) (equal? (cdr shape) row-shape)) (car shape))
                     (else (error "array-sink: a result's rows do not match the array's" result out))))
         (end (+ start rows)))
    (when (> end (array-extent out 0))
      (error "array-sink: the results have more rows than the array" end out))
    (unless (eq? (promote-types (array-type result) (array-type out)) (array-type out))
      (error "array-sink: the array's type cannot hold a result's" result out))
    (array-copy! (array-slice out 0 start end) result)
    end))

(define (array-sink out)
  "Return a sink that downloads results straight into the rows of OUT, from the first on. A number,
or a result with one axis fewer than OUT, is one row."
  (check-has-rows "array-sink" out)
  (sink-of
   (lambda ()
     (let ((next 0))
       (define (number->row result)
         (%keep-temporaries)
         (if (number? result)
             (list->array result 'type (array-type out) 'device 'cpu)
             (as-array result)))
       (define (send result)
         (set! next (place! out next (if (array? result) result (number->row result)))))
       (make-outlet send nothing nothing nothing)))))

(define (npy-sink path)
  "Return a sink that writes the results' rows to a NumPy file, which may be larger than memory.
PATH is replaced when the run completes, and stays as it was otherwise."
  (unless (string? path)
    (error "npy-sink: argument 1 must be a string" path))
  (make-sink
   (lambda ()
     (let* ((opened (%npy-sink path))
            (writer (car opened)))
       (values (lambda (result) (%npy-append! writer (as-array result)))
               (lambda () (%npy-finish! writer))
               (lambda () (close-port (cdr opened))))))))
