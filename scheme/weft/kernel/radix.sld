;;; (weft kernel radix): a stable radix sort of long rows on a GPU.
;;;
;;; Each pass takes a byte: count the digits in each tile, scan the counts, and move the elements.
;;; On CUDA, where a block may wait for earlier ones, the tiles pass their counts on as they move, and
;;; only each row's totals are counted beforehand, for all passes at once.
(define-library (weft kernel radix)
  (export radix-sort)
  (import (scheme base) (weft array core) (weft array lines) (weft array scan)
          (weft kernel text) (weft kernel written))
  (begin
    (define (cuda? device) (eq? (device-kind device) 'cuda))

    ;; OpenCL promises 32 KiB of shared memory, and CUDA 48.
    (define (items-for-a-thread device type position-type)
      (min 18 (quotient (if (cuda? device) 152 88)
                        (+ (element-bytes type) (if position-type (element-bytes position-type) 0)))))

    ;; Elements are handled as bits. Both zeros have one key, and every NaN has the greatest.
    (define (key-text type)
      (let ((bytes (element-bytes type)))
        (list (substitute "typedef u$0 bits;" (* 8 bytes))
              (substitute "#define SIGN ((bits)1 << $0)" (- (* 8 bytes) 1))
              (if (= bytes 1) "#define GREATEST 255" "#define GREATEST (~SIGN)")
              "FUNCTION s32 digit(bits x, s32 shift) {"
              (case type
                ((f32 f64)
                 (list (substitute "const bits size = x & ~SIGN, infinite = (bits)$0;"
                                   (if (eq? type 'f32) "0xff << 23" "0x7ff << 52"))
                       "x = size > infinite ? ~(bits)0 : x & SIGN ? SIGN - size : SIGN + size;"))
                ((s32 s64) "x ^= SIGN;")
                (else #f))
              "return (s32)(x >> shift) & 255;"
              "}")))

    ;; A warp is 32 threads, which take a run of the tile between them. FIND_PEERS sets a bit for
    ;; each that has the digit d. OpenCL has no warps, so there they meet in shared memory. From C, CUDA's
    ;; compiler makes twice the instructions of the vote, and takes registers for only two blocks to fit.
    (define (tile-text device items)
      (list (substitute "#define ITEMS $0" items)
            "#define TILE (256 * ITEMS)"
            (if (cuda? device)
                '("#define EACH_ITEM _Pragma(\"unroll\") for (s32 u = 0; u < ITEMS; u++)"
                  "#define COUNT_BITS __popc"
                  "#define INCREMENT(place) atomicAdd(place, 1)"
                  "#define CLEAR_PEERS(k)"
                  "#define FIND_PEERS() _Pragma(\"unroll\") for (s32 bit = 1; bit < 256; bit *= 2) \\"
                  "asm volatile(\"{ .reg .pred set; .reg .b32 same; and.b32 same, %1, %2; setp.ne.u32 set, same, 0;\" \\"
                  "\"vote.sync.ballot.b32 same, set, -1; @!set not.b32 same, same; and.b32 %0, %0, same; }\" \\"
                  ": \"+r\"(peers) : \"r\"(d), \"r\"(bit))"
                  "#undef KERNEL"
                  "#define KERNEL extern \"C\" __global__ void __launch_bounds__(256, 3)")
                '("#define EACH_ITEM for (s32 u = 0; u < ITEMS; u++)"
                  "#define COUNT_BITS popcount"
                  "#define INCREMENT atomic_inc"
                  "#define CLEAR_PEERS(k) room.peers[k] = 0"
                  "#define FIND_PEERS() \\"
                  "atomic_or(&room.peers[counter], 1u << lane); BARRIER(); peers = room.peers[counter]"))
            "#define LOAD_TILE() \\"
            "AWAIT_EARLIER_WORK(); \\"
            "const u32 tiles = (u32)((width + TILE - 1) / TILE), row = BLOCK(0) / tiles, piece = BLOCK(0) % tiles; \\"
            "const s64 start = (s64)piece * TILE, first = row * width + start; \\"
            "const s64 tally = ((s64)row * 256 + THREAD) * tiles + piece; \\"
            "const s32 size = width - start < TILE ? (s32)(width - start) : TILE; \\"
            "const s32 warp = THREAD >> 5, lane = THREAD & 31, dealt = warp * 32 * ITEMS + lane; \\"
            "bits own[ITEMS]; \\"
            "EACH_ITEM own[u] = dealt + u * 32 < size ? (from + first + dealt)[u * 32] : GREATEST"))

    (define count-text
      '("KERNEL count_digits(GLOBAL s32 *counts, GLOBAL const bits *from, s64 width, s32 shift) {"
        "SHARED s32 sums[256];"
        "LOAD_TILE();"
        "sums[THREAD] = THREAD == 255 ? size - TILE : 0;"
        "BARRIER();"
        "EACH_ITEM INCREMENT(&sums[digit(own[u], shift)]);"
        "BARRIER();"
        "counts[tally] = sums[THREAD];"
        "}"))

    (define total-text
      '("KERNEL count_all_digits(u64 *totals, const bits *from, s64 width, s32 pieces) {"
        "SHARED s32 sums[sizeof(bits)][256];"
        "AWAIT_EARLIER_WORK();"
        "const u32 rows = gridDim.x / pieces, row = BLOCK(0) / pieces;"
        "for (s32 b = 0; b < sizeof(bits); b++) sums[b][THREAD] = 0;"
        "BARRIER();"
        "for (s64 next = BLOCK(0) % pieces * (s64)TILE + THREAD; next < width; next += (s64)pieces * TILE) {"
        "const s32 left = (s32)min(width - next, (s64)TILE);"
        "bits own[ITEMS];"
        "EACH_ITEM own[u] = (from + row * width + next)[u * 256 < left ? u * 256 : 0];"
        "EACH_ITEM if (u * 256 < left) for (s32 b = 0; b < sizeof(bits); b++) INCREMENT(&sums[b][digit(own[u], 8 * b)]);"
        "}"
        "BARRIER();"
        "for (s32 b = 0; b < sizeof(bits); b++) atomicAdd(&totals[((s64)b * rows + row) * 256 + THREAD], (u64)sums[b][THREAD]);"
        "}"))

    ;; A state is a count under a tag that grows from pass to pass. It is that of its own tile at
    ;; first, and then that of all the row's tiles up to it.
    (define publish-text
      '("volatile s64 *const state = states + (s64)BLOCK(0) * 256 + THREAD;"
        "const s64 of_one = (s64)(shift / 4 + 1) << 56, of_all = of_one + (1ll << 56);"
        "*state = (piece > 0 ? of_one : of_all) | total;"))

    (define look-back-text
      '("s64 end = total;"
        "for (const volatile s64 *before = state - 256; piece > 0;) {"
        "const s64 seen = *before;"
        "if (seen >= of_one) end += seen & ((1ll << 56) - 1), before -= 256;"
        "if (seen >= of_all) break;"
        "}"
        "*state = of_all | end;"
        "bases[THREAD] = start_of_digit + end - place;"))

    ;; A tile is put in order in shared memory first, so that it leaves in runs. The first pass
    ;; makes the positions, and the last writes them as the result.
    (define (move-text position-type chained?)
      (list
       (and position-type (substitute "typedef $0 position;" position-type))
       (substitute "KERNEL move_elements(GLOBAL bits *to, GLOBAL const bits *from, $0$1GLOBAL const s64 *ends, s64 width, s32 shift) {"
                   (if position-type
                       "GLOBAL position *to_positions, GLOBAL const position *positions, GLOBAL s64 *result, "
                       "")
                   (if chained? "s64 *states, " ""))
       "SHARED union {"
       "struct {" "bits keys[TILE];" (and position-type "position positions[TILE];") "} tile;"
       "u32 peers[2048];"
       "} room;"
       "SHARED unsigned short counters[2048];"
       "SHARED s32 sums[256 + 16];"
       "SHARED s64 bases[256];"
       "LOAD_TILE();"
       (if chained?
           "const s64 start_of_digit = row || THREAD ? ends[(s64)row * 256 + THREAD - 1] : 0;"
           "const s64 end = ends[tally];")
       "for (s32 k = 0; k < 8; k++) {"
       "counters[k * 256 + THREAD] = 0;"
       "CLEAR_PEERS(k * 256 + THREAD);"
       "}"
       "BARRIER();"
       "s32 rank[ITEMS];"
       "EACH_ITEM {"
       "const s32 d = digit(own[u], shift), counter = warp * 256 + d;"
       "u32 peers = ~0u;"
       "FIND_PEERS();"
       "const s32 before = counters[counter] + COUNT_BITS(peers & ((1u << lane) - 1));"
       "rank[u] = counter << 16 | before;"
       "WARP_BARRIER();"
       "if (peers >> lane == 1) {"
       "counters[counter] = before + 1;"
       "CLEAR_PEERS(counter);"
       "}"
       "WARP_BARRIER();"
       "}"
       "BARRIER();"
       "s32 counts[8], total = 0, place = 0;"
       "for (s32 k = 0; k < 8; k++) total += counts[k] = counters[k * 256 + THREAD];"
       (and chained? publish-text)
       "sums[THREAD] = total;"
       "BARRIER();"
       "if (THREAD < 16) {"
       "for (s32 k = 0; k < 16; k++) {"
       "const s32 count = sums[THREAD * 16 + k];"
       "sums[THREAD * 16 + k] = place;"
       "place += count;"
       "}"
       "sums[256 + THREAD] = place;"
       "}"
       "BARRIER();"
       "place = sums[THREAD];"
       "for (s32 k = 0; k < 15; k++) place += k < THREAD >> 4 ? sums[256 + k] : 0;"
       "for (s32 k = 0; k < 8; k++) {"
       "counters[k * 256 + THREAD] = place;"
       "place += counts[k];"
       "}"
       (and (not chained?) "bases[THREAD] = end - (THREAD == 255 ? size : place);")
       "BARRIER();"
       "EACH_ITEM {"
       "rank[u] = counters[rank[u] >> 16] + (rank[u] & 65535);"
       "room.tile.keys[rank[u]] = own[u];"
       "}"
       (and position-type
            '("position origin[ITEMS];"
              "EACH_ITEM origin[u] = shift > 0 && dealt + u * 32 < size ? (positions + first + dealt)[u * 32] : (position)start + dealt + u * 32;"
              "EACH_ITEM room.tile.positions[rank[u]] = origin[u];"))
       (and chained? look-back-text)
       "BARRIER();"
       "EACH_ITEM if (u * 256 + THREAD < size) {"
       "const s32 k = u * 256 + THREAD;"
       "const bits key = room.tile.keys[k];"
       "const s64 at = bases[digit(key, shift)] + k;"
       (if position-type
           '("if (shift == 8 * sizeof key - 8) result[at] = room.tile.positions[k];"
             "else to[at] = key, to_positions[at] = room.tile.positions[k];")
           "to[at] = key;")
       "}"
       "}"))

    ;; Blocks enough to fill any device, each with fewer elements than an s32 counts.
    (define counting-blocks 1024)

    (define (radix-sort rows positions?)
      "Return the contiguous matrix ROWS with each row sorted, or the positions that sort them."
      (define height (array-extent rows 0))
      (define width (array-extent rows 1))
      (define device (array-device rows))
      (define type (array-type rows))
      (define chained? (cuda? device))
      (define position-type (and positions? (if (< width (expt 2 30)) 's32 's64)))
      (define items (items-for-a-thread device type position-type))
      (define pieces (divide-up width (* 256 items)))
      (define (launch entry text parameters . arguments)
        (launch-written (written-kernel device entry parameters position-type
                                        (lambda () (list (key-text type) (tile-text device items) (text))))
                        arguments))
      (define (scanned counts . options)
        (let ((ends (apply array-cumulative-sum counts options)))
          (array-free! counts)
          ends))
      (define (ends-in-rows)
        (let ((totals (make-array (list (element-bytes type) (* 256 height)) 'type 's64 'device device))
              (pieces (min pieces (divide-up counting-blocks height))))
          (launch "count_all_digits" (lambda () total-text) `((in-out s64) (in ,type) s64 s32)
                  totals rows width pieces 'grid (* height pieces))
          (scanned totals 'axis 1)))
      (define (ends-in-tiles from shift)
        (let ((counts (uninitialised-array (* 256 height pieces) 's32 device)))
          (launch "count_digits" (lambda () count-text) `((out s32) (in ,type) s64 s32)
                  counts from width shift 'grid (* height pieces))
          (scanned counts)))
      (define (move! shift . arrays)
        (apply launch "move_elements" (lambda () (move-text position-type chained?))
               `((out ,type) (in ,type)
                 ,@(if positions? `((out ,position-type) (in ,position-type) (out s64)) '())
                 ,@(if chained? '((in-out s64)) '()) (in s64) s64 s32)
               (append (apply append arrays) (list width shift 'grid (* height pieces)))))
      (define (new type) (uninitialised-array (array-shape rows) type device))
      (let ((all-ends (if chained? (list (ends-in-rows)) '()))
            (states (if chained? (list (make-array (* 256 height pieces) 'type 's64 'device device)) '()))
            (result (if positions? (list (new 's64)) '())))
        ;; Each list holds the array to write and then the other one.
        (let pass ((byte 0)
                   (from rows)
                   (keys (list (new type) (new type)))
                   (positions (if positions? (list (new position-type) (new position-type)) '())))
          (if (< byte (element-bytes type))
              (let ((ends (if chained? (array-at (car all-ends) 0 byte) (ends-in-tiles from (* 8 byte)))))
                (move! (* 8 byte) (list (car keys) from) positions result states (list ends))
                (unless chained? (array-free! ends))
                (pass (+ byte 1) (car keys) (reverse keys) (reverse positions)))
              (begin (apply array-free! (car keys)
                            (append all-ends states positions (if positions? (list from) '())))
                     (if positions? (car result) from))))))))
