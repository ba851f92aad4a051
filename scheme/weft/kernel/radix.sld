;;; (weft kernel radix): a stable radix sort of long rows on a GPU.
;;;
;;; Each pass takes a byte: count the digits in each tile, scan the counts, and move the elements.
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
                       "x = size > infinite ? ~(bits)0 : size == 0 ? SIGN : x & SIGN ? ~x : x | SIGN;"))
                ((s32 s64) "x ^= SIGN;")
                (else #f))
              "return (s32)(x >> shift) & 255;"
              "}")))

    ;; A warp is 32 threads, which take a run of the tile between them. FIND_PEERS sets a bit for
    ;; each that has the digit d. OpenCL has no warps, so there they meet in shared memory.
    (define (tile-text device items)
      (list (substitute "#define ITEMS $0" items)
            "#define TILE (256 * ITEMS)"
            (if (cuda? device)
                '("#define EACH_ITEM _Pragma(\"unroll\") for (s32 u = 0; u < ITEMS; u++)"
                  "#define COUNT_BITS __popc"
                  "#define INCREMENT(place) atomicAdd(place, 1)"
                  "#define CLEAR_PEERS(k)"
                  "#define FIND_PEERS() _Pragma(\"unroll\") for (s32 bit = 1; bit < 256; bit *= 2) \\"
                  "peers &= __ballot_sync(~0u, d & bit) ^ (d & bit ? 0 : ~0u)")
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

    ;; A tile is put in order in shared memory first, so that it leaves in runs. The first pass
    ;; makes the positions, and the last writes them as the result.
    (define (move-text position-type)
      (list
       (and position-type (substitute "typedef $0 position;" position-type))
       (substitute "KERNEL move_elements(GLOBAL bits *to, GLOBAL const bits *from, $0GLOBAL const s64 *ends, s64 width, s32 shift) {"
                   (if position-type
                       "GLOBAL position *to_positions, GLOBAL const position *positions, GLOBAL s64 *result, "
                       ""))
       "SHARED union {"
       "struct {" "bits keys[TILE];" (and position-type "position positions[TILE];") "} tile;"
       "u32 peers[2048];"
       "} room;"
       "SHARED unsigned short counters[2048];"
       "SHARED s32 sums[256 + 16];"
       "SHARED s64 bases[256];"
       "LOAD_TILE();"
       "const s64 end = ends[tally];"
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
       "bases[THREAD] = end - (THREAD == 255 ? size : place);"
       "BARRIER();"
       "EACH_ITEM {"
       "rank[u] = counters[rank[u] >> 16] + (rank[u] & 65535);"
       "room.tile.keys[rank[u]] = own[u];"
       "}"
       (and position-type
            '("position origin[ITEMS];"
              "EACH_ITEM origin[u] = shift > 0 && dealt + u * 32 < size ? (positions + first + dealt)[u * 32] : (position)start + dealt + u * 32;"
              "EACH_ITEM room.tile.positions[rank[u]] = origin[u];"))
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

    (define (kernels-for device type position-type)
      (define (pair-of type) `((out ,type) (in ,type)))
      (define (kernel entry parameters text)
        (written-kernel device entry parameters position-type
                        (lambda ()
                          (list (key-text type)
                                (tile-text device (items-for-a-thread device type position-type))
                                (text)))))
      (values (kernel "count_digits" `((out s32) (in ,type) s64 s32) (lambda () count-text))
              (kernel "move_elements"
                      `(,@(pair-of type) ,@(if position-type `(,@(pair-of position-type) (out s64)) '())
                        (in s64) s64 s32)
                      (lambda () (move-text position-type)))))

    (define (radix-sort rows positions?)
      "Return the contiguous matrix ROWS with each row sorted, or the positions that sort them."
      (define (new type) (uninitialised-array (array-shape rows) type (array-device rows)))
      (let*-values (((width) (array-extent rows 1))
                    ((device) (array-device rows))
                    ((type) (array-type rows))
                    ((position-type) (and positions? (if (< width (expt 2 30)) 's32 's64)))
                    ((count move) (kernels-for device type position-type))
                    ((tiles) (* (array-extent rows 0)
                                (divide-up width (* 256 (items-for-a-thread device type position-type)))))
                    ((counts) (uninitialised-array (* 256 tiles) 's32 device))
                    ((result) (if positions? (list (new 's64)) '())))
        ;; Each list holds the array to write and then the other one.
        (let pass ((shift 0)
                   (from rows)
                   (keys (list (new type) (new type)))
                   (positions (if positions? (list (new position-type) (new position-type)) '())))
          (define (launch kernel . arrays)
            (launch-written kernel (append arrays (list width shift 'grid tiles))))
          (cond ((< shift (* 8 (element-bytes type)))
                 (launch count counts from)
                 (let ((ends (array-cumulative-sum counts)))
                   (apply launch move (car keys) from (append positions result (list ends)))
                   (array-free! ends))
                 (pass (+ shift 8) (car keys) (reverse keys) (reverse positions)))
                (positions? (apply array-free! counts (append keys positions))
                            (car result))
                (else (array-free! counts (car keys))
                      from)))))))
