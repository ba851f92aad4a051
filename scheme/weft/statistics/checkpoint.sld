;;; (weft statistics checkpoint): the file from which a power study resumes.
;;;
;;; Version 1 is a line that names the format, a line of text for each of the study's settings, and:
;;;   three s64   the seed, the length of the signature, and the number of finished tasks
;;;   f64s        the signature, and then the results of those tasks
;;;   one s64     a checksum of all the numbers
;;; Numbers are little-endian. The settings are compared and never parsed.
(define-library (weft statistics checkpoint)
  (export write-checkpoint read-checkpoint check-signature same-signature?)
  (import (scheme base) (scheme file) (scheme write) (only (srfi 1) every) (weft array core)
          (weft array lines) (weft port))
  (begin
    (define format-name (string->utf8 "weft power-study checkpoint "))
    (define version (string->utf8 "1\n"))
    (define longest-signature (expt 2 24))

    (define (setting-line setting)
      (string->utf8 (with-output-to-string (lambda () (write setting) (newline)))))

    (define (encode numbers type)
      (array->bytevector (list->array numbers 'type type 'device (device 'cpu))))

    (define (decode bytes type) (bytevector->array bytes 'type type 'device (device 'cpu)))

    ;; A polynomial modulo a prime, which no change to a single byte leaves the same.
    (define (checksum parts)
      (let next ((parts parts) (sum 1))
        (if (null? parts)
            (encode (list sum) 's64)
            (let* ((bytes (car parts)) (end (bytevector-length bytes)))
              (do ((k 0 (+ k 1))
                   (sum sum (remainder (+ (* sum 16807) (bytevector-u8-ref bytes k)) 2147483647)))
                  ((= k end) (next (cdr parts) sum)))))))

    (define (write-checkpoint path settings seed signature results done)
      "Replace the file at PATH all at once. SETTINGS is a list of (name value)."
      (let ((numbers (list (encode (list seed (length signature) done) 's64) (encode signature 'f64)
                           (array->bytevector (array-slice results 0 0 done)))))
        (call-with-replacement-file
         path
         (lambda (port)
           (for-each (lambda (bytes) (write-bytevector bytes port))
                     (append (list format-name version) (map setting-line settings) numbers
                             (list (checksum numbers)))))
         'binary #t 'durable #t)))

    (define (refuse path problem)
      (complain 'power-study (string-append problem "; delete it or name another checkpoint") path))

    (define (read-contents path port settings results)
      (define (damaged) (refuse path "the checkpoint is damaged"))
      (define (next? expected) (equal? expected (read-bytevector (bytevector-length expected) port)))
      (define (read-words count)
        (let ((bytes (if (zero? count) (bytevector) (read-bytevector (* 8 count) port))))
          (if (and (bytevector? bytes) (= (bytevector-length bytes) (* 8 count))) bytes (damaged))))
      (unless (next? format-name) (refuse path "the file is not a power study's checkpoint"))
      (unless (next? version)
        (refuse path "the checkpoint has a format version that this weft cannot read"))
      (for-each (lambda (setting)
                  (unless (next? (setting-line setting))
                    (refuse path
                            (string-append "the checkpoint belongs to another study, with another '"
                                           (symbol->string (car setting))))))
                settings)
      (let*-values (((counts) (read-words 3))
                    ((seed signature-length done) (apply values (array->list (decode counts 's64)))))
        (unless (and (<= 0 signature-length longest-signature) (<= 0 done (array-extent results 0)))
          (damaged))
        (let* ((finished (array-slice results 0 0 done))
               (signature (read-words signature-length))
               (stored (read-words (array-size finished))))
          (unless (and (next? (checksum (list counts signature stored))) (eof-object? (peek-u8 port)))
            (damaged))
          (array-copy! finished (array-reshape (decode stored 'f64) (array-shape finished)))
          (list seed (array->list (decode signature 'f64)) done))))

    (define (read-checkpoint path settings results)
      "Fill RESULTS from the file at PATH, and return its (seed signature tasks-done). Return #f if the
file is missing or empty."
      (and (file-exists? path)
           (call-with-port (open-binary-input-file path)
             (lambda (port)
               (and (not (eof-object? (peek-u8 port))) (read-contents path port settings results))))))

    ;; Devices and releases differ in the last bits, also of f32 data, and a study may resume on another.
    (define (within? stored actual scales)
      (and (= (length stored) (length actual) (length scales))
           (every (lambda (a b scale) (<= (abs (- a b)) (* 1e-5 (abs scale)))) stored actual scales)))

    (define (same-signature? stored actual) (within? stored actual actual))

    (define (check-signature path stored actual scales underflowing)
      "SCALES is a thunk for the scale of each number, which matters where that is 0 but for rounding.
UNDERFLOWING is one for the signature as 0.1.0 computed it."
      (unless (or (same-signature? stored actual) (within? stored actual (scales)))
        (unless (same-signature? stored (underflowing))
          (refuse path (string-append "the checkpoint belongs to another study, "
                                      "whose generator or statistics gave other values")))
        (for-each (lambda (text) (write-string text (current-error-port)))
                  (list "power-study: " path " has replicates from weft 0.1.0, which lost the digits of "
                        "distances below 1e-154.\n  hint: they are kept; to compute them again, name "
                        "another checkpoint\n"))))))
