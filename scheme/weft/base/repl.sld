;;; (weft base repl): the read-eval-print loop of the weft command.
;;;
;;; The whole loop is one Scheme computation, so a continuation from an earlier input can be called
;;; again: it prints its result once more and goes on with the input that is waiting now.
(define-library (weft base repl)
  (export run-repl)
  (import (scheme base) (scheme cxr) (scheme eval) (scheme process-context) (scheme repl)
          (srfi 69) (only (srfi 132) list-sort) (weft base help) (weft base pretty) (weft base text)
          (only (weft primitives) %compile %define! %documentation %environment-names %error-kind
                %error-report %expand %read-located %take-profile %write-start fresh-line))
  (begin
    (define prompt "weft> ")
    (define longest-result 10000)
    (define profile-rows 20)

    ;; See run-repl for these four.
    (define edit #f)
    (define columns #f)
    (define sample #f)
    (define restore-output #f)

    (define input #f)
    (define result-count 0)

    ;; Reading

    (define (read-form)
      (%read-located input (if edit "repl" "stdin")))

    (define (names-to-complete)
      (append (map (lambda (command) (string->symbol (text "," (car command)))) commands)
              (%environment-names (interaction-environment))))

    (define (next-form)
      (let ((form (read-form)))
        (if (and edit (eof-object? form))
            (let ((typed (begin (fresh-line) (edit prompt names-to-complete))))
              (set! input (open-input-string (if (string? typed) typed "")))
              (if (eof-object? typed) typed (next-form)))
            form)))

    ;; The datum that follows a command on its line, or the eof object.
    (define (read-argument)
      (case (peek-char input)
        ((#\space #\tab) (read-char input) (read-argument))
        ((#\newline #\return #\;) (eof-object))
        (else (read-form))))

    ;; Evaluating and printing

    (define (define-result! number value)
      (%define! (string->symbol (text "$" number)) value (interaction-environment)))

    (define (show-value label value)
      (let* ((whole (%write-start value (* 5 longest-result))) ; a character has up to four bytes
             (size (string-length whole)))
        (cond ((> size longest-result)
               (say label " = " (substring whole 0 longest-result) "...")
               (say "; cut short; (write " label ") shows it all"))
              ((string-search whole "\n") (say label " =") (say whole))
              ((and (> (+ size 6) (columns)) (list? value) (not (string-search whole "#0=")))
               (say label " =")
               (pretty-print value (columns) #f))
              (else (say label " = " whole)))))

    (define (show-results . results)
      (restore-output)
      (for-each (lambda (value)
                  (unless (eq? value (if #f #f))
                    (set! result-count (+ result-count 1))
                    (define-result! result-count value)
                    (if edit
                        (show-value (text "$" result-count) value)
                        (say (written value)))))
                results))

    (define (compile form)
      (%compile form (interaction-environment)))

    ;; A procedure may be entered before one that it calls. If a (weft ...) library has the second's
    ;; name, the first has taken that meaning, so it is compiled again.

    (define procedures (make-hash-table eq?)) ; name -> (value . form), from (define (name ...) ...)

    (define (defined-name form)
      (and (list? form) (> (length form) 2) (eq? (car form) 'define)
           (let ((name (if (pair? (cadr form)) (caadr form) (cadr form))))
             (and (symbol? name) name))))

    (define (from-weft? name)
      (let ((about (%documentation name (interaction-environment))))
        (and about (pair? (caddr about)) (eq? (caaddr about) 'weft))))

    (define (mentions? form name)
      (let ((seen (make-hash-table eq?)))
        (let search ((part form))
          (or (eq? part name)
              (and (pair? part)
                   (not (hash-table-exists? seen part))
                   (begin (hash-table-set! seen part #t)
                          (or (search (car part)) (search (cdr part)))))))))

    (define (value-of name)
      (attempt (lambda () ((compile name))) (lambda (raised) #f)))

    (define (define-noting form name)
      ((compile form))
      (if (pair? (cadr form))
          (hash-table-set! procedures name (cons (value-of name) form))
          (hash-table-delete! procedures name)))

    (define (define-again-users name)
      (hash-table-walk procedures
                       (lambda (user entry)
                         (when (and (not (eq? user name))
                                    (mentions? (cdr entry) name)
                                    (eq? (car entry) (value-of user)))
                           (define-noting (cdr entry) user)))))

    (define (evaluate form)
      (let ((name (defined-name form)))
        (if name
            (let ((shadows? (from-weft? name)))
              (define-noting form name)
              (when shadows? (define-again-users name)))
            (call-with-values (compile form) show-results))))

    ;; Commands

    (define (help topic)
      (cond ((symbol? topic) (show-name topic (interaction-environment) (columns)))
            ((pair? topic) (show-library topic (columns)))
            (else
             (for-each (lambda (command)
                         (say (pad-right (text "," (car command) " " (cadr command)) 20)
                              (caddr command)))
                       commands)
             (say "\nResults are kept as $1, $2 and so on. Tab completes a name, Alt-Enter breaks")
             (say "a line, Ctrl-R searches the history, and Ctrl-C stops an evaluation."))))

    (define (apropos part)
      (show-matches (text part) (interaction-environment) (columns)))

    (define (time form)
      (let ((timed (eval '(lambda (thunk) (time (thunk)))
                         (environment '(only (scheme base) lambda) '(only (weft array core) time))))
            (thunk (compile form)))
        (call-with-values (lambda () (timed thunk)) show-results)))

    (define (expand form)
      (pretty-print (%expand form (interaction-environment)) (columns) #t))

    (define (show-profile rows)
      (let ((total (apply + (map caddr rows))))
        (say (if (null? rows)
                 "No samples: it took less than a millisecond."
                 " share  samples  procedure"))
        (do ((rest (list-sort (lambda (a b) (> (caddr a) (caddr b))) rows) (cdr rest))
             (shown 0 (+ shown 1)))
            ((or (null? rest) (= shown profile-rows)))
          (let* ((row (car rest))
                 (thousandths (round (/ (* 1000 (caddr row)) total))))
            (say (pad-left (text (quotient thousandths 10) "." (remainder thousandths 10) "%") 6)
                 (pad-left (text (caddr row)) 9)
                 "  " (pad-right (text (or (car row) "(anonymous)") " ") 28) (cadr row))))))

    ;; An evaluation that Ctrl-C stops shows its profile too.
    (define (profile form)
      (let ((thunk (compile form)))
        (call-with-values
            (lambda ()
              (dynamic-wind (lambda () (%take-profile) (sample #t))
                            thunk
                            (lambda () (sample #f) (show-profile (%take-profile)))))
          show-results)))

    (define (forget)
      (do () ((zero? result-count))
        (define-result! result-count #f)
        (set! result-count (- result-count 1))))

    ;; Name, argument, description and procedure. An argument in brackets may be left out.
    (define commands
      `((help "[NAME]" "describe a procedure, or a library such as (weft array)" ,help)
        (apropos "TEXT" "list the names and docstrings that contain TEXT" ,apropos)
        (libraries "" "list the built-in libraries" ,(lambda () (show-libraries (columns))))
        (time "EXPR" "time EXPR, with the device work that it starts" ,time)
        (profile "EXPR" "show the procedures in which EXPR spends its time" ,profile)
        (expand "EXPR" "show EXPR with its macros expanded" ,expand)
        (forget "" "drop the kept results, so that their memory can be freed" ,forget)
        (quit "" "leave, as Ctrl-D does" ,exit)))

    ;; The first command that starts with WORD.
    (define (find-command word)
      (let ((start (if (eq? word '?) "help" (text word))))
        (let search ((rest commands))
          (cond ((null? rest) #f)
                ((eqv? 0 (string-search (text (caar rest)) start)) (car rest))
                (else (search (cdr rest)))))))

    (define (complain . parts)
      (parameterize ((current-output-port (current-error-port)))
        (apply say parts)))

    (define (run-command word)
      (let ((command (find-command word)))
        (cond ((not command)
               (read-line input)
               (complain "There is no command ," word ". Type ,help for the list."))
              ((string=? (cadr command) "") ((cadddr command)))
              (else
               (let ((argument (read-argument)))
                 (if (and (eof-object? argument) (not (string-search (cadr command) "[")))
                     (complain "Usage: ," (car command) " " (cadr command))
                     ((cadddr command) argument)))))))

    ;; The loop

    (define (command? form)
      (and (list? form) (= (length form) 2) (eq? (car form) 'unquote) (symbol? (cadr form))))

    (define (report raised)
      (restore-output)
      ;; The terminal has echoed ^C.
      (when (and edit (eq? (%error-kind raised) 'interrupt)) (newline))
      (fresh-line)
      (write-string (%error-report raised) (current-error-port))
      ;; What was typed after the mistake was meant for a state that did not come about.
      (when edit (set! input (open-input-string ""))))

    ;; Call THUNK. If it raises, call HANDLER with the object, outside THUNK's dynamic extent.
    (define (attempt thunk handler)
      (guard (raised (#t (handler raised))) (thunk)))

    (define (recover-from-reading raised)
      ;; A broken input would fail for ever.
      (when (or (file-error? raised) (not (input-port-open? input)))
        (raise raised))
      (report raised)
      (when (read-error? raised)
        (attempt (lambda () (read-line input)) values))
      #f)

    (define (run-repl version editor terminal-columns sampler restorer)
      "Read, evaluate and print until the input ends. (EDITOR prompt names) returns what the user
types, and is #f when there is no terminal. (SAMPLER on?) starts and stops the profiler.
(RESTORER) replaces a current output or error port that cannot be written."
      (set! edit editor)
      (set! columns terminal-columns)
      (set! sample sampler)
      (set! restore-output restorer)
      (set! input (if edit (open-input-string "") (current-input-port)))
      (when edit
        (say "weft " version ". Type ,help for help and Ctrl-D to leave."))
      (let loop ()
        (let ((form (attempt (lambda () (list (next-form))) recover-from-reading)))
          (cond ((not form) (loop))
                ((not (eof-object? (car form)))
                 (attempt (lambda ()
                            (if (command? (car form))
                                (run-command (cadar form))
                                (evaluate (car form))))
                          report)
                 (loop))))))))
