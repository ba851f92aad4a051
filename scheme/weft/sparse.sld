;;; (weft sparse): sparse matrices in compressed rows, their products, and conjugate gradients.
(define-library (weft sparse)
  (export sparse-matrix? triplets->sparse array->sparse sparse->triplets sparse->array
          sparse-shape sparse-count sparse-type sparse-device sparse->device
          sparse-transpose sparse-diagonal sparse-matmul
          read-matrix-market write-matrix-market conjugate-gradient)
  (import (scheme base) (weft array core) (weft sparse gpu) (weft sparse iterative)
          (rename (only (weft primitives)
                        sparse-matrix? triplets->sparse array->sparse sparse->triplets
                        sparse->array sparse-shape sparse-count sparse-type sparse-device
                        sparse->device sparse-transpose sparse-diagonal sparse-matmul
                        read-matrix-market write-matrix-market)
                  (triplets->sparse triplets->sparse-on-host)
                  (array->sparse array->sparse-on-host)
                  (sparse-transpose sparse-transpose-on-host)))
  (begin
    (define (as-array sequence)
      (define (check item)
        (unless (real? item)
          (error "triplets->sparse: indices and values must be real numbers" item)))
      (cond ((vector? sequence) (as-array (vector->list sequence)))
            ((list? sequence)
             (for-each check sequence)
             (list->array sequence 'type 'f64 'device 'cpu))
            (else sequence)))

    (define (triplets->sparse shape rows columns values . options)
      "Return the sparse matrix of SHAPE that has each of VALUES at its index in ROWS and COLUMNS.
The three are lists, vectors or arrays. Indices count from 0, and repeated entries are added.
Options: 'type, f32 or f64; 'device, the current one by default.
(triplets->sparse '(2 3) '(0 1) '(2 0) '(5 7))"
      (or (triplets->sparse-on-gpu shape rows columns values options)
          (apply triplets->sparse-on-host shape (as-array rows) (as-array columns)
                 (as-array values) options)))

    (define (array->sparse array . options)
      "Return a sparse matrix of the elements of the matrix ARRAY that are not zero.
Options: 'type, f32 or f64; 'device, that of ARRAY by default."
      (or (array->sparse-on-gpu array options)
          (apply array->sparse-on-host array options)))

    (define (sparse-transpose matrix)
      "Return the transpose of the sparse MATRIX."
      (or (sparse-transpose-on-gpu matrix) (sparse-transpose-on-host matrix)))))
