;;; (weft kernel merge): a stable merge sort of rows on a GPU.
;;;
;;; A block sorts a tile in shared memory: several short rows, or one run of a long row. Each further
;;; pass merges the runs in pairs, a tile at a time. A thread finds by bisection where its few
;;; outputs come from.
(define-library (weft kernel merge)
  (export merge-sort merge-passes)
  (import (scheme base) (weft array core) (weft array lines) (weft kernel text)
          (weft kernel written))
  (begin
    ;; Odd, so that neighbouring threads use different banks of shared memory.
    (define items-for-a-thread 9)
    (define tile-size (* 256 items-for-a-thread))

    ;; MERGE leaves in `own' the next ITEMS keys from FIRST on, and in `origin' where they were. It
    ;; may read past END, but uses nothing from there.
    (define (common-text type positions?)
      (list (substitute "typedef $0 key;" (case type ((bool) 'u8) ((f64) 'double) (else type)))
            (substitute "enum { ITEMS = $0, TILE = 256 * ITEMS, POSITIONS = $1 };"
                        items-for-a-thread (if positions? 1 0))
            "#define EACH_ITEM _Pragma(\"unroll\") for (s32 u = 0; u < ITEMS; u++)"
            "#define EACH_SLOT(k) EACH_ITEM for (s32 k = u * 256 + THREAD; k < size; k = size)"
            "#define BEFORE(a, b) (!((a) >= (b)) & ((a) == (a)))"
            "#define MERGE(start, middle, end, first) { \\"
            "s32 left = max(start, first - (end - middle)), high = min(middle, first); \\"
            "while (left < high) { \\"
            "const s32 guess = (left + high) >> 1; \\"
            "const key a = keys[guess], b = keys[middle + first - guess - 1]; \\"
            "if (BEFORE(b, a)) high = guess; else left = guess + 1; \\"
            "} \\"
            "s32 right = middle + first - left; \\"
            "key a = keys[left], b = keys[right]; \\"
            "EACH_ITEM { \\"
            "const bool second = (right < end) & ((left >= middle) | BEFORE(b, a)); \\"
            "own[u] = second ? b : a, origin[u] = second ? right : left; \\"
            "const key next = keys[origin[u] + 1]; \\"
            "if (second) b = next, right++; else a = next, left++; \\"
            "} \\"
            "}"
            "#define BEGIN_TILE \\"
            "AWAIT_EARLIER_WORK(); \\"
            "SHARED key keys[TILE + ITEMS + 1]; \\"
            "SHARED unsigned short places[POSITIONS ? TILE + ITEMS : 1]; \\"
            "const u32 block = BLOCK(0); \\"
            "key own[ITEMS]; \\"
            "s32 origin[ITEMS]"
            "#define STORE_OWN(first, end) EACH_ITEM if (first + u < end) { \\"
            "keys[first + u] = own[u]; \\"
            "if (POSITIONS) places[first + u] = origin[u]; \\"
            "}"))

    ;; A block takes GROUP runs. That is 1 unless a run is a whole row.
    (define (runs-text positions?)
      (list
       (substitute "KERNEL sort_runs(GLOBAL key *to, GLOBAL const key *from, $0s64 width, s64 total, s32 run, s32 group) {"
                   (if positions? "GLOBAL s64 *to_positions, " ""))
       "BEGIN_TILE;"
       "const u32 runs = (u32)((width + run - 1) / run);"
       "const s64 along = (s64)(block % runs) * run, base = block / runs * width * group + along;"
       "const s32 size = (s32)min((s64)run * group, runs > 1 ? width - along : total - base);"
       "EACH_SLOT(k) own[u] = from[base + k];"
       "EACH_SLOT(k) keys[k] = own[u];"
       "BARRIER();"
       "const s32 threads = (run + ITEMS - 1) / ITEMS, lane = THREAD % threads;"
       "const s32 begin = THREAD / threads * run, first = begin + lane * ITEMS, limit = min(size, begin + run);"
       "EACH_ITEM own[u] = keys[first + u < limit ? first + u : 0], origin[u] = lane * ITEMS + u;"
       "#pragma unroll"
       "for (s32 round = 0; round < ITEMS; round++) {"
       "if (round >= run) break;"
       "#pragma unroll"
       "for (s32 u = round & 1; u + 1 < ITEMS; u += 2) {"
       "const key a = own[u], b = own[u + 1];"
       "const s32 i = origin[u], j = origin[u + 1];"
       "const bool swap = (first + u + 1 < limit) & BEFORE(b, a);"
       "own[u] = swap ? b : a, own[u + 1] = swap ? a : b;"
       "origin[u] = swap ? j : i, origin[u + 1] = swap ? i : j;"
       "}"
       "}"
       "for (s32 span = 1;; span *= 2) {"
       "BARRIER();"
       "STORE_OWN(first, limit);"
       "BARRIER();"
       "if (span >= threads) break;"
       "if (first < limit) {"
       "const s32 start = begin + (lane & -2 * span) * ITEMS;"
       "const s32 middle = min(limit, start + span * ITEMS), end = min(limit, middle + span * ITEMS);"
       "MERGE(start, middle, end, first);"
       "if (POSITIONS) EACH_ITEM origin[u] = places[origin[u]];"
       "}"
       "}"
       (and positions? "EACH_SLOT(k) to_positions[base + k] = along + places[k];")
       "if (!POSITIONS || runs > 1) EACH_SLOT(k) to[base + k] = keys[k];"
       "}"))

    ;; Each half of the block finds one end of the tile's share of the left run, 128 guesses at once.
    (define (pairs-text positions?)
      (list
       (substitute "KERNEL merge_pairs(GLOBAL key *to, GLOBAL const key *from, $0s64 width, s64 run) {"
                   (if positions? "GLOBAL s64 *to_positions, GLOBAL const s64 *positions, " ""))
       "BEGIN_TILE;"
       "SHARED s64 lows[2];"
       "const u32 tiles = (u32)((2 * run + TILE - 1) / TILE), pairs = (u32)((width + 2 * run - 1) / (2 * run));"
       "const s64 along = block / tiles % pairs * 2 * run, base = block / tiles / pairs * width + along;"
       "const s64 lefts = min(run, width - along), both = min(2 * run, width - along);"
       "const s64 share = (2 * run + tiles - 1) / tiles, done = min(both, block % tiles * share);"
       "const s32 size = (s32)min(share, both - done), side = THREAD >> 7;"
       "const s64 diagonal = done + side * size, most = min(diagonal, lefts);"
       "s64 low = max((s64)0, diagonal - (both - lefts)), step = 1;"
       "while (step <= run >> 7) step <<= 7;"
       "for (; step > 0; step >>= 7) {"
       "const s64 guess = low + (THREAD & 127) * step;"
       "const bool holds = guess == low || (guess <= most && !BEFORE(from[base + lefts + diagonal - guess], from[base + guess - 1]));"
       "keys[THREAD] = holds;"
       "BARRIER();"
       "if (holds && ((THREAD & 127) == 127 || !keys[THREAD + 1])) lows[side] = guess;"
       "BARRIER();"
       "low = lows[side];"
       "}"
       "const s32 middle = (s32)(lows[1] - lows[0]), first = THREAD * ITEMS;"
       "const s64 left_base = base + lows[0], right_base = base + lefts + done - lows[1];"
       "#define SOURCE(k) ((k < middle ? left_base : right_base) + k)"
       "EACH_SLOT(k) own[u] = from[SOURCE(k)];"
       "EACH_SLOT(k) keys[k] = own[u];"
       "BARRIER();"
       "if (first < size) MERGE(0, middle, size, first);"
       "BARRIER();"
       "STORE_OWN(first, size);"
       "BARRIER();"
       (and positions?
            '("s64 moved[ITEMS];"
              "EACH_SLOT(k) moved[u] = positions[SOURCE(places[k])];"
              "EACH_SLOT(k) to_positions[base + done + k] = moved[u];"))
       "if (!POSITIONS || 2 * run < width) EACH_SLOT(k) to[base + done + k] = keys[k];"
       "}"))

    (define (merge-passes width)
      "Return how often a row of WIDTH elements is merged after its runs are sorted."
      (do ((passes 0 (+ passes 1)) (covered tile-size (* 2 covered)))
          ((>= covered width) passes)))

    (define (merge-sort rows positions?)
      "Return the contiguous matrix ROWS with each row sorted, or the positions that sort them."
      (let* ((width (array-extent rows 1)) (type (array-type rows)) (device (array-device rows))
             (run (divide-up width (expt 2 (merge-passes width))))
             (group (if (< run width) 1 (quotient 256 (divide-up run items-for-a-thread)))))
        (define (kernel entry text . parameters)
          (written-kernel device entry `((out ,type) (in ,type) ,@(apply append parameters)) positions?
                          (lambda () (list (common-text type positions?) (text positions?)))))
        (define (if-positions . items) (if positions? items '()))
        (define (new type) (uninitialised-array (array-shape rows) type device))
        (define (new-sorted) (cons (new type) (if positions? (list (new 's64)) '())))
        (let ((sorted (new-sorted)))
          (launch-written (kernel "sort_runs" runs-text (if-positions '(out s64)) '(s64 s64 s32 s32))
                          `(,(car sorted) ,rows ,@(cdr sorted) ,width ,(array-size rows) ,run ,group
                            grid ,(divide-up (* (array-extent rows 0) (divide-up width run)) group)))
          (let pass ((run run) (from sorted))
            (cond ((< run width)
                   (let ((to (new-sorted)))
                     (launch-written
                      (kernel "merge_pairs" pairs-text (if-positions '(out s64) '(in s64)) '(s64 s64))
                      `(,(car to) ,(car from) ,@(cdr to) ,@(cdr from) ,width ,run
                        grid ,(* (array-extent rows 0) (divide-up width (* 2 run))
                                 (divide-up (* 2 run) tile-size))))
                     (apply array-free! from)
                     (pass (* 2 run) to)))
                  (positions? (array-free! (car from)) (cadr from))
                  (else (car from)))))))))
