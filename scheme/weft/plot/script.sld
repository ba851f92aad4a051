;;; (weft plot script): the words of a gnuplot script, in which users' text stays text.
(define-library (weft plot script)
  (export words text-of quoted tick-list colour overlaid-colour marker)
  (import (scheme base) (scheme write) (only (srfi 1) iota) (only (weft port) with-output-to-string))
  (begin
    (define (words . parts)
      "Return a string of PARTS, which are gnuplot's own text, reals and lists of parts. #f is nothing."
      (with-output-to-string
       (lambda ()
         (let put ((part parts))
           (cond ((list? part) (for-each put part))
                 ((string? part) (write-string part))
                 ((and (exact-integer? part) (< (abs part) #x7fffffff)) (write part))
                 (part (write (inexact part))))))))

    (define (text-of value) (with-output-to-string (lambda () (display value))))

    (define (escaped char)
      (let ((code (char->integer char)))
        (cond ((char=? char #\newline) "\\n")
              ((or (< code 32) (<= 127 code 159) (<= #xfffe code #xffff)) "\\040")
              ((< code 64) (string-append "\\0" (number->string code 8)))
              ((< code 128) (string-append "\\" (number->string code 8)))
              (else (string char)))))

    ;; gnuplot expands backquotes and macros before it looks at escapes, so with all of ASCII in octal
    ;; it finds nothing to expand.
    (define (quoted value)
      "Return a string literal that holds VALUE as display shows it."
      (words "\"" (map escaped (string->list (text-of value))) "\""))

    (define most-ticks 20)

    ;; gnuplot would cut a longer tick itself, perhaps within a character.
    (define most-tick-bytes 48)

    (define (shortened text)
      (let cut ((end (min (string-length text) (+ most-tick-bytes 1))) (ending ""))
        (let ((short (string-append (substring text 0 end) ending)))
          (if (<= (bytevector-length (string->utf8 short)) most-tick-bytes) short (cut (- end 1) "...")))))

    ;; A tick's label is a format.
    (define (tick-label label)
      (quoted (words (map (lambda (char) (if (char=? char #\%) "%%" (string char)))
                          (string->list (shortened (text-of label)))))))

    (define (tick-list axis labels)
      "Return the command that puts LABELS at 0, 1, 2... of AXIS, or as many of them as fit."
      (let ((step (+ 1 (quotient (- (length labels) 1) most-ticks)))
            (longest (apply max (map (lambda (label) (string-length (text-of label))) labels))))
        (words "set " axis "tics "
               (and (string=? axis "x") (> (* (+ longest 1) (min (length labels) most-ticks)) 80)
                    "rotate by 45 right ")
               "("
               (map (lambda (label k)
                      (and (zero? (remainder k step)) (list (and (> k 0) ", ") (tick-label label) " " k)))
                    labels (iota (length labels)))
               ")\n")))

    ;; Okabe and Ito's colours, which stay apart for the colour-blind. With five markers to the seven
    ;; colours, 35 series differ.
    (define colours #("0072b2" "d55e00" "009e73" "cc79a7" "e69f00" "56b4e9" "333333"))
    (define markers #(7 5 9 13 11))

    (define (colour-digits series) (vector-ref colours (modulo series (vector-length colours))))

    (define (colour series transparency)
      (words " linecolor rgb '#" transparency (colour-digits series) "'"))

    (define (overlaid-colour series transparency count)
      "Return, as gnuplot's number, the colour of COUNT marks on top of each other. TRANSPARENCY is up to 255."
      (+ (* #x1000000 (exact (round (* 255 (expt (/ transparency 255.) count)))))
         (string->number (colour-digits series) 16)))

    (define (marker series) (vector-ref markers (modulo series (vector-length markers))))))
