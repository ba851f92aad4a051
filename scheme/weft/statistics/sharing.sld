;;; (weft statistics sharing): a power study's tasks, shared among the ranks of an MPI job.
;;;
;;; The ranks work in rounds. Each takes a run of tasks that suits its speed in the round before, and
;;; then all exchange their results, so every rank always has all the rows below some task.
(define-library (weft statistics sharing)
  (export agreed-seed run-shared-tasks!)
  (import (scheme base) (scheme time) (scheme write) (only (srfi 1) any every) (weft array core)
          (weft array lines) (weft mpi ranks) (only (weft port) with-output-to-string)
          (weft statistics checkpoint) (weft statistics replicates))
  (begin
    ;; Long enough to hide the exchange, and short enough for progress and checkpoints.
    (define round-seconds 2)
    ;; Ranks differ in what they compile and load at first, which says little about their speed.
    (define first-share 4)
    (define most-growth 16)

    (define (check-agreement value same? problem)
      (let ((all (gather 'power-study value)))
        (unless (every (lambda (other) (same? (car all) other)) (cdr all))
          (complain 'power-study
                    (string-append problem "; to run a study of its own on each rank, use mpi-map or mpi-alone")))))

    (define (agreed-seed study seed settings)
      "Return rank 0's SEED. It is an error unless all ranks have the same study."
      (if (= (rank-count) 1)
          seed
          (let ((seed (broadcast 'power-study seed 0)))
            (check-agreement (with-output-to-string (lambda () (write settings))) string=?
                             "the ranks have different options")
            (check-agreement (alone (lambda () (study-signature study seed)))
                             same-signature?
                             "the generator gives other data on other ranks, perhaps because a draw outside it has no 'seed")
            seed)))

    (define (boundaries first limit shares)
      "Return the task at which each rank starts, and the one after the last rank's."
      (let* ((wanted (apply + shares))
             (count (min wanted (- limit first))))
        (let next ((shares shares) (before 0))
          (cons (+ first (round (/ (* count before) wanted)))
                (if (null? shares) '() (next (cdr shares) (+ before (car shares))))))))

    ;; The shares keep the proportions of the speeds, so that the ranks finish together.
    (define (next-shares shares counts durations)
      (if (any zero? counts)
          shares
          (let* ((speeds (map (lambda (count seconds) (/ count (max seconds 1e-6))) counts durations))
                 (seconds (min round-seconds (* most-growth (apply min durations)))))
            (map (lambda (speed) (max 1 (exact (round (* speed seconds))))) speeds))))

    (define (run-round! study seed results starts)
      "Run this rank's part, and fill in the others'. Return the seconds that each rank took."
      (let ((first (list-ref starts (own-rank)))
            (end (list-ref starts (+ (own-rank) 1)))
            (start (current-jiffy)))
        (alone (lambda () (run-tasks! study seed results first end values)))
        (map (lambda (part first end)
               (array-copy! (array-slice results 0 first end) (cdr part))
               (car part))
             (gather 'power-study (cons (/ (inexact (- (current-jiffy) start)) (jiffies-per-second))
                                        (array-slice results 0 first end)))
             starts (cdr starts))))

    (define (run-shared-tasks! study seed results first finished)
      "Fill the rows of RESULTS from FIRST on, as run-tasks! does, on every rank."
      (let ((total (study-task-count study)) (replicates (study-replicates study)))
        (if (= (rank-count) 1)
            (run-tasks! study seed results first total finished)
            (let next ((first first) (shares (make-list (rank-count) first-share)))
              (when (< first total)
                ;; A round stays within one parameter, whose replicates cost about the same.
                (let* ((starts (boundaries first (* replicates (+ (quotient first replicates) 1)) shares))
                       (durations (run-round! study seed results starts))
                       (end (list-ref starts (rank-count))))
                  (finished end)
                  (next end (next-shares shares (map - (cdr starts) starts) durations))))))))))
