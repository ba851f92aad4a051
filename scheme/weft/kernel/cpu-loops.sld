;;; (weft kernel cpu-loops): the loops around a program's functions on the CPU.
;;;
;;; They only ever see dense runs of elements. Strides, tiles and the order of a reduction belong
;;; to the drivers of builtins/kernel/driver.h, so one short text serves every layout.
(define-library (weft kernel cpu-loops)
  (export render-cpu-loops)
  (import (scheme base) (srfi 1) (weft kernel request) (weft kernel program) (weft kernel code)
          (weft kernel render) (weft kernel text))
  (begin
    (define (pointers name elements first)
      (each elements
            (lambda (element k)
              (substitute "$0 *const $1$2 = ($0 *)data[$3];" (c-type (car (element-parts element)))
                          name k (+ first k)))))

    ;; The parts of each of ELEMENTS at INDEX, after PREFIX.
    (define (places prefix name elements index)
      (concatenate
       (each elements
             (lambda (element k)
               (let ((count (length (element-parts element))))
                 (repeat count
                         (lambda (part)
                           (substitute (if (= count 1) "$0$1$2[$3]" "$0$1$2[2 * $3 + $4]")
                                       prefix name k (if (string? index) index (index k)) part))))))))

    ;; The pragma would let iterations share a local vector.
    (define (independent-loop program . body)
      (list (and (not (program-uses? program '(fill atomic-add))) "#pragma GCC ivdep")
            "for (s64 i = 0; i < n; i++) {" body "}"))

    (define (call-element program layout results)
      (call-function program "element"
                     (places "" "in" (program-operands program) "i")
                     (repeat (program-index-count program)
                             (lambda (k)
                               (substitute (if (eqv? k (layout-step layout)) "at$0 + i" "at$0") k)))
                     results))

    (define (map-loops program layout)
      (let ((outputs (program-outputs program)))
        (list (pointers "out" outputs (length (program-operands program)))
              (independent-loop program
                                (call-element program layout (places "&" "out" outputs "i"))))))

    (define rows-at-once 8)

    ;; The cases are those of enum block_mode.
    (define (reduction-loops program layout)
      (let* ((types (program-accumulators program))
             (first (length (program-operands program)))
             (second (+ first (length types))))
        (define (sums prefix index) (places prefix "sum" types index))
        (define (locals prefix) (repeat (length types) (lambda (k) (substitute "$0y$1" prefix k))))
        (define (totals prefix)
          (repeat (length types) (lambda (k) (substitute "$0total$1" prefix k))))
        (define (declare-locals)
          (each types (lambda (type k) (substitute "$0 y$1 = 0;" (c-type type) k))))
        (define (copy to from) (map (lambda (to from) (substitute "$0 = $1;" to from)) to from))
        (define (lanes prefix index) (places prefix "lane" types index))
        (define (over-lanes count . body)
          (list (substitute "for (s64 j = 0; j < $0; j++) {" count) body "}"))
        (define (halve count until)
          (if (= count until)
              '()
              (let ((half (quotient count 2)))
                (list (over-lanes half (call-function program "combine" (lanes "" "j")
                                                      (lanes "" (substitute "j + $0" half))
                                                      (lanes "&" "j")))
                      (halve half until)))))
        (define (start-lanes count)
          (list (over-lanes count "const s64 i = j;" (call-element program layout (lanes "&" "j")))
                (substitute "next = $0;" count)))
        (define (advance-lanes count)
          (list (substitute "for (; next + $0 <= n; next += $0) {" count)
                (over-lanes count "const s64 i = next + j;" (declare-locals)
                            (call-element program layout (locals "&"))
                            (call-function program "combine" (lanes "" "j") (locals "") (lanes "&" "j")))
                "}"))
        ;; Independent lanes, which the C compiler keeps in vector registers: many while there are
        ;; enough elements, and then few.
        (define (in-lanes many few)
          (list (substitute "if (n >= $0) {" few)
                (each types (lambda (type k) (substitute "$0 lane$1[$2];" (c-type type) k many)))
                (substitute "if (n >= $0) {" many)
                (start-lanes many) (advance-lanes many) (halve many few)
                "} else {" (start-lanes few) "}"
                (advance-lanes few) (halve few 1)
                (copy (totals "") (lanes "" "0"))
                "}"))
        (define (several-rows)
          (list (repeat first (lambda (k) (substitute "const s64 pitch$0 = at[$0];" k)))
                (independent-loop
                 program (declare-locals)
                 (each types (lambda (type k) (substitute "$0 total$1 = sum$1[i];" (c-type type) k)))
                 (repeat rows-at-once
                         (lambda (row)
                           (list (call-function
                                  program "element"
                                  (places "" "in" (program-operands program)
                                          (lambda (k) (substitute "(i + $0 * pitch$1)" row k)))
                                  (locals "&"))
                                 (call-function program "combine" (totals "") (locals "") (totals "&")))))
                 (copy (sums "" "i") (totals "")))))
        (list (pointers "sum" types first)
              "if (mode == 0) {"
              (independent-loop program (call-element program layout (sums "&" "i")))
              "} else if (mode == 1) {"
              (independent-loop program (declare-locals)
                                (call-element program layout (locals "&"))
                                (call-function program "combine" (sums "" "i") (locals "")
                                               (sums "&" "i")))
              "} else if (mode == 2) {"
              "s64 next = 0;"
              (each types (lambda (type k) (substitute "$0 total$1 = 0;" (c-type type) k)))
              (and (program-commutative? program) (> (program-width program) 1)
                   (in-lanes 32 8))
              "for (s64 i = next; i < n; i++) {"
              (declare-locals)
              (call-element program layout (locals "&"))
              "if (i > 0) {"
              (call-function program "combine" (totals "") (locals "") (locals "&"))
              "}"
              (copy (totals "") (locals ""))
              "}"
              (copy (sums "" "0") (totals ""))
              "} else if (mode == 3) {"
              (pointers "other" types second)
              (independent-loop program (call-function program "combine" (sums "" "i")
                                                       (places "" "other" types "i") (sums "&" "i")))
              "} else if (mode == 4) {"
              (declare-locals)
              (copy (locals "") (sums "" "0"))
              "for (s64 i = 1; i < n; i++) {"
              (call-function program "combine" (locals "") (sums "" "i") (locals "&"))
              "}"
              (copy (sums "" "0") (locals ""))
              (and (zero? (program-index-count program)) (> (program-width program) 1)
                   (list "} else if (mode == 6) {" (several-rows)))
              "} else {"
              (pointers "out" (program-outputs program) second)
              "const s64 count = at[0];"
              (independent-loop program
                                (call-function program "finish" "count" (sums "" "i")
                                               (places "&" "out" (program-outputs program) "i")))
              "}")))

    (define (render-cpu-loops program layout entry)
      (let* ((reduction? (eq? (program-kind program) 'reduce))
             (arrays (program-arrays program))
             (count (+ 2 (length arrays) (length (program-operands program))
                       (length (program-outputs program)) (if reduction? 1 0))))
        (list ""
              "static void block(void *const *arguments, char *const *data, const s64 *at, int mode, s64 n) {"
              "const struct parameters copy = *(const struct parameters *)arguments[1], *const p = &copy;"
              (each arrays (lambda (memory k)
                             (substitute "$0 = *(void **)arguments[$1];"
                                         (array-declaration memory #t) (+ 2 k))))
              (and (pair? (program-sites program))
                   (list (substitute "struct fault *const faults = *(void **)arguments[$0];" count)
                         (substitute "const s32 slot = *(s32 *)arguments[$0];" (+ count 1))))
              (and (polls? program)
                   '("const struct { void *driver; u32 *stops, seen; } *const job = arguments[0];"
                     "const u32 *const stops = job->stops, seen = job->seen;"))
              (repeat (program-index-count program)
                      (lambda (k) (substitute "const s64 at$0 = at[$0];" k)))
              (pointers "in" (program-operands program) 0)
              ((if reduction? reduction-loops map-loops) program layout)
              "}"
              ""
              (substitute "void $0(void *const *arguments, s64 begin, s64 end) {" entry)
              "typedef void driver(void *const *, s64, s64, __typeof__(block) *);"
              "(*(driver **)arguments[0])(arguments, begin, end, block);"
              "}")))))
