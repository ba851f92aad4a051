;;; (weft array source): kernels as text, the user's own and those that weft generates.
(define-library (weft array source)
  (export source-kernel kernel-source)
  (import (scheme base) (weft options) (weft array core) (weft kernel launch)
          (only (weft primitives) %source-compile %source-launch %kernel-record! %library-value))
  (begin
    (define (source-kernel text name parameters . options)
      "(source-kernel text name parameters ['device d] ['options string]) compiles TEXT, which is CUDA C,
OpenCL C or C as the device requires, and returns a procedure that launches its function NAME.
PARAMETERS lists a type for each number, and (in t), (out t) or (in-out t) for each array. A call
gives those arguments, then 'threads n or 'grid g, and optionally 'block b and 'shared-bytes n."
      (let-options 'source-kernel options ((place device (current-device)) (flags options ""))
        (let ((kernel (%source-compile text name parameters place flags #t)))
          (define (source-kernel . arguments) (%source-launch kernel arguments))
          source-kernel)))

    (define (kernel-source thunk . options)
      "(kernel-source thunk ['dialect d]) calls THUNK, and returns the text of the kernels that it
launches. DIALECT is cpu, cuda or opencl; by default it is that of each kernel's device."
      (let-options 'kernel-source options ((dialect #f))
        ;; Refuse an unknown dialect before the thunk runs.
        (when dialect ((%library-value '(weft kernel dialects) 'find-dialect) dialect #t))
        (let ((recording (list (if dialect (not (eq? dialect 'cpu)) '()))) (outer #f))
          (define (text program layout device f64?)
            ((compiler-procedure 'kernel-text) program layout (or dialect (device-kind device)) f64?))
          (dynamic-wind (lambda () (set! outer (%kernel-record! recording)))
                        thunk
                        (lambda () (%kernel-record! outer)))
          (let next ((launches (reverse (cdr recording))) (texts '()))
            (if (null? launches)
                (apply string-append (reverse texts))
                (let ((text (string-append (apply text (car launches)) "/* end of kernel */\n")))
                  (next (cdr launches) (if (member text texts) texts (cons text texts)))))))))))
