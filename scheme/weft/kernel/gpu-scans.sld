;;; (weft kernel gpu-scans): the body of a scan's kernel on a GPU.
(define-library (weft kernel gpu-scans)
  (export scan chained-scan chain-helpers)
  (import (scheme base) (srfi 1) (weft kernel types) (weft kernel request) (weft kernel program)
          (weft kernel render) (weft kernel text) (weft kernel gpu-text))
  (begin
    ;; A block takes its chunk a tile at a time, through shared memory, where each thread has eight
    ;; neighbours. Its first tile is the totals of the chunks before it. Rows that need fewer lanes
    ;; than a block has share one tile.

    (define (scan-tile program)
      (list (unrolled 8 "if (u < own) {"
                      "if (u > 0) {" (combining program "sum$0" "tile$0[THREAD * 9 + u]" "sum$0")
                      "} else {" (copying program "sum$0" "tile$0[THREAD * 9]") "}"
                      (copying program "y$0[u]" "sum$0")
                      "}")
            "for (s32 level = 0; level <= lane_bits; level++) {"
            "const s32 mine = ((lane_bits - level) & 1) * 256 + THREAD;"
            (copying program "exchange$0[mine]" "sum$0")
            "BARRIER_AMONG(lanes);"
            "if (lane >= 1 << level && own > 0) {"
            (combining program "exchange$0[mine - (1 << level)]" "sum$0" "sum$0")
            "}"
            "}"
            "if (carried && lane > 0 && own > 0) {"
            (combining program "carry$0" "exchange$0[THREAD - 1]" "carry$0")
            "} else if (lane > 0) {"
            (copying program "carry$0" "exchange$0[THREAD - 1]")
            "}"
            (unrolled 8 "if (u < own) {"
                      (copying program "sum$0" "y$0[u]")
                      "if (carried || lane > 0) {" (combining program "carry$0" "sum$0" "sum$0") "}"
                      (copying program "tile$0[THREAD * 9 + u]" "sum$0")
                      "}")))

    (define (scan program layout)
      (let ((types (program-accumulators program)) (outputs (program-outputs program)))
        (define (slots index)
          (accumulators (substitute "tile$0[$1 + ($1) / 8]" "$0" index) program))
        (define (over-tile . body)
          (unrolled 8 "const s32 k = u * 256 + THREAD, row = k >> (lane_bits + 3), column = k & (8 * lanes - 1);"
                    "const bool inside = row < rows && column < size;"
                    "const offset output = inside ? first + row : first, position = inside ? next + column : next;"
                    body))
        (list (each types (lambda (type k)
                            (substitute "SHARED $0 tile$1[2304], exchange$1[512];" (c-type type) k)))
              (each types (lambda (type k) (substitute "$0 sum$1 = 0, carry$1 = 0;" (c-type type) k)))
              (declare "y$0" types 8)
              "const s32 lane_bits = (s32)g.lane_bits, lanes = 1 << lane_bits, lane = THREAD & (lanes - 1);"
              "const offset first = (offset)BLOCK(0) << (8 - lane_bits), begin = (offset)BLOCK(1) * (offset)g.chunk;"
              "const s32 rows = g.count - first < 256 ? (s32)(g.count - first) : 256;"
              "const offset end = g.length - begin < g.chunk ? (offset)g.length : begin + (offset)g.chunk;"
              "bool carried = 0;"
              "for (offset next = begin > 0 ? begin - 2048 : 0; next < end; next += 2048) {"
              "const s32 size = next < begin ? (s32)BLOCK(1) : end - next < 2048 ? (s32)(end - next) : 2048;"
              "const s32 own = THREAD >> lane_bits < rows ? size - lane * 8 : 0;"
              "if (next < begin) {"
              (over-tile "if (inside) {" (copy (slots "k") (partials program "(s64)k")) "}")
              "} else {"
              (declare-elements program 8)
              (over-tile (coordinates "output" (iota (layout-kept layout)))
                         (coordinates "position" (list (layout-kept layout)))
                         (load-elements program layout "position"))
              (over-tile "if (inside) {" (call-element program (accumulators "&sum$0" program))
                         (copy (slots "k") (accumulators "sum$0" program)) "}")
              "}"
              "BARRIER();"
              (scan-tile program)
              "BARRIER();"
              "if (next >= begin) {"
              (over-tile "if (inside) {" (declare "z$0" outputs 1)
                         (call-function program "finish" "1" (slots "k") (places "&z$0" outputs "0"))
                         (copy (places "out$0" outputs "output * g.length + position")
                               (places "z$0" outputs "0"))
                         "}")
              "}"
              (copy (accumulators "carry$0" program) (slots "size - 1"))
              "carried = 1;"
              "BARRIER();"
              "}")))

    ;; Chained scans, for long rows on CUDA, read each element once. A block takes one tile. The
    ;; tiles are the leaves of a tree with 32 branches at each node; a node's last tile publishes
    ;; its total, and a tile's carry is joined from the nodes to the left of its path. The order is
    ;; fixed, so every run rounds alike. A block waits only for lower ones, which start before it.

    (define chained-bytes 128) ; for each thread, as in builtins/kernel/gpu.c

    ;; Each half of a total shares a word with the flag that says it is there, so no fence is needed.
    (define chain-helpers
      '("template <typename T> FUNCTION void publish(volatile s64 *words, T total) {"
        "u32 halves[2] = {0, 0};"
        "memcpy(halves, &total, sizeof total);"
        "words[0] = 1ll << 32 | halves[0], words[1] = 1ll << 32 | halves[1];"
        "}"
        "template <typename T> FUNCTION void await(volatile s64 *words, T *total) {"
        "s64 low, high;"
        "do low = words[0], high = words[1]; while (!((low & high) >> 32));"
        "const u32 halves[2] = {(u32)low, (u32)high};"
        "memcpy(total, halves, sizeof *total);"
        "}"))

    (define (shuffle-up program distance)
      (copying program "y$0" (substitute "__shfl_up_sync(~0u, $0, $1)" "sum$0" distance)))

    (define (scan-warp program active)
      (unrolled 5 (shuffle-up program "1 << u")
                (substitute "if (lane >= 1 << u && $0) {" active)
                (combining program "y$0" "sum$0" "sum$0")
                "}"))

    (define (extend-carry program test from)
      (list (substitute "if ($0) {" test)
            (copying program "y$0" from)
            "if (carried) {" (combining program "carry$0" "y$0" "y$0") "}"
            (copying program "carry$0" "y$0")
            "carried = 1;"
            "}"))

    ;; The last warp publishes, and each of the others fetches one level of the carry.
    (define (look-back program)
      (define (each-word call template)
        (each (accumulators template program)
              (lambda (total k) (substitute "$0(node + $1, $2);" call (* 2 k) total))))
      (let ((words (* 2 (length (program-accumulators program)))))
        (list "if (warp == 7 && next + TILE < (offset)g.length) {"
              (unrolled 8 (extend-carry program "1" "warps$0[u]"))
              "}"
              "for (s32 level = warp == 7 ? 0 : warp; warp < 7 || carried; level++) {"
              "const s32 branch = tile >> 5 * level & 31;"
              (substitute "s64 *node = partials + $0 * (2 * tiles * (s64)(output + 1) - (2 * tiles >> level) + (tile >> 5 * level));"
                          words)
              "if (warp == 7 && lane == 0) {" (each-word "publish" "carry$0") "}"
              "if (warp == 7 ? branch < 31 : branch == 0) break;"
              (substitute "node += $0 * (lane - branch);" words)
              "if (lane < branch) {" (each-word "await" "&sum$0") "}"
              (scan-warp program "lane < branch")
              "if (warp < 7) {"
              "if (lane == branch - 1) {" (copying program "levels$0[level]" "sum$0") "}"
              "break;"
              "}"
              (copying program "y$0" "__shfl_sync(~0u, sum$0, 30)")
              (combining program "y$0" "carry$0" "carry$0")
              "}")))

    (define (chained-scan program layout)
      (let* ((types (program-accumulators program))
             (operands (program-operands program))
             (outputs (program-outputs program))
             (items (quotient chained-bytes (apply max 4 (map element-bytes (append operands outputs))))))
        (define (slot field elements index)
          (places (substitute "SLOT($0).$1" index field) elements "0"))
        (define (load-own result)
          (call-function program "element" (slot "x$0" operands "own + u") (accumulators result program)))
        (list (substitute "enum { ITEMS = $0, TILE = 256 * ITEMS };" items)
              "#define SLOT(k) slots[(k) + (u32)(k) / ITEMS]"
              "SHARED union {" (declare "x$0" operands 1) (declare "z$0" outputs 1) "} slots[TILE + 256];"
              (each types (lambda (type k)
                            (list (substitute "SHARED $0 warps$1[8], levels$1[8];" (c-type type) k)
                                  (substitute "$0 sum$1 = 0, y$1 = 0, carry$1 = 0, before$1;" (c-type type) k))))
              "const s32 lane = THREAD & 31, warp = THREAD >> 5, own = THREAD * ITEMS, dealt = warp * 32 * ITEMS + lane;"
              "const u32 tiles = (u32)g.partials, tile = BLOCK(0) % tiles;"
              "const offset output = BLOCK(0) / tiles, next = (offset)tile * TILE;"
              "const s32 size = g.length - next < TILE ? (s32)(g.length - next) : TILE;"
              (coordinates "output" (iota (layout-kept layout)))
              (declare-elements program items)
              (unrolled items "const offset position = dealt + u * 32 < size ? next + dealt + u * 32 : next;"
                        (coordinates "position" (list (layout-kept layout)))
                        (load-elements program layout "position"))
              (unrolled items (copy (slot "x$0" operands "dealt + u * 32") (places "x$0" operands "u")))
              "__syncwarp();"
              (unrolled 1 (load-own "&sum$0"))
              (unrolled items "if (u > 0 && own + u < size) {"
                        (load-own "&y$0") (combining program "sum$0" "y$0" "sum$0") "}")
              (scan-warp program "own < size")
              (shuffle-up program "1")
              (copying program "before$0" "y$0")
              "if (lane == 31) {" (copying program "warps$0[warp]" "sum$0") "}"
              "BARRIER();"
              "bool carried = 0;"
              (look-back program)
              "BARRIER();"
              "carried = 0;"
              (unrolled 7 (extend-carry program "tile >> 5 * (6 - u) & 31" "levels$0[6 - u]"))
              (unrolled 7 (extend-carry program "u < warp && own < size" "warps$0[u]"))
              (extend-carry program "lane > 0 && own < size" "before$0")
              (unrolled items "if (own + u < size) {"
                        (load-own "&sum$0")
                        (extend-carry program "1" "sum$0")
                        (call-function program "finish" "1" (accumulators "carry$0" program)
                                       (map (lambda (part) (string-append "&" part))
                                            (slot "z$0" outputs "own + u")))
                        "}")
              "__syncwarp();"
              (unrolled items "if (dealt + u * 32 < size) {"
                        (copy (places "out$0" outputs "output * g.length + next + dealt + u * 32")
                              (slot "z$0" outputs "dealt + u * 32"))
                        "}"))))))
