;;; (srfi 48): format, with intermediate format strings.
(define-library (srfi 48)
  (export format)
  (import (scheme base) (scheme char) (scheme complex) (scheme inexact) (scheme write)
          (weft base arguments) (only (weft primitives) fresh-line))
  (begin
    (define help-text
      "(format [port] template argument ...), where port is #t, #f or an output port
Text is Unicode. The directives, in either case:
~a  display the argument
~s  write the argument
~w  write the argument, labelling shared structure
~d  a number in decimal
~x  a number in hexadecimal
~o  a number in octal
~b  a number in binary
~w,dF  a number or string, right-aligned in w columns, with d digits after the point
~c  a character
~y  write the argument on indented lines
~?  a template and a list of its arguments
~k  the same as ~?
~~  a tilde
~t  a tab
~%  a newline
~&  a newline, unless the output so far ends in one
~_  a space
~h  this text
")

    (define (format first . rest)
      "(format [port] template argument ...)
Fill in the ~ directives of TEMPLATE. Write the text to PORT, or to the current output port for #t.
Return it as a string for #f or no port. (format #t \"~h\") lists the directives.
(format \"~a costs ~,2F\" 'tea 2.5) => \"tea costs 2.50\""
      (cond ((string? first) (render first rest))
            ((not (or (boolean? first) (output-port? first)))
             (reject 'format "a template, an output port or a boolean" first))
            ((null? rest) (reject 'format "a template after the port" first))
            ((not first) (render (car rest) (cdr rest)))
            (else (write-string (render (car rest) (cdr rest))
                                (if (eq? first #t) (current-output-port) first)))))

    ;; Text is gathered first, so a bad template writes nothing.
    (define (render template arguments)
      (let ((port (open-output-string)))
        (expand template arguments port)
        (get-output-string port)))

    (define (written writer object)
      (let ((port (open-output-string)))
        (writer object port)
        (get-output-string port)))

    (define (in-radix number radix)
      (if (number? number) (number->string number radix) (reject 'format "a number" number)))

    (define (index-of text start char)
      (if (or (= start (string-length text)) (char=? (string-ref text start) char))
          start
          (index-of text (+ start 1) char)))

    (define (fail template message)
      (error (string-append "format: " message) template))

    (define (letter-at template index)
      (if (< index (string-length template))
          (let ((char (string-ref template index)))
            (if (char<=? #\A char #\Z) (char-downcase char) char))
          (fail template "the template ends inside a directive")))

    (define (next-argument template arguments)
      (if (pair? arguments) (car arguments) (fail template "too few arguments for the template")))

    (define (expand template arguments port)
      (unless (string? template) (reject 'format "a template string" template))
      (let loop ((start 0) (arguments (check-list 'format arguments)))
        (let ((tilde (index-of template start #\~)))
          (write-string template port start tilde)
          (cond ((= tilde (string-length template))
                 (unless (null? arguments) (fail template "too many arguments for the template")))
                ((insert (letter-at template (+ tilde 1)) port) (loop (+ tilde 2) arguments))
                ((memv (letter-at template (+ tilde 1)) '(#\? #\k))
                 (let ((inner (next-argument template arguments)))
                   (expand inner (next-argument template (cdr arguments)) port)
                   (loop (+ tilde 2) (cddr arguments))))
                (else (let ((end (convert template (+ tilde 1) arguments port)))
                        (loop (+ end 1) (cdr arguments))))))))

    ;; Follow the directive LETTER if it takes no argument, or return #f.
    (define (insert letter port)
      (case letter
        ((#\~) (write-char #\~ port))
        ((#\t) (write-char #\tab port))
        ((#\%) (newline port))
        ((#\&) (if (string=? (get-output-string port) "") (newline port) (fresh-line port)))
        ((#\_) (write-char #\space port))
        ((#\h) (write-string help-text port))
        (else #f)))

    ;; Write the first of ARGUMENTS by the directive that starts at index AT. Return where that ends.
    (define (convert template at arguments port)
      (define (argument) (next-argument template arguments))
      (case (letter-at template at)
        ((#\a) (display (argument) port) at)
        ((#\s) (write (argument) port) at)
        ((#\w) (write-shared (argument) port) at)
        ((#\d) (write-string (in-radix (argument) 10) port) at)
        ((#\x) (write-string (in-radix (argument) 16) port) at)
        ((#\o) (write-string (in-radix (argument) 8) port) at)
        ((#\b) (write-string (in-radix (argument) 2) port) at)
        ((#\c) (write-char (if (char? (argument)) (argument) (reject 'format "a character" (argument))) port) at)
        ((#\y) (pretty-print (argument) port) at)
        (else (convert-fixed template at arguments port))))

    ;; The width and the places are taken a digit at a time.
    (define (convert-fixed template start arguments port)
      (let scan ((at start) (width 0) (places #f))
        (let* ((letter (letter-at template at))
               (digit (and (char<=? #\0 letter #\9) (- (char->integer letter) (char->integer #\0)))))
          (cond ((and digit places) (scan (+ at 1) width (+ (* 10 places) digit)))
                (digit (scan (+ at 1) (+ (* 10 width) digit) #f))
                ((and (char=? letter #\,) (not places)) (scan (+ at 1) width 0))
                ((char=? letter #\f)
                 (write-string (pad-left (fixed (next-argument template arguments) places) width #\space) port)
                 at)
                (else (fail template (string-append "unknown directive ~" (substring template start (+ at 1)))))))))

    (define (pad-left text width char)
      (if (< (string-length text) width)
          (string-append (make-string (- width (string-length text)) char) text)
          text))

    (define (fixed object places)
      (cond ((string? object) object)
            ((not (number? object)) (reject 'format "a number or a string for ~F" object))
            ((not places) (number->string object))
            ((real? object) (fixed-real object places))
            (else (let ((imaginary (fixed-real (imag-part object) places)))
                    (string-append (fixed-real (real-part object) places)
                                   (if (memv (string-ref imaginary 0) '(#\+ #\-)) "" "+")
                                   imaginary
                                   "i")))))

    ;; The digits that the number prints with are rounded, a tie to even. Large flonums keep their
    ;; exponent.
    (define (fixed-real number places)
      (let* ((scale (expt 10 places)) (scaled (* (abs number) scale)))
        (cond ((or (exact? number) (clear-of-ties? scaled))
               (positional (or (negative? number) (eqv? number -0.0)) scaled places))
              ((finite? number)
               (let* ((text (number->string number))
                      (end (if (< (abs number) 1) (string-length text) (index-of text 0 #\e)))
                      (shown (string->number (string-append "#e" (substring text 0 end)))))
                 (string-append (positional (char=? (string-ref text 0) #\-) (* (abs shown) scale) places)
                                (substring text end (string-length text)))))
              (else (number->string number)))))

    ;; Whether the flonum SCALED rounds as the exact product that it stands for does.
    (define (clear-of-ties? scaled)
      (and (< scaled 1e12) (< (abs (- scaled (round scaled))) 0.49)))

    (define (positional minus? scaled places)
      (let* ((digits (pad-left (number->string (exact (round scaled))) (+ places 1) #\0))
             (point (- (string-length digits) places)))
        (string-append (if minus? "-" "") (substring digits 0 point) "."
                       (substring digits point (string-length digits)))))

    ;;; Pretty printing

    (define line-width 79)

    ;; A list that does not fit the line has its elements one below the other. Anything whose text
    ;; has a datum label stays on one line, where the labels agree.
    (define (pretty-print object port)
      (define (labelled? text)
        (let ((at (+ 1 (index-of text 0 #\#))))
          (let loop ((at at))
            (and (< at (string-length text))
                 (or (char-numeric? (string-ref text at))
                     (loop (+ 1 (index-of text at #\#))))))))
      (define (show object column)
        (let ((text (written write object)))
          (if (or (not (pair? object))
                  (not (list? object))
                  (<= (+ column (string-length text)) line-width)
                  (>= column line-width)
                  (labelled? text))
              (write-string text port)
              (show-broken object column))))
      (define (show-broken items column)
        (let ((indent (+ column (if (symbol? (car items)) 2 1))))
          (write-char #\( port)
          (show (car items) (+ column 1))
          (for-each (lambda (item)
                      (newline port)
                      (write-string (make-string indent #\space) port)
                      (show item indent))
                    (cdr items))
          (write-char #\) port)))
      (show object 0)
      (newline port))))
