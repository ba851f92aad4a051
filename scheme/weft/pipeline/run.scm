;;; run.scm: the loop that keeps the lanes busy.

;; Three lanes hold an upload, a stage and a download. The fourth is queued behind them, so that
;; the link does not stand idle while the host wakes up.
(define most-lanes 4)
;; Where no results wait on the host, a longer queue costs nothing, and keeps a GPU busy through a
;; collection.
(define long-depth 12)
(define greatest-depth 64)

;; An association list from devices to their streams. Runs share them, because libraries keep
;; state for each stream that they have seen.
(define known-streams '())

(define (lane-streams target lanes)
  (unless (assq target known-streams)
    (set! known-streams (cons (list target) known-streams)))
  (let ((entry (assq target known-streams)))
    (do ((count (length (cdr entry)) (+ count 1)))
        ((>= count lanes) (list->vector (list-tail (cdr entry) (- count lanes))))
      (set-cdr! entry (cons (make-stream target) (cdr entry))))))

(define (fail who message . irritants)
  (apply error (string-append (symbol->string who) ": " message) irritants))

;; OBJECT is one procedure or several.
(define (procedure-list who what object)
  (let ((procedures (if (list? object) object (list object))))
    (when (null? procedures)
      (fail who (string-append "there is no " what)))
    (for-each (lambda (each)
                (unless (procedure? each)
                  (fail who (string-append "a " what " must be a procedure") each)))
              procedures)
    procedures))

;; A list of the next chunk of each source, or #f at their end.
(define (next-chunks who sources)
  (let pull ((rest sources) (chunks '()) (ended 0))
    (if (pair? rest)
        (let ((chunk ((car rest))))
          (cond ((eof-object? chunk) (pull (cdr rest) chunks (+ ended 1)))
                ((array? chunk) (pull (cdr rest) (cons chunk chunks) ended))
                (else (fail who "a source must return arrays, and then the eof object" chunk))))
        (cond ((zero? ended) (reverse chunks))
              ((null? chunks) #f)
              (else (fail who "one source ended before another, which gave" (car chunks)))))))

;; Return a thunk that does next-chunks, and REPORTs the rows that it has given.
(define (counting-puller who sources report)
  (let ((done 0) (left #f))
    (define (listen rows) (set! left rows))
    (lambda ()
      (report done (and left (+ done left)))
      (let ((chunks (parameterize ((rows-left-listener listen)) (next-chunks who sources))))
        (when chunks
          (set! done (+ done (if (zero? (array-rank (car chunks))) 1 (array-extent (car chunks) 0)))))
        chunks))))

;; The error on its way out matters more than a later one from the same work.
(define (drain streams)
  (vector-for-each (lambda (stream) (guard (later (else #f)) (synchronize stream))) streams))

;; How many turns may wait on the host with RESULTS like these. Most of its memory is left to the
;; sources and stages, so that a run which fits at depth 1 seldom fails at another.
(define (affordable-depth depth results)
  (let add ((rest results) (bytes 1))
    (cond ((null? rest) (max 1 (min depth (quotient (%memory-allowed 'cpu) (* 8 bytes)))))
          ((array? (car rest))
           (add (cdr rest) (+ bytes (* (array-size (car rest)) (element-bytes (array-type (car rest)))))))
          (else (add (cdr rest) bytes)))))

;; Call (ENQUEUE number chunks device) for each turn of SOURCE, counted from 1, on the next lane.
;; RETIRE, unless it is #f, later gets the list that it returned, in order, when its work is done.
(define (drive who source options enqueue retire)
  (let-options who options
      ((where device (current-device))
       (depth (if (or retire (eq? (device-kind where) 'cpu)) most-lanes long-depth)))
    (unless (and (exact-integer? depth) (<= 1 depth greatest-depth))
      (fail who "the depth must be an exact integer from 1 to 64" depth))
    (let* ((sources (procedure-list who "source" source))
           (target (device where))
           (streams (lane-streams target (min depth most-lanes)))
           ;; For each turn in flight, a list of what ENQUEUE returned.
           (tickets (make-vector depth #f))
           (started 0)
           ;; For each lane, how many turns had started when it was last waited for.
           (cleared (make-vector (vector-length streams) 0))
           (in-flight depth)
           (finished? #f))
      (define (lane turn)
        (modulo turn (vector-length streams)))
      ;; This waits for the lane's later turns too, while the other lanes stay busy. An event for
      ;; each turn would be more exact, but slows short chunks.
      (define (wait-for! turn)
        (when (>= turn (vector-ref cleared (lane turn)))
          (%synchronize (vector-ref streams (lane turn)))
          (vector-set! cleared (lane turn) started)))
      (define (complete! turn)
        (let ((ticket (vector-ref tickets (modulo turn depth))))
          (when ticket
            (vector-set! tickets (modulo turn depth) #f)
            (wait-for! turn)
            (when retire (retire (car ticket))))))
      (define (complete-before! turn kept)
        (do ((late (- turn depth) (+ late 1))) ((>= late (- turn kept)))
          (complete! late)))
      (define (start! turn chunks)
        (parameterize ((current-device target) (current-stream (vector-ref streams (lane turn))))
          (let ((sent (enqueue (+ turn 1) chunks target)))
            (set! started (+ turn 1))
            (when retire (set! in-flight (affordable-depth depth sent)))
            (vector-set! tickets (modulo turn depth) (list sent)))))
      (define (run report)
        (define pull (counting-puller who sources report))
        (let next ((turn 0))
          (complete-before! turn (- in-flight 1))
          (let ((chunks (pull)))
            (when chunks (start! turn chunks))
            (%collect-before-waiting target (not chunks))
            (if chunks (next (+ turn 1)) (complete-before! turn 0))))
        (set! finished? #t))
      (define (clean-up)
        (unless finished?
          (drain streams)
          (collect-garbage)))
      (dynamic-wind nothing
                    (lambda () (call-with-progress (symbol->string who) #f run 'unit "rows"))
                    clean-up))))

;; The copy is made on the CPU too, so that a stage owns its chunk on every device.
(define (uploaded chunks target)
  (map (lambda (chunk) (array-copy chunk target)) chunks))

(define (single? items)
  (and (pair? items) (null? (cdr items))))

(define (apply-stages stages chunk-number chunks)
  (let next ((rest stages) (stage-number 1) (arguments chunks))
    (if (null? rest)
        arguments
        (begin
          (%enter-stage! (current-stream) stage-number chunk-number)
          (next (cdr rest) (+ stage-number 1)
                (call-with-values (lambda () (apply (car rest) arguments)) list))))))

;; One chunk through one stage to one sink. With no list or `apply' on the way, weft can see whether
;; the stage keeps its chunk and its result, and otherwise reuses their memory for the next.
(define (run-straight chunk target number stage send send-all)
  (%enter-stage! (current-stream) 1 number)
  (let ((result (stage (array-copy chunk target))))
    (if (array? result)
        (list (send result))
        (begin (%keep-temporaries)
               (send-all (call-with-values (lambda () result) list))))))

(define (pipeline-run source stage sink . options)
  "Upload each chunk from SOURCE, apply STAGE to it on the device, and give the results to SINK in
order, with the three overlapped. SOURCE is a generator of arrays. SINK is an array-sink, an npy-sink
or a procedure of one host array. Each of the three may be a list: several sources give the first
stage several arguments, stages follow one another, and several sinks take the last stage's values.
Options: 'depth, the chunks in flight (1 means no overlap), and 'device.
(pipeline-run (array-chunks x 1000) (lambda (chunk) (array-matmul chunk w)) (array-sink out))"
  (let ((stages (procedure-list 'pipeline-run "stage" stage)))
    (call-with-outlets
     (if (list? sink) sink (list sink))
     (lambda (outlets)
       (define (send-all results)
         (unless (or (null? outlets) (= (length results) (length outlets)))
           (error "pipeline-run: the stage must return one value for each sink" results))
         (map (lambda (outlet result) ((outlet-send outlet) result)) outlets results))
       (define (enqueue number chunks target)
         (if (and (single? chunks) (single? stages) (single? outlets))
             (run-straight (car chunks) target number (car stages) (outlet-send (car outlets)) send-all)
             (send-all (apply-stages stages number (uploaded chunks target)))))
       (define (retire sent)
         (for-each (lambda (outlet result) ((outlet-deliver outlet) result)) outlets sent))
       (drive 'pipeline-run source options enqueue (and (memq #t (map delivers? outlets)) retire))))
    ;; No tail call, so that errors and the trace name this procedure and its caller.
    (if #f #f)))

(define (pipeline-fold source combine initial . options)
  "Upload each chunk from SOURCE and call (COMBINE chunk state) on the device, in order, while the
next chunks upload. The state starts as INITIAL and stays on the device. Return the last state.
A list of sources gives COMBINE several chunks. The options are those of pipeline-run.
(pipeline-fold (npy-chunks path 1000) (lambda (chunk sum) (array+ sum (array-sum chunk 'axis 0))) 0)"
  (unless (procedure? combine)
    (error "pipeline-fold: argument 2 must be a procedure" combine))
  (let ((state initial))
    (drive 'pipeline-fold source options
           (lambda (number chunks target)
             (%enter-stage! (current-stream) 1 number)
             (set! state (if (single? chunks)
                             (combine (array-copy (car chunks) target) state)
                             (apply combine (append (uploaded chunks target) (list state))))))
           #f)
    state))
