;;; (weft plot): lines, scatter plots, histograms and heat maps, drawn by gnuplot.
(define-library (weft plot)
  (export plot lines scatter histogram heat-map power-curves)
  (import (scheme base) (scheme char) (only (srfi 1) any append-map every filter span)
          (only (srfi 4) f64vector) (weft options)
          (only (weft array) array? array->vector array-concatenate array-reshape array-size)
          (only (weft array lines) complain) (weft plot layers) (weft plot script)
          (only (weft primitives) %replace-file %run-gnuplot %terminal-columns))
  (begin
    (define style "set encoding utf8
set datafile separator ','
set border 3 linecolor rgb '#555555'
set tics nomirror out scale 0.5 textcolor rgb '#333333'
set key reverse Left samplen 2 spacing 1.2
set errorbars 0.8
set format xy '%.10g'
set palette defined (0 '#440154', 1 '#414487', 2 '#2a788e', 3 '#22a884', 4 '#7ad151', 5 '#fde725')
")

    (define legends
      '((outside . "outside right top") (below . "below left") (top-left . "top left") (top-right . "top right")
        (bottom-left . "bottom left") (bottom-right . "bottom right") (#f . "off")))

    ;; Options

    (define (file-format path)
      (let* ((length (if (string? path) (string-length path) 0))
             (ending (and (>= length 4) (string-downcase (substring path (- length 4) length)))))
        (cond ((equal? ending ".png") 'png)
              ((equal? ending ".svg") 'svg)
              (else (complain 'plot "the file's name must end in .png or .svg" path)))))

    (define (checked-size size smallest largest)
      (unless (and (list? size) (= (length size) 2)
                   (every (lambda (n) (and (exact-integer? n) (<= smallest n largest))) size))
        (complain 'plot (words "the size must be a list of a width and a height, from " smallest " to " largest) size))
      size)

    ;; A larger picture has larger text and lines, so that it is the same figure with more detail.
    (define (magnification size) (max 1 (min (/ (car size) 800) (/ (cadr size) 500))))

    ;; How many of the smallest marks stand side by side in LENGTH. A character has room for several,
    ;; and a vector picture for any number.
    (define (grain format length size)
      (case format
        ((text) (* 4 length))
        ((png) (round (/ length (magnification size) 3/2)))
        (else #f)))

    (define (terminal format size)
      (let ((extent (words " size " (car size) "," (cadr size) " noenhanced"))
            (scale (magnification size)))
        (case format
          ((png) (words "set terminal pngcairo" extent " font 'sans,11' fontscale " scale " linewidth " scale
                        " pointscale " scale "\n"))
          ((svg) (words "set terminal svg" extent " font 'sans-serif,14' background '#ffffff' fontscale " scale
                        " linewidth " scale "\n"))
          (else (words "set terminal dumb nofeed" extent "\n")))))

    (define (axis-commands axis label range log? floor)
      (unless (or (not range)
                  (and (list? range) (= (length range) 2)
                       (every (lambda (end) (or (not end) (rational? end))) range)))
        (complain 'plot "a range must be a list of two ends, each a real or #f" range))
      (let ((range (or range (list (and (not log?) floor) #f))))
        (words (and label (list "set " axis "label " (quoted label) "\n"))
               (and log? (list "set logscale " axis "\n"))
               "set " axis "range [" (or (car range) "*") ":" (or (cadr range) "*") "]\n")))

    (define (default layers name)
      (any (lambda (layer)
             (let ((found (memq name (layer-defaults layer)))) (and found (cadr found))))
           layers))

    ;; The script

    (define (drawings layers canvas)
      (let next ((layers layers) (series 0))
        (if (null? layers)
            '()
            (append ((layer-draw (car layers)) series canvas)
                    (next (cdr layers) (if (layer-series? (car layers)) (+ series 1) series))))))

    ;; gnuplot reads numbers many times as fast as text.
    (define (numbers-of drawings)
      (let ((tables (filter array? (map car drawings))))
        (if (null? tables)
            (f64vector)
            (array->vector (array-concatenate (map (lambda (table) (array-reshape table -1)) tables))))))

    (define (plot-commands drawings)
      (let next ((rest drawings) (k 0) (skipped 0) (texts '()) (clauses '()))
        (if (null? rest)
            (words (reverse texts) (reverse clauses) "\n")
            (let ((table (caar rest)))
              (next (cdr rest) (+ k 1) (+ skipped (if (array? table) (* 8 (array-size table)) 0))
                    (cons (and (string? table) (list "$table" k " << END\n" table "END\n")) texts)
                    (cons (list (if (zero? k) "plot " ", ")
                                (cond ((array? table) (list "'/dev/fd/3' binary skip=" skipped " "))
                                      (else (and table (list "$table" k " "))))
                                (cdar rest))
                          clauses))))))

    ;; gnuplot repeats the command that failed, and then says "line 12: what went wrong".
    (define (last-message bytes)
      (let ((port (open-input-bytevector bytes)))
        (let next ((line '()) (last "it gave no message"))
          (let ((byte (read-u8 port)))
            (cond ((eof-object? byte) last)
                  ((not (= byte 10))
                   (next (if (and (null? line) (<= byte 32)) line (cons (integer->char byte) line)) last))
                  (else (next '() (if (null? line) last (list->string (reverse line))))))))))

    (define (render script numbers)
      (let-values (((succeeded? bytes) (%run-gnuplot script numbers)))
        (if succeeded? bytes (complain 'plot "gnuplot failed" (last-message bytes)))))

    ;; A character that no font has is drawn as a box that covers the picture. Drawn alone and cropped,
    ;; the script's unusual characters show that in the height that the PNG's header gives.
    (define (checked-for-fonts script)
      (let ((unusual '()))
        (string-for-each (lambda (char)
                           (when (and (char>? char #\xff) (not (memv char unusual)))
                             (set! unusual (cons char unusual))))
                         script)
        (when (pair? unusual)
          (let ((probe (render (words "set terminal pngcairo crop size 250,250 noenhanced font 'sans,11'\n"
                                      "set encoding utf8\nunset border\nunset tics\nunset key\n"
                                      (map (lambda (char) (list "set label " (quoted char) " at screen 0.5,0.5\n"))
                                           (cons #\x unusual))
                                      "plot [0:1] [0:1] 2\n")
                               (f64vector))))
            (when (> (bytevector-u8-ref probe 23) 100)
              (complain 'plot "no installed font has one of these characters; install one, or write a .svg file"
                        (list->string (reverse unusual))))))
        script))

    ;; gnuplot pads every line, and the picture too.
    (define (write-tidily text)
      (let ((port (open-input-string text)))
        (do ((line (read-line port) (read-line port))) ((eof-object? line))
          (let trim ((end (string-length line)))
            (cond ((zero? end))
                  ((char-whitespace? (string-ref line (- end 1))) (trim (- end 1)))
                  (else (write-string line (current-output-port) 0 end) (newline)))))))

    (define (checked-layers items)
      (let ((layers (append-map (lambda (item) (if (list? item) item (list item))) items)))
        (unless (and (pair? layers) (every layer? layers))
          (complain 'plot "expected layers from lines, scatter, histogram, heat-map or power-curves" layers))
        layers))

    (define (plot . arguments)
      "(plot layer ... option ...) draws layers, or lists of them, on one pair of axes. With 'file, a name
that ends in .png or .svg, the picture replaces that file; otherwise it goes to the current output as
text. Other options: 'title, 'x-label, 'y-label, 'x-range and 'y-range (low high), 'x-log, 'y-log,
'legend (outside, below, top-left, top-right, bottom-left, bottom-right or #f) and 'size (width height)."
      (let*-values (((items options) (span (lambda (item) (not (symbol? item))) arguments))
                    ((layers) (checked-layers items)))
        (let-options 'plot options
            ((file #f) (title #f) (x-label (default layers 'x-label)) (y-label (default layers 'y-label))
             (x-range (default layers 'x-range)) (y-range (default layers 'y-range)) (x-log #f) (y-log #f)
             (legend (or (default layers 'legend) 'outside))
             (size (if file '(800 500) (list (max 40 (min 120 (- (or (%terminal-columns (current-output-port)) 80) 1))) 24))))
          (unless (assq legend legends) (complain 'plot "the legend must be at one of these" (map car legends) legend))
          (let* ((format (if file (file-format file) 'text))
                 (size (if file (checked-size size 200 8000) (checked-size size 12 500)))
                 (axes (words (axis-commands "x" x-label x-range x-log #f)
                              (axis-commands "y" y-label y-range y-log (default layers 'y-floor))))
                 (drawn (drawings layers (make-canvas layers (and (not file) size)
                                                      (list x-range x-log (grain format (car size) size))
                                                      (list y-range y-log (grain format (cadr size) size)))))
                 (script
                  (words (terminal format size) style
                         (if file "set grid back linecolor rgb '#e4e4e4' linetype 1\n" "set tics scale 0\n")
                         "set key " (cdr (assq legend legends)) "\n"
                         (and title (list "set title " (quoted title) (and file " font ',13'") "\n"))
                         (map layer-commands layers)
                         axes
                         (and (not file) "set ylabel offset -1\n")
                         (plot-commands drawn)))
                 (picture (render (if (eq? format 'png) (checked-for-fonts script) script)
                                  (numbers-of drawn))))
            (if file
                (%replace-file file picture)
                (write-tidily (words (utf8->string picture) "\n" (default layers 'note))))))))))
