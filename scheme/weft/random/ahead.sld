;;; (weft random ahead): the draws of many tasks in one launch.
;;;
;;; The tasks of (weft random keyed) have consecutive seeds, and mostly make the same draws in the same
;;; order. A draw is a function of its seed, its stream and its settings. So once it has been repeated
;;; with the next seed, it is made for twice as many seeds each time. A wrong guess only wastes work.
(define-library (weft random ahead)
  (export current-lookahead make-lookahead drawn-ahead)
  (import (scheme base) (weft array core) (weft array lines) (only (weft primitives) %array-piece))
  (begin
    (define most-streams 16)
    (define most-seeds 128)

    ;; RUNS has the latest run of each stream, or #f.
    (define-record-type lookahead (new-lookahead runs bytes) lookahead? (runs lookahead-runs)
      (bytes lookahead-bytes))

    ;; A run of COUNT seeds from FIRST, of which USED have been asked for. A first one has no DRAWS.
    (define-record-type run
      (make-run settings first count used draws)
      run?
      (settings run-settings)
      (first run-first)
      (count run-count)
      (used run-used set-run-used!)
      (draws run-draws))

    (define current-lookahead (make-parameter #f))

    (define (make-lookahead bytes)
      "Return a value for current-lookahead, which holds at most about BYTES."
      (new-lookahead (make-vector most-streams #f) (quotient bytes most-streams)))

    (define (take-next! run)
      (let ((piece (%array-piece (array-at (run-draws run) 0 (run-used run)))))
        (set-run-used! run (+ (run-used run) 1))
        (when (= (run-used run) (run-count run)) (array-free! (run-draws run)))
        piece))

    (define (drawn-ahead settings seed stream size type place fill!)
      "Return a draw's vector of SIZE elements, or #f if the caller is to make it. SETTINGS is equal? for
draws that are alike. (FILL! matrix) puts the draw of seed SEED + r in each row r."
      (let ((lookahead (current-lookahead)))
        (and lookahead (< 0 stream most-streams) (positive? size)
             (let* ((runs (lookahead-runs lookahead))
                    (run (vector-ref runs stream))
                    (settings (list size type place settings))
                    (follows? (and run (= seed (+ (run-first run) (run-used run)))
                                   (equal? settings (run-settings run)))))
               (if (and follows? (< (run-used run) (run-count run)))
                   (take-next! run)
                   ;; Each row starts where a kernel can use its widest loads.
                   (let* ((pitch (* 16 (divide-up size 16)))
                          (count (min (if follows? (* 2 (run-count run)) 1) most-seeds
                                      (quotient (lookahead-bytes lookahead)
                                                (* pitch (element-bytes type)))))
                          (draws (and (> count 1)
                                      (array-slice (uninitialised-array (list count pitch) type place)
                                                   1 0 size))))
                     (when draws (fill! draws))
                     (vector-set! runs stream (make-run settings seed (max count 1) (if draws 0 1) draws))
                     (and draws (take-next! (vector-ref runs stream)))))))))))
