;;; (weft statistics): two-sample permutation tests and power studies, on any device.
(define-library (weft statistics)
  (export
   ;; distances
   pairwise-distances nearest-neighbours
   ;; tests
   two-sample-test power-study statistic-names distance-statistic sample-statistic
   ;; results
   write-csv
   ;; data
   random-uniform random-normal random-exponential random-gamma random-beta random-t
   random-binomial random-poisson random-multivariate-normal random-multivariate-t random-mixture
   random-gaussian-copula random-clayton-copula random-frank-copula)
  (import (only (weft primitives) write-csv)
          (only (weft random) random-uniform random-normal) (weft statistics distances)
          (weft statistics neighbours) (weft statistics catalogue) (weft statistics test) (weft statistics power)
          (weft statistics generators)))
