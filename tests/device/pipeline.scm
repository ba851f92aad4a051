;;; (weft pipeline): order, depth, ownership of chunks, folds, files and clean-up.
(import (scheme base) (scheme file) (scheme process-context) (srfi 1) (srfi 64)
        (weft array) (weft pipeline) (support seeded))

(define host (device 'cpu))
(define path (string-append (or (get-environment-variable "TMPDIR") "/tmp") "/pipeline.npy"))

(define (random-matrix rows columns)
  (list->array (list-tabulate rows (lambda (i) (list-tabulate columns (lambda (j) (/ (below 999) 7)))))
               'type 'f32 'device host))

(define (on-host shape) (make-array shape 'type 'f32 'device host))
(define (counting rows) (list->array (map list (iota rows)) 'type 'f32 'device host))
(define (times factor) (lambda (chunk) (array-matmul chunk (list->array `((,factor)) 'type 'f32))))

(define (collected source stage . options)
  (let ((results '()))
    (apply pipeline-run source stage (lambda (result) (set! results (cons result results))) options)
    (map (lambda (result) (if (array? result) (array->list result) result)) (reverse results))))

(test-begin "pipeline")
(seed! 1)

(test-group "depth changes no bit"
  (let ((x (random-matrix 103 37)) (w (array->device (random-matrix 37 11))))
    (define (product rows depth)
      (let ((out (on-host '(103 11))))
        (pipeline-run (array-chunks x rows) (lambda (chunk) (array-matmul chunk w)) (array-sink out)
                      'depth depth)
        out))
    (for-each (lambda (rows)
                (let ((serial (product rows 1)))
                  (test-approximate (array-ref (array-matmul (array-at x 0 102) w) 10)
                                    (array-ref serial 102 10) 1.0)
                  (for-each (lambda (depth) (test-equal serial (product rows depth))) '(2 3 4 9))))
              '(1 10 103 500))))

(test-group "sources, stages and sinks"
  (for-each (lambda (depth)
              (test-equal "in order" (map (lambda (i) `((,i))) (iota 11 0.))
                          (collected (array-chunks (counting 11) 1) values 'depth depth)))
            '(1 3 6 20))
  (test-equal '(((0.) (6.)) ((12.) (18.)) ((24.)))
              (collected (array-chunks (counting 5) 2) (list (times 2) (times 3))))
  (test-equal '() (collected (array-chunks (on-host '(0 3)) 2) values))
  (test-equal "other results pass through" '(2 1) (collected (array-chunks (counting 3) 2) array-size))
  (test-equal "several inputs" '(((1.)) ((13.)))
              (collected (list (array-chunks (counting 4) 2) (array-chunks (counting 4) 2))
                         (lambda (a b) (array-matmul (array-transpose a) b))))
  (let ((once (on-host '(3 1))) (sizes (make-array 2 'type 's32 'device host)))
    (pipeline-run (array-chunks (counting 3) 2) (lambda (chunk) (values chunk (array-size chunk)))
                  (list (array-sink once) (array-sink sizes)))
    (test-equal "several outputs" (list (counting 3) '(2 1)) (list once (array->list sizes))))
  (let ((places '()))
    (pipeline-run (array-chunks (counting 1) 1)
                  (lambda (chunk) (set! places (list (array-device chunk))) chunk)
                  (lambda (result) (set! places (cons (array-device result) places))))
    (test-equal (list host (current-device)) places)))

(test-group "chunks belong to whoever holds them"
  (let ((x (counting 20)) (kept '()))
    (collected (array-chunks x 1) (lambda (chunk) (set! kept (cons chunk kept)) chunk))
    (test-equal (iota 20 19. -1) (map (lambda (chunk) (array-ref chunk 0 0)) kept))
    (collected (array-chunks x 3) (lambda (chunk) (array-fill! chunk -1) chunk))
    (test-equal "a stage cannot change the source" (counting 20) x))
  (let ((in (on-host '(1 1))) (out (make-array '(1 1) 'type 'f32)) (count 0))
    (test-equal "a source and a stage may reuse a buffer"
                (map (lambda (i) `((,i))) (iota 12 1.))
                (collected (lambda ()
                             (set! count (+ count 1))
                             (array-set! in 0 0 count)
                             (if (> count 12) (eof-object) in))
                           (lambda (chunk) (array-copy! out chunk) out)))))

(test-group "folds"
  (let* ((start (make-array '(1 2) 'type 'f32 'fill 1))
         (steps (list->array (append-map (lambda (i) `((1 ,i) (0 1))) (iota 10)) 'type 'f32
                             'device host))
         (state (pipeline-fold (array-chunks steps 2)
                               (lambda (chunk state) (array-matmul state chunk))
                               start)))
    (test-equal '((1. 46.)) (array->list state))
    (test-eq (current-device) (array-device state))))

(test-group "files"
  (write-npy (counting 7) path)
  (pipeline-run (npy-chunks path 3) (times 2) (npy-sink path))
  (test-equal "a file may replace its own source" (map list (iota 7 0. 2))
              (array->list (read-npy path)))
  (test-error "results of two shapes" "pipeline-run: a result does not fit"
              (pipeline-run (npy-chunks path 3) array-transpose (npy-sink path)))
  (test-equal "a failed run leaves the file" '(7 1) (npy-shape path))
  (delete-file path))

(test-group "leaving early"
  (define (after-some leave proceed)
    (let ((calls 0))
      (lambda arguments
        (set! calls (+ calls 1))
        (if (= calls 6) (leave 'left) (apply proceed arguments)))))
  (let* ((x (on-host '(16 65536))) (before (device-memory-in-use)))
    (for-each
     (lambda (where)
       (define (run leave)
         (define (part name procedure) (if (eq? name where) (after-some leave procedure) procedure))
         (pipeline-run (part 'source (array-chunks x 1)) (part 'stage array-copy)
                       (list (part 'sink values))))
       (test-eq 'left (guard (raised (#t raised)) (run raise)))
       (test-eq 'left (call/cc run))
       (test-eq 'left (guard (raised ((symbol? raised) raised))
                        (guard (other ((string? other) #f)) (run raise)))))
     '(source stage sink))
    ;; The collector is conservative, and may keep a chunk or two.
    (test-assert "the buffers are freed" (<= (device-memory-in-use) (+ before (* 4 262144))))
    (test-equal '(16 65536) (array-shape x))))

(test-group "a sink that is opened ends once"
  (define log '())
  (define (note . words) (lambda ignored (set! log (cons words log))))
  (define (logging name finish)
    (make-sink (lambda () (values values finish (note name 'abandoned)))))
  (define (endings stage sinks . options)
    (set! log '())
    (guard (outer (#t #f))
      (guard (inner ((string? inner) #f))
        (apply pipeline-run (array-chunks (counting 2) 1) stage sinks options)))
    (reverse log))
  (define (twice chunk) (values chunk chunk))
  (define plain (logging 'plain (note 'plain 'finished)))
  (test-equal '((plain finished)) (endings values plain))
  (test-equal "an error that a guard passes on" '((plain abandoned)) (endings raise plain))
  (test-equal "a bad option" '((plain abandoned)) (endings values plain 'depth 0))
  (test-equal "a later sink cannot open" '((plain abandoned)) (endings twice (list plain 5)))
  (test-equal "a later sink cannot finish" '((plain finished) (failing abandoned))
              (endings twice (list plain (logging 'failing (lambda () (raise 'full))))))
  (test-equal "it takes nothing afterwards" '((plain abandoned))
              (let ((back #f))
                (set! log '())
                (guard (refusal ((error-object? refusal) log))
                  (call/cc (lambda (leave)
                             (pipeline-run (array-chunks (counting 1) 1)
                                           (lambda (chunk) (call/cc (lambda (k) (set! back k) (leave #f))) chunk)
                                           plain)
                             (set! back #f)))
                  (if back (back #f) 'finished)))))

(test-group "a kernel's fault names the stage and the chunk"
  (define table (make-array 5))
  (define (chunks) (array-chunks (array-range 6 'type 's32 'device host) 2))
  (define (look-up rows) (array-map (lambda (i) (array-ref table i)) rows))
  (test-error "run" "pipeline-run: stage 2, chunk 3: "
              (pipeline-run (chunks) (list values look-up values) values))
  (test-error "into an array" "pipeline-run: stage 1, chunk 3: "
              (list (pipeline-run (chunks) look-up (array-sink (make-array 6 'device host)))))
  (test-error "fold" "pipeline-fold: stage 1, chunk 3: "
              (list (pipeline-fold (chunks) (lambda (rows sum) (array+ sum (look-up rows))) 0))))

(test-group "bad input"
  (define (chunks) (array-chunks (counting 4) 2))
  (test-error "rows" "array-chunks: the number of rows" (array-chunks (counting 4) 0))
  (test-error "depth" "depth" (pipeline-run (chunks) values values 'depth 0))
  (test-error "option" "the options are device depth" (pipeline-run (chunks) values values 'deep 2))
  (test-error "source" "a source must be a procedure" (pipeline-run (counting 4) values values))
  (test-error "chunk" "must return arrays" (pipeline-run (lambda () 5) values values))
  (test-error "sink" "a sink must be" (pipeline-run (chunks) values (counting 4)))
  (test-error "uneven" "ended before"
              (pipeline-run (list (chunks) (array-chunks (counting 2) 2)) array-copy! '()))
  (test-error "too many rows" "more rows" (pipeline-run (chunks) values (array-sink (on-host '(3 1)))))
  (test-error "row shape" "do not match" (pipeline-run (chunks) values (array-sink (on-host '(4 2))))))

(test-end "pipeline")
