;;; (weft statistics elements): running a sampler of (weft statistics variates) for each element.
;;;
;;; A draw's key is the pair of its seed and its stream. Each element has two lines of blocks in it,
;;; numbered 0 and 1, for samplers that must be independent.
(define-library (weft statistics elements)
  (export next-key line-of draw-elements drawing-on-cpu?)
  (import (scheme base) (scheme inexact) (only (srfi 1) iota) (weft array core) (weft array lines)
          (weft array mapping) (weft kernel) (weft random) (weft random ahead)
          (only (weft primitives) %philox-words))
  (begin
    (define (next-key) (call-with-values (lambda () (random-key #f)) cons))
    (define (drawing-on-cpu?) (eq? (current-device) (device 'cpu)))

    (define (block-number line index k) (+ index (* (+ k (* line #x10000)) #x10000000000)))

    (define (open-uniforms a b c d)
      (define (open-unit high low) (max (bits->f64 high low) 5.551115123125783e-17))
      (values (open-unit a b) (open-unit c d)))

    (define (uniforms-at seed stream line index)
      (lambda (k)
        (call-with-values (lambda () (random-block seed stream (block-number line index k)))
          open-uniforms)))

    (define (line-of key line)
      "Return (index) for a kernel, which gives the UNIFORMS of that element."
      (let ((seed (car key)) (stream (cdr key)))
        (lambda (index) (uniforms-at seed stream line index))))

    (define (draw-element seed stream index draw patient?)
      (draw (uniforms-at seed stream 0 index) (uniforms-at seed stream 1 index) patient?))

    ;; Few enough to stay in the caches.
    (define elements-at-once 32768)

    (define (attempt-once! part first seed stream depths draw)
      "Fill PART, whose elements count from FIRST, without patience."
      (define (blocks line depth)
        (map (lambda (k) (%philox-words seed stream (block-number line first k) (array-size part)))
             (iota depth)))
      (define (from line index)
        (lambda (k)
          (define (word row) (->u32 (array-ref (if (= k 0) (car line) (cadr line)) row index)))
          (open-uniforms (word 0) (word 1) (word 2) (word 3))))
      (let ((one (blocks 0 (car depths))) (other (blocks 1 (cadr depths))))
        (cond ((car (append one other))
               (array-tabulate! part (lambda (index) (draw (from one index) (from other index) #f)))
               (for-each array-free! (append one other)))
              (else (array-tabulate! part
                                     (lambda (index)
                                       (draw-element seed stream (+ first index) draw #f)))))))

    (define (draw-on-cpu count type seed stream depths draw)
      (let ((result (uninitialised-array count type (current-device))))
        (do ((first 0 (+ first elements-at-once))) ((>= first count) result)
          (let ((part (array-slice result 0 first (min count (+ first elements-at-once)))))
            (attempt-once! part first seed stream depths draw)
            (when (nan? (array-reduce + 0.0 part))
              (parallel-for (array-size part)
                            (lambda (index)
                              (when (nan? (array-ref part index))
                                (array-set! part index
                                            (draw-element seed stream (+ first index) draw #t))))
                            'work 20))))))

    (define (draw-elements count type key settings depths draw)
      "Return the vector of (DRAW uniforms more-uniforms patient?). Without patience it takes the list of
DEPTHS blocks from the two, at most 2 each. SETTINGS tells DRAW from others, or is #f."
      (let ((seed (car key)) (stream (cdr key)))
        (define (patiently seed index) (draw-element seed stream index draw #t))
        (define (fill-rows! rows)
          (array-tabulate! rows (lambda (row index) (patiently (+ seed row) index))))
        (cond ((drawing-on-cpu?) (draw-on-cpu count type seed stream depths draw))
              ((and settings (drawn-ahead settings seed stream count type (current-device) fill-rows!)))
              (else (array-tabulate (lambda (index) (patiently seed index)) count 'type type)))))))
