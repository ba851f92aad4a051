;;; (weft kernel written): weft's own GPU kernels that are written as text.
;;;
;;; Their threads work together through shared memory, which the subset lacks. Each must start with
;;; AWAIT_EARLIER_WORK().
(define-library (weft kernel written)
  (export written-kernel (rename %source-launch launch-written))
  (import (scheme base) (weft array core) (weft kernel dialects) (weft kernel render)
          (weft kernel text) (only (weft primitives) %source-compile %source-launch))
  (begin
    (define compiled '())

    (define (written-kernel device entry parameters variant make-text)
      "Return the kernel ENTRY with PARAMETERS, as for source-kernel. These and VARIANT decide the
text that MAKE-TEXT returns, so it is called only once."
      (let ((key (list entry variant device parameters)))
        (unless (assoc key compiled)
          (parameterize ((current-dialect (find-dialect (device-kind device) #f)))
            (let ((text (text->string (list (render-plain-preamble) (make-text)))))
              (set! compiled (cons (cons key (%source-compile text entry parameters device "" #f))
                                   compiled)))))
        (cdr (assoc key compiled))))))
