/* format.h: the layout of the image, which src/stage1/ writes.
 *
 * Numbers inside data take seven bits a byte, low bits first. Offsets count from the start. */
#ifndef WEFT_IMAGE_FORMAT_H
#define WEFT_IMAGE_FORMAT_H

#include "src/code.h"

typedef struct weft_image_table {
    uint32_t offset;
    uint32_t count;
} weft_image_table;

typedef struct weft_image_header {
    weft_image_table shared;    /* the offset of each numbered datum */
    weft_image_table libraries; /* weft_image_library_entry */
    weft_image_table exports;   /* weft_image_export_entry */
} weft_image_header;

typedef struct weft_image_library_entry {
    uint32_t name; /* offsets of C strings */
    uint32_t documentation;
    uint32_t number;
} weft_image_library_entry;

typedef struct weft_image_export_entry {
    uint32_t name;
    uint16_t library;
    uint16_t autoloads;
} weft_image_export_entry;

/* A library's bindings or exports, with open addressing by the hash of each key's symbol. */
typedef struct weft_image_slot {
    uint32_t hash;
    uint32_t key; /* the numbers of data, plus one; 0 in an empty slot */
    uint32_t value;
} weft_image_slot;

typedef struct weft_image_bindings {
    uint32_t capacity; /* a power of two */
    weft_image_slot slots[];
} weft_image_bindings;

/* Each datum starts with one of these. Data follow unless it says otherwise. */
typedef enum weft_image_tag {
    WEFT_IMAGE_WORD,      /* the number that is an immediate value */
    WEFT_IMAGE_SHARED,    /* the number of a numbered datum */
    WEFT_IMAGE_LIST,      /* a count, the items, the tail */
    WEFT_IMAGE_VECTOR,    /* a count, the items */
    WEFT_IMAGE_NUMERIC,   /* a type, a count, the elements' bytes */
    WEFT_IMAGE_STRING,    /* a count, UTF-8 */
    WEFT_IMAGE_NUMBER,    /* a count, decimal text */
    WEFT_IMAGE_POSITION,  /* the file's name, then a line and a column as numbers */
    WEFT_IMAGE_PROCEDURE, /* code that captures nothing */
    WEFT_IMAGE_CODE,
    /* Numbered: */
    WEFT_IMAGE_SYMBOL,    /* a count, UTF-8 */
    WEFT_IMAGE_PRIMITIVE, /* the name of an export of (weft primitives) */
    WEFT_IMAGE_PRIMITIVE_PROCEDURE,
    WEFT_IMAGE_PRIMITIVES,
    WEFT_IMAGE_ALIAS,   /* the original, the library */
    WEFT_IMAGE_CELL,    /* the name, the library, the documentation */
    WEFT_IMAGE_MACRO,   /* the library, the transformer, the documentation */
    WEFT_IMAGE_LIBRARY, /* the name, what it needs, what it opens, two tables' offsets, the steps */
} weft_image_tag;

/* What an instruction's k is. */
typedef enum weft_image_operand {
    WEFT_K_NUMBER,
    WEFT_K_VALUE,
    WEFT_K_OBJECT, /* an untagged cell or code */
    WEFT_K_PRIMITIVE,
    WEFT_K_RETURN,
    WEFT_K_NOTHING,
} weft_image_operand;

static inline weft_image_operand weft_image_operand_of(const weft_instruction *instruction)
{
    switch (instruction->operation) {
    case WEFT_OP_GLOBAL:
    case WEFT_OP_SET_GLOBAL:
    case WEFT_OP_DEFINE:
    case WEFT_OP_CLOSURE: return WEFT_K_OBJECT;
    case WEFT_OP_CXR:
    case WEFT_OP_PRIMITIVE: return WEFT_K_PRIMITIVE;
    case WEFT_OP_UNBOX: return WEFT_K_VALUE;
    case WEFT_OP_CALL: return WEFT_K_RETURN;
    case WEFT_OP_LOOP: return WEFT_K_NOTHING;
    default: return instruction->flags & WEFT_FLAG_CONSTANT ? WEFT_K_VALUE : WEFT_K_NUMBER;
    }
}

extern const unsigned char weft_image_bytes[];

#endif
