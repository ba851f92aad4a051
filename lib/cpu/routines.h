/* routines.h: the product of every element type at one vector width.
 *
 * The includer defines VECTOR_BYTES, the TARGET that has such vectors, and AT_WIDTH for names. */

#define ADD_PRODUCT(sum, x, y) ((sum) + (x) * (y))
#define ELEMENT float
#define NAMED(name) AT_WIDTH(name##_f32)
#include "lib/cpu/panels.h"
#define ELEMENT double
#define NAMED(name) AT_WIDTH(name##_f64)
#include "lib/cpu/panels.h"
/* Unsigned arithmetic wraps to the same bits as signed would. */
#define ELEMENT uint32_t
#define NAMED(name) AT_WIDTH(name##_s32)
#include "lib/cpu/panels.h"
#define ELEMENT uint64_t
#define NAMED(name) AT_WIDTH(name##_s64)
#include "lib/cpu/panels.h"
#define ELEMENT uint8_t
#define NAMED(name) AT_WIDTH(name##_u8)
#include "lib/cpu/panels.h"
#undef ADD_PRODUCT
#define ADD_PRODUCT(sum, x, y) ((sum) | ((x) & (y)))
#define ELEMENT uint8_t
#define NAMED(name) AT_WIDTH(name##_bool)
#include "lib/cpu/panels.h"
#undef ADD_PRODUCT

static routine *const AT_WIDTH(routines)[WEFT_DTYPE_COUNT] = {
    [WEFT_F64] = AT_WIDTH(multiply_f64), [WEFT_F32] = AT_WIDTH(multiply_f32),
    [WEFT_S64] = AT_WIDTH(multiply_s64), [WEFT_S32] = AT_WIDTH(multiply_s32),
    [WEFT_U8] = AT_WIDTH(multiply_u8),   [WEFT_BOOL] = AT_WIDTH(multiply_bool),
    [WEFT_C64] = multiply_c64,           [WEFT_C128] = multiply_c128};

#undef VECTOR_BYTES
#undef TARGET
#undef AT_WIDTH
