;;; (weft statistics generators): random arrays from the distributions that power studies use.
;;;
;;; Like random-normal, each takes 'seed, 'type and 'device. They compute in f64.
(define-library (weft statistics generators)
  (export random-exponential random-gamma random-beta random-t random-binomial random-poisson
          random-multivariate-normal random-multivariate-t random-mixture
          random-gaussian-copula random-clayton-copula random-frank-copula)
  (import (scheme base) (scheme inexact) (only (srfi 1) every) (weft options) (weft array core)
          (weft array lines) (weft array mapping) (weft kernel) (weft random)
          (only (weft statistics scratch) clamp room-for?) (weft statistics samples)
          (weft statistics variates) (weft statistics elements) (weft statistics covariance))
  (begin
    ;; Binds the options that every generator has. BODY draws on the device, under the seed.
    (define-syntax generator
      (syntax-rules ()
        ((_ who options type (clause ...) body ...)
         (let-options who options
                      (clause ... (type type 'f64) (seed #f) (place device (current-device)))
           (unless (memq type '(f32 f64)) (complain who "the type must be f32 or f64" type))
           (parameterize ((current-device place)
                          (current-draw-source (if seed
                                                   (make-draw-source seed)
                                                   (current-draw-source))))
             body ...)))))

    (define (checked-real who name value acceptable? wanted)
      (unless (and (real? value) (finite? value) (acceptable? value))
        (complain who (string-append name " must be " wanted) value))
      (inexact value))

    (define (checked-positive who name value)
      (checked-real who name value (lambda (value) (>= value 1e-300)) "a positive real"))

    (define (independent settings shape type depths draw)
      "Return an array of SHAPE from draw-elements. SETTINGS lists the generator's name and numbers."
      (let ((extents (if (list? shape) shape (list shape))) (key (next-key)))
        (unless (every (lambda (extent) (and (exact-integer? extent) (>= extent 0))) extents)
          (complain (car settings) "a shape must be a list of extents that are not negative" shape))
        (array-reshape (draw-elements (apply * extents) type key settings depths draw) extents)))

    (define (on-first-line sampler) (lambda (uniforms more patient?) (sampler uniforms patient?)))

    (define (first-uniform uniforms patient?) (let-values (((u spare) (uniforms 0))) u))
    (define (second-uniform uniforms patient?) (let-values (((spare v) (uniforms 0))) v))

    (define (t-factor-sampler who degrees)
      (let* ((half (* 0.5 (checked-positive who "the degrees of freedom" degrees)))
             (log-half (log half))
             (log-gamma (log-gamma-sampler half)))
        (lambda (uniforms patient?) (exp (* 0.5 (- log-half (log-gamma uniforms patient?)))))))

    (define (random-exponential shape . options)
      "(random-exponential shape ['rate 1] [option value] ...) draws exponential numbers of mean 1/RATE."
      (generator 'random-exponential options type ((rate 1))
        (let ((rate (checked-positive 'random-exponential "the rate" rate)))
          (independent (list 'random-exponential rate) shape type '(1 0)
                       (lambda (uniforms more patient?)
                         (/ (- (log (first-uniform uniforms patient?))) rate))))))

    (define (random-gamma shape alpha . options)
      "(random-gamma shape alpha ['scale 1] [option value] ...) draws gamma numbers of mean ALPHA SCALE."
      (generator 'random-gamma options type ((scale 1))
        (let ((log-gamma (log-gamma-sampler (checked-positive 'random-gamma "alpha" alpha)))
              (scale (checked-positive 'random-gamma "the scale" scale)))
          (independent (list 'random-gamma alpha scale) shape type '(2 0)
                       (lambda (uniforms more patient?) (* scale (exp (log-gamma uniforms patient?))))))))

    (define (random-beta shape alpha beta . options)
      "Return an array of SHAPE from the beta distribution of mean ALPHA / (ALPHA + BETA)."
      (generator 'random-beta options type ()
        (let ((log-a (log-gamma-sampler (checked-positive 'random-beta "alpha" alpha)))
              (log-b (log-gamma-sampler (checked-positive 'random-beta "beta" beta))))
          (independent (list 'random-beta alpha beta) shape type '(2 2)
                       (lambda (uniforms more patient?)
                         (/ 1 (+ 1 (exp (- (log-b more patient?) (log-a uniforms patient?))))))))))

    (define (random-t shape degrees . options)
      "Return an array of SHAPE whose elements are independent Student's t with DEGREES of freedom."
      (generator 'random-t options type ()
        (let ((factor (t-factor-sampler 'random-t degrees)))
          (independent (list 'random-t degrees) shape type '(1 2)
                       (lambda (uniforms more patient?)
                         (* (normal-variate uniforms 0) (factor more patient?)))))))

    ;; Past this, rounding in lgamma would bias the rejection step.
    (define (moderate? count) (<= 0 count 1e10))

    (define (random-binomial shape trials p . options)
      "Return an array of SHAPE of the successes in TRIALS with chance P each, as reals."
      (generator 'random-binomial options type ()
        (let ((trials (checked-real 'random-binomial "the trials" trials
                                    (lambda (count) (and (integer? count) (moderate? count)))
                                    "an integer from 0 to 1e10"))
              (p (checked-real 'random-binomial "the chance" p
                               (lambda (p) (<= 0 p 1)) "from 0 to 1")))
          (independent (list 'random-binomial trials p) shape type '(1 0)
                       (on-first-line (binomial-sampler trials p))))))

    (define (random-poisson shape mean . options)
      "Return an array of SHAPE of Poisson counts with the given MEAN, as reals."
      (generator 'random-poisson options type ()
        (let ((mean (checked-real 'random-poisson "the mean" mean moderate? "a real from 0 to 1e10")))
          (independent (list 'random-poisson mean) shape type '(1 0)
                       (on-first-line (poisson-sampler mean))))))

    ;; Rows

    (define (checked-rows who count) (checked-count who "the number of rows" count 0))

    ;; Kernels capture the arrays of kernel-draws, so nothing but a collection would free them.
    (define drawn (make-parameter #f))

    (define-syntax freeing-draws
      (syntax-rules ()
        ((_ expression)
         (let* ((arrays (list #f))
                (result (parameterize ((drawn arrays)) expression)))
           (for-each array-free! (cdr arrays))
           result))))

    (define (kernel-draws count key line sampler)
      "Return (index) for a kernel, which gives one of COUNT draws from a LINE of KEY."
      ;; A GPU makes a draw in passing, and repeats a few in less time than a launch takes.
      (if (and (or (drawing-on-cpu?) (and (= line 0) (> count 10000)))
               (or (< count 100000) (room-for? (* 16 count) (current-device))))
          (let ((draws (if (= line 0)
                           (draw-elements count 'f64 key #f '(2 0) (on-first-line sampler))
                           (draw-elements count 'f64 key #f '(0 1)
                                          (lambda (uniforms more patient?) (sampler more patient?))))))
            (set-cdr! (drawn) (cons draws (cdr (drawn))))
            (lambda (index) (array-ref draws index)))
          (let ((uniforms (line-of key line))) (lambda (index) (sampler (uniforms index) #t)))))

    ;; All of a row shares a draw from line 0, and each element has its own from line 1.
    (define (for-rows count key sampler) (kernel-draws count key 0 sampler))

    (define (correlated who count matrix mean correlations? type finish)
      "Return COUNT rows of (FINISH row centre deviation), for normal deviations of covariance MATRIX."
      (let*-values (((factor centres) (covariance-factor who matrix mean correlations?))
                    ((dimensions) (array-size centres))
                    ((normals) (random-normal (list (checked-rows who count) dimensions)))
                    ((product) (and (or (drawing-on-cpu?) (> dimensions 32))
                                    (array-matmul normals factor))))
        (define (deviation i j)
          (if product
              (array-ref product i j)
              (do ((k 0 (+ k 1))
                   (sum (->f64 0) (fma (array-ref factor k j) (array-ref normals i k) sum)))
                  ((>= k dimensions) sum))))
        (when product (array-free! normals))
        (let ((result (array-tabulate (lambda (i j) (finish i (array-ref centres j) (deviation i j)))
                                      (list count dimensions) 'type type)))
          (array-free! (or product normals))
          result)))

    (define (random-multivariate-normal count covariance . options)
      "(random-multivariate-normal count covariance ['mean m] [option value] ...) draws COUNT normal rows.
COVARIANCE is a matrix or a list of lists, and may be singular. M is a number, a list or an array."
      (generator 'random-multivariate-normal options type ((mean 0))
        (correlated 'random-multivariate-normal count covariance mean #f type
                    (lambda (i centre deviation) (+ centre deviation)))))

    (define (random-multivariate-t count scale degrees . options)
      "(random-multivariate-t count scale degrees ['mean m] [option value] ...) draws COUNT rows from the
multivariate t with the matrix SCALE and DEGREES of freedom, centred on M."
      (generator 'random-multivariate-t options type ((mean 0))
        (freeing-draws
         (let* ((sampler (t-factor-sampler 'random-multivariate-t degrees))
                (factor (for-rows (checked-rows 'random-multivariate-t count) (next-key) sampler)))
           (correlated 'random-multivariate-t count scale mean #f type
                       (lambda (i centre deviation) (+ centre (* deviation (factor i)))))))))

    (define (random-mixture count weights components . options)
      "Return COUNT rows, each from one of the list of COMPONENTS, with chances in proportion to the list of
WEIGHTS. A component takes a count, and returns an array with that many rows."
      (generator 'random-mixture options type ()
        (checked-rows 'random-mixture count)
        (unless (and (list? weights) (list? components) (= (length weights) (length components))
                     (every procedure? components)
                     (every (lambda (weight)
                              (and (real? weight) (<= 0 weight) (finite? weight)))
                            weights)
                     (positive? (apply + weights)))
          (complain 'random-mixture
                    "each component must be a procedure with a weight, and not all weights 0"
                    weights components))
        (let* ((draws (map (lambda (component) (checked-array 'random-mixture (component count)))
                           components))
               (shape (array-shape (car draws))))
          (unless (every (lambda (draw) (and (equal? (array-shape draw) shape) (pair? shape)
                                             (= (car shape) count)))
                         draws)
            (complain 'random-mixture "the components must give one shape, with the rows asked for"
                      (map array-shape draws)))
          (let ((choice (random-uniform (cons count (map (lambda (extent) 1) (cdr shape)))
                                        'high (apply + weights))))
            (let next ((result (car draws)) (below (car weights)) (weights (cdr weights))
                       (others (cdr draws)))
              (cond ((pair? others)
                     (next (array-map (lambda (u old new)
                                        (if (< u below) (number-cast old type) (number-cast new type)))
                                      choice result (car others) 'type type)
                           (+ below (car weights)) (cdr weights) (cdr others)))
                    ((null? (cdr draws)) (array-map values result 'type type))
                    (else result)))))))

    ;; Copulas

    (define (inside-unit type)
      "Return (u), which keeps rounding to TYPE from reaching 0 or 1, where quantiles are infinite."
      (let ((high (- 1.0 (expt 2.0 (if (eq? type 'f32) -24 -53)))))
        (lambda (u) (clamp u 1e-30 high))))

    (define (random-gaussian-copula count correlation . options)
      "Return COUNT rows of uniform numbers with the Gaussian copula of the matrix CORRELATION."
      (generator 'random-gaussian-copula options type ()
        (let ((inside (inside-unit type)))
          (correlated 'random-gaussian-copula count correlation 0 #t type
                      (lambda (i centre deviation)
                        (inside (* 0.5 (erfc (* deviation -0.7071067811865476)))))))))

    (define (copula who count dimensions theta least type family)
      "(FAMILY theta shared) gives (i j own) for a kernel, where OWN is the element's uniform. SHARED is
for-rows with just a sampler to come."
      (let* ((shape (list (checked-rows who count) (checked-count who "the dimension" dimensions 1)))
             (theta (checked-real who "theta" theta
                                  (lambda (theta)
                                    (and (<= theta 700)
                                         (if (= dimensions 2) (< least theta) (<= 0 theta))))
                                  (string-append "from 0 to 700, or above " (number->string least)
                                                 " in two dimensions")))
             (key (next-key))
             (own (kernel-draws (apply * shape) key 1 first-uniform))
             (inside (inside-unit type))
             (coordinate (if (< (abs theta) 1e-100)
                             (lambda (i j own) own)
                             (family theta (lambda (sampler) (for-rows count key sampler))))))
        (array-tabulate (lambda (i j) (inside (coordinate i j (own (+ (* i dimensions) j)))))
                        shape 'type type)))

    (define (soft-plus x) (+ (max x 0.0) (log1p (exp (- (abs x))))))

    ;; Both follow Marshall and Olkin (1988): exponentials over a shared frailty, through its Laplace
    ;; transform. A negative Clayton has no frailty, and inverts the conditional distribution.
    (define (clayton theta shared)
      (if (> theta 0)
          (let ((log-frailty (shared (log-gamma-sampler (/ 1 theta)))))
            (lambda (i j own)
              (exp (/ (soft-plus (- (log (- (log own))) (log-frailty i))) (- theta)))))
          (let ((u (shared first-uniform)) (w (shared second-uniform)))
            (lambda (i j own)
              (if (= j 0)
                  (u i)
                  (exp (/ (log1p (* (expt (u i) (- theta))
                                    (expm1 (* (log (w i)) (/ (- theta) (+ 1 theta))))))
                          (- theta))))))))

    (define (frank theta shared)
      (let* ((strength (abs theta))
             (weak? (< strength 1))
             (negative? (< theta 0))
             (frailty (shared (lambda (uniforms patient?) (logarithmic-variate uniforms strength)))))
        (lambda (i j own)
          (let* ((t (/ (- (log own)) (frailty i)))
                 (u (/ (if weak?
                           (log1p (* (expm1 (- strength)) (exp (- t))))
                           (log (- (exp (- (+ strength t))) (expm1 (- t)))))
                       (- strength))))
            (if (and negative? (= j 1)) (- 1 u) u)))))

    (define (random-clayton-copula count dimensions theta . options)
      "Return COUNT rows of DIMENSIONS uniform numbers with the Clayton copula of parameter THETA.
0 is independence. In two dimensions THETA may be negative, above -1."
      (generator 'random-clayton-copula options type ()
        (freeing-draws (copula 'random-clayton-copula count dimensions theta -1 type clayton))))

    (define (random-frank-copula count dimensions theta . options)
      "Return COUNT rows of DIMENSIONS uniform numbers with the Frank copula of parameter THETA.
0 is independence. In two dimensions THETA may be negative."
      (generator 'random-frank-copula options type ()
        (freeing-draws (copula 'random-frank-copula count dimensions theta -700 type frank))))))
