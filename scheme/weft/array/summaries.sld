;;; (weft array summaries): sums, means, variances, extrema and their positions.
;;;
;;; Each gives a number, or an array with the option `axis': an axis or a list of them. The option
;;; `keep-axes' leaves those axes in the result, with extent 1.
(define-library (weft array summaries)
  (export array-sum array-product array-mean array-variance array-deviation array-min array-max
          array-argmin array-argmax array-any array-all array-count)
  (import (scheme base) (scheme inexact) (scheme complex) (weft options) (weft array core)
          (weft array lines) (weft kernel) (weft kernel launch)
          (only (weft primitives) %beside-f64? %dense-count %dense-extremum %dense-has
                %dense-row-positions))
  (begin
    ;; With the identity `none', an empty array is an error.
    (define-syntax define-summary
      (syntax-rules ()
        ((_ (name array) element operator identity finisher result-type documentation)
         (define (name array . options)
           documentation
           (let-options 'name options ((axis #f) (keep-axes #f) (type result-type))
             (launch-reduction 'name element (list array) #f type #f operator identity finisher
                               axis (and keep-axes #t) #t #f))))))

    (define (true? x) (number-cast x 'bool))
    (define (as-count x) (if (true? x) 1 0))
    (define (as-number x) (if (boolean? x) (->u8 x) x))
    (define (as-float x) (inexact (as-number x)))
    (define (either a b) (or a b))
    (define (both a b) (and a b))
    (define (least a b) (if (boolean? a) (and a b) (min a b)))
    (define (greatest a b) (if (boolean? a) (or a b) (max a b)))

    (define (float-type array)
      (let ((type (and (array? array) (array-type array))))
        (if (memq type '(f32 c64 c128)) type 'f64)))

    (define (with-position x position) (values (as-number x) position))
    (define (only-position x position count) position)

    ;; The first NaN wins, and otherwise the first of the best, in whatever order they meet.
    (define (keep-best no-worse?)
      (lambda (a i b j)
        (define (holds? first second) (either (nan? first) (no-worse? first second)))
        (if (if (< j i) (holds? b a) (not (holds? a b)))
            (values b j)
            (values a i))))

    (define keep-least (keep-best <=))
    (define keep-greatest (keep-best >=))

    (define-summary (array-sum array) values + 0 #f #f
      "Return the sum of ARRAY's elements. Integers give s64, and f32 is summed in f64.
(array->list (array-sum (list->array '((1 2) (3 4))) 'axis 0)) => (4.0 6.0)")
    (define-summary (array-product array) values * 1 #f #f
      "Return the product of ARRAY's elements. Integers give s64.")
    (define-summary (array-mean array) as-float + 'none / (float-type array)
      "Return the mean of ARRAY's elements, of which there must be some.")

    ;; One element whose truth is DECISIVE makes that the answer.
    (define-syntax define-quantifier
      (syntax-rules ()
        ((_ name operator decisive documentation)
         (define (name array . options)
           documentation
           (let ((found (and (null? options) (%dense-has array decisive))))
             (if found
                 (eq? decisive (= found 1))
                 (let-options 'name options ((axis #f) (keep-axes #f) (type #f))
                   (launch-reduction 'name true? (list array) #f type #f operator (not decisive) #f
                                     axis (and keep-axes #t) #t #f))))))))

    (define-quantifier array-any either #t "Return whether some element is true or not zero.")
    (define-quantifier array-all both #f "Return whether every element is true or not zero.")

    (define (array-count array . options)
      "Return how many elements are true or not zero."
      (or (and (null? options) (%dense-count array))
          (let-options 'array-count options ((axis #f) (keep-axes #f))
            (launch-reduction 'array-count as-count (list array) #f #f #f + 0 #f
                              axis (and keep-axes #t) #t #f))))

    (define-syntax define-extremum
      (syntax-rules ()
        ((_ name greatest? operator documentation)
         (define (name array . options)
           documentation
           (or (and (null? options) (%dense-extremum array greatest? #f))
               (let-options 'name options ((axis #f) (keep-axes #f) (type #f))
                 (launch-reduction 'name values (list array) #f type #f operator 'none #f
                                   axis (and keep-axes #t) #t #f)))))))

    (define-extremum array-min #f least "Return the least element of ARRAY, or NaN if there is one.")
    (define-extremum array-max #t greatest
      "Return the greatest element of ARRAY, or NaN if there is one.")

    (define-syntax define-position
      (syntax-rules ()
        ((_ name greatest? keep documentation)
         (define (name array . options)
           documentation
           (or (and (null? options) (%dense-extremum array greatest? #t))
               (let-options 'name options ((axis #f) (keep-axes #f))
                 (or (and (not keep-axes) (%dense-row-positions array greatest? axis))
                     (launch-reduction 'name with-position (list array) #f #f #f keep 'none
                                       only-position axis (and keep-axes #t) #t #t))))))))

    (define-position array-argmin #f keep-least
      "Return the position of the first least element, or of the first NaN, in row-major order.")
    (define-position array-argmax #t keep-greatest
      "Return the position of the first greatest element, or of the first NaN, in row-major order.")

    (define (squared-size z)
      (if (real? z) (* z z) (+ (square (real-part z)) (square (imag-part z)))))

    ;; The distances from a rounded mean sum to its error, which is then taken out of their squares.
    (define (distance x mean) (let ((gap (- (as-float x) mean))) (values gap (squared-size gap))))

    (define (add-distances gaps squares other-gaps other-squares)
      (values (+ gaps other-gaps) (+ squares other-squares)))

    (define (centred gaps squares count)
      (if (finite? squares) (max (- squares (* (squared-size (/ gaps count)) count)) 0.0) squares))

    ;; A sample's moments are its count, its mean and the sum of its squared distances from that.
    (define (moments x origin) (values 1.0 (- (as-float x) (as-float origin)) 0.0))

    (define (join-moments count mean squares other-count other-mean other-squares)
      (let* ((total (+ count other-count)) (share (/ other-count total)) (gap (- other-mean mean)))
        (values total (+ mean (* gap share))
                (+ (+ squares other-squares) (* (squared-size gap) (* count share))))))

    (define (first-along axis view) (array-slice view axis 0 (min 1 (array-extent view axis))))

    (define (first-elements who array axis)
      (let ((rank (array-rank array)))
        (if axis
            (do ((axes (if (list? axis) axis (list axis)) (cdr axes))
                 (view array (first-along (checked-axis who rank (car axes)) view)))
                ((null? axes) view))
            (do ((axis 0 (+ axis 1)) (view array (first-along axis view))) ((= axis rank) view)))))

    ;; Moments are taken about an element, so that a large mean costs no digits. Those of f32 are
    ;; joined in f64, which has digits to spare, and there the subtraction would only round.
    (define (origin who array axis type)
      (if (and (eq? type 'f32) (%beside-f64? array)) 0.0 (first-elements who array axis)))

    ;; A GPU is bound by its memory and makes one pass. The CPU is quicker with two, and no division.
    (define-syntax define-spread
      (syntax-rules ()
        ((_ name root documentation)
         (define (name array . options)
           documentation
           (let-options 'name options ((axis #f) (keep-axes #f) (correction 0))
             (unless (real? correction) (complain 'name "the correction must be a real" correction))
             (let ((lost (inexact correction))
                   (type (if (memq (float-type array) '(f32 c64)) 'f32 'f64)))
               (define (spread squares count) (root (/ squares (max (- count lost) 0.0))))
               (define (spread-of-distances gaps squares count)
                 (spread (centred gaps squares count) count))
               (define (spread-of-moments total mean squares count)
                 (spread (if (finite? mean) squares +nan.0) count))
               (if (and (array? array) (not (on-cpu? array)))
                   (launch-reduction 'name moments (list array (origin 'name array axis type)) #f
                                     type #f join-moments 'none spread-of-moments
                                     axis (and keep-axes #t) #t #f)
                   (launch-reduction 'name distance
                                     (list array (array-mean array 'axis axis 'keep-axes #t)) #f
                                     type #f add-distances 'none spread-of-distances
                                     axis (and keep-axes #t) #t #f))))))))

    (define-spread array-variance values
      "Return the sum of squared distances from the mean, over the count minus the option
`correction'. That is 0 by default; give 1 for the unbiased estimate.")
    (define-spread array-deviation sqrt
      "Return the standard deviation: the square root of array-variance, with its options.")))
