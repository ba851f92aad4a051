;;; (weft kernel text): putting C text together.
;;;
;;; A text is a string, which is one line, or a list of texts, or #f for none.
(define-library (weft kernel text)
  (export substitute join commas repeat each text->string)
  (import (scheme base) (srfi 1))
  (begin
    (define (word->string word)
      (cond ((string? word) word)
            ((symbol? word) (symbol->string word))
            (else (number->string word))))

    (define (substitute template . words)
      "Replace $0 to $9 in TEMPLATE by WORDS. A first word that is a procedure maps each letter."
      (let ((letters (and (pair? words) (procedure? (car words)) (car words)))
            (end (string-length template)))
        (let next ((start 0) (k 0) (pieces '()))
          (cond ((= k end) (apply string-append (reverse (cons (substring template start k) pieces))))
                ((char=? (string-ref template k) #\$)
                 (let* ((key (string-ref template (+ k 1)))
                        (word (if (char<=? key #\9)
                                  (list-ref (if letters (cdr words) words)
                                            (- (char->integer key) (char->integer #\0)))
                                  (letters key))))
                   (next (+ k 2) (+ k 2)
                         (cons* (word->string word) (substring template start k) pieces))))
                (else (next start (+ k 1) pieces))))))

    (define (flatten text rest)
      (cond ((string? text) (cons text rest))
            ((pair? text) (flatten (car text) (flatten (cdr text) rest)))
            (else rest)))

    (define (join separator . texts)
      (let ((words (flatten texts '())))
        (if (null? words)
            ""
            (apply string-append (car words)
                   (append-map (lambda (word) (list separator word)) (cdr words))))))

    (define (commas . texts) (join ", " texts))

    (define (repeat count make) (map make (iota count)))
    (define (each items make) (map make items (iota (length items))))

    (define (ends-with? line end)
      (let ((start (- (string-length line) (string-length end))))
        (and (>= start 0) (string=? (string-copy line start) end))))

    (define (text->string text)
      "Return the lines of TEXT, indented by their braces."
      (let ((port (open-output-string)))
        (fold (lambda (line depth)
                (let* ((size (string-length line))
                       (depth (if (and (> size 0) (char=? (string-ref line 0) #\})) (- depth 1) depth)))
                  (unless (or (= size 0) (char=? (string-ref line 0) #\#))
                    (write-string (make-string (* 4 (min depth 16)) #\space) port))
                  (write-string line port)
                  (newline port)
                  (if (or (ends-with? line "{") (ends-with? line "{ \\")) (+ depth 1) depth)))
              0 (flatten text '()))
        (get-output-string port)))))
