;;; (weft statistics power): power studies, from their options to their rows.
(define-library (weft statistics power)
  (export power-study)
  (import (scheme base) (scheme inexact) (scheme time) (only (srfi 1) append-map every iota)
          (weft options) (weft array core) (weft array lines) (weft statistics scratch)
          (weft statistics samples) (weft statistics catalogue) (weft statistics p-values)
          (weft random keyed) (weft statistics design) (weft statistics engine) (weft statistics test)
          (weft statistics replicates) (weft statistics checkpoint) (weft statistics sharing)
          (weft mpi ranks) (weft progress))
  (begin
    (define who 'power-study)

    ;; Running

    (define (seconds) (/ (inexact (current-jiffy)) (jiffies-per-second)))

    (define (throttled save)
      "Return (done), which calls (SAVE done) about once a second, and for at most 5% of the time."
      (let ((due 0))
        (lambda (done)
          (let ((start (seconds)))
            (when (>= start due)
              (save done)
              (set! due (+ (seconds) (max 1 (* 20 (- (seconds) start))))))))))

    (define (run-from study seed results first finished)
      (call-with-progress
       "power-study" (study-task-count study)
       (lambda (report)
         (run-shared-tasks! study seed results first (lambda (done) (finished done) (report done))))
       'unit "replicates" 'start first))

    ;; Rank 0 alone uses the file.
    (define (run-with-checkpoint study seed results path settings)
      (let* ((stored
              (broadcast who (on-first-rank (lambda () (read-checkpoint path settings results))) 0))
             (seed (if stored (car stored) seed))
             (signature (alone (lambda () (study-signature study seed))))
             (done (if stored (list-ref stored 2) 0)))
        (define (save count)
          (on-first-rank (lambda () (write-checkpoint path settings seed (if stored (cadr stored) signature)
                                                      results count))))
        ;; The study itself may never compute these, so a failure only means that they do not match.
        (define (attempt measure)
          (guard (problem ((error-object? problem) '())) (alone (lambda () (measure study seed)))))
        (when stored
          (check-signature path (cadr stored) signature (lambda () (attempt signature-scales))
                           (lambda () (parameterize ((careful-distances #f)) (attempt study-signature))))
          (array-copy! results (broadcast who results 0)))
        (when (< done (study-task-count study))
          (let ((save-sometimes (throttled save)))
            ;; A path that cannot be written is reported before any work is done.
            (save-sometimes done)
            (dynamic-wind
              (lambda () #f)
              (lambda ()
                (run-from study seed results done
                          (lambda (count) (set! done count) (save-sometimes count))))
              (lambda () (save done)))))))

    (define (run-study study own-seed results checkpoint settings)
      (let ((seed (agreed-seed study own-seed settings)))
        (if checkpoint
            (run-with-checkpoint study seed results checkpoint settings)
            (run-from study seed results 0 values))))

    ;; Rows

    (define (pooled-outcomes design results)
      "Return each statistic's (values . p-values), with the null values of RESULTS as the reference."
      (let ((size (+ (array-extent results 0) 1)) (measured (design-measured design)))
        (define (line statistic k)
          (let ((column (array-at (array-at results 2 k) 1 (measured-position design statistic))))
            (placed (array-reshape column '(1 -1)) (design-device design))))
        (define (outcome observed null sign)
          (cons (map sign (car (array->list observed)))
                (map (lambda (count) (/ (+ count 1) size))
                     (car (array->list (count-at-least null observed typical-magnitudes))))))
        ;; A null value is among those that reach it, and an observed one must be added.
        (define (least-p k itself)
          (min-p-values (map (lambda (statistic)
                               (let ((counts (count-at-least (line statistic 1) (line statistic k)
                                                             typical-magnitudes)))
                                 (tabulate (array-shape counts)
                                           (lambda (r j) (+ itself (array-ref counts r j))))))
                             measured)
                        size))
        (map (lambda (statistic)
               (if (eq? statistic min-p)
                   (outcome (least-p 0 1) (least-p 1 0) -)
                   (outcome (line statistic 0) (line statistic 1) +)))
             (design-statistics design))))

    (define (outcomes study results)
      (if (study-pooled? study)
          (with-scope (lambda () (pooled-outcomes (study-design study) results)))
          (map (lambda (position)
                 (let ((pairs (array-at results 1 position)))
                   (cons (array->list (array-at pairs 1 0)) (array->list (array-at pairs 1 1)))))
               (iota (array-extent results 1)))))

    (define (rejection-rate p-values level)
      (do ((rest p-values (cdr rest)) (count 0 (if (<= (car rest) level) (+ count 1) count)))
          ((null? rest) (inexact (/ count (length p-values))))))

    ;; A pooled critical value is itself an estimate. Its true level is off by a binomial error, and
    ;; the power moves with it.
    (define (standard-error p-values level pooled?)
      (define (variance rate) (/ (* rate (- 1 rate)) (length p-values)))
      (let* ((shift (sqrt (variance level)))
             (high (+ level shift))
             (low (max (- level shift) (min level (/ 1.0 (+ (length p-values) 1)))))
             (slope (/ (- (rejection-rate p-values high) (rejection-rate p-values low))
                       (- high low))))
        (sqrt (+ (variance (rejection-rate p-values level))
                 (if pooled? (square (* slope shift)) 0)))))

    (define (rows-of-outcome study outcome)
      (if (study-levels study)
          (map (lambda (level)
                 `((level . ,level) (power . ,(rejection-rate (cdr outcome) level))
                   (standard-error . ,(standard-error (cdr outcome) level (study-pooled? study)))))
               (study-levels study))
          (map (lambda (replicate value p-value)
                 `((replicate . ,replicate) (value . ,value) (p-value . ,p-value)))
               (iota (study-replicates study)) (car outcome) (cdr outcome))))

    (define (study-rows study results)
      (let ((replicates (study-replicates study)))
        (append-map
         (lambda (arguments first)
           (append-map (lambda (statistic outcome)
                         (map (lambda (row)
                                `((statistic . ,(statistic-name statistic))
                                  (parameter . ,(and (pair? arguments) (car arguments)))
                                  ,@row))
                              (rows-of-outcome study outcome)))
                       (design-statistics (study-design study))
                       (outcomes study (array-slice results 0 first (+ first replicates)))))
         (study-arguments study) (iota (length (study-arguments study)) 0 replicates))))

    ;; Options

    (define (checked-levels levels)
      (let ((levels (if (list? levels) levels (list levels))))
        (unless (and (pair? levels) (every (lambda (level) (and (real? level) (< 0 level 1))) levels))
          (complain who "the levels must be a list of reals between 0 and 1, such as (0.05)" levels))
        (map inexact levels)))

    (define (check-pool replicates levels)
      (when (< (apply min levels) (/ 1.0 (+ replicates 1)))
        (complain who "too few replicates: the pooled method needs 1/level of them to reject at all"
                  replicates (apply min levels))))

    (define (argument-lists parameters)
      (cond ((not parameters) '(()))
            ((and (pair? parameters) (list? parameters)) (map list parameters))
            ((vector? parameters) (argument-lists (vector->list parameters)))
            ((array? parameters) (argument-lists (array->list parameters)))
            (else (complain who "the parameters must be a list of at least one value" parameters))))

    (define (power-study generator . options)
      "Estimate the power of tests on the data that GENERATOR returns as (values x y). Return a row for
each parameter, statistic and level: an association list of statistic, parameter, level, power and
standard-error. The options are those of two-sample-test, and 'parameters (a list; GENERATOR is
called with each), 'replicates (1000), 'levels ((0.05)), 'method (fresh or pooled), 'checkpoint (a
path), 'detail (#t for a row of value and p-value for each replicate) and 'batch-size."
      (let-options who options
          ((statistics '(energy)) (parameters #f) (replicates 1000) (permutations 999)
           (levels '(0.05))
           (seed #f) (scale #f) (exponent 1) (null-generator #f)
           (method (if null-generator 'pooled 'fresh))
           (checkpoint #f) (detail #f) (precision 'default) (batch-size #f))
        (check-procedure who "the generator" generator)
        (when null-generator (check-procedure who "the null generator" null-generator))
        (unless (memq method '(fresh pooled))
          (complain who "the method must be fresh or pooled" method))
        (unless (or (not checkpoint) (string? checkpoint))
          (complain who "the checkpoint must be a file name" checkpoint))
        (let* ((design (make-design who statistics scale exponent precision batch-size
                                    (current-device)))
               (levels (checked-levels levels))
               (study (make-study design generator (argument-lists parameters)
                                  (checked-count who "replicates" replicates 1)
                                  (checked-count who "permutations" permutations 1)
                                  (eq? method 'pooled) null-generator (and (not detail) levels)))
               (key (choose-seed who seed))
               (results (make-array (list (study-task-count study) (length (study-columns study)) 2)
                                    'device (device 'cpu))))
          (when (and (study-pooled? study) (not detail)) (check-pool replicates levels))
          (keeping-random-state
           (lambda ()
             (run-study study key results checkpoint
                        `((statistics ,(map statistic-name (design-statistics design)))
                          (parameters
                           ,(map (lambda (arguments) (and (pair? arguments) (car arguments)))
                                 (study-arguments study)))
                          (replicates ,replicates) (permutations ,permutations) (levels ,levels)
                          (seed ,seed)
                          (scale ,scale) (exponent ,(inexact exponent))
                          (null-generator ,(and null-generator #t))
                          (method ,method) (detail ,(and detail #t))))))
          (study-rows study results))))))
