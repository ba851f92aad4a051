;;; (weft statistics variates): samplers, which give single random numbers in kernels.
;;;
;;; A sampler takes (UNIFORMS k), which gives two independent uniforms strictly between 0 and 1 for
;;; every k below 2^16. A rejected attempt moves on to the next k, so no element waits for another.
;;; It also takes PATIENT?. Without that it has no loop, so that a CPU can run it on vectors, and it
;;; gives NaN where it would need one.
(define-library (weft statistics variates)
  (export normal-variate log-gamma-sampler poisson-sampler binomial-sampler logarithmic-variate)
  (import (scheme base) (scheme inexact) (weft kernel) (only (weft random) uniforms->normals))
  (begin
    (define (normal-variate uniforms k)
      (let-values (((z spare) (call-with-values (lambda () (uniforms k)) uniforms->normals))) z))

    ;; Adding keeps the work for VALUE out of a branch.
    (define (provided condition value) (+ value (if condition 0.0 +nan.0)))

    ;; Marsaglia and Tsang (2000). Below 1, a variate of shape + 1 is scaled down, which can leave
    ;; the range of an f64 but not that of its logarithm.
    (define (log-gamma-sampler shape)
      (let* ((small? (< shape 1))
             (d (- (if small? (+ shape 1) shape) (/ 1.0 3)))
             (c (/ 1 (sqrt (* 9 d))))
             (log-d (log d)))
        (lambda (uniforms patient?)
          (define (attempt k)
            (let*-values (((z) (normal-variate uniforms k))
                          ((u boost) (uniforms (+ k 1)))
                          ((t) (* c z))
                          ((log-v) (* 3 (log1p (max t -1.0)))))
              (values (< (log u) (+ (* 0.5 z z) (* d (- log-v (* t (+ 3 (* t (+ 3 t))))))))
                      (+ log-d log-v (if small? (/ (log boost) shape) 0.0)))))
          (if patient?
              (let next ((k 0))
                (let-values (((accepted? value) (attempt k))) (if accepted? value (next (+ k 2)))))
              (call-with-values (lambda () (attempt 0)) provided)))))

    (define (inversion-sampler first-chance ratio limit)
      "Sample a count up to LIMIT, given the chance of 0 and (RATIO k), that of k + 1 over that of k."
      (lambda (uniforms patient?)
        (let-values (((u spare) (uniforms 0)))
          (if patient?
              (let next ((k (->f64 0)) (chance (->f64 first-chance)) (u u))
                (if (or (<= u chance) (>= k limit))
                    k
                    (next (+ k 1) (* chance (ratio k)) (- u chance))))
              (do ((k 0 (+ k 1))
                   (chance (->f64 first-chance) (* chance (ratio (->f64 k))))
                   (u u (- u chance))
                   (count (->f64 0) (+ count (if (> u chance) 1.0 0.0))))
                  ((= k 20) (provided (< count (min limit 20.0)) count)))))))

    ;; Hormann's transformed rejection with a squeeze (1993). The hat is SCALE / (a / s^2 + b).
    (define (rejection-sampler a b centre squeeze scale limit log-chance)
      (define (attempt uniforms block)
        (let*-values (((u v) (uniforms block)) ((s) (- 0.5 (abs (- u 0.5)))))
          (values (floor (+ (* (+ (/ (* 2 a) s) b) (- u 0.5)) centre)) s v)))
      (lambda (uniforms patient?)
        (if patient?
            (let next ((block 0))
              (let-values (((k s v) (attempt uniforms block)))
                (if (and (<= 0 k limit)
                         (or (and (>= s 0.07) (<= v squeeze))
                             (<= (log (/ (* v scale) (+ (/ a (* s s)) b))) (log-chance k))))
                    k
                    (next (+ block 1)))))
            (let-values (((k s v) (attempt uniforms 0)))
              (provided (<= 0 k limit) (provided (>= s 0.07) (provided (<= v squeeze) k)))))))

    (define (poisson-sampler mean)
      (if (< mean 10)
          (inversion-sampler (exp (- mean)) (lambda (k) (/ mean (+ k 1))) 100.0)
          (let ((b (+ 0.931 (* 2.53 (sqrt mean)))) (log-mean (log mean)))
            (rejection-sampler (- (* 0.02483 b) 0.059) b (+ mean 0.43) (- 0.9277 (/ 3.6224 (- b 2)))
                               (+ 1.1239 (/ 1.1328 (- b 3.4))) +inf.0
                               (lambda (k) (- (* k log-mean) mean (lgamma (+ k 1))))))))

    (define (rare-successes trials p)
      (let ((odds (/ p (- 1 p))))
        (if (< (* trials p) 10)
            (inversion-sampler (exp (* trials (log1p (- p))))
                               (lambda (k) (/ (* odds (- trials k)) (+ k 1))) (min trials 100.0))
            (let* ((deviation (sqrt (* trials p (- 1 p))))
                   (b (+ 1.15 (* 2.53 deviation)))
                   (log-odds (log odds))
                   (log-weight (lambda (k)
                                 (- (* k log-odds) (lgamma (+ k 1)) (lgamma (+ (- trials k) 1)))))
                   (at-mode (log-weight (floor (* (+ trials 1) p)))))
              (rejection-sampler (+ -0.0873 (* 0.0248 b) (* 0.01 p)) b (+ (* trials p) 0.5)
                                 (- 0.92 (/ 4.2 b)) (* (+ 2.83 (/ 5.1 b)) deviation) trials
                                 (lambda (k) (- (log-weight k) at-mode)))))))

    (define (binomial-sampler trials p)
      (let ((rare (rare-successes trials (min p (- 1 p)))))
        (if (> p 0.5) (lambda (uniforms patient?) (- trials (rare uniforms patient?))) rare)))

    ;; Kemp (1981): a geometric variate with a random ratio. The parameter is 1 - exp(-THETA).
    (define (logarithmic-variate uniforms theta)
      (let*-values (((u v) (uniforms 0))
                    ((t) (* theta u))
                    ((log-ratio) (if (< t 1) (log (- (expm1 (- t)))) (log1p (- (exp (- t)))))))
        (floor (+ 1 (/ (log v) log-ratio)))))))
