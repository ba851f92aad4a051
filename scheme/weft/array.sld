;;; (weft array): n-dimensional arrays on the CPU and the GPU.
(define-library (weft array)
  (export
   ;; devices
   device device? devices current-device device-name device-kind device-properties
   device-memory device-memory-in-use device-trim!
   ;; streams and events
   make-stream stream? current-stream synchronize stream-done? stream-wait-event!
   make-event event? event-record! event-done? event-synchronize event-elapsed time
   ;; making
   make-array list->array array->list vector->array array->vector bytevector->array
   array->bytevector array-copy array->device array->host array-free!
   ;; looking
   array? array-shape array-rank array-size array-extent array-type array-device array-contiguous?
   array-ref array-set! array-fill! array-copy! promote-types element-bytes
   ;; views
   array-slice array-at array-transpose array-reshape array-broadcast array-reinterpret
   ;; products
   array-matmul array-matmul!
   ;; files
   read-npy write-npy npy-shape npy-type read-npz write-npz read-csv write-csv csv-column-names
   ;; kernels
   array-map array-map! array-tabulate array-tabulate! parallel-for array-atomic-add!
   array-reduce array-map-reduce array-tabulate-reduce array-scan kernel-source source-kernel
   ;; element by element
   array+ array- array* array/ array-expt array-abs array-sqrt array-exp array-log
   array-minimum array-maximum array= array/= array< array<= array> array>=
   array-and array-or array-not array-where array-cast
   ;; summaries
   array-sum array-product array-mean array-variance array-deviation array-min array-max
   array-argmin array-argmax array-any array-all array-count
   array-cumulative-sum array-cumulative-product
   ;; arranging
   array-take array-select array-nonzero array-concatenate array-stack array-range array-linspace
   array-sort array-argsort
   ;; distances
   pairwise-distances nearest-neighbours
   ;; random arrays
   random-uniform random-normal random-integers)
  (import (only (weft primitives) read-csv write-csv csv-column-names)
          (weft array core) (only (weft kernel) array-atomic-add!) (weft array mapping)
          (weft array elementwise) (weft array summaries) (weft array scan) (weft array selection)
          (weft array sort) (weft array source)
          (only (weft statistics distances) pairwise-distances) (weft statistics neighbours)
          (only (weft random) random-uniform random-normal random-integers)))
