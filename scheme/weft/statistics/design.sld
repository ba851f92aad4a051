;;; (weft statistics design): the options of a test, which stay the same for every dataset.
(define-library (weft statistics design)
  (export make-design design-with design-who design-statistics design-measured measured-position
          design-scale? design-exponent design-screen? design-batch-limit design-device design-budget)
  (import (scheme base) (only (srfi 1) remove append-map delete-duplicates list-index)
          (weft array lines) (weft statistics scratch) (weft statistics samples)
          (weft statistics catalogue))
  (begin
    ;; BATCH-LIMIT is #f or the most replicates in a batch.
    (define-record-type design
      (new-design who statistics scale? exponent screen? batch-limit device budget)
      design?
      (who design-who)
      (statistics design-statistics)
      (scale? design-scale?)
      (exponent design-exponent)
      (screen? design-screen?)
      (batch-limit design-batch-limit)
      (device design-device)
      (budget design-budget))

    (define (without-min-p statistics) (remove (lambda (statistic) (eq? statistic min-p)) statistics))
    (define (design-measured design) (without-min-p (design-statistics design)))

    (define (measured-position design statistic)
      (list-index (lambda (other) (eq? other statistic)) (design-measured design)))

    (define (find-statistics who items)
      (let* ((statistics (map (lambda (item) (find-statistic who item))
                              (append-map (lambda (item)
                                            (if (eq? item 'all) (statistic-names) (list item)))
                                          (if (list? items) items (list items)))))
             (names (map statistic-name statistics)))
        (when (null? (without-min-p statistics))
          (complain who "name at least one statistic, besides min-p" items))
        (unless (= (length names) (length (delete-duplicates names eq?)))
          (complain who "two statistics have the same name" names))
        statistics))

    (define (make-design who statistics scale exponent precision batch-limit place)
      (unless (boolean? scale) (complain who "scale must be #t or #f" scale))
      (unless (and (real? exponent) (< 0 exponent +inf.0))
        (complain who "the exponent must be a positive real" exponent))
      (unless (memq precision '(default f64))
        (complain who "the precision must be default or f64" precision))
      (when batch-limit (checked-count who "batch-size" batch-limit 1))
      (let ((statistics (find-statistics who statistics)))
        ;; min-p ranks every permuted value, and not only the observed one.
        (new-design who statistics scale (inexact exponent)
                    (and (eq? precision 'default) (not (memq min-p statistics)))
                    batch-limit place (memory-budget place))))

    (define (design-with design statistics)
      (new-design (design-who design) statistics (design-scale? design) (design-exponent design) #f
                  (design-batch-limit design) (design-device design) (design-budget design)))))
