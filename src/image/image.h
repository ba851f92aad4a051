/* image.h: weft's own Scheme libraries, compiled at build time and linked in.
 *
 * The image holds no pointers. Things with an identity (symbols, cells, macros, libraries) are
 * numbered, and each interpreter decodes one when it first meets its number. The format is private
 * to one build. */
#ifndef WEFT_IMAGE_H
#define WEFT_IMAGE_H

#include "src/library.h"

/* The INDEXth built-in library's name, as "scheme base"; NULL past the last. */
const char *weft_image_library_name(size_t index);
/* The library of that NAME, loaded if need be; NULL when it is not built in. */
weft_environment *weft_image_library(weft_vm *vm, const char *name);
/* The comment that opens the file of the library NAME, or NULL. */
const char *weft_image_library_documentation(const char *name);

/* What the public libraries export, sorted by name and then by which library is the likelier. */
typedef struct weft_image_export {
    const char *name;
    const char *library;
    bool autoloads;
} weft_image_export;

/* The index of the first export that does not sort before NAME. */
size_t weft_image_find_export(const char *name);
/* False past the last. */
bool weft_image_export_at(size_t index, weft_image_export *export);

weft_value weft_image_datum(weft_vm *vm, size_t offset);

/* A library's tables stay in the image, at OFFSET, and TABLE gets the entries that are asked for.
 */
weft_value weft_image_table_fetch(weft_vm *vm, weft_table *table, uint32_t offset, weft_value key);
/* Give TABLE all of them. This and the next take an OFFSET of 0 for a table that is not in the
 * image. */
void weft_image_table_fill(weft_vm *vm, weft_table *table, uint32_t offset);

static inline weft_value weft_image_table_get(weft_vm *vm, weft_table *table, uint32_t offset,
                                              weft_value key)
{
    weft_value value = weft_table_get(table, key);
    return value == WEFT_UNBOUND && offset ? weft_image_table_fetch(vm, table, offset, key) : value;
}

/* Give CODE its instructions, if they are still in the image. */
void weft_image_decode(weft_vm *vm, weft_code *code);

/* Documentation, parameter lists and macros' rules stay in the image until they are needed. In
 * their place stands their offset, as a fixnum. */
static inline weft_value weft_image_force(weft_vm *vm, weft_value value)
{
    return weft_is_fixnum(value) ? weft_image_datum(vm, (size_t)weft_fixnum_value(value)) : value;
}

#endif
