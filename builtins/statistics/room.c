/* room.c: the free memory by which (weft statistics) sizes its batches and tiles. */
#include "builtins/array/array.h"
#include "src/number.h"

#include <time.h>

/* Asking the system takes as long as a small launch, so an answer stands for a moment, unless the
 * memory in use has grown by a part of it. */
#define TRUSTED_SECONDS 0.05

typedef struct answer {
    const weft_device *device;
    double time;
    size_t in_use, free_bytes;
} answer;

WEFT_PRIMITIVE(memory_room, "%memory-room", "device", 1, 1,
               "Return about how many bytes can still be allocated on DEVICE.")
{
    static _Thread_local answer latest;
    weft_device *device = weft_to_device(vm, argv[0]);
    weft_memory_stats stats;
    weft_memory_statistics(device, &stats);
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    double now = (double)clock.tv_sec + 1e-9 * (double)clock.tv_nsec;
    bool crowded = stats.in_use > stats.limit / 4;
    if (crowded || device != latest.device || now > latest.time + TRUSTED_SECONDS ||
        stats.in_use > latest.in_use + latest.free_bytes / 16) {
        size_t free_bytes = 0, total_bytes = 0;
        /* Much of what is in use may be garbage. */
        if (crowded)
            weft_collect(vm);
        WEFT_RUN(vm, weft_memory_available(device, &free_bytes, &total_bytes), argv[0]);
        latest = (answer){crowded ? NULL : device, now, stats.in_use, free_bytes};
    }
    return weft_unsigned_integer(vm, latest.free_bytes);
}
