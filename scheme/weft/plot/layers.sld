;;; (weft plot layers): the things that a plot can show.
(define-library (weft plot layers)
  (export lines scatter histogram heat-map power-curves
          layer? layer-draw layer-defaults layer-commands layer-series? make-canvas)
  (import (scheme base) (scheme inexact) (only (srfi 4) f64vector-ref)
          (only (srfi 1) append-map delete-duplicates every filter filter-map iota list-index)
          (only (srfi 132) list-sort) (weft options) (weft array) (only (weft array lines) complain)
          (weft plot script) (weft plot thinning))
  (begin
    ;; (DRAW series canvas) returns a list of (table . clause): a matrix, or a string of CSV, and how
    ;; gnuplot shows it. DEFAULTS has options for the plot. A series takes the next colour.
    (define-record-type layer
      (make-layer draw defaults commands series? sample)
      layer?
      (draw layer-draw)
      (defaults layer-defaults)
      (commands layer-commands)
      (series? layer-series?)
      (sample layer-sample))

    ;; CELLS is the (columns rows) of a picture made of characters, or #f. The axes are as
    ;; (weft plot thinning) takes them, with #f for cells where all detail stays.
    (define-record-type canvas
      (make-canvas layers cells x-axis y-axis)
      canvas?
      (layers canvas-layers)
      (cells canvas-cells)
      (x-axis canvas-x-axis)
      (y-axis canvas-y-axis))

    ;; Data

    (define (host-reals who data)
      "Return a copy of DATA, an array or nested lists or vectors, as f64 on the host."
      (define (nested item)
        (cond ((vector? item) (map nested (vector->list item)))
              ((list? item) (map nested item))
              ((real? item) item)
              (else (complain who "the data must be an array, list or vector of reals" item))))
      (cond ((not (array? data)) (list->array (nested data) 'type 'f64 'device 'cpu))
            ((memq (array-type data) '(c64 c128)) (complain who "the data must be real" data))
            (else (array-cast (array-copy data (device 'cpu)) 'f64))))

    (define (column who data)
      (let ((array (host-reals who data)))
        (cond ((zero? (array-size array)) (complain who "there is nothing to draw" data))
              ((memv (array-size array) (array-shape array)) (array-reshape array -1))
              (else (complain who "expected one row or column of numbers; array-at picks one" data)))))

    (define (table who . data)
      (let ((columns (map (lambda (each) (column who each)) data)))
        (unless (apply = (map array-size columns))
          (apply complain who "the columns differ in length" (map array-size columns)))
        (array-stack columns 'axis 1)))

    ;; The drawing of a matrix with a row for each point.
    (define (records points . clause)
      (cons points (words "record=" (array-extent points 0) " format='%" (array-extent points 1) "float64' " clause)))

    (define (title label) (if label (words " title " (quoted label)) " notitle"))

    ;; Beside the plot, a long label would leave it no width.
    (define (with-room-for label defaults)
      (if (and label (> (string-length (text-of label)) 24)) `(legend below ,@defaults) defaults))

    ;; Lines and points

    (define (thins? canvas points)
      (and (list-ref (canvas-x-axis canvas) 2) (> (array-extent points 0) 20000)))

    ;; A line has finer cells than a mark, so that its edges stay smooth.
    (define (line-points points canvas)
      (if (thins? canvas points)
          (let-values (((range log? cells) (apply values (canvas-x-axis canvas))))
            (thinned-line points (list range log? (* 3 cells)) (canvas-y-axis canvas)))
          points))

    (define (line-layer points label defaults commands)
      (define has-errors? (= (array-extent points 1) 3))
      (define (draw series canvas)
        (let ((pen (words (colour series "") " pointtype " (marker series)))
              (marked? (or has-errors? (<= (array-extent points 0) 30))))
          (append (if (and has-errors? (or (not (canvas-cells canvas)) (visible-errors? points canvas)))
                      (list (records points "using 1:2:3 with yerrorbars" (colour series "")
                                     " pointtype 0 linewidth 1.2 notitle"))
                      '())
                  (list (records (if marked? points (line-points points canvas))
                                 "using 1:2 with " (if marked? "linespoints" "lines")
                                 (if (canvas-cells canvas) (list " linetype " (+ series 1))
                                     (if marked? (list pen " pointsize 0.8") (colour series "")))
                                 " linewidth 2" (title label))))))
      (make-layer draw (with-room-for label defaults) commands #t #f))

    ;; A bar shorter than a character would only hide its point.
    (define (visible-errors? points canvas)
      (let ((y (array-at points 1 1)))
        (> (* (array-max (array-at points 1 2)) (cadr (canvas-cells canvas))) (- (array-max y) (array-min y)))))

    (define (lines x y . options)
      "Return a layer for plot that joins the points with the coordinates X and Y, each an array, list
or vector. A NaN leaves a gap. Options: 'label, and 'error, the half-height of a bar at each point."
      (let-options 'lines options ((label #f) (errors error #f))
        (line-layer (if errors (table 'lines x y errors) (table 'lines x y)) label '() "")))

    (define (scatter x y . options)
      "Return a layer for plot that marks the points with the coordinates X and Y. Option: 'label."
      (let-options 'scatter options ((label #f))
        (let* ((points (table 'scatter x y))
               (count (array-extent points 0)))
          (define (draw series canvas)
            (let* ((mark (list " pointtype " (marker series)
                               " pointsize " (cond ((> count 5000) 0.3) ((> count 200) 0.55) (else 0.9))))
                   (pen (if (canvas-cells canvas)
                            (list " linetype " (+ series 1))
                            (list (colour series (cond ((> count 5000) "c0") ((> count 200) "70") (else "30"))) mark))))
              (if (not (thins? canvas points))
                  (list (records points "using 1:2 with points" pen (title label)))
                  (list (records (merged-points points (canvas-x-axis canvas) (canvas-y-axis canvas)
                                                (lambda (count) (overlaid-colour series #xc0 count)))
                                 (if (canvas-cells canvas)
                                     (list "using 1:2 with points" pen)
                                     (list "using 1:2:3 with points linecolor rgb variable" mark))
                                 " notitle")
                        (cons #f (words "keyentry with points" pen (title label)))))))
          (make-layer draw (with-room-for label '()) "" #t #f))))

    ;; Histograms

    (define (round-width width)
      (let* ((unit (expt 10.0 (floor (log width 10)))) (ratio (/ width unit)))
        (* unit (cond ((< ratio 1.5) 1) ((< ratio 3.2) 2) ((< ratio 7) 5) (else 10)))))

    (define (whole-numbers? sample) (zero? (array-count (array-map (lambda (v) (not (= v (floor v)))) sample))))

    (define (choose-bins samples count most)
      "Return the left edge, the width and the number of bins that SAMPLES share."
      (let* ((low (apply min (map array-min samples)))
             (high (apply max (map array-max samples)))
             (wanted (min most (* 2 (expt (apply max (map array-size samples)) 1/3)))))
        (cond ((= low high) (let ((width (max 1.0 (* 1e-3 (abs low))))) (values (- low (/ width 2)) width 1)))
              (count (values low (/ (- high low) count) count))
              (else
               (let* ((whole? (every whole-numbers? samples))
                      (width (round-width (max (/ (- high low) wanted) (if whole? 1.0 0.0))))
                      (left (if (and whole? (= width 1)) (- low 0.5) (* width (floor (/ low width))))))
                 (values left width (+ 1 (exact (floor (/ (- high left) width))))))))))

    (define (bin-table sample left width count density?)
      (let ((counts (make-vector count 0))
            (numbers (array->vector sample))
            (size (array-size sample)))
        (do ((k 0 (+ k 1))) ((= k size))
          ;; 0.3 belongs to the bin that starts at 3 times 0.1, whichever way the two were rounded.
          (let* ((place (exact (floor (+ (/ (- (f64vector-ref numbers k) left) width) 1e-9))))
                 (bin (max 0 (min place (- count 1)))))
            (vector-set! counts bin (+ (vector-ref counts bin) 1))))
        (table 'histogram (map (lambda (bin) (+ left (* width (+ bin 0.5)))) (iota count))
               (vector-map (lambda (n) (if density? (/ n size width) n)) counts)
               (make-vector count width))))

    (define (histogram data . options)
      "Return a layer for plot that counts the numbers of DATA in bins, leaving out NaNs. The histograms
of one plot share their range. Options: 'label, 'bins (how many), and 'density #t for an area of 1."
      (let-options 'histogram options ((label #f) (bins #f) (density #f))
        (unless (or (not bins) (and (exact-integer? bins) (<= 1 bins 100000)))
          (complain 'histogram "the number of bins must be an exact integer from 1 to 100000" bins))
        (let* ((all (array-reshape (host-reals 'histogram data) -1))
               (sample (array-select all (array= all all))))
          (define (draw series canvas)
            (let-values (((left width count)
                          (choose-bins (filter-map layer-sample (canvas-layers canvas)) bins
                                       (if (canvas-cells canvas) (/ (car (canvas-cells canvas)) 5.0) 60))))
              (list (records (bin-table sample left width count density)
                             "using 1:2:3 with boxes"
                             (if (canvas-cells canvas)
                                 (list " linetype " (+ series 1))
                                 (list (colour series "") " fillstyle transparent solid 0.5 border"))
                             (title label)))))
          (unless (and (positive? (array-size sample)) (finite? (- (array-max sample) (array-min sample))))
            (complain 'histogram "the data must have some numbers, and no infinity" data))
          (make-layer draw (with-room-for label `(y-label ,(if density "density" "count") y-floor 0)) "" #t sample))))

    ;; Heat maps

    ;; Above this many cells, a picture is smaller than a rectangle for each.
    (define most-rectangles 2500)
    (define shades ".:-=+*#%@")

    (define (finite-range matrix)
      (let ((finite (array-select (array-reshape matrix -1) (array< (array-abs (array-reshape matrix -1)) +inf.0))))
        (when (zero? (array-size finite)) (complain 'heat-map "there is nothing to draw" matrix))
        (list (array-min finite) (array-max finite))))

    (define (shaded matrix range columns rows)
      "Return CSV that has a character for each place of a grid over MATRIX."
      (define (centre k count axis) (- (* (/ (+ k 0.5) count) (array-extent matrix axis)) 0.5))
      (define (place x y)
        (let ((part (/ (- (array-ref matrix (exact (round y)) (exact (round x))) (car range))
                       (- (cadr range) (car range)))))
          (and (not (nan? part))
               (list x "," y ",\"" (string (string-ref shades (exact (round (* 8 (max 0 (min 1 part))))))) "\"\n"))))
      (words (map (lambda (row) (map (lambda (k) (place (centre k columns 1) (centre row rows 0))) (iota columns)))
                  (iota rows))))

    (define (abridged number)
      (if (zero? number)
          0
          (let ((unit (expt 10 (- (exact (floor (log (abs number) 10))) 3))))
            (inexact (* unit (round (/ (exact number) unit)))))))

    (define (axis-commands axis count labels)
      (cond ((not labels)
             (words "set " axis "tics " (round-width (max 1.0 (/ count 8))) "\n"))
            ((and (list? labels) (= (length labels) count)) (tick-list axis labels))
            (else (complain 'heat-map "there must be a list with a label for each row or column" labels))))

    (define (heat-map data . options)
      "Return a layer for plot that shows the matrix DATA as colours, with its first row at the top.
Options: 'label for the colour scale, 'range (low high) for it, and 'rows and 'columns, lists of labels."
      (let ((matrix (host-reals 'heat-map data)))
        (unless (= (array-rank matrix) 2) (complain 'heat-map "the data must have two axes" data))
        (let-options 'heat-map options ((label #f) (range #f) (rows #f) (columns #f))
          (unless (or (not range) (and (list? range) (= (length range) 2) (every rational? range) (apply < range)))
            (complain 'heat-map "the range must be a list of two increasing reals" range))
          (let* ((height (array-extent matrix 0)) (width (array-extent matrix 1))
                 (found (or range (finite-range matrix)))
                 (range (if (apply < found) found (map + found (list (- -1 (abs (car found))) (+ 1 (abs (car found))))))))
            (define (draw series canvas)
              (list (cond ((canvas-cells canvas)
                           (cons (apply shaded matrix range (canvas-cells canvas)) "using 1:2:3 with labels notitle"))
                          ((or (<= (* height width) most-rectangles) (= 1 (min height width)))
                           (records (table 'heat-map (map (lambda (k) (remainder k width)) (iota (* height width)))
                                           (map (lambda (k) (quotient k width)) (iota (* height width)))
                                           (array-reshape matrix -1))
                                    "using ($3 == $3 ? $1 : NaN):2:(0.5):(0.5):3 with boxxyerror linecolor palette fillstyle solid 1 notitle"))
                          (else (cons matrix (words "array=(" width "," height ") format='%float64' with image notitle"))))))
            (make-layer draw
                        `(x-range (-0.5 ,(- width 0.5)) y-range (,(- height 0.5) -0.5)
                          note ,(words (and label (list (text-of label) ": ")) shades " from " (abridged (car range))
                                       " to " (abridged (cadr range))))
                        (words "unset grid\nset border 0\nset xtics scale 0\nset ytics scale 0\n"
                               "set cbrange [" (car range) ":" (cadr range) "]\n"
                               (and label (list "set cblabel " (quoted label) "\n"))
                               (axis-commands "x" width columns) (axis-commands "y" height rows))
                        #f #f)))))

    ;; Power curves

    (define (field name row)
      (let ((entry (and (list? row) (every pair? row) (assq name row))))
        (unless entry
          (complain 'power-curves "expected a row of power-study, with statistic, parameter, level, power and standard-error" row))
        (cdr entry)))

    (define (distinct name rows) (delete-duplicates (map (lambda (row) (field name row)) rows)))

    (define (level-layer level)
      (make-layer (lambda (series canvas)
                    (if (canvas-cells canvas) '() (list (cons #f (words level " with lines dashtype 2 linecolor rgb '#888888' notitle")))))
                  '() "" #f #f))

    (define (power-curves rows)
      "Return layers for plot that show the ROWS of power-study: power against the parameter for each
statistic and level, with bars of one standard error and a dashed line at the level."
      (unless (and (list? rows) (pair? rows)) (complain 'power-curves "expected the rows of power-study" rows))
      (let* ((parameters (distinct 'parameter rows))
             (levels (distinct 'level rows))
             (numeric? (every real? parameters))
             (defaults `(x-label "parameter" y-label "power" y-range (0 1.02)
                         ,@(if numeric? '() `(x-range (-0.5 ,(- (length parameters) 0.5))))))
             (commands (if numeric? "" (tick-list "x" (if (equal? parameters '(#f)) '("") parameters)))))
        (define (place row)
          (let ((parameter (field 'parameter row)))
            (if numeric? parameter (list-index (lambda (other) (equal? other parameter)) parameters))))
        (define (curve statistic level)
          (let ((own (list-sort (lambda (a b) (< (place a) (place b)))
                                (filter (lambda (row) (and (equal? (field 'statistic row) statistic)
                                                           (equal? (field 'level row) level)))
                                        rows))))
            (and (pair? own)
                 (line-layer (table 'power-curves (map place own) (map (lambda (row) (field 'power row)) own)
                                    (map (lambda (row) (field 'standard-error row)) own))
                             (words (text-of statistic) (and (pair? (cdr levels)) (list " at " level)))
                             defaults commands))))
        (unless (every rational? levels) (complain 'power-curves "a level must be a real" levels))
        (append (append-map (lambda (statistic) (filter-map (lambda (level) (curve statistic level)) levels))
                            (distinct 'statistic rows))
                (map level-layer levels))))))
