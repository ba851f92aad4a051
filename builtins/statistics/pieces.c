/* pieces.c: arrays that were made in one launch, and that are then used and freed apart. */
#include "builtins/array/array.h"

WEFT_PRIMITIVE(
    array_piece, "%array-piece", "array", 1, 1,
    "Return a view like ARRAY that array-free! frees on its own. The memory lasts until\n"
    "every piece, and the whole, is freed.")
{
    weft_value piece = weft_array_handle(vm);
    const weft_view *view = weft_arg_array(vm, argv, 0);
    weft_buffer_retain(view->buffer);
    weft_array_of(piece)->view = *view;
    /* The whole has counted the bytes. */
    weft_foreign_attach(vm, piece, view->buffer, 0);
    return piece;
}
