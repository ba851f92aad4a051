/* plane.h: moving elements about in host memory, on this thread. */
#ifndef WEFT_LIB_CPU_PLANE_H
#define WEFT_LIB_CPU_PLANE_H

#include <stdbool.h>
#include <stdint.h>

/* With fewer than this, it pays to run down the columns. */
enum { WEFT_FEW_COLUMNS = 8 };

typedef struct weft_copy_axis {
    int64_t length, to_step, from_step; /* steps are in bytes */
} weft_copy_axis;

/* Elements have SIZE bytes: 1, 4, 8 or 16. The two sides do not overlap, and should fit a cache. */
void weft_copy_plane(char *to, const char *from, weft_copy_axis rows, weft_copy_axis columns,
                     int64_t size);

/* Copy between a dense BLOCK of ROWS by COLUMNS and PLACE, whose rows are PITCH bytes apart and
 * have their elements at the byte OFFSETS. SCATTER writes to PLACE. */
void weft_copy_by_offsets(char *block, char *place, int64_t rows, int64_t pitch, int64_t columns,
                          const int64_t *offsets, int64_t size, bool scatter);

/* Copy past the caches, which saves reading TO first. Other threads see it after the fence. */
void weft_copy_uncached(char *to, const char *from, int64_t bytes);
void weft_uncached_fence(void);

#endif
