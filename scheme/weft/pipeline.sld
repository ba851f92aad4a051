;;; (weft pipeline): stream chunks through a device, with upload, compute and download overlapped.
;;;
;;; Chunks take turns on a few lanes, each a stream of its own. A chunk's upload, stages and
;;; download go on one lane, so lanes overlap, and the runtime orders whatever they share. No more
;;; than `depth' chunks are in flight, which bounds the memory.
(define-library (weft pipeline)
  (export pipeline-run pipeline-fold array-chunks npy-chunks csv-chunks array-sink npy-sink
          make-sink)
  (import (scheme base) (weft options) (weft array core) (weft progress)
          (only (weft primitives) %npy-chunks %npy-next-rows %npy-sink %npy-append! %npy-finish!
                %csv-open %csv-next-rows %collect-before-waiting %memory-allowed
                %synchronize %enter-stage! %keep-temporaries collect-garbage))
  (include "pipeline/sources.scm" "pipeline/sinks.scm" "pipeline/run.scm"))
